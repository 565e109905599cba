"""Passes over the rows of arrays that need little memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.types import Array, Floats


def row_blocks(X: Array, count: int | None = None) -> list[slice]:
    """Runs of rows whose float64 copies stay in cache: of all of X, or of `count` such rows."""
    step = max(256, 2**17 // (1 + X.shape[1]))
    return [slice(start, start + step) for start in range(0, len(X) if count is None else count, step)]


def in_blocks(*arrays: Array) -> list[Array]:
    return [X[rows] for X in arrays for rows in row_blocks(X)]


def common_type(arrays: Sequence[Array]) -> "np.dtype[Any] | None":
    """The narrowest of the arrays' types that holds all their values, else a wider one that does, if there is any."""
    arrays = [array for array in arrays if array.size] or arrays[:1]
    types = sorted(dict.fromkeys(array.dtype for array in arrays), key=lambda dtype: dtype.itemsize)
    kinds = {dtype.kind for dtype in types}
    if len(kinds) > 1 and not kinds <= set("biuf"):  # NumPy would make text of a number
        return None
    for dtype in *types, np.result_type(*types):
        if all(_holds(dtype, block) for array in arrays if array.dtype != dtype for block in in_blocks(array)):
            return dtype
    return None


def _holds(dtype: "np.dtype[Any]", values: Array) -> bool:
    # The way there misses a large integer that a float rounds, and the way back misses a sign that wraps around.
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        same = (cast == values) & (cast.astype(values.dtype) == values)
        return bool((same | ((cast != cast) & (values != values))).all())


def mean_and_scatter(blocks: Iterable[Array], count: int) -> tuple[Floats, Floats]:
    """The mean of `count` rows, and the sum of the outer products of their deviations from it. Makes two passes."""
    # Measuring from the first row loses nothing to a large offset and makes a constant column exactly zero.
    first = next(iter(blocks))[0].astype(np.float64)
    scatter = np.zeros((len(first), len(first)))
    with np.errstate(invalid="ignore", over="ignore"):
        offset = sum(np.subtract(block, first, dtype=np.float64, order="C").sum(axis=0) for block in blocks)
        offset /= count
        for block in blocks:
            deviations = np.subtract(block, first, dtype=np.float64, order="C")
            deviations -= offset
            scatter += deviations.T @ deviations
        return first + offset, scatter
