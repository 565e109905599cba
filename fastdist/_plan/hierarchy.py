"""Agglomerative clustering: from a spanning tree, from centroids, or in a condensed matrix."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import Argument
from .._base.machine import require_memory
from .._base.progress import part
from .._base.types import Array, Floats, Indices, Progress
from .._native.clustering.agglomeration import ROUNDING
from .._native.clustering.centroids import Centroids
from .._native.clustering.forest import linkage_matrix
from .._native.clustering.matrix import Matrix, NotFinite
from .._native.clustering.prim import prim
from .._rows.vectors import Vectors
from .comparison import Comparison
from .connected import not_finite
from .spanning import spanning_edges

INVERTING = ("centroid", "median")  # a merge may be lower than the one before
EUCLIDEAN = ("ward", *INVERTING)
STEP = 1 << 22  # items between checks for Ctrl-C


class Hierarchy(NamedTuple):
    linkage: Floats
    tied: bool  # whether it is one of several right answers, or would be but for rounding


def of_rows(join: Comparison, method: str, dtype: "np.dtype[Any]", progress: Progress) -> Hierarchy:
    n = len(join.x)
    if method == "single" and join.has_kernel:
        first, second, heights = spanning_edges(join, 1, progress)
        order = np.argsort(first * n + second)
        return _hierarchy(first[order], second[order], heights[order], method, False)
    if method in EUCLIDEAN and join.has_kernel and isinstance(join.x, Vectors):
        points, exponent = _points(join.x, join.params.get("w"))
        work = Centroids(points, method, join.workers)
        del points
        first, second, squares = work.all_merges(progress)
        return _hierarchy(first, second, np.ldexp(np.sqrt(squares), exponent), method, work.tied)
    condensed = _new_matrix(n, dtype)
    join.fill(condensed, False, part(progress, 0, 0.5))
    return _in_place(condensed, n, method, join.workers, part(progress, 0.5, 1))


def of_matrix(
    condensed: Array, n: int, method: str, dtype: "np.dtype[Any]", workers: int, progress: Progress
) -> Hierarchy:
    if method != "single" or condensed.dtype not in (np.float32, np.float64) or not condensed.flags.c_contiguous:
        source, condensed = condensed, _new_matrix(n, dtype)
        with np.errstate(over="ignore"):
            for start in range(0, len(source), STEP):
                condensed[start : start + STEP] = source[start : start + STEP]
    return _in_place(np.require(condensed, requirements="A"), n, method, workers, progress)


def _in_place(condensed: Array, n: int, method: str, workers: int, progress: Progress) -> Hierarchy:
    if method == "single":
        _check_finite(condensed, n)
        return _hierarchy(*prim(condensed, n, progress), method, False)
    work = Matrix(condensed, n, method, workers)
    try:
        return _hierarchy(*work.all_merges(progress), method, work.tied)
    except NotFinite:
        _check_finite(condensed, n)
        raise


def _hierarchy(first: Indices, second: Indices, heights: Floats, method: str, tied: bool) -> Hierarchy:
    if not np.isfinite(heights).all():
        raise not_finite("those between clusters overflow")
    if method not in INVERTING:
        order = np.argsort(heights, kind="stable")
        first, second, heights = first[order], second[order], heights[order]
        tied = tied or bool((np.diff(heights) <= ROUNDING * np.abs(heights[1:])).any())
    return Hierarchy(linkage_matrix(first, second, heights), tied)


def _new_matrix(n: int, dtype: "np.dtype[Any]") -> Array:
    advice: list[str | Argument] = ["from vectors, the single, ward, centroid and median methods need none"]
    if dtype == np.float64:
        advice += [", and ", Argument("dtype", "float32"), " halves it"]
    require_memory(math.comb(n, 2) * dtype.itemsize, f"the matrix of {n:,} rows", *advice)
    return np.empty(math.comb(n, 2), dtype)


def _check_finite(condensed: Array, n: int) -> None:
    for start in range(0, len(condensed), STEP):
        if not (finite := np.isfinite(condensed[start : start + STEP])).all():
            place, ends = start + np.argmin(finite), np.cumsum(np.arange(n - 1, 0, -1))
            row = np.searchsorted(ends, place, "right")
            fault = f"that of rows {row} and {n - ends[row] + place} is {condensed[place]} as a {condensed.dtype}"
            raise not_finite(fault) from None


def _points(rows: Vectors, weights: Any) -> tuple[Floats, int]:
    """The rows, with their weights, moved towards the origin where that is exact, and scaled down by 2**exponent."""
    require_memory(16 * len(rows) * rows.columns, f"holding {len(rows):,} centroids", "cluster a sample")
    points = np.array(rows.gathered(), np.float64, order="C") if rows.columns else np.zeros((len(rows), 1))
    low, high = points.min(axis=0), points.max(axis=0)
    points -= np.where(high / 2 <= low, low, np.where(low / 2 >= high, high, 0))  # by Sterbenz's lemma
    if weights is not None:
        points *= np.sqrt(np.asarray(weights, float))
    exponent = math.frexp(max(points.max(), -points.min()))[1]
    return np.ldexp(points, -exponent, out=points), exponent
