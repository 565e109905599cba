"""Missing strings, `normalize`, and functions as the metric."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._rows.normalize import folded
from tests.checks import assert_searches, assert_topk
from tests.examples import misspelt
from tests.forcing import force


@pytest.mark.parametrize("method", ["scan", "pass_join"])
@pytest.mark.parametrize(
    ("metric", "radius"), [("levenshtein", 1), ("hamming", 1), ("normalized_indel", 0.3), ("jaro_winkler", 0.2)]
)
def test_a_missing_string_matches_nothing(metric, radius, method, rng):
    strings = misspelt(rng, "abc", 200, [0, 1, 2, 5, 20, 70], 2)
    if metric == "hamming":
        strings = [string.ljust(4, "a")[:4] for string in strings]
    D, gaps = fd.cdist(strings, strings, metric).astype(float), np.r_[0, 7:199:5, 199]
    D[gaps] = D[:, gaps] = np.nan
    for row in gaps:
        strings[row] = [None, np.nan, np.float32("nan")][row % 3]
    assert_array_equal(fd.cdist(strings, strings, metric), D, strict=True)
    assert_array_equal(fd.cdist(strings[:2], strings, metric), D[:2])
    assert_array_equal(fd.pdist(strings, metric), D[np.triu_indices(200, 1)])
    assert_array_equal(fd.paired(strings[1:], strings[:-1], metric), D.diagonal(1))
    force(method, or_scan=True)
    assert_searches(strings, D, radius >= D, 2, metric=metric, max_distance=radius)
    assert_topk(fd.topk(strings, k=190, metric=metric), D, 190, exclude_self=True)


@pytest.mark.parametrize("present", [[], ["abc", "abd"]])
def test_nearly_all_missing(present):
    strings = [None] * 3000 + present
    assert len(fd.pairs(strings, metric="osa", max_distance=1)) == len(present) // 2
    assert fd.dedup(strings, metric="jaro", min_similarity=0.7).keep.sum() == 3000 + len(present) // 2
    assert fd.Index(["a"]).topk(strings[:1], k=1)[1].tolist() == [[np.inf]]


def test_an_integer_matrix_cannot_hold_a_missing_string():
    with pytest.raises(ValueError, match="missing string is at distance NaN, which int32 cannot hold"):
        fd.pdist(["a", None], dtype=np.int32)
    with pytest.raises(ValueError, match="out has dtype int32"):
        fd.pdist(["a", None], out=np.empty(1, np.int32))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Zürich", "  ZURICH\t"),
        ("Caf\xe9", "cafe\u0301"),
        ("Gro\xdfe  Stra\xdfe", "grosse\xa0strasse"),
        ("Łódź Tromsø", "lodz tromso"),
        ("İstanbul Diyarbak\u0131r", "istanbul diyarbakir"),
        ("\uff34\uff4f\uff4b\uff59\uff4f", "tokyo"),
        ("Αθήνας", "ΑΘΗΝΑΣ"),
        ("Hà Nội", "ha noi"),
    ],
)
def test_normalize_folds(a, b):
    assert fd.pdist([a, b], normalize=True) == 0 < fd.pdist([a, b], normalize=False)
    assert fd.similarity([a], [b], normalize=True) == 1


@pytest.mark.parametrize(("a", "b"), [("कल", "कुल"), ("か", "が"), ("서울", "서운"), ("a b", "ab")])
def test_normalize_keeps_what_spells_a_word(a, b):
    assert fd.pdist([a, b], normalize=True) == 1


@given(st.text())
def test_folding_twice_is_folding_once(text):
    assert folded(folded(text)) == folded(text)


def test_sorted_words():
    names = ["Smith, Ann-Marie", "ann marie SMITH", "«Smith» Marie Ánn", None, "?", "!"]
    assert fd.dedup(names, max_distance=0, normalize="sorted").representative.tolist() == [0, 0, 0, 3, 4, 5]
    assert fd.dedup(names, max_distance=0, normalize=True).keep.all()


def test_an_index_normalizes_all_that_it_gets():
    index = fd.Index(["Genève"], "jaro", normalize=True)
    index.add(["ZÜRICH", None])
    found = pickle.loads(pickle.dumps(index)).pairs(["zurich ", "GENEVE"], max_distance=0)
    assert found.j.tolist() == [1, 0]


def test_a_stored_index_keeps_its_gaps_and_parameters(tmp_path):
    fd.Index(["Zürich", None], "jaro_winkler", normalize=True, prefix_weight=0.25).save(tmp_path / "names")
    found = fd.Index.open(tmp_path / "names").topk(["ZURIKH", None], k=2)
    assert_array_equal(found, [[[0, 2], [2, 2]], [[0, np.inf], [np.inf, np.inf]]])


def test_normalize_is_checked():
    with pytest.raises(ValueError, match="normalize must be True, False or 'sorted', not 'case'"):
        fd.pdist(["a"], normalize="case")
    with pytest.raises(TypeError, match="you may mean normalize"):
        fd.pdist(["a"], processor=str.lower)
    with pytest.raises(TypeError, match="normalize is for metrics of strings"):
        fd.pdist([[1]], normalize=True)


def test_a_function_of_strings():
    def hamming(a, b, unit=1):
        return unit * len(set(a) ^ set(b))

    assert_array_equal(fd.pdist(["ab", None, "BC"], hamming, unit=2), [np.nan, 8, np.nan])
    assert_array_equal(fd.cdist([np.nan], ["ab"], hamming), [[np.nan]])
    assert fd.paired(["ab"], ["BC"], hamming, normalize=True) == 2
    assert fd.dedup(["ab", "x", "ba"], metric=hamming, max_distance=0).representative.tolist() == [0, 1, 0]
    index = fd.Index(["AB"], hamming, normalize=True)
    index.add(["CD", None])
    assert index.topk(["Dc", None], k=1)[0].tolist() == [[1], [3]]
    with pytest.raises(TypeError, match=r"cannot compare (vectors|strings) with (vectors|strings)"):
        fd.cdist(["a"], [[1]], hamming)


@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_a_function_of_bits(bitorder, rng):
    rows = rng.random((5, 11)) < 0.5
    codes = fd.Bits(np.packbits(rows, 1, bitorder), 11, bitorder)
    assert_array_equal(fd.cdist(codes, codes, lambda u, v: np.arange(11) @ (u & ~v)), rows * np.arange(11) @ ~rows.T)
    with pytest.raises(ValueError, match="8 and of 11 bits"):
        fd.cdist(codes, fd.Bits([[1]]), lambda u, v: 0)


@pytest.mark.parametrize("make", [fd.Sets.from_iterables, list])
@pytest.mark.parametrize(("a", "b", "c"), ["abc", (5, 70, 9)])
def test_a_function_of_sets(make, a, b, c):
    seen = []
    index = fd.Index(make([{a}]), lambda x, y: seen.append((x, y)) or len(x ^ y))
    index.add(make([{b, a}]))
    assert index.topk(make([{c, b}]), k=1)[1].tolist() == [[2]]
    assert seen == [({b, c}, {a}), ({b, c}, {a, b})]
