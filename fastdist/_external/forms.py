"""What a search out of core knows of each kind of rows: their arrays, and the memory that searching them takes."""

import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from .._base.types import Array, Indices
from .._native.strings.code_points import CodePoints
from .._rows.bits import Bits
from .._rows.compressed import Compressed
from .._rows.rows import Rows
from .._rows.sets import Sets
from .._rows.sparse import Sparse
from .._rows.strings import Strings
from .._rows.vectors import Vectors

# Bytes for the rows, their copies, the largest index that a method builds on them, and a sink.
ENTRY_COST, POINT_COST, RAGGED_COST, CODE_COST, VECTOR_COST = 64, 32, 256, 72, 160


class Flat(NamedTuple):
    """Row i is `values[k][starts[i]:starts[i + 1]]`, or without starts, `values[k][i]`."""

    starts: Indices | None
    values: list[Array]


def flat(rows: Rows) -> Flat:
    if isinstance(rows, Sets | Sparse):
        entries = rows._compressed
        return Flat(entries.starts, [entries.columns] + ([] if entries.values is None else [entries.values]))
    if isinstance(rows, Strings):
        return Flat(rows.code_points.starts, [rows.code_points.points])
    if isinstance(rows, Bits):
        return Flat(None, [rows.packed])
    assert isinstance(rows, Vectors)
    return Flat(None, [rows.array if rows.selection is None else rows.array[rows.selection]])


def formed(like: Rows, arrays: Flat) -> Rows:
    """Undoes `flat`, for rows that were aligned with `like`."""
    starts, values = arrays
    if starts is None:
        return like._holding(values[0]) if isinstance(like, Bits) else Vectors(values[0], None, like._names)
    if isinstance(like, Sets):
        sets = like[:0]
        sets._compressed = Compressed(starts, values[0])
        return sets
    if isinstance(like, Sparse):
        return type(like)(Compressed(starts, *values), like.columns)
    return Strings(CodePoints(values[0], starts, bool(values[0].max(initial=0) > 0xFF)))


def costs(rows: Rows) -> Indices:
    """Of each row."""
    if isinstance(rows, Bits):
        return np.broadcast_to(np.int64(CODE_COST + 4 * rows.packed.shape[1]), len(rows))
    if isinstance(rows, Vectors):
        return np.broadcast_to(np.int64(VECTOR_COST + rows.columns * (2 + 3 * max(rows.array.itemsize, 2))), len(rows))
    starts, values = flat(rows)
    assert starts is not None
    each = POINT_COST if isinstance(rows, Strings) else ENTRY_COST + 8 * len(values[1:])
    return np.asarray(RAGGED_COST + each * np.diff(starts))


def cost(rows: Rows) -> int:
    return int(costs(rows).sum())


def stretches(weights: Indices, limit: int) -> list[slice]:
    """Cuts rows into runs that weigh at most `limit`, or are one row."""
    if weights.sum() <= limit:
        return [slice(0, len(weights))] if len(weights) else []
    found, start = [], 0
    while start < len(weights):
        ahead = weights[start : start + limit // CODE_COST + 1].cumsum()
        found.append(slice(start, start := start + max(int(ahead.searchsorted(limit, "right")), 1)))
    return found


def hashed(rows: Rows) -> Rows:
    """Sets with their items as 64-bit integers, which mean the same in every batch. Other rows stay as they are."""
    if not isinstance(rows, Sets) or rows._vocabulary is None:
        return rows
    entries = rows._compressed
    columns = np.array([_number(item) for item in rows._vocabulary.items()], np.int64)[entries.columns]
    return Sets(Compressed.tidied(entries.starts.copy(), columns))


def _number(item: Hashable) -> int:
    plain = _plain(item)
    if type(plain) is int and -(2**63) <= plain < 2**63:
        return plain
    return xxh3_64_intdigest(ascii(plain).encode()) - 2**63


def _plain(item: Any) -> Any:
    """One spelling for items that are equal."""
    if isinstance(item, str):
        return str(item)
    if isinstance(item, tuple):
        return tuple(map(_plain, item))
    if isinstance(item, numbers.Real):
        return int(item) if item % 1 == 0 else float(item)  # type: ignore[call-overload]
    if item is None or type(item) is bytes:
        return item
    raise TypeError(f"beside a Dataset, the items of sets must be text, numbers or tuples of those, not {item!r:.80}")
