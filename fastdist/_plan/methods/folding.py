"""Size bounds and folded codes, for Tanimoto and its kin on bits with a threshold. See src/kernels/folded.pyx.

Costs are nanoseconds on one thread.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._base.machine import ALWAYS_FREE, free_memory
from ..._base.types import Array, Progress
from ..._native.bits import folding as folded
from ..._native.bits.folding import Folds, Sieve
from ..._native.bits.measure import BitsMeasure
from ..._native.engine.core import Request
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for

if TYPE_CHECKING:
    from ..comparison import Comparison

# Codes of sizes a and b that are within a distance d differ in at most slope(d) * (a + b) bits.
SLOPES: dict[str, Callable[[float], float]] = {
    "jaccard": lambda d: d / (2 - d),
    "tanimoto": lambda d: d / (2 - d),
    "dice": lambda d: d,
    "sokalsneath": lambda d: d / (4 - 3 * d),
    "cosine": lambda d: 2 / (1 + (1 - d) ** 2) - 1,  # which is reached where one code lies within the other
}
MARGIN = 1e-6  # bits, far more than any rounding
SAMPLE_ROWS = 128
PLANNING_COST = 100e3
HIT_COST = 20.0  # of a pair that passes, before its rows are read


class Allowance(NamedTuple):
    slope: float
    constant: float


class Choice(NamedTuple):
    words: int
    pair_cost: float
    passing: float  # the share of all pairs


def estimate(comparison: "Comparison", request: Request, budget: float) -> Any:
    name, bound = comparison.metric.name, request.bound
    if not (name in SLOPES or name == "hamming") or bound >= 0.999 * comparison.largest:
        return None
    if name == "cosine" and comparison.x._kind != "bits":
        return None
    measure = comparison.measure()
    if not isinstance(measure, BitsMeasure) or measure.field > 1:
        return None
    (x, _), (y, _) = measure.x_source, measure.y_source  # only integer signatures come with a selection
    size = y.shape[1]
    if not (8 if name == "hamming" else 0) < size <= folded.MOST_BYTES:
        return None

    def allowance(bound: float) -> Allowance:
        if name == "hamming":
            return Allowance(0, bound * measure.scale + MARGIN)
        return Allowance(SLOPES[name](bound), MARGIN)

    prepared, workers = (comparison.prepared and comparison.prepared.notes), comparison.workers
    rows = measure.n + (0 if request.triangle or prepared is not None else measure.m)
    pairs, folding = measure.n * measure.m / (1 + request.triangle), rows * (10 + size / 8)
    if prepared is None:
        if 8 * PLANNING_COST * threads_for(budget, workers) + 2 * folding > budget:
            return None
        widths = [words for power in range(11) for words in (2 << power, 3 << power) if 4 * words < size]
        choice = _choose(x, y, allowance(bound), [*widths, math.ceil(size / 4)])
    else:
        choice = _stored_choice(y, allowance(math.ceil(bound * 64) / 64), prepared)
        pairs = max(measure.n, folded.FEW_ROWS) * measure.m
    if choice is None:
        return None
    memory = (measure.n + measure.m) * folded.row_bytes(choice.words)
    if memory > ALWAYS_FREE and (__name__, choice.words) not in (prepared or ()) and 2 * memory > free_memory():
        return None
    cost = folding + pairs * choice.pair_cost

    def run(progress: Progress) -> None:
        kept, key = {} if prepared is None else prepared, (__name__, choice.words)
        if key not in kept:
            kept[key] = Folds(y, choice.words, workers)
        queries = kept[key] if request.triangle else Folds(x, choice.words, workers)
        Sieve(queries, kept[key], *allowance(bound)).search(measure, request, cost, workers, progress)

    return Closure(cost, run, indexed=request.sink.holds(pairs * choice.passing))


def _stored_choice(y: Array, allowance: Allowance, prepared: dict[Any, Any]) -> Choice | None:
    """An Index keeps only folds of the whole width, a half, a quarter, ..., so that their sum is bounded."""
    key = __name__, allowance
    if key not in prepared:
        words = max(math.ceil(y.shape[1] / 4), 2)
        widths = [words >> halvings for halvings in range(words.bit_length() - 2, -1, -1)]
        prepared[key] = _choose(y, y, allowance, widths)
    choice: Choice | None = prepared[key]
    return choice


def _choose(x: Array, y: Array, allowance: Allowance, widths: list[int]) -> Choice | None:
    """Tries ever longer folds on a sample."""
    x_picks, y_picks = sample(len(x), SAMPLE_ROWS, 0), sample(len(y), SAMPLE_ROWS, 1)
    itself = np.count_nonzero(x_picks[:, None] == y_picks) if x is y else 0
    x, y = x[x_picks], y[y_picks]
    best, compared = None, 0.0
    for words in widths:
        if best is not None and compared * folded.pair_cost(words) >= best.pair_cost:
            break
        folds = Folds(x, words, 1), Folds(y, words, 1)
        if best is None:
            a, b = folds[0].sizes[::4, None].astype(float), folds[1].sizes[::4]
            compared = float(np.mean(abs(a - b) <= allowance.slope * (a + b) + allowance.constant))
        passing = (Sieve(*folds, *allowance).count() - itself) / SAMPLE_ROWS**2
        cost = compared * folded.pair_cost(words) + passing * (HIT_COST + x.shape[1] / 16)
        if best is None or cost < best.pair_cost:
            best = Choice(words, cost, passing)
    return best


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
