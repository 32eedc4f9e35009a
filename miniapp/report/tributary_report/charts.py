"""What a figure shows, as plain data, so that the studies need no plotting library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from . import text


@dataclass
class Axis:
    """`base` is that of a logarithmic scale, or 0 for a linear one."""

    label: str
    base: int = 0
    tick: Callable[[float], str] = text.plain


@dataclass
class Series:
    """`hollow` holds the x of the points that the caption qualifies."""

    label: str
    points: list[tuple[float, float]]
    style: Literal["measured", "points", "model", "guide"] = "measured"
    hollow: set[float] = field(default_factory=set)


@dataclass
class Chart:
    title: str
    subtitle: str
    x: Axis
    caption: str


@dataclass
class Lines(Chart):
    y: Axis
    series: list[Series]


@dataclass
class Bars(Chart):
    unit: str
    values: dict[str, float]


@dataclass
class Span:
    lane: str
    name: str
    start: float
    length: float


@dataclass
class Timeline(Chart):
    spans: list[Span]


@dataclass
class Section:
    """`findings` go to the top of the page. `notes` stay with the charts, and say what was assumed or left out."""

    title: str
    charts: list[Chart] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
