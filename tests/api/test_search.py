"""topk, pairs, dedup and Index give what sorting or filtering the matrix gives."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._plan import duplicates
from tests import oracle
from tests.checks import assert_pairs, assert_searches_match, assert_topk
from tests.examples import METRICS, params_for, rows_for


@pytest.mark.parametrize("metric", METRICS)
def test_every_vector_metric(metric, rng):
    X = rows_for(metric, rng, 260, 12)
    X[::7] = X[3]
    params = params_for(metric, rng, 12)
    assert_searches_match(X[:40], X, metric, **params)
    D = fd.cdist(X, X, metric, **params)
    radius = np.nanquantile(D, 0.05, method="lower")
    assert_topk(fd.topk(X, k=4, metric=metric, **params), D, 4, exclude_self=True)
    near = (radius >= D) & ~np.eye(len(X), dtype=bool)
    symmetric = metric not in ("kl", "alpha")
    assert_pairs(fd.pairs(X, metric=metric, max_distance=radius, **params), D, near, symmetric)
    if symmetric:
        found = fd.dedup(X, metric=metric, max_distance=radius, **params)
        assert_array_equal(found.representative, oracle.greedy(near))


@pytest.mark.parametrize(("n", "m"), [(1, 3000), (3, 700), (700, 3), (900, 20), (130, 1300)])
@pytest.mark.parametrize("kind", ["vectors", "hamming", "jaccard"])
def test_lopsided_and_tied(n, m, kind, rng):
    X, Y = (rng.integers(0, 4, (count, 5), np.uint8) for count in (n, m))
    if kind == "vectors":
        assert_searches_match(X, Y, "euclidean")
    else:
        assert_searches_match(fd.Bits(X), fd.Bits(Y), kind)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_bits_among_themselves(metric, rng):
    X = fd.Bits(rng.integers(0, 256, (1500, 3), np.uint8))
    D = fd.cdist(X, X, metric).astype(float)
    radius = np.quantile(D, 0.01, method="lower")
    assert_topk(fd.topk(X, k=7, metric=metric), D, 7, exclude_self=True)
    assert_pairs(fd.pairs(X, metric=metric, max_distance=radius), D, radius >= D, self_join=True)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "cosine", "hamming", "tanimoto"])
@pytest.mark.parametrize("least", [0.28, 0.5, 0.6, 0.8, 1])
def test_min_similarity_is_compared_with_the_similarity(metric, least, rng):
    X = rng.random((200, 10)) < 0.6
    D, S = fd.cdist(X, X, metric), fd.similarity(X, metric=metric)
    assert_pairs(fd.pairs(X, metric=metric, min_similarity=least), D, least <= S, self_join=True)
    assert_pairs(fd.pairs(X, X[:4], metric=metric, min_similarity=least), D, least <= S[:, :4])
    found = fd.topk(X[:9], X, k=30, metric=metric, min_similarity=least)
    assert_topk(found, np.where(least <= S, D, np.nan)[:9], 30)


def test_a_cosine_of_one_half_meets_that_threshold():
    assert len(fd.pairs([[1, 1, 0, 0], [1, 0, 1, 0]], metric="cosine", min_similarity=0.5)) == 1


def test_nan_is_nobodys_neighbour():
    X = [[0.0], [np.nan], [1.0], [np.nan]]
    assert fd.topk(X, k=2)[0].tolist() == [[2, 4], [4, 4], [0, 4], [4, 4]]
    assert fd.dedup(X, max_distance=5).keep.tolist() == [True, True, False, True]


@pytest.mark.parametrize("method", ["greedy", "components"])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("radius", [0, 1, 6])
def test_dedup_by_priority(method, batched, radius, rng, monkeypatch):
    if batched:
        monkeypatch.setattr(duplicates, "FIRST_BATCH", 16)
        monkeypatch.setattr(duplicates, "SPARE_PAIRS", 0)
    X, priority = rng.integers(0, 40, (900, 2)), rng.integers(0, 5, 900).astype(np.uint8)
    D = fd.cdist(X, X)
    order = sorted(range(len(X)), key=lambda row: -int(priority[row]))
    found = fd.dedup(X, max_distance=radius, priority=priority, method=method)
    expected = getattr(oracle, method)(radius >= D, order)
    assert_array_equal(found.representative, expected)
    assert_array_equal(found.keep, expected == np.arange(len(X)))
    assert_array_equal(found.distance, D[np.arange(len(X)), expected])
    assert sorted(row for group in found.groups() for row in group[1:]) == np.flatnonzero(~found.keep).tolist()
    assert all((expected[group] == group[0]).all() for group in found.groups())


def test_dedup_against():
    X, against = [[0], [1], [2], [10], [20], [21]], [[30], [-1], [10], [10]]
    found = fd.dedup(X, max_distance=1, against=against)
    assert found.representative.tolist() == [7, 1, 1, 8, 4, 4]
    assert found.distance.tolist() == [1, 0, 1, 0, 0, 1]
    chained = fd.dedup(X, max_distance=1, against=against, method="components", priority=[0, 0, 0, 0, 0, 1])
    assert chained.representative.tolist() == [7, 7, 7, 8, 5, 5]


@pytest.mark.parametrize("method", ["greedy", "components"])
def test_dedup_of_rows_all_alike(method):
    found = fd.dedup(fd.Bits.from_ints(np.arange(60_000) % 4), max_distance=2, method=method)
    assert not found.representative.any()


def test_empty_collections():
    none, some = np.empty((0, 2)), np.ones((3, 2))
    assert fd.topk(none, some, k=2)[0].shape == (0, 2)
    assert fd.topk(some, none, k=1)[0].tolist() == [[0]] * 3
    assert len(fd.pairs(none, max_distance=1)) == 0
    assert fd.dedup(none, max_distance=1).groups() == []
    assert fd.dedup(some, max_distance=1, against=none).keep.tolist() == [True, False, False]


def test_a_function_as_metric(rng):
    def gap(u, v, scale):
        return scale * abs(u - v).sum()

    X = rng.integers(0, 9, (30, 2))
    D = 2 * fd.cdist(X, X, "cityblock")
    assert_topk(fd.topk(X, k=3, metric=gap, scale=2), D, 3, exclude_self=True)
    assert_array_equal(fd.dedup(X, metric=gap, scale=2, max_distance=4).representative, oracle.greedy(D <= 4))


@pytest.mark.parametrize("wrap", [np.asarray, fd.Bits])
def test_index_grows_and_owns_its_rows(wrap, rng):
    Y, X = rng.integers(0, 256, (500, 4), np.uint8), wrap(rng.integers(0, 256, (9, 4), np.uint8))
    D, S = fd.cdist(X, wrap(Y), "cosine"), fd.similarity(X, wrap(Y), "cosine")
    index = fd.Index(wrap(Y[:300]), metric="cosine")
    for start in range(300, 500, 8):
        index.add(wrap(Y[start : start + 8]))
    Y[:] = 0
    for each in index, pickle.loads(pickle.dumps(index)):
        assert len(each) == 500
        assert_topk(each.topk(X, k=20), D, 20)
        assert_pairs(each.pairs(X, min_similarity=0.75), D, S >= 0.75)
