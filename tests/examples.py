"""Seeded inputs that suit each metric, shared by the tests."""

import numpy as np

from fastdist._base.metrics import VECTORS
from tests.oracle import BOOLEAN

METRICS = sorted({metric.name for metric in VECTORS.values()})


def rows_for(metric, rng, count, columns):
    if metric == "haversine":
        return rng.uniform(-1, 1, (count, 2)) * [np.pi / 2, np.pi]
    if metric == "haversine_km":
        return rng.uniform(-1, 1, (count, 2)) * [90, 180]
    if metric in BOOLEAN or metric == "hamming":
        return (rng.random((count, columns)) < 0.4).astype(float)
    if metric == "jensenshannon" or VECTORS[metric].domain in ("distributions", "amounts"):
        return rng.random((count, columns)) ** 3
    rows = rng.standard_normal((count, columns))
    if VECTORS[metric].takes_missing:
        rows[rng.random(rows.shape) < 0.2] = np.nan
    return rows


def params_for(metric, rng, columns, weighted=False):
    params = {"w": rng.random(columns)} if weighted and "w" in VECTORS[metric].parameters else {}
    if metric == "minkowski":
        params["p"] = 3 if columns % 2 else 2.5
    elif metric == "alpha":
        params["alpha"] = 0.5 if columns % 2 else -1.5
    elif metric == "seuclidean":
        params["V"] = rng.random(columns) + 0.5
    elif metric == "mahalanobis":
        root = rng.standard_normal((columns, 2 * columns))
        params["VI"] = root @ root.T / columns
    return params


def misspelt(rng, alphabet, count, lengths, most_edits):
    """Strings of which every other one is up to `most_edits` away from an earlier one, in random order."""
    strings = []
    for row in range(count):
        if row % 2 == 0:
            strings.append(rng.integers(0, len(alphabet), rng.choice(lengths)).tolist())
            continue
        codes = list(strings[rng.integers(row)])
        for removed, added in rng.choice([[0, 1], [1, 0], [1, 1]], rng.integers(most_edits + 1)):
            at = rng.integers(len(codes) + 1)
            codes[at : at + removed] = rng.integers(0, len(alphabet), added).tolist()
        strings.append(codes)
    return ["".join(alphabet[code] for code in strings[row]) for row in rng.permutation(count)]
