"""Dask workers of one thread each, beside the local call on as many threads. Sending the results back is timed."""

import atexit
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytest

import fastdist as fd

from ..cases import Contest, Draw, Peer, case


@cache
def _client(workers: int) -> Any:
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
    client = distributed.Client(n_workers=workers, **options)
    atexit.register(client.close)
    return client


def _same(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, tuple):
        ours, theirs = (
            [getattr(result, name) for name in result.__slots__ if not name.startswith("_")]
            for result in (ours, theirs)
        )
    return all(map(np.array_equal, ours, theirs))


def _contest(draw: Draw, array: np.ndarray, call: Callable[[Any, Any], Any]) -> Contest:
    """`call(module, rows)`. The rows start out on the workers, in as many chunks."""
    client = _client(draw.threads)
    import dask.array as da

    import fastdist.dask as fdd

    pieces = np.array_split(array, draw.threads)
    futures = client.scatter(pieces, hash=False)
    chunked = da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, pieces, strict=True)])
    rows, chunked = (fd.Bits(array), fdd.Bits(chunked)) if array.dtype == np.uint8 else (array, chunked)

    def ours() -> Any:
        with client.as_current():
            return call(fdd, chunked)

    return Contest(ours, [Peer("local threads", lambda: lambda: call(fd, rows), _same, 1 / 1.3, rival=False)])


def _vectors(draw: Draw, rows: int, columns: int) -> np.ndarray:
    """A tenth of the rows are near another."""
    X = draw.rng.standard_normal((draw.size(rows), columns), np.float32)
    X[: len(X) // 10] = X[len(X) - len(X) // 10 :] + np.float32(0.01)
    return draw.rng.permutation(X)


@case(metric=["cityblock"], rows=[30_000], quick=True)
@case(metric=["cityblock"], rows=[100_000])
@case(metric=["cosine"], rows=[300_000])
def topk(draw: Draw, metric: str, rows: int) -> Contest:
    return _contest(draw, _vectors(draw, rows, 128), lambda module, X: module.topk(X, k=10, metric=metric))


@case(rows=[350_000])
def dedup(draw: Draw, rows: int) -> Contest:
    X = _vectors(draw, rows, 128)
    return _contest(draw, X, lambda module, X: module.dedup(X, metric="cosine", min_similarity=0.9))


@case(bits=[1024], rows=[250_000], radius=[400])
@case(bits=[64], rows=[6_000_000], radius=[8])
def pairs(draw: Draw, bits: int, rows: int, radius: int) -> Contest:
    """Long codes are scanned. Short ones are joined by sorting, which each pair of chunks must do anew."""
    codes = draw.rng.integers(256, size=(draw.size(rows), bits // 8), dtype=np.uint8)
    return _contest(draw, codes, lambda module, X: module.pairs(X, max_distance=radius))
