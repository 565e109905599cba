"""Threshold searches within one collection of hashes, fingerprints or signatures. Preparation is timed.

A slow peer does the job for a share of the rows, and its time is scaled up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from .. import code_peers as peers
from ..cases import Contest, Draw, Peer, case, our_scan


def _hash_join(codes: np.ndarray, call: str, radius: int, tables: int, queries: int, target: float) -> Contest:
    """`tables` gave the fastest exact Faiss index, among two to five hash tables and the flat index, which is 0."""
    first = codes[:queries]

    def prepare() -> Callable[[], Any]:
        index = peers.faiss_index(codes, tables, radius)

        def run() -> Any:
            peers.faiss_index(first, tables, radius)  # these rows' share of the building
            return index.range_search(first, radius + 1)

        return run

    def same_kept(ours: fd.Duplicates, theirs: Any) -> bool:
        starts, _, j = theirs
        keep = np.zeros(len(codes), bool)
        for row in range(len(first)):
            keep[row] = not keep[j[starts[row] : starts[row + 1]]].any()
        return np.array_equal(ours.keep[: len(first)], keep[: len(first)])

    name = "Faiss multi-index hashing" if tables else "Faiss flat"
    peer = Peer(name, prepare, peers.same_ranges if call == "pairs" else same_kept, target, len(first) / len(codes))
    return Contest(lambda: getattr(fd, call)(fd.Bits(codes), max_distance=radius), [peer])


@case(call=["pairs"], radius=[3], quick=True)
@case(call=["pairs"], radius=[8])
@case(call=["dedup"], radius=[3, 8])
def million_codes(draw: Draw, call: str, radius: int) -> Contest:
    codes = peers.planted_codes(draw, draw.size(1_000_000, 3000), 64, radius)
    return _hash_join(codes, call, radius, *{3: (2, 50_000), 8: (3, 2000)}[radius], 30)


@case(call=["pairs", "dedup"], radius=[4, 8], quick=True)
def fashion_hashes(draw: Draw, call: str, radius: int) -> Contest:
    codes = np.load(draw.data("fashion_phash.npz"))["phash"]
    return _hash_join(codes[: draw.size(len(codes), 3000)], call, radius, 0, 4000, 10)


@case(nbits=[256], radius=[16, 31])
def wide_hashes(draw: Draw, nbits: int, radius: int) -> Contest:
    codes = peers.planted_codes(draw, draw.size(300_000, 3000), nbits, radius)
    return _hash_join(codes, "pairs", radius, {16: 9, 31: 16}[radius], 2000, 10)


@case(rows=[1_000_000, 10_000_000], radius=[4, 8])
def dedup_at_scale(draw: Draw, rows: int, radius: int) -> Contest:
    codes = fd.Bits(peers.planted_codes(draw, draw.size(rows, 3000), 64, radius))
    return Contest(lambda: fd.dedup(codes, max_distance=radius), [], most_bytes=150 * rows)


def _same_pairs(step: int) -> Callable[[Any, Any], bool]:
    """The peer gives the number of later rows that match, for every `step`-th row."""
    return lambda ours, theirs: np.array_equal(np.bincount(ours.i, minlength=ours.shape[0])[::step], theirs)


def _rdkit(rows: np.ndarray, least: float, target: float | None) -> Peer:
    """Its bulk similarity holds the GIL, so half its time stands for two processes."""
    step = 100

    def prepare() -> Callable[[], Any]:
        from rdkit.DataStructs import BulkTanimotoSimilarity, CreateFromBinaryText

        prints = [CreateFromBinaryText(row.tobytes()) for row in rows]
        return lambda: [
            np.count_nonzero(np.array(BulkTanimotoSimilarity(prints[i], prints[i + 1 :])) >= least)
            for i in range(0, len(rows), step)
        ]

    return Peer("RDKit", prepare, _same_pairs(step), target, fd.info()["threads"] / step)


def _fpsim2_table(rows: np.ndarray) -> np.ndarray:
    words = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 8)]).view(np.uint64)
    sizes = np.bitwise_count(words).sum(1)
    return np.column_stack([np.arange(len(rows), dtype=np.uint64), words, sizes])[sizes.argsort()]


def _fpsim2(rows: np.ndarray, least: float, threads: int, target: float | None) -> Peer:
    """Its search kernel over the triangle, with its size bounds but none of its Python loops."""

    def prepare() -> Callable[[], Any]:
        from FPSim2.FPSim2lib import GenericSearch

        def run() -> int:
            table = _fpsim2_table(rows)
            ends = np.searchsorted(table[:, -1], table[:, -1] / least + 1e-6).tolist()

            def count(thread: int) -> int:
                mine = range(thread, len(rows) - 1, threads)
                return sum(len(GenericSearch(table[i], table, least, 0, 0, i + 1, ends[i])) for i in mine)

            return sum(peers.in_threads(threads, count))

        return run

    return Peer("FPSim2", prepare, lambda ours, theirs: len(ours) == theirs, target)


@case(nbits=[1024, 2048], least=[0.8], quick=True)
@case(nbits=[2048], least=[0.4, 0.6])
@case(nbits=[166], least=[0.9])
def tanimoto(draw: Draw, nbits: int, least: float) -> Contest:
    rows, aimed = peers.molecules(draw, nbits), least == 0.8
    rivals = [_rdkit(rows, least, 250 if aimed else None), _fpsim2(rows, least, draw.threads, 10 if aimed else None)]
    return Contest(lambda: fd.pairs(fd.Bits(rows), metric="tanimoto", min_similarity=least), rivals)


@case(alpha=[0.7], beta=[0.3], least=[0.8], quick=True)
@case(alpha=[0.9], beta=[0.1], least=[0.8])
@case(alpha=[1.0], beta=[0.0], least=[0.8])
def tversky(draw: Draw, alpha: float, beta: float, least: float) -> Contest:
    """A tenth of the molecules against all. FPSim2 gets its table beforehand, and its size bounds."""
    rows = peers.molecules(draw, 2048)
    queries = rows[::10].copy()

    def prepare() -> Callable[[], Any]:
        from FPSim2.FPSim2lib import TverskySearch

        table = _fpsim2_table(rows)
        mine, cut = table[table[:, 0] % 10 == 0], least - 1e-6  # it works in float32
        fewest = mine[:, -1] * (cut * alpha / (1 - cut + cut * alpha))
        most = mine[:, -1] * ((1 - cut + cut * beta) / (cut * beta) if beta else 2048)
        starts, ends = np.searchsorted(table[:, -1], [fewest, most]).tolist()

        def count(thread: int) -> int:
            some = range(thread, len(mine), draw.threads)
            return sum(len(TverskySearch(mine[i], table, cut, alpha, beta, starts[i], ends[i])) for i in some)

        return lambda: sum(peers.in_threads(draw.threads, count))

    options: dict[str, Any] = {"metric": "tversky", "alpha": alpha, "beta": beta, "min_similarity": least}
    peer = Peer("FPSim2", prepare, lambda ours, theirs: len(ours) == theirs, 10)
    return Contest(lambda: fd.pairs(fd.Bits(queries), fd.Bits(rows), **options), [peer])


@case(least=[0.8], quick=True)
@case(least=[0.5])
def minhash(draw: Draw, least: float) -> Contest:
    rows = draw.rng.integers(0, 2**32, (draw.size(100_000, 600), 128), np.uint32)
    sources, places = draw.rng.integers(0, len(rows), (2, len(rows) // 10))
    shared = draw.rng.random((len(places), 128)) < draw.rng.uniform(0.4, 1, (len(places), 1))
    rows[places] = np.where(shared, rows[sources], rows[places])
    step = 20_000

    def with_numpy() -> list[int]:
        return [((rows[i] == rows[i + 1 :]).mean(1) >= least).sum() for i in range(0, len(rows), step)]

    # No library searches signatures exactly, so there is no peer. This loop only checks some of the answer.
    peer = Peer("a NumPy loop", lambda: with_numpy, _same_pairs(step), None, draw.threads / step, rival=False)
    return Contest(lambda: fd.pairs(rows, metric="hamming", min_similarity=least), [peer])


@case(reason=["one tight cluster", "large radius", "dense fingerprints", "low similarity"], quick=True)
def filters_do_not_help(draw: Draw, reason: str) -> Contest:
    n = draw.size(20_000, 600)
    if reason == "one tight cluster":
        codes, options = peers.random_codes(draw, n, 256), {"max_distance": 12}
        codes[:, 8:] = 0
    elif reason == "large radius":
        codes, options = peers.random_codes(draw, n, 64), {"max_distance": 16}
    elif reason == "dense fingerprints":
        codes, options = peers.random_codes(draw, n, 1024), {"metric": "tanimoto", "min_similarity": 0.42}
    else:
        codes, options = peers.molecules(draw, 1024), {"metric": "tanimoto", "min_similarity": 0.3}

    def search() -> np.ndarray:
        return fd.pairs(fd.Bits(codes), **options).j

    return Contest(search, [our_scan(search)])
