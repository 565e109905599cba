"""Data sets on their way into an Index. Null and empty texts match nothing, as in the functions."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from .._base.types import Mask
from .._files.dataset import Dataset
from .._plan.arguments import admit
from .._store.ids import IdColumn
from .._store.segments import Contents
from .dedup import Duplicates, visiting_order

BATCH_BYTES = 2**24
TIDY_EVERY = 16  # batches; merging after each would copy every row many times over


def with_data(
    contents: Contents, data: Dataset, ids: Any, keep: Mask | None, settle: Callable[[Contents, bool], Contents]
) -> Contents:
    """`settle` gets the contents after each batch, and whether to tidy them."""
    if ids is not None:
        contents.check_ids(given := IdColumn.of(ids), len(data))
    start, workers = 0, contents.template.workers
    names = own_ids(data, contents) if ids is None else iter(given.at(np.arange(len(given))))
    batches = (batch for shard in range(len(data._shards)) for batch in data._batches(shard, BATCH_BYTES, workers))
    for number, (rows, empty) in enumerate(batches, 1):
        column = None if names is None else IdColumn.of(list(islice(names, len(rows))))
        taken, start = np.ones(len(rows), bool) if keep is None else keep[start : start + len(rows)], start + len(rows)
        unmatched = contents.numbered + np.flatnonzero(empty[taken])
        contents = contents.added(admit(contents.template, rows, "the data set"), column, taken)
        contents = settle(contents.without(unmatched), number % TIDY_EVERY == 0)
    return contents


def own_ids(data: Dataset, contents: Contents) -> Iterator[Any] | None:
    """Of the type that the index has. Rows without any go by their file and their number in it."""
    if contents.id_type is None and (contents.numbered or data._layout.id_column is False):
        return None
    texts = chain.from_iterable(_texts(data, shard) for shard in range(len(data._shards)))
    return map(as_integer, texts) if contents.id_type == "integers" else texts


def as_integer(text: str) -> int:
    if not (text.removeprefix("-").isdecimal() and str(int(text)) == text):
        raise ValueError(f"the ids of this index are integers, and {text!r:.80} is none")
    return int(text)


def _texts(data: Dataset, shard: int) -> Iterator[str]:
    named = data._has_ids(shard) or (data.kind == "strings" and data._layout.id_column is None)
    texts = (text for piece in data._ids(shard) for text in piece.to_pylist())
    return texts if named else map(f"{data._shards[shard].path}:".__add__, texts)


def duplicates_in(data: Dataset, priority: Any, workers: int, decide: Callable[..., Duplicates]) -> Duplicates:
    """`decide` takes rows in memory, and their priority."""
    rows, empty = data._loaded(workers)
    present, data._empty_rows = np.flatnonzero(~empty), int(empty.sum())
    if isinstance(priority, str) and priority not in ("neighbours", "neighbors"):
        priority = data._column(priority)
    if priority is not None and not isinstance(priority, str):
        priority = -np.argsort(visiting_order(priority, len(rows)))[present]
    found = decide(rows._take(present) if empty.any() else rows, priority=priority)
    representative, distance, leaders = np.arange(len(rows)), np.zeros(len(rows)), found.representative
    inside = leaders < len(present)
    leaders[inside] = present[leaders[inside]]
    leaders[~inside] += len(rows) - len(present)
    representative[present], distance[present] = leaders, found.distance
    return Duplicates(representative, distance)
