"""Calls that give a number or a few for each row: counts, sums and silhouette."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_value
from .._base.machine import require_memory
from .._base.progress import Bar
from .._base.types import Floats, Indices, MetricLike
from .._native.sinks.counts import Counts
from .._plan.arguments import compare
from .._plan.search import search
from .._plan.sums import group_sums
from .._plan.threshold import threshold
from .._rows.float_mode import standard_floats
from .._rows.foreign import as_array, without_gaps


@standard_floats
@explained()
def counts(
    X: Any,
    Y: Any = None,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Indices:
    """For each row of X, how many rows of Y meet the threshold, or without Y how many other rows of X.

    No pair is kept, so there may be any number of them.

    >>> import fastdist as fd
    >>> fd.counts([[0], [1], [2], [9]], max_distance=1)
    array([1, 2, 1, 0])
    """
    comparison = compare(X, Y, metric, params, workers)
    limit, sink = threshold(comparison, max_distance, min_similarity), Counts(len(comparison.x))
    with Bar(progress, "counts") as report:
        search([comparison], Y is None, limit, sink, report)
    return sink.result()


@standard_floats
@explained()
def sums(
    X: Any,
    Y: Any = None,
    *,
    metric: MetricLike | None = None,
    groups: Any = None,
    gamma: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Floats:
    """For each row of X, the sum of its distances to the rows of Y, or without Y to the other rows of X.

    With `gamma`, the terms are exp(-gamma * distance). `groups` has a label for each row of Y, and the result then
    has a column for each distinct label, in sorted order.

    >>> import fastdist as fd
    >>> fd.sums([[0], [1], [5]])
    array([6., 5., 9.])
    >>> fd.sums([[0]], [[1], [2], [4]], groups=["b", "a", "b"])
    array([[2., 5.]])
    """
    comparison = compare(X, Y, metric, params, workers)
    if gamma is not None and not (isinstance(gamma, Real) and 0 < float(gamma) < math.inf):
        raise bad_value(Argument("gamma"), f" must be a positive number, not {gamma!r}")
    n, m = len(comparison.x), len(comparison.y)
    numbers, count = (np.zeros(m, np.int64), 1) if groups is None else _numbered(groups, m, Argument("groups"))
    require_memory(8 * n * count, f"a result of {n:,} x {count:,} sums", "use fewer groups, or give X in batches")
    result = np.empty((n, count))
    with Bar(progress, "sums") as report:
        for rows, totals in group_sums(comparison, Y is None, numbers, count, gamma or 0, report):
            result[rows] = totals
    return result[:, 0] if groups is None else result


@standard_floats
@explained()
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Floats:
    """Each row's silhouette, as scikit-learn's `silhouette_samples` gives it. Their mean is the silhouette score.

    That is (b - a) / max(a, b), where a is the row's mean distance to the others with its label, and b the least
    of its mean distances to those with another. It is 0 for a row alone. `labels` has one for each row.

    >>> import fastdist as fd
    >>> fd.silhouette([[0], [1], [5]], ["a", "a", "b"])
    array([0.8 , 0.75, 0.  ])
    """
    comparison = compare(X, None, metric, params, workers)
    n, argument = len(comparison.x), Argument("labels")
    if comparison.metric.least < 0:
        raise bad_value("a silhouette needs distances that are not negative, unlike ", Argument("metric", metric))
    numbers, count = _numbered(labels, n, argument)
    if not 2 <= count < n:
        raise bad_value(
            "a silhouette needs 2 or more clusters, and fewer than rows; ", argument, f" has {count} for {n}"
        )
    result, sizes = np.zeros(n), np.bincount(numbers)
    with Bar(progress, "silhouette") as report:
        for rows, totals in group_sums(comparison, True, numbers, count, 0, report):
            _require_finite(totals, rows)
            own = np.arange(len(rows)), numbers[rows]
            others = sizes[own[1]] - 1
            inside = totals[own] / np.maximum(others, 1)
            totals[own] = np.inf
            outside = (totals / sizes).min(axis=1)
            larger = np.maximum(inside, outside)
            result[rows] = np.divide(
                outside - inside, larger, out=np.zeros(len(rows)), where=(larger > 0) & (others > 0)
            )
    return result


def _require_finite(totals: Floats, rows: Indices) -> None:
    faults = np.count_nonzero(~np.isfinite(totals), axis=1)
    if faults.any():
        raise ValueError(
            f"a silhouette needs finite distances, and row {rows[faults.argmax()]} has one that is not: "
            "drop the rows that hold NaN or infinity, or that are all zero where the metric divides by their size"
        )


def _numbered(labels: Any, rows: int, argument: Argument) -> tuple[Indices, int]:
    """Each label's place among the distinct ones, and how many those are."""
    values = as_array(labels, argument.name)
    if values.shape != (rows,):
        raise bad_value(argument, f" must have one label for each of the {rows:,} rows, got shape {values.shape}")
    without_gaps(values, argument.name)
    distinct, numbers = np.unique(values, return_inverse=True)
    return numbers.astype(np.int64, copy=False), len(distinct)
