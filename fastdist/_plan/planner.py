"""Chooses how to run a search. The scan measures every pair; the other methods skip pairs by proof, and give the same
answer. Each estimates its cost, and only the cheapest builds and runs."""

import math
from collections.abc import Hashable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol, cast

from .._base.geometry import Angle, Arc, Edits, Jaro, Mismatches, Norm, Overlap, Product, Tversky
from .._base.metrics import Kind
from .._base.types import Progress
from .._native.engine.core import Request
from . import costs
from .comparison import Comparison
from .methods import scan
from .plain import PlainComparison

KEPT_DESIGNS = 3  # an Index keeps this many builds of each method


class Reach(NamedTuple):
    """Where a method bids."""

    kinds: tuple[Kind, ...]
    geometries: tuple[type, ...] | None  # None for a method that needs none
    mirrors: bool = False  # it heeds the bounds of columns as well as those of rows


METHODS = {
    "multi_index": Reach(("bits", "strings", "vectors"), (Mismatches,)),
    "folding": Reach(("bits", "vectors"), (Mismatches, Overlap, Tversky)),
    "screen": Reach(("vectors",), (Norm, Angle, Product), mirrors=True),
    "kd_tree": Reach(("vectors",), (Norm, Arc)),
    "projection": Reach(("vectors",), (Norm, Angle), mirrors=True),
    "inverted_index": Reach(("sets", "sparse rows"), None),
    "deletions": Reach(("strings",), (Edits,)),
    "pass_join": Reach(("strings",), (Edits, Jaro, Mismatches)),
}


class Estimate(Protocol):
    """A method's bid. It may hold more, for its own `run`."""

    @property
    def cost(self) -> float:
        """About how many nanoseconds, on one thread. What an Index will keep does not count."""

    @property
    def design(self) -> Hashable:
        """What to build, in plain values. With the metric and Y, it decides the build."""

    @property
    def indexed(self) -> bool:
        """Whether building costs about as much as searching, so that one big search beats several small ones."""


class Method(Protocol):
    """A module in `methods`."""

    def estimate(self, comparison: Comparison, request: Request, budget: float) -> Estimate | None:
        """None if the method does not apply. It works from sizes or a sample, or from what an Index has built already,
        and spends only a small part of `budget`, the cost of the best plan so far."""

    def build(self, comparison: Comparison, design: Any) -> Any:
        """A named tuple of arrays and numbers, made from Y alone, which never changes."""

    def run(self, comparison: Comparison, request: Request, estimate: Any, built: Any, progress: Progress) -> None:
        """Offers each pair that may count, once, with the distance that `comparison.measure()` gives it."""


class Plan(NamedTuple):
    method: str
    comparison: Comparison
    request: Request
    estimate: Estimate

    @property
    def mirrors(self) -> bool:
        """Whether it can also run a mirrored request."""
        if self.method == "scan":
            return self.comparison.symmetric and not self.comparison.better_swapped()
        return self.method in METHODS and METHODS[self.method].mirrors

    def run(self, progress: Progress) -> None:
        if isinstance(self.comparison, PlainComparison):
            self.comparison.search(self.request, progress)
        else:
            module_of(self.method).run(self.comparison, self.request, self.estimate, self._built(), progress)

    def _built(self) -> Any:
        prepared, design = self.comparison.prepared, self.estimate.design
        if prepared is None or design is None:
            return module_of(self.method).build(self.comparison, design)
        built = prepared.built.get((self.method, design))
        if built is None:
            built = prepared.cache and prepared.cache.load(self.method, design)
            if built is None:
                built = module_of(self.method).build(self.comparison, design)
                if prepared.cache:
                    prepared.cache.keep(self.method, design, built)
            kept = prepared.built
            dropped = [key for key in kept if key[0] == self.method][: 1 - KEPT_DESIGNS]
            prepared.built = {key: kept[key] for key in kept if key not in dropped} | {(self.method, design): built}
        return built


class _Unmeasured(NamedTuple):
    cost: float = 0
    design: None = None
    indexed: bool = False


def cheapest(comparison: Comparison, request: Request) -> Plan:
    if not comparison.has_kernel:
        return Plan("plain", comparison, request, _Unmeasured())
    if comparison.prepared is None:
        return _by_counting(comparison, request) or _by_bids(comparison, request)[0]
    # For a single query the bidding takes longer than the search, so an Index first asks the last winner alone.
    shape = len(comparison.x), request.k, request.bound
    last_shape, winner, budget = comparison.prepared.notes.get(__name__, (None, "", 0))
    if shape == last_shape and winner != "scan" and (plan := bid(winner, comparison, request, budget)):
        return plan
    plan, budget = _by_bids(comparison, request)
    comparison.prepared.notes[__name__] = shape, plan.method, budget
    return plan


def bidders(comparison: Comparison) -> list[str]:
    """The methods other than the scan whose proofs hold for these rows and this metric."""
    kind, geometry = comparison.x._kind, comparison.metric.geometry
    return [
        name
        for name, reach in METHODS.items()
        if kind in reach.kinds and (reach.geometries is None or isinstance(geometry, reach.geometries))
    ]


def bid(method: str, comparison: Comparison, request: Request, budget: float) -> Plan | None:
    """The method's plan, if it is within the budget."""
    estimate = module_of(method).estimate(comparison, request, budget)
    return None if estimate is None or estimate.cost >= budget else Plan(method, comparison, request, estimate)


def _by_counting(comparison: Comparison, request: Request) -> Plan | None:
    """Counting is no rival of the methods: it thins the rows out, and they bid for what it leaves."""
    if comparison.x._kind != "sets" or not request.triangle or request.bounds_rows:
        return None
    from .methods import counting  # late, as all methods are

    estimate = counting.estimate(comparison, request, lambda rest, asked, progress: cheapest(rest, asked).run(progress))
    return estimate and Plan("counting", comparison, request, estimate)


def _by_bids(comparison: Comparison, request: Request) -> tuple[Plan, float]:
    """The best plan, and the cost that it had to beat."""
    scanning = scan.estimate(comparison, request, math.inf)
    best, beaten = Plan("scan", comparison, request, scanning), math.inf
    for method in bidders(comparison) if scanning.measuring >= costs.WORTH_PLANNING else ():
        if plan := bid(method, comparison, request, best.estimate.cost):
            best, beaten = plan, best.estimate.cost
    return best, beaten


@cache
def module_of(method: str) -> Method:
    """Imported when first asked, which keeps its kernels out of the time that `import fastdist` takes."""
    return cast(Method, import_module(f"{__package__}.methods.{method}"))
