"""Runs each case: ours and its peers in turn, on equal threads, checking that the answers agree."""

import time
import timeit
import zlib

import numpy as np
from threadpoolctl import threadpool_limits

import fastdist as fd

from .cases import Draw
from .machine import least_seconds, with_peak

SECONDS_EACH = 0.25
SETTLE_SECONDS = 0.1  # a library's idle threads spin for a while, and would slow the next one


def schedule(run):
    """Calls in a round and rounds, so that a round is long enough to time and all fit SECONDS_EACH."""
    once = timeit.timeit(run, number=1)
    if once < 1e-3:
        once = timeit.timeit(run, number=10) / 10
    calls = max(int(1e-3 / once), 1)
    return calls, int(np.clip(SECONDS_EACH / (once * calls), 2, 40))


def timed(run, tiny):
    """The answer, and the best time of a call. A call that takes seconds is made only once."""
    start = time.perf_counter()
    answer = run()
    first = time.perf_counter() - start
    if tiny or first > 1.5:
        return answer, first
    calls, rounds = schedule(run)
    return answer, min(timeit.repeat(run, number=calls, repeat=rounds)) / calls


def test_case(case, benchmark, pytestconfig):
    options = pytestconfig.option
    threads = options.threads or fd.info()["threads"]
    draw = Draw(
        np.random.default_rng([options.seed, zlib.crc32(case.name.encode())]), threads, options.tiny, options.seed != 0
    )
    contest = case.build(draw, **case.arguments)
    settle = 0 if options.tiny else SETTLE_SECONDS

    with threadpool_limits(options.threads or None):
        time.sleep(settle)
        start = time.perf_counter()
        if options.tiny:
            answer, peak = contest.ours(), None
        else:
            answer, peak = with_peak(contest.ours)
        calls, rounds = (1, 1) if options.tiny or time.perf_counter() - start > 1.5 else schedule(contest.ours)
        benchmark.group = case.family
        benchmark.pedantic(contest.ours, iterations=calls, rounds=rounds)

    peers = []
    for peer in contest.peers:
        record = {"name": peer.name, "same_job": peer.agrees is not None, "target": peer.target, "seconds": None}
        peers.append(record)
        try:
            run = peer.prepare()
        except ImportError:
            continue
        with threadpool_limits(options.threads or None):  # anew, for libraries that `prepare` has loaded
            time.sleep(settle)
            theirs, seconds = timed(run, options.tiny)
        record["seconds"] = seconds / peer.share
        assert peer.agrees is None or peer.agrees(answer, theirs), f"{peer.name} gives another answer"

    benchmark.extra_info.update(
        family=case.family,
        case=case.name,
        isa=fd.info()["isa_usable"][0],
        threads=threads,
        peers=peers,
        error=None if contest.error is None else float(contest.error(answer)),
        peak_bytes=peak,
        most_bytes=contest.most_bytes,
        least_seconds=least_seconds(contest.work, threads)
        if any(vars(contest.work).values()) and not options.tiny
        else None,
    )
