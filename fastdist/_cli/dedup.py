"""The dedup command."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import cast

import numpy as np

from .._api.dedup import Duplicates
from .._api.dedup import dedup as find_duplicates
from .._base.types import Array, Indices, Mask
from .._external.budget import in_bytes, resident_memory
from .._store.names import is_store
from .inputs import Inputs, open_inputs
from .loading import threshold
from .output import BLOCK_CELLS, Output, as_text, check_apart, open_output, replacing
from .report import page
from .sides import Loaded, OnDisk, Side
from .stores import rows_and_ids


def dedup(options: Namespace) -> str:
    if options.null and not options.only:
        raise ValueError("--null needs --only kept or --only dropped")
    if options.against_only and not options.against:
        raise ValueError("--against-only needs --against")
    if options.add and not any(map(is_store, options.against)):
        raise ValueError("--add needs a store as --against: make one with 'fastdist index add'")
    check_apart(options, "report")
    with (
        open_output(options) as output,
        replacing(options.report, options) if options.report else nullcontext() as draft,
        open_inputs(options) as inputs,
    ):
        if draft and inputs.store and (inputs.store.shingling or inputs.Y._contents.model):
            raise ValueError("--report shows the rows as they were given, and this store does not keep them so")
        if options.write:  # A folder that will not do should cost no search.
            inputs.X._folder(options.write, inputs.X if inputs.store else inputs.others)
        choices = {"method": options.method, "priority": options.priority, "within": not options.against_only}
        result = find_duplicates(inputs.X, against=inputs.Y, **choices, **threshold(options), **inputs.arguments)
        if options.write:
            room = ((in_bytes(options.memory) or sys.maxsize) - resident_memory()) // 2
            inputs.X._write(options.write, result.keep, options.workers, inputs.arguments["progress"], room)
        if draft:
            with open(draft, "w", encoding="utf-8", errors="replace") as file:
                file.write(page(inputs, result, options))
        note = ""
        with then_adding(output, inputs, result.keep, options) if options.add else nullcontext():
            if options.only:
                note = list_ids(output, inputs.first, result.keep, options)
            elif options.output or not (options.write or options.report):
                write_verdicts(output, inputs, result)
        kept, dropped = np.count_nonzero(result.keep), result.representative[~result.keep]
        largest = np.unique(dropped, return_counts=True)[1].max(initial=0) + 1
        verb = "kept and added" if options.add else "kept"
        return f"{inputs.summary()}: {verb} {kept:,}, dropped {len(dropped):,}{note}; largest group {largest:,}"


@contextmanager
def then_adding(output: Output, inputs: Inputs, keep: Mask, options: Namespace) -> Iterator[None]:
    """The verdicts go out first, since a second run would find every row in the store."""
    rows, ids = rows_and_ids(cast(Loaded | OnDisk, inputs.first), inputs.store, options)
    try:
        yield
        output.file.flush()
    except BrokenPipeError:
        with suppress(BrokenPipeError):
            output.file.close()
        raise ValueError("the output was closed before its end, so nothing was added") from None
    inputs.Y._add(rows, ids, keep)


def blocks(count: int) -> Iterator[Indices]:
    return (np.arange(start, min(start + BLOCK_CELLS, count)) for start in range(0, count, BLOCK_CELLS))


def write_verdicts(output: Output, inputs: Inputs, result: Duplicates) -> None:
    count = len(result.keep)
    for rows in blocks(count):
        leaders = result.representative[rows]
        outside = leaders >= count
        own, other = (
            inputs.first.cells(output, leaders[~outside]),
            inputs.second.cells(output, leaders[outside] - count),
        )
        columns = {
            "id": inputs.first.cells(output, rows),
            "keep": result.keep[rows].astype(np.int64),
            "representative": merged(own, other, outside),
            "distance": result.distance[rows],
        }
        if inputs.shards:
            first, second = inputs.shards
            own, other = first.files(output, leaders[~outside]), second.files(output, leaders[outside] - count)
            columns |= {"file": first.files(output, rows), "representative_file": merged(own, other, outside)}
        output.table(columns)


def merged(own: Array, other: Array, outside: Mask) -> Array:
    if not outside.any():
        return own
    cells = np.empty(len(outside), object)
    cells[~outside], cells[outside] = as_text(own), as_text(other)
    return cells


def list_ids(output: Output, side: Side, keep: Mask, options: Namespace) -> str:
    def labels(kept: bool) -> Iterator[list[str]]:
        return (side.labels(rows[keep[rows] == kept]) for rows in blocks(len(keep)))

    spared: set[str] = set()
    if options.only == "dropped" and not side.named_by_texts:
        # A file that was hashed twice is its own duplicate, and this list is often used to delete.
        dropped = {name for names in labels(False) for name in names}
        spared = {name for names in labels(True) for name in dropped.intersection(names)}
    left_out = 0
    for names in labels(options.only == "kept"):
        listed = [name for name in names if name not in spared]
        output.ids(listed, null=options.null)
        left_out += len(names) - len(listed)
    return f" ({left_out:,} not listed, as a kept row has the same id)" if spared else ""
