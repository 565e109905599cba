"""Sets and sparse rows, beside sparse_dot_topn and scikit-learn.

sparse_dot_topn multiplies sparse matrices, so it gets unit rows in float32, and their transpose, made beforehand.
Building our index is timed.
"""

import gzip
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

import fastdist as fd

from .. import vector_peers
from ..cases import Contest, Draw, Peer, Work, case, close


def _csr(columns: np.ndarray, width: int) -> Any:
    """How often each row lists each column."""
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    counts = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))
    counts.sum_duplicates()
    return counts


def _with_near_copies(draw: Draw, columns: np.ndarray) -> np.ndarray:
    sources, places = draw.rng.integers(0, len(columns), (2, len(columns) // 10))
    columns[places, 2:] = columns[sources, 2:]
    return columns


def _matrix(draw: Draw, source: str, rows: int | None = None) -> Any:
    if source == "packages":
        with gzip.open(draw.data("debian_deps.txt.gz"), "rt") as lines:
            lists = [line.split()[1].split(";") for line in lines][: draw.size(rows or 25_000, 300)]
        _, columns = np.unique(np.concatenate(lists), return_inverse=True)
        return sparse.csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, lists)])))
    # Words and films are about as common as Zipf's law says.
    length, width, usual_rows = {"TF-IDF": (80, 100_000, 20_000), "histories": (30, 50_000, 50_000)}[source]
    ranks = width ** draw.rng.random((draw.size(rows or usual_rows, 300), length))
    counts = _csr(_with_near_copies(draw, ranks.astype(int) - 1), width)
    holders = np.bincount(counts.indices)[counts.indices]
    counts.data = counts.data * (1 + np.log(counts.shape[0] / holders)) if source == "TF-IDF" else np.sign(counts.data)
    return counts


def _rows(source: str, matrix: Any) -> Any:
    return matrix if source == "TF-IDF" else fd.Sets.from_sparse(matrix)


def _topn(draw: Draw, matrix: Any, k: int, least: float | None, agrees: Any, target: float | None) -> Peer:
    step = max(matrix.shape[0] // 3000, 1)

    def prepare() -> Callable[[], Any]:
        from sparse_dot_topn import sp_matmul_topn

        lengths = np.sqrt((matrix * matrix).sum(axis=1))
        units = sparse.csr_matrix(matrix / lengths[:, None], dtype=np.float32)
        units.indices, units.indptr = units.indices.astype(np.int32), units.indptr.astype(np.int32)
        queries, columns = units[::step], units.T.tocsr()
        return lambda: sp_matmul_topn(queries, columns, k, least, sort=least is None, n_threads=draw.threads)

    return Peer("sparse_dot_topn", prepare, agrees and (lambda a, b: agrees(a, b, step)), target, 1 / step)


@case(source=["packages", "TF-IDF"], metric=["cosine"], quick=True)
@case(source=["histories"], metric=["cosine"])
@case(source=["packages"], metric=["jaccard"])
def topk(draw: Draw, source: str, metric: str) -> Contest:
    """The peer has only the cosine, so for Jaccard it is a yardstick. It also finds each row itself."""
    matrix = _matrix(draw, source)

    def agrees(ours: Any, theirs: Any, step: int) -> bool:
        return close(1e-5)((1 - ours[1][::step]).sum(axis=1), np.ravel(theirs.sum(axis=1)) - 1)

    peer = _topn(draw, matrix, 16, None, agrees if metric == "cosine" else None, 2)
    return Contest(lambda: fd.topk(_rows(source, matrix), k=15, metric=metric), [peer])


@case(source=["packages", "histories"], least=[0.8], quick=True)
@case(source=["TF-IDF"], least=[0.8])
@case(source=["packages", "TF-IDF"], least=[0.5])
def pairs(draw: Draw, source: str, least: float) -> Contest:
    matrix = _matrix(draw, source)

    def search() -> fd.Pairs:
        return fd.pairs(_rows(source, matrix), metric="cosine", min_similarity=least)

    def partners(found: fd.Pairs) -> np.ndarray:
        return np.bincount(np.concatenate([found.i, found.j]), minlength=found.shape[0])

    def agrees(ours: fd.Pairs, theirs: Any, step: int) -> bool:
        return np.abs(partners(ours)[::step] + 1 - np.diff(theirs.indptr)).sum() <= theirs.nnz / 1000

    # The peer must be told how many a row can have. Its threshold excludes, and it rounds to float32.
    peer = _topn(draw, matrix, int(partners(search()).max()) + 2, least - 1e-6, agrees, 10 if least == 0.8 else None)
    return Contest(search, [peer])


@case(metric=["cosine"], quick=True)
@case(metric=["euclidean", "cityblock"])
def matrix(draw: Draw, metric: str) -> Contest:
    X, Y = (_matrix(draw, "TF-IDF", 3000) for _ in "XY")
    for rows in X, Y:
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    work = Work(written=8 * X.shape[0] * Y.shape[0])
    return Contest(lambda: fd.cdist(X, Y, metric), [vector_peers.sklearn(X, Y, metric)], work)


@case(call=["pairs", "topk"], rows=[1_000_000])
def rare_items_at_scale(draw: Draw, call: str, rows: int) -> Contest:
    """Sets of 20 items out of ten million."""
    items = _with_near_copies(draw, draw.rng.integers(0, 10**7, (draw.size(rows, 300), 20)))
    matrix = _csr(items, 10**7)
    options = {"min_similarity": 0.8} if call == "pairs" else {"k": 5}
    return Contest(lambda: getattr(fd, call)(fd.Sets.from_sparse(matrix), **options), [], most_bytes=1e9)
