"""Checks a bulk call's arguments. Every bulk call starts here, and so do the rows that an Index gets later."""

from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.machine import worker_count
from .._base.metrics import Metric
from .._base.types import Params
from .._rows.float_mode import standard_floats
from .._rows.foreign import Names, as_array, check_names, row_names, without_gaps
from .._rows.inputs import aligned, as_rows, promoted
from .._rows.rows import Rows
from .comparison import Comparison
from .keywords import unexpected
from .plain import compare_by_formula, compare_by_function, function_rows


@standard_floats
def compare(
    X: Any, Y: Any, metric: Any, params: Params, workers: int | None, names: tuple[str, str] = ("X", "Y")
) -> Comparison:
    """Checks a bulk call's arguments. Y is None for a collection against itself."""
    return runnable(checked(X, Y, metric, params, workers, names), names)


def checked(X: Any, Y: Any, metric: Any, params: Params, workers: int | None, names: tuple[str, str]) -> Comparison:
    """As `compare`, but it holds for rows of any type of number, and must yet be made `runnable`."""
    transform = None
    if hasattr(metric, "_as_metric"):
        metric, own, transform = metric._as_metric(worker_count(workers))
        params = {**params, **own}
        if transform is not None:
            X, Y = transform(X), None if Y is None else transform(Y)
    if metric is not None and not isinstance(metric, str):
        return compare_by_function(X, Y, metric, params, worker_count(workers), names)

    x = as_rows(X, names[0], metric, Y)
    y = None if Y is None else promoted(as_rows(Y, names[1], metric, x), x)
    if y is not None:
        x = aligned(x, y)
    found = _checked_metric(x, metric, params)
    x = x._normalized(params.get("normalize"))._admitted(found, names[0])
    if y is not None:
        y = y._normalized(params.get("normalize"))._admitted(found, names[1])
    params = {key: _parameter(value, key, x._names or getattr(y, "_names", None)) for key, value in params.items()}
    params = x._completed(y, found, params)
    return Comparison(x, x if y is None else y, found, params, worker_count(workers), transform)


def admit(comparison: Comparison, value: Any, name: str) -> Rows:
    """More of the user's rows, checked as `checked` would, and aligned with the comparison's y."""
    y, metric = comparison.y, comparison.metric
    if not comparison.has_kernel:
        return aligned(function_rows(value, name, beside=y, **comparison.params["input"]), y)
    rows = as_rows(value if comparison.transform is None else comparison.transform(value), name, metric.name, y)
    if type(rows) is not type(y):
        y = promoted(y, rows)
        if (meant := _checked_metric(y, metric.name, comparison.params).name) != metric.name:
            raise bad_value(f"for these rows {metric.name} is {meant}: make the index with ", Argument("metric", meant))
    return aligned(rows, y)._normalized(comparison.params.get("normalize"))._admitted(metric, name)


def runnable(comparison: Comparison, names: tuple[str, str]) -> Comparison:
    """Takes the plain path where no kernel reads the rows."""
    rare = comparison.has_kernel and comparison.x._rare(comparison.y, comparison.metric, comparison.params)
    return compare_by_formula(comparison, names) if rare else comparison


def _checked_metric(x: Rows, metric: str | None, params: Params) -> Metric:
    found = x._metric(x._default_metric if metric is None else metric)
    for key in params:
        if key not in found.parameters:
            takes = " and ".join(found.parameters) or "no parameters"
            raise unexpected(key, found.parameters, f"{found.name} on {x._kind} takes {takes}")
    return found


def _parameter(value: Any, key: str, columns: Names) -> Any:
    """Another package's array, such as weights in a pandas column, as NumPy's."""
    if value is None or type(value) is np.ndarray or np.isscalar(value) or isinstance(value, list | tuple):
        return value
    check_names(row_names(value), columns)
    return without_gaps(as_array(value, key), key)
