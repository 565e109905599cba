"""What a program written for scipy.spatial.distance may rely on, and where fastdist is right instead."""

import gc
import inspect
import subprocess
import sys
import weakref
from fractions import Fraction

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance as scipy_distance

import fastdist as fd
from fastdist import distance
from tests import oracle

ALIASES = {
    "chebyshev": "chebychev cheby cheb ch",
    "cityblock": "cblock cb c manhattan l1",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "euclid eu e l2",
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j",
    "jensenshannon": "js",
    "mahalanobis": "mahal mah",
    "minkowski": "mi m pnorm",
    "seuclidean": "se s",
    "sqeuclidean": "sqe sqeuclid",
}
METRICS = sorted(name for name in oracle.FORMULAS if hasattr(scipy_distance, name))
WEIGHTED = [name for name in METRICS if name not in oracle.UNWEIGHTED]
U, V = [1.0, 2, 0], [2.0, 1, 3]


def neutral(metric, columns):
    """The parameters that a metric's two-vector function cannot do without."""
    return {"seuclidean": {"V": np.ones(columns)}, "mahalanobis": {"VI": np.eye(columns)}}.get(metric, {})


def pair(metric, u, v, **params):
    return getattr(distance, metric)(u, v, **params)


def cdist(metric, u, v, **params):
    return distance.cdist(np.asarray(u)[None], np.asarray(v)[None], metric, **params)[0, 0]


def pdist(metric, u, v, **params):
    return distance.pdist(np.array([u, v]), metric, **params)[0]


def among_many(metric, u, v, **params):
    """The pair as one entry of a matrix that is too large for any short cut."""
    XA, XB = (np.ones((70, len(row)), np.asarray(row).dtype) for row in (u, v))
    XA[41], XB[37] = u, v
    return distance.cdist(XA, XB, metric, **params)[41, 37]


def paired(metric, u, v, **params):
    return fd.paired(np.asarray(u)[None], np.asarray(v)[None], metric, **params)[0]


BULK = [cdist, pdist, among_many, paired]
every_path = pytest.mark.parametrize("path", [pair, *BULK])
bulk_paths = pytest.mark.parametrize("path", BULK)


# Names


def test_public_names():
    assert len(METRICS) == 19
    assert set(scipy_distance.__all__) <= set(distance.__all__)
    assert (fd.cdist, fd.pdist, fd.squareform) == (distance.cdist, distance.pdist, distance.squareform)


@pytest.mark.parametrize("name", sorted({*scipy_distance.__all__} - {"directed_hausdorff"}))
def test_signatures(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    ours, theirs = positional(getattr(distance, name)), positional(getattr(scipy_distance, name))
    if name in ("cdist", "pdist"):  # The default metric depends on the kind of rows.
        ours, theirs = [each[0] for each in ours], [each[0] for each in theirs]
    assert ours == theirs
    assert getattr(distance, name).__name__ == name


@pytest.mark.parametrize("metric", METRICS)
def test_spellings(rng, metric):
    X = rng.integers(0, 4, (12, 5)) + np.eye(12, 5)
    expected = distance.pdist(X, metric)
    for name in [*ALIASES.get(metric, "").split(), metric.upper(), f"test_{metric}"]:
        assert_array_equal(distance.pdist(X, name), expected)
    assert_allclose(distance.pdist(X, getattr(distance, metric)), expected, rtol=1e-12, atol=1e-15)


def test_scipy_is_not_imported():
    code = "import sys; from fastdist import distance as d; d.pdist([[0], [1], [3]], 'mah')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'scipy' not in sys.modules"], check=True)


# Callables


@pytest.mark.parametrize("dtype", [np.int8, np.float32, bool, complex, object, "U1"])
def test_a_callable_gets_the_rows_as_they_are(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]]).astype(dtype)

    def differing(u, v, *, scale):
        assert u.dtype == v.dtype == X.dtype
        return scale * int((u != v).sum())

    assert_array_equal(distance.pdist(X, differing, scale=3), np.array([3.0, 6, 3]), strict=True)
    assert_array_equal(distance.cdist(X[:1], X, differing, scale=1), np.array([[0.0, 1, 2]]), strict=True)


@pytest.mark.parametrize("name", ["euclidean", "e", "Euclidean", "dice", "jaccard", "hamming", "se", "mahal"])
@pytest.mark.parametrize("dtype", [np.int16, bool])
def test_a_callable_named_after_a_metric_gets_what_it_gets_in_scipy(name, dtype):
    calls = []

    def spy(u, v, **params):
        calls.append((u.dtype, {key: np.round(value, 9).tolist() for key, value in params.items()}))
        return 7

    spy.__name__ = name
    X = np.array([[0, 1], [2, 2], [3, 0]], dtype)
    assert distance.pdist(X, spy).tolist() == scipy_distance.pdist(X, spy).tolist() == [7, 7, 7]
    assert calls[:3] == calls[3:]


def test_keywords_of_the_functions_need_the_function():
    X = [[1, 0], [0, 1]]
    assert_allclose(distance.pdist(X, distance.jensenshannon, base=2), [1])
    assert_allclose(distance.pdist(X, distance.correlation, centered=False), [1])


# Dtypes


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "i1", "u8", "?"])
@every_path
def test_results_are_float64(path, metric, dtype):
    u, v = np.array(U).astype(dtype), np.array([0, 1, 3]).astype(dtype)
    result = path(metric, u, v, **neutral(metric, 3))
    keeps_dtype = path is pair and metric == "sqeuclidean" and u.dtype.kind == "f"
    assert type(result) is (u.dtype.type if keeps_dtype else np.float64)
    assert_allclose(result, oracle.cdist([u], [v], metric, **neutral(metric, 3))[0, 0], rtol=1e-14)


@pytest.mark.parametrize("metric", METRICS)
def test_longdouble_is_kept_as_in_scipy(metric):
    u, params = np.array(U, np.longdouble), neutral(metric, 3)
    expected = scipy_distance.cdist([u], [V], metric, **params)
    assert distance.cdist([u], [V], metric, **params).dtype == expected.dtype
    for path in (cdist, pair):
        assert_allclose(float(path(metric, u, V, **params)), oracle.cdist([U], [V], metric, **params)[0, 0])


@pytest.mark.parametrize("path", [pair, cdist, pdist])
def test_longdouble_keeps_its_digits(path):
    epsilon = np.finfo(np.longdouble).eps
    assert path("euclidean", [1 + epsilon], [np.longdouble(1)]) == epsilon
    assert path("cityblock", [1], [0], w=np.array([1 + epsilon])) == 1 + epsilon


def test_complex():
    for metric in ("euclidean", "cityblock", "chebyshev", "minkowski"):
        assert pair(metric, [1 + 1j], [0j]) == pytest.approx(2**0.5)
    assert repr(distance.sqeuclidean([1 + 1j], [0j])) == repr(np.complex128(2))
    for metric in ("cosine", "correlation", "jensenshannon"):
        with pytest.raises(TypeError, match="real"):
            pair(metric, [1 + 1j, 2], [1j, 1])
    with pytest.raises(ValueError, match="complex"):
        distance.pdist([[1j], [2]])


def test_objects_and_strings():
    assert distance.euclidean([Fraction(3), 4], np.array([0, 0], object)) == 5
    assert distance.hamming(["eggs", "spam"], ["eggs", "ham"]) == 0.5
    assert distance.hamming([None, 2**70], [None, 2**70 + 1]) == 0.5
    for dtype in (object, str):
        assert distance.pdist(np.array([[1, 0], [0, 1]]).astype(dtype), "cosine") == [1]
    with pytest.raises(ValueError, match=r"number|convert"):
        distance.pdist([["a", "b"], ["c", "d"]], "euclidean")


@pytest.mark.parametrize("metric", ["cityblock", "cosine", "euclidean", "jensenshannon", "minkowski", "sqeuclidean"])
def test_masked_values_are_missing(metric):
    X = np.ma.masked_equal([[1, 999], [3, 4]], 999)
    assert np.isnan([getattr(distance, metric)(*X), getattr(distance, metric)(X[1].data, X[0])]).all()
    for rows in X, list(X), [X[1].data, X[0]]:
        assert_array_equal(distance.pdist(rows, metric), [nan])
    assert type(distance.cdist(X, X, metric)) is np.ndarray


def test_masks_reach_the_other_functions():
    u, v = np.ma.masked_equal([1, 999], 999), np.array([3, 4])
    assert np.isnan([distance.seuclidean(u, v, v), distance.seuclidean(v, v + 1, u)]).all()
    assert np.isnan(distance.mahalanobis(u, v, np.eye(2)))
    assert_array_equal(distance.squareform(u[1:]), [[0, nan], [nan, 0]])
    with pytest.raises(ValueError, match="NaN"):
        distance.directed_hausdorff(u[None], v[None])


def test_two_vector_functions_take_tensors():
    torch = pytest.importorskip("torch")
    for options in {"dtype": torch.bfloat16}, {"requires_grad": True}:
        u, v = torch.tensor([1.0, 0], **options), torch.tensor([1.0, 1], **options)
        assert_allclose([distance.cosine(u, v), distance.sqeuclidean(u, v)], [1 - 0.5**0.5, 1], rtol=1e-15)


@pytest.mark.parametrize("other", [1, -1])
def test_hamming_keeps_large_labels_in_lists_apart(other):
    u, v = [2**63 + 1, other], [2**63 + 2, other]  # NumPy would make both the same floats
    assert distance.hamming(u, v) == distance.pdist([u, v], "hamming")[0] == distance.cdist([u], [v], "h")[0, 0] == 0.5


def test_two_vector_functions_refuse_sparse_input():
    with pytest.raises(ValueError, match=r"(?i)sparse"):
        distance.cosine(sparse.csr_array([[1, 2]]), sparse.csr_array([[1, 2]]))


@pytest.mark.parametrize("metric", METRICS)
def test_inputs_are_neither_changed_nor_kept(rng, metric):
    X = rng.random((40, 3))
    original = X.copy()
    results = [distance.cdist(X, X, metric), distance.pdist(X, metric)]
    pair(metric, X[0], X[1], **neutral(metric, 3))
    assert_array_equal(X, original)
    references = [weakref.ref(array) for array in (X, *results)]
    gc.disable()
    try:
        del X, results
        assert all(reference() is None for reference in references)
    finally:
        gc.enable()


# Parameters


@pytest.mark.parametrize("metric", WEIGHTED)
@every_path
def test_weights(path, metric):
    assert path(metric, U, V, w=None) == path(metric, U, V)
    for w in ([1, 2, 3], [0.5, 0, 4]):
        assert_allclose(path(metric, U, V, w=w), oracle.cdist([U], [V], metric, w=w)[0, 0], rtol=1e-14)
    zero = "canberra chebyshev cityblock euclidean jaccard minkowski sqeuclidean yule"
    if not (path is pair and metric == "sokalsneath"):
        assert_array_equal(path(metric, U, V, w=[0, 0, 0]), 0 if metric in zero.split() else nan)
    for w in ([1, 2], [1, -1, 1], [[1, 2, 3]]):
        with pytest.raises(ValueError, match=r"\bw\b|weights|1-D"):
            path(metric, U, V, w=w)


@every_path
def test_a_zero_weight_hides_nan_only_from_a_maximum(path):
    for metric in ("euclidean", "sqeuclidean", "cityblock", "braycurtis", "canberra", "cosine"):
        assert np.isnan(path(metric, [1, nan], [3, 1], w=[1, 0]))
    assert np.isnan(path("minkowski", [1, nan], [3, 1], w=[1, 0], p=3))
    assert path("chebyshev", [1, nan], [3, 1], w=[5, 0]) == 2
    assert path("minkowski", [1, nan], [3, 1], w=[5, 0], p=inf) == 2


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *[(metric, {"w": [1, 1, 1]}) for metric in ("jensenshannon", "mahalanobis", "seuclidean")],
        *[("euclidean", {name: 1}) for name in ("p", "V", "VI", "unknown")],
        ("jensenshannon", {"base": 2}),
        ("correlation", {"centered": False}),
    ],
)
@bulk_paths
def test_foreign_keywords(path, metric, params):
    with pytest.raises(TypeError, match=next(iter(params))):
        path(metric, U, V, **neutral(metric, 3), **params)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard", lambda u, v: 1.0])
@pytest.mark.parametrize("call", [distance.pdist, lambda X, *rest, **named: distance.cdist(X, X, *rest, **named)])
def test_out(rng, call, metric):
    X = rng.random((6, 6)).astype(np.float32)
    expected = call(X, metric)
    out = np.empty_like(expected)
    assert call(X, metric, out=out) is out
    assert_array_equal(out, expected)
    read_only = np.empty_like(expected)
    read_only.flags.writeable = False
    strided = np.empty((*out.shape, 2))[..., 0]
    for wrong in (out[1:], out[None], strided, out.astype(">f8"), out.astype("f4"), read_only):
        with pytest.raises(ValueError, match=r"(?i)out"):
            call(X, metric, out=wrong)
    with pytest.raises(TypeError, match="out"):
        call(X, metric, out=out.tolist())
    with pytest.raises(TypeError):
        call(X, metric, out)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", lambda u, v: abs(u - v).sum()])
@pytest.mark.parametrize("n", [4, 300])
def test_out_may_overlap_the_input(rng, n, metric):
    X = rng.random((n, n))
    rows = X[: n if isinstance(metric, str) else 4]
    out = X.ravel()[: len(rows) ** 2].reshape(len(rows), -1)
    expected = distance.cdist(rows, rows, metric)
    assert_array_equal(distance.cdist(rows, rows, metric, out=out), expected)


@every_path
def test_p(path):
    assert path("minkowski", [0, 0], [3, 4]) == 5
    for p, expected in [(0.5, (3**0.5 + 2) ** 2), (np.int8(1), 7), (np.float32(3), 91 ** (1 / 3)), (inf, 4)]:
        assert_allclose(path("minkowski", [0, 0], [3, 4], p=p), expected, rtol=1e-14)
    for p in (0, -1, nan):
        with pytest.raises(ValueError, match=r"\bp\b"):
            path("minkowski", [1, 2], [3, 5], p=p)


def test_default_variances_come_from_both_inputs():
    for metric in ("se", "mahal"):
        assert_allclose(distance.cdist([[0]], [[1], [2]], metric), [[1, 2]])
    assert np.isnan(distance.pdist([[0.1, 1], [0.1, 2], [0.1, 4]], "se")).all()


@every_path
def test_variances(path):
    assert path("seuclidean", [0, 0], [1, 1], V=[0, 1]) == inf
    assert np.isnan(path("seuclidean", [1, 0], [1, 1], V=[0, 1]))
    with pytest.raises(TypeError if path is pair else ValueError, match="V"):
        path("seuclidean", [0, 0], [1, 1], V=[1])
    if path is pair:
        with pytest.raises(ValueError, match="negative"):
            path("seuclidean", [0, 0], [2, 1], V=[1, -1])
    else:
        assert_allclose(path("seuclidean", [0, 0], [2, 1], V=[1, -1]), 3**0.5)


@every_path
def test_any_square_matrix_serves_as_an_inverse_covariance(path):
    assert_allclose(path("mahalanobis", [0, 0], [1, 1], VI=[[1, 2], [0, 1]]), 2)
    assert_allclose(path("mahalanobis", [0, 0], [2, 1], VI=np.diag([1, -1])), 3**0.5)
    assert np.isnan(path("mahalanobis", [0, 0], [1, 2], VI=np.diag([1, -1])))
    assert_allclose(path("mahalanobis", [0, 0], [1, 2], VI=[[1, 1], [1, 1]]), 3)
    assert_allclose(path("mahalanobis", [0], [3], VI=4), 6)
    for size in (1, 3):
        with pytest.raises(ValueError, match="VI"):
            path("mahalanobis", [0, 0], [1, 1], VI=np.eye(size))


def test_a_covariance_that_has_no_inverse():
    for rows in (0, 1, 3):
        with pytest.raises(ValueError, match=r"rows|observations"):
            distance.pdist(np.eye(3)[:rows], "mahalanobis")
    with pytest.raises(np.linalg.LinAlgError):
        distance.pdist([[0, 1], [1, 1], [2, 1], [5, 1]], "mahalanobis")


def test_two_vector_calls_in_a_row_do_not_affect_each_other():
    big = np.array([2**53, 1])
    calls = [
        (big * 1.0, big + 0.5),
        (big, np.add(big, [1, 0])),
        (np.int8([1, 2]), np.int8([1, 3])),
        ([1, 2, 3, 4], [1, 2, 0, 0]),
    ]
    assert [distance.hamming(u, v) for u, v in calls * 2] == [0.5] * 8
    assert [distance.cityblock([0, 0], [1, 2], w) for w in (None, [2, 2], None)] == [3, 6, 3]


# NaN, inf, zeros and empty input

SPECIAL_ROWS = [([1, nan, 3], [2, 1, 0]), ([1, inf, 3], [2, 1, 0]), ([0, 0, 0], [1, 1, 0]), ([0] * 3,) * 2, ([], [])]
SPECIAL_VALUES = {
    "euclidean minkowski seuclidean": [nan, inf, 2**0.5, 0, 0],
    "sqeuclidean cityblock": [nan, inf, 2, 0, 0],
    "chebyshev": [nan, inf, 1, 0, 0],
    "mahalanobis": [nan, nan, 2**0.5, 0, 0],
    "cosine correlation": [nan] * 5,
    "braycurtis dice": [nan, nan, 1, nan, nan],
    "canberra": [nan, nan, 2, 0, 0],
    "jensenshannon": [nan, nan, inf, inf, inf],
    "hamming": [1, 1, 2 / 3, 0, nan],
    "jaccard": [1 / 3, 1 / 3, 1, 0, 0],
    "rogerstanimoto": [0.5, 0.5, 0.8, 0, nan],
    "russellrao": [1 / 3, 1 / 3, 1, 1, nan],
    "sokalsneath": [0.5, 0.5, 1, nan, nan],
    "yule": [0] * 5,
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", range(5))
@every_path
def test_special_values(path, case, metric):
    expected = next(values for names, values in SPECIAL_VALUES.items() if metric in names.split())[case]
    u, v = np.array(SPECIAL_ROWS[case], float)
    if path is pair and metric == "jensenshannon":
        expected = [nan, nan, nan, nan, 0][case]
    for rows in ((u, v), (v, u)):
        if path is pair and metric == "sokalsneath" and case >= 3:
            with pytest.raises(ValueError, match="false"):
                path(metric, *rows)
        else:
            assert_allclose(path(metric, *rows, **neutral(metric, len(u))), expected, rtol=1e-15)


@pytest.mark.parametrize("metric", METRICS)
def test_the_diagonal_is_computed(metric):
    X = np.tile([[1, nan, 3], [0, 0, 0], [1, 0, 2], [inf, 1, 1]], (20, 1))
    params = neutral(metric, 3)
    expected = [cdist(metric, row, row.copy(), **params) for row in X[:4]]
    assert_array_equal(distance.cdist(X, X, metric, **params).diagonal(), expected * 20)
    assert expected[2] == (1 / 3 if metric == "russellrao" else 0)


@pytest.mark.parametrize("metric", METRICS)
def test_no_rows(rng, metric):
    X = rng.random((5, 3))
    assert distance.cdist(X[:0], X, metric).shape == (0, 5)
    assert distance.cdist(X, X[:0], metric).shape == (5, 0)
    params = neutral(metric, 3) if metric == "mahalanobis" else {}
    for rows in (0, 1):
        assert distance.pdist(X[:rows], metric, **params).shape == (0,)


# Errors and shapes


@pytest.mark.parametrize("metric", METRICS)
def test_two_vector_shapes(metric):
    params = neutral(metric, 3)
    with pytest.raises(TypeError if metric == "seuclidean" else ValueError):
        pair(metric, U, V[:2], **params)
    if metric in ("correlation", "cosine", "hamming", "seuclidean"):
        with pytest.raises((TypeError, ValueError)):
            pair(metric, U, [1.0], **params)
    elif metric != "jensenshannon":
        assert_allclose(pair(metric, U, [1.0], **params), pair(metric, U, [1.0] * 3, **params))
    if metric not in ("euclidean", "jensenshannon", "minkowski", "sqeuclidean"):
        with pytest.raises(ValueError, match="Input vector should be 1-D"):
            pair(metric, [U], [V], **params)


def test_three_functions_reduce_the_last_axis():
    rows = [[0, 0], [3, 4]]
    assert distance.euclidean(rows, [0, 0]).tolist() == [0, 5]
    assert distance.sqeuclidean([rows], [0, 0], w=[1, 2]).tolist() == [[0, 41]]
    assert distance.minkowski([0, 0], rows, 1).tolist() == [0, 7]


@pytest.mark.parametrize("params", [{}, {"axis": 1}, {"axis": -1, "keepdims": True}, {"base": 2}])
def test_jensenshannon_along_an_axis(rng, params):
    p, q = rng.random((3, 4, 5)), rng.random((3, 4, 5))
    for other in (q, q[:1], q[:, :1]):
        expected = scipy_distance.jensenshannon(p, other, **params)
        if other.shape[params.get("axis", 0)] > 1:
            result = distance.jensenshannon(p, other, **params)
            assert result.shape == expected.shape
            assert_allclose(result, expected, rtol=1e-10)


@every_path
def test_jensenshannon_of_negative_entries(path):
    assert path("jensenshannon", [2, -1], [1, 1]) == inf
    assert path("jensenshannon", [-1, -1], [1, 1]) == (0 if path is pair else inf)
    assert_allclose(path("jensenshannon", [1, 0], [0, 1]), np.log(2) ** 0.5)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, r"2-D|2-dim", (U, [V])),
        (ValueError, r"2-D|2-dim", ([[U]], [V])),
        (ValueError, "columns", ([U], [V[:2]])),
        (ValueError, "kulsinski", ([U], [V], "kulsinski")),
        (ValueError, "test_cos", ([U], [V], "test_cos")),
        (TypeError, "metric", ([U], [V], 2)),
    ],
)
def test_bulk_errors(error, message, arguments):
    with pytest.raises(error, match=message):
        distance.cdist(*arguments)


def test_a_result_too_large_for_memory_is_refused():
    X = np.zeros((2_000_000, 1))
    for call in (lambda: distance.pdist(X), lambda: distance.cdist(X, X)):
        with pytest.raises(MemoryError, match=r"(?s)\d.*topk.*pairs.*out"):
            call()


# Where SciPy is wrong

MASKS = [255.0, 255, 0, 0], [255.0, 0, 255, 0]


@pytest.mark.parametrize(
    ("metric", "u", "v", "params", "expected"),
    [
        ("euclidean", np.uint8([1]), np.uint8([2]), {}, 1),
        ("cosine", np.uint16([60000, 0]), np.uint16([60000, 60000]), {}, 1 - 0.5**0.5),
        ("dice", *MASKS, {}, 0.5),
        ("dice", *np.uint8(MASKS), {}, 0.5),
        ("dice", [1, 0, 0], [2, 0, 0], {}, 0),
        ("dice", [0.5, 0.2, 0, 1], [0.9, 0, 0.4, 1], {}, 0.275),
        ("rogerstanimoto", *MASKS, {}, 2 / 3),
        ("russellrao", *MASKS, {}, 0.75),
        ("sokalsneath", *MASKS, {}, 0.8),
        ("yule", *MASKS, {}, 1),
        ("jensenshannon", [2, 3], [6, 9], {}, 0),
        ("jensenshannon", [1, inf, 3], [2, inf, 0], {}, nan),
        ("cosine", [1, 1], [1, 1], {}, 0),
        ("cosine", [1e200, 0], [1e200, 1e200], {}, 1 - 0.5**0.5),
        ("cosine", [1e-200, 0], [1e-200, 1e-200], {}, 1 - 0.5**0.5),
        ("correlation", [0.1] * 3, [0.7] * 3, {}, nan),
        ("correlation", [0.1] * 3, [0.2] * 3, {}, nan),
        ("correlation", [0.1] * 3, [1, 2, 3], {"w": [0.1, 0.2, 0.4]}, nan),
        ("chebyshev", [1, nan], [0, 0], {}, nan),
        ("minkowski", [1, nan], [0, 0], {"p": inf}, nan),
        ("minkowski", [10, 0.1], [0, 0], {"p": 400}, 10),
        ("hamming", [2**53], [2**53 + 1], {}, 1),
        ("hamming", [2**53], [2**53 + 1], {"w": [2]}, 1),
        ("euclidean", [1e200], [0], {}, 1e200),
        ("euclidean", [1e-200], [0], {}, 1e-200),
    ],
)
@every_path
def test_right_where_scipy_is_wrong(path, metric, u, v, params, expected):
    assert_allclose(path(metric, u, v, **params), expected, rtol=1e-14)


@every_path
def test_jensenshannon_near_zero(path):
    x = np.array([0.1, 0.2, 0.7])
    assert 0 <= path("jensenshannon", x, 3 * x) < 1e-15
    assert 0 <= path("jensenshannon", [0, 1], [5e-324, 1]) < 1e-15
