"""Screening by quantised rows gives what the matrix gives, bit for bit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._native.vectors.int8 import products as kernel
from fastdist._plan import duplicates
from fastdist._plan.arguments import compare
from fastdist._plan.methods import screen
from tests import oracle
from tests.awkward import DATA, spoiled
from tests.checks import assert_pairs, assert_topk
from tests.forcing import chosen, forced

METRICS = ["euclidean", "sqeuclidean", "cosine", "correlation", "inner_product"]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """Never falls back on the scan, which would hide a fault of the filter."""
    monkeypatch.setattr(screen, "PATIENCE", 1e9)


@forced("screen")
def assert_searches_match(X, metric, queries=50, **params):
    """Each threshold is the distance of some pair."""
    D = fd.cdist(X, X, metric, **params)
    options = {"metric": metric, **params}
    for k, workers in (1, 1), (7, 3):
        assert_topk(fd.topk(X, k=k, workers=workers, **options), D, k, exclude_self=True)
        assert_topk(fd.topk(X[-queries:], X, k=k, workers=workers, **options), D[-queries:], k)
    finite = np.sort(D[np.isfinite(D) & ~np.eye(len(X), dtype=bool)])
    for radius in finite[[len(finite) // 1000, len(finite) // 30]] if len(finite) else [0]:
        near, options["max_distance"] = radius >= D, radius
        assert_pairs(fd.pairs(X, **options), D, near, self_join=True)
        assert_pairs(fd.pairs(X[:queries], X, **options), D[:queries], near[:queries])
        assert_topk(fd.topk(X[:queries], X, k=3, **options), np.where(near, D, np.nan)[:queries], 3)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", DATA)
def test_awkward_data(kind, metric, rng):
    assert_searches_match(DATA[kind](rng, (330, rng.integers(3, 80))), metric)


@pytest.mark.parametrize("columns", [1, 2, 4, 5, 16, 17, 63, 64, 65, 700])
def test_widths(columns, rng):
    for metric in "euclidean", "cosine":
        assert_searches_match(rng.normal(size=(140, columns)), metric, queries=1 + columns % 7)


def test_the_widest_rows_do_not_overflow(rng):
    X = rng.choice([-1, 1], (9, 1)) * np.where(rng.random((9, kernel.MOST_COLUMNS)) < 0.01, -1.0, 1.0)
    assert_searches_match(X, "euclidean")


@pytest.mark.parametrize("dtype", list("?bBhHiIlLefd"))
@forced("screen")
def test_types_and_layouts(dtype, rng):
    X = rng.integers(0, 2 if dtype == "?" else 250, (100, 21)).astype(dtype)
    if X.dtype.kind in "iu":
        X <<= 8 * X.itemsize - 8
    misaligned = np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    for metric in "euclidean", "cosine":
        D = fd.cdist(X, X, metric)
        for view in X, np.asfortranarray(X), X[::-1, ::-1].copy()[::-1, ::-1], misaligned:
            assert_topk(fd.topk(X.astype(float), view, k=3, metric=metric), D, 3)
            assert_topk(fd.topk(view, k=3, metric=metric), D, 3, exclude_self=True)


def test_weights(rng):
    X, w = rng.normal(size=(200, 20)), rng.lognormal(0, 2, 20)
    for metric, params in [
        ("euclidean", {"w": w}),
        ("sqeuclidean", {"w": w * 1e20}),
        ("seuclidean", {"V": w}),
        ("minkowski", {"p": 2}),
        ("inner_product", {"w": w}),
    ]:
        assert_searches_match(X, metric, **params)
    for metric, params in ("euclidean", {"w": w * (w > 1)}), ("minkowski", {"p": 1}), ("cosine", {"w": w}):
        with pytest.raises(AssertionError, match="screen declined"), forced("screen"):
            fd.topk(X, k=3, metric=metric, **params)


def test_the_screen_is_chosen_only_where_it_helps(rng, monkeypatch):
    monkeypatch.setattr(screen, "WORTH_A_TRIAL", 0)  # which larger rows reach, at a size that depends on the CPU
    X = rng.normal(size=(3000, 256)).astype(np.float32)
    index = fd.Index(X, "cosine")
    with chosen() as picked:
        fd.topk(X, k=3, metric="cosine")
        fd.pairs(X, min_similarity=0.9, metric="cosine")
        index.topk(X[:1], k=3)
        index.pairs(X[:1], min_similarity=0.9)
    assert picked == ["screen"] * 4
    with chosen() as picked:
        fd.topk(X[:300], X, k=2000, metric="cosine")
        fd.pairs(X[:700], max_distance=1, metric="cosine")
        index.topk(X[:100], k=2000)
    assert picked == ["scan"] * 3


@pytest.mark.parametrize("patience", [1e-9, 0.04, 1e9])
@pytest.mark.parametrize("part_bytes", [2**14, 2**26])
def test_parts_and_falling_back_on_the_scan(patience, part_bytes, rng, monkeypatch):
    monkeypatch.setattr(screen, "PATIENCE", patience)
    monkeypatch.setattr(screen, "PART_BYTES", part_bytes)
    X = rng.normal(size=(1100, 24))
    X[300:800] = 9 + 1e-5 * X[300:800]
    assert_searches_match(X, "euclidean", queries=600)


@pytest.mark.parametrize("metric", METRICS[:-1])
@pytest.mark.parametrize("kind", ["normal", "skewed", "clustered", "spoiled", "on the grid"])
def test_screening_by_some_of_the_columns(kind, metric, rng, monkeypatch):
    columns = tuple(np.sort(rng.permutation(70)[:21]))
    monkeypatch.setattr(screen, "WORTH_A_TRIAL", 0)
    monkeypatch.setattr(screen, "_trial", lambda *_: (columns, 0))
    X = DATA[kind](rng, (200, 70))
    X[:, np.setdiff1d(np.arange(70), columns)] *= 1e-9  # the columns left out then leave the bound no room to spare
    assert_searches_match(X, metric)


def test_a_tight_threshold_is_screened_by_few_columns_that_vary(rng):
    X = rng.normal(size=(500, 256)) * (np.arange(256) % 2)
    comparison = compare(X, None, "cosine", {}, None)
    tight, passing = screen._trial(comparison, np.ones(256), 0.01, 1e8)
    assert len(tight) <= 32
    assert all(column % 2 for column in tight)
    assert passing < 0.01
    assert screen._trial(comparison, np.ones(256), 1.5, 1e8)[1] == 1


@pytest.mark.parametrize("patience", [1e-9, 1e9])
@forced("screen")
def test_more_tied_candidates_than_a_row_can_hold(patience, rng, monkeypatch):
    monkeypatch.setattr(screen, "PATIENCE", patience)
    Y = rng.normal(size=(4000, 8))
    Y[rng.random(4000) < 0.6] = Y[0] + 1e-9 * rng.integers(0, 2, 8)
    assert_topk(fd.topk(Y[:40], Y, k=2), fd.cdist(Y[:40], Y), 2)


@pytest.mark.parametrize("k", [40, 299, 400])
@forced("screen")
def test_many_neighbours(k, rng):
    X = spoiled(rng, (300, 20))
    D = fd.cdist(X, X)
    assert_topk(fd.topk(X, k=k), D, k, exclude_self=True)
    assert_topk(fd.topk(X[:70], X, k=k), D[:70], k)


@pytest.mark.parametrize("method", ["greedy", "components"])
@pytest.mark.parametrize("least", [0.5, 0.75, 1])
@forced("screen")
def test_dedup_of_a_memory_map_by_priority(method, least, rng, monkeypatch, tmp_path):
    monkeypatch.setattr(duplicates, "FIRST_BATCH", 64)
    np.save(tmp_path / "rows.npy", (rng.random((700, 24)) < 0.15).astype(np.float16))
    X, priority = np.load(tmp_path / "rows.npy", mmap_mode="r"), rng.random(700)
    found = fd.dedup(X, metric="cosine", min_similarity=least, priority=priority, method=method)
    near = fd.similarity(X, metric="cosine") >= least
    assert_array_equal(found.representative, getattr(oracle, method)(near, np.argsort(-priority)))


@pytest.mark.parametrize("metric", METRICS)
@forced("screen")
def test_index_from_several_threads(metric, rng, monkeypatch):
    Y = spoiled(rng, (3000, 30))
    X = np.r_[Y[:8], 1e6 * rng.normal(size=(4, 30)), spoiled(rng, (12, 30))]
    index = fd.Index(Y[:2500], metric=metric)
    index.add(Y[2500:])
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda row: index.topk([row], k=5), X))
    assert_topk([np.vstack(each) for each in zip(*found, strict=True)], fd.cdist(X, Y, metric), 5)
    monkeypatch.setattr(screen, "quantise", None)  # the index has kept its own
    assert_topk(index.topk(X, k=2), fd.cdist(X, Y, metric), 2)


@pytest.fixture
def emulated_amx():
    if not kernel.use_amx(emulated=True):
        assert not kernel.AMX_BUILT, "the emulation disagrees with the vector tiles"
        pytest.skip("this build has no AMX path")
    yield
    kernel.use_amx()


@pytest.mark.parametrize("columns", [20, 33, 64, 130])
def test_amx_tiles_by_emulation(columns, rng, emulated_amx):
    assert_searches_match(spoiled(rng, (150, columns)), "cosine", queries=39)
    X = rng.integers(0, 256, (290, columns), np.uint8)
    assert_array_equal(fd.cdist(X[:71], X, workers=2), fd.cdist(X[:71].astype(float), X))
    assert_array_equal(fd.pdist(X.view(np.int8), workers=2), fd.pdist(X.view(np.int8).astype(float)))


@forced("screen")
def test_an_index_outlasts_a_change_of_instructions(rng, emulated_amx):
    X = rng.normal(size=(200, 70))
    index = fd.Index(X)
    for emulated in True, False:
        kernel.use_amx(emulated)
        assert_topk(index.topk(X, k=3), fd.cdist(X, X), 3)


@forced("screen")
def test_real_embeddings(data):
    X = np.load(data / "embeddings.npz")["minilm"]
    for least, pairs, kept in (0.8, 2922, 4460), (0.95, 573, 5559):
        assert len(fd.pairs(X, metric="cosine", min_similarity=least)) == pairs
        assert fd.dedup(X, metric="cosine", min_similarity=least).keep.sum() == kept
    assert fd.topk(X, k=3, metric="cosine")[0][1].tolist() == [3817, 277, 5296]
