"""`cdist`, `topk`, `pairs` and `dedup` for Dask arrays, with exactly the answers of the local functions."""

from __future__ import annotations

import copy
import math
import operator
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np

from ._api.dedup import Duplicates, check_dedup, check_within, visiting_order
from ._api.matrices import check_out, result_type
from ._api.search import Pairs, topk_limit
from ._base.docstrings import explained
from ._base.errors import Argument, bad_call
from ._base.extras import needs
from ._base.machine import worker_count
from ._base.metrics import VECTORS, look_up
from ._base.progress import Bar
from ._base.types import Array, Indices, MetricLike, Params
from ._plan.arguments import compare
from ._plan.comparison import Comparison
from ._plan.threshold import NONE, threshold
from ._rows.float_mode import standard_floats
from ._rows.rows import Rows
from ._rows.vectors import lacks_statistics, statistics
from ._stats.mahalanobis import Mahalanobis

with needs("dask", "fastdist.dask"):
    import dask
    import dask.array as da
    import distributed
    from dask.system import CPU_COUNT

from ._cluster import plans, tasks
from ._cluster.chunks import Bits, Chunked, Stream, as_dask_array
from ._cluster.graph import Graph

__all__ = ["Bits", "cdist", "dedup", "pairs", "topk"]

BLOCK_SIDE = 4096  # a square block of a matrix is then 128 MiB, as Dask advises
CHAINS_PER_THREAD = 4
MOST_CHAINS = 256  # the cells of as many chunks are about all that a scheduler takes in its stride

_CHUNKED = "Rows: a Dask array or frame, `fastdist.dask.Bits`, or vectors or bits in memory."
ON_DASK = {
    "X": _CHUNKED,
    "XA": _CHUNKED,
    "priority": "A number or a date for each row. The highest is visited first, and so kept.",
    "against": "Rows that count as kept and as coming first.",
    "workers": "The threads for each task. By default one, as Dask runs a task on each core. -1 is all its machine's.",
    "lazy": "Whether to return Dask arrays, and compute nothing yet.",
}


@explained(**ON_DASK)
def cdist(
    XA: Any,
    XB: Any,
    metric: MetricLike | None = None,
    *,
    out: Array | None = None,
    dtype: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Any:
    """As `fastdist.cdist`, but a lazy Dask array. Given `out`, it fills that instead, a few blocks at a time.

    >>> import dask.array as da
    >>> import fastdist.dask as fdd
    >>> X = da.from_array([[0, 0], [3, 4]], chunks=1)
    >>> fdd.cdist(X, X).max(axis=1).compute()
    array([5., 5.])
    """
    x, y = Chunked.of(XA, "XA"), Chunked.of(XB, "XB")
    comparison, job = _checked(x, y, metric, params, workers)
    dtype = result_type(comparison, dtype)
    x = x.at_most(max(BLOCK_SIDE, BLOCK_SIDE**2 // max(*y.sizes, 1)))
    y = y.at_most(max(BLOCK_SIDE, BLOCK_SIDE**2 // max(*x.sizes, 1)))
    constants = {"forms": [x.form, y.form], "job": job, "result_type": dtype}
    options = {"concatenate": True, "align_arrays": False, "meta": np.empty((0, 0), dtype)}
    matrix = da.blockwise(tasks.matrix, "ij", x.array, "ik", y.array, "jl", **options, **constants)
    if out is None:
        return matrix
    check_out(out, matrix.shape, dtype)
    with Bar(progress, "cdist") as report:
        # Workers cannot write to this process's memory, so blocks come here, as many at once as keep them busy.
        places, blocks, step = da.core.slices_from_chunks(matrix.chunks), matrix.to_delayed().ravel(), _threads()
        for start in range(0, len(places), step):
            for place, block in zip(places[start:], dask.compute(*blocks[start : start + step]), strict=False):
                out[place] = block
            if report:
                report((start + step) / len(places))
    return out


@explained(**ON_DASK)
def topk(
    X: Any,
    Y: Any = None,
    *,
    k: int,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    lazy: bool = False,
    **params: Any,
) -> tuple[Any, Any]:
    """As `fastdist.topk`: the indices and the distances.

    >>> import dask.array as da
    >>> import fastdist.dask as fdd
    >>> fdd.topk(da.from_array([[0], [5], [6]], chunks=2), k=1)[0].ravel()
    array([1, 2, 1])
    """
    x, y = Chunked.of(X, "X"), None if Y is None else Chunked.of(Y, "Y")
    comparison, job = _checked(x, y, metric, params, workers)
    job = job._replace(limit=topk_limit(comparison, k, max_distance, min_similarity))
    x, y, chains = _shared_out(x, y)
    graph, shape = Graph(x, y), {"k": operator.index(k), "missing": (y or x).rows}
    keys = plans.topk_within(graph, job, **shape) if y is None else plans.topk_among(graph, job, chains, **shape)
    arrays = graph.arrays(keys, (x.sizes, (shape["k"],)), np.int64, np.float64)
    indices, distances = arrays if lazy else _computed(arrays, progress, "topk")
    return indices, distances


@explained(**ON_DASK)
def pairs(
    X: Any,
    Y: Any = None,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    lazy: bool = False,
    **params: Any,
) -> Any:
    """As `fastdist.pairs`. If `lazy`, the result is the three arrays `i, j, distance`, whose length is unknown.

    >>> import dask.array as da
    >>> import fastdist.dask as fdd
    >>> found = fdd.pairs(da.from_array([[0], [5], [6]], chunks=2), max_distance=1)
    >>> found.i, found.j
    (array([1]), array([2]))
    """
    x, y = Chunked.of(X, "X"), None if Y is None else Chunked.of(Y, "Y")
    comparison, job = _checked(x, y, metric, params, workers)
    job = job._replace(limit=threshold(comparison, max_distance, min_similarity))
    x, y, chains = _shared_out(x, y, triangle=y is None)
    graph, mirrored = Graph(x, y), y is None and comparison.symmetric
    keys = plans.pairs(graph, job, chains, mirrored)
    arrays = graph.arrays(keys, ((math.nan,) * len(keys),), np.int64, np.int64, np.float64)
    if lazy:
        return tuple(arrays)
    i, j, distance = _computed(arrays, progress, "pairs")
    return Pairs(i, j, distance, (x.rows, (y or x).rows), y is None, comparison)


@explained(**ON_DASK)
def dedup(
    X: Any,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    priority: Any = None,
    against: Any = None,
    within: bool = True,
    method: Literal["greedy", "components"] = "greedy",
    workers: int | None = None,
    progress: bool = False,
    lazy: bool = False,
    **params: Any,
) -> Any:
    """As `fastdist.dedup`. If `lazy`, the result is the three arrays `keep, representative, distance`.

    >>> import dask.array as da
    >>> import fastdist.dask as fdd
    >>> fdd.dedup(da.from_array([[0], [5], [6]], chunks=2), max_distance=1).keep
    array([ True,  True, False])
    """
    x, y = Chunked.of(X, "X"), None if against is None else Chunked.of(against, "against")
    comparison, job = _checked(x, y, metric, params, workers)
    check_within(within, against)
    job = job._replace(limit=check_dedup(comparison, method, max_distance, min_similarity, within))
    n, m = x.rows, 0 if y is None else y.rows
    if isinstance(priority, str):
        raise bad_call("on Dask, ", Argument("priority"), f" takes a number for each row, not {priority!r}")
    order = None if priority is None else visiting_order(priority, n)
    if order is not None:
        x = x._replace(array=as_dask_array(x.array[order], "X"), name="X (in order of priority)")
    x, _, chains = _shared_out(x, None, triangle=within and method == "components")
    graph = Graph(x, y, y_start=-m)
    if not within:
        keys = plans.first_matches(graph, job)
    else:
        keys = plans.greedy(graph, job) if method == "greedy" else plans.components(graph, job, chains)
    representative, distance = graph.arrays(keys, (x.sizes,), np.int64, np.float64)
    representative = representative.map_blocks(_as_users_count, dask.delayed(order), n + m, dtype=np.int64)
    if order is not None:
        places = np.argsort(order)
        representative, distance = representative[places], distance[places]
    if lazy:
        return representative == da.arange(n, chunks=representative.chunks), representative, distance
    return Duplicates(*_computed([representative, distance], progress, "dedup"))


def _as_users_count(numbers: Indices, order: Indices | None, total: int) -> Indices:
    """From places in the order of visits, where the reference comes before 0."""
    return np.where(numbers < 0, numbers + total, numbers if order is None else order[numbers.clip(0)])


@standard_floats
def _checked(
    x: Chunked, y: Chunked | None, metric: Any, params: Params, workers: int | None
) -> tuple[Comparison, tasks.Job]:
    """A comparison of no rows, which has refused any wrong argument before a task starts, and the tasks' job."""
    # Tasks may run long after the call, when the user has changed the model or the parameters.
    metric = metric._frozen() if isinstance(metric, Mahalanobis) else metric
    name = getattr(metric, "__name__", metric)
    if isinstance(name, str) and not isinstance(x.sample, Rows) and (name is metric or name in VECTORS):
        found = look_up("vectors", name)
        if lacks_statistics(found, params):
            arrays = [each.array for each in (x, y) if each is not None]
            compare(x.sample, y and y.sample, None, {}, None)
            params = params | statistics(found, Stream(*arrays), sum(map(len, arrays)), x.array.shape[1])
    comparison = compare(x.sample, y and y.sample, metric, params, workers, (x.name, (y or x).name))
    params = copy.deepcopy(comparison.params if comparison.has_kernel else params)
    return comparison, tasks.Job(metric, params, 1 if workers is None else worker_count(workers) or -1, NONE)


def _client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        return None


def _threads() -> int:
    client = _client()
    return int(CPU_COUNT if client is None else max(sum(client.nthreads().values()), 1))


def _shared_out(x: Chunked, y: Chunked | None, triangle: bool = False) -> tuple[Chunked, Chunked | None, int]:
    """The input in enough chunks to keep all threads busy, and the number of chains.

    Fewer chunks do for a `triangle` of independent cells, and each chunk less saves an indexed search some sorting.
    """
    chains = min(CHAINS_PER_THREAD * _threads(), MOST_CHAINS)
    if y is None or x.rows >= y.rows:
        x = x.at_least(math.isqrt(2 * chains) if triangle else chains)
    else:
        y = y.at_least(chains)
    # A cluster may grow, so the user's chunks count too.
    return x, y, max(chains, len(x.sizes), len((y or x).sizes))


def _computed(arrays: list[Any], progress: bool, label: str) -> Any:
    bar: Any = nullcontext()
    if progress and _client() is not None:
        arrays = dask.persist(*arrays)
        distributed.progress(arrays, notebook=False)
    elif progress:
        from tqdm.dask import TqdmCallback

        bar = TqdmCallback(desc=label)
    with bar:
        return dask.compute(*arrays)
