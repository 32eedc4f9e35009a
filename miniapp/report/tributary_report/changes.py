"""What changed in a history, and at which run, as sentences."""

from __future__ import annotations

import itertools
import statistics
from dataclasses import dataclass

from . import text
from .history import Entry, History, Night, Track
from .steps import lasting_steps

BEGAN = {
    "failed": "began to fail",
    "missed": "began to miss an expectation",
    "skipped": "began to be skipped",
    "suspects": "began to name suspects",
}
# A case that fails every other night would otherwise fill the list.
MOST_SPELLS = 3


@dataclass
class Changes:
    """`levels` holds each track's timed entries, parted at its steps."""

    sentences: list[str]
    levels: dict[Track, list[list[Entry]]]
    changed: set[Track]


def level_of(entries: list[Entry]) -> float:
    return statistics.median(entry.value for entry in entries)


def step_sentence(track: Track, before: list[Entry], after: list[Entry]) -> str:
    old, new = level_of(before), level_of(after)
    ratio = old / new if track.is_rate else new / old
    how = f"{ratio:.2f}x slower" if ratio > 1 else f"{1 / ratio:.2f}x faster"
    was, now = dict(before[-1].variants), dict(after[0].variants)
    keys = [key for key in sorted({*was, *now}) if was.get(key) != now.get(key)]
    return "; ".join(
        [
            f"{how} from {after[0].night}: {track.show(old)} over {text.count(len(before), 'run')}, "
            f"then {track.show(new)} over {len(after):,}",
            f"the run before was {before[-1].night}",
            *(f"{key}: {was.get(key, 'unset')} / {now.get(key, 'unset')}" for key in keys),
        ]
    )


def spells(states: list[tuple[Night, str, str]]) -> list[tuple[Night, str]]:
    """From each run's trouble and its reason, a sentence for each unbroken spell of one trouble."""
    groups = [list(own) for _, own in itertools.groupby(states, lambda state: state[1])]
    found = []
    for number, group in enumerate(groups):
        night, trouble, reason = group[0]
        if not trouble or (trouble == "skipped" and number == 0):  # what never ran has not changed
            continue
        end = "up to the last" if group is groups[-1] else f"until {groups[number + 1][0][0]}"
        start = f"{night}{', the first run' * (number == 0)}"
        found.append((night, f"{BEGAN[trouble]} at {start}, for {text.count(len(group), 'run')}, {end}: {reason}"))
    if len(found) > MOST_SPELLS:
        found[:-MOST_SPELLS] = [
            (found[0][0], f"had {text.count(len(found) - MOST_SPELLS, 'earlier spell')} of trouble, from {found[0][0]}")
        ]
    return found


def changes_in(history: History, drift: float) -> Changes:
    """The sentences are in order of time."""
    changes = Changes([], {}, set())
    several = len({track.launch for track in history.tracks}) > 1
    dated = []
    for track in history.tracks:
        timed = track.timed
        edges = [0, *lasting_steps([entry.value for entry in timed], drift), len(timed)]
        levels = changes.levels[track] = [timed[start:end] for start, end in zip(edges, edges[1:]) if end > start]
        found = [(after[0].night, step_sentence(track, before, after)) for before, after in zip(levels, levels[1:])]
        found += spells([(entry.night, entry.trouble, entry.reason) for entry in track.entries])
        name = f"{track.name} on {track.launch}" if several else track.name
        dated += [(night, f"{name}: {sentence}") for night, sentence in found]
        if found:
            changes.changed.add(track)
    for launch, runs in history.suspects.items():
        found = spells([(night, "suspects" * bool(named), named) for night, named in sorted(runs)])
        dated += [(night, f"accept{f' on {launch}' * several}: {sentence}") for night, sentence in found]
    changes.sentences = [sentence for _, sentence in sorted(dated, key=lambda pair: pair[0])]
    return changes
