"""join."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.progress import Bar, part
from .._base.types import Indices, MetricLike, Progress
from .._native.engine.core import Sink
from .._native.engine.scan import scan_ranges
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.search import search
from .._plan.stream import Found
from .._plan.threshold import Threshold, threshold
from .._rows.compressed import starts_of
from .._rows.float_mode import standard_floats
from .frames import scores
from .search import collected_pairs, new_topk, topk_limit

Columns = str | Sequence[str]
FEW_PAIRS = 4096  # groups with no more are searched all in one call, pair by pair


@standard_floats
@explained()
def join(
    left: Any,
    right: Any,
    on: Columns | None = None,
    *,
    left_on: Columns | None = None,
    right_on: Columns | None = None,
    by: Columns = (),
    kind: Literal["strings", "texts", "bits", "sets", "vectors"] | None = None,
    metric: MetricLike | None = None,
    k: int | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    how: Literal["inner", "left"] = "inner",
    suffix: str = "_right",
    shingle: int = 3,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Any:
    """Matches each row of the `left` table with the near rows of the `right` one: its `k` nearest, those that meet the
    threshold, or both. The tables are of pandas, Polars or Arrow, and the result is of the left one's kind.

    It has both sides' columns, `distance` and, if the metric has one, `similarity`. A column of the right table whose
    name is taken gets the `suffix`. Rows come in the left table's order, and with `k` the nearest match first.
    `how="left"` also keeps the rows without a match. A null matches nothing.

    `on`, or `left_on` and `right_on`, name a column of strings, embeddings or lists of strings, or several numeric
    columns. `kind="texts"` compares strings by their runs of `shingle` words, and `kind="bits"` reads hashes from hex,
    integers or bytes. Only rows that agree in the columns `by` are compared.

    >>> import fastdist as fd
    >>> import pandas as pd
    >>> typed, towns = pd.DataFrame({"town": ["Pariss", "Oslo"]}), pd.DataFrame({"town": ["Rome", "Paris"]})
    >>> fd.join(typed, towns, on="town", max_distance=1)
         town town_right  distance
    0  Pariss      Paris       1.0
    """
    if how not in ("inner", "left"):
        raise bad_value(Argument("how"), f" must be 'inner' or 'left', not {how!r}")
    if (on is None) == (left_on is None) or (left_on is None) != (right_on is None):
        raise bad_call("give ", Argument("on"), ", or both ", Argument("left_on"), " and ", Argument("right_on"))
    if k is None and max_distance is None and min_similarity is None:
        raise bad_call("give ", Argument("k"), ", ", Argument("max_distance"), " or ", Argument("min_similarity"))
    from .tables import Table, joined, renamed  # narwhals takes longer to import than fastdist

    first = Table(left, "left", on or left_on or (), by)
    second = Table(right, "right", on or right_on or (), by, like=first)
    x, y = (table.rows(kind, shingle) for table in (first, second))
    comparison = compare(x, y, metric, params, workers, ("left", "right"))
    names = renamed(first, second, suffix, scores(comparison.metric, np.empty(0)))
    if k is None:
        limit = threshold(comparison, max_distance, min_similarity)
    else:
        limit = topk_limit(comparison, k, max_distance, min_similarity)
    with Bar(progress, "join") as report:
        if first.by:
            i, j, distance = _within_groups(comparison, limit, k, *first.groups_with(second), report)
        else:
            i, j, distance = _matches(comparison, limit, k, report)
    return joined(first, second, names, i, j, scores(comparison.metric, distance), how == "left")


def _matches(
    comparison: Comparison,
    limit: Threshold,
    k: int | None,
    progress: Progress,
    ranges: tuple[Indices, Indices] | None = None,
) -> Found:
    """With `ranges`, each row meets only its own few rows of Y."""
    n, m = len(comparison.x), len(comparison.y)

    def feed(sink: Sink) -> None:
        if ranges is None:
            search([comparison], False, limit, sink, progress)
        else:
            scan_ranges(comparison.measure(), limit.request(sink, comparison), *ranges, comparison.workers, progress)

    if k is None:
        return collected_pairs(feed, n, m, comparison.workers)
    sink = new_topk(n, min(k, max(m if ranges is None else (ranges[1] - ranges[0]).max(), 1)), m)
    feed(sink)
    j, distance = sink.result(comparison.workers)
    found = j < m
    return np.nonzero(found)[0], j[found], distance[found]


def _within_groups(
    comparison: Comparison, limit: Threshold, k: int | None, x_groups: Indices, y_groups: Indices, progress: Progress
) -> Found:
    """Groups are numbered from 0, and a row of X may have -1 for none."""
    x_order, y_order = np.argsort(x_groups, kind="stable"), np.argsort(y_groups, kind="stable")
    y_starts = starts_of(np.bincount(y_groups))
    x_starts = np.searchsorted(x_groups[x_order], np.arange(len(y_starts)))
    pairs = np.diff(x_starts) * np.diff(y_starts)
    large = pairs > (FEW_PAIRS if comparison.has_kernel else 0)
    done = np.append(0, np.cumsum(pairs[large])) / max(pairs.sum(), 1)

    def found_among(rows: Indices, columns: Indices, *more: Any) -> Found:
        i, j, distance = _matches(
            comparison.between(comparison.x._take(rows), comparison.y._take(columns)), limit, k, *more
        )
        return rows[i], columns[j], distance

    parts = [(x_order[:0], y_order[:0], np.empty(0))]
    for place, group in enumerate(np.flatnonzero(large).tolist()):
        rows, columns = x_order[x_starts[group] : x_starts[group + 1]], y_order[y_starts[group] : y_starts[group + 1]]
        parts.append(found_among(rows, columns, part(progress, done[place], done[place + 1])))
    rows = x_order[x_starts[0] :]
    if len(rows := rows[~large[x_groups[rows]]]):
        ranges = y_starts[x_groups[rows]], y_starts[x_groups[rows] + 1]
        parts.append(found_among(rows, y_order, part(progress, done[-1], 1), ranges))
    i, j, distance = map(np.concatenate, zip(*parts, strict=True))
    order = i.argsort(kind="stable")
    return i[order], j[order], distance[order]
