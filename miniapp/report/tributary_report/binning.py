"""Ranks laid along one side of a heat map, node by node."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from . import text
from .results import Run, grouped

# Narrower cells could not be seen, and one dark cell is what the reader looks for.
MOST_CELLS = 100


@dataclass
class Bins:
    """`place` gives each rank's cell. `remark` says what a cell holds, if that is more than a rank."""

    place: dict[int, int]
    names: list[str]
    remark: str


def by_node(run: Run, ranks: Iterable[int]) -> dict[str, list[int]]:
    return grouped(ranks, lambda rank: run.members[rank].host)


def bins_of(run: Run, ranks: list[int]) -> Bins:
    """A cell is a rank if all fit; else a node, or several, so that no cell cuts a node in two."""
    nodes = by_node(run, ranks)
    if len(ranks) <= MOST_CELLS:
        order = [rank for own in nodes.values() for rank in own]
        names = [f"{run.members[rank].host}: {rank}" for rank in order]
        return Bins({rank: cell for cell, rank in enumerate(order)}, names, "")
    width = math.ceil(len(nodes) / MOST_CELLS)
    place = {rank: node // width for node, own in enumerate(nodes.values()) for rank in own}
    return Bins(place, list(nodes)[::width], f" A cell spans {text.count(width, 'node')}, and shows the worst in it.")
