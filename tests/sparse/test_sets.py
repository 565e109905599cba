"""fd.Sets against Python's sets."""

import gzip
import itertools
import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from tests import oracle
from tests.checks import assert_pairs, assert_searches_match, assert_topk
from tests.forcing import force, methods_for

FORMULAS = {
    "jaccard": lambda a, b: len(a ^ b) / len(a | b) if a or b else 0,
    "tanimoto": lambda a, b: len(a ^ b) / len(a | b) if a or b else 1,
    "dice": lambda a, b: len(a ^ b) / (len(a) + len(b)) if a or b else math.nan,
    "cosine": lambda a, b: 1 - len(a & b) / math.sqrt(len(a) * len(b)) if a and b else math.nan,
    "hamming": lambda a, b: len(a ^ b),
}


@pytest.fixture(params=methods_for("sets"))
def method(request):
    force(request.param)


def by_formula(X, Y, metric):
    return np.array([[FORMULAS[metric](set(a), set(b)) for b in Y] for a in X]).reshape(len(X), len(Y))


def contents(sets):
    """Python's sets, by way of the public interface."""
    held = fd.similarity(sets, fd.Sets.from_iterables([item] for item in sets.items)) > 0
    return [{sets.items[k] for k in np.flatnonzero(row)} for row in held]


def skewed(rng, count, longest=12, power=1.3):
    """A few items are in most sets. Some sets are empty, and many are edited copies."""
    rows = [rng.zipf(power, rng.integers(0, longest)).tolist() for _ in range(count)]
    for row in range(0, count, 3):
        rows[row] = rows[rng.integers(min(count, 20))][rng.integers(3) :] + rows[row][: rng.integers(2)]
    return rows


ITEMS = st.integers(-2, 6) | st.sampled_from([1.0, True, 2.5, 2**63, None, "", "a", "1", "\ud800", "é" * 9, b"a", (1,)])
COLLECTIONS = st.lists(st.lists(ITEMS, max_size=6), max_size=12) | st.lists(st.lists(st.integers(0, 9)), max_size=12)


@given(COLLECTIONS, COLLECTIONS, COLLECTIONS)
def test_separate_collections_compare_by_item(first, second, third):
    X, Y, Z = map(fd.Sets.from_iterables, (first, second, third))
    assert contents(pickle.loads(pickle.dumps(X))) == list(map(set, first))
    assert_array_equal(fd.cdist(X, Y, "hamming"), by_formula(first, second, "hamming"))
    index = fd.Index(Y)
    index.add(Z)
    index.add(X[:1])
    assert_topk(index.topk(X, k=30), by_formula(first, second + third + first[:1], "jaccard"), 30)
    near = by_formula(second + first, second + first, "jaccard") <= 0.5
    kept = []
    for row in range(len(second), len(near)):
        kept += [] if near[row, [*range(len(second)), *kept]].any() else [row]
    assert (np.flatnonzero(fd.dedup(X, max_distance=0.5, against=Y).keep) + len(second)).tolist() == kept


@given(COLLECTIONS)
def test_transpose(rows):
    sets = fd.Sets.from_iterables(rows)
    assert contents(sets.T) == [{i for i, row in enumerate(rows) if item in row} for item in sets.items]
    assert contents(sets.T.T) == list(map(set, rows))


@pytest.mark.parametrize("metric", FORMULAS)
@pytest.mark.parametrize(("n", "m"), [(0, 3), (2, 1100), (9, 9), (40, 1030), (200, 3)])
def test_matrices(metric, n, m, rng):
    rows = skewed(rng, n + m)
    X, Y = fd.Sets.from_iterables(rows[:n]), fd.Sets.from_iterables(rows[n:])
    D = fd.cdist(X, Y, metric)
    assert D.dtype == (np.int32 if metric == "hamming" else float)
    assert_array_equal(D, by_formula(rows[:n], rows[n:], metric))
    assert_array_equal(fd.paired(X[: min(n, m)], Y[: min(n, m)], metric), D.diagonal())
    assert_array_equal(fd.pdist(Y, metric), fd.cdist(Y, Y, metric)[np.triu_indices(m, 1)])
    if metric != "hamming":
        assert_allclose(fd.similarity(X, Y, metric), 1 - D, rtol=0, atol=2e-16)


def test_sets_too_long_for_one_block():
    rows = [range(300_000), range(0, 400_000, 2), [5], range(100_000, 290_000)] * 3
    sets = fd.Sets.from_iterables(rows)
    assert_array_equal(fd.cdist(sets, sets, "hamming"), np.tile(by_formula(rows[:4], rows[:4], "hamming"), (3, 3)))


@pytest.mark.parametrize("metric", FORMULAS)
@pytest.mark.parametrize(("longest", "power"), [(4, 1.1), (12, 1.3), (150, 1.4)])
def test_searches(method, metric, longest, power, rng):
    X = fd.Sets.from_iterables(skewed(rng, 500, longest, power))
    assert_searches_match(X[:40], X[20:], metric)
    D = fd.cdist(X, X, metric).astype(float)
    for k in 1, 15:
        assert_topk(fd.topk(X, k=k, metric=metric), D, k, exclude_self=True)
    S = D if metric == "hamming" else fd.similarity(X, metric=metric)
    index = fd.Index(X, metric)
    for value in (0, 1, 4) if metric == "hamming" else (0.28, 0.5, 0.8, 1):
        limit, near = ({"max_distance": value}, value >= D) if S is D else ({"min_similarity": value}, value <= S)
        assert_pairs(fd.pairs(X, metric=metric, **limit), D, near, self_join=True)
        assert_pairs(index.pairs(X[:50], **limit), D, near[:50])
        assert_topk(fd.topk(X, k=3, metric=metric, **limit), np.where(near, D, np.nan), 3, exclude_self=True)
        for way in "greedy", "components":
            assert_array_equal(
                fd.dedup(X, metric=metric, method=way, **limit).representative, getattr(oracle, way)(near)
            )


def test_sets_that_share_nothing_fill_the_last_places(method):
    sets = fd.Sets.from_iterables(["abc", "", "x", "cd", "", "yz"])
    assert fd.topk(sets, k=3)[0].tolist() == [[3, 1, 2], [4, 0, 2], [0, 1, 3], [0, 1, 2], [1, 0, 2], [0, 1, 2]]
    assert fd.topk(sets, k=3, metric="hamming")[0][0].tolist() == [1, 3, 4]
    assert fd.topk(sets, k=4, metric="cosine")[0][:2].tolist() == [[3, 2, 5, 6], [6] * 4]


@pytest.mark.parametrize("way", ["greedy", "components"])
def test_dedup_of_sets_all_alike(way):
    sets = fd.Sets.from_iterables(np.column_stack([np.tile(np.arange(9), (30_000, 1)), np.arange(30_000)]))
    assert not fd.dedup(sets, min_similarity=0.8, method=way).representative.any()


def test_textbook_viewers():
    viewers = fd.Sets.from_iterables([range(35), range(95), range(13, 57)])
    assert fd.similarity(viewers)[0].tolist() == [1, 35 / 95, 22 / 57]
    assert fd.similarity(viewers, metric="cosine")[0] == pytest.approx([1, 0.606977, 0.560612], abs=1e-6)


def test_hamming_has_no_range_but_must_fit_its_type():
    sets = fd.Sets.from_iterables([range(200), range(200, 400)])
    assert len(fd.pairs(sets, metric="hamming", max_distance=1000)) == 1
    assert fd.pdist(sets, "hamming", dtype=np.int16) == 400
    with pytest.raises(ValueError, match="does not fit"):
        fd.pdist(sets, "hamming", dtype=np.uint8)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, ">i4", float, object, str])
def test_rows_that_are_arrays(dtype):
    array = np.array([[3, 1, 3], [-1, 1, 7], [7, 7, 7]]).astype(dtype)
    for rows in array, list(array), array[:, ::-1], [list(row) for row in array]:
        assert contents(fd.Sets.from_iterables(rows)) == list(map(set, array.tolist()))


ROWS = [[1, 2], [2, 1], [2, -3]]


@pytest.mark.parametrize(
    ("package", "make"),
    [
        ("torch", lambda torch: torch.tensor(ROWS)),
        ("torch", lambda torch: [torch.tensor(row) for row in ROWS]),
        ("torch", lambda torch: [list(torch.tensor(row)) for row in ROWS]),
        ("torch", lambda torch: list(torch.tensor(ROWS, dtype=torch.bfloat16, requires_grad=True))),
        ("numpy", lambda np: [[np.array(item) for item in row] for row in ROWS]),
        ("numpy", lambda np: np.ma.masked_equal([[9, *row] for row in ROWS], 9)),
        ("numpy", lambda np: [list(np.ma.masked_equal([9, *row], 9)) for row in ROWS]),
        ("pyarrow", lambda pa: pa.array(ROWS)),
        ("pyarrow", lambda pa: list(pa.array(ROWS))),
        ("pyarrow", lambda pa: [pa.array(row) for row in ROWS]),
        ("pyarrow", lambda pa: [list(pa.array(row)) for row in ROWS]),
        ("polars", lambda pl: pl.Series(ROWS)),
        ("polars", lambda pl: [pl.Series(row) for row in ROWS]),
        ("pandas", lambda pd: [pd.Series(row, dtype="Int64") for row in ROWS]),
        ("dask.array", lambda da: [list(da.from_array(np.array(row))) for row in ROWS]),
    ],
)
def test_items_of_array_libraries_count_by_value(package, make):
    sets = fd.Sets.from_iterables(make(pytest.importorskip(package)))
    assert_array_equal(fd.cdist(sets, fd.Sets.from_iterables(ROWS)), by_formula(ROWS, ROWS, "jaccard"))


def test_tuples_of_tensors_count_by_value():
    tokens = pytest.importorskip("torch").tensor([1, 2, 1, 2])
    assert fd.Sets.from_iterables([itertools.pairwise(tokens)]).items == ((1, 2), (2, 1))


def test_all_nans_are_one_item():
    rows = [[float("nan"), float("nan"), 1], np.array([np.nan, 1]), [np.float32("nan"), 1], [Decimal("nan"), 1]]
    sets = fd.Sets.from_iterables(rows)
    assert (fd.similarity(sets, pickle.loads(pickle.dumps(sets))) == 1).all()
    assert fd.pdist(fd.Sets.from_iterables([[(1, float("nan"))], [(1, float("nan"))]])) == 0


def test_other_items_meet_integers_as_in_a_set():
    items = [2.0, 2.5, True, Fraction(4), Decimal(5), 6 + 0j, 7j, np.True_, "2", 2.0**62, 2**64, math.inf, (2,), None]
    queries, rows = [[item] for item in items], [[item] for item in (*range(8), 2**62)]
    D = fd.cdist(fd.Sets.from_iterables(queries), fd.Sets.from_iterables(rows))
    assert_array_equal(D, by_formula(queries, rows, "jaccard"))


def test_sets_are_no_array():
    with pytest.raises(TypeError, match=r"[Ss]ets"):
        np.asarray(fd.Sets.from_iterables(ROWS))


def test_from_sparse():
    sparse = pytest.importorskip("scipy.sparse")
    sets = fd.Sets.from_sparse(sparse.csr_array(([2, 1, -1, 0, 5], [2, 0, 0, 1, 2], [0, 4, 5]), (2, 4)))
    assert contents(sets) == [{2}, {2}]
    assert (list(sets.items), sets.T.sizes.tolist()) == ([0, 1, 2, 3], [0, 0, 2, 0])


def test_indexing():
    rows = [{"a"}, set(), {"b", "c"}, {"a", "c"}]
    sets = fd.Sets.from_iterables(rows)
    for chosen in slice(1, None), slice(None, None, -2), [3, 3, -4], np.array([True, False, True, False]), -1, []:
        assert contents(sets[chosen]) == [rows[i] for i in np.atleast_1d(np.arange(4)[chosen])]
    for wrong in 4, [0, 4], (0, 1), [[0]], 0.5:
        with pytest.raises(IndexError):
            sets[wrong]


@pytest.mark.parametrize(
    ("make", "value", "message"),
    [
        (fd.Sets, [[1]], "from_iterables"),
        (fd.Sets.from_iterables, [[1], [[2]]], "row 1 .* unhashable"),
        (fd.Sets.from_iterables, [[1], None], "row 1"),
        (fd.Sets.from_iterables, {"ann": [1]}, "values"),
        (fd.Sets.from_sparse, np.eye(2), "sparse matrix"),
    ],
)
def test_refusals(make, value, message):
    with pytest.raises(TypeError, match=message):
        make(value)


@pytest.fixture(scope="module")
def dependencies(data):
    with gzip.open(data / "debian_deps.txt.gz", "rt") as lines:
        return fd.Sets.from_iterables(line.rstrip("\n").split("\t")[1].split(";") for line in lines)


def test_nearest_packages(dependencies, method):
    assert (len(dependencies), len(dependencies.items)) == (25_000, 25_522)
    indices, distances = fd.topk(dependencies, k=15)
    for row, nearest, similarities in (
        (3202, [3051, 15530, 2093], ["4/15", "14/55", "9/37", "19/88"]),
        (19958, [4856, 10131, 14335], ["5/8", "5/8", "5/8", "1/2"]),
    ):
        assert indices[row, :3].tolist() == nearest
        assert distances[row, [0, 1, 2, 14]].tolist() == [float(1 - Fraction(each)) for each in similarities]


def test_missing_texts_are_no_copies_of_one_another():
    texts = fd.Sets.from_texts([None, "a b c", "", None, "A b c", ""])
    assert fd.dedup(texts, min_similarity=0.8).keep.tolist() == [True, True, True, True, False, True]
    assert fd.Index(texts).pairs(texts, min_similarity=0.8).i.tolist() == [1, 1, 4, 4]
