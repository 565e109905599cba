"""Sums of distances, from the matrix in blocks that stay in cache."""

import math
from collections.abc import Iterator

import numpy as np

from .._base.types import Floats, Indices, Progress
from .._native.engine.threads import threads_for
from .._native.sinks.sums import STRETCH, add_block, add_transposed
from .._rows.compressed import starts_of
from .comparison import Comparison

BLOCK_CELLS = 2**19  # for each thread
MOST_OPEN_SUMS = 2**23  # a triangle holds the sums of all rows until it ends


def group_sums(
    comparison: Comparison, within_x: bool, groups: Indices, count: int, gamma: float, progress: Progress
) -> Iterator[tuple[Indices, Floats]]:
    """Some rows of X at a time, with their sums over each group of Y's rows. Groups are numbered from 0. With
    `within_x`, X is Y, and a row leaves itself out. A `gamma` of 0 stands for the distances themselves."""
    n, m, workers = len(comparison.x), len(comparison.y), comparison.workers
    order, starts = np.argsort(groups, kind="stable"), starts_of(np.bincount(groups, minlength=count))
    triangle = within_x and comparison.symmetric and not gamma and n * count <= MOST_OPEN_SUMS
    cells = BLOCK_CELLS * threads_for(math.inf, workers)
    height = STRETCH if triangle else max(min(n, cells // STRETCH, 8 * cells // max(count, 1)), 1)
    width = STRETCH if triangle else cells // height // STRETCH * STRETCH
    parts = [(j, comparison.y._take(order[j : j + width])) for j in range(0, m, width)]
    memory = np.empty(min(height, n) * min(width, m))
    open_sums = np.zeros((n if triangle else 0, count))

    for i in range(0, n, height):
        rows = order[i : i + height] if within_x else np.arange(i, min(i + height, n))
        x, sums = comparison.x._take(rows), open_sums[i : i + height] if triangle else np.zeros((len(rows), count))
        for j, y in parts[i // width * triangle :]:
            block = memory[: len(x) * len(y)].reshape(len(x), len(y))
            comparison.between(x, y).fill(block, False, None)
            if within_x:
                own = np.arange(max(i, j), min(i + len(x), j + len(y)))
                block[own - i, own - j] = np.inf if gamma else 0
            add_block(sums, block, j, starts, gamma, workers)
            if triangle and j > i:
                add_transposed(open_sums[j : j + len(y)], block, i, starts, workers)
            if progress is not None:
                progress(1 - (1 - (i + len(x) * (j + len(y)) / m) / n) ** (1 + triangle))
        yield rows, sums
