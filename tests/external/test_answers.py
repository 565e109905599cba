"""Under any budget, the answers are those of the functions in memory."""

from unittest import mock

import numpy as np
import pytest
from scipy.sparse import csr_array

import fastdist as fd

pytest.importorskip("pyarrow")

from fastdist import _external
from fastdist._api.search import iter_topk
from fastdist._external import forms, masks, run, sides, sieve
from fastdist._plan.arguments import compare
from fastdist._plan.methods import inverted_index
from tests.external.data import assert_same, in_memory, on_disk, room, values
from tests.forcing import forced

LIMITS = {
    "texts": {"min_similarity": 0.7},
    "sets": {"min_similarity": 0.75},
    "bits": {"max_distance": 4},
    "vectors": {"max_distance": 2},
    "strings": {"max_distance": 2},
}


def cost(rows):
    return forms.cost(compare(rows, None, None, {}, 1).x)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(run.scratch, "place_of", lambda _: tmp_path / "scratch")
    yield
    assert not list(tmp_path.glob("scratch/*"))


@pytest.fixture
def sieves(monkeypatch):
    """The rows that each sieve leaves. A scan would beat any masks on so few codes, so their choice counts on more."""
    left, choose = [], masks.join_masks

    def sieved(*arguments):
        result = sieve.sieved(*arguments)
        left.extend(sum(part.rows for part in side.parts) for side in result if side.marked)
        return result

    monkeypatch.setattr(run, "sieved", sieved)
    monkeypatch.setattr(masks, "join_masks", lambda measure, request, *_: choose(measure, request, 10**7, 10**5))
    return left


@pytest.mark.parametrize("share", [100, 0.5])
@pytest.mark.parametrize("kind", LIMITS)
def test_one_data_set(kind, share, tmp_path, sieves):
    rows, scores = values(kind, 400), np.random.default_rng(1).integers(50, size=400)
    data, X, limit = on_disk(kind, rows, tmp_path / "x", score=scores), in_memory(kind, rows), LIMITS[kind]
    expected = fd.pairs(X, **limit)
    assert len(expected) > 100
    with room(int(share * cost(X))):
        assert_same(fd.pairs(data, **limit), expected)
        assert_same(fd.topk(data, k=3), fd.topk(X, k=3))
        assert_same(fd.topk(data, k=2, **limit), fd.topk(X, k=2, **limit))
        for method, ours, theirs in [
            ("greedy", None, None),
            ("greedy", "score", scores),
            ("greedy", "neighbours", "neighbours"),
            ("components", "score", scores),
        ]:
            found = fd.dedup(data, method=method, priority=ours, **limit)
            assert_same(found, fd.dedup(X, method=method, priority=theirs, **limit))
    assert bool(sieves) == (share < 1 and kind in ("texts", "sets", "bits"))
    assert max(sieves, default=0) < 380


@pytest.mark.parametrize(
    ("n", "m", "stored"), [(300, 200, "xy"), (300, 30, "x"), (30, 300, "y"), (30, 30, "xy")], ids=str
)
@pytest.mark.parametrize("kind", LIMITS)
def test_two_sides(kind, n, m, stored, tmp_path, sieves):
    rows = values(kind, n + m, 2)
    rows = [rows[k] for k in np.random.default_rng(0).permutation(n + m)]
    X, Y, limit = in_memory(kind, rows[:n]), in_memory(kind, rows[n:]), LIMITS[kind]
    x = on_disk(kind, rows[:n], tmp_path / "x") if "x" in stored else X
    y = on_disk(kind, rows[n:], tmp_path / "y", 2) if "y" in stored else Y
    assert len(fd.pairs(X, Y, **limit))
    with room(cost(in_memory(kind, rows[:200]))):
        assert_same(fd.pairs(x, y, **limit), fd.pairs(X, Y, **limit))
        assert_same(fd.topk(x, y, k=35), fd.topk(X, Y, k=35))
        for options in {"priority": np.arange(n) % 7}, {"within": False}, {"method": "components"}:
            assert_same(fd.dedup(x, against=y, **limit, **options), fd.dedup(X, against=Y, **limit, **options))


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name, "min_similarity": 0.6} for name in ("dice", "cosine", "tanimoto", "overlap", "containment")),
        *({"min_similarity": least} for least in (0.1, 0.5, 1)),
        {"metric": "tversky", "alpha": 0.2, "beta": 0.9, "min_similarity": 0.8},
        {"metric": "hamming", "max_distance": 3},
    ],
    ids=str,
)
def test_the_prefix_filter_loses_no_pair(options, sieves):
    rng = np.random.default_rng(3)
    rows = [row[: rng.integers(40)] for row in values("sets", 300, 3)]
    X = in_memory("sets", rows)
    with room(cost(X) // 3), mock.patch.object(sieve, "ZONES", 7):
        assert_same(fd.pairs(X, memory="1GB", **options), fd.pairs(X, **options))
    assert sieves


def crowd(name):
    rng = np.random.default_rng(4)
    if name == "equal texts":
        return fd.Sets.from_texts(["one and the same text"] * 3000), {"min_similarity": 0.8}
    if name == "alike sets":
        return fd.Sets.from_iterables([*range(20), 100 + k] for k in range(3000)), {"min_similarity": 0.8}
    if name == "one hot item":
        return fd.Sets.from_iterables([0, 1 + k // 2, -1 - k] for k in range(3000)), {"min_similarity": 0.4}
    codes = rng.integers(2**63, size=6000)
    if name == "equal codes":
        codes[rng.random(6000) < 0.7] = 5
    elif name == "alike codes":
        codes[::10] = (1 << rng.integers(63, size=600)) ^ (1 << rng.integers(63, size=600))
    else:
        codes[::6] &= 0xFFFF  # all but a few masks find these under one key
    return fd.Bits.from_ints(codes), {"max_distance": 4}


@pytest.mark.parametrize(
    "name", ["equal texts", "alike sets", "one hot item", "equal codes", "alike codes", "one hot key"]
)
def test_crowds(name, sieves):
    X, limit = crowd(name)
    with room(cost(X) // 2), mock.patch.object(masks, "MOST_PAIRS", 4):
        for method in "greedy", "components":
            assert_same(fd.dedup(X, method=method, memory="1GB", **limit), fd.dedup(X, method=method, **limit))
    assert sieves


@pytest.mark.parametrize("size", [10**9, 30_000])
@pytest.mark.parametrize("kind", ["texts", "strings"])
def test_empty_rows_are_kept_and_match_nothing(kind, size, tmp_path):
    rows, limit = values(kind, 200), LIMITS[kind]
    X, present = in_memory(kind, rows), np.sort(np.random.default_rng(0).choice(range(1, 259), 200, replace=False))
    gapped = [None, ""] * 130
    for place, row in zip(present, rows, strict=True):
        gapped[place] = row
    data = on_disk(kind, gapped, tmp_path / "x")
    with room(size):
        verdict, (indices, distances) = fd.dedup(data, priority=np.arange(260), **limit), fd.topk(data, k=2)
    expected = np.arange(260)
    expected[present] = present[fd.dedup(X, priority=present, **limit).representative]
    np.testing.assert_array_equal(verdict.representative, expected)
    np.testing.assert_array_equal(indices[present], present[fd.topk(X, k=2)[0]])
    assert (np.delete(indices, present, 0) == 260).all()
    assert (np.delete(distances, present, 0) == np.inf).all()
    assert data._empty_rows == 60


def test_a_data_set_of_empty_rows_alone(tmp_path):
    data = on_disk("texts", ["", None, ""], tmp_path / "x")
    for size in 10**9, 100:
        with room(size):
            assert fd.dedup(data, min_similarity=0.5, priority=[1, 2, 3]).keep.all()
            assert fd.dedup(data, min_similarity=0.5, against=data, method="components").keep.all()
            assert fd.pairs(data, min_similarity=0.5).shape == (3, 3)
            assert fd.topk(data, k=1)[0].tolist() == [[3]] * 3


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "kl", "cosine", "inner_product", "function", "model"])
def test_other_metrics(metric, tmp_path):
    rows = values("vectors", 150)
    data, X = on_disk("vectors", rows, tmp_path / "x"), in_memory("vectors", rows)
    metric = {"function": lambda u, v: abs(u - v).max(), "model": fd.Mahalanobis().fit(X)}.get(metric, metric)
    with room(cost(X) // 2):
        assert_same(fd.topk(data, k=2, metric=metric), fd.topk(X, k=2, metric=metric))
        assert_same(fd.topk(X[:9], data, k=2, metric=metric), fd.topk(X[:9], X, k=2, metric=metric))


def test_statistics_are_summed_in_the_same_blocks(tmp_path):
    X = np.random.default_rng(0).standard_normal((1000, 600))
    for shard, rows in enumerate(np.split(X, [100, 701])):
        np.save(tmp_path / f"{shard}.npy", rows)
    data = fd.Dataset(tmp_path, kind="vectors")
    assert_same(fd.topk(X[:3], data, k=2, metric="seuclidean"), fd.topk(X[:3], X, k=2, metric="seuclidean"))


def test_sparse_rows(tmp_path):
    rows = values("vectors", 200)
    data, X = on_disk("vectors", rows, tmp_path / "x"), csr_array(in_memory("vectors", rows))
    with room(cost(X) // 2):
        assert_same(fd.pairs(data, X, max_distance=2), fd.pairs(X, X, max_distance=2))


def test_batches_stay_small_and_in_order():
    X = np.zeros((150, 1))
    with room(20_000):
        batches = list(fd.iter_pairs(X, max_distance=0, memory="1GB"))
        firsts, indices, _ = zip(*iter_topk(X, k=5, memory="1GB"), strict=True)
    assert max(map(len, batches)) == 149
    assert len({row for batch in batches for row in batch.i}) == sum(len(set(batch.i)) for batch in batches)
    np.testing.assert_array_equal(np.hstack([[each.i, each.j] for each in batches]), np.triu_indices(150, 1))
    assert len(firsts) > 5
    assert list(firsts) == [0, *np.cumsum([len(each) for each in indices])[:-1]]
    np.testing.assert_array_equal(np.vstack(indices), fd.topk(X, k=5)[0])


def test_the_first_batches_are_small_however_much_memory_there_is():
    X = np.arange(5000.0)[:, None]
    assert len(next(iter_topk(X, k=1))[1]) == len(next(fd.iter_pairs(X, max_distance=1, memory="1TB"))) == 64


def test_a_small_reference_is_indexed_once_and_nothing_is_spilled(tmp_path):
    rows = values("texts", 3000)
    data, X = on_disk("texts", rows, tmp_path / "x"), in_memory("texts", rows)
    options = {"against": X[::30], "within": False, "metric": "overlap", "min_similarity": 0.8}
    expected = fd.dedup(X, **options)
    spilling, building = (
        mock.patch.object(sides.Spilled, "of"),
        mock.patch.object(inverted_index, "build", wraps=inverted_index.build),
    )
    with room(cost(X) // 5), forced("inverted_index"), spilling as spill, building as build:
        assert_same(fd.dedup(data, **options), expected)
    assert sum(len(call.args[0].y) == 100 for call in build.call_args_list) == 1
    spill.assert_not_called()


def test_sets_past_the_limit_of_an_index_are_searched_in_pieces(sieves):
    X = in_memory("sets", values("sets", 300))
    expected = fd.dedup(X, min_similarity=0.8)
    with mock.patch.object(_external, "MOST_ENTRIES", 1000), room(100_000):
        assert_same(fd.dedup(X, min_similarity=0.8), expected)
    assert sieves
    assert run.budget.MOST_ROOM // forms.ENTRY_COST < _external.MOST_ENTRIES
