"""linkage equals SciPy's without ties, and with them always merges a closest pair."""

from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.cluster import hierarchy

import fastdist as fd
from fastdist._api.clustering import METHODS, linkage_and_ties
from tests.clustering.rows import blobs, grouped, symmetric_metrics

every_method = pytest.mark.parametrize("method", METHODS)


def assert_same(ours, theirs, tolerance=1e-11):
    """Each of a few hundred merges adds a rounding to the distances after it."""
    np.testing.assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=tolerance)


def distances_after(method, x, y, h, p, q, sizes):
    """Of the union of two clusters of sizes p and q, which are h apart, and at x and y from the others."""
    return {
        "single": lambda: np.minimum(x, y),
        "complete": lambda: np.maximum(x, y),
        "average": lambda: (p * x + q * y) / (p + q),
        "weighted": lambda: (x + y) / 2,
        "ward": lambda: np.sqrt(((p + sizes) * x**2 + (q + sizes) * y**2 - sizes * h**2) / (p + q + sizes)),
        "centroid": lambda: np.sqrt((p * x**2 + q * y**2) / (p + q) - p * q * h**2 / (p + q) ** 2),
        "median": lambda: np.sqrt(x**2 / 2 + y**2 / 2 - h**2 / 4),
    }[method]()


def assert_valid(Z, condensed, method, tolerance=1e-9):
    """Replays the merges on a square matrix."""
    n = len(Z) + 1
    D, sizes = np.full((2 * n - 1, 2 * n - 1), np.nan), np.ones(2 * n - 1)
    D[:n, :n] = fd.squareform(np.asarray(condensed, float)) + np.diag(np.full(n, np.nan))
    for new, (a, b, height, size) in enumerate(Z, n):
        a, b = int(a), int(b)
        assert a < b
        assert size == sizes[a] + sizes[b]
        assert [height, D[a, b]] == pytest.approx([np.nanmin(D)] * 2, tolerance, 1e-14)
        D[new] = D[:, new] = distances_after(method, D[a], D[b], D[a, b], sizes[a], sizes[b], sizes)
        D[[a, b]], D[:, [a, b]], sizes[new] = np.nan, np.nan, size


@every_method
@pytest.mark.parametrize(("n", "columns"), [(2, 1), (3, 2), (17, 1), (65, 3), (300, 2), (700, 40)])
def test_equals_scipy(rng, method, n, columns):
    X = blobs(rng, n, columns)
    expected, condensed = hierarchy.linkage(X, method), fd.pdist(X)
    for given in X, condensed:
        Z, tied = linkage_and_ties(given, method)
        assert_same(Z, expected)
        assert not tied
    np.testing.assert_array_equal(condensed, fd.pdist(X))


@every_method
def test_a_cluster_that_is_nearest_to_all(rng, method):
    X = np.diag(1 + rng.random(200)) * 1.02 ** np.arange(200)[:, None]
    X = X[rng.permutation(200)]
    assert_same(fd.linkage(X, method), hierarchy.linkage(fd.pdist(X), method))


@every_method
@pytest.mark.parametrize("values", [1, 2, 5])
def test_ties(rng, method, values):
    X = rng.integers(0, values, (90, 3)) * 0.1
    for given in X, fd.pdist(X):
        Z, tied = linkage_and_ties(given, method)
        assert_valid(Z, fd.pdist(X), method)
        assert tied


@every_method
def test_an_answer_that_differs_from_scipys_is_reported_as_tied(rng, method):
    untied = 0
    for _ in range(150):
        X = rng.integers(0, 12, (rng.integers(3, 9), 2)) * 0.1 + 7
        for given in X, fd.pdist(X):
            Z, tied = linkage_and_ties(given, method)
            untied += not tied
            if not tied:
                assert_same(Z, hierarchy.linkage(given, method))
    assert untied > 50


@every_method
def test_threads_agree(rng, method):
    X = rng.integers(0, 4, (1500, 12))
    for given in X, fd.pdist(X):
        np.testing.assert_array_equal(fd.linkage(given, method, workers=1), fd.linkage(given, method, workers=3))


@pytest.mark.parametrize(("kind", "metric"), symmetric_metrics())
def test_every_metric(rng, kind, metric):
    X, params = grouped(kind, metric, rng, 30)
    for method in METHODS if metric == "euclidean" else ("single", "average"):
        assert_valid(fd.linkage(X, method, metric, **params), fd.pdist(X, metric, **params), method)


@every_method
def test_float32(rng, method):
    condensed = fd.pdist(X := blobs(rng, 100, 5))
    for given in X, condensed, condensed.astype(np.float32):
        assert_valid(fd.linkage(given, method, dtype="float32"), condensed, method, 1e-5)  # 100 float32 roundings


@every_method
def test_offsets_scales_and_weights(rng, method):
    X, w = rng.integers(0, 2**20, (60, 3)).astype(float), rng.random(3)
    expected = hierarchy.linkage(X, method)
    assert_same(fd.linkage(X + np.array([1e15, -1e15, 0]), method), expected)
    for scale in 1e-200, 1e200:
        assert_same(fd.linkage(X * scale, method), expected * [1, 1, scale, 1])
        assert_same(fd.linkage(fd.pdist(X) * scale, method), expected * [1, 1, scale, 1])
    assert_same(fd.linkage(X, method, w=w), hierarchy.linkage(fd.pdist(X, w=w), method))


def test_other_forms_of_input(rng):
    X = blobs(rng, 20, 3)
    condensed = fd.pdist(X)
    for method in "single", "ward":
        expected = hierarchy.linkage(X, method)
        for given in condensed.tolist(), pd.Series(condensed), np.repeat(condensed, 2)[::2], condensed.astype(">f8"):
            assert_same(fd.linkage(given, method), expected)
        for given in X.tolist(), pd.DataFrame(X), pd.Series(list(X)), np.asfortranarray(X), X.astype(np.longdouble):
            assert_same(fd.linkage(given, method), expected)
    assert_same(fd.linkage(X, "single", lambda u, v: abs(u - v).sum()), hierarchy.linkage(X, "single", "cityblock"))
    for given in [3, 1, 2], pa.array([3, 1, 2]):
        assert fd.linkage(given, "complete").tolist() == [[0, 2, 1, 2], [1, 3, 3, 3]]
    assert len(fd.linkage(pa.array(["a", "b", "c"]))) == 2
    assert fd.linkage(np.empty((3, 0)), "ward")[:, 2].tolist() == [0, 0]


def test_scipy_takes_the_result(rng):
    X = blobs(rng, 40, 4)
    for given in X, fd.pdist(X):
        Z = fd.linkage(given, "average", "euclidean", True)
        assert_same(Z, hierarchy.linkage(X, "average", "euclidean", True))
    assert sorted(hierarchy.dendrogram(Z, no_plot=True)["leaves"]) == list(range(40))
    assert hierarchy.fcluster(fd.linkage(X, "ward"), 3, "maxclust").max() == 3


def test_a_square_matrix_draws_a_warning():
    with pytest.warns(UserWarning, match="squareform") as caught:
        fd.linkage(np.array([[0, 1], [1, 0]]))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1]],), "at least 2 rows"),
        ((np.empty(0),), "at least 2 rows"),
        (([1, 2],), "no number of rows has 2 pairs"),
        (([[1], [2]], "cosine"), "method='cosine' is unknown"),
        (([[1], [2]], "ward", "cosine"), "needs Euclidean distances"),
        ((["a", "b"], "ward"), "not levenshtein"),
        (([[1], [np.nan], [3]], "ward"), "row 1 has no finite"),
        (([1, 2, 3, 4, np.nan, 6],), "rows 1 and 3 is nan"),
        (([1, 2, np.inf, 4, 5, 6], "average"), "rows 0 and 3 is inf"),
        (([np.nan], "median"), "rows 0 and 1 is nan"),
        (([[0, np.nan], [1, 1], [np.nan, 3], [9, 9]], "complete", "nan_euclidean"), "rows 0 and 2 is nan"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        fd.linkage(*arguments)


def test_a_matrix_that_cannot_fit_is_refused(rng):
    X = rng.random((10_000, 2))
    with mock.patch("fastdist._base.machine.free_memory", return_value=10**8):
        with pytest.raises(MemoryError, match=r"needs 0\.40 GB.*float32"):
            fd.linkage(X, "average")
        with pytest.raises(MemoryError, match="optimal_ordering"):
            fd.linkage(X, optimal_ordering=True)
        assert len(fd.linkage(X)) == 9999
