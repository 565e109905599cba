"""Searches that no filter helps much: other metrics, many neighbours, few rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from ..cases import Contest, Draw, Peer, Work, case, close


def _brute_force(Y: np.ndarray, metric: str, use: Callable[[Any], Any], agrees: Any) -> Peer:
    def prepare() -> Callable[[], Any]:
        from sklearn.neighbors import NearestNeighbors

        return lambda: use(NearestNeighbors(algorithm="brute", metric=metric).fit(Y))

    return Peer("scikit-learn", prepare, agrees)


@case(metric=["cityblock", "chebyshev"], n=[1000], m=[20_000], d=[48], k=[10], quick=True)
@case(metric=["euclidean"], n=[2000], m=[20_000], d=[24], k=[100, 1000])
@case(metric=["euclidean"], n=[50_000], m=[20, 256], d=[30], k=[1])
@case(metric=["euclidean"], n=[7, 300], m=[301], d=[50], k=[5], quick=True)
def topk(draw: Draw, metric: str, n: int, m: int, d: int, k: int) -> Contest:
    X, Y = (draw.rng.standard_normal((draw.size(rows), d)) for rows in (n, m))
    k = min(k, len(Y))
    peer = _brute_force(Y, metric, lambda model: model.kneighbors(X, k)[0], lambda a, b: close(1e-6)(a[1], b))
    return Contest(lambda: fd.topk(X, Y, k=k, metric=metric), [peer], Work(len(X) * Y.size))


@case(metric=["cityblock", "euclidean"], share=[0.001, 0.1])
def pairs(draw: Draw, metric: str, share: float) -> Contest:
    X, Y = (draw.rng.standard_normal((draw.size(rows), 32)) for rows in (2000, 10_000))
    radius = np.quantile(fd.cdist(X[:50], Y, metric), share)
    peer = _brute_force(
        Y, metric, lambda model: model.radius_neighbors(X, radius)[1], lambda a, b: len(a) == sum(map(len, b))
    )
    return Contest(lambda: fd.pairs(X, Y, metric=metric, max_distance=radius), [peer], Work(len(X) * Y.size))
