"""What the methods build is kept beside a store, and is never needed."""

import shutil
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import random_array

import fastdist as fd
from fastdist._plan import planner
from fastdist._store import cache
from tests.forcing import forced


def codes(rng, size):
    return fd.Bits(rng.integers(0, 256, (3000, size), np.uint8)[rng.integers(0, 3000, 6000)])


CASES = {
    "multi_index": lambda rng: (codes(rng, 8), "hamming", 3),
    "folding": lambda rng: (codes(rng, 64), "jaccard", 0.2),
    "screen": lambda rng: (rng.normal(size=(1000, 70)).astype("f4"), "cosine", 0.7),
    "kd_tree": lambda rng: (rng.integers(0, 60, (3000, 2)).astype(float), "euclidean", 1),
    "inverted_index": lambda rng: (random_array((2000, 300), density=0.03, format="csr", rng=rng), "cosine", 0.5),
    "pass_join": lambda rng: (["".join(word) for word in rng.choice(list("abcd"), (3000, 6))], "levenshtein", 1),
}


def answers(index, X, limit):
    found = index.pairs(X, max_distance=limit)
    first = index.dedup(X, max_distance=limit, add=False).representative
    return np.concatenate([found.i, found.j, found.distance, first, *index.topk(X, k=3, max_distance=limit)], None)


@pytest.fixture
def builds():
    """Is called for each build from a stored segment."""
    with mock.patch.object(cache.BuildCache, "keep", autospec=True, side_effect=cache.BuildCache.keep) as keep:
        yield keep


@pytest.mark.parametrize("method", CASES)
def test_a_build_is_made_once_and_survives_removals(method, rng, tmp_path, builds):
    Y, metric, limit = CASES[method](rng)
    index, X = fd.Index(Y, metric), Y[:40]
    index.save(tmp_path / "first")
    index.remove(gone := np.arange(0, len(index), 7))
    with forced("scan"):
        expected = answers(index, X, limit)
    with forced(method, or_scan=True):
        answers(fd.Index.open(tmp_path / "first"), X, limit)
        assert builds.called
        builds.reset_mock()
        with fd.Index.open((tmp_path / "first").rename(tmp_path / "moved"), writable=True) as moved:
            moved.remove(gone)
            assert_array_equal(answers(moved, X, limit), expected)
        assert not builds.called


def test_save_keeps_what_is_built(rng, tmp_path, builds):
    index = fd.Index(Y := codes(rng, 8))
    with forced("multi_index"):
        expected = index.pairs(Y[:50], max_distance=3)
        index.save(tmp_path)
        builds.reset_mock()
        assert_array_equal(fd.Index.open(tmp_path).pairs(Y[:50], max_distance=3).j, expected.j)
    assert not builds.called


@pytest.mark.parametrize("twist", ["altered", "cut", "other code", "swapped", "planted", "unwritable"])
def test_a_build_that_cannot_be_used_is_made_again(twist, rng, tmp_path, builds, monkeypatch):
    fd.Index(Y := codes(rng, 8)).save(tmp_path)
    X = fd.Bits(Y.packed[:50] ^ np.uint8([1, 0, 8, 0, 0, 4, 0, 0]))
    with forced("multi_index"):
        expected = fd.Index.open(tmp_path).pairs(X, max_distance=3).j
        (path,) = (tmp_path / "cache").iterdir()
        data = path.read_bytes()
        if twist == "altered":
            path.write_bytes(data[:5000] + b"\xff" * (len(data) - 6000) + data[-1000:])
        elif twist == "cut":
            path.write_bytes(data[:5000])
        elif twist == "other code":
            monkeypatch.setattr(cache, "_code_of", lambda method: "other")
        elif twist == "planted":  # sound in every byte, but not made here
            shutil.copy(path, tmp_path / "sent")
            (tmp_path / "sent").replace(path)
        elif twist == "swapped":
            path.unlink()
            fd.Index.open(tmp_path).pairs(X, max_distance=0)
            next(path.parent.iterdir()).rename(path)
        else:
            shutil.rmtree(path.parent)
            path.parent.write_text("")
        builds.reset_mock()
        assert_array_equal(fd.Index.open(tmp_path).pairs(X, max_distance=3).j, expected)
    assert builds.called


def test_builds_do_not_pile_up(rng, tmp_path):
    fd.Index(Y := codes(rng, 8)).save(tmp_path)
    with forced("multi_index"):
        for radius in range(5):
            fd.Index.open(tmp_path).pairs(Y[:50], max_distance=radius)
    assert len(list((tmp_path / "cache").iterdir())) == planner.KEPT_DESIGNS
    with fd.Index.open(tmp_path, writable=True) as index:
        index.add(Y)
    fd.Index.open(tmp_path, writable=True).close()
    assert not list((tmp_path / "cache").iterdir())
