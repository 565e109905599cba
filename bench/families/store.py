"""A stored index: opening it, adding to it, and querying it afterwards. The files are in the page cache."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastdist as fd

from .. import code_peers as peers
from ..cases import Contest, Draw, Peer, Work, case

RADIUS = 4


def mapped_faiss(folder: str, Y: np.ndarray, use: Callable[[Any], Any], agrees: Any, share: float = 1) -> Peer:
    """Of Faiss's exact indexes, only the flat ones can be mapped."""

    def prepare() -> Callable[[], Any]:
        import faiss

        path, binary = str(Path(folder, "faiss")), Y.dtype == np.uint8
        index = faiss.IndexBinaryFlat(8 * Y.shape[1]) if binary else faiss.IndexFlatIP(Y.shape[1])
        index.add(Y)
        (faiss.write_index_binary if binary else faiss.write_index)(index, path)
        read = faiss.read_index_binary if binary else faiss.read_index
        return lambda: use(read(path, faiss.IO_FLAG_MMAP_IFC))

    return Peer("Faiss flat, mapped", prepare, agrees, 1, share)


def stored_hashes(draw: Draw, rows: int) -> tuple[tempfile.TemporaryDirectory, np.ndarray, np.ndarray]:
    """The folder goes when the last reference to it does."""
    folder, Y = tempfile.TemporaryDirectory(), peers.random_codes(draw, draw.size(rows, 5000), 64)
    fd.Index(fd.Bits(Y)).save(Path(folder.name, "ours"))
    return folder, Y, peers.near_copies(draw, Y[draw.rng.integers(0, len(Y), draw.size(1000))], 2 * RADIUS)


@case(rows=[10_000_000])
def open_and_check_hashes(draw: Draw, rows: int) -> Contest:
    """The target is 0.1 s."""
    folder, Y, X = stored_hashes(draw, rows)

    def ours() -> fd.Pairs:
        return fd.Index.open(Path(folder.name, "ours")).pairs(fd.Bits(X), max_distance=RADIUS)

    ours()
    some = X[: len(X) // 5]
    peer = mapped_faiss(folder.name, Y, lambda flat: flat.range_search(some, RADIUS + 1), peers.same_ranges, 1 / 5)
    return Contest(ours, [peer])


@case(rows=[100_000, 10_000_000])
def a_hundred_adds_of_1000(draw: Draw, rows: int) -> Contest:
    """The target is 2 s, whatever the size of the store. No peer has a mapped index that can grow."""
    folder = stored_hashes(draw, rows)[0]
    batches = [fd.Bits(peers.random_codes(draw, draw.size(1000), 64)) for _ in range(draw.size(100, 3))]

    def ours() -> None:
        with fd.Index.open(Path(folder.name, "ours"), writable=True) as index:
            for batch in batches:
                index.add(batch)

    return Contest(ours, [])


@case(rows=[10_000_000])
def queries_after_1000_adds(draw: Draw, rows: int) -> Contest:
    folder, Y, X = stored_hashes(draw, rows)
    batches = [peers.random_codes(draw, draw.size(1000), 64) for _ in range(draw.size(1000, 12))]
    index, queries = fd.Index.open(Path(folder.name, "ours"), writable=True), fd.Bits(X)
    for batch in batches:
        index.add(fd.Bits(batch))

    def ours(kept: object = folder) -> fd.Pairs:
        return index.pairs(queries, max_distance=RADIUS)

    def fresh() -> Callable[[], fd.Pairs]:
        whole = fd.Index(fd.Bits(np.concatenate([Y, *batches])))
        whole.pairs(queries, max_distance=RADIUS)
        return lambda: whole.pairs(queries, max_distance=RADIUS)

    ours()
    peer = Peer("our fresh index", fresh, lambda a, b: np.array_equal([a.i, a.j], [b.i, b.j]), 1 / 2, rival=False)
    return Contest(ours, [peer])


@case(rows=[1_000_000])
def open_embeddings_and_query(draw: Draw, rows: int) -> Contest:
    """The target is 0.2 s, with no private copy of the rows. Faiss checks no checksum."""
    folder, Y = tempfile.TemporaryDirectory(), draw.rng.standard_normal((draw.size(rows, 3000), 384), np.float32)
    Y /= np.sqrt(np.einsum("ij,ij->i", Y, Y))[:, None]
    x = Y[:1] + Y[1:2]
    fd.Index(Y, "cosine").save(Path(folder.name, "ours"))

    def ours() -> tuple[np.ndarray, np.ndarray]:
        return fd.Index.open(Path(folder.name, "ours")).topk(x, k=10)

    ours()
    peer = mapped_faiss(folder.name, Y, lambda flat: flat.search(x, 10), lambda a, b: set(a[0][0]) == set(b[1][0]))
    peer.target = None
    return Contest(ours, [peer], Work(read=Y.nbytes))
