"""Rows that are strings."""

from collections.abc import Sequence
from numbers import Real
from typing import Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.geometry import Edits, Mismatches
from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .._native.strings.code_points import CodePoints, encode
from .._native.strings.measure import StringMeasure
from .normalize import normalizer
from .rows import Rows

PREFIX_WEIGHT = 0.1  # Winkler's own


class Strings(Rows):
    """A copy of the user's strings, as code points."""

    __slots__ = ("_form", "_tables", "code_points")

    _kind = "strings"
    _default_metric = "levenshtein"
    _default_similarity = "normalized_levenshtein"

    def __init__(self, code_points: CodePoints) -> None:
        self.code_points = code_points
        self._form: object = None  # the `normalize` that it is known to have had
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

    def _normalized(self, how: object) -> Self:
        if (fold := normalizer(how)) is None or how == self._form:
            return self
        strings = type(self)(encode([text and fold(text) for text in self.code_points.decoded()], "the strings"))
        strings._form = how
        return strings

    def _has_missing(self) -> bool:
        return self.code_points.missing > 0

    def _check(self, metric: Metric, name: str) -> None:
        if isinstance(metric.geometry, Mismatches) and self.code_points.shortest != self.code_points.longest:
            lengths = np.diff(self.code_points.starts)
            present = np.delete(np.arange(len(self)), self.code_points.missing_rows())
            first, row = present[0], present[np.argmax(lengths[present] != lengths[present[0]])]
            fault = f"row {row} of {name} has {lengths[row]} code points where row {first} has {lengths[first]}"
            raise _unequal(metric, fault)

    def _check_beside(self, other: Self, metric: Metric) -> None:
        x, y = self.code_points, other.code_points
        both = x.count > x.missing and y.count > y.missing
        if isinstance(metric.geometry, Mismatches) and both and x.longest != y.longest:
            raise _unequal(metric, f"those of one collection have {x.longest} code points and the others {y.longest}")

    def _largest(self, other: Self, metric: Metric) -> float:
        one_length = isinstance(metric.geometry, Mismatches) and any(
            len(rows) > rows.code_points.missing for rows in (self, other)
        )
        return self._largest_count(other, metric) if one_length else metric.largest

    def _largest_count(self, other: Self, metric: Metric) -> float:
        lengths = self.code_points.longest, other.code_points.longest
        return sum(lengths) if metric.geometry == Edits(replacements=False) else max(lengths)

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        self._check_beside(other, metric)
        if isinstance(metric.geometry, Mismatches) and not (self._has_missing() or other._has_missing()):
            wide = self.code_points.wide or other.code_points.wide
            length = max(self.code_points.longest, other.code_points.longest)
            x, y = self._table(length, wide), other._table(length, wide)
            return BitsMeasure(x, y, length, metric.name, False, False, True)
        return StringMeasure(self.code_points, other.code_points, formula(metric, params), similarity)

    def _table(self, length: int, wide: bool) -> Array:
        """Strings of one length as rows of integers, which have kernels and a search of their own."""
        if wide not in self._tables:
            self._tables[wide] = self.code_points.points.astype(np.uint32 if wide else np.uint8, copy=False)
        return self._tables[wide].reshape(len(self), length)


def formula(metric: Metric, params: Params) -> tuple[str, float]:
    """The metric as the kernels take it: its name, and the weight of a common prefix."""
    weight = params.get("prefix_weight")
    if weight is None:
        return metric.name, PREFIX_WEIGHT * ("prefix_weight" in metric.parameters)
    if not (isinstance(weight, Real) and 0 <= float(weight) <= 1):
        raise bad_value(Argument("prefix_weight"), f" must be a number from 0 to 1, not {weight!r:.60}")
    return metric.name, float(weight)


def _unequal(metric: Metric, fault: str) -> ValueError:
    return ValueError(f"{metric.name} needs strings of one length, but {fault}; levenshtein takes any lengths")
