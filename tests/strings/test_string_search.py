"""Searches among strings skip pairs, and still give what the textbook table gives."""

import gzip
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._native.engine.core import Request, Sink
from fastdist._plan import planner
from fastdist._plan.arguments import compare
from tests import oracle
from tests.checks import assert_pairs, assert_searches
from tests.examples import misspelt
from tests.forcing import chosen, force

METHODS = ["scan", "pass_join"]
# Length groups of several hundred strings get tables of pieces, and smaller ones are filtered whole.
SHAPES = {
    "words": ("abcdefghijklmnopqrstuvwxyz", 300, range(14), 3),
    "genes": ("ACGT", 700, [9], 2),
    "tied": ("ab", 400, range(6), 2),
    "wide": ("\0a\u0100\u0161\u6161\U00010061", 250, [1, 7, 31, 33, 64], 4),
    "long": ("abcdefgh \xe9", 50, [70, 130, 260], 12),
}


@pytest.fixture(scope="module", params=SHAPES)
def collection(request):
    """Strings, their edit distances and the longer length of each pair."""
    strings = misspelt(np.random.default_rng(0), *SHAPES[request.param])
    lengths = [max(len(string), 1) for string in strings]
    return strings, oracle.levenshtein(strings, strings), np.maximum.outer(lengths, lengths)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("radius", [0, 1, 2.5, 7])
def test_edits(collection, radius, method):
    force(method)
    strings, D, _ = collection
    assert_searches(strings, D, radius >= D, 1 + int(radius) % 3, max_distance=radius)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("threshold", [{"min_similarity": 0.8}, {"min_similarity": 8 / 9}, {"max_distance": 1 / 3}])
def test_shares(collection, threshold, method):
    force(method)
    strings, D, longer = collection
    near = (longer - D) / longer >= threshold.get("min_similarity", 0)
    near &= D / longer <= threshold.get("max_distance", 1)
    assert_searches(strings, D / longer, near, 2, metric="normalized_levenshtein", **threshold)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["levenshtein", "normalized_levenshtein"])
def test_nearest_without_a_threshold(collection, metric, method):
    force(method)
    strings, D, longer = collection
    D = D if metric == "levenshtein" else D / longer
    assert_array_equal(fd.topk(strings, k=4, metric=metric), oracle.topk(D, 4, exclude_self=True))
    index = fd.Index(strings[9:], metric)
    for rows, k in (1, 1), (9, 3), (3, len(strings)):
        assert_array_equal(index.topk(strings[:rows], k=k), oracle.topk(D[:rows, 9:], k))


@pytest.mark.parametrize(("length", "count", "edits"), [(5, 1500, 2), (12, 5000, 4), (36, 2500, 3)])
@pytest.mark.parametrize(("before", "after"), [("", ""), ("ORD-2024-", ""), ("", ".example")])
def test_pieces_at_every_shift(before, after, length, count, edits, rng):
    """Length groups large enough for all their tables to be used, against the scan, which the tests above vouch for."""
    strings = [before + string + after for string in misspelt(rng, "abcdefgh", count, [length], edits)]
    strings[::3] = [string[1:] for string in strings[::3]]
    index = fd.Index(strings)
    for threshold in (
        *({"max_distance": k} for k in range(1, edits + 1)),
        {"min_similarity": 1 - 2 / len(before + "." * length + after)},
    ):
        metric, found = "normalized_levenshtein" if "min_similarity" in threshold else None, []
        for method in METHODS:
            force(method)
            within = fd.pairs(strings, metric=metric, **threshold)
            across = fd.pairs(strings[:500], strings, metric=metric, **threshold)
            stored = across if metric else index.pairs(strings[:500], **threshold)
            found.append(np.hstack([[each.i, each.j, each.distance] for each in (within, across, stored)]))
        assert_array_equal(*found)


@pytest.mark.parametrize("workers", [1, 3])
def test_one_edit_by_deletions(collection, workers):
    strings, D, _ = collection
    strings, D = [*strings, None, None], np.pad(D.astype(float), (0, 2), constant_values=np.nan)
    force("deletions", or_scan=True)
    assert_searches(strings, D, D <= 1, workers, max_distance=1.5)
    assert_array_equal(fd.counts(strings, max_distance=1), (D <= 1).sum(1) - (D.diagonal() == 0))


@pytest.mark.parametrize("lengths", [range(12), [11]])
def test_deletions_in_runs_and_in_one_large_group(lengths):
    strings = ["".join(letters) for length in lengths for letters in itertools.product("ab", repeat=length)]
    D = fd.cdist(strings, strings)
    force("deletions")
    assert_pairs(fd.pairs(strings, max_distance=1, workers=3), D, D <= 1, self_join=True)


def test_every_string_of_two_letters():
    force("pass_join")
    strings = ["".join(letters) for length in range(11) for letters in itertools.product("ab", repeat=length)]
    D = fd.cdist(strings, strings)
    for radius in 1, 2:
        found = fd.pairs(strings, strings, max_distance=radius)
        assert_array_equal([found.i, found.j], oracle.pairs(radius >= D))


@pytest.mark.parametrize("method", ["scan", "multi_index"])
@pytest.mark.parametrize("alphabet", ["ACGT", "a\u0161\U00010061"])
def test_hamming(alphabet, method, rng):
    force(method)
    codes = rng.integers(0, len(alphabet), (400, 7))
    D = (codes[:, None] != codes).sum(-1)
    strings = ["".join(alphabet[code] for code in row) for row in codes]
    assert_searches(strings, D, D <= 2, 2, metric="hamming", max_distance=2)


def test_hamming_with_a_query_from_a_larger_alphabet():
    force("multi_index")
    index = fd.Index([f"{number:06}" for number in range(0, 999_999, 111)], "hamming")
    for query in "00011x", "00011\u0131", "00011y":
        assert index.pairs([query], max_distance=1).j.tolist() == [1]


def test_short_strings_within_one_edit_go_by_deletions(rng):
    with chosen() as picked:
        fd.pairs(misspelt(rng, "abcdefgh", 3000, range(4, 10), 2), max_distance=1)
    assert picked == ["deletions"]


def test_a_shared_prefix_does_not_defeat_the_pieces(rng):
    def cost(strings):
        request = Request(Sink(), 1, triangle=True)
        return planner.bid("pass_join", compare(strings, None, None, {}, 1), request, np.inf).estimate.cost

    numbers = [f"{number:07}" for number in rng.choice(10**7, 20_000, replace=False)]
    assert cost([f"ORD-2024-{number}" for number in numbers]) < 3 * cost(numbers)


@pytest.mark.parametrize(("method", "edits"), [("pass_join", 2), ("scan", 14)])
def test_the_planner_picks(method, edits, rng):
    strings = ["".join(row) for row in rng.choice(list("ACGT"), (2000, 30))]
    index = fd.Index(strings)
    with chosen() as picked:
        fd.pairs(strings, max_distance=edits)
        fd.topk(strings, k=2, max_distance=edits)
        index.pairs(strings[:200], max_distance=edits)
        index.topk(strings[:200], k=2, max_distance=edits)
    assert picked == [method] * 4


@pytest.mark.parametrize(("method", "k"), [("pass_join", 1), ("scan", 2)])
def test_the_planner_sees_how_far_a_top_k_must_look(method, k, rng):
    """Each query has one near string, which a sample of Y most likely lacks."""
    strings = ["".join(row) for row in rng.choice(list("ACGT"), (4000, 30))]
    typos = [string[1:] for string in strings[:2000]]
    with chosen() as picked:
        assert fd.topk(typos, strings, k=k)[0][:, 0].tolist() == list(range(2000))
        fd.Index(strings).topk(typos[:200], k=k)
    assert picked == [method] * 2


@pytest.mark.parametrize("method", ["greedy", "components"])
def test_dedup_of_many_equal_strings(method):
    names = ["N/A", "", "n/a", "N/B"] * 100_000
    assert fd.dedup(names, max_distance=1, method=method).representative.tolist() == [0, 1, 2, 0] * 100_000


@pytest.mark.parametrize(
    ("name", "pairs", "method"),
    [
        ("words", 87_073, "pass_join"),
        ("words", 87_073, "deletions"),
        ("cities", 11_105, "pass_join"),
        ("cities", 11_105, "scan"),
    ],
)
def test_reference_answers(data, name, pairs, method):
    force(method)
    with gzip.open(data / f"{name}.txt.gz", "rt", encoding="utf-8") as lines:
        assert len(fd.pairs([line[:-1] for line in lines], max_distance=1)) == pairs
