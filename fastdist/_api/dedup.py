"""dedup."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence, Sized
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from .. import _external
from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.progress import Bar, part
from .._base.types import Array, Floats, Indices, Mask, MetricLike
from .._plan import duplicates
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.threshold import Threshold, threshold
from .._rows.float_mode import standard_floats
from .._rows.foreign import as_array
from .frames import frame_of, id_array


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
        self.keep: Mask = duplicates.keep_mask(representative)

    def __repr__(self) -> str:
        return f"<Duplicates: {self.keep.sum():,} of {len(self.keep):,} rows kept>"

    def to_frame(self, ids: Any = None, against_ids: Any = None, *, library: str = "pandas") -> Any:
        """A frame with `keep`, `representative` and `distance` for each row.

        `ids` names the rows of X, and `against_ids` those of `against`. They add `id` and `representative_id`.
        `library` is "pandas", "polars" or "pyarrow".

        >>> import fastdist as fd
        >>> fd.dedup([[0], [1]], max_distance=1).to_frame(["a", "b"])
          id   keep  representative representative_id  distance
        0  a   True               0                 a       0.0
        1  b  False               0                 a       1.0
        """
        columns: dict[str, Array] = {"keep": self.keep, "representative": self.representative}
        if ids is not None:
            ids = known = id_array(ids, len(self.keep), "ids")
            if against_ids is not None:
                known = np.concatenate([ids.astype(object), id_array(against_ids, len(against_ids), "against_ids")])
            if self.representative.max(initial=-1) >= len(known):
                raise bad_value(
                    "some representatives are rows of against: give all its ids as ", Argument("against_ids")
                )
            columns = {"id": ids, **columns, "representative_id": known[self.representative]}
        return frame_of(columns | {"distance": self.distance}, library)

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


@standard_floats
@explained()
def dedup(
    X: Any,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    priority: Any = None,
    against: Any = None,
    within: bool = True,
    method: Literal["greedy", "components"] = "greedy",
    memory: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Duplicates:
    """Decides which rows to keep so that no two kept rows meet the threshold.

    Rows are visited in order, or by falling priority, and one is kept unless a row already kept is within the
    threshold. X and the reference may each be a `Dataset`, and the priority then the name of a column of X.

    >>> import fastdist as fd
    >>> codes = fd.Bits.from_ints([0b00, 0b01, 0b11], nbits=2)
    >>> fd.dedup(codes, max_distance=1).keep
    array([ True, False,  True])
    >>> fd.dedup(codes, max_distance=1, method="components").keep
    array([ True, False, False])
    """
    if hasattr(against, "_as_reference"):
        if memory is not None:
            raise bad_call("rows that are checked against an index are loaded whole: leave out ", Argument("memory"))
        options = {"priority": priority, "within": within, "method": method, "workers": workers, "progress": progress}
        check: Callable[..., Duplicates] = against._as_reference(metric, params)
        return check(X, max_distance=max_distance, min_similarity=min_similarity, **options)
    check_within(within, against)
    if _external.is_needed(X, against, memory):
        from .._external.duplicates import crowded_first, verdicts  # they would add to the time of `import fastdist`
        from .._external.run import Run

        job = Run(X, against, metric, params, workers, memory, scratch, ("X", "against"))
        limit = check_dedup(job.comparison, method, max_distance, min_similarity, within)
        crowded = _by_neighbours(priority)
        order = None if priority is None or crowded else _order_of(X, priority, job.x_source)
        with job.started("dedup", limit, within, progress, method, crowded, order):
            return Duplicates(*verdicts(job, method, within, crowded_first(job) if crowded and within else order))
    comparison = compare(X, against, metric, params, workers, ("X", "against"))
    limit = check_dedup(comparison, method, max_distance, min_similarity, within)
    join, parts = comparison.between(comparison.x, comparison.x), [] if against is None else [comparison]
    return find_duplicates(join, parts, limit, priority, within, method, progress)


def find_duplicates(
    join: Comparison,
    against: Sequence[Comparison],
    limit: Threshold,
    priority: Any,
    within: bool,
    method: str,
    progress: bool,
) -> Duplicates:
    """`join` compares X with itself, and `against` with consecutive stretches of the rows that count as kept."""
    n = len(join.x)
    by_neighbours = _by_neighbours(priority)
    order = None if priority is None or by_neighbours else visiting_order(priority, n)

    with Bar(progress, "dedup") as report:
        if by_neighbours:
            order = duplicates.crowded_first(join, limit, part(report, 0, 0.5))
        if order is not None:
            x = join.x._take(order)
            join, against = join.between(x, x), [each.for_queries(order) for each in against]
        decide = duplicates.greedy if method == "greedy" else duplicates.components
        report = part(report, by_neighbours / 2, 1)
        representative = (decide if within else duplicates.first_matches)(join, against, limit, report)
        distance = duplicates.distances(join, against, representative)
    if order is not None:
        inside = representative < n
        representative[inside] = order[representative[inside]]
        representative[order], distance[order] = representative.copy(), distance.copy()
    return Duplicates(representative, distance)


def check_within(within: bool, against: Any) -> None:
    if not within and against is None:
        raise bad_call(
            Argument("within", False), " compares rows only with ", Argument("against"), ", which is missing"
        )


def check_dedup(
    comparison: Comparison, method: str, max_distance: float | None, min_similarity: float | None, within: bool = True
) -> Threshold:
    if method not in ("greedy", "components"):
        raise bad_value(Argument("method"), f" must be 'greedy' or 'components', not {method!r}")
    if within and not comparison.symmetric:
        others = "jensenshannon or hellinger" if comparison.metric.domain == "distributions" else "overlap or jaccard"
        fault = f"dedup needs a symmetric metric, and {comparison.metric.name} is not: compare only with "
        raise bad_value(fault, Argument("against"), " by ", Argument("within", False), f", or try {others}")
    return threshold(comparison, max_distance, min_similarity, must_separate=True)


def _by_neighbours(priority: Any) -> bool:
    return isinstance(priority, str) and priority in ("neighbours", "neighbors")


def _order_of(X: Any, priority: Any, rows: Sized) -> Indices:
    if _external.is_dataset(X) and isinstance(priority, str):
        return visiting_order(column := X._column(priority), len(column))
    return visiting_order(priority, len(rows))


def visiting_order(priority: Any, n: int) -> Indices:
    """By falling priority, and in input order among equals."""
    values = as_array(priority, "priority")
    if values.shape != (n,):
        raise bad_value(
            Argument("priority"), f" must have one value for each of the {n:,} rows, got shape {values.shape}"
        )
    if values.dtype.kind in "SUTc" or (values.dtype == object and any(isinstance(each, str | None) for each in values)):
        raise bad_call(Argument("priority"), f" must be numbers or dates, got {values.dtype}")
    missing = np.flatnonzero(values != values)
    if len(missing):
        raise bad_value(Argument("priority"), f" is missing (NaN) in row {missing[0]}")
    return n - 1 - np.argsort(values[::-1], kind="stable")[::-1]
