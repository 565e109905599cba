"""Edit distance: skips the strings whose lengths, segments or counts of code points show them to be too far away.

See src/kernels/string_catalog.pxi. Costs are nanoseconds on one thread.
"""

import math
from typing import Any, cast

from .._comparison import Comparison
from .._native import sinks
from .._native.strings import Catalog, EditMeasure, Lookup, Segments, Texts
from .._strings import Strings
from .._types import Progress
from . import Plan, row_by_row

MOST_ROWS = 2**31
SETTING_UP = 60e3
ROW_COST, CODE_POINT_COST = 50.0, 4.0  # of building
SAMPLES = 64
KEPT_RADII = 3  # an Index keeps the tables of this many thresholds


def plan(comparison: Comparison, sink: sinks.Search, budget: float) -> Plan | None:
    measure, y = comparison.measure(), cast(Strings, comparison.y).texts
    if not isinstance(measure, EditMeasure) or y.count >= MOST_ROWS:
        return None
    # Only a trial on the tables tells what they save. It may cost more where they hardly ever fail.
    building = SETTING_UP + ROW_COST * y.count + CODE_POINT_COST * len(y.codes)
    if comparison.prepared is None and building > budget * (0.5 if sink.max_distance < math.inf else 0.1):
        return None

    triangle, within_x = sink.triangle and not sink.k, sink.triangle or sink.skips_diagonal
    segments = _segments(comparison, y, sink.max_distance, triangle)
    if measure.n < 4 and comparison.prepared is not None:
        # So few rows are scanned pair by pair, which is about the worst that a lookup does.
        cost, found = measure.pair_cost * measure.n * measure.m / 32, 0.0
    else:
        samples = min(SAMPLES, 1 + measure.n // 16)
        stand_in = sinks.TopK(samples, sink.k + within_x, y.count) if sink.k else sinks.First(samples)
        stand_in.within(sink.max_distance)
        cost, found = Lookup(measure, stand_in, segments, triangle).sample(samples, budget * samples / measure.n)

    def run(progress: Progress) -> None:
        Lookup(measure, sink, segments, triangle).search(cost, comparison.workers, progress)

    return Plan("segments", cost, row_by_row(sink, run), indexed=sink.holds(found))


def _segments(comparison: Comparison, y: Texts, radius: float, triangle: bool) -> Segments:
    normalized = comparison.metric.complement
    if radius == math.inf:
        radius = 0.2 if normalized else 2  # a top-k looks this far first
    prepared: dict[Any, Any] = {} if comparison.prepared is None else comparison.prepared
    catalog, kept = prepared.get(__name__) or (Catalog(y, comparison.workers), {})
    if radius not in kept:
        segments = Segments(catalog, radius, normalized, triangle, comparison.workers)
        kept = dict([*kept.items(), (radius, segments)][-KEPT_RADII:])
        prepared[__name__] = catalog, kept
    return cast(Segments, kept[radius])
