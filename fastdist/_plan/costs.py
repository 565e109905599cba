"""What the planner takes things to cost, in nanoseconds on one thread. `python -m bench.refit` fits them anew."""

import math

from .._native.engine.core import Request

WORTH_PLANNING = 100e3  # a shorter scan is over before another method is chosen
CHURN = 50.0  # for a neighbour that a top-k takes in


def churn(request: Request, m: int) -> float:
    """What a row of a top-k spends on the neighbours that it takes in and drops again, if it meets m rows unsorted."""
    if not request.k or request.bound < math.inf:
        return 0
    return CHURN * min(request.k, m) * math.log1p(m / request.k)
