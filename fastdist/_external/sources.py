"""The input of a run, read a batch at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import Argument, bad_call
from .._base.metrics import VECTORS
from .._base.types import Array, Indices, Params
from .._files.dataset import Batch, Dataset
from .._plan.arguments import admit, checked
from .._plan.comparison import Comparison, Prepared
from .._rows.blocks import row_blocks
from .._rows.objects import Objects
from .._rows.rows import Rows
from .._rows.vectors import READABLE, Vectors, as_floats, lacks_statistics, statistics
from . import forms
from .budget import Budget
from .scratch import Scratch, as_note

EVERYWHERE = 2**64 - 1


class Piece(NamedTuple):
    """Some rows of a side, and their rising numbers in it."""

    rows: Rows
    numbers: Indices
    zones: int = EVERYWHERE  # a bit for each that they lie in
    prepared: Prepared | None = None

    @property
    def start(self) -> int:
        return int(self.numbers[0])

    @property
    def stop(self) -> int:
        return int(self.numbers[-1]) + 1

    def take(self, places: Indices | slice) -> "Piece":
        """`places` rise."""
        places = np.arange(*places.indices(len(self.rows))) if isinstance(places, slice) else places
        if len(places) == len(self.rows):
            return self
        return Piece(self.rows._take(places), self.numbers[places], self.zones)

    def cut(self, limit: int) -> Iterator["Piece"]:
        return map(self.take, forms.stretches(forms.costs(self.rows), limit))


class InMemory:
    """Rows that the caller holds."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.done = rows, 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def pieces(self, budget: Budget, start: int = 0, scratch: Scratch | None = None) -> Iterator[Piece]:
        for stretch in forms.stretches(forms.costs(self.rows)[start:], budget.part):
            numbers = np.arange(start + stretch.start, start + stretch.stop)
            self.done = (start + stretch.stop) / len(self)
            yield Piece(self.rows._take(numbers), numbers)


class OnDisk:
    """A data set's rows, less the empty ones."""

    def __init__(self, data: Dataset, comparison: Comparison, name: str) -> None:
        self.data, self.comparison, self.name, self.done = data, comparison, name, 0.0
        self._empty: dict[int, int] = {}  # the empty rows of each shard that has been read

    def __len__(self) -> int:
        return len(self.data)

    def pieces(self, budget: Budget, start: int = 0, scratch: Scratch | None = None) -> Iterator[Piece]:
        """With scratch, shards that end before `start` need not be read again after a kill."""
        first, sizes = 0, np.cumsum([0, *(shard.size + 1 for shard in self.data._shards)])
        for shard in range(len(self.data._shards)):
            name = f"{self.name}-shard-{shard}"
            if scratch is not None and scratch.has(name):
                self.data._counts[shard], self._empty[shard] = scratch.note(name)
            if shard not in self._empty or first + self.data._count(shard) > start:
                row, empty, read = first, 0, sizes[shard]
                for batch in self.data._batches(shard, budget.batch, self.comparison.workers):
                    read = min(read + budget.batch, sizes[shard + 1])
                    self.done = read / sizes[-1]
                    if row + len(batch.rows) > start:
                        yield from self._piece(batch, row, start).cut(budget.part)
                    row, empty = row + len(batch.rows), empty + int(np.count_nonzero(batch.empty))
                self._empty[shard] = empty
                if scratch is not None:
                    scratch.write(name, [as_note([row - first, empty])])
            first += self.data._count(shard)
        self.data._empty_rows = sum(self._empty.values())

    def _piece(self, batch: Batch, first: int, start: int) -> Piece:
        piece = Piece(batch.rows, np.arange(first, first + len(batch.rows)))
        piece = piece.take(np.flatnonzero(~batch.empty & (piece.numbers >= start)))
        plain = self.comparison.transform is not None or not self.comparison.has_kernel
        rows = admit(self.comparison, _given(piece.rows, plain), f"{self.name}[{first}:]" if first else self.name)
        rows._check_beside(self.comparison.y, self.comparison.metric)
        return piece._replace(rows=rows)


Source = InMemory | OnDisk


def sources(
    X: Any, Y: Any, metric: Any, params: Params, workers: int | None, names: tuple[str, str]
) -> tuple[Comparison, Source, Source | None]:
    """Checks a call's arguments, with a few rows standing for each data set."""
    inputs = [X] if Y is None else [X, Y]
    plain = metric is not None and not isinstance(metric, str)
    samples = [X, Y]
    if any(isinstance(each, Dataset) for each in inputs):
        samples = [
            _given(_sample(each), plain) if isinstance(each, Dataset) else forms.hashed(each) for each in samples
        ]
        params = params | _statistics(inputs, names, metric, params)
    comparison = checked(samples[0], samples[1], metric, params, workers, names)
    if isinstance(comparison.x, Objects):
        raise bad_call(
            f"a function as the metric takes {comparison.x._kind} in memory: no data set, nor ", Argument("memory")
        )
    x, *y = (
        OnDisk(each, comparison, name) if isinstance(each, Dataset) else InMemory(rows)
        for each, rows, name in zip(inputs, (comparison.x, comparison.y), names, strict=False)
    )
    return comparison, x, y[0] if y else None


def _sample(data: Dataset) -> Rows:
    rows = data._sample()
    starts = forms.flat(rows).starts
    return rows._take(np.flatnonzero(np.diff(starts))) if data.kind == "strings" and starts is not None else rows


def _given(rows: Rows, plain: bool) -> Any:
    """A function or a model as the metric takes a `plain` array."""
    return rows.gathered() if plain and isinstance(rows, Vectors) else forms.hashed(rows)


def _statistics(inputs: list[Any], names: tuple[str, str], metric: Any, params: Params) -> Params:
    """The default V or VI, from all the rows."""
    name = getattr(metric, "__name__", metric)
    found = VECTORS.get(name.lower().removeprefix("test_")) if isinstance(name, str) else None
    if found is None or not lacks_statistics(found, params):
        return {}
    if any(isinstance(each, Dataset) and each.kind != "vectors" for each in inputs):
        return {}
    sides = [each if isinstance(each, Dataset) else Vectors.of(each, n) for each, n in zip(inputs, names, strict=False)]
    samples: list[Any] = [each._sample() if isinstance(each, Dataset) else each for each in sides]
    columns = samples[0]._aligned_to(samples[-1]).columns
    return statistics(found, _Blocks(sides), sum(map(len, sides)), columns)


class _Blocks:
    """The rows in the very blocks that statistics are summed by in memory."""

    def __init__(self, sides: list[Dataset | Vectors]) -> None:
        self.sides = sides

    def __iter__(self) -> Iterator[Array]:
        for side in self.sides:
            rest = None
            for array in self._arrays(side):
                array = array if array.dtype.char in READABLE else as_floats(array, "the input")
                *whole, last = row_blocks(array := array if rest is None else np.concatenate([rest, array]))
                yield from (array[rows] for rows in whole)
                rest = array[last]
            if rest is not None:
                yield rest

    @staticmethod
    def _arrays(side: Any) -> Iterator[Array]:
        if not isinstance(side, Dataset):
            return iter([side.gathered()] if len(side) else [])
        batches: Iterator[Any] = (each for shard in range(len(side._shards)) for each in side._batches(shard, 2**20))
        return (batch.rows.gathered() for batch in batches)
