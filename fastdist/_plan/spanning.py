"""The minimum spanning tree as a series of searches: one top-k, and then one for the rows that it leaves open."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from .._base.errors import Argument
from .._base.machine import require_memory
from .._base.progress import part
from .._base.types import Floats, Indices, Progress
from .._native.clustering.forest import Forest
from .._native.sinks.outside import Outside
from .._native.sinks.topk import TopK
from .._native.vectors.trees.outside_search import OutsideSearch
from .._rows.vectors import Vectors
from . import planner
from .comparison import Comparison
from .connected import not_finite
from .methods import kd_tree
from .search import search
from .threshold import NONE

Edges = tuple[Indices, Indices, Floats]

# Neighbours beyond those that give the core distance. A k-d tree finds the rest so quickly that few pay.
SPARE_NEIGHBOURS, SPARE_IN_TREE = 12, 3
FEW_COLUMNS = 8
TOPK_SHARE = 0.6  # of the time


def spanning_edges(join: Comparison, min_samples: int, progress: Progress) -> Edges:
    """The lower row, the higher row and the weight of each edge, in no order."""
    n = len(join.x)
    narrow = "kd_tree" in planner.bidders(join) and isinstance(join.x, Vectors) and join.x.columns <= FEW_COLUMNS
    k = min(min_samples - 1 + (SPARE_IN_TREE if narrow else SPARE_NEIGHBOURS), n - 1)
    require_memory(n * (16 * k + 200), f"a tree of {n:,} rows with {k:,} neighbours", "lower ", Argument("min_samples"))
    sink = TopK(n, k, n)
    plan = planner.cheapest(join, NONE.request(sink, join, within_x=True))
    look: Callable[[Forest, Indices, Progress], None]
    if plan.method == "kd_tree":
        join, tree = kd_tree.reordered(join)
        names, look = tree.order, partial(_walk_tree, join, tree)
        estimate, in_place = cast(kd_tree.Estimate, plan.estimate), tree._replace(order=np.arange(n))
        kd_tree.run(join, plan.request, estimate, in_place, part(progress, 0, TOPK_SHARE))
    else:
        names, look = None, partial(_search_outside, join)
        plan.run(part(progress, 0, TOPK_SHARE))
    neighbours, distances = sink.result(join.workers)
    core = np.full(n, -np.inf) if min_samples == 1 else distances[:, min_samples - 2].copy()
    forest, copies = Forest(neighbours, distances, core, names), _copies(join, neighbours, distances, names)

    done = TOPK_SHARE
    while forest.components > 1:
        if forest.components < n and len(copies):  # each has joined its original, and has no better edge than that one
            forest.learn(copies, np.full(len(copies), -1), np.full(len(copies), np.inf))
            copies = copies[:0]
        rows = forest.open_rows()
        # A scan is dear enough to be put off while any edge is certain without it.
        if names is None and forest.merge():
            continue
        if len(rows):
            look(forest, rows, part(progress, done, done := (1 + 2 * done) / 3))
        if not forest.merge():
            labels = forest.labels if names is None else forest.labels[np.argsort(names)]
            apart = np.argmax(labels != labels[0])
            raise not_finite(f"no chain of finite ones leads from row 0 to row {apart}")
    return forest.first, forest.second, forest.weights


def _copies(join: Comparison, neighbours: Indices, distances: Floats, names: Indices | None) -> Indices:
    """Dense rows that equal their nearest neighbour, and come after it."""
    rows = np.flatnonzero(distances[:, 0] == 0)
    if not (isinstance(join.x, Vectors) and len(rows)):
        return rows[:0]
    nearest = neighbours[rows, 0]
    later = nearest < rows if names is None else names[nearest] < names[rows]
    return rows.compress(later & (join.x._take(rows).gathered() == join.x._take(nearest).gathered()).all(axis=1))


def _search_outside(join: Comparison, forest: Forest, rows: Indices, progress: Progress) -> None:
    """Rows are put in the order of their components, so that blocks within one are skipped."""
    labels, all_rows = forest.labels, np.argsort(forest.labels, kind="stable")
    triangle = 2 * len(rows) > len(labels)
    rows = all_rows if triangle else rows[np.argsort(labels[rows], kind="stable")]
    y, sink = join.x._take(all_rows), Outside(rows, all_rows, labels, forest.core)
    search([join.between(y if triangle else join.x._take(rows), y)], triangle, NONE, sink, progress)
    forest.learn(rows, *sink.result())


def _walk_tree(join: Comparison, tree: kd_tree.Tree, forest: Forest, rows: Indices, progress: Progress) -> None:
    walk, bounds = OutsideSearch(*tree), forest.bounds()
    forest.learn(rows, *walk.search(rows, forest.labels, forest.core, bounds, join.measure(), join.workers, progress))
