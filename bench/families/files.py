"""Reading files beside NumPy and pandas, and whole runs of the command line beside the scripts that they replace."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import fastdist as fd

from ..cases import Contest, Draw, Peer, case

FOLDER = tempfile.TemporaryDirectory(prefix="fastdist-bench-")  # removed when Python exits

TABLES = {"long numbers": (10_000, 64, "%.18e"), "narrow": (300_000, 3, "%.4f"), "wide": (500, 2000, "%.4f")}

FAISS_DEDUP = """
import sys, faiss, numpy as np
faiss.omp_set_num_threads(int(sys.argv[2]))
digits, names = zip(*map(str.split, open(sys.argv[1])))
codes = np.frombuffer(bytes.fromhex("".join(digits)), np.uint8).reshape(-1, 8)
index = faiss.IndexBinaryMultiHash(64, 4, 16)
index.add(codes)
starts, _, near = index.range_search(codes, 4)
dropped = np.zeros(len(codes), bool)
for row in np.flatnonzero(np.diff(starts) > 1):
    if not dropped[row]:
        others = near[starts[row] : starts[row + 1]]
        dropped[others[others > row]] = True
print(*(names[row] for row in np.flatnonzero(dropped)), sep="\\n")
"""

SKLEARN_TOPK = """
import sys, numpy as np, pandas as pd
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
threadpool_limits(int(sys.argv[2]))
distances, near = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(np.load(sys.argv[1])).kneighbors()
rows, ranks = np.indices(near.shape)
columns = {"id": rows, "neighbour": near, "rank": ranks + 1, "distance": distances}
pd.DataFrame({name: values.ravel() for name, values in columns.items()}).to_csv(sys.stdout, sep="\\t", index=False)
"""


def _hash_list(draw: Draw, rows: int) -> Path:
    """A tenth of the hashes are one bit from another."""
    codes = draw.rng.integers(2**64, size=draw.size(rows), dtype=np.uint64)
    copies = len(codes) // 10
    codes[-copies:] = codes[:copies] ^ np.uint64(1) << draw.rng.integers(64, size=copies, dtype=np.uint64)
    path = Path(FOLDER.name, "hashes.txt")
    path.write_text("".join(f"{code:016x}\timages/{row}.jpg\n" for row, code in enumerate(codes.tolist())))
    return path


def _python(*arguments: object) -> Callable[[], bytes]:
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True).stdout


def _script(needs: list[str], *arguments: object) -> Callable[[], Callable[[], bytes]]:
    def prepare() -> Callable[[], bytes]:
        for package in needs:
            __import__(package)
        return _python("-c", *arguments)

    return prepare


@case(shape=list(TABLES), quick=True)
def table(draw: Draw, shape: str) -> Contest:
    rows, columns, digits = TABLES[shape]
    path = Path(FOLDER.name, "table.csv")
    np.savetxt(path, draw.rng.normal(size=(draw.size(rows), columns)), fmt=digits, delimiter=",")
    peer = Peer("numpy.loadtxt", lambda: lambda: np.loadtxt(path, delimiter=","), np.array_equal, 1)
    return Contest(lambda: fd.read_table(path)[1], [peer])


@case(quick=True)
def million_hashes(draw: Draw) -> Contest:
    path = _hash_list(draw, 1_000_000)

    def with_pandas() -> Callable[[], Any]:
        import pandas as pd

        def read() -> tuple[list[str], bytes]:
            frame = pd.read_csv(path, sep="\t", header=None, dtype=object)
            return frame[1].tolist(), bytes.fromhex("".join(frame[0].tolist()))

        return read

    peer = Peer("pandas", with_pandas, lambda ours, theirs: (ours[0], ours[1].packed.tobytes()) == theirs)
    return Contest(lambda: fd.read_hashes(path), [peer])


@case(rows=[200_000], quick=True)
@case(rows=[1_000_000])
def dedup_command(draw: Draw, rows: int) -> Contest:
    path = _hash_list(draw, rows)
    options = f"--kind bits --max-distance 3 --only dropped --workers {draw.threads}".split()
    peer = Peer("a Faiss script", _script(["faiss"], FAISS_DEDUP, path, draw.threads), bytes.__eq__, 2)
    return Contest(_python("-m", "fastdist", "dedup", path, *options), [peer])


@case()
def topk_command(draw: Draw) -> Contest:
    path = Path(FOLDER.name, "vectors.npy")
    np.save(path, draw.rng.normal(size=(draw.size(20_000), 128)))

    def agrees(*outputs: bytes) -> bool:
        return np.allclose(*(np.loadtxt(io.BytesIO(output), skiprows=1) for output in outputs), rtol=1e-9)

    peer = Peer("a scikit-learn script", _script(["sklearn", "pandas"], SKLEARN_TOPK, path, draw.threads), agrees, 2)
    return Contest(_python("-m", "fastdist", "topk", path, "--workers", draw.threads), [peer])
