"""Overlap, containment and Tversky's index, of sets and of bits."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from tests import oracle
from tests.checks import assert_pairs, assert_topk
from tests.forcing import chosen, force, forced

MEASURES = {
    "overlap": {"metric": "overlap"},
    "containment": {"metric": "containment"},
    "contains": {"metric": "tversky", "alpha": 0, "beta": 1},
    "lopsided": {"metric": "tversky", "alpha": 0.7, "beta": 0.1},
    "light": {"metric": "tversky", "alpha": 0.05, "beta": 0.05},
    "thirds": {"metric": "tversky", "alpha": 1 / 3, "beta": 1},
}
WIDTH = 600
ROUTES = [("sets", "scan"), ("sets", "inverted_index"), ("bits", "scan"), ("bits", "folding")]


def nested(rng, count):
    """Sets of all sizes, in which a few items are common. Many are edited parts of others, and some are empty."""
    rows = rng.random((count, WIDTH)) < 40 ** rng.random((count, 1)) / np.arange(4, WIDTH + 4)
    for row in range(0, count, 2):
        rows[row] = rows[rng.integers(count)] & (rng.random(WIDTH) < rng.random() + 0.2) | (rng.random(WIDTH) < 0.002)
    rows[5::31] = False
    return rows


def as_kind(rows, kind):
    return fd.Bits.from_bool(rows) if kind == "bits" else fd.Sets.from_iterables(map(np.flatnonzero, rows))


def exact(rows, metric, alpha=1, beta=0):
    """The similarities and the distances, each rounded once."""
    alpha, beta = (Fraction(weight).limit_denominator(100) for weight in (alpha, beta))

    @cache
    def both_ways(t, a, b):
        whole = min(a, b) if metric == "overlap" else t + alpha * (a - t) + beta * (b - t)
        share = Fraction(t) / whole if a and b else 0
        return float(share), float(1 - share)

    sizes = rows.sum(1)
    return np.vectorize(both_ways)((rows * 1.0 @ rows.T).astype(int), sizes[:, None], sizes)


@pytest.mark.parametrize("kind", ["sets", "bits"])
@pytest.mark.parametrize("name", MEASURES)
def test_each_result_is_rounded_once(name, kind, rng):
    options, rows = MEASURES[name], nested(rng, 70)
    X, (S, D) = as_kind(rows, kind), exact(rows, **options)
    assert_array_equal(fd.similarity(X, **options), S)
    for i, j in np.s_[:, :], np.s_[:2, :], np.s_[:, :2]:
        assert_array_equal(fd.cdist(X[i], X[j], **options), D[i, j])
    assert_array_equal(fd.pdist(X, **options), D[np.triu_indices(70, 1)])
    assert_array_equal(fd.paired(X[:-1], X[1:], **options), D.diagonal(1))


@pytest.mark.parametrize(("alpha", "beta"), [(0.9, 0.1), (0, 1), (1, 1), (np.pi / 4, 1e-9)])
def test_tversky_equals_rdkit(alpha, beta, rng):
    rdkit = pytest.importorskip("rdkit.DataStructs")
    prints = [rdkit.CreateFromBitString("".join(map(str, row))) for row in nested(rng, 40).astype(int)]
    expected = [rdkit.BulkTverskySimilarity(each, prints, alpha, beta) for each in prints]
    assert_allclose(fd.similarity(prints, metric="tversky", alpha=alpha, beta=beta), expected, rtol=1e-14)


@pytest.mark.parametrize(("kind", "method"), ROUTES)
@pytest.mark.parametrize("name", MEASURES)
def test_searches(name, kind, method, rng):
    options, rows = MEASURES[name], as_kind(nested(rng, 400), kind)
    S, D = fd.similarity(rows, **options), fd.cdist(rows, rows, **options)
    symmetric, index = name in ("overlap", "light"), fd.Index(rows[40:], **options)
    force(method)
    for least, workers in (1, 1), (0.8, 3), (0.5, 1), (0.1, 3):
        near, call = least <= S, {"min_similarity": least, "workers": workers, **options}
        masked = np.where(near, D, np.nan)
        assert_pairs(fd.pairs(rows, **call), D, near & ~np.eye(400, dtype=bool), symmetric)
        assert_topk(fd.topk(rows, k=3, **call), masked, 3, exclude_self=True)
        assert_pairs(index.pairs(rows[:40], min_similarity=least), D[:40, 40:], near[:40, 40:])
        for i, j in np.s_[:40, 40:], np.s_[40:, :40], np.s_[:3, 3:]:
            assert_pairs(fd.pairs(rows[i], rows[j], **call), D[i, j], near[i, j])
            assert_topk(fd.topk(rows[i], rows[j], k=3, **call), masked[i, j], 3)
            found, matched = fd.dedup(rows[i], against=rows[j], within=False, **call), near[i, j].any(1)
            assert_array_equal(found.keep, ~matched)
            assert_array_equal(found.representative[matched], len(matched) + near[i, j].argmax(1)[matched])
        if symmetric:
            assert_array_equal(fd.dedup(rows, **call).representative, oracle.greedy(near))


@pytest.mark.parametrize("name", MEASURES)
def test_the_index_without_a_threshold(name, rng):
    options, rows = MEASURES[name], as_kind(nested(rng, 400), "sets")
    D = fd.cdist(rows, rows, **options)
    force("inverted_index")
    for k in 1, 5, 380:
        assert_topk(fd.topk(rows, k=k, **options), D, k, exclude_self=True)
        for i, j in np.s_[:40, 40:], np.s_[40:, :40]:
            assert_topk(fd.topk(rows[i], rows[j], k=k, **options), D[i, j], k)
    assert len(fd.pairs(rows[:40], rows[40:], max_distance=1, **options)) == 40 * 360


def test_planted_passages_are_found_by_index_whichever_side_they_are(rng):
    documents = rng.integers(-(2**62), 2**62, (1500, 300))
    sources = rng.permutation(1500)[:200]
    passages = documents[sources, 100:130]
    passages[:, :6] = rng.integers(2**62, size=(200, 6))
    corpus, passages = fd.Sets.from_iterables(documents), fd.Sets.from_iterables([*passages, []])
    with chosen() as picked:
        verdict = fd.dedup(corpus, against=passages, within=False, metric="overlap", min_similarity=0.8)
        found = fd.pairs(passages, corpus, metric="containment", min_similarity=0.8)
        nearest, distances = fd.topk(passages, corpus, metric="containment", k=1)
    assert picked == ["inverted_index"] * 3
    assert_array_equal(np.flatnonzero(~verdict.keep), np.sort(sources))
    assert_array_equal(found.j, sources)
    assert_array_equal([nearest[:, 0], distances[:, 0]], [[*sources, 0], [0.2] * 200 + [1]])
    with forced("inverted_index"):
        assert not len(fd.pairs(passages, corpus, metric="containment", min_similarity=0.81))


@pytest.mark.parametrize("kind", ["sets", "bits"])
@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"alpha": 0.5}, TypeError, "tversky needs alpha and beta"),
        ({"alpha": 0.5, "beta": "1"}, TypeError, "beta must be a number"),
        ({"alpha": 70, "beta": 0.3}, ValueError, "alpha=70 is outside"),
        ({"alpha": 1, "beta": np.nan}, ValueError, "beta=nan is outside"),
        ({"alpha": 0, "beta": 0}, ValueError, "both 0"),
    ],
)
def test_bad_weights(kind, params, error, message):
    rows = as_kind(np.eye(3, dtype=bool), kind)
    for call in fd.pdist, fd.Index:
        with pytest.raises(error, match=message):
            call(rows, "tversky", **params)


def test_dedup_among_the_rows_says_what_to_use_in_place_of_containment():
    with pytest.raises(ValueError, match=r"symmetric.*within=False.*overlap"):
        fd.dedup(fd.Sets.from_iterables([[1], [1, 2]]), metric="containment", min_similarity=0.8)
