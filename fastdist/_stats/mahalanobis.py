"""Mahalanobis models, with scikit-learn's estimator interface and no need of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.types import Floats
from .._native.engine.threads import threads_for
from .._plan.comparison import inner
from .._rows.blocks import in_blocks, mean_and_scatter, row_blocks
from .covariance import as_covariance, as_mean, shrink, whitening

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

REMEDY = "; pass shrinkage=, such as shrinkage=0.1"


class _Estimator:
    """The parameters of both models, and what scikit-learn's pipelines and searches ask of them."""

    n_features_in_: int

    def __init__(self, *, shrinkage: float = 0.0, ddof: int = 1) -> None:
        self.shrinkage = shrinkage
        self.ddof = ddof

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shrinkage={self.shrinkage!r}, ddof={self.ddof!r})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {"shrinkage": self.shrinkage, "ddof": self.ddof}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments for the next `fit`."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def _fitted_rows(self, X: ArrayLike) -> NDArray[Any]:
        if not hasattr(self, "n_features_in_"):
            raise ValueError(f"this {type(self).__name__} is not fitted yet; call fit first")
        X = _as_rows(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} columns, but the model has {self.n_features_in_}")
        return X


class Mahalanobis(_Estimator):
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

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the covariance of the rows or, given labels `y`, the covariance within their classes.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).covariance_
        array([[4.]])
        """
        X = _training_rows(X)
        if y is None:
            return self._fit_groups(X, [slice(None)], "the covariance")
        return self._fit_groups(X, _classes(y, len(X))[1], "the within-class covariance")

    @classmethod
    def from_covariance(cls, covariance: ArrayLike, mean: ArrayLike | None = None, *, shrinkage: float = 0.0) -> Self:
        """A model with a given covariance, such as `MinCovDet`'s. The mean is the origin unless given.

        >>> import fastdist as fd
        >>> fd.Mahalanobis.from_covariance([[1, 0.8], [0.8, 1]]).distance([[1, 1], [1, -1]])
        array([1.05409255, 3.16227766])
        """
        model = cls(shrinkage=shrinkage)
        model.covariance_ = shrink(as_covariance(covariance, "the covariance"), shrinkage)
        return model._adopt(whitening(model.covariance_, "the covariance", REMEDY), mean)

    @classmethod
    def from_transform(cls, components: ArrayLike, mean: ArrayLike | None = None) -> Self:
        """A model that measures Euclidean distance between the rows of `X @ components.T`.

        `components` may have fewer rows than columns, as scikit-learn's `components_` often has, so the
        model has no `covariance_`.

        >>> import fastdist as fd
        >>> fd.pdist([[0, 0], [1, 5]], fd.Mahalanobis.from_transform([[2, 0]]))
        array([2.])
        """
        components = np.array(components, dtype=np.float64)
        if components.ndim != 2 or not components.size or not np.isfinite(components).all():
            raise ValueError("components must be a matrix of finite numbers, one row for each output column")
        return cls()._adopt(components, mean)

    def transform(self, X: ArrayLike) -> Floats:
        """Centre and whiten the rows, so that Euclidean distance between them is the model's distance.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).transform([[8]])
        array([[3.]])
        """
        return self._transformed(X, 0)

    def _transformed(self, X: ArrayLike, workers: int) -> Floats:
        X = self._fitted_rows(X)
        return self._from_whitened(X, self.mean_, np.asarray, np.empty((len(X), len(self.components_))), workers)

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """`fit`, then `transform` the same rows.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit_transform([[0], [2], [4]]).ravel()
        array([-1.,  0.,  1.])
        """
        return self.fit(X, y).transform(X)

    def distance(self, X: ArrayLike) -> Floats:
        """Each row's distance to the mean. scikit-learn's `mahalanobis` method gives the square of this.

        >>> import fastdist as fd
        >>> fd.Mahalanobis().fit([[0], [2], [4]]).distance([[-4]])
        array([3.])
        """
        return self._distance_to(self._fitted_rows(X), self.mean_)

    def outliers(self, X: ArrayLike, quantile: float = 0.975) -> NDArray[np.bool_]:
        """Which rows lie further out than the share `quantile` of normally distributed rows would.

        For a model fitted with labels, an outlier is that far from the mean of every class.

        >>> import fastdist as fd
        >>> fd.Mahalanobis.from_covariance([[1, 0.8], [0.8, 1]]).outliers([[1, 1], [1, -1]])
        array([False,  True])
        """
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must lie between 0 and 1, such as 0.975, not {quantile!r}")
        X = _finite(self._fitted_rows(X))
        cut = math.sqrt(chi_square_quantile(quantile, min(self.components_.shape)))
        outside = np.ones(len(X), dtype=bool)
        for centre in self._centres:
            outside &= self._distance_to(X, centre) > cut
        return outside

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), transformer_tags=TransformerTags())

    def _as_metric(self, workers: int) -> tuple[str, dict[str, Any], Callable[[ArrayLike], Floats]]:
        return "euclidean", {}, partial(self._transformed, workers=workers)

    def _fit_groups(self, X: NDArray[Any], groups: list[Any], name: str) -> Self:
        """Pool the scatter of each group of rows about its own mean."""
        freedom = len(X) - len(groups)
        if freedom < (1 if self.shrinkage else X.shape[1]):
            cause = f"too few rows ({len(X)}) for {X.shape[1]} columns"
            raise np.linalg.LinAlgError(f"{name} is singular: {cause}{REMEDY if freedom else ''}")
        if self.ddof not in (0, 1):
            raise ValueError(f"ddof must be 0 or 1, not {self.ddof!r}")
        centres, sizes, pooled = [], [], np.zeros((X.shape[1], X.shape[1]))
        for group in groups:
            members = X[group]
            centre, scatter = mean_and_scatter(in_blocks(members), len(members))
            centres.append(centre)
            sizes.append(len(members))
            pooled += scatter
        covariance = shrink(pooled / (len(X) - self.ddof * len(groups)), self.shrinkage)
        self._adopt(whitening(covariance, name, REMEDY), np.divide(sizes, len(X)) @ np.array(centres))
        self.covariance_, self._centres = covariance, centres
        return self

    def _adopt(self, components: Floats, mean: ArrayLike | None) -> Self:
        columns = components.shape[1]
        self.mean_ = np.zeros(columns) if mean is None else as_mean(mean, columns, "mean")
        self.components_, self.n_features_in_, self._centres = components, columns, [self.mean_]
        return self

    def _from_whitened(
        self, X: NDArray[Any], centre: Floats, finish: Callable[[Floats], Floats], out: Floats, workers: int
    ) -> Floats:
        """Fills `out` a block of rows at a time. A thread takes a block through all steps, while it is in cache."""
        blocks = row_blocks(X)
        threads = min(threads_for(X.size, workers), len(blocks))

        def fill(rows: slice) -> None:
            # BLAS rounds a row differently at the edge of a matrix, which would part equal rows.
            centred = np.subtract(X[rows], centre, dtype=np.float64)
            out[rows] = finish(inner(centred, self.components_, 1 if threads > 1 else workers))

        if threads > 1:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(fill, blocks))
        else:
            list(map(fill, blocks))
        return out

    def _distance_to(self, X: NDArray[Any], centre: Floats) -> Floats:
        return self._from_whitened(X, centre, _lengths, np.empty(len(X)), 0)


class MahalanobisClassifier(_Estimator):
    """Assigns a row to the nearest class, measuring each class by its own covariance.

    The parameters are those of `Mahalanobis`. Fitting sets `classes_` and, for each, a model in `models_`.

    >>> import fastdist as fd
    >>> classifier = fd.MahalanobisClassifier().fit([[-0.2], [0.2], [3], [7]], ["tight"] * 2 + ["wide"] * 2)
    >>> classifier.predict([[0.1], [2]]).tolist()
    ['tight', 'wide']
    """

    classes_: NDArray[Any]
    models_: list[Mahalanobis]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the mean and covariance of each class.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).classes_.tolist()
        ['a', 'b']
        """
        X = _training_rows(X)
        classes, groups = _classes(y, len(X))
        self.models_ = [
            Mahalanobis(**self.get_params())._fit_groups(X[group], [slice(None)], f"the covariance of class {label!r}")
            for label, group in zip(classes.tolist(), groups, strict=True)
        ]
        self.classes_, self.n_features_in_ = classes, X.shape[1]
        return self

    def distance(self, X: ArrayLike) -> Floats:
        """Each row's distance to each class, in the order of `classes_`.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).distance([[4]])
        array([[4., 3.]])
        """
        X = self._fitted_rows(X)
        return np.column_stack([model.distance(X) for model in self.models_])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of each row's nearest class.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).predict([[4]]).tolist()
        ['b']
        """
        X = _finite(self._fitted_rows(X))
        nearest = np.empty(len(X), dtype=np.intp)
        for rows in row_blocks(X):
            nearest[rows] = self.distance(X[rows]).argmin(axis=1)
        return self.classes_[nearest]

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of rows whose label is predicted.

        >>> import fastdist as fd
        >>> fd.MahalanobisClassifier().fit([[-1], [0], [1], [8], [10], [12]], list("aaabbb")).score([[4]], ["a"])
        0.0
        """
        predicted = self.predict(X)
        return float(np.mean(predicted == _as_labels(y, len(predicted))))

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


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _as_rows(X: ArrayLike) -> NDArray[Any]:
    rows = np.asarray(X)
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(f"X must be a dense 2-D array with a row for each point, not of shape {rows.shape}")
    if rows.dtype == object:
        return rows.astype(np.float64)
    if rows.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {rows.dtype}")
    return rows


def _finite(X: NDArray[Any]) -> NDArray[Any]:
    for rows in row_blocks(X):
        finite = np.isfinite(X[rows])
        if not finite.all():
            raise ValueError(f"row {rows.start + np.argwhere(~finite)[0, 0]} of X holds NaN or infinity")
    return X


def _training_rows(X: ArrayLike) -> NDArray[Any]:
    X = _finite(_as_rows(X))
    if not len(X):
        raise ValueError("X has no rows")
    return X


def _as_labels(y: ArrayLike, rows: int) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape != (rows,):
        raise ValueError(f"y must have one label for each of {rows} rows, not shape {labels.shape}")
    if (missing := labels != labels).any():
        raise ValueError(f"the label of row {missing.argmax()} is NaN")
    return labels


def _classes(y: ArrayLike, rows: int) -> tuple[NDArray[Any], list[NDArray[np.intp]]]:
    """The sorted distinct labels, and the row numbers of each."""
    classes, numbers, sizes = np.unique(_as_labels(y, rows), return_inverse=True, return_counts=True)
    return classes, np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes)[:-1])
