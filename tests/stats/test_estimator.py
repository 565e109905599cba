"""The Mahalanobis models among scikit-learn's tools, and on other packages' objects."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastdist as fd

MODELS = [fd.Mahalanobis, fd.MahalanobisClassifier]

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*does not inherit from")
    with_their_checks = parametrize_with_checks([model() for model in MODELS])


@pytest.fixture(scope="module")
def wine():
    return load_wine(return_X_y=True, as_frame=True)


@with_their_checks
def test_estimator_checks(estimator, check):
    check(estimator)


def test_models_need_no_scikit_learn():
    program = """
import sys, fastdist as fd
assert fd.Mahalanobis().fit_transform([[0], [2], [4]]).tolist() == [[-1], [0], [1]]
try:
    fd.MahalanobisClassifier().predict([[0]])
except ValueError:
    print({"sklearn", "pandas", "narwhals"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_model_wants_the_names_that_it_was_fitted_on(wine, form):
    X, y = wine
    model, classifier = (kind().fit(form(X), y) for kind in MODELS)
    assert model.feature_names_in_.tolist() == classifier.feature_names_in_.tolist() == list(X)
    for call in (
        model.transform,
        model.distance,
        model.outliers,
        classifier.predict,
        fd.Mahalanobis.from_covariance(X.cov()).distance,
        lambda rows: fd.pdist(rows, model),
        lambda rows: fd.pdist(rows, clone(model)),
        lambda rows: fd.cdist(X, rows, model),
        lambda rows: fd.Index(X, model).topk(rows, k=1),
    ):
        assert_array_equal(call(form(X)), call(X.to_numpy()))
        for wrong in X.iloc[:, ::-1], X.add_suffix("_2"):
            with pytest.raises(ValueError, match="column"):
                call(form(wrong))


def test_a_new_fit_forgets_the_names(wine):
    X, _ = wine
    model = fd.Mahalanobis().fit(X).fit(X.to_numpy())
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.distance(X.add_suffix("_2")), model.distance(X))


@pytest.mark.parametrize(
    "rows",
    [
        np.ma.masked_equal([[1, 2], [3, -9]], -9),
        pd.DataFrame({"x": [1, 3], "y": pd.array([2, None], "Int64")}),
        pl.DataFrame({"x": [1, 3], "y": [2, None]}),
        pa.array([[1, 2], [3, None]]),
    ],
)
def test_a_missing_value_is_nan(rows):
    assert_array_equal(fd.Mahalanobis.from_covariance([1, 1]).distance(rows), [5**0.5, np.nan])
    with pytest.raises(ValueError, match="row 1 of X holds NaN"):
        fd.Mahalanobis(shrinkage=0.5).fit(rows)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    "labels",
    [
        ["a", "a", None, "b"],
        np.ma.masked_equal([1, 1, -9, 2], -9),
        pd.array(["a", "a", None, "b"], "string"),
        pl.Series(["a", "a", None, "b"]),
        pa.array([1, 1, None, 2]),
    ],
)
def test_a_missing_label_is_refused(kind, labels):
    with pytest.raises(ValueError, match="row 2 of y has a missing"):
        kind().fit([[0], [1], [2], [4]], labels)


def test_tensors(rng):
    torch = pytest.importorskip("torch")
    X, y = rng.integers(20, size=(40, 3)), np.arange(40) % 2
    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    for kind in MODELS:
        assert_array_equal(kind().fit(tensor, torch.tensor(y)).distance(tensor), kind().fit(X, y).distance(X))


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("dtype", [float, np.float32, object])
def test_a_regression_target_is_refused(wine, kind, dtype):
    X, y = wine
    with pytest.raises(ValueError, match="continuous"):
        kind().fit(X, (y + 0.5).astype(dtype))
    assert_array_equal(kind().fit(X, y.astype(dtype)).distance(X), kind().fit(X, y).distance(X))


def test_a_frozen_model_whitens_for_a_regressor(wine):
    X, y = wine
    model = fd.Mahalanobis().fit(X)
    pipeline = make_pipeline(FrozenEstimator(model), Ridge()).fit(X, y + 0.5)
    assert_allclose(pipeline[1].coef_, Ridge().fit(model.transform(X), y + 0.5).coef_)


@pytest.mark.parametrize(("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(wine, container, kind):
    X = wine[0][::-2]
    pipeline = make_pipeline(StandardScaler(), fd.Mahalanobis())
    frames = [clone(clone(pipeline).set_output(transform=container)).fit_transform(X)]
    with sklearn.config_context(transform_output=container):
        frames.append(pipeline.fit_transform(X))
        assert type(fd.pdist(X, fd.Mahalanobis().fit(X))) is np.ndarray
    for frame in frames:
        assert type(frame) is kind
        assert list(frame.columns) == pipeline.get_feature_names_out().tolist()
        assert_allclose(frame.to_numpy(), pipeline.transform(X))
        assert kind is pl.DataFrame or frame.index.equals(X.index)


def test_a_clone_is_unfitted_but_the_same_metric(wine):
    X, y = wine
    model = fd.Mahalanobis().fit(X, y)
    twin, expected = clone(clone(model)), fd.pdist(X, model)
    model.fit(X)
    assert_array_equal(fd.pdist(X, twin), expected)
    assert_array_equal(fd.pdist(X, clone(twin).fit(X)), fd.pdist(X, model))
    with pytest.raises(NotFittedError):
        twin.transform(X)
    with pytest.raises(NotFittedError):  # or a search over the shrinkage would try one metric again and again
        fd.pdist(X, twin.set_params(shrinkage=0.5))


def test_an_index_keeps_the_model_as_it_was(rng):
    X = rng.normal(size=(20, 3))
    model = fd.Mahalanobis().fit(X)
    index = fd.Index(X, model)
    model.mean_ += 5
    model.fit(X * [1, 9, 3])
    assert [each.item() for each in index.topk(X[7:8], k=1)] == [7, 0]
