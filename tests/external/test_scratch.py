"""Budgets, kills and scratch folders."""

import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import fastdist as fd

pytest.importorskip("pyarrow")

from fastdist._base.progress import Bar
from fastdist._external import budget, scratch
from tests.external.data import assert_same, in_memory, on_disk, room, values
from tests.processes import ENVIRONMENT, PATIENCE, run_python

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
ROOM, LIMIT = 150_000, {"min_similarity": 0.7}

# It waits to be killed while it writes the file whose name starts with `last`.
DOOMED = """
import sys, time
import fastdist as fd
from fastdist._external import budget, scratch

folder, last = sys.argv[1:]
write = scratch.Scratch.write

def halting(name, arrays):
    yield from arrays
    if name.startswith(last):
        print(flush=True)
        time.sleep(300)

scratch.Scratch.write = lambda self, name, arrays: write(self, name, halting(name, arrays))
budget.budget = lambda *_: budget.Budget(150_000, 2)
fd.dedup(fd.Dataset(folder + "/x", "value", kind="texts", shingle=2), min_similarity=0.7, scratch=folder + "/scratch")
"""


@pytest.fixture
def texts(tmp_path):
    rows = values("texts", 300)
    return on_disk("texts", rows, tmp_path / "x"), fd.dedup(in_memory("texts", rows), **LIMIT)


@pytest.fixture
def written():
    names, write = [], scratch.Scratch.write

    def recorded(self, name, arrays):
        write(self, name, arrays)
        names.append(name)

    with mock.patch.object(scratch.Scratch, "write", recorded):
        yield names


def interrupted(call, last):
    """Runs the call until it writes the file whose name starts with `last`."""
    write = scratch.Scratch.write

    def failing(self, name, arrays):
        if name.startswith(last) and name != f"{last}0":
            raise KeyboardInterrupt
        write(self, name, arrays)

    with mock.patch.object(scratch.Scratch, "write", failing), pytest.raises(KeyboardInterrupt):
        call()


def finished(place):
    (folder,) = place.iterdir()
    return {path.name for path in folder.iterdir() if path.suffix != ".draft"} - {"lock"}


@pytest.mark.parametrize("last", ["x-8", "sieve-0-prefixes-5", "settled-1"])
def test_a_killed_run_resumes(last, texts, tmp_path, written):
    data, expected = texts
    command = [sys.executable, "-c", DOOMED, str(tmp_path), last]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
        finally:
            process.kill()
    before = finished(tmp_path / "scratch")
    with room(ROOM), mock.patch.object(data, "_batches", wraps=data._batches) as read:
        assert_same(fd.dedup(data, scratch=tmp_path / "scratch", **LIMIT), expected)
    assert "x-7" in before
    assert all(name == "x" or "shard" in name for name in before & set(written))
    assert {call.args[0] for call in read.call_args_list} == ({1, 2} if last == "x-8" else set())
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    ("kind", "last", "options"),
    [
        ("bits", "sieve-0-2-marks-", {"max_distance": 2}),
        ("texts", "ordered-", {"priority": np.arange(3000) % 9, **LIMIT}),
        ("texts", "counts-", {"priority": "neighbours", **LIMIT}),
        ("texts", "group-", {"method": "components", **LIMIT}),
        ("texts", "matched-", {"against": in_memory("texts", values("texts", 20)), "within": False, **LIMIT}),
        ("vectors", "nearest-", {"k": 2}),
    ],
)
def test_every_search_resumes_after_ctrl_c(kind, last, options, tmp_path, written):
    rows, search = values(kind, 3000), fd.topk if "k" in options else fd.dedup
    data = on_disk(kind, rows, tmp_path / "x")
    with room(ROOM * (15 if kind == "texts" else 1)):
        interrupted(lambda: search(data, scratch=tmp_path / "scratch", **options), last)
        before = set(written)
        written.clear()
        assert_same(search(data, scratch=tmp_path / "scratch", **options), search(in_memory(kind, rows), **options))
    assert len(before) > 1
    assert all(name == "x" or "shard" in name for name in before & set(written))


@pytest.mark.parametrize("change", ["rows", "priority", "against", "memory", "cut short"])
def test_changes_are_noticed(change, tmp_path, written):
    rows, size = values("texts", 300), ROOM
    options = {"priority": np.arange(300), "against": in_memory("texts", rows[:9]), **LIMIT}
    data = on_disk("texts", rows, tmp_path / "x")
    with room(size):
        interrupted(lambda: fd.dedup(data, scratch=tmp_path / "scratch", **options), "settled-")
    if change == "rows":
        data = on_disk("texts", rows := values("texts", 300, 1), tmp_path / "x")
    elif change == "memory":
        size //= 2
    elif change == "cut short":
        os.truncate(next(tmp_path.glob("scratch/*/x-0")), 100)
    else:
        options[change] = options[change][::-1]
    written.clear()
    with room(size):
        assert_same(
            fd.dedup(data, scratch=tmp_path / "scratch", **options), fd.dedup(in_memory("texts", rows), **options)
        )
    assert "x-0" in written
    assert not list((tmp_path / "scratch").iterdir())


def test_two_runs_at_once_have_private_folders(texts, tmp_path):
    place = tmp_path / "scratch"
    with room(ROOM), ThreadPoolExecutor(2) as pool:
        first, second = (fd.iter_pairs(texts[0], scratch=place, **LIMIT) for _ in range(2))
        assert_same(next(first), next(second))
        assert len(folders := list(place.iterdir())) == 2
        assert os.name != "posix" or {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}
        rest = list(second)
        for one, other in zip(first, rest, strict=True):
            assert_same(one, other)
        for found in pool.map(lambda _: fd.dedup(texts[0], scratch=place, **LIMIT), range(2), timeout=PATIENCE):
            assert_same(found, texts[1])
        abandoned = fd.iter_pairs(texts[0], scratch=place, **LIMIT)
        next(abandoned)
        del abandoned
    assert not list(place.iterdir())


@posix
def test_folders_that_are_not_private_are_left_alone_and_old_ones_go(tmp_path):
    (tmp_path / "elsewhere").mkdir(0o700)
    (tmp_path / f"{scratch.PREFIX}key-0").symlink_to(tmp_path / "elsewhere")
    (tmp_path / f"{scratch.PREFIX}key-1").mkdir()
    (tmp_path / f"{scratch.PREFIX}key-1").chmod(0o777)
    (tmp_path / f"{scratch.PREFIX}recent-0").mkdir(0o700)
    before = set(tmp_path.iterdir())
    (tmp_path / f"{scratch.PREFIX}old-0").mkdir(0o700)
    os.utime(tmp_path / f"{scratch.PREFIX}old-0", (0, 0))
    with scratch.opened(tmp_path, "key") as opened:
        assert opened.folder.name.endswith("key-2")
    assert set(tmp_path.rglob("*")) == before


@posix
def test_a_full_disk(texts, tmp_path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    with room(ROOM), pytest.raises(OSError, match="too full for the scratch files") as error:  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            fd.dedup(texts[0], scratch=tmp_path / "scratch", **LIMIT)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.filename == str(tmp_path / "scratch")
    assert not list((tmp_path / "scratch").iterdir())


def test_what_fits_needs_no_scratch(texts, tmp_path):
    assert_same(fd.dedup(texts[0], scratch=tmp_path / "scratch", **LIMIT), texts[1])
    assert not (tmp_path / "scratch").exists()


@pytest.mark.parametrize(
    ("memory", "size"), [("2GB", 2e9), ("1.5 GiB", 1.5 * 2**30), ("500m", 5e8), (3e9, 3e9), (np.int64(77), 77)]
)
def test_sizes(memory, size):
    assert budget.in_bytes(memory) == size


def test_bad_arguments_are_refused_at_once(texts, tmp_path):
    data = texts[0]
    for memory in "lots", "-2GB", -1, float("nan"), "2 GB GB":
        with pytest.raises(ValueError, match="memory must be a size such as 2GB"):
            fd.iter_pairs(data, memory=memory, **LIMIT)
    with pytest.raises(TypeError, match="memory must be a number of bytes"):
        fd.dedup(data, memory=True, **LIMIT)
    with pytest.raises(ValueError, match=r"memory is 20 MB, .* give at least \d+MB"):
        fd.iter_pairs(data, memory="20MB", **LIMIT)
    with pytest.raises(ValueError, match="scratch must be a folder"):
        fd.topk(data, k=1, scratch=data.files[0])
    with pytest.raises(ValueError, match="k must be at least 1"):
        fd.topk(data, k=0)
    with pytest.raises(TypeError, match="cannot compare sets with vectors"):
        fd.pairs(data, [[1.0]], **LIMIT)
    with pytest.raises(TypeError, match="a function as the metric takes sets in memory"):
        fd.topk(data, k=1, metric=lambda a, b: 0)
    with pytest.raises(TypeError, match="loaded whole: leave out memory"):
        fd.dedup(data, against=fd.Index(in_memory("texts", ["a b"])), memory="1GB", **LIMIT)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_resident_memory_stays_within_the_budget(tmp_path):
    codes = np.random.default_rng(0).integers(256, size=(4_000_000, 8), dtype=np.uint8)
    codes[::4] = codes[0]
    np.save(tmp_path / "codes.npy", codes)
    kept, excess = run_python(f"""
import fastdist as fd
from fastdist._external.budget import resident_memory
data = fd.Dataset({str(tmp_path / "codes.npy")!r}, kind="bits")
memory = resident_memory() + 120 * 10**6
found = fd.dedup(data, max_distance=1, memory=memory, scratch={str(tmp_path / "scratch")!r})
peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(found.keep.sum(), peak - memory - 17 * len(data))
""")
    assert int(kept) == 3_000_001
    assert int(excess) < 0


def test_numbers_for_each_row_count_against_the_budget():
    X = np.arange(3000.0)[:, None]
    with room(50_000):
        with pytest.raises(MemoryError, match="ordering 3,000 rows by their neighbours needs more memory"):
            fd.dedup(X, max_distance=1, priority="neighbours", memory="1GB")
        with pytest.raises(MemoryError, match="each of 3,000 reference rows needs more memory"):
            fd.dedup(X[:5], against=X, max_distance=1, method="components", memory="1GB")


@pytest.mark.parametrize("size", [ROOM, 10**9])
def test_progress_only_rises(size, texts, tmp_path):
    shares = []
    with room(size), mock.patch.object(Bar, "_update", lambda _, share: shares.append(share)):
        fd.dedup(texts[0], scratch=tmp_path / "scratch", progress=True, **LIMIT)
    assert len(set(shares)) > 2
    assert 0 <= shares[0] <= max(shares) <= 1
    assert np.diff(shares).min() > -1e-9
