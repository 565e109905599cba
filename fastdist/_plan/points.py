"""Rows as points whose Euclidean distance, or inner product, gives the metric: for the methods that quantise them."""

from typing import cast

import numpy as np

from .._base.geometry import Angle, Norm
from .._base.metrics import VECTORS
from .._base.types import Floats, Indices
from .._native.engine.sampling import sample
from .._native.vectors.int8.quantise import Frame
from .._rows.rows import Rows
from .._rows.vectors import Vectors
from . import costs
from .comparison import Comparison

WEIGHT_RANGE = 1e30  # weights further from 1 could take points out of range
SPREAD_RANGE = 1e100  # within it, no square of a distance that bytes can show underflows or overflows


def column_scales(comparison: Comparison) -> Floats | None:
    """What makes the metric a plain, unweighted one, or None if nothing does."""
    geometry, params = comparison.metric.geometry, comparison.params
    if isinstance(geometry, Norm) and geometry.power(params) != 2:
        return None
    weights = params.get("V", params.get("w"))
    if weights is None:
        return np.ones(cast(Vectors, comparison.y).columns)
    weights = np.asarray(weights, float)
    if isinstance(geometry, Angle) or not np.all((weights > 1 / WEIGHT_RANGE) & (weights < WEIGHT_RANGE)):
        return None
    return cast(Floats, weights ** (-0.5 if "V" in params else 0.5))


def frame(comparison: Comparison, chosen: Indices, centre: Floats, scales: Floats, scale: float) -> Frame:
    geometry, columns = comparison.metric.geometry, cast(Vectors, comparison.y).columns
    if isinstance(geometry, Angle):
        return Frame(chosen, centre, scales, scale, columns, angular=True, centred=geometry.centred)
    if isinstance(geometry, Norm):
        return Frame(chosen, centre, scales, scale, columns, squared=geometry.squared)
    return Frame(chosen, centre, scales, scale, columns, inner=True)


def sampled(comparison: Comparison, rows: Rows, count: int, seed: int) -> Floats:
    """What is not finite is 0."""
    return np.nan_to_num(of(comparison, rows, sample(len(rows), count, seed)), False, 0, 0, 0)


def of(comparison: Comparison, rows: Rows, numbers: Indices) -> Floats:
    """The points of some rows, before the columns are scaled."""
    found = cast(Vectors, rows)._take(numbers).gathered().astype(float)
    if isinstance(geometry := comparison.metric.geometry, Angle):
        if geometry.centred:
            found -= found.mean(1, keepdims=True)
        found /= np.sqrt(np.einsum("ij,ij->i", found, found))[:, None]
    return found


def typical(points: Floats) -> Floats:
    """The mean of the middle half of each column."""
    middle = np.sort(points, axis=0)[len(points) // 4 : len(points) - len(points) // 4]
    return cast(Floats, (middle / len(middle)).sum(0))


def squared_radius(comparison: Comparison, bound: float) -> float:
    """The squared distance between the points of two rows that are `bound` apart."""
    geometry = comparison.metric.geometry
    return 2 * bound if isinstance(geometry, Angle) else bound if cast(Norm, geometry).squared else bound * bound


def matrix(x: Floats, y: Floats, metric: str, workers: int = 1, similarity: bool = False) -> Floats:
    """By the kernels, which unlike NumPy's product keep to the threads that they are given."""
    out = np.empty((len(x), len(y)))
    Comparison(Vectors(x), Vectors(y), VECTORS[metric], {}, workers).fill(out, similarity, None)
    return out


def exact_cost(columns: int) -> float:
    return costs.SCREEN_EXACT + costs.SCREEN_EXACT_COLUMN * columns
