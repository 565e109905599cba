"""Picks rows one by one, each as far as possible from its nearest earlier pick."""

import math
from typing import cast

import numpy as np

from .._base.progress import part
from .._base.types import Floats, Indices, Mask, Progress
from .._native.sinks.topk import TopK
from .._native.vectors.trees.farthest import FarthestPoints
from .._rows.vectors import Vectors
from .comparison import Comparison
from .connected import not_finite
from .methods import kd_tree
from .search import search
from .threshold import NONE

TREE_COLUMNS, TREE_PICKS = 8, 32  # with more columns or fewer picks, a k-d tree does not pay
POOL = 256  # rows that compete for the next picks, by the matrix of their distances
LEAST_BATCH = 64  # picks


def maxmin(join: Comparison, start: Indices, k: int, progress: Progress) -> Indices:
    picks, gaps = _by_tree(join, start, k, progress) or _Lazy(join, start, k).run(progress)
    if len(lost := np.flatnonzero(gaps[len(start) :] == np.inf)):
        raise not_finite(f"row {picks[len(start) + lost[0]]} has no finite one to the rows picked before it")
    return picks


def _by_tree(join: Comparison, start: Indices, k: int, progress: Progress) -> tuple[Indices, Floats] | None:
    if k < TREE_PICKS or not kd_tree.applies(join) or cast(Vectors, join.x).columns > TREE_COLUMNS:
        return None
    join, tree = kd_tree.reordered(join)
    places = np.flatnonzero(np.isin(tree.order, start))
    places, gaps = FarthestPoints(*tree).pick(places, k, join.measure(), progress)
    return np.concatenate([start, tree.order[places[len(start) :]]]), gaps


class _Lazy:
    """A row's distance to some of the picks bounds that to all of them. So only the rows of highest bound meet the
    later picks, and only until their bounds fall behind."""

    def __init__(self, join: Comparison, start: Indices, k: int) -> None:
        self.join, self.count = join, len(start)
        self.picks, self.gaps = np.resize(start, k), np.full(k, np.inf)
        self.bounds, self.met = np.full(len(join.x), np.inf), np.zeros(len(join.x), np.int64)
        self.bounds[start] = -np.inf

    def run(self, progress: Progress) -> tuple[Indices, Floats]:
        n, k = len(self.bounds), len(self.picks)
        breadth, pool = n, POOL if self.join.has_kernel else 1
        while self.count < k:
            share = self.count / k
            if progress is not None and self.count > POOL:  # short searches do not report
                progress(share)
            rows, rival = self.leading(np.arange(n), min(breadth, n - self.count), (-math.inf, -1))
            rows = self.caught_up(rows, rival, part(progress, share, share))
            if len(rows):
                self.pick_among(*self.leading(rows, pool, rival))
            breadth = min(2 * breadth, n) if len(rows) < pool else breadth if len(rows) < 4 * pool else breadth // 2
        return self.picks, self.gaps

    def leading(self, rows: Indices, count: int, rival: tuple[float, int]) -> tuple[Indices, tuple[float, int]]:
        """The first `count` of these ascending rows by falling bound, and the bound and number of the next."""
        if len(rows) <= count:
            return rows, rival
        bounds = self.bounds if len(rows) == len(self.bounds) else self.bounds[rows]
        limit = np.partition(bounds, -count - 1)[-count - 1]
        chosen, level = bounds > limit, np.flatnonzero(bounds == limit)
        ties = count - np.count_nonzero(chosen)
        chosen[level[:ties]] = True
        return rows[chosen], (limit, rows[level[ties]])

    def ahead(self, rows: Indices, rival: tuple[float, int]) -> Mask:
        bounds = self.bounds[rows]
        return np.where(rows < rival[1], bounds >= rival[0], bounds > rival[0])

    def caught_up(self, rows: Indices, rival: tuple[float, int], progress: Progress) -> Indices:
        """Those that are still ahead of the rival when they have met every pick."""
        start = int(self.met[rows].min())
        while start < self.count and len(rows):
            # Batches are short at first, where most rows fall behind, and at the end, where many have met the rest.
            end = min(start + max(LEAST_BATCH, min(start // 4, (self.count - start) // 2)), self.count)
            if len(due := rows[self.met[rows] < end]):
                sink, picks = TopK(len(due), 1, -1), self.join.x._take(self.picks[start:end])
                search([self.join.between(self.join.x._take(due), picks)], False, NONE, sink, progress)
                self.bounds[due] = np.minimum(self.bounds[due], sink.result(self.join.workers)[1][:, 0])
                self.met[due] = end
                rows = rows[self.ahead(rows, rival)]
            start = end
        return rows

    def pick_among(self, rows: Indices, rival: tuple[float, int]) -> None:
        pool, matrix = self.join.x._take(rows), np.zeros((len(rows), len(rows)))
        if len(rows) > 1:
            self.join.between(pool, pool).fill(matrix, False, None)
        np.fill_diagonal(matrix, -np.inf)
        bounds = self.bounds[rows]
        while self.count < len(self.picks):
            best = bounds.argmax()
            if (bounds[best], -rows[best]) < (rival[0], -rival[1]) or bounds[best] == -np.inf:
                break
            self.picks[self.count], self.gaps[self.count] = rows[best], bounds[best]
            self.count += 1
            np.fmin(bounds, matrix[best], out=bounds)
        self.bounds[rows], self.met[rows] = bounds, self.count
