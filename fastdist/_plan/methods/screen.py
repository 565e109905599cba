"""Euclidean and angular searches: products of 8-bit codes rule out most pairs, with a bound on their error."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from ..._base.metrics import VECTORS
from ..._base.progress import part
from ..._base.types import Floats, Indices, Progress
from ..._native.engine.core import Request
from ..._native.sinks.topk import TopK
from ..._native.vectors.int8 import screen
from ..._rows.vectors import Vectors
from .. import costs
from ..comparison import Comparison

ANGULAR = ("cosine", "correlation")
EUCLIDEAN = ("euclidean", "sqeuclidean", "seuclidean")
PART_BYTES = 2**26  # Y is coded a part at a time, so that the working memory is bounded
PATIENCE = 0.04  # the share of the scan's time that a failing filter may waste
WORTH_A_TRIAL = 8e6  # nanoseconds of screening, above which it pays to look for fewer columns that will do
SAMPLE_ROWS = 32


def estimate(comparison: Comparison, request: Request, budget: float) -> Any:
    x, y = cast(Vectors, comparison.x), cast(Vectors, comparison.y)
    n, m, columns = len(x), len(y), y.columns
    scales = _column_scales(comparison)
    if scales is None or not 0 < columns <= screen.MOST_COLUMNS:
        return None

    k, pairs, exact = min(request.k, m), n * m / (1 + request.triangle), _exact_cost(columns)
    chosen, passing = np.arange(columns), 0.0
    tried = (
        not k
        and (comparison.prepared and comparison.prepared.notes) is None
        and columns >= 32
        and pairs * _screen_cost(columns) > WORTH_A_TRIAL
    )
    if tried:
        with np.errstate(all="ignore"):
            chosen, passing = _trial(comparison, scales, request.bound, pairs)
    screening = _screen_cost(len(chosen))
    # Wider rows have more candidates for each neighbour: their errors add up faster than their distances spread.
    opening = k * (60 + (1 + columns / 800) * exact) + 20 * (k + 4) * math.log1p(m / k) if k else 0
    parts = math.ceil(m * (len(chosen) + 20) / PART_BYTES)
    if k and request.triangle:
        # Within a part both orders of a pair are screened, and between parts more pairs are measured.
        parts = min(max(parts, round(n * screening / (2 * opening))), n)
        pairs, opening = pairs * (1 + 1 / parts), opening * (1 + math.log(parts))
    cost = pairs * (screening + passing * exact) + n * (opening + screen.coding_cost(columns))
    cost += (
        0.03 * columns * m
        if (comparison.prepared and comparison.prepared.notes) is not None
        else screen.coding_cost(columns) * m
    )
    cost += 20e3 if (comparison.prepared and comparison.prepared.notes) is not None else 60e3 + 300 * columns
    dropped = len(comparison.x) * costs.churn(request, len(comparison.y))
    allowed = 3 * opening + dropped / n

    def pays_twice_over(codes: screen.Codes) -> bool:
        """Whether a few of the part's rows find their neighbours in it in half the time of a scan."""
        rows, trial = x._take(codes.start + _places(codes.end - codes.start, 12)), TopK(12, k + 1, m)
        trial = Request(trial, request.bound)
        measure = comparison.between(rows, y).measure()
        handicap = measure.pair_cost - comparison.measure().pair_cost / 2
        search = screen.Screen(rows, y, measure, trial, screening + handicap, exact, allowed, PATIENCE)
        search.search(0, len(rows), codes, 1, None)
        return not search.gave_way

    def run(progress: Progress) -> None:
        search = screen.Screen(x, y, comparison.measure(), request, screening, exact, allowed, PATIENCE)
        for codes in _coded(comparison, chosen, scales, parts):
            start, end = ((row / m) ** (1 + request.triangle) for row in (codes.start, codes.end))
            rows = codes.end if request.triangle else n
            if k and request.triangle and pays_twice_over(codes):
                # The part first meets itself in both orders, which gives its rows their bounds.
                middle = start + (end - start) * (codes.end - codes.start) / codes.end
                itself = screen.Screen(
                    x, y, comparison.measure(), request.row_by_row(), screening, exact, allowed, PATIENCE
                )
                itself.search(codes.start, codes.end, codes, comparison.workers, part(progress, start, middle))
                rows, start = codes.start, middle
            search.search(0, rows, codes, comparison.workers, part(progress, start, end))
            if request.sink.full:
                return

    # A short search that finds little is not worth cutting into batches, each with a trial and codes of its own.
    return Closure(cost, run, indexed=tried and cost < 1e8 and passing * pairs < 1e5)


def _screen_cost(columns: int) -> float:
    """Nanoseconds for a pair that is ruled out."""
    return 0.08 + screen.product_cost(columns)


def _exact_cost(columns: int) -> float:
    """Nanoseconds for one that is not."""
    return 30 + 0.3 * columns


def _column_scales(comparison: Comparison) -> Floats | None:
    """What makes the metric a plain Euclidean or angular one, or None if nothing does."""
    name, params = comparison.metric.name, comparison.params
    if name not in ANGULAR + EUCLIDEAN and not (name == "minkowski" and params.get("p", 2) == 2):
        return None
    weights = params.get("V" if name == "seuclidean" else "w")
    if weights is None:
        return np.ones(cast(Vectors, comparison.y).columns)
    weights = np.asarray(weights, float)
    if name in ANGULAR or not np.all((weights > 1e-30) & (weights < 1e30)):
        return None
    return cast(Floats, weights ** (-0.5 if name == "seuclidean" else 0.5))


def _places(rows: int, count: int, skipped: int = 0) -> Indices:
    """Row numbers from all over. Steps of the golden ratio fall in with no period of the data."""
    return np.array(np.arange(skipped, skipped + min(count, rows)) * (5**0.5 - 1) / 2 % 1 * rows, np.int64)


def _sample(rows: Vectors, count: int, metric: str, skipped: int = 0) -> Floats:
    """Some of the rows, as points."""
    sample = rows._take(_places(len(rows), count, skipped)).gathered().astype(float)
    if metric == "correlation":
        sample -= sample.mean(1, keepdims=True)
    if metric in ANGULAR:
        sample /= np.sqrt(np.einsum("ij,ij->i", sample, sample))[:, None]
    sample[~np.isfinite(sample)] = 0
    return sample


def _trial(comparison: Comparison, scales: Floats, max_distance: float, pairs: float) -> tuple[Indices, float]:
    """The columns to screen by, and the share of pairs that pass. Most pairs are so far beyond a tight threshold
    that a few of the columns show it."""
    name, count = comparison.metric.name, int(np.clip(math.sqrt(pairs) / 80, 48, 512))
    x = _sample(cast(Vectors, comparison.x), count, name) * scales
    y = _sample(cast(Vectors, comparison.y), count, name, count) * scales
    reach = 2 * max_distance if name in ANGULAR else max_distance if name == "sqeuclidean" else np.square(max_distance)
    order = np.argsort(-y.var(0))
    x, y, columns = x[:, order], y[:, order], len(order)
    widths = {16 * round(columns * 0.8**power / 16) for power in range(1, 20)}
    squares, more = np.zeros((2, len(x), len(y)))
    best = math.inf, columns, 0.0
    for start, end in pairwise(sorted({0, columns} | {width for width in widths if width < columns})):
        if _screen_cost(end) > best[0]:
            break
        some = Comparison(Vectors(x[:, start:end]), Vectors(y[:, start:end]), VECTORS["sqeuclidean"], {}, 1)
        some.fill(more, False, None)
        squares += more
        passing = np.count_nonzero(squares <= 1.04 * reach) / squares.size
        best = min(best, (_screen_cost(end) + passing * _exact_cost(columns), end, passing))
    return np.sort(order[: best[1]]), best[2]


def _coded(comparison: Comparison, chosen: Indices, scales: Floats, parts: int) -> Iterator[screen.Codes]:
    """Y's codes, made as they are needed unless an Index keeps them."""
    y, prepared = cast(Vectors, comparison.y), (comparison.prepared and comparison.prepared.notes)

    def coded() -> Iterator[screen.Codes]:
        with np.errstate(all="ignore"):
            frame = _frame(y, comparison.metric.name, chosen, scales[chosen])
        for start, end in pairwise(len(y) * number // parts for number in range(parts + 1)):
            yield screen.Codes(frame, y, start, end, comparison.workers)

    if prepared is None:
        return coded()
    if __name__ not in prepared:
        prepared[__name__] = list(coded())
    return iter(cast(list[screen.Codes], prepared[__name__]))


def _frame(y: Vectors, metric: str, chosen: Indices, scales: Floats) -> screen.Frame:
    """Any centre and scale give the right answer. Those of the typical rows make the codes most precise."""
    sample = _sample(y, SAMPLE_ROWS, metric)[:, chosen]
    count = len(sample)
    middle = np.sort(sample, axis=0)[count // 4 : count - count // 4]
    centre = (middle / len(middle)).sum(0)
    spread = np.sort(np.abs((sample - centre) * scales).max(1))[count * 3 // 4]
    # Within these limits no square of a distance that the codes can show underflows or overflows.
    scale = 1 if metric in ANGULAR or spread == 0 else 1 / min(max(spread, 1e-100), 1e100)
    return screen.Frame(metric, y.columns, chosen, centre, scale, scales)


class Closure(NamedTuple):  # TRANSITIONAL: goes once this method has its three real steps
    cost: float
    run: Any
    indexed: bool = False
    design: None = None


def build(comparison: Any, design: None) -> None:
    pass


def run(comparison: Any, request: Request, estimate: Closure, built: None, progress: Progress) -> None:
    estimate.run(progress)
