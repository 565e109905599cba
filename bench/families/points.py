"""Searches among points of few dimensions, beside SciPy's KDTree and scikit-learn's BallTree. Building is timed."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from ..cases import Contest, Draw, Peer, case, close, our_scan

POWERS = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}


def _points(draw: Draw, spread: str, d: int, rows: int = 200_000) -> np.ndarray:
    n = draw.size(rows, 600)
    if spread == "uniform":
        return draw.rng.random((n, d))
    cluster = draw.rng.integers(0, 100, n)
    centres, widths = draw.rng.random((100, d)), 10 ** draw.rng.uniform(-4, -1.5, (100, 1))
    return centres[cluster] + widths[cluster] * draw.rng.standard_normal((n, d))


def _kdtree(X: np.ndarray, use: Callable[[Any], Any], agrees: Any, target: float, share: float = 1) -> Peer:
    def prepare() -> Callable[[], Any]:
        from scipy.spatial import KDTree

        # Sliding midpoints build twice as fast as medians, and query as well.
        leafsize = 16 if X.shape[1] < 8 else 32
        return lambda: use(KDTree(X, leafsize, balanced_tree=False, compact_nodes=False))

    return Peer("SciPy KDTree", prepare, agrees, target, share)


def _same_distances(ours: Any, theirs: Any) -> bool:
    return close(1e-9)(ours[1], theirs)


def _same_count(ours: Any, theirs: Any) -> bool:
    return len(ours) == len(theirs)


@case(d=[2, 3], spread=["uniform", "clustered"], metric=["euclidean"], k=[10], quick=True)
@case(d=[8], spread=["uniform", "clustered"], metric=["euclidean"], k=[10])
@case(d=[3], spread=["uniform"], metric=["cityblock", "chebyshev"], k=[10])
@case(d=[3], spread=["uniform"], metric=["euclidean"], k=[1, 100])
def topk(draw: Draw, d: int, spread: str, metric: str, k: int) -> Contest:
    X = _points(draw, spread, d)

    def query(tree: Any) -> np.ndarray:
        # Asking in the tree's own order keeps its nodes in cache.
        distances = np.empty((len(X), k))
        distances[tree.indices] = tree.query(X[tree.indices], k + 1, p=POWERS[metric], workers=draw.threads)[0][:, 1:]
        return distances

    peer = _kdtree(X, query, _same_distances, 3 if d == 8 else 1)
    return Contest(lambda: fd.topk(X, k=k, metric=metric), [peer])


@case(d=[2, 3], quick=True)
def pairs(draw: Draw, d: int) -> Contest:
    X = _points(draw, "uniform", d)
    radius = (3 / len(X)) ** (1 / d)
    peer = _kdtree(X, lambda tree: tree.query_pairs(radius, output_type="ndarray"), _same_count, 1)
    return Contest(lambda: fd.pairs(X, max_distance=radius), [peer])


@case(quick=True)
def cities(draw: Draw) -> Contest:
    X = np.radians(np.load(draw.data("tabular.npz"))["city_latlon"])
    X = X[: draw.size(len(X), 600)]

    def ball_tree() -> Callable[[], Any]:
        from sklearn.neighbors import NearestNeighbors

        model = NearestNeighbors(n_neighbors=10, algorithm="ball_tree", metric="haversine", n_jobs=draw.threads)
        return lambda: model.fit(X).kneighbors()[0]

    peer = Peer("scikit-learn BallTree", ball_tree, _same_distances, 2)
    return Contest(lambda: fd.topk(X, k=10, metric="haversine"), [peer])


@case(quick=True)
def one_query(draw: Draw) -> Contest:
    """Here the trees are built beforehand."""
    Y, query = _points(draw, "uniform", 3, 1_000_000), draw.rng.random((1, 3))
    index = fd.Index(Y)
    index.topk(query, k=10)

    def kdtree() -> Callable[[], Any]:
        from scipy.spatial import KDTree

        tree = KDTree(Y, 16, balanced_tree=False)
        return lambda: tree.query(query, 10)[0]

    return Contest(lambda: index.topk(query, k=10), [Peer("SciPy KDTree", kdtree, _same_distances, 1)])


@case(reason=["16 columns", "large radius"], quick=True)
def trees_do_not_help(draw: Draw, reason: str) -> Contest:
    wide = reason == "16 columns"
    X = draw.rng.standard_normal((draw.size(20_000 if wide else 6000), 16 if wide else 2))

    def search() -> np.ndarray:
        return fd.topk(X, k=10)[1] if wide else fd.pairs(X, max_distance=0.7).distance

    return Contest(search, [our_scan(search)])
