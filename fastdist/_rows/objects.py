"""Strings, bits and sets as Python's own values, for a function as the metric."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._base.metrics import Kind
from .._base.types import Array, Indices
from .bits import Bits
from .rows import Rows
from .sets import Sets
from .strings import Strings


class Objects(Rows):
    """A str, or None if it is missing; an array of bools; or a frozenset."""

    __slots__ = ("_kind", "array")

    def __init__(self, values: Iterable[Any], kind: Kind) -> None:
        self.array: Array = np.fromiter(values, object)
        self._kind = kind  # type: ignore[misc]

    @classmethod
    def of(cls, rows: Strings | Bits | Sets) -> Self:
        if isinstance(rows, Strings):
            return cls(rows.code_points.decoded(), "strings")
        if isinstance(rows, Bits):
            return cls(np.unpackbits(rows.packed, 1, rows.nbits, rows.bitorder).view(bool), "bits")
        members = rows._compressed.columns.tolist()
        if rows._vocabulary is not None:
            members = list(map(rows.items.__getitem__, members))
        return cls((frozenset(members[start:end]) for start, end in pairwise(rows._compressed.starts)), "sets")

    def __len__(self) -> int:
        return len(self.array)

    def gathered(self) -> Array:
        return self.array

    def _take(self, indices: Indices) -> Self:
        return type(self)(self.array[indices], self._kind)

    def _joined(self, others: Sequence[Self]) -> Self:
        return type(self)(np.concatenate([part.array for part in (self, *others)]), self._kind)

    def _aligned_to(self, other: Self) -> Self:
        if self._kind != other._kind:
            raise TypeError(f"cannot compare {self._kind} with {other._kind}: give both collections as one kind")
        self._check_beside(other, None)
        return self

    def _check_beside(self, other: Self, metric: object) -> None:
        if self._kind == "bits" and len(self) and len(other) and len(self.array[0]) != len(other.array[0]):
            raise ValueError(f"cannot compare codes of {len(self.array[0])} and of {len(other.array[0])} bits")
