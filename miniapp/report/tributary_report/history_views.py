"""A history as text, and as a section of a page."""

from __future__ import annotations

import math

from . import text
from .changes import Changes, level_of
from .charts import Axis, Lines, Section, Series, Table
from .history import History, Track
from .results import grouped
from .steps import LASTING

MOST_CHARTS, MOST_BARS = 40, 30
BARS = "▁▂▃▄▅▆▇█"
LEAST_SPAN = math.log(1.5)  # of the bars, so that noise does not look like change
KEY = f"The bars are the last {MOST_BARS} runs: x failed, ! missed an expectation, . was not timed."


def bars(track: Track) -> str:
    entries = track.entries[-MOST_BARS:]
    values = [entry.value for entry in entries if entry.value] or [1]
    least = min(values)
    step = max(math.log(max(values) / least), LEAST_SPAN) / (len(BARS) - 1)
    return "".join(
        {"failed": "x", "missed": "!"}.get(entry.trouble)
        or (BARS[round(math.log(entry.value / least) / step)] if entry.value else ".")
        for entry in entries
    )


def row_of(track: Track, changes: Changes) -> list[str]:
    levels, last = changes.levels[track], track.entries[-1]
    first, latest = [track.show(level_of(levels[end])) if levels else "-" for end in (0, -1)]
    steps = text.count(len(levels) - 1, "step") if len(levels) > 1 else "no step"
    if len(track.timed) < 2 * LASTING:
        steps = "too few runs"
    state = ", ".join(filter(None, [track.show(last.value) if last.value else "", last.trouble])) or "not timed"
    return [
        track.name,
        str(len(track.entries)),
        first,
        latest,
        steps,
        f"{last.night.started:%Y-%m-%d}: {state}",
        bars(track),
    ]


def tables_of(history: History, changes: Changes) -> list[Table]:
    heading = ["case", "runs", "first level", "last level", "change", "last run", "over time"]
    return [
        Table(launch, [heading, *(row_of(track, changes) for track in tracks)])
        for launch, tracks in grouped(history.tracks, lambda track: track.launch).items()
    ]


def findings_of(history: History, changes: Changes) -> list[str]:
    if changes.sentences:
        return changes.sentences
    if all(len(track.timed) < 2 * LASTING for track in history.tracks):
        return [f"No case has the {2 * LASTING} timed runs that it takes to tell a step."]
    return ["No lasting change."]


def print_history(history: History, changes: Changes, every_run: bool) -> None:
    print(history.summary)
    for table in tables_of(history, changes):
        print(f"\n{text.printable(table.title)}\n{text.table(table.rows)}")
    for track in history.tracks if every_run else []:
        rows = [
            [str(entry.night), track.show(entry.value) if entry.value else "-", entry.trouble]
            for entry in track.entries
        ]
        print("\n" + text.printable(f"{track.name} on {track.launch}") + "\n" + text.table(rows))
    print(f"\n{KEY}")
    for note in history.notes:
        print(text.printable(f"Note: {note}"))
    print("", *map(text.printable, findings_of(history, changes)), sep="\n")


def chart_of(track: Track, changes: Changes) -> Lines:
    place = {entry.night: float(number) for number, entry in enumerate(track.entries)}
    dates = {at: f"{night.started:%m-%d}" for night, at in place.items()}
    missed = {place[entry.night] for entry in track.entries if entry.trouble == "missed"}
    series = [Series("each run", [(place[entry.night], entry.value) for entry in track.timed], hollow=missed)]
    levels = [(place[own[end].night], level_of(own)) for own in changes.levels[track] for end in (0, -1)]
    if failed := [(place[entry.night], 0.0) for entry in track.entries if entry.trouble == "failed"]:
        series.append(Series("failed", failed, "points"))
    series.append(Series("level", levels, "guide"))
    x = Axis("Runs, by date", tick=lambda at: dates.get(at, ""), origin=dates[0])
    y = Axis("Slowest pair" if track.is_rate else "Median time", tick=track.show)
    caption = f"From {track.entries[0].night} to {track.entries[-1].night}."
    return Lines(
        track.name, track.launch, x, caption + " A hollow point missed an expectation." * bool(missed), y, series
    )


def over_time(history: History, changes: Changes) -> Section:
    section = Section(
        "Over time", findings=findings_of(history, changes), notes=[KEY], tables=tables_of(history, changes)
    )
    drawn = sorted((track for track in history.tracks if track.timed), key=lambda track: track not in changes.changed)
    section.charts = [chart_of(track, changes) for track in drawn[:MOST_CHARTS]]
    if len(drawn) > MOST_CHARTS:
        section.notes.append(f"{MOST_CHARTS} of {len(drawn):,} cases are drawn, those that changed first.")
    return section
