"""spanning_tree gives the one tree that Kruskal's algorithm finds under the stated order of edges."""

import numpy as np
import pytest
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import fastdist as fd
from tests.clustering.rows import blobs, grouped, symmetric_metrics
from tests.forcing import forced, methods_for, preferred


def kruskal(D, min_samples):
    n = len(D)
    others = np.sort(np.where(np.eye(n, dtype=bool), -np.inf, D), axis=1)
    core, (i, j) = others[:, min_samples - 1], np.triu_indices(n, 1)
    weights = np.maximum(D[i, j], np.maximum(core[i], core[j]))
    labels, edges = list(range(n)), []
    order = np.lexsort((j, i, D[i, j], weights))
    for a, b, weight in zip(i[order].tolist(), j[order].tolist(), weights[order].tolist(), strict=True):
        if (old := labels[a]) != (new := labels[b]):
            labels = [new if label == old else label for label in labels]
            edges.append((a, b, weight))
    return sorted(edges)


def edges_of(tree):
    return list(zip(tree.i.tolist(), tree.j.tolist(), tree.distance.tolist(), strict=True))


@pytest.mark.parametrize(("kind", "metric"), symmetric_metrics())
def test_every_metric_by_every_method(rng, kind, metric):
    X, params = grouped(kind, metric, rng, 130)
    D = fd.cdist(X, X, metric, **params).astype(float)
    for min_samples in 1, 4:
        expected = kruskal(D, min_samples)
        for method in methods_for(kind):
            with preferred(method):
                assert edges_of(fd.spanning_tree(X, metric=metric, min_samples=min_samples, **params)) == expected


SHAPES = {
    "blobs": lambda rng, n: blobs(rng, n, 3, 20),
    "uniform": lambda rng, n: rng.random((n, 2)),
    "grid with copies": lambda rng, n: rng.integers(0, 9, (n, 2)),
    "grid": lambda rng, n: rng.permutation(np.argwhere(np.ones((n // 50, 50)))),
    "three places": lambda rng, n: rng.integers(0, 3, (n, 1)) * [1.0, 2.0],
    "one large group": lambda rng, n: rng.random((n, 2)) + 9 * rng.integers(0, 3, (n, 2)) * (rng.random((n, 1)) < 0.3),
    "tiny": lambda rng, n: blobs(rng, n, 2) * 1e-200,
    "far away": lambda rng, n: blobs(rng, n, 2) + 1e14,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_points(rng, shape):
    X = SHAPES[shape](rng, 500)
    for metric, min_samples in ("euclidean", 1), ("euclidean", 7), ("chebyshev", 40):
        expected = kruskal(fd.cdist(X, X, metric), min_samples)
        for method in "scan", "kd_tree":
            with forced(method):
                assert edges_of(fd.spanning_tree(X, metric=metric, min_samples=min_samples)) == expected


@pytest.mark.parametrize("shape", ["blobs", "grid"])
def test_methods_and_threads_agree(rng, shape):
    X, trees = SHAPES[shape](rng, 5000), []
    for method, workers in ("scan", 1), ("scan", 3), ("kd_tree", 1), ("kd_tree", 3):
        with forced(method):
            trees.append(edges_of(fd.spanning_tree(X, min_samples=3, workers=workers)))
    assert trees == trees[:1] * 4


def test_rows_all_at_one_place(rng):
    X = rng.choice([0.0, -0.0], (50, 2))
    assert edges_of(fd.spanning_tree(X, min_samples=9)) == [(0, j, 0) for j in range(1, 50)]


@pytest.mark.parametrize("n", [2, 3, 14, 15])
def test_few_rows_and_a_function(rng, n):
    X = blobs(rng, n, 2)
    for min_samples in 1, n:
        tree = fd.spanning_tree(X, metric=lambda u, v: abs(u - v).max(), min_samples=min_samples)
        assert edges_of(tree) == kruskal(fd.cdist(X, X, "chebyshev"), min_samples)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_the_route_to_hdbscan(rng, metric):
    X = blobs(rng, 600, 2, 5) / 300 if metric == "haversine" else blobs(rng, 600, 24) - 15
    X[:30], X[30:40] = X[-1], X.min() + rng.random(X[:10].shape) * np.ptp(X)
    graph = fd.spanning_tree(X, metric=metric, min_samples=5).to_sparse()
    graph.data = graph.data.clip(1e-300)
    ours = HDBSCAN(20, min_samples=1, metric="precomputed", copy=True).fit_predict(graph)
    theirs = HDBSCAN(20, min_samples=5, metric=metric, copy=True).fit_predict(X)
    assert theirs.max() > 2
    assert adjusted_rand_score(ours, theirs) == 1


def test_a_missing_distance_matters_only_if_it_is_needed():
    X = [[0, np.nan], [1, 1], [np.nan, 3], [9, 9]]
    assert fd.spanning_tree(X, metric="nan_euclidean").j.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="no chain of finite ones joins all rows, which fall into 3 groups"):
        fd.spanning_tree(X, metric="nan_euclidean", min_samples=4)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1]], {}, "at least 2 rows"),
        ([[1], [2]], {"min_samples": 3}, "min_samples must be from 1 to the number of rows, 2"),
        ([[1], [2]], {"min_samples": 0}, "min_samples must be from 1"),
        ([[1], [2]], {"metric": "kl"}, "symmetric"),
        ([[1], [2], [np.nan], [3]], {}, "row 2 has no finite euclidean distance"),
        ([[np.inf], [2], [4], [3]], {"metric": "chebyshev"}, "row 0 has no finite"),
        ([[1, 1], [0, 0]], {"metric": "cosine"}, "rows 0 and 1 is nan"),
    ],
)
def test_errors(X, options, message):
    with pytest.raises(ValueError, match=message):
        fd.spanning_tree(X, **options)
