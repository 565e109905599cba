"""A collection prepared for many queries."""

import copy
import threading
from typing import Any

import numpy as np

from .._base.types import Floats, Indices
from .._plan.arguments import admit, compare, worker_count
from .._plan.comparison import Comparison, Prepared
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

    def __init__(self, Y: Any, metric: Any = None, *, workers: int | None = None, **params: Any) -> None:
        comparison = compare(Y, None, metric, copy.deepcopy(params), workers, ("Y", "Y"))
        rows = comparison.y._joined([])
        nothing = rows._take(np.arange(0))._joined([])
        self._template = comparison.between(nothing, nothing)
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

    def add(self, rows: Any) -> None:
        """Appends rows, which are numbered from `len(self)` on.

        >>> import fastdist as fd
        >>> index = fd.Index([[0]])
        >>> index.add([[1], [2]])
        >>> len(index)
        3
        """
        merged = [admit(self._template, rows, "rows")]
        with self._adding:
            merged[0]._check_beside(self._segments[0][0], self._template.metric)
            # Each segment is over twice the next, so there are few, and a row is copied only log n times.
            segments = list(self._segments)
            while segments and len(segments[-1][0]) <= 2 * sum(map(len, merged)):
                merged.insert(0, segments.pop()[0])
            merged = [promoted(part, *merged) for part in merged]
            self._segments = (*segments, (merged[0]._joined(merged[1:]), Prepared()))

    def topk(
        self,
        X: Any,
        *,
        k: int,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
    ) -> tuple[Indices, Floats]:
        """As `fastdist.topk(X, Y, ...)`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).topk([[4]], k=1)
        (array([[1]]), array([[1.]]))
        """
        return find_topk(self._parts(X, workers), False, k, max_distance, min_similarity, progress)

    def pairs(
        self,
        X: Any,
        *,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
    ) -> Pairs:
        """As `fastdist.pairs(X, Y, ...)`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).pairs([[4]], max_distance=1).j
        array([1])
        """
        return find_pairs(self._parts(X, workers), False, max_distance, min_similarity, progress)

    def _parts(self, X: Any, workers: int | None) -> list[Comparison]:
        x = admit(self._template, X, "X")
        parts = []
        for rows, prepared in self._segments:
            y = promoted(rows, x)
            parts.append(self._template.between(aligned(x, y), y, prepared if y is rows else None))
        if workers is not None:
            for comparison in parts:
                comparison.workers = worker_count(workers)
        return parts
