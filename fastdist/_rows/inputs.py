"""Recognises the kind of rows that a user passes."""

from collections.abc import Set
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_call
from .._base.metrics import TABLES, VECTORS
from .._native.strings.code_points import encode
from .bits import Bits
from .count_vectors import CountVectors
from .foreign import as_column, first_present, is_code, is_typed_as_strings
from .rows import Rows
from .sparse import Ratings, Sparse
from .sparse_formats import is_sparse
from .strings import Strings
from .vectors import Vectors, reads_labels


def as_rows(value: Any, name: str, metric: Any = None, beside: Any = None) -> Rows:
    """The metric and the other collection tell what an empty list, or one of NaN, stands for."""
    if isinstance(value, Rows):
        return value
    if type(value) is np.ndarray and value.ndim == 2:
        return Vectors.of(value, name)
    if type(value) is list and value and type(value[0]) is list:  # as above, to spare one query the tests below
        return Vectors.of(value, name, reads_labels(metric))
    if is_sparse(value):
        skips = isinstance(metric, str) and getattr(VECTORS.get(metric.lower()), "takes_missing", False)
        return (Ratings if skips else Sparse).of(value, name)
    if isinstance(value, str):
        if any(value.lower() in table for table in TABLES.values()):
            raise bad_call(f"{name} is one string, not a collection: for the metric, write ", Argument("metric", value))
        raise TypeError(f"{name} is one string, not a collection: put it in a list, or use levenshtein(a, b)")
    items = as_column(value)
    if items is None:
        return Vectors.of(value, name, reads_labels(metric))
    if not isinstance(first := first_present(items), str):
        if is_code(first):
            return Bits(items)
        if hasattr(first, "GetNonzeroElements"):
            return CountVectors.of(items, name)
        if isinstance(first, Set):
            raise TypeError(f"the rows of {name} are sets: pass fd.Sets.from_iterables({name})")
        if hasattr(first, "hashvalues"):
            raise TypeError(f"the rows of {name} are MinHash objects: pass their .hashvalues, and compare by hamming")
    meant = _are_strings(items)
    if meant is None:
        meant = any(map(suggests_strings, (value, metric, beside)))
    return Strings(encode(items, name)) if meant else Vectors.of(value, name, reads_labels(metric))


def promoted(rows: Rows, *others: Rows) -> Rows:
    """Dense rows that meet sparse ones become sparse, which unlike the reverse always fits in memory."""
    for other in others:
        if isinstance(other, Sparse) and type(rows) is not type(other):
            if isinstance(rows, Vectors):
                rows = (Ratings if isinstance(other, Ratings) else Sparse).from_dense(rows)
            if type(rows) is Sparse and isinstance(other, CountVectors):
                rows = CountVectors(rows._compressed, rows.columns)
    return rows


def aligned(x: Rows, y: Rows) -> Rows:
    """x, ready to be measured against y, which is promoted already."""
    if type(x) is not type(y):
        x = promoted(x, y)
        if x._kind != y._kind:
            hint = "; fd.Bits.from_hex reads hex" if {x._kind, y._kind} == {"bits", "strings"} else ""
            raise TypeError(f"cannot compare {x._kind} with {y._kind}: give both collections as one kind{hint}")
    return x._aligned_to(y)


def _are_strings(items: list[Any]) -> bool | None:
    """Whether they are meant to be, or None if there are only missing values and numbers, or nothing."""
    for item in items:
        if isinstance(item, str | bytes):
            return True
        if hasattr(item, "__len__"):
            return False
    return None


def suggests_strings(value: Any) -> bool:
    """Of a metric, or of a collection."""
    if isinstance(value, str):
        return value.lower() in TABLES["strings"] and value.lower() not in VECTORS
    if isinstance(value, Rows):
        return value._kind == "strings"
    if isinstance(value, np.ndarray) and value.dtype.kind in "UT":
        return value.ndim == 1
    return is_typed_as_strings(value) or bool(_are_strings(as_column(value) or []))
