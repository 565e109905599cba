"""Leaves only the rows that may have a neighbour, each marked with the zones where that may lie.

The parts are dealt into at most 64 zones, in order. A join by keys writes one file for each partition, which lists for
each part some of its rows and their marks. Too many marks cost time, and never change an answer.
"""

from collections.abc import Iterator

import numpy as np

from .._base.progress import part as stage
from .._base.types import Array, Progress
from .._plan.comparison import Comparison
from .._plan.threshold import Threshold
from .._rows.bits import Bits
from .._rows.sets import Sets
from .masks import MaskJoin
from .parts import Part, laid_out
from .prefixes import PrefixJoin
from .sides import Spilled
from .sources import EVERYWHERE, Piece

ZONES = 64
FEW_PIECES = 3  # meet one another sooner than they are sieved


def sieved(
    name: str, sides: list[Spilled], comparison: Comparison, limit: Threshold, progress: Progress
) -> list[Spilled]:
    """The sides as they are, if no keys serve their metric."""
    steps, like, parts = sides[0].steps, sides[0].like, [part for side in sides for part in side.parts]
    if sum(part.cost for part in parts) <= FEW_PIECES * steps.budget.piece or not isinstance(like, Sets | Bits):
        return sides
    zones, scratch = [number * min(ZONES, len(parts)) // len(parts) for number in range(len(parts))], steps.scratch
    join = (PrefixJoin if isinstance(like, Sets) else MaskJoin)(name, steps, parts, zones, comparison, limit)
    partitions = join.run(stage(progress, 0, 0.9))
    if partitions is None:
        return sides

    def thin(number: int) -> Iterator[Array]:
        part = parts[number]
        marks = np.zeros(part.rows, np.uint64)
        for partition in partitions:
            places, found = scratch.read(partition, 2 * number, np.uint32, np.uint64)
            marks[places] |= found
        if isinstance(join, PrefixJoin):
            marks[join.keyless(part)] = EVERYWHERE
        places = np.flatnonzero(marks)
        piece = Piece(part.read(scratch, like, places), part.numbers(scratch)[places], 1 << zones[number])
        return laid_out(piece, marks[places])

    thinned = iter(steps.each(f"{name}-thinned", len(parts), thin, stage(progress, 0.9, 1)))
    scratch.remove(partitions)
    return [
        Spilled(side.source, like, steps, [Part.of(scratch, next(thinned)) for _ in side.parts], marked=True)
        for side in sides
    ]
