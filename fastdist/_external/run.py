"""One call: its arguments, its memory, its scratch folder, and how it keeps X and Y."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from xxhash import xxh3_128

from .._base.progress import Bar, part
from .._base.types import Array, Indices, Params, Progress
from .._plan.arguments import runnable
from .._plan.comparison import Comparison
from .._plan.threshold import Threshold
from .._rows.blocks import row_blocks
from .._rows.float_mode import standard_floats
from .._rows.rows import Rows
from . import budget, forms, scratch
from .budget import Budget
from .sides import Held, Side, Spilled, Streamed
from .sieve import sieved
from .sources import OnDisk, Piece, Source, sources
from .steps import Steps

STREAMED_PIECE = 2**27  # is large enough beside a small Y


class Run:
    """Making one checks the arguments. The rest serves only while it is `started`."""

    @standard_floats
    def __init__(
        self,
        X: Any,
        Y: Any,
        metric: Any,
        params: Params,
        workers: int | None,
        memory: Any,
        place: Any,
        names: tuple[str, str] = ("X", "Y"),
    ) -> None:
        self.memory, self.place, self.names = budget.in_bytes(memory), scratch.place_of(place), names
        self.comparison, self.x_source, self.y_source = sources(X, Y, metric, params, workers, names)
        budget.budget(self.memory, self.comparison.workers)  # too little is refused at once

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.x_source), len(self.x_source if self.y_source is None else self.y_source)

    @contextmanager
    def started(self, job: str, limit: Threshold, within: bool, progress: Any, *details: Any) -> Iterator[None]:
        """Reads X and Y. X meets itself if `within`. With the `details`, the arguments tell this call from others."""
        self.limit, self._call, self._done = limit, (job, within, *details), 0.0
        self.budget = budget.budget(self.memory, self.comparison.workers)
        self.comparison.workers = self.budget.threads
        self._steps: Steps | None = None
        self._sieved: dict[tuple[Side, ...], list[Spilled]] = {}
        with ExitStack() as self._cleanup, Bar(progress, job) as self._progress:
            self.x, self.y = self._sides(within)
            try:
                yield
            finally:
                del self.x, self.y

    def stage(self, share: float = 1) -> Progress:
        """For the next step, which is about this share of the work that is left."""
        start, self._done = self._done, self._done + share * (1 - self._done)
        return part(self._progress, start, self._done)

    def between(self, x: Rows, y: Piece | None = None) -> Comparison:
        """Without y, x meets itself."""
        comparison = self.comparison.between(x, x) if y is None else self.comparison.between(x, y.rows, y.prepared)
        return runnable(comparison, self.names)

    def across(self) -> tuple[Side, Side]:
        """X and Y, less the rows that are known to have no neighbour in the other."""
        assert self.y is not None
        x, y = self._sieve(self.x, self.y)
        return x, y

    def inside(self) -> Side:
        """X, less the rows that are known to have no neighbour in it."""
        return self.across()[0] if isinstance(self.y, Spilled) else self._sieve(self.x)[0]

    def reorder(self, order: Indices) -> None:
        """Row `order[i]` of X becomes its row i."""
        ranks = np.empty_like(order)
        for rows in row_blocks(order[:, None]):
            ranks[order[rows]] = np.arange(*rows.indices(len(order)))
        assert isinstance(self.x, Held | Spilled)
        self.x = self.x.in_order(ranks) if isinstance(self.x, Held) else self.x.in_order(ranks, self.stage(0.2))

    def step(self, name: str, task: Callable[[], Sequence[Array]], *dtypes: Any) -> Sequence[Array]:
        """The task's flat arrays, which are saved for a run that resumes, if this one has scratch files."""
        return task() if self._steps is None else self._steps.scratch.step(name, task, *dtypes)

    def bands(
        self,
        name: str,
        pieces: Callable[[int], Iterator[tuple[Piece, Progress]]],
        task: Callable[[Piece, Progress], Sequence[Array]],
        *dtypes: Any,
    ) -> Iterator[Sequence[Array]]:
        """A step for each of the `pieces` from a given row on. Those that are finished are not even read."""
        start, saved = 0, self._steps and self._steps.scratch
        while saved and saved.has(f"{name}-{start}"):
            stop, *arrays = saved.read(f"{name}-{start}", 0, np.int64, *dtypes)
            yield arrays
            start = int(stop[0])
        for band, progress in pieces(start):
            found = task(band, progress)
            if saved:
                saved.write(f"{name}-{start}", [np.array([band.stop], np.int64), *found])
            start = band.stop
            del band
            yield found

    def _sides(self, within: bool) -> tuple[Side, Side | None]:
        x_source, y_source, room = self.x_source, self.y_source, self.budget.room
        y = None if y_source is None else Held.within(room // 2, y_source, self.budget, None)
        reading = self.stage(0.4 if within else 0.1)
        x = Held.within(room if y_source is None else room // 2, x_source, self.budget, reading)
        if x is not None:
            if y is None and y_source is not None:
                return x, Streamed(y_source, self.budget, self.budget.piece, None)
            return x, y
        steps, like = self._open(y is None), self.comparison.y
        if y is not None and not within:
            size = 4 * forms.cost(y.whole.rows) if y.whole else 0
            limit = min(self.budget.piece, max(size, STREAMED_PIECE))
            return Streamed(x_source, self.budget, limit, steps.scratch), y.indexed()
        spilled = Spilled.of("x", x_source, like, steps, reading)
        if y_source is None or y is not None:
            return spilled, None if y is None else y.indexed()
        return spilled, Spilled.of("y", y_source, like, steps, self.stage(0.3))

    def _sieve(self, *sides: Side) -> Sequence[Side]:
        spilled = [side for side in sides if isinstance(side, Spilled)]
        if len(spilled) < len(sides):
            return sides
        if sides not in self._sieved:
            name = f"sieve-{len(self._sieved)}"
            self._sieved[sides] = sieved(name, spilled, self.comparison, self.limit, self.stage(0.6))
        return self._sieved[sides]

    def _open(self, spills_y: bool) -> Steps:
        """The steps of a killed run of the same call count if its input is unchanged, and its pieces still fit."""
        comparison, inputs = self.comparison, [each for each in (self.x_source, self.y_source) if each is not None]
        paths = [[os.path.abspath(path) for path in each.data.files][:1] for each in inputs if isinstance(each, OnDisk)]
        key = _digest(self._call[0], comparison.metric.name, self.limit, paths)
        folder = self._cleanup.enter_context(scratch.opened(self.place, key[:16]))
        # Nothing tells whether a function or a model has changed.
        known = comparison.has_kernel and comparison.transform is None
        settings = (*self._call, spills_y, *(each for item in sorted(comparison.params.items()) for each in item))
        installed = os.stat(__file__).st_mtime_ns  # another version may lay its files out in another way
        stamp = _digest(installed, key, *settings, *map(_stamp, inputs)) if known else os.urandom(16).hex()
        earlier, room, threads = folder.note("call") if folder.has("call") and folder.is_sound() else (None, 0, 0)
        if earlier == stamp and room <= self.budget.room * (1.5 if self.memory is None else 1 / budget.SHARE):
            self.budget = Budget(room, threads)
        else:
            folder.remove(["call"])  # first, so that nothing counts if the run is killed here
            folder.clear()
            folder.write("call", [scratch.as_note([stamp, *self.budget])])
        self._steps = Steps(folder, self.budget, self.comparison.workers)
        return self._steps


def _stamp(source: Source) -> str:
    if isinstance(source, OnDisk):
        return source.data._fingerprint()
    starts, values = forms.flat(source.rows)
    return _digest(type(source.rows).__name__, getattr(source.rows, "bitorder", None), starts, *values)


def _digest(*values: Any) -> str:
    digest = xxh3_128()
    for value in values:
        if isinstance(value, np.ndarray) and value.ndim and not value.dtype.hasobject:
            digest.update(f"{value.dtype}{value.shape}".encode())
            for rows in row_blocks(value if value.ndim > 1 else value[:, None]):
                digest.update(value[rows].tobytes())
        else:
            digest.update(ascii(value.tolist() if isinstance(value, np.ndarray) else value).encode() + b"\0")
    return digest.hexdigest()
