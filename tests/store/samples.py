"""The rows of the stores in fixtures/. Those were written once, in their format, and are never written again.

`python -m tests.store.samples` adds the ones that are not there yet.
"""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import fastdist as fd
from fastdist._rows.count_vectors import CountVectors
from fastdist._rows.foreign import BFLOAT16
from fastdist._rows.vectors import Vectors

FIXTURES = Path(__file__).with_name("fixtures")
ROWS, ADDED, REMOVED = 16, 15, [1, 2, 3, 4, 9]
TABLE = (np.arange(ROWS)[:, None] * [3, 5, 7, 11] + np.arange(ROWS)[:, None] ** 2) % 13 // 2
WORDS = ["Café", "tea", "€5", "ﬁne", "語", "İz", "a+b"]
TEXTS = [" ".join(WORDS[value] for value in row) for row in TABLE]
ITEMS = ["é", 7, (1, "a"), b"\xff", None, frozenset({2.5}), float("nan")]
GAPS = np.where(TABLE == 6, np.nan, TABLE)


def model():
    return fd.Mahalanobis.from_transform(np.tril(np.ones((4, 4))) / 2, [1, 0, 2, 0])  # exact on any CPU


# The rows, the metric and its parameters.
SAMPLES = {
    "vectors": (Vectors(TABLE.astype("f4"), None, ("a", "b", "c", 4)), "minkowski", {"p": 3, "w": [1, 2, 0.5, 1]}),
    "bfloat16": (Vectors((TABLE.astype("<f4").view("<u4") >> 16).astype("<u2").view(BFLOAT16)), "inner_product", {}),
    "model": (TABLE, model(), {}),
    "labels": (np.array(WORDS)[TABLE], "hamming", {}),
    "bits": (fd.Bits(TABLE.astype("u1") * 37, 29, "little"), "tversky", {"alpha": 0.25, "beta": 1}),
    "hashes": (fd.Bits.from_hex([f"{a:x}{b:x}{c:x}" for a, b, c, _ in TABLE]), "hamming", {}),
    "integer sets": (fd.Sets.from_iterables(TABLE * 10**11), "overlap", {}),
    "sets": (fd.Sets.from_iterables([ITEMS[value] for value in row] for row in TABLE), "jaccard", {}),
    "texts": (fd.Sets.from_texts([*TEXTS[:-1], "Short"], 2), "jaccard", {}),
    "characters": (fd.Sets.from_texts(TEXTS, 4, "character"), "jaccard", {}),
    "sparse": (csr_array(TABLE / 2), "cosine", {}),
    "counts": (CountVectors.from_dense(Vectors(TABLE.astype(float))), "minmax", {}),
    "ratings": (csr_array((GAPS[GAPS >= 0], np.nonzero(GAPS >= 0))), "nan_correlation", {"min_overlap": 3}),
    "strings": ([None, *TEXTS[1:]], "jaro_winkler", {"prefix_weight": 0.2, "normalize": "sorted"}),
}


def taken(rows, numbers):
    if isinstance(rows, list):
        return [rows[number] for number in numbers]
    return rows._take(np.array(numbers)) if hasattr(rows, "_take") else rows[list(numbers)]


def ids_of(name):
    """Text, integers or none."""
    return {"vectors": [-(2**63) + row for row in range(ROWS)], "sparse": None}.get(
        name, [f"é{row}" for row in range(ROWS)]
    )


def folder_of(name):
    return FIXTURES / "format1" / name.replace(" ", "_")


def write(name):
    """Two segments, of which the first has gaps in its numbers, and a removed row."""
    (rows, metric, params), ids = SAMPLES[name], ids_of(name)
    with fd.Index.create(
        folder_of(name), taken(rows, range(ADDED)), metric, ids=ids and ids[:ADDED], **params
    ) as index:
        index.remove(REMOVED[:-1])
        index.remove(REMOVED[-1])
        index.add(taken(rows, range(ADDED, ROWS)), ids and ids[ADDED:])
    (folder_of(name) / "lock").unlink(missing_ok=True)


if __name__ == "__main__":
    for each in SAMPLES:
        if not folder_of(each).exists():
            write(each)
