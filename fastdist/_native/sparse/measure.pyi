from enum import IntEnum
from typing import Self, final

from ..engine.core import Measure
from .rows import Side

class Shape(IntEnum):
    UNKNOWN = 0
    DIFFERENCE = 1
    ANGLE = 2
    RATIO = 3
    LESSER = 4
    DOT = 5

@final
class SparseMeasure(Measure):
    x: Side
    y: Side
    shape: Shape
    nests: bool
    def __new__(
        cls,
        x: Side,
        y: Side,
        name: str,
        similarity: bool,
        columns: float = 0,
        rooted: bool = ...,
        share: bool = ...,
        weights: tuple[float, float] = ...,
    ) -> Self: ...
    def by_shared_columns(self, bound: float) -> bool: ...
    def exchanged(self) -> SparseMeasure: ...
