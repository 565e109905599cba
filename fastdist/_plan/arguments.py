"""Checks a bulk call's arguments. Every bulk call starts here."""

import operator
from typing import Any

from .._base.machine import MOST_WORKERS
from .._base.metrics import Metric
from .._base.types import Params
from .._rows.inputs import aligned, as_rows, promoted
from .._rows.rows import Rows
from .comparison import Comparison
from .plain import compare_by_formula, compare_by_function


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
        return compare_by_formula(comparison, names)
    return comparison


def admit(comparison: Comparison, value: Any, name: str) -> Rows:
    """More of the user's rows, checked for this metric."""
    rows = as_rows(value if comparison.transform is None else comparison.transform(value), name, (comparison.y,))
    y = promoted(comparison.y, rows)
    if y is not comparison.y:
        _checked_metric(y, comparison.metric.name, comparison.params)
    rows = promoted(rows, y)
    aligned(rows, y)._check(comparison.metric, name)
    return rows


def _checked_metric(x: Rows, metric: str | None, params: Params) -> Metric:
    found = x._metric(x._default_metric if metric is None else metric)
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
