"""The folder that holds a run's finished steps.

A file is a row of bare arrays, whose reader knows their types. Their offsets stand at its end, last first. It gets its
name only when it is whole, so a step is finished if its file is there.
"""

import errno
import json
import os
import shutil
import stat
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices

PREFIX, LOCK = "fastdist-scratch-", "lock"
FORGOTTEN = 7 * 24 * 3600  # seconds after which a killed run's folder is removed


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def is_sound(self) -> bool:
        """A machine that loses power can leave a file cut short. A whole one ends with its size."""
        for path in self.folder.iterdir():
            if path.name != LOCK and path.suffix != ".draft":
                with open(path, "rb") as file:
                    size = file.seek(0, os.SEEK_END)
                    file.seek(max(size - 8, 0))
                    if size < 8 or int.from_bytes(file.read(), sys.byteorder) != size:
                        return False
        return True

    def write(self, name: str, arrays: Iterable[Array]) -> None:
        draft, offsets = self.folder / f"{name}.draft", [0]
        with _naming_a_full_disk(self.folder), open(draft, "wb") as file:
            for array in arrays:
                offsets.append(offsets[-1] + file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data))
            file.write(np.array([*offsets[::-1], offsets[-1] + 8 * len(offsets) + 8], np.int64).data)
        draft.replace(self.folder / name)

    def read(self, name: str, first: int, *dtypes: Any) -> list[Array]:
        """The arrays from number `first` on, flat."""
        arrays = []
        with FileIO(f"{self.folder}/{name}") as file:
            offsets = _offsets(file, first, len(dtypes))
            file.seek(offsets[0])
            for start, end, dtype in zip(offsets, offsets[1:], dtypes, strict=False):
                arrays.append(_filled(file, np.empty(end - start, np.uint8)).view(dtype))
        return arrays

    def read_runs(self, name: str, number: int, dtype: Any, starts: Indices, ends: Indices) -> Array:
        """These runs of one array's items, one after the other."""
        size = np.dtype(dtype).itemsize
        result, at = np.empty(size * int((ends - starts).sum()), np.uint8), 0
        with FileIO(f"{self.folder}/{name}") as file:
            offset = _offsets(file, number, 1)[0]
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
                file.seek(offset + start * size)
                at += len(_filled(file, result[at : at + (end - start) * size]))
        return np.asarray(result.view(dtype))

    def step(self, name: str, task: Callable[[], Iterable[Array]], *dtypes: Any) -> list[Array]:
        """The task's arrays, from an earlier run if that finished it."""
        if not self.has(name):
            self.write(name, task())
        return self.read(name, 0, *dtypes)

    def note(self, name: str) -> Any:
        """The first array of a file, which `as_note` made."""
        return json.loads(self.read(name, 0, np.uint8)[0].tobytes())

    def clear(self) -> None:
        self.remove([path.name for path in self.folder.iterdir() if path.name != LOCK])

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)


def as_note(value: Any) -> Array:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _offsets(file: FileIO, first: int, arrays: int) -> tuple[int, ...]:
    file.seek(-8 * (first + arrays + 2), os.SEEK_END)
    return struct.unpack(f"{arrays + 1}q", file.read(8 * arrays + 8))[::-1]


def _filled(file: FileIO, array: Array) -> Array:
    left = array.data
    while left:
        if not (size := file.readinto(left)):
            raise OSError(errno.EIO, "a scratch file was cut short while it was in use", file.name)
        left = left[size:]
    return array


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = "the disk is too full for the scratch files; make room, or choose another scratch folder"
        raise OSError(error.errno, advice, str(folder.parent)) from None


def place_of(scratch: Any) -> Path:
    """By default not /tmp, which is often kept in memory."""
    if scratch is None:
        on_disk = os.name == "posix" and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
        return Path("/var/tmp" if on_disk else tempfile.gettempdir())
    place = Path(scratch).expanduser().absolute()
    if place.exists() and not place.is_dir():
        raise bad_value(Argument("scratch"), f" must be a folder, and {place} is a file")
    return place


@contextmanager
def opened(place: Path, key: str) -> Iterator[Scratch]:
    """The first folder for this key that is the user's alone and that no run holds. An interrupted run leaves it."""
    with _naming_a_full_disk(place / key):
        place.mkdir(parents=True, exist_ok=True)
        for folder in place.glob(f"{PREFIX}*"):
            with suppress(OSError):
                if time.time() - folder.lstat().st_mtime > FORGOTTEN and (lock := _locked(folder)):
                    _removed(folder, lock)
        for number in count():
            folder = place / f"{PREFIX}{key}-{number}"
            with suppress(FileExistsError):
                folder.mkdir(0o700)
                if not _is_private(folder):
                    folder.rmdir()
                    raise bad_value(f"files in {place} cannot be kept private: choose another ", Argument("scratch"))
            if lock := _locked(folder):
                break
    try:
        yield Scratch(folder)
    except (KeyboardInterrupt, SystemExit):
        lock.release()
        raise
    finally:
        if lock.is_locked:
            _removed(folder, lock)


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    own = sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)
    return own and stat.S_ISDIR(status.st_mode)


def _locked(folder: Path) -> Any:
    from filelock import FileLock, Timeout  # it brings asyncio, which a run in memory need not wait for

    lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
    with suppress(Timeout, FileNotFoundError):
        if _is_private(folder) and lock.acquire():
            if _is_private(folder):  # a run that just ended may have removed it, and the lock made it anew
                return lock
            _removed(folder, lock)
    return None


def _removed(folder: Path, lock: Any) -> None:
    """The folder first loses its name, so that no run takes it half removed. Windows renames it only once unlocked."""
    doomed = folder.with_name(f"{PREFIX}{os.urandom(8).hex()}")
    if sys.platform == "win32":
        lock.release()
    with suppress(OSError):
        folder.rename(doomed)
    lock.release()
    shutil.rmtree(doomed, ignore_errors=True)
