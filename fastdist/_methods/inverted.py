"""The inverted index, for sets and sparse rows. See src/kernels/sparse_index.pxi.

Costs are nanoseconds on one thread.
"""

from typing import TYPE_CHECKING

from .._native import sinks
from .._native.sparse import InvertedIndex, Probe, SparseMeasure, least_needed
from .._types import Progress
from . import Plan, row_by_row

if TYPE_CHECKING:
    from .._comparison import Comparison

MOST_ENTRIES = 2**30  # positions and slots have 32 bits
LONGEST_ROW = 10**7  # the margins for rounding hold up to here

PLANNING_COST = 50e3
BUILD_COST = 20.0  # for each entry
SAMPLES = 32
DROPPED_COST = 500.0  # for each place in a top-k: what a scan spends on neighbours that it drops again
DEPTH = 0.9  # lists go down to this share of the score that the threshold needs, so that queries can walk on


def plan(comparison: "Comparison", sink: sinks.Search, budget: float) -> Plan | None:
    measure = comparison.measure()
    assert isinstance(measure, SparseMeasure)
    x, y, prepared = measure.x, measure.y, comparison.prepared
    too_large = max(y.entries, y.rows) >= MOST_ENTRIES or max(x.longest, y.longest) > LONGEST_ROW
    if too_large or x.wild or y.wild or not measure.monotone:
        return None
    if prepared is None:
        if 2 * (PLANNING_COST + BUILD_COST * (y.entries + y.rows)) > budget:
            return None
        floor = int(DEPTH * least_needed(measure, sink.max_distance))
        index = InvertedIndex(measure, floor, sink.triangle, comparison.workers)
    else:
        # Queries with other values may be measured by another term, so that is part of the name.
        if (__name__, y) not in prepared:
            prepared[__name__, y] = InvertedIndex(measure, 0, False, comparison.workers)
        index = prepared[__name__, y]

    samples = min(x.rows // 16, SAMPLES)
    cost, sweeps = min(budget / 2, 10e3 * x.rows), bool(sink.k) and not index.floor
    if samples:
        ways = (False,) if index.floor else (False, True)  # a sweep needs whole lists
        cost, sweeps = min((x.rows * _query_cost(index, measure, sink, way, samples), way) for way in ways)

    def run(progress: Progress) -> None:
        Probe(index, measure, sink, sweeps).search(cost, comparison.workers, progress)

    return Plan("inverted", cost - DROPPED_COST * x.rows * sink.k, row_by_row(sink, run), indexed=True)


def _query_cost(index: InvertedIndex, measure: SparseMeasure, sink: sinks.Search, sweeps: bool, samples: int) -> float:
    trial = sinks.TopK(samples, sink.k + sink.triangle, measure.m) if sink.k else sinks.First(samples)
    trial.within(sink.max_distance)
    trial.triangle = sink.triangle and not sink.k
    return Probe(index, measure, trial, sweeps).trial(samples)
