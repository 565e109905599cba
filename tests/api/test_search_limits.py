"""Searches when memory runs short, when they are interrupted, and when threads share an Index."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._api import search as _search
from fastdist._native.engine.core import Request
from fastdist._native.sinks.pairs import Pairs
from fastdist._plan.planner import Plan
from tests import oracle
from tests.forcing import force

METHODS = ["scan", "multi_index", "folding"]


def alike(rng, count):
    """Codes of 256 bits with at most four set, so all within 8 of one another, and nearly all distinct."""
    rows = np.zeros((count, 256), bool)
    rows[np.arange(count), rng.integers(0, 256, (4, count))] = True
    return fd.Bits.from_bool(rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("workers", [1, 3])
def test_pairs_stop_early_with_the_count_so_far(method, workers, rng, monkeypatch):
    force(method)
    monkeypatch.setattr(_search, "free_memory", lambda: 50_000 * _search.BYTES_PER_PAIR)
    codes = alike(rng, 30_000)
    for search in fd.pairs, fd.Index(codes).pairs:
        with pytest.raises(MemoryError, match=r"stopped after .* use dedup or topk") as caught:
            search(codes, max_distance=8, workers=workers)
        assert 50_000 <= int(re.search(r"[\d,]+", str(caught.value))[0].replace(",", "")) < 70_000
    assert len(fd.pairs(codes[:3000], max_distance=0)) < 100


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize("rows", [3000, 30_000], ids=["while ordering", "while collecting"])
@pytest.mark.native
def test_pairs_under_a_real_limit(rows):
    script = f"""
import resource, numpy as np, fastdist as fd
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 120_000_000, -1))
codes = fd.Bits(np.zeros(({rows}, 8), np.uint8))
try:
    fd.pairs(codes, max_distance=1, workers=1)
except MemoryError as error:
    print(error, fd.dedup(codes, max_distance=1, workers=1).keep.sum())
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert re.fullmatch(r"stopped after \d,\d{3},\d{3} pairs, .* dedup or topk, .* 1\n", output)


@pytest.mark.parametrize(("n", "m", "share"), [(1, 90_000, 0.5), (700, 700, 0.3), (40_000, 3, 0.4), (300, 300, 0.001)])
@pytest.mark.parametrize("one_row", [False, True])
def test_pairs_are_ordered_however_they_are_spread(n, m, share, one_row, rng):
    D = rng.random((n, m))
    if one_row:
        D[np.arange(n) != n // 2] += 0.99 * share
    sink = Pairs(n, n * m, m)
    request = Request(sink, share)
    for i in rng.permutation(n):
        request.offer_row(i, m // 2, D[i, m // 2 :])
        request.offer_row(i, 0, D[i, : m // 2])
    assert_array_equal(sink.result(3), [*np.nonzero(share >= D), D[share >= D]])


def test_greedy_dedup_compares_rows_all_alike_with_the_kept_row_only(rng, monkeypatch):
    offered, run = [], Plan.run

    def counting(plan, progress):
        offered.append(len(plan.comparison.x) * len(plan.comparison.y))
        run(plan, progress)

    monkeypatch.setattr(Plan, "run", counting)
    assert not fd.dedup(alike(rng, 100_000), max_distance=8).representative.any()
    assert sum(offered) < 2_000_000  # one small batch among itself, and the rest against one row


@pytest.mark.skipif(sys.platform == "win32", reason="needs os.kill to raise a signal")
@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_ends_a_long_search(method, rng):
    force(method)
    codes = fd.Bits(rng.integers(0, 256, (1_000_000, 16), np.uint8))
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        fd.pairs(codes, max_distance=30, workers=2)
    assert time.process_time() - start < 5  # the whole search takes minutes


@pytest.mark.parametrize("method", METHODS)
def test_threads_query_an_index_while_it_grows(method, rng):
    force(method)
    source = np.bitwise_and.reduce(rng.integers(0, 256, (4, 6000, 9), np.uint8))
    queries = fd.Bits(source[:8].copy())
    D = np.unpackbits(source[:8, None] ^ source, axis=2).sum(2)
    index = fd.Index(fd.Bits(source[:4000]))

    def grow():
        for start in range(4000, 6000, 50):
            index.add(fd.Bits(source[start : start + 50]))

    def query(radius):
        for _ in range(15):
            found = index.pairs(queries, max_distance=radius)
            assert found.shape[1] % 50 == 0
            assert_array_equal([found.i, found.j], oracle.pairs(D[:, : found.shape[1]] <= radius))

    with ThreadPoolExecutor(5) as pool:
        for job in [pool.submit(grow), *(pool.submit(query, radius) for radius in (1, 3, 5, 3))]:
            job.result()
    source[:] = 0
    assert_array_equal(index.topk(queries, k=5, max_distance=4), oracle.topk(np.where(D <= 4, D, np.nan), 5))


def test_threads_add_to_an_index_without_losing_rows():
    index = fd.Index(fd.Bits.from_ints([0]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: index.add(fd.Bits.from_ints([value])), range(1, 400)))
    assert sorted(index.pairs(fd.Bits.from_ints(range(400)), max_distance=0).j) == list(range(400))


def test_adding_rows_neither_copies_nor_prepares_the_rest_again(rng):
    codes = fd.Bits(rng.integers(0, 256, (400_000, 8), np.uint8))
    index = fd.Index(codes)
    index.pairs(codes[:20], max_distance=3)
    tracemalloc.start()
    try:
        for row in range(100):
            index.add(codes[row])
        found = index.pairs(codes[:20], max_distance=3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.j.tolist() == [j for row in range(20) for j in (row, len(codes) + row)]
    assert peak < codes.packed.nbytes / 10
