"""Shards of text in, cleaned shards out, beside scripts on MinHash libraries. Reading and writing are timed.

Each script is set to find at least 95% of the pairs, and its missed and false ones are printed. Those are judged by
our shingles, so a few come from how a library cuts words. The slow scripts are timed on the first shards.
"""

import json
import multiprocessing
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import fastdist as fd

from .. import corpus
from ..cases import Contest, Draw, Peer, case

FOLDER = tempfile.TemporaryDirectory(prefix="fastdist-bench-")  # removed when Python exits
SHARDS, SHINGLE, SIMILARITY, RECALL = 16, 5, 0.8, 0.95
# The fewest hashes, and so the quickest script, that reach the recall. Their estimate is rough, hence the lower bar.
HASHES, BANDS, ESTIMATE = 32, 8, 0.7

Found = set[tuple[int, int]]
Finder = Callable[[list[Path], int], Found]


def read_texts(path: Path) -> list[str]:
    import pyarrow.json
    import pyarrow.parquet as pq

    return (pq.read_table(path, columns=["text"]) if path.suffix == ".parquet" else pyarrow.json.read_json(path))[
        "text"
    ].to_pylist()


def shingles(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+|[$+<=>|~]", text.lower())
    return list(map(" ".join, zip(*(words[start:] for start in range(SHINGLE)), strict=False))) or [text]


def by_gaoya(paths: list[Path], threads: int) -> Found:
    from gaoya.minhash import MinHashStringIndex

    texts = [text for path in paths for text in read_texts(path)]
    index = MinHashStringIndex(32, ESTIMATE, BANDS, HASHES // BANDS, None, "word", True, (SHINGLE, SHINGLE), "smallvec")
    index.par_bulk_insert_docs(list(range(len(texts))), texts)
    return {(i, j) for i, near in enumerate(index.par_bulk_query(texts)) for j in near if i < j}


def signed(sign: Callable[[Path], list[Any]], paths: list[Path], threads: int) -> list[Any]:
    """Shingles made in Python take a process for each core."""
    with multiprocessing.get_context("fork").Pool(threads) as pool:
        return [signature for part in pool.map(sign, paths, 1) for signature in part]


def sign_by_rensa(path: Path) -> list[Any]:
    from rensa import RMinHash

    return RMinHash.from_token_sets(map(shingles, read_texts(path)), HASHES, 1)


def by_rensa(paths: list[Path], threads: int) -> Found:
    from rensa import RMinHashLSH

    signatures, index = signed(sign_by_rensa, paths, threads), RMinHashLSH(ESTIMATE, HASHES, BANDS)
    index.insert_many(signatures)
    return likely(signatures, index.query_all(signatures))


def sign_by_datasketch(path: Path) -> list[Any]:
    from datasketch import LeanMinHash, MinHash

    sets = (list(map(str.encode, shingles(text))) for text in read_texts(path))
    return list(map(LeanMinHash, MinHash.generator(sets, num_perm=HASHES)))


def by_datasketch(paths: list[Path], threads: int) -> Found:
    from datasketch import MinHashLSH

    signatures = signed(sign_by_datasketch, paths, threads)
    index = MinHashLSH(num_perm=HASHES, params=(BANDS, HASHES // BANDS))
    for row, signature in enumerate(signatures):
        index.insert(row, signature)
    return likely(signatures, list(map(index.query, signatures)))


def likely(signatures: list[Any], candidates: list[list[int]]) -> Found:
    pairs = ((i, j) for i, near in enumerate(candidates) for j in near if i < j)
    return {(i, j) for i, j in pairs if signatures[i].jaccard(signatures[j]) >= ESTIMATE}


def script(find: Finder, paths: list[Path], counts: list[int], threads: int) -> Found:
    import pyarrow.parquet as pq

    found, keep = find(paths, threads), np.ones(sum(counts), bool)
    for i, j in sorted(found):
        keep[j] &= not keep[i]
    with tempfile.TemporaryDirectory(dir=FOLDER.name) as folder:

        def write(path: Path, kept: np.ndarray) -> None:
            if path.suffix == ".parquet":
                pq.write_table(pq.read_table(path).filter(kept), Path(folder, path.name))
            else:
                with open(path, "rb", 1 << 20) as lines, open(Path(folder, path.name), "wb", 1 << 20) as file:
                    file.writelines(compress(lines, kept.tolist()))

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write, paths, np.split(keep, np.cumsum(counts[:-1], dtype=int))))
    return found


def save(texts: list[str], suffix: str) -> tuple[list[Path], list[int]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    shutil.rmtree(folder := Path(FOLDER.name, "shards"), ignore_errors=True)
    folder.mkdir()
    paths, parts = [folder / f"{n:02}.{suffix}" for n in range(SHARDS)], np.array_split(range(len(texts)), SHARDS)
    for path, rows in zip(paths, parts, strict=True):
        records = [{"id": row, "url": f"https://example.org/{row}", "text": texts[row]} for row in rows.tolist()]
        if suffix == "parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        else:
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return paths, list(map(len, parts))


@case(variant=["real"], suffix=["jsonl"], quick=True)
@case(variant=["real", "distinct"], suffix=["parquet"])
@case(variant=["boilerplate"], suffix=["jsonl"])
def cleaned(draw: Draw, variant: str, suffix: str) -> Contest:
    pytest.importorskip("pyarrow")
    texts = corpus.texts(variant, draw.size(100_000_000, 500_000), draw.rng)
    paths, counts = save(texts, suffix)
    exact = fd.pairs(fd.Sets.from_texts(texts, SHINGLE), min_similarity=SIMILARITY)

    def ours() -> fd.Duplicates:
        data = fd.Dataset(paths, "text", kind="texts", shingle=SHINGLE)
        verdict = fd.dedup(data, min_similarity=SIMILARITY)
        with tempfile.TemporaryDirectory(dir=FOLDER.name) as folder:
            data.write(folder, verdict.keep)
        return verdict

    def peer(name: str, find: Finder, shards: int, target: float | None) -> Peer:
        rows = sum(counts[:shards])

        def prepare() -> Callable[[], Found]:
            os.environ["RAYON_NUM_THREADS"] = str(draw.threads)
            import_module(name)
            return partial(script, find, paths[:shards], counts[:shards], draw.threads)

        def agrees(verdict: fd.Duplicates, found: Found) -> bool:
            true = {(i, j) for i, j in zip(exact.i.tolist(), exact.j.tolist(), strict=True) if j < rows}
            missed = len(true - found)
            print(f"{name}, {variant}: of {len(true):,} pairs, missed {missed:,}; {len(found - true):,} false")
            keep = np.ones(rows, bool)
            for i, j in sorted(true):
                keep[j] &= not keep[i]
            by_chance = 2 * len(true) ** 0.5 * (1 - RECALL) ** 0.5 + 1
            return np.array_equal(verdict.keep[:rows], keep) and missed <= (1 - RECALL) * len(true) + by_chance

        return Peer(name, prepare, agrees, target, shards / SHARDS)

    few = min(max(draw.threads, 2), SHARDS)
    peers = [
        peer("gaoya", by_gaoya, SHARDS, 2),
        peer("rensa", by_rensa, few, 2),
        peer("datasketch", by_datasketch, few, None),
    ]
    return Contest(ours, peers)
