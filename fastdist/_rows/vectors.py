"""Rows of numbers."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.engine.core import Measure
from .._native.vectors import float64 as vectors64
from .blocks import in_blocks, mean_and_scatter
from .foreign import as_array
from .rows import Rows
from .vector_measures import vector_measure

MOST_COLUMNS = 2**24
READABLE = "?bBhHiIlLqQefd"  # NumPy's codes for the types that the kernels read


class Vectors(Rows):
    """The rows of a 2-D array, or those that `selection` lists. The array is read where it lies."""

    __slots__ = ("array", "selection")

    _kind = "vectors"
    _default_metric = "euclidean"
    _default_similarity = "cosine"

    def __init__(self, array: Array, selection: Indices | None = None) -> None:
        self.array, self.selection = array, selection

    @classmethod
    def of(cls, value: Any, name: str) -> Self:
        array = as_array(value, name)
        if array.ndim != 2:
            hint = "; a single row goes in a list, as [row]" if array.ndim == 1 else ""
            if array.ndim == 0 and array.dtype == object and isinstance(value, Iterable):
                hint = f"; the rows of a {type(value).__name__} have no numbers, so put them in a list"
            raise ValueError(f"{name} must be a 2-dimensional array, got shape {array.shape}{hint}")
        if array.shape[1] > MOST_COLUMNS:
            raise ValueError(f"{name} has {array.shape[1]:,} columns, past the limit of {MOST_COLUMNS:,}")
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        return cls(array)

    def __len__(self) -> int:
        return len(self.array if self.selection is None else self.selection)

    @property
    def columns(self) -> int:
        return int(self.array.shape[1])

    def gathered(self) -> Array:
        """The rows as one array, which is a copy if there is a selection."""
        return self.array if self.selection is None else self.array[self.selection]

    def _take(self, indices: Indices) -> Self:
        selection = indices if self.selection is None else self.selection[indices]
        return type(self)(self.array, np.ascontiguousarray(selection, np.int64))

    def _joined(self, others: Sequence[Self]) -> Self:
        parts = [rows.gathered() for rows in (self, *others)]
        joined = np.empty((sum(map(len, parts)), self.columns), np.result_type(*parts))
        start = 0
        for block in in_blocks(*parts):  # one long copy would not stop for Ctrl-C
            joined[start : start + len(block)] = block
            start += len(block)
        return type(self)(joined)

    def _overlaps(self, out: Array) -> bool:
        return np.may_share_memory(self.array, out)

    def _aligned_to(self, other: Self) -> Self:
        if self.columns != other.columns:
            raise ValueError(
                f"both collections must have the same number of columns, got {self.columns} and {other.columns}"
            )
        return self

    def _check(self, metric: Metric, name: str) -> None:
        if self.array.dtype.kind not in "biuf":
            return
        if metric.domain == "distributions" and (row := _first_row_below(self.array, 0)) is not None:
            raise ValueError(f"row {row} of {name} has a negative entry, so it is no distribution for {metric.name}")
        if metric.domain == "places":
            if self.columns != 2:
                raise ValueError(f"haversine needs two columns, latitude and longitude; {name} has {self.columns}")
            wrong = np.flatnonzero(np.abs(self.array[:, 0], dtype=float) > np.pi / 2 + 1e-3)  # float16 rounding
            if len(wrong):
                raise ValueError(
                    f"row {wrong[0]} of {name} has latitude {self.array[wrong[0], 0]}, beyond pi/2: haversine "
                    "takes (latitude, longitude) in radians, so convert degrees with np.radians"
                )

    def _completed(self, other: Self | None, metric: Metric, params: Params) -> Params:
        if not lacks_statistics(metric, params):
            return params
        return statistics(metric, in_blocks(*_real_arrays(self, other)), len(self) + len(other or ()), self.columns)

    def _rare(self, other: Self, metric: Metric, params: Params) -> bool:
        codes = self.array.dtype.char + other.array.dtype.char
        if codes.strip(READABLE) or getattr(params.get("w"), "dtype", None) == np.longdouble:
            return True
        # No type holds both uint64 and a signed integer.
        kinds = self.array.dtype.kind + other.array.dtype.kind
        mixed = metric.name == "hamming" and kinds in ("iu", "ui")
        return mixed and np.result_type(self.array, other.array).kind == "f"

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        return vector_measure(self, other, metric, params, similarity, single)


def lacks_statistics(metric: Metric, params: Params) -> bool:
    return metric.statistic is not None and params.get(metric.statistic) is None


def statistics(metric: Metric, blocks: Iterable[Array], rows: int, columns: int) -> Params:
    """The default V or VI."""
    if metric.name == "seuclidean":
        return {"V": vectors64.variances(blocks, columns)}
    if rows <= columns:
        raise ValueError(
            f"The number of observations ({rows}) is too small; the covariance matrix is singular. "
            f"For {columns} columns, give at least {columns + 1} rows or pass VI"
        )
    return {"VI": np.linalg.inv(mean_and_scatter(blocks, rows)[1] / (rows - 1)).T}


def as_floats(array: Array, name: str) -> Array:
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex, and bulk calls take real numbers")
    try:
        if array.dtype.kind in "mMV":
            raise ValueError(f"its dtype is {array.dtype}")
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _first_row_below(array: Array, least: float) -> int | None:
    if array.size == 0 or not np.fmin.reduce(array, axis=None) < least:
        return None
    return int(np.argmax(np.fmin.reduce(array, axis=1) < least))


def _real_arrays(x: Vectors, y: Vectors | None) -> list[Array]:
    arrays = [rows.array for rows in (x, y) if rows is not None]
    if all(array.dtype.char in READABLE for array in arrays):
        return arrays
    return [as_floats(array, "the input") for array in arrays]
