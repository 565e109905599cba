"""topk, pairs and matrix. Each writes its result, and returns a summary for standard error."""

import os
import shutil
import unicodedata
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._api import search
from .._api.matrices import cdist, paired
from .._base.types import Floats, Indices
from .._files.text import name_of
from .._rows.sets import Sets
from .inputs import Inputs, open_inputs
from .loading import counted, threshold
from .output import BLOCK_CELLS, Output, open_output, replacing
from .sides import Side

SHARED_BLOCK = 1 << 22  # items
SMALL_K = 100  # not worth a pass to see whether a data set has that many rows


def topk(options: Namespace) -> str:
    listed = alone = 0
    with open_output(options) as output, open_inputs(options, whole=options.id is not None) as inputs:
        for queries, indices, distances in neighbours(inputs, options):
            found = indices < (len(inputs.Y) if inputs.store else inputs.second.count)
            if inputs.Y is None:
                found &= indices != queries[:, np.newaxis]
            ranks = found.cumsum(axis=1)
            found &= ranks <= options.k
            i = queries.repeat(found.sum(axis=1))
            write_pairs(output, inputs, i, indices[found], distances[found], rank=ranks[found])
            listed, alone = listed + len(i), alone + int(np.count_nonzero(~found.any(axis=1)))
        note = f"; none for {counted(alone, 'row')}" if alone else ""
        return f"{inputs.summary()}: {counted(listed, 'neighbour')}{note}"


def neighbours(inputs: Inputs, options: Namespace) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Some queries at a time, with their neighbours and distances."""
    k = options.k if options.k <= SMALL_K else min(options.k, inputs.second.count)
    arguments = threshold(options) | inputs.arguments
    if inputs.store:
        queries = np.arange(inputs.first.count)
        if options.id is not None:
            queries = find_rows(inputs.first, options.id, options.file[0])
        indices, distances = inputs.Y.topk(inputs.X._take(queries), k=max(k, 1), **arguments)
        yield queries, indices, distances
    elif options.id is None:
        for first, indices, distances in search.iter_topk(inputs.X, inputs.Y, k=k, **arguments):
            yield np.arange(first, first + len(indices)), indices, distances
    else:
        queries = find_rows(inputs.first, options.id, options.file[0])
        # One more, because in its own file a row may find itself.
        yield queries, *search.topk(inputs.X._take(queries), inputs.others, k=k + 1, **arguments)


def find_rows(side: Side, wanted: list[str], path: str) -> NDArray[np.intp]:
    # An accent typed at the terminal need not be stored as the file stores it.
    names = np.array([unicodedata.normalize("NFC", name) for name in side.labels(np.arange(side.count))], dtype=object)
    rows = [np.flatnonzero(names == unicodedata.normalize("NFC", name)) for name in wanted]
    for name, matches in zip(wanted, rows, strict=True):
        if not len(matches):
            raise ValueError(f"{name_of(path)} has no id {name!r}; its ids are like {names[0]!r}")
    return np.concatenate(rows)


def pairs(options: Namespace) -> str:
    count, none = 0, np.empty(0, np.int64)
    with open_output(options) as output, open_inputs(options) as inputs:
        for near in near_pairs(inputs, threshold(options) | inputs.arguments):
            write_pairs(output, inputs, near.i, near.j, near.distance)
            count += len(near)
        write_pairs(output, inputs, none, none, np.empty(0))  # the headings, if there was no pair
        return f"{inputs.summary()}: {counted(count, 'pair')}"


def near_pairs(inputs: Inputs, arguments: dict[str, Any]) -> Iterable[search.Pairs]:
    if inputs.store:
        return [inputs.Y.pairs(inputs.X, **arguments)]
    return search.iter_pairs(inputs.X, inputs.Y, **arguments)


def write_pairs(output: Output, inputs: Inputs, i: Indices, j: Indices, distance: Floats, **more: Indices) -> None:
    for block in (slice(start, start + BLOCK_CELLS) for start in range(0, max(len(i), 1), BLOCK_CELLS)):
        columns = {"id": inputs.first.cells(output, i[block]), "neighbour": inputs.second.cells(output, j[block])}
        columns |= {name: values[block] for name, values in (more | {"distance": distance}).items()}
        if inputs.metric.convertible:
            columns["similarity"] = inputs.metric.similarity_of(distance[block])
        if isinstance(inputs.X, Sets) and not inputs.store:
            columns["shared"] = shared_items(inputs, i[block], j[block])
        if inputs.shards:
            first, second = inputs.shards
            columns |= {"file": first.files(output, i[block]), "neighbour_file": second.files(output, j[block])}
        output.table(columns)


def shared_items(inputs: Inputs, i: NDArray[Any], j: NDArray[Any]) -> NDArray[np.int64]:
    x, y = inputs.X._compressed.starts, inputs.others._compressed.starts
    both = x[i + 1] - x[i] + y[j + 1] - y[j]
    # The sets of all pairs at once could take far more memory than the input.
    step = max(SHARED_BLOCK // int(both.max(initial=1)), 1)
    for part in (slice(start, start + step) for start in range(0, len(i), step)):
        both[part] -= paired(inputs.X[i[part]], inputs.others[j[part]], "hamming")
    return np.asarray(both // 2)


def matrix(options: Namespace) -> str:
    is_array = (options.output or "").lower().endswith(".npy")
    with (
        replacing(options.output, options) if is_array else open_output(options) as place,
        open_inputs(options, whole=True, with_empty=True) as inputs,
    ):
        sides = inputs.first, inputs.second
        if isinstance(place, Output):
            distances = cdist(inputs.X, inputs.others, dtype=options.dtype, **inputs.arguments)
            names, other_names = (side.cells(place, np.arange(side.count)) for side in sides)
            place.matrix(names, other_names, distances)
        else:
            write_mapped(place, inputs, np.dtype(options.dtype or inputs.dtype))
        return f"{inputs.summary()}: a matrix of {sides[0].count:,} x {sides[1].count:,}"


def write_mapped(path: str, inputs: Inputs, dtype: np.dtype[Any]) -> None:
    shape = inputs.first.count, inputs.second.count
    size, free = shape[0] * shape[1] * dtype.itemsize, shutil.disk_usage(path).free
    if size > free:
        raise ValueError(f"the matrix takes {size / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f} GB free")
    out = np.lib.format.open_memmap(path, "w+", dtype, shape)
    if hasattr(os, "posix_fallocate"):
        # A disk that fills up under a memory map kills the process, so claim the space now.
        with open(path, "r+b") as file:
            os.posix_fallocate(file.fileno(), 0, os.path.getsize(path))
    cdist(inputs.X, inputs.others, out=out, dtype=out.dtype, **inputs.arguments)
    out.flush()
