"""Pearson's correlation over co-rated items."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from tests import oracle
from tests.checks import assert_pairs, assert_searches_match, assert_topk

sparse = pytest.importorskip("scipy.sparse")

METRIC = "nan_correlation"
SCALES = {
    "stars": lambda stars, rng: stars,
    "tenths": lambda stars, rng: stars / 10,
    "offset": lambda stars, rng: stars * 0.3 + 1e12,
    "offsets by item": lambda stars, rng: stars * 0.3 + 1e9 * (np.arange(stars.shape[1]) % 3 == 0),
    "any size": lambda stars, rng: stars * 10.0 ** rng.choice([-300, -160, 0, 160, 307], stars.shape[1]),
    "normal": lambda stars, rng: stars + rng.standard_normal(stars.shape),
}


def rated(rng, users, items=40):
    """From 0 to 5, with NaN for no rating. Some users rate nothing, all alike, or as the first does."""
    stars = np.where(
        rng.random((users, items)) < 3 / np.arange(4, items + 4), rng.integers(0, 6, (users, items)), np.nan
    )
    stars[3::17], stars[5::19] = np.nan, stars[0]
    stars[4::23] *= 0
    return stars


def stored(dense):
    users, items = np.nonzero(~np.isnan(dense))
    return sparse.csr_array((dense[users, items], (users, items)), dense.shape)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("n", "m"), [(1, 600), (3, 9), (30, 530), (60, 2)])
def test_matrices(scale, n, m, rng):
    dense = SCALES[scale](rated(rng, n + m), rng)
    X, Y = stored(dense[:n]), stored(dense[n:])
    D = fd.cdist(X, Y, METRIC)
    assert_allclose(D, oracle.cdist(dense[:n], dense[n:], METRIC), rtol=0, atol=1e-12)
    assert_array_equal(fd.cdist(Y, X, METRIC).T, D)
    i, j = rng.integers(0, n, 200), rng.integers(0, m, 200)
    assert_array_equal(fd.paired(X[i], Y[j], METRIC), D[i, j])
    assert_array_equal(fd.pdist(Y, METRIC), fd.cdist(Y, Y, METRIC)[np.triu_indices(m, 1)])


@pytest.mark.parametrize("least", [0, 1, 2, 5])
def test_equals_pandas(least, rng):
    pd = pytest.importorskip("pandas")
    dense = rated(rng, 80)
    dense[1, 0] = np.inf
    matrix = stored(dense)
    matrix.data[3], dense[0, matrix.indices[3]] = np.nan, np.nan
    expected = pd.DataFrame(dense.T).corr(min_periods=least)
    for layout in "csr", "csc", "coo":
        found = fd.similarity(matrix.asformat(layout), metric=METRIC, min_overlap=least)
        assert_allclose(found, expected, rtol=0, atol=1e-14)


def test_long_rows_whose_errors_add_up(rng):
    dense = rng.choice([0.1, 0.7, np.nan], (4, 300_000)) + np.array([[0], [5], [1e6], [0]])
    dense[3] = dense[0] * -3
    assert_allclose(fd.pdist(stored(dense), METRIC), oracle.pdist(dense, METRIC), rtol=0, atol=1e-12)


@pytest.mark.parametrize("scale", ["stars", "tenths"])
def test_searches(scale, rng):
    X = stored(SCALES[scale](rated(rng, 600), rng))
    assert_searches_match(X[:40], X[20:], METRIC, min_overlap=3)
    D, S = fd.cdist(X, X, METRIC, min_overlap=4), fd.similarity(X, metric=METRIC, min_overlap=4)
    options = {"metric": METRIC, "min_overlap": 4}
    assert D[0, 5] == 0
    assert_topk(fd.topk(X, k=20, **options), D, 20, exclude_self=True)
    assert_pairs(fd.pairs(X, min_similarity=0.5, **options), D, S >= 0.5, self_join=True)
    assert_array_equal(fd.dedup(X, min_similarity=0.9, **options).representative, oracle.greedy(S >= 0.9))


def test_dense_rows_keep_their_meaning_beside_sparse_ones(rng):
    dense = rated(rng, 40)
    X = stored(dense)
    D = fd.cdist(X, X, METRIC)
    assert_array_equal(fd.cdist(X, dense, METRIC), D)
    assert_array_equal(fd.cdist(dense.tolist(), X, METRIC), D)
    for first, second in (X, dense), (dense, X):
        index = fd.Index(first[:30], METRIC)
        assert_topk(index.topk(second, k=5), D[:, :30], 5)
        index.add(second[30:])
        assert_topk(pickle.loads(pickle.dumps(index)).topk(dense, k=5), D, 5)


def test_memory_is_linear_in_the_ratings(rng):
    X = sparse.random_array((3000, 10**9), density=2e-8, format="csr", rng=rng)
    fd.topk(X[:9], k=2, metric=METRIC)
    tracemalloc.start()
    fd.topk(X, k=2, metric=METRIC, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6 + 60 * X.nnz


def test_a_bad_min_overlap():
    with pytest.raises(ValueError, match="min_overlap must be a whole number"):
        fd.pdist(sparse.eye_array(3), METRIC, min_overlap=0.5)


def test_a_stored_index_keeps_its_zeros(tmp_path, rng):
    dense = rated(rng, 40)
    fd.Index(stored(dense), METRIC).save(tmp_path / "index")
    D = fd.cdist(stored(dense), dense, METRIC)
    assert_topk(fd.Index.open(tmp_path / "index").topk(dense, k=5), D, 5)
