"""Calls that give every distance: cdist, pdist, paired and similarity."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_value
from .._base.machine import require_memory
from .._base.metrics import TABLES, VECTORS
from .._base.progress import Bar
from .._base.types import Array, MetricLike, Progress
from .._native.vectors.float64 import small_matrix, small_paired
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._rows.float_mode import standard_floats
from .._rows.inputs import as_rows


@explained()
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
) -> Array:
    """The distance of each row of XA to each row of XB.

    >>> import fastdist as fd
    >>> fd.cdist([[0, 0], [3, 4]], [[0, 0], [6, 8]])
    array([[ 0., 10.],
           [ 5.,  5.]])
    """
    if dtype is None and workers is None:
        result = small_matrix(XA, XB, False, VECTORS, metric, params, out)
        if result is not None:
            return result
    comparison = compare(XA, _given(XB), metric, params, workers, ("XA", "XB"))
    with Bar(progress, "cdist") as report:
        return _filled(comparison, (len(comparison.x), len(comparison.y)), out, dtype, False, report)


@explained()
def pdist(
    X: Any,
    metric: MetricLike | None = None,
    *,
    out: Array | None = None,
    dtype: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Array:
    """The distance of each row of X to each later row, in SciPy's condensed order.

    >>> import fastdist as fd
    >>> fd.pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    if dtype is None and workers is None:
        result = small_matrix(X, X, True, VECTORS, metric, params, out)
        if result is not None:
            return result
    comparison = compare(X, None, metric, params, workers)
    with Bar(progress, "pdist") as report:
        return _filled(comparison, (math.comb(len(comparison.x), 2),), out, dtype, False, report)


@standard_floats
@explained()
def similarity(
    XA: Any,
    XB: Any = None,
    metric: MetricLike | None = None,
    *,
    out: Array | None = None,
    dtype: Any = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Array:
    """The similarity of each row of XA to each row of XB, or of XA itself.

    `metric` is "pearson", "inner_product", "bhattacharyya" (for the coefficient) or any metric that is one minus a
    similarity, such as cosine, jaccard, tanimoto or dice. By default it is cosine for vectors, jaccard for bits and
    sets, and normalized_levenshtein for strings.

    >>> import fastdist as fd
    >>> fd.similarity([[1, 1, 1, 1, 1], [1, 1, 1, 1, 0]], metric="jaccard")
    array([[1. , 0.8],
           [0.8, 1. ]])
    """
    if metric is None:
        XA = as_rows(XA, "XA", beside=XB)
        metric = XA._default_similarity
    comparison = compare(XA, XB, metric, params, workers, ("XA", "XB"))
    if comparison.metric.similarity is None:
        names = {each.name for each in TABLES[comparison.x._kind].values() if each.similarity}
        raise ValueError(f"{comparison.metric.name} has no similarity; choose from {', '.join(sorted(names))}")
    with Bar(progress, "similarity") as report:
        return _filled(comparison, (len(comparison.x), len(comparison.y)), out, dtype, True, report)


@explained()
def paired(
    XA: Any,
    XB: Any,
    metric: MetricLike | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Array:
    """The distance of row i of XA to row i of XB: the diagonal of `cdist`.

    >>> import fastdist as fd
    >>> fd.paired([[0, 0], [3, 4]], [[0, 1], [0, 0]])
    array([1., 5.])
    """
    if workers is None and (result := small_paired(XA, XB, VECTORS, metric, params)) is not None:
        return result
    return _paired(compare(XA, _given(XB), metric, params, workers, ("XA", "XB")), progress)


@standard_floats
def _paired(comparison: Comparison, progress: bool) -> Array:
    if len(comparison.x) != len(comparison.y):
        raise ValueError(f"paired needs as many rows in XA as in XB, got {len(comparison.x)} and {len(comparison.y)}")
    with Bar(progress, "paired") as report:
        return comparison.paired(report).astype(comparison.dtype, copy=False)


def _given(XB: Any) -> Any:
    if XB is None:
        raise ValueError("XB must be a collection of rows, not None")
    return XB


@standard_floats
def _filled(
    comparison: Comparison,
    shape: tuple[int, ...],
    out: Array | None,
    dtype: Any,
    similarities: bool,
    progress: Progress,
) -> Array:
    dtype = result_type(comparison, dtype)
    if out is None:
        advice = "use topk or pairs, which never form the matrix, or write it to a memory map with ", Argument("out")
        require_memory(math.prod(shape) * dtype.itemsize, f"a result of shape {shape}", *advice)
        out = np.empty(shape, dtype)
    else:
        check_out(out, shape, dtype)
        if comparison.x._overlaps(out) or comparison.y._overlaps(out):
            comparison = comparison.between(comparison.x._joined([]), comparison.y._joined([]))
    comparison.fill(out, similarities, progress)
    return out


def result_type(comparison: Comparison, wanted: Any) -> np.dtype[Any]:
    if wanted is None:
        return np.dtype(comparison.dtype)
    dtype: np.dtype[Any] = np.dtype(wanted)
    if dtype in (np.float64, np.float32, comparison.dtype):
        return dtype
    name = comparison.metric.name
    if dtype.kind not in "iu" or not dtype.isnative or not comparison.metric.counts:
        allowed = "float64, float32 or an integer type" if comparison.metric.counts else "float64 or float32"
        raise bad_value(Argument("dtype"), f" for {name} on {comparison.x._kind} must be {allowed}, not {dtype}")
    if comparison.has_missing:
        fault = f"a missing string is at distance NaN, which {dtype} cannot hold: drop it, fill it in, or leave out "
        raise bad_value(fault, Argument("dtype"))
    largest = comparison.x._largest_count(comparison.y, comparison.metric)
    if largest > np.iinfo(dtype).max:
        raise ValueError(f"{name} can reach {largest:,.0f} here, which does not fit {dtype}")
    return dtype


def check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != dtype:
        raise bad_value(
            f"out has dtype {out.dtype}, but the result has {dtype}, which ", Argument("dtype"), " can change"
        )
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("out must be C-contiguous, aligned and writable")
