"""topk and pairs, a band of X at a time."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from .._base.progress import part
from .._base.types import Array, Floats, Indices, Progress
from .._native.sinks.pairs import Pairs
from .._native.sinks.topk import TopK
from .._plan.search import search
from .._plan.stream import BATCH_PAIRS, FIRST_ROWS, GROWTH, Found
from .._plan.threshold import Threshold
from .._rows.float_mode import standard_floats
from .run import Run
from .sides import Held, Side
from .sources import Piece

NEIGHBOUR_BYTES, PAIR_BYTES = 96, 128  # while they are found, merged and ordered, with the batch before
MISSING = -1

T = TypeVar("T")


def nearest(run: Run, limit: Threshold, k: int, eager: bool, progress: bool) -> Iterator[tuple[int, Indices, Floats]]:
    """For consecutive rows of X: the number of the first, and their neighbours. If `eager`, the first batches are
    small where that costs little, so that they come at once."""
    return _during(run.started("topk", limit, run.y_source is None, progress, k), _all_nearest(run, k, eager))


def near(run: Run, limit: Threshold, eager: bool, progress: bool) -> Generator[Found, None, None]:
    """Batches of all pairs of some rows, in order. `eager` is as in `nearest`."""
    return _during(run.started("pairs", limit, run.y_source is None, progress), _all_near(run, eager))


def _during(context: AbstractContextManager[None], batches: Iterator[T]) -> Generator[T, None, None]:
    """Between batches the caller has its own floating-point mode."""
    with ExitStack() as stack:
        standard_floats(stack.enter_context)(context)
        yield from iter(standard_floats(lambda: next(batches, None)), None)


def _all_nearest(run: Run, k: int, eager: bool) -> Iterator[tuple[int, Indices, Floats]]:
    x, y = _sides(run)
    among = x if y is None else y
    step, report, done = max(run.budget.room // 4 // (NEIGHBOUR_BYTES * k), 1), run.stage(), 0

    def bands(start: int) -> Iterator[tuple[Piece, Progress]]:
        rows = min(FIRST_ROWS, step) if eager and isinstance(among, Held) else step
        for piece, progress in x.reporting(x.pieces(start, near=among.zones), report):
            first, count = 0, len(piece.rows)
            while first < count:
                end = min(first + rows, count)
                yield piece.take(slice(first, end)), part(progress, first / count, end / count)
                first, rows = end, min(GROWTH * rows, step)

    def filled(stop: int, numbers: Array, indices: Array, distances: Array) -> Iterator[tuple[int, Indices, Floats]]:
        missing = len(among)
        for first in range(done, stop, step):
            shape, rows = (min(step, stop - first), k), slice(*numbers.searchsorted([first, first + step]))
            found = np.full(shape, missing, np.int64), np.full(shape, np.inf)
            for whole, values in zip(found, (indices, distances), strict=True):
                whole[numbers[rows] - first] = values.reshape(-1, k)[rows]
            found[0][found[0] == MISSING] = missing
            yield first, *found

    for numbers, *found in run.bands("nearest", bands, partial(_nearest, run, x, y, k), np.int64, np.int64, float):
        yield from filled(numbers[-1] + 1, numbers, *found)
        done = int(numbers[-1]) + 1
    yield from filled(len(x), *np.empty((3, 0), np.int64))


def _nearest(run: Run, x: Side, y: Side | None, k: int, band: Piece, progress: Progress) -> list[Array]:
    """The pieces come in order, so a sink breaks ties rightly if it numbers the known neighbours below 0."""
    indices, distances = np.full((len(band.rows), k), MISSING, np.int64), np.full((len(band.rows), k), np.inf)
    for piece, report in _partners(x, y, band, True, progress):
        count, own = len(piece.rows), y is None and piece is band
        sink = TopK(len(band.rows), k, count)
        sink.resume(np.where(indices == MISSING, count, np.arange(-k, 0)), distances)
        search([run.between(band.rows, None if own else piece)], own, run.limit, sink, report)
        places, distances = sink.result(run.comparison.workers)
        known = np.take_along_axis(indices, np.minimum(places, -1), 1)
        indices = np.where(places < 0, known, np.append(piece.numbers, MISSING)[np.maximum(places, 0)])
    return [band.numbers, indices, distances]


def _all_near(run: Run, eager: bool) -> Iterator[Found]:
    x, y = _sides(run)
    among = x if y is None else y
    rows, capacity = 2**62, run.budget.room // 4 // PAIR_BYTES + 1
    if eager and isinstance(among, Held):
        rows, capacity = FIRST_ROWS, min(capacity, max(BATCH_PAIRS, len(among)))
    for piece, progress in x.reporting(x.pieces(near=among.zones), run.stage()):
        start, count = 0, len(piece.rows)
        while start < count:
            band = piece.take(slice(start, start + rows))
            size = len(band.rows)
            report = part(progress, start / count, (start + size) / count)
            found = _near(run, x, y, band, capacity if size > 1 else 2**62, report)
            if found is None:
                if size == 1:
                    raise MemoryError(f"cannot allocate memory for the pairs of row {band.start}")
                rows = max(size // 8, 1)
                continue
            start, rows = start + size, max(min(GROWTH * rows, size * capacity // (2 * len(found[0]) + 1), 2**62), 1)
            if len(found[0]):
                yield found


def _near(run: Run, x: Side, y: Side | None, band: Piece, capacity: int, progress: Progress) -> Found | None:
    """None if the pairs are too many."""
    cells = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for piece, report in _partners(x, y, band, not run.comparison.symmetric, progress):
        own, sink = y is None and piece is band, Pairs(len(band.rows), capacity, len(piece.rows))
        search([run.between(band.rows, None if own else piece)], own, run.limit, sink, report)
        if sink.full or (capacity := capacity - len(sink)) < 0:
            return None
        i, j, distance = sink.result(run.comparison.workers)
        cells.append((band.numbers[i], piece.numbers[j], distance))
    if len(cells) <= 2:
        return cells[-1]
    i, j, distance = map(np.concatenate, zip(*cells, strict=True))
    order = i.argsort(kind="stable")
    return i[order], j[order], distance[order]


def _sides(run: Run) -> tuple[Side, Side | None]:
    return (run.inside(), None) if run.y is None else run.across()


def _partners(
    x: Side, y: Side | None, band: Piece, earlier: bool, progress: Progress
) -> Iterator[tuple[Piece, Progress]]:
    """The pieces that a band must meet, in order. Without Y, those are itself, the later and perhaps the `earlier`."""
    if y is not None:
        return y.reporting(y.pieces(near=band.zones), progress)
    before = x.pieces(0, band.start * earlier, band.zones)
    return x.reporting(chain(before, [band], x.pieces(band.stop, near=band.zones)), progress)
