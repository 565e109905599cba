"""(X - origin) @ matrix.T by the kernels. BLAS rounds a row differently at the edge of a matrix, and would part equal
rows."""

import numpy as np

from .._base.metrics import Metric
from .._base.types import Array, Floats, Params
from .._native.engine.core import Measure
from .._native.engine.scan import better_swapped, paired
from .._native.sinks.matrix import fill
from .._rows.vectors import Vectors

BLOCK_VALUES = 2**19  # enough work for many threads, and still in the last cache


def projected(X: Array, origin: Floats, matrix: Floats, workers: int) -> Floats:
    out, swapped = np.empty((len(X), len(matrix))), better_swapped(len(X), len(matrix))
    measure = _inner(matrix, X, {"y_origin": origin}) if swapped else _inner(X, matrix, {"x_origin": origin})
    fill(out, measure, swapped, workers, None)
    return out


def projected_lengths(X: Array, origin: Floats, matrix: Floats) -> Floats:
    squares, step = np.empty(len(X)), max(BLOCK_VALUES // len(matrix), 1024)
    for start in range(0, len(X), step):
        block = projected(X[start : start + step], origin, matrix, 0)
        squares[start : start + step] = paired(_inner(block, block, {}), 0, None)
    np.sqrt(squares, out=squares)
    return squares


def _inner(A: Array, B: Array, params: Params) -> Measure:
    return Vectors(A)._aligned_to(Vectors(B))._measure(Vectors(B), Metric("inner"), params, False, False)
