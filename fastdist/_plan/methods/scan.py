"""Measures every pair."""

from typing import NamedTuple

from ..._base.types import Progress
from ..._native.engine.core import Measure, Request
from ..._native.engine.scan import scan
from .. import costs
from ..comparison import Comparison


class Estimate(NamedTuple):
    cost: float
    measuring: float  # the part of the cost that goes on distances
    measure: Measure
    swapped: bool
    row_by_row: bool
    design: None = None
    indexed: bool = False


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate:
    swapped = not (request.triangle or request.skips_diagonal) and comparison.better_swapped()
    measure = comparison.measure(swapped=swapped)
    churn = costs.churn(request, len(comparison.y))
    # In a triangle, a row meets its first neighbours one by one, and takes in many that it drops again.
    row_by_row = request.triangle and measure.pair_cost * measure.m / 2 < churn
    measuring = measure.pair_cost * measure.n * measure.m / (1 + request.triangle - row_by_row)
    return Estimate(measuring + churn * len(comparison.x), measuring, measure, swapped, row_by_row)


def build(comparison: Comparison, design: None) -> None:
    pass


def run(comparison: Comparison, request: Request, estimate: Estimate, built: None, progress: Progress) -> None:
    request = request.exchanged() if estimate.swapped else request.row_by_row() if estimate.row_by_row else request
    scan(estimate.measure, request, comparison.workers, progress)
