"""The three ways to keep X or Y. Each gives its rows in order, as pieces that fit in memory."""

import sys
from collections.abc import Iterator
from typing import Self

import numpy as np

from .._base.progress import part as stage
from .._base.types import Array, Indices, Mask, Progress
from .._plan.comparison import Prepared
from .._rows.rows import Rows
from . import forms
from .budget import Budget
from .parts import Part, joined, laid_out, packed
from .scratch import Scratch, as_note
from .sources import EVERYWHERE, InMemory, Piece, Source
from .steps import Steps

END = sys.maxsize
BINS_PER_PART = 64


class Side:
    zones = EVERYWHERE  # where its rows lie

    def __init__(self, source: Source) -> None:
        self.source = source

    def __len__(self) -> int:
        """With the rows that no piece holds, since they can be near to none."""
        return len(self.source)

    def pieces(
        self, start: int = 0, stop: int = END, near: int = EVERYWHERE, among: Mask | None = None
    ) -> Iterator[Piece]:
        """The rows in a range of numbers that are `among` those wanted. It may leave out those that have no neighbour
        in the zones `near`."""
        raise NotImplementedError

    def share(self, piece: Piece) -> float:
        """How much of the side has gone by with this piece."""
        return piece.stop / len(self)

    def reporting(self, pieces: Iterator[Piece], progress: Progress) -> Iterator[tuple[Piece, Progress]]:
        done = 0.0
        for piece in pieces:
            yield piece, None if progress is None else stage(progress, done, done := self.share(piece))


def _chosen(numbers: Indices, start: int, stop: int, among: Mask | None) -> Indices:
    first, last = numbers.searchsorted([start, stop])
    return np.arange(first, last) if among is None else first + np.flatnonzero(among[numbers[first:last]])


class Held(Side):
    """In memory, as one piece."""

    def __init__(self, source: Source, whole: Piece | None) -> None:
        self.source, self.whole = source, whole

    @classmethod
    def within(cls, limit: int, source: Source, budget: Budget, progress: Progress) -> Self | None:
        """None if the rows cost more."""
        if isinstance(source, InMemory):
            fits = forms.cost(source.rows) <= limit
            return cls(source, Piece(source.rows, np.arange(len(source))) if len(source) else None) if fits else None
        if source.data._size() * (4 if source.data.kind == "texts" else 1) > limit:
            return None
        pieces, total = [], 0
        for piece in source.pieces(budget):
            pieces.append(piece)
            if (total := total + forms.cost(piece.rows)) > limit:
                return None
            if progress is not None:
                progress(source.done)
        return cls(source, joined(pieces) if pieces else None)

    def pieces(
        self, start: int = 0, stop: int = END, near: int = EVERYWHERE, among: Mask | None = None
    ) -> Iterator[Piece]:
        if self.whole is not None and len(places := _chosen(self.whole.numbers, start, stop, among)):
            whole = len(places) == len(self.whole.rows)
            piece = self.whole if whole else self.whole.take(places)
            del places
            yield piece

    def indexed(self) -> "Held":
        """What a search builds on these rows serves the later ones."""
        return Held(self.source, self.whole and self.whole._replace(prepared=Prepared()))

    def in_order(self, ranks: Indices) -> "Held":
        if self.whole is None:
            return self
        numbers = ranks[self.whole.numbers]
        places = numbers.argsort()
        return Held(self.source, Piece(self.whole.rows._take(places), numbers[places]))


class Streamed(Side):
    """Read from its source each time."""

    def __init__(self, source: Source, budget: Budget, limit: int, scratch: Scratch | None) -> None:
        self.source, self.budget, self.limit, self.scratch = source, budget, limit, scratch

    def pieces(
        self, start: int = 0, stop: int = END, near: int = EVERYWHERE, among: Mask | None = None
    ) -> Iterator[Piece]:
        read = self.source.pieces(self.budget, start, self.scratch)
        chosen = (piece.take(_chosen(piece.numbers, start, stop, among)) for piece in read)
        return packed((piece for piece in chosen if len(piece.rows)), self.limit)

    def share(self, piece: Piece) -> float:
        return self.source.done


class Spilled(Side):
    """In scratch files, whose rows are of the same kind as `like`. If a sieve has `marked` them, they lie in zones."""

    def __init__(self, source: Source, like: Rows, steps: Steps, parts: list[Part], marked: bool = False) -> None:
        self.source, self.like, self.steps, self.marked = source, like, steps, marked
        self.parts = [part for part in parts if part.rows]
        self.zones = sum({part.zones for part in self.parts})

    @classmethod
    def of(cls, name: str, source: Source, like: Rows, steps: Steps, progress: Progress) -> Self:
        scratch = steps.scratch
        parts: list[Part] = []
        while scratch.has(f"{name}-{len(parts)}"):
            parts.append(Part.of(scratch, f"{name}-{len(parts)}"))
        start = scratch.note(name) if scratch.has(name) else parts[-1].stop if parts else 0
        for piece in packed(source.pieces(steps.budget, start, scratch), steps.budget.part):
            scratch.write(f"{name}-{len(parts)}", laid_out(piece))
            parts.append(Part.of(scratch, f"{name}-{len(parts)}"))
            if progress is not None:
                progress(source.done)
        scratch.write(name, [as_note(len(source))])
        return cls(source, like, steps, parts)

    def pieces(
        self, start: int = 0, stop: int = END, near: int = EVERYWHERE, among: Mask | None = None
    ) -> Iterator[Piece]:
        def chosen(scratch: Scratch) -> Iterator[Piece]:
            for part in self.parts:
                if part.start < stop and start < part.stop:
                    numbers = part.numbers(scratch)
                    places = _chosen(numbers, start, stop, among)
                    if self.marked:
                        places = places[part.marks(scratch)[places] & np.uint64(near) != 0]
                    if len(places):
                        yield Piece(part.read(scratch, self.like, places), numbers[places], part.zones)

        return packed(chosen(self.steps.scratch), self.steps.budget.piece)

    def in_order(self, ranks: Indices, progress: Progress) -> "Spilled":
        """With row i as row `ranks[i]`. Each part is sorted, and each new part takes a stretch from all of them."""
        scratch, bins = self.steps.scratch, min(BINS_PER_PART * len(self.parts), len(ranks))

        def sort(number: int) -> Iterator[Array]:
            part = self.parts[number]
            numbers = ranks[part.numbers(scratch)]
            places = numbers.argsort()
            rows, numbers = part.read(scratch, self.like)._take(places), numbers[places]
            yield from laid_out(Piece(rows, numbers))
            yield numbers.searchsorted(np.arange(bins + 1) * len(ranks) // bins)
            yield np.concatenate([[0], forms.costs(rows).cumsum()])

        def gather(number: int) -> Iterator[Array]:
            pieces = []
            for run in runs:
                first, last = scratch.read_runs(run.name, after, np.int64, edges[number], edges[number] + 1)
                if first < last:
                    rows = run.read(scratch, self.like, np.arange(first, last))
                    pieces.append(Piece(rows, run.numbers_at(scratch, first, last)))
            whole = joined(pieces)
            places = whole.numbers.argsort()
            return laid_out(Piece(whole.rows._take(places), whole.numbers[places]))

        if not self.parts:
            return self
        names = self.steps.each("sorted", len(self.parts), sort, stage(progress, 0, 0.5))
        runs, weights = [Part.of(scratch, name) for name in names], np.zeros(bins, np.int64)
        after = runs[0].arrays_in_file
        for name in names:
            cuts, totals = scratch.read(name, after, np.int64, np.int64)
            weights += np.diff(totals[cuts])
        stretches = [each for each in forms.stretches(weights, self.steps.budget.part) if weights[each].any()]
        edges = np.array([(each.start, each.stop) for each in stretches])
        names = self.steps.each("ordered", len(edges), gather, stage(progress, 0.5, 1))
        return Spilled(self.source, self.like, self.steps, [Part.of(scratch, name) for name in names])
