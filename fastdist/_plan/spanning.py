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
from .._native.engine.equal_rows import equal_rows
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

SPARE_NEIGHBOURS = 12  # beyond those that give the core distance
TREE_NEIGHBOURS = 6  # in all, if those are fewer: a k-d tree finds the rest so quickly that more do not pay
FEW_COLUMNS = 8
TOPK_SHARE = 0.6  # of the time


def spanning_edges(join: Comparison, min_samples: int, progress: Progress) -> Edges:
    """The lower row, the higher row and the weight of each edge, in no order."""
    originals = _originals(join)
    if originals is None:
        return _grown(join, min_samples, None, progress)[0]
    counts = np.bincount(originals, minlength=len(originals))
    distinct, copies = np.flatnonzero(counts), np.flatnonzero(counts == 0)
    if len(distinct) == 1:
        return originals[copies], copies, np.zeros(len(copies))
    rows, cores = join.x._take(distinct), np.zeros(len(originals))
    (i, j, weights), cores[distinct] = _grown(join.between(rows, rows), min_samples, counts[distinct], progress)
    firsts = originals[copies]
    return np.r_[distinct[i], firsts], np.r_[distinct[j], copies], np.r_[weights, np.maximum(cores[firsts], 0)]


def _originals(join: Comparison) -> Indices | None:
    """The first row that equals each, for points that have copies. No box tells those apart."""
    if not kd_tree.applies(join):
        return None
    values = np.ascontiguousarray(cast(Vectors, join.x).gathered() + 0)  # which turns -0.0 into 0.0
    following = equal_rows((values.view(np.uint8), None))[1]
    if not len(following):
        return None
    originals, followed = np.arange(len(following)), np.flatnonzero(following)
    originals[following[followed]] = followed
    while not np.array_equal(earlier := originals[originals], originals):
        originals = earlier
    return originals


def _grown(join: Comparison, min_samples: int, counts: Indices | None, progress: Progress) -> tuple[Edges, Floats]:
    """The tree and the core distances, where each row may stand for a count of equal ones."""
    n = len(join.x)
    narrow = kd_tree.applies(join) and cast(Vectors, join.x).columns <= FEW_COLUMNS
    k = min(max(min_samples + 1, TREE_NEIGHBOURS) if narrow else min_samples - 1 + SPARE_NEIGHBOURS, n - 1)
    require_memory(n * (32 * k + 200), f"a tree of {n:,} rows with {k:,} neighbours", "lower ", Argument("min_samples"))
    sink = TopK(n, k, n)
    plan = planner.cheapest(join, NONE.request(sink, join, within_x=True))
    look: Callable[[Forest, Indices, Progress], None]
    if plan.method == "kd_tree":
        join, tree = kd_tree.reordered(join)
        names, look, counts = (
            tree.order,
            partial(_walk_tree, join, tree),
            None if counts is None else counts[tree.order],
        )
        estimate, in_place = cast(kd_tree.Estimate, plan.estimate), tree._replace(order=np.arange(n))
        kd_tree.run(join, plan.request, estimate, in_place, part(progress, 0, TOPK_SHARE))
    else:
        names, look = None, partial(_search_outside, join)
        plan.run(part(progress, 0, TOPK_SHARE))
    neighbours, distances = sink.result(join.workers)
    forest = Forest(neighbours, distances, _core_distances(neighbours, distances, min_samples, counts), names)

    done = TOPK_SHARE
    while forest.components > 1:
        rows = forest.open_rows()
        # A scan is dear enough to be put off while any edge is certain without it.
        if names is None and forest.merge():
            continue
        if len(rows):
            look(forest, rows, part(progress, done, done := (1 + 2 * done) / 3))
        if not forest.merge():
            raise not_finite(f"no chain of finite ones joins all rows, which fall into {forest.components:,} groups")
    core = forest.core.copy()
    if names is not None:
        core[names] = forest.core
    return (forest.first, forest.second, forest.weights), core


def _core_distances(neighbours: Indices, distances: Floats, min_samples: int, counts: Indices | None) -> Floats:
    if min_samples == 1:
        return np.full(len(distances), -np.inf)
    if counts is None:
        return distances[:, min_samples - 2].copy()
    too_few = (counts[neighbours].cumsum(axis=1) < min_samples - counts[:, None]).sum(axis=1)
    return np.where(counts < min_samples, distances[np.arange(len(distances)), too_few], 0)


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
