"""A large threshold search among sets, by counting their items first.

Copies are set aside, and the items of the distinct rows are counted. A row that holds too many items of its own is near
to none. Of the rest, two near rows share one of their rarest items: the prefix filter (Bayardo, Ma and Srikant, 2007).
If few pairs do, those are measured. Otherwise the other methods search the rest, in parts by size, since rows of very
different sizes are far apart too.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np

from ..._base.geometry import Mismatches, Overlap
from ..._base.progress import part
from ..._base.types import Array, Floats, Indices, Progress
from ..._native.engine.core import Request
from ..._native.engine.equal_rows import equal_rows
from ..._native.sinks.relay import Relay, Reporter
from ..._native.sparse.counting import count_items, counts_of, meetings, unshared
from ..._native.sparse.entries import grouped
from ..._native.sparse.prefixes import prefixes
from ..._rows.compressed import Compressed
from ..._rows.sets import Sets
from .. import costs
from ..comparison import Comparison

FEWEST_ENTRIES = 2**18  # a smaller index stays in cache, and is about as quick
MOST_SPARE = 0.6  # of a row's items. The table shows only about this share of the items that are in one row
SLOTS_PER_ENTRY = 2
MOST_STEPS = 8  # through the lists of prefixes, for each entry of the rows
PART_SHARE = 0.2  # an index takes some five times the memory of its rows, so this much of them doubles the memory
SLACK = 1e-9  # for the rounding of distances and of the bound

Search = Callable[[Comparison, Request, Progress], None]


class Estimate(NamedTuple):
    cost: float  # of this step alone
    spare: Floats  # for each row, the most of its items that a row within the bound can lack
    search_rest: Search
    design: None = None
    indexed: bool = True


def estimate(comparison: Comparison, request: Request, search_rest: Search) -> Estimate | None:
    sets, geometry = cast(Sets, comparison.x)._compressed, comparison.metric.geometry
    entries = len(sets.columns)
    if entries < FEWEST_ENTRIES or len(sets) >= 2**32 or isinstance(request.sink, Relay):
        return None
    if isinstance(geometry, Overlap) and request.bound < 1:
        slope = geometry.slope(request.bound + SLACK, comparison.params)
        spare = sets.lengths * (2 * slope / (1 + slope))
    elif isinstance(geometry, Mismatches):
        spare = np.minimum(sets.lengths, request.bound + SLACK)
    else:
        return None
    # Where the columns span few numbers, few of them can be in one row alone.
    held = sets.lengths > 0
    span = int(sets.columns[sets.starts[1:][held] - 1].max()) - int(sets.columns[sets.starts[:-1][held]].min())
    if spare.sum() > min(MOST_SPARE * entries, span / 3):
        return None
    return Estimate(costs.COUNTING_ENTRY * entries, spare.astype(np.float64, copy=False), search_rest)


def build(comparison: Comparison, design: None) -> None:
    """Nothing is kept: an Index is not searched against itself."""


def run(comparison: Comparison, request: Request, estimate: Estimate, built: None, progress: Progress) -> None:
    sets = cast(Sets, comparison.x)
    sizes = sets.sizes
    distinct, following = _distinct(comparison)
    reporter = Reporter(request, following)
    reporter.report_equal(distinct)
    rows, table = _with_shared_items(sets._compressed, distinct, estimate.spare, comparison.workers)
    rows = rows[np.argsort(sizes[rows], kind="stable")]
    pairs = _candidates(sets._compressed, rows, estimate.spare[rows], table)
    del table
    if pairs is not None:
        cost = costs.COUNTING_MERGED * float(sizes[pairs[0]].sum() + sizes[pairs[1]].sum())
        if cost <= costs.COUNTING_INDEXED * sizes[rows].sum():
            reporter.report_near(comparison.measure(), *pairs, cost, comparison.workers, progress)
            return
    del pairs
    parts = list(_parts(rows, sizes, estimate.spare, max(PART_SHARE * sizes.sum(), 8 * FEWEST_ENTRIES)))
    for number, (first, second) in enumerate(parts):
        if request.sink.full:
            return
        done = part(progress, number / len(parts), (number + 1) / len(parts))
        estimate.search_rest(*_relayed(comparison, request, reporter, first, second), done)
        reporter.raise_interruption()


def _distinct(comparison: Comparison) -> tuple[Indices, Array]:
    """As `equal_rows`, but without the empty sets if the metric does not put them at 0 from one another."""
    sets = cast(Sets, comparison.x)
    distinct, following = equal_rows((sets._compressed.columns, None), sets._compressed.starts)
    sizes = sets.sizes
    empty = sets._take(np.flatnonzero(sizes == 0)[:1])
    if len(empty) and comparison.between(empty, empty).paired(None)[0] != 0:
        distinct = distinct[sizes[distinct] > 0]
        following[sizes[: len(following)] == 0] = 0
    return distinct.astype(np.int64), following


def _with_shared_items(sets: Compressed, rows: Indices, spare: Floats, workers: int) -> tuple[Indices, Array]:
    """Those of the rows that may be near another of them, and the table of counts."""
    table = np.zeros(min(SLOTS_PER_ENTRY * int(sets.lengths[rows].sum()) + 1, 2**32), np.uint8)
    count_items(table, sets.starts, sets.columns, rows, workers)
    return rows[unshared(table, sets.starts, sets.columns, rows, workers) <= spare[rows]], table


def _candidates(sets: Compressed, rows: Indices, spare: Floats, table: Array) -> tuple[Indices, Indices] | None:
    """The pairs that the prefix filter leaves of `rows`, which rise by size, and have these spares. None if too many.

    A row's prefix is its rarest items, one more than it can spare. Against a row that is no smaller it can spare fewer,
    which gives the core of its prefix. So the first item that a near pair shares is in the core of the earlier row.
    """
    sizes = sets.lengths[rows]
    entries = int(sizes.sum())
    if ((spare > 0) & (spare >= sizes)).any() or len(rows) >= 2**31:  # such a row need share nothing
        return None
    lengths = spare.astype(np.int64) + 1
    cores = (spare * sizes / np.maximum(2 * sizes - spare, 1)).astype(np.int64) + 1
    found = []
    for stretch in np.array_split(np.arange(len(rows)), 1 + entries // FEWEST_ENTRIES):
        taken = sets.take(rows[stretch])
        counts = counts_of(table, taken.columns)
        items, tags = prefixes(taken.starts, taken.columns, counts, lengths[stretch], cores[stretch])
        found.append((items, stretch[tags >> 1], tags & 1 == 1))
    items, owners, in_core = map(np.concatenate, zip(*found, strict=True))
    del found
    items, lists = np.unique(items, return_inverse=True)
    starts, order = grouped(lists[in_core], len(items))
    if np.diff(starts)[lists].sum() > MOST_STEPS * entries:
        return None
    firsts = np.searchsorted(sizes, sizes - spare)
    pairs = meetings(owners, lists, starts, owners[in_core][order], firsts, entries // 4 + len(rows))
    return pairs and (rows[pairs[0]], rows[pairs[1]])


def _parts(rows: Indices, sizes: Indices, spare: Floats, most: float) -> Iterator[tuple[Indices, Indices | None]]:
    """Searches, within some rows or between two lots, that together meet each near pair once. `rows` rise by size."""
    ends = np.cumsum(sizes[rows])
    if len(rows) > 2 and ends[-1] > most:
        smaller, larger = np.split(rows, [max(np.searchsorted(ends, ends[-1] / 2), 1)])
        least = sizes[larger] - spare[larger]
        below, above = smaller[sizes[smaller] >= least.min()], larger[least <= sizes[smaller[-1]]]
        if sizes[below].sum() + sizes[above].sum() < ends[-1] * 2 / 3:  # or too many would be read twice
            yield from _parts(smaller, sizes, spare, most)
            yield from _parts(larger, sizes, spare, most)
            if len(below):
                yield np.sort(above), np.sort(below)
            return
    if len(rows) > 1:
        yield np.sort(rows), None


def _relayed(
    comparison: Comparison, request: Request, reporter: Reporter, rows: Indices, others: Indices | None
) -> tuple[Comparison, Request]:
    """The search within these rows, or between them and others, whose pairs go to the reporter."""
    x = comparison.x if len(rows) == len(comparison.x) else comparison.x._take(rows)
    if others is None:
        return comparison.between(x, x), Request(Relay(reporter, rows, rows), request.bound, True)
    return comparison.between(x, comparison.x._take(others)), Request(Relay(reporter, rows, others), request.bound)
