"""histogram."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_value
from .._base.progress import Bar, part
from .._base.types import Floats, Indices, MetricLike, Progress
from .._plan import duplicates
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._rows.float_mode import standard_floats
from .dedup import check_dedup
from .search import find_topk

MOST_BINS = 10_000  # each takes a dedup


class Histogram(NamedTuple):
    """Of `total` rows, `rows[b]` have their nearest neighbour beyond `thresholds[b - 1]` and within `thresholds[b]`,
    and `dedup` with that as `max_distance` drops `dropped[b]`. That is NaN where it refuses the threshold."""

    thresholds: Floats
    rows: Indices
    dropped: Floats
    total: int


@standard_floats
@explained()
def histogram(
    X: Any,
    *,
    against: Any = None,
    metric: MetricLike | None = None,
    bins: int = 16,
    max_distance: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Histogram:
    """How far each row is from its nearest neighbour, beside what `dedup` would drop: a help in choosing a threshold.

    The neighbours are the rows of `against`, or else the other rows of X. There are about `bins` round thresholds, up
    to `max_distance` if that is given, which is also quicker. The result is a `Histogram`.

    >>> import fastdist as fd
    >>> fd.histogram([[0], [0], [1], [4]])
    Histogram(thresholds=array([0., 1., 2., 3.]), rows=array([2, 1, 0, 1]), dropped=array([1., 2., 2., 2.]), total=4)
    """
    if not 1 <= operator.index(bins) <= MOST_BINS:
        raise bad_value(Argument("bins"), f" must be from 1 to {MOST_BINS:,}, not {bins}")
    comparison = compare(X, against, metric, params, workers, ("X", "against"))
    nearest = find_topk([comparison], against is None, 1, max_distance, None, progress)[1][:, 0]
    ordered = np.sort(nearest[np.isfinite(nearest)])
    if not len(ordered):
        raise ValueError("no row has a near enough neighbour, so there is nothing to draw")
    thresholds = _thresholds(ordered, bins).clip(max=math.inf if max_distance is None else max_distance)
    if against is not None:  # dedup also drops rows for being near one another
        join = comparison.between(comparison.x, comparison.x)
        nearest = np.minimum(nearest, find_topk([join], True, 1, max_distance, None, progress)[1][:, 0])
    dropped = np.zeros(len(thresholds))
    with Bar(progress, "thresholds") as report:
        for place, bound in enumerate(thresholds.tolist()):
            shown = part(report, place / len(dropped), (place + 1) / len(dropped))
            dropped[place] = _dropped(comparison, against is not None, np.flatnonzero(nearest <= bound), bound, shown)
    rows = np.diff(np.searchsorted(ordered, thresholds, side="right"), prepend=0)
    return Histogram(thresholds, rows, dropped, len(nearest))


def _thresholds(ordered: Floats, bins: int) -> Floats:
    """Round numbers from 0, or from below it. The farthest hundredth is left out, lest outliers squash the rest."""
    top = float(ordered[math.ceil(0.99 * len(ordered)) - 1]) or float(ordered[-1])
    bottom = min(float(ordered[0]), 0)
    if top == bottom:
        return np.array([top])
    # No step is finer than the distances are. Between perceptual hashes they are all even.
    grain = next((grain for grain in (2, 1) if not (ordered % grain).any()), 1e-300)
    least = max((top - bottom) / bins / 1.5, grain)
    power = math.floor(math.log10(least))
    step = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**power >= least)
    first = math.floor(bottom / (step * 10.0**power))
    # Going through text gives 0.3, as the user will type it, and not 3 * 0.1.
    thresholds = np.array([float(f"{count * step}e{power}") for count in range(first, first + 2 * bins + 3)])
    return thresholds[: np.searchsorted(thresholds, top) + 1]


def _dropped(
    comparison: Comparison, has_reference: bool, candidates: Indices, bound: float, progress: Progress
) -> float:
    """Only rows with a neighbour within the bound can be dropped, or cause that."""
    if not len(candidates):
        return 0
    try:
        limit = check_dedup(comparison, "greedy", bound, None)
    except ValueError:
        return math.nan  # the metric is asymmetric, or every pair meets this threshold
    x = comparison.x._take(candidates)
    against = [comparison.between(x, comparison.y)] if has_reference else []
    return int(
        np.count_nonzero(duplicates.greedy(comparison.between(x, x), against, limit, progress) != np.arange(len(x)))
    )
