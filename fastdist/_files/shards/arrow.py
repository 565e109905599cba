"""From Arrow's columns to ours, without a Python object for each value."""

from bisect import bisect_left
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.types import Array
from ..._native.strings.code_points import CodePoints, encode
from ..._rows.strings import Strings
from ..columns import Column
from ..text import quoted
from .shard import Piece


def strings(values: Any) -> Any:
    """A list or an array of any type, as strings in chunks. A null is an empty one."""
    import pyarrow as pa

    if not isinstance(values, pa.ChunkedArray):
        values = pa.chunked_array([values], pa.large_string() if isinstance(values, list) else None)
    try:
        values = values if values.type == pa.string() else values.cast(pa.large_string())
    except (ValueError, NotImplementedError):
        return strings(["" if value is None else str(value) for value in values.to_pylist()])
    return values.fill_null("") if values.null_count else values


def from_numpy(array: Array) -> Any:
    """Integers or booleans. `pyarrow.array` would first import pandas, which takes longer than a small job."""
    import pyarrow as pa

    content = np.packbits(array, bitorder="little") if array.dtype == bool else np.ascontiguousarray(array)
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, pa.py_buffer(content)])


def release_memory() -> None:
    """Arrow's allocator keeps what was freed, where NumPy cannot use it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()


def code_points(piece: Piece) -> Strings:
    import pyarrow.compute as pc

    array = piece.values.cast("large_string").combine_chunks()
    offsets = np.frombuffer(array.buffers()[1], np.int64)[array.offset :]
    text = str(memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[len(array)]], "utf-8")
    points, lengths = np.frombuffer(text.encode("utf-32-le"), np.uint32), np.asarray(pc.utf8_length(array))
    try:
        encode([array[longest := int(lengths.argmax())].as_py()], "the shard")
    except ValueError:
        raise piece.error_in_row(longest, "is too long for a string; compare documents as texts") from None
    return Strings(CodePoints(points, np.concatenate([[0], lengths.cumsum()]), bool(points.max(initial=0) > 255)))


def ranks(piece: Piece, column: Column) -> Array:
    """Numbers or dates. In text, dates are as in ISO 8601."""
    import pyarrow as pa
    import pyarrow.compute as pc

    values, about = piece.values, f"column {quoted(column) if isinstance(column, str) else column + 1}"
    if "string" in str(values.type) and not values.null_count:
        values = parsed(piece, about)
    if (row := pc.index(pc.is_null(values, nan_is_null=True), True).as_py()) >= 0:
        raise piece.error_in_row(row, f"{about} has no value")
    array = np.asarray(values.cast("float64") if pa.types.is_decimal(values.type) else values)
    if array.dtype.kind not in "biufM":
        raise piece.file.error(f"has {values.type} in {about}, not numbers or dates")
    return array


def parsed(piece: Piece, about: str) -> Any:
    import pyarrow as pa

    def cast(values: Any) -> Any:
        for arrow_type in ("int64", "float64", "bool", pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(ValueError):
                return values.cast(arrow_type)
        return None

    texts = strings(piece.values)
    if (values := cast(texts)) is None:
        row = bisect_left(range(len(texts)), True, key=lambda last: cast(texts[: last + 1]) is None)
        raise piece.error_in_row(row, f"{about} has {quoted(texts[row].as_py())}; it must hold numbers, or ISO dates")
    return values
