"""Multi-index hashing, for mismatches within a threshold on bits or integer signatures. See src/bits/covering.pyx.

A join sorts both sides once for each mask. An Index may keep hash tables instead, and look its queries up.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from ..._base.progress import part
from ..._base.types import Array, Indices, Progress
from ..._native.bits.covering import agreement, covering_masks, hash_tables, trial
from ..._native.bits.measure import BitsMeasure
from ..._native.bits.multi_index import SHORT_PAIR_STEPS, Join, Lookup
from ..._native.engine.core import Request
from ..._native.engine.equal_rows import equal_rows
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for
from .. import costs
from ..comparison import Comparison, Prepared

MOST_ROWS = 2**31
MOST_MASK_BYTES = 2**24
HIGHEST_RANK = 7
STORED_BYTES = 128  # what an Index may spend on tables for each row, if the row itself is smaller
AGREEMENT_ROWS = 128

Source = tuple[Array, Indices | None]


class Design(NamedTuple):
    """Of an Index's tables, which serve smaller radii too. A join has none."""

    field: int  # queries of another type are measured another way
    radius: int
    ranks: tuple[int, ...]
    checks: float  # rows that a query measures


class Estimate(NamedTuple):
    cost: float
    measure: BitsMeasure
    design: Design | None = None
    indexed: bool = False
    masks: tuple[Array, Array] | None = None  # of a join,
    rows: float = 0  # chosen for this many distinct rows


class EqualRows(NamedTuple):
    distinct: Array
    following: Array


class Tables(NamedTuple):
    mask_starts: Array
    mask_terms: Array
    starts: Array
    rows: Array
    following: Array


class Sample(NamedTuple):
    rows: Indices  # distinct, and in random order
    population: float  # the distinct rows that they stand for


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    if request.bound >= comparison.largest or comparison.has_missing:
        return None
    measure = comparison.measure()
    if not isinstance(measure, BitsMeasure) or max(measure.n, measure.m) >= MOST_ROWS or not measure.size:
        return None
    radius, size, lookup = _radius(measure, request), measure.size, None
    if comparison.prepared and (design := _stored_design(measure, radius, comparison.prepared)):
        lookup = Estimate(measure.n * design.checks * _check_cost(size), measure, design)
        if lookup.cost < costs.MULTI_INDEX_PLANNING:
            return lookup
        budget = min(budget, lookup.cost)
    rows = measure.n + (0 if request.triangle else measure.m)
    spent = costs.MULTI_INDEX_PLANNING + rows * (costs.MULTI_INDEX_SORT + size * costs.MULTI_INDEX_HASH)
    threads = threads_for(budget, comparison.workers)  # the start takes one of them while the others wait
    if 4 * threads * spent > budget or (radius + 1) * rows * costs.MULTI_INDEX_SORT > budget:
        return lookup
    x = _sample(measure.x_source, measure.n, 0)
    y = x if request.triangle else _sample(measure.y_source, measure.m, 1)
    return _best_join(measure, request, x, y, budget, threads) or lookup


def build(comparison: Comparison, design: Design | None) -> EqualRows | Tables:
    measure = cast(BitsMeasure, comparison.measure())
    source = measure.y_source
    distinct, following = equal_rows(source)
    if design is None:
        return EqualRows(distinct, following)
    chances = agreement(source, _sample(source, measure.m, 0).rows[:AGREEMENT_ROWS], design.field)
    masks = covering_masks(chances, design.field, design.ranks)
    return Tables(*masks, *hash_tables(masks, source, distinct, comparison.workers), following)


def run(
    comparison: Comparison, request: Request, estimate: Estimate, built: EqualRows | Tables, progress: Progress
) -> None:
    measure, workers = estimate.measure, comparison.workers
    if isinstance(built, Tables):
        Lookup(measure, request, estimate.cost, workers, built[:2]).search(*built[2:], progress)
        return
    y = built.distinct, built.following
    x = y if request.triangle else equal_rows(measure.x_source)
    if 2 * (len(x[0]) + len(y[0])) < estimate.rows:  # a sample misses most copies, and fewer rows want fewer masks
        x_sample = _sample(measure.x_source, measure.n, 0, x[0])
        y_sample = x_sample if request.triangle else _sample(measure.y_source, measure.m, 1, y[0])
        estimate = _best_join(measure, request, x_sample, y_sample, estimate.cost, 1) or estimate
    assert estimate.masks is not None
    tables = len(estimate.masks[0]) - 1
    parts = [part(progress, table / tables, (table + 1) / tables) for table in range(tables)]
    Join(measure, request, estimate.cost / tables, workers, estimate.masks).search(
        x, y, _radius(measure, request), parts
    )


def join_masks(measure: BitsMeasure, request: Request, rows: int, moving: float) -> tuple[Array, Array] | None:
    """For a self-join of so many rows, of which the measure has a sample in random order, if that beats a scan.
    `moving` is what each mask costs a row besides the sort."""
    drawn = _distinct(measure.x_source, np.arange(measure.n), rows)
    best = _best_join(measure, request, drawn, drawn, measure.pair_cost * rows * rows / 2, 1, moving)
    return None if best is None else best.masks


def _best_join(
    measure: BitsMeasure, request: Request, x: Sample, y: Sample, budget: float, threads: int, moving: float = 0
) -> Estimate | None:
    size, sides = measure.size, x.population + y.population
    rows, pairs = sides / (1 + request.triangle), x.population * y.population / (1 + request.triangle)
    short = measure.field == 1 and size <= 8
    collision_cost = costs.MULTI_INDEX_SHORT * SHORT_PAIR_STEPS if short else _check_cost(size)
    chances = agreement(measure.y_source, y.rows[:AGREEMENT_ROWS], measure.field)
    information = -float(np.log(chances).sum())
    best, candidates = None, []
    for ranks in _splits(_radius(measure, request), size):
        sorting = _table_count(ranks) * (costs.MULTI_INDEX_TABLE + rows * (costs.MULTI_INDEX_SORT + moving))
        candidates.append((sorting + pairs * _least_collisions(information, ranks) * collision_cost, sorting, ranks))
    for lower_bound, sorting, ranks in sorted(candidates):
        dealing = len(chances) * (len(ranks) + (1 << 2 * ranks[-1]))  # the steps that making the masks takes
        if lower_bound + 4 * threads * dealing > budget:
            continue
        masks = covering_masks(chances, measure.field, ranks)
        shares = trial(masks, measure, request.bound, x.rows, None if request.triangle else y.rows)
        collided, near, reported = (pairs * share for share in shares)
        cost = sorting + collided * collision_cost
        cost += (near - reported) * costs.MULTI_INDEX_REPEAT if short else rows * len(masks[1]) * costs.MULTI_INDEX_KEY
        if cost < budget:
            best, budget = Estimate(cost, measure, None, request.sink.holds(reported), masks, sides), cost
    return best


def _stored_design(measure: BitsMeasure, radius: int, prepared: Prepared) -> Design | None:
    """The tightest of those built that serves, or else the best for this radius."""
    built: list[Any] = [design for method, design in prepared.built if method == "multi_index"]
    for design in sorted(built):
        if design.field == measure.field and design.radius >= radius:
            return cast(Design, design)
    key = __name__, measure.field, radius
    if key not in prepared.notes:
        prepared.notes[key] = _best_design(measure, radius)
    return cast(Design | None, prepared.notes[key])


def _best_design(measure: BitsMeasure, radius: int) -> Design | None:
    size, (array, selection) = measure.size, measure.y_source
    most_tables = max(STORED_BYTES, size) // 5
    if radius >= most_tables:
        return None
    rows, population = _sample(measure.y_source, measure.m, 0)
    chances = agreement(measure.y_source, rows[:AGREEMENT_ROWS], measure.field)
    within = BitsMeasure(array, array, 0, "hamming", False, False, measure.field > 1, selection, selection)
    best, most_checks = (
        None,
        max(measure.m * size * costs.MULTI_INDEX_READ, costs.MULTI_INDEX_TABLE) / _check_cost(size),
    )
    information = -float(np.log(chances).sum())
    splits = [ranks for ranks in _splits(radius, size) if _table_count(ranks) <= most_tables]
    for least, ranks in sorted(
        (_checks(population * _least_collisions(information, each), each), each) for each in splits
    ):
        if least < most_checks:
            collided = trial(covering_masks(chances, measure.field, ranks), within, radius, rows, None)[0]
            checks = _checks(population * collided, ranks)
            if checks < most_checks:
                best, most_checks = Design(measure.field, radius, ranks, checks), checks
    return best


def _checks(collisions: float, ranks: tuple[int, ...]) -> float:
    return collisions + 8 * _table_count(ranks)  # a bucket holds some rows of other keys


def _splits(radius: int, size: int) -> Iterator[tuple[int, ...]]:
    """Ranks that add up to radius + 1, for ever fewer parts and so more tables."""
    for parts in sorted({math.ceil((radius + 1) / rank) for rank in range(1, HIGHEST_RANK + 1)}, reverse=True):
        ranks = tuple((radius + 1 + number) // parts for number in range(parts))
        if _table_count(ranks) * size <= MOST_MASK_BYTES:
            yield ranks


def _table_count(ranks: tuple[int, ...]) -> int:
    return sum((1 << rank) - 1 for rank in ranks)


def _least_collisions(information: float, ranks: tuple[int, ...]) -> float:
    """In how many tables a pair would collide, if the fields were independent and dealt out evenly. Two rows agree in
    all fields with the chance exp(-information), and a mask takes the share 1 / (2 - 2 ** (1 - rank)) of its part."""
    return _table_count(ranks) * math.exp(-information / sum(2 - 2 ** (1 - rank) for rank in ranks))


def _check_cost(size: int) -> float:
    return costs.MULTI_INDEX_FETCH + size * costs.MULTI_INDEX_BYTE


def _radius(measure: BitsMeasure, request: Request) -> int:
    return int(request.bound * measure.scale + 1e-6)  # rounding may only add to it


def _sample(source: Source, count: int, seed: int, among: Array | None = None) -> Sample:
    """Its pairs outnumber the rows, so any rate of collisions that costs as much as the sort shows among them."""
    count = count if among is None else len(among)
    picks = sample(count, 128 + 4 * math.isqrt(count), seed)
    picks = picks[np.sort(np.unique(picks, return_index=True)[1])]
    return _distinct(source, picks if among is None else among[picks].astype(np.int64), count)


def _distinct(source: Source, picks: Indices, count: int) -> Sample:
    array, selection = source
    distinct, following = equal_rows((array, picks if selection is None else selection[picks]))
    # The rows left out are taken to be new as often as a sampled row has no copy in the sample, which errs upwards.
    single = len(distinct) - (np.count_nonzero(following[distinct]) if len(following) else 0)
    return Sample(picks[distinct], len(distinct) + (count - len(picks)) * int(single) / len(picks))
