"""Searches among wide rows, beside NumPy's matrix product, scikit-learn and Faiss."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from .. import vector_peers
from ..cases import Contest, Draw, Peer, Work, case, close, our_scan

SLOW_PEER_ROWS = 1024  # a whole number of scikit-learn's chunks for each thread
NEAR = 0.9  # the cosine at which embeddings count as near copies


def _rows(draw: Draw, source: str | int, count: int) -> np.ndarray:
    """Unit rows: random ones of that many columns, or real ones, of which blends make up any shortfall."""
    if isinstance(source, int):
        X = draw.rng.standard_normal((count, source), np.float32)
    else:
        real = draw.rng.permutation(np.load(draw.data("embeddings.npz"))["minilm"].astype(np.float32))
        X = np.resize(real, (count, real.shape[1]))
        for row in X[len(real) :]:
            row += real[draw.rng.integers(len(real))] * draw.rng.uniform(0.3, 1)
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X


def _realistic(draw: Draw, count: int) -> np.ndarray:
    """Unit rows with the structure of real ones: 0.75 of a real row, and 0.66 of noise with the real covariance.
    A tenth are near copies of others."""
    real = np.load(draw.data("embeddings.npz"))["minilm"].astype(np.float32)
    variances, directions = np.linalg.eigh(np.cov(real.T))
    root = (0.66 * directions * np.sqrt(variances.clip(0))).T.astype(np.float32)
    X = np.empty((count, real.shape[1]), np.float32)
    for part in np.array_split(X, 50):
        part[:] = 0.75 * draw.rng.choice(real, len(part)) + draw.rng.standard_normal(part.shape, np.float32) @ root
    copies, originals = draw.rng.permutation(count)[: count // 10 * 2].reshape(2, -1)
    X[copies] = _near_copies(draw, X[originals], X[copies])
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X


def _near_copies(draw: Draw, originals: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of unit length, at cosines from 1 down to a little below NEAR."""
    copies = originals + draw.rng.uniform(0, 0.55, (len(others), 1)).astype(np.float32) * others
    return copies / np.linalg.norm(copies, axis=1, keepdims=True)


def _queries_and_rows(draw: Draw, d: str | int) -> tuple[np.ndarray, np.ndarray]:
    n = draw.size(3000)
    X = _rows(draw, d, n + draw.size(30_000, 600))
    return X[:n], X[n:]


def _same_distances(ours: Any, theirs: Any) -> bool:
    return close(2e-3)(ours[1], theirs)


def _same_count(ours: Any, theirs: Any) -> bool:
    """In single precision a few pairs fall on the other side of the threshold."""
    rows, count = theirs
    return count > 0 and abs(np.count_nonzero(ours.i < rows) - count) <= 2 + count / 1000


def _product(X: np.ndarray, Y: np.ndarray, target: float | None) -> Peer:
    def prepare() -> Callable[[], Any]:
        out = np.empty((len(X), len(Y)), np.float32)
        out.fill(0)
        return lambda: np.matmul(X, Y.T, out=out)

    amx = "amx" in fd.info()["isa_usable"]
    return Peer("X @ Y.T", prepare, None, target and (5 if amx else target))


def _sklearn(X: np.ndarray, Y: np.ndarray, use: Callable[[Any, Any], Any], agrees: Any, target: float | None) -> Peer:
    """Its quick reduction is Euclidean, which on unit rows serves the cosine too."""

    def prepare() -> Callable[[], Any]:
        from sklearn import config_context
        from sklearn.neighbors import NearestNeighbors

        def run() -> Any:
            with config_context(assume_finite=True):
                return use(NearestNeighbors(algorithm="brute").fit(Y), X[:SLOW_PEER_ROWS])

        return run

    return Peer("scikit-learn", prepare, agrees, target, len(X[:SLOW_PEER_ROWS]) / len(X))


def _faiss(Y: np.ndarray, metric: str, use: Callable[[Any], Any], agrees: Any, target: float | None) -> Peer:
    def prepare() -> Callable[[], Any]:
        import faiss

        index = (faiss.IndexFlatL2 if metric == "euclidean" else faiss.IndexFlatIP)(Y.shape[1])
        index.add(Y)
        return lambda: use(index)

    return Peer("Faiss flat", prepare, agrees, target)


def _faiss_topk(X: np.ndarray, Y: np.ndarray, metric: str, k: int, target: float | None) -> Peer:
    def search(index: Any) -> np.ndarray:
        scores = index.search(X, k)[0]
        return np.sqrt(np.maximum(scores, 0)) if metric == "euclidean" else (metric == "cosine") - scores

    return _faiss(Y, metric, search, _same_distances, target)


@case(d=[384, "real"], metric=["cosine"], k=[10], quick=True)
@case(d=[768], metric=["cosine"], k=[10])
@case(d=[32, 100, 128, 384, 768, 1536], metric=["euclidean"], k=[10])
@case(d=[128, 768, "real"], metric=["cosine"], k=[1, 100])
def topk(draw: Draw, d: str | int, metric: str, k: int) -> Contest:
    X, Y = _queries_and_rows(draw, d)

    def neighbours(model: Any, queries: np.ndarray) -> np.ndarray:
        distances = model.kneighbors(queries, k)[0]
        return distances**2 / 2 if metric == "cosine" else distances

    product, others = (2, 4) if k == 10 and d in (384, 768, "real") else (None, None)
    peers = [_sklearn(X, Y, neighbours, _same_distances, others), _faiss_topk(X, Y, metric, k, others)]
    return Contest(lambda: fd.topk(X, Y, k=k, metric=metric), [_product(X, Y, product), *peers])


@case(lengths=["alike"], quick=True)
@case(lengths=["unequal"])
def inner_product_topk(draw: Draw, lengths: str) -> Contest:
    X, Y = (_rows(draw, 384, draw.size(count, 600)) for count in (2000, 40_000))
    for rows in X, Y:
        rows *= draw.rng.lognormal(0, 0.1 if lengths == "alike" else 2, (len(rows), 1)).astype(np.float32)
    return Contest(lambda: fd.topk(X, Y, k=10, metric="inner_product"), [_faiss_topk(X, Y, "inner_product", 10, 3)])


@case(d=["real"], least=[0.8], quick=True)
@case(d=[384, 768], least=[0.17, 0.9])
def pairs(draw: Draw, d: str | int, least: float) -> Contest:
    """Random rows reach a similarity of 0.17 now and then, so no share of their columns can rule them out. A tenth
    of the queries are near copies."""
    X, Y = _queries_and_rows(draw, d)
    X[::10] = _near_copies(draw, Y[: len(X) : 10], X[::10])

    def by_sklearn(model: Any, queries: np.ndarray) -> tuple[int, int]:
        return len(queries), sum(map(len, model.radius_neighbors(queries, (2 - 2 * least) ** 0.5)[1]))

    def by_faiss(index: Any) -> tuple[int, int]:
        return len(X), len(index.range_search(X, least)[2])

    peers = [
        _product(X, Y, 2),
        _sklearn(X, Y, by_sklearn, _same_count, 4),
        _faiss(Y, "cosine", by_faiss, _same_count, 4),
    ]
    return Contest(lambda: fd.pairs(X, Y, metric="cosine", min_similarity=least), peers)


def _later_rows(index: Any, queries: np.ndarray, radius: float) -> tuple[int, int]:
    """How many queries there are, which are the index's first rows, and how many pairs they have with later rows."""
    starts, _, found = index.range_search(queries, radius)
    return len(queries), np.count_nonzero(found > np.arange(len(queries)).repeat(np.diff(starts.astype(int))))


def _ivf(X: np.ndarray, queries: np.ndarray, target: float | None) -> Peer:
    """It is built untimed, and probes the fewest lists that find over nine pairs in ten."""

    def prepare() -> Callable[[], Any]:
        import faiss

        index = faiss.index_factory(X.shape[1], f"IVF{round(len(X) ** 0.5)},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
        index.train(X)
        index.add(X)
        exact = fd.pairs(queries, X, metric="cosine", min_similarity=NEAR)
        while _later_rows(index, queries, NEAR)[1] <= 0.9 * np.count_nonzero(exact.i < exact.j):
            index.nprobe += 1
        return lambda: _later_rows(index, queries, NEAR)

    def agrees(ours: Any, theirs: Any) -> bool:
        return 0.9 < theirs[1] / np.count_nonzero(ours.i < theirs[0]) < 1.01

    return Peer("Faiss IVF, prebuilt, 90% recall", prepare, agrees, target, len(queries) / len(X))


def _panorama(X: np.ndarray, queries: np.ndarray) -> Peer:
    """Exact, on rows turned to their principal components. It too is built untimed."""

    def prepare() -> Callable[[], Any]:
        import faiss

        turn = faiss.PCAMatrix(X.shape[1], X.shape[1])
        turn.train(X[:20_000])
        index = faiss.IndexPreTransform(turn, faiss.IndexFlatL2Panorama(X.shape[1], 12, 1024))
        index.add(X)
        return lambda: _later_rows(index, queries, 2 - 2 * NEAR)

    return Peer("Faiss Panorama, prebuilt", prepare, _same_count, None, len(queries) / len(X))


def _half_product(X: np.ndarray, target: float | None) -> Peer:
    """A corner of X @ X.T, scaled up to the half of it that holds each pair once."""
    peer = _product(X[:2000], X[-20_000:].copy(), None)
    peer.target, peer.share = target, min(len(X[:2000]) * len(X[-20_000:]) / (len(X) ** 2 / 2), 1)
    return peer


def _near_copy_contest(draw: Draw, rows: int, call: str, targets: tuple[float | None, float | None]) -> Contest:
    X = _realistic(draw, draw.size(rows, 600))
    peers = [_half_product(X, targets[0])]
    if call == "pairs":
        peers += [_ivf(X, X[:10_000], targets[1]), _panorama(X, X[:500])]
    return Contest(lambda: getattr(fd, call)(X, metric="cosine", min_similarity=NEAR), peers)


@case(call=["pairs", "dedup"])
def near_copies(draw: Draw, call: str) -> Contest:
    return _near_copy_contest(draw, 100_000, call, (None, None))


@case(call=["pairs", "dedup"])
def near_copies_at_scale(draw: Draw, call: str) -> Contest:
    return _near_copy_contest(draw, 1_000_000, call, (35, 1))


@case(d=["real"], rows=[6000, 30_000])
def neighbour_graph(draw: Draw, d: str, rows: int) -> Contest:
    X = _rows(draw, d, draw.size(rows, 300))
    peer = _faiss(X, "cosine", lambda index: 1 - index.search(X, 11)[0][:, 1:], _same_distances, 4)
    return Contest(lambda: fd.topk(X, k=10, metric="cosine"), [peer])


@case(d=[128], rows=[200_000], quick=True)
@case(d=[128, 384], rows=[1_000_000])
def one_query(draw: Draw, d: int, rows: int) -> Contest:
    """Here both indexes are built beforehand."""
    Y, query = _rows(draw, d, draw.size(rows, 600)), _rows(draw, d, 1)
    index = fd.Index(Y, metric="cosine")
    index.topk(query, k=10)
    return Contest(lambda: index.topk(query, k=10), [_faiss_topk(query, Y, "cosine", 10, 2)], Work(read=Y.size))


@case(d=[784], quick=True)
@case(d=[32, 128])
def byte_matrix(draw: Draw, d: int) -> Contest:
    X, Y = draw.rng.integers(0, 256, (2, draw.size(3000), d), np.uint8)
    x, y = X.astype(np.float32), Y.astype(np.float32)
    peers = [_product(x, y, None), vector_peers.faiss(x, y, "sqeuclidean")]
    return Contest(lambda: fd.cdist(X, Y, "sqeuclidean", dtype=np.float32), peers, Work(written=4 * len(X) ** 2))


@case(reason=["tight cluster", "outlier column", "large radius"], quick=True)
def codes_do_not_help(draw: Draw, reason: str) -> Contest:
    X = draw.rng.standard_normal((draw.size(3000 if reason == "large radius" else 6000, 300), 128))
    if reason == "tight cluster":
        X[draw.rng.random(len(X)) < 0.6] *= 1e-4
        X[:, 0] += np.where(draw.rng.random(len(X)) < 0.5, 10, -10)
    elif reason == "outlier column":
        X[:, 0] = 1e4 * draw.rng.integers(0, 2, len(X))

    def search() -> np.ndarray:
        return fd.pairs(X, max_distance=15).distance if reason == "large radius" else fd.topk(X, k=10)[1]

    return Contest(search, [our_scan(search)])


@case(rows=[100_000, 1_000_000])
def dedup_at_scale(draw: Draw, rows: int) -> Contest:
    """Float16 rows of 384 columns, a tenth of which are noisy copies of others."""
    X = np.empty((draw.size(rows, 600), 384), np.float16)
    for part in np.array_split(X, 100):
        part[:] = _rows(draw, 384, len(part))
    copies, originals = draw.rng.permutation(len(X))[: len(X) // 10 * 2].reshape(2, -1)
    X[copies] = X[originals] + np.float16(0.25) * X[copies]

    def wrong_share(found: fd.Duplicates) -> float:
        return np.mean(found.keep == np.isin(np.arange(len(X)), np.maximum(copies, originals)))

    return Contest(lambda: fd.dedup(X, metric="cosine", min_similarity=0.9), [], error=wrong_share, most_bytes=X.nbytes)
