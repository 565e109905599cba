"""Linkage, spanning trees and diverse picks, from rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from ..cases import Contest, Draw, Peer, case, close


def _rows(draw: Draw, spread: str, n: int, d: int) -> np.ndarray:
    X = draw.rng.standard_normal((draw.size(n, 300), d))
    return X if spread == "random" else X + 10 * draw.rng.standard_normal((50, d))[draw.rng.integers(0, 50, len(X))]


def _same_heights(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return close(1e-9)(ours[:, 2], theirs[:, 2])


@case(method=["average", "complete"])
def linkage(draw: Draw, method: str) -> Contest:
    X = _rows(draw, "random", 20_000, 128)

    def fastcluster() -> Callable[[], Any]:
        import fastcluster

        return lambda: fastcluster.linkage(fd.pdist(X), method, preserve_input=False)

    return Contest(lambda: fd.linkage(X, method), [Peer("fastcluster on our pdist", fastcluster, _same_heights, 4)])


@case()
def linkage_at_scale(draw: Draw) -> Contest:
    X = _rows(draw, "random", 20_000, 128)

    def scipy() -> Callable[[], Any]:
        from scipy.cluster import hierarchy

        return lambda: hierarchy.linkage(X, "average")

    return Contest(lambda: fd.linkage(X, "average"), [Peer("SciPy", scipy, _same_heights, 10)])


@case(quick=True)
def ward(draw: Draw) -> Contest:
    X = _rows(draw, "random", 20_000, 16)

    def fastcluster() -> Callable[[], Any]:
        import fastcluster

        return lambda: fastcluster.linkage_vector(X, "ward")

    return Contest(lambda: fd.linkage(X, "ward"), [Peer("fastcluster", fastcluster, _same_heights, 4)])


@case()
def ward_at_scale(draw: Draw) -> Contest:
    X = _rows(draw, "random", 200_000, 16)
    return Contest(lambda: fd.linkage(X, "ward"), [], most_bytes=300e6)


def _spanning_tree(draw: Draw, X: np.ndarray, min_samples: int, target: float) -> Contest:
    def quitefastmst() -> Callable[[], Any]:
        import quitefastmst

        quitefastmst.omp_set_num_threads(draw.threads)
        return lambda: quitefastmst.mst_euclid(X, min_samples - 1)[0]

    def agrees(ours: fd.Pairs, theirs: np.ndarray) -> bool:
        return close(1e-6)(np.sort(ours.distance), np.sort(theirs))

    peer = Peer("quitefastmst", quitefastmst, agrees, target)
    return Contest(lambda: fd.spanning_tree(X, min_samples=min_samples), [peer])


@case(d=[128, 384], spread=["random"], quick=True)
@case(d=[128], spread=["clustered"])
def spanning_tree(draw: Draw, d: int, spread: str) -> Contest:
    return _spanning_tree(draw, _rows(draw, spread, 8000, d), 1, 10)


@case(quick=True)
def spanning_tree_of_embeddings(draw: Draw) -> Contest:
    X = np.load(draw.data("embeddings.npz"))["minilm"].astype(float)
    return _spanning_tree(draw, X[: draw.size(len(X), 300)], 5, 10)


@case(d=[2, 3, 5], spread=["random"], min_samples=[1])
@case(d=[2], spread=["clustered"], min_samples=[1, 10])
def spanning_tree_at_scale(draw: Draw, d: int, spread: str, min_samples: int) -> Contest:
    return _spanning_tree(draw, _rows(draw, spread, 1_000_000, d), min_samples, 1)


def _same_radius(rows: Any, metric: str) -> Callable[[Any, Any], bool]:
    """Ties and rounding send the picks other ways, but those cover the rows about as closely."""

    def agrees(ours: Any, theirs: Any) -> bool:
        X = rows(slice(None))
        a, b = (fd.topk(X, rows(np.array(picks)), k=1, metric=metric)[1].max() for picks in (ours, theirs))
        return len(ours) == len(theirs) and bool(abs(a - b) <= 0.05 * b)

    return agrees


@case(n=[100_000, 1_000_000], quick=True)
def farthest_points(draw: Draw, n: int) -> Contest:
    X = draw.rng.random((draw.size(n, 3000), 3), np.float32)
    k = max(len(X) // 100, 200)

    def fpsample() -> Callable[[], Any]:
        import fpsample

        height = 5 if len(X) < 10_000 else 7 if len(X) < 300_000 else 9  # as its manual advises
        return lambda: fpsample.bucket_fps_kdline_sampling(X, k, height, start_idx=0)

    peer = Peer("fpsample bucket", fpsample, _same_radius(X.__getitem__, "euclidean"), 1)
    return Contest(lambda: fd.farthest(X, k), [peer])


@case(quick=True)
def farthest_fingerprints(draw: Draw) -> Contest:
    packed = np.load(draw.data("molecules.npz"))["morgan2048"]
    packed = packed[: draw.size(len(packed), 600)]
    X, k = fd.Bits(packed), len(packed) // 20

    def rdkit() -> Callable[[], Any]:
        from rdkit import DataStructs, SimDivFilters

        rows, picker = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in packed], SimDivFilters.MaxMinPicker()
        return lambda: list(picker.LazyBitVectorPick(rows, len(rows), k, [0]))

    peer = Peer("RDKit MaxMinPicker", rdkit, _same_radius(lambda rows: fd.Bits(packed[rows]), "tanimoto"), 5)
    return Contest(lambda: fd.farthest(X, k, metric="tanimoto"), [peer])
