"""dedup, a band of X at a time."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from .._base.errors import Argument, too_large
from .._base.progress import part
from .._base.types import Array, Floats, Indices, Mask, Progress
from .._native.sinks.components import Components
from .._native.sinks.counts import Counts
from .._native.sinks.first import First
from .._plan import duplicates
from .._plan.search import search
from .._rows.blocks import row_blocks
from . import forms
from .run import Run
from .sides import Held, Side, Streamed
from .sources import Piece

VERDICTS = np.int64, np.int64, np.float64  # the rows that are dropped, their representatives, and the distances


def crowded_first(run: Run) -> Indices:
    """As `duplicates.crowded_first`."""
    _require_numbers(run, run.x, "ordering {:,} rows by their neighbours")
    x, progress = run.inside(), run.stage(0.5)

    def count(band: Piece, progress: Progress) -> list[Array]:
        own, others = Counts(len(band.rows)), Counts(len(band.rows))
        search([run.between(band.rows)], True, run.limit, own, progress)
        for pieces in x.pieces(0, band.start, band.zones), x.pieces(band.stop, near=band.zones):
            for piece in pieces:
                search([run.between(band.rows, piece)], False, run.limit, others, None)
        return [band.numbers, own.result() + others.result()]

    counts = np.zeros(len(x), np.int64)
    for rows, found in run.bands("counts", lambda at: x.reporting(x.pieces(at), progress), count, np.int64, np.int64):
        counts[rows] = found
    return np.argsort(counts, kind="stable")[::-1]


def _require_numbers(run: Run, side: Side, purpose: str) -> None:
    """One for each row, besides the result's own. The cost of rows that are held has room for that."""
    if not isinstance(side, Held) and 8 * len(side) > run.budget.room // 4:
        raise too_large(f"{purpose.format(len(side))} needs more ", Argument("memory"))


def verdicts(run: Run, method: str, within: bool, order: Indices | None) -> tuple[Indices, Floats]:
    """Each row's representative, and the distance to it. The rows are visited in `order`."""
    if not within:
        return _greedy(run, False, None)
    unordered = run.x
    if order is not None:
        run.reorder(order)
    if method == "greedy":
        del unordered
        return _greedy(run, True, order)
    return _components(run, order, unordered)


def _greedy(run: Run, within: bool, order: Indices | None) -> tuple[Indices, Floats]:
    if isinstance(run.x, Streamed):  # its length is known once it has gone by, and then the steps are read back
        deque(_matches(run, 1), maxlen=0)
    n = len(run.x)
    representative, distance, kept = np.arange(n), np.zeros(n), np.ones(n, bool)

    def record(rows: Array, chosen: Array, distances: Array) -> None:
        kept[rows] = False
        rows = rows if order is None else order[rows]
        representative[rows], distance[rows] = chosen, distances

    for rows, chosen, distances in () if run.y is None else _matches(run, 0.5 if within else 1):
        record(rows, n + chosen, distances)
    if within:
        x = run.inside()
        bands = partial(_bands, x, x, kept, run.stage())
        for rows, chosen, distances in run.bands("settled", bands, partial(_settle, run, x, kept), *VERDICTS):
            record(rows, chosen if order is None else order[chosen], distances)
    return representative, distance


def _bands(x: Side, y: Side, among: Mask | None, progress: Progress, start: int) -> Iterator[tuple[Piece, Progress]]:
    return x.reporting(x.pieces(start, near=y.zones, among=among), progress)


def _matches(run: Run, share: float) -> Iterator[Sequence[Array]]:
    """The rows that one of Y stands for."""
    x, y = run.across()

    def match(band: Piece, progress: Progress) -> list[Array]:
        return _joined(_dropped(run, band, y.reporting(y.pieces(near=band.zones), progress))[0])

    return run.bands("matched", partial(_bands, x, y, None, run.stage(share)), match, *VERDICTS)


def _settle(run: Run, x: Side, kept: Mask, band: Piece, progress: Progress) -> list[Array]:
    """The band meets the rows kept before it, and then its own survivors."""
    share = band.start / band.stop
    earlier = x.reporting(x.pieces(0, band.start, band.zones, kept), part(progress, 0, share))
    found, band = _dropped(run, band, earlier)
    chosen = duplicates.greedy(run.between(band.rows), [], run.limit, part(progress, share, 1))
    rows = np.flatnonzero(chosen != np.arange(len(chosen)))
    return _joined([*found, _measured(run, band, rows, band, chosen[rows])])


def _dropped(run: Run, band: Piece, kept: Iterator[tuple[Piece, Progress]]) -> tuple[list[list[Array]], Piece]:
    """Verdicts on the rows that one of `kept` stands for, and the other rows."""
    found = []
    for piece, progress in kept:
        if len(band.rows):
            sink = First(len(band.rows))
            search([run.between(band.rows, piece)], False, run.limit, sink, progress)
            first = sink.result()
            rows = np.flatnonzero(first >= 0)
            found.append(_measured(run, band, rows, piece, first[rows]))
            band = band.take(np.flatnonzero(first < 0))
    return found, band


def _measured(run: Run, x: Piece, rows: Indices, y: Piece, chosen: Indices) -> list[Array]:
    """A long row may stand for many, so only a few are copied at a time."""
    distances = np.empty(len(rows))
    for some in forms.stretches(forms.costs(x.rows)[rows] + forms.costs(y.rows)[chosen], run.budget.part):
        theirs = Piece(y.rows._take(chosen[some]), y.numbers[chosen[some]])
        distances[some] = run.between(x.rows._take(rows[some]), theirs).paired(None)
    return [x.numbers[rows], y.numbers[chosen], distances]


def _joined(found: list[list[Array]]) -> list[Array]:
    return [np.concatenate([np.empty(0, dtype), *(each[k] for each in found)]) for k, dtype in enumerate(VERDICTS)]


def _components(run: Run, order: Indices | None, unordered: Side) -> tuple[Indices, Floats]:
    """In the forest the rows of Y come first, since the earliest row of a group stands for it."""
    n, m = len(run.x), 0 if run.y is None else len(run.y)
    if run.y is not None:
        _require_numbers(run, run.y, "a group for each of {:,} reference rows")
    forest, x = Components(m + n), run.inside()
    for band, progress in _bands(x, x, None, run.stage(0.8 if run.y is None else 0.5), 0):
        _link(run, forest, f"group-{band.start}", band, m, None, m, progress)
        for piece in x.pieces(0, band.start, band.zones):
            _link(run, forest, f"group-{band.start}-{piece.start}", band, m, piece, m, None)
    if run.y is not None:
        x, y = run.across()
        for band, progress in _bands(x, y, None, run.stage(0.6), 0):
            for piece, report in y.reporting(y.pieces(near=band.zones), progress):
                _link(run, forest, f"group-{band.start}-y-{piece.start}", band, m, piece, 0, report)
    roots, representative = forest.result()[m:], np.empty(n, np.int64)
    for rows in row_blocks(roots[:, None]):
        inside = np.maximum(roots[rows] - m, 0)
        found = np.where(roots[rows] < m, n + roots[rows], inside if order is None else order[inside])
        representative[rows if order is None else order[rows]] = found
    del forest, roots
    return representative, _distances(run, unordered, representative)


def _link(
    run: Run, forest: Components, name: str, x: Piece, x_first: int, y: Piece | None, y_first: int, progress: Progress
) -> None:
    def groups() -> list[Array]:
        numbers = x.numbers + x_first if y is None else np.concatenate([x.numbers + x_first, y.numbers + y_first])
        sink = Components(len(numbers))
        search([run.between(x.rows, y)], y is None, run.limit, sink, progress, 0 if y is None else len(x.rows))
        roots = numbers[sink.result()]
        return [numbers[roots != numbers], roots[roots != numbers]]

    forest.unite(*run.step(name, groups, np.int64, np.int64))


def _distances(run: Run, x: Side, representative: Indices) -> Floats:
    n = len(representative)
    distance, dropped = np.zeros(n), ~duplicates.keep_mask(representative)
    for band, _ in _bands(x, x, dropped, run.stage(), 0):
        for side, first in (x, 0), (run.y, n):
            wanted = representative[band.numbers] - first
            if side is not None and len(here := wanted[(wanted >= 0) & (wanted < len(side))]):
                among = np.zeros(len(side), bool)
                among[here] = True
                for piece in side.pieces(int(here.min()), int(here.max()) + 1, among=among):
                    rows = np.flatnonzero((wanted >= piece.start) & (wanted < piece.stop))
                    numbers, _, found = _measured(run, band, rows, piece, piece.numbers.searchsorted(wanted[rows]))
                    distance[numbers] = found
    return distance
