import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import covariance, datasets
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline

import fastdist as fd
from fastdist._stats.mahalanobis import chi_square_quantile
from tests import oracle


@pytest.fixture
def X(rng):
    return rng.normal(size=(101, 7)) @ rng.normal(size=(7, 7))


@pytest.fixture(scope="module")
def wine():
    return datasets.load_wine(return_X_y=True)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_distances_agree_with_the_oracle(X, offset):
    X = X + offset
    VI = oracle.inverse(np.cov(X.T.astype(np.longdouble)))
    model = fd.Mahalanobis().fit(X)
    # The covariance is rounded to float64, and its condition number magnifies that.
    assert_allclose(model.distance(X), oracle.cdist(X, [model.mean_], "mahalanobis", VI=VI)[:, 0], rtol=1e-10)
    assert_allclose(fd.pdist(X, model), oracle.pdist(X, "mahalanobis"), rtol=1e-10)
    assert_allclose(np.cov(model.transform(X).T), np.eye(7), atol=1e-10)


@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_agrees_with_scikit_learn(rng, shrinkage):
    X = rng.integers(0, 256, (5000, 70), dtype=np.uint8)
    theirs = covariance.ShrunkCovariance(shrinkage=shrinkage).fit(X)
    ours = fd.Mahalanobis(shrinkage=shrinkage, ddof=0).fit(X)
    assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-9)
    assert_allclose(ours.distance(X) ** 2, theirs.mahalanobis(X), rtol=1e-12)


@pytest.mark.parametrize("columns", [1, 3, 31, 32, 70])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, np.longdouble, ">f8"])
def test_a_row_is_whitened_alike_wherever_it_lies(rng, columns, dtype):
    X = (1000 + 50 * rng.normal(size=(9000, columns))).astype(dtype)
    model = fd.Mahalanobis().fit(X)
    white, distance = model.transform(X), model.distance(X)
    assert_allclose(white, (X.astype(float) - model.mean_) @ model.components_.T, rtol=0, atol=1e-13)
    assert_allclose(distance, np.linalg.norm(white, axis=1), rtol=1e-14)
    for rows in slice(8999, None), slice(5, 8), slice(None, None, -77):
        assert_array_equal(model.transform(np.asfortranarray(X[rows])), white[rows])
        assert_array_equal(model.distance(X[rows]), distance[rows])


def test_a_model_is_a_metric_in_every_bulk_call(X):
    model = fd.Mahalanobis().fit(X)
    X = np.vstack([X, X[:10]])
    D = fd.cdist(X, X, model)
    assert not D[range(10), range(101, 111)].any()
    assert_array_equal(D, D.T)
    assert_array_equal(fd.cdist(X[5:6], X[7:], model), D[5:6, 7:])
    assert_array_equal(fd.squareform(fd.pdist(X, model)), D)
    assert_allclose(fd.paired(X[1:], X[:-1], model), np.diag(D, 1), rtol=1e-14)
    assert_array_equal(fd.topk(X, k=3, metric=model)[0], oracle.topk(D, 3, exclude_self=True)[0])
    assert_array_equal(fd.pairs(X, metric=model, max_distance=2).j, oracle.pairs(D <= 2, self_join=True)[1])
    assert_array_equal(fd.dedup(X, metric=model, max_distance=2).representative, oracle.greedy(D <= 2))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 13, 64, 1001, 20000])
@pytest.mark.parametrize("quantile", [0.01, 0.5, 0.975, 1 - 1e-15])
def test_chi_square_quantile(freedom, quantile):
    expected = stats.chi2.isf(1 - quantile, freedom)
    assert chi_square_quantile(quantile, freedom) == pytest.approx(expected, rel=1e-10)


def test_outliers_follow_the_chi_square_cut(X):
    model = fd.Mahalanobis().fit(X)
    assert_array_equal(model.outliers(X, 0.8), model.distance(X) ** 2 > stats.chi2.ppf(0.8, 7))


def test_outliers_among_classes_are_far_from_all():
    model = fd.Mahalanobis().fit([[-1], [1], [99], [101]], [0, 0, 1, 1])
    assert model.outliers([[0], [50], [100]]).tolist() == [False, True, False]


def test_labels_give_the_within_class_covariance(wine):
    X, y = wine
    deviations = X - np.array([X[y == label].mean(axis=0) for label in range(3)])[y]
    model = fd.Mahalanobis().fit(X, np.array(["c", "a", "b"])[y])
    assert_allclose(model.covariance_, deviations.T @ deviations / (len(X) - 3), rtol=1e-10)
    assert_allclose(model.mean_, X.mean(axis=0))


def test_the_learned_metric_beats_euclidean_on_held_out_wine(wine):
    X, y = wine

    def accuracy(metric):
        nearest, _ = fd.topk(X[1::2], X[::2], k=1, metric=metric)
        return np.mean(y[::2][nearest[:, 0]] == y[1::2])

    assert accuracy("euclidean") < 0.8
    assert accuracy(fd.Mahalanobis().fit(X[::2], y[::2])) > 0.95


def test_models_learned_elsewhere(X):
    robust = covariance.MinCovDet(random_state=0).fit(X)
    model = fd.Mahalanobis.from_covariance(robust.covariance_, robust.location_)
    assert_allclose(model.distance(X) ** 2, robust.mahalanobis(X), rtol=1e-9)
    nca = NeighborhoodComponentsAnalysis(2, max_iter=2).fit(X, X[:, 0] > 0)
    model = fd.Mahalanobis.from_transform(nca.components_)
    assert_allclose(fd.pdist(X, model), oracle.pdist(nca.transform(X), "euclidean"), rtol=1e-10)


def test_classifier_textbook():
    X = [[-(0.05**0.5)], [0.05**0.5], [5 - 2.5**0.5], [5 + 2.5**0.5]]
    classifier = fd.MahalanobisClassifier().fit(X, ["first", "first", "second", "second"])
    assert_allclose(classifier.distance([[2]]), [[6.32455532, 1.34164079]])
    assert classifier.predict([[2]]).tolist() == ["second"]


def test_constant_columns_are_named_and_shrinkage_cures_them():
    X, y = datasets.load_digits(return_X_y=True)
    with pytest.raises(ValueError, match=r"constant columns 0, 32, 39; pass shrinkage="):
        fd.Mahalanobis().fit(X + 0.1)
    with pytest.raises(ValueError, match=r"class 0 is singular: constant columns .* shrinkage="):
        fd.MahalanobisClassifier().fit(X, y)
    assert fd.MahalanobisClassifier(shrinkage=0.1).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dependent_columns_are_named(X, dtype):
    with pytest.raises(ValueError, match=r"dependent columns 1, 4, 7; pass shrinkage="):
        fd.Mahalanobis().fit(np.column_stack([X, X[:, 1] + X[:, 4] / 3]).astype(dtype))


def test_columns_on_very_different_scales_are_not_singular():
    X = datasets.load_breast_cancer().data
    rescaled = X * np.logspace(-40, 40, 30)
    assert_allclose(fd.Mahalanobis().fit(rescaled).distance(rescaled), fd.Mahalanobis().fit(X).distance(X))


def test_works_in_scikit_learn(wine):
    pipeline = make_pipeline(fd.Mahalanobis(), KNeighborsClassifier())
    for model, name in [(pipeline, "mahalanobis__shrinkage"), (fd.MahalanobisClassifier(), "shrinkage")]:
        search = GridSearchCV(model, {name: [0.9, 0]}, cv=3).fit(*wine)
        assert search.best_params_ == {name: 0}
        assert pickle.loads(pickle.dumps(search.best_estimator_)).score(*wine) > 0.97


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: fd.Mahalanobis().fit(X[:7]), r"too few rows \(n_samples=7\) for 7 columns; pass shrinkage="),
        (lambda X: fd.Mahalanobis(shrinkage=0.1).fit(X[:1]), "too few rows"),
        (lambda X: fd.Mahalanobis(shrinkage=0.1).fit(X * 0), "every column is constant"),
        (lambda X: fd.Mahalanobis(shrinkage=10).fit(X), "from 0 to 1"),
        (lambda X: fd.Mahalanobis().fit(X[:0]), "no rows"),
        (lambda X: fd.Mahalanobis().fit(X[0]), "2-D"),
        (lambda X: fd.Mahalanobis().fit(X * 1j), "real numbers"),
        (lambda X: fd.Mahalanobis().fit(np.vstack([X, X * np.nan])), "row 101"),
        (lambda X: fd.Mahalanobis().fit(X, [0, 1]), "one label for each"),
        (lambda X: fd.Mahalanobis().fit(X, X[:, 0] * np.nan), "row 0 of y"),
        (lambda X: fd.Mahalanobis().distance(X), "not fitted"),
        (lambda X: fd.pdist(X, fd.Mahalanobis()), "not fitted"),
        (lambda X: fd.Mahalanobis().fit(X).distance(X[:, :1]), "1 features, but Mahalanobis is expecting 7"),
        (lambda X: fd.Mahalanobis().fit(X).outliers(X, 97.5), "between 0 and 1"),
        (lambda X: fd.Mahalanobis().fit(X).outliers(X * np.nan), "row 0"),
        (lambda X: fd.MahalanobisClassifier().fit(X, X[:, 0] > 0).predict(X * np.nan), "row 0"),
        (lambda X: fd.Mahalanobis.from_transform(X[0]), "matrix"),
        (lambda X: fd.Mahalanobis.from_covariance(X), "square"),
    ],
)
def test_refuses(X, call, message):
    with pytest.raises(ValueError, match=message):
        call(X)
