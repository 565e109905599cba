"""Searches by length, angle or inner product: rows quantised to bytes rule out most pairs, with a bounded error."""

import math
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from ..._base.geometry import Angle, Product
from ..._base.progress import part
from ..._base.types import Array, Floats, Indices, Progress
from ..._native.engine.core import Request
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for
from ..._native.sinks.topk import TopK
from ..._native.vectors.int8 import products
from ..._native.vectors.int8.quantise import Frame, quantise
from ..._native.vectors.int8.screen import Screen
from ..._rows.vectors import Vectors
from .. import costs, points
from ..comparison import Comparison

# For safety.
PART_BYTES = 2**26  # without an Index, Y is quantised a part at a time, so that the working memory is bounded
TERM_BYTES = 20  # of a quantised row, beside one for each column
# For speed.
PATIENCE = 0.04  # the share of the scan's time that a failing screen may waste
LENIENCY = 3  # a row of a top-k may spend this many times what is expected on its candidates
WORTH_A_TRIAL = 8e6  # ns of screening, above which it pays to look for fewer columns that will do
SHORT_SEARCH, FEW_PAIRS = 1e8, 1e5  # ns, and pairs that pass; below both, batches do not repay their trials
DOUBLING_COLUMNS = 800  # rows this wide measure two candidates for each neighbour, as their errors add up
FRAME_ROWS, TRIAL_ROWS = 32, 12
ROUNDING = 1.04  # of a squared threshold, for the pairs that pass by their error


class Design(NamedTuple):
    chosen: tuple[int, ...] | None  # the columns to screen by, or None for all
    layout: tuple[int, int, int] | None  # of the panels that an Index keeps, or None if none are kept


class Estimate(NamedTuple):
    cost: float
    design: Design
    indexed: bool
    parts: int
    prices: tuple[float, float, float]  # the `costs` of a Screen


class Quantised(NamedTuple):
    """A frame, and the rows of Y in it if the design keeps them."""

    chosen: Indices
    centre: Floats
    scales: Floats
    scale: float
    panels: Array
    terms: Array


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    n, m, columns = len(comparison.x), len(comparison.y), cast(Vectors, comparison.y).columns
    scales, kept = points.column_scales(comparison), comparison.prepared is not None
    if scales is None or not 0 < columns <= products.MOST_COLUMNS or (request.bounds_rows and not request.k):
        return None

    k, pairs, exact = min(request.k, m), n * m / (1 + request.triangle), points.exact_cost(columns)
    chosen, passing = None, 0.0
    if (
        not (k or kept or isinstance(comparison.metric.geometry, Product))
        and columns >= 32
        and pairs * _screen_cost(columns) > WORTH_A_TRIAL
    ):
        chosen, passing = _trial(comparison, scales, request.bound, pairs)
    width = columns if chosen is None else len(chosen)
    screening, opening = _screen_cost(width), 0.0
    parts = 1 if kept else math.ceil(m * (width + TERM_BYTES) / PART_BYTES)
    if k:
        opening = k * (costs.SCREEN_NEIGHBOUR + (1 + columns / DOUBLING_COLUMNS) * exact)
        opening += costs.SCREEN_CANDIDATE * (k + 4) * math.log1p(m / k)
    if k and request.triangle:
        # Within a part both orders of a pair are screened, and between parts more pairs are measured.
        parts = 1 if kept else min(max(parts, round(n * screening / (2 * opening))), n)
        pairs, opening = pairs * (1 + 1 / parts), opening * (1 + math.log(parts))
    cost = pairs * (screening + passing * exact) + n * (opening + _quantising_cost(columns))
    if kept:
        cost += costs.SCREEN_KEPT_START + costs.SCREEN_KEPT_VALUE * columns * m
    else:
        cost += costs.SCREEN_START + costs.SCREEN_START_COLUMN * columns + _quantising_cost(columns) * m
    design = Design(chosen, products.layout(width) if kept else None)
    indexed = chosen is not None and cost < SHORT_SEARCH and passing * pairs < FEW_PAIRS
    return Estimate(cost, design, indexed, parts, (screening, exact, LENIENCY * opening + costs.churn(request, m)))


def build(comparison: Comparison, design: Design) -> Quantised:
    """Any centre and scale give the right answer. Those of the typical rows make the bytes most precise."""
    scales = cast(Floats, points.column_scales(comparison))
    chosen = np.arange(len(scales)) if design.chosen is None else np.array(design.chosen)
    with np.errstate(all="ignore"):
        some = points.sampled(comparison, comparison.y, FRAME_ROWS, 0)[:, chosen]
        centre = points.typical(some) * (not isinstance(comparison.metric.geometry, Product))
        spread = float(np.sort(np.abs((some - centre) * scales[chosen]).max(1))[FRAME_ROWS * 3 // 4])
    plain = spread == 0 or isinstance(comparison.metric.geometry, Angle)
    scale = 1 if plain else 1 / min(max(spread, 1 / points.SPREAD_RANGE), points.SPREAD_RANGE)
    frame = chosen, centre, scales[chosen], scale
    rows = len(comparison.y) if design.layout else 0
    return Quantised(*frame, *_quantise(comparison, points.frame(comparison, *frame), 0, rows))


def run(comparison: Comparison, request: Request, estimate: Estimate, built: Quantised, progress: Progress) -> None:
    x, y, m = cast(Vectors, comparison.x), cast(Vectors, comparison.y), len(comparison.y)
    frame, measure = points.frame(comparison, *built[:4]), comparison.measure()
    options = estimate.prices, PATIENCE, comparison.workers
    for start, end in pairwise(m * number // estimate.parts for number in range(estimate.parts + 1)):
        rows = (built.panels, built.terms) if estimate.design.layout else _quantise(comparison, frame, start, end)
        screen = Screen(frame, y.array, y.selection, start, end, *rows)
        first, last = (start / m) ** (1 + request.triangle), (end / m) ** (1 + request.triangle)
        queries = end if request.triangle else len(x)
        if request.k and request.triangle and _pays_twice_over(comparison, request, estimate, screen, start, end):
            # The part first meets itself in both orders, which gives its rows their bounds.
            middle = first + (last - first) * (end - start) / end
            shown = part(progress, first, middle)
            screen.search(x.array, x.selection, start, end, measure, request.row_by_row(), *options, shown)
            queries, first = start, middle
        screen.search(x.array, x.selection, 0, queries, measure, request, *options, part(progress, first, last))
        if request.sink.full:
            return
        del rows, screen  # before the next part is made


def _pays_twice_over(
    comparison: Comparison, request: Request, estimate: Estimate, screen: Screen, start: int, end: int
) -> bool:
    """Whether a few of the part's rows find their neighbours in it in half the time of a scan."""
    rows = cast(Vectors, comparison.x)._take(start + sample(end - start, TRIAL_ROWS, 0))
    trial = Request(TopK(TRIAL_ROWS, min(request.k, len(comparison.y)) + 1, -1), request.bound)
    measure, (screening, exact, opening) = comparison.between(rows, comparison.y).measure(), estimate.prices
    prices = screening + measure.pair_cost - comparison.measure().pair_cost / 2, exact, opening
    screen.search(rows.array, rows.selection, 0, TRIAL_ROWS, measure, trial, prices, PATIENCE, 1, None)
    return not screen.fell_back


def _screen_cost(columns: int) -> float:
    return costs.SCREEN_PAIR + products.product_cost(columns)


def _quantising_cost(columns: int) -> float:
    return costs.SCREEN_ROW + columns * (costs.SCREEN_ROW_COLUMN + costs.SCREEN_ROW_VECTOR / products.VECTOR_LANES)


def _quantise(comparison: Comparison, frame: Frame, start: int, end: int) -> tuple[Array, Array]:
    y = cast(Vectors, comparison.y)
    workers = threads_for((end - start) * _quantising_cost(y.columns), comparison.workers)
    return quantise(frame, y.array, y.selection, start, end, workers)


def _trial(comparison: Comparison, scales: Floats, bound: float, pairs: float) -> tuple[tuple[int, ...], float]:
    """The columns to screen by, and the share of pairs that pass. Most pairs are so far beyond a tight threshold
    that a few of the columns show it."""
    limit, count = points.squared_radius(comparison, bound), int(np.clip(math.sqrt(pairs) / 80, 48, 512))
    with np.errstate(all="ignore"):
        sides = enumerate([comparison.x, comparison.y, comparison.y])
        x, y, others = (points.sampled(comparison, rows, count, seed) * scales for seed, rows in sides)
        order = np.argsort(-others.var(0))  # the columns where y itself happens to vary most would flatter the trial
        x, y, columns = x[:, order], y[:, order], len(order)
        widths = {16 * round(columns * 0.8**power / 16) for power in range(1, 20)}
        squares = np.zeros((count, count))
        best = math.inf, columns, 0.0
        for start, end in pairwise(sorted({0, columns} | {width for width in widths if width < columns})):
            if _screen_cost(end) > best[0]:
                break
            squares += points.matrix(x[:, start:end], y[:, start:end], "sqeuclidean")
            passing = np.count_nonzero(squares <= ROUNDING * limit) / squares.size
            best = min(best, (_screen_cost(end) + passing * points.exact_cost(columns), end, passing))
    return tuple(np.sort(order[: best[1]]).tolist()), best[2]
