"""Times a peer where no other library can slow it."""

import multiprocessing
import os
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fastdist._native.simd.cpu import LEVELS

from .cases import Peer

with suppress(ImportError):
    import sklearn.neighbors  # noqa: F401  (once here, and not in each child)

SECONDS_EACH = 0.25
LONG_SECONDS = 1.5  # a call that takes longer is timed only once
SETTLE_SECONDS = 0.1  # a library's idle threads spin for a while, and would slow the next one


def schedule(run: Callable[[], Any]) -> tuple[int, int]:
    """Calls in a round and rounds, so that a round is long enough to time and all fit SECONDS_EACH."""
    once = timeit.timeit(run, number=1)
    if once < 1e-3:
        once = timeit.timeit(run, number=10) / 10
    calls = max(int(1e-3 / once), 1)
    return calls, int(np.clip(SECONDS_EACH / (once * calls), 2, 40))


def _timed(peer: Peer, answer: Any, threads: int | None, tiny: bool) -> tuple[float | None, bool]:
    if peer.name.startswith("Faiss") and LEVELS["avx2"] and not tiny:
        # Its own OpenBLAS takes a CPU that it does not know for a Pentium 4, and is then four times slower.
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if LEVELS["avx512"] else "Haswell"
    try:
        run = peer.prepare()
    except ImportError:
        return None, True
    with threadpool_limits(threads):
        time.sleep(0 if tiny else SETTLE_SECONDS)
        start = time.perf_counter()
        theirs = run()
        seconds = time.perf_counter() - start
        if seconds < LONG_SECONDS and not tiny:
            calls, rounds = schedule(run)
            seconds = min(timeit.repeat(run, number=calls, repeat=rounds)) / calls
    return seconds / peer.share, peer.agrees is None or bool(peer.agrees(answer, theirs))


def time_peer(peer: Peer, answer: Any, threads: int | None, tiny: bool) -> tuple[float | None, bool]:
    """The best time for the whole job, or None if the peer is missing, and whether it agrees with our answer.

    It runs in a forked child: merely loading Faiss beside scikit-learn makes that up to four times slower.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(_timed(peer, answer, threads, tiny)))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.join()
