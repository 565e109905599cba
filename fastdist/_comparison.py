"""Two collections and a metric, checked and ready to run. Every bulk call starts here."""

import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from . import _methods
from ._inputs import aligned, as_rows, promoted
from ._machine import MOST_WORKERS
from ._metrics import Metric, look_up
from ._native import scan, sinks
from ._native.engine import Measure
from ._rows import Rows
from ._types import Array, Params, Progress


class Comparison:
    """The rows of x against those of y, which may be the same object."""

    __slots__ = ("metric", "params", "prepared", "transform", "workers", "x", "y")

    has_kernel = True

    def __init__(
        self,
        x: Rows,
        y: Rows,
        metric: Metric,
        params: Params,
        workers: int,
        transform: Callable[[Any], Any] | None = None,
        prepared: dict[Any, Any] | None = None,
    ) -> None:
        self.x, self.y, self.metric, self.params, self.workers = x, y, metric, params, workers
        self.transform = transform  # a fitted model's, already applied to x and y
        self.prepared = prepared  # in an Index, what search methods have built from y

    def between(self, x: Rows, y: Rows, prepared: dict[Any, Any] | None = None) -> Self:
        """The same metric on other rows, which are aligned already."""
        return type(self)(x, y, self.metric, self.params, self.workers, self.transform, prepared)

    def admit(self, value: Any, name: str) -> Rows:
        """More of the user's rows, checked for this metric."""
        rows = as_rows(value if self.transform is None else self.transform(value), name, (self.y,))
        y = promoted(self.y, rows)
        if y is not self.y:
            _checked_metric(y, self.metric.name, self.params)
        rows = promoted(rows, y)
        aligned(rows, y)._check(self.metric, name)
        return rows

    @property
    def symmetric(self) -> bool:
        return self.metric.name != "kl" and not self.params.get("alpha")

    @property
    def largest(self) -> float:
        return self.x._largest(self.y, self.metric)

    @property
    def dtype(self) -> type[np.generic]:
        """The default type of a matrix."""
        return np.int32 if self.metric.counts else np.float64

    def measure(self, similarity: bool = False, single: bool = False, swapped: bool = False) -> Measure:
        x, y = (self.y, self.x) if swapped else (self.x, self.y)
        return x._measure(y, self.metric, self.params, similarity, single)

    def better_swapped(self) -> bool:
        return scan.better_swapped(len(self.x), len(self.y)) and self.symmetric

    def fill(self, out: Array, similarity: bool, progress: Progress) -> None:
        """Fills a matrix, or a condensed one if `out` is 1-D."""
        swapped = self.better_swapped()
        measure = self.measure(similarity, out.dtype == np.float32, swapped)
        scan.scan(measure, sinks.Matrix(out, len(self.x), swapped), self.workers, progress)

    def paired(self, progress: Progress) -> Array:
        return scan.paired(self.measure(), self.workers, progress)

    def plan(self, sink: sinks.Search) -> _methods.Plan:
        """The cheapest way to give the sink its pairs."""
        return _methods.cheapest(self, sink)


def compare(
    X: Any, Y: Any, metric: Any, params: Params, workers: int | None, names: tuple[str, str] = ("X", "Y")
) -> Comparison:
    """Checks a bulk call's arguments. Y is None for a collection against itself."""
    transform = None
    if hasattr(metric, "_as_metric"):
        metric, own, transform = metric._as_metric(worker_count(workers))
        params = {**params, **own}
        if transform is not None:
            X, Y = transform(X), None if Y is None else transform(Y)
    if metric is not None and not isinstance(metric, str):
        from ._plain import compare_by_function

        return compare_by_function(X, Y, metric, params, worker_count(workers), names)

    x = as_rows(X, names[0], (metric, Y))
    y = None if Y is None else promoted(as_rows(Y, names[1], (x,)), x)
    if y is not None:
        x = aligned(x, y)
    found = _checked_metric(x, metric, params)
    x._check(found, names[0])
    if y is not None:
        y._check(found, names[1])
    params = x._completed(y, found, params)
    comparison = Comparison(x, x if y is None else y, found, params, worker_count(workers), transform)
    if x._rare(comparison.y, found, params):
        from ._plain import compare_by_formula

        return compare_by_formula(comparison, names)
    return comparison


def _checked_metric(x: Rows, metric: str | None, params: Params) -> Metric:
    found = look_up(x._metrics, x._kind, x._default_metric if metric is None else metric)
    for key in params:
        if key not in found.parameters:
            takes = " and ".join(found.parameters) or "no parameters"
            raise TypeError(f"unexpected keyword argument {key!r}: {found.name} on {x._kind} takes {takes}")
    return found


def worker_count(workers: int | None) -> int:
    """0 stands for the default, which -1 also asks for, as in SciPy."""
    if workers is None or operator.index(workers) == -1:
        return 0
    if workers < 1:
        raise ValueError(f"workers must be at least 1, or None for all cores, not {workers}")
    return min(workers, MOST_WORKERS)
