"""Vectors of few dimensions: a k-d tree skips the rows whose bounding boxes are too far away."""

import math
from typing import NamedTuple, cast

import numpy as np

from ..._base.geometry import Arc, Norm
from ..._base.machine import ALWAYS_FREE, free_memory
from ..._base.types import Floats, Indices, Mask, Progress
from ..._native.engine.core import Request
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for
from ..._native.vectors.trees import kd_tree
from ..._native.vectors.trees.tree_search import TreeSearch
from ..._rows.rows import Rows
from ..._rows.vectors import Vectors
from .. import costs
from ..comparison import Comparison

TRIAL_SHARE = 1 / 8  # of the budget, at most
TRIAL_QUERIES = 64
LEAST_SAMPLE = 512  # rows; a tree of fewer has too few leaves to tell anything
CACHED_ROWS = 4096  # beyond this, queries are put in order so that the leaves stay in cache
WEIGHT_RANGE = 1e100  # for safety: weights further from 1 overflow, and a zero may or may not hide a NaN
# For safety. Degrees are measured without points, so a chord c may be off by e = 1e-14. With half of the totals'
# slack as s, (c + e)^2 <= (1 + s) c^2 + (1 + 1 / s) e^2, and the last term is below this: (2 cm)^2 on Earth.
DEGREES_FLOOR = 1e-17


class Estimate(NamedTuple):
    cost: float
    design: str = "boxes"
    indexed: bool = True


class Tree(NamedTuple):
    """The arguments of `TreeSearch`. They serve any instruction set."""

    order: Indices
    values: Floats
    uniform: Mask
    factors: Floats
    power: float
    scale: float
    stretch: float
    squared: bool
    radius: float
    floor: float


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    if comparison.prepared is None or len(comparison.x) > 1:
        return _estimate(comparison, request, budget)
    # The trial of one query costs as much as its search, so a bid that won stands for the next of its kind.
    kind = request.k, request.bound, request.bounds_rows
    last_kind, last = comparison.prepared.notes.get((__name__, "bid"), (None, None))
    if kind != last_kind or last is None or last.cost >= budget:
        last = _estimate(comparison, request, budget)
        comparison.prepared.notes[__name__, "bid"] = kind, last
    return cast("Estimate | None", last)


def _estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    n, m, columns = len(comparison.x), len(comparison.y), cast(Vectors, comparison.y).columns
    if not 0 < columns <= kd_tree.MOST_COLUMNS:
        return None
    if not request.k and (request.bound == math.inf or request.bounds_rows):
        return None
    tree = comparison.prepared.built.get(("kd_tree", "boxes")) if comparison.prepared else None
    size = (n * (not request.triangle) + m * (tree is None)) * (16 * columns + 24)
    building = 0 if comparison.prepared else costs.TREE_START + _building_cost(comparison.y)
    if building > budget or (size > ALWAYS_FREE and 2 * size > free_memory()):
        return None
    if tree is None and not applies(comparison):
        return None

    leaf = costs.TREE_LEAF + costs.TREE_LEAF_VECTOR * columns * kd_tree.LEAF_ROWS / kd_tree.VECTOR_LANES
    queries = min(1 + n // (32 if tree else 4), TRIAL_QUERIES)  # a sample's tree is quick to walk
    tried = comparison.x if n == 1 else comparison.x._take(sample(n, queries, 0))
    points, most = _points(comparison, tried), TRIAL_SHARE * budget / leaf
    if tree is None:
        counts = _extrapolated(comparison, points, request, most)
    else:
        counts = TreeSearch(*tree).trial(points, request, request.k, most)
    if counts is None:
        return None
    nodes, leaves, pairs = counts
    walk = nodes * (costs.TREE_NODE + costs.TREE_NODE_COLUMN * columns) + leaves * leaf + pairs * costs.TREE_PAIR
    return Estimate(building + n * (costs.TREE_QUERY + walk / (2 if request.triangle and not request.k else 1)))


def applies(comparison: Comparison) -> bool:
    """Whether a tree can hold these rows, and its boxes bound this metric."""
    rows = comparison.y
    if not (comparison.has_kernel and isinstance(rows, Vectors) and isinstance(comparison.metric.geometry, Norm | Arc)):
        return False
    return 0 < rows.columns <= kd_tree.MOST_COLUMNS and _weights(comparison) is not None


def build(comparison: Comparison, design: str) -> Tree:
    return _tree(comparison, comparison.y)


def reordered(join: Comparison) -> tuple[Comparison, Tree]:
    """The tree of rows without NaN, and a copy of them in its order, where near rows lie near in memory too."""
    tree = _tree(join, join.x)
    values = cast(Vectors, join.x).gathered().take(tree.order, axis=0)
    rows = Vectors(values.astype(np.float64, copy=False) if values.dtype.kind == "f" else values)  # read in place
    return join.between(rows, rows), tree


def run(comparison: Comparison, request: Request, estimate: Estimate, tree: Tree, progress: Progress) -> None:
    points = None if request.triangle or request.skips_diagonal else _points(comparison, comparison.x)
    order = tree.order if points is None else None
    if points is not None and min(len(points), len(tree.order)) > CACHED_ROWS:
        order = kd_tree.spatial_order(points, tree.factors, 4 * kd_tree.LEAF_ROWS, _threads(comparison, comparison.x))
    measure, request = comparison.measure(), request.row_by_row()
    TreeSearch(*tree).search(points, order, measure, request, estimate.cost, comparison.workers, progress)


def _extrapolated(
    comparison: Comparison, points: Floats, request: Request, most_leaves: float
) -> tuple[float, float, float] | None:
    """A trial's counts for all of Y, from the tree of a sample, in which fewer neighbours lie as far away. The visits
    are taken to keep growing by the same power of the leaves: near 0 in a plane, and 1 where boxes do not help."""
    m, notes = len(comparison.y), comparison.prepared.notes if comparison.prepared else {}
    size = max(m // 16, LEAST_SAMPLE)
    if __name__ not in notes:
        notes[__name__] = _tree(comparison, comparison.y._take(sample(m, size, 1)) if size < m else comparison.y)
    scale = max(m / size, 1)
    counts = TreeSearch(*notes[__name__]).trial(points, request, math.ceil(request.k / scale), most_leaves)
    if counts is None:
        return None
    nodes, leaves, pairs = counts
    growth = scale ** math.log(max(leaves, 1), size / kd_tree.LEAF_ROWS)
    return nodes * growth, leaves * growth, min(pairs * scale, max(pairs, request.k or math.inf))


def _tree(comparison: Comparison, rows: Rows) -> Tree:
    points, p, weights = _points(comparison, rows), _power(comparison), cast(Floats, _weights(comparison))
    geometry, factors = comparison.metric.geometry, weights ** (1 / p)
    order, values, uniform = kd_tree.build(points, factors, _threads(comparison, rows))
    if isinstance(geometry, Arc):
        if geometry.degrees and uniform.any():  # places that the measure tells apart may round to one point
            uniform &= np.array_equal(_repeats(points[order]), _repeats(cast(Vectors, rows).gathered()[order]))
        return Tree(order, values, uniform, factors, 2, 1, 1, False, geometry.radius, DEGREES_FLOOR * geometry.degrees)
    # For p < q, the p-norm of d numbers is from 1 to d^(1/p - 1/q) times their q-norm.
    q, squared = 1 if p == 1 else 2 if p <= 2 else math.inf, cast(Norm, geometry).squared
    scale = _scale(points) if q == 2 and not squared else 1
    return Tree(order, values, uniform, factors, q, scale, len(weights) ** (1 / p - 1 / q), squared, 0, 0)


def _repeats(rows: Floats) -> Mask:
    return cast(Mask, (rows[1:] == rows[:-1]).all(axis=1))


def _scale(points: Floats) -> float:
    """A power of two that keeps the squares of typical gaps in range."""
    sizes = np.abs(points[:: 1 + len(points) // 64]).max(axis=1)
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return 2.0 ** min(max(-math.frexp(sizes[len(sizes) // 2])[1], -600), 600) if len(sizes) else 1


def _building_cost(rows: Rows) -> float:
    return len(rows) * (costs.TREE_ROW + costs.TREE_ROW_COLUMN * cast(Vectors, rows).columns)


def _threads(comparison: Comparison, rows: Rows) -> int:
    return threads_for(_building_cost(rows), comparison.workers)


def _points(comparison: Comparison, rows: Rows) -> Floats:
    points, geometry = np.ascontiguousarray(cast(Vectors, rows).gathered(), np.float64), comparison.metric.geometry
    if not points.flags.aligned:
        points = points.copy()
    if isinstance(geometry, Arc):
        return kd_tree.on_sphere(points, geometry.degrees, _threads(comparison, rows))
    return points


def _power(comparison: Comparison) -> float:
    geometry = comparison.metric.geometry
    return 2 if isinstance(geometry, Arc) else cast(Norm, geometry).power(comparison.params)


def _weights(comparison: Comparison) -> Floats | None:
    """Of the points' columns. None where boxes would not bound the metric."""
    given = comparison.params.get("V", comparison.params.get("w"))
    columns = 3 if isinstance(comparison.metric.geometry, Arc) else cast(Vectors, comparison.y).columns
    weights = np.ones(columns) if given is None else np.asarray(given, float)
    if _power(comparison) < 1 or not 1 / WEIGHT_RANGE < weights.min() <= weights.max() < WEIGHT_RANGE:
        return None
    return 1 / weights if "V" in comparison.params else weights
