"""Ruling pairs out by principal components gives what the matrix gives, bit for bit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._native.engine.core import Request
from fastdist._native.sinks.pairs import Pairs
from fastdist._native.vectors.int8 import projection as kernel
from fastdist._native.vectors.int8.quantise import Frame
from fastdist._plan import duplicates
from fastdist._plan.arguments import compare
from fastdist._plan.methods import projection
from tests import oracle
from tests.awkward import DATA, spoiled
from tests.checks import assert_pairs, assert_searches
from tests.forcing import chosen, forced


def structured(rng, count, columns):
    """Rows whose variance falls from one direction to the next, a tenth of them near others."""
    X = rng.normal(size=(count, columns)) / np.arange(2, columns + 2) ** 0.7
    X[: count // 10] = X[-(count // 10) :] + rng.random((count // 10, 1)) * 0.6 * X[: count // 10]
    return rng.permutation(X) @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def assert_pairs_match(X, metric, **params):
    """Each threshold is the distance of some pair."""
    D = fd.cdist(X, X, metric, **params)
    finite = np.sort(D[np.isfinite(D) & ~np.eye(len(X), dtype=bool)])
    for radius in 0, *finite[len(finite) // 1000 :: max(len(finite) // 30, 1)][:2]:
        with forced("projection") if radius < 1e100 else chosen():
            found = fd.pairs(X, metric=metric, max_distance=radius, workers=3, **params)
            across = fd.pairs(X[:50], X, metric=metric, max_distance=radius, **params)
        assert_pairs(found, D, radius >= D, self_join=True)
        assert_pairs(across, D[:50], radius >= D[:50])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "correlation"])
@pytest.mark.parametrize("kind", DATA)
def test_awkward_data(kind, metric, rng):
    assert_pairs_match(DATA[kind](rng, (210, rng.integers(3, 60))), metric)


@pytest.mark.parametrize("narrow", [8, 12, 28, 96])
def test_widths(narrow, rng, monkeypatch):
    monkeypatch.setattr(projection, "WIDTHS", (narrow,))
    for columns in 1, narrow - 1, 131:
        assert_pairs_match(structured(rng, 150, columns), "euclidean")


def test_weights(rng):
    X, w = structured(rng, 200, 20), rng.lognormal(0, 2, 20)
    assert_pairs_match(X, "sqeuclidean", w=w * 1e20)
    assert_pairs_match(X, "seuclidean", V=w)


@pytest.mark.parametrize("rank", [0, 1, 5, 150])
@pytest.mark.parametrize("decay", [1, 0.9, 0.01])
def test_the_directions_are_orthonormal(rank, decay, rng):
    X = (rng.normal(size=(300, rank)) * decay ** np.arange(rank)) @ rng.normal(size=(rank, 150))
    with np.errstate(all="ignore"):
        directions = projection._directions(X, compare(X, None, None, {}, 1))
    assert len(directions) >= min(rank, 127 if decay == 1 else 1)
    assert_allclose(directions @ directions.T, np.eye(len(directions)), rtol=0, atol=1e-13)


def test_rows_that_are_all_equal():
    assert_pairs_match(np.ones((70, 9)), "euclidean")


def joined(X, narrow, wide, bound):
    """By the kernel alone, in steps of 1 along the columns."""
    columns, sink = X.shape[1], Pairs(len(X), 2**30)
    frame = Frame(np.arange(columns), np.zeros(columns), np.ones(columns), 1, columns)
    images = kernel.Images(
        kernel.Projection(frame, np.eye(columns), narrow, wide, (0, 0), bound), X, None, 0, len(X), 1
    )
    kernel.join(images, images, compare(X, None, None, {}, 1).measure(), Request(sink, bound, True), 0, 1, None)
    return sink.result(1)[:2]


@pytest.mark.parametrize(("narrow", "wide"), [(8, 16), (16, 16), (32, 32), (96, 96)])
@pytest.mark.parametrize("reach", [40, 88, 600])
def test_pairs_that_rounding_moves_straight_apart(narrow, wide, reach, rng):
    """The bound is then tight. Far from the centre, products are as large as they can be, and scores wrap around."""
    half = int(50 / narrow**0.5) - 0.499
    X = np.repeat(rng.choice([-1, 1], (150, narrow - 1)) * rng.integers(reach - 9, reach, (150, narrow - 1)), 2, 0)
    X = X + np.tile([[half], [-half]], (150, 1))
    D = fd.cdist(X, X)
    bound = D.diagonal(1)[::2].max()
    assert_array_equal(joined(X, narrow, wide, bound), oracle.pairs(bound >= D, True))


def test_a_scale_that_would_lose_pairs_is_refused():
    with pytest.raises(ValueError, match="scale is too large"):
        joined(np.eye(7), 8, 16, 130)


@pytest.mark.parametrize("part_bytes", [2**12, 2**26])
@forced("projection", or_scan=True)
def test_every_search_in_parts(part_bytes, rng, monkeypatch):
    monkeypatch.setattr(projection, "PART_BYTES", part_bytes)
    monkeypatch.setattr(duplicates, "FIRST_BATCH", 128)
    X = np.vstack([structured(rng, 500, 24), spoiled(rng, (60, 24))]).astype(np.float64)
    X[::9] = X[4]
    S = fd.similarity(X)
    assert_searches(X, fd.cdist(X, X, "cosine"), S >= 0.9, 2, metric="cosine", min_similarity=0.9)


def test_rows_past_a_band_and_a_stretch(rng):
    X = structured(rng, 35_000, 12).astype(np.float32)
    for rows in (X,), (X[:1700], X):
        with forced("projection"):
            found = fd.pairs(*rows, max_distance=0.3)
        with forced("kd_tree"):
            expected = fd.pairs(*rows, max_distance=0.3)
        assert len(found) > 100
        assert_array_equal([found.i, found.j, found.distance], [expected.i, expected.j, expected.distance])


def test_it_is_chosen_only_where_it_helps(rng, monkeypatch):
    monkeypatch.setattr(projection, "PLANNING_SHARE", 1e3)  # as for more rows
    X = structured(rng, 9000, 256).astype(np.float32)
    X[::20] = 0
    with chosen() as picked:
        fd.dedup(X, metric="cosine", min_similarity=0.9)
        fd.pairs(X[:3], X, metric="cosine", min_similarity=0.9)
        fd.pairs(rng.normal(size=(2000, 256)), metric="cosine", min_similarity=0.3)
    assert [name == "projection" for name in picked] == [True, False, False]


@forced("projection")
def test_real_embeddings(data):
    X = np.load(data / "embeddings.npz")["minilm"]
    assert len(fd.pairs(X, metric="cosine", min_similarity=0.8)) == 2922
    assert len(fd.pairs(X, metric="cosine", min_similarity=0.9)) == 1267
