from enum import IntEnum

from .._types import Floats, Indices
from .engine import Measure

class Term(IntEnum):
    COUNT = 0
    AGREEMENT = 1
    OVERLAP = 2
    PRODUCT = 3
    MEMBERSHIP = 4

class Side:
    rows: int
    entries: int
    longest: int
    wild: bool
    def __init__(self, starts: Indices, columns: Indices, values: Floats | None, term: Term) -> None: ...

class SparseMeasure(Measure):
    x: Side
    y: Side
    monotone: bool
    def __init__(
        self, x: Side, y: Side, name: str, similarity: bool, columns: float, rooted: bool, share: bool
    ) -> None: ...
