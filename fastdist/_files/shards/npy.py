"""A shard that is one of NumPy's arrays."""

from collections.abc import Generator, Iterator
from typing import IO

import numpy as np

from ..._base.types import Array, Mask
from ..arrays import from_array, read_array
from ..columns import Column
from ..text import File, NoRows
from .shard import Piece, Shard


class ArrayShard(Shard):
    def pieces(self, size: int, threads: bool) -> Iterator[Piece]:
        for start, array in self._slices(size):
            yield Piece(File(self.path, start), from_array(self.path, array, self.kind, self.layout.nbits))

    def column(self, column: Column) -> Iterator[Piece]:
        raise File(self.path).error(f"is an array, and has no column {column!r}")

    def count(self) -> int:
        try:
            return len(self._mapped())
        except NoRows:
            return 0

    def copy(self, file: IO[bytes], keep: Mask, size: int) -> Generator[int, None, None]:
        header = np.lib.format.header_data_from_array_1_0(np.load(self.path, mmap_mode="r"))
        shape = (int(keep.sum()), *header["shape"][1:])
        np.lib.format.write_array_header_1_0(file, header | {"shape": shape, "fortran_order": False})
        for start, array in self._slices(size):
            file.write(array[keep[start : start + len(array)]].tobytes())
            yield len(array)

    def _mapped(self) -> Array:
        if self.layout.columns or not (self.layout.id_column is None or self.layout.id_column is False):
            raise File(self.path).error("is an array, and has no columns to choose from")
        array: Array = read_array(self.path)[1]
        return array

    def _slices(self, size: int) -> Iterator[tuple[int, Array]]:
        count = self.count()
        step = count and 1 + size // max(self._mapped()[:1].nbytes, 1)
        for start in range(0, count, step or 1):
            # The pages of a map that is kept would count as the process's memory.
            yield start, np.array(self._mapped()[start : start + step], order="C")
