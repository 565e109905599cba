"""SciPy's and scikit-learn's functions, for the arguments where fastdist gives their answers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._api import clustering, matrices, search, totals
from .._base.geometry import Norm
from .._base.metrics import VECTORS
from .._base.types import Array, Floats, Mask, Params
from .._rows.sparse_formats import is_sparse
from .._scipy import condensed
from .patching import Declined, StandIns

Original = Callable[..., Any]

LEAST_WORK = 20_000  # terms: less is done before the checks here are
# The originals overflow, underflow or round integers, where fastdist does not, unless each row's largest magnitude
# and a p are within these.
SMALLEST, LARGEST, HIGHEST_POWER = 1e-15, 1e15, 16
CLOSE = 1e-9  # distances that differ by a smaller share may come in either order from the original

SCIPY_METRICS = (
    "braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "dice", "euclidean", "hamming",
    "jaccard", "jensenshannon", "mahalanobis", "minkowski", "rogerstanimoto", "russellrao", "seuclidean", "sokalsneath",
    "sqeuclidean", "yule",
)  # fmt: skip
SKLEARN_NORMS = ("euclidean", "l2", "cityblock", "manhattan", "l1")
SEARCH_METRICS = (*SKLEARN_NORMS, "sqeuclidean", "chebyshev", "minkowski")


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Declined(otherwise)


def _require_tame(sizes: Floats) -> None:
    tame = (sizes < LARGEST) & ((sizes > SMALLEST) | (sizes == 0))
    _require(tame.all(), "the input has NaN, infinite or extreme values")


def _array(value: Any) -> Array:
    plain = type(value) in (np.ndarray, np.memmap, list, tuple) or hasattr(value, "columns")
    _require(plain, "the input is not a dense NumPy array or a frame")
    array = np.asarray(value)
    _require(array.dtype.char in "?bBhHiIlLqQfd", "the input's type is a rare one")
    return array


def _rows(X: Any, Y: Any = None) -> tuple[Array, Array]:
    x = _array(X)
    y = x if Y is None or Y is X else _array(Y)
    _require(x.ndim == y.ndim == 2 and x.size * len(y) >= max(LEAST_WORK, 1), "the input is too small to gain")
    for rows in (x,) if y is x else (x, y):
        if rows.dtype != bool:
            _require_tame(np.maximum(rows.max(axis=1), -rows.min(axis=1).astype(float)))
    return x, y


def _sparse_rows(X: Any) -> Any:
    rows = X.tocsr()
    _require(rows.nnz * rows.shape[0] >= LEAST_WORK, "the input is too small to gain")
    _require_tame(abs(_array(rows.data).astype(float)))
    return rows


def _parameters(metric: Any, known: Any, params: Params) -> Params:
    _require(isinstance(metric, str) and metric in known, "the metric is a function, or has a meaning of their own")
    params = {key: value for key, value in params.items() if value is not None}
    _require(set(params) <= set(VECTORS[metric].parameters), "it has further arguments")
    _require(all(np.isfinite(_array([value])).all() or key == "p" for key, value in params.items()), "a weight is NaN")
    _require(params.get("p", 2) <= HIGHEST_POWER or params["p"] == math.inf, "p is high enough to overflow")
    return params


def _scipy_parameters(metric: Any, params: Params, *arrays: Array) -> Params:
    params = _parameters(metric, SCIPY_METRICS, params)
    boolean = VECTORS[metric].reads in ("truths", "memberships")
    _require(not boolean or all(array.dtype == bool for array in arrays), "a boolean metric is given numbers")
    return params


def _defined(distances: Array, metric: str) -> Array:
    """Rows that are all zero or constant get whatever the original makes of 0/0."""
    row = VECTORS[metric]
    _require(
        (isinstance(row.geometry, Norm) and not row.statistic) or np.isfinite(distances.sum()), "a distance is NaN"
    )
    return distances


def _apart(out: Any, *arrays: Array) -> Any:
    _require(out is None or not any(np.may_share_memory(out, rows) for rows in arrays), "out overlaps the input")
    return out


def cdist(original: Original, XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **params: Any) -> Array:
    x, y = _rows(XA, XB)
    _require(XB is not None, "XB is missing")
    params = _scipy_parameters(metric, params, x, y)
    return _defined(matrices.cdist(x, y, metric, out=_apart(out, x, y), **params), metric)


def pdist(original: Original, X: Any, metric: Any = "euclidean", *, out: Any = None, **params: Any) -> Array:
    x, _ = _rows(X)
    return _defined(matrices.pdist(x, metric, out=_apart(out, x), **_scipy_parameters(metric, params, x)), metric)


def squareform(original: Original, X: Any, force: Any = "no", checks: bool = True) -> Any:
    array = _array(X)
    _require(array.size >= LEAST_WORK, "the input is too small to gain")
    return condensed.squareform(array, force, checks)


def linkage(
    original: Original, y: Any, method: Any = "single", metric: Any = "euclidean", optimal_ordering: bool = False
) -> Floats:
    _require(not optimal_ordering, "it has further arguments")
    array = _array(y).astype(float, copy=False)
    if array.ndim == 1:
        _require(array.size >= max(LEAST_WORK, 1), "the input is too small to gain")
        _require(0 <= array.min() <= array.max() < LARGEST, "the input has NaN, negative or extreme values")
    else:
        _require(not clustering.looks_square(_rows(array)[0]), "the input looks like a square matrix")
        _scipy_parameters(metric, {}, array)
    tree, tied = clustering.linkage_and_ties(array, method, metric if array.ndim == 2 else None)
    _require(not tied, "ties allow several answers")
    return tree


def pairwise_distances(
    original: Original, X: Any, Y: Any = None, metric: Any = "euclidean", *, n_jobs: int | None = None, **params: Any
) -> Array:
    """For the other metrics, the original calls SciPy's functions, which are taken over in turn."""
    _require(metric in (*SKLEARN_NORMS, "cosine"), "it hands this metric on, or has its own meaning for it")
    _require(not params and n_jobs != 0, "it has further arguments")
    x, y = _rows(X, Y)
    single = x.dtype == y.dtype == np.float32
    if VECTORS[metric].geometry == Norm(1):  # theirs is float64, unless it is put together from several jobs
        _require(not single or n_jobs in (None, 1), "the result's type depends on n_jobs")
        single = False
    return _defined(matrices.cdist(x, y, metric, dtype=np.float32 if single else None), metric)


def silhouette_samples(original: Original, X: Any, labels: Any, *, metric: Any = "euclidean", **params: Any) -> Array:
    x = _sparse_rows(X) if is_sparse(X) and metric in (*SKLEARN_NORMS, "cosine") else _rows(X)[0]
    if metric not in SKLEARN_NORMS:
        params = _scipy_parameters(metric, params, x)
        _require(not VECTORS[metric].statistic and metric != "russellrao", "the metric has a meaning of their own")
    _require(not params or metric not in (*SKLEARN_NORMS, "cosine"), "it has further arguments")
    single = x.dtype == np.float32 and metric in ("euclidean", "l2", "cosine")
    return totals.silhouette(x, np.asarray(labels), metric=metric, **params).astype(np.float32 if single else float)


def _search_arguments(reduction: Any, X: Any, Y: Any, metric: Any, options: Params) -> Params:
    usual = options.get("strategy") in (None, "auto", "parallel_on_X", "parallel_on_Y") and not options.get(
        "chunk_size"
    )
    _require(usual and reduction.is_usable_for(X, Y, metric), "it has further arguments")
    _require(set(options) <= {"strategy", "chunk_size", "metric_kwargs"}, "it has further arguments")
    _rows(X, Y)
    params = _parameters(metric, SEARCH_METRICS, options.get("metric_kwargs") or {})
    _require(params.get("p", 2) < math.inf, "p is high enough to overflow")
    return {"metric": metric, **params}


def _close(lower: Floats, higher: Floats | float) -> Mask:
    return np.asarray(lower >= higher * (1 - CLOSE))


def nearest(
    original: Original,
    reduction: Any,
    X: Any,
    Y: Any,
    k: int,
    metric: Any = "euclidean",
    *,
    return_distance: bool = False,
    **options: Any,
) -> Any:
    """The original settles the queries whose neighbours tie, as it has an order of its own for those."""
    arguments = _search_arguments(reduction, X, Y, metric, options)
    _require(k <= len(Y), "k is more than the rows")
    indices, distances = search.topk(X, Y, k=k + 1, **arguments)
    tied = _close(distances[:, :-1], distances[:, 1:]).any(axis=1)
    _require(not tied.all(), "every query has tied neighbours")
    indices, distances = indices[:, :k].astype(np.intp), distances[:, :k].copy()
    if tied.any():
        distances[tied], indices[tied] = original(reduction, X[tied], Y, k, metric, return_distance=True, **options)
    return (distances, indices) if return_distance else indices


def within_radius(
    original: Original,
    reduction: Any,
    X: Any,
    Y: Any,
    radius: float,
    metric: Any = "euclidean",
    *,
    return_distance: bool = False,
    sort_results: bool = False,
    **options: Any,
) -> Any:
    """The original settles the queries that have a neighbour on the boundary, or sorted ones that tie."""
    arguments = _search_arguments(reduction, X, Y, metric, options)
    _require(return_distance or not sort_results, "it has further arguments")
    found = search.pairs(X, Y, max_distance=radius * (1 + CLOSE), **arguments)
    i, j, distance = found.i, found.j.astype(np.intp), found.distance
    doubtful = _close(distance, radius)
    if sort_results:
        order = np.lexsort((distance, i))
        j, distance, doubtful = j[order], distance[order], doubtful[order]
        doubtful[1:] |= (i[1:] == i[:-1]) & _close(distance[:-1], distance[1:])
    cuts = np.searchsorted(i, np.arange(1, len(X)))
    distances, indices = (np.fromiter(np.split(values, cuts), object, len(X)) for values in (distance, j))
    if len(rows := np.unique(i[doubtful])):
        options |= {"return_distance": True, "sort_results": sort_results}
        distances[rows], indices[rows] = original(reduction, X[rows], Y, radius, metric, **options)
    return (distances, indices) if return_distance else indices


REDUCTIONS = "sklearn.metrics._pairwise_distances_reduction._dispatcher"

STAND_INS: StandIns = {
    ("scipy.spatial.distance", "cdist"): cdist,
    ("scipy.spatial.distance", "pdist"): pdist,
    ("scipy.spatial.distance", "squareform"): squareform,
    ("scipy.cluster.hierarchy", "linkage"): linkage,
    ("sklearn.metrics.pairwise", "pairwise_distances"): pairwise_distances,
    ("sklearn.metrics.cluster._unsupervised", "silhouette_samples"): silhouette_samples,
    (REDUCTIONS, "ArgKmin.compute"): nearest,
    (REDUCTIONS, "RadiusNeighbors.compute"): within_radius,
}
