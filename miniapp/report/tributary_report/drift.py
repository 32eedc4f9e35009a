"""A burn-in's figures and memory, pass by pass."""

from __future__ import annotations

import statistics
from collections import Counter

from . import text
from .charts import Axis, Lines, Section, Series, Table
from .results import Run, Spread

MOST_CHARTS = 8
SINCE = Axis("Time since the start (s)")
Course = list[tuple[float, Spread]]


def ends(values: list[float]) -> tuple[float, float]:
    """The medians of the first and last quarters, which one odd pass does not move."""
    quarter = max(len(values) // 4, 1)
    return statistics.median(values[:quarter]), statistics.median(values[-quarter:])


def change(values: list[float]) -> float:
    first, last = ends(values)
    return last / first - 1 if first else 0


def strands(course: Course) -> dict[str, list[float]]:
    return {
        "median": [spread.median for _, spread in course],
        "lowest": [spread.least for _, spread in course],
        "highest": [spread.most for _, spread in course],
    }


def row_of(run: Run, metric: str, course: Course) -> list[str]:
    values = strands(course)
    worst = Counter(spread.worst_rank for _, spread in course if spread.worst_rank is not None).most_common(1)
    return [
        metric,
        *map(text.figure, ends(values["median"])),
        *(f"{change(strand):+.1%}" for strand in values.values()),
        "".join(f"{run.members[rank].host}: rank {rank}, in {n} of {len(course)} passes" for rank, n in worst),
    ]


def memory_chart(run: Run) -> list[Lines]:
    passes = run.acceptance.passes
    kinds = {
        "host": [(each.seconds, each.resident_bytes) for each in passes if each.resident_bytes],
        "device": [(each.seconds, each.device_bytes) for each in passes if each.device_bytes],
    }
    series = [Series(kind, [(at, size / 2**20) for at, size in points]) for kind, points in kinds.items() if points]
    caption = "The most of any rank." + "".join(
        f" On the {kind}, {text.size(points[0][1])} after the first pass and {text.size(points[-1][1])} after the last."
        for kind, points in kinds.items()
        if points
    )
    return [Lines("Memory over time", run.label, SINCE, caption, Axis("Memory (MiB)"), series)] if series else []


def drift(runs: list[Run]) -> Section:
    section = Section("Drift")
    for run in runs:
        passes = run.acceptance.passes
        if len(passes) < 2:
            section.notes += [f"{run.label}: one pass shows no drift; give a longer --duration."] * len(passes)
            continue
        courses: dict[str, Course] = {}
        for each in passes:
            for metric, spread in each.figures.items():
                courses.setdefault(metric, []).append((each.seconds, spread))
        moved = {metric: max(abs(change(s)) for s in strands(course).values()) for metric, course in courses.items()}
        for metric in sorted(moved, key=lambda metric: -moved[metric])[:MOST_CHARTS]:
            times = [at for at, _ in courses[metric]]
            series = [Series(name, list(zip(times, strand))) for name, strand in strands(courses[metric]).items()]
            caption, y = "Over the ranks, in each pass.", Axis(metric, tick=text.figure)
            section.charts.append(Lines(f"{metric} over time", run.label, SINCE, caption, y, series))
        section.charts += memory_chart(run)
        heading = [
            "Figure",
            "Median at first",
            "At last",
            "Change",
            "Of the lowest",
            "Of the highest",
            "Most often worst",
        ]
        rows = [row_of(run, metric, course) for metric, course in courses.items()]
        title = f"The first quarter of {len(passes)} passes against the last: {run.label}"
        section.tables += [Table(title, [heading, *rows])] * bool(rows)
        if len(courses) > MOST_CHARTS:
            section.notes.append(f"{run.label}: the {MOST_CHARTS} figures that changed most are drawn.")
    return section
