"""Rows of numbers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.geometry import Arc
from .._base.metrics import VECTORS, Metric
from .._base.types import Array, Indices, Params
from .._native.engine.core import Measure
from .._native.vectors import float64 as vectors64
from .blocks import common_type, in_blocks, mean_and_scatter, row_blocks
from .foreign import BFLOAT16, Names, as_bfloat16, as_table, check_names, first_present, unrounded, widened
from .rows import Rows
from .vector_measures import is_long, vector_measure

MOST_COLUMNS = 2**24
READABLE = "?bBhHiIlLqQefd"  # NumPy's codes for the types that the kernels read


class Vectors(Rows):
    """The rows of a 2-D array, or those that `selection` lists. The array is read where it lies, and may be of
    BFLOAT16, which only the kernels compute with."""

    __slots__ = ("_names", "array", "columns", "selection")

    _kind = "vectors"
    _default_metric = "euclidean"
    _default_similarity = "cosine"

    def __init__(self, array: Array, selection: Indices | None = None, names: Names = None) -> None:
        self.array, self.selection, self._names = array, selection, names
        self.columns: int = array.shape[1]

    @classmethod
    def of(cls, value: Any, name: str, labels: bool = False) -> Self:
        """With `labels`, integers of any size stay exact, since they are only to be told apart."""
        if (halves := as_bfloat16(value)) is not None:
            value = halves
        array, names = (value, None) if type(value) is np.ndarray and value.ndim == 2 else as_table(value, name)
        if array.ndim != 2:
            hint = "; a single row goes in a list, as [row]" if array.ndim == 1 else ""
            if array.ndim == 0 and array.dtype == object and isinstance(value, Iterable):
                hint = f"; the rows of a {type(value).__name__} have no numbers, so put them in a list"
            if hasattr(value, "collect"):
                hint = "; a lazy frame needs .collect()"
            raise ValueError(f"{name} must be a 2-dimensional array, got shape {array.shape}{hint}")
        if array.shape[1] > MOST_COLUMNS:
            raise ValueError(f"{name} has {array.shape[1]:,} columns, past the limit of {MOST_COLUMNS:,}")
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        return cls(unrounded(value, array) if labels and not isinstance(value, np.ndarray) else array, None, names)

    def __len__(self) -> int:
        return len(self.array if self.selection is None else self.selection)

    def gathered(self) -> Array:
        """The rows as one array, which is a copy if there is a selection or they are of bfloat16."""
        return widened(self._stored())

    def _stored(self) -> Array:
        return self.array if self.selection is None else self.array[self.selection]

    def _metric(self, spelling: str) -> Metric:
        nested = self.array.dtype == object and self.columns == 1 and hasattr(first_present(self.array.flat), "__len__")
        if self._names and nested and not reads_labels(spelling):
            raise ValueError(f"a frame is read as numbers: for other rows pass its column, frame[{self._names[0]!r}]")
        return super()._metric(spelling)

    def _take(self, indices: Indices) -> Self:
        selection = indices if self.selection is None else self.selection[indices]
        return type(self)(self.array, np.ascontiguousarray(selection, np.int64), self._names)

    def _joined(self, others: Sequence[Self]) -> Self:
        parts = _comparable([rows._stored() for rows in (self, *others)])
        joined = np.empty((sum(map(len, parts)), self.columns), common_type(parts))
        start = 0
        for block in in_blocks(*parts):  # one long copy would not stop for Ctrl-C
            joined[start : start + len(block)] = block
            start += len(block)
        return type(self)(joined, None, next((rows._names for rows in (self, *others) if rows._names), None))

    def _can_join(self, others: Sequence[Self], metric: Metric) -> bool:
        arrays = [rows.array for rows in (self, *others) if len(rows)] or [self.array]
        if not metric.kinds:  # a function, whose arithmetic depends on the type
            return len({array.dtype for array in arrays}) == 1
        return common_type(_comparable(arrays)) is not None

    def _overlaps(self, out: Array) -> bool:
        return np.may_share_memory(self.array, out)

    def _aligned_to(self, other: Self) -> Self:
        if self.columns != other.columns:
            raise ValueError(
                f"both collections must have the same number of columns, got {self.columns} and {other.columns}"
            )
        if self._names is not None:
            check_names(self._names, other._names)
        return self

    def _admitted(self, metric: Metric, name: str) -> Self:
        kind = "f" if self.array.dtype == BFLOAT16 else self.array.dtype.kind
        if kind not in "biuf" and (metric.reads != "labels" or kind == "c"):
            return type(self)(as_floats(self.array, name), self.selection, self._names)._admitted(metric, name)
        if metric.domain is not None:
            self._check(metric, name)
        return self

    def _check(self, metric: Metric, name: str) -> None:
        if isinstance(metric.geometry, Arc):
            _check_places(widened(self.array), metric.geometry, metric.name, name)
            return
        for some in row_blocks(self.array) if self.columns else ():
            if np.fmin.reduce(block := widened(self.array[some]), axis=None) < 0:
                row = some.start + np.argmax(np.fmin.reduce(block, axis=1) < 0)
                raise ValueError(f"row {row} of {name} has a negative entry, and {metric.name} is for {metric.domain}")

    def _completed(self, other: Self | None, metric: Metric, params: Params) -> Params:
        if not lacks_statistics(metric, params):
            return params
        arrays = [rows.array for rows in (self, other) if rows is not None]
        return statistics(metric, _Readable(in_blocks(*arrays)), sum(map(len, arrays)), self.columns)

    def _rare(self, other: Self, metric: Metric, params: Params) -> bool:
        if not (_is_read(self.array) and _is_read(other.array)) or ("w" in params and is_long(params["w"])):
            return True
        # No type holds both uint64 and a signed integer.
        mixed = metric.reads == "labels" and self.array.dtype.kind + other.array.dtype.kind in ("iu", "ui")
        return mixed and np.result_type(self.array, other.array).kind == "f"

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        return vector_measure(self, other, metric, params, similarity, single)


class _Readable:
    """Blocks of rows, each converted as it comes if its type needs that."""

    def __init__(self, blocks: list[Array]) -> None:
        self.blocks = blocks

    def __iter__(self) -> Iterator[Array]:
        return (block if block.dtype.char in READABLE else as_floats(block, "the input") for block in self.blocks)


def _is_read(array: Array) -> bool:
    return array.dtype.char in READABLE or array.dtype == BFLOAT16


def _comparable(arrays: list[Array]) -> list[Array]:
    """bfloat16 stays so only among its own kind."""
    return arrays if len({array.dtype for array in arrays if len(array)}) <= 1 else list(map(widened, arrays))


def reads_labels(spelling: Any) -> bool:
    return isinstance(spelling, str) and getattr(VECTORS.get(spelling.lower()), "reads", None) == "labels"


def lacks_statistics(metric: Metric, params: Params) -> bool:
    return metric.statistic is not None and params.get(metric.statistic) is None


def statistics(metric: Metric, blocks: Iterable[Array], rows: int, columns: int) -> Params:
    """The default V or VI."""
    if metric.statistic == "V":
        return {"V": vectors64.variances(blocks, columns)}
    if rows <= columns:
        raise bad_value(
            f"The number of observations ({rows}) is too small; the covariance matrix is singular. "
            f"For {columns} columns, give at least {columns + 1} rows or pass ",
            Argument("VI"),
        )
    return {"VI": np.linalg.inv(mean_and_scatter(blocks, rows)[1] / (rows - 1)).T}


def as_floats(array: Array, name: str) -> Array:
    array = widened(array)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex, and bulk calls take real numbers")
    try:
        if array.dtype.kind in "mMV":
            raise ValueError(f"its dtype is {array.dtype}")
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _check_places(array: Array, arc: Arc, metric: str, name: str) -> None:
    if array.shape[1] != 2:
        raise ValueError(f"{metric} needs two columns, latitude and longitude; {name} has {array.shape[1]}")
    pole = 90 if arc.degrees else np.pi / 2 + 1e-3  # float16 rounding
    if len(wrong := np.flatnonzero(np.abs(array[:, 0], dtype=float) > pole)):
        fault = f"row {wrong[0]} of {name} has latitude {array[wrong[0], 0]}, beyond "
        if arc.degrees:
            raise ValueError(f"{fault}90 degrees: {metric} takes latitude first, and then longitude")
        advice = f"pi/2: {metric} takes (latitude, longitude) in radians. For degrees, use "
        raise bad_value(fault, advice, Argument("metric", "haversine_km"))
