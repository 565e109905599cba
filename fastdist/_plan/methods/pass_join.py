"""Skips the strings whose lengths, pieces or counts of code points show them to be too far away.

See src/strings/dictionary.pxd.
"""

import math
from typing import NamedTuple, cast

from ..._base.geometry import Jaro, Mismatches
from ..._base.types import Array, Progress
from ..._native.engine.core import Request, Sink
from ..._native.engine.sampling import sample
from ..._native.sinks.topk import TopK
from ..._native.strings.code_points import CodePoints
from ..._native.strings.dictionary import dictionary, piece_tables
from ..._native.strings.pass_join import Lookup
from ..._rows.strings import Strings, formula
from .. import costs
from ..comparison import Comparison

MOST_ROWS = 2**31
TRIED_QUERIES = 64


class Design(NamedTuple):
    radius: float
    triangle: bool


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


class Estimate(NamedTuple):
    cost: float
    design: Design | None  # None if the trial has built the tables
    indexed: bool = False
    tables: Tables | None = None


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    (x, y), prepared, request = _strings(comparison), comparison.prepared, request.row_by_row()
    # A trial can stand in for no other bounds than a top-k's, and a triangle has its rows in another order.
    if not y.missing < y.count < MOST_ROWS or (request.bounds_rows and (request.triangle or not request.k)):
        return None
    if isinstance(comparison.metric.geometry, Mismatches) and not comparison.has_missing:
        return None  # they are rows of integers, which multi-index hashing searches better
    bounded = request.bound < math.inf
    # A top-k looks this far first.
    first_radius = 2 if comparison.metric.counts else 0.1 if isinstance(comparison.metric.geometry, Jaro) else 0.2
    design = Design(request.bound if bounded else first_radius, request.triangle)
    if prepared and x.count < 4:  # so few rows are scanned pair by pair, which is about the worst that a lookup does
        return Estimate(comparison.measure().pair_cost * x.count * y.count / 32, design)
    if prepared and (built := prepared.built.get(("pass_join", design))):
        return _trial(comparison, request, design, built, 1, budget)
    building = 0 if prepared else costs.PASS_JOIN_SETUP + _reading_cost(y)
    if bounded and building <= budget / 2:
        size = min(1 + y.count // 16, 8 * math.isqrt(y.count))
        result = _trial(comparison, request, design, _noted_tables(comparison, design, size), y.count / size, budget)
        if result and (building + result.cost < budget or not request.k):
            return result._replace(cost=building + result.cost)
    if not request.k or building > budget / 10:
        return None
    # Neighbours in a sample are farther than the true ones, so only all of Y tells how far a top-k must look.
    tables = _noted_tables(comparison, design, y.count)
    result = _trial(comparison, request, design, tables, 1, budget)
    return result if prepared or not result else result._replace(design=None, tables=tables)


def build(comparison: Comparison, design: Design | None) -> Tables | None:
    """An Index's tables for several thresholds share one dictionary."""
    y, prepared = _strings(comparison)[1], comparison.prepared
    if design is None:
        return None
    if prepared:
        noted_design, tables = prepared.notes.pop((__name__, y.count), (None, None))
        if noted_design == design:
            return cast(Tables, tables)
        for (method, _), other in prepared.built.items():
            if method == "pass_join":
                return _tables(comparison, other[:7], design, 1)
    return _tables(comparison, dictionary(y, comparison.workers), design, 1)


def run(comparison: Comparison, request: Request, estimate: Estimate, built: Tables, progress: Progress) -> None:
    lookup = _lookup(comparison, request.row_by_row(), _strings(comparison)[0], estimate.tables or built)
    lookup.search(estimate.cost, comparison.workers, progress)


def _trial(
    comparison: Comparison, request: Request, design: Design, tables: Tables, weight: float, budget: float
) -> Estimate | None:
    """What the search costs, by a few queries of tables in which each string stands for `weight`."""
    x, y = _strings(comparison)
    # In a triangle the queries are the sample's own strings.
    queries = len(tables.rows) if design.triangle else x.count
    population = queries * weight if design.triangle else queries
    count = min(TRIED_QUERIES, 1 + int(population) // 16, queries)
    sink = TopK(count, request.k + request.skips_diagonal, y.count) if request.k else Sink()
    tried = x if design.triangle else x.take(sample(x.count, count, 1))
    lookup = _lookup(comparison, Request(sink, request.bound, design.triangle), tried, tables)
    scale = population / max(count, 1)  # a sample may hold nothing but missing strings
    effort = lookup.trial(count, weight, budget / (max(scale, 1) * weight * costs.PASS_JOIN_STEP))
    if effort is None:
        return None
    probes, sketches, hits, steps, found = effort
    filtering = sketches * costs.PASS_JOIN_SKETCHES + hits * costs.PASS_JOIN_HIT + steps * costs.PASS_JOIN_STEP
    cost = _reading_cost(x) * population / x.count + scale * (probes * costs.PASS_JOIN_PROBE + weight * filtering)
    if request.k:
        cost += scale * found * costs.CHURN
    return Estimate(cost, design, request.sink.holds(scale * weight * found))


def _noted_tables(comparison: Comparison, design: Design, size: int) -> Tables:
    """Those of `size` rows of Y. An Index keeps the last."""
    y, notes = _strings(comparison)[1], comparison.prepared.notes if comparison.prepared else {}
    noted_design, tables = notes.get((__name__, size), (None, None))
    if design != noted_design:
        rows = y if size == y.count else y.take(sample(y.count, size, 0))
        tables = _tables(comparison, dictionary(rows, comparison.workers), design, y.count / size)
        notes[__name__, size] = design, tables
    return cast(Tables, tables)


def _tables(comparison: Comparison, strings: tuple[Array, ...], design: Design, weight: float) -> Tables:
    metric = formula(comparison.metric, comparison.params)
    return Tables(*strings, *piece_tables(strings, metric, *design, weight, comparison.workers))


def _lookup(comparison: Comparison, request: Request, queries: CodePoints, tables: Tables) -> Lookup:
    wide = queries.wide or _strings(comparison)[1].wide
    return Lookup(request, queries, tables, wide, formula(comparison.metric, comparison.params))


def _reading_cost(strings: CodePoints) -> float:
    return costs.PASS_JOIN_ROW * strings.count + costs.PASS_JOIN_POINT * len(strings.points)


def _strings(comparison: Comparison) -> tuple[CodePoints, CodePoints]:
    return cast(Strings, comparison.x).code_points, cast(Strings, comparison.y).code_points
