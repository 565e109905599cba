"""The tables on either side of a join."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np

from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices
from .._rows.bits import Bits
from .._rows.foreign import as_array
from .._rows.sets import Sets


class Table:
    """`present` numbers the rows with no null in the columns `on` and `by`. Only those take part."""

    def __init__(
        self, native: Any, name: str, on: str | Sequence[str], by: str | Sequence[str], like: Self | None = None
    ) -> None:
        frame = nw.from_native(native, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(f"{name} must be a table of pandas, Polars or Arrow, not {type(native).__name__}")
        if like is not None and frame.implementation != like.frame.implementation:
            frame = nw.from_arrow(frame.to_arrow(), backend=like.frame.implementation)
        self.frame: Any = nw.maybe_reset_index(frame)
        self.name, (self.on, self.by) = (
            name,
            ([each] if isinstance(each, str | int) else list(each) for each in (on, by)),
        )
        for column in self.on + self.by:
            if column not in frame.columns:
                raise ValueError(f"{name} has no column {column!r}; it has {frame.columns!r:.300}")
        nulls = [self.frame.get_column(column).is_null().to_numpy() for column in self.on + self.by]
        self.present: Indices = np.flatnonzero(~np.any(nulls, axis=0))

    def _selected(self, columns: list[str]) -> Any:
        frame = self.frame[:, [self.frame.columns.index(column) for column in columns]]
        return frame if len(self.present) == len(frame) else nw.maybe_reset_index(frame[self.present])

    def rows(self, kind: str | None, shingle: int) -> Any:
        """What the bulk calls take for the columns `on`."""
        frame = self._selected(self.on)
        column = frame.get_column(self.on[0])
        if kind not in (None, "strings", "texts", "bits", "sets", "vectors"):
            raise bad_value(Argument("kind"), f" must be 'strings', 'texts', 'bits', 'sets' or 'vectors', not {kind!r}")
        if len(self.on) > 1 or (column.dtype.is_numeric() and kind != "bits"):
            others = [name for name, dtype in frame.schema.items() if not (dtype.is_numeric() or dtype.is_boolean())]
            if others:
                raise bad_value(
                    f"several columns must all be numbers, and {others[0]!r} of {self.name} is not: join the text into "
                    "one column, or give those that must be equal as ",
                    Argument("by"),
                )
            if kind not in (None, "vectors"):
                raise bad_value(Argument("kind", kind), f" does not go with the numbers in {self.on} of {self.name}")
            return as_array(frame.to_native(), self.name)  # the columns go by their places in `on`
        native, first = column.to_native(), next(iter(column.head(1).to_list()), None)
        if kind == "texts":
            return Sets.from_texts(native, shingle)
        if kind == "bits" and isinstance(first, str | int):
            return Bits.from_hex(native) if isinstance(first, str) else Bits.from_ints(native)
        if kind == "bits" or isinstance(first, bytes):
            return Bits(native)
        listed = isinstance(first, list | tuple | np.ndarray) and len(first) and isinstance(first[0], str)
        if kind == "sets" or (kind is None and (listed or isinstance(first, set | frozenset))):
            return Sets.from_iterables(native)
        return native

    def groups_with(self, other: Self) -> tuple[Indices, Indices]:
        """A number for each side's present rows, the same where they agree in `by`. It is -1 for a row of this side
        that no row of the other agrees with."""
        own, theirs = np.zeros(len(self.present), np.int64), np.zeros(len(other.present), np.int64)
        for name in self.by:
            columns = [table._selected([name]).get_column(name) for table in (self, other)]
            if len({column.dtype.is_numeric() for column in columns if len(column)}) > 1:
                types = f" column {name!r} is {columns[0].dtype} on the left and {columns[1].dtype} on the right"
                raise bad_value(Argument("by"), types)
            numbers: dict[Any, int] = {}
            values = np.array([numbers.setdefault(value, len(numbers)) for value in columns[1].to_list()], np.int64)
            known, theirs = np.unique(theirs * len(numbers) + values, return_inverse=True)
            values = np.array([numbers.get(value, -1) for value in columns[0].to_list()], np.int64)
            keys = np.where(np.minimum(own, values) < 0, -1, own * len(numbers) + values)
            own = np.where(np.isin(keys, known), np.searchsorted(known, keys), -1)
        return own, theirs


def renamed(left: Table, right: Table, suffix: str, added: Iterable[str]) -> dict[str, str]:
    """The result's name for each column that the right table gives it."""
    taken = set(left.frame.columns)
    names = {name: f"{name}{suffix}" if name in taken else name for name in right.frame.columns if name not in right.by}
    for name in names.values():
        if name in taken:
            raise bad_value(
                f"the result would have two columns {name!r}: rename one, or give another ", Argument("suffix")
            )
        taken.add(name)
    for name in taken.intersection(added):
        raise ValueError(f"a table has a column {name!r}, and the result adds its own: rename that one")
    return names


def joined(
    left: Table, right: Table, names: dict[str, str], i: Indices, j: Indices, scores: dict[str, Array], keep_all: bool
) -> Any:
    """Rows i and j count among those present."""
    i, backend = left.present[i], left.frame.implementation
    theirs = right.frame[:, [right.frame.columns.index(name) for name in names]].rename(names)
    matches = _beside(theirs[right.present[j]], nw.from_dict(scores, backend=backend))
    alone = np.flatnonzero(np.bincount(i, minlength=len(left.frame)) == 0) if keep_all else i[:0]
    if len(alone):
        places = np.searchsorted(i, alone)
        matches = _with_null_row(matches)[np.insert(np.arange(len(i)), places, len(i))]
        i = np.insert(i, places, alone)
    return _beside(left.frame[i], matches).to_native()


def _beside(*frames: Any) -> Any:
    return nw.concat([nw.maybe_reset_index(frame) for frame in frames], how="horizontal")


def _with_null_row(frame: Any) -> Any:
    if frame.implementation.is_pandas():
        # Its plain integers have no null, and as floats the large ones would change.
        native = frame.to_native()
        exact = native.select_dtypes(["integer", "bool"]).select_dtypes(exclude="timedelta").convert_dtypes()
        return nw.from_native(native.astype(exact.dtypes.to_dict()).reindex(range(len(native) + 1)))
    null = nw.from_dict({"distance": [None]}, {"distance": nw.Float64()}, backend=frame.implementation)
    return nw.concat([frame, null], how="diagonal")
