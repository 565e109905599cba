"""Runs a search."""

from collections.abc import Sequence

from .._base.progress import part
from .._base.types import Progress
from .._native.engine.core import Sink
from . import planner
from .comparison import Comparison
from .threshold import Threshold


def search(
    parts: Sequence[Comparison], within_x: bool, limit: Threshold, sink: Sink, progress: Progress, offset: int = 0
) -> None:
    """Gives the sink its pairs. `parts` compare the same X with consecutive stretches of Y, whose rows are numbered
    from `offset`."""
    total = 1 if progress is None else max(sum(len(comparison.y) for comparison in parts), 1)
    done = 0
    for comparison in parts:
        rows = len(comparison.y)
        shown = progress and part(progress, done / total, (done + rows) / total)
        if comparison.removed:
            from .removed import search_live  # its sink would add to the time that `import fastdist` takes

            search_live(comparison, comparison.removed, limit, sink, shown, offset + done)
        else:
            planner.cheapest(comparison, limit.request(sink, comparison, within_x, offset + done)).run(shown)
        done += rows
