"""Finds the lasting steps in a series of positive figures."""

from __future__ import annotations

import itertools
import math
import statistics

from .confidence import DOUBT, student_t
from .fitting import MOST_FREEDOM

# The runs that a level must hold for. One or two odd nights are no step.
LASTING = 3
# A run this many standard deviations from its neighbours' median takes no part in judging a step.
ODD = 4
# A step is at least this many standard deviations of the runs. Without it, a long series would make a step of any
# slow mood of the machine, since its nights are not independent.
CLEAR = 2


def usual_runs(logs: list[float], least: float) -> list[int]:
    """All but the odd runs. A running median follows a step, but not an excursion shorter than LASTING."""
    # Successive differences hardly feel a step. On normal noise their median size is 0.954 standard deviations.
    noise = statistics.median(abs(b - a) for a, b in zip(logs, logs[1:])) / 0.954
    width = 2 * LASTING - 1
    starts = (min(max(run - LASTING + 1, 0), len(logs) - width) for run in range(len(logs)))
    around = [statistics.median(logs[start : start + width]) for start in starts]
    return [run for run, value in enumerate(logs) if abs(value - around[run]) <= max(ODD * noise, least)]


def clear_cuts(logs: list[float], least: float) -> list[int]:
    """Starts with every run a level of its own, and merges the closest neighbours until only clear steps remain."""
    sums = [0.0, *itertools.accumulate(value - logs[0] for value in logs)]
    squares = [0.0, *itertools.accumulate((value - logs[0]) ** 2 for value in logs)]
    # Bonferroni's share of the doubt: any stretch of runs might have been taken for a level.
    doubt = DOUBT / math.comb(max(len(logs) - 2 * LASTING + 2, 2), 2)

    def cost_to_merge(start: int, cut: int, end: int) -> float:
        """The squared error that merging adds, or infinity for a clear step."""
        left, right = cut - start, end - cut
        before, after = (sums[cut] - sums[start]) / left, (sums[end] - sums[cut]) / right
        step, weight = abs(after - before), left * right / (left + right)
        if min(left, right) >= LASTING and step > least:
            freedom = left + right - 2
            noise = math.sqrt(max(squares[end] - squares[start] - left * before**2 - right * after**2, 0) / freedom)
            if step > noise * max(CLEAR, student_t(doubt, min(freedom, MOST_FREEDOM)) / math.sqrt(weight)):
                return math.inf
        return weight * step**2

    edges = list(range(len(logs) + 1))
    costs = [cost_to_merge(*three) for three in zip(edges, edges[1:], edges[2:])]
    while costs and (cheapest := min(costs)) < math.inf:
        place = costs.index(cheapest)
        del costs[place], edges[place + 1]
        for near in range(max(place - 1, 0), min(place + 1, len(costs))):
            costs[near] = cost_to_merge(*edges[near : near + 3])
    return edges[1:-1]


def lasting_steps(values: list[float], drift: float) -> list[int]:
    """The index of the first value at each new level. No step is smaller than the fraction `drift`."""
    if len(values) < 2 * LASTING:
        return []
    logs, least = [math.log(value) for value in values], math.log1p(drift) + 1e-6  # beyond the sums' rounding
    usual = usual_runs(logs, least)
    edges = [0, *(usual[cut] for cut in clear_cuts([logs[run] for run in usual], least)), len(logs)]
    # Each step is then placed among all the runs, since its first may have looked odd.
    for number in range(1, len(edges) - 1):
        start, cut, end = edges[number - 1 : number + 2]
        before, after = statistics.median(logs[start:cut]), statistics.median(logs[cut:end])
        errors = list(itertools.accumulate(abs(value - before) - abs(value - after) for value in logs[start:end]))
        edges[number] = min(range(start + LASTING, end - LASTING + 1), key=lambda at: errors[at - start - 1])
    return edges[1:-1]
