"""Rows of 8-bit integers are measured in integers, and get the distances that the same values get as floats."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._native.vectors.int8.byte_measure import ByteMeasure
from fastdist._plan.arguments import compare
from tests.checks import assert_pairs, assert_topk
from tests.forcing import force

METRICS = ["euclidean", "sqeuclidean", "cosine"]


def rows(rng, shape, dtype):
    """With the extremes, zeros, copies and multiples."""
    info = np.iinfo(dtype)
    X = rng.integers(info.min, info.max + 1, shape).astype(dtype)
    X[1:7] = np.array([[info.min], [info.max], [0], [1], [3], [3]])[: len(X) - 1]
    X[-1] = X[0]
    return X


@pytest.mark.parametrize("types", ["BB", "bb", "Bb", "bB"])
@pytest.mark.parametrize(
    ("n", "m", "columns"), [(1, 300, 16), (7, 65, 67), (33, 17, 128), (400, 530, 21), (9, 40, 2**15)]
)
def test_matrices(n, m, columns, types, rng):
    X, Y = rows(rng, (n, columns), types[0]), rows(rng, (m, columns), types[1])
    assert isinstance(compare(X, Y, None, {}, None).measure(), ByteMeasure)
    x, y = X.astype(float), Y.astype(float)
    assert_array_equal(fd.cdist(X, Y, "sqeuclidean"), [((y - row) ** 2).sum(1) for row in x])
    for metric in METRICS:
        D = fd.cdist(x, y, metric)
        assert_array_equal(fd.cdist(X, Y, metric, workers=3), D)
        assert_array_equal(fd.cdist(Y, X, metric, dtype=np.float32), D.T.astype(np.float32))
        assert_array_equal(fd.pdist(Y, metric, workers=2), fd.pdist(y, metric))
    assert_array_equal(fd.similarity(X, Y, workers=1), fd.similarity(x, y))


def test_layouts(rng):
    X = rows(rng, (150, 50), np.uint8)
    for view in np.asfortranarray(X), X[::-1, ::-1], X[::2, 1::3]:
        assert_array_equal(fd.pdist(view, workers=1), fd.pdist(view.astype(float)))


def test_rows_too_wide_for_32_bits():
    X = np.full((16, 70_000), -128, np.int8)
    assert np.all(fd.cdist(X, ~X, "sqeuclidean") == 4_551_750_000)


@pytest.mark.parametrize("method", ["scan", "screen"])
@pytest.mark.parametrize("metric", METRICS)
def test_searches(metric, method, rng):
    force(method)
    X = rows(rng, (700, 30), np.uint8)
    X[300:600] //= 128
    D = fd.cdist(X.astype(float), X.astype(float), metric)
    radius = np.nanquantile(D, 0.02, method="lower")
    assert_topk(fd.topk(X, k=5, metric=metric), D, 5, exclude_self=True)
    assert_topk(fd.topk(X, X[:20], k=5, metric=metric), D[:, :20], 5)
    assert_pairs(fd.pairs(X, metric=metric, max_distance=radius), D, radius >= D, self_join=True)
    options = {"metric": metric, "max_distance": radius, "priority": rng.random(700)}
    assert_array_equal(fd.dedup(X, **options).representative, fd.dedup(X.astype(float), **options).representative)
