"""The oracle itself, against SciPy and values from exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

from tests import oracle

P, Q = [[0.5, 0.5]], [[0.9, 0.1]]


@pytest.mark.parametrize("metric", [name for name in oracle.FORMULAS if hasattr(distance, name)])
def test_agrees_with_scipy(metric, rng):
    X = rng.random((30, 12))
    X = X > 0.5 if metric in (*oracle.BOOLEAN, "hamming") else X
    for params in [{}] if metric in oracle.UNWEIGHTED else [{}, {"w": rng.random(12)}]:
        assert_allclose(oracle.pdist(X, metric, **params), distance.pdist(X, metric, **params), rtol=1e-12)


@pytest.mark.parametrize(
    ("u", "v", "metric", "params", "expected"),
    [
        (P, Q, "bhattacharyya", {}, 0.111571776),
        (P, Q, "hellinger", {}, 0.324919696),
        (P, Q, "kl", {}, 0.510825624),
        (P, Q, "alpha", {"alpha": 0.5}, 0.461246693),
        (P, Q, "alpha", {"alpha": -1 + 1e-15}, 0.368064207),
        ([[1, 0]], [[1, 1]], "kl", {}, np.log(2)),
        ([[1, 1]], [[1, 0]], "kl", {}, np.inf),
        ([[1, 0]], [[0, 1]], "alpha", {"alpha": 0.5}, 16 / 3),
        ([[1, 1]], [[1 + 2**-40, 1 - 2**-40]], "kl", {}, 2.0**-81),
        ([[1, 1]], [[1 + 2**-40, 1 - 2**-40]], "alpha", {"alpha": 0.3}, 2.0**-81),
        ([[1, 1]], [[1 + 2**-40, 1 - 2**-40]], "jensenshannon", {}, 2.0**-41.5),
        ([[1, 2, 3]], [[1, 1, 5]], "tanimoto", {}, 5 / 23),
        ([[0.1, 0]], [[-0.1, np.pi]], "haversine", {}, np.pi),
        ([[0, np.nan, 0]], [[3, 1, 4]], "nan_euclidean", {}, 6.12372435695795),
    ],
)
def test_known_values(u, v, metric, params, expected):
    assert_allclose(oracle.cdist(u, v, metric, **params), expected, rtol=1e-8)


def test_search():
    D = oracle.cdist([[0], [1], [2], [np.nan]], [[0], [1], [2], [np.nan]], "euclidean")
    indices, _ = oracle.topk(D, 3, exclude_self=True)
    assert_array_equal(indices, [[1, 2, 4], [0, 2, 4], [1, 0, 4], [4, 4, 4]])
    assert_array_equal(oracle.pairs(D <= 1, self_join=True), [[0, 1], [1, 2]])
    assert_array_equal(oracle.greedy(D <= 1), [0, 0, 2, 3])
    assert_array_equal(oracle.greedy(D <= 1, [1, 0, 2, 3]), [1, 1, 1, 3])
    assert_array_equal(oracle.components(D <= 1), [0, 0, 0, 3])
