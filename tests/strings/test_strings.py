"""Distances between strings, against the textbook table."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._base.metrics import Metric
from fastdist._native.strings.code_points import encode
from fastdist._rows.strings import Strings
from tests import oracle
from tests.examples import misspelt

ALPHABETS = {
    "two letters": "ab",
    "latin": "\0abcdefgh\xe9\xff",
    # These share their low, middle or high bytes, by which the kernels look them up.
    "wide": "\0a\u0100\u0161\u6161\u6100\ud800\U00010061\U00010161\U0010ffff",
}


def longer(X, Y):
    return np.maximum.outer([len(a) for a in X], [len(b) for b in Y]).clip(1)


@pytest.mark.parametrize(
    ("a", "b", "edits"),
    [
        ("", "", 0),
        ("", "abc", 3),
        ("kitten", "sitting", 3),
        ("\U0001f600", "a", 1),
        ("\xe9", "e\u0301", 2),
        ("a" * 64 + "b", "a" * 65, 1),
        ("ab" * 40, "ba" * 40, 2),
        ("a" * 64, "a" * 129, 65),
        ("ab" * 50_000, "ba" * 50_000, 2),
        ("a" * 5000, "b" * 4097, 5000),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_known_values(a, b, edits):
    assert fd.levenshtein(a, b) == fd.levenshtein(b, a) == edits
    assert fd.pdist([a, b, a]).tolist() == [edits, 0, edits]
    assert fd.paired([a], [b], "normalized_levenshtein") == edits / max(len(a), len(b), 1)


@given(st.lists(st.text(max_size=70) | st.text("ab\u0161", max_size=20), min_size=1, max_size=8))
def test_any_text(strings):
    D = oracle.levenshtein(strings, strings)
    assert_array_equal(fd.cdist(strings, strings), D)
    assert [fd.levenshtein(strings[0], b) for b in strings] == D[0].tolist()


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize(
    ("count", "lengths"),
    [
        (1100, range(13)),
        (300, [0, 1, 7, 8, 9, 15, 16, 17, 3, 3, 3, 33, 70]),
        (150, [15, 16, 17, 31, 32, 33]),
        (70, [0, 5, 63, 64, 65, 127, 128, 129]),
        (14, [1, 255, 256, 257, 513, 700]),
    ],
)
def test_matrices(alphabet, count, lengths, rng):
    Y = misspelt(rng, ALPHABETS[alphabet], count, lengths, 5)
    X = Y[:40]
    D, scale = oracle.levenshtein(X, Y), longer(X, Y)
    for workers in 1, 3:
        assert_array_equal(fd.cdist(X, Y, workers=workers), D.astype(np.int32), strict=True)
    assert_array_equal(fd.cdist(Y, X[:7]), D[:7].T)
    assert_array_equal(fd.cdist(X[:1], Y), D[:1])
    assert_array_equal(fd.cdist(X, Y, "normalized_levenshtein"), D / scale)
    assert_array_equal(fd.cdist(X, Y, "normalized_levenshtein", dtype=np.float32), np.float32(D / scale))
    assert_array_equal(fd.similarity(X, Y), (scale - D) / scale)
    assert_array_equal(fd.squareform(fd.pdist(Y)), fd.cdist(Y, Y))
    rows = np.arange(count) % len(X)
    assert_array_equal(fd.paired([X[i] for i in rows], Y), D[rows, np.arange(count)])
    assert [fd.levenshtein(X[i], b) for i, b in zip(rows, Y, strict=True)] == D[rows, np.arange(count)].tolist()


@pytest.mark.parametrize("alphabet", ["two letters", "wide"])
@pytest.mark.parametrize(("length", "edits"), [(600, 30), (1100, 200), (2100, 500)])
def test_long_strings_through_ever_wider_bands(alphabet, length, edits, rng):
    Y = misspelt(rng, ALPHABETS[alphabet], 4, [length, length + 1], edits)
    Y += [Y[0][edits:] + Y[0][:edits], Y[0][: length // 2], "a"]
    D = oracle.levenshtein(Y[:1], Y)[0]
    assert [fd.levenshtein(Y[0], b) for b in Y] == D.tolist()
    assert_array_equal(fd.cdist(Y[:3], Y)[0], D)
    for limit in {*D, *(D[D > 0] - 1)}:
        assert_array_equal(fd.pairs(Y[:1], Y, max_distance=limit).j, np.flatnonzero(limit >= D))


def test_strings_too_long_for_a_lane_among_short_ones():
    lengths = np.array([3, 16_384, 0, 16_385, 70_000, 20, 5, 5])
    strings = ["a" * length for length in lengths]
    assert_array_equal(fd.cdist(strings[::2], strings), abs(lengths[::2, None] - lengths))


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("length", [0, 1, 17, 300, 513])
def test_hamming(alphabet, length, rng):
    letters = ALPHABETS[alphabet]
    codes = rng.integers(0, len(letters), (131, length))
    strings = ["".join(letters[code] for code in row) for row in codes]
    D = (codes[:, None] != codes).sum(-1)
    assert_array_equal(fd.cdist(strings[:50], strings, "hamming"), D[:50].astype(np.int32), strict=True)
    assert_array_equal(fd.cdist(strings[:1], strings, "hamming"), D[:1])
    assert_array_equal(fd.squareform(fd.pdist(strings, "hamming")), D)
    assert_array_equal(fd.paired(strings[1:], strings[:-1], "hamming"), D.diagonal(1))
    assert_array_equal(fd.topk(strings, k=4, metric="hamming"), oracle.topk(D, 4, exclude_self=True))
    assert len(fd.pairs(strings, metric="hamming", max_distance=length)) == 131 * 130 // 2


def test_hamming_names_the_row_of_another_length():
    with pytest.raises(ValueError, match="row 2 of XB has 3 code points where row 0 has 2"):
        fd.cdist(["ab"], ["ab", "cd", "efg"], "hamming")
    with pytest.raises(ValueError, match="have 2 code points and the others 3"):
        fd.cdist(["ab"], ["efg"], "hamming")
    index = fd.Index(["ab", "cd", "ef"], "hamming")
    with pytest.raises(ValueError, match="one length"):
        index.add(["abc"])
    assert len(index) == 3


COLUMNS = {
    "tuple": tuple,
    "object array": lambda items: np.array(items, object),
    "strided array": lambda items: np.array(items, object).repeat(2)[::2],
    "StringDType": lambda items: np.array(items, pytest.importorskip("numpy", "2").dtypes.StringDType(na_object=None)),
    "pandas": lambda items: pytest.importorskip("pandas").Series(items, range(len(items), 0, -1)),
    "pandas string": lambda items: pytest.importorskip("pandas").Series(items, dtype="string"),
    "pandas category": lambda items: pytest.importorskip("pandas").Series(items, dtype="category"),
    "pandas index": lambda items: pytest.importorskip("pandas").Index(items),
    "polars": lambda items: pytest.importorskip("polars").Series(items),
    "arrow": lambda items: pytest.importorskip("pyarrow").array(items),
    "arrow chunks": lambda items: pytest.importorskip("pyarrow").chunked_array([items[:2], items[2:]]),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_columns(kind):
    names = ["K\xf6ln", "Koln", "", "\u6771\u4eac", "K\xf6ln\0"]
    assert_array_equal(fd.cdist(COLUMNS[kind](names), names), oracle.levenshtein(names, names))
    for row in 0, 3:
        D = fd.cdist(COLUMNS[kind]([*names[:row], None, *names[row:]]), names)
        assert_array_equal(D, np.insert(oracle.levenshtein(names, names).astype(float), row, np.nan, 0))


@pytest.mark.parametrize("kind", ["StringDType", "pandas string", "polars", "arrow"])
def test_a_typed_column_with_nothing_but_gaps(kind):
    assert fd.dedup(COLUMNS[kind](["a", None, None])[1:], max_distance=1).keep.tolist() == [True, True]


def test_fixed_width_arrays():
    for dtype in "<U9", ">U9":
        assert fd.pdist(np.array(["kitten", "sitting", ""], dtype)).tolist() == [3, 6, 7]


def test_what_is_not_a_string_is_named():
    with pytest.raises(ValueError, match="put them in a list"):
        fd.pdist({"a", "b"})
    with pytest.raises(TypeError, match="row 0 of X is int, not str: 7"):
        fd.pdist([7, "a"])
    with pytest.raises(TypeError, match=r"row 0 of X is bytes.*decode"):
        fd.pdist([b"a", b"b"])
    with pytest.raises(TypeError, match="XA is one string"):
        fd.cdist("kitten", ["sitting"])
    with pytest.raises(TypeError, match="cannot compare strings with vectors"):
        fd.cdist(["a"], [[1]])
    with pytest.raises(ValueError, match="the second string is missing"):
        fd.levenshtein("a", None)
    with pytest.raises(ValueError, match="normalized_levenshtein"):
        fd.pairs(["a", "b"], min_similarity=0.8)


def test_length_limit():
    longest = "a" * 1_000_000
    assert fd.levenshtein(longest, "b") == 1_000_000
    with pytest.raises(ValueError, match="row 1 of X has 1,000,001 code points, past the limit of 1,000,000"):
        fd.pdist(["a", longest + "a"])
    with pytest.raises(ValueError, match="past the limit"):
        fd.levenshtein(longest + "a", "a")


def test_narrow_types_where_every_count_fits():
    assert_array_equal(fd.pdist(["a" * 255, ""], dtype=np.uint8), np.uint8([255]), strict=True)
    with pytest.raises(ValueError, match="can reach 256"):
        fd.pdist(["a" * 256, ""], dtype=np.uint8)


def test_a_threshold_beyond_the_lengths_is_no_mistake():
    assert fd.dedup(["a", "b"], max_distance=2).keep.tolist() == [True, False]


def test_empty_collections():
    assert fd.cdist([], ["a"]).shape == fd.similarity([], ["a"]).shape == (0, 1)
    assert fd.topk(["a"], [], k=1)[0].tolist() == [[0]]
    assert len(fd.dedup([], metric="levenshtein", max_distance=1).keep) == 0
    index = fd.Index([], "levenshtein")
    index.add(["a", "\u0161"])
    index.add([])
    assert pickle.loads(pickle.dumps(index)).topk(["\u0161"], k=2)[0].tolist() == [[1, 0]]


def test_a_metric_without_a_kernel_is_refused():
    strings = Strings(encode(["a", "b"], "X"))
    with pytest.raises(ValueError, match="no kernel for soundex"):
        strings._measure(strings, Metric("soundex", ("strings",)), {}, False, False)
