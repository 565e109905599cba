"""The rows that a command compares: loaded from one file, or left on disk as a data set."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from .._api.index import Index
from .._api.matrices import paired
from .._base.progress import LOG
from .._base.types import Params
from .._files.dataset import Dataset
from .._files.shards.listing import is_pattern, list_shards
from .._files.text import is_regular_file, name_of, open_bytes
from .._plan.arguments import compare
from .._rows.inputs import as_rows
from .._store.names import is_store
from .loading import (
    METRIC_OPTIONS,
    Collection,
    counted,
    different_columns,
    given,
    in_column_order,
    kind_of,
    load,
    reads_missing,
)
from .ratings import load_ratings
from .sides import Loaded, OnDisk, Side
from .stores import Stored

LAYOUT_OPTIONS = ("header", "id_column", "delimiter", "encoding", "decimal", "nbits", "base", "separator", "shingle")


class Inputs:
    """The rows X of the first side, the rows Y of the reference if there is one, and how to compare them."""

    def __init__(self, first: Side, second: Side | None, options: Namespace) -> None:
        self.first, self.second, self.quiet = first, second or first, options.quiet
        self.arguments: dict[str, Any] = {
            "workers": options.workers,
            "progress": not options.quiet and (sys.stderr.isatty() or LOG),
        }
        if isinstance(second, Stored):
            self.metric, self.dtype = second.template.metric, second.template.dtype
            self.X: Any = first.data if isinstance(first, OnDisk) else as_rows(first.sample(), "X", self.metric.name)
            self.Y: Any = second.index
            return
        params = given(options, *METRIC_OPTIONS)
        metric = options.metric or ("nan_correlation" if first.kind == "ratings" else None)
        comparison = compare(first.sample(), second and second.sample(), metric, params, options.workers)
        self.metric, self.dtype = comparison.metric, comparison.dtype
        self.X = first.data if isinstance(first, OnDisk) else comparison.x
        self.Y = None if second is None else second.data if isinstance(second, OnDisk) else comparison.y
        self.arguments |= {
            "metric": self.metric.name,
            # These hold statistics such as V, so a call on some rows measures as one on all does.
            **(params | given(options, "memory", "scratch") if isinstance(first, OnDisk) else comparison.params),
        }

    @property
    def others(self) -> Any:
        """The rows that X is compared with."""
        return self.X if self.Y is None else self.Y

    @property
    def store(self) -> Stored | None:
        return self.second if isinstance(self.second, Stored) else None

    @property
    def shards(self) -> tuple[OnDisk, OnDisk] | None:
        """Both sides, if it takes more than an id to find a row."""
        if isinstance(self.first, OnDisk) and isinstance(self.second, OnDisk):
            several = self.Y is not None or len(self.first.data._shards) > 1
            return (self.first, self.second) if several else None
        return None

    def summary(self) -> str:
        against = "" if self.Y is None else f" against {self.second.count:,}"
        summary = f"{self.first.describe()}{against}, by {self.metric.name}"
        if self.first.empty:
            summary += f" ({self.first.empty:,} null or empty)"
        if self.first.kind == "vectors" and isinstance(self.first, Loaded) and not (self.quiet or self.store):
            # NaN, or a row of zeros under cosine, is at no distance even from itself, and so in no result.
            quietly: Params = self.arguments | {"progress": False}
            sides = [rows for rows in (self.X, self.Y) if rows is not None]
            if count := sum(int(np.isnan(paired(rows, rows, **quietly)).sum()) for rows in sides):
                summary += f" ({counted(count, 'row')} with no distance)"
        return summary


@contextmanager
def open_inputs(options: Namespace, *, whole: bool = False, with_empty: bool = False) -> Iterator[Inputs]:
    """With `whole`, even a data set is loaded, and then without its empty texts unless they are asked for."""
    if [*options.file, *options.against].count("-") > 1:
        raise ValueError("only one of the two files can be standard input")
    for path in filter(is_store, options.file):
        raise ValueError(f"{path} is a store: give it as --against, and as FILE the rows to check")
    if any(map(is_store, options.against)):
        with ExitStack() as stack:
            yield against_store(options, whole, stack)
        return
    for_reference = Namespace(**vars(options) | {"columns": options.against_columns or options.columns})
    if options.kind == "ratings":
        if is_data_set(options):
            raise ValueError("--kind ratings needs a single file that is loaded whole, and not a data set")
        logs = list(map(Loaded, load_ratings(options)))
        yield Inputs(logs[0], logs[1] if options.against else None, options)
        return
    if not is_data_set(options):
        first = load(options.file[0], options.kind, options)
        second = load(options.against[0], first.kind, for_reference) if options.against else None
        yield Inputs(Loaded(first), second and Loaded(second._replace(rows=in_column_order(first, second))), options)
        return
    with ExitStack() as stack:
        data = open_dataset([spooled(path, options, stack) for path in options.file], options.kind, options)
        sides = [OnDisk(data)]
        if options.against:
            paths = [spooled(path, options, stack) for path in options.against]
            reference = open_dataset(paths, data.kind, for_reference)
            if data.kind == "vectors" and same_names(data._head.names, reference._head.names):
                for_reference.columns = data._head.names
                reference = open_dataset(paths, data.kind, for_reference)
            sides.append(OnDisk(reference))
        ready: list[Side] = [loaded(side, options.workers, with_empty) if whole else side for side in sides]
        yield Inputs(ready[0], ready[1] if options.against else None, options)


def against_store(options: Namespace, whole: bool, stack: ExitStack) -> Inputs:
    if len(options.against) > 1 or options.run.__name__ not in ("dedup", "topk", "pairs"):
        raise ValueError("a store serves only dedup, topk and pairs, and as their only --against")
    if options.memory or options.transpose:
        raise ValueError(
            "a store as --against takes neither --memory nor --transpose: the rows to check are loaded whole"
        )
    index = stack.enter_context(Index.open(options.against[0], options.add, workers=options.workers))
    store = Stored(index, options.against[0])
    first = beside_store(store, store.settled(options), stack)
    if isinstance(first, OnDisk) and (whole or options.run.__name__ != "dedup"):
        first = loaded(first, options.workers, False)
    return Inputs(first, store, options)


def beside_store(store: Stored | None, options: Namespace, stack: ExitStack, large: bool = False) -> Loaded | OnDisk:
    """The files, with their columns in the store's order."""
    if not (large or is_data_set(Namespace(**vars(options) | {"against": []}))):
        collection = load(options.file[0], options.kind, options)
        return Loaded(store.lined_up(collection) if store else collection)
    paths = [spooled(path, options, stack) for path in options.file]
    data = open_dataset(paths, options.kind, options)
    if store and same_names(store.names, data._head.names) and store.names != data._head.names:
        data = open_dataset(paths, data.kind, Namespace(**vars(options) | {"columns": store.names}))
    return OnDisk(data)


def is_data_set(options: Namespace) -> bool:
    several = (len(paths) > 1 for paths in (options.file, options.against))
    shards = (os.path.isdir(path) or is_pattern(path) for path in [*options.file, *options.against])
    asked = (
        options.write or options.memory or options.scratch or options.priority not in (None, "neighbours", "neighbors")
    )
    return bool(asked or options.kind == "texts" or any(several) or any(shards))


def spooled(path: str, options: Namespace, stack: ExitStack) -> str:
    """A data set is read several times, so what comes through a pipe is first saved."""
    if path != "-" and (is_regular_file(path) or os.path.isdir(path) or not os.path.exists(path)):
        return path
    if options.write and path in options.file:
        raise ValueError(f"--write copies files, and {name_of(path)} is not one")
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fastdist-", dir=options.scratch))
    with open_bytes(path) as source, open(os.path.join(folder, "input"), "wb") as copy:
        shutil.copyfileobj(source, copy)
    return copy.name


def open_dataset(paths: list[str], kind: str | None, options: Namespace) -> Dataset:
    if options.transpose or options.key:
        raise ValueError("--transpose and --key need a single file that is loaded whole, and not a data set")
    chosen: Any = "texts" if kind == "sets" and options.shingle else kind or kind_of(list_shards(paths).entries[0].path)
    if options.shingle and chosen != "texts":
        raise ValueError("--shingle needs --kind texts")
    layout: dict[str, Any] = given(options, *LAYOUT_OPTIONS) | {"missing": reads_missing(options)}
    return Dataset(paths, options.columns, kind=chosen, **layout)


def same_names(names: list[str] | None, others: list[str] | None) -> bool:
    """Whether two tables have the same columns, in any order. To share only some is an error."""
    first, second = ({name.casefold() for name in each or []} for each in (names, others))
    if first & second and first != second:
        raise different_columns(first, second)
    return bool(first & second)


def loaded(side: OnDisk, workers: int | None, with_empty: bool) -> Loaded:
    rows, empty = side.data._loaded(workers or 0)
    taken = np.flatnonzero(with_empty | ~empty)
    collection = Collection(side.kind, side.labels(taken), rows._take(taken) if len(taken) < len(rows) else rows)
    return Loaded(collection, int(empty.sum()))
