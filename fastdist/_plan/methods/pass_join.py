"""Edit distance: skips the strings whose lengths, pieces or counts of code points show them to be too far away.

See src/strings/dictionary.pxd.
"""

import math
from typing import NamedTuple, cast

from ..._base.geometry import Edits
from ..._base.types import Array, Progress
from ..._native.engine.core import Request, Sink
from ..._native.engine.sampling import sample
from ..._native.engine.scan import scan
from ..._native.sinks.topk import TopK
from ..._native.strings.code_points import CodePoints
from ..._native.strings.dictionary import dictionary, piece_tables
from ..._native.strings.pass_join import Lookup
from ..._rows.strings import Strings
from .. import costs
from ..comparison import Comparison

MOST_ROWS = 2**31
TRIED_QUERIES = 64
SCANNED_QUERIES = 16


class Design(NamedTuple):
    radius: float
    triangle: bool


class Estimate(NamedTuple):
    cost: float
    design: Design
    indexed: bool = False


class Tables(NamedTuple):
    rows: Array
    following: Array
    points: Array
    starts: Array
    groups: Array
    sketches: Array
    counts: Array
    # Only these depend on the design.
    first_tables: Array
    tables: Array
    words: Array


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    (x, y), prepared, request = _strings(comparison), comparison.prepared, request.row_by_row()
    # A trial can stand in for no other bounds than a top-k's, and a triangle has its rows in another order.
    if y.count >= MOST_ROWS or (request.bounds_rows and (request.triangle or not request.k)):
        return None
    bounded = request.bound < math.inf
    first_radius = 0.2 if _normalized(comparison) else 2  # a top-k looks this far first
    design = Design(request.bound if bounded else first_radius, request.triangle)
    if prepared and x.count < 4:  # so few rows are scanned pair by pair, which is about the worst that a lookup does
        return Estimate(comparison.measure().pair_cost * x.count * y.count / 32, design)
    building = 0 if prepared else costs.PASS_JOIN_SETUP + _reading_cost(y)
    if building > budget * (0.5 if bounded else 0.1):  # the estimate may cost more where it hardly ever fails
        return None
    tables, weight = _trial_tables(comparison, design)
    # In a triangle the queries are the sample's own strings.
    queries = len(tables.rows) if design.triangle else x.count
    population = queries * weight if design.triangle else queries
    count = min(TRIED_QUERIES, 1 + int(population) // 16, queries)
    picks = sample(x.count, count, 1)
    tried = x if design.triangle else x.take(picks)

    def trial(stand_in: Request, count: int) -> Estimate | None:
        scale = population / count
        lookup = Lookup(stand_in, tried, tables, x.wide or y.wide, _normalized(comparison))
        effort = lookup.trial(count, weight, budget / (scale * weight * costs.PASS_JOIN_STEP))
        if effort is None:
            return None
        probes, sketches, hits, steps, found = effort
        filtering = sketches * costs.PASS_JOIN_SKETCHES + hits * costs.PASS_JOIN_HIT + steps * costs.PASS_JOIN_STEP
        searching = _reading_cost(x) * population / x.count + scale * (
            probes * costs.PASS_JOIN_PROBE + weight * filtering
        )
        return Estimate(building + searching, design, request.sink.holds(scale * weight * found))

    if not request.k:
        return trial(Request(Sink(), request.bound, design.triangle), count)
    k = request.k + request.skips_diagonal
    result = trial(Request(TopK(count, k, y.count), request.bound), count)
    if weight == 1 or (result and result.cost < budget):
        return result
    # Neighbours in a sample are farther than the true ones, so a scan finds how far a few queries need really look.
    picks = picks[:SCANNED_QUERIES]
    tried, nearest = x.take(picks), TopK(len(picks), k, 2 * y.count)
    measure = comparison.between(Strings(tried), comparison.y).measure()
    scan(measure, Request(nearest, request.bound), comparison.workers, None)
    return trial(Request(nearest, request.bound, offset=y.count), len(picks))


def build(comparison: Comparison, design: Design) -> Tables:
    """An Index's tables for several thresholds share one dictionary."""
    for (method, _), other in comparison.prepared.built.items() if comparison.prepared else ():
        if method == "pass_join":
            return _tables(comparison, other[:7], design, 1)
    return _tables(comparison, dictionary(_strings(comparison)[1], comparison.workers), design, 1)


def run(comparison: Comparison, request: Request, estimate: Estimate, built: Tables, progress: Progress) -> None:
    x, y = _strings(comparison)
    lookup = Lookup(request.row_by_row(), x, built, x.wide or y.wide, _normalized(comparison))
    lookup.search(estimate.cost, comparison.workers, progress)


def _trial_tables(comparison: Comparison, design: Design) -> tuple[Tables, float]:
    """An Index's own, or those of a sample; and how many strings each of theirs stands for."""
    prepared, y = comparison.prepared, _strings(comparison)[1]
    if prepared and (built := prepared.built.get(("pass_join", design))):
        return built, 1
    size = min(1 + y.count // 16, 8 * math.isqrt(y.count))
    notes = prepared.notes if prepared else {}
    last_design, tables = notes.get(__name__, (None, None))
    if design != last_design:
        tables = _tables(comparison, dictionary(y.take(sample(y.count, size, 0)), 1), design, y.count / size)
        notes[__name__] = design, tables
    return tables, y.count / size


def _tables(comparison: Comparison, strings: tuple[Array, ...], design: Design, weight: float) -> Tables:
    pieces = piece_tables(strings, design.radius, _normalized(comparison), design.triangle, weight, comparison.workers)
    return Tables(*strings, *pieces)


def _reading_cost(strings: CodePoints) -> float:
    return costs.PASS_JOIN_ROW * strings.count + costs.PASS_JOIN_POINT * len(strings.points)


def _strings(comparison: Comparison) -> tuple[CodePoints, CodePoints]:
    return cast(Strings, comparison.x).code_points, cast(Strings, comparison.y).code_points


def _normalized(comparison: Comparison) -> bool:
    return cast(Edits, comparison.metric.geometry).normalized
