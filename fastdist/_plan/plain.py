"""The one plain path, for what no kernel reads: functions as metrics, long doubles, and labels for hamming."""

from collections.abc import Callable, Iterator, Set
from functools import partial
from typing import Any, cast

import numpy as np

from .._base.metrics import VECTORS, Metric
from .._base.types import Array, Params, Progress
from .._native.engine.core import Request
from .._native.vectors.parameters import checked_power, checked_weights
from .._rows.bits import Bits
from .._rows.foreign import as_column, first_present, is_code
from .._rows.inputs import aligned, as_rows, suggests_strings
from .._rows.objects import Objects
from .._rows.sets import Sets
from .._rows.sparse_formats import is_sparse
from .._rows.strings import Strings
from .._rows.vector_measures import is_long
from .._rows.vectors import Vectors, as_floats
from .comparison import Comparison

Formula = Callable[..., Any]  # of one row, an array of rows and the metric's parameters


def minkowski(u: Array, v: Array, w: Any = None, p: float = 2) -> Any:
    gaps = np.abs(u - v)
    if w is not None:
        gaps = np.where(w > 0, gaps, 0) if p == np.inf else gaps * w ** (1 / np.asarray(p, gaps.dtype))
    largest = gaps.max(-1, initial=0)
    if p == np.inf:
        return largest
    scale = np.where((largest > 0) & (largest < np.inf), np.ldexp(np.ones_like(largest), np.frexp(largest)[1] - 1), 1)
    if p > 64:
        scale = np.where((largest > 0) & (largest < np.inf), largest, 1)
    return scale * ((gaps / scale[..., None]) ** p).sum(-1) ** (1 / np.asarray(p, gaps.dtype))


def _sum(terms: Array, w: Any) -> Any:
    return (terms if w is None else terms * w).sum(-1)


def _canberra(u: Array, v: Array, w: Any = None) -> Any:
    sizes = np.abs(u) + np.abs(v)
    return _sum(np.abs(u - v) / np.where(sizes == 0, 1, sizes), w)


FORMULAS: dict[str, Formula] = {
    "minkowski": minkowski,
    "euclidean": minkowski,
    "chebyshev": partial(minkowski, p=np.inf),
    "cityblock": lambda u, v, w=None: _sum(np.abs(u - v), w),
    "sqeuclidean": lambda u, v, w=None: _sum(np.abs(u - v) ** 2, w),
    "braycurtis": lambda u, v, w=None: _sum(np.abs(u - v), w) / _sum(np.abs(u + v), w),
    "canberra": _canberra,
    "hamming": lambda u, v, w=None: _sum(u != v, w) / _sum(np.ones(u.shape[-1]), w),
}


def checked(params: Params, columns: int) -> Params:
    """`w` and `p` by the kernels' rules, with long double weights kept."""
    params = {key: value for key, value in params.items() if value is not None}
    if "w" in params:
        weights = checked_weights(params["w"], columns)
        params["w"] = params["w"] if is_long(params["w"]) else weights
    if "p" in params:
        params["p"] = checked_power(params["p"])
    return params


class PlainComparison(Comparison):
    """Works row by row in Python. `params` holds the `formula`, with its parameters bound, the `dtype` of the
    result, and for a function how `function_rows` prepares its `input`."""

    __slots__ = ()

    has_kernel = False

    @property
    def dtype(self) -> type[np.generic]:
        result: type[np.generic] = self.params["dtype"]
        return result

    def _arrays(self) -> tuple[Array, Array]:
        return cast(Vectors | Objects, self.x).gathered(), cast(Vectors | Objects, self.y).gathered()

    def _each_row(self, triangle: bool, progress: Progress) -> Iterator[tuple[int, int, Array]]:
        """i, j and the distances of row i to the rows from j on."""
        x, y = self._arrays()
        for i, row in enumerate(x):
            j = i + 1 if triangle else 0
            yield i, j, self.params["formula"](row, y[j:])
            if progress is not None:
                progress((i + 1) / len(x))

    def fill(self, out: Array, similarity: bool, progress: Progress) -> None:
        flat, start = np.asarray(out).reshape(-1), 0
        for _, _, values in self._each_row(out.ndim == 1, progress):
            flat[start : start + len(values)] = 1 - values if similarity else values
            start += len(values)

    def paired(self, progress: Progress) -> Array:
        x, y = self._arrays()
        return np.array([self.params["formula"](u, y[i : i + 1])[0] for i, u in enumerate(x)], self.dtype)

    def search(self, request: Request, progress: Progress) -> None:
        for i, j, values in self._each_row(request.triangle, progress):
            request.offer_row(i, j, np.ascontiguousarray(values, float))
            if request.sink.full:
                return


def _by_formula(metric: Metric, params: Params, u: Array, rows: Array) -> Any:
    if metric.reads != "labels":
        u = u.astype(np.longdouble)
    with np.errstate(all="ignore"):
        return FORMULAS[metric.name](u, rows, **params)


def _by_function(function: Formula, params: Params, u: Array, rows: Array) -> Array:
    values = np.empty(len(rows))
    for j, v in enumerate(rows):
        values[j] = np.nan if u is None or v is None else function(u, v, **params)
    return values


class Widened(Comparison):
    """Runs a kernel, and gives its result as long doubles."""

    __slots__ = ()

    @property
    def dtype(self) -> type[np.generic]:
        return np.longdouble

    def fill(self, out: Array, similarity: bool, progress: Progress) -> None:
        values = np.empty(out.shape)
        super().fill(values, similarity, progress)
        out[...] = values


def compare_by_formula(comparison: Comparison, names: tuple[str, str]) -> Comparison:
    """For vectors of a rare type."""
    x, y, metric = cast(Vectors, comparison.x), cast(Vectors, comparison.y), comparison.metric
    long = any(map(is_long, (x.array, y.array, comparison.params.get("w"))))
    if metric.name in FORMULAS:
        formula = partial(_by_formula, metric, checked(comparison.params, x.columns))
        params = {"formula": formula, "dtype": np.longdouble if long else np.float64}
        return PlainComparison(x, y, metric, params, comparison.workers)
    converted = [Vectors(as_floats(rows.array, name)) for rows, name in zip((x, y), names, strict=True)]
    kind = Widened if long and metric.reads != "numbers" else Comparison
    return kind(converted[0], converted[1], metric, comparison.params, comparison.workers)


def function_rows(
    value: Any, name: str, beside: Any = None, dtype: Any = None, normalize: object = None
) -> Vectors | Objects:
    """The rows as a function gets them."""
    if isinstance(value, Objects):
        return value
    if isinstance(value, Strings | Bits | Sets):
        return Objects.of(value._normalized(normalize))
    if (items := as_column(value)) is not None:
        first = first_present(items)
        if isinstance(first, Set):
            return Objects.of(Sets.from_iterables(items))
        if isinstance(first, str) or is_code(first) or (first is None and suggests_strings(beside)):
            return function_rows(as_rows(items, name, beside=beside), name, normalize=normalize)
    if is_sparse(value):
        raise TypeError("a function as the metric needs dense rows: for sparse rows, name a metric")
    rows = value if isinstance(value, Vectors) else Vectors.of(value, name)
    return Vectors(rows.gathered() if dtype is None else rows.gathered().astype(dtype), None, rows._names)


def compare_by_function(
    X: Any, Y: Any, function: Any, params: Params, workers: int, names: tuple[str, str]
) -> Comparison:
    """As in SciPy, a function that bears a metric's name gets that metric's input type and defaults."""
    if not callable(function):
        raise TypeError(f"metric must be a name or a function, not {type(function).__name__}")
    normalize = params.get("normalize")
    x = function_rows(X, names[0], Y, normalize=normalize)
    y = None if Y is None else aligned(function_rows(Y, names[1], x, normalize=normalize), x)
    how: Params = {}
    if x._kind == "strings":
        how["normalize"], params = normalize, {key: params[key] for key in params if key != "normalize"}
    namesake = VECTORS.get(getattr(function, "__name__", ""))
    if namesake is not None and isinstance(x, Vectors):
        takes_floats = namesake.reads == "labels" or namesake is VECTORS["jaccard"]  # SciPy's one exception
        how["dtype"] = float if namesake.reads == "numbers" or (takes_floats and x.array.dtype != bool) else bool
        x = cast(Vectors, function_rows(X, names[0], **how))
        y = None if y is None else function_rows(Y, names[1], **how)
        params = {**params, **x._completed(cast(Vectors | None, y), namesake, params)}
        if namesake.reads == "labels":
            params.setdefault("w", np.ones(x.columns))
    plain = {"formula": partial(_by_function, function, params), "dtype": np.float64, "input": how}
    return PlainComparison(x, x if y is None else y, Metric("the given function"), plain, workers)
