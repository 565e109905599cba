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

from .. import corpus, vector_peers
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


@case(variant=["real"], call=["dedup"], quick=True)
@case(variant=["distinct", "boilerplate"], call=["dedup"])
@case(variant=["real"], call=["pairs", "topk"])
def passages(draw: Draw, variant: str, call: str) -> Contest:
    """1,000 passages of 60 words against a corpus, shingling included, beside that shingling alone."""
    documents = corpus.texts(variant, draw.size(50_000_000, 300_000), draw.rng)
    words = (documents[row].split() for row in draw.rng.integers(len(documents), size=draw.size(1000)))
    short = [" ".join(each[len(each) // 2 :][:60]) for each in words]

    def search() -> Any:
        long, some = fd.Sets.from_texts(documents, 5), fd.Sets.from_texts(short, 5)
        if call == "dedup":
            return fd.dedup(long, against=some, within=False, metric="overlap", min_similarity=0.8)
        options: dict[str, Any] = {"k": 1} if call == "topk" else {"min_similarity": 0.8}
        return getattr(fd, call)(some, long, metric="containment", **options)

    shingling = Peer("our shingling", lambda: lambda: len(fd.Sets.from_texts(documents, 5)), None, 1 / 2, rival=False)
    return Contest(search, [shingling])


@case(users=[20_000], quick=True)
def corated_pearson(draw: Draw, users: int) -> Contest:
    """The top 20 by half stars on 4,000 films. pandas correlates some users, on one thread, which stands for all."""
    users, films = draw.size(users, 300), 4000
    counts = _csr((60 * (1 + films / 60) ** draw.rng.random((users, 110))).astype(int) - 60, films)
    tastes = draw.rng.standard_normal((users + films, 3))
    liking = (np.repeat(tastes[:users], np.diff(counts.indptr), axis=0) * tastes[users + counts.indices]).sum(1)
    counts.data = np.clip(np.round(7 + liking + draw.rng.standard_normal(counts.nnz)) / 2, 0.5, 5)
    some, options = counts[:600], {"metric": "nan_correlation", "min_overlap": 5}

    def prepare() -> Callable[[], Any]:
        import pandas as pd

        frame = pd.DataFrame(np.where(some.toarray() > 0, some.toarray(), np.nan).T)
        return lambda: frame.corr(min_periods=5).to_numpy()

    def agrees(ours: Any, theirs: Any) -> bool:
        i, rank = np.nonzero(ours[0][: len(theirs)] < len(theirs))
        others = np.where(np.eye(len(theirs), dtype=bool), np.nan, theirs)
        better = (others > 1 - ours[1][: len(theirs), -1:] + 1e-9).sum(1)
        complete = (better <= np.bincount(i, minlength=len(theirs))).all()
        return bool(complete) and close(1e-9)(1 - ours[1][i, rank], theirs[i, ours[0][i, rank]])

    peer = Peer("pandas", prepare, agrees, 20, draw.threads * (some.shape[0] / users) ** 2)
    return Contest(lambda: fd.topk(counts, k=20, **options), [peer], most_bytes=2e7 + 80 * counts.nnz)


@case(call=["topk", "components"])
def many_copies(draw: Draw, call: str) -> Contest:
    """A fifth of the sets are copies of one, or for components empty. The yardstick has none."""
    clean = _csr(draw.rng.integers(0, 10**6, (draw.size(100_000, 300), 20)), 10**6)
    filler = clean[:1] if call == "topk" else sparse.csr_array((1, 10**6))
    picks = np.arange(clean.shape[0])
    twisted = sparse.vstack([clean, filler], format="csr")[np.where(picks % 5, picks, len(picks))]

    def search(matrix: Any) -> Any:
        sets = fd.Sets.from_sparse(matrix)
        return fd.topk(sets, k=1) if call == "topk" else fd.dedup(sets, min_similarity=0.8, method="components").keep

    return Contest(
        lambda: search(twisted), [Peer("no copies", lambda: lambda: search(clean), None, 1 / 2, rival=False)]
    )


@case(call=["pairs", "topk"], rows=[1_000_000])
def rare_items_at_scale(draw: Draw, call: str, rows: int) -> Contest:
    """Sets of 20 items out of ten million."""
    items = _with_near_copies(draw, draw.rng.integers(0, 10**7, (draw.size(rows, 300), 20)))
    matrix = _csr(items, 10**7)
    options = {"min_similarity": 0.8} if call == "pairs" else {"k": 5}
    return Contest(lambda: getattr(fd, call)(fd.Sets.from_sparse(matrix), **options), [], most_bytes=1e9)
