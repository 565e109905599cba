"""What a data set needs from a file of any format."""

import os
from collections.abc import Generator, Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from ..._base.errors import Argument
from ..._base.types import Mask
from ..._rows.bits import Bits
from ..columns import NO_IDS, Column, Layout
from ..text import File

PIECE_SIZE = 1 << 22  # bytes, once unpacked
COMPRESSION_RATIO = 4  # of text, by gzip or zstd


class Entry(NamedTuple):
    """A file as it was when the data set was listed. `name` is its path within the data set."""

    path: str
    name: str
    size: int
    modified: int

    @classmethod
    def of(cls, path: str, name: str) -> "Entry":
        status = os.stat(path)
        return cls(path, name, status.st_size, status.st_mtime_ns)

    def check_unchanged(self) -> None:
        if Entry.of(self.path, self.name) != self:
            raise File(self.path).error("has changed since it was first read")


class Piece(NamedTuple):
    """What consecutive records hold: an array, `Bits` or `Sets`, or strings as a list or in Arrow's form."""

    file: File
    values: Any
    names: list[str] | None = None  # of the columns that the values come from
    first: int = 0  # the row of `file` where they begin

    def error_in_row(self, row: int, *problem: str | Argument) -> ValueError:
        return self.file.error_in_row(self.first + row, *problem)

    def like(self, first: "Piece") -> "Piece":
        """Lined up with the first piece of the data set, or an error that says how they clash."""
        values = self.values
        if self.names and first.names and self.names != first.names:
            names, wanted = ([name.casefold() for name in each] for each in (self.names, first.names))
            if sorted(names) != sorted(wanted) or len(set(names)) < len(names):
                raise self._clash(
                    first, *(f"its values in {', '.join(map(repr, each)):.200}" for each in (self.names, first.names))
                )
            values = values[:, list(map(names.index, wanted))] if names != wanted else values
        if isinstance(values, np.ndarray) and values.shape[1] != first.values.shape[1]:
            raise self._clash(first, f"{values.shape[1]} numbers", str(first.values.shape[1]))
        if isinstance(values, Bits):
            if values.nbits != first.values.nbits:
                raise self._clash(first, f"{values.nbits} bits", str(first.values.nbits))
            values = values._aligned_to(first.values)
        return self._replace(values=values)

    def _clash(self, first: "Piece", own: str, other: str) -> ValueError:
        return self.error_in_row(0, f"has {own}, where {first.file.name} has {other}")


class Shard:
    def __init__(self, path: str, kind: str, layout: Layout) -> None:
        self.path, self.kind, self.layout = path, kind, layout

    def pieces(self, size: int, threads: bool) -> Iterator[Piece]:
        """The rows, about `size` bytes at a time. No piece is empty."""
        raise NotImplementedError

    def column(self, column: Column) -> Iterator[Piece]:
        """Any column, as Arrow's arrays."""
        raise NotImplementedError

    def ids(self) -> Iterator[Any]:
        """Lists or Arrow's arrays. Nothing, if the records have no ids."""
        return iter(())

    def count(self) -> int:
        return sum(len(piece.values) for piece in self.pieces(PIECE_SIZE, True))

    def unpacked_size(self) -> int:
        """About how many bytes its pieces have."""
        packed = self.path.lower().endswith((".gz", ".zst"))
        return os.path.getsize(self.path) * (COMPRESSION_RATIO if packed else 1)

    def copy(self, file: IO[bytes], keep: Mask, size: int) -> Generator[int, None, None]:
        """Writes the shard without the other records, and yields how many it has read at each step."""
        raise NotImplementedError

    def check_one_row_a_record(self, rows: int, records: int) -> None:
        if rows != records:
            raise File(self.path).error(
                "gives one id to several records, as a log does; in a data set each record is a whole set, "
                "so merge them, or take each by itself with ",
                NO_IDS,
            )
