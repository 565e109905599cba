"""Size bounds and folded codes, for overlaps and mismatches of bits within a threshold. See src/bits/folding.pyx."""

import math
from typing import NamedTuple, cast

import numpy as np

from ..._base.geometry import Mismatches, Overlap, Tversky
from ..._base.machine import ALWAYS_FREE, free_memory
from ..._base.types import Array, Progress
from ..._native.bits.folding import FEW_ROWS, LAYOUT, MOST_BYTES, FoldSearch, fold, pair_cost, row_bytes
from ..._native.bits.measure import BitsMeasure
from ..._native.engine.core import Request
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for
from .. import costs
from ..comparison import Comparison

MARGIN = 1e-6  # bits, far more than any rounding
SLOPE_MARGIN = 1e-9  # keeps a slope above -1, which would leave a division by zero
SAMPLE_ROWS = 128


class Allowance(NamedTuple):
    """Codes of sizes a and b may differ in x_slope * a + y_slope * b + constant bits."""

    x_slope: float
    y_slope: float
    either: bool  # or in as many as the slopes allow in the other order
    constant: float
    least_size: int  # 1 if empty codes match nothing


class Choice(NamedTuple):
    words: int
    pair_cost: float
    passing: float  # the share of all pairs


class Estimate(NamedTuple):
    cost: float
    measure: BitsMeasure
    design: tuple[int, ...]  # the words in a fold, and then the layout of the panels
    indexed: bool


class Folds(NamedTuple):
    sizes: Array
    rows: Array
    panels: Array


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    if request.bound >= 0.999 * comparison.largest:
        return None
    measure, prepared = comparison.measure(), comparison.prepared
    if not isinstance(measure, BitsMeasure) or measure.field > 1:
        return None
    (x, _), (y, _) = measure.x_source, measure.y_source  # only integer signatures come with a selection
    size, allowance = y.shape[1], _allowance(comparison, measure, request.bound)
    # Without a slope, only a fold that is shorter than the code gains anything.
    if not (8 if isinstance(comparison.metric.geometry, Mismatches) else 0) < size <= MOST_BYTES:
        return None
    rows = measure.n + (0 if request.triangle or prepared else measure.m)
    pairs, folding = (
        measure.n * measure.m / (1 + request.triangle),
        rows * (costs.FOLDING_ROW + size * costs.FOLDING_ROW_BYTE),
    )
    if prepared is None:
        if 8 * costs.FOLDING_PLANNING * threads_for(budget, comparison.workers) + 2 * folding > budget:
            return None
        widths = [words for power in range(11) for words in (2 << power, 3 << power) if 4 * words < size]
        choice = _choose(x, y, allowance, [*widths, math.ceil(size / 4)])
    else:
        key = __name__, _allowance(comparison, measure, math.ceil(request.bound * 64) / 64)
        if key not in prepared.notes:  # of the whole width, a half, a quarter, ..., so that many thresholds share one
            words = max(math.ceil(size / 4), 2)
            widths = [words >> halvings for halvings in range(words.bit_length() - 2, -1, -1)]
            prepared.notes[key] = _choose(y, y, key[1], widths)
        choice, pairs = prepared.notes[key], max(measure.n, FEW_ROWS) * measure.m
    design, memory = (choice.words, *LAYOUT), (measure.n + measure.m) * row_bytes(choice.words)
    if memory > ALWAYS_FREE and not (prepared and ("folding", design) in prepared.built) and 2 * memory > free_memory():
        return None
    return Estimate(folding + pairs * choice.pair_cost, measure, design, request.sink.holds(pairs * choice.passing))


def build(comparison: Comparison, design: tuple[int, ...]) -> Folds:
    return Folds(*fold(cast(BitsMeasure, comparison.measure()).y_source[0], design[0], comparison.workers))


def run(comparison: Comparison, request: Request, estimate: Estimate, built: Folds, progress: Progress) -> None:
    measure, workers = estimate.measure, comparison.workers
    queries = built if request.triangle else fold(measure.x_source[0], estimate.design[0], workers)
    search = FoldSearch(queries, built, *_allowance(comparison, measure, request.bound))
    search.search(measure, request, estimate.cost, workers, progress)


def _allowance(comparison: Comparison, measure: BitsMeasure, bound: float) -> Allowance:
    geometry, least_size = comparison.metric.geometry, not measure.empty_distance <= bound
    if isinstance(geometry, Tversky):
        x_slope, y_slope = geometry.slopes(bound, comparison.params)
        return Allowance(x_slope + SLOPE_MARGIN, y_slope + SLOPE_MARGIN, geometry.either, MARGIN, least_size)
    if isinstance(geometry, Overlap):
        slope = geometry.slope(bound, comparison.params)
        return Allowance(slope, slope, False, MARGIN, least_size)
    return Allowance(0, 0, False, bound * measure.scale + MARGIN, 0)


def _choose(x: Array, y: Array, allowance: Allowance, widths: list[int]) -> Choice:
    """Tries ever longer folds on a sample."""
    x_picks, y_picks = sample(len(x), SAMPLE_ROWS, 0), sample(len(y), SAMPLE_ROWS, 1)
    itself = np.count_nonzero(x_picks[:, None] == y_picks) if x is y else 0
    x, y = x[x_picks], y[y_picks]
    best, compared = Choice(0, math.inf, 1), 0.0
    for words in widths:
        if compared * pair_cost(words) >= best.pair_cost:
            break
        x_folds, y_folds = Folds(*fold(x, words, 1)), Folds(*fold(y, words, 1))
        if not best.words:
            a, b = x_folds.sizes[::4, None].astype(float), y_folds.sizes[::4]
            allowed = allowance.x_slope * a + allowance.y_slope * b + allowance.constant
            compared = 1 if allowance.either else float(np.mean(abs(a - b) <= allowed))
        passing = max(FoldSearch(x_folds, y_folds, *allowance).count() - int(itself), 0) / SAMPLE_ROWS**2
        cost = compared * pair_cost(words) + passing * (costs.FOLDING_HIT + x.shape[1] * costs.FOLDING_HIT_BYTE)
        if cost < best.pair_cost:
            best = Choice(words, cost, passing)
    return best
