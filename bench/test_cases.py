"""Runs each case: ours and its peers in turn, on equal threads, checking that the answers agree."""

import time
import zlib

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastdist as fd

from .cases import Draw
from .machine import least_seconds, with_peak
from .timing import LONG_SECONDS, SETTLE_SECONDS, schedule, time_peer

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_case(case, benchmark, pytestconfig):
    options = pytestconfig.option
    threads = options.threads or fd.info()["threads"]
    draw = Draw(
        np.random.default_rng([options.seed, zlib.crc32(case.name.encode())]), threads, options.tiny, options.seed != 0
    )
    contest = case.build(draw, **case.arguments)

    with threadpool_limits(options.threads or None):
        # Measuring the limits first also warms up the machine for the first case.
        least = None if options.tiny else least_seconds(contest.work, threads)
        time.sleep(0 if options.tiny else SETTLE_SECONDS)
        start = time.perf_counter()
        if options.tiny:
            answer, peak = contest.ours(), None
        else:
            answer, peak = with_peak(contest.ours)
        calls, rounds = (1, 1) if options.tiny or time.perf_counter() - start > LONG_SECONDS else schedule(contest.ours)
        benchmark.group = case.family
        benchmark.pedantic(contest.ours, iterations=calls, rounds=rounds)

    peers = []
    for peer in contest.peers:
        seconds, agrees = time_peer(peer, answer, options.threads or None, options.tiny)
        assert agrees, f"{peer.name} gives another answer"
        same_job = peer.agrees is not None and peer.rival
        peers.append({"name": peer.name, "same_job": same_job, "target": peer.target, "seconds": seconds})

    benchmark.extra_info.update(
        family=case.family,
        case=case.name,
        isa=fd.info()["isa_usable"][0],
        threads=threads,
        peers=peers,
        error=None if contest.error is None else float(contest.error(answer)),
        peak_bytes=peak,
        most_bytes=contest.most_bytes,
        least_seconds=least,
    )
