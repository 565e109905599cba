"""Vectors of few dimensions: skips the rows whose bounding boxes are too far away."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from ..._base.machine import ALWAYS_FREE, free_memory
from ..._base.types import Floats, Progress
from ..._native.engine.core import Request
from ..._native.vectors.trees import kd_tree as boxes
from ..._rows.vectors import Vectors
from ..comparison import Comparison

POWERS = {"euclidean": 2, "sqeuclidean": 2, "seuclidean": 2, "haversine": 2, "cityblock": 1, "chebyshev": math.inf}
FORMS = {"sqeuclidean": "square", "haversine": "arc"}
SETTING_UP = 40e3  # nanoseconds


def estimate(comparison: Comparison, request: Request, budget: float) -> Any:
    x, y, prepared = (
        cast(Vectors, comparison.x),
        cast(Vectors, comparison.y),
        (comparison.prepared and comparison.prepared.notes),
    )
    if not 0 < y.columns <= boxes.MOST_COLUMNS or not (request.k or request.bound < math.inf):
        return None
    if comparison.metric.name not in POWERS and comparison.metric.name != "minkowski":
        return None
    within_x = request.triangle or request.skips_diagonal
    tree = None if prepared is None else prepared.get(__name__)
    size = (len(x) * (not within_x) + len(y) * (tree is None)) * (16 * y.columns + 24)
    if size > ALWAYS_FREE and 2 * size > free_memory():
        return None
    # Only a trial on the tree tells what boxes save. It may cost more where they hardly ever fail.
    building = 0 if prepared is not None else SETTING_UP + boxes.ordering_cost(len(y), y.columns)
    if building > budget * (0.5 if y.columns <= 4 else 0.15):
        return None

    points = None
    if tree is None:
        weights = _weights(comparison, y.columns)
        if weights is None:
            return None
        points = _points(comparison, y)
        tree = boxes.Tree(_norm(comparison, weights, points), points, comparison.workers)
        if prepared is not None:
            prepared[__name__] = tree
    if points is None or x is not y:
        points = _points(comparison, x)

    copies = min(len(y), request.sink.copies)
    search = boxes.Search(tree, points, request.row_by_row(), within_x, request.triangle and not request.k, copies)
    cost = search.estimate(budget / 8)

    def run(progress: Progress) -> None:
        search.offer(comparison.measure(), cost, comparison.workers, progress)

    return Closure(cost, run, indexed=True)


def _points(comparison: Comparison, rows: Vectors) -> Floats:
    points = np.ascontiguousarray(rows.gathered(), np.float64)
    if not points.flags.aligned:
        points = points.copy()
    return boxes.on_sphere(points, comparison.workers) if comparison.metric.name == "haversine" else points


def _power(comparison: Comparison) -> float:
    return POWERS.get(comparison.metric.name) or float(comparison.params.get("p", 2))


def _weights(comparison: Comparison, columns: int) -> Floats | None:
    """None where the bounds would not hold: a zero weight may or may not hide a NaN, and extreme ones overflow."""
    given = comparison.params.get("V", comparison.params.get("w"))
    weights = np.ones(columns + (comparison.metric.name == "haversine")) if given is None else np.asarray(given, float)
    if _power(comparison) < 1 or not 1e-100 < weights.min() <= weights.max() < 1e100:
        return None
    return 1 / weights if "V" in comparison.params else weights


def _norm(comparison: Comparison, weights: Floats, points: Floats) -> boxes.Norm:
    p, form = _power(comparison), FORMS.get(comparison.metric.name, "norm")
    # For p < q, the p-norm of d numbers is from 1 to d^(1/p - 1/q) times their q-norm.
    q = 1 if p == 1 else 2 if p <= 2 else math.inf
    factors, scale = weights ** (1 / p), 1.0
    if q == 2 and form == "norm":  # keeps the squares of typical gaps in range
        sizes = np.abs(points[:: 1 + len(points) // 64]).max(axis=1)
        sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
        if len(sizes):
            scale = 2.0 ** min(max(-math.frexp(sizes[len(sizes) // 2])[1], -600), 600)
    return boxes.Norm(q, factors, scale, len(weights) ** (1 / p - 1 / q), form)


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
