"""Whatever is added to an Index, in whatever types, it answers as the functions do on the joined rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastdist as fd
from tests.batches import BIG, KINDS, spread


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_any_sequence_of_adds_and_queries(kind, seed):
    draw, joined, metric, limit = KINDS[kind]
    rng = np.random.default_rng(seed)
    batch, held = draw(rng, seed % 3 * 4)
    index, held = fd.Index(batch, metric), list(held)
    for step in range(12):
        batch, values = draw(rng, rng.choice([0, 1, 2, 9]))
        index.add(batch)
        held += values
        if isinstance(batch, np.ndarray):
            batch[...] = 0
        if step == 6:
            index = pickle.loads(pickle.dumps(index))
        query, values = draw(rng, 3)
        X, Y = joined(values), joined(held)
        assert len(index) == len(held)
        found, expected = index.pairs(query, max_distance=limit), fd.pairs(X, Y, metric=metric, max_distance=limit)
        assert_array_equal([found.i, found.j], [expected.i, expected.j])
        # Long doubles round differently, which may reorder ties.
        assert_allclose(index.topk(query, k=3)[1], fd.topk(X, Y, k=3, metric=metric)[1], rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize(
    ("first", "added", "stored"),
    [
        (np.empty((0, 2)), np.ones((2, 2), "f2"), "f2"),
        (np.ones((1, 2), "f2"), [[0.5, np.nan]], "f2"),
        (np.ones((1, 2), "f2"), [[0.1, 1]], "f8"),
        (np.full((1, 2), 2**63 + 1, "u8"), [[BIG + 1, 0]], "u8"),
        (np.full((1, 2), 200, "u1"), np.full((1, 2), -1, "i1"), "i2"),
    ],
)
def test_rows_are_stored_no_wider_than_they_need(first, added, stored):
    index = fd.Index(first, "hamming")
    index.add(added)
    assert [segment.rows.array.dtype for segment in index._contents.segments] == [stored]


@pytest.mark.parametrize(
    ("metric", "rows", "fault"),
    [
        ("euclidean", [["a", 1]], "real numbers"),
        ("euclidean", [[1j, 1]], "complex"),
        ("hamming", [[1j, 1]], "complex"),
        ("euclidean", [[1, 2, 3]], "columns"),
        ("euclidean", ["ab"], "cannot compare"),
        ("hellinger", np.array([[-1, 1]], object), "negative"),
        ("chebyshev", csr_array([[1, 1]]), "not for sparse rows"),
        (spread, csr_array([[1, 1]]), "dense rows"),
        ("euclidean", pd.DataFrame({"y": [1], "x": [2]}), "another order"),
    ],
)
def test_refused_rows_change_nothing(metric, rows, fault):
    index = fd.Index(np.empty((0, 2)), metric)
    index.add(pd.DataFrame({"x": [1], "y": [2]}))
    for call in index.add, lambda rows: index.topk(rows, k=1):
        with pytest.raises((TypeError, ValueError), match=fault):
            call(rows)
    assert len(index) == 1
    assert index.topk([[1, 2]], k=1)[1].item() == 0


def test_none_is_nan_as_in_the_functions():
    index = fd.Index([[9, 9, 9]], "nan_euclidean")
    index.add([[1, None, 2]])
    assert index.topk([[1, 5, 2]], k=1)[0].item() == 1


def test_parameters_that_no_query_could_use_are_refused():
    for rows in np.empty((0, 2)), [[1, 2]], [[1, 2], [1, 3]]:
        with pytest.raises(ValueError, match="no variance"):
            fd.Index(rows, "seuclidean")
    with pytest.raises(ValueError, match="non-negative"):
        fd.Index([[1, 2]], w=[1, -1])


def test_it_owns_its_parameters_and_model(rng):
    A = rng.normal(size=(20, 3))
    w, V, VI, model = np.ones(3), pd.Series([1.0, 2, 3]), np.eye(3), fd.Mahalanobis().fit(A)
    indexes = [fd.Index(A, w=w), fd.Index(A, "seuclidean", V=V), fd.Index(A, "mahalanobis", VI=VI), fd.Index(A, model)]
    before = [index.topk(A[7:8], k=3) for index in indexes]
    w[0] = V[0] = VI[0, 0] = 50
    model.fit(A * [1, 9, 0.1] + 5)
    assert_array_equal([index.topk(A[7:8], k=3) for index in indexes], before)
