"""Two collections and a metric, checked and ready to run."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._base.metrics import Metric
from .._base.types import Array, Indices, Mask, Params, Progress
from .._native.engine import scan
from .._native.engine.core import Measure
from .._native.sinks.matrix import fill
from .._rows.rows import Rows


class Cache(Protocol):
    """Keeps builds for other processes."""

    def load(self, method: str, design: Hashable) -> Any:
        """None if it has none."""

    def keep(self, method: str, design: Hashable, built: Any) -> None: ...


class Removed(NamedTuple):
    """The rows of Y that a search must not find."""

    mask: Mask
    total: int


class Prepared:
    """What an Index keeps beside some of its rows, for all later queries and threads."""

    __slots__ = ("built", "cache", "notes")

    def __init__(self, cache: Cache | None = None) -> None:
        self.cache = cache
        self.built: dict[tuple[str, Hashable], Any] = {}  # by method and design. It is replaced, never changed
        self.notes: dict[Hashable, Any] = {}  # what estimates have found out


class Comparison:
    """The rows of x against those of y, which may be the same object."""

    __slots__ = ("metric", "params", "prepared", "removed", "transform", "workers", "x", "y")

    has_kernel = True

    def __init__(
        self,
        x: Rows,
        y: Rows,
        metric: Metric,
        params: Params,
        workers: int,
        transform: Callable[[Any], Any] | None = None,
        prepared: Prepared | None = None,
    ) -> None:
        self.x, self.y, self.metric, self.params, self.workers = x, y, metric, params, workers
        self.transform = transform  # a fitted model's, already applied to x and y
        self.prepared = prepared  # if y belongs to an Index
        self.removed: Removed | None = None

    def between(self, x: Rows, y: Rows, prepared: Prepared | None = None) -> Self:
        """The same metric on other rows, which are aligned already."""
        return type(self)(x, y, self.metric, self.params, self.workers, self.transform, prepared)

    def for_queries(self, indices: Indices) -> Self:
        """These rows of x against the same y."""
        other = self.between(self.x._take(indices), self.y, self.prepared)
        other.removed = self.removed
        return other

    @property
    def symmetric(self) -> bool:
        return self.metric.is_symmetric(self.params)

    @property
    def largest(self) -> float:
        return self.x._largest(self.y, self.metric)

    @property
    def has_missing(self) -> bool:
        return self.x._has_missing() or self.y._has_missing()

    @property
    def dtype(self) -> type[np.generic]:
        """The default type of a matrix."""
        return np.int32 if self.metric.counts and not self.has_missing else np.float64

    def measure(self, similarity: bool = False, single: bool = False, swapped: bool = False) -> Measure:
        x, y = (self.y, self.x) if swapped else (self.x, self.y)
        return x._measure(y, self.metric, self.params, similarity, single)

    def better_swapped(self) -> bool:
        return scan.better_swapped(len(self.x), len(self.y)) and self.symmetric

    def fill(self, out: Array, similarity: bool, progress: Progress) -> None:
        """Fills a matrix, or a condensed one if `out` is 1-D."""
        swapped = self.better_swapped()
        measure = self.measure(similarity, out.dtype == np.float32, swapped)
        fill(out, measure, swapped, self.workers, progress)

    def paired(self, progress: Progress) -> Array:
        return scan.paired(self.measure(), self.workers, progress)
