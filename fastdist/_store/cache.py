"""What search methods have built from a stored segment. Any process that may write there leaves its builds in the
store's cache, and one that is missing, damaged or made by other code is simply built again.

Kernels trust a build's offsets, and checksums can be forged. So a build also records the numbers that the file system
gave its own file and its segment's, which whoever sends a store cannot choose: only builds made in place are read.
"""

import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .. import _native
from .._base.types import Array
from .._plan import planner
from .tensors import SUFFIX, BadStore, Draft, TensorFile, checksum, reading, require

FOLDER = "cache"
LEAST_BYTES = 2**15  # of a segment; a smaller one is built as quickly as its build is read


class BuildCache:
    def __init__(self, segment: TensorFile) -> None:
        self.segment, self.folder = segment, segment.path.parent / FOLDER

    def load(self, method: str, design: Hashable) -> Any:
        if self.segment.size >= LEAST_BYTES:
            with suppress(OSError, BadStore):
                path = self._path(method, design)
                file = TensorFile(path, self.segment.workers)
                with reading(path):
                    require(file.about["origin"] == self._origin(path, path), "it was made for something else")
                    return _assembled(file.about["built"], file, vars(planner.module_of(method)))
        return None

    def keep(self, method: str, design: Hashable, built: Any) -> None:
        if self.segment.size < LEAST_BYTES:
            return
        arrays: dict[str, Array] = {}
        path, description = self._path(method, design), _described(built, arrays)
        draft = path.with_suffix(f".{os.urandom(8).hex()}.draft")
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            others = sorted(self.folder.glob(f"{self.segment.path.stem}.{method}.*"), key=os.path.getmtime)
            for other in others[: 1 - planner.KEPT_DESIGNS]:
                other.unlink()
            try:
                draft.touch()
                about = {"origin": self._origin(path, draft), "built": description}
                Draft(arrays, about, self.segment.workers).write(draft, False)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)

    def _origin(self, path: Path, file: Path) -> str:
        return f"{path.name} {file.stat().st_ino} {self.segment.path.stat().st_ino} {self.folder.stat().st_ino}"

    def _path(self, method: str, design: Hashable) -> Path:
        key = checksum(repr((self.segment.checksum, _code_of(method), design)).encode())
        return self.folder / f"{self.segment.path.stem}.{method}.{key}{SUFFIX}"


@cache
def _code_of(method: str) -> tuple[list[str], list[str]]:
    """The instruction sets, and the checksums of the method's module and of those, kernels too, that it names."""
    known = vars(planner.module_of(method))
    names = {getattr(value, "__module__", None) or getattr(value, "__name__", "") for value in known.values()}
    modules = [sys.modules[name] for name in sorted(names | {known["__name__"]}) if name.startswith("fastdist.")]
    return _native.USABLE, [checksum(Path(each.__file__).read_bytes()) for each in modules if each.__file__]


def _described(value: Any, arrays: dict[str, Array]) -> Any:
    """A build as JSON, with its arrays set aside."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, tuple):
        return {"tuple": type(value).__name__, "fields": [_described(field, arrays) for field in value]}
    value = value.item() if isinstance(value, np.generic) else value
    return {"float": value.hex()} if isinstance(value, float) else value


def _assembled(value: Any, file: TensorFile, classes: dict[str, Any]) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return file.array(value["array"])
    if "float" in value:
        return float.fromhex(value["float"])
    fields = tuple(_assembled(field, file, classes) for field in value["fields"])
    return fields if value["tuple"] == "tuple" else classes[value["tuple"]]._make(fields)
