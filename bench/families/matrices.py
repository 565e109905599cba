"""Matrices of the common vector metrics, beside every library that makes them."""

import numpy as np

import fastdist as fd

from .. import vector_peers as peers
from ..cases import Contest, Draw, Peer, Work, case


def _contest(draw: Draw, X: np.ndarray, Y: np.ndarray, metric: str, targets: dict[str, float]) -> Contest:
    (n, d), m = X.shape, len(Y)
    rivals = [peers.scipy(X, Y, metric, targets.get("scipy"), rows=max(int(3e8 / (m * (d + 8))), 1))]
    if metric in ("euclidean", "cosine"):
        rivals.append(peers.sklearn(X, Y, metric, targets.get("sklearn")))
    if metric in peers.NUMKONG:
        rivals.append(peers.numkong(X, Y, metric, draw.threads, targets.get("others")))
    if metric.endswith("euclidean") and X.dtype == np.float32:
        rivals.append(peers.faiss(X, Y, metric, targets.get("others")))
    if "product" in targets:
        rivals.append(peers.bare_product(X, Y, targets["product"]))
    dtype = np.float32 if X.dtype == np.float32 else None
    work = Work(n * m * d * X.itemsize / 8, read=X.nbytes + Y.nbytes, written=n * m * X.itemsize)
    return Contest(lambda: fd.cdist(X, Y, metric, dtype=dtype), rivals, work, peers.matrix_error(X, Y, metric))


@case(metric=["euclidean", "cosine"], d=[16, 128, 768], dtype=["float64"], quick=True)
@case(metric=["euclidean", "cosine"], d=[3], dtype=["float64"])
@case(metric=["euclidean", "cosine"], d=[3, 16, 128, 768], dtype=["float32"])
@case(metric=["sqeuclidean", "cityblock", "chebyshev", "correlation"], d=[3, 16, 128, 768], dtype=["float64"])
def square(draw: Draw, metric: str, d: int, dtype: str) -> Contest:
    X, Y = (draw.rng.random((draw.size(3000), d), dtype) for _ in "XY")
    wide = 10 if fd.info()["isa"] == "avx512" else 5
    targets = {"scipy": {3: 3, 16: 6}.get(d, wide)} if dtype == "float64" else {}
    if metric in ("euclidean", "cosine"):
        targets |= {"sklearn": 2} if d <= 128 else {"product": 1 / 1.15}
    return _contest(draw, X, Y, metric, targets)


@case(metric=["euclidean"], n=[1], m=[1_000_000], d=[128], dtype=["float32"], quick=True)
@case(metric=["euclidean", "cosine"], n=[1], m=[1_000_000], d=[3, 32], dtype=["float64", "float32"])
@case(metric=["euclidean"], n=[1106], m=[422], d=[2], dtype=["float64"], quick=True)
@case(metric=["euclidean"], n=[200_003], m=[1, 7, 50], d=[19], dtype=["float64"])
@case(metric=["euclidean"], n=[13, 257], m=[4099], d=[61], dtype=["float64"])
@case(metric=["euclidean"], n=[101], m=[103], d=[50, 20_011], dtype=["float64"])
def lopsided(draw: Draw, metric: str, n: int, m: int, d: int, dtype: str) -> Contest:
    X, Y = (draw.rng.random((draw.size(rows), d), dtype) for rows in (n, m))
    return _contest(draw, X, Y, metric, {"scipy": 1, "sklearn": 1, "others": 1})


@case(layout=["Fortran order", "every other column", "far from the origin", "tight clusters"])
def awkward(draw: Draw, layout: str) -> Contest:
    X = draw.rng.random((draw.size(4000), 200))
    if layout == "Fortran order":
        X = np.asfortranarray(X)
    elif layout == "every other column":
        X = X[:, ::2]
    else:
        X = X + 100 if layout == "far from the origin" else X[draw.rng.integers(0, 10, len(X))] + 1e-2 * X
    return _contest(draw, X[: len(X) // 2], X[len(X) // 2 :], "euclidean", {})


@case(name=["digits", "cancer", "minilm"])
def real(draw: Draw, name: str) -> Contest:
    file, metric = ("embeddings.npz", "cosine") if name == "minilm" else ("tabular.npz", "euclidean")
    X = np.load(draw.data(file))[name][: draw.size(6000)].astype(np.float32 if name == "minilm" else float)
    return _contest(draw, X[::2].copy(), X[1::2].copy(), metric, {})


@case(d=[3, 128], quick=True)
def pdist(draw: Draw, d: int) -> Contest:
    X = draw.rng.random((draw.size(3000), d))

    def scipy():
        from scipy.spatial.distance import pdist

        return lambda: pdist(X)

    rivals = [Peer("SciPy", scipy, np.allclose), Peer("our cdist(X, X)", lambda: lambda: fd.cdist(X, X), None, 1 / 0.6)]
    pairs = len(X) ** 2 / 2
    return Contest(lambda: fd.pdist(X), rivals, Work(pairs * d, written=8 * pairs), most_bytes=8 * pairs + 16e6)


@case(d=[3, 128])
def paired(draw: Draw, d: int) -> Contest:
    X, Y = draw.rng.random((2, draw.size(200_000), d))

    def numpy():
        gaps = X - Y
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))

    def numkong():
        import numkong

        return lambda: numkong.euclidean(X, Y)

    rivals = [Peer("NumPy", lambda: numpy, np.allclose), Peer("NumKong", numkong, np.allclose)]
    return Contest(lambda: fd.paired(X, Y), rivals, Work(read=2 * X.nbytes))
