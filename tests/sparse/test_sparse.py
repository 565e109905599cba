"""Sparse matrices give what their dense twins give."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._base.metrics import TABLES
from fastdist._rows.compressed import Compressed
from fastdist._rows.sparse import Sparse
from tests import oracle
from tests.checks import assert_pairs, assert_searches_match, assert_topk
from tests.forcing import force, methods_for

sparse = pytest.importorskip("scipy.sparse")

METRICS = sorted({metric.name for metric in TABLES["sparse rows"].values() if not metric.takes_missing})
NUMERIC = ["euclidean", "sqeuclidean", "cityblock", "cosine", "correlation", "braycurtis", "inner_product"]
FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]


def skewed(rng, count, columns, signed=True):
    """A few columns are in most rows. Some rows are empty, equal or nearly equal."""
    values = rng.standard_normal((count, columns)) if signed else rng.random((count, columns))
    rows = values * (rng.random((count, columns)) < 1.5 / np.arange(2, columns + 2))
    rows[5::11] = rows[0]
    rows[6::13] = rows[0] * (1 + 1e-9 * rng.random(columns))
    rows[7::50] = 0
    return rows


def assert_accurate(found, expected, metric):
    """The promise: relative for the Minkowski family, absolute for bounded metrics."""
    assert_allclose(found, expected, rtol=1e-12, atol=0 if metric in NUMERIC[:3] else 1e-12)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 1100), (9, 17), (60, 5), (30, 1030)])
def test_matrices(metric, n, m, rng):
    rows = skewed(rng, n + m, 30, signed=metric != "minmax") * 1.5
    if metric == "hamming":
        rows = rows.round()
    X, Y = sparse.csr_array(rows[:n]), sparse.csr_array(rows[n:])
    D = fd.cdist(X, Y, metric)
    assert_accurate(D, oracle.cdist(rows[:n], rows[n:], metric), metric)
    assert_array_equal(fd.cdist(Y, X, metric).T, D)
    assert_array_equal(fd.cdist(X, Y, metric, dtype=np.float32), D.astype(np.float32))
    i, j = rng.integers(0, n, 200), rng.integers(0, m, 200)
    assert_array_equal(fd.paired(X[i], Y[j], metric), D[i, j])
    assert_array_equal(fd.pdist(Y, metric), fd.cdist(Y, Y, metric)[np.triu_indices(m, 1)])
    if TABLES["sparse rows"][metric].complement:
        assert_allclose(fd.similarity(X, Y, metric), 1 - D, rtol=0, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_ones_and_zeros_match_the_dense_kernels(metric, rng):
    rows = skewed(rng, 70, 30) != 0
    assert_allclose(fd.pdist(sparse.csr_array(rows), metric), fd.pdist(rows, metric), rtol=0, atol=4e-16)


@pytest.mark.parametrize("metric", [*NUMERIC, "minmax"])
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-72, 1e69, 1e150, 1e300])
def test_extreme_scales(metric, scale, rng):
    rows = skewed(rng, 30, 12, signed=metric != "minmax") * scale
    rows[1] /= scale
    with np.errstate(over="ignore"):
        expected = oracle.cdist(rows, rows, metric)
    found = fd.cdist(sparse.csr_array(rows), sparse.csr_array(rows), metric)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-320 if metric in (*NUMERIC[:3], "inner_product") else 1e-12)
    assert found[0, 5] == 0 or metric == "inner_product"


@pytest.mark.parametrize("metric", [*NUMERIC, "minmax"])
def test_long_rows_of_equal_values_whose_errors_add_up(metric):
    rows = np.full((10, 100_000), 0.1) * np.linspace(1, 3, 10)[:, None]
    rows[::2, :3000] = 0
    assert_accurate(fd.pdist(sparse.csr_array(rows), metric), oracle.pdist(rows, metric), metric)


@pytest.mark.parametrize("metric", [*NUMERIC, "hamming", "jaccard"])
def test_nan_and_infinity(metric):
    rows = np.array([[np.nan, 0, 1], [0, np.inf, 0], [0, -np.inf, 2], [1, 1, 0], [0, 0, 0]] * 3)
    assert_allclose(fd.pdist(sparse.csr_array(rows), metric), oracle.pdist(rows, metric), atol=1e-15)


def test_minmax_equals_the_dense_metric():
    rows = np.array([[4, 1], [1, 1], [0, 0], [0, 0], [4000, 1], [4001, 1], [np.nan, 1], [np.inf, 1], [0, np.inf]])
    assert_array_equal(fd.pdist(sparse.csr_array(rows), "minmax"), fd.pdist(rows, "minmax"))
    S = fd.similarity(sparse.csr_array(rows), metric="minmax")
    assert [S[0, 1], S[2, 3], S[4, 5]] == [0.4, 0, 4001 / 4002]
    with pytest.raises(ValueError, match="row 2 of XB has a negative entry"):
        fd.cdist(sparse.csr_array(rows), sparse.csr_array([[np.nan, 1], [0, 0], [-1, 0]]), "minmax")


def test_known_values():
    def distance(u, v, metric=None):
        return fd.pdist(sparse.csr_array([u, v]), metric)[0]

    assert distance([1e8], [1e8 + 1]) == 1
    assert distance([1, 0], [1, 1e-9], "cosine") == pytest.approx(5e-19, rel=1e-12, abs=0)
    assert distance([1, 1, 1], [-1, -1, -1], "cosine") == 2
    assert distance(np.int8([-128] * 9), np.int8([127] * 9), "sqeuclidean") == 9 * 255**2
    assert len(fd.pairs(sparse.csr_array([[2, 2, 0, 0], [3, 0, 3, 0]]), metric="cosine", min_similarity=0.5)) == 1


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", FORMATS)
def test_every_format(layout, kind, rng):
    rows = skewed(rng, 12, 18)
    matrix = getattr(sparse, f"{layout}_{kind}")(rows, **({"blocksize": (3, 2)} if layout == "bsr" else {}))
    assert_accurate(fd.pdist(matrix), oracle.pdist(rows, "euclidean"), "euclidean")
    for shape in (0, 4), (3, 4):
        assert not fd.cdist(type(matrix)(shape), type(matrix)((2, 4))).any()


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_unsorted_and_repeated_indices_and_stored_zeros(layout, dtype, rng):
    starts, indices = np.sort([0, 900, *rng.integers(0, 900, 19)]), rng.integers(0, 20, 900)
    data = (rng.integers(-2, 3, 900) * 50.1).astype(dtype)
    if layout == "coo":
        matrix = sparse.coo_array((data, (rng.integers(0, 20, 900), indices)), (20, 20))
    else:
        matrix = getattr(sparse, f"{layout}_array")((data, indices, starts), (20, 20))
    before = pickle.dumps(matrix)
    found = [fd.pdist(matrix, metric) for metric in ("cityblock", "jaccard")]
    assert pickle.dumps(matrix) == before
    assert_accurate(found, [oracle.pdist(matrix.toarray(), metric) for metric in ("cityblock", "jaccard")], "cityblock")


@pytest.mark.parametrize(
    ("layout", "field", "value"),
    [
        ("csr", "indices", [0, 3, 1]),
        ("csr", "indices", [0, -1, 1]),
        ("csr", "indices", [0.0, 1.0, 1.0]),
        ("csr", "indices", [0]),
        ("csr", "indptr", [0, 2, 4]),
        ("csr", "indptr", [0, 3, 2]),
        ("csr", "indptr", [1, 2, 3]),
        ("csr", "indptr", [0, 3]),
        ("csr", "data", [1.0]),
        ("csc", "indices", [0, 2, 0]),
        ("coo", "col", [0, 1, 7]),
        ("coo", "row", [0, 1]),
        ("bsr", "indices", [0, 9, 1]),
        ("bsr", "data", np.ones((3, 4, 4))),
        ("dia", "offsets", [0]),
        ("lil", "rows", np.array([[0, 9], [1]], object)),
        ("lil", "rows", np.array([[0, 1, 2], [1]], object)),
    ],
)
def test_malformed(layout, field, value):
    matrix = sparse.csr_array([[1, 0, 2], [0, 3, 0]]).asformat(layout)
    setattr(matrix, field, np.asarray(value))
    with pytest.raises(ValueError, match=f"X is a malformed {layout.upper()} matrix"):
        fd.pdist(matrix)


def test_refusals():
    X = sparse.csr_array(np.eye(3))
    with pytest.raises(ValueError, match=r"'canberra'.*sparse rows.*cityblock, correlation, cosine"):
        fd.pdist(X, "canberra")
    with pytest.raises(ValueError, match=r"'canberra'.*sparse rows"):
        fd.Index(np.eye(3), "canberra").topk(X, k=1)
    with pytest.raises(TypeError, match="sparse rows"):
        fd.pdist(X, lambda u, v: 0)
    with pytest.raises(TypeError, match="no parameters"):
        fd.pdist(X, w=[1, 2, 3])
    with pytest.raises(ValueError, match="3 and 2"):
        fd.cdist(X, np.eye(2))
    with pytest.raises(ValueError, match="real numbers"):
        fd.pdist(X * 1j)
    with pytest.raises(ValueError, match="2-dimensional"):
        fd.pdist(sparse.coo_array([1, 2]))


def test_width_costs_nothing(rng):
    rows = sparse.csr_array(skewed(rng, 300, 30))
    wide = sparse.csr_array((rows.data, rows.indices.astype(np.int64) << 50, rows.indptr), (300, 2**60))
    assert_array_equal(fd.pdist(wide), fd.pdist(rows))
    assert_array_equal(fd.topk(wide, k=3), fd.topk(rows, k=3))


@pytest.mark.parametrize("method", methods_for("sparse rows"))
def test_columns_of_all_64_bits(method, rng):
    force(method)
    rows = sparse.csr_array(np.ceil(4 * skewed(rng, 300, 30, signed=False)))
    columns = np.array([2**63, 2**64 - 1, 0, 2**63 - 1, *rng.integers(1, 2**64, 26, np.uint64)], np.uint64)
    wide = Sparse(Compressed.tidied(rows.indptr.astype(np.int64), columns[rows.indices], rows.data), 2**64)
    assert_topk(fd.topk(wide, k=3, metric="minmax"), fd.cdist(rows, rows, "minmax"), 3, exclude_self=True)


def test_more_dense_columns_than_a_block_has_room_for(rng):
    rows = rng.integers(1, 9, (1030, 900)) * (rng.random((1030, 900)) < 0.15)
    found = fd.cdist(sparse.csr_array(rows[:9]), sparse.csr_array(rows), "cityblock")
    assert_array_equal(found, abs(rows[:9, None] - rows).sum(2))


def test_sparse_against_dense(rng):
    rows = skewed(rng, 40, 9)
    X = sparse.csr_array(rows)
    D = fd.cdist(X, X)
    assert_array_equal(fd.cdist(X, rows), D)
    assert_array_equal(fd.cdist(rows.tolist(), X), D)
    assert_array_equal(fd.dedup(X[:9], max_distance=0, against=rows).distance, 0)
    for first, second in (X, rows), (rows, X):
        index = fd.Index(first[:30])
        index.add(second[30:33])
        assert_topk(index.topk(X, k=5), D[:, :33], 5)
        index.add(second[33:])
        index.add(first)
        assert_topk(pickle.loads(pickle.dumps(index)).topk(rows, k=5), np.hstack([D, D]), 5)


@pytest.mark.parametrize("method", methods_for("sparse rows"))
@pytest.mark.parametrize("metric", [*NUMERIC, "minmax", "hamming", "jaccard", "dice"])
@pytest.mark.parametrize("values", ["signed", "positive", "whole", "gaps"])
def test_searches(method, metric, values, rng):
    rows = skewed(rng, 330, 60, signed=values == "signed" and metric != "minmax")
    if metric == "braycurtis" and method != "scan":  # opposite signs bound nothing
        rows = abs(rows)
    if metric == "dice" and method != "scan":  # shares of a membership bound nothing
        rows = np.ceil(abs(rows))
    elif values == "gaps":
        rows[3::17, [0, 40]] = np.nan
    force(method, or_scan=metric == "correlation")  # which is indexed only within a threshold
    X = sparse.csr_array(np.ceil(2 * rows) if values == "whole" else rows)
    assert_searches_match(X[:40], X[20:], metric)
    D = fd.cdist(X, X, metric)
    assert_topk(fd.topk(X, k=4, metric=metric), D, 4, exclude_self=True)
    for radius in {*np.nanquantile(D, [0.02, 0.1, 0.3], method="lower"), 0} - {1}:
        near = radius >= D
        assert_pairs(fd.pairs(X, metric=metric, max_distance=radius), D, near, self_join=True)
        assert_array_equal(fd.dedup(X, metric=metric, max_distance=radius).representative, oracle.greedy(near))
    if TABLES["sparse rows"][metric].complement:
        S = fd.similarity(X, metric=metric)
        for least in 0, 0.5, 1:
            assert_pairs(fd.pairs(X, metric=metric, min_similarity=least), D, least <= S, self_join=True)


def test_correlation_of_rows_that_are_nearly_full_and_have_an_offset(rng):
    rows = skewed(rng, 40, 30)
    rows[10:20] += 1e9
    rows[20:25], rows[25, 1:], rows[26, :15], rows[27, :16] = rows[1:6] - 3, 7, 0.1, 0.1
    rows[28] = 0.1
    assert_accurate(fd.pdist(sparse.csr_array(rows), "correlation"), oracle.pdist(rows, "correlation"), "correlation")


def test_a_negative_entry_changes_no_other_row_of_braycurtis(rng):
    rows = skewed(rng, 40, 30, signed=False)
    before = fd.cdist(sparse.csr_array(rows[1:]), sparse.csr_array(rows[1:]), "braycurtis")
    rows[0] *= -1
    assert_array_equal(fd.cdist(sparse.csr_array(rows), sparse.csr_array(rows), "braycurtis")[1:, 1:], before)


@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "cosine", "minmax", "braycurtis", "inner_product"])
def test_the_index_leaves_out_later_copies(metric, rng):
    rows = skewed(rng, 40, 30, signed=False)[rng.integers(0, 40, 300)]
    rows[::9] *= 3
    X = sparse.csr_array(rows)
    D = fd.cdist(X, X, metric)
    force("inverted_index")
    for k in 1, 4:
        assert_topk(fd.topk(X, k=k, metric=metric), D, k, exclude_self=True)
        assert_topk(fd.topk(X[:50], X[50:], k=k, metric=metric), D[:50, 50:], k)
    for radius in {*np.nanquantile(D, [0.05, 0.2], method="lower"), 1 if metric == "braycurtis" else 0}:
        found = fd.dedup(X, metric=metric, max_distance=radius, method="components")
        assert_array_equal(found.representative, oracle.components(radius >= D))


@pytest.mark.parametrize("other", [1, 0.5])
def test_dice_of_a_row_with_infinity_is_nan_as_in_the_dense_matrix(other):
    rows = np.array([[np.inf, 1], [other, 0], [1, 0]])
    assert np.isnan(fd.pdist(sparse.csr_array(rows), "dice")).tolist() == [True, True, False]
