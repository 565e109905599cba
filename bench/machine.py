"""This machine's limits, and a call's peak memory."""

import ctypes
import gc
import re
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import fastdist as fd

from .cases import Work


def _rate(amount: float, run: Callable[[], Any]) -> float:
    """The best of many tries, as memory that the machine has not used for a while is slow at first."""
    return amount / min(timeit.repeat(run, number=1, repeat=25))


@cache
def rates(threads: int) -> Work:
    """Each kind of work per second: NumPy's matrix product, our popcount tile with nothing to report, and NumPy
    reading an array and filling a new one."""
    rng = np.random.default_rng(0)
    square, codes = rng.random((1536, 1536)), fd.Bits(rng.integers(0, 256, (2048, 512), np.uint8))
    values = np.ones(2**25)
    with ThreadPoolExecutor(threads) as pool:

        def in_parts(action: Callable[[Any], Any], array: Any) -> None:
            list(pool.map(action, np.array_split(array, threads)))

        read = _rate(values.nbytes, lambda: in_parts(np.max, values))
        written = _rate(2**26, lambda: in_parts(lambda part: part.fill(1), np.empty(2**23)))
    words = _rate(2048**2 * 64, lambda: fd.topk(codes, codes, k=1, workers=threads))
    other = square.copy()
    return Work(_rate(1536**3, lambda: square @ other), words, read, written)


def least_seconds(work: Work, threads: int) -> float:
    """The time of the slowest kind of work, at the machine's limit."""
    return max(amount / rate for amount, rate in zip(astuple(work), astuple(rates(threads)), strict=True))


def _status(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak(run: Callable[[], Any]) -> tuple[Any, int | None]:
    """The result, and how far resident memory rose during the call. Only Linux can reset the high-water mark."""
    if sys.platform != "linux":
        return run(), None
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    result = run()
    return result, max(_status("VmHWM") - before, 0)
