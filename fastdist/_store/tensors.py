"""Files of named arrays, in the safetensors format, with checksums.

The header has the checksum of each array, and the last array, the seal, has that of the header. The seal also lets a
kernel load a whole vector at the end of any other array.
"""

import json
import math
import mmap
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_digest

from .._base.types import Array
from .._native.engine.threads import threads_for
from .._rows.foreign import BFLOAT16

SUFFIX = ".safetensors"
BLOCK_BYTES = 2**22
LINE_BYTES = 64
BYTE_COST = 0.1  # ns, for a checksum
TYPES = {
    "BOOL": np.dtype(bool),
    "BF16": BFLOAT16,
    **{f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
TYPE_NAMES = {dtype: name for name, dtype in TYPES.items()}


class BadStore(ValueError):
    """A store that cannot be trusted."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of the file is the file's fault."""
    try:
        yield
    except BadStore:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BadStore(f"{path} is damaged: {cause}") from error


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def whole(value: Any) -> int:
    require(type(value) is int and 0 <= value < 2**63, f"{value!r:.40} is no size")
    return int(value)


def checksum(data: bytes | memoryview, workers: int = 1) -> str:
    """XXH3 of the XXH3 of each block, so that threads can share the work."""
    blocks = [data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]
    if len(blocks) < 2 or (threads := threads_for(len(data) * BYTE_COST, workers)) < 2:
        return xxh3_64_digest(b"".join(map(xxh3_64_digest, blocks))).hex()
    with ThreadPoolExecutor(threads) as pool:
        return xxh3_64_digest(b"".join(pool.map(xxh3_64_digest, blocks))).hex()


class Draft:
    """A file that is yet to be written. `about` is any JSON."""

    def __init__(self, arrays: Mapping[str, Array], about: Any, workers: int) -> None:
        self.parts, entries, sums, end = [], {}, {}, 0
        # The format allows no padding. In this order each array is as well aligned as its size.
        for name in sorted(arrays, key=lambda name: -math.gcd(arrays[name].nbytes, LINE_BYTES)):
            array = arrays[name]
            if array.dtype not in TYPE_NAMES:
                raise TypeError(f"cannot store {name} of type {array.dtype}, which not all machines have: use float64")
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
            offsets = [end, end := end + len(data)]
            entries[name] = {"dtype": TYPE_NAMES[array.dtype], "shape": array.shape, "data_offsets": offsets}
            sums[name] = checksum(data, workers)
            self.parts.append(data)
        entries["seal"] = {"dtype": "U8", "shape": [LINE_BYTES], "data_offsets": [end, end + LINE_BYTES]}
        metadata = {"about": json.dumps(about, allow_nan=False), "checksums": json.dumps(sums)}
        header = json.dumps({"__metadata__": metadata, **entries}).encode()
        self.header = header + b" " * (-(8 + len(header)) % LINE_BYTES)
        self.checksum = checksum(self.header)

    def write(self, path: Path, durable: bool = True) -> None:
        write_file(
            path, [len(self.header).to_bytes(8, "little"), self.header, *self.parts, _seal(self.checksum)], durable
        )


class TensorFile:
    """A mapped file. Its header is checked at once, and each array when it is asked for."""

    def __init__(self, path: Path, workers: int) -> None:
        self.path, self.workers = path, workers
        with open(path, "rb") as file, reading(path):
            self.size = os.fstat(file.fileno()).st_size
            start = 8 + int.from_bytes(file.read(8), "little")
            require(start + LINE_BYTES <= self.size, f"it is cut short, or its start is altered ({self.size:,} bytes)")
            mapped = memoryview(mmap.mmap(file.fileno(), self.size, access=mmap.ACCESS_READ))
            self.checksum, self.data = checksum(mapped[8:start]), mapped[start:-LINE_BYTES]
            require(
                mapped[-LINE_BYTES:] == _seal(self.checksum), "it is cut short, or its header or its end is altered"
            )
            self.entries = json.loads(bytes(mapped[8:start]))
            require(self.entries["seal"]["data_offsets"][0] == len(self.data), "it is not as long as its header says")
            metadata = self.entries["__metadata__"]
            self.about, self.checksums = json.loads(metadata["about"]), json.loads(metadata["checksums"])

    def array(self, name: str, dtype: Any = None, ndim: int | None = None) -> Array:
        with reading(self.path):
            entry = self.entries[name]
            (start, end), shape = map(whole, entry["data_offsets"]), tuple(map(whole, entry["shape"]))
            stored = TYPES[entry["dtype"]]
            require(dtype is None or stored == dtype, f"its {name} are of the wrong type")
            require(ndim in (None, len(shape)), f"its {name} have the wrong shape")
            require(start + math.prod(shape) * stored.itemsize == end <= len(self.data), f"its {name} are out of place")
            data = self.data[start:end]
            require(checksum(data, self.workers) == self.checksums[name], f"its {name} do not match their checksum")
            array = np.frombuffer(data, stored).reshape(shape)
            require(array.flags.aligned, f"its {name} are out of place")
            return array


def write_file(path: Path, parts: list[bytes | memoryview], durable: bool = True) -> None:
    try:
        with open(path, "wb") as file:
            for data in parts:
                for start in range(0, len(data), 16 * BLOCK_BYTES):  # one long write would not stop for Ctrl-C
                    file.write(data[start : start + 16 * BLOCK_BYTES])
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:
        error.filename = str(path)
        raise


def _seal(checksum: str) -> bytes:
    return checksum.encode().ljust(LINE_BYTES, b"\0")
