"""The line of latency and bandwidth through a collective's times."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .confidence import DOUBT, student_t

# Beyond this, caches or a change of algorithm have bent the curve, and the line predicts nothing.
WORST_MISFIT = 0.25
# Student's t hardly changes beyond this, and its cost grows.
MOST_FREEDOM = 60


@dataclass
class Line:
    """Seconds = `latency` + bytes * `per_byte`, to within the fraction `misfit`. A margin is half an interval."""

    latency: float
    per_byte: float
    latency_margin: float
    per_byte_margin: float
    misfit: float


def fit_line(times: dict[float, float]) -> Line | None:
    """Least squares of the relative error: in absolute terms, the largest size alone would set the latency."""
    if len(times) < 3:
        return None
    weights = {size: time**-2 for size, time in times.items()}
    total = sum(weights.values())
    mean_size = sum(weights[size] * size for size in times) / total
    mean_time = sum(weights[size] * times[size] for size in times) / total
    squares = sum(weights[size] * (size - mean_size) ** 2 for size in times)
    per_byte = sum(weights[size] * (size - mean_size) * (times[size] - mean_time) for size in times) / squares
    latency = mean_time - per_byte * mean_size
    errors = [(latency + per_byte * size) / time - 1 for size, time in times.items()]
    freedom = len(times) - 2
    scatter = student_t(DOUBT, min(freedom, MOST_FREEDOM)) * math.hypot(*errors) / math.sqrt(freedom)
    latency_margin = scatter * math.sqrt(1 / total + mean_size**2 / squares)
    return Line(latency, per_byte, latency_margin, scatter / math.sqrt(squares), max(map(abs, errors)))
