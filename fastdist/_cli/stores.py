"""A stored index, as the reference of a command and as what files are added to."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._api.index import Index
from .._api.index_datasets import as_integer
from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices
from .._files.text import name_of
from .._rows.sets import Sets
from .._rows.vectors import Vectors
from .loading import METRIC_OPTIONS, Collection, given, in_column_order
from .output import Output
from .sides import Loaded, OnDisk, Side


class Stored(Side):
    def __init__(self, index: Index, path: str) -> None:
        self.index, self.path, self.template = index, path, index._contents.template
        y = self.template.y
        names = (index._contents.model or y)._names
        self.shingling = y._shingling if isinstance(y, Sets) else None
        self.kind = "texts" if self.shingling else "vectors" if y._kind == "sparse rows" else y._kind
        self.names = list(map(str, names)) if names else None
        self._count = index._contents.live

    @property
    def count(self) -> int:
        return self._count

    def labels(self, rows: Indices) -> list[str]:
        ids = self.index.ids
        return list(map(str, (rows if ids is None else ids[rows]).tolist()))

    def cells(self, output: Output, rows: Indices) -> Array:
        distinct, places = np.unique(rows, return_inverse=True)
        return output.cells(self.labels(distinct))[places]

    def contents(self, rows: Indices) -> list[Any]:
        return self.index.rows(rows) if self.kind == "strings" else [self.index.rows(row) for row in rows]

    def settled(self, options: Namespace) -> Namespace:
        """The options, with what the store has fixed filled in. To contradict it is an error."""
        metric, params = self.template.metric, self.template.params
        fixed: dict[str, Any] = {"kind": self.kind, "metric": metric.name} | {
            key: params.get(key) for key in METRIC_OPTIONS
        }
        asked = given(options, *fixed, "shingle")
        if self.shingling:
            if self.shingling[1] != "word":
                raise ValueError(f"{self.path} holds runs of characters, and the command line makes runs of words")
            fixed["shingle"] = self.shingling[0]
            if asked.get("kind") == "sets" and "shingle" in asked:
                del asked["kind"]
        for key, value in asked.items():
            if key in fixed and fixed[key] != (self.template.y._metric(value).name if key == "metric" else value):
                made = ("without ", Argument(key)) if fixed[key] is None else ("with ", Argument(key, fixed[key]))
                raise bad_value(f"{self.path} was made ", *made, ", so it cannot take ", Argument(key, value))
        return Namespace(**vars(options) | fixed)

    def lined_up(self, loaded: Collection) -> Collection:
        """A table with its columns in the store's order."""
        if not (self.names and loaded.names):
            return loaded
        return loaded._replace(rows=in_column_order(Collection(self.kind, [], None, self.names), loaded), names=None)


def rows_and_ids(side: Loaded | OnDisk, store: Stored | None, options: Namespace) -> tuple[Any, Any]:
    """As an index takes them. Rows without ids go by their file and their number in it."""
    if isinstance(side, OnDisk):
        return side.data, None
    loaded, contents = side.collection, store.index._contents if store else None
    rows = Vectors(loaded.rows, None, tuple(loaded.names)) if loaded.names else loaded.rows
    id_type = contents.id_type if contents and contents.numbered else None if options.id_column is False else "text"
    if id_type is None:
        return rows, None
    ids = [f"{name_of(options.file[0])}:{row}" for row in loaded.ids] if isinstance(loaded.ids, range) else loaded.ids
    return rows, list(map(as_integer, ids)) if id_type == "integers" else ids
