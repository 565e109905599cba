"""NumPy's own files."""

import os
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value, message_of
from .._rows.bits import Bits
from .._rows.sets import Sets
from .text import Ids, NoRows

SPARSE_KEYS = {"format", "shape", "data"}


def read_array(path: str | os.PathLike[str], *, key: str | None = None) -> tuple[Ids, Any]:
    """Read the .npy file `path` through a read-only memory map, or one array of a .npz file. Nothing is unpickled.

    `key` names the array, where a .npz file has several. Its array `ids`, if any, gives the ids; otherwise
    they are the row numbers. A file from `scipy.sparse.save_npz` gives a sparse matrix.

    >>> import tempfile
    >>> import numpy as np
    >>> import fastdist as fd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/points.npz", points=[[0, 0], [3, 4]], ids=["a", "b"])
    ...     ids, X = fd.read_array(f"{folder}/points.npz")
    >>> ids, X.tolist()
    (['a', 'b'], [[0, 0], [3, 4]])
    """
    with open(path, "rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError(f"{path} is not a .npy or .npz file")
    try:
        ids, rows = load(path, key)
    except (MemoryError, ImportError):
        raise
    # A damaged file fails in NumPy, zipfile, a decompressor or Python's parser, each with errors of its own.
    except Exception as error:
        if message_of(error):
            raise
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        problem = "it holds Python objects, which are unsafe to load; save numbers or strings" if pickled else error
        raise ValueError(f"{path} cannot be read: {problem}") from None
    if rows.ndim == 0 or rows.shape[0] == 0:
        raise NoRows(f"{path} has no rows")
    if ids is None:
        return range(rows.shape[0]), rows
    if len(ids) != rows.shape[0]:
        raise ValueError(f"{path} has {len(ids):,} ids for {rows.shape[0]:,} rows")
    return ids, rows


def load(path: str | os.PathLike[str], key: str | None) -> tuple[list[str] | None, Any]:
    stored = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(stored, np.ndarray):
        if key is not None:
            raise ValueError("a .npy file holds one array, without a key")
        return None, stored
    with stored:
        if key is None and SPARSE_KEYS.issubset(stored.files):
            return None, load_sparse(path)
        keys = [name for name in stored.files if name != "ids"]
        if key not in stored.files and (key is not None or len(keys) != 1):
            raise bad_value(f"{path} has the arrays {', '.join(map(repr, keys))}; choose one with ", Argument("key"))
        ids = stored["ids"].astype(str).ravel().tolist() if "ids" in stored.files else None
        return ids, np.asarray(stored[keys[0] if key is None else key])


def load_sparse(path: str | os.PathLike[str]) -> Any:
    try:
        from scipy import sparse
    except ImportError:
        raise ImportError(f"{path} holds a sparse matrix, which needs SciPy: pip install scipy") from None
    matrix = sparse.load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix.tocsr()


def from_array(path: str, array: Any, kind: str, nbits: int | None) -> Any:
    """The rows of this kind that an array stands for. Texts and strings come as a list."""
    dense, code = isinstance(array, np.ndarray), array.dtype.kind
    if code == "U" and array.ndim == 1 and kind in ("bits", "strings", "texts"):
        return Bits.from_hex(array.tolist(), nbits) if kind == "bits" else array.tolist()
    if kind == "sets" and not dense:
        return Sets.from_sparse(array)
    if kind == "vectors" and code in "biuf" and array.ndim == 2:
        return array
    if kind == "bits" and dense:
        if code == "b" and array.ndim == 2:
            return Bits.from_bool(array)
        if code in "iu" and array.ndim == 1:
            return Bits.from_ints(array, nbits)
        if code in "iu" and array.ndim == 2 and (code == "u" or array.itemsize == 1):
            # Little-endian words give the same code on any machine, and no copy on most.
            return Bits(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).view(np.uint8), nbits)
    raise ValueError(f"{path} holds {array.dtype} of shape {array.shape}, which cannot be taken as {kind}")
