"""When the inverted index is chosen, what it builds, and the memory that it and the scan take."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest

import fastdist as fd
from fastdist._plan.methods import inverted_index
from tests.checks import assert_searches_match
from tests.forcing import chosen, force

sparse = pytest.importorskip("scipy.sparse")


def zipf_sets(rng, rows, length, width=50_000):
    return fd.Sets.from_iterables((width ** rng.random((rows, length))).astype(int))


def peak_bytes(call):
    call()  # starting threads reserves memory for a moment
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("metric", ["jaccard", "tanimoto", "cosine"])
def test_sets_with_rare_items_are_indexed(metric, rng):
    sets = zipf_sets(rng, 12_000, 10)
    index = fd.Index(zipf_sets(rng, 30_000, 10), metric)
    with chosen() as picked:
        fd.topk(sets, k=5, metric=metric)
        fd.pairs(sets, min_similarity=0.8, metric=metric)
        for queries in sets[:200], sets[:100], sets[0]:
            index.topk(queries, k=5)
            index.pairs(queries, min_similarity=0.8)
    assert picked == ["inverted_index"] * 8


def test_a_sample_tells_that_a_loose_threshold_still_gains(rng):
    with chosen() as picked:
        fd.pairs(zipf_sets(rng, 8000, 30), min_similarity=0.4)
    assert picked == ["inverted_index"]


def test_one_nan_leaves_the_index_on(rng):
    rows = sparse.random_array((5000, 20_000), density=5e-4, format="csr", rng=rng)
    rows.data[7] = np.nan
    with chosen() as picked:
        fd.pairs(rows, metric="cosine", min_similarity=0.8)
    assert picked == ["inverted_index"]


def test_the_scan_is_chosen_where_lists_rule_out_little_and_only_a_sample_is_indexed(rng):
    rows = sparse.csr_array(rng.standard_normal((1600, 30)))
    sets = zipf_sets(rng, 5000, 10)
    with chosen() as picked, mock.patch.object(inverted_index, "inverted", wraps=inverted_index.inverted) as builds:
        fd.topk(rows, k=5, metric="cosine")
        fd.pairs(rows, min_similarity=0.6, metric="cosine")
        fd.Index(rows, "cosine").topk(rows[:200], k=5)
        fd.Index(rows, "cosine").pairs(rows[:200], min_similarity=0.6)
        fd.topk(sets[:3], sets, k=5)
        fd.topk(rows[:500], k=5, metric="yule")
    assert picked == ["scan"] * 6
    assert 0 < max(call.args[0].rows for call in builds.call_args_list) <= 100


def test_what_is_built_can_be_saved_and_mapped(rng, tmp_path):
    def stored(value):
        if not isinstance(value, np.ndarray):
            return int(value)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, value, allow_pickle=False)
        return np.load(path, mmap_mode="r")

    def build(*arguments, build=inverted_index.build):
        return inverted_index.InvertedIndex(*map(stored, build(*arguments)))

    force("inverted_index")
    sets = zipf_sets(rng, 900, 10)
    with mock.patch.object(inverted_index, "build", build):
        assert_searches_match(sets[:50], sets, "jaccard")


@pytest.mark.parametrize("width", [2000, 2**40])
def test_a_scan_takes_a_few_megabytes_a_thread(width, rng):
    sets = fd.Sets.from_iterables(rng.integers(0, width, (1500, 300)))
    force("scan")
    assert peak_bytes(lambda: fd.topk(sets, k=1, workers=8)) < 8 * 10e6


def test_the_threads_of_a_search_take_memory_in_proportion_to_the_input(rng):
    sets = zipf_sets(rng, 400_000, 3)
    queries = sets[:400]
    force("inverted_index")
    alone = peak_bytes(lambda: fd.topk(queries, sets, k=1, workers=1))
    assert peak_bytes(lambda: fd.topk(queries, sets, k=1, workers=64)) < alone + 40 * 4 * len(sets)
