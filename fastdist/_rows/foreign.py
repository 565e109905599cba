"""Arrays, frames and columns of other packages, where NumPy's protocols alone would get them wrong."""

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .._base.types import Array

Names = tuple[Hashable, ...] | None  # of the columns of a frame

# NumPy has no such type. The field is opaque, so that code which takes it for a number fails rather than errs.
BFLOAT16 = np.dtype([("bfloat16", "V2")])


def as_array(value: Any, name: str) -> Array:
    """As `np.asarray`, but numbers stay numbers and are read in place, and what is null or masked is NaN."""
    return as_table(value, name)[0]


def as_table(value: Any, name: str) -> tuple[Array, Names]:
    """`as_array`, with the names of the columns if `value` is a frame."""
    names = None
    if (wrapped := _narwhals(value)) is None:
        array = _plain(value)
    elif len(wrapped.shape) == 1:
        array = _of_column(wrapped)
    else:
        array, names = _of_frame(wrapped), tuple(wrapped.columns)
    if array.ndim == 1 and array.dtype == object:
        first = first_present(array)
        if isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0:
            rows = array.tolist()
            common_width(rows, list | tuple | np.ndarray | type(first), "values", f" of {name}")
            array = _plain(rows)
    return array, names


def as_bfloat16(value: Any) -> Array | None:
    """A view of a tensor of torch's bfloat16, or of an array of ml_dtypes'. None for all else."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype):
        held = dtype.kind == "V" and (dtype == BFLOAT16 or dtype.type.__name__ == "bfloat16")
        return np.asarray(value).view(BFLOAT16) if held and not hasattr(value, "filled") else None
    if hasattr(value, "detach") and str(dtype) == "torch.bfloat16":
        return np.asarray(value.detach().resolve_neg().view(sys.modules["torch"].int16)).view(BFLOAT16)
    return None


def widened(array: Array) -> Array:
    """For NumPy to compute with: bfloat16 as float32, whose upper half it is, and any other array as it is."""
    halves = as_bfloat16(array)
    return array if halves is None else np.left_shift(halves.view(np.uint16), 16, dtype=np.uint32).view(np.float32)


def unrounded(value: Any, array: Array) -> Array:
    """`array`, as read from `value`, but with the large integers that NumPy rounded for want of a common type."""
    if array.dtype != np.float64 or not (abs(array) >= 2**53).any():
        return array
    frame = _narwhals(value)
    exact = np.where(
        array != array, np.nan, np.array(frame.rows() if hasattr(frame, "rows") else as_items(value), object)
    )
    unsigned = all(isinstance(label, int | np.integer) and label >= 0 for label in exact.flat)
    return exact.astype(np.uint64) if unsigned else exact


def check_names(names: Names, expected: Names, *, fitted: bool = False) -> None:
    """Refuses the same columns in another order, and for a model that was `fitted` on `expected`, any others."""
    if names is None or expected is None or names == expected:
        return
    if Counter(names) == Counter(expected):
        place = next(place for place, own in enumerate(names) if own != expected[place])
        raise ValueError(
            f"the same columns come in another order: column {place} is {names[place]!r} on one side and "
            f"{expected[place]!r} on the other. Select them in one order, or pass arrays to go by position"
        )
    if fitted:
        raise ValueError(f"the model was fitted on the columns {list(expected)!r:.200}, not {list(names)!r:.200}")


def row_names(value: Any) -> Names:
    """The index of a pandas object, which in `frame.var()` or `frame.cov()` names the frame's columns."""
    index: Any = getattr(value, "index", None)
    return tuple(index) if hasattr(index, "shape") else None


def without_gaps(array: Array, name: str) -> Array:
    """For what has no missing value."""
    if array.dtype.kind in "fO" and array.ndim:
        gaps = array != array if array.dtype.kind == "f" else np.vectorize(is_missing, [bool])(array)
        if gaps.any():
            raise ValueError(f"row {np.argwhere(gaps)[0, 0]} of {name} has a missing value: drop it or fill it in")
    return array


def as_items(column: Any) -> Any:
    """Something that yields plain values, or rows of them. Arrow's and torch's own scalars equal nothing else."""
    wrapped = _narwhals(column)
    shape = getattr(column if wrapped is None else wrapped, "shape", ())
    if len(shape) == 2:
        return as_array(column, "the rows")
    if wrapped is not None:
        return wrapped.to_list()
    return column.tolist() if len(shape) == 1 and hasattr(column, "tolist") else column


def as_column(value: Any) -> list[Any] | None:
    """The items of a sequence or a one-dimensional array. None for all else, and for a column typed as vectors."""
    if isinstance(value, list | tuple):
        return value if type(value) is list else list(value)
    flat = len(value.shape) == 1 if hasattr(value, "shape") else isinstance(value, Sequence)
    if not (flat or _is_arrow(value, "Array", "ChunkedArray")):
        return None
    wrapped = _narwhals(value)
    if wrapped is not None and (wrapped.dtype.is_nested() or _fixed_lists(wrapped) is not None):
        return None
    return list(as_items(value))


def is_typed_as_strings(column: Any) -> bool:
    wrapped = _narwhals(column)
    return wrapped is not None and len(wrapped.shape) == 1 and wrapped.dtype == sys.modules["narwhals"].String


def arrow_stream(column: Any) -> Any:
    """The column as a capsule of Arrow's C stream interface, or None if it is not stored in Arrow's way."""
    if (pandas := sys.modules.get("pandas")) is not None and isinstance(column, pandas.Series):
        if not isinstance(column.array, pandas.arrays.ArrowExtensionArray):
            return None
        column = column.array.__arrow_array__()
    if _is_arrow(column, "Array"):
        column = sys.modules["pyarrow"].chunked_array([column])
    return column.__arrow_c_stream__() if hasattr(column, "__arrow_c_stream__") else None


def first_present(rows: Iterable[Any]) -> Any:
    return next((row for row in rows if not is_missing(row)), None)


def common_width(rows: Sequence[Any], kind: Any, unit: str, whose: str = "", size: Any = len) -> int:
    width: int = size(first_present(rows))
    for place, row in enumerate(rows):
        if not isinstance(row, kind):
            raise ValueError(f"row {place}{whose} is {row!r:.80}, unlike the others: drop it or fill it in")
        if size(row) != width:
            raise ValueError(f"row {place}{whose} has {size(row):,} {unit} where earlier rows have {width:,}")
    return width


def holds_codes(value: Any) -> bool:
    """Whether this is a column of imagehash hashes or RDKit bit vectors."""
    return is_code(first_present(as_column(value) or ()))


def is_code(item: Any) -> bool:
    return hasattr(item, "GetOnBits") or isinstance(getattr(item, "hash", None), np.ndarray)


def is_missing(item: Any) -> bool:
    return item is None or (isinstance(item, float) and item != item) or type(item).__name__ == "NAType"


def _plain(value: Any) -> Array:
    if isinstance(value, list | tuple):
        kinds = set(map(type, value)) - {list, np.ndarray}
        if kinds and any(hasattr(kind, "detach") or hasattr(kind, "filled") for kind in kinds):
            value = list(map(_plain, value))
    elif hasattr(value, "detach"):  # a tensor. NumPy has no bfloat16 or float8, and float32 holds them exactly
        value = value.detach()
        if value.is_floating_point() and str(value.dtype) not in ("torch.float16", "torch.float64"):
            value = value.float()
    elif hasattr(value, "filled") and np.ma.is_masked(value):
        exact = value.dtype.kind in "bf" or (value.dtype.kind in "iu" and not (abs(value) > 2**53).any())
        return np.asarray(value.astype(np.result_type(value, np.float16) if exact else object).filled(np.nan))
    return widened(np.asarray(value))


def _is_arrow(value: Any, *classes: str) -> bool:
    pyarrow = sys.modules.get("pyarrow")  # whoever has one of its objects has imported it
    return pyarrow is not None and any(isinstance(value, getattr(pyarrow, name)) for name in classes)


def _narwhals(value: Any) -> Any:
    """A frame or a column as narwhals wraps it, and None for anything else."""
    if not (hasattr(value, "to_numpy") or hasattr(value, "__arrow_c_stream__")):
        return None
    import narwhals as nw

    if _is_arrow(value, "Array", "RecordBatch"):  # narwhals takes their chunked forms
        pyarrow = sys.modules["pyarrow"]
        value = pyarrow.table(value) if hasattr(value, "schema") else pyarrow.chunked_array([value])
    try:
        wrapped = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:  # names that repeat tell nothing, so NumPy may as well read it
        return None
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _of_frame(frame: Any) -> Array:
    if not frame.columns:
        return np.empty(frame.shape)
    # Read whole, a frame may be in place. But Arrow's never is, and loses the nulls of its dictionaries.
    if not frame.implementation.is_pyarrow() and (array := np.asarray(frame.to_numpy())).dtype != object:
        return array
    columns = list(map(_of_column, frame.iter_columns()))
    if all(column.ndim == 1 and column.dtype.kind in "biufO" for column in columns):
        return np.stack(columns).T
    return np.asarray(frame.to_numpy())


def _of_column(column: Any) -> Array:
    if (lists := _fixed_lists(column)) is not None and not lists.null_count:
        from pyarrow.compute import list_flatten

        return np.asarray(list_flatten(lists).to_numpy()).reshape(len(lists), lists.type.list_size)
    array: Array = column.to_numpy()
    if column.null_count() and not column.dtype.is_nested() and array.dtype.kind not in "mM":
        array = np.where(column.is_null().to_numpy(), np.nan, array)
        return array.astype(np.float32) if column.dtype.is_boolean() else array
    return array


def _fixed_lists(column: Any) -> Any:
    """Arrow's fixed-size lists, if the column is stored as such. narwhals would make an array of each."""
    native = column.to_native()
    if hasattr(native, "array") and hasattr(native.dtype, "pyarrow_dtype"):
        native = native.array.__arrow_array__()
    if not _is_arrow(native, "ChunkedArray"):
        return None
    storage = getattr(native.type, "storage_type", native.type)  # as of a tensor
    return native.cast(storage) if hasattr(storage, "list_size") else None
