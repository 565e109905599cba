import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastdist as fd

sklearn = pytest.importorskip("sklearn")

from scipy import sparse  # noqa: E402
from scipy.cluster.hierarchy import linkage  # noqa: E402
from scipy.spatial.distance import pdist  # noqa: E402
from sklearn.base import clone  # noqa: E402
from sklearn.cluster import DBSCAN, HDBSCAN, OPTICS, AgglomerativeClustering  # noqa: E402
from sklearn.datasets import load_iris, load_wine, make_blobs  # noqa: E402
from sklearn.manifold import TSNE, Isomap, trustworthiness  # noqa: E402
from sklearn.metrics import adjusted_rand_score  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.neighbors import (  # noqa: E402
    VALID_METRICS,
    BallTree,
    KNeighborsClassifier,
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
)
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.utils.estimator_checks import parametrize_with_checks  # noqa: E402

from fastdist.sklearn import NeighborsTransformer  # noqa: E402

NEED_MORE = {"haversine", "mahalanobis", "precomputed", "pyfunc", "seuclidean"}  # than a name and any rows


def assert_same_graph(ours, theirs, tolerance=1e-7):
    """The tolerance is for scikit-learn's rounding: it can put a row 1e-8 from itself."""
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, rtol=0, atol=tolerance)


@parametrize_with_checks([NeighborsTransformer(), NeighborsTransformer(radius=1.0, mode="connectivity")])
def test_estimator_checks(estimator, check):
    check(estimator)


METRICS = [
    {},
    {"p": 1},
    {"p": 3},
    {"p": 3, "metric_params": {"w": np.array([1.0, 2, 3, 0.5])}},
    {"metric": "infinity"},
    {"metric": "cosine"},
    {"metric": "correlation", "algorithm": "brute", "n_jobs": -1},
    {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 2, 3, 4])}},
    {"metric": "mahalanobis", "metric_params": {"V": np.eye(4) + 0.5}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4) + 0.5}},
    {"metric": lambda u, v: np.abs(u - v).sum()},
]


@pytest.mark.parametrize("arguments", METRICS)
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    ("peer", "size"), [(KNeighborsTransformer, {"n_neighbors": 4}), (RadiusNeighborsTransformer, {"radius": 0.9})]
)
def test_same_graphs_as_scikit_learn(rng, peer, size, mode, arguments):
    X, queries = rng.normal(size=(60, 4)), rng.normal(size=(9, 4))
    ours, theirs = (kind(mode=mode, **size, **arguments) for kind in (NeighborsTransformer, peer))
    found = ours.fit_transform(X), ours.transform(queries)
    expected = theirs.fit_transform(X), theirs.transform(queries)
    for graph, other in zip(found, expected, strict=True):
        if mode == "connectivity":  # there scikit-learn leaves the order open
            graph, other = graph.sorted_indices(), other.sorted_indices()
        assert_same_graph(graph, other)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "russellrao", "kl"])
@pytest.mark.parametrize("size", [{"n_neighbors": 2}, {"radius": 0.5}, {"n_neighbors": 9, "radius": 0.5}])
def test_fit_transform_is_fit_and_transform_among_ties(rng, metric, size):
    X = rng.integers(metric != "russellrao", 4, size=(90, 3))
    transformer = NeighborsTransformer(metric=metric, **size)
    graph = transformer.fit_transform(X)
    assert_same_graph(graph, pickle.loads(pickle.dumps(transformer)).transform(X), 0)
    for row, distances in zip(graph, fd.cdist(X, X, metric), strict=True):
        nearest = np.argsort(distances, kind="stable")[: size.get("n_neighbors", 90) + 1]
        assert row.indices.tolist() == nearest[distances[nearest] <= size.get("radius", np.inf)].tolist()


@pytest.mark.parametrize("with_queries", [False, True])
def test_search_methods(rng, with_queries):
    X, queries = rng.normal(size=(40, 3)), rng.normal(size=(7, 3)) if with_queries else None
    ours, theirs = NeighborsTransformer().fit(X), KNeighborsTransformer().fit(X)
    np.testing.assert_allclose(ours.kneighbors(queries, 3), theirs.kneighbors(queries, 3))
    assert_same_graph(ours.kneighbors_graph(queries), theirs.kneighbors_graph(queries))
    theirs = RadiusNeighborsTransformer().fit(X)
    for found, expected in zip(
        *(each.radius_neighbors(queries, sort_results=True) for each in (ours, theirs)), strict=True
    ):
        assert list(map(len, found)) == list(map(len, expected))
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected))
    assert_same_graph(*(each.radius_neighbors_graph(queries, 2, "distance", True) for each in (ours, theirs)))


def test_a_row_is_left_out_by_index():
    assert NeighborsTransformer().fit([[5]] * 4).kneighbors(None, 1, False).tolist() == [[1], [0], [0], [0]]


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_zero_rows_are_at_cosine_distance_one(form):
    X = form([[1.0, 0], [0, 0], [-1, 0], [0, 0]])
    graph = NeighborsTransformer(metric="cosine", radius=5).fit_transform(X)
    assert graph.toarray().tolist() == [[0, 1, 2, 1], [1, 1, 1, 1], [2, 1, 0, 1], [1, 1, 1, 1]]


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", sorted({*BallTree.valid_metrics, *VALID_METRICS["brute"]} - NEED_MORE))
def test_every_metric_of_theirs_gives_their_distances(rng, metric):
    X = rng.random((30, 12)) * (rng.random((30, 12)) < 0.6)
    ours, theirs = (
        kind(metric=metric).fit(X).kneighbors(X)[0] for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-7)


def test_a_marker_for_missing_values(rng):
    X, arguments = rng.integers(-1, 9, (30, 6)), {"metric": "nan_euclidean", "metric_params": {"missing_values": -1}}
    ours, theirs = (kind(**arguments).fit(X).kneighbors(X)[0] for kind in (NeighborsTransformer, KNeighborsTransformer))
    np.testing.assert_allclose(ours, theirs, atol=1e-7)


def test_masks_nulls_and_columns_of_vectors(rng):
    masked = np.ma.masked_equal(rng.integers(9, size=(30, 4)), 0)
    filled = masked.astype(float).filled(np.nan)
    transformer = NeighborsTransformer(metric="nan_euclidean")
    expected = transformer.fit_transform(filled)
    for X in (
        masked,
        pd.DataFrame(filled).astype("Int64"),
        pl.DataFrame(filled).fill_nan(None),
        pa.array(filled.tolist()),
    ):
        assert_same_graph(transformer.fit_transform(X), expected, 0)
        assert_same_graph(transformer.transform(X), expected, 0)
    with pytest.raises(ValueError, match="NaN"):
        NeighborsTransformer().fit(masked)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_names_of_columns(form):
    x, y = [0.0, 1, 5], [3.0, 9, 4]
    transformer = NeighborsTransformer(n_neighbors=1).fit(form({"x": x, "y": y}))
    assert transformer.feature_names_in_.tolist() == ["x", "y"]
    model = fd.Mahalanobis().fit(form({"x": x, "y": y}))
    for call in transformer.transform, NeighborsTransformer(metric=model).fit:
        with pytest.raises(ValueError, match="column"):
            call(form({"y": y, "x": x}))
    variances = pd.Series({"y": 1, "x": 2})
    for metric, params in ("euclidean", {"w": variances}), ("mahalanobis", {"V": variances}):
        with pytest.raises(ValueError, match="another order"):
            NeighborsTransformer(metric=metric, metric_params=params).fit(form({"x": x, "y": y}))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_fit_keeps_its_own_rows_and_weights(rng, form):
    X, w = form(rng.normal(size=(30, 3))), np.array([1.0, 2, 3])
    transformer = NeighborsTransformer(metric_params={"w": w} if form is np.array else None).fit(X)
    expected = transformer.kneighbors_graph(mode="distance")
    X *= 3
    w[:] = 1
    assert_same_graph(transformer.kneighbors_graph(mode="distance"), expected, 0)


def test_a_fitted_model_as_the_metric():
    X, y = load_wine(return_X_y=True)
    model = fd.Mahalanobis().fit(X, y)
    pipeline = make_pipeline(NeighborsTransformer(metric=model), KNeighborsClassifier(metric="precomputed"))
    search = GridSearchCV(pipeline, {"neighborstransformer__metric": ["euclidean", model]}, cv=3, error_score="raise")
    assert clone(search).fit(X, y).best_score_ > 0.95

    transformer, expected = clone(clone(pipeline))[0].fit(X), fd.topk(X, k=5, metric=model)[1]
    direct = NeighborsTransformer(metric=model).fit(X)
    model.fit(X[::3])
    for each in transformer, direct:
        np.testing.assert_array_equal(each.kneighbors()[0], expected)


@pytest.mark.parametrize("metric", ["levenshtein", "hamming"])
def test_strings(metric):
    words = ["cat", "cot", "dog"]
    transformer = NeighborsTransformer(metric=metric, n_neighbors=1).fit(words)
    words.reverse()
    assert transformer.kneighbors()[0].ravel().tolist() == [1, 1, 2]


def test_statistics_come_from_the_fitted_rows():
    transformer = NeighborsTransformer(metric="seuclidean", n_neighbors=1).fit([[0], [2], [4]])
    assert transformer.transform([[100]]).data.tolist() == [48, 49]


def test_bits():
    graph = NeighborsTransformer(metric="hamming", radius=1).fit_transform(fd.Bits.from_hex(["00", "01", "ff", "fe"]))
    assert DBSCAN(1, min_samples=2, metric="precomputed").fit_predict(graph).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "near"}, "mode must be"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"radius": -1}, "radius must be"),
        ({"n_neighbors": 3}, "4 neighbours are needed"),
        ({"metric": "cosmic"}, "cosmic"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        NeighborsTransformer(**arguments).fit_transform(np.eye(3))


@pytest.mark.filterwarnings("error")  # scikit-learn warns of a graph that is not sorted
class TestPrecomputed:
    def test_dbscan(self):
        X = load_iris().data  # it has equal rows
        expected = DBSCAN(0.45).fit_predict(X).tolist()
        assert len(set(expected)) > 2
        graphs = NeighborsTransformer(radius=0.45).fit_transform(X), fd.pairs(X, max_distance=0.45).to_sparse()
        for graph in (*graphs, fd.cdist(X, X)):
            assert DBSCAN(0.45, metric="precomputed").fit_predict(graph).tolist() == expected

    def test_estimators_that_need_the_full_matrix(self):
        X = make_blobs(120, cluster_std=0.6, random_state=0)[0]
        for model in HDBSCAN(copy=True), OPTICS(), AgglomerativeClustering(3, linkage="average"):
            found = clone(model).set_params(metric="precomputed").fit_predict(fd.cdist(X, X))
            assert adjusted_rand_score(found, model.fit_predict(X)) == 1
        with pytest.raises(ValueError, match=r"symmetric|connected"):
            HDBSCAN(metric="precomputed", copy=True).fit(NeighborsTransformer(n_neighbors=10).fit_transform(X))

    def test_tsne(self):
        X = make_blobs(60, 5, random_state=0)[0]
        options = {"perplexity": 5, "init": "random", "max_iter": 300, "random_state": 0}
        expected = TSNE(**options).fit_transform(X)
        for graph in NeighborsTransformer(n_neighbors=16).fit_transform(X), fd.cdist(X, X):
            # t-SNE works in float32, which hides the differences in rounding.
            embedding = TSNE(metric="precomputed", **options).fit_transform(graph)
            np.testing.assert_allclose(embedding, expected, rtol=1e-5)
            assert trustworthiness(X, embedding) > 0.85

    def test_isomap(self, rng):
        X = rng.normal(size=(50, 3))
        pipeline = make_pipeline(NeighborsTransformer(n_neighbors=8), Isomap(n_neighbors=8, metric="precomputed"))
        np.testing.assert_allclose(pipeline.fit_transform(X), Isomap(n_neighbors=8).fit_transform(X), atol=1e-9)

    def test_classifier(self):
        X, y = make_blobs(200, cluster_std=3, random_state=0)
        pipeline = make_pipeline(NeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
        found, expected = (model.fit(X[:150], y[:150]).predict(X[150:]) for model in (pipeline, KNeighborsClassifier()))
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_linkage(rng, method):
    for X in rng.normal(size=(80, 5)), rng.integers(4, size=(80, 5)):  # ties must stay ties
        np.testing.assert_allclose(linkage(fd.pdist(X), method), linkage(pdist(X), method), rtol=1e-12)
