"""Large threshold searches among sets, which count their items first."""

import itertools
from collections import Counter

import numpy as np
import pytest

import fastdist as fd
from fastdist._native.sparse.counting import count_items, unshared
from fastdist._plan import costs
from fastdist._plan.methods import counting
from tests.forcing import chosen, forced

THRESHOLDS = [
    ("jaccard", {"min_similarity": 0.8}),
    ("jaccard", {"min_similarity": 1}),
    ("jaccard", {"max_distance": 0.5}),
    ("tanimoto", {"min_similarity": 0.75}),
    ("dice", {"min_similarity": 0.8}),
    ("cosine", {"min_similarity": 0.8}),
    ("hamming", {"max_distance": 4}),
]


@pytest.fixture(autouse=True)
def small_searches_count_too(monkeypatch):
    monkeypatch.setattr(counting, "FEWEST_ENTRIES", 1)


@pytest.fixture(params=["by prefixes", "by an index"])
def rest(request, monkeypatch):
    monkeypatch.setattr(costs, "COUNTING_INDEXED", 1e9 if request.param == "by prefixes" else -1)


def documents(rng):
    """Of many sizes: lone ones, copies, empty ones, and versions that lost or gained any number of items."""
    rows = [[]] * 3
    for size in np.geomspace(1, 200, 60).astype(int):
        original = rng.integers(2**62, size=size).tolist()
        rows += [original] * rng.integers(1, 4)
        for lost, gained in rng.integers(0, size // 3 + 2, (rng.integers(0, 6), 2)):
            rows.append(original[lost:] + rng.integers(2**62, size=gained * rng.integers(2)).tolist())
    return fd.Sets.from_iterables(rows[k] for k in rng.permutation(len(rows)))


def answers(sets, **options):
    found = fd.pairs(sets, **options)
    streamed = np.concatenate([batch.j for batch in fd.iter_pairs(sets, **options)])
    verdicts = [fd.dedup(sets, method=method, **options).representative for method in ("greedy", "components")]
    return [
        each.tolist() for each in (found.i, found.j, found.distance, streamed, fd.counts(sets, **options), *verdicts)
    ]


@pytest.mark.parametrize(("metric", "threshold"), THRESHOLDS)
def test_the_answers_are_the_scans(metric, threshold, rng, rest):
    sets = documents(rng)
    with forced("scan"):
        expected = answers(sets, metric=metric, **threshold)
    with chosen() as picked:
        assert answers(sets, metric=metric, **threshold) == expected
    assert picked.count("counting") >= 4


@pytest.mark.parametrize(
    ("metric", "size", "part"), [("jaccard", 5, 4), ("jaccard", 35, 28), ("dice", 30, 20), ("cosine", 25, 16)]
)
def test_a_row_with_the_most_unshared_items_keeps_its_partner(metric, size, part, rng, rest):
    wholes = rng.integers(2**62, size=(50, size))
    with chosen() as picked:
        found = fd.pairs(fd.Sets.from_iterables([*wholes, *wholes[:, :part]]), metric=metric, min_similarity=0.8)
    assert (picked[0], found.i.tolist(), found.j.tolist()) == ("counting", [*range(50)], [*range(50, 100)])


@pytest.mark.parametrize(("metric", "threshold"), THRESHOLDS)
def test_prefixes_reach_the_first_shared_item(metric, threshold, rng):
    """Every overlap of two small rows, whose own items are the rarest."""
    rows = []
    for shared, first, second in itertools.product(range(5, 19), range(5), range(5)):
        items = rng.integers(2**62, size=first + shared + second).tolist()
        rows += [items[: first + shared], items[first:]]
    sets = fd.Sets.from_iterables(rows)
    with forced("scan"):
        expected = fd.pairs(sets, metric=metric, **threshold)
    with chosen() as picked:
        found = fd.pairs(sets, metric=metric, **threshold)
    assert (picked, found.i.tolist(), found.j.tolist()) == (["counting"], expected.i.tolist(), expected.j.tolist())


def test_rows_of_their_own_and_copies_are_never_searched(rng):
    rows = rng.integers(2**62, size=(100, 200))
    with chosen() as picked:
        found = fd.dedup(fd.Sets.from_iterables([*rows, *rows]), min_similarity=0.8)
    assert (picked, found.representative.tolist()) == (["counting"], [*range(100)] * 2)


def test_a_sink_that_fills_up_ends_the_search(rng):
    shared = rng.integers(2**62, size=20).tolist()
    sets = fd.Sets.from_iterables([*shared, own] for own in range(1600))
    assert not fd.dedup(sets, min_similarity=0.8).representative.any()


def test_few_columns_are_not_counted(rng):
    with chosen() as picked:
        fd.pairs(fd.Sets.from_iterables(rng.integers(100, size=(500, 20))), min_similarity=0.8)
    assert "counting" not in picked


@pytest.mark.parametrize("slots", [1, 1000, 2**22])
def test_no_shared_item_is_counted_once(slots, rng):
    rows = fd.Sets.from_iterables(rng.zipf(1.2, size=(3000, 100)) % 2**62)._compressed
    holders, table = Counter(rows.columns.tolist()), np.zeros(slots, np.uint8)
    expected = np.array([sum(holders[item] == 1 for item in row) for row in np.split(rows.columns, rows.starts[1:-1])])
    for half in np.arange(0, 3000, 2), np.arange(1, 3000, 2):
        count_items(table, rows.starts, rows.columns, half, 4)
    found = unshared(table, rows.starts, rows.columns, None, 4)
    assert (found <= expected).all()
    assert found.sum() >= 0.95 * expected.sum() * np.exp(-len(holders) / slots) - 1
