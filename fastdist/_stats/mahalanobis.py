"""Mahalanobis models, with scikit-learn's estimator interface and no need of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.types import Array, Floats, Mask, Params
from .._rows.blocks import in_blocks, mean_and_scatter, row_blocks
from .._rows.float_mode import standard_floats
from .._rows.foreign import Names, as_table, check_names, row_names
from .covariance import REMEDY, as_covariance, as_mean, shrink, singular, whitening
from .estimator import Estimator, as_labels, classes_of, finite, in_container, training_rows
from .projection import projected, projected_lengths


class Mahalanobis(Estimator):
    """A distance that discounts the directions in which the data varies most.

    A fitted model can be passed as `metric=` to `cdist`, `topk` and every other bulk call.

    `shrinkage`, from 0 to 1, blends the covariance with a multiple of the identity, which cures a singular
    one. The covariance's divisor is the number of rows less `ddof` for each mean taken: 1 agrees with the
    metric "mahalanobis" and `np.cov`, 0 with scikit-learn's `EmpiricalCovariance`.

    Fitting sets `mean_`, `covariance_` and `components_`, the matrix that whitens a column vector.

    >>> import fastdist as fd
    >>> people = [[180, 50], [190, 50], [180, 60]]
    >>> model = fd.Mahalanobis().fit(people)
    >>> fd.pdist(people, model)
    array([2., 2., 2.])
    """

    mean_: Floats
    covariance_: Floats
    components_: Floats
    _centres: list[Floats]
    _inherited: "Mahalanobis | None" = None  # what a clone measures by until it is fitted or changed
    _container: str | None = None

    @standard_floats
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the covariance of the rows X or, given labels `y`, the covariance within their classes.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).covariance_
        array([[4.]])
        """
        X, names = training_rows(X)
        if y is None:
            return self._fit_groups(X, names, [slice(None)], "the covariance")
        return self._fit_groups(X, names, classes_of(as_labels(y, len(X)))[1], "the within-class covariance")

    @classmethod
    @standard_floats
    def from_covariance(cls, covariance: Any, mean: Any = None, *, shrinkage: float = 0.0) -> Self:
        """A model with a given `covariance`, such as `MinCovDet`'s, and `shrinkage`. The `mean` defaults to the origin.

        >>> import fastdist as fd
        >>> fd.Mahalanobis.from_covariance([[1, 0.8], [0.8, 1]]).distance([[1, 1], [1, -1]])
        array([1.05409255, 3.16227766])
        """
        model = cls(shrinkage=shrinkage)
        model.covariance_ = shrink(as_covariance(covariance, "the covariance"), shrinkage)
        names = as_table(covariance, "the covariance")[1] or row_names(covariance)
        return model._adopt(whitening(model.covariance_, "the covariance", REMEDY), mean, names)

    @classmethod
    @standard_floats
    def from_transform(cls, components: Any, mean: Any = None) -> Self:
        """A model that measures Euclidean distance between the rows of `X @ components.T`.

        `components` may have fewer rows than columns, as scikit-learn's `components_` often has, so the
        model has no `covariance_`. The `mean` defaults to the origin.

        >>> import fastdist as fd
        >>> fd.pdist([[0, 0], [1, 5]], fd.Mahalanobis.from_transform([[2, 0]]))
        array([2.])
        """
        matrix, names = as_table(components, "components")
        matrix = matrix.astype(np.float64, order="C")
        if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
            raise ValueError("components must be a matrix of finite numbers, one row for each output column")
        return cls()._adopt(matrix, mean, names)

    @standard_floats
    def transform(self, X: Any) -> Any:
        """Centre and whiten the rows X, so that Euclidean distance between them is the model's distance.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).transform([[8]])
        array([[3.]])
        """
        whitened = projected(finite(self._fitted_rows(X)), self.mean_, self.components_, 0)
        return in_container(whitened, self._container, self.get_feature_names_out, X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` on X and any labels `y`, then `transform` X.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit_transform([[0], [2], [4]]).ravel()
        array([-1.,  0.,  1.])
        """
        return self.fit(X, y).transform(X)

    @standard_floats
    def distance(self, X: Any) -> Floats:
        """The distance of each row of X to the mean. scikit-learn's `mahalanobis` method gives the square of this.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).distance([[-4]])
        array([3.])
        """
        return projected_lengths(self._fitted_rows(X), self.mean_, self.components_)

    @standard_floats
    def outliers(self, X: Any, quantile: float = 0.975) -> Mask:
        """Which rows of X lie further out than the share `quantile` of normally distributed rows would.

        For a model fitted with labels, an outlier is that far from the mean of every class.

        >>> import fastdist as fd
        >>> fd.Mahalanobis.from_covariance([[1, 0.8], [0.8, 1]]).outliers([[1, 1], [1, -1]])
        array([False,  True])
        """
        if not 0 < quantile < 1:
            raise bad_value(Argument("quantile"), f" must lie between 0 and 1, such as 0.975, not {quantile!r}")
        X = finite(self._fitted_rows(X))
        cut = math.sqrt(chi_square_quantile(quantile, min(self.components_.shape)))
        outside = np.ones(len(X), dtype=bool)
        for centre in self._centres:
            outside &= projected_lengths(X, centre, self.components_) > cut
        return outside

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or by "default" an array.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().set_output(transform="pandas").fit_transform([[0], [2], [4]]).columns.tolist()
        ['mahalanobis0']
        """
        self._container = transform or self._container
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` makes. `input_features`, if given, are those that it takes.

        >>> import fastdist as fd
        >>> fd.Mahalanobis.from_covariance([1, 1]).get_feature_names_out().tolist()
        ['mahalanobis0', 'mahalanobis1']
        """
        self._check_fitted()
        if input_features is not None:
            names = tuple(input_features) if hasattr(self, "feature_names_in_") else None
            self._check_columns(len(input_features), names)
        return np.array([f"mahalanobis{place}" for place in range(len(self.components_))], object)

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments to `params` for the next `fit`."""
        if params:
            self._inherited = None
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        """An unfitted model that still serves as this one's metric. scikit-learn clones the parameters of an
        estimator too, and nothing would fit a `metric=` again."""
        clone = type(self)(**self.get_params()).set_output(transform=self._container)
        clone._inherited = self._frozen() if hasattr(self, "components_") else self._inherited
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), transformer_tags=TransformerTags())

    def _as_metric(self, workers: int) -> tuple[str, Params, Callable[[Any], Floats]]:
        return "euclidean", {}, partial(self._frozen()._whitened, workers=workers)

    def _frozen(self) -> "Mahalanobis":
        """A model with the same distances, which no later change to this one reaches."""
        if self._inherited is not None:
            return self._inherited
        self._check_fitted()
        return Mahalanobis()._adopt(self.components_.copy(), self.mean_, self._names)

    def _whitened(self, X: Any, workers: int) -> Floats:
        return projected(self._fitted_rows(X), self.mean_, self.components_, workers)

    def _fit_groups(self, X: Array, names: Names, groups: list[Any], name: str) -> Self:
        """Pool the scatter of each group of rows about its own mean."""
        freedom = len(X) - len(groups)
        if freedom < (1 if self.shrinkage else X.shape[1]):
            cause = f"too few rows (n_samples={len(X)}) for {X.shape[1]} columns"
            raise singular(f"{name} is singular: {cause}", *(REMEDY if freedom else ()))
        if self.ddof not in (0, 1):
            raise bad_value(Argument("ddof"), f" must be 0 or 1, not {self.ddof!r}")
        centres, sizes, pooled = [], [], np.zeros((X.shape[1], X.shape[1]))
        for group in groups:
            members = X[group]
            centre, scatter = mean_and_scatter(in_blocks(members), len(members))
            centres.append(centre)
            sizes.append(len(members))
            pooled += scatter
        covariance = shrink(pooled / (len(X) - self.ddof * len(groups)), self.shrinkage)
        self._adopt(whitening(covariance, name, REMEDY), np.divide(sizes, len(X)) @ np.array(centres), names)
        self.covariance_, self._centres = covariance, centres
        return self

    def _adopt(self, components: Floats, mean: Any, names: Names) -> Self:
        columns = components.shape[1]
        check_names(row_names(mean), names)
        self.mean_ = np.zeros(columns) if mean is None else as_mean(mean, columns, "mean")
        self.components_, self._centres, self._inherited = components, [self.mean_], None
        self._keep_columns(columns, names)
        return self


class MahalanobisClassifier(Estimator):
    """Assigns a row to the nearest class, measuring each class by its own covariance.

    `shrinkage` and `ddof` are as in `Mahalanobis`. Fitting sets `classes_` and, for each, a model in `models_`.

    >>> import fastdist as fd
    >>> classifier = fd.MahalanobisClassifier().fit([[-0.2], [0.2], [3], [7]], ["tight"] * 2 + ["wide"] * 2)
    >>> classifier.predict([[0.1], [2]]).tolist()
    ['tight', 'wide']
    """

    classes_: Array
    models_: list[Mahalanobis]

    @standard_floats
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the mean and covariance of each class of the rows X, whose labels are `y`.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).classes_.tolist()
        ['a', 'b']
        """
        X, names = training_rows(X)
        classes, groups = classes_of(as_labels(y, len(X)))
        new_model = partial(Mahalanobis, **self.get_params())
        self.models_ = [
            new_model()._fit_groups(X[group], names, [slice(None)], f"the covariance of class {label!r}")
            for label, group in zip(classes.tolist(), groups, strict=True)
        ]
        self.classes_ = classes
        self._keep_columns(X.shape[1], names)
        return self

    @standard_floats
    def distance(self, X: Any) -> Floats:
        """The distance of each row of X to each class, in the order of `classes_`.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).distance([[4]])
        array([[4., 3.]])
        """
        X = self._fitted_rows(X)
        return np.column_stack([model.distance(X) for model in self.models_])

    def predict(self, X: Any) -> Array:
        """The label of the class nearest to each row of X.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).predict([[4]]).tolist()
        ['b']
        """
        X = finite(self._fitted_rows(X))
        nearest = np.empty(len(X), dtype=np.intp)
        for rows in row_blocks(X):
            nearest[rows] = self.distance(X[rows]).argmin(axis=1)
        return self.classes_[nearest]

    def score(self, X: Any, y: Any) -> float:
        """The share of the rows X whose label in `y` is predicted.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).score([[4]], ["a"])
        0.0
        """
        predicted = self.predict(X)
        return float(np.mean(predicted == as_labels(y, len(predicted))))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


def chi_square_quantile(quantile: float, freedom: int) -> float:
    """Invert the distribution by bisection. For whole degrees of freedom its tail is a finite sum."""
    powers = np.arange(freedom / 2 - 1, -0.25, -1)
    log_factorials = np.array([math.lgamma(power + 1) for power in powers])

    def tail(x: float) -> float:
        terms = np.exp(powers * math.log(x / 2) - x / 2 - log_factorials)
        return float(terms.sum()) + (math.erfc(math.sqrt(x / 2)) if freedom % 2 else 0)

    low, high = 0.0, 2.0 * freedom + 200  # The tail beyond is below the last digit of any quantile.
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(middle) > 1 - quantile else (low, middle)
    return high
