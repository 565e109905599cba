"""A collection prepared for many queries."""

import copy
import threading
from typing import Any, Never

import numpy as np

from .._base.errors import Argument, BadValue
from .._base.machine import worker_count
from .._base.types import Floats, Indices, Params
from .._plan.arguments import admit, checked, runnable
from .._plan.comparison import Comparison, Prepared
from .._plan.keywords import unexpected
from .._rows.float_mode import standard_floats
from .._rows.inputs import aligned, promoted
from .._rows.rows import Rows
from .search import Pairs, find_pairs, find_topk

Segment = tuple[Rows, Prepared]  # rows that never change, and what search methods have built from them


class Index:
    """A copy of Y that answers `topk` and `pairs` exactly as the functions do, keeping what it prepares for them.

    It may be queried from several threads, also while one adds rows. Parameters that default to statistics of
    the data (`V`, `VI`) are taken from Y as first given.

    >>> import fastdist as fd
    >>> index = fd.Index([[0, 0], [3, 4]], metric="euclidean")
    >>> index.add([[1, 0]])
    >>> index.topk([[1, 1]], k=2)
    (array([[2, 0]]), array([[1.        , 1.41421356]]))
    """

    @standard_floats
    def __init__(self, Y: Any, metric: Any = None, *, workers: int | None = None, **params: Any) -> None:
        model = hasattr(metric, "_as_metric")
        comparison = checked(Y, None, copy.deepcopy(metric) if model else metric, params, workers, ("Y", "Y"))
        if comparison.metric.statistic == "V" and params.get("V") is None and not all(comparison.params["V"] > 0):
            raise BadValue("the first rows give some column no variance: give rows that vary, or ", Argument("V"))
        rows = comparison.y._joined([])
        self._template = comparison.between(_emptied(rows), _emptied(rows))
        self._template.params = copy.deepcopy(comparison.params)
        if (trial := runnable(self._template, ("Y", "Y"))).has_kernel:
            trial.measure()  # which checks the parameters
        self._segments: tuple[Segment, ...] = ((rows, Prepared()),)
        self._adding = threading.Lock()

    def __len__(self) -> int:
        return sum(len(rows) for rows, _ in self._segments)

    def __repr__(self) -> str:
        return f"<Index: {len(self):,} rows of {self._template.y._kind}, by {self._template.metric.name}>"

    def __getstate__(self) -> tuple[Comparison, list[Rows]]:
        return self._template, [rows for rows, _ in self._segments]

    def __setstate__(self, state: tuple[Comparison, list[Rows]]) -> None:
        self._template, self._segments = state[0], tuple((rows, Prepared()) for rows in state[1])
        self._adding = threading.Lock()

    @standard_floats
    def add(self, rows: Any) -> None:
        """Appends rows, which are numbered from `len(self)` on.

        >>> import fastdist as fd
        >>> index = fd.Index([[0]])
        >>> index.add([[1], [2]])
        >>> len(index)
        3
        """
        with self._adding:
            template, segments = self._template, list(self._segments)
            merged = [admit(template, rows, "rows")]
            merged[0]._check_beside(segments[0][0], template.metric)
            if not len(merged[0]):
                return
            y = promoted(template.y, merged[0])
            if y is not template.y:
                segments = [(promoted(part, y), Prepared()) for part, _ in segments]
            y = y._joined([_emptied(merged[0])])  # it learns the names of the columns from the first frame
            # Each segment is over twice the next, so there are few, and a row is copied only log n times.
            while segments and len(last := segments[-1][0]) <= 2 * sum(map(len, merged)):
                if not last._can_join(merged, template.metric):
                    break
                merged.insert(0, segments.pop()[0])
            self._segments = (*segments, (merged[0]._joined(merged[1:]), Prepared()))
            self._template = template.between(y, y)

    @standard_floats
    def topk(
        self,
        X: Any,
        *,
        k: int,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
        **unknown: Never,
    ) -> tuple[Indices, Floats]:
        """As `fastdist.topk(X, Y, ...)`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).topk([[4]], k=1)
        (array([[1]]), array([[1.]]))
        """
        return find_topk(self._parts(X, workers, unknown), False, k, max_distance, min_similarity, progress)

    @standard_floats
    def pairs(
        self,
        X: Any,
        *,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
        **unknown: Never,
    ) -> Pairs:
        """As `fastdist.pairs(X, Y, ...)`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).pairs([[4]], max_distance=1).j
        array([1])
        """
        return find_pairs(self._parts(X, workers, unknown), False, max_distance, min_similarity, progress)

    def _parts(self, X: Any, workers: int | None, unknown: Params) -> list[Comparison]:
        template, parts = self._template, []
        for key in unknown:
            raise unexpected(key, template.metric.parameters, "an Index gets its metric and parameters when it is made")
        x = admit(template, X, "X")
        for rows, prepared in self._segments:
            y = rows if type(rows) is type(x) else promoted(rows, x)
            comparison = template.between(aligned(x, y), y, prepared if y is rows else None)
            if workers is not None:
                comparison.workers = worker_count(workers)
            parts.append(runnable(comparison, ("X", "Y")))
        return parts


def _emptied(rows: Rows) -> Rows:
    return rows._take(np.arange(0))._joined([])
