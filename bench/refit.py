"""Fits the planner's constants, in fastdist/_plan/costs.py, to this machine.

Each method that bids for a search is run on one thread, and timed. Raising one constant a little shows its part in the
estimate. A least-squares fit scales the parts to the times, and leaves alone the constants that they say nothing of.
"""

import argparse
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import nnls

import fastdist as fd
from fastdist._native.engine.core import Request
from fastdist._native.sinks.pairs import Pairs
from fastdist._native.sinks.topk import TopK
from fastdist._plan import costs, planner
from fastdist._plan.arguments import compare
from fastdist._plan.comparison import Comparison
from tests import workloads

CONSTANTS = [name for name, value in vars(costs).items() if name.isupper() and isinstance(value, float)]
NUDGE = 1e-3
STIFFNESS = 0.3  # doubling a constant counts as much as a relative error of this size in one search
LONGEST = 3e9  # nanoseconds: a method that expects to take longer is not run

ROWS = [
    *(("euclidean", partial(workloads.floats, columns, np.float64)) for columns in (2, 3, 6, 10)),
    *(("cosine", partial(workloads.floats, columns, np.float32)) for columns in (32, 128, 384)),
    *(("hamming", partial(workloads.bits, width)) for width in (4, 8, 32)),
    ("jaccard", partial(workloads.bits, 32)),
    ("jaccard", workloads.sets),
    ("cosine", workloads.sparse),
    *(("levenshtein", partial(workloads.strings, length)) for length in (10, 16)),
]


class Timing(NamedTuple):
    search: int
    method: str
    estimate: float
    parts: list[float]  # of the estimate, one for each constant
    measured: float


def searches(sizes: list[int]) -> Iterator[tuple[Comparison, Any]]:
    """Comparisons, each with a function that makes a fresh request."""
    rng = np.random.default_rng(0)
    for metric, draw in ROWS:
        for n in sizes:
            X = draw(rng, n)
            near = float(np.quantile(fd.topk(X[:100], X, k=2, metric=metric)[1][:, 1], 0.1, method="lower"))
            itself, few = compare(X, None, metric, {}, 1), compare(draw(rng, n // 20), X, metric, {}, 1)
            yield itself, lambda n=n, near=near: Request(Pairs(n, 2**26), near, triangle=True)
            yield few, lambda n=n, near=near: Request(Pairs(n // 20, 2**26, n), near)
            yield few, lambda n=n: Request(TopK(n // 20, 10, n))


def timed(search: int, method: str, comparison: Comparison, request: Any) -> Timing | None:
    plan = planner.bid(method, comparison, request(), LONGEST)
    if plan is None:
        return None
    parts = []
    for name in CONSTANTS:
        with mock.patch.object(costs, name, getattr(costs, name) * (1 + NUDGE)):
            nudged = planner.bid(method, comparison, plan.request, LONGEST) or plan
        parts.append((nudged.estimate.cost - plan.estimate.cost) / NUDGE)
    times = []
    for _ in range(2):
        start = time.perf_counter_ns()
        plan._replace(request=request()).run(None)
        times.append(time.perf_counter_ns() - start)
    return Timing(search, method, plan.estimate.cost, parts, min(times))


def fitted_factors(timings: list[Timing]) -> np.ndarray:
    parts = np.array([each.parts for each in timings])
    estimates, measured = np.array([(each.estimate, each.measured) for each in timings]).T
    scale = np.sqrt(estimates * measured)  # so that too high and too low weigh alike
    rows = np.vstack([parts / scale[:, None], STIFFNESS * np.eye(len(CONSTANTS))])
    wanted = np.append((measured - estimates + parts.sum(1)) / scale, np.full(len(CONSTANTS), STIFFNESS))
    return nnls(rows, wanted)[0]


def summary(timings: list[Timing], factors: np.ndarray) -> str:
    estimates = [max(each.estimate + np.dot(each.parts, factors - 1), 1) for each in timings]
    error = math.exp(
        np.mean([abs(math.log(cost / each.measured)) for cost, each in zip(estimates, timings, strict=True)])
    )
    losses = []
    for search in {each.search for each in timings}:
        bids = [(cost, each.measured) for cost, each in zip(estimates, timings, strict=True) if each.search == search]
        losses.append(min(bids)[1] / min(measured for _, measured in bids))
    return (
        f"estimates are off by {error:.2f}x on average; the method chosen takes {np.mean(losses):.2f}x the time of the "
        f"best, and at worst {max(losses):.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.refit", description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 15_000, 60_000], help="the sizes to time")
    timings = [
        timing
        for search, (comparison, request) in enumerate(searches(parser.parse_args().rows))
        for method in ["scan", *planner.bidders(comparison)]
        if (timing := timed(search, method, comparison, request))
    ]
    factors = fitted_factors(timings)
    for name, factor in zip(CONSTANTS, factors, strict=True):
        if abs(factor - 1) > 0.05:
            print(f"{name} = {getattr(costs, name) * factor:.3g}  (it is {getattr(costs, name):g})")
    print(f"As they are, {summary(timings, np.ones(len(CONSTANTS)))}.")
    print(f"With these, {summary(timings, factors)}.")


if __name__ == "__main__":
    main()
