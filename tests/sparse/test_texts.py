"""Shingles, against a slow reading of the manual's rules."""

import pickle
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastdist as fd
from fastdist._rows import shingles

UNITS = ["word", "character"]
UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER", "MYANMAR")
ASCII = "".join(map(chr, range(128)))
# What composes, reorders, expands, changes case in odd ways, or is a space of another kind.
AWKWARD = (
    "\u0301\u0323\u0338\u0345\u00df\u0130\u03a3\ufb03\ufdfa\u00a0\u00a8\u2028\u3000\uff21\uff76\uff9e\u1100\u1161\u11a8"
    "\uac00\u09c7\u09be\u0f73\u0e33\u0e19\u0e49\u6211\u20ac\u2019\u200d\ufe0f\U0001f44d\ud800\u0416\u00bd\u3392"
)


def tokens_of(text, unit):
    text = unicodedata.normalize("NFKC", text).casefold()
    if unit == "character":
        return list(" ".join(text.split()))
    words, kind = [], "gap"
    for character in text:
        category, before = unicodedata.category(character), kind
        if category[0] == "M":
            if kind != "gap":
                words[-1] += character
            continue
        if category[0] in "LN":
            kind = "sign" if category != "Nd" and unicodedata.name(character, "").startswith(UNSPACED) else "letter"
        else:
            kind = "sign" if category in ("Sm", "Sc", "So", "Cn", "Co", "Cs") else "gap"
        if kind == before == "letter":
            words[-1] += character
        elif kind != "gap":
            words.append(character)
    return words


def runs_of(text, length, unit):
    tokens = tokens_of(text, unit)
    return [tokens[k : k + length] for k in range(len(tokens) - length + 1)] or ([[text]] if text else [])


def token_hash(token):
    data = token.encode("utf-8", "surrogatepass")
    state = len(data) * 0x9E3779B97F4A7C15 % 2**64
    for at in range(0, -(-len(data) // 16) * 16, 8):
        state ^= int.from_bytes(data[at : at + 8], "little")
        state = (state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64
        state = (state ^ state >> 29) * 0xBF58476D1CE4E5B9 % 2**64
        state ^= state >> 32
    return state


def run_hash(run):
    total = sum(token_hash(token) * 0xD6E8FEB86659FD93**power for power, token in enumerate(reversed(run)))
    return (total + 2**63) % 2**64 - 2**63


def columns_of(sets):
    return [row.tolist() for row in np.split(sets._compressed.columns, sets._compressed.starts[1:])[:-1]]


def strings_of(sets):
    return [{sets.items[column] for column in row} for row in columns_of(sets)]


def check(texts, length, unit):
    runs = [runs_of(text, length, unit) for text in texts]
    assert columns_of(fd.Sets.from_texts(texts, length, unit)) == [sorted(set(map(run_hash, each))) for each in runs]
    join = (" " if unit == "word" else "").join
    assert strings_of(fd.Sets.from_texts(texts, length, unit, keep_items=True)) == [
        set(map(join, each)) for each in runs
    ]


def drawn(rng, alphabet, weights, size):
    return "".join(alphabet[k] for k in rng.choice(len(alphabet), size, p=np.divide(weights, np.sum(weights))))


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("  The CAT,\nthe cat. ", "word", {"the cat", "cat the"}),
        ("Stra\u00dfe cafe\u0301 \uff21\uff11", "word", {"strasse caf\u00e9", "caf\u00e9 a1"}),
        ("我爱Python3编程。", "word", {"我 爱", "爱 python3", "python3 编", "编 程"}),
        ("हिन्दी भाषा है", "word", {"हिन्दी भाषा", "भाषा है"}),
        ("good 👍👎", "word", {"good 👍", "👍 👎"}),
        ("a<b, +5 €", "word", {"a <", "< b", "b +", "+ 5", "5 €"}),
        ("A \t b!é", "character", {"a ", " b", "b!", "!é"}),
    ],
)
def test_known_shingles(text, unit, expected):
    assert strings_of(fd.Sets.from_texts([text], 2, unit, keep_items=True)) == [expected]
    check([text], 2, unit)


@given(
    st.lists(st.text("aB +" + AWKWARD, max_size=12) | st.text(), max_size=5), st.integers(1, 4), st.sampled_from(UNITS)
)
def test_short_texts_of_any_characters(texts, length, unit):
    check(texts, length, unit)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("foreign", [0, 0.02, 1, 50])
def test_every_size_about_the_edges_of_vectors(unit, foreign, rng):
    weights = [30 if each in "aB " else 1 for each in ASCII] + [5 * foreign] * len(AWKWARD)
    check([drawn(rng, ASCII + AWKWARD, weights, size) for size in [*range(135), 1000]], 3, unit)


@pytest.mark.parametrize("unit", UNITS)
def test_long_words_gaps_clusters_and_repeats(unit):
    texts = [" " * size + "x" * size + " " * size + "y+" for size in (7, 8, 9, 15, 16, 17, 32, 33, 63, 64, 65, 200)]
    check([*texts, "e" + "\u0301\u0323" * 99 + " b c", "\ufdfa" * 300, "a b c " * 500, "+" * 200], 2, unit)


def test_only_joining_characters_depend_on_those_before():
    """This is what lets a text be folded cluster by cluster, in whatever version of Unicode Python has."""
    assigned = [each for each in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(each)[0] != "C"]
    decomposed = {each: unicodedata.normalize("NFD", each) for each in assigned}
    composing = {
        part for each, parts in decomposed.items() if unicodedata.is_normalized("NFC", each) for part in parts[1:]
    }
    for each in assigned:
        first, folded = unicodedata.normalize("NFKD", each)[0], unicodedata.normalize("NFKC", each).casefold()
        if first in composing or unicodedata.combining(first) or unicodedata.category(folded[0])[0] == "M":
            assert shingles._spell(False, each)[2], hex(ord(each))


def test_similar_words_do_not_collide():
    """Either half of the hashes collides about as often as chance says: 10 times here."""
    words = [f"{prefix}{number:08}" for prefix in ("", "abcd", "abcdefghijkl") for number in range(100_000)]
    hashes = fd.Sets.from_texts([" ".join(words)], 1)._compressed.columns
    assert len(hashes) == len(words)
    assert all(len(words) - len(np.unique(half)) < 30 for half in (hashes >> 32, hashes & 0xFFFFFFFF))


def test_any_threads_make_the_same_sets(rng, monkeypatch):
    texts = [
        drawn(rng, "abc \u0301" + "".join(map(chr, range(0x4E00, 0x5000))), [99] * 5 + [1] * 512, 900)
        for _ in range(50)
    ]
    alone = fd.Sets.from_texts(texts, workers=1)[np.arange(2500) % 50]._compressed
    monkeypatch.setattr(shingles, "_known", {})
    with ThreadPoolExecutor(2) as pool:
        for sets in pool.map(lambda workers: fd.Sets.from_texts(iter(texts * 50), workers=workers), [2, 5]):
            assert np.array_equal(sets._compressed.starts, alone.starts)
            assert np.array_equal(sets._compressed.columns, alone.columns)


TEXTS = ["one two three four", None, "", "twelve bytes", "thirteen byte", "é ü ñ ç and so on", None, "a"] * 3


@pytest.mark.parametrize("layout", ["string", "large_string", "string_view"])
def test_arrow_is_read_in_place(layout, monkeypatch):
    pa = pytest.importorskip("pyarrow")
    array, expected = pa.array(TEXTS, getattr(pa, layout)()), columns_of(fd.Sets.from_texts(TEXTS, 2))
    monkeypatch.delattr(shingles, "string_spans")
    assert columns_of(fd.Sets.from_texts(array, 2)) == expected
    assert columns_of(fd.Sets.from_texts(pa.chunked_array([array[3:11], array[:0], array[11:]]), 2)) == expected[3:]
    assert len(fd.Sets.from_texts(pa.chunked_array([], array.type))) == 0
    many = pa.array(TEXTS * 4000, array.type)  # several batches of one chunk
    assert fd.Sets.from_texts(many, 2).sizes.tolist() == list(map(len, expected)) * 4000


@pytest.mark.parametrize(
    ("package", "make", "in_place"),
    [
        ("pandas", lambda pd: pd.Series(TEXTS, dtype="string[pyarrow]"), True),
        ("polars", lambda pl: pl.Series(["cut off", *TEXTS])[1:], True),
        ("pandas", lambda pd: pd.Series(TEXTS, dtype="string[python]"), False),
        ("pandas", lambda pd: pd.Series(TEXTS, dtype=object), False),
        ("pandas", lambda pd: pd.Series(TEXTS, dtype="category"), False),
        ("polars", lambda pl: pl.Series(TEXTS, dtype=pl.Categorical), False),
        ("pyarrow", lambda pa: pa.array(TEXTS).dictionary_encode(), False),
        ("numpy", lambda np: np.array([text or "" for text in TEXTS]), False),
    ],
)
def test_columns(package, make, in_place, monkeypatch):
    pytest.importorskip("pyarrow")
    column, expected = make(pytest.importorskip(package)), columns_of(fd.Sets.from_texts(TEXTS, 2))
    if in_place:
        monkeypatch.delattr(shingles, "string_spans")
    assert columns_of(fd.Sets.from_texts(column, 2)) == expected


@pytest.mark.parametrize("broken", [b"caf\xe9", b"\x80 and more", b"\xf0\x9f", b"e\xcc\x81\xff"])
def test_broken_utf8_names_its_row(broken):
    pa = pytest.importorskip("pyarrow")
    with pytest.raises(ValueError, match="row 70000 is not UTF-8"):
        fd.Sets.from_texts(pa.array([b"fine"] * 70_000 + [broken, b"\x98\x80"]).view(pa.string()))


@pytest.mark.parametrize(
    ("texts", "message"),
    [("one text", "one string"), (["text", 5], "row 1 is 5"), ([b"text"], "row 0"), (np.array([["a"]]), "one column")],
)
def test_refusals(texts, message):
    with pytest.raises(TypeError, match=message):
        fd.Sets.from_texts(texts)


@pytest.mark.parametrize("keep_items", [False, True])
@pytest.mark.parametrize("unit", UNITS)
def test_short_texts_match_only_their_copies(unit, keep_items):
    texts = ["yes", "no", "", "?", "C++", "C#", "你好", "no", None, " ", "No"]
    sets = fd.Sets.from_texts(texts, 5, unit, keep_items=keep_items)
    assert sets.sizes.tolist() == [1, 1, 0, 1, 1, 1, 1, 1, 0, 1, 1]
    missing = 2 if keep_items else 8  # with their items they are ordinary sets, and two empty ones are equal
    assert fd.dedup(sets, min_similarity=0.1).representative.tolist() == [0, 1, 2, 3, 4, 5, 6, 1, missing, 9, 10]


def test_texts_shingled_apart_are_compared_by_their_shingles():
    index = fd.Index(fd.Sets.from_iterables([]))
    for text in "a b c d", "b c d e", "x y", "c d":
        index.add(fd.Sets.from_texts([text], 2))
    found = pickle.loads(pickle.dumps(index)).pairs(fd.Sets.from_texts(["B, c, d!"], 2), min_similarity=0.1)
    assert (found.j.tolist(), found.distance.tolist()) == ([0, 1, 3], [1 / 3, 1 / 3, 1 / 2])


def test_other_shingles_are_refused():
    index = pickle.loads(pickle.dumps(fd.Index(fd.Sets.from_texts(["a b c", "d e f"], 2)[1:])))
    with pytest.raises(ValueError, match="3-word shingles and the other 2-word"):
        index.add(fd.Sets.from_texts(["a b c"], 3))
    with pytest.raises(ValueError, match="2-character"):
        index.topk(fd.Sets.from_texts(["a b c"], 2, "character"), k=1)


def test_hashes_are_never_taken_for_items():
    hashed, spelled = (fd.Sets.from_texts(["a b c", "b c"], 2, keep_items=keep) for keep in (False, True))
    assert fd.similarity(spelled, fd.Sets.from_iterables([["a b"]])).tolist() == [[0.5], [0]]
    assert sorted(hashed.T.sizes) == [1, 2]
    with pytest.raises(ValueError, match="keep_items=True"):
        _ = hashed[:1].items
    for other in spelled, fd.Sets.from_iterables([[1]]):
        for first, second in (hashed, other), (other, hashed):
            index = fd.Index(first)
            for call in (
                lambda rows, first=first: fd.cdist(first, rows),
                index.add,
                lambda rows, index=index: index.topk(rows, k=1),
            ):
                with pytest.raises(ValueError, match="keep_items=True"):
                    call(second)
            assert len(index) == len(first)


@pytest.mark.parametrize("keep_items", [False, True])
def test_a_few_rows_pickle_small(keep_items):
    sets = fd.Sets.from_texts(
        [f"text number {number} of {number + 1}" for number in range(5000)], keep_items=keep_items
    )
    pickled = pickle.dumps(sets[70:80])
    assert len(pickled) < 2000
    assert np.array_equal(fd.cdist(pickle.loads(pickled), sets), fd.cdist(sets[70:80], sets))
