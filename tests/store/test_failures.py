"""A writer that is killed, or whose disk fills, loses nothing that it acknowledged and leaves no batch in part."""

import builtins
import errno
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastdist as fd
from fastdist._store import folder, tensors
from tests.processes import ENVIRONMENT, run_python


def rows(start, end):
    return np.arange(start, end)[:, None] * [1.0, 2.0], [f"id {number}" for number in range(start, end)]


CHANGES = {
    "add": lambda index: index.add(*rows(110, 111)),
    "add and merge": lambda index: index.add(*rows(110, 150)),
    "remove": lambda index: index.remove([4, 105]),
    "remove and compact": lambda index: index.remove(slice(5, 60)),
}


@pytest.fixture
def store(tmp_path):
    Y, ids = rows(0, 100)
    fd.Index(Y, ids=ids).save(tmp_path / "store")
    with fd.Index.open(tmp_path / "store", writable=True) as index:
        index.add(*rows(100, 110))
        index.remove([3])
    return tmp_path / "store"


def state(index):
    return len(index), index.numbers.tolist(), index.rows().tolist(), list(index.ids)


def files_named(path):
    manifest = json.loads((path / "manifest.json").read_text())
    entries = [manifest["template"], *manifest["segments"]]
    return {each["file"] for entry in entries for each in (entry, entry.get("removed", entry))}


def files_held(path):
    return {each.name for each in path.glob("*.safetensors")}


@contextmanager
def at_each_step(step):
    """Calls `step` before everything that changes the disk, and halfway through each write."""

    class Halting(io.FileIO):
        def write(self, data):
            super().write(data[: len(data) // 2])
            step()
            super().write(data[len(data) // 2 :])

    def preceded(call):
        return lambda *args, **kwargs: (step(), call(*args, **kwargs))[1]

    def opened(path, mode):
        return preceded(Halting)(path, "w") if mode == "wb" else builtins.open(path, mode)

    with ExitStack() as stack:
        for owner, name in (os, "fsync"), (os, "replace"), (Path, "unlink"):
            stack.enter_context(mock.patch.object(owner, name, preceded(getattr(owner, name))))
        stack.enter_context(mock.patch.object(tensors, "open", opened, create=True))
        yield


def snapshots(path, action):
    """Copies of the folder as a kill at each step would leave it."""
    copies = []

    def step():
        copies.append(shutil.copytree(path, path.with_name(f"step {len(copies)}"), ignore=lambda *_: ["lock"]))

    with at_each_step(step):
        action()
    return copies


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_at_any_step(change, store):
    with fd.Index.open(store, writable=True) as index:
        before, copies, after = state(index), snapshots(store, lambda: CHANGES[change](index)), state(index)
    outcomes = []
    for copy in [*copies, store]:
        with fd.Index.open(copy, writable=True) as index:
            outcomes.append([before, after].index(state(index)))
            assert files_held(copy) == files_named(copy)
            if not outcomes[-1]:
                CHANGES[change](index)
        assert state(fd.Index.open(copy)) == after
    assert outcomes == sorted(outcomes)
    assert (outcomes[0], outcomes[-1]) == (0, 1)


def test_a_first_save_that_was_killed_can_be_repeated(tmp_path):
    index = fd.Index([[1]], ids=[7])
    for copy in snapshots(tmp_path / "store", lambda: index.save(tmp_path / "store")):
        if not (copy / "manifest.json").exists():
            index.save(copy)
        assert state(fd.Index.open(copy)) == state(index)
        assert files_held(copy) == files_named(copy)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("change", CHANGES)
def test_a_failure_at_any_step(change, error, store):
    before = state(fd.Index.open(store))
    with fd.Index.open(shutil.copytree(store, store.with_name("done")), writable=True) as index:
        CHANGES[change](index)
        after = state(index)
    for failing in count():
        steps, raised = count(), False

        def step(steps=steps, failing=failing):
            if next(steps) == failing:
                raise error.with_traceback(None)

        with fd.Index.open(path := shutil.copytree(store, store.with_name(str(failing))), writable=True) as index:
            try:
                with at_each_step(step):
                    CHANGES[change](index)
            except type(error):
                raised = True
            for view in index, fd.Index.open(path):
                assert state(view) == after or (raised and state(view) == before)
            if state(index) == before:
                CHANGES[change](index)
        assert state(fd.Index.open(path)) == after
        if next(steps) <= failing:
            break
    assert failing > 8


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot flush a folder")
@pytest.mark.parametrize("change", CHANGES)
def test_all_is_flushed_before_the_manifest_names_it(change, store, monkeypatch):
    old, events, replace = files_held(store), [], os.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("replace"), replace(*paths)))
    with fd.Index.open(store, writable=True) as index:
        CHANGES[change](index)
    assert events[-3:] == [store.stat().st_ino, "replace", store.stat().st_ino]
    assert {(store / name).stat().st_ino for name in files_held(store) - old | {"manifest.json"}} <= set(events[:-3])


def test_a_reader_keeps_its_view(store):
    reader, expected = fd.Index.open(store), state(fd.Index.open(store))
    with fd.Index.open(store, writable=True) as index:
        index.add(*rows(110, 300))
        index.remove(slice(None))
    assert state(reader) == expected
    reader.save(store, overwrite=True)
    assert state(fd.Index.open(store)) == expected


def test_a_reader_that_a_merge_overtakes_starts_again(store, monkeypatch):
    def overtaken(*args):
        monkeypatch.undo()
        index.add(*rows(110, 300))
        return folder.TensorFile(*args)

    with fd.Index.open(store, writable=True) as index:
        monkeypatch.setattr(folder, "TensorFile", overtaken)
        assert len(fd.Index.open(store)) == 300


def test_files_that_are_in_use_go_later(store, monkeypatch):
    """As on Windows, while a reader has them open."""
    refusals, replace = [PermissionError] * 2, os.replace

    def reluctant(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", reluctant)
    with fd.Index.open(store, writable=True) as index:
        with mock.patch.object(Path, "unlink", side_effect=PermissionError):
            index.add(*rows(110, 300))
        assert files_held(store) > files_named(store)
    assert files_held(store) == files_named(store)
    assert len(fd.Index.open(store)) == 300


@pytest.mark.native
@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_write_that_the_system_cuts_short(store):
    before, names = state(fd.Index.open(store)), files_held(store)
    source = f"""
import resource, fastdist as fd
with fd.Index.open({str(store)!r}, writable=True) as index:
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    try:
        index.add([[1, 2]] * 1000, ["new"] * 1000)
    except OSError as error:
        print(error.errno, error.filename.endswith(".safetensors"), len(index))
"""
    assert run_python(source) == [str(errno.EFBIG), "True", "110"]
    assert (state(fd.Index.open(store)), files_held(store)) == (before, names)


WRITER = """
import sys, fastdist as fd
index = fd.Index.open(sys.argv[1], writable=True)
while True:
    index.add([[len(index), 0]] * 7, ["new"] * 7)
    print(len(index), flush=True)
"""


@pytest.mark.native
def test_the_lock_dies_with_its_process(store):
    command = [sys.executable, "-c", WRITER, store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as writer:
        try:
            for _ in range(20):
                acknowledged, reader = int(writer.stdout.readline()), fd.Index.open(store)
                assert len(reader) >= acknowledged
                assert len(reader.rows()) + 1 == len(reader) == 110 + 7 * (len(reader.ids.find(["new"])) // 7)
            with pytest.raises(BlockingIOError, match="another writer"):
                fd.Index.open(store, writable=True)
        finally:
            writer.kill()
        with suppress(IndexError):
            acknowledged = int(writer.stdout.read().split()[-1])
    with fd.Index.open(store, writable=True) as index:
        assert len(index) in (acknowledged, acknowledged + 7)
        for second in lambda: fd.Index.open(store, writable=True), lambda: fd.Index([[1]]).save(store, overwrite=True):
            with pytest.raises(BlockingIOError, match="another writer"):
                second()
