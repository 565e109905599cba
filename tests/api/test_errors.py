"""An error says what was probably meant, and carries the keywords that it speaks of as data."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fastdist as fd
from fastdist._base.errors import message_of

X = np.eye(2)
CODES, SETS = fd.Bits.from_ints([1, 2]), fd.Sets.from_iterables([[1], [2]])

CALLS = {
    "cdist": lambda **options: fd.cdist(X, X, **options),
    "pdist": lambda **options: fd.pdist(X, **options),
    "paired": lambda **options: fd.paired(X, X, **options),
    "similarity": lambda **options: fd.similarity(X, **options),
    "topk": lambda **options: fd.topk(X, k=1, **options),
    "pairs": lambda **options: fd.pairs(X, **options),
    "dedup": lambda **options: fd.dedup(X, **options),
    "Index": lambda **options: fd.Index(X, **options),
    "Index.topk": lambda **options: fd.Index(X).topk(X, k=1, **options),
    "Index.pairs": lambda **options: fd.Index(X).pairs(X, **options),
}
MEANT = {
    "threshold": "<max_distance> or <min_similarity>",
    "score_cutoff": "<max_distance> or <min_similarity>",
    "radius": "<max_distance>",
    "eps": "<max_distance>",
    "max_dist": "<max_distance>",
    "n_jobs": "<workers>",
    "metrc": "<metric>",
    "n_neighbors": "<k>, in topk",
    "weights": "<w>",
}


def spelled(call, *args, **options):
    with pytest.raises((ValueError, TypeError, MemoryError)) as caught:
        call(*args, **options)
    return message_of(pickle.loads(pickle.dumps(caught.value))).spelled(lambda argument: f"<{argument}>")


@pytest.mark.parametrize("call", CALLS)
def test_a_foreign_keyword_is_told_the_right_one(call):
    for keyword, meant in MEANT.items():
        assert f"{keyword!r}: you may mean {meant}" in spelled(CALLS[call], **{keyword: 1})


def test_a_keyword_of_another_call_or_metric():
    assert "<k> is for topk" in spelled(fd.pairs, X, k=1)
    assert "euclidean on vectors takes w" in spelled(fd.pairs, X, p=1)
    assert "you may mean <VI>" in spelled(fd.pdist, X, "mahalanobis", vi=X)
    assert "when it is made" in spelled(fd.Index(X).pairs, X, metric="cosine")


@pytest.mark.parametrize(
    ("rows", "meant"),
    [
        (CODES, "<metric='jaccard'> or 'tanimoto'"),
        (SETS, "<metric='jaccard'>"),
        (["ann", "bob"], "<metric='normalized_levenshtein'>"),
    ],
)
def test_a_fraction_for_a_count(rows, meant):
    for call in fd.pairs, fd.dedup:
        assert meant in spelled(call, rows, metric="hamming", max_distance=0.3)
    assert meant in spelled(fd.Index(rows, "hamming").topk, rows, k=1, max_distance=0.3)
    assert len(fd.pairs(rows, metric="hamming", max_distance=3.0 if isinstance(rows, list) else 2.5)) == 1


def test_places():
    assert "<metric='haversine_km'>" in spelled(fd.dedup, X, metric="haversine", max_distance=1)
    assert "<metric='haversine_km'>" in spelled(fd.pairs, X, metric="haversine", max_distance=50)
    assert "<metric='haversine_km'>" in spelled(fd.pdist, X * 50, "haversine")
    assert len(fd.pairs(X, metric="haversine", max_distance=2)) == 1
    with pytest.raises(ValueError, match=r"row 1 of X has latitude 139\.7.*latitude first"):
        fd.pdist([[90, 0], [139.7, 35.7]], "haversine_km")


def test_a_result_too_large():
    rows = np.broadcast_to(1.0, (10**7, 1))
    assert "<out>" in spelled(fd.pdist, rows)
    assert "<k>" in spelled(fd.topk, rows, k=10**7)


def test_negative_amounts():
    with pytest.raises(ValueError, match="row 1 of XB has a negative entry"):
        fd.cdist(X, np.array([[np.nan, 1], [0, -1]]), "minmax")


def test_a_metric_in_the_place_of_rows():
    assert "<metric='cosine'>" in spelled(fd.similarity, X, "cosine")
    assert "<metric='cosine'>" in spelled(fd.topk, X, "cosine", k=1)


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        ([{1, 2}, {2}], "Sets.from_iterables"),
        (pd.Series([frozenset("ab")]), "Sets.from_iterables"),
        ([SimpleNamespace(hashvalues=np.arange(4))], r"\.hashvalues"),
        (pd.DataFrame({"name": ["ann", "bob"]}), r"frame\['name'\]"),
        (pd.DataFrame({"embedding": list(X)}), r"frame\['embedding'\]"),
    ],
)
def test_rows_that_need_a_step_first(rows, advice):
    for metric in None, "jaccard", "levenshtein":
        with pytest.raises((TypeError, ValueError), match=advice):
            fd.pdist(rows, metric)


@pytest.mark.parametrize("rows", [CODES, SETS])
def test_bits_and_sets_are_no_arrays(rows):
    with pytest.raises(TypeError, match="are not an array"):
        np.asarray(rows)
