"""counts, sums, silhouette, Butina's clusters and streamed pairs give what follows from the matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._plan import stream, sums
from tests import oracle
from tests.workloads import WORKLOADS

every_workload = pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.name)


def with_copies(workload, rng, count):
    rows, picks = workload.rows(rng, count), rng.integers(0, count, count) // 2
    return [rows[i] for i in picks] if isinstance(rows, list) else rows[picks]


def near_one_another(X, workload):
    return (fd.cdist(X, X, workload.metric) <= workload.near) & ~np.eye(
        np.shape(X)[0] if hasattr(X, "shape") else len(X), dtype=bool
    )


@every_workload
@pytest.mark.parametrize("workers", [1, 3])
def test_counts_and_butina(workload, workers, rng):
    X, Y = with_copies(workload, rng, 400), with_copies(workload, rng, 90)
    options = {"metric": workload.metric, "max_distance": workload.near, "workers": workers}
    near, across = near_one_another(X, workload), fd.cdist(Y, X, workload.metric) <= workload.near
    with workload.forced():
        assert_array_equal(fd.counts(X, **options), near.sum(1))
        assert_array_equal(fd.counts(Y, X, **options), across.sum(1))
        found = fd.dedup(X, priority="neighbours", **options)
        apart = fd.dedup(Y, against=X, within=False, **options)
    order = np.array(sorted(range(400), key=lambda row: (near[row].sum(), row), reverse=True))
    assert_array_equal(found.representative[order], order[oracle.greedy(near[np.ix_(order, order)])])
    assert_array_equal(apart.representative, np.where(across.any(1), 90 + across.argmax(1), np.arange(90)))


def test_butina_gives_rdkits_clusters(rng):
    butina = pytest.importorskip("rdkit.ML.Cluster.Butina")
    X = fd.Bits(rng.integers(0, 256, (300, 2), np.uint8))
    below = fd.cdist(X, X, "tanimoto")[np.tril_indices(300, -1)]
    expected = {cluster[0]: set(cluster) for cluster in butina.ClusterData(below, 300, 0.35, isDistData=True)}
    found = fd.dedup(X, metric="tanimoto", max_distance=0.35, priority="neighbours")
    assert {row: set(np.flatnonzero(found.representative == row)) for row in np.flatnonzero(found.keep)} == expected


def test_within_false_needs_a_reference():
    with pytest.raises(TypeError, match="within=False compares rows only with against"):
        fd.dedup([[0]], max_distance=1, within=False)


@every_workload
def test_sums(workload, rng):
    X, Y, labels = workload.rows(rng, 70), workload.rows(rng, 2500), rng.choice([7, 3, 5], 2500, p=[0.9, 0.098, 0.002])
    D, metric = fd.cdist(X, Y, workload.metric), workload.metric
    by_group = np.stack([np.exp(-0.5 * D[:, labels == label]).sum(1) for label in (3, 5, 7)], axis=1)
    assert_allclose(fd.sums(X, Y, metric=metric), D.sum(1), rtol=1e-13)
    assert_allclose(fd.sums(X, Y, metric=metric, groups=labels, gamma=0.5), by_group, rtol=1e-13)
    among = np.exp(-fd.cdist(X, X, metric)) * (1 - np.eye(70))
    assert_allclose(fd.sums(X, metric=metric, gamma=1), among.sum(1), rtol=1e-13)


@pytest.mark.parametrize("gamma", [None, 2])
def test_sums_depend_on_neither_threads_nor_blocks(gamma, rng, monkeypatch):
    X, labels = rng.normal(size=(2500, 3)), rng.integers(0, 4, 2500)
    expected = fd.sums(X, groups=labels, gamma=gamma, workers=1)
    terms = fd.cdist(X, X) if gamma is None else np.exp(-gamma * fd.cdist(X, X)) - np.eye(2500)
    assert_allclose(expected, terms @ (labels[:, None] == np.arange(4)), rtol=1e-12)
    monkeypatch.setattr(sums, "BLOCK_CELLS", 2**16)
    for workers in 1, 2, 5:
        assert_array_equal(fd.sums(X, groups=labels, gamma=gamma, workers=workers), expected)
    assert_array_equal(fd.sums(X[:3], X, groups=labels), fd.sums(X[:900], X, groups=labels)[:3])


def test_sums_at_the_edges():
    assert fd.sums(np.empty((0, 2))).shape == (0,)
    assert fd.sums([[1, 2]], np.empty((0, 2))).tolist() == [0]
    assert_array_equal(fd.sums([[0], [np.nan], [np.inf]], [[1]], gamma=1), [np.exp(-1), np.nan, 0])
    assert fd.sums([[0], [3]], metric=lambda u, v: 1 + abs(u[0] - v[0])).tolist() == [4, 4]
    with pytest.raises(ValueError, match="gamma must be a positive number"):
        fd.sums([[0]], gamma=-1)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_silhouette(metric, rng):
    metrics = pytest.importorskip("sklearn.metrics")
    X, labels = rng.normal(size=(1300, 5)), rng.choice(["a", "b", "c"], 1300)
    X[:2], labels[:3] = X[3], ["d", "d", "e"]
    expected = metrics.silhouette_samples(fd.squareform(fd.pdist(X, metric)), labels, metric="precomputed")
    assert_allclose(fd.silhouette(X, labels, metric=metric), expected, atol=1e-13)
    assert_array_equal(fd.silhouette(X, labels.tolist(), metric=metric), fd.silhouette(X, labels, metric=metric))


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([[0], [1], [2]], [0, 0, 0], "2 or more clusters"),
        ([[0], [1], [2]], [0, 1, 2], "fewer than rows"),
        ([[0], [1], [2]], [0, 1], "one label for each of the 3 rows"),
        ([[0], [1], [2]], [0, None, 1], "row 1 of labels has a missing value"),
        ([[0], [1], [np.nan], [3]], [0, 0, 1, 1], "finite distances, and row 2"),
    ],
)
def test_silhouette_refuses(X, labels, message):
    with pytest.raises(ValueError, match=message):
        fd.silhouette(X, labels)


def assert_streams(*rows, **options):
    batches, whole = list(fd.iter_pairs(*rows, **options)), fd.pairs(*rows, **options)
    for name in "i", "j", "distance":
        assert_array_equal(np.concatenate([[], *(getattr(batch, name) for batch in batches)]), getattr(whole, name))
    assert all((batch.shape, batch.mirrored) == (whole.shape, whole.mirrored) for batch in batches)
    return batches


@every_workload
def test_iter_pairs(workload, rng):
    X, Y = with_copies(workload, rng, 400), with_copies(workload, rng, 90)
    with workload.forced():
        assert len(assert_streams(X, metric=workload.metric, max_distance=workload.near)) > 1
        assert_streams(X, Y, metric=workload.metric, max_distance=workload.near)


def test_iter_pairs_keeps_batches_small_where_pairs_crowd(rng, monkeypatch):
    monkeypatch.setattr(stream, "BATCH_PAIRS", 5000)
    X = np.concatenate([np.arange(500) * 10 + 100, rng.random(700)])[:, None]
    assert max(map(len, assert_streams(X, max_distance=1, workers=1))) < 10_000
    assert_streams(rng.random((300, 3)), metric="kl", max_distance=0.05)
