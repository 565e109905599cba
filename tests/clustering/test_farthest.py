"""farthest picks what a loop over the full matrix does."""

import numpy as np
import pytest

import fastdist as fd
from tests.clustering.rows import blobs, grouped, symmetric_metrics


def maxmin(distances_from, k, start):
    picks, nearest = list(start), np.min([distances_from(row) for row in start], axis=0).astype(float)
    while len(picks) < k:
        nearest[picks] = -np.inf
        picks.append(int(np.argmax(nearest)))
        nearest = np.minimum(nearest, distances_from(picks[-1]))
    return picks


@pytest.mark.parametrize(("kind", "metric"), symmetric_metrics())
def test_every_metric(rng, kind, metric):
    X, params = grouped(kind, metric, rng, 330)
    D = fd.cdist(X, X, metric, **params)
    for k, start in (330, [0]), (40, [7, 3, 200]):
        assert fd.farthest(X, k, metric=metric, start=start, **params).tolist() == maxmin(D.__getitem__, k, start)


@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize(
    "options", [{}, {"metric": "sqeuclidean"}, {"metric": "chebyshev"}, {"metric": "minkowski", "p": 3}], ids=str
)
def test_many_points(rng, columns, options):
    for X in blobs(rng, 3000, columns).astype(np.float32), rng.integers(0, 4, (3000, columns)):
        expected = maxmin(lambda row, X=X: fd.cdist(X[row : row + 1], X, **options)[0], 150, [2999, 5])
        for k, workers in (20, 1), (150, 3):
            assert fd.farthest(X, k, start=[2999, 5], workers=workers, **options).tolist() == expected[:k]


def test_few_rows_and_a_function():
    assert fd.farthest([[4]], 1).tolist() == [0]
    assert fd.farthest(np.zeros((40, 2)), 40, start=2).tolist() == [2, 0, 1, *range(3, 40)]
    assert fd.farthest([[0], [1], [6], [10]], 4, metric=lambda u, v: abs(u - v)[0]).tolist() == [0, 3, 2, 1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 5}, ValueError, "k must be from 1 to the number of rows, 4"),
        ({"k": 1.5}, TypeError, "whole number"),
        ({"start": 4}, ValueError, "from 0 to 3"),
        ({"start": -1}, ValueError, "from 0 to 3"),
        ({"start": []}, TypeError, "a row's number"),
        ({"start": [1, 1]}, ValueError, "more than once"),
        ({"start": [0, 1, 2]}, ValueError, "count towards k=2"),
        ({"metric": "euclidean"}, ValueError, "no finite euclidean distance"),
        ({}, ValueError, "row 2 has no finite one to the rows picked"),
    ],
)
def test_errors(options, error, message):
    with pytest.raises(error, match=message):
        fd.farthest([[0, np.nan], [1, 1], [np.nan, 3], [9, 9]], **{"k": 2, "metric": "nan_euclidean", **options})
