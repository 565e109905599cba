"""Rows in scratch files."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices
from .._rows.compressed import starts_of
from .._rows.rows import Rows
from . import forms
from .scratch import Scratch, as_note
from .sources import Piece

NUMBERS, MARKS, STARTS, VALUES = 1, 2, 3, 4  # the arrays that follow a part's note
SEEK_BYTES = 2**13  # as many are read in the time that it takes to go elsewhere in a file


class Part(NamedTuple):
    """What is known of a file of rows without reading it."""

    name: str
    start: int  # the rows' numbers lie from here to `stop`
    stop: int
    rows: int
    entries: int  # the length of each array of values
    cost: int
    types: list[Any]
    width: int | None  # of rows that have one
    zones: int

    @classmethod
    def of(cls, scratch: Scratch, name: str) -> Self:
        return cls(name, *scratch.note(name))

    @property
    def arrays_in_file(self) -> int:
        return VALUES + len(self.types)

    def numbers(self, scratch: Scratch) -> Indices:
        listed = scratch.read(self.name, NUMBERS, np.int64)[0]
        return listed if len(listed) else np.arange(self.start, self.stop)

    def numbers_at(self, scratch: Scratch, first: int, last: int) -> Indices:
        if self.stop - self.start == self.rows:
            return np.arange(self.start + first, self.start + last)
        return scratch.read_runs(self.name, NUMBERS, np.int64, np.array([first]), np.array([last]))

    def marks(self, scratch: Scratch) -> Array:
        return scratch.read(self.name, MARKS, np.uint64)[0]

    def starts(self, scratch: Scratch) -> Indices:
        return scratch.read(self.name, STARTS, np.int64)[0]

    def arrays(self, scratch: Scratch) -> forms.Flat:
        starts, *values = scratch.read(self.name, STARTS, np.int64, *map(descr_to_dtype, self.types))
        if self.width is None:
            return forms.Flat(starts, values)
        return forms.Flat(None, [array.reshape(self.rows, self.width) for array in values])

    def read(self, scratch: Scratch, like: Rows, places: Indices | None = None) -> Rows:
        """All the rows, or those at these rising places."""
        if places is None or len(places) == self.rows:
            return forms.formed(like, self.arrays(scratch))
        types = [descr_to_dtype(each) for each in self.types]
        firsts, lasts = places[np.diff(places, prepend=-2) > 1], places[np.diff(places, append=self.rows + 1) > 1]
        if len(firsts) * SEEK_BYTES > self.entries * types[0].itemsize:
            return forms.formed(like, forms.flat(self.read(scratch, like)._take(places)))
        if self.width is not None:
            array = scratch.read_runs(self.name, VALUES, types[0], firsts * self.width, (lasts + 1) * self.width)
            return forms.formed(like, forms.Flat(None, [array.reshape(len(places), self.width)]))
        starts = self.starts(scratch)
        runs = starts[firsts], starts[lasts + 1]
        values = [scratch.read_runs(self.name, VALUES + k, dtype, *runs) for k, dtype in enumerate(types)]
        return forms.formed(like, forms.Flat(starts_of(starts[places + 1] - starts[places]), values))


def laid_out(piece: Piece, marks: Array | None = None) -> Iterator[Array]:
    """The file of a part."""
    (starts, values), count, nothing = forms.flat(piece.rows), len(piece.rows), np.empty(0, np.int64)
    if values[0].dtype.hasobject:
        raise bad_value("labels that are Python objects cannot go to scratch files: raise ", Argument("memory"))
    start, stop = (piece.start, piece.stop) if count else (0, 0)
    types, width = [dtype_to_descr(each.dtype) for each in values], values[0].shape[1] if starts is None else None
    yield as_note([start, stop, count, values[0].size, forms.cost(piece.rows), types, width, piece.zones])
    yield nothing if stop - start == count else piece.numbers
    yield nothing if marks is None else marks
    yield nothing if starts is None else starts
    yield from values


def joined(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    rows, zones = pieces[0].rows._joined([piece.rows for piece in pieces[1:]]), 0
    for piece in pieces:
        zones |= piece.zones
    return Piece(rows, np.concatenate([piece.numbers for piece in pieces]), zones)


def packed(pieces: Iterator[Piece], limit: int) -> Iterator[Piece]:
    """Joins small pieces into as few as the limit allows."""
    waiting: list[Piece] = []
    total = 0

    def emptied() -> Piece:
        whole = joined(waiting)
        waiting.clear()
        return whole

    for piece in pieces:
        cost = forms.cost(piece.rows)
        if waiting and total + cost > limit:
            yield emptied()
            total = 0
        waiting.append(piece)
        total += cost
    if waiting:
        yield emptied()
