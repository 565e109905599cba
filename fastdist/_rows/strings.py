"""Rows that are strings."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .._native.strings.measure import EditMeasure, Texts
from .rows import Rows


class Strings(Rows):
    """A copy of the user's strings, as code points."""

    __slots__ = ("_tables", "texts")

    _kind = "strings"
    _default_metric = "levenshtein"
    _default_similarity = "normalized_levenshtein"

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self._tables: dict[bool, Array] = {}

    def __len__(self) -> int:
        return self.texts.count

    def _take(self, indices: Indices) -> Self:
        return type(self)(self.texts.take(np.ascontiguousarray(indices, np.int64)))

    def _joined(self, others: Sequence[Self]) -> Self:
        if not others:
            return self
        parts = [self.texts, *(other.texts for other in others)]
        starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
        codes = np.concatenate([part.codes for part in parts])
        return type(self)(Texts(codes, starts, any(part.wide for part in parts)))

    def _check(self, metric: Metric, name: str) -> None:
        if metric.name == "hamming" and self.texts.shortest != self.texts.longest:
            lengths = np.diff(self.texts.starts)
            row = np.argmax(lengths != lengths[0])
            raise _unequal(f"row {row} of {name} has {lengths[row]} code points where row 0 has {lengths[0]}")

    def _check_beside(self, other: Self, metric: Metric) -> None:
        x, y = self.texts, other.texts
        if metric.name == "hamming" and x.count and y.count and x.longest != y.longest:
            raise _unequal(f"row 0 of one collection has {x.longest} code points and row 0 of the other {y.longest}")

    def _largest(self, other: Self, metric: Metric) -> float:
        one_length = metric.name == "hamming" and (len(self) or len(other))
        return self._largest_count(other, metric) if one_length else metric.largest

    def _largest_count(self, other: Self, metric: Metric) -> float:
        return max(self.texts.longest, other.texts.longest)

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        self._check_beside(other, metric)
        if metric.name == "hamming":
            wide = self.texts.wide or other.texts.wide
            length = max(self.texts.longest, other.texts.longest)
            x, y = self._table(length, wide), other._table(length, wide)
            return BitsMeasure(x, y, length, "hamming", False, False, True)
        return EditMeasure(self.texts, other.texts, metric.complement, similarity)

    def _table(self, length: int, wide: bool) -> Array:
        """Strings of one length as rows of integers, which have kernels and a search of their own."""
        if wide not in self._tables:
            self._tables[wide] = self.texts.codes.astype(np.uint32 if wide else np.uint8, copy=False)
        return self._tables[wide].reshape(len(self), length)


def _unequal(fault: str) -> ValueError:
    return ValueError(f"hamming needs strings of one length, but {fault}; levenshtein takes any lengths")
