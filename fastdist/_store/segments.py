"""The rows of an Index, in segments that never change. Adding and removing make new `Contents`.

A row has a *number* for life. Its *place* counts the rows that are held before it, and falls when space is reclaimed.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .._base.errors import bad_value
from .._base.metrics import Metric
from .._base.types import Indices, Mask
from .._plan.comparison import Comparison, Prepared, Removed
from .._rows.inputs import promoted
from .._rows.rows import Rows
from .._stats.mahalanobis import Mahalanobis
from .ids import IDS, IdColumn, IdType

# Each segment is over this many times the next. A query pays for every segment, and a merge only copies rows.
FANOUT = 8
MOST_BYTES = 2**28  # of stored segments that one merge holds in memory
MOST_REMOVED = 1 / 5  # a segment with a greater share of removed rows is written again without them


class Segment:
    """Rows, with their ids and what search methods have built from them."""

    removed: Removed | None = None
    stored_bytes = 0

    def __init__(self, rows: Rows, ids: IdColumn | None, span: range, numbers: Indices | None = None) -> None:
        """`span` goes from the first row's number to the last one's. It needs `numbers` if it has gaps."""
        self.rows, self.ids, self.span, self.numbers = rows, ids, span, numbers
        self.length, self.prepared = len(rows), Prepared()

    def __reduce__(self) -> tuple[Any, ...]:
        return Segment, (self.rows, self.ids, self.span, self.numbers), {"removed": self.removed}

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    @property
    def live(self) -> int:
        return self.length - (self.removed.total if self.removed else 0)

    def live_places(self) -> Indices:
        return np.flatnonzero(~self.removed.mask) if self.removed else np.arange(self.length)

    def live_numbers(self) -> Indices:
        return self.numbers_at(self.live_places())

    def numbers_at(self, places: Indices) -> Indices:
        return places + self.span.start if self.numbers is None else self.numbers.take(places)

    def find(self, numbers: Indices) -> tuple[Indices, Indices]:
        """Which of the numbers belong to live rows here, and the places of those."""
        which = np.flatnonzero((numbers >= self.span.start) & (numbers < self.span.stop))
        if not len(which):
            return which, which
        wanted = numbers[which]
        places = wanted - self.span.start if self.numbers is None else self.numbers.searchsorted(wanted)
        held = self.numbers_at(places) == wanted
        if self.removed:
            held &= ~self.removed.mask[places]
        return which[held], places[held]

    def without(self, places: Indices) -> Self:
        mask = self.removed.mask.copy() if self.removed else np.zeros(self.length, bool)
        mask[places] = True
        other = copy.copy(self)
        other.removed = Removed(mask, int(np.count_nonzero(mask)))
        return other

    def promoted(self, y: Rows) -> "Segment":
        other = Segment(promoted(self.rows, y), self.ids, self.span, self.numbers)
        other.removed = self.removed
        return other


class Contents(NamedTuple):
    template: Comparison  # the metric, and no rows of the kind that is held
    model: Mahalanobis | None  # whose transform the template has
    segments: tuple[Segment, ...] = ()
    numbered: int = 0  # rows so far, removed ones too
    id_type: IdType | None = None
    gaps: bool = False  # whether any row's place differs from its number

    @property
    def live(self) -> int:
        return sum(segment.live for segment in self.segments)

    def live_numbers(self) -> Indices:
        return np.concatenate([np.arange(0, dtype=np.int64), *(each.live_numbers() for each in self.segments)])

    def holding(self, segments: Iterable[Segment]) -> Self:
        held = tuple(segments)
        return self._replace(segments=held, gaps=sum(segment.length for segment in held) < self.numbered)

    def added(self, rows: Rows, ids: IdColumn | None, keep: Mask | None = None) -> Self:
        """With one more segment, of all the rows or those to `keep`. They are admitted already."""
        self.check_ids(ids, len(rows))
        if keep is not None and not keep.all():
            rows, ids = rows._take(np.flatnonzero(keep)), ids and ids.kept(keep)
        template, segments = self.template, self.segments
        if segments:
            rows._check_beside(segments[-1].rows, template.metric)
        if not len(rows):
            return self
        y = promoted(template.y, rows)
        if y is not template.y:
            segments = tuple(segment.promoted(y) for segment in segments)
        # It learns what the first rows are like, and the names of the columns from the first frame.
        y = y._joined([emptied(rows)]) if segments else emptied(rows)._joined([y])
        span = range(self.numbered, self.numbered + len(rows))
        segments = *segments, Segment(rows._joined([]), ids, span)
        id_type = None if ids is None else ids.kind
        return self._replace(template=template.between(y, y), segments=segments, numbered=span.stop, id_type=id_type)

    def check_ids(self, ids: IdColumn | None, rows: int) -> None:
        if ids is not None and len(ids) != rows:
            raise bad_value(IDS, f" must have one value for each of the {rows:,} rows, not {len(ids):,}")
        if self.numbered and rows and (given := None if ids is None else ids.kind) != self.id_type:
            if self.id_type is None:
                raise bad_value("the rows of this index have no ", IDS, ", so later ones cannot have any")
            raise bad_value("this index needs ", IDS, f" that are {self.id_type}", f", not {given}" if given else "")

    def without(self, numbers: Indices) -> Self:
        found = [(segment, segment.find(numbers)[1]) for segment in self.segments]
        return self._replace(segments=tuple(each.without(places) if len(places) else each for each, places in found))

    def tidied(self) -> Iterator[Segment]:
        """The segments with neighbours of like size merged, and space reclaimed. They are made one at a time."""
        groups: list[list[Segment]] = []
        for segment in self.segments:
            if segment.live:
                groups.append([segment])
            while len(groups) > 1 and _should_merge(groups[-2], groups[-1], self.template.metric):
                groups[-2:] = [groups[-2] + groups[-1]]
        for first, *others in groups:
            yield _merged([first, *others]) if others or first.live < (1 - MOST_REMOVED) * first.length else first

    def found(self, numbers: Indices) -> Iterator[tuple[Segment, Indices, Indices]]:
        """The segments that hold some of these rows, each with what it `find`s."""
        for segment in self.segments:
            which, places = segment.find(numbers)
            if len(which):
                yield segment, which, places

    def renumber(self, places: Indices) -> None:
        """Turns places among all the segments' rows into numbers, and the place past them into the next number."""
        before, end = places.copy(), sum(segment.length for segment in self.segments)
        places[before == end] = self.numbered
        for segment in reversed(self.segments):
            start = end - segment.length
            inside = (before >= start) & (before < end)
            places[inside], end = segment.numbers_at(before[inside] - start), start


def emptied(rows: Rows) -> Rows:
    return rows._take(np.arange(0))._joined([])


def _should_merge(earlier: list[Segment], later: list[Segment], metric: Metric) -> bool:
    if sum(segment.live for segment in earlier) > FANOUT * sum(segment.live for segment in later):
        return False
    first, *others = both = earlier + later
    fits = sum(segment.stored_bytes for segment in both) <= MOST_BYTES
    return fits and first.rows._can_join([segment.rows for segment in others], metric)


def _merged(segments: Sequence[Segment]) -> Segment:
    first, *others = [each.rows._take(each.live_places()) if each.removed else each.rows for each in segments]
    rows, ids = first._joined(others), None
    if segments[0].ids is not None:
        ids = IdColumn.joined([_kept(cast(IdColumn, each.ids), each.removed) for each in segments])
    span = range(segments[0].span.start, segments[-1].span.stop)
    if len(span) == len(rows):
        return Segment(rows, ids, span)
    numbers = np.concatenate([each.live_numbers() for each in segments])
    span = range(int(numbers[0]), int(numbers[-1]) + 1)
    return Segment(rows, ids, span, None if len(span) == len(rows) else numbers)


def _kept(ids: IdColumn, removed: Removed | None) -> IdColumn:
    return ids.kept(~removed.mask) if removed else ids
