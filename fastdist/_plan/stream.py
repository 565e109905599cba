"""Pairs in order, for a few rows of X at a time."""

from collections.abc import Iterator

import numpy as np

from .._base.progress import part
from .._base.types import Floats, Indices, Progress
from .._native.sinks.pairs import Pairs
from .._rows.float_mode import standard_floats
from .comparison import Comparison
from .search import search
from .threshold import Threshold

BATCH_PAIRS = 2**21
FIRST_ROWS = 64  # so that the first pairs come at once
GROWTH = 64  # each batch prepares Y anew, so there should be few

Found = tuple[Indices, Indices, Floats]


def batches(comparison: Comparison, within_x: bool, limit: Threshold, progress: Progress) -> Iterator[Found]:
    """Each holds all pairs of some consecutive rows: at most about BATCH_PAIRS, or as many as Y has rows."""
    n, capacity = len(comparison.x), max(BATCH_PAIRS, len(comparison.y))
    triangle = within_x and comparison.symmetric
    start, rows = 0, FIRST_ROWS
    while start < n:
        end = min(start + rows, n)
        shares = (1 - (1 - row / n) ** (1 + triangle) for row in (start, end))
        found = _batch(comparison, within_x, limit, start, end, capacity, part(progress, *shares))
        if found is None:
            if end - start == 1:
                raise MemoryError(f"cannot allocate memory for the pairs of row {start}")
            rows = max((end - start) // 8, 1)
            continue
        rows = max(min(GROWTH * rows, rows * capacity // (2 * len(found[0]) + 1)), 1)
        start = end
        if len(found[0]):
            yield found


@standard_floats
def _batch(
    comparison: Comparison, within_x: bool, limit: Threshold, start: int, end: int, capacity: int, progress: Progress
) -> Found | None:
    """None if the pairs are too many."""
    x, m = comparison.x._take(np.arange(start, end)), len(comparison.y)
    sink = Pairs(len(x), capacity, m)
    if within_x and comparison.symmetric:
        share = len(x) / (2 * (m - start) - len(x))
        later = comparison.y._take(np.arange(end, m))
        search([comparison.between(x, later)], False, limit, sink, part(progress, 0, 1 - share), end)
        if not sink.full:
            search([comparison.between(x, x)], True, limit, sink, part(progress, 1 - share, 1), start)
    else:
        search([comparison.between(x, comparison.y, comparison.prepared)], False, limit, sink, progress)
    if sink.full:
        return None
    i, j, distance = sink.result(comparison.workers)
    i += start
    if within_x and not comparison.symmetric:
        others = i != j
        return i[others], j[others], distance[others]
    return i, j, distance
