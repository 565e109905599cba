"""The inverted index, for sets and sparse rows. See src/kernels/sparse_index.pxi.

Costs are nanoseconds on one thread.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from ..._base.types import Progress
from ..._native.engine.core import Request
from ..._native.sinks.first import First
from ..._native.sinks.topk import TopK
from ..._native.sparse.measure import InvertedIndex, Probe, SparseMeasure, least_needed

if TYPE_CHECKING:
    from ..comparison import Comparison

MOST_ENTRIES = 2**30  # positions and slots have 32 bits
LONGEST_ROW = 10**7  # the margins for rounding hold up to here

PLANNING_COST = 50e3
BUILD_COST = 20.0  # for each entry
SAMPLES = 32
DROPPED_COST = 500.0  # for each place in a top-k: what a scan spends on neighbours that it drops again
DEPTH = 0.9  # lists go down to this share of the score that the threshold needs, so that queries can walk on


def estimate(comparison: "Comparison", request: Request, budget: float) -> Any:
    measure = comparison.measure()
    assert isinstance(measure, SparseMeasure)
    x, y, prepared = measure.x, measure.y, (comparison.prepared and comparison.prepared.notes)
    too_large = max(y.entries, y.rows) >= MOST_ENTRIES or max(x.longest, y.longest) > LONGEST_ROW
    if too_large or x.wild or y.wild or not measure.monotone:
        return None
    if prepared is None:
        if 2 * (PLANNING_COST + BUILD_COST * (y.entries + y.rows)) > budget:
            return None
        floor = int(DEPTH * least_needed(measure, request.bound))
        index = InvertedIndex(measure, floor, request.triangle, comparison.workers)
    else:
        # Queries with other values may be measured by another term, so that is part of the name.
        if (__name__, y) not in prepared:
            prepared[__name__, y] = InvertedIndex(measure, 0, False, comparison.workers)
        index = prepared[__name__, y]

    samples = min(x.rows // 16, SAMPLES)
    cost, sweeps = min(budget / 2, 10e3 * x.rows), bool(request.k) and not index.floor
    if samples:
        ways = (False,) if index.floor else (False, True)  # a sweep needs whole lists
        cost, sweeps = min((x.rows * _query_cost(index, measure, request, way, samples), way) for way in ways)

    def run(progress: Progress) -> None:
        Probe(index, measure, request.row_by_row(), sweeps).search(cost, comparison.workers, progress)

    return Closure(cost, run, indexed=True)


def _query_cost(index: InvertedIndex, measure: SparseMeasure, request: Request, sweeps: bool, samples: int) -> float:
    trial = TopK(samples, request.k + request.triangle, measure.m) if request.k else First(samples)
    trial = Request(trial, request.bound, request.triangle and not request.k)
    return Probe(index, measure, trial, sweeps).trial(samples)


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
