"""Reference answers for public data sets, found by brute force."""

import gzip

import numpy as np
import pytest

import fastdist as fd


def load(data, name):
    if name == "icons":
        with gzip.open(data / "icons_phash.txt.gz", "rt") as lines:
            return fd.Bits.from_hex([line.split("\t")[0] for line in lines])
    file = {
        "phash": "fashion_phash",
        "minilm": "embeddings",
        "simhash": "text_signatures",
        "minhash": "text_signatures",
    }
    rows = np.load(data / f"{file.get(name, 'molecules')}.npz")[name]
    if name in ("minilm", "minhash"):
        return rows
    return fd.Bits(rows, 166 if name == "maccs166" else None, "big" if name.endswith("hash") else "little")


def cases(name, metric, key, thresholds, pairs, kept):
    return [(name, metric, {key: each}, *counts) for each, *counts in zip(thresholds, pairs, kept, strict=True)]


RADII, TANIMOTO = (
    ("hamming", "max_distance", [0, 2, 4, 8]),
    ("tanimoto", "min_similarity", [0.7, 0.8, 0.9, 1]),
)


@pytest.mark.parametrize(
    ("name", "metric", "threshold", "pairs", "kept"),
    [
        *cases("phash", *RADII, [898, 21_096, 177_334, 2_820_141], [69_469, 65_346, 56_760, 32_889]),
        *cases("icons", *RADII, [3, 17, 49, 246], [856, 846, 819, 698]),
        *cases("simhash", *RADII, [3, 65, 434, 3_003], [3_997, 3_956, 3_844, 3_552]),
        *cases("minhash", "hamming", "min_similarity", [64 / 128, 103 / 128], [12_782, 2_039], [3_055, 3_637]),
        *cases("morgan2048", *TANIMOTO, [5_669, 1_559, 589, 441], [18_101, 19_045, 19_553, 19_644]),
        *cases("maccs166", *TANIMOTO, [838_426, 381_020, 92_734, 2_147], [5_292, 11_436, 16_529, 18_890]),
        *cases("minilm", "cosine", "min_similarity", [0.8, 0.9, 0.95], [2_922, 1_267, 573], [4_460, 5_120, 5_559]),
    ],
    ids=str,
)
def test_pairs_and_kept(data, name, metric, threshold, pairs, kept):
    rows = load(data, name)
    assert len(fd.pairs(rows, metric=metric, **threshold)) == pairs
    assert fd.dedup(rows, metric=metric, **threshold).keep.sum() == kept


def test_nearest_embeddings(data):
    indices, distances = fd.topk(load(data, "minilm"), k=3, metric="cosine")
    assert indices[1].tolist() == [3817, 277, 5296]
    assert 1 - distances[1] == pytest.approx([0.9319, 0.9187, 0.9176], abs=5e-5)
