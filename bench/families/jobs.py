"""Whole jobs that would otherwise go through a matrix: silhouettes, Butina's clusters, joins and unchanged scripts."""

import gzip
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import fastdist as fd

from ..cases import Contest, Draw, Peer, case, close


@case(metric=["euclidean"], quick=True)
@case(metric=["cityblock"])
def silhouette(draw: Draw, metric: str) -> Contest:
    labels = draw.rng.integers(0, 20, draw.size(20_000))
    X = draw.rng.normal(size=(20, 64))[labels] + draw.rng.normal(size=(len(labels), 64))

    def prepare() -> Callable[[], Any]:
        from sklearn.metrics import silhouette_samples

        # Its Euclidean distances are threaded by BLAS, and the others only by jobs.
        return lambda: silhouette_samples(X, labels, metric=metric, n_jobs=1 if metric == "euclidean" else draw.threads)

    peer = Peer("scikit-learn", prepare, close(1e-9), 4 if metric == "euclidean" else 15)
    return Contest(lambda: fd.silhouette(X, labels, metric=metric), [peer])


@case(rows=[1_000_000])
def butina_at_scale(draw: Draw, rows: int) -> Contest:
    """Real fingerprints, each with a tenth of its bits taken from another, as in a series of analogues."""
    real = np.load(draw.data("molecules.npz"))["morgan2048"]
    packed = real[draw.rng.integers(0, len(real), draw.size(rows))]
    for start in range(0, len(packed), 50_000):
        block = packed[start : start + 50_000]
        swapped = draw.rng.integers(0, 10, block.shape, np.uint8) == 0
        np.copyto(block, real[draw.rng.integers(0, len(real), len(block))], where=swapped)
    X = fd.Bits(packed, bitorder="little")
    return Contest(
        lambda: fd.dedup(X, metric="tanimoto", min_similarity=0.7, priority="neighbours"), [], most_bytes=1e9
    )


@case(library=["pandas", "polars"], column=["names", "embeddings"])
def join(draw: Draw, library: str, column: str) -> Contest:
    import narwhals as nw
    import pyarrow as pa

    pytest.importorskip(library)
    if column == "names":
        with gzip.open(draw.data("cities.txt.gz"), "rt", encoding="utf-8") as file:
            right = file.read().splitlines()[: draw.size(34_000)]
        left, options = [name[::-1] if row % 2 else name[1:] for row, name in enumerate(right[::4])], {}
        columns = pa.array(left), pa.array(right)
    else:
        left, right = (draw.rng.standard_normal((draw.size(rows), 384), np.float32) for rows in (3000, 30_000))
        columns, options = (
            [pa.FixedSizeListArray.from_arrays(rows.ravel(), 384) for rows in (left, right)],
            {"metric": "cosine"},
        )
    tables = [
        nw.from_arrow(pa.table({"key": keys, "id": np.arange(len(keys))}), backend=library).to_native()
        for keys in columns
    ]

    def agrees(ours: Any, theirs: Any) -> bool:
        return np.array_equal(ours["id_right"].to_numpy(), theirs[0].ravel())

    search = Peer("our topk alone", lambda: lambda: fd.topk(left, right, k=3, **options), agrees, 1 / 1.2, rival=False)
    return Contest(lambda: fd.join(*tables, on="key", k=3, **options), [search])


@case()
def unchanged_script(draw: Draw) -> Contest:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform
    from sklearn.metrics import pairwise_distances

    X = draw.rng.normal(size=(draw.size(10_000, 200), 64))

    def script() -> Any:
        return linkage(squareform(pairwise_distances(X, metric="cityblock"), checks=False), "average")

    def accelerated() -> Any:
        with fd.accelerate():
            return script()

    return Contest(accelerated, [Peer("the script as it is", lambda: script, close(1e-9), 5)])
