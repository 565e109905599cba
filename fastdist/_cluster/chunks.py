"""The input of a search: Dask arrays that are cut between rows only."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import dask
import dask.array as da
import numpy as np

from .._base.types import Array
from .._rows import bits as _bits
from .._rows.bits import BitOrder
from .._rows.blocks import in_blocks, row_blocks
from .._rows.foreign import as_array, holds_codes
from .._rows.inputs import as_rows
from .._rows.vectors import READABLE, Vectors, as_floats

LEAST_ROWS = 4096  # a smaller cell is over before the scheduler has dealt with it


class Bits:
    """Bits in `packed`, a Dask array of bytes. `nbits` and `bitorder` are as in `fastdist.Bits`. Nothing is computed.

    >>> import dask.array as da
    >>> import fastdist.dask as fdd
    >>> fdd.Bits(da.zeros((10**9, 8), dtype="uint8"))
    <Bits: 1,000,000,000 rows of 64 bits, in a Dask array>
    """

    def __init__(self, packed: Any, nbits: int | None = None, bitorder: BitOrder = "big") -> None:
        self.packed, self.bitorder = as_dask_array(packed, "packed"), bitorder
        self.nbits = _bits.Bits(no_rows(self.packed), nbits, bitorder).nbits

    def __len__(self) -> int:
        return len(self.packed)

    def __repr__(self) -> str:
        return f"<Bits: {len(self):,} rows of {self.nbits:,} bits, in a Dask array>"


class Chunked(NamedTuple):
    array: Any
    form: Callable[[Array], Any]  # turns a chunk into what the local calls take
    name: str
    sample: Any  # no rows, but of the right kind and width, and with the names of the columns

    @classmethod
    def of(cls, value: Any, name: str) -> Self:
        value = _bits.Bits(value) if holds_codes(value) else value
        if isinstance(value, Bits | _bits.Bits):
            form = partial(_bits.Bits, nbits=value.nbits, bitorder=value.bitorder)
            array = as_dask_array(value.packed, name)
            return cls(array, form, name, form(no_rows(array)))
        array, frame = as_dask_array(value, name), value._meta if hasattr(value, "to_dask_array") else value
        return cls(
            array, partial(as_array, name=name), name, frame[:0] if hasattr(frame, "columns") else no_rows(array)
        )

    @property
    def rows(self) -> int:
        return len(self.array)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.array.chunks[0])

    def at_most(self, rows: int) -> Self:
        """With each chunk of more rows than this cut evenly."""
        counts = [math.ceil(size / rows) or 1 for size in self.sizes]
        sizes = [(size + k) // count for size, count in zip(self.sizes, counts, strict=True) for k in range(count)]
        return self._replace(array=self.array.rechunk({0: tuple(sizes)}))

    def at_least(self, count: int) -> Self:
        """In about `count` chunks or more, unless they would be very small."""
        return self.at_most(max(math.ceil(self.rows / count), LEAST_ROWS))


def as_dask_array(value: Any, name: str) -> Any:
    if hasattr(value, "to_dask_array"):
        value = _of_partitions(value, name)
    elif hasattr(type(value), "chunks") and hasattr(value, "ndim") and not isinstance(value, da.Array):
        value = da.asarray(value)  # Zarr, HDF5 and xarray read lazily
    if not isinstance(value, da.Array):
        rows = as_rows(value, name)
        if not isinstance(rows, Vectors):
            raise TypeError(f"fastdist.dask takes dense vectors and bits; for {name}, use the local function")
        return da.from_array(rows.array, (max(2**27 // (rows.array[:1].nbytes or 1), 1), -1), name=False)
    if value.ndim != 2:
        raise ValueError(f"{name} must be a 2-dimensional array, got shape {value.shape}")
    if not isinstance(value._meta, np.ndarray):
        raise TypeError(f"the chunks of {name} must be NumPy arrays, not {type(value._meta).__name__}")
    if math.isnan(value.size):
        value = value.copy().compute_chunk_sizes()
    return value.rechunk({0: tuple(filter(None, value.chunks[0])) or (0,), 1: -1})


def _of_partitions(frame: Any, name: str) -> Any:
    """A Dask frame or column, read as a local one is. Only the partitions tell their shapes and types."""
    parts = [dask.delayed(as_array)(part, name) for part in frame.to_delayed()]
    layouts = dask.compute(*[(part.shape, part.dtype) for part in parts])
    arrays = [da.from_delayed(part, *layout) for part, layout in zip(parts, layouts, strict=True)]
    return da.concatenate([array for array in arrays if len(array)] or arrays)


def no_rows(array: Any) -> Array:
    return np.empty((0, array.shape[1]), array.dtype)


class Stream:
    """The rows of Dask arrays, fetched a chunk at a time, in the blocks that local statistics are summed by."""

    def __init__(self, *arrays: Any) -> None:
        self.arrays = [array for array in arrays if len(array)]

    def __iter__(self) -> Iterator[Array]:
        for array in self.arrays:
            step = row_blocks(array)[0].stop
            for chunk in array.rechunk({0: math.ceil(array.chunksize[0] / step) * step}).blocks:
                rows = Vectors.of(chunk.compute(), "the input").array
                yield from in_blocks(rows if rows.dtype.char in READABLE else as_floats(rows, "the input"))
