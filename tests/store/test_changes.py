"""After any adds, removals and restarts, an Index answers as the functions do on its live rows."""

import pickle
import threading
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastdist as fd
from fastdist._plan import removed
from fastdist._store import segments
from tests.batches import KINDS, spread


def portable(draw, rng, rows):
    while getattr((drawn := draw(rng, rows))[0], "dtype", None) == np.dtype("g") != np.dtype("d"):
        pass
    return drawn


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_any_sequence_of_changes(kind, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "FANOUT", [1, 8][seed % 2])
    monkeypatch.setattr(segments, "MOST_REMOVED", [0.9, 0.2][seed // 2])
    draw, joined, metric, limit = KINDS[kind]
    rng, stored = np.random.default_rng(seed), kind != "function"
    name = [lambda number: f"é{number}", lambda number: -3 * number][seed % 2]
    batch, values = portable(draw, rng, seed * 5)
    held, count = dict(enumerate(values)), len(values)
    index = fd.Index(batch, metric, ids=[name(number) for number in held])
    for step in range(14):
        if step == 3 and stored:
            index.save(tmp_path)
        if step >= 3 and step % 3 == 0:
            if stored:
                index.close()
            index = fd.Index.open(tmp_path, writable=True) if stored else pickle.loads(pickle.dumps(index))
        if rng.integers(3) == 0 and count:
            index.remove(gone := rng.integers(0, count, rng.choice([1, 3, count])))
            held = {number: row for number, row in held.items() if number not in gone}
        else:
            batch, values = portable(draw, rng, rng.choice([0, 1, 2, 9]))
            index.add(batch, [name(count + row) for row in range(len(values))])
            held, count = held | dict(enumerate(values, count)), count + len(values)

        assert len(index) == count
        assert index.numbers.tolist() == list(held)
        assert list(index.ids) == [name(number) if number in held else None for number in range(count)]
        assert index.ids.find([name(number) for number in range(0, count, 2)]).tolist() == [
            number for number in held if number % 2 == 0
        ]
        query, values = portable(draw, rng, 4)
        X, Y, numbers = joined(values), joined(list(held.values())), np.array([*held, count])
        found, expected = index.pairs(query, max_distance=limit), fd.pairs(X, Y, metric=metric, max_distance=limit)
        assert_array_equal([found.i, found.j], [expected.i, numbers[expected.j]])
        assert found.shape == (4, count)
        found, expected = index.topk(query, k=3), fd.topk(X, Y, k=3, metric=metric)
        assert_array_equal(found[0], numbers[expected[0]])
        assert_array_equal(found[1], expected[1])
        assert_array_equal(fd.cdist(X, index.rows(), metric), fd.cdist(X, Y, metric))
        options = [{}, {"method": "components"}, {"within": False}, {"priority": [1, 3, 2, 0]}][step % 4]
        found = fd.dedup(query, against=index, max_distance=limit, **options)
        expected = fd.dedup(X, against=Y, metric=metric, max_distance=limit, **options)
        assert_array_equal(found.representative, np.r_[0:4, 4 + numbers][expected.representative])
        assert_array_equal(found.distance, expected.distance)


def test_a_removed_crowd_hides_no_neighbour(rng, monkeypatch):
    monkeypatch.setattr(removed, "MOST_NEIGHBOURS", 500)
    Y, X = np.r_[np.zeros((300, 2)), rng.normal(size=(5000, 2))], rng.normal(size=(40, 2)) * 0.1
    index = fd.Index(Y)
    index.remove(np.arange(300))
    for k in 1, 50, 6000:
        indices, distances = fd.topk(X, Y[300:], k=k)
        assert_array_equal(index.topk(X, k=k), (indices + 300, distances))


def test_daily_dedups_equal_one_of_everything(rng, tmp_path):
    codes = fd.Bits(rng.integers(0, 256, (3000, 2), np.uint8))
    fd.Index(codes[:0]).save(tmp_path)
    for day in np.array_split(np.arange(3000), 12):
        with fd.Index.open(tmp_path, writable=True) as index:
            index.dedup(codes[day], max_distance=2, ids=day)
    kept, index = np.flatnonzero(fd.dedup(codes, max_distance=2).keep), fd.Index.open(tmp_path)
    assert_array_equal(index.ids[:], kept)
    assert_array_equal(index.rows().packed, codes[kept].packed)


def test_neither_files_nor_space_pile_up(rng, tmp_path):
    fd.Index(np.empty((0, 64))).save(tmp_path)
    with fd.Index.open(tmp_path, writable=True) as index:
        for day in range(60):
            index.add(rng.normal(size=(50, 64)))
            index.remove(slice(0, max(day - 19, 0) * 50))
            assert len(list(tmp_path.iterdir())) <= 8
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.3 * 1000 * 64 * 8


def test_merges_stop_at_a_size_that_fits_in_memory(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "MOST_BYTES", 50_000)
    fd.Index(np.empty((0, 10))).save(tmp_path)
    with fd.Index.open(tmp_path, writable=True) as index:
        for _ in range(30):
            index.add(rng.normal(size=(100, 10)))
    sizes = sorted(path.stat().st_size for path in tmp_path.iterdir())
    assert 50_000 < sizes[-1] <= 50_000 + 8000
    assert len(sizes) <= 3 + 5


def test_the_items_of_removed_sets_go_with_them(tmp_path):
    fd.Index(fd.Sets.from_iterables([["secret"], ["kept", 1]])).save(tmp_path)
    with fd.Index.open(tmp_path, writable=True) as index:
        index.remove([0])
        assert index.rows().items == ("kept", 1)
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_parameters_models_and_names_are_stored(rng, tmp_path):
    A = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x", "y", ("z", 1)])
    metrics = [("minkowski", {"p": np.inf, "w": [1, 2, 0]}), ("minkowski", {"p": np.float32(2.7), "w": None})]
    metrics += [("seuclidean", {}), ("mahalanobis", {}), (fd.Mahalanobis(shrinkage=0.1).fit(A), {})]
    for metric, params in metrics:
        index = fd.Index(A, metric, **params)
        index.save(tmp_path, overwrite=True)
        with fd.Index.open(tmp_path, writable=True) as opened:
            for each in index, opened:
                each.add(A * 3)
            assert_array_equal(opened.topk(A + 1, k=4), index.topk(A + 1, k=4))
            with pytest.raises(ValueError, match="another order"):
                opened.topk(A[A.columns[::-1]], k=1)


def test_odd_items_are_stored_by_value(tmp_path):
    items = [None, True, 2.5, np.nan, -np.inf, 10**30, b"\xff", "\ud83d\ude00", "😀", (1, ("a", b"b")), frozenset({3})]
    sets = fd.Sets.from_iterables([item] for item in [*items, np.float32(0.1), np.uint64(2**63)])
    fd.Index(sets).save(tmp_path)
    found = fd.Index.open(tmp_path).pairs(sets, max_distance=0)
    assert found.i.tolist() == found.j.tolist() == list(range(len(sets)))


@pytest.mark.parametrize(
    ("rows", "metric", "cause"),
    [
        ([[1]], spread, "metric is a function"),
        (fd.Sets.from_iterables([[date(2020, 1, 1)]]), None, "but no date"),
        (np.array([["2020"]], "M8[D]"), "hamming", "labels of type"),
        *[(np.ones((1, 1), "g"), None, "use float64")] * (np.dtype("g") != np.dtype("d")),
    ],
)
def test_what_cannot_be_stored_leaves_nothing(rows, metric, cause, tmp_path):
    with pytest.raises(TypeError, match=cause):
        fd.Index(rows, metric).save(tmp_path / "store")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "ids", [["a", ""], np.array(["a", "\udc80"]), pd.Series([5, -2], [9, 3]), pa.array(["x", "y"]), range(4, 6)]
)
def test_ids_come_from_any_column(ids):
    expected = ids.to_pylist() if isinstance(ids, pa.Array) else list(ids)
    index = fd.Index([[0], [1]], ids=ids)
    assert [index.ids[0], index.ids[1], index.ids[2]] == [*expected, None]
    assert expected[1] in index.ids
    assert index.pairs([[0]], max_distance=0).to_frame(y_ids=index.ids)["j_id"].tolist() == expected[:1]


@pytest.mark.parametrize(
    ("ids", "fault"),
    [
        (None, "needs ids that are text"),
        ([1, 2], "that are text, not integers"),
        (["a"], "each of the 2 rows"),
        (["a", None], "row 1 has None"),
        (pd.Series([1, None]), "all text or all integers"),
        ([True, False], "all text or all integers"),
        ([2**63, 1], "give them as text"),
        ("ab", "list or a column"),
    ],
)
def test_bad_ids_change_nothing(ids, fault):
    index = fd.Index([[0]], ids=["a"])
    for call in index.add, lambda rows, ids: index.dedup(rows, max_distance=1, ids=ids):
        with pytest.raises((TypeError, ValueError), match=fault):
            call([[5], [9]], ids)
    assert len(index) == 1


def test_wrong_uses_are_named(tmp_path):
    index = fd.Index(csr_array([[1.0], [2], [3]]))
    index.remove(np.array([False, True, False]))
    index.save(tmp_path / "store")
    (tmp_path / "mine.txt").write_text("")
    assert index.ids is None
    assert repr(index) == "<Index: 2 rows of sparse rows, by euclidean, and 1 removed>"
    assert_allclose(index.rows([2, 0, 2]).toarray(), [[3], [1], [3]])
    for call, fault in [
        (lambda: index.remove([0, 3]), "no row 3"),
        (lambda: index.remove([-1]), "no row -1"),
        (lambda: index.remove(["a"]), "ids.find"),
        (lambda: fd.topk([[1]], index, k=1), "call its own topk"),
        (lambda: index.rows([1]), "row 1 is removed"),
        (lambda: index.add([[1]], ids=["a"]), "have no ids"),
        (lambda: fd.dedup([[1]], against=index, metric="cosine", max_distance=0.1), "this one has euclidean"),
        (lambda: index.save(tmp_path / "store"), "overwrite=True"),
        (lambda: index.save(tmp_path, overwrite=True), "new or empty folder"),
        (lambda: fd.Index.open(tmp_path, writable=True), "no store is there"),
        (lambda: fd.Index.open(tmp_path / "store").add([[1]]), "writable=True"),
        (lambda: fd.Index.open(tmp_path / "store").dedup([[1]], max_distance=1), "writable=True"),
    ]:
        with pytest.raises((ValueError, TypeError, IndexError, OSError), match=fault):
            call()
    assert index.numbers.tolist() == [0, 2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.txt", "store"]
    index.close()
    with pytest.raises(ValueError, match="closed"):
        index.topk([[1]], k=1)


def test_threads_that_dedup_at_once_add_each_row_once():
    index = fd.Index(np.empty((0, 1)))

    def work():
        for value in range(60):
            index.dedup([[value]], max_distance=0)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert index.rows().ravel().tolist() == list(range(60))


def test_texts_remember_their_shingling(tmp_path):
    fd.Index(fd.Sets.from_iterables([])).save(tmp_path)
    with fd.Index.open(tmp_path, writable=True) as index:
        index.add(fd.Sets.from_texts(["one two three"], 2))
    with fd.Index.open(tmp_path, writable=True) as index:
        for call in index.add, lambda rows: index.topk(rows, k=1):
            with pytest.raises(ValueError, match=r"3-word .* 2-word"):
                call(fd.Sets.from_texts(["one two three"], 3))
        assert index.topk(fd.Sets.from_texts(["One two"], 2), k=1)[1].item() == 0.5
