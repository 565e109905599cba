"""Rows with near copies, as data sets and in memory, and budgets far below any that a user can give."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastdist as fd
from fastdist._external import budget


@contextmanager
def room(size, threads=2):
    with mock.patch.object(budget, "budget", return_value=budget.Budget(size, threads)):
        yield


def _mutated(rng, n, fresh, change):
    """Chains of near rows, and exact copies."""
    rows = []
    for draw in rng.random(n):
        source = rows[rng.integers(len(rows))] if rows and draw < 0.45 else None
        rows.append(fresh() if source is None else source if draw < 0.1 else change(source))
    return rows


def _edited(rng, items, alphabet, most):
    items = list(items)
    for _ in range(rng.integers(1, most + 1)):
        at = rng.integers(len(items) + 1)
        items[at : at + rng.integers(2)] = rng.integers(alphabet, size=rng.integers(2)).tolist()
    return items or [0]


def _flips(rng):
    return sum({1 << int(bit) for bit in rng.integers(64, size=rng.integers(1, 6))})


def values(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "vectors":
        rows = _mutated(rng, n, lambda: rng.integers(20, size=6), lambda row: row + rng.integers(2, size=6))
        return np.array(rows, np.float32).tolist()
    if kind == "bits":
        codes = _mutated(rng, n, lambda: int.from_bytes(rng.bytes(8)), lambda code: code ^ _flips(rng))
        return [code.to_bytes(8) for code in codes]
    alphabet, longest = (26, 12) if kind == "strings" else (3000, 40)
    rows = _mutated(
        rng,
        n,
        lambda: rng.integers(alphabet, size=rng.integers(1, longest)).tolist(),
        lambda row: _edited(rng, row, alphabet, 3),
    )
    if kind == "strings":
        return ["".join(chr(97 + item + 900 * (item == 25)) for item in row) for row in rows]
    if kind == "sets":
        return [[f"w{item}" for item in row] if row[0] % 50 else [] for row in rows]
    footer = " ".join(f"all rights {k}" for k in range(8))
    return [" ".join(f"w{item}" for item in row) + f" {footer}" * (row[0] % 3 == 0) for row in rows]


def in_memory(kind, rows):
    if kind == "texts":
        return fd.Sets.from_texts(rows, 2)
    forms = {"vectors": lambda rows: np.array(rows, np.float32), "bits": fd.Bits, "sets": fd.Sets.from_iterables}
    return forms.get(kind, list)(rows)


def on_disk(kind, rows, folder, shards=3, **columns):
    folder.mkdir(exist_ok=True)
    table = pa.table({"value": pa.array(rows, pa.list_(pa.float32()) if kind == "vectors" else None), **columns})
    for shard, places in enumerate(np.array_split(np.arange(len(rows)), shards)):
        pq.write_table(table.take(places), folder / f"{shard}.parquet", row_group_size=max(len(rows) // 20, 1))
    return fd.Dataset(folder, "value", kind=kind, **({"shingle": 2} if kind == "texts" else {}))


def assert_same(ours, theirs):
    if isinstance(ours, fd.Pairs):
        assert (ours.shape, ours.mirrored) == (theirs.shape, theirs.mirrored)
    names = ("i", "j", "distance") if isinstance(ours, fd.Pairs) else ("keep", "representative", "distance")
    if not isinstance(ours, tuple):
        ours, theirs = ([getattr(result, name) for name in names] for result in (ours, theirs))
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
