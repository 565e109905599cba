"""Which cells each search needs, and in what order. Each plan gives one key for each chunk of X.

Dask fetches the inputs of every task that could run. If all cells could, each worker would gather the whole input,
so they follow one another in chains: enough to keep every thread busy, and few enough to need little of the input.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, cast

from . import tasks
from .graph import Chunk, Graph, Key
from .tasks import Job

Cell = tuple[Chunk, Chunk | None]


def topk_within(graph: Graph, job: Job, **shape: int) -> list[Key]:
    """A round-robin tournament. Each chunk takes its neighbours from cell to cell, so its bounds stay tight."""
    chunks = graph.x
    known = [graph.add(job.nearest, x, None, None, **shape) for x in chunks]
    for a, b in sorted(combinations(range(len(chunks)), 2), key=lambda cell: sum(cell) % len(chunks)):
        both = graph.add(job.nearest_both_ways, chunks[a], chunks[b], known[a], known[b], **shape)
        known[a], known[b] = graph.item(both, 0), graph.item(both, 1)
    return known


def topk_among(graph: Graph, job: Job, chains: int, **shape: int) -> list[Key]:
    """Where X has fewer chunks than there are chains, each meets Y in several."""
    count = min(-(-chains // len(graph.x)), len(graph.y))

    def chain(x: Chunk, first: int) -> Key:
        known = graph.add(job.nearest, x, graph.y[first], None, **shape)
        for y in graph.y[first + count :: count]:
            known = graph.add(job.nearest, x, y, known, **shape)
        return known

    return [graph.reduce(tasks.merge_nearest, [chain(x, first) for first in range(count)]) for x in graph.x]


def pairs(graph: Graph, job: Job, chains: int, mirrored: bool) -> list[Key]:
    rows = [_among(x, graph.y) if graph.y else _within(graph, a, mirrored) for a, x in enumerate(graph.x)]
    keys = iter(_in_chains(graph, job.near, [cell for row in rows for cell in row], chains))
    return [graph.add(tasks.merge_pairs, *(next(keys) for _ in row)) for row in rows]


def first_matches(graph: Graph, job: Job) -> list[Key]:
    """Each chunk meets the reference alone."""
    return [cast(Key, _matched(graph, job, x, graph.y)) for x in graph.x]


def _matched(graph: Graph, job: Job, x: Chunk, kept: Sequence[Chunk | Key]) -> Key | None:
    known = None
    for rows in kept:
        known = graph.add(job.match, x, rows, known)
    return known


def greedy(graph: Graph, job: Job) -> list[Key]:
    """Each chunk meets the rows kept from all earlier ones, in order, and then its own survivors."""
    kept: list[Chunk | Key] = list(graph.y)
    verdicts = []
    for x in graph.x:
        settled = graph.add(job.settle, x, _matched(graph, job, x, kept))
        verdicts.append(graph.item(settled, 0))
        kept.append(graph.item(settled, 1))
    return verdicts


def components(graph: Graph, job: Job, chains: int) -> list[Key]:
    """The rows of the reference must have the lowest numbers, since the earliest row of a group stands for it."""
    cells = [cell for a, x in enumerate(graph.x) for cell in _within(graph, a, True) + _among(x, graph.y)]
    forest = graph.reduce(tasks.join_forests, _in_chains(graph, job.forest, cells, chains))
    verdicts = []
    for a, x in enumerate(graph.x):
        known = graph.add(tasks.leaders, x, forest)
        for y in graph.y + graph.x[: a + 1]:
            known = graph.add(job.measure, x, y, known)
        verdicts.append(known)
    return verdicts


def _among(x: Chunk, others: list[Chunk]) -> list[Cell]:
    return [(x, y) for y in others]


def _within(graph: Graph, a: int, mirrored: bool) -> list[Cell]:
    return [(graph.x[a], None if b == a else graph.x[b]) for b in range(a * mirrored, len(graph.x))]


def _in_chains(graph: Graph, task: Callable[..., Any], cells: list[Cell], chains: int) -> list[Key]:
    keys: list[Key] = []
    for x, y in cells:
        keys.append(graph.add(task, x, y, keys[-chains] if len(keys) >= chains else None))
    return keys
