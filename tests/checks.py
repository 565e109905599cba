"""Assertions that searches give what follows from the matrix."""

import numpy as np
from numpy.testing import assert_array_equal

import fastdist as fd
from tests import oracle
from tests.forcing import forced


def assert_topk(found, D, k, exclude_self=False):
    for got, expected in zip(found, oracle.topk(D, k, exclude_self), strict=True):
        assert_array_equal(got, expected, strict=True)


def assert_pairs(found, D, mask, self_join=False):
    i, j = oracle.pairs(mask, self_join)
    assert_array_equal([found.i, found.j], [i, j])
    assert_array_equal(found.distance, D[i, j])


def assert_searches_match(X, Y, metric, **params):
    D = fd.cdist(X, Y, metric, **params).astype(float)
    radius = np.nanquantile(D, 0.05, method="lower")
    for workers in 1, 3:
        options = {"metric": metric, "workers": workers, **params}
        for k in 1, 10, D.shape[1] + 2:
            assert_topk(fd.topk(X, Y, k=k, **options), D, k)
        assert_topk(fd.topk(X, Y, k=5, max_distance=radius, **options), np.where(radius >= D, D, np.nan), 5)
        assert_pairs(fd.pairs(X, Y, max_distance=radius, **options), D, radius >= D)


def assert_searches(rows, D, near, workers, **options):
    """D holds the distances among the rows, and `near` says which meet the threshold in `options`."""
    cut, masked = len(D) // 3, np.where(near, D, np.nan)
    X, Y, across = rows[:cut], rows[cut:], np.s_[:cut, cut:]
    options["workers"] = workers
    index = fd.Index(Y[:-20], options.get("metric"))
    index.add(Y[-20:])
    threshold = {key: value for key, value in options.items() if key != "metric"}

    for found, part in (
        (fd.pairs(rows, **options), ...),
        (fd.pairs(X, Y, **options), across),
        (index.pairs(X, **threshold), across),
    ):
        i, j = oracle.pairs(near[part], part is ...)
        assert_array_equal([found.i, found.j, found.distance], [i, j, D[part][i, j]])
    assert_array_equal(fd.topk(rows, k=3, **options), oracle.topk(masked, 3, exclude_self=True))
    for found in fd.topk(X, Y, k=3, **options), index.topk(X, k=3, **threshold):
        assert_array_equal(found, oracle.topk(masked[across], 3))
    for method in "greedy", "components":
        assert_array_equal(fd.dedup(rows, method=method, **options).representative, getattr(oracle, method)(near))
        against = fd.dedup(X, against=Y, method=method, **options).representative
        with forced("scan"):
            assert_array_equal(against, fd.dedup(X, against=Y, method=method, **options).representative)
