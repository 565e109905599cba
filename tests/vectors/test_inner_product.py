"""Distances below zero, without bounds, and by which a row need not be nearest to itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._plan.methods import screen
from tests import oracle
from tests.checks import assert_searches, assert_topk
from tests.forcing import chosen, forced

INNER = {"metric": "inner_product"}


@pytest.mark.parametrize("method", ["scan", "screen"])
@pytest.mark.parametrize("least", [-3, 0, 14])
def test_thresholds_of_either_sign_are_inclusive(least, method, rng):
    X = rng.integers(-2, 3, (150, 9))
    X[::5], X[1::25] = X[0] // 2, 0  # copies, which need not meet the threshold
    S = X @ X.T
    assert_array_equal(fd.similarity(X, **INNER), S)
    with forced(method):
        for threshold in {"min_similarity": least}, {"max_distance": -least}:
            assert_searches(X, -1.0 * S, least <= S, 2, **INNER, **threshold)


def test_similarities_are_reported_unrounded():
    X = np.array([[1e-12], [3e-12], [0]])
    found = fd.pairs(X, min_similarity=0, **INNER)
    assert found.similarity.tolist() == [1e-12 * 3e-12, 0, 0]
    assert not np.signbit([*found.similarity, *found.distance[1:]]).any()


def test_a_threshold_that_all_pairs_meet_is_refused():
    for threshold in {"min_similarity": -np.inf}, {"max_distance": np.inf}:
        with pytest.raises(ValueError, match=r"so one row would be kept$"):
            fd.dedup([[1], [2]], **INNER, **threshold)


def test_products_that_overflow_are_nearest(rng):
    X = rng.normal(size=(300, 5)) * np.where(rng.random((300, 1)) < 0.3, 1e200, 1)
    D = fd.cdist(X, X, **INNER)
    assert not np.isnan(D).any()
    with forced("screen"):
        assert_topk(fd.topk(X, k=4, **INNER), D, 4, exclude_self=True)
        found = fd.pairs(X, min_similarity=np.inf, **INNER)
    assert_array_equal([found.i, found.j], oracle.pairs(np.isneginf(D), True))


def test_the_screen_serves_rows_of_very_different_lengths(rng, monkeypatch):
    screens = []
    monkeypatch.setattr(screen, "Screen", lambda *given, make=screen.Screen: screens.append(make(*given)) or screens[0])
    X, Y = (rng.normal(size=(count, 256)) * rng.lognormal(0, 3, (count, 1)) for count in (200, 8000))
    with chosen() as picked:
        assert_topk(fd.topk(X, Y, k=3, **INNER), fd.cdist(X, Y, **INNER), 3)
    assert picked == ["screen"]
    assert not screens[0].fell_back


def test_dask(rng):
    da, cluster = pytest.importorskip("dask.array"), pytest.importorskip("fastdist.dask")
    X = rng.normal(size=(200, 6))
    rows = da.from_array(X, (60, -1))
    assert_array_equal(cluster.topk(rows, k=3, **INNER), fd.topk(X, k=3, **INNER))
    found, expected = cluster.dedup(rows, min_similarity=4, **INNER), fd.dedup(X, min_similarity=4, **INNER)
    assert_array_equal([found.representative, found.distance], [expected.representative, expected.distance])
