"""Chooses the kernel for rows of numbers."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from .._base.geometry import Angle, Arc, Norm
from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .._native.vectors import float32, float64
from .bits import Bits
from .blocks import row_blocks
from .foreign import BFLOAT16, widened


class Dense(Protocol):
    """The rows of an array, or those that `selection` lists."""

    array: Array
    selection: Indices | None

    def __len__(self) -> int: ...


def is_long(value: Any) -> bool:
    """Whether its floats are wider than the kernels'. On Windows and Apple silicon, not even longdouble is."""
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize > 8


def vector_measure(x: Dense, y: Dense, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
    columns, unweighted = x.array.shape[1], params.get("w") is None
    if unweighted and _worth_packing(x, y, metric):
        x_bits = _packed(x)
        return BitsMeasure(x_bits, x_bits if y is x else _packed(y), columns, metric.name, similarity, True)
    if unweighted and _are_signatures(x.array, y.array, metric):
        return BitsMeasure(x.array, y.array, columns, metric.name, similarity, True, True, x.selection, y.selection)
    if isinstance(metric.geometry, Arc):
        params = {"radius": metric.geometry.radius}
    integers = unweighted and _are_bytes(x.array, y.array, metric)
    narrow = single and not integers and float32.suits(x.array, y.array, metric.name, params)
    measure = float32.VectorMeasure if narrow else float64.VectorMeasure
    general = measure(x.array, x.selection, y.array, y.selection, metric.name, params, similarity)
    if integers and columns >= 16 and len(y) >= 8 and len(x) * len(y) >= 256:
        from .._native.vectors.int8 import byte_measure, products

        if columns <= products.MOST_COLUMNS:
            form = isinstance(metric.geometry, Angle), isinstance(metric.geometry, Norm) and metric.geometry.squared
            return byte_measure.ByteMeasure(x.array, x.selection, y.array, y.selection, general, *form, similarity)
    return general


def _are_bytes(x: Array, y: Array, metric: Metric) -> bool:
    """Whether products of 8-bit integers give the distances."""
    if x.dtype.char not in "bB" or y.dtype.char not in "bB" or metric.statistic is not None:
        return False
    shape = metric.geometry
    return (isinstance(shape, Norm) and shape.p == 2) or (isinstance(shape, Angle) and not shape.centred)


def _are_signatures(x: Array, y: Array, metric: Metric) -> bool:
    """Whether labels can be compared at their own width, where they lie."""
    if metric.reads != "labels" or x.dtype != y.dtype:
        return False
    return x.dtype.kind in "iu" and x.flags.c_contiguous and y.flags.c_contiguous


def _worth_packing(x: Dense, y: Dense, metric: Metric) -> bool:
    """The float kernels give the same values for boolean metrics, and are quicker when there are few rows."""
    if metric.reads == "numbers":
        return False
    booleans = x.array.dtype == bool and y.array.dtype == bool
    if len(x) * len(y) * x.array.shape[1] < 2**20 or not (booleans or min(len(x), len(y)) >= 32):
        return False
    if metric.reads == "labels":
        return bool(booleans)
    return metric.reads == "truths" or (_is_crisp(x) and _is_crisp(y))


def _blocks(rows: Dense) -> Iterator[Array]:
    for some in row_blocks(rows.array, len(rows)):
        yield widened(rows.array[some if rows.selection is None else rows.selection[some]])


def _packed(rows: Dense) -> Array:
    if rows.selection is None and rows.array.dtype != BFLOAT16:
        return Bits.from_bool(rows.array).packed
    return np.concatenate([Bits.from_bool(block).packed for block in _blocks(rows)])


def _is_crisp(rows: Dense) -> bool:
    """Whether every value is a membership of 0 or 1."""
    return rows.array.dtype.kind not in "fV" or all(((block == 0) | (block == 1)).all() for block in _blocks(rows))
