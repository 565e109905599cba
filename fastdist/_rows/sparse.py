"""Rows of numbers that are mostly zero."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._base.metrics import Metric
from .._base.types import Indices, Params
from .._native.engine.core import Measure
from .compressed import Compressed, starts_of
from .rows import Rows
from .sparse_formats import compressed, real_numbers
from .sparse_measures import sparse_measure
from .vectors import Vectors


class Sparse(Rows):
    """A checked copy of the entries of a SciPy sparse matrix, or of an array that is compared with one."""

    __slots__ = ("_compressed", "_least", "_most", "columns")

    _kind = "sparse rows"
    _default_metric = "euclidean"
    _default_similarity = "cosine"
    _absent_is_missing: ClassVar[bool] = False  # and a stored zero is a value

    def __init__(self, rows: Compressed, columns: int) -> None:
        assert rows.values is not None
        self._compressed, self.columns = rows, columns
        self._least, self._most = rows.values.min(initial=1), rows.values.max(initial=1)

    @classmethod
    def of(cls, matrix: Any, name: str) -> Self:
        return cls(compressed(matrix, name, cls._absent_is_missing), matrix.shape[1])

    @classmethod
    def from_dense(cls, vectors: Vectors) -> Self:
        array = real_numbers(vectors.gathered(), "an array that is compared with sparse rows")
        stored = ~np.isnan(array) if cls._absent_is_missing else array != 0
        columns = np.flatnonzero(stored)
        columns %= max(vectors.columns, 1)
        return cls(Compressed.tidied(starts_of(stored.sum(1)), columns, array[stored], zeros=True), vectors.columns)

    def __len__(self) -> int:
        return len(self._compressed)

    def _take(self, indices: Indices) -> Self:
        return type(self)(self._compressed.take(indices), self.columns)

    def _joined(self, others: Sequence[Self]) -> Self:
        return type(self)(Compressed.joined([rows._compressed for rows in (self, *others)]), self.columns)

    def _aligned_to(self, other: Self) -> Self:
        if self.columns != other.columns:
            raise ValueError(
                f"both collections must have the same number of columns, got {self.columns} and {other.columns}"
            )
        return self

    def _check(self, metric: Metric, name: str) -> None:
        rows = self._compressed
        assert rows.values is not None
        if metric.domain == "amounts" and not self._least >= 0 and (negative := rows.values < 0).any():
            row = np.searchsorted(rows.starts, negative.argmax(), "right") - 1
            raise ValueError(f"row {row} of {name} has a negative entry, and {metric.name} compares amounts")

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        most = max(self._most, other._most)
        ones = self._least == other._least == 1 and (most == 1 or (metric.reads == "memberships" and most < np.inf))
        return sparse_measure(self._compressed, other._compressed, self.columns, ones, metric, params, similarity)


class Ratings(Sparse):
    """Sparse rows for a metric that skips missing values. Those are the absent entries, and a stored zero is none."""

    __slots__ = ()

    _absent_is_missing = True
