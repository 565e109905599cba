"""dedup, topk, pairs and matrix. Each writes its result, and returns a summary for standard error."""

import os
import shutil
import unicodedata
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._api import search
from .._api.dedup import dedup as find_duplicates
from .._api.matrices import cdist, paired
from .._files.text import Ids, name_of
from .inputs import Inputs, counted, given
from .output import Output, open_output, replacing

SHARED_BLOCK = 1 << 22  # items


def dedup(options: Namespace) -> str:
    if options.null and not options.only:
        raise ValueError("--null needs --only kept or --only dropped")
    with open_output(options) as output:
        inputs = Inputs(options)
        result = find_duplicates(
            inputs.X, against=inputs.Y, method=options.method, **threshold(options), **inputs.arguments
        )
        note = ""
        if options.only:
            note = list_ids(output, inputs, result.keep, options)
        else:
            names = output.cells(inputs.ids, *([] if inputs.Y is None else [inputs.other_ids]))
            verdicts = {"keep": result.keep.astype(np.int64), "representative": names[result.representative]}
            output.table({"id": names[: len(inputs.ids)], **verdicts, "distance": result.distance})
    kept = np.count_nonzero(result.keep)
    # A row of the reference belongs to the group that it represents.
    sizes = np.bincount(result.representative)
    largest = max(sizes.max(), sizes[len(inputs.ids) :].max(initial=0) + 1)
    return f"{inputs.summary}: kept {kept:,}, dropped {len(inputs.ids) - kept:,}{note}; largest group {largest:,}"


def list_ids(output: Output, inputs: Inputs, keep: NDArray[np.bool_], options: Namespace) -> str:
    names = np.array(list(map(str, inputs.ids)), dtype=object)
    kept, dropped = names[keep].tolist(), names[~keep].tolist()
    if options.only == "kept":
        output.ids(kept, null=options.null)
        return ""
    # A file that was hashed twice is its own duplicate, and this list is often used to delete.
    spared = set() if inputs.named_by_texts else set(dropped).intersection(kept)
    listed = [name for name in dropped if name not in spared]
    output.ids(listed, null=options.null)
    return f" ({len(dropped) - len(listed):,} not listed, as a kept row has the same id)" if spared else ""


def topk(options: Namespace) -> str:
    with open_output(options) as output:
        inputs = Inputs(options)
        count = len(inputs.other_ids)
        k = min(options.k, count)
        arguments = threshold(options) | inputs.arguments
        if options.id is None:
            queries = np.arange(len(inputs.ids))
            indices, distances = search.topk(inputs.X, inputs.Y, k=k, **arguments)
        else:
            queries = find_rows(inputs.ids, options.id, options.file)
            # One more, because in its own file a row may find itself.
            indices, distances = search.topk(inputs.X._take(queries), inputs.others, k=k + 1, **arguments)
        found = indices < count
        if inputs.Y is None:
            found &= indices != queries[:, np.newaxis]
        ranks = found.cumsum(axis=1)
        found &= ranks <= k
        i = queries.repeat(found.sum(axis=1))
        write_pairs(output, inputs, i, indices[found], distances[found], rank=ranks[found])
    alone = int(np.count_nonzero(~found.any(axis=1)))
    return f"{inputs.summary}: {counted(len(i), 'neighbour')}" + (
        f"; none for {counted(alone, 'row')}" if alone else ""
    )


def find_rows(ids: Ids, wanted: list[str], path: str) -> NDArray[np.intp]:
    # An accent typed at the terminal need not be stored as the file stores it.
    names = np.array([unicodedata.normalize("NFC", str(name)) for name in ids], dtype=object)
    rows = [np.flatnonzero(names == unicodedata.normalize("NFC", name)) for name in wanted]
    for name, matches in zip(wanted, rows, strict=True):
        if not len(matches):
            raise ValueError(f"{name_of(path)} has no id {name!r}; its ids are like {names[0]!r}")
    return np.concatenate(rows)


def pairs(options: Namespace) -> str:
    with open_output(options) as output:
        inputs = Inputs(options)
        near = search.pairs(inputs.X, inputs.Y, **threshold(options), **inputs.arguments)
        write_pairs(output, inputs, near.i, near.j, near.distance)
    return f"{inputs.summary}: {counted(len(near), 'pair')}"


def write_pairs(
    output: Output, inputs: Inputs, i: NDArray[Any], j: NDArray[Any], distance: NDArray[Any], **more: NDArray[Any]
) -> None:
    names = output.cells(inputs.ids)
    other_names = names if inputs.Y is None else output.cells(inputs.other_ids)
    columns = {"id": names[i], "neighbour": other_names[j], **more, "distance": distance}
    if inputs.metric.convertible:
        columns["similarity"] = inputs.metric.similarity_of(distance)
    if inputs.kind == "sets":
        columns["shared"] = shared_items(inputs, i, j)
    output.table(columns)


def shared_items(inputs: Inputs, i: NDArray[Any], j: NDArray[Any]) -> NDArray[np.int64]:
    both = inputs.X.sizes[i] + inputs.others.sizes[j]
    # The sets of all pairs at once could take far more memory than the input.
    step = max(SHARED_BLOCK // int(both.max(initial=1)), 1)
    for part in (slice(start, start + step) for start in range(0, len(i), step)):
        both[part] -= paired(inputs.X[i[part]], inputs.others[j[part]], "hamming")
    return np.asarray(both // 2)


def matrix(options: Namespace) -> str:
    if (options.output or "").lower().endswith(".npy"):
        with replacing(options.output, options) as draft:
            inputs = Inputs(options)
            write_mapped(draft, inputs, np.dtype(options.dtype or inputs.dtype))
    else:
        with open_output(options) as output:
            inputs = Inputs(options)
            distances = cdist(inputs.X, inputs.others, dtype=options.dtype, **inputs.arguments)
            output.matrix(inputs.ids, inputs.other_ids, distances)
    return f"{inputs.summary}: a matrix of {len(inputs.ids):,} x {len(inputs.other_ids):,}"


def write_mapped(path: str, inputs: Inputs, dtype: np.dtype[Any]) -> None:
    shape = len(inputs.ids), len(inputs.other_ids)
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


def threshold(options: Namespace) -> dict[str, Any]:
    return given(options, "max_distance", "min_similarity")
