"""Recognises the kind of rows that a user passes."""

from typing import Any

from ._rows import Rows
from ._vectors import Vectors


def as_rows(value: Any, name: str) -> Rows:
    if isinstance(value, Rows):
        return value
    return Vectors.of(value, name)


def aligned(x: Rows, y: Rows) -> Rows:
    """x, ready to be measured against y."""
    if x._kind != y._kind:
        raise TypeError(f"cannot compare {x._kind} with {y._kind}: give both collections as one kind")
    return x._aligned_to(y)
