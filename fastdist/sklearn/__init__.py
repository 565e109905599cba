"""Exact neighbour graphs for scikit-learn's estimators that take `metric="precomputed"`."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from .._api.matrices import paired
from .._api.search import pairs, topk
from .._base.errors import Argument, bad_value
from .._base.extras import needs
from .._base.types import Array, MetricLike, Params
from .._plan.arguments import compare
from .._rows.float_mode import standard_floats
from .._rows.rows import Rows
from .._stats.estimator import FittedColumns

with needs("sklearn", "fastdist.sklearn"):
    from joblib import effective_n_jobs
    from scipy import sparse
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted

from ._conventions import Convention, row_of
from ._edges import Edges

__all__ = ["NeighborsTransformer"]

Mode = Literal["distance", "connectivity"]


class NeighborsTransformer(FittedColumns, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for `KNeighborsTransformer`, or with `radius` for `RadiusNeighborsTransformer`.

    Given both `n_neighbors` and `radius`, it finds the nearest rows within the radius; given neither, five.
    As in scikit-learn, a fitted row is its own neighbour, so the "distance" mode finds one more than `n_neighbors`.
    `metric` is any of fastdist's, and X may also be `Bits`, `Sets` or, for Levenshtein distances, strings.
    `p` is minkowski's power, and `metric_params` holds any other parameters. The graph holds distances, or if `mode`
    is "connectivity", ones.
    `n_jobs=None` uses all cores. `algorithm` and `leaf_size` have no effect: the search picks its own method.

    >>> from sklearn.cluster import DBSCAN
    >>> from fastdist.sklearn import NeighborsTransformer
    >>> graph = NeighborsTransformer(radius=1.5).fit_transform([[0], [1], [5], [6], [20]])
    >>> DBSCAN(eps=1.5, min_samples=2, metric="precomputed").fit_predict(graph)
    array([ 0,  0,  1,  1, -1])
    """

    def __init__(
        self,
        *,
        mode: Mode = "distance",
        n_neighbors: int | None = None,
        radius: float | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: Params | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode, self.n_neighbors, self.radius = mode, n_neighbors, radius
        self.algorithm, self.leaf_size = algorithm, leaf_size
        self.metric, self.p, self.metric_params, self.n_jobs = metric, p, metric_params, n_jobs

    @standard_floats
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keeps the rows X, which neighbours are taken from. `y` is ignored.

        >>> NeighborsTransformer(n_neighbors=1).fit([[0], [5]]).n_samples_fit_
        2
        """
        _check_arguments(self.mode, self.n_neighbors, self.radius)
        convention = Convention.of(self.metric, self.p, self.metric_params)
        rows, names = convention.admitted(X)
        self._index, self._convention = convention.indexed(rows), convention
        self._fit_X = rows._joined([]) if isinstance(rows, Rows) else rows.copy()
        if not isinstance(rows, Rows):
            self._keep_columns(rows.shape[1], names)
        self.effective_metric_, self.effective_metric_params_ = convention.metric, convention.params
        self.n_samples_fit_ = self._n_features_out = len(self._index)
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix of the neighbours of X among the fitted rows, each row's nearest first.

        >>> NeighborsTransformer(radius=2).fit([[0], [5]]).transform([[4]]).toarray()
        array([[0., 1.]])
        """
        check_is_fitted(self)
        return self._graph(*self._search(X, self._wanted(), self.radius), self.mode)

    @standard_floats
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `fit(X).transform(X)`, from half as many distances. `y` is ignored.

        >>> NeighborsTransformer(n_neighbors=1).fit_transform([[0], [5]]).toarray()
        array([[0., 5.],
               [5., 0.]])
        """
        self.fit(X)
        X, k, n = self._fit_X, self._wanted(), self.n_samples_fit_
        metric, params = self.effective_metric_, self.effective_metric_params_
        arguments = {"metric": metric, "workers": self._workers(), **params}
        comparison = compare(X, None, metric, params, None)
        if not (comparison.has_kernel and comparison.symmetric) or paired(X, X, **arguments).any():
            return self._graph(*self._search_valid(X, k, self.radius), self.mode)
        own = np.arange(n)
        if k is None:
            near = pairs(X, max_distance=self._limit(self.radius), **arguments)
            rows, neighbours = np.concatenate([near.j, own, near.i]), np.concatenate([near.i, own, near.j])
            distances = np.concatenate([near.distance, np.zeros(n), near.distance])
            return self._graph(Edges.of_pairs(rows, neighbours, distances), n, self.mode)
        _check_count(k, n)
        indices, distances = topk(X, k=k, max_distance=self._limit(self.radius), **arguments)
        # A row comes after its earlier copies.
        places = own * k + ((distances == 0) & (indices < own[:, None])).sum(axis=1)
        indices = np.insert(indices, places, own).reshape(n, -1)[:, :k]
        distances = np.insert(distances, places, 0).reshape(n, -1)[:, :k]
        return self._graph(Edges.of_nearest(indices, distances, n), n, self.mode)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and indices of the nearest fitted rows. Without X: of each fitted row's nearest others.

        `n_neighbors` overrides the constructor's. Without `return_distance`, only the indices are returned.

        >>> NeighborsTransformer(n_neighbors=1).fit([[0], [5]]).kneighbors([[4]])
        (array([[1.]]), array([[1]]))
        """
        k = self._nearest(n_neighbors)
        edges, count = self._search(X, k, None)
        if len(edges.rows) < count * k:
            row = np.argmax(np.diff(edges.starts(count)) < k)
            raise ValueError(f"row {row} has fewer than {k} neighbours, because its other distances are NaN")
        indices = edges.neighbours.reshape(count, k)
        return (edges.distances.reshape(count, k), indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: Mode = "connectivity") -> Any:
        """What `kneighbors` finds for X and `n_neighbors`, as a CSR matrix of ones, or of distances by `mode`.

        >>> NeighborsTransformer(n_neighbors=1).fit([[0], [5]]).kneighbors_graph([[4]]).toarray()
        array([[0., 1.]])
        """
        return self._graph(*self._search(X, self._nearest(n_neighbors), None), mode)

    def radius_neighbors(
        self, X: Any = None, radius: float | None = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """The distances and indices of the fitted rows within `radius` of each row of X, as arrays of arrays.

        Without `return_distance`, only the indices. They are sorted, whatever `sort_results` says.

        >>> NeighborsTransformer(radius=2).fit([[0], [5]]).radius_neighbors([[4]], return_distance=False)[0]
        array([1])
        """
        edges, count = self._search(X, None, self._within(radius))
        cuts = edges.starts(count)[1:-1]
        distances, indices = (np.fromiter(np.split(part, cuts), object) for part in (edges.distances, edges.neighbours))
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self, X: Any = None, radius: float | None = None, mode: Mode = "connectivity", sort_results: bool = False
    ) -> Any:
        """What `radius_neighbors` finds for X and `radius`, as a CSR matrix of ones, or of distances by `mode`.

        Each row is sorted, whatever `sort_results` says.

        >>> NeighborsTransformer(radius=2).fit([[0], [5]]).radius_neighbors_graph([[4]]).toarray()
        array([[0., 1.]])
        """
        return self._graph(*self._search(X, None, self._within(radius)), mode)

    def __sklearn_tags__(self) -> Any:
        tags, row = super().__sklearn_tags__(), row_of(self.metric)
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = row is not None and row.takes_missing
        return tags

    def _nearest(self, n_neighbors: int | None) -> int:
        return next(k for k in (n_neighbors, self.n_neighbors, 5) if k is not None)

    def _within(self, radius: float | None) -> float:
        return next(r for r in (radius, self.radius, 1.0) if r is not None)

    def _wanted(self) -> int | None:
        """How many neighbours `transform` finds, or None for all within the radius."""
        if self.n_neighbors is None and self.radius is not None:
            return None
        return self._nearest(None) + (self.mode == "distance")

    def _workers(self) -> int | None:
        return None if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))

    def _limit(self, radius: float | None) -> float | None:
        """scikit-learn takes a radius beyond the metric's range to mean every row."""
        return None if radius is None else min(radius, self._index._contents.template.largest)

    def _queries(self, X: Any) -> Any:
        rows, names = self._convention.admitted(X)
        if not isinstance(rows, Rows) and not isinstance(self._fit_X, Rows):
            self._check_columns(rows.shape[1], names)
        return rows

    @standard_floats
    def _search(self, X: Any, k: int | None, radius: float | None) -> tuple[Edges, int]:
        """The graph and its number of rows. Without X, that of the fitted rows, each without itself."""
        check_is_fitted(self)
        _check_arguments(self.mode, k, radius)
        if X is not None:
            return self._search_valid(self._queries(X), k, radius)
        edges, count = self._search_valid(self._fit_X, k and k + 1, radius)
        edges = edges.where(edges.rows != edges.neighbours)
        if k is not None:
            edges = edges.where(np.arange(len(edges.rows)) - edges.starts(count)[edges.rows] < k)
        return edges, count

    def _search_valid(self, X: Any, k: int | None, radius: float | None) -> tuple[Edges, int]:
        X, limit = self._convention.padded(X, 1), self._limit(radius)
        if k is None:
            near = self._index.pairs(X, max_distance=limit, workers=self._workers())
            return Edges.of_pairs(near.i, near.j, near.distance), near.shape[0]
        _check_count(k, self.n_samples_fit_)
        indices, distances = self._index.topk(X, k=k, max_distance=limit, workers=self._workers())
        return Edges.of_nearest(indices, distances, self.n_samples_fit_), len(indices)

    def _graph(self, edges: Edges, count: int, mode: Mode) -> Any:
        _check_arguments(mode, None, None)
        values: Array = edges.distances if mode == "distance" else np.ones(len(edges.rows))
        # csr_matrix narrows the indices to 32 bits, which parts of scikit-learn need.
        graph = sparse.csr_matrix((values, edges.neighbours, edges.starts(count)), (count, self.n_samples_fit_))
        return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph


def _check_arguments(mode: object, n_neighbors: object, radius: Any) -> None:
    if mode not in ("distance", "connectivity"):
        raise bad_value(Argument("mode"), f" must be 'distance' or 'connectivity', not {mode!r}")
    if n_neighbors is not None and not (isinstance(n_neighbors, Integral) and int(n_neighbors) >= 1):
        raise bad_value(Argument("n_neighbors"), f" must be a whole number from 1 up, not {n_neighbors!r}")
    if radius is not None and not (isinstance(radius, Real) and float(radius) >= 0):
        raise bad_value(Argument("radius"), f" must be a number from 0 up, not {radius!r}")


def _check_count(k: int, fitted: int) -> None:
    if k > fitted:
        raise ValueError(f"{k} neighbours are needed, a row itself included, but only n_samples = {fitted} were fitted")
