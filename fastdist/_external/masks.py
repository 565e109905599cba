"""Multi-index hashing, as a join of codes partitioned by one mask after another. See src/bits/covering.pyx."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from .._base.geometry import Mismatches
from .._base.progress import part as stage
from .._base.types import Array, Progress
from .._native.bits.covering import mask_keys
from .._native.bits.measure import BitsMeasure
from .._native.bits.multi_index import Join
from .._native.engine.core import Request
from .._native.engine.shuffle import cuts_of, dealt
from .._native.sinks.zones import Zones
from .._plan.comparison import Comparison
from .._plan.methods.multi_index import join_masks
from .._plan.threshold import Threshold
from .._rows.bits import Bits
from .parts import Part
from .steps import Partition, Steps

MOVING_COST, MOVING_BYTE_COST = 6.0, 1.5  # nanoseconds to take a row to its partition
JOINING_BYTES = 44  # for each row of a partition, besides its code twice
CACHED_ROWS = 2**21
MOST_PAIRS = 64  # for each row, before the most crowded keys are given up


class MaskJoin:
    def __init__(
        self, name: str, steps: Steps, parts: list[Part], zones: list[int], comparison: Comparison, limit: Threshold
    ) -> None:
        self.name, self.steps, self.scratch, self.parts, self.zones = name, steps, steps.scratch, parts, zones
        self.comparison, self.radius, self.like = comparison, limit.max_distance, cast(Bits, comparison.y)
        self.rows, self.size = sum(part.rows for part in parts), self.like.packed.shape[1]
        self.most_rows = steps.budget.task // (JOINING_BYTES + 2 * self.size) + 1
        self.partitions = math.ceil(max(1.5 * self.rows / self.most_rows, min(self.rows / CACHED_ROWS, 64)))

    def run(self, progress: Progress) -> list[str] | None:
        if not isinstance(self.comparison.metric.geometry, Mismatches) or self.radius >= self.like.nbits:
            return None
        starts, terms = self.scratch.step(f"{self.name}-masks", self.choose_masks, np.int64, np.uint64)
        marks = []
        for table, (start, end) in enumerate(pairwise(starts)):
            mask, name = (np.array([0, end - start], np.int64), terms[2 * start : 2 * end]), f"{self.name}-{table}"
            report = stage(progress, table / (len(starts) - 1), (table + 1) / (len(starts) - 1))
            codes = self.steps.each(f"{name}-codes", len(self.parts), partial(self.deal, mask), stage(report, 0, 0.4))
            join = partial(self.join, mask, codes)
            marks += self.steps.each(f"{name}-marks", self.partitions, join, stage(report, 0.4, 1))
            self.scratch.remove(codes)
        return marks or None

    def choose_masks(self) -> tuple[Array, Array]:
        """None at all, if a scan is quicker."""
        random, share = np.random.default_rng(0), min((128 + 4 * math.isqrt(self.rows)) / self.rows, 1)
        sample = [
            self._codes(part)[random.choice(part.rows, math.ceil(share * part.rows), replace=False)]
            for part in self.parts
        ]
        measure = self._measure(random.permutation(np.concatenate(sample)))
        request = Request(Zones(np.empty(0, np.uint8), 0), self.radius, True)
        masks = join_masks(measure, request, self.rows, MOVING_COST + MOVING_BYTE_COST * self.size)
        return masks or (np.empty(0), np.empty(0))

    def deal(self, mask: tuple[Array, Array], part: int) -> Iterator[Array]:
        codes = self._codes(self.parts[part])
        keys = mask_keys(mask, 0, (codes, None))
        cuts = cuts_of(keys, self.partitions)
        columns = dealt(codes, keys, cuts), dealt(np.arange(len(codes), dtype=np.uint32), keys, cuts)
        return (column[start:end] for start, end in pairwise(cuts) for column in columns)

    def join(self, mask: tuple[Array, Array], files: list[str], number: int) -> Iterator[Array]:
        """A crowd of codes under one key could outgrow memory, or make pairs without end. So its codes are not
        compared, but each is marked with the zones of all."""
        partition, count = Partition(self.steps, files, number, np.uint8, np.uint32), self.most_rows // 4 + 1

        def pieces() -> Iterator[Array]:
            return (codes.reshape(-1, self.size) for codes, _ in partition)

        def buckets(codes: Array) -> Array:
            return np.asarray((mask_keys(mask, 0, (codes, None)).view(np.int64) >> 32) % count)

        marks, crowded = self._marks(mask, pieces()), None
        if marks is None:
            sizes, zones = np.zeros(count, np.int64), np.zeros(count, np.uint64)
            for zone, codes in zip(self.zones, pieces(), strict=True):
                np.add.at(sizes, found := buckets(codes), 1)
                zones[found] |= np.uint64(1 << zone)
            largest = sizes.max()
            while marks is None:
                crowded = sizes > (largest := largest // 4)
                marks = self._marks(mask, (codes[~crowded[buckets(codes)]] for codes in pieces()))
        for (codes, rows), found in zip(partition, marks, strict=True):
            if crowded is not None:
                bucket = buckets(codes.reshape(-1, self.size))
                compared, found = found, zones[bucket]
                found[~crowded[bucket]] = compared
            places = np.flatnonzero(found)
            yield rows[places]
            yield found[places]

    def _marks(self, mask: tuple[Array, Array], pieces: Iterator[Array]) -> list[Array] | None:
        """For each piece. None if there are too many codes or pairs."""
        codes, ends = np.empty((self.most_rows, self.size), np.uint8), [0]
        for piece in pieces:
            if ends[-1] + len(piece) > self.most_rows:
                return None
            ends.append(ends[-1] + len(piece))
            codes[ends[-2] : ends[-1]] = piece
        sink = Zones(np.repeat(np.array(self.zones, np.uint8), np.diff(ends)), MOST_PAIRS * ends[-1])
        rows = np.arange(ends[-1], dtype=np.uint32), np.empty(0, np.uint32)
        join = Join(self._measure(codes[: ends[-1]]), Request(sink, self.radius, True), 0, 1, mask)
        join.search(rows, rows, int(self.radius), [None])
        return None if sink.full else np.split(sink.marks, ends[1:-1])

    def _codes(self, part: Part) -> Array:
        return part.arrays(self.scratch).values[0]

    def _measure(self, codes: Array) -> BitsMeasure:
        rows = self.like._holding(codes)
        return cast(BitsMeasure, self.comparison.between(rows, rows).measure())
