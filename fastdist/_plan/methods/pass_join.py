"""Edit distance: skips the strings whose lengths, segments or counts of code points show them to be too far away.

See src/kernels/string_catalog.pxi. Costs are nanoseconds on one thread.
"""

import math
from typing import Any, NamedTuple, cast

from ..._base.types import Progress
from ..._native.engine.core import Request
from ..._native.sinks.first import First
from ..._native.sinks.topk import TopK
from ..._native.strings.measure import Catalog, EditMeasure, Lookup, Segments, Texts
from ..._rows.strings import Strings
from ..comparison import Comparison

MOST_ROWS = 2**31
SETTING_UP = 60e3
ROW_COST, CODE_POINT_COST = 50.0, 4.0  # of building
SAMPLES = 64
KEPT_RADII = 3  # an Index keeps the tables of this many thresholds


def estimate(comparison: Comparison, request: Request, budget: float) -> Any:
    measure, y = comparison.measure(), cast(Strings, comparison.y).texts
    if not isinstance(measure, EditMeasure) or y.count >= MOST_ROWS:
        return None
    # Only a trial on the tables tells what they save. It may cost more where they hardly ever fail.
    building = SETTING_UP + ROW_COST * y.count + CODE_POINT_COST * len(y.codes)
    if (comparison.prepared and comparison.prepared.notes) is None and building > budget * (
        0.5 if request.bound < math.inf else 0.1
    ):
        return None

    triangle, within_x = request.triangle and not request.k, request.triangle or request.skips_diagonal
    segments = _segments(comparison, y, request.bound, triangle)
    if measure.n < 4 and (comparison.prepared and comparison.prepared.notes) is not None:
        # So few rows are scanned pair by pair, which is about the worst that a lookup does.
        cost, found = measure.pair_cost * measure.n * measure.m / 32, 0.0
    else:
        samples = min(SAMPLES, 1 + measure.n // 16)
        stand_in = TopK(samples, request.k + within_x, y.count) if request.k else First(samples)
        stand_in = Request(stand_in, request.bound)
        cost, found = Lookup(measure, stand_in, segments, triangle).sample(samples, budget * samples / measure.n)

    def run(progress: Progress) -> None:
        Lookup(measure, request.row_by_row(), segments, triangle).search(cost, comparison.workers, progress)

    return Closure(cost, run, indexed=request.sink.holds(found))


def _segments(comparison: Comparison, y: Texts, radius: float, triangle: bool) -> Segments:
    normalized = comparison.metric.complement
    if radius == math.inf:
        radius = 0.2 if normalized else 2  # a top-k looks this far first
    prepared: dict[Any, Any] = (
        {}
        if (comparison.prepared and comparison.prepared.notes) is None
        else (comparison.prepared and comparison.prepared.notes)
    )
    catalog, kept = prepared.get(__name__) or (Catalog(y, comparison.workers), {})
    if radius not in kept:
        segments = Segments(catalog, radius, normalized, triangle, comparison.workers)
        kept = dict([*kept.items(), (radius, segments)][-KEPT_RADII:])
        prepared[__name__] = catalog, kept
    return cast(Segments, kept[radius])


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
