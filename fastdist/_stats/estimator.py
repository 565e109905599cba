"""scikit-learn's conventions for an estimator, kept without importing it. Its checks look for some of these phrases."""

import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices, Params
from .._rows.blocks import row_blocks
from .._rows.foreign import Names, as_array, as_table, check_names, without_gaps
from .._rows.sparse_formats import is_sparse
from .._rows.vectors import READABLE, Vectors


class FittedColumns:
    """The columns that a model was fitted on. Rows without names go by position."""

    n_features_in_: int
    feature_names_in_: Array
    _names: Names = None

    def _keep_columns(self, count: int, names: Names) -> None:
        self.n_features_in_, self._names = count, names
        vars(self).pop("feature_names_in_", None)
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _check_columns(self, count: int, names: Names) -> None:
        check_names(names, self._names, fitted=True)
        if count != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {count} features, but {expected}")


class Estimator(FittedColumns):
    """The parameters of both Mahalanobis models, and what pipelines and searches ask of them."""

    def __init__(self, *, shrinkage: float = 0.0, ddof: int = 1) -> None:
        self.shrinkage = shrinkage
        self.ddof = ddof

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shrinkage={self.shrinkage!r}, ddof={self.ddof!r})"

    def get_params(self, deep: bool = True) -> Params:
        """The constructor's arguments, by name. `deep` has no effect."""
        return {"shrinkage": self.shrinkage, "ddof": self.ddof}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments to `params` for the next `fit`."""
        if unknown := params.keys() - self.get_params().keys():
            takes = ": it takes ", Argument("shrinkage"), " and ", Argument("ddof")
            raise bad_value(f"{type(self).__name__} has no parameter {min(unknown)!r}", *takes)
        vars(self).update(params)
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            error = _their_class("NotFittedError", ValueError)
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _fitted_rows(self, X: Any) -> Array:
        self._check_fitted()
        rows, names = real_rows(X)
        self._check_columns(rows.shape[1], names)
        return rows


def real_rows(X: Any) -> tuple[Array, Names]:
    """An array that the kernels read, and the names of its columns."""
    if is_sparse(X):
        raise TypeError("X is sparse, and a model needs dense rows: pass X.toarray()")
    array, names = (X.gathered(), X._names) if isinstance(X, Vectors) else as_table(X, "X")
    if array.ndim != 2:
        raise ValueError(f"X must be 2-D, not of shape {array.shape}. Reshape your data to a row for each point")
    if not array.shape[1]:
        raise ValueError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if array.dtype.kind not in "biufO":
        cause = "Complex data not supported: " * (array.dtype.kind == "c")
        raise ValueError(f"{cause}X must hold real numbers, not {array.dtype}")
    return Vectors.of(array if array.dtype.char in READABLE else array.astype(np.float64), "X").array, names


def training_rows(X: Any) -> tuple[Array, Names]:
    rows, names = real_rows(X)
    if not len(rows):
        raise ValueError("X has no rows")
    return finite(rows), names


def finite(X: Array) -> Array:
    for rows in row_blocks(X):
        if not (sound := np.isfinite(X[rows])).all():
            raise ValueError(f"row {rows.start + np.argwhere(~sound)[0, 0]} of X holds NaN or infinity")
    return X


def as_labels(y: Any, rows: int) -> Array:
    labels = as_array(y, "y")
    if labels.shape == (rows, 1):
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, _their_class("DataConversionWarning", UserWarning), stacklevel=3)
        labels = labels[:, 0]
    if labels.shape != (rows,):
        raise ValueError(f"y should be a 1d array with one label for each of {rows} rows, not of shape {labels.shape}")
    return without_gaps(labels, "y")


def classes_of(labels: Array) -> tuple[Array, list[Indices]]:
    """The sorted distinct labels, and the row numbers of each."""
    classes, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    for label in classes.tolist():
        if isinstance(label, float | np.floating) and not float(label).is_integer():
            raise ValueError(f"y must hold classes, but with values such as {label:g} it is a continuous target")
    return classes, np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes)[:-1])


def in_container(values: Array, container: str | None, names: Callable[[], Array], source: Any) -> Any:
    """What `transform` returns for `source`. Without a `container`, scikit-learn's configuration decides."""
    if container is None and "sklearn" in sys.modules:
        container = sys.modules["sklearn"].get_config()["transform_output"]
    if container == "pandas":
        pd = import_module("pandas")
        index = source.index if isinstance(source, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(values, index, names(), copy=False)
    if container == "polars":
        return import_module("polars").DataFrame(values, names().tolist(), orient="row")
    if container not in (None, "default"):
        raise bad_value(Argument("transform", container), " is unknown: choose 'default', 'pandas' or 'polars'")
    return values


def _their_class(name: str, base: type) -> Any:
    """One of scikit-learn's exceptions. Nobody can catch it before importing it, so until then its base serves."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, base)
