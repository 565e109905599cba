"""A store on disk. Files are written once under new names, and become part of it when the manifest is replaced."""

import errno
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from .._base.errors import Argument, bad_value
from .._plan.comparison import Removed
from . import cache
from .ids import IdType
from .layouts import pruned
from .names import DRAFT, FILE_NAME, LOCK, MANIFEST, is_store
from .parts import StoredSegment, read_template, removed_draft, segment_draft, template_draft
from .segments import Contents, Segment
from .tensors import SUFFIX, BadStore, Draft, TensorFile, checksum, reading, require, whole, write_file

FORMAT = 1
PATIENCE = 100  # tries, 10 ms apart, while Windows keeps the manifest for another process

Entry = dict[str, str]  # a file's name and checksum


def read(folder: Path, workers: int) -> Contents:
    """Maps every file at once, so that the view outlasts whatever a writer does next."""
    manifest = _read_manifest(folder)
    while True:
        try:
            return _contents(folder, manifest, workers)
        except (FileNotFoundError, PermissionError) as error:  # Windows gives the second for a file on its way out
            if manifest != (manifest := _read_manifest(folder)):
                continue
            if isinstance(error, PermissionError):
                raise
            raise BadStore(f"{folder} is damaged: its file {Path(error.filename).name} is missing") from None


class Writer:
    """Holds a store's lock."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock, Timeout  # which is slow to import

        self.folder, self.process = folder, os.getpid()
        self.lock = FileLock(folder / LOCK, thread_local=False)
        self.removals: dict[Path, tuple[Removed, Entry]] = {}  # by segment, the removed rows that are written
        self.template: Entry = {}
        try:
            self.lock.acquire(timeout=0)
        except Timeout:
            raise BlockingIOError(errno.EAGAIN, "another writer has this store open", str(folder)) from None

    @classmethod
    def opened(cls, folder: Path, workers: int) -> tuple["Writer", Contents]:
        _read_manifest(folder)  # so that no lock is left in a folder that is no store
        writer = cls(folder)
        try:
            contents, manifest = read(folder, workers), _read_manifest(folder)
            writer.template = manifest["template"]
            for segment, entry in zip(contents.segments, manifest["segments"], strict=True):
                if segment.removed:
                    writer.removals[folder / entry["file"]] = segment.removed, entry["removed"]
            writer.sweep(contents)
        except BaseException:
            writer.lock.release()
            raise
        return writer, contents

    @classmethod
    @contextmanager
    def creating(cls, folder: Path, overwrite: bool) -> Iterator["Writer"]:
        """For a first commit. Unless that is reached, what was there stays."""
        if new := not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
        _check_vacant(folder, overwrite)
        writer = cls(folder)
        try:
            _check_vacant(folder, overwrite)  # again, in case another writer came first
        except BaseException:
            writer.lock.release()
            raise
        try:
            (folder / DRAFT).touch()  # it tells the remains of a first save from a store that has lost its manifest
            _sync(folder.parent)
            yield writer
        except BaseException:
            writer.close()
            if not (folder / MANIFEST).exists():
                with suppress(OSError):
                    (folder / LOCK).unlink(missing_ok=True)
                    if os.listdir(folder) == [DRAFT]:
                        (folder / DRAFT).unlink()
                    if new:
                        folder.rmdir()
            raise

    @property
    def holds_lock(self) -> bool:
        return self.lock.is_locked and os.getpid() == self.process

    def close(self) -> None:
        try:
            self.sweep()
        finally:
            self.lock.release()

    def written(self, contents: Contents, tidy: bool) -> Contents:
        """The same with every segment in a file here, which the manifest does not yet name."""
        if not self.holds_lock:
            raise RuntimeError(f"{self.folder} was opened for writing by another process, before it forked")
        segments = contents.tidied() if tidy else contents.segments
        return contents.holding(map(partial(self._stored, contents), segments))

    def commit(self, contents: Contents) -> Contents:
        template = template_draft(contents)
        contents, segments = self.written(contents, True), []
        if template.checksum != self.template.get("checksum") or not (self.folder / self.template["file"]).exists():
            self.template = self._write(template)
        for segment in contents.segments:
            assert isinstance(segment, StoredSegment)
            entry: dict[str, Any] = {"file": segment.file.path.name, "checksum": segment.file.checksum}
            if segment.removed:
                if self.removals.get(segment.file.path, (None,))[0] is not segment.removed:
                    written = self._write(removed_draft(segment.removed, contents.template.workers))
                    self.removals[segment.file.path] = segment.removed, written
                entry["removed"] = self.removals[segment.file.path][1]
            segments.append(entry)
        manifest = {"format": FORMAT, "numbered": contents.numbered, "ids": contents.id_type}
        self._replace_manifest(manifest | {"template": self.template, "segments": segments})
        return contents

    def sweep(self, *in_use: Contents) -> None:
        """Deletes the files that neither the manifest nor these contents need. What will not go, goes next time."""
        if not self.holds_lock:
            return
        with suppress(OSError, BadStore):
            stored = [each for contents in in_use for each in contents.segments if isinstance(each, StoredSegment)]
            needed = {segment.file.path.name for segment in stored}
            if (self.folder / MANIFEST).exists() or not (self.folder / DRAFT).exists():  # else none was ever there
                manifest = _read_manifest(self.folder)
                entries = [manifest["template"], *manifest["segments"]]
                needed |= {each["file"] for entry in entries for each in (entry, entry.get("removed", entry))}
            self.removals = {path: each for path, each in self.removals.items() if each[1]["file"] in needed}
            for folder in self.folder, self.folder / cache.FOLDER:
                for name in os.listdir(folder):
                    if (ours := FILE_NAME.fullmatch(name)) and ours[1] + SUFFIX not in needed:
                        with suppress(OSError):
                            (folder / name).unlink()

    def _stored(self, contents: Contents, segment: Segment) -> StoredSegment:
        if (
            isinstance(segment, StoredSegment)
            and segment.file.path.parent == self.folder
            and segment.file.path.exists()
        ):
            return segment  # a reader's may have been merged away since
        rows, workers = pruned(segment.rows), contents.template.workers
        file = TensorFile(self.folder / self._write(segment_draft(segment, rows, workers))["file"], workers)
        stored = StoredSegment(file, contents.template, contents.id_type)
        stored.removed = segment.removed
        for (method, design), built in segment.prepared.built.items() if rows is segment.rows else ():
            cache.BuildCache(file).keep(method, design, built)
        return stored

    def _write(self, draft: Draft) -> Entry:
        name = os.urandom(8).hex() + SUFFIX
        draft.write(self.folder / name)
        return {"file": name, "checksum": draft.checksum}

    def _replace_manifest(self, manifest: dict[str, Any]) -> None:
        write_file(self.folder / DRAFT, [json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1).encode()])
        _sync(self.folder)  # the new files' names, before a manifest can point to them
        for _ in range(PATIENCE):
            with suppress(PermissionError):
                os.replace(self.folder / DRAFT, self.folder / MANIFEST)
                break
            time.sleep(0.01)
        else:
            os.replace(self.folder / DRAFT, self.folder / MANIFEST)
        _sync(self.folder)


def _check_vacant(folder: Path, overwrite: bool) -> None:
    names = set(os.listdir(folder)) - {LOCK} if folder.is_dir() else {folder.name}
    if is_store(folder):
        if not overwrite:
            raise bad_value(f"{folder} is a store already: open it to add rows, or give ", Argument("overwrite", True))
    elif names and not (DRAFT in names and all(map(FILE_NAME.fullmatch, names - {DRAFT, cache.FOLDER}))):
        raise FileExistsError(errno.EEXIST, "a store needs a new or empty folder", str(folder))


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(errno.ENOENT, f"no store is there, since it has no {MANIFEST}", str(folder)) from None
    with reading(path):
        manifest: dict[str, Any] = json.loads(text)
        if whole(manifest["format"]) > FORMAT:
            raise BadStore(
                f"{folder} has format {manifest['format']}, and this version reads {FORMAT}: upgrade fastdist"
            )
        require(manifest.pop("checksum") == _checksum(manifest), "it does not match its checksum")
        return manifest


def _checksum(manifest: dict[str, Any]) -> str:
    return checksum(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode())


def _contents(folder: Path, manifest: dict[str, Any], workers: int) -> Contents:
    def mapped(entry: Entry) -> TensorFile:
        require(FILE_NAME.fullmatch(entry["file"]), f"it names the file {entry['file']!r:.80}")
        file = TensorFile(folder / entry["file"], workers)
        if file.checksum != entry["checksum"]:
            raise BadStore(f"{file.path} is damaged: it is not the file that the manifest names")
        return file

    with reading(folder / MANIFEST):
        contents, segments = read_template(mapped(manifest["template"])), []
        numbered, id_type = whole(manifest["numbered"]), manifest["ids"]
        require(id_type in (None, *get_args(IdType)), "its ids are of no known type")
        for entry in manifest["segments"]:
            segments.append(StoredSegment(mapped(entry), contents.template, id_type))
            if "removed" in entry:
                segments[-1].read_removed(mapped(entry["removed"]))
        edges = [edge for segment in segments for edge in (segment.span.start, segment.span.stop)]
        require(all(a <= b for a, b in pairwise([*edges, numbered])), "the numbers of its segments overlap")
        return contents._replace(numbered=numbered, id_type=id_type).holding(segments)


def _sync(folder: Path) -> None:
    """Puts the folder's list of names on disk. Windows has no call for that."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
