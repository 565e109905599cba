"""The items of sets, labels and the names of columns, as JSON."""

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.types import Array


def to_json(item: Any) -> Any:
    """What `from_json` turns into an equal item."""
    if isinstance(item, np.generic) and item.dtype.kind in "biuf":
        item = item.item()
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, float):
        return item if math.isfinite(item) else {"float": str(item)}
    if isinstance(item, tuple):
        return [to_json(part) for part in item]
    if isinstance(item, bytes):
        return {"bytes": item.hex()}
    if isinstance(item, frozenset):
        return {"frozenset": [to_json(part) for part in item]}
    raise TypeError(
        f"cannot store {item!r:.80}: a store holds text, numbers, bytes, None, and tuples and frozen sets of those, "
        f"but no {type(item).__name__}"
    )


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    return bytes.fromhex(value["bytes"]) if "bytes" in value else frozenset(map(from_json, value["frozenset"]))


def packed(items: Iterable[Any]) -> Array:
    text = json.dumps([item if type(item) is str else to_json(item) for item in items], ensure_ascii=False)
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def unpacked(array: Array) -> list[Any]:
    values = json.loads(str(array.data, "utf-8", "surrogatepass"))
    return [value if type(value) is str else from_json(value) for value in values]
