"""linkage, spanning_tree and farthest. Each loads its kernels when it is first called."""

from __future__ import annotations

import math
import operator
import warnings
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.machine import require_memory, worker_count
from .._base.progress import Bar
from .._base.types import Array, Floats, Indices, MetricLike
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.connected import check_connected
from .._rows.float_mode import standard_floats
from .._rows.foreign import as_array, as_items
from .._rows.sparse_formats import is_sparse
from .._rows.vectors import as_floats
from .matrices import pdist
from .search import Pairs

Method = Literal["single", "complete", "average", "weighted", "ward", "centroid", "median"]
METHODS = get_args(Method)


@standard_floats
@explained()
def linkage(
    X: Any,
    method: Method = "single",
    metric: MetricLike | None = None,
    optimal_ordering: bool = False,
    *,
    dtype: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Floats:
    """Hierarchical clustering, as SciPy's `linkage`: each row of the result has two clusters, their distance and the
    size of their union, which is cluster number `len(X)` + that row.

    `X` is rows of any kind, or a condensed matrix, which is left as it is.
    `method` is single, complete, average or weighted; or, for Euclidean distances, ward, centroid or median.
    From rows, single and those three need no matrix. The others hold one, whose `dtype` is float64 or float32.
    `optimal_ordering` has SciPy flip the branches so that adjacent leaves are close, which is slow.

    >>> import fastdist as fd
    >>> fd.linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    if looks_square(X):
        message = "X looks like a matrix of distances, but is read as rows: pass fd.squareform(X)"
        warnings.warn(message, stacklevel=3)
    if not optimal_ordering:
        return linkage_and_ties(X, method, metric, dtype=dtype, workers=workers, progress=progress, **params)[0]
    try:
        from scipy.cluster.hierarchy import optimal_leaf_ordering
    except ImportError as error:
        raise ImportError("optimal_ordering needs SciPy: pip install scipy") from error
    condensed = _condensed(X)
    pairs = math.comb(len(compare(X, None, metric, params, workers).x), 2) if condensed is None else len(condensed)
    require_memory(56 * pairs, "ordering the leaves", "leave out ", Argument("optimal_ordering"))  # square matrices
    Z = linkage_and_ties(X, method, metric, dtype=dtype, workers=workers, progress=progress, **params)[0]
    if condensed is None:
        condensed = pdist(X, metric, dtype=np.float64, workers=workers, **params)
    return np.asarray(optimal_leaf_ordering(Z, condensed))


@standard_floats
def linkage_and_ties(
    X: Any,
    method: str = "single",
    metric: MetricLike | None = None,
    *,
    dtype: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> tuple[Floats, bool]:
    """Also whether the result is one of several right ones, or would be but for rounding."""
    from .._plan import hierarchy

    if method not in METHODS:
        hint = "; the metric comes after it" if isinstance(method, str) else ""
        raise bad_value(Argument("method", method), f" is unknown: choose from {', '.join(METHODS)}{hint}")
    if (dtype := np.dtype(dtype)) not in (np.float64, np.float32):
        raise bad_value(Argument("dtype"), f" must be float64 or float32, not {dtype}")
    with Bar(progress, "linkage") as report:
        if (condensed := _condensed(X)) is not None:
            if params:
                raise bad_call("a condensed matrix is measured already, and takes no ", Argument(next(iter(params))))
            return hierarchy.of_matrix(condensed, _rows_of(condensed), method, dtype, worker_count(workers), report)
        join = _join(X, metric, params, workers, "linkage", 2)
        if method in hierarchy.EUCLIDEAN and join.metric.name != "euclidean":
            fault = f" needs Euclidean distances, not {join.metric.name}: for others, use "
            raise bad_value(Argument("method", method), fault, Argument("method", "average"))
        return hierarchy.of_rows(join, method, dtype, report)


@standard_floats
@explained()
def spanning_tree(
    X: Any,
    *,
    metric: MetricLike | None = None,
    min_samples: int = 1,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Pairs:
    """The `len(X) - 1` pairs that connect all rows with the least total distance, in linear memory.

    With `min_samples` above 1, distance means mutual reachability, as in scikit-learn's HDBSCAN: no less than either
    row's distance to its `min_samples`-th nearest, itself included. Ties go to the lesser plain distance, and then
    to the lower (i, j).

    >>> import fastdist as fd
    >>> tree = fd.spanning_tree([[0], [5], [1]])
    >>> tree.i, tree.j, tree.distance
    (array([0, 1]), array([2, 2]), array([1., 4.]))
    """
    from .._plan.spanning import spanning_edges

    join = _join(X, metric, params, workers, "spanning_tree", 2)
    n = len(join.x)
    with Bar(progress, "spanning_tree") as report:
        i, j, distance = spanning_edges(join, _count("min_samples", min_samples, n), report)
    order = np.argsort(i * n + j)
    return Pairs(i[order], j[order], distance[order], (n, n), True, join)


@standard_floats
@explained()
def farthest(
    X: Any,
    k: int,
    *,
    metric: MetricLike | None = None,
    start: Any = 0,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Indices:
    """The numbers of `k` diverse rows, in the order picked: each is the farthest from its nearest earlier pick.

    This is MaxMin picking, or farthest point sampling. Ties go to the lowest row, and no row is picked twice.
    `start` is the first pick, or a list of the first few, which count towards k.

    >>> import fastdist as fd
    >>> fd.farthest([[0], [1], [6], [10]], 3)
    array([0, 3, 2])
    """
    from .._plan.maxmin import maxmin

    join = _join(X, metric, params, workers, "farthest", 1)
    k = _count("k", k, len(join.x))
    with Bar(progress, "farthest") as report:
        return maxmin(join, _first_picks(start, k, len(join.x)), k, report)


def looks_square(X: Any) -> bool:
    """Whether X seems to be a full matrix of distances."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or len(X) != X.shape[1] or X.dtype.kind not in "iuf" or len(X) < 2:
        return False
    return bool(np.allclose(np.diagonal(X), 0) and X.min() >= 0 and np.allclose(X, X.T))


def _join(X: Any, metric: Any, params: dict[str, Any], workers: int | None, call: str, least: int) -> Comparison:
    join = compare(X, None, metric, params, workers)
    if len(join.x) < least:
        raise ValueError(f"{call} needs at least {least} row{'s' * (least > 1)}, and X has {len(join.x)}")
    check_connected(join, call)
    return join


def _condensed(X: Any) -> Array | None:
    """X, if it is a flat collection of numbers."""
    if isinstance(X, list | tuple):
        flat = all(issubclass(kind, Real) for kind in set(map(type, X)))
    else:
        flat = len(X.shape) == 1 and not is_sparse(X) if hasattr(X, "shape") else hasattr(X, "null_count")  # Arrow
        flat = flat and all(isinstance(item, Real) for item in as_items(X[:1])) and as_array(X, "X").dtype.kind != "O"
    if not flat:
        return None
    array = as_array(X, "X")
    return array if array.dtype.kind in "biuf" else as_floats(array, "X")


def _rows_of(condensed: Array) -> int:
    n = (1 + math.isqrt(1 + 8 * len(condensed))) // 2
    if n < 2:
        raise ValueError("linkage needs at least 2 rows, and X is empty")
    if math.comb(n, 2) != len(condensed):
        raise ValueError(
            f"a flat X is a condensed matrix, but no number of rows has {len(condensed):,} pairs. "
            "For rows of one value each, pass X.reshape(-1, 1)"
        )
    return n


def _count(name: str, value: int, rows: int) -> int:
    if not hasattr(value, "__index__"):
        raise bad_call(Argument(name), f" must be a whole number, not {value!r}")
    if not 1 <= operator.index(value) <= rows:
        raise bad_value(Argument(name), f" must be from 1 to the number of rows, {rows:,}, not {value}")
    return operator.index(value)


def _first_picks(start: Any, k: int, rows: int) -> Indices:
    picks, name = np.atleast_1d(as_array(start, "start")), Argument("start")
    if picks.ndim != 1 or picks.dtype.kind not in "iu" or not len(picks):
        raise bad_call(name, f" must be a row's number or a list of them, not {start!r:.80}")
    if len(outside := picks[(picks < 0) | (picks >= rows)]):
        raise bad_value(name, f" has {outside[0]}, but the rows are numbered from 0 to {rows - 1:,}")
    if len(np.unique(picks)) < len(picks):
        raise bad_value(name, " has a row more than once")
    if len(picks) > k:
        raise bad_value(name, f" has {len(picks):,} rows, which count towards ", Argument("k", k))
    return picks.astype(np.int64)
