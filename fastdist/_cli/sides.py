"""The first input of a command, or its reference: what it holds, and how its rows are named."""

from functools import cached_property
from typing import Any

import numpy as np

from .._base.types import Array, Indices
from .._files.dataset import Dataset
from .._files.shards.arrow import from_numpy
from .loading import Collection, counted
from .output import Output


class Side:
    kind: str

    @property
    def named_by_texts(self) -> bool:
        raise NotImplementedError

    @property
    def count(self) -> int:
        raise NotImplementedError

    @property
    def empty(self) -> int:
        """The number of null or empty texts, once a search has read them."""
        raise NotImplementedError

    def sample(self) -> Any:
        """Rows that show what all are like."""
        raise NotImplementedError

    def labels(self, rows: Indices) -> list[str]:
        """Ids that can stand alone."""
        raise NotImplementedError

    def cells(self, output: Output, rows: Indices) -> Array:
        """Ids, as a column for `Output.table`."""
        raise NotImplementedError

    def contents(self, rows: Indices) -> list[Any]:
        """Each of the rows as the user knows it: a string, or else a collection of that row alone."""
        raise NotImplementedError

    def describe(self) -> str:
        """What was read, so that a user can see at a glance that it is what they meant."""
        rows = self.sample()
        if self.kind == "vectors":
            return f"{counted(self.count, 'row')} of {counted(getattr(rows, 'array', rows).shape[1], 'column')}"
        if self.kind == "ratings":
            return f"{counted(self.count, 'row')} with {counted(self.sample().nnz, 'rating')}"
        if self.kind == "bits":
            return f"{counted(self.count, 'row')} of {counted(rows.nbits, 'bit')}"
        return counted(self.count, self.kind.removesuffix("s"))


class Loaded(Side):
    def __init__(self, collection: Collection, empty: int = 0) -> None:
        self.collection, self.kind, self._empty = collection, collection.kind, empty
        self._cells: Array | None = None

    @property
    def named_by_texts(self) -> bool:
        return self.collection.ids == self.collection.texts

    @property
    def count(self) -> int:
        return len(self.collection.ids)

    @property
    def empty(self) -> int:
        return self._empty

    def sample(self) -> Any:
        return self.collection.rows

    def labels(self, rows: Indices) -> list[str]:
        return [str(self.collection.ids[row]) for row in rows.tolist()]

    def cells(self, output: Output, rows: Indices) -> Array:
        if self._cells is None:
            self._cells = output.cells(self.collection.ids)
        return self._cells[rows]

    def contents(self, rows: Indices) -> list[Any]:
        return singly(self.collection.texts or self.collection.rows, rows)


class OnDisk(Side):
    def __init__(self, data: Dataset) -> None:
        self.data, self.kind = data, data.kind

    @property
    def count(self) -> int:
        return len(self.data)

    @property
    def empty(self) -> int:
        return self.data._empty_rows or 0

    @property
    def named_by_texts(self) -> bool:
        return self.kind == "strings" and self.data._layout.id_column is None and not self._has_ids

    def sample(self) -> Any:
        return self.data._sample()

    def describe(self) -> str:
        shards = len(self.data.files)
        return super().describe() + f" in {shards:,} files" * (shards > 1)

    def labels(self, rows: Indices) -> list[str]:
        if self._ids is not None:
            return list(self._ids.take(from_numpy(rows)).to_pylist())
        shards, numbers = self.data.locate(rows)
        prefixes = [f"{path}:" if len(self.data._shards) > 1 else "" for path in self.data.files]
        return [f"{prefixes[shard]}{number}" for shard, number in zip(shards.tolist(), numbers.tolist(), strict=True)]

    def cells(self, output: Output, rows: Indices) -> Array:
        if self._ids is None:
            return self.data.locate(rows)[1]
        distinct, places = np.unique(rows, return_inverse=True)
        return output.cells(self.labels(distinct))[places]

    def paths(self, rows: Indices) -> list[str]:
        return [self.data._shards[shard].path for shard in self.data.locate(rows)[0].tolist()]

    def files(self, output: Output, rows: Indices) -> Array:
        """The same, as a column."""
        return output.cells(self.data.files)[self.data.locate(rows)[0]]

    def contents(self, rows: Indices) -> list[Any]:
        return self.data._picked(rows, self.data._values, singly)

    @cached_property
    def _has_ids(self) -> bool:
        return any(map(self.data._has_ids, range(len(self.data._shards))))

    @cached_property
    def _ids(self) -> Any:
        """In one of Arrow's arrays, which takes few bytes for each. None if the rows go by number."""
        import pyarrow as pa

        if not (self._has_ids or self.named_by_texts):
            return None
        pieces = (ids for shard in range(len(self.data._shards)) for ids in self.data._ids(shard))
        return pa.concat_arrays([chunk for ids in pieces for chunk in ids.cast(pa.large_string()).chunks])


def singly(values: Any, rows: Indices) -> list[Any]:
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    if hasattr(values, "to_pylist"):
        return [values[row].as_py() for row in rows.tolist()]
    return [values[[row]] for row in rows.tolist()]
