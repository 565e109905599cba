"""Euclidean and angular searches: products of 8-bit codes rule out most pairs, with a bound on their error."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from .._comparison import Comparison
from .._native import screen, sinks
from .._progress import part
from .._types import Floats, Progress
from .._vectors import Vectors
from . import Plan

ANGULAR = ("cosine", "correlation")
EUCLIDEAN = ("euclidean", "sqeuclidean", "seuclidean")
PART_BYTES = 2**26  # Y is coded a part at a time, so that the working memory is bounded
PATIENCE = 0.04  # the share of the scan's time that a failing filter may waste
SAMPLE_ROWS = 32


def plan(comparison: Comparison, sink: sinks.Search, budget: float) -> Plan | None:
    x, y = cast(Vectors, comparison.x), cast(Vectors, comparison.y)
    n, m, columns = len(x), len(y), y.columns
    scales = _column_scales(comparison)
    if scales is None or not 0 < columns <= screen.MOST_COLUMNS:
        return None

    # Nanoseconds for a pair, a survivor and a row.
    screening, exact, coding = 0.1 + screen.product_cost(columns), 25 + 0.25 * columns, 30 + 0.3 * columns
    k = min(sink.k, m)
    opening = k * (exact + 40) * (3 + columns / 100)
    cost = (screening * m / (1 + sink.triangle) + coding + opening * (1 + math.log(m / max(k, 1)) / 10)) * n
    cost += 0.03 * columns * m if comparison.prepared is not None else coding * m + 60e3 + 300 * columns

    def run(progress: Progress) -> None:
        search = screen.Screen(x, y, comparison.measure(), sink, screening, exact, opening, PATIENCE)
        step = _part_rows(columns)
        for start, codes in zip(range(0, m, step), _parts(comparison, scales), strict=True):
            shares = [1 - max(1 - row / m, 0) ** (1 + sink.triangle) for row in (start, start + step)]
            search.search(codes, comparison.workers, part(progress, *shares))
            if sink.full:
                return

    return Plan("screen", cost, run)


def _column_scales(comparison: Comparison) -> Floats | float | None:
    """What makes the metric a plain Euclidean or angular one, or None if nothing does."""
    name, params = comparison.metric.name, comparison.params
    if name not in ANGULAR + EUCLIDEAN and not (name == "minkowski" and params.get("p", 2) == 2):
        return None
    weights = params.get("V" if name == "seuclidean" else "w")
    if weights is None:
        return 1.0
    weights = np.asarray(weights, float)
    if name in ANGULAR or not np.all((weights > 1e-30) & (weights < 1e30)):
        return None
    return cast(Floats, weights ** (-0.5 if name == "seuclidean" else 0.5))


def _part_rows(columns: int) -> int:
    return max(PART_BYTES // (columns + 12), 1)


def _parts(comparison: Comparison, scales: Floats | float) -> Iterator[screen.Codes]:
    """Y's codes, made as they are needed unless an Index keeps them."""
    y, prepared = cast(Vectors, comparison.y), comparison.prepared

    def coded() -> Iterator[screen.Codes]:
        frame, step = _frame(y, comparison.metric.name, scales), _part_rows(y.columns)
        for start in range(0, len(y), step):
            yield screen.Codes(frame, y, start, min(step, len(y) - start), comparison.workers)

    if prepared is None:
        return coded()
    if __name__ not in prepared:
        prepared[__name__] = list(coded())
    return iter(cast(list[screen.Codes], prepared[__name__]))


def _frame(y: Vectors, metric: str, scales: Floats | float) -> screen.Frame:
    """Any centre and scale give the right answer. Those of the typical rows make the codes most precise."""
    count = min(len(y), SAMPLE_ROWS)
    with np.errstate(all="ignore"):
        sample = y._take(np.arange(count) * len(y) // count).gathered().astype(float)
        if metric == "correlation":
            sample -= sample.mean(1, keepdims=True)
        if metric in ANGULAR:
            sample /= np.sqrt(np.einsum("ij,ij->i", sample, sample))[:, None]
        sample[~np.isfinite(sample)] = 0
        middle = np.sort(sample, axis=0)[count // 4 : count - count // 4]
        centre = (middle / len(middle)).sum(0)
        spread = np.sort(np.abs((sample - centre) * scales).max(1))[count * 3 // 4]
    # Within these limits no square of a distance that the codes can show underflows or overflows.
    scale = 1 if metric in ANGULAR or spread == 0 else 1 / min(max(spread, 1e-100), 1e100)
    return screen.Frame(metric, centre, scale, scales)
