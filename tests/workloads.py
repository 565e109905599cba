"""One job for each kind of rows and each search method, for the tests that must hold of them all."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import fastdist as fd
from tests.forcing import forced


def floats(columns, dtype, rng, count):
    return rng.random((count, columns), dtype)


def integers(columns, rng, count):
    return rng.integers(0, 3, (count, columns), np.uint32)


def masks(columns, rng, count):
    return rng.integers(0, 2, (count, columns), bool)


def bits(width, rng, count):
    return fd.Bits(rng.integers(0, 256, (count, width), np.uint8))


def sparse(rng, count):
    from scipy.sparse import csr_array

    columns = rng.integers(0, 10, (count, 8)) + np.arange(0, 80, 10)
    return csr_array((rng.random(columns.size), columns.ravel(), np.arange(0, columns.size + 1, 8)), (count, 80))


def sets(rng, count):
    return fd.Sets.from_sparse(sparse(rng, count))


def strings(length, rng, count):
    return rng.integers(97, 101, (count, length), np.uint32).view(f"U{length}").ravel().tolist()


class Workload(NamedTuple):
    name: str
    rows: Callable  # of a generator and a count
    metric: str
    near: float  # a distance that few pairs are within
    method: str = "scan"

    def forced(self):
        # A few masks are not packed into bits, and deletions search only within one collection.
        return forced(self.method, or_scan=self.name in ("masks", "typos"))

    def calls(self, X, Y, **options):
        """Each bulk call, by name. Y has no more rows than X."""
        options["metric"] = self.metric
        near = {"max_distance": self.near, **options}
        return {
            "cdist": partial(fd.cdist, X, Y, **options),
            "pdist": partial(fd.pdist, Y, **options),
            "paired": partial(fd.paired, X, X, **options),
            "topk": partial(fd.topk, X, k=3, **near),
            "pairs": partial(fd.pairs, X, Y, **near),
            "dedup": partial(fd.dedup, X, **near),
            "components": partial(fd.dedup, X, against=Y, method="components", **near),
            "index": lambda: fd.Index(X, **options).topk(Y, k=3, max_distance=self.near),
        }

    def small_calls(self, count, **options):
        rng = np.random.default_rng(0)
        return self.calls(self.rows(rng, count), self.rows(rng, count // 4), **options)

    def answers(self, count=500, **options):
        with self.forced():
            return {name: fingerprint(call()) for name, call in self.small_calls(count, **options).items()}


def fingerprint(result):
    """Equal for equal results of any call, in any process."""
    if isinstance(result, tuple):
        return [fingerprint(part) for part in result]
    if isinstance(result, fd.Pairs | fd.Duplicates):
        return [fingerprint(getattr(result, name)) for name in result.__slots__ if not name.startswith("_")]
    return hashlib.sha1(np.ascontiguousarray(result)).hexdigest()


WORKLOADS = [
    Workload("vectors", partial(floats, 24, np.float64), "cityblock", 4.5),
    Workload("distributions", partial(floats, 8, np.float32), "jensenshannon", 0.06),
    Workload("embeddings", partial(floats, 48, np.float32), "cosine", 0.12, "screen"),
    Workload("components", partial(floats, 40, np.float32), "euclidean", 1.7, "projection"),
    Workload("points", partial(floats, 6, np.float64), "euclidean", 0.15, "kd_tree"),
    Workload("signatures", partial(integers, 24), "hamming", 0.3, "multi_index"),
    Workload("masks", partial(masks, 100), "dice", 0.25, "folding"),
    Workload("bits", partial(bits, 21), "yule", 0.5),
    Workload("fingerprints", partial(bits, 32), "jaccard", 0.52, "folding"),
    Workload("hashes", partial(bits, 4), "hamming", 5, "multi_index"),
    Workload("sets", sets, "jaccard", 0.55),
    Workload("baskets", sets, "dice", 0.4, "inverted_index"),
    Workload("sparse", sparse, "cosine", 0.25),
    Workload("terms", sparse, "cosine", 0.25, "inverted_index"),
    Workload("strings", partial(strings, 14), "normalized_levenshtein", 0.3),
    Workload("names", partial(strings, 10), "levenshtein", 2, "pass_join"),
    Workload("people", partial(strings, 10), "jaro_winkler", 0.08, "pass_join"),
    Workload("typos", partial(strings, 9), "levenshtein", 1, "deletions"),
    Workload("barcodes", partial(strings, 16), "hamming", 5, "multi_index"),
]
