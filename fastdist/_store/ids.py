"""The user's names for rows."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from .._base.errors import Argument, bad_call, bad_value
from .._base.types import Array, Indices, Mask
from .._rows.compressed import starts_of
from .._rows.foreign import as_items

IdType = Literal["integers", "text"]

IDS = Argument("ids")
BLOCK = 2**16  # ids that are objects at a time


@dataclass(frozen=True)
class IdColumn:
    """Integers; or with `starts`, texts in UTF-8, end to end."""

    values: Array
    starts: Indices | None = None

    @classmethod
    def of(cls, ids: Any) -> Self:
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) != 1:
            raise bad_call(IDS, f" must be a list or a column, not {ids!r:.80}")
        if isinstance(ids, range):
            ids = np.arange(ids.start, ids.stop, ids.step)
        if type(ids) is np.ndarray and ids.dtype.kind == "i":
            return cls(ids.astype(np.int64))
        items = list(as_items(ids))
        text = bool(items) and isinstance(items[0], str)
        types = set(map(type, items))
        if odd := {each for each in types if each is bool or not issubclass(each, str if text else int | np.integer)}:
            row = next(row for row, item in enumerate(items) if type(item) in odd)
            raise bad_value(IDS, f" must be all text or all integers, and row {row} has {items[row]!r:.80}")
        if text:
            encoded = [item.encode("utf-8", "surrogatepass") for item in items]
            lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
            return cls(np.frombuffer(b"".join(encoded), np.uint8), starts_of(lengths))
        try:
            return cls(np.fromiter(map(operator.index, items), np.int64, len(items)))
        except OverflowError:
            raise bad_value(IDS, " has integers that do not fit 64 signed bits: give them as text") from None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        lengths = [np.diff(part.starts) for part in parts if part.starts is not None]
        values = np.concatenate([part.values for part in parts])
        return cls(values, starts_of(np.concatenate(lengths)) if lengths else None)

    def __len__(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1

    @property
    def kind(self) -> IdType:
        return "integers" if self.starts is None else "text"

    def kept(self, keep: Mask) -> Self:
        if self.starts is None:
            return type(self)(self.values[keep])
        lengths = np.diff(self.starts)
        return type(self)(self.values[keep.repeat(lengths)], starts_of(lengths[keep]))

    def at(self, places: Indices) -> Array:
        if self.starts is None:
            return self.values.take(places)
        text = self.values.data
        bounds = zip(self.starts[places].tolist(), self.starts[places + 1].tolist(), strict=True)
        return np.array([str(text[start:end], "utf-8", "surrogatepass") for start, end in bounds], object)

    def among(self, wanted: Self) -> Mask:
        """For each id, whether it is one of those wanted."""
        if self.starts is None or wanted.starts is None:
            return np.isin(self.values, wanted.values)
        found, texts = np.isin(np.diff(self.starts), np.diff(wanted.starts)), set(wanted.at(np.arange(len(wanted))))
        for start in range(0, len(found), BLOCK):
            places = start + np.flatnonzero(found[start : start + BLOCK])
            found[places] = [text in texts for text in self.at(places)]
        return found
