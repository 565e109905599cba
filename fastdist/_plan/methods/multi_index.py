"""The pigeonhole join, for hamming with a threshold on bits or integer signatures. See src/covering.pyx.

Costs are nanoseconds on one thread.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._base.progress import part
from ..._base.types import Floats, Indices, Progress
from ..._native.bits.covering import Covering, Tables, agreement
from ..._native.bits.measure import BitsMeasure
from ..._native.bits.multi_index import PAIR_COST, Join, Lookup
from ..._native.engine.core import Request
from ..._native.engine.equal_rows import Groups
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for

if TYPE_CHECKING:
    from ..comparison import Comparison

MOST_ROWS = 2**31
MOST_MASK_BYTES = 2**24
HIGHEST_RANK = 7
STORED_BYTES = 128  # what an Index may spend on tables for each row, if the row itself is smaller

PLANNING_COST = 150e3
TABLE_COST = 10e3
SORT_COST = 4.0  # for each row and table
KEY_COST = 1.5  # for each word that goes into a key
REPEAT_COST = 2.0  # of a near pair that meets in a second table
FETCH_COST = 15.0  # of a read that misses the cache, among others in flight


class Stored(NamedTuple):
    """What an Index keeps. It serves smaller radii too."""

    radius: int
    tables: Tables
    query_cost: float


def estimate(comparison: "Comparison", request: Request, budget: float) -> Any:
    if comparison.metric.name != "hamming" or request.bound >= comparison.largest:
        return None
    measure = comparison.measure()
    if not isinstance(measure, BitsMeasure) or max(measure.n, measure.m) >= MOST_ROWS or not _row_bytes(measure):
        return None
    radius = int(request.bound * measure.scale + 1e-6)  # rounding may only add to it
    lookup = None
    if (comparison.prepared and comparison.prepared.notes) is not None:
        lookup = _plan_lookup(
            measure, request, radius, (comparison.prepared and comparison.prepared.notes), comparison.workers
        )
    join = _plan_join(measure, request, radius, min(budget, lookup.cost) if lookup else budget, comparison.workers)
    return join or lookup


def _plan_join(measure: BitsMeasure, request: Request, radius: int, budget: float, workers: int) -> Any:
    size, triangle = _row_bytes(measure), request.triangle
    short = measure.field == 1 and size <= 8
    rows = measure.n + (0 if triangle else measure.m)
    spent = PLANNING_COST + rows * (SORT_COST + size / 4)
    threads = threads_for(budget, workers)  # planning takes one of them while the others wait
    if 4 * threads * spent > budget or (radius + 1) * rows * SORT_COST > budget:
        return None
    x = Groups(measure.x_source)
    y = x if triangle else Groups(measure.y_source)
    rows, pairs = (len(x), len(x) ** 2 / 2) if triangle else (len(x) + len(y), len(x) * len(y))
    samples = _sample(x, 0), None if triangle else _sample(y, 1)
    chances = agreement(measure.y_source, _sample(y, 1)[:128], measure.field)

    best = None
    meeting_cost = PAIR_COST if short else _check_cost(size)
    information = -float(np.log(chances).sum())
    hopes = []
    for ranks in _splits(radius, size):
        sorting = _table_count(ranks) * (TABLE_COST + rows * SORT_COST)
        hopes.append((sorting + pairs * _least_meetings(information, ranks) * meeting_cost, sorting, ranks))
    for hope, sorting, ranks in sorted(hopes):
        if hope + _design_cost(chances, ranks) * 4 * threads > budget:
            continue
        covering = Covering(chances, measure.field, ranks)
        met, near, reported = (pairs * share for share in covering.trial(measure, request.bound, *samples))
        cost = sorting + met * meeting_cost
        cost += (near - reported) * REPEAT_COST if short else rows * covering.words * KEY_COST
        if cost < budget:
            best, budget = (covering, reported), cost
    if best is None:
        return None
    covering, reported = best

    def run(progress: Progress) -> None:
        join = Join(measure, request, covering, x, y, radius, budget / covering.tables, workers)
        for table in range(covering.tables):
            if not request.sink.full:
                join.search(table, part(progress, table / covering.tables, (table + 1) / covering.tables))

    return Closure(budget, run, indexed=request.sink.holds(reported))


def _plan_lookup(measure: BitsMeasure, request: Request, radius: int, prepared: dict[Any, Any], workers: int) -> Any:
    # Queries of another type are measured another way, so the field is part of the name.
    name = __name__, measure.field
    stored: Stored | None = prepared.get(name)
    if stored is None or stored.radius < radius:
        if (*name, radius) in prepared:
            return None
        stored = _store(measure, radius, workers)
        if stored is None:
            prepared[*name, radius] = "no gain"
            return None
        prepared[name] = stored
    lookup, cost = Lookup(measure, request, stored.tables), measure.n * stored.query_cost
    return Closure(cost, lambda progress: lookup.search(cost, workers, progress))


def _store(measure: BitsMeasure, radius: int, workers: int) -> Stored | None:
    size, (array, selection) = _row_bytes(measure), measure.y_source
    most_tables = max(STORED_BYTES, size) // 5
    if radius >= most_tables:
        return None
    groups = Groups(measure.y_source)
    picks = _sample(groups, 0)
    chances = agreement(measure.y_source, picks[:128], measure.field)
    within = BitsMeasure(array, array, 0, "hamming", False, False, measure.field > 1, selection, selection)
    best, budget = None, max(measure.m * size / 40, TABLE_COST)  # what it takes to read the rows
    for ranks in _splits(radius, size):
        if _table_count(ranks) <= most_tables:
            covering = Covering(chances, measure.field, ranks)
            met = len(groups) * covering.trial(within, radius, picks, None)[0]
            cost = (met + 8 * covering.tables) * _check_cost(size)  # a bucket holds some rows of other keys
            if cost < budget:
                best, budget = covering, cost
    return None if best is None else Stored(radius, Tables(best, groups, workers), budget)


def _splits(radius: int, size: int) -> Iterator[list[int]]:
    """Ranks that add up to radius + 1, for ever fewer parts and so more tables."""
    for parts in sorted({math.ceil((radius + 1) / rank) for rank in range(1, HIGHEST_RANK + 1)}, reverse=True):
        ranks = [(radius + 1 + number) // parts for number in range(parts)]
        if _table_count(ranks) * size <= MOST_MASK_BYTES:
            yield ranks


def _table_count(ranks: list[int]) -> int:
    return sum((1 << rank) - 1 for rank in ranks)


def _least_meetings(information: float, ranks: list[int]) -> float:
    """In how many tables a pair would meet, if the fields were independent and dealt out evenly. Two rows agree in
    all fields with the chance exp(-information), and a mask takes the share 1 / (2 - 2 ** (1 - rank)) of its part."""
    return _table_count(ranks) * math.exp(-information / sum(2 - 2 ** (1 - rank) for rank in ranks))


def _design_cost(chances: Floats, ranks: list[int]) -> float:
    return len(chances) * (len(ranks) + (1 << 2 * ranks[-1]))


def _check_cost(size: int) -> float:
    return FETCH_COST / 2 + size / 16


def _row_bytes(measure: BitsMeasure) -> int:
    array = measure.y_source[0]
    return int(array.shape[1] * array.itemsize)


def _sample(groups: Groups, seed: int) -> Indices:
    """Distinct rows, at random and in random order. Their pairs outnumber the rows, so any rate of meeting that
    costs as much as the sort shows among them."""
    picks = sample(len(groups), 128 + 4 * math.isqrt(len(groups)), seed)
    first = np.sort(np.unique(picks, return_index=True)[1])
    return groups.leaders[picks[first]].astype(np.int64)


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
