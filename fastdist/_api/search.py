"""topk, pairs and iter_pairs."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.errors import Argument, BadCall, BadValue
from .._base.machine import ALWAYS_FREE, free_memory, require_memory
from .._base.progress import Bar
from .._base.types import Floats, Indices
from .._native.sinks import pairs as pair_sinks
from .._native.sinks.topk import TopK
from .._plan import stream
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.search import search
from .._plan.threshold import NONE, Threshold, threshold
from .._rows.float_mode import standard_floats

BYTES_PER_PAIR = 64  # collected and then ordered, with some to spare


class Pairs:
    """The pairs that `pairs` found, ordered by (i, j): row `i[k]` of X is at `distance[k]` from row `j[k]` of Y.

    `shape` is that of the full matrix. If `mirrored`, each pair stands for both of its orders.

    >>> import fastdist as fd
    >>> found = fd.pairs([[5], [5], [9]], max_distance=1)
    >>> len(found), found.i, found.j, found.distance
    (1, array([0]), array([1]), array([0.]))
    """

    __slots__ = ("distance", "i", "j", "mirrored", "shape")

    def __init__(self, i: Indices, j: Indices, distance: Floats, shape: tuple[int, int], mirrored: bool) -> None:
        self.i, self.j, self.distance, self.shape, self.mirrored = i, j, distance, shape, mirrored

    def __len__(self) -> int:
        return len(self.i)

    def __repr__(self) -> str:
        return f"<Pairs: {len(self):,} among {self.shape[0]:,} x {self.shape[1]:,} rows>"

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
def topk(
    X: Any,
    Y: Any = None,
    *,
    k: int,
    metric: Any = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> tuple[Indices, Floats]:
    """For each row of X, the indices and distances of its k nearest rows in Y, ordered by (distance, index).

    Without Y, the neighbours are the other rows of X. A threshold is optional and inclusive. Where fewer than k
    rows qualify, the places left have index `len(Y)` and distance `inf`.

    >>> import fastdist as fd
    >>> fd.topk([[0]], [[1], [-1], [1], [0]], k=3)
    (array([[3, 0, 1]]), array([[0., 1., 1.]]))
    """
    comparison = compare(X, Y, metric, params, workers)
    return find_topk([comparison], Y is None, k, max_distance, min_similarity, progress)


@standard_floats
def pairs(
    X: Any,
    Y: Any = None,
    *,
    metric: Any = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Pairs:
    """Every pair of a row of X and a row of Y that meets the threshold, which is inclusive.

    Without Y, the pairs are among the rows of X, each once with i < j, or in both orders if the metric is
    asymmetric.

    >>> import fastdist as fd
    >>> found = fd.pairs(fd.Bits.from_hex(["00", "01", "ff"]), max_distance=1)
    >>> found.i, found.j
    (array([0]), array([1]))
    """
    comparison = compare(X, Y, metric, params, workers)
    return find_pairs([comparison], Y is None, max_distance, min_similarity, progress)


@standard_floats
def iter_pairs(
    X: Any,
    Y: Any = None,
    *,
    metric: Any = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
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
    comparison = compare(X, Y, metric, params, workers)
    limit = threshold(comparison, max_distance, min_similarity)

    def found() -> Iterator[Pairs]:
        with Bar(progress, "pairs") as report:
            for batch in stream.batches(comparison, Y is None, limit, report):
                yield Pairs(*batch, _shape([comparison]), Y is None and comparison.symmetric)

    return found()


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
    if (size := 16 * n * int(k)) > ALWAYS_FREE:  # wording the error would add a tenth to one query
        require_memory(size, f"a result of {n:,} x {k:,} neighbours", "lower ", Argument("k"), ", or query in batches")
    sink = TopK(n, k, m)
    with Bar(progress, "topk") as report:
        search(parts, within_x, limit, sink, report)
        return sink.result(parts[0].workers)


def topk_limit(comparison: Comparison, k: int, max_distance: float | None, min_similarity: float | None) -> Threshold:
    if not hasattr(k, "__index__"):
        raise BadCall(Argument("k"), f" must be a whole number, not {k!r}")
    if operator.index(k) < 1:
        raise BadValue(Argument("k"), f" must be at least 1, not {k}")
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
    # One query's pairs take no more than a few times the memory of the rows.
    small = n == 1 or n * m * BYTES_PER_PAIR < ALWAYS_FREE
    sink = pair_sinks.Pairs(n, n * m if small else free_memory() // BYTES_PER_PAIR, m)
    with Bar(progress, "pairs") as report:
        search(parts, within_x, limit, sink, report)
        count = len(sink)
        with suppress(MemoryError):
            if not sink.full:
                return Pairs(*sink.result(parts[0].workers), (n, m), within_x and parts[0].symmetric)
        del sink  # the traceback would keep it alive
        raise MemoryError(
            f"stopped after {count:,} pairs, because more would not fit in memory: "
            "tighten the threshold, or use dedup or topk, whose results stay small"
        )


def _shape(parts: Sequence[Comparison]) -> tuple[int, int]:
    return len(parts[0].x), sum([len(comparison.y) for comparison in parts])
