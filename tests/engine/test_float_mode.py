"""Answers do not depend on how the calling thread rounds, or on whether it flushes subnormal numbers to zero."""

import platform
from contextlib import contextmanager

import numpy as np
import pytest
from scipy.sparse import csr_array

import fastdist as fd
from fastdist._native.simd.cpu import swap_float_mode
from tests.processes import run_python
from tests.workloads import fingerprint

X86 = platform.machine().lower() in ("x86_64", "amd64")
FLUSHING, UPWARD = (0x8040, 0x4000) if X86 else (1 << 24, 1 << 22)


@contextmanager
def float_mode(mode):
    before = swap_float_mode(mode)
    try:
        yield
    finally:
        assert swap_float_mode(before) == mode, "the caller's mode was not given back"


def tiny_rows():
    rows = np.random.default_rng(0).random((300, 40)).astype(np.float32)
    rows[::2, ::3] = 1e-42
    return rows


ROWS, SPARSE = tiny_rows(), csr_array(tiny_rows())
CALLS = {
    "cdist": lambda: fd.cdist(ROWS, ROWS, "kl", workers=3),
    "small cdist": lambda: fd.cdist(ROWS[:2], ROWS[:3], "canberra"),
    "pdist": lambda: fd.pdist(ROWS, "jaccard"),
    "paired": lambda: fd.paired(ROWS, ROWS[::-1], "kl"),
    "similarity": lambda: fd.similarity(SPARSE, metric="jaccard"),
    "two vectors": lambda: fd.distance.canberra(ROWS[0], ROWS[2]),
    "topk": lambda: fd.topk(ROWS, k=3, metric="kl"),
    "pairs": lambda: fd.pairs(SPARSE, metric="hamming", min_similarity=0.25),
    "dedup": lambda: fd.dedup(ROWS, max_distance=1.7),
    "index": lambda: fd.Index(SPARSE, "cosine").topk(SPARSE, k=2),
    "bits": lambda: fd.Bits.from_bool(ROWS).packed,
    "sets": lambda: fd.Sets.from_sparse(SPARSE).sizes,
    "entropy": lambda: fd.entropy(ROWS[0]),
    "model": lambda: fd.Mahalanobis().fit(ROWS).distance(ROWS),
}


@pytest.mark.parametrize("mode", [FLUSHING, UPWARD])
@pytest.mark.parametrize("name", CALLS)
def test_the_callers_mode(name, mode):
    expected = fingerprint(CALLS[name]())
    with float_mode(mode):
        found = CALLS[name]()
    assert fingerprint(found) == expected


@pytest.mark.native
def test_threads_that_started_while_flushing():
    run_python("""
import numpy as np, fastdist as fd
from tests.engine.test_float_mode import FLUSHING, ROWS, float_mode
with float_mode(FLUSHING):
    assert (ROWS == 0).any()
    fd.pdist(ROWS, workers=4)
for _ in range(20):
    assert (fd.cdist(ROWS, ROWS, "kl", workers=4) == fd.cdist(ROWS, ROWS, "kl", workers=1)).all()
""")
