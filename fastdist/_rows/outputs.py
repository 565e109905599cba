"""Gives rows back in a form that users know."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, cast

import numpy as np

from .._base.types import Indices
from .blocks import common_type
from .objects import Objects
from .rows import Rows
from .sparse import Sparse
from .strings import Strings
from .vectors import Vectors


def as_given(parts: Sequence[Rows], order: Indices) -> Any:
    """The parts' rows, one part after the other, and then taken in this order."""
    if isinstance(parts[0], Vectors):
        arrays = [cast(Vectors, part).gathered() for part in parts]
        return np.concatenate(arrays, dtype=common_type(arrays) or object, casting="unsafe")[order]
    rows = parts[0]._joined(parts[1:])._take(order)
    if isinstance(rows, Strings):
        return rows.code_points.decoded()
    if isinstance(rows, Objects):
        return rows.array.tolist()
    if isinstance(rows, Sparse):
        entries = rows._compressed
        stored = entries.values, entries.columns, entries.starts
        return import_module("scipy.sparse").csr_array(stored, shape=(len(rows), rows.columns))
    return rows
