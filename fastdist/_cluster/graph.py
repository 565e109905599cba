"""A Dask graph, built one task at a time."""

import operator
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .._rows.float_mode import standard_floats
from .chunks import Chunked
from .tasks import Part

Key = tuple[Any, ...]


class Chunk(NamedTuple):
    """A chunk of the input, which a task receives as a `Part`."""

    key: Key
    place: Part  # without its array


class Graph:
    """Tasks on the chunks of x and y. Delayed objects would take time quadratic in their number to build it."""

    def __init__(self, x: Chunked, y: Chunked | None, y_start: int = 0) -> None:
        self._token = uuid.uuid4().hex
        self._inputs = [each.array for each in (x, y) if each is not None]
        self._tasks: dict[Key, Any] = {}
        self.x, self.y = _chunks(x, 0), [] if y is None else _chunks(y, y_start)

    def add(self, function: Callable[..., Any], *inputs: Chunk | Key | None, **constants: Any) -> Key:
        key = (f"{function.__name__}-{self._token}", len(self._tasks))
        places = [each.place if isinstance(each, Chunk) else None for each in inputs]
        keys = [each.key if isinstance(each, Chunk) else each for each in inputs]
        self._tasks[key] = (partial(_run, partial(function, **constants), places), *keys)
        return key

    def item(self, key: Key, place: int) -> Key:
        return self.add(_item, key, place=place)

    def reduce(self, function: Callable[[Any, Any], Any], keys: Sequence[Key]) -> Key:
        if len(keys) == 1:
            return keys[0]
        middle = len(keys) // 2
        return self.add(function, self.reduce(function, keys[:middle]), self.reduce(function, keys[middle:]))

    def arrays(self, keys: Sequence[Key], chunks: tuple[tuple[float, ...], ...], *dtypes: Any) -> list[Any]:
        """Each key gives one chunk of each of several arrays."""
        core = f"fastdist-{self._token}"
        graph = HighLevelGraph.from_collections(core, self._tasks, self._inputs)
        arrays, first_column = [], (0,) * (len(chunks) - 1)
        for place, dtype in enumerate(dtypes):
            name = f"result-{place}-{self._token}"
            layer = {(name, row, *first_column): (operator.getitem, key, place) for row, key in enumerate(keys)}
            whole = HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: {core}})
            arrays.append(da.Array(whole, name, chunks, meta=np.empty((0,) * len(chunks), dtype)))
        return arrays


def _chunks(rows: Chunked, first: int) -> list[Chunk]:
    chunks = []
    for place, (size, end) in enumerate(zip(rows.sizes, accumulate(rows.sizes), strict=True)):
        start = end - size
        name = f"{rows.name}[{start}:{end}]" if start else rows.name  # errors count rows within a chunk
        part = Part(np.empty(0), rows.form, name, range(first + start, first + end))
        chunks.append(Chunk((rows.array.name, place, 0), part))
    return chunks


@standard_floats
def _run(function: Callable[..., Any], places: list[Part | None], *values: Any) -> Any:
    pairs = zip(places, values, strict=True)
    return function(*(value if place is None else place._replace(array=value) for place, value in pairs))


def _item(values: Sequence[Any], place: int) -> Any:
    return values[place]
