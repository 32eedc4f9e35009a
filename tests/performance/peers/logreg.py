"""Each step returns the loss and the gradient."""

from typing import Any

import numpy as np

from .frameworks import Framework, Peer, Step


def _sums(xp: Any, x: Any, y: Any, beta: Any) -> tuple[Any, Any]:
    z = x @ beta
    small = xp.exp(-xp.abs(z))
    loss = (xp.maximum(z, 0) - y * z + xp.log1p(small)).sum()
    return loss, (xp.where(z > 0, 1, small) / (1 + small) - y) @ x


def arrays(framework: Framework, *inputs: Any) -> Step:
    on_device = [framework.put(array) for array in inputs]
    return lambda: _sums(framework.module, *on_device)


def _torch(framework: Framework, inputs: tuple[Any, ...], compiled: bool) -> Step:
    torch = framework.module

    def sums(x: Any, y: Any, beta: Any) -> tuple[Any, Any]:
        z = x @ beta
        return torch.nn.functional.binary_cross_entropy_with_logits(z, y, reduction="sum"), (z.sigmoid() - y) @ x

    on_device = [framework.put(array) for array in inputs]
    if compiled:
        torch.compiler.reset()
    function = torch.compile(sums, dynamic=False) if compiled else sums
    return lambda: function(*on_device)


def torch_graph(framework: Framework, *inputs: Any) -> Step:
    step = _torch(framework, inputs, compiled=False)
    step()
    graph = framework.module.cuda.CUDAGraph()
    with framework.module.cuda.graph(graph):
        result = step()

    def replay(_keeps_inputs: Step = step) -> Any:
        graph.replay()
        return result

    return replay


def jax_jit(framework: Framework, *inputs: Any) -> Step:
    jax = framework.module
    on_device = [framework.put(array) for array in inputs]
    function = jax.jit(lambda *arguments: _sums(jax.numpy, *arguments))
    return lambda: function(*on_device)


def dask_blocks(framework: Framework, x: Any, y: Any, beta: Any) -> Step:
    dask = framework.module
    rows = len(y) // 10 + 1
    sums = _sums(np, dask.from_array(x, chunks=(rows, -1), name=False), dask.from_array(y, rows, name=False), beta)
    return lambda: dask.compute(*sums, scheduler="synchronous")


PEERS = [
    Peer("PyTorch", "torch", lambda framework, *inputs: _torch(framework, inputs, compiled=False)),
    Peer("PyTorch compiled", "torch", lambda framework, *inputs: _torch(framework, inputs, compiled=True)),
    Peer("PyTorch graph", "torch", torch_graph),
    Peer("CuPy", "cupy", arrays),
    Peer("JAX", "jax", jax_jit),
    Peer("NumPy", "numpy", arrays),
    Peer("Dask", "dask.array", dask_blocks),
]
