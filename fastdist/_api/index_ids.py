"""Looks up the ids of an Index by number, and the numbers by id."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from .._base.errors import bad_value
from .._base.types import Array, Indices
from .._rows.foreign import as_array
from .._store.ids import BLOCK, IDS, IdColumn
from .._store.segments import Contents


class Ids:
    """The ids that an index had when this was taken from it. They are read as they are asked for.

    It is indexed by a number, a slice, a mask or an array of numbers of any shape. A removed row has None for its id,
    and so has the number `len(index)`, by which `topk` means no neighbour.

    >>> import fastdist as fd
    >>> index = fd.Index([[0], [5]], ids=["low", "high"])
    >>> index.ids[index.topk([[4]], k=3)[0]]
    array([['high', 'low', None]], dtype=object)
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def __len__(self) -> int:
        return self._contents.numbered

    def __repr__(self) -> str:
        return f"<Ids: {len(self):,} {'texts' if self._contents.id_type == 'text' else 'integers'}>"

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), BLOCK):
            yield from self[start : start + BLOCK].tolist()

    def __array__(self, dtype: Any = None, copy: object = None) -> Array:
        return np.asarray(self[:], dtype)

    def __contains__(self, value: Any) -> bool:
        return bool(len(self.find([value])))

    def __getitem__(self, numbers: Any) -> Any:
        wanted = row_numbers(numbers, len(self), past=True)
        found = list(self._contents.found(wanted.ravel()))
        complete = self._contents.id_type == "integers" and sum(len(which) for _, which, _ in found) == wanted.size
        ids = np.empty(wanted.size, np.int64 if complete else object)
        for segment, which, places in found:
            ids[which] = cast(IdColumn, segment.ids).at(places)
        return ids.reshape(wanted.shape) if wanted.ndim else ids.item()

    def find(self, ids: Any) -> Indices:
        """The numbers, in rising order, of all live rows that have one of these `ids`.

        >>> import fastdist as fd
        >>> fd.Index([[0], [5], [6]], ids=["a", "b", "a"]).ids.find(["a", "z"])
        array([0, 2])
        """
        wanted, numbers = IdColumn.of(ids), [np.arange(0)]
        if len(wanted) and wanted.kind != self._contents.id_type:
            raise bad_value("the ", IDS, f" of this index are {self._contents.id_type}, not {wanted.kind}")
        for segment in self._contents.segments if len(wanted) else ():
            found = cast(IdColumn, segment.ids).among(wanted)
            numbers.append(
                segment.numbers_at(np.flatnonzero(found & ~segment.removed.mask if segment.removed else found))
            )
        return np.concatenate(numbers, dtype=np.int64)


def row_numbers(numbers: Any, count: int, past: bool = False) -> Indices:
    """From a number, a slice, a mask or an array. With `past`, `count` itself is one."""
    if isinstance(numbers, slice):
        return np.arange(*numbers.indices(count), dtype=np.int64)
    array = as_array(list(numbers) if isinstance(numbers, set | frozenset | Iterator) else numbers, "numbers")
    if array.dtype == bool and array.shape == (count,):
        return np.flatnonzero(array)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(
            f"rows are named by their numbers, or by a mask of all {count:,}, not by {numbers!r:.80}: "
            "index.ids.find(ids) gives the numbers of ids"
        )
    if (outside := (array < 0) | (array >= count + past)).any():
        raise IndexError(f"there is no row {array[outside][0]}: the index has numbered {count:,} rows, from 0")
    return array.astype(np.int64)
