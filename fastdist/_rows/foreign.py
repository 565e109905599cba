"""Other packages' objects, where NumPy's protocols alone would get them wrong. None of the packages is imported
unless the user has passed one of its objects."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from .._base.types import Array

Packed = tuple[Array, int, Literal["big", "little"] | None]  # the bytes, the bits in a row, and their order


def as_array(value: Any, name: str) -> Array:
    """As `np.asarray`, but numbers stay numbers in a pandas frame of mixed types and in a column of vectors."""
    if _package(value) == "pandas" and getattr(value, "ndim", 0) == 2:
        types = [getattr(dtype, "numpy_dtype", dtype) for dtype in set(value.dtypes)]
        plain = len(types) == 1 and isinstance(value.dtypes.iloc[0], np.dtype)
        if types and not plain and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
            missing = value.isna().any(axis=None)
            value = value.to_numpy(float, na_value=np.nan) if missing else value.to_numpy(np.result_type(*types))
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype != object:
        return array
    rows = array.tolist()
    if not isinstance(_first(rows), list | tuple | np.ndarray):
        return array
    _common_width(rows, list | tuple | np.ndarray, "values", f" of {name}")
    return np.array(rows)


def as_items(column: Any) -> Any:
    """Something that yields Python objects. Arrow's own scalars equal nothing else, and Polars' are slow."""
    if len(getattr(column, "shape", ())) == 2:
        return np.asarray(column)
    if _package(column) == "pyarrow":
        return column.to_pylist()
    return column.to_list() if _package(column) == "polars" else column


def holds_codes(value: Any) -> bool:
    """Whether this is a column of objects from imagehash or RDKit."""
    is_column = _package(value) in ("numpy", "pandas") and getattr(value, "ndim", 0) == 1 and value.dtype.kind == "O"
    return (is_column or isinstance(value, list | tuple)) and _package(_first(value)) in ("imagehash", "rdkit")


def as_packed(value: Any) -> Packed | None:
    """The arguments of `Bits` for a column of hashes, bit vectors or bytes objects. None for anything else."""
    if getattr(value, "ndim", 1) != 1 or not hasattr(value, "__len__"):
        return None
    rows = list(as_items(value))
    first = _first(rows)
    if isinstance(first, bytes):
        nbits = 8 * _common_width(rows, bytes, "bytes")
        return _joined(rows), nbits, None
    if _package(first) == "imagehash" and hasattr(first, "hash"):
        nbits = _common_width(rows, type(first), "bits")
        return np.packbits(np.array([row.hash for row in rows]).reshape(len(rows), nbits), axis=1), nbits, "big"
    if _package(first) == "rdkit" and type(first).__name__ == "ExplicitBitVect":
        from rdkit.DataStructs import BitVectToBinaryText

        nbits = _common_width(rows, type(first), "bits")
        return _joined(list(map(BitVectToBinaryText, rows))), nbits, "little"
    if holds_codes(rows):
        raise TypeError(f"the rows are {type(first).__name__} objects, and bits need ImageHash or ExplicitBitVect")
    return None


def _package(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _first(rows: Iterable[Any]) -> Any:
    """The first row that is not missing."""
    return next((row for row in rows if row is not None and not isinstance(row, float)), None)


def _common_width(rows: Sequence[Any], kind: Any, unit: str, whose: str = "") -> int:
    width = len(_first(rows))
    for place, row in enumerate(rows):
        if not isinstance(row, kind):
            raise ValueError(f"row {place}{whose} is {row!r:.80}, unlike the others: drop it or fill it in")
        if len(row) != width:
            raise ValueError(f"row {place}{whose} has {len(row):,} {unit} where earlier rows have {width:,}")
    return width


def _joined(rows: Sequence[bytes]) -> Array:
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), len(rows[0]))
