"""Failed allocations, leaks and results past 2^31 entries."""

import contextlib
import ctypes
import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd
from tests.forcing import preferred
from tests.processes import run_python
from tests.workloads import WORKLOADS, fingerprint

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc"),
]

# Makes malloc ask the system for all but the smallest blocks, so that a cap on address space reaches each of them.
NO_RESERVES = {"MALLOC_MMAP_THRESHOLD_": "4096", "MALLOC_TOP_PAD_": "0", "MALLOC_TRIM_THRESHOLD_": "0"}
NO_MEMORY = 3  # an exit code


class MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t), ("unused", ctypes.c_size_t * 2),
                ("in_heap", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))  # fmt: skip


def bytes_in_use():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    return info.mapped + info.in_heap + 16 * sys.getallocatedblocks()


@contextlib.contextmanager
def room_for(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def failures_before_success(call, answer, growth):
    """Raises the cap until the call fits, so that one allocation after another is the one to fail."""
    for failures in range(10_000):
        with contextlib.suppress(MemoryError):
            with room_for(int(4096 * (growth**failures - 1) / (growth - 1))):
                result = call()
            assert fingerprint(result) == answer
            return failures
    raise AssertionError("the call never fitted")


def fail_each_allocation(growth):
    np.setbufsize(16)  # NumPy itself, up to 2.4 at least, crashes if it cannot allocate a ufunc's buffer
    for workload in WORKLOADS:
        with workload.forced():
            calls = [(call, fingerprint(call())) for call in workload.small_calls(1500, workers=2).values()]
            gc.freeze()
            before = bytes_in_use()
            failures = sum(failures_before_success(call, answer, growth) for call, answer in calls)
            assert failures > 10, workload.name
            assert bytes_in_use() - before < 50_000, workload.name


def start_threads_under_a_cap():
    X = np.random.default_rng(0).random((300, 200))
    answer = fd.pdist(X, workers=1)
    finished = []
    for megabytes in range(5, 300, 7):
        if (child := os.fork()) == 0:
            with room_for(megabytes << 20), contextlib.suppress(MemoryError):
                os._exit(0 if (fd.pdist(X, workers=16) == answer).all() else 1)
            os._exit(NO_MEMORY)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, NO_MEMORY), megabytes
        finished.append(status == 0)
    # Sixteen threads do not fit under the lower caps, so there the call made do with fewer.
    assert any(finished[:8]), finished
    assert sum(finished) > 0.75 * len(finished), finished


def refused(call):
    with pytest.raises(ValueError, match=r"."):
        call()


def make_small_calls(count):
    u = np.arange(4.0)
    calls = [(WORKLOADS[0], lambda: fd.distance.cosine(u, u + 1, u)), (WORKLOADS[0], lambda: fd.levenshtein("ab", "é"))]
    calls += [(WORKLOADS[0], lambda: refused(lambda: fd.cdist([u], [u], w=-u)))]
    calls += [(workload, call) for workload in WORKLOADS for call in workload.small_calls(8).values()]
    used = []
    for rounds in 20, count // len(calls) + 1:
        for workload, call in calls:
            with preferred(workload.method):
                for _ in range(rounds):
                    call()
        used.append(bytes_in_use())
    assert used[1] - used[0] < 30_000, used


def test_each_failed_allocation_is_a_memory_error(slow):
    run_python(
        f"from tests.engine import test_memory; test_memory.fail_each_allocation({1.01 if slow else 1.3})",
        **NO_RESERVES,
    )


def test_threads_that_cannot_start_are_done_without():
    run_python("from tests.engine import test_memory; test_memory.start_threads_under_a_cap()")


def test_memory_stays_flat():
    run_python("from tests.engine import test_memory; test_memory.make_small_calls(100_000)")


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.name)
def test_calls_leave_nothing_for_the_cycle_collector(workload):
    with workload.forced():
        calls = workload.small_calls(300).values()
        for call in calls:  # imports make garbage
            call()
        while gc.collect():
            pass
        gc.disable()
        try:
            for call in calls:
                call()
            assert gc.collect() == 0
        finally:
            gc.enable()


def test_a_condensed_result_past_two_to_the_31(slow, rng):
    if not slow:
        pytest.skip("needs --slow")
    n, packed = 65_537, rng.integers(0, 256, (65_537, 8), np.uint8)
    D = fd.pdist(fd.Bits(packed), dtype=np.uint8)
    assert len(D) == 2_147_516_416
    for i in 0, 46_341, *range(65_270, n - 1):  # entry 2^31 is in row 65,280
        start = n * i - i * (i + 1) // 2
        assert (D[start : start + n - i - 1] == np.unpackbits(packed[i] ^ packed[i + 1 :], axis=1).sum(axis=1)).all()
