"""Peers that compute a matrix of distances between vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tests import oracle

from .cases import Peer, close

SKLEARN = {"euclidean": "euclidean", "cosine": "cosine", "cityblock": "manhattan"}
NUMKONG = {"euclidean": "euclidean", "sqeuclidean": "sqeuclidean", "cosine": "angular"}


def tolerance(X: Any) -> float:
    """Loose, for the peers' sake: those that expand the square lose half the digits."""
    return 1e-6 if X.dtype == np.float64 else 2e-3


def scipy(X: Any, Y: Any, metric: str, target: float | None = None, rows: int | None = None, **params: Any) -> Peer:
    """On the first `rows` of X."""

    def prepare() -> Callable[[], Any]:
        from scipy.spatial.distance import cdist

        part = X[:rows]
        return lambda: cdist(part, Y, metric, **params)

    return Peer("SciPy", prepare, close(tolerance(X)), target, len(X[:rows]) / len(X))


def sklearn(X: Any, Y: Any, metric: str, target: float | None = None) -> Peer:
    def prepare() -> Callable[[], Any]:
        from sklearn import config_context
        from sklearn.metrics import pairwise

        function = getattr(pairwise, f"{SKLEARN.get(metric, metric)}_distances")

        def run() -> Any:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                return function(X, Y)

        return run

    return Peer("scikit-learn", prepare, close(tolerance(X)), target)


def numkong(X: Any, Y: Any, metric: str, threads: int, target: float | None = None) -> Peer:
    def prepare() -> Callable[[], Any]:
        import numkong

        x, y = np.ascontiguousarray(X), np.ascontiguousarray(Y)
        return lambda: numkong.cdist(x, y, NUMKONG[metric], threads=threads, out_dtype=X.dtype.name)

    return Peer("NumKong", prepare, close(tolerance(X)), target)


def faiss(X: Any, Y: Any, metric: str, target: float | None = None) -> Peer:
    """For float32 and the two Euclidean metrics."""

    def prepare() -> Callable[[], Any]:
        import faiss

        def run() -> Any:
            squares = faiss.pairwise_distances(X, Y)
            return np.sqrt(np.maximum(squares, 0, out=squares), out=squares) if metric == "euclidean" else squares

        return run

    return Peer("Faiss", prepare, close(tolerance(X)), target)


def bare_product(X: Any, Y: Any, target: float | None = None) -> Peer:
    return Peer("X @ Y.T", lambda: lambda: X @ Y.T, None, target)


def matrix_error(X: Any, Y: Any, metric: str, **params: Any) -> Callable[[Any], float]:
    """The largest error in a corner of the matrix: absolute for an angle, and otherwise relative."""

    def error(D: Any) -> float:
        exact = oracle.cdist(X[:8], Y[:64], metric, **params)
        scale = 1 if metric in ("cosine", "correlation") else np.where(exact == 0, 1, exact)
        return np.nanmax(np.abs(D[:8, :64] - exact) / scale)

    return error
