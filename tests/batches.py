"""Random batches for an Index, of every kind of rows and in many types."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

import fastdist as fd

BIG = 15 * 10**17


def numbers(rng, rows):
    """A batch as the user gives it, and its values as Python numbers."""
    values = rng.integers(0, 4, (rows, 4))
    forms = [
        *(values.astype(dtype) for dtype in (bool, "u1", "i8", ">u8", "f2", "g", object)),
        (values / 3).astype("f4"),
        values * 1000.1,
        pd.DataFrame(values, columns=list("abcd")),
        np.ma.masked_equal(values, 3),
        values.tolist() or values,
    ]
    batch = forms[rng.integers(len(forms))]
    return batch, np.ma.filled(np.ma.array(batch, dtype=float), np.nan).tolist()


def labels(rng, rows):
    values = rng.integers(0, 3, (rows, 4))
    forms = [values + BIG, (values + BIG).astype("u8"), values.astype("u8") + 2**63, -values, values / 2]
    forms += [values.astype("i1"), values.astype(str), np.where(values == 2, None, values)]
    batch = forms[rng.integers(len(forms))]
    return (batch.tolist() if rows and rng.integers(2) else batch), batch.tolist()


def sparse(rng, rows):
    values = rng.integers(0, 3, (rows, 4))
    return [values, csr_array(values), csr_array(values.astype("f4")).tocoo()][rng.integers(3)], values.tolist()


def bits(rng, rows):
    values, order = rng.integers(0, 2, (rows, 13)), ["big", "little"][rng.integers(2)]
    return fd.Bits(np.packbits(values, axis=1, bitorder=order), 13, order), values.tolist()


def sets(rng, rows):
    items = [[0, 1, 2, 3], [1, 2, "a", "b"], ["b", "c", (1, 2), 3]][rng.integers(3)]
    values = [[item for item in items if rng.integers(2)] for _ in range(rows)]
    return fd.Sets.from_iterables(values), values


def strings(rng, rows):
    letters = list(["ab", "abé", "a語😀"][rng.integers(3)])
    values = ["".join(rng.choice(letters, rng.integers(5))) for _ in range(rows)]
    return [values, np.array(values, str), pd.Series(values, dtype=object)][rng.integers(3)], values


def spread(u, v):
    return np.abs(u.astype(float) - v.astype(float)).max()


def table(dtype):
    return lambda values: np.array(values, dtype).reshape(-1, 4)


KINDS = {
    "euclidean": (numbers, table(float), "euclidean", 2.1),
    "cosine": (numbers, table(float), "cosine", 0.111),
    "function": (numbers, table(float), spread, 1.1),
    "labels": (labels, table(object), "hamming", 0.5),
    "sparse": (sparse, lambda values: vstack([csr_array(table(float)(values))]), "cityblock", 2),
    "bits": (bits, lambda values: fd.Bits.from_bool(np.reshape(values, (-1, 13))), "hamming", 4),
    "sets": (sets, fd.Sets.from_iterables, "jaccard", 0.5),
    "strings": (strings, list, "levenshtein", 1),
}
