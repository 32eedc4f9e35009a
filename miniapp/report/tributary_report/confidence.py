"""Whether one case is clearly faster than another, by the rule of src/study/confidence.cpp."""

from __future__ import annotations

import functools
import math
import statistics

from .results import Case

DOUBT, MOST_RUNS = 0.01, 10


@functools.cache
def student_t(probability: float, freedom: int) -> float:
    """The t beyond which, on either side, Student's distribution has this probability."""

    def integral(power: int, angle: float) -> float:
        if power < 2:
            return math.sin(angle) if power else angle
        return (math.cos(angle) ** (power - 1) * math.sin(angle) + (power - 1) * integral(power - 2, angle)) / power

    low, high = 0.0, math.pi / 2
    wanted = (1 - probability) * integral(freedom - 1, high)
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if integral(freedom - 1, middle) < wanted else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def spread_of(samples: list[float]) -> tuple[float, int]:
    """The variance of the median's logarithm, and its degrees of freedom."""
    runs = min(len(samples), MOST_RUNS)
    parts = (samples[run * len(samples) // runs : (run + 1) * len(samples) // runs] for run in range(runs))
    return math.pi / 2 * statistics.variance([math.log(statistics.median(part)) for part in parts]) / runs, runs - 1


def clear_lead(fast: Case, slow: Case, comparisons: int) -> tuple[float, float] | None:
    """The interval on the ratio of their times, unless that is within the noise."""
    if min(len(fast.samples), len(slow.samples)) < 2 or min(fast.samples + slow.samples) <= 0:
        return None
    (fast_variance, fast_freedom), (slow_variance, slow_freedom) = spread_of(fast.samples), spread_of(slow.samples)
    freedom = 2 * min(fast_freedom, slow_freedom)
    margin = student_t(DOUBT / comparisons, freedom) * math.sqrt(fast_variance + slow_variance)
    if fast.run is not slow.run or not fast.timed_with or fast.timed_with != slow.timed_with:
        margin += math.log1p(2 * math.hypot(fast.noise, slow.noise))
    ratio = slow.median / fast.median
    luck = 0.1 if fast.run.provenance["kokkos"]["backend"] in ("Serial", "OpenMP") else 0.03
    if math.log(ratio) - margin <= math.log1p(luck):
        return None
    return ratio / math.exp(margin), ratio * math.exp(margin)
