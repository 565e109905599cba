"""The accuracy promise, for every vector metric on data chosen to break it."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance as scipy_distance

import fastdist as fd
from fastdist import distance
from tests import oracle
from tests.examples import METRICS

TOLERANCE = {np.float64: 1e-12, np.float32: 1e-5}
RELATIVE = ["chebyshev", "cityblock", "euclidean", "minkowski", "nan_euclidean", "seuclidean", "sqeuclidean"]
APART = ["alpha", "haversine", "haversine_km", "inner_product", "minkowski"]
VARIANTS = [
    *[(name, {}) for name in METRICS if name not in APART],
    *[("minkowski", {"p": p}) for p in (0.5, 0.7, 2.5, 2.7, 3, 40)],
    *[("alpha", {"alpha": alpha}) for alpha in (-1 + 1e-9, 0, 0.1, 1, 3)],
]
CALLS = [(*variant, False) for variant in VARIANTS]
CALLS += [(*variant, True) for variant in VARIANTS if variant[0] not in oracle.UNWEIGHTED]
every_metric = pytest.mark.parametrize(("metric", "params", "weighted"), CALLS, ids=str)
both_precisions = pytest.mark.parametrize("dtype", TOLERANCE)


def plain(rng, shape, dtype):
    return rng.normal(size=shape) * (rng.random(shape) < 0.9)


def offset(rng, shape, dtype):
    return rng.normal(size=shape) + np.finfo(dtype).eps ** -0.6 * rng.uniform(1, 2, shape[1])


def tiny(rng, shape, dtype):
    return rng.normal(size=shape) * np.finfo(dtype).max ** -0.7


def huge(rng, shape, dtype):
    return rng.normal(size=shape) * np.finfo(dtype).max ** 0.7


def rows_on_many_scales(rng, shape, dtype):
    return rng.normal(size=shape) * float(np.finfo(dtype).max) ** rng.uniform(-0.7, 0.7, (shape[0], 1))


def columns_on_many_scales(rng, shape, dtype):
    return rng.normal(size=shape) * np.logspace(-8, 8, shape[1])


def near_equal(rng, shape, dtype):
    noise = np.finfo(dtype).eps ** rng.uniform(0.2, 1, (shape[0], 1))
    return rng.normal(size=shape[1]) * (1 + noise * rng.normal(size=shape))


def tight_clusters(rng, shape, dtype):
    centres = 100 * rng.normal(size=(3, shape[1]))
    return centres[rng.integers(0, 3, shape[0])] + 1e-2 * rng.normal(size=shape)


KINDS = [plain, offset, tiny, huge, rows_on_many_scales, columns_on_many_scales, near_equal, tight_clusters]


def prepare(rng, X, metric, params, weighted, dtype):
    """Rows that suit the metric, and its full parameters."""
    columns = X.shape[1]
    X = abs(X) if metric in (*oracle.DISTRIBUTIONS, "minmax") else X
    if metric in oracle.SKIP_MISSING:
        X = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    if metric == "seuclidean":
        params = {"V": rng.uniform(0.1, 3, columns)}
    if metric == "mahalanobis":
        factor = rng.normal(size=(columns, columns))
        params = {"VI": factor @ factor.T / columns + np.eye(columns)}
    return X.astype(dtype), {**params, "w": rng.uniform(0.1, 3, columns)} if weighted else params


def assert_accurate(actual, expected, metric, dtype, note=""):
    tolerance, limits = TOLERANCE[dtype], np.finfo(dtype)
    with np.errstate(over="ignore"):
        expected = expected.astype(dtype)
    relative = metric in (*RELATIVE, "mahalanobis")
    assert_allclose(actual, expected, rtol=tolerance, atol=limits.tiny if relative else tolerance, err_msg=note)


@every_metric
@both_precisions
def test_error_is_within_the_promise(rng, metric, params, weighted, dtype):
    for kind in KINDS:
        # The oracle takes near-equal distributions to 80 digits, which is slow.
        few = 2 if metric in oracle.DISTRIBUTIONS else 7
        for rows, columns in [(17, 2), (34, 21), (9, 100 if metric == "mahalanobis" else 130)]:
            X, named = prepare(rng, kind(rng, (rows, columns), dtype), metric, params, weighted, dtype)
            checked = slice(None, None, 1 if few > 2 else rows // 3)
            expected = oracle.cdist(X[1 : 1 + few], X[checked], metric, **named)
            note = f"{kind.__name__}, {columns} columns"
            many = np.tile(X, (70 // rows, 1))
            for D in (
                fd.cdist(many, many[::-1].copy()[::-1], metric, dtype=dtype, **named)[1 : 1 + few, :rows],
                fd.cdist(X[1 : 1 + few], X, metric, dtype=dtype, **named),
            ):
                assert D.dtype == dtype
                assert_accurate(D[:, checked], expected, metric, dtype, note)
            if dtype is np.float64:
                assert_accurate(fd.paired(X[[1] * rows], X, metric, **named)[checked], expected[0], metric, dtype, note)
            if dtype is np.float64 and metric in distance.__all__ and metric != "sokalsneath":
                actual = [getattr(distance, metric)(X[1], row, **named) for row in X[checked]]
                assert_accurate(actual, expected[0], metric, dtype, note)


@pytest.mark.parametrize(
    ("metric", "params", "weighted"), [call for call in CALLS if call[0] != "mahalanobis"], ids=str
)
@pytest.mark.parametrize(
    ("dtype", "repeats"), [(np.float32, 1000), (np.float32, 10_900), (np.float64, 10_923), (np.float64, 40_000)]
)
def test_very_wide_rows(rng, metric, params, weighted, dtype, repeats):
    # Repeated terms round the same way at every step, so a running sum drifts in proportion to the width.
    X, named = prepare(rng, np.tile([[0.1, 0.7, 0.3], [0.9, 0.2, 0]], repeats), metric, params, weighted, dtype)
    expected = oracle.cdist(X[1:], X[:1], metric, **named)[0, 0]
    assert_accurate(fd.cdist(X[1:], X[:1], metric, dtype=dtype, **named), expected, metric, dtype)
    tiled = fd.cdist(X[[1] * 11], X[[0] * 11], metric, dtype=dtype, **named)
    assert_array_equal(tiled, fd.cdist(X[1:], X[:1], metric, dtype=dtype, **named)[0, 0])
    if dtype is np.float64 and metric in distance.__all__:
        assert_accurate(getattr(distance, metric)(X[1], X[0], **named), expected, metric, dtype)


@every_metric
@both_precisions
@pytest.mark.parametrize("columns", [5, 300])
def test_equal_rows_and_symmetry_are_exact(rng, metric, params, weighted, dtype, columns):
    X, named = prepare(rng, rng.normal(size=(75, columns)) + 1, metric, params, weighted, dtype)
    X = (X > 1).astype(dtype) + np.eye(1, columns, dtype=dtype) if metric == "dice" else X
    X = np.vstack([X, X[:40]])
    D = fd.cdist(X, X, metric, dtype=dtype, **named)
    assert_array_equal(D, fd.cdist(X, np.asfortranarray(X), metric, dtype=dtype, **named))
    assert_array_equal(fd.pdist(X, metric, dtype=dtype, **named), D[np.triu_indices(len(X), 1)])
    if metric != "russellrao":
        assert not D.diagonal().any()
        assert not D.diagonal(75).any()
    if metric not in ("alpha", "kl"):
        assert_array_equal(D, D.T)


@pytest.mark.parametrize("metric", ["chebyshev", "cityblock", "euclidean", "hamming", "sqeuclidean", "braycurtis"])
@pytest.mark.parametrize("columns", [3, 64, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_small_integers_give_exact_sums(rng, metric, columns, weighted):
    X, w = rng.integers(1, 17, (90, columns)), rng.integers(1, 6, columns) if weighted else None
    assert_array_equal(fd.pdist(X, metric, w=w), scipy_distance.pdist(X, metric, w=w))


@pytest.mark.parametrize(("metric", "params"), [each for each in VARIANTS if each[0] in oracle.DISTRIBUTIONS], ids=str)
def test_near_equal_distributions_keep_their_digits(rng, metric, params):
    X = rng.uniform(0.5, 1, 40) * (1 + 1e-7 * rng.normal(size=(70, 40)))
    # Scaling a row to sum 1 rounds it by 1e-16, which is 1e-9 of these differences.
    assert_allclose(fd.cdist(X, X, metric, **params)[:1, :5], oracle.cdist(X[:1], X[:5], metric, **params), rtol=1e-7)


@both_precisions
@pytest.mark.parametrize("kind", KINDS)
def test_inner_products_are_accurate_beside_the_lengths(rng, kind, dtype):
    for shape in (17, 2), (34, 21), (20, 130), (3, 20_000):
        X = kind(rng, shape, dtype).astype(dtype)
        wide = X.astype(np.longdouble)
        expected, lengths, limits = wide @ wide.T, (wide * wide).sum(1) ** 0.5, np.finfo(dtype)
        S = fd.similarity(X, metric="inner_product", dtype=dtype)
        assert_array_equal(fd.cdist(X, X, "inner_product", dtype=dtype), -S.T)
        fits = abs(expected) <= limits.max
        assert_array_equal(S[~fits], np.sign(expected[~fits]) * np.inf)
        assert (abs(S - expected) <= TOLERANCE[dtype] * np.outer(lengths, lengths) + limits.tiny)[fits].all()


@pytest.mark.parametrize("p", [1 + 1e-9, 1.2, 1.7, 2.7, 4.6, 7.49, 7.99])
def test_powers_from_a_table(rng, p):
    X = np.exp2(rng.uniform(-3, 3, (3000, 1))) * [1, 0]
    assert_allclose(fd.cdist([[0, 0]], X, "minkowski", p=p)[0], X[:, 0], rtol=1e-14)
    odd = np.array([0, 1, 5e-324, 1e-200, 1e200, np.inf, np.nan])
    found = fd.cdist([[0]], odd[:, None], "minkowski", p=p)[0]
    assert_accurate(found, odd, "minkowski", np.float64)
    assert_array_equal(found[:3], odd[:3])


@both_precisions
def test_haversine(rng, dtype):
    places = rng.uniform([-1.5, -np.pi], [1.5, np.pi], (30, 2))
    nearby = places + 10.0 ** rng.uniform(-12, -2, (30, 1))
    antipodes = nearby * [-1, 1] + [0, np.pi]
    X = np.vstack([places, nearby, antipodes, [[np.pi / 2, 0], [-np.pi / 2, 1]]]).astype(dtype)
    D = fd.cdist(X, X, "haversine", dtype=dtype)
    assert_accurate(D, oracle.cdist(X, X, "haversine"), "haversine", dtype)
    assert_array_equal(D, D.T)
    assert not D.diagonal().any()


def kilometres(a, b):
    """By the chord, to 60 digits: extended precision cannot convert degrees finely enough for near places."""
    with mpmath.workdps(60):
        points = []
        for place in a, b:
            north, east = (mpmath.mpf(float(angle)) / 180 for angle in place)
            radius = mpmath.cospi(north)
            points.append(
                mpmath.matrix([radius * mpmath.cospi(east), radius * mpmath.sinpi(east), mpmath.sinpi(north)])
            )
        angle = 2 * mpmath.atan2(mpmath.norm(points[0] - points[1]), mpmath.norm(points[0] + points[1]))
        return float(angle * mpmath.mpf("6371.0088"))


@pytest.mark.parametrize("centre", [(48.9, 2.4), (0, 0), (-17, 180), (90, 0), (-90, 33), (10, 360), (5, -1e6)], ids=str)
def test_kilometres_keep_their_digits(rng, centre):
    near = centre + 10.0 ** rng.uniform(-12, 1, (8, 1)) * rng.normal(size=(8, 2))
    near[:, 0] = np.where(abs(near[:, 0]) > 90, 2 * centre[0] - near[:, 0], near[:, 0])
    near[::2, 1] -= 360
    X = np.vstack([[centre], near, near[:4] * [-1, 1] + [0, 180], rng.uniform(-1, 1, (3, 2)) * [90, 180]])
    D = fd.cdist(X, X, "haversine_km")
    assert_allclose(D[:6], [[kilometres(a, b) for b in X] for a in X[:6]], rtol=1e-12, atol=0)
    assert_array_equal(D, D.T)


def test_minmax_of_counts_is_one_rounded_quotient(rng):
    X = rng.poisson(0.7, (50, 90))
    least, most = np.minimum(X[:, None], X).sum(-1), np.maximum(X[:, None], X).sum(-1)
    assert_array_equal(fd.similarity(X, metric="minmax"), least / most)
    assert_array_equal(fd.cdist(X, X, "minmax"), (most - least) / most)
