"""The storage that sets and sparse rows share."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from .._base.types import Array, Floats, Indices, Mask
from .._native.sparse.entries import gathered, grouped, sort_rows
from .._native.sparse.rows import Side, Term

Form = TypeVar("Form")

MOST_ENTRIES = 2**30  # of one inverted index, whose positions and slots have 32 bits


class Compressed:
    """Row i holds `columns[starts[i]:starts[i + 1]]`, which rise, with `values`. Sets have none.

    The arrays belong to this object and never change, so the kernels trust them.
    """

    __slots__ = ("_forms", "columns", "starts", "values")

    def __init__(self, starts: Indices, columns: Indices, values: Floats | None = None) -> None:
        self.starts, self.columns, self.values = starts, columns, values
        self._forms: dict[Hashable, Any] = {}

    @classmethod
    def tidied(cls, starts: Indices, columns: Indices, data: Array | None = None, zeros: bool = False) -> Self:
        """From entries in any order, whose `starts` and `columns` it takes over. Repeats add up, and zeros go
        unless `zeros` keeps them.

        Columns may use all 64 bits: from 2**63 on they count as negative, which changes only their order.
        """
        columns = columns.astype(np.int64, copy=False)
        values = None if data is None else data.astype(np.float64)
        if sort_rows(starts, columns, values):
            first = np.ones(len(columns) + 1, bool)
            first[1:-1] = columns[1:] != columns[:-1]
            first[starts] = True
            first = first[:-1]
            if data is not None and values is not None:
                sums = np.zeros(np.count_nonzero(first), data.dtype)  # in their own type, as in the dense matrix
                with np.errstate(all="ignore"):
                    np.add.at(sums, np.cumsum(first) - 1, values.astype(data.dtype))
                values = sums.astype(np.float64)
            starts, columns = _thinned(starts, first), columns[first]
        rows = cls(starts, columns, values)
        return rows if values is None or zeros or values.all() else rows.thinned(values != 0)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        values = [part.values for part in parts if part.values is not None]
        return cls(
            starts_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.columns for part in parts]),
            np.concatenate(values) if values else None,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.starts, self.columns, self.values)

    @property
    def lengths(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def take(self, rows: Indices) -> Self:
        sources = np.ascontiguousarray(self.starts[:-1][rows])
        starts = starts_of(self.starts[1:][rows] - sources)
        values = None if self.values is None else gathered(self.values, sources, starts)
        return type(self)(starts, gathered(self.columns, sources, starts), values)

    def thinned(self, kept: Mask) -> Self:
        """With only these of the entries."""
        if kept.all():
            return self
        values = None if self.values is None else self.values[kept]
        return type(self)(_thinned(self.starts, kept), self.columns[kept], values)

    def transposed(self, width: int) -> Self:
        """Of sets, whose columns are below `width`."""
        starts, order = grouped(self.columns, width)
        return type(self)(starts, np.repeat(np.arange(len(self)), self.lengths)[order])

    def side(self, term: Term) -> Side:
        """These rows as the kernels take them."""
        return self.derived(_side, term)

    def derived(self, make: Callable[..., Form], *arguments: Hashable) -> Form:
        """`make(self, *arguments)`, which is made once."""
        if (make, arguments) not in self._forms:
            self._forms[make, arguments] = make(self, *arguments)
        return cast(Form, self._forms[make, arguments])


def _side(rows: Compressed, term: Term) -> Side:
    values = rows.values
    if term == Term.MEMBERSHIP and values is not None:
        values = np.where(np.isinf(values), np.nan, np.minimum(abs(values), 1))
    return Side(rows.starts, rows.columns, values, term)


def starts_of(lengths: Array) -> Indices:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def _thinned(starts: Indices, kept: Array) -> Indices:
    return np.asarray(starts - np.searchsorted(np.flatnonzero(~kept), starts))
