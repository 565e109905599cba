"""Every metric of strings: against the textbook for a few short ones, and against RapidFuzz for many and long ones."""

import gzip
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from tests import oracle
from tests.checks import assert_pairs, assert_searches, assert_topk
from tests.examples import misspelt
from tests.forcing import chosen, force, forced

COUNTS = ["indel", "osa", "damerau_levenshtein"]
SHARES = [*(f"normalized_{name}" for name in COUNTS), "jaro", "jaro_winkler"]
SCORERS = {"indel": "Indel", "osa": "OSA", "damerau_levenshtein": "DamerauLevenshtein", "jaro": "Jaro"}
WIDE = "\0a\u0100\u0161\u6161\U00010061\U0010ffff"


def rapidfuzz(X, Y, metric, **params):
    package = pytest.importorskip("rapidfuzz")
    module = getattr(package.distance, SCORERS.get(metric.removeprefix("normalized_"), "JaroWinkler"))
    scorer = module.normalized_distance if metric.startswith("normalized") else module.distance
    return np.array([[scorer(a, b, **params) for b in Y] for a in X])


def assert_same(ours, theirs):
    """Formulas that round differently agree to a few units in the last place of 1."""
    assert_allclose(ours, theirs, rtol=0, atol=5e-16)


def garbled(rng, alphabet, count, lengths, edits):
    """As `misspelt`, and a third of them again with swaps, some across a deletion or an insertion."""
    strings = misspelt(rng, alphabet, count, lengths, edits)
    for text in strings[: count // 3]:
        for _ in range(rng.integers(1, 1 + edits)):
            at, deleted, inserted = rng.integers(len(text) + 1), *rng.choice([[0, 0], [0, 0], [1, 0], [2, 0], [0, 2]])
            end = at + 1 + deleted
            text = text[:at] + text[end : end + 1] + alphabet[-1] * inserted + text[at : at + 1] + text[end + 1 :]
        strings.append(text)
    return [strings[row] for row in rng.permutation(len(strings))]


@pytest.mark.parametrize(
    ("metric", "a", "b", "distance"),
    [
        ("indel", "kitten", "sitting", 5),
        ("osa", "form", "from", 1),
        ("osa", "CA", "ABC", 3),
        ("damerau_levenshtein", "CA", "ABC", 2),
        ("normalized_indel", "ab", "ac", 0.5),
        ("jaro", "MARTHA", "MARHTA", 1 / 18),
        ("jaro_winkler", "MARTHA", "MARHTA", 0.7 / 18),
        ("jaro_winkler", "DIXON", "DICKSONX", 0.8 * 7 / 30),
        ("jaro_winkler", "abcdefgh", "abzzzzzz", 0.5),
        ("jaro", "", "a", 1),
        *((metric, "", "", 0) for metric in COUNTS + SHARES),
    ],
)
def test_known_values(metric, a, b, distance):
    assert_same(fd.pdist([a, b, a], metric), [distance, 0, distance])
    assert_same(fd.paired([a, b], [b, a], metric), [distance, distance])


@pytest.mark.parametrize("metric", COUNTS + SHARES)
def test_the_textbook(metric, rng):
    strings = garbled(rng, "abc", 30, range(10), 3)
    assert_same(fd.cdist(strings, strings, metric), oracle.string_distances(strings, strings, metric))


@pytest.mark.parametrize("metric", [*COUNTS, "jaro_winkler"])
def test_every_short_string_of_three_letters(metric):
    strings = ["".join(letters) for length in range(6) for letters in itertools.product("abc", repeat=length)]
    assert_same(fd.cdist(strings, strings, metric), rapidfuzz(strings, strings, metric))


@pytest.mark.parametrize("alphabet", ["abcd\xff", WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize(
    ("count", "lengths"),
    [
        (800, range(13)),
        (200, [0, 1, 2, 3, 15, 16, 17, 3, 3, 3, 33, 70]),
        (90, [15, 16, 17, 31, 32, 33]),
        (45, [0, 5, 63, 64, 65, 127, 128, 129]),
        (12, [1, 255, 256, 257, 513]),
    ],
)
def test_matrices(alphabet, count, lengths, rng):
    Y = garbled(rng, alphabet, count, lengths, 5)
    X = Y[:30]
    for metric in COUNTS + SHARES:
        D = fd.cdist(Y, Y, metric, workers=3)
        assert_same(D[:30], rapidfuzz(X, Y, metric))
        assert_array_equal(D, D.T)
        assert_array_equal(fd.cdist(X[:2], Y, metric), D[:2], strict=True)
        assert_array_equal(fd.squareform(fd.pdist(Y, metric)), D)
        rows = np.arange(len(Y)) % len(X)
        assert_array_equal(fd.paired([X[i] for i in rows], Y, metric), D[rows, np.arange(len(Y))], strict=True)
        if metric in SHARES:
            assert_same(fd.similarity(X, Y, metric), 1 - D[:30])


@pytest.mark.parametrize("metric", [*COUNTS, "jaro_winkler"])
@pytest.mark.parametrize(("alphabet", "length", "edits"), [("ab", 600, 30), (WIDE, 1100, 200)], ids=["ab", "wide"])
def test_long_strings(metric, alphabet, length, edits, rng):
    Y = garbled(rng, alphabet, 6, [length], edits)
    D = rapidfuzz(Y, Y, metric)
    assert_same(fd.cdist(Y, Y, metric), D)
    assert_same([fd.cdist([a], Y, metric)[0] for a in Y], D)


@pytest.mark.parametrize("metric", ["osa", "damerau_levenshtein"])
@pytest.mark.parametrize(("before", "after"), [("xy", "yx"), ("xzzy", "yx")])
def test_a_swap_on_the_edge_of_the_band_and_of_a_strip(metric, before, after, rng):
    """The path strays as far from the diagonal as the threshold allows."""
    text = "".join(rng.choice(list("abcdefgh"), 300))
    for at, (one, other) in itertools.product(range(248, 260), [(before, after), (after, before)]):
        a, b = "pqr" + text[:at] + one + text[at:], text[:at] + other + text[at:] + "stu"
        for X, Y in ([a], [b]), ([b], [a]), ([a + "w"], [b]), ([a], [b + "w"]):
            edits = rapidfuzz(X, Y, metric).item()
            assert fd.pairs(X, Y, metric=metric, max_distance=edits).distance.tolist() == [edits]


def test_jaro_of_the_longest_strings():
    text = "abcdefg" * 142_857
    assert fd.pdist([text, text], "jaro") == 0
    assert_same(fd.paired([text], [text[:-1] + "x"], "jaro"), 2 / 3 / len(text))


@pytest.mark.parametrize("weight", [0, 0.2, 0.25, 0.6, 1])
def test_prefix_weight(weight, rng):
    strings = garbled(rng, "abcdef", 600, [3, 8, 9], 3)
    options = {"metric": "jaro_winkler", "prefix_weight": weight}
    D = fd.cdist(strings, strings, **options)
    assert_same(D[:50], rapidfuzz(strings[:50], strings, **options))
    force("pass_join")
    for radius in 0, 0.05, 0.2, 0.31:
        assert_pairs(fd.pairs(strings, max_distance=radius, **options), D, radius >= D, self_join=True)


@pytest.mark.parametrize("weight", [-0.1, 1.5, np.nan, "0.1"])
def test_a_bad_prefix_weight(weight):
    with pytest.raises(ValueError, match="prefix_weight must be a number from 0 to 1"):
        fd.Index(["a"], "jaro_winkler", prefix_weight=weight)


def test_indel_can_reach_both_lengths():
    with pytest.raises(ValueError, match="can reach 256"):
        fd.pdist(["a" * 128, "b" * 128], "indel", dtype=np.uint8)


@pytest.mark.parametrize("method", ["scan", "pass_join"])
@pytest.mark.parametrize("metric", COUNTS + SHARES)
@pytest.mark.parametrize(
    "shape", [("abcdefgh", 150, range(12), 2), (WIDE, 45, [1, 7, 33, 64, 70, 130], 6)], ids=["short", "long"]
)
def test_searches(shape, metric, method, rng):
    strings = garbled(rng, *shape)
    D = fd.cdist(strings, strings, metric).astype(float)
    near = fd.similarity(strings, strings, metric) >= 0.8 if metric in SHARES else D <= 3
    threshold = {"min_similarity": 0.8} if metric in SHARES else {"max_distance": 3}
    force(method)
    assert_searches(strings, D, near, 2, metric=metric, **threshold)
    assert_topk(fd.topk(strings, k=4, metric=metric), D, 4, exclude_self=True)
    assert_topk(fd.Index(strings, metric).topk(strings[:5], k=len(strings)), D[:5], len(strings))


@pytest.mark.parametrize("metric", COUNTS + SHARES)
@pytest.mark.parametrize(("length", "count"), [(5, 1200), (12, 2400)])
def test_groups_large_enough_for_their_tables(metric, length, count, rng):
    strings = garbled(rng, "abcdefgh", count, [length], 3)
    D = fd.cdist(strings, strings, metric)
    force("pass_join")
    for radius in (1, 2, 3) if metric in COUNTS else (0.05, 0.1, 0.17):
        assert_pairs(fd.pairs(strings, metric=metric, max_distance=radius), D, radius >= D, self_join=True)
        assert_pairs(fd.pairs(strings[:500], strings, metric=metric, max_distance=radius), D[:500], D[:500] <= radius)


@pytest.mark.parametrize(("metric", "least"), [("jaro_winkler", 0.92), ("normalized_indel", 0.85)])
def test_real_names(data, metric, least):
    with gzip.open(data / "cities.txt.gz", "rt", encoding="utf-8") as lines:
        names = [line[:-1] for line in lines][::3]
    assert_same(fd.cdist(names[::999], names, metric), rapidfuzz(names[::999], names, metric))
    with chosen() as picked:
        found = fd.pairs(names, metric=metric, min_similarity=least)
    with forced("scan"):
        scanned = fd.pairs(names, metric=metric, min_similarity=least)
    assert picked == ["pass_join"]
    assert_array_equal([found.i, found.j, found.distance], [scanned.i, scanned.j, scanned.distance])
