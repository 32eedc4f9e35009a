"""Each step returns the singular values."""

from functools import partial
from typing import Any

from .frameworks import Framework, Peer, Step


def torch_driver(driver: str, framework: Framework, matrix: Any) -> Step:
    a = framework.put(matrix)
    return lambda: (framework.module.linalg.svdvals(a, driver=driver),)


def arrays(framework: Framework, matrix: Any) -> Step:
    a = framework.put(matrix)
    return lambda: (framework.module.linalg.svd(a, compute_uv=False),)


def jax_jit(framework: Framework, matrix: Any) -> Step:
    jax, a = framework.module, framework.put(matrix)
    function = jax.jit(lambda b: jax.numpy.linalg.svd(b, full_matrices=False, compute_uv=False))
    return lambda: (function(a),)


def torch_factors(driver: str, framework: Framework, matrix: Any) -> Step:
    a = framework.put(matrix)
    return lambda: (framework.module.linalg.svd(a, full_matrices=False, driver=driver)[1],)


def gram_line(framework: Framework, matrix: Any) -> Step:
    """One line, with no guard on its accuracy. The roots are left to the caller."""
    a = framework.put(matrix)
    return lambda: (framework.module.linalg.eigvalsh(a.T @ a),)


def dask_blocks(framework: Framework, matrix: Any) -> Step:
    dask = framework.module
    _, values, _ = dask.linalg.svd(dask.from_array(matrix, chunks=(10_000, -1), name=False))
    return lambda: (values.compute(scheduler="synchronous"),)


PEERS = [
    Peer("PyTorch gesvd", "torch", partial(torch_driver, "gesvd"), "exact"),
    Peer("PyTorch gesvdj", "torch", partial(torch_driver, "gesvdj"), "exact"),
    Peer("CuPy", "cupy", arrays, "exact"),
    Peer("JAX", "jax", jax_jit, "exact"),
    Peer("PyTorch gesvda", "torch", partial(torch_driver, "gesvda"), "approximate"),
    Peer("NumPy", "numpy", arrays, "exact"),
    Peer("Dask", "dask.array", dask_blocks, "exact"),
]
GRAM_PEERS = [
    Peer("PyTorch eigvalsh(A.T @ A)", "torch", gram_line, "unguarded"),
    Peer("NumPy eigvalsh(A.T @ A)", "numpy", gram_line, "unguarded"),
]
VECTOR_PEERS = [
    Peer("PyTorch gesvd", "torch", partial(torch_factors, "gesvd"), "exact"),
    Peer("PyTorch gesvda", "torch", partial(torch_factors, "gesvda"), "approximate"),
]
