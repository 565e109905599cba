"""Reads SciPy's sparse formats from their arrays. SciPy's own conversions trust the indices, and crash on bad ones."""

import sys
from itertools import chain
from typing import Any

import numpy as np

from .._base.types import Array, Indices
from .._native.sparse.entries import grouped
from .compressed import Compressed, starts_of

Entries = tuple[Indices, Indices, Array]  # where each row starts, the columns and the values


class MalformedError(ValueError):
    pass


def is_sparse(value: Any) -> bool:
    module = sys.modules.get("scipy.sparse")  # whoever has a sparse matrix has imported it
    return module is not None and bool(module.issparse(value))


def compressed(matrix: Any, name: str, zeros: bool = False) -> Compressed:
    if len(matrix.shape) != 2:
        hint = "; a single row needs .reshape(1, -1)" if len(matrix.shape) == 1 else ""
        raise ValueError(f"{name} must be a 2-dimensional array, got shape {matrix.shape}{hint}")
    try:
        starts, columns, data = READERS[matrix.format](matrix, *matrix.shape)
    except MalformedError as error:
        raise ValueError(f"{name} is a malformed {matrix.format.upper()} matrix: {error}") from None
    return Compressed.tidied(starts, columns, real_numbers(data, name), zeros)


def real_numbers(data: Array, name: str) -> Array:
    if data.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {data.dtype}")
    return data


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise MalformedError(otherwise)


def _indices(values: Any, limit: int, what: str) -> Indices:
    """A copy, known to lie from 0 to below `limit`."""
    array = np.asarray(values)
    _require(array.ndim == 1 and (array.dtype.kind in "iu" or not array.size), f"its {what} are no list of integers")
    indices = array.astype(np.int64)
    _require(not len(indices) or int(indices.view(np.uint64).max()) < limit, f"its {what} leave 0 to {limit - 1}")
    return indices


def _pointed(matrix: Any, lines: int, limit: int, block: tuple[int, ...] = ()) -> Entries:
    data, indices = np.asarray(matrix.data), np.asarray(matrix.indices)
    _require(data.shape[1:] == block and data.shape[:1] == indices.shape != (), "data and indices differ in shape")
    starts = _indices(matrix.indptr, len(data) + 1, "index pointers")
    _require(len(starts) == lines + 1, f"it has {len(starts)} index pointers, not {lines + 1}")
    _require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its index pointers do not rise from 0")
    return starts, _indices(indices[: starts[-1]], limit, "indices"), data[: starts[-1]]


def _by_row(rows: Indices, columns: Indices, data: Array, height: int) -> Entries:
    _require(rows.shape == columns.shape == data.shape, "its rows, columns and data differ in shape")
    starts, order = grouped(rows, height)
    return starts, columns[order], data[order]


def _lines(starts: Indices) -> Indices:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _csc(matrix: Any, height: int, width: int) -> Entries:
    starts, rows, data = _pointed(matrix, width, height)
    return _by_row(rows, _lines(starts), data, height)


def _coo(matrix: Any, height: int, width: int) -> Entries:
    rows, columns = _indices(matrix.row, height, "row indices"), _indices(matrix.col, width, "column indices")
    return _by_row(rows, columns, np.asarray(matrix.data), height)


def _bsr(matrix: Any, height: int, width: int) -> Entries:
    block = np.shape(matrix.data)[1:]
    _require(len(block) == 2 and all(block) and not height % block[0] + width % block[1], "its blocks do not tile it")
    starts, columns, data = _pointed(matrix, height // block[0], width // block[1], block)
    which, down, across = np.nonzero(data)
    rows = _lines(starts)[which] * block[0] + down
    return _by_row(rows, columns[which] * block[1] + across, data[which, down, across], height)


def _dia(matrix: Any, height: int, width: int) -> Entries:
    data, offsets = np.asarray(matrix.data), np.asarray(matrix.offsets)
    _require(data.ndim == 2 and offsets.shape == data.shape[:1], "it needs one offset for each row of data")
    _require(offsets.dtype.kind == "i", "its offsets are not integers")
    which, columns = np.nonzero(data[:, :width])
    rows = columns - offsets[which]
    inside = (rows >= 0) & (rows < height)
    return _by_row(rows[inside], columns[inside], data[which, columns][inside], height)


def _lil(matrix: Any, height: int, width: int) -> Entries:
    lengths = list(map(len, matrix.rows))
    _require(len(lengths) == height and lengths == list(map(len, matrix.data)), "its rows and data differ in length")
    columns = _indices(list(chain.from_iterable(matrix.rows)), width, "column indices")
    data = np.fromiter(chain.from_iterable(matrix.data), matrix.dtype, len(columns))
    return starts_of(np.array(lengths, np.int64)), columns, data


def _dok(matrix: Any, height: int, width: int) -> Entries:
    return _coo(matrix.tocoo(), height, width)


READERS: dict[str, Any] = {
    "csr": _pointed,
    "csc": _csc,
    "coo": _coo,
    "bsr": _bsr,
    "dia": _dia,
    "lil": _lil,
    "dok": _dok,
}
