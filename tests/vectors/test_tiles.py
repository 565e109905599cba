"""Every path through the vector and bit kernels gives the oracle's values, and the same bits as every other path."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._native.sinks.matrix import fill
from fastdist._native.vectors import float32 as vectors32
from fastdist._native.vectors import float64 as vectors64
from tests import oracle
from tests.examples import BOOLEAN, METRICS, params_for, rows_for


@pytest.fixture(params=[False, True], ids=["differences", "expanded"])
def either_form(request):
    previous = [kernels.compute_like_intel(request.param) for kernels in (vectors32, vectors64)]
    yield
    for kernels, setting in zip((vectors32, vectors64), previous, strict=True):
        kernels.compute_like_intel(setting)


def assert_paths_agree(X, Y, metric, **params):
    """Tiles, few rows, few columns, listed pairs, the triangle and several threads."""
    D = fd.cdist(X, Y, metric, workers=1, **params)
    assert_array_equal(fd.cdist(X, Y, metric, workers=3, **params), D)
    assert_array_equal(fd.cdist(X[:2], Y, metric, **params), D[:2])
    assert_array_equal(fd.cdist(X, Y[1:2], metric, **params), D[:, 1:2])
    assert_array_equal(fd.cdist(X, Y[:5], metric, **params), D[:, :5])
    assert_array_equal(fd.paired(X, Y[: len(X)], metric, **params), D.diagonal())
    square = fd.cdist(X, X, metric, **params)
    assert_array_equal(fd.pdist(X, metric, **params), square[np.triu_indices(len(X), 1)])
    if metric not in ("kl", "alpha"):
        assert_array_equal(square, square.T)
    return D


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("columns", [2, 7, 16, 97])
@pytest.mark.parametrize("metric", METRICS)
def test_all_paths_match_the_oracle(metric, columns, weighted, rng):
    X, Y = rows_for(metric, rng, 27, columns), rows_for(metric, rng, 53, columns)
    Y[3], X[9] = X[3], X[2]
    params = params_for(metric, rng, columns, weighted)
    D = assert_paths_agree(X, Y, metric, **params)
    # The promise for bounded metrics is an absolute 1e-12, which only the root in jensenshannon comes near.
    atol = 1e-12 if metric == "jensenshannon" else 1e-14
    assert_allclose(D, oracle.cdist(X, Y, metric, **params), rtol=1e-12, atol=atol)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "tanimoto", "hellinger"])
@pytest.mark.parametrize("layout", ["spread", "offset", "clusters", "one cluster among others", "huge", "tiny"])
@pytest.mark.usefixtures("either_form")
def test_sums_of_squares_survive_cancellation(metric, layout, rng):
    X = rng.standard_normal((150, 100))
    if layout == "offset":
        X += 1e7
    elif layout == "clusters":
        X = X[rng.integers(0, 12, len(X))] + 1e-3 * X
    elif layout == "one cluster among others":
        X[20:120] = X[0] + 1e-3 * X[20:120]
    elif metric != "sqeuclidean":
        X *= {"spread": 1, "huge": 1e200, "tiny": 1e-200}[layout]
    X = np.abs(X) if metric == "hellinger" else X
    D = assert_paths_agree(X[:60], X, metric)
    step = 9 if metric == "hellinger" else 1  # the oracle takes near-equal distributions to 80 digits, slowly
    expected = oracle.cdist(X[:60:step], X[::step], metric)
    assert_allclose(D[::step, ::step], expected, rtol=1e-12, atol=1e-15 * (metric == "hellinger"))


@pytest.mark.parametrize("metric", sorted(vectors32.NARROW_METRICS))
@pytest.mark.parametrize("columns", [3, 17, 200])
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.usefixtures("either_form")
def test_single_precision(metric, columns, offset, rng):
    X = (rng.standard_normal((70, columns)) + offset).astype(np.float32)
    D = fd.cdist(X[:37], X, metric, dtype=np.float32)
    assert D.dtype == np.float32
    bounded = metric in ("cosine", "correlation", "tanimoto")
    scale = np.square(X).sum(1).max() if metric == "inner_product" else bounded
    assert_allclose(D, oracle.cdist(X[:37], X, metric), rtol=1e-5, atol=1e-6 * scale)
    assert metric == "inner_product" or not D.diagonal().any()
    assert_array_equal(fd.cdist(X[:1], X, metric, dtype=np.float32), D[:1])


@pytest.mark.parametrize(
    ("n", "m", "columns"), [(1100, 900, 3), (5, 5000, 9), (5000, 6, 9), (30, 130, 3000), (3, 5, 70001)]
)
def test_sizes_past_a_block(n, m, columns, rng):
    X, Y = rng.integers(-9, 9, (n, columns)), rng.integers(-9, 9, (m, columns))
    expected = (X * X).sum(1)[:, None] + (Y * Y).sum(1) - 2 * X @ Y.T
    assert_array_equal(fd.cdist(X, Y, "sqeuclidean"), expected)
    square = fd.cdist(X[:1100], X[:1100], "cityblock")
    assert_array_equal(fd.pdist(X[:1100], "cityblock"), square[np.triu_indices(len(square), 1)])


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "q", "f2", "f4", "f8", ">f8", ">i2"]
)
@pytest.mark.parametrize("metric", ["euclidean", "correlation", "hamming", "jaccard"])
def test_any_type_and_layout(dtype, metric, rng):
    X = rng.integers(0, 3, (40, 19)).astype(dtype)
    expected = fd.cdist(X.astype(float), X.astype(float), metric)
    misaligned = np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    for view in X, np.asfortranarray(X), X[::-1, ::-1].copy()[::-1, ::-1], X.repeat(2, 1)[:, ::2], misaligned:
        assert_array_equal(fd.cdist(view, X, metric), expected)
        assert_array_equal(fd.cdist(view[:2], view, metric), expected[:2])


@pytest.mark.parametrize("columns", [1, 2, 15])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev", "tanimoto", "inner_product"])
def test_narrow_rows_that_lie_by_columns(metric, columns, rng):
    Y = rng.normal(size=(601, columns))
    Y[[200, 201, 202, 600]] *= [[0], [1e-200], [np.nan], [1e200]]
    expected = fd.paired(Y[[5] * len(Y)], Y, metric)
    assert_allclose(expected, oracle.cdist(Y[5:6], Y, metric)[0], rtol=1e-12, atol=1e-14)
    for rows in 1, 9:
        assert_array_equal(fd.cdist(np.asfortranarray(Y)[5 : 5 + rows], np.asfortranarray(Y), metric)[0], expected)
    narrow = Y[:200].astype(np.float32)
    found, expected = (fd.cdist(Y[:1] > 0, rows, metric, dtype=np.float32) for rows in (narrow.copy("F"), narrow))
    assert_array_equal(found, expected)


@pytest.mark.parametrize("nbits", [1, 13, 32, 64, 65, 128, 166, 256, 1021, 2048, 9000])
@pytest.mark.parametrize("metric", ["hamming", "cosine", *BOOLEAN])
def test_bits(nbits, metric, rng):
    rows = rng.random((135, nbits)) < rng.random((135, 1))
    rows[0], rows[1], rows[2] = False, True, False
    X, Y = fd.Bits.from_bool(rows[:21]), fd.Bits.from_bool(rows)
    D = assert_paths_agree(X, Y, metric)
    expected = oracle.cdist(rows[:21], rows, metric)
    assert D.dtype == (np.int32 if metric == "hamming" else np.float64)
    assert_allclose(D, expected * nbits if metric == "hamming" else expected, rtol=1e-15, atol=3e-16)


@pytest.mark.parametrize("metric", ["hamming", *BOOLEAN])
def test_packing_boolean_vectors_changes_nothing(metric, rng):
    X = rng.random((300, 70)) < 0.3
    assert_array_equal(fd.cdist(X, X, metric)[:3], fd.cdist(X[:3], X, metric))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.int64, np.float32, np.float64])
def test_counts_in_other_types(dtype, rng):
    codes = fd.Bits.from_bool(rng.random((90, 250)) < rng.random((90, 1)))
    counts = fd.pdist(codes, dtype=dtype)
    assert counts.dtype == dtype
    assert_array_equal(counts, fd.pdist(codes))


@pytest.mark.parametrize(
    "metric", ["cosine", "correlation", "tanimoto", "minmax", "hamming", "bhattacharyya", *BOOLEAN]
)
def test_similarity_is_the_distance_turned_round(metric, rng):
    X = rows_for(metric, rng, 40, 20)
    D = oracle.cdist(X, X, metric)
    assert_allclose(fd.similarity(X, metric=metric), np.exp(-D) if metric == "bhattacharyya" else 1 - D, atol=1e-14)


@pytest.mark.parametrize("side", ["x_origin", "y_origin"])
@pytest.mark.parametrize(("rows", "columns"), [(1, 3), (40, 3), (2, 70), (40, 70)])
def test_products_from_an_origin(side, rows, columns, rng):
    X, Y, origin = (rng.integers(-9, 9, shape) for shape in ((rows, columns), (30, columns), columns))
    measure = vectors64.VectorMeasure(X, None, Y.astype(float), None, "inner", {side: origin}, False)
    products = np.empty((rows, 30))
    fill(products, measure, False, 1, None)
    assert_array_equal(products, (X - origin) @ Y.T if side == "x_origin" else X @ (Y - origin).T)


@pytest.mark.parametrize("metric", METRICS)
def test_rows_that_change_during_a_call_spoil_only_their_own_distances(metric, rng):
    X, params = rows_for(metric, rng, 120, 40), params_for(metric, rng, 40, weighted=True)
    original, expected, done = X.copy(), fd.cdist(X[:60], X[:60], metric, **params), threading.Event()
    guarded = np.full((122, 120), -7.0)

    def disturb():
        while not done.is_set():
            X[60:] = np.nan
            X[60:] = original[60:]

    thread = threading.Thread(target=disturb)
    thread.start()
    try:
        for _ in range(3):
            fd.cdist(X, X, metric, out=guarded[1:-1], workers=1, **params)
            assert_array_equal(guarded[1:61, :60], expected)
    finally:
        done.set()
        thread.join()
    assert (guarded[[0, -1]] == -7).all()
