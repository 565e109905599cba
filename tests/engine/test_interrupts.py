"""Ctrl-C gets through within 0.2 s at any moment of a long call, and the library works afterwards."""

import signal
import time
from functools import partial

import numpy as np
import pytest

import fastdist as fd
from tests.workloads import WORKLOADS, strings

pytestmark = [pytest.mark.native, pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")]

PROMISE = 0.2


def longest_silence(call, seconds):
    """A busy machine only ever adds to a wait, so a long one counts if it comes every time."""
    for _attempt in range(5):
        if (wait := silence_of_one_run(call, seconds)) < PROMISE:
            break
    return wait


def silence_of_one_run(call, seconds):
    """Repeats the call under a stream of signals, interrupts it, and gives the longest wait for a handler to run."""
    moments, interrupted = [], False

    def note():
        moments.append((time.perf_counter(), time.process_time()))

    def handle(*_):
        nonlocal interrupted
        note()
        if not interrupted and moments[-1][0] > moments[0][0] + seconds:
            interrupted = True
            raise KeyboardInterrupt

    note()
    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        while not interrupted:
            call()
        pytest.fail("the interrupt was swallowed")
    except KeyboardInterrupt:
        note()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return np.diff(moments, axis=0).min(axis=1).max()  # time in which the process had no core does not count


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.name)
def test_bulk_calls(workload, slow, rng):
    before = workload.answers(200)
    X, Y = workload.rows(rng, 1_000_000 if slow else 100_000), workload.rows(rng, 15_000)
    calls = workload.calls(X, Y, workers=2)
    calls["cdist"] = partial(fd.cdist, Y, Y, workload.metric, workers=2)
    with workload.forced():
        waits = {
            name: longest_silence(calls[name], 2 if slow else 0.1) for name in (calls if slow else ["topk", "dedup"])
        }
    assert {name: wait for name, wait in waits.items() if wait > PROMISE} == {}
    assert workload.answers(200) == before


def rings(rng):
    """Every point of one ring is about as far from the other, so no point can be skipped."""
    angles = rng.random((2, 200_000)) * 2 * np.pi
    points = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    return points[0], 2 * points[1]


def everywhere(value, *shape):
    return np.broadcast_to(value, shape)


OTHER_CALLS = {
    "wide rows": lambda rng: partial(fd.pdist, everywhere(rng.random(200_000), 1000, 200_000), "canberra"),
    "wide codes": lambda rng: partial(fd.pdist, fd.Bits(np.ones((2000, 100_000), np.uint8))),
    "many neighbours": lambda rng: partial(fd.topk, rng.random((3, 2)), rng.random((2_000_000, 2)), k=2_000_000),
    "many pairs": lambda rng: partial(fd.pairs, rng.random((6000, 2)), max_distance=2),
    "default variances": lambda rng: partial(fd.topk, everywhere(rng.random(400), 10**6, 400), k=1, metric="se"),
    "mahalanobis": lambda rng: partial(fd.pdist, rng.random((5000, 800)), "mahalanobis", VI=np.eye(800)),
    "long strings": lambda rng: partial(fd.levenshtein, *strings(300_000, rng, 2)),
    "many long strings": lambda rng: partial(fd.pdist, strings(100_000, rng, 40)),
    "hausdorff": lambda rng: partial(fd.distance.directed_hausdorff, *rings(rng)),
    "squareform": lambda rng: partial(fd.squareform, np.zeros(30_000 * 29_999 // 2, np.uint8)),
    "from_texts": lambda rng: partial(fd.Sets.from_texts, strings(1000, rng, 10) * 5000, 8, "character"),
    "from_iterables": lambda rng: partial(fd.Sets.from_iterables, [strings(5, rng, 1000)] * 30_000),
}


@pytest.mark.parametrize("name", OTHER_CALLS)
def test_other_calls(name, slow, rng):
    assert longest_silence(OTHER_CALLS[name](rng), 2 if slow else 0.1) < PROMISE
    assert fd.pdist([[0, 0], [3, 4]]) == 5
