"""Dedup as a series of searches. `join` compares the rows with themselves. `against` compares them with consecutive
stretches of the rows that count as kept, which are numbered after them."""

from collections.abc import Sequence

import numpy as np

from .._base.progress import part
from .._base.types import Floats, Indices, Mask, Progress
from .._native.sinks.components import Components
from .._native.sinks.counts import Counts
from .._native.sinks.first import First
from .._native.sinks.pairs import Greedy
from .._rows.blocks import row_blocks
from .._rows.rows import Rows
from . import planner
from .comparison import Comparison
from .search import search
from .threshold import Threshold

FIRST_BATCH = 1024
SPARE_PAIRS = 2**20  # a join may hold this many pairs and one more for each row, which keeps memory linear


def greedy(join: Comparison, against: Sequence[Comparison], limit: Threshold, progress: Progress) -> Indices:
    n, visit = len(join.x), _Visit(join, limit)
    rows, share = np.arange(n), _reference_share(n, against)
    if against:
        visit.representative = first_matches(join, against, limit, part(progress, 0, share))
        rows = rows.compress(visit.representative == rows)
    visit.settle(rows, False, part(progress, share, 1))
    return visit.representative


def first_matches(join: Comparison, against: Sequence[Comparison], limit: Threshold, progress: Progress) -> Indices:
    """Compares the rows with the reference alone."""
    n = len(join.x)
    sink = First(n)
    search(against, False, limit, sink, progress)
    first = sink.result()
    return np.where(first < 0, np.arange(n), n + first)


def crowded_first(join: Comparison, limit: Threshold, progress: Progress) -> Indices:
    """The rows by their falling number of neighbours. Among equals the later comes first, as in RDKit."""
    sink = Counts(len(join.x))
    search([join], True, limit, sink, progress)
    return np.argsort(sink.result(), kind="stable")[::-1].astype(np.int64)


class _Visit:
    def __init__(self, join: Comparison, limit: Threshold) -> None:
        self.join, self.limit, self.representative = join, limit, np.arange(len(join.x))

    def taken(self, rows: Indices) -> Rows:
        return self.join.x if len(rows) == len(self.join.x) else self.join.x._take(rows)

    def unmatched(self, rows: Indices, kept: Rows, numbers: Indices, progress: Progress) -> Indices:
        """Drops the rows that one of `kept` stands for, and returns the others."""
        sink = First(len(rows))
        search([self.join.between(self.taken(rows), kept)], False, self.limit, sink, progress)
        first = sink.result()
        matched = first >= 0
        self.representative[rows[matched]] = numbers[first[matched]]
        return rows[~matched]

    def at_once(self, rows: Indices, batch: bool, progress: Progress) -> Indices | None:
        """Settles the rows by one join, unless it finds too many pairs or batches would be cheaper."""
        subset = self.taken(rows)
        comparison, sink = self.join.between(subset, subset), Greedy(len(rows), SPARE_PAIRS + len(rows))
        plan = planner.cheapest(comparison, self.limit.request(sink, comparison, within_x=True))
        if not (batch or plan.estimate.indexed or len(rows) <= 4 * FIRST_BATCH):
            return None
        plan.run(progress)
        if sink.full:
            if len(rows) <= FIRST_BATCH:  # so it is memory that has run out, and no batch is smaller
                raise MemoryError("cannot allocate working memory for dedup")
            return None
        chosen = rows[sink.representatives(self.join.workers)]
        self.representative[rows] = chosen
        return rows.compress(chosen == rows)

    def settle(self, rows: Indices, batch: bool, progress: Progress) -> Indices:
        """Decides rows that no earlier row stands for, and returns those kept."""
        kept = self.at_once(rows, batch, progress)
        if kept is not None:
            return kept
        # A batch meets only the rows kept so far, and then its own survivors.
        kept, start = rows[:0], 0
        while start < len(rows):
            end = min(start + max(FIRST_BATCH, min(start, len(rows) // 8)), len(rows))
            shares = [(share / len(rows)) ** 2 for share in (start, (start + 3 * end) / 4, end)]
            survivors = self.unmatched(rows[start:end], self.taken(kept), kept, part(progress, *shares[:2]))
            kept = np.concatenate([kept, self.settle(survivors, True, part(progress, *shares[1:]))])
            start = end
        return kept


def components(join: Comparison, against: Sequence[Comparison], limit: Threshold, progress: Progress) -> Indices:
    n, share = len(join.x), _reference_share(len(join.x), against)
    sink = Components(n + sum(len(each.y) for each in against))
    search([join], True, limit, sink, part(progress, 0, 1 - share))
    if not against:
        return sink.result()
    search(against, False, limit, sink, part(progress, 1 - share, 1), n)
    roots = sink.result()
    leader = np.arange(len(roots))
    reached, first = np.unique(roots[n:], return_index=True)
    leader[reached] = n + first
    return leader[roots[:n]]


def _reference_share(n: int, against: Sequence[Comparison]) -> float:
    """The share of all pairs that involve the reference."""
    m = sum(len(each.y) for each in against)
    return m / (m + n / 2) if m else 0.0


def distances(join: Comparison, against: Sequence[Comparison], representative: Indices) -> Floats:
    n = len(representative)
    distance, start = np.zeros(n), 0
    dropped = np.flatnonzero(representative != np.arange(n))
    leaders = representative[dropped]
    for each in join, *against:
        if len(rows := dropped[(leaders >= start) & (leaders < start + len(each.y))]):
            distance[rows] = each.between(each.x._take(rows), each.y._take(representative[rows] - start)).paired(None)
        start += len(each.y)
    return distance


def keep_mask(representative: Indices) -> Mask:
    """In blocks, as a second array of row numbers could be a third of the memory."""
    keep = np.empty(len(representative), bool)
    for rows in row_blocks(representative[:, None]):
        keep[rows] = representative[rows] == np.arange(*rows.indices(len(keep)))
    return keep
