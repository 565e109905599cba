"""Ways to run a search. The scan measures every pair; the others skip pairs by proof and give the same answer.

A method is a module with `plan(comparison, sink, budget) -> Plan | None`. It returns None if it does not apply,
and should spend on its estimate only a small part of `budget`, the cost of the best plan so far. When run, it
offers the sink each pair that may count, once, with the distance that `comparison.measure()` gives that pair.
`comparison.prepared` is a dict if Y belongs to an Index. What a method stores there is shared by all later
queries and threads, so its cost does not count.
"""

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from .._native import scan, sinks
from .._types import Progress

if TYPE_CHECKING:
    from .._comparison import Comparison

METHODS: dict[str, tuple[str, ...]] = {  # by kind of rows
    "sets": ("inverted",),
    "sparse rows": ("inverted",),
    "bits": ("pigeonhole", "folded"),
    "strings": ("pigeonhole", "segments"),
    "vectors": ("pigeonhole", "folded", "screen", "boxes"),
}

WORTH_PLANNING = 100e3  # nanoseconds: a shorter scan is over before another method is chosen
NEIGHBOUR_COST = 400.0  # nanoseconds that a top-k spends on each place of a row in a triangle

forced: str | None = None  # tests name a method here, or "scan", to have it used wherever it applies


class Plan(NamedTuple):
    method: str
    cost: float  # about how many nanoseconds, on one thread
    run: Callable[[Progress], object]
    indexed: bool = False  # building costs about as much as probing, so one big search beats several small


Method = Callable[["Comparison", sinks.Search, float], Plan | None]


def in_both_orders(sink: sinks.Search, run: Callable[[Progress], object]) -> Callable[[Progress], None]:
    """Runs a triangle as a square less its diagonal. That suits a top-k, where a row's bound cannot speak for the
    other row of a pair."""

    def run_square(progress: Progress) -> None:
        sink.triangle, sink.skips_diagonal = False, True
        run(progress)
        sink.triangle, sink.skips_diagonal = True, False

    return run_square


def row_by_row(sink: sinks.Search, run: Callable[[Progress], object]) -> Callable[[Progress], object]:
    """For a method that finds each row's neighbours by that row's own bound."""
    return in_both_orders(sink, run) if sink.triangle and sink.k else run


def plan_scan(comparison: "Comparison", sink: sinks.Search) -> Plan:
    swapped = not (sink.triangle or sink.skips_diagonal) and comparison.better_swapped()
    measure = comparison.measure(swapped=swapped)
    # In a triangle, a row meets its first neighbours one by one, and takes in many that it drops again.
    dropping = NEIGHBOUR_COST * sink.k if sink.max_distance == math.inf else 0
    both_orders = sink.triangle and measure.pair_cost * measure.m / 2 < dropping

    def run(progress: Progress) -> None:
        sink.swapped = swapped
        scan.scan(measure, sink, comparison.workers, progress)
        sink.swapped = False

    cost = measure.pair_cost * measure.n * measure.m / (1 + sink.triangle - both_orders)
    return Plan("scan", cost, in_both_orders(sink, run) if both_orders else run)


def churn(comparison: "Comparison", sink: sinks.Search) -> float:
    """The time for the neighbours that a scan takes in and drops again. Costs leave it out, so a method that does
    not offer those neighbours subtracts it from its own."""
    if not sink.k or sink.max_distance < math.inf:
        return 0
    m = len(comparison.y)
    return 50 * len(comparison.x) * min(sink.k, m) * math.log1p(m / sink.k)


def cheapest(comparison: "Comparison", sink: sinks.Search) -> Plan:
    prepared = comparison.prepared
    if prepared is None or forced:
        return _by_bids(comparison, sink)[0]
    # For a single query the bidding takes longer than the search, so an Index first asks the last winner alone.
    request = len(comparison.x), sink.k, sink.max_distance
    last_request, winner, budget = prepared.get(__name__, (None, "", 0))
    if request == last_request and winner != "scan":
        plan = _method(winner)(comparison, sink, budget)
        if plan is not None and plan.cost < budget:
            return plan
    plan, budget = _by_bids(comparison, sink)
    prepared[__name__] = request, plan.method, budget
    return plan


def _by_bids(comparison: "Comparison", sink: sinks.Search) -> tuple[Plan, float]:
    """The best plan, and the cost that it had to beat."""
    best, beaten = plan_scan(comparison, sink), math.inf
    if best.cost == 0 or (forced is None and best.cost < WORTH_PLANNING):
        return best, beaten
    for name in METHODS.get(comparison.x._kind, ()):
        if forced in (None, name):
            budget = math.inf if forced else best.cost
            plan = _method(name)(comparison, sink, budget)
            if plan is not None and plan.cost < budget:
                best, beaten = plan, budget
    return best, beaten


@cache
def _method(name: str) -> Method:
    return cast(Method, import_module(f"{__name__}.{name}").plan)
