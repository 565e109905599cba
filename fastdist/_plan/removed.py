"""Searches rows of an Index of which some are removed. The methods see them all, so what they built stays good."""

import numpy as np

from .._base.progress import part
from .._base.types import Indices, Progress
from .._native.engine.core import Sink
from .._native.sinks.live import Live, keep_all
from .._native.sinks.topk import TopK
from . import planner
from .comparison import Comparison, Removed
from .threshold import Threshold

MOST_NEIGHBOURS = 2**22  # that are held at a time
WIDENING = 8


def search_live(
    comparison: Comparison, removed: Removed, limit: Threshold, sink: Sink, progress: Progress, offset: int
) -> None:
    if not sink.k:
        live = Live(sink, removed.mask, removed.total, offset)
        planner.cheapest(comparison, limit.request(live, comparison, False, offset)).run(progress)
        return
    # Methods take any k rows for a bound, so a top-k asks for some to spare, and again where too few are left.
    queries, width = np.arange(len(comparison.x)), sink.k + sink.k // 2 + 4
    while len(queries):
        width = min(width, sink.k + removed.total, len(comparison.y))
        batches = np.array_split(queries, min(1 + len(queries) * width // MOST_NEIGHBOURS, len(queries)))
        short = []
        for number, batch in enumerate(batches):
            shown = part(progress, number / len(batches), (number + 1) / len(batches))
            short.append(_nearest(comparison, removed, batch, width, limit, sink, shown, offset))
        queries, width, progress = np.concatenate(short), width * WIDENING, None


def _nearest(
    comparison: Comparison,
    removed: Removed,
    queries: Indices,
    width: int,
    limit: Threshold,
    sink: Sink,
    progress: Progress,
    offset: int,
) -> Indices:
    """Gives the sink the neighbours of the queries that have enough among their `width` nearest. Returns the others."""
    m, some = len(comparison.y), comparison if len(queries) == len(comparison.x) else comparison.for_queries(queries)
    wide = TopK(len(queries), width, m)
    request = limit.request(wide, some)
    planner.cheapest(some, request).run(progress)
    j, distances = wide.result(comparison.workers)
    live = (j < m) & ~removed.mask.take(j, mode="clip")
    enough = (live.sum(1) >= sink.k) | (j[:, -1] == m) | (width == m)
    live &= enough[:, None]
    keep_all(sink, request.bound, queries.repeat(live.sum(1)), j[live] + offset, distances[live])
    return queries.compress(~enough)
