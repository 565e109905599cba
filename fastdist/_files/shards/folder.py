"""The folder that cleaned shards are written to.

A hidden journal there has a line for each shard that was written: what it was made from, and its size and time. So
a write that was killed knows what is finished, and no file is replaced unless it is one of those, untouched since.
"""

import glob
import json
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

from ..drafts import DRAFT_NAME, drafting
from ..text import suffix_of
from .listing import Listing, is_paper, visible_files
from .shard import Entry

Copy: TypeAlias = Callable[[int, IO[bytes]], Generator[int, None, None]]  # as `Shard.copy`, for the shard of a number

JOURNAL = ".fastdist-journal"


class Written(NamedTuple):
    name: str
    size: int
    modified: int
    source: str
    key: str  # of the source's state and of the records that were kept


class Folder:
    """Making one only checks that the shards may go there. `inputs` are all that must stay as they are."""

    def __init__(self, path: str, entries: Sequence[Entry], inputs: Sequence[Listing]) -> None:
        self.path, self.lock = path, threading.Lock()
        self._check_apart(entries, inputs)
        self.written = self._recognised(entries)

    def target(self, entry: Entry) -> str:
        return os.path.join(self.path, *entry.name.split("/"))

    def write(
        self, entries: Sequence[Entry], keys: Sequence[str], copy: Copy, workers: int, done: Callable[[int], object]
    ) -> None:
        """`done` is told how many records have been read, on the caller's thread."""
        from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

        stopped, counts = threading.Event(), [0] * len(entries)

        def write_shard(shard: int) -> None:
            with self._writing(entries[shard], keys[shard]) as file, closing(copy(shard, file)) as steps:
                for count in steps:
                    counts[shard] += count
                    if stopped.is_set():
                        raise InterruptedError

        pool = ThreadPoolExecutor(workers)
        try:
            tasks = {pool.submit(write_shard, shard) for shard in self._unfinished(entries, keys)}
            while tasks:
                finished, tasks = wait(tasks, 0.1, FIRST_EXCEPTION)
                for task in finished:
                    task.result()
                if tasks:
                    done(sum(counts))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)

    def _unfinished(self, entries: Sequence[Entry], keys: Sequence[str]) -> list[int]:
        """The shards that are still to write. What they replace goes first, so that old and new never mix."""
        os.makedirs(self.path, exist_ok=True)
        for draft in glob.glob(f"**/{DRAFT_NAME.format('shard-*')}", root_dir=self.path, recursive=True):
            os.remove(os.path.join(self.path, draft))
        for entry, key in zip(entries, keys, strict=True):
            if entry.name in self.written and self.written[entry.name].key != key:
                os.remove(self.target(entry))
                del self.written[entry.name]
        return [shard for shard, entry in enumerate(entries) if entry.name not in self.written]

    @contextmanager
    def _writing(self, entry: Entry, key: str) -> Iterator[IO[bytes]]:
        os.makedirs(os.path.dirname(self.target(entry)), exist_ok=True)
        with drafting(self.target(entry), "shard-") as draft:
            try:
                with open(draft, "wb") as file:
                    yield file
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), error.filename or draft) from None
            line = Written(*Entry.of(draft, entry.name)[1:], os.path.realpath(entry.path), key)
            with self.lock, open(os.path.join(self.path, JOURNAL), "a", encoding="ascii") as journal:
                journal.write("\n" + json.dumps(line))

    def _check_apart(self, entries: Sequence[Entry], inputs: Sequence[Listing]) -> None:
        places = {self.path, *(os.path.dirname(self.target(entry)) for entry in entries)}
        own = {identity(place) for place in places if os.path.exists(place)}
        above = set().union(*map(ancestry, places))
        for listing in inputs:
            for folder in listing.folders:
                if identity(folder) in above:
                    raise ValueError(f"{self.path} would be part of the input {folder}; write to a folder beside it")
            paths = (path for entry in listing.entries for path in (entry.path, os.path.realpath(entry.path)))
            for folder, path in {os.path.dirname(path): path for path in paths}.items():
                if own & ancestry(folder):
                    raise ValueError(f"{self.path} holds the input {path}; write to another folder")

    def _recognised(self, entries: Sequence[Entry]) -> dict[str, Written]:
        """The shards of an earlier write. Any other file that could pass for one of ours is an error."""
        if not os.path.lexists(self.path):
            return {}
        sources = {entry.name: os.path.realpath(entry.path) for entry in entries}
        journal = {line[:4]: line for line in self._journal()}
        suffixes, written = set(map(suffix_of, sources)), {}
        alike = [path for path in visible_files(self.path) if suffix_of(path) in suffixes and not is_paper(path)]
        for path in dict.fromkeys([*alike, *filter(os.path.lexists, map(self.target, entries))]):
            name = Path(os.path.relpath(path, self.path)).as_posix()
            if os.path.islink(path) or not (line := journal.get((*Entry.of(path, name)[1:], sources.get(name, "")))):
                raise ValueError(f"{path} was not written from this input; remove it, or write to another folder")
            written[name] = line
        return written

    def _journal(self) -> Iterator[Written]:
        with suppress(FileNotFoundError), open(os.path.join(self.path, JOURNAL), "rb") as journal:
            for line in journal:
                with suppress(ValueError, TypeError):  # A kill may have cut it short.
                    yield Written(*json.loads(line))


def identity(path: str | Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def ancestry(folder: str) -> set[tuple[int, int]]:
    """The folder and those above it, as far as they exist."""
    real = Path(os.path.realpath(folder))
    return {identity(each) for each in (real, *real.parents) if each.exists()}
