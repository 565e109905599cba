"""Inputs and peers for packed codes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .cases import Draw, Peer, close


def random_codes(draw: Draw, rows: int, nbits: int) -> np.ndarray:
    return draw.rng.integers(0, 256, (rows, nbits // 8), np.uint8)


def near_copies(draw: Draw, codes: np.ndarray, flips: int) -> np.ndarray:
    """Each code with up to `flips` bits changed."""
    copies, rows, counts = codes.copy(), np.arange(len(codes)), draw.rng.integers(0, flips + 1, len(codes))
    for flip in range(flips):
        bit = draw.rng.integers(0, 8 * codes.shape[1], len(codes))
        copies[rows, bit // 8] ^= ((flip < counts) << bit % 8).astype(np.uint8)
    return copies


def planted_codes(draw: Draw, rows: int, nbits: int, radius: int) -> np.ndarray:
    """Random codes, a tenth of them near copies of others."""
    codes = random_codes(draw, rows, nbits)
    sources, places = draw.rng.integers(0, rows, (2, rows // 10))
    codes[places] = near_copies(draw, codes[sources], radius + 1)
    return codes


def molecules(draw: Draw, nbits: int) -> np.ndarray:
    """MACCS keys, or Morgan fingerprints folded as RDKit folds them."""
    file = np.load(draw.data("molecules.npz"))
    rows = file["maccs166" if nbits == 166 else "morgan2048"]
    rows = rows[: draw.size(len(rows), 300)]
    return rows if nbits == 166 else np.bitwise_or.reduce(rows.reshape(len(rows), -1, nbits // 8), axis=1)


def in_threads(threads: int, work: Callable[[int], Any]) -> list[Any]:
    """For peers that release the GIL but start no threads."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, range(threads)))


def faiss_matrix(X: np.ndarray, Y: np.ndarray, threads: int, target: float | None) -> Peer:
    def prepare() -> Callable[[], Any]:
        from faiss import hammings, swig_ptr

        def run() -> np.ndarray:
            out = np.empty((len(X), len(Y)), np.int32)
            parts = list(zip(np.array_split(X, threads), np.array_split(out, threads), strict=True))

            def fill(thread: int) -> None:
                x, part = parts[thread]
                hammings(swig_ptr(x), swig_ptr(Y), len(x), len(Y), X.shape[1], swig_ptr(part))

            in_threads(threads, fill) if len(X) > 1 else fill(0)
            return out

        return run

    return Peer("Faiss", prepare, np.array_equal, target)


def numkong_matrix(X: np.ndarray, Y: np.ndarray, metric: str, threads: int, target: float | None) -> Peer:
    """NumKong's Jaccard is in float32."""

    def prepare() -> Callable[[], Any]:
        import numkong

        if len(X) == 1:
            out_dtype = "uint32" if metric == "hamming" else "float32"
            return lambda: numkong.cdist(X, Y, metric, dtype="uint1", out_dtype=out_dtype, threads=threads)
        return lambda: getattr(numkong, f"{metric}s_packed")(X, numkong.hammings_pack(Y), threads=threads)

    return Peer("NumKong", prepare, close(1e-6), target)


def faiss_index(Y: np.ndarray, tables: int = 0, radius: int = 0) -> Any:
    """The flat index, or multi-index hashing that is exact up to `radius`."""
    import faiss

    nbits = 8 * Y.shape[1]
    if tables:
        index = faiss.IndexBinaryMultiHash(nbits, tables, min(nbits // tables, 32))
        index.nflip = radius // tables
    else:
        index = faiss.IndexBinaryFlat(nbits)
    index.add(Y)
    return index


def faiss_flat(
    Y: np.ndarray, use: Callable[[Any], Any], agrees: Callable[[Any, Any], bool], target: float, share: float = 1
) -> Peer:
    def prepare() -> Callable[[], Any]:
        index = faiss_index(Y)
        return lambda: use(index)

    return Peer("Faiss flat", prepare, agrees, target, share)


def same_neighbours(ours: Any, theirs: Any) -> bool:
    """Faiss orders ties in its own way, so only the distances are compared."""
    return np.array_equal(ours[1][: len(theirs[0])], theirs[0])


def same_ranges(ours: Any, theirs: Any) -> bool:
    """Our pairs against a range search for the first rows of X."""
    starts, _, j = theirs
    i = np.repeat(np.arange(len(starts) - 1), np.diff(starts.astype(np.int64)))
    if ours.mirrored:
        i, j = i[i < j], j[i < j]
    asked = ours.i < len(starts) - 1
    return np.array_equal([ours.i[asked], ours.j[asked]], [i, j[np.lexsort([j, i])]])
