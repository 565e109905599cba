"""Makes the planner use one method."""

import math
from contextlib import ExitStack, contextmanager
from unittest import mock

from fastdist._plan import planner

CHEAPEST = planner.cheapest
until_the_test_ends = ExitStack()


def methods_for(kind):
    return ["scan", *(name for name, reach in planner.METHODS.items() if kind in reach.kinds)]


@contextmanager
def preferred(method, *, or_scan=True):
    """Every search that has pairs runs by this method, or by the scan if it declines. Yields the methods that ran."""
    ran = []

    def only(comparison, request):
        if not (comparison.has_kernel and len(comparison.x) and len(comparison.y)):
            return CHEAPEST(comparison, request)
        applies = method == "scan" or method in planner.bidders(comparison)
        plan = planner.bid(method, comparison, request, math.inf) if applies else None
        assert plan or or_scan, f"{method} declined"
        plan = plan or planner.bid("scan", comparison, request, math.inf)
        ran.append(plan.method)
        return plan

    with mock.patch.object(planner, "cheapest", only):
        yield ran


@contextmanager
def forced(method, *, or_scan=False):
    """Fails if the method declines. With `or_scan` it may, as long as it runs once."""
    with preferred(method, or_scan=or_scan) as ran:
        yield ran
    assert method in ran, f"{method} never ran"


def force(method, **options):
    """`forced` from here to the end of the test."""
    return until_the_test_ends.enter_context(forced(method, **options))


@contextmanager
def chosen():
    """Yields the methods that the planner picks."""
    picked = []

    def recorded(comparison, request):
        plan = CHEAPEST(comparison, request)
        picked.append(plan.method)
        return plan

    with mock.patch.object(planner, "cheapest", recorded):
        yield picked
