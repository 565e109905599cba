"""Samples of rows for a method's trial. They are the same on every run, and need no import of np.random."""

import numpy as np

from .._types import Indices


def sample(rows: int, size: int, seed: int) -> Indices:
    """`size` row numbers at random, with repeats."""
    picks = np.arange(seed << 32, (seed << 32) + size, dtype=np.uint64)
    for _ in range(2):
        picks *= np.uint64(0x9E3779B97F4A7C15)
        picks ^= picks >> np.uint64(32)
    return (picks % np.uint64(rows)).astype(np.int64)
