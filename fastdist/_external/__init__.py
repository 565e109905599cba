"""Searches in bounded memory, for rows that may not fit there.

A `run` reads its `sources` into `sides`: held in memory, streamed by, or spilled to `scratch` as parts. `searches` and
`duplicates` then take a band of X at a time, and run the in-memory search on it and each piece of Y. So their answers
are those of memory, under any `budget`.

That alone would cost more for each row as the pieces grow in number. So where keys can tell which rows may be near, a
`sieve` first joins them partition by partition, by `prefixes` for sets and `masks` for bits. It drops the rows that can
have no neighbour, and marks each other row with the zones where its neighbours may lie.
"""

import sys
from typing import Any

from .._rows.compressed import MOST_ENTRIES
from .._rows.sets import Sets


def is_needed(X: Any, Y: Any, memory: Any) -> bool:
    """Rows in memory come here too if they are too many for one index, as they would otherwise be scanned."""
    return memory is not None or _is_large(X) or _is_large(Y)


def is_dataset(rows: Any) -> bool:
    module = sys.modules.get("fastdist._files.dataset")  # whoever has a Dataset has imported it, and all the readers
    return module is not None and isinstance(rows, module.Dataset)


def _is_large(rows: Any) -> bool:
    entries = len(rows._compressed.columns) if isinstance(rows, Sets) else getattr(type(rows), "nnz", 0) and rows.nnz
    return is_dataset(rows) or entries >= MOST_ENTRIES
