"""A collection prepared for many queries."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Never, Self

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.machine import worker_count
from .._base.types import Floats, Indices, Mask, MetricLike, Params
from .._files.dataset import Dataset
from .._plan.arguments import admit, checked, runnable
from .._plan.comparison import Comparison
from .._plan.keywords import unexpected
from .._rows.float_mode import standard_floats
from .._rows.inputs import aligned, promoted
from .._rows.outputs import as_given
from .._rows.rows import Rows
from .._store.ids import IdColumn
from .._store.segments import Contents, Segment, emptied
from .dedup import Duplicates, check_dedup, find_duplicates
from .index_datasets import duplicates_in, with_data
from .index_ids import Ids, row_numbers
from .search import Pairs, find_pairs, find_topk

if TYPE_CHECKING:
    from .._store.folder import Writer

FIXED = "an Index gets its metric and parameters when it is made"
NAMES = "X", "Y"


@explained()
class Index:
    """A copy of `Y` that answers `topk`, `pairs` and `dedup` as the functions do, and keeps what it prepares.

    Rows are numbered in order of arrival, and a number is never given twice. `ids` names them, by text or integers.
    It may be queried from several threads, also while one changes it. Parameters that default to statistics of
    the data (`V`, `VI`) are taken from Y as first given. `workers` is the most threads that later calls use,
    unless they say otherwise; by default, one for each core.

    >>> import fastdist as fd
    >>> index = fd.Index([[0, 0], [3, 4]], metric="euclidean")
    >>> index.add([[1, 0]])
    >>> index.topk([[1, 1]], k=2)
    (array([[2, 0]]), array([[1.        , 1.41421356]]))
    """

    _held: Contents | None = None  # replaced as a whole, so that a query sees one state. None once it is closed
    _folder: Path | None = None
    _writer: Writer | None = None

    @standard_floats
    def __init__(
        self, Y: Any, metric: MetricLike | None = None, *, ids: Any = None, workers: int | None = None, **params: Any
    ) -> None:
        self.__setstate__(_first_contents(Y, metric, ids, workers, params))
        if isinstance(Y, Dataset):
            self.add(Y, ids)

    @classmethod
    @standard_floats
    @explained()
    def create(
        cls,
        path: str | os.PathLike[str],
        Y: Any,
        metric: MetricLike | None = None,
        *,
        ids: Any = None,
        overwrite: bool = False,
        workers: int | None = None,
        **params: Any,
    ) -> Self:
        """An index of the rows `Y`, which `ids` names, saved in the folder `path` and left open for writing.

        The folder must be new or empty, or with `overwrite` another store. A `Dataset` is not held in memory.

        >>> import fastdist as fd
        >>> import tempfile
        >>> data = fd.Dataset("examples/icons_phash.txt", kind="bits")
        >>> with tempfile.TemporaryDirectory() as folder, fd.Index.create(folder, data) as index:
        ...     index.ids[0]
        '16x16/actions/address-book-new.png'
        """
        from .._store.folder import Writer  # which is slow to import

        index = cls.__new__(cls)
        index.__setstate__(_first_contents(Y, metric, ids, workers, params))
        index._folder = Path(path).resolve()
        with Writer.creating(index._folder, overwrite) as index._writer:
            if isinstance(Y, Dataset):
                index.add(Y, ids)
            else:
                index._commit(index._contents)
        return index

    @classmethod
    @standard_floats
    def open(cls, path: str | os.PathLike[str], writable: bool = False, *, workers: int | None = None) -> Self:
        """The index that is stored in the folder `path`. Its files are mapped, and not read until they are needed.

        If it is `writable`, each change is on disk when its call returns, and nobody else can write until `close`.
        Otherwise it stays as the store was at this moment. `workers` is the most threads that later calls use.

        >>> import fastdist as fd
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fd.Index([[0], [5]]).save(folder)
        ...     with fd.Index.open(folder, writable=True) as index:
        ...         index.add([[7]])
        ...     len(fd.Index.open(folder))
        3
        """
        from .._store.folder import Writer, read  # which is slow to import

        index, folder = cls.__new__(cls), Path(path).resolve()
        if writable:
            index._writer, contents = Writer.opened(folder, worker_count(workers))
        else:
            contents = read(folder, worker_count(workers))
        index._folder = folder
        index.__setstate__(contents)
        return index

    @standard_floats
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Stores a copy in the folder `path`, which must be new or empty, or with `overwrite` another store.

        Later changes to this index do not reach the copy: `open` that instead.

        >>> import fastdist as fd
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fd.Index(["kitten"], ids=[7]).save(folder)
        ...     fd.Index.open(folder).ids[0]
        7
        """
        from .._store.folder import Writer  # which is slow to import

        folder, contents = Path(path).resolve(), self._contents
        if self._writer is None or folder != self._folder:  # else all is there already
            with Writer.creating(folder, overwrite) as writer:
                writer.commit(contents)
            writer.close()

    def close(self) -> None:
        """Lets go of the rows, and of a store's files and lock. Leaving a `with` block does the same.

        >>> import fastdist as fd
        >>> fd.Index([[0]]).close()
        """
        with self._lock:
            self._held = None
            if self._writer is not None:
                self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The rows that have had a number, removed ones too."""
        return self._contents.numbered

    def __repr__(self) -> str:
        if (contents := self._held) is None:
            return "<Index: closed>"
        template, live = contents.template, contents.live
        removed = f", and {contents.numbered - live:,} removed" if live < contents.numbered else ""
        return f"<Index: {live:,} rows of {template.y._kind}, by {template.metric.name}{removed}>"

    def __array__(self, dtype: object = None, copy: object = None) -> Never:
        raise TypeError("an Index is not an array: call its own topk, pairs or dedup, or take its .rows()")

    def __getstate__(self) -> Contents:
        return self._contents

    def __setstate__(self, contents: Contents) -> None:
        self._held, self._lock = contents, threading.RLock()

    @property
    def ids(self) -> Ids | None:
        """The rows' ids by number, or None if they have none.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]], ids=["low", "high"]).ids[1]
        'high'
        """
        contents = self._contents
        return None if contents.id_type is None and contents.numbered else Ids(contents)

    @property
    def numbers(self) -> Indices:
        """Of the rows that are not removed.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).numbers
        array([0, 1])
        """
        return self._contents.live_numbers()

    @standard_floats
    def rows(self, numbers: Any = None) -> Any:
        """A copy of the rows with these `numbers`, or of all that are not removed: an array, a SciPy CSR array,
        `Bits`, `Sets` or a list of strings. With a model as the metric, they are the rows as it transforms them.

        >>> import fastdist as fd
        >>> fd.Index(["one", "two", "three"]).rows([2, 0])
        ['three', 'one']
        """
        contents = self._contents
        wanted = contents.live_numbers() if numbers is None else row_numbers(numbers, contents.numbered).ravel()
        order, parts, start = np.full(len(wanted), -1), [], 0
        for segment, which, places in contents.found(wanted):
            order[which], start = np.arange(start, start + len(which)), start + len(which)
            parts.append(segment.rows._take(places))
        if start < len(wanted):
            raise IndexError(f"row {wanted[order.argmin()]} is removed")
        return as_given(parts or [contents.template.y], order)

    @standard_floats
    def add(self, rows: Any, ids: Any = None) -> None:
        """Appends `rows`, which are numbered from `len(self)` on. They need `ids` if the first rows had them.

        A `Dataset` brings its own ids, and a writable store takes it in without holding it in memory.

        >>> import fastdist as fd
        >>> index = fd.Index([[0]])
        >>> index.add([[1], [2]])
        >>> len(index)
        3
        """
        self._add(rows, ids, None)

    @standard_floats
    def remove(self, numbers: Any) -> None:
        """Takes out the rows with these `numbers`, unless they are out already. The others keep theirs.

        >>> import fastdist as fd
        >>> index = fd.Index([[0], [5], [7]])
        >>> index.remove([1])
        >>> index.topk([[4]], k=1)
        (array([[2]]), array([[3.]]))
        """
        with self._changing() as contents:
            self._commit(contents.without(row_numbers(numbers, contents.numbered).ravel()))

    @standard_floats
    @explained()
    def topk(
        self,
        X: Any,
        *,
        k: int,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
        **unknown: Never,
    ) -> tuple[Indices, Floats]:
        """For each row of X, the numbers and distances of its k nearest rows in the index, as from `fastdist.topk`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).topk([[4]], k=1)
        (array([[1]]), array([[1.]]))
        """
        contents = self._held or self._contents
        parts = _parts(contents, admit(contents.template, X, "X"), workers, unknown)
        found = find_topk(parts, False, k, max_distance, min_similarity, progress)
        if contents.gaps:
            contents.renumber(found[0])
        return found

    @standard_floats
    @explained()
    def pairs(
        self,
        X: Any,
        *,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        workers: int | None = None,
        progress: bool = False,
        **unknown: Never,
    ) -> Pairs:
        """Every pair of a row of X and a row of the index that meets the threshold, as from `fastdist.pairs`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5]]).pairs([[4]], max_distance=1).j
        array([1])
        """
        contents = self._held or self._contents
        parts = _parts(contents, admit(contents.template, X, "X"), workers, unknown)
        found = find_pairs(parts, False, max_distance, min_similarity, progress)
        if contents.gaps:
            contents.renumber(found.j)
            found.shape = found.shape[0], contents.numbered
        return found

    @standard_floats
    @explained()
    def dedup(
        self,
        rows: Any,
        *,
        max_distance: float | None = None,
        min_similarity: float | None = None,
        ids: Any = None,
        add: bool = True,
        priority: Any = None,
        within: bool = True,
        method: Literal["greedy", "components"] = "greedy",
        workers: int | None = None,
        progress: bool = False,
        **unknown: Never,
    ) -> Duplicates:
        """As `fastdist.dedup(rows, against=self, ...)`. Then, unless `add` is False, it adds the rows that are kept,
        in their order and with their `ids`, which name all the rows given. No other change comes in between.

        A `Dataset` is loaded whole.

        >>> import fastdist as fd
        >>> index = fd.Index([[0]], ids=["old"])
        >>> index.dedup([[1], [8], [9]], max_distance=1, ids=["a", "b", "c"]).keep
        array([False,  True, False])
        >>> list(index.ids)
        ['old', 'b']
        """
        with self._changing() if add else nullcontext(self._contents) as contents:
            if isinstance(rows, Dataset):
                options: Params = {"max_distance": max_distance, "min_similarity": min_similarity, **unknown}
                options |= {"within": within, "method": method, "workers": workers, "progress": progress}
                decide = partial(self.dedup, add=False, **options)
                found = duplicates_in(rows, priority, worker_count(workers) or contents.template.workers, decide)
                if add:
                    self._add(rows, ids, found.keep)
                return found
            x, names = admit(contents.template, rows, "rows"), _column(ids)
            if add:
                contents.check_ids(names, len(x))
            parts, join = _parts(contents, x, workers, unknown), runnable(contents.template.between(x, x), NAMES)
            limit, join.workers = check_dedup(parts[0], method, max_distance, min_similarity, within), parts[0].workers
            found = find_duplicates(join, parts, limit, priority, within, method, progress)
            if contents.gaps:
                places = found.representative[held := found.representative >= len(x)] - len(x)
                contents.renumber(places)
                found.representative[held] = len(x) + places
            if add:
                self._commit(contents.added(x, names, found.keep))
            return found

    def _add(self, rows: Any, ids: Any, keep: Mask | None) -> None:
        with self._changing() as contents:
            if isinstance(rows, Dataset):
                self._commit(with_data(contents, rows, ids, keep, self._settled))
            else:
                self._commit(contents.added(admit(contents.template, rows, "rows"), _column(ids), keep))

    def _settled(self, contents: Contents, tidy: bool) -> Contents:
        """Moves rows that are not yet committed out of memory, if there is a store."""
        if self._writer is not None:
            contents = self._writer.written(contents, tidy)
            self._writer.sweep(self._contents, contents)
        return contents

    def _as_reference(self, metric: Any, params: Params) -> Callable[..., Duplicates]:
        """What `fastdist.dedup` does with this as `against`."""
        template = self._contents.template
        if metric is not None and not (isinstance(metric, str) and template.y._metric(metric) == template.metric):
            raise bad_call(f"{FIXED}, and this one has {template.metric.name}: leave out ", Argument("metric"))
        return partial(self.dedup, add=False, **params)

    @property
    def _contents(self) -> Contents:
        if (contents := self._held) is None:
            raise ValueError("this index is closed")
        return contents

    @contextmanager
    def _changing(self) -> Iterator[Contents]:
        if self._folder is not None and self._writer is None:
            raise bad_value(f"{self._folder} is open only for reading: open it with ", Argument("writable", True))
        with self._lock:
            contents = self._contents
            try:
                yield contents
            finally:
                if self._writer is not None:
                    self._writer.sweep(self._contents)

    def _commit(self, contents: Contents) -> None:
        self._held = contents.holding(contents.tidied()) if self._writer is None else self._writer.commit(contents)


def _first_contents(Y: Any, metric: Any, ids: Any, workers: int | None, params: Params) -> Contents:
    """Without the rows, if they are a data set."""
    model = copy.deepcopy(metric._frozen()) if hasattr(metric, "_as_metric") else None
    on_disk = isinstance(Y, Dataset)
    comparison = checked(Y._sample() if on_disk else Y, None, model or metric, params, workers, ("Y", "Y"))
    if (statistic := comparison.metric.statistic) and params.get(statistic) is None:
        if on_disk:
            raise bad_value(f"an index of a data set by {comparison.metric.name} needs ", Argument(statistic))
        if statistic == "V" and not all(comparison.params["V"] > 0):
            raise bad_value("the first rows give some column no variance: give rows that vary, or ", Argument("V"))
    template = comparison.between(y := emptied(comparison.y), y)
    template.params = copy.deepcopy(comparison.params)
    if (trial := runnable(template, ("Y", "Y"))).has_kernel:
        trial.measure()  # which checks the parameters
    return Contents(template, model) if on_disk else Contents(template, model).added(comparison.y, _column(ids))


def _parts(contents: Contents, x: Rows, workers: int | None, unknown: Params) -> list[Comparison]:
    """x against each segment."""
    template, parts = contents.template, []
    for key in unknown:
        raise unexpected(key, template.metric.parameters, FIXED)
    for segment in contents.segments or [Segment(template.y, None, range(0))]:
        rows = segment.rows
        y = rows if type(rows) is type(x) else promoted(rows, x)
        comparison = runnable(template.between(aligned(x, y), y, segment.prepared if y is rows else None), NAMES)
        comparison.removed = segment.removed
        if workers is not None:
            comparison.workers = worker_count(workers)
        parts.append(comparison)
    return parts


def _column(ids: Any) -> IdColumn | None:
    return None if ids is None else IdColumn.of(ids)
