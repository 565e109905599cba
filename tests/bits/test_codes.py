"""The searches on packed codes skip pairs, and still give what counting every pair gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._plan import costs, duplicates
from fastdist._plan.methods import folding, multi_index
from tests import oracle
from tests.checks import assert_searches
from tests.forcing import chosen, force

SHAPES = ["random", "skewed", "clustered", "tied"]


def rows_of(shape, rng, count, columns, radius, values=2):
    """Rows of small numbers, many of them just within or just beyond `radius` of an earlier one."""
    rows = rng.integers(0, values, (count, columns))
    if shape == "skewed":
        rows *= rng.random((count, columns)) < rng.random(columns) ** 3
    elif shape != "random":
        rows = rows[rng.integers(0, 12, count)]
    for row in range(1, count, 7 if shape == "tied" else 2):
        changed = rng.permutation(columns)[: radius + rng.integers(0, 2)]
        rows[row] = rows[rng.integers(0, row)]
        rows[row, changed] = (rows[row, changed] + rng.integers(1, values, len(changed))) % values
    return rows[rng.permutation(count)]


def differing(rows):
    return np.array([(rows != row).sum(1) for row in rows], float)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("nbits", "radius"), [(5, 3), (33, 0), (64, 3), (64, 8), (65, 4), (166, 12), (1024, 40)])
def test_multi_index_on_bits(shape, nbits, radius, rng):
    force("multi_index")
    rows = rows_of(shape, rng, 330, nbits, radius)
    D = differing(rows)
    assert_searches(fd.Bits.from_bool(rows), D, radius >= D, 1 + nbits % 3, max_distance=radius)


@pytest.mark.parametrize("ranks", [[7], [3, 4], [2, 2, 3], [1, 2, 2, 2], [1] * 7])
@pytest.mark.parametrize("nbits", [12, 64, 100])
def test_every_split_finds_every_pair_once(ranks, nbits, rng, monkeypatch):
    force("multi_index")
    monkeypatch.setattr(multi_index, "_splits", lambda *_: [tuple(ranks)])
    rows = rows_of("skewed", rng, 400, nbits, 6)
    D = differing(rows)
    assert_searches(fd.Bits.from_bool(rows), D, D <= 6, 2, max_distance=6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "columns"), [("u1", 5), ("i1", 70), ("u2", 33), ("u4", 128), ("i8", 49)])
def test_multi_index_on_signatures(shape, dtype, columns, rng):
    force("multi_index")
    radius = columns // 3
    rows = rows_of(shape, rng, 200, columns, radius, values=9)
    counts = differing(rows)
    signatures = (rows << rng.integers(0, 8 * np.dtype(dtype).itemsize - 3, columns)).astype(dtype)
    threshold = {"min_similarity": (columns - radius) / columns} if columns % 2 else {"max_distance": radius / columns}
    assert_searches(signatures, counts / columns, counts <= radius, 2, metric="hamming", **threshold)


def counted(rows):
    """The bits that each pair shares, and the sizes of its two rows."""
    both = (rows @ rows.T).astype(float)
    return both, both.diagonal()[:, None], both.diagonal()


SIMILARITIES = {
    "jaccard": lambda both, a, b: np.where(a + b == 0, 1, both / (a + b - both)),
    "tanimoto": lambda both, a, b: np.where(a + b == 0, 0, both / (a + b - both)),
    "dice": lambda both, a, b: 2 * both / (a + b),
    "sokalsneath": lambda both, a, b: both / (2 * (a + b) - 3 * both),
    "cosine": lambda both, a, b: both / np.sqrt(a * b),
}


def nested_rows(rng, count, nbits):
    """Runs of set bits, so that many rows lie within others: the size bound is then met exactly. Some are empty."""
    starts, lengths = rng.integers(0, 3, (count, 1)) * (nbits // 4), rng.integers(0, min(nbits, 51), (count, 1))
    places = rng.permutation(nbits)
    return ((starts <= places) & (places < starts + lengths)).astype(int)


@pytest.mark.parametrize("shape", [*SHAPES, "nested"])
@pytest.mark.parametrize(
    ("metric", "nbits", "least"),
    [
        *[("jaccard", *each) for each in [(7, 0.5), (64, 1), (166, 0.28), (1021, 0.8), (2048, 0.9)]],
        ("tanimoto", 166, 0.7),
        ("dice", 300, 0.8),
        ("sokalsneath", 520, 0.6),
        ("cosine", 256, 0.8),
    ],
)
def test_folding_on_similarities(shape, metric, nbits, least, rng):
    force("folding")
    rows = nested_rows(rng, 330, nbits) if shape == "nested" else rows_of(shape, rng, 330, nbits, nbits // 18)
    codes = fd.Bits.from_bool(rows)
    with np.errstate(invalid="ignore"):
        S = SIMILARITIES[metric](*counted(rows))
    D = fd.cdist(codes, codes, metric)
    assert_allclose(D, 1 - S, atol=3e-16)
    assert_searches(codes, D, least <= S, 1 + nbits % 3, metric=metric, min_similarity=least)
    bound = np.nanmax(np.where(least <= S, D, 0))
    found = fd.pairs(codes, metric=metric, max_distance=bound)
    assert_array_equal([found.i, found.j], oracle.pairs(bound >= D, True))


@pytest.mark.parametrize("shape", [*SHAPES, "nested"])
@pytest.mark.parametrize(("nbits", "radius"), [(65, 0), (256, 31), (1100, 100)])
def test_folding_on_hamming(shape, nbits, radius, rng):
    force("folding")
    rows = nested_rows(rng, 330, nbits) if shape == "nested" else rows_of(shape, rng, 330, nbits, radius)
    D = differing(rows)
    assert_searches(fd.Bits.from_bool(rows), D, radius >= D, 2, max_distance=radius)


@pytest.mark.parametrize("words", [2, 3, 7, 16, 32])
def test_every_fold_finds_every_pair_in_long_collections(words, rng, monkeypatch):
    force("folding")
    monkeypatch.setattr(folding, "_choose", lambda *_: folding.Choice(words, 1, 0))
    Y = np.bitwise_and.reduce(rng.integers(0, 256, (3, 40_000, 128), np.uint8))
    X = Y[rng.integers(0, len(Y), 70)] | (rng.random((70, 128)) < 0.25)
    X, Y = fd.Bits(X), fd.Bits(Y)
    found = fd.pairs(X, Y, metric="jaccard", min_similarity=0.8, workers=2)
    assert 10 < len(found) < 70
    assert_array_equal([found.i, found.j], oracle.pairs(fd.similarity(X, Y) >= 0.8))


@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
def test_folding_on_boolean_vectors(metric, rng):
    force("folding", or_scan=True)  # it declines the calls that are too small to be worth packing
    rows = rows_of("clustered", rng, 300, 200, 10).astype(bool)
    D, S = fd.cdist(rows, rows, metric), fd.similarity(rows, metric=metric)
    assert_searches(rows, D, S >= 0.9, 2, metric=metric, min_similarity=0.9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("metric", "nbits"), [("hamming", 64), ("hamming", 600), ("jaccard", 166), ("dice", 40)])
def test_scan_with_a_threshold(shape, metric, nbits, rng):
    force("scan")
    codes = fd.Bits.from_bool(rows_of(shape, rng, 330, nbits, nbits // 10))
    D = fd.cdist(codes, codes, metric).astype(float)
    bound = np.nanquantile(D, 0.02, method="lower")
    assert_searches(codes, D, bound >= D, 2, metric=metric, max_distance=bound)


def test_tanimoto_scan_among_empty_codes(rng):
    force("scan")
    rows = nested_rows(rng, 330, 166) * (rng.random((330, 1)) < 0.8)
    codes = fd.Bits.from_bool(rows)
    both, a, b = counted(rows)
    D = np.divide(a + b - 2 * both, a + b - both, out=np.ones_like(both), where=a + b > 0)
    assert_searches(codes, D, D <= 0.25, 2, metric="tanimoto", max_distance=0.25)
    assert_array_equal(fd.topk(codes, k=3, metric="tanimoto"), oracle.topk(D, 3, exclude_self=True))


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("each_pair_once", [False, True])
@pytest.mark.parametrize(("nbits", "k"), [(24, 1), (64, 40), (1100, 400)])
def test_scan_for_neighbours_past_a_block(metric, each_pair_once, nbits, k, rng, monkeypatch):
    monkeypatch.setattr(costs, "CHURN", 0 if each_pair_once else 1e9)
    count = 4300 if nbits <= 64 else 3000
    codes = fd.Bits.from_bool(rng.random((count, nbits)) < rng.random((count, 1)))
    rows = np.r_[0:count:97, count - 5 : count]
    D = fd.cdist(codes[rows], codes, metric).astype(float)
    assert_array_equal(fd.topk(codes[rows], codes, k=k, metric=metric), oracle.topk(D, k))
    assert_array_equal(
        fd.topk(codes, codes[:9], k=2, metric=metric)[1], np.sort(fd.cdist(codes, codes[:9], metric))[:, :2]
    )
    D[np.arange(len(rows)), rows] = np.nan
    assert_array_equal(np.array(fd.topk(codes, k=k, metric=metric, workers=3))[:, rows], oracle.topk(D, k))


def test_one_large_bucket_and_one_large_group(rng):
    force("multi_index")
    values = np.concatenate([rng.permutation(1 << 12)[:2500], np.full(600, 77)]).astype(np.uint64)
    codes = fd.Bits.from_ints(rng.permutation(values))
    D = fd.cdist(codes, codes)
    found = fd.pairs(codes, max_distance=1, workers=2)
    assert_array_equal([found.i, found.j], oracle.pairs(D <= 1, True))


def test_greedy_in_batches_when_the_join_finds_too_much(rng, monkeypatch):
    force("multi_index")
    monkeypatch.setattr(duplicates, "FIRST_BATCH", 16)
    monkeypatch.setattr(duplicates, "SPARE_PAIRS", 0)
    rows = rows_of("skewed", rng, 1500, 24, 3)
    found = fd.dedup(fd.Bits.from_bool(rows), max_distance=3)
    assert_array_equal(found.representative, oracle.greedy(differing(rows) <= 3))


def test_an_index_serves_any_radius_in_any_order(rng):
    force("multi_index")
    rows = rows_of("random", rng, 900, 64, 4)
    codes, D = fd.Bits.from_bool(rows), differing(rows)[:5]
    index = fd.Index(codes)
    for radius in 2, 5, 0, 30, 4:
        found = index.pairs(codes[:5], max_distance=radius)
        assert_array_equal([found.i, found.j], oracle.pairs(radius >= D))


@pytest.mark.parametrize(
    ("method", "size", "options"),
    [
        ("multi_index", 8, {"max_distance": 3}),
        ("scan", 8, {"max_distance": 20}),
        ("folding", 128, {"metric": "tanimoto", "min_similarity": 0.9}),
        ("scan", 128, {"metric": "yule", "max_distance": 0.1}),
    ],
)
def test_the_planner_picks(method, size, options, rng):
    codes = fd.Bits(rng.integers(0, 256, (20_000 if method == "multi_index" else 3000, size), np.uint8))
    threshold = {key: value for key, value in options.items() if key != "metric"}
    index = fd.Index(codes, options.get("metric"))
    with chosen() as picked:
        fd.pairs(codes, workers=1, **options)
        fd.topk(codes, k=2, workers=1, **options)
        index.pairs(codes[:500], workers=1, **threshold)
        index.topk(codes[:500], k=2, workers=1, **threshold)
        index.topk(codes[:500], k=2, workers=1)
    assert picked == [method] * 4 + ["scan"]


def test_copies_that_a_sample_misses_change_the_masks_and_not_the_answer(rng):
    force("multi_index")
    rows = rows_of("random", rng, 4000, 64, 6)
    codes, origin = fd.Bits.from_bool(rows), np.arange(20_000) % 4000
    expected = oracle.greedy(fd.cdist(codes, codes, dtype=np.uint8) <= 6)
    assert_array_equal(fd.dedup(codes[origin], max_distance=6).representative, expected[origin])


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "u8"])
@pytest.mark.parametrize("columns", [1, 3, 8, 17, 128, 2100])
def test_hamming_on_integers(dtype, columns, rng):
    rows = rng.integers(0, 3, (75, columns))
    rows[0] = 3
    signatures = (rows << rng.integers(0, 8 * np.dtype(dtype).itemsize - 1, columns)).astype(dtype)
    counts = differing(rows)
    for n in 2, 75:
        assert_array_equal(fd.cdist(signatures[:n], signatures, "hamming"), counts[:n] / columns)
    assert_array_equal(fd.paired(signatures[1:], signatures[:-1], "hamming"), counts.diagonal(1) / columns)
    assert_array_equal(fd.similarity(signatures, metric="hamming"), (columns - counts) / columns)
    assert_array_equal(fd.similarity(np.asfortranarray(signatures), metric="hamming"), (columns - counts) / columns)


def test_hamming_similarity_of_many_booleans(rng):
    rows = rng.random((300, 40)) < 0.5
    assert_array_equal(fd.similarity(rows, metric="hamming"), (40 - differing(rows)) / 40)
