"""Recognises the kind of rows that a user passes."""

from typing import Any

import numpy as np

from .bits import Bits
from .foreign import holds_codes
from .rows import Rows
from .sparse import Sparse
from .sparse_formats import is_sparse
from .strings import Strings
from .vectors import Vectors


def as_rows(value: Any, name: str, context: tuple[Any, ...] = ()) -> Rows:
    """`context` is the metric and the other collection, which tell what an empty list or one of NaN stands for."""
    if isinstance(value, Rows):
        return value
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype.kind in "biuf":
        return Vectors.of(value, name)
    if is_sparse(value):
        return Sparse.of(value, name)
    if holds_codes(value):
        return Bits(value)
    strings = Strings.of(value, name, context)
    return Vectors.of(value, name) if strings is None else strings


def promoted(rows: Rows, *others: Rows) -> Rows:
    """Dense rows that meet sparse ones become sparse, which unlike the reverse always fits in memory."""
    if isinstance(rows, Vectors) and Sparse in map(type, others):
        return Sparse.from_dense(rows)
    return rows


def aligned(x: Rows, y: Rows) -> Rows:
    """x, ready to be measured against y, which is promoted already."""
    x = promoted(x, y)
    if x._kind != y._kind:
        raise TypeError(f"cannot compare {x._kind} with {y._kind}: give both collections as one kind")
    return x._aligned_to(y)
