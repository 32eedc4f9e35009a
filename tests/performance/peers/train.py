"""PyTorch's training step, and its parts. Each runs every batch, with the ids already on the device.

All tables are stacked into one, so that a step has one lookup and one update.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .frameworks import Framework, Peer, Step

EPSILON = 1e-8  # Adagrad's


@dataclass
class Problem:
    ids: Any  # steps x batch x tables x bag
    labels: Any
    tables: Any  # repeated down to `vocab` rows
    vocab: int
    layers: list[Any]  # each one's weights, then its bias
    rate: float
    adagrad: bool = False

    @staticmethod
    def from_dump(prefix: Path, layers: int, rate: float, adagrad: bool = False) -> "Problem":
        names = ["ids", "labels", "tables", *(f"{part}{k}" for k in range(layers) for part in "wb")]
        ids, labels, tables, *parameters = (np.load(f"{prefix}.{name}.npy") for name in names)
        return Problem(ids, labels, tables, tables.shape[1], parameters, rate, adagrad)


class Eager:
    """Autograd's sparse gradient."""

    def __init__(self, framework: Framework, problem: Problem) -> None:
        self.torch, self.problem = framework.module, problem
        count, rows, self.width = problem.tables.shape
        self.table = framework.put(problem.tables).repeat(1, problem.vocab // rows, 1).flatten(0, 1)
        self.ids = framework.put(problem.ids) + framework.put(np.arange(count)[:, None] * problem.vocab)
        self.squares = self.table.new_zeros(len(self.table) * problem.adagrad)
        self.loss = partial(_loss, self.torch)

    def pool(self, step: int) -> Any:
        ids = self.ids[step]
        bags = ids.flatten(0, 1)
        sums = self.torch.nn.functional.embedding_bag(bags, self.table.requires_grad_(), mode="sum", sparse=True)
        return sums.view(len(ids), -1)

    def update(self, step: int, pooled: Any, slopes: Any) -> None:
        (gradient,) = self.torch.autograd.grad(pooled, self.table, slopes)
        with self.torch.no_grad():
            if not self.problem.adagrad:
                self.table.add_(gradient, alpha=-self.problem.rate)
                return
            gradient = gradient.coalesce()
            rows, sums = gradient.indices()[0], gradient.values()
            self.squares[rows] += sums.square().mean(1)
            self.table[rows] -= self.problem.rate * sums / (self.squares[rows].sqrt() + EPSILON)[:, None]


class Compiled(Eager):
    """An update written by hand, which the compiler turns into atomic additions: so in no fixed order."""

    def __init__(self, framework: Framework, problem: Problem) -> None:
        super().__init__(framework, problem)
        self.loss = partial(_compiled(self.torch, _loss), self.torch)

    def pool(self, step: int) -> Any:
        return _compiled(self.torch, _gather)(self.table, self.ids[step])

    def update(self, step: int, pooled: Any, slopes: Any) -> None:
        _compiled(self.torch, _scatter)(self.table, self.ids[step], slopes, self.problem.rate)


class Fbgemm:
    """Table-batched embeddings, whose backward pass makes the update."""

    def __init__(self, framework: Framework, problem: Problem) -> None:
        self.torch = torch = framework.module
        ops = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_training")
        tables = framework.put(problem.tables)
        where = ops.EmbeddingLocation.DEVICE, ops.ComputeDevice.CUDA
        if not tables.is_cuda:
            where = ops.EmbeddingLocation.HOST, ops.ComputeDevice.CPU
        self.tables = ops.SplitTableBatchedEmbeddingBagsCodegen(
            [(problem.vocab, tables.shape[2], *where)] * len(tables),
            optimizer=ops.OptimType.EXACT_SGD,
            learning_rate=problem.rate,
            stochastic_rounding=False,
        )
        for own, table in zip(self.tables.split_embedding_weights(), tables, strict=True):
            own.copy_(table.repeat(problem.vocab // len(table), 1))
        self.ids = framework.put(problem.ids).transpose(1, 2).flatten(1)
        self.offsets = torch.arange(0, self.ids.shape[1] + 1, problem.ids.shape[3], device=self.ids.device)
        self.loss = partial(_loss, torch)

    def pool(self, step: int) -> Any:
        return self.tables(self.ids[step], self.offsets)

    def update(self, step: int, pooled: Any, slopes: Any) -> None:
        pooled.backward(slopes)


@functools.cache
def _compiled(torch: Any, function: Callable[..., Any]) -> Any:
    return torch.compile(function, dynamic=False)


def _gather(table: Any, ids: Any) -> Any:
    return table[ids].sum(2).flatten(1)


def _scatter(table: Any, ids: Any, slopes: Any, rate: float) -> None:
    batch, tables, bag = ids.shape
    table.index_put_((ids,), (-rate * slopes).view(batch, tables, 1, -1).expand(-1, -1, bag, -1), accumulate=True)


def _loss(torch: Any, signal: Any, labels: Any, layers: list[Any]) -> Any:
    functional = torch.nn.functional
    for k in range(0, len(layers), 2):
        signal = functional.linear(signal.relu() if k else signal, layers[k], layers[k + 1])
    return functional.binary_cross_entropy_with_logits(signal[:, 0], labels)


def lookup(kind: Any, framework: Framework, problem: Problem) -> Step:
    tables = kind(framework, problem)

    def steps() -> Any:
        for step in range(len(problem.ids)):
            pooled = tables.pool(step)
        return (pooled,)

    return steps


def sparse(kind: Any, framework: Framework, problem: Problem) -> Step:
    tables = kind(framework, problem)
    slopes = framework.module.full_like(tables.pool(0), 1e-6)

    def steps() -> Any:
        with framework.module.enable_grad():
            for step in range(len(problem.ids)):
                tables.update(step, tables.pool(step), slopes)

    return steps


def whole(kind: Any, framework: Framework, problem: Problem) -> Step:
    torch, tables, labels = framework.module, kind(framework, problem), framework.put(problem.labels)
    layers = [framework.put(array).clone().requires_grad_() for array in problem.layers]
    optimizer = (partial(torch.optim.Adagrad, eps=EPSILON) if problem.adagrad else torch.optim.SGD)(
        layers, problem.rate
    )

    def steps() -> Any:
        losses = []
        with torch.enable_grad():
            for step in range(len(labels)):
                pooled = tables.pool(step)
                inputs = pooled.detach().requires_grad_()
                loss = tables.loss(inputs, labels[step], layers)
                optimizer.zero_grad()
                loss.backward()
                tables.update(step, pooled, inputs.grad)
                optimizer.step()
                losses.append(loss.detach())
        return (torch.stack(losses),)

    return steps


def peers(part: Any) -> list[Peer]:
    return [
        Peer("PyTorch", "torch", partial(part, Eager), "eager"),
        Peer("PyTorch", "torch.cpu", partial(part, Eager), "eager"),
        Peer("PyTorch compiled", "torch", partial(part, Compiled), "compiled"),
        Peer("FBGEMM", "fbgemm_gpu", partial(part, Fbgemm), "FBGEMM"),
    ]
