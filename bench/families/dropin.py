"""Each function of scipy.spatial.distance beside SciPy's own."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from fastdist import distance
from tests.examples import BOOLEAN, params_for, rows_for

from .. import vector_peers
from ..cases import Contest, Draw, Peer, case, close

UNWEIGHTED = ["seuclidean", "mahalanobis", "jensenshannon"]
WEIGHTED = [
    "braycurtis",
    "canberra",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "euclidean",
    "hamming",
    "minkowski",
    "sqeuclidean",
]
WEIGHTED += BOOLEAN
METRICS = WEIGHTED + UNWEIGHTED


def scipy(name: str, *arguments: Any, target: float, share: float = 1, **params: Any) -> Peer:
    def prepare() -> Callable[[], Any]:
        import scipy.spatial.distance

        return partial(getattr(scipy.spatial.distance, name), *arguments, **params)

    return Peer("SciPy", prepare, close(1e-9), target, share)


def same_call(name: str, *arguments: Any, target: float, **params: Any) -> Contest:
    ours = partial(getattr(distance, name), *arguments, **params)
    return Contest(ours, [scipy(name, *arguments, target=target, **params)])


def inputs(draw: Draw, metric: str, n: int, m: int, d: int, weighted: bool = False) -> tuple[Any, Any, dict[str, Any]]:
    X, Y = (rows_for(metric, draw.rng, rows, d) for rows in (n, m))
    if metric in BOOLEAN:
        X[:, 0] = Y[:, 0] = 1  # SciPy refuses two empty rows in places
        X, Y = X.astype(bool), Y.astype(bool)
    return X, Y, params_for(metric, draw.rng, d, weighted)


@case(metric=METRICS, weighted=[False], quick=True)
@case(metric=["minkowski 3"], weighted=[False])
@case(metric=WEIGHTED, weighted=[True])
def cdist(draw: Draw, metric: str, weighted: bool) -> Contest:
    metric, _, p = metric.partition(" ")
    X, Y, params = inputs(draw, metric, draw.size(2000), draw.size(2000), 128, weighted)
    params |= {"p": int(p)} if p else {}
    target = 30 if not weighted and metric in ("minkowski", "jensenshannon", "mahalanobis", *BOOLEAN) else 10
    slow = metric in ("minkowski", "jensenshannon", "mahalanobis") or (weighted and metric in ("cosine", "correlation"))
    rows = X[: 8 if slow else 128]
    peer = scipy("cdist", rows, Y, metric, target=target, share=len(rows) / len(X), **params)
    error = vector_peers.matrix_error(X, Y, metric, **params)
    return Contest(lambda: distance.cdist(X, Y, metric, **params), [peer], error=error)


@case(metric=["euclidean", "cosine", "cityblock", "jaccard", "seuclidean"])
def pdist(draw: Draw, metric: str) -> Contest:
    return same_call("pdist", rows_for(metric, draw.rng, draw.size(2000), 128), metric, target=10)


@case(metric=["euclidean", "cosine", "jaccard"], rows=[2, 30], d=[2, 10_000], quick=True)
@case(metric=["sqeuclidean", "chebyshev", "hamming", "canberra", "jensenshannon"], rows=[2, 30], d=[2, 10_000])
@case(metric=["euclidean", "minkowski", "mahalanobis", "yule"], rows=[9, 150], d=[5])
def small(draw: Draw, metric: str, rows: int, d: int) -> Contest:
    X, Y, params = inputs(draw, metric, draw.size(rows), draw.size(rows), d)
    return same_call("cdist", X, Y, metric, target=1, **params)


@case(metric=METRICS)
def two_vectors(draw: Draw, metric: str) -> Contest:
    (u,), (v,), params = inputs(draw, metric, 1, 1, 128)
    return same_call(metric, u, v, target=4, **params)


@case(to=["matrix", "vector"], rows=[5, 4000])
def squareform(draw: Draw, to: str, rows: int) -> Contest:
    condensed = distance.pdist(draw.rng.random((draw.size(rows), 2)))
    given = condensed if to == "matrix" else distance.squareform(condensed)
    return same_call("squareform", given, target=2 if rows > 1000 else 1)


@case(rows=[5, 100_000], d=[3])
@case(rows=[5000], d=[64])
def directed_hausdorff(draw: Draw, rows: int, d: int) -> Contest:
    u, v = (draw.rng.random((draw.size(rows), d)) for _ in "uv")
    return same_call("directed_hausdorff", u, v, target=2 if rows > 1000 else 1)


@case()
def start_up(draw: Draw) -> Contest:
    def importing(module: str) -> Callable[[], Any]:
        return partial(subprocess.check_output, [sys.executable, "-c", f"import {module}"])

    rivals = [
        Peer("SciPy", lambda: __import__("scipy") and importing("scipy.spatial.distance"), bytes.__eq__),
        Peer("NumPy alone", lambda: importing("numpy"), None),
    ]
    return Contest(importing("fastdist"), rivals)
