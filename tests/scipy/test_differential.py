"""Random but seeded calls, on which fastdist and SciPy must agree."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import distance as scipy_distance

from fastdist import distance
from tests import oracle

METRICS = sorted(name for name in oracle.FORMULAS if hasattr(scipy_distance, name))
DTYPES = ["f8", ">f8", "f4", "f2", "i8", ">i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]
# Either side of the edges of lanes, tiles, words and blocks.
ROWS = [1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 33, 49, 65, 130]
COLUMNS = [1, 2, 3, 4, 7, 8, 9, 15, 17, 31, 32, 33, 63, 64, 65, 129, 257, 520]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    read_only,
    np.ndarray.tolist,
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    lambda X: X.repeat(2, axis=0)[::2],
    lambda X: X.repeat(3, axis=1)[:, ::3],
    lambda X: np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
]


def draw_rows(rng, metric, dtype, shape):
    """Rows with zeros and repeated values, and none of the input on which SciPy is wrong."""
    kind = np.dtype(dtype).kind
    X = rng.integers(0 if kind == "u" else -3, 4, shape) if kind != "f" else rng.normal(size=shape)
    X = X * (rng.random(shape) < 0.7)
    if metric == "jensenshannon":
        X = abs(X)
    if metric == "dice":
        X = abs(X).clip(0, 1)
    if metric == "correlation":  # No constant rows.
        X[:, 0], X[:, -1] = 0, 1
    return X.astype(dtype)


def draw_params(rng, metric, columns, explicit):
    params = {"p": rng.choice([0.5, 1, 1.5, 2, 2.5, 3, 4, 7, np.inf])} if metric == "minkowski" else {}
    if metric == "seuclidean" and explicit:
        params["V"] = rng.random(columns) + 0.1
    elif metric == "mahalanobis" and explicit:
        factor = rng.normal(size=(columns, columns))
        params["VI"] = factor @ factor.T / columns + np.eye(columns)
    elif metric not in oracle.UNWEIGHTED and explicit:
        params["w"] = rng.random(columns) * 3 * (rng.random(columns) < 0.8)
        params["w"][[0, -1]] += 0.5
    return params


def draw_calls(metric):
    rng = np.random.default_rng(METRICS.index(metric))
    for dtype, layout, explicit in itertools.product(DTYPES, LAYOUTS, [False, True]):
        n, m, columns = rng.choice(ROWS), rng.choice(ROWS), rng.choice(COLUMNS)
        if metric == "mahalanobis":  # SciPy is cubic here, and a default covariance needs enough rows.
            columns = min(columns, 33 if explicit else 9)
        if metric in ("mahalanobis", "seuclidean") and not explicit:
            n += 40
        other = dtype if rng.random() < 0.7 else rng.choice(DTYPES)
        XA, XB = draw_rows(rng, metric, dtype, (n, columns)), draw_rows(rng, metric, other, (m, columns))
        if metric == "dice" and explicit:  # Given weights, SciPy's bulk calls count a fraction as true.
            XA, XB = (X.astype(bool).astype(X.dtype) for X in (XA, XB))
        yield layout(XA), LAYOUTS[rng.integers(len(LAYOUTS))](XB), draw_params(rng, metric, columns, explicit)


def assert_agree(ours, theirs, metric):
    assert ours.dtype == np.float64
    if metric == "jensenshannon":  # SciPy's root magnifies its rounding near 0, and can make it NaN.
        ours, theirs = ours**2, np.nan_to_num(theirs, posinf=np.inf) ** 2
    # Each side may be 1e-12 from the truth, but both do far better on this tame data.
    assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("metric", METRICS)
def test_matrices(metric):
    for XA, XB, params in draw_calls(metric):
        A, B = np.array(XA, float), np.array(XB, float)
        assert_agree(distance.cdist(XA, XB, metric, **params), scipy_distance.cdist(A, B, metric, **params), metric)
        assert_agree(distance.pdist(XA, metric, **params), scipy_distance.pdist(A, metric, **params), metric)


@pytest.mark.parametrize("metric", METRICS)
def test_two_vectors(metric):
    for XA, XB, params in draw_calls(metric):
        u, v = np.array(XA[0], float), np.array(XB[-1], float)
        if (metric in ("mahalanobis", "seuclidean") and not params) or not (u.any() and v.any()):
            continue
        ours, theirs = (
            getattr(distance, metric)(XA[0], XB[-1], **params),
            scipy_distance.cdist([u], [v], metric, **params),
        )
        if ours.dtype.itemsize < 8:
            assert metric == "sqeuclidean"
            assert_allclose(ours, theirs[0, 0], rtol=np.finfo(ours.dtype).eps)
        elif not np.isnan(theirs[0, 0]):
            assert_agree(ours, theirs[0, 0], metric)
