"""The commands that keep a stored index: add, remove and info."""

import os
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .._api.index import Index
from .._api.index_datasets import as_integer
from .._files.text import open_bytes, suffix_of
from .._rows.bits import Bits
from .._store.names import is_store
from .inputs import beside_store
from .loading import METRIC_OPTIONS, counted, given
from .stores import Stored, rows_and_ids

MOST_LOADED = 2**28  # bytes of one file; a larger one goes in a piece at a time


def add(options: Namespace) -> str:
    for path in filter(is_store, options.file):
        raise ValueError(f"{path} is a store: name the store first, and then the files to add")
    with ExitStack() as stack:
        if not is_store(options.store):
            rows, ids = source(None, options, stack)
            params = given(options, "metric", "workers", *METRIC_OPTIONS)
            index, before = stack.enter_context(Index.create(options.store, rows, ids=ids, **params)), 0
        else:
            index = stack.enter_context(Index.open(options.store, True, workers=options.workers))
            store = Stored(index, options.store)
            index.add(*source(store, store.settled(options), stack))
            before = store.count
        live = index._contents.live
        return f"added {counted(live - before, 'row')}; {options.store} has {live:,}"


def source(store: Stored | None, options: Namespace, stack: ExitStack) -> tuple[Any, Any]:
    """The rows to add, and their ids."""
    path = options.file[0]
    large = os.path.isfile(path) and os.path.getsize(path) > MOST_LOADED and suffix_of(path) != ".npz"
    return rows_and_ids(beside_store(store, options, stack, large and not options.transpose), store, options)


def remove(options: Namespace) -> str:
    names: list[Any] = list(options.id)
    if options.list:
        with open_bytes(options.list) as file:
            text = file.read().decode("utf-8-sig", "surrogateescape")
        names += filter(None, text.split("\0") if "\0" in text else text.replace("\r\n", "\n").split("\n"))
    elif not names:
        raise ValueError("name the ids to remove, or a file of them with --from")
    with Index.open(options.store, True) as index:
        if index._contents.id_type != "text":
            names = list(map(as_integer, names))
        if (ids := index.ids) is None:
            held = numbers = np.intersect1d(index.numbers, names)
        else:
            held = ids[numbers := ids.find(names)]
        if unknown := set(names).difference(held.tolist()):
            more = f", nor {len(unknown) - 1:,} more" * (len(unknown) > 1)
            raise ValueError(f"{options.store} has no id {min(unknown)!r}{more}; nothing was removed")
        index.remove(numbers)
        return f"removed {counted(len(numbers), 'row')}; {options.store} has {index._contents.live:,}"


def info(options: Namespace) -> str:
    with Index.open(options.store) as index:
        contents, store = index._contents, Stored(index, options.store)
        for segment in contents.segments:
            _ = segment.rows, segment.ids, segment.numbers  # to read them is to check them
        y, facts = (
            contents.template.y,
            dict[str, Any](rows=store.count, removed=len(index) - store.count, kind=store.kind),
        )
        if store.shingling:
            facts["shingle"], facts["unit"] = store.shingling
        if isinstance(y, Bits):
            facts["nbits"] = y.nbits
        if hasattr(y, "columns"):
            facts["columns"] = y.columns
        facts["metric"] = "a Mahalanobis model" if contents.model else contents.template.metric.name
        facts |= {
            key: f"{np.size(value)} values" if np.ndim(value) else value
            for key, value in contents.template.params.items()
        }
        facts |= {"ids": contents.id_type or "none", "segments": len(contents.segments)}
        for name, folder in ("bytes", Path(options.store)), ("cache bytes", Path(options.store, "cache")):
            facts[name] = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    print(*(f"{name}\t{value}" for name, value in facts.items()), sep="\n")
    return f"{options.store} is sound"
