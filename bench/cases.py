"""What a benchmark case is made of. A file in families/ lists the cases of one family."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from tests.forcing import force


@dataclass
class Peer:
    """Another way to do the job. `prepare` imports it, sets it up untimed, and returns the call to time."""

    name: str
    prepare: Callable[[], Callable[[], Any]]
    # agrees(ours, theirs) says whether the answers match. None marks a yardstick that does another job.
    agrees: Callable[[Any, Any], bool] | None
    target: float | None = None  # how many times as fast we mean to be
    share: float = 1  # the part of the job that a slow peer is timed on; its time is scaled up
    rival: bool = True  # False for our own code run another way, which is no peer to be ranked against


@dataclass
class Work:
    """What the job cannot do without, to compare its time with the machine's limits."""

    products: float = 0  # float64 multiply-adds; a float32 one counts half
    words: float = 0  # 64-bit words compared by popcount
    read: float = 0  # bytes read from memory
    written: float = 0  # bytes of fresh result


@dataclass
class Contest:
    ours: Callable[[], Any]
    peers: Sequence[Peer]
    work: Work = field(default_factory=Work)
    error: Callable[[Any], float] | None = None  # of our answer, against a high-precision oracle
    most_bytes: float | None = None  # a target for peak memory


@dataclass
class Draw:
    """The source of a case's inputs."""

    rng: np.random.Generator
    threads: int
    tiny: bool
    fresh: bool

    def size(self, nominal: int, tiny: int = 60) -> int:
        """A number of rows: the nominal one, one near it under `--seed`, or at most `tiny` under `--tiny`."""
        if self.tiny:
            return min(nominal, tiny)
        return max(round(nominal * self.rng.uniform(0.7, 1.3)), 1) if self.fresh and nominal > 2 else nominal

    def data(self, name: str) -> Path:
        if "FASTDIST_DATA" not in os.environ:
            pytest.skip("FASTDIST_DATA is not set")
        return Path(os.environ["FASTDIST_DATA"], name)


@dataclass
class Case:
    family: str
    name: str
    build: Callable[..., Contest]
    arguments: dict[str, Any]
    quick: bool


CASES: list[Case] = []


def case(*, quick: bool = False, **axes: Sequence[Any]) -> Callable[[Callable[..., Contest]], Callable[..., Contest]]:
    """Registers `build(draw, **arguments)` for each combination of the axes. May be stacked.

    `quick` cases also run under `--quick`, where a whole family should take about twenty seconds.
    """

    def register(build: Callable[..., Contest]) -> Callable[..., Contest]:
        for values in itertools.product(*axes.values()):
            arguments = dict(zip(axes, values, strict=True))
            words = [value if isinstance(value, str) else f"{key}={value}" for key, value in arguments.items()]
            family = build.__module__.rpartition(".")[2]
            CASES.append(Case(family, " ".join([build.__name__, *words]), build, arguments, quick))
        return build

    return register


def our_scan(search: Callable[[], Any]) -> Peer:
    """The same search without filters. Where they do not help, trying them should cost little."""

    def prepare() -> Callable[[], Any]:
        force("scan")  # in the peer's own process
        return search

    return Peer("our scan", prepare, np.array_equal, 1 / 1.3, rival=False)


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    """Agreement of two arrays on the rows that the peer did, relative to the largest value."""

    def agrees(ours: Any, theirs: Any) -> bool:
        theirs = np.atleast_1d(np.asarray(theirs))
        ours = np.atleast_1d(ours)[: len(theirs)]
        scale = np.abs(ours[np.isfinite(ours)]).max(initial=1)
        return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, tolerance * scale, equal_nan=True)

    return agrees
