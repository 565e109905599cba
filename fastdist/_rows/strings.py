"""Rows that are strings."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._base.geometry import Mismatches
from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .._native.strings.code_points import CodePoints
from .._native.strings.measure import EditMeasure
from .rows import Rows


class Strings(Rows):
    """A copy of the user's strings, as code points."""

    __slots__ = ("_tables", "code_points")

    _kind = "strings"
    _default_metric = "levenshtein"
    _default_similarity = "normalized_levenshtein"

    def __init__(self, code_points: CodePoints) -> None:
        self.code_points = code_points
        self._tables: dict[bool, Array] = {}

    def __len__(self) -> int:
        return self.code_points.count

    def _take(self, indices: Indices) -> Self:
        return type(self)(self.code_points.take(np.ascontiguousarray(indices, np.int64)))

    def _joined(self, others: Sequence[Self]) -> Self:
        if not others:
            return self
        parts = [self.code_points, *(other.code_points for other in others)]
        starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
        points = np.concatenate([part.points for part in parts])
        return type(self)(CodePoints(points, starts, any(part.wide for part in parts)))

    def _check(self, metric: Metric, name: str) -> None:
        if isinstance(metric.geometry, Mismatches) and self.code_points.shortest != self.code_points.longest:
            lengths = np.diff(self.code_points.starts)
            row = np.argmax(lengths != lengths[0])
            raise _unequal(metric, f"row {row} of {name} has {lengths[row]} code points where row 0 has {lengths[0]}")

    def _check_beside(self, other: Self, metric: Metric) -> None:
        x, y = self.code_points, other.code_points
        if isinstance(metric.geometry, Mismatches) and x.count and y.count and x.longest != y.longest:
            raise _unequal(
                metric, f"row 0 of one collection has {x.longest} code points and row 0 of the other {y.longest}"
            )

    def _largest(self, other: Self, metric: Metric) -> float:
        one_length = isinstance(metric.geometry, Mismatches) and (len(self) or len(other))
        return self._largest_count(other, metric) if one_length else metric.largest

    def _largest_count(self, other: Self, metric: Metric) -> float:
        return max(self.code_points.longest, other.code_points.longest)

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        self._check_beside(other, metric)
        if isinstance(metric.geometry, Mismatches):
            wide = self.code_points.wide or other.code_points.wide
            length = max(self.code_points.longest, other.code_points.longest)
            x, y = self._table(length, wide), other._table(length, wide)
            return BitsMeasure(x, y, length, metric.name, False, False, True)
        return EditMeasure(self.code_points, other.code_points, metric.name, similarity)

    def _table(self, length: int, wide: bool) -> Array:
        """Strings of one length as rows of integers, which have kernels and a search of their own."""
        if wide not in self._tables:
            self._tables[wide] = self.code_points.points.astype(np.uint32 if wide else np.uint8, copy=False)
        return self._tables[wide].reshape(len(self), length)


def _unequal(metric: Metric, fault: str) -> ValueError:
    return ValueError(f"{metric.name} needs strings of one length, but {fault}; levenshtein takes any lengths")
