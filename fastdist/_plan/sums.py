"""Sums of distances, from the matrix in blocks that stay in cache."""

import math

import numpy as np

from .._base.progress import part
from .._base.types import Floats, Indices, Progress
from .._native.engine.threads import threads_for
from .._native.sinks.sums import STRETCH, add_block
from .._rows.compressed import starts_of
from .._rows.rows import Rows
from .comparison import Comparison

BLOCK_CELLS = 2**19  # for each thread


class GroupSums:
    """Sums over the rows of Y, whose groups are numbered from 0. With `within_x`, X is Y, and a row leaves itself out.
    A `gamma` of 0 stands for the distances themselves."""

    def __init__(self, comparison: Comparison, within_x: bool, groups: Indices, count: int, gamma: float) -> None:
        self.comparison, self.gamma = comparison, gamma
        order = np.argsort(groups, kind="stable")
        self.starts = starts_of(np.bincount(groups, minlength=count))
        self.own_columns = np.argsort(order) if within_x else None
        cells = BLOCK_CELLS * threads_for(math.inf, comparison.workers)
        self.height = max(min(len(comparison.x), cells // STRETCH, 8 * cells // max(count, 1)), 1)
        self.width = cells // self.height // STRETCH * STRETCH
        self.parts: list[tuple[int, Rows]] = [
            (j, comparison.y._take(order[j : j + self.width])) for j in range(0, len(order), self.width)
        ]
        self.cells = np.empty(self.height * min(self.width, len(order)))

    def bands(self) -> list[slice]:
        n = len(self.comparison.x)
        return [slice(i, min(i + self.height, n)) for i in range(0, n, self.height)]

    def of(self, band: slice, progress: Progress) -> Floats:
        """For each row of X in the band and each group. `progress` is that of all bands."""
        x, n = self.comparison.x._take(np.arange(band.start, band.stop)), len(self.comparison.x)
        sums, report = np.zeros((len(x), len(self.starts) - 1)), part(progress, band.start / n, band.stop / n)
        for j, y in self.parts:
            block = self.cells[: len(x) * len(y)].reshape(len(x), len(y))
            self.comparison.between(x, y).fill(block, False, None)
            if self.own_columns is not None:
                own = self.own_columns[band] - j
                rows = np.flatnonzero((own >= 0) & (own < len(y)))
                block[rows, own[rows]] = np.inf if self.gamma else 0
            add_block(sums, block, j, self.starts, self.gamma, self.comparison.workers)
            if report is not None:
                report((j + len(y)) / self.starts[-1])
        return sums
