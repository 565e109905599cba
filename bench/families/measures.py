"""The measures that SciPy lacks, beside the best NumPy formula or scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd
from tests.examples import rows_for

from .. import vector_peers as peers
from ..cases import Contest, Draw, Peer, Work, case, close


def _shares(X: np.ndarray) -> np.ndarray:
    return X / X.sum(1, keepdims=True)


def _kl(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    P = _shares(X)
    D = P @ np.log(_shares(Y)).T
    return np.subtract(np.einsum("ij,ij->i", P, np.log(P))[:, None], D, out=D)


def _coefficients(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return np.sqrt(_shares(X)) @ np.sqrt(_shares(Y)).T


def _hellinger(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    D = _coefficients(X, Y)
    return np.sqrt(np.subtract(1, D, out=D), out=D)


def _bhattacharyya(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    D = _coefficients(X, Y)
    return np.negative(np.log(D, out=D), out=D)


def _tanimoto(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    D = X @ Y.T
    union = np.einsum("ij,ij->i", X, X)[:, None] - D
    union += np.einsum("ij,ij->i", Y, Y)
    return np.subtract(1, np.divide(D, union, out=D), out=D)


FORMULAS = {"kl": _kl, "hellinger": _hellinger, "bhattacharyya": _bhattacharyya, "tanimoto": _tanimoto}


@case(metric=[*FORMULAS, "haversine", "nan_euclidean"], quick=True)
def matrix(draw: Draw, metric: str) -> Contest:
    X, Y = (rows_for(metric, draw.rng, draw.size(2000), 128) for _ in "XY")
    if metric in FORMULAS:
        peer = Peer("NumPy", lambda: lambda: FORMULAS[metric](X, Y), close(1e-9), 1)
    else:
        peer = peers.sklearn(X, Y, metric, 3)
    work = Work(len(X) * Y.size, written=8 * len(X) * len(Y))
    return Contest(lambda: fd.cdist(X, Y, metric), [peer], work, peers.matrix_error(X, Y, metric))


@case(quick=True)
def cosine_similarity(draw: Draw) -> Contest:
    X, Y = (draw.rng.standard_normal((draw.size(2000), 128)) for _ in "XY")

    def sklearn() -> Callable[[], Any]:
        from sklearn.metrics.pairwise import cosine_similarity

        return lambda: cosine_similarity(X, Y)

    work = Work(len(X) * Y.size, written=8 * len(X) * len(Y))
    return Contest(lambda: fd.similarity(X, Y), [Peer("scikit-learn", sklearn, close(1e-9))], work)


@case(values=["ratings", "measurements"])
def nan_correlation(draw: Draw, values: str) -> Contest:
    shape = draw.size(1000), 500
    X = draw.rng.integers(1, 6, shape) if values == "ratings" else draw.rng.standard_normal(shape)
    X = np.where(draw.rng.random(shape) < 0.7, np.nan, X)

    def pandas() -> Callable[[], Any]:
        import pandas as pd

        frame = pd.DataFrame(X.T)
        return lambda: frame.corr(min_periods=5)

    peer = Peer("pandas", pandas, close(1e-12))
    return Contest(lambda: fd.similarity(X, metric="nan_correlation", min_overlap=5), [peer])


@case(quick=True)
def mahalanobis_to_the_mean(draw: Draw) -> Contest:
    X = draw.rng.standard_normal((draw.size(1_000_000), 32)) @ draw.rng.standard_normal((32, 32))
    model = fd.Mahalanobis().fit(X)

    def sklearn() -> Callable[[], Any]:
        from sklearn.covariance import EmpiricalCovariance

        fitted = EmpiricalCovariance().fit(X)
        return lambda: fitted.mahalanobis(X)

    def agrees(ours: Any, squares: Any) -> bool:
        return np.allclose(ours**2, squares, rtol=2 / len(X))  # the covariances may differ in ddof

    work = Work(len(X) * 32 * 32, read=X.nbytes)
    return Contest(lambda: model.distance(X), [Peer("scikit-learn", sklearn, agrees, 3)], work)
