"""Matrices and scans of packed bits, beside Faiss and NumKong."""

import numpy as np

import fastdist as fd

from .. import code_peers as peers
from ..cases import Contest, Draw, Work, case


@case(metric=["hamming", "jaccard"], nbits=[256, 2048], quick=True)
@case(metric=["hamming", "jaccard"], nbits=[64, 1024])
def matrix(draw: Draw, metric: str, nbits: int) -> Contest:
    """Every side writes four bytes a pair: NumKong's Jaccard is float32."""
    X, Y = (peers.random_codes(draw, draw.size(3000), nbits) for _ in range(2))
    target, pairs = {256: 2, 1024: 3, 2048: 3}.get(nbits), len(X) * len(Y)
    rivals = [peers.numkong_matrix(X, Y, metric, draw.threads, target)]
    if metric == "hamming":
        rivals.append(peers.faiss_matrix(X, Y, draw.threads, target))
    work = Work(words=pairs * nbits / 64, written=4 * pairs)
    dtype = np.int32 if metric == "hamming" else np.float32
    return Contest(lambda: fd.cdist(fd.Bits(X), fd.Bits(Y), metric, dtype=dtype), rivals, work)


@case(nbits=[64, 1024], quick=True)
@case(nbits=[256, 2048])
def topk(draw: Draw, nbits: int) -> Contest:
    X, Y = (peers.random_codes(draw, draw.size(rows), nbits) for rows in (3000, 3000))
    peer = peers.faiss_flat(Y, lambda index: index.search(X, 10), peers.same_neighbours, 3)
    return Contest(lambda: fd.topk(fd.Bits(X), fd.Bits(Y), k=10), [peer], Work(words=len(X) * len(Y) * nbits / 64))


@case(nbits=[64, 1024], quick=True)
@case(nbits=[256, 2048])
def pairs(draw: Draw, nbits: int) -> Contest:
    """The radius is a quarter of the width, too large for an index."""
    Y, radius = peers.random_codes(draw, draw.size(3000), nbits), nbits // 4
    X = peers.near_copies(draw, Y[::-1], radius)
    peer = peers.faiss_flat(Y, lambda index: index.range_search(X, radius + 1), peers.same_ranges, 3)
    work = Work(words=len(X) * len(Y) * nbits / 64)
    return Contest(lambda: fd.pairs(fd.Bits(X), fd.Bits(Y), max_distance=radius), [peer], work)


@case(metric=["hamming"], nbits=[64, 256], quick=True)
@case(metric=["hamming"], nbits=[1024])
@case(metric=["jaccard"], nbits=[168, 1024])
def one_row(draw: Draw, metric: str, nbits: int) -> Contest:
    x, Y = peers.random_codes(draw, 1, nbits), peers.random_codes(draw, draw.size(1_000_000, 3000), nbits)
    rivals = [peers.numkong_matrix(x, Y, metric, draw.threads, 1)]
    if metric == "hamming":
        rivals.append(peers.faiss_matrix(x, Y, draw.threads, 1))
    return Contest(lambda: fd.cdist(fd.Bits(x), fd.Bits(Y), metric), rivals, Work(read=Y.nbytes))


@case(call=["topk", "pairs"], nbits=[64, 256], quick=True)
@case(call=["topk", "pairs"], nbits=[1024])
def one_query(draw: Draw, call: str, nbits: int) -> Contest:
    """Both indexes are built beforehand."""
    Y, radius = peers.random_codes(draw, draw.size(1_000_000, 3000), nbits), nbits // 8
    x = peers.near_copies(draw, Y[:1], radius)
    index, query = fd.Index(fd.Bits(Y)), fd.Bits(x)
    if call == "topk":
        peer = peers.faiss_flat(Y, lambda flat: flat.search(x, 10), peers.same_neighbours, 2)
        return Contest(lambda: index.topk(query, k=10), [peer], Work(read=Y.nbytes))
    index.pairs(query, max_distance=radius)
    peer = peers.faiss_flat(Y, lambda flat: flat.range_search(x, radius + 1), peers.same_ranges, 2)
    return Contest(lambda: index.pairs(query, max_distance=radius), [peer])


@case(method=["greedy", "components"], quick=True)
def dedup_of_rows_all_alike(draw: Draw, method: str) -> Contest:
    """Nearly all the rows are distinct, and each is within the threshold of every other."""
    centre = peers.random_codes(draw, 1, 256)
    codes = fd.Bits(peers.near_copies(draw, np.repeat(centre, draw.size(200_000, 3000), axis=0), 8))
    return Contest(lambda: fd.dedup(codes, max_distance=16, method=method), [], most_bytes=200e6)
