"""Making Bits, small searches with known answers, and what bad input is told."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from tests.forcing import force, preferred

CODES = fd.Bits.from_ints([0, 1, 3, 255], nbits=8)


@pytest.mark.parametrize("nbits", [1, 7, 8, 13, 63, 64, 65, 166])
def test_every_way_in_gives_the_same_codes(nbits, rng):
    rows = rng.integers(0, 2, (9, nbits))
    values = [int("".join(map(str, row)), 2) for row in rows]
    signed = [value - (value >> nbits - 1 << nbits) for value in values]
    dirty = np.pad(rows, [(0, 0), (0, 19)], constant_values=1)
    ways = [fd.Bits.from_bool(rows), fd.Bits.from_bool(rows * 0.5)]
    ways += [fd.Bits.from_ints(each, nbits) for each in (values, signed)]
    if nbits <= 64:
        ways += [fd.Bits.from_ints(np.array(values, ">u8"), nbits), fd.Bits.from_ints(np.array(signed, "i8"), nbits)]
    for order in "big", "little":
        packed = np.packbits(dirty, axis=1, bitorder=order)
        ways += [fd.Bits(packed, nbits, order), fd.Bits(np.asfortranarray(packed[::-1])[::-1], nbits, order)]
        clean = np.packbits(np.pad(rows, [(0, 0), (0, 8)]), axis=1, bitorder=order)
        ways.append(fd.Bits.from_hex([row.tobytes().hex().upper() for row in clean], nbits, order))
        assert_array_equal(packed, np.packbits(dirty, axis=1, bitorder=order))
    for codes in *ways, pickle.loads(pickle.dumps(ways[-1])):
        assert (len(codes), codes.nbits) == (9, nbits)
        assert_array_equal(np.unpackbits(codes.packed, axis=1, bitorder=codes.bitorder)[:, :nbits], rows)
        assert_array_equal(fd.cdist(codes, ways[0]), (rows[:, None] != rows).sum(2))


def test_selecting_rows():
    for rows in 2, -1, slice(None, None, -2), [3, 0], np.array([True, False, False, True]), slice(0):
        assert_array_equal(CODES[rows].packed, CODES.packed[rows].reshape(-1, 1))
    assert [code.packed.item() for code in CODES] == [0, 1, 3, 255]


def test_padding_is_not_counted_and_the_last_bit_is():
    assert fd.cdist(fd.Bits([[255, 128], [255, 135]], 13), fd.Bits([[0, 0]], 13)).tolist() == [[9], [9]]
    assert fd.pdist(fd.Bits.from_ints([0, 1], 65)).tolist() == [1]


@pytest.mark.parametrize("method", ["scan", "folding"])
@pytest.mark.parametrize(("sizes", "least"), [((5, 4), 0.8), ((25, 7), 0.28)])
def test_tanimoto_on_the_threshold(method, sizes, least):
    force(method)
    codes = fd.Bits.from_bool(np.arange(200) < np.array(sizes)[:, None])
    assert len(fd.pairs(codes, metric="tanimoto", min_similarity=least)) == 1
    assert fd.dedup(codes, metric="tanimoto", min_similarity=least).keep.tolist() == [True, False]
    assert fd.Index(codes, "tanimoto").topk(codes[0], k=2, min_similarity=least)[0].tolist() == [[0, 1]]
    assert len(fd.pairs(codes, metric="tanimoto", min_similarity=np.nextafter(least, 1))) == 0


@pytest.mark.parametrize("method", ["scan", "folding"])
@pytest.mark.parametrize(("metric", "apart"), [("tanimoto", 1), ("jaccard", 0)])
@pytest.mark.parametrize("count", [2, 40])
def test_empty_codes_are_alike_by_jaccard_alone(method, metric, apart, count):
    force(method)
    empty = fd.Bits.from_bool(np.zeros((count, 100)))
    index, everywhere = fd.Index(empty, metric), np.full((count, count), apart)
    assert_array_equal(fd.cdist(empty, empty, metric), everywhere)
    assert_array_equal(fd.similarity(empty, metric=metric), 1 - everywhere)
    assert set(fd.pdist(empty, metric)) == set(fd.paired(empty, empty, metric)) == {apart}
    for threshold in {"min_similarity": 0.9}, {"max_distance": 0}:
        assert len(fd.pairs(empty, metric=metric, **threshold)) == (1 - apart) * count * (count - 1) // 2
        assert len(index.pairs(empty, **threshold)) == (1 - apart) * count * count
        assert set(fd.topk(empty, k=1, metric=metric, **threshold)[1].flat) == {np.inf if apart else 0}
        for options in {}, {"method": "components"}, {"priority": np.arange(count)}:
            assert fd.dedup(empty, metric=metric, **threshold, **options).keep.sum() == (count if apart else 1)
        assert fd.dedup(empty, against=empty, metric=metric, **threshold).keep.sum() == count * apart
    force("scan")
    assert set(fd.topk(empty, k=1, metric=metric)[1].flat) == set(index.topk(empty, k=1)[1].flat) == {apart}
    assert set(fd.pairs(empty, metric=metric, max_distance=1).distance) == {apart}


@pytest.mark.parametrize("method", ["scan", "multi_index"])
def test_near_is_not_transitive_and_equal_rows_are_neighbours(method):
    force(method)
    assert fd.dedup(CODES[:3], max_distance=1).keep.tolist() == [True, False, True]
    assert fd.dedup(CODES[:3], max_distance=1, method="components").representative.tolist() == [0, 0, 0]
    codes = fd.Bits.from_ints([5, 5, 9])
    assert_array_equal(fd.topk(codes, k=1, max_distance=2), [[[1], [0], [0]], [[0], [0], [2]]])
    graph = fd.pairs(codes, max_distance=1).to_sparse().tocoo()
    assert_array_equal([graph.row, graph.col, graph.data], [[0, 1], [1, 0], [0, 0]])


@pytest.mark.parametrize("method", ["scan", "multi_index", "folding"])
@pytest.mark.parametrize("nbits", [0, 1, 100])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_few_rows_or_no_bits(method, nbits, count):
    codes, one = (fd.Bits.from_bool(np.zeros((rows, nbits))) for rows in (count, 1))
    with preferred(method) as ran:  # each method declines some of these calls
        for metric in "hamming", "jaccard":
            assert len(fd.pairs(codes, metric=metric, max_distance=0)) == count * (count - 1) // 2
            assert fd.Index(codes, metric).pairs(one, max_distance=0).j.tolist() == list(range(count))
            assert fd.topk(one, codes, k=1, metric=metric)[1].item() == (0 if count else np.inf)
    assert method in ran or not (nbits and count)


BAD = {
    "2-D array of bytes, got 1-D": lambda: fd.Bits(np.zeros(4, np.uint8)),
    "got bool; use Bits.from_bool": lambda: fd.Bits(np.zeros((2, 8), bool)),
    r"got uint64; .*view\(np.uint8\)": lambda: fd.Bits(np.zeros((2, 1), np.uint64)),
    "row 1 has 256, which is not a byte": lambda: fd.Bits([[0], [256]]),
    "row 0 has -1, which is not a byte": lambda: fd.Bits([[-1]]),
    "nbits=9 does not fit rows of 1 bytes": lambda: fd.Bits([[0]], 9),
    "nbits=-1 does not fit": lambda: fd.Bits([[0]], -1),
    "'float' object cannot be interpreted": lambda: fd.Bits([[0]], 7.5),
    "bitorder must be": lambda: fd.Bits([[0]], bitorder="msb"),
    "past the limit of 16,777,216": lambda: fd.Bits(np.zeros((0, 2**21 + 1), np.uint8)),
    "from_bool needs a 2-D array": lambda: fd.Bits.from_bool([1, 0]),
    "2-D of <U1": lambda: fd.Bits.from_bool([["0", "1"]]),
    "not one string": lambda: fd.Bits.from_hex("ff00"),
    "row 1: '0x' is not hexadecimal": lambda: fd.Bits.from_hex(["ff", "0x"]),
    "row 0: 'ff 00 ' is not hexadecimal": lambda: fd.Bits.from_hex(["ff 00 "]),
    "row 1: nan is not a string": lambda: fd.Bits.from_hex(["ff", np.nan]),
    "row 0: b'ff' is not a string": lambda: fd.Bits.from_hex([b"ff"]),
    "row 1 has 1 hex digits where row 0 has 2": lambda: fd.Bits.from_hex(["ff", "f", "fff"]),
    "row 0 is empty": lambda: fd.Bits.from_hex(["", ""]),
    "1-D of float64": lambda: fd.Bits.from_ints(np.array([1.0])),
    "row 1: None is not an integer": lambda: fd.Bits.from_ints([1, None]),
    "row 1: 18446744073709551616 does not fit in 64 bits": lambda: fd.Bits.from_ints([0, 2**64]),
    "row 0: -129 does not fit in 8 bits": lambda: fd.Bits.from_ints(np.array([-129]), 8),
    "nbits must be from 1": lambda: fd.Bits.from_ints([0], 0),
    "by row only": lambda: CODES[0, 1],
    "out of bounds": lambda: CODES[4],
    "differ in width: 8 bits and 64 bits": lambda: fd.topk(CODES, fd.Bits.from_ints([0]), k=1),
    "cannot compare bits with vectors": lambda: fd.pairs(CODES, CODES.packed, max_distance=1),
    "or give the rows as bits": lambda: fd.pairs(CODES.packed, metric="hamming", max_distance=4),
    "For bits, choose from .*hamming, jaccard": lambda: fd.topk(CODES, k=1, metric="euclidean"),
    "'w': hamming on bits takes no parameters": lambda: fd.topk(CODES, k=1, w=[1] * 8),
    "unexpected keyword argument 'radius'": lambda: fd.pairs(CODES, radius=1),
    "k must be at least 1": lambda: fd.topk(CODES, k=0),
    "k must be a whole number, not 1.5": lambda: fd.topk(CODES, k=1.5),
    "lower k, or query in batches": lambda: fd.topk(CODES, k=2**50),
    "workers must be at least 1": lambda: fd.topk(CODES, k=1, workers=0),
    "no default threshold": lambda: fd.pairs(CODES),
    "not both": lambda: fd.pairs(CODES, metric="jaccard", max_distance=0.2, min_similarity=0.8),
    "is negative": lambda: fd.pairs(CODES, max_distance=-1),
    "max_distance is NaN": lambda: fd.topk(CODES, k=1, max_distance=np.nan),
    "must be a number, not '4'": lambda: fd.dedup(CODES, max_distance="4"),
    "outside the range of hamming, 0 to 8": lambda: fd.pairs(CODES, max_distance=9),
    "percentage, use 0.04": lambda: fd.pairs(CODES, metric="jaccard", max_distance=4),
    "percentage, use 0.8": lambda: fd.dedup(CODES, metric="tanimoto", min_similarity=80),
    "hamming on bits is not: give max_distance": lambda: fd.dedup(CODES, min_similarity=0.8),
    "every pair is within max_distance=8": lambda: fd.dedup(CODES, max_distance=8),
    "every pair meets min_similarity=0": lambda: fd.dedup(CODES, metric="jaccard", min_similarity=0),
    "method must be 'greedy' or 'components'": lambda: fd.dedup(CODES, max_distance=1, method="chains"),
    "one value for each of the 4 rows": lambda: fd.dedup(CODES, max_distance=1, priority=[1, 2]),
    r"missing \(NaN\) in row 2": lambda: fd.dedup(CODES, max_distance=1, priority=[1, 2, np.nan, 0]),
    "priority must be numbers or dates": lambda: fd.dedup(CODES, max_distance=1, priority=["9", "10", "8", "7"]),
    "priority must be numbers or dates, got object": lambda: fd.dedup(CODES, max_distance=1, priority=[1, None, 2, 3]),
    "differ in width: 8 bits and 7 bits": lambda: fd.dedup(CODES, max_distance=1, against=fd.Bits([[0]], 7)),
    "dedup needs a symmetric metric": lambda: fd.dedup([[1, 2]], metric="kl", max_distance=1),
    "Unknown Distance Metric: 'hamster'": lambda: fd.Index(CODES, "hamster"),
    "differ in width: 16 bits and 8 bits": lambda: fd.Index(CODES).topk(fd.Bits([[0, 0]]), k=1),
    "cannot compare vectors with bits": lambda: fd.Index(CODES).pairs([[0]], max_distance=1),
    r"a single row goes in a list": lambda: fd.Index([[0, 0]]).topk([1, 1], k=1),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_its_cause(message):
    with pytest.raises((ValueError, TypeError, IndexError, MemoryError), match=message):
        BAD[message]()


def test_a_refused_addition_leaves_the_index_as_it_was():
    index = fd.Index(CODES)
    with pytest.raises(ValueError, match="differ in width"):
        index.add(fd.Bits([[0, 0]]))
    index.add(fd.Bits([[128]], bitorder="little"))
    assert index.pairs(CODES[1], max_distance=0).j.tolist() == [1, 4]
