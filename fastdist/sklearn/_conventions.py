"""Where scikit-learn means something else by a metric than SciPy does."""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._api.index import Index
from .._base.geometry import Angle
from .._base.metrics import VECTORS, Metric
from .._base.types import Params
from .._rows.foreign import Names, as_array, check_names, row_names
from .._rows.inputs import as_rows
from .._rows.rows import Rows
from .._rows.vectors import Vectors
from .._stats.covariance import as_covariance, whitening
from .._stats.mahalanobis import Mahalanobis

SPELLINGS = {"p": "minkowski", "infinity": "chebyshev", "sokalmichener": "rogerstanimoto"}
POWERS = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}  # these names also serve sparse rows


class Convention(NamedTuple):
    """A metric as scikit-learn means it, in our terms."""

    metric: Any
    params: Params
    row: Metric = Metric("a function, a model, or no metric of vectors")
    missing_values: float = math.nan
    named: tuple[Names, ...] = ()  # the columns that the parameters are for

    @classmethod
    def of(cls, metric: Any, p: float | None, params: Params | None) -> Self:
        params, row = params or {}, row_of(metric)
        if row is None:
            return cls(metric._frozen() if isinstance(metric, Mahalanobis) else metric, copy.deepcopy(params))
        named = tuple(map(row_names, params.values()))
        params = {
            key: copy.deepcopy(as_array(value, key) if getattr(value, "ndim", 0) else value)
            for key, value in params.items()
        }
        if "p" in row.parameters and params.setdefault("p", p) in POWERS:
            row = VECTORS[POWERS[params.pop("p")]]
        if row.statistic == "VI" and (covariance := params.pop("V", None)) is not None and params.get("VI") is None:
            root = whitening(as_covariance(covariance, "V"), "V")
            params["VI"] = root.T @ root
        missing_values = params.pop("missing_values", math.nan) if row.takes_missing else math.nan
        return cls(row.name, params, row, missing_values, named)

    def admitted(self, X: Any) -> tuple[Any, Names]:
        """Bits, sets and strings as `Rows`, or else a dense or CSR array; and the names of the columns."""
        names = None
        if not (sparse.issparse(X) or (type(X) is np.ndarray and X.dtype.kind == "f")):  # these are theirs to check
            rows = as_rows(X, "X", (self.metric,))
            if not isinstance(rows, Vectors):
                return rows, None
            X, names = rows.gathered(), rows._names
        X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan" if self.row.takes_missing else True)
        for expected in self.named:
            check_names(names, expected)
        if isinstance(self.metric, Mahalanobis):
            self.metric._check_columns(X.shape[1], names)
        if self.row.reads in ("truths", "memberships"):
            X = X.astype(bool, copy=False)
        if not math.isnan(self.missing_values):
            X = np.where(self.missing_values == X, np.nan, X)
        return X, names

    def indexed(self, X: Any) -> Index:
        params = self.params
        if self._pads and params.get("w") is not None:
            params = {**params, "w": np.append(params["w"], [1, 1])}
        return Index(self.padded(X, 0), self.metric, **params)

    def padded(self, X: Any, side: int) -> Any:
        """In scikit-learn a row of zeros is at cosine distance 1 from every row, where ours is NaN. A one in a
        further column, which differs between the fitted rows and the queries, puts it there."""
        if not self._pads or isinstance(X, Rows):
            return X
        marks = np.zeros((X.shape[0], 2), X.dtype)
        marks[:, side] = np.ravel((X != 0).sum(axis=1)) == 0
        return sparse.hstack([X, sparse.csr_array(marks)], "csr") if sparse.issparse(X) else np.hstack([X, marks])

    @property
    def _pads(self) -> bool:
        return isinstance(self.row.geometry, Angle) and not self.row.geometry.centred


def row_of(metric: Any) -> Metric | None:
    return VECTORS.get(SPELLINGS.get(metric, metric.lower())) if isinstance(metric, str) else None
