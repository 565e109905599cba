"""topk, pairs and iter_pairs."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _external
from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.machine import ALWAYS_FREE, free_memory, require_memory
from .._base.progress import Bar
from .._base.types import Array, Floats, Indices, MetricLike
from .._native.engine.core import Sink
from .._native.sinks import pairs as pair_sinks
from .._native.sinks.topk import TopK
from .._plan import stream
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.search import search
from .._plan.threshold import NONE, Threshold, threshold
from .._rows.float_mode import standard_floats
from .frames import frame_of, id_array, scores

if TYPE_CHECKING:
    from .._external.run import Run

BYTES_PER_PAIR = 64  # collected and then ordered, with some to spare


class Pairs:
    """The pairs that `pairs` found, ordered by (i, j): row `i[k]` of X is at `distance[k]` from row `j[k]` of Y.

    `shape` is that of the full matrix. If `mirrored`, each pair stands for both of its orders.

    >>> import fastdist as fd
    >>> found = fd.pairs([[5], [5], [9]], max_distance=1)
    >>> len(found), found.i, found.j, found.distance
    (1, array([0]), array([1]), array([0.]))
    """

    __slots__ = ("_metric", "_within_x", "distance", "i", "j", "mirrored", "shape")

    def __init__(
        self, i: Indices, j: Indices, distance: Floats, shape: tuple[int, int], within_x: bool, comparison: Comparison
    ) -> None:
        self.i, self.j, self.distance, self.shape = i, j, distance, shape
        self.mirrored, self._within_x, self._metric = within_x and comparison.symmetric, within_x, comparison.metric

    def __len__(self) -> int:
        return len(self.i)

    def __repr__(self) -> str:
        return f"<Pairs: {len(self):,} among {self.shape[0]:,} x {self.shape[1]:,} rows>"

    @property
    def similarity(self) -> Floats:
        """Of each pair, where the metric has one.

        >>> import fastdist as fd
        >>> fd.pairs(fd.Sets.from_iterables([{1, 2, 3, 4}, {1, 2, 3, 4, 5}]), min_similarity=0.8).similarity
        array([0.8])
        """
        return self._metric.similarity_of(self.distance)

    def to_frame(self, ids: Any = None, y_ids: Any = None, *, library: str = "pandas") -> Any:
        """A frame with `i`, `j`, `distance` and, if the metric has one, `similarity`.

        `ids` names the rows of X, and `y_ids` those of Y, if there was a Y. They add the columns `i_id` and `j_id`.
        `library` is "pandas", "polars" or "pyarrow".

        >>> import fastdist as fd
        >>> fd.pairs([[5], [9], [5]], max_distance=1).to_frame(["a", "b", "c"])
           i  j i_id j_id  distance
        0  0  2    a    c       0.0
        """
        columns: dict[str, Array] = {"i": self.i, "j": self.j}
        if ids is not None:
            ids = id_array(ids, self.shape[0], "ids")
            columns["i_id"] = ids[self.i]
        if y_ids is not None or (ids is not None and self._within_x):
            columns["j_id"] = (ids if y_ids is None else id_array(y_ids, self.shape[1], "y_ids"))[self.j]
        return frame_of(columns | scores(self._metric, self.distance), library)

    def to_sparse(self) -> Any:
        """A SciPy CSR array of the distances, with zeros kept as stored entries.

        >>> import fastdist as fd
        >>> fd.pairs([[5], [5], [9]], max_distance=1).to_sparse().nnz
        2
        """
        try:
            from scipy.sparse import csr_array
        except ImportError as error:
            raise ImportError("to_sparse needs SciPy: pip install scipy") from error
        i, j, distance = self.i, self.j, self.distance
        if self.mirrored:
            i, j, distance = np.concatenate([j, i]), np.concatenate([i, j]), np.tile(distance, 2)
        index = np.int32 if max(len(i), *self.shape) < 2**31 else np.int64  # scikit-learn wants the narrow type
        return csr_array((distance, (i.astype(index), j.astype(index))), shape=self.shape)


@standard_floats
@explained()
def topk(
    X: Any,
    Y: Any = None,
    *,
    k: int,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    memory: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> tuple[Indices, Floats]:
    """For each row of X, the indices and distances of its k nearest rows in Y, ordered by (distance, index).

    Without Y, the neighbours are the other rows of X. A threshold is optional and inclusive. Where fewer than k
    rows qualify, the places left have index `len(Y)` and distance `inf`.

    X and Y may each be a `Dataset`.

    >>> import fastdist as fd
    >>> fd.topk([[0]], [[1], [-1], [1], [0]], k=3)
    (array([[3, 0, 1]]), array([[0., 1., 1.]]))
    """
    if not _external.is_needed(X, Y, memory):
        comparison = compare(X, Y, metric, params, workers)
        return find_topk([comparison], Y is None, k, max_distance, min_similarity, progress)
    job = _run(X, Y, metric, params, workers, memory, scratch)
    limit, n = topk_limit(job.comparison, k, max_distance, min_similarity), len(job.x_source)
    _require_topk(n, k)
    indices, distances = np.empty((n, k), np.int64), np.empty((n, k))
    for first, *found in _nearest(job, limit, k, False, progress):
        indices[first : first + len(found[0])], distances[first : first + len(found[0])] = found
    return indices, distances


def iter_topk(
    X: Any,
    Y: Any = None,
    *,
    k: int,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    memory: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Iterator[tuple[int, Indices, Floats]]:
    """What `topk` gives, for one stretch of rows after another, each with the number of its first."""
    job = _run(X, Y, metric, params, workers, memory, scratch)
    return _nearest(job, topk_limit(job.comparison, k, max_distance, min_similarity), k, True, progress)


@standard_floats
@explained()
def pairs(
    X: Any,
    Y: Any = None,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    memory: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Pairs:
    """Every pair of a row of X and a row of Y that meets the threshold, which is inclusive.

    Without Y, the pairs are among the rows of X, each once with i < j, or in both orders if the metric is
    asymmetric.

    X and Y may each be a `Dataset`.

    >>> import fastdist as fd
    >>> found = fd.pairs(fd.Bits.from_hex(["00", "01", "ff"]), max_distance=1)
    >>> found.i, found.j
    (array([0]), array([1]))
    """
    if not _external.is_needed(X, Y, memory):
        comparison = compare(X, Y, metric, params, workers)
        return find_pairs([comparison], Y is None, max_distance, min_similarity, progress)
    job = _run(X, Y, metric, params, workers, memory, scratch)
    batches, count, most = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))], 0, _most_pairs()
    with closing(_near(job, threshold(job.comparison, max_distance, min_similarity), False, progress)) as near:
        for batch in near:
            if (count := count + len(batch[0])) > most:
                batches.clear()  # the traceback would keep them alive
                raise _too_many(count)
            batches.append(batch)
    i, j, distance = map(np.concatenate, zip(*batches, strict=True))
    return Pairs(i, j, distance, job.shape, Y is None, job.comparison)


@standard_floats
@explained()
def iter_pairs(
    X: Any,
    Y: Any = None,
    *,
    metric: MetricLike | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    memory: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Iterator[Pairs]:
    """What `pairs` gives, in the same order, in batches of bounded size. No row of X has pairs in two batches.

    Arguments are checked at once. Arrays are read where they lie, so they must not change until the last batch.

    >>> import fastdist as fd
    >>> [found.j.tolist() for found in fd.iter_pairs([[5], [5], [6]], max_distance=1)]
    [[1, 2, 2]]
    """
    if _external.is_needed(X, Y, memory):
        job = _run(X, Y, metric, params, workers, memory, scratch)
        near = _near(job, threshold(job.comparison, max_distance, min_similarity), True, progress)
        return (Pairs(*batch, job.shape, Y is None, job.comparison) for batch in near)
    comparison = compare(X, Y, metric, params, workers)
    limit = threshold(comparison, max_distance, min_similarity)

    def found() -> Iterator[Pairs]:
        with Bar(progress, "pairs") as report:
            for batch in stream.batches(comparison, Y is None, limit, report):
                yield Pairs(*batch, _shape([comparison]), Y is None, comparison)

    return found()


def _run(*arguments: Any) -> Run:
    from .._external.run import Run  # this and the searches would add to the time that `import fastdist` takes

    return Run(*arguments)


def _nearest(job: Run, limit: Threshold, k: int, eager: bool, progress: bool) -> Iterator[tuple[int, Indices, Floats]]:
    from .._external.searches import nearest

    return nearest(job, limit, operator.index(k), eager, progress)


def _near(job: Run, limit: Threshold, eager: bool, progress: bool) -> Generator[stream.Found, None, None]:
    from .._external.searches import near

    return near(job, limit, eager, progress)


def find_topk(
    parts: Sequence[Comparison],
    within_x: bool,
    k: int,
    max_distance: float | None,
    min_similarity: float | None,
    progress: bool,
) -> tuple[Indices, Floats]:
    """`parts` compare the same X with consecutive stretches of Y."""
    limit = topk_limit(parts[0], k, max_distance, min_similarity)
    n, m = _shape(parts)
    sink = new_topk(n, k, m)
    with Bar(progress, "topk") as report:
        search(parts, within_x, limit, sink, report)
        return sink.result(parts[0].workers)


def new_topk(n: int, k: int, m: int) -> TopK:
    _require_topk(n, k)
    return TopK(n, k, m)


def _require_topk(n: int, k: int) -> None:
    if (size := 16 * n * int(k)) > ALWAYS_FREE:  # wording the error would add a tenth to one query
        require_memory(size, f"a result of {n:,} x {k:,} neighbours", "lower ", Argument("k"), ", or query in batches")


def topk_limit(comparison: Comparison, k: int, max_distance: float | None, min_similarity: float | None) -> Threshold:
    if not hasattr(k, "__index__"):
        raise bad_call(Argument("k"), f" must be a whole number, not {k!r}")
    if operator.index(k) < 1:
        raise bad_value(Argument("k"), f" must be at least 1, not {k}")
    unbounded = max_distance is None and min_similarity is None
    return NONE if unbounded else threshold(comparison, max_distance, min_similarity)


def find_pairs(
    parts: Sequence[Comparison],
    within_x: bool,
    max_distance: float | None,
    min_similarity: float | None,
    progress: bool,
) -> Pairs:
    limit = threshold(parts[0], max_distance, min_similarity)
    n, m = _shape(parts)
    with Bar(progress, "pairs") as report:
        found = collected_pairs(lambda sink: search(parts, within_x, limit, sink, report), n, m, parts[0].workers)
    return Pairs(*found, (n, m), within_x, parts[0])


def collected_pairs(feed: Callable[[Sink], None], n: int, m: int, workers: int) -> stream.Found:
    """What `feed` gives a sink for n x m rows, in order."""
    # One query's pairs take no more than a few times the memory of the rows.
    small = n == 1 or n * m * BYTES_PER_PAIR < ALWAYS_FREE
    sink = pair_sinks.Pairs(n, n * m if small else _most_pairs(), m)
    feed(sink)
    count = len(sink)
    with suppress(MemoryError):
        if not sink.full:
            return sink.result(workers)
    del sink  # the traceback would keep it alive
    raise _too_many(count)


def _most_pairs() -> int:
    return free_memory() // BYTES_PER_PAIR


def _too_many(count: int) -> MemoryError:
    return MemoryError(
        f"stopped after {count:,} pairs, because more would not fit in memory: "
        "tighten the threshold, or use dedup or topk, whose results stay small, or iter_pairs"
    )


def _shape(parts: Sequence[Comparison]) -> tuple[int, int]:
    return len(parts[0].x), sum([len(comparison.y) for comparison in parts])
