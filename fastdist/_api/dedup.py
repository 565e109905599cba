"""dedup."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np

from .._base.progress import Bar, part
from .._base.types import Floats, Indices, Mask, Progress
from .._native.sinks.components import Components
from .._native.sinks.first import First
from .._native.sinks.pairs import Greedy
from .._plan import planner
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.search import search
from .._plan.threshold import Threshold, threshold
from .._rows.rows import Rows

FIRST_BATCH = 1024
SPARE_PAIRS = 2**20  # a join may hold this many pairs and one more for each row, which keeps memory linear


class Duplicates:
    """What `dedup` decided.

    `keep[i]` says whether row i is kept. `representative[i]` is the kept row that stands for it, which is i itself
    for a kept row, and `distance[i]` is how far away that is. Row j of `against` is numbered `len(X) + j`.

    >>> import fastdist as fd
    >>> found = fd.dedup([[0], [9], [1]], max_distance=1)
    >>> found.keep, found.representative, found.distance
    (array([ True,  True, False]), array([0, 1, 0]), array([0., 0., 1.]))
    """

    __slots__ = ("distance", "keep", "representative")

    def __init__(self, representative: Indices, distance: Floats) -> None:
        self.representative, self.distance = representative, distance
        self.keep: Mask = representative == np.arange(len(representative))

    def __repr__(self) -> str:
        return f"<Duplicates: {self.keep.sum():,} of {len(self.keep):,} rows kept>"

    def groups(self) -> list[Indices]:
        """The groups of two or more, by representative: that row first, then the rows dropped for it.

        >>> import fastdist as fd
        >>> fd.dedup([[0], [9], [1]], max_distance=1).groups()
        [array([0, 2])]
        """
        dropped = np.flatnonzero(~self.keep)
        dropped = dropped[np.argsort(self.representative[dropped], kind="stable")]
        leaders, starts = np.unique(self.representative[dropped], return_index=True)
        members = np.insert(dropped, starts, leaders)
        edges = [*(starts + np.arange(len(starts))).tolist(), len(members)]
        return [members[start:end] for start, end in pairwise(edges)]


def dedup(
    X: Any,
    *,
    metric: Any = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    priority: Any = None,
    against: Any = None,
    method: Literal["greedy", "components"] = "greedy",
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Duplicates:
    """Decides which rows to keep so that no two kept rows meet the threshold.

    Rows are visited in order, or by falling `priority`, and one is kept unless a row already kept is within the
    threshold. The rows of `against` count as kept and as coming first. With `method="components"`, a chain of
    near rows makes one group however far apart its ends are, and its first row is kept.

    >>> import fastdist as fd
    >>> codes = fd.Bits.from_ints([0b00, 0b01, 0b11], nbits=2)
    >>> fd.dedup(codes, max_distance=1).keep
    array([ True, False,  True])
    >>> fd.dedup(codes, max_distance=1, method="components").keep
    array([ True, False, False])
    """
    comparison = compare(X, against, metric, params, workers, ("X", "against"))
    limit = check_dedup(comparison, method, max_distance, min_similarity)
    n = len(comparison.x)
    order = None if priority is None else visiting_order(priority, n)
    x = comparison.x if order is None else comparison.x._take(order)
    reference = None if against is None else comparison.y

    with Bar(progress, "dedup") as report:
        decide = _greedy if method == "greedy" else _components
        representative = decide(comparison.between(x, x), reference, limit, report)
        distance = _distances(comparison.between(x, x), reference, representative)
    if order is not None:
        inside = representative < n
        representative[inside] = order[representative[inside]]
        representative[order], distance[order] = representative.copy(), distance.copy()
    return Duplicates(representative, distance)


def check_dedup(
    comparison: Comparison, method: str, max_distance: float | None, min_similarity: float | None
) -> Threshold:
    if method not in ("greedy", "components"):
        raise ValueError(f"method must be 'greedy' or 'components', not {method!r}")
    if not comparison.symmetric:
        raise ValueError(
            f"dedup needs a symmetric metric, and {comparison.metric.name} is not: try jensenshannon or hellinger"
        )
    return threshold(comparison, max_distance, min_similarity, must_separate=True)


def visiting_order(priority: Any, n: int) -> Indices:
    """By falling priority, and in input order among equals."""
    values = np.asarray(priority)
    if values.shape != (n,):
        raise ValueError(f"priority must have one value for each of the {n:,} rows, got shape {values.shape}")
    if values.dtype.kind in "SUTc" or (values.dtype == object and any(isinstance(each, str | None) for each in values)):
        raise TypeError(f"priority must be numbers or dates, got {values.dtype}")
    missing = np.flatnonzero(values != values)
    if len(missing):
        raise ValueError(f"priority is missing (NaN) in row {missing[0]}")
    return n - 1 - np.argsort(values[::-1], kind="stable")[::-1]


def _greedy(join: Comparison, reference: Rows | None, limit: Threshold, progress: Progress) -> Indices:
    n = len(join.x)
    representative = np.arange(n)

    def taken(rows: Indices) -> Rows:
        return join.x if len(rows) == n else join.x._take(rows)

    def unmatched(rows: Indices, kept: Rows, numbers: Indices, progress: Progress) -> Indices:
        """Drops the rows that one of `kept` stands for, and returns the others."""
        sink = First(len(rows))
        search([join.between(taken(rows), kept)], False, limit, sink, progress)
        first = sink.result()
        matched = first >= 0
        representative[rows[matched]] = numbers[first[matched]]
        return rows[~matched]

    def at_once(rows: Indices, batch: bool, progress: Progress) -> Indices | None:
        """Settles the rows by one join, unless it finds too many pairs or batches would be cheaper."""
        subset = taken(rows)
        comparison, sink = join.between(subset, subset), Greedy(len(rows), SPARE_PAIRS + len(rows))
        plan = planner.cheapest(comparison, limit.request(sink, comparison, within_x=True))
        if not (batch or plan.estimate.indexed or len(rows) <= 4 * FIRST_BATCH):
            return None
        plan.run(progress)
        if sink.full:
            if len(rows) <= FIRST_BATCH:  # so it is memory that has run out, and no batch is smaller
                raise MemoryError("cannot allocate working memory for dedup")
            return None
        chosen = rows[sink.representatives(join.workers)]
        representative[rows] = chosen
        return rows.compress(chosen == rows)

    def settle(rows: Indices, batch: bool, progress: Progress) -> Indices:
        """Decides rows that no earlier row stands for, and returns those kept."""
        kept = at_once(rows, batch, progress)
        if kept is not None:
            return kept
        # A batch meets only the rows kept so far, and then its own survivors.
        kept, start = rows[:0], 0
        while start < len(rows):
            end = min(start + max(FIRST_BATCH, min(start, len(rows) // 8)), len(rows))
            shares = [(share / len(rows)) ** 2 for share in (start, (start + 3 * end) / 4, end)]
            survivors = unmatched(rows[start:end], taken(kept), kept, part(progress, *shares[:2]))
            kept = np.concatenate([kept, settle(survivors, True, part(progress, *shares[1:]))])
            start = end
        return kept

    rows, share = np.arange(n), _reference_share(n, reference)
    if reference is not None:
        rows = unmatched(rows, reference, np.arange(n, n + len(reference)), part(progress, 0, share))
    settle(rows, False, part(progress, share, 1))
    return representative


def _components(join: Comparison, reference: Rows | None, limit: Threshold, progress: Progress) -> Indices:
    n, share = len(join.x), _reference_share(len(join.x), reference)
    sink = Components(n + (0 if reference is None else len(reference)))
    search([join], True, limit, sink, part(progress, 0, 1 - share))
    if reference is None:
        return sink.result()
    search([join.between(join.x, reference)], False, limit, sink, part(progress, 1 - share, 1), n)
    roots = sink.result()
    leader = np.arange(len(roots))
    reached, first = np.unique(roots[n:], return_index=True)
    leader[reached] = n + first
    return leader[roots[:n]]


def _reference_share(n: int, reference: Rows | None) -> float:
    """The share of all pairs that involve the reference."""
    return len(reference) / (len(reference) + n / 2) if reference else 0.0


def _distances(join: Comparison, reference: Rows | None, representative: Indices) -> Floats:
    n = len(representative)
    distance = np.zeros(n)
    dropped = np.flatnonzero(representative != np.arange(n))
    inside = representative[dropped] < n
    for rows, source, start in (dropped[inside], join.x, 0), (dropped[~inside], reference, n):
        if source is not None and len(rows):
            distance[rows] = join.between(join.x._take(rows), source._take(representative[rows] - start)).paired(None)
    return distance
