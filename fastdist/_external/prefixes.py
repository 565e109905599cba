"""The prefix filter (Bayardo, Ma and Srikant, 2007), as a join of sets partitioned by item.

Put all items in one order. If a set of size a must share c items with another, the first that they share is among its
first a - c + 1, its prefix. The smaller of two sets must share more of itself, so for it a shorter prefix does, its
core. Any order is exact. With the rarest items first, few sets meet by chance, and the items that only one set has
need not be joined at all.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from .._base.geometry import Mismatches, Overlap, Tversky
from .._base.progress import part as stage
from .._base.types import Array, Indices, Mask, Progress
from .._native.engine.shuffle import collected, cuts_of, dealt
from .._native.sparse.counting import count_items, counts_of
from .._native.sparse.prefixes import Holders, prefixes
from .._plan.comparison import Comparison
from .._plan.threshold import Threshold
from .parts import Part
from .steps import Partition, Steps

COUNTING_BYTES = 8  # for each item, so that few counts are too high
HOLDING_BYTES = 64  # for each item of a prefix: two slots
CACHE_BYTES = 2**24
CACHED_PARTITIONS = 128  # more would gain less from the cache than their many small reads lose


class PrefixJoin:
    def __init__(
        self, name: str, steps: Steps, parts: list[Part], zones: list[int], comparison: Comparison, limit: Threshold
    ) -> None:
        self.name, self.steps, self.scratch, self.parts, self.zones = name, steps, steps.scratch, parts, zones
        # A set of size a shares at least `share * a - spare` items with a neighbour, and `core_share * a - spare`
        # with one that is no smaller.
        self.share, self.core_share, self.spare = _shares(comparison, limit.max_distance)
        self.items = sum(part.entries for part in parts)
        self.prefix_items = min(
            (1 - self.share) * self.items + (1 + self.spare) * sum(p.rows for p in parts), self.items
        )
        size = max(COUNTING_BYTES * self.items, HOLDING_BYTES * self.prefix_items)
        cached = min(size / CACHE_BYTES, CACHED_PARTITIONS)
        self.partitions = max(math.ceil(max(1.75 * size / steps.budget.task, cached)), 1)

    def run(self, progress: Progress) -> list[str] | None:
        if self.core_share <= 0:
            return None
        each, name, parts = self.steps.each, self.name, len(self.parts)
        items = each(f"{name}-items", parts, self.deal_items, stage(progress, 0, 0.25))
        counts = each(f"{name}-counts", self.partitions, partial(self.count, items), stage(progress, 0.25, 0.55))
        self.scratch.remove(items)
        dealt_prefixes = each(
            f"{name}-prefixes", parts, partial(self.deal_prefixes, counts), stage(progress, 0.55, 0.9)
        )
        self.scratch.remove(counts)
        marks = each(f"{name}-marks", self.partitions, partial(self.join, dealt_prefixes), stage(progress, 0.9, 1))
        self.scratch.remove(dealt_prefixes)
        return marks

    def keyless(self, part: Part) -> Mask:
        """The sets so small that two of them can be near without sharing anything."""
        return np.diff(part.starts(self.scratch)) <= self.spare

    def deal_items(self, part: int) -> Iterator[Array]:
        """Half of each item is enough to count it by."""
        items = self.parts[part].arrays(self.scratch).values[0]
        cuts = cuts_of(items, self.partitions)
        halves = dealt(items.astype(np.uint32), items, cuts)
        return (halves[start:end] for start, end in pairwise(cuts))

    def count(self, files: list[str], number: int) -> Iterator[Array]:
        partition = Partition(self.steps, files, number, np.uint32)
        table = np.zeros(min(COUNTING_BYTES * self.items // self.partitions + 1, 2**32), np.uint8)

        def pieces() -> Iterator[Indices]:
            """Shifted, or a small integer's slot would follow from its partition."""
            return (np.left_shift(halves, 32, dtype=np.int64) for (halves,) in partition)

        for items in pieces():
            count_items(table, np.array([0, len(items)], np.int64), items, None, 1)
        return (counts_of(table, items) for items in pieces())

    def deal_prefixes(self, files: list[str], part: int) -> Iterator[Array]:
        starts, (items,) = self.parts[part].arrays(self.scratch)
        assert starts is not None
        found = [self.scratch.read(name, part, np.uint8)[0] for name in files]
        counts = collected(np.concatenate(found), items, np.cumsum([0, *map(len, found)], dtype=np.int64))
        lengths = (self._prefix_lengths(np.diff(starts), share) for share in (self.share, self.core_share))
        items, tags = prefixes(starts, items, counts, *lengths)
        cuts = cuts_of(items, self.partitions)
        columns = dealt(items, items, cuts), dealt(tags, items, cuts)
        return (column[start:end] for start, end in pairwise(cuts) for column in columns)

    def join(self, files: list[str], number: int) -> Iterator[Array]:
        partition = Partition(self.steps, files, number, np.int64, np.uint32)
        count = sum(len(tags) for _, tags in partition)
        table = Holders(2 * min(count, int(self.prefix_items / self.partitions)) + 1)
        for zone, (items, tags) in zip(self.zones, partition, strict=True):
            table.add(items, tags, zone)
        for items, tags in partition:
            yield from table.marks(items, tags)

    def _prefix_lengths(self, sizes: Indices, share: float) -> Indices:
        shared = np.ceil(sizes * (share - 1e-9) - self.spare).astype(np.int64)  # rounding may only lengthen them
        return sizes + 1 - np.maximum(shared, 1)


def _shares(comparison: Comparison, bound: float) -> tuple[float, float, int]:
    """All 0 if sets of any size can be near without sharing an item."""
    geometry = comparison.metric.geometry
    if isinstance(geometry, Mismatches) and bound < 2**31:
        return 1, 1, int(bound)
    if not isinstance(geometry, Overlap | Tversky) or bound > 1 - 1e-6:
        return 0, 0, 0
    params = comparison.params
    slopes = geometry.slopes(bound, params) if isinstance(geometry, Tversky) else (geometry.slope(bound, params),) * 2
    low, high = sorted((1 - slope) / 2 for slope in slopes)  # the shared items are at least low * a + high * b
    return low / max(1 - high, 1e-6), low + high, 0
