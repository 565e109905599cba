"""The inverted index, for sets and sparse rows. See src/sparse/index.pxd."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from ..._base.types import Array, Indices, Mask, Progress
from ..._native.engine.core import Request
from ..._native.engine.equal_rows import equal_rows
from ..._native.engine.sampling import sample
from ..._native.sinks.first import First
from ..._native.sinks.topk import TopK
from ..._native.sparse.index import inverted
from ..._native.sparse.measure import Shape, SparseMeasure
from ..._native.sparse.probe import Probe, least_needed
from ..._native.sparse.rows import Term
from ..._rows.compressed import MOST_ENTRIES
from ..._rows.sets import Sets
from ..._rows.sparse import Sparse
from .. import costs
from ..comparison import Comparison

LONGEST_ROW = 10**7  # the margins for rounding hold up to here
TRIED_QUERIES = 32
DEPTH = 0.9  # lists go down to this share of the score that the threshold needs, so that queries can walk on


class Design(NamedTuple):
    term: Term  # which can depend on the queries' values
    sized: bool  # the distance of rows that share nothing depends on their sizes
    floor: int = 0  # postings that cannot score this are left out
    self_join: bool = False
    scale: float = 1  # a sample stands for this many times its rows
    swapped: bool = False  # X is indexed, being much the smaller, and the rows of Y are the queries
    copies: int = 0  # of equal rows only so many of the earliest are listed, unless it is 0


class Estimate(NamedTuple):
    cost: float
    design: Design
    measure: SparseMeasure
    sweeps: bool | None  # None leaves it to a trial of the whole index
    indexed: bool = True


class InvertedIndex(NamedTuple):
    table: Indices  # of the columns' lists
    slots: int
    postings: Indices
    ranked: Indices  # Y's entries from rare to common, for a self-join
    short_list: int  # longer lists are sorted
    longest: int
    marks: Indices  # a Bloom filter of the columns, or nothing
    dense_length: int  # lists from this length on stand again in `dense`, as a weight for every row
    dense_slots: Indices
    dense: Array
    floor: int
    by_size: Indices  # within each run of these, the rows that share nothing with a query are equally far from it
    run_starts: Indices


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    measure, prepared = comparison.measure(), comparison.prepared
    if not (isinstance(measure, SparseMeasure) and measure.by_shared_columns(request.bound)):
        return None
    alone = prepared is None and not (request.triangle or request.skips_diagonal)
    if swapped := alone and measure.nests and 2 * measure.x.entries < measure.y.entries:
        measure = measure.exchanged()
    x, y, shape = measure.x, measure.y, measure.shape
    if max(y.entries, y.rows) >= MOST_ENTRIES or max(x.longest, y.longest) > LONGEST_ROW:
        return None
    design, building = Design(y.term, shape == Shape.DIFFERENCE), 0.0
    if prepared is None:
        building = costs.INVERTED_PLANNING + costs.INVERTED_BUILD * (y.entries + y.rows)
        if 2 * building > budget:
            return None
        floor = 0 if measure.nests else int(DEPTH * least_needed(measure, request.bound))
        design = design._replace(floor=floor, self_join=request.triangle, swapped=swapped)
        # A triangle reaches a later copy through the first, which must then be near it if it is near anything.
        near_itself = comparison.metric.least == 0 and (design.sized or request.bound < 1)
        if not swapped and request.sink.copies < y.rows and (near_itself or not request.row_by_row().triangle):
            design = design._replace(copies=request.sink.copies)
    if x.rows < 16:
        cost = min(budget / 2, costs.INVERTED_UNTRIED * x.rows)
        return Estimate(building + cost, design, measure, bool(request.k) and not design.floor)
    if prepared is not None and (built := prepared.built.get(("inverted_index", design))):
        cost, sweeps = _trial(built, measure, request, _pool(comparison))
        return Estimate(cost, design, measure, sweeps)
    size = min(math.ceil(y.rows / 16), 4 * math.isqrt(y.rows))
    picks, X, Y = sample(y.rows, size, 1), comparison.x, comparison.y
    part = comparison.between(X._take(picks), Y) if swapped else comparison.between(X, Y._take(picks))
    part_measure = _measure(part, swapped)
    built = build(part, design._replace(self_join=False, scale=y.rows / size))
    request = _as_probed(request, swapped)
    return Estimate(building + _trial(built, part_measure, request, [], y.rows / size)[0], design, measure, None)


def build(comparison: Comparison, design: Design) -> InvertedIndex:
    y = _measure(comparison, design.swapped).y
    kept = _earliest(cast(Sets | Sparse, comparison.y), design.copies) if design.copies else None
    lists = inverted(y, design.floor, design.self_join, design.scale, kept, comparison.workers)
    rows = np.flatnonzero((y.size_array >= 0) & (True if kept is None else kept))  # one with NaN is near to none
    keys = y.size_array[rows] if design.sized else y.size_array[rows] > 0
    order = np.argsort(keys, kind="stable")
    run_starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    return InvertedIndex(*lists, design.floor, rows[order], run_starts)


def run(comparison: Comparison, request: Request, estimate: Estimate, built: InvertedIndex, progress: Progress) -> None:
    cost, sweeps, pool = estimate.cost, estimate.sweeps, _pool(comparison)
    request = _as_probed(request, estimate.design.swapped)
    if sweeps is None:
        cost, sweeps = _trial(built, estimate.measure, request, pool)
    Probe(built, estimate.measure, request.row_by_row(), sweeps, pool).search(cost, comparison.workers, progress)


def _earliest(rows: Sets | Sparse, copies: int) -> Mask | None:
    """The rows that equal fewer than so many before them, or None if no two are equal."""
    starts, entries, values = rows._compressed.starts, rows._compressed.columns, rows._compressed.values
    if values is not None:
        starts, entries = 2 * starts, np.column_stack([entries, values.view(np.int64)]).ravel()
    some, following = equal_rows((entries, None), starts)
    if not len(following):
        return None
    kept = np.zeros(len(rows), bool)
    while copies and len(some):
        kept[some], some, copies = True, following[some], copies - 1
        some = some[some > 0]
    return kept


def _measure(comparison: Comparison, swapped: bool) -> SparseMeasure:
    measure = cast(SparseMeasure, comparison.measure())
    return measure.exchanged() if swapped else measure


def _as_probed(request: Request, swapped: bool) -> Request:
    return request.exchanged() if swapped else request


def _pool(comparison: Comparison) -> list[Any]:
    return [] if comparison.prepared is None else comparison.prepared.notes.setdefault(__name__, [])


def _trial(
    built: InvertedIndex, measure: SparseMeasure, request: Request, pool: list[Any], scale: float = 1
) -> tuple[float, bool]:
    """The cost of all the queries, against `scale` times as many rows as are indexed, and whether by sweeping."""
    queries, whole = min(measure.n // 16, TRIED_QUERIES), scale == 1
    k = math.ceil(request.k / scale) + (request.triangle and whole) if request.k and not request.swapped else 0
    bound = min(request.bound, math.nextafter(1, 0)) if request.k and request.swapped else request.bound
    halved = request.triangle and not k
    # Pairs grow with Y, but a k below the scale gives the whole a tighter bound than the sample. The root fits trials.
    growth = 1 if whole else math.sqrt(scale * request.k / k) if k else scale / (1 + halved)

    def cost(sweeps: bool) -> float:
        trial = Request(TopK(queries, k, measure.m) if k else First(queries), bound, halved and whole)
        done = Probe(built, measure, trial, sweeps, pool).trial(queries)
        opening = costs.INVERTED_RANK * done["entries"] * (not request.triangle) + costs.INVERTED_LIST * done["lists"]
        scoring = (
            costs.INVERTED_WALKED * done["walked"]
            + costs.INVERTED_TOUCHED * done["touched"]
            + costs.INVERTED_SWEPT * done["swept"]
        )
        pairs = costs.INVERTED_CANDIDATE * done["candidates"] + costs.INVERTED_MEASURED * done["measured"]
        pairs += costs.INVERTED_MERGED * done["merged"]
        return measure.n * (costs.INVERTED_QUERY + (opening + scale * scoring + growth * pairs) / queries)

    return min((cost(sweeps), sweeps) for sweeps in ((False,) if built.floor else (False, True)))  # on whole lists
