"""Dedup under a memory budget, beside the same call with less data or more memory.

A budget is for a whole process, so each call has one of its own, whose start is timed too. A case fails if that passes
its budget. The largest needs 35 GB of disk.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from string import ascii_letters
from typing import Any

import numpy as np
import pytest

import fastdist as fd

from .. import corpus
from ..cases import Contest, Draw, Peer, case

FOLDER = tempfile.TemporaryDirectory(prefix="fastdist-bench-")  # removed when Python exits
SHARD_BYTES, RESULT_BYTES = 25 * 10**6, 17

CALL = """
import sys, zlib
import fastdist as fd

files, kind, options = {arguments!r}
found = fd.dedup(fd.Dataset(files, kind=kind), **options)
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0] if sys.platform == "linux" else 0
print(len(found.keep), zlib.crc32(found.representative), peak)
"""


def _dedup(files: list[str], kind: str, threads: int, megabytes: int | None, **threshold: float) -> int:
    """A checksum of the answer."""
    options = {"memory": megabytes and megabytes * 10**6, "scratch": FOLDER.name, "workers": threads, **threshold}
    command = [sys.executable, "-c", CALL.format(arguments=(files, kind, options))]
    rows, checksum, kilobytes = map(int, subprocess.check_output(command, cwd=Path(fd.__file__).parents[1]).split())
    peak = (1024 * kilobytes - RESULT_BYTES * rows) / 1e6
    assert megabytes is None or peak <= megabytes, f"{peak:,.0f} MB besides the result"
    return checksum


def _emptied() -> Path:
    """The folder, without the input of the last case."""
    for path in Path(FOLDER.name).glob("*.*"):
        path.unlink()
    return Path(FOLDER.name)


def _shards(draw: Draw, variant: str, megabytes: int) -> list[str]:
    """One corpus over and over with its letters exchanged. A twentieth of each shard comes from an earlier one."""
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    texts = [text.encode() for text in corpus.texts(variant, draw.size(SHARD_BYTES, 50_000), draw.rng)]
    folder, exchanges, files = _emptied(), [], []
    for shard in range(10 if draw.tiny else megabytes * 10**6 // SHARD_BYTES):
        letters = "".join(draw.rng.permutation(list(ascii_letters[:26])))
        exchanges.append(bytes.maketrans(ascii_letters.encode(), (letters + letters.upper()).encode()))
        origins = np.where(draw.rng.random(len(texts)) < 0.05, draw.rng.integers(shard + 1, size=len(texts)), shard)
        column = pa.array([text.translate(exchanges[k]) for text, k in zip(texts, origins, strict=True)], pa.string())
        files.append(str(folder / f"{shard:04}.parquet"))
        pq.write_table(pa.table({"text": column}), files[-1])
    return files


def _with_all_memory(call: Any, target: float | None) -> Peer:
    return Peer("with all memory", lambda: partial(call, None), int.__eq__, target, rival=False)


@case(variant=["real", "boilerplate"], megabytes=[200], memory=[400])
def texts(draw: Draw, variant: str, megabytes: int, memory: int) -> Contest:
    call = partial(_dedup, _shards(draw, variant, megabytes), "texts", draw.threads, min_similarity=0.8)
    return Contest(partial(call, memory), [_with_all_memory(call, None)])


@case(variant=["real"], megabytes=[10_000], memory=[2000])
def texts_at_scale(draw: Draw, variant: str, megabytes: int, memory: int) -> Contest:
    files = _shards(draw, variant, megabytes)
    call = partial(_dedup, kind="texts", threads=draw.threads, megabytes=memory, min_similarity=0.8)
    tenth = Peer("a tenth, ten times", lambda: partial(call, files[: len(files) // 10]), None, 0.5, 0.1, rival=False)
    return Contest(partial(call, files), [tenth])


@case(rows=[8_000_000], memory=[300])
def hashes(draw: Draw, rows: int, memory: int) -> Contest:
    """A tenth are a bit away from another."""
    pytest.importorskip("pyarrow")
    codes, path = draw.rng.integers(2**64, size=draw.size(rows), dtype=np.uint64), _emptied() / "codes.npy"
    copies, sources = draw.rng.integers(len(codes), size=(2, len(codes) // 10))
    codes[copies] = codes[sources] ^ np.uint64(1) << draw.rng.integers(64, size=len(copies), dtype=np.uint64)
    np.save(path, codes.view(np.uint8).reshape(-1, 8))
    call = partial(_dedup, [str(path)], "bits", draw.threads, max_distance=4)
    return Contest(partial(call, memory), [_with_all_memory(call, 1 / 3)])


@case(rows=[100_000_000], memory=[1000])
def hashes_at_scale(draw: Draw, rows: int, memory: int) -> Contest:
    return hashes(draw, rows, memory)


@case(megabytes=[100], passages=[1000])
def decontaminate(draw: Draw, megabytes: int, passages: int) -> Contest:
    data = fd.Dataset(_shards(draw, "real", megabytes), kind="texts")
    import pyarrow.parquet as pq

    documents = pq.read_table(data.files[0])["text"].to_pylist()
    test = fd.Sets.from_texts([documents[k][100:700] for k in draw.rng.integers(len(documents), size=passages)], 5)
    options = {"against": test, "within": False, "metric": "overlap", "min_similarity": 0.8, "workers": draw.threads}

    def shingle() -> list[int]:
        return [len(fd.Sets.from_texts(pq.read_table(file)["text"], 5, workers=draw.threads)) for file in data.files]

    return Contest(partial(fd.dedup, data, **options), [Peer("only reading and shingling", lambda: shingle, None, 0.5)])
