from enum import IntEnum

from ..._base.types import Floats, Indices, Progress
from ..engine.core import Measure, Request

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

class InvertedIndex:
    floor: int
    def __init__(self, measure: SparseMeasure, floor: int, alone: bool, workers: int) -> None: ...

class Probe:
    def __init__(self, index: InvertedIndex, measure: SparseMeasure, request: Request, sweeps: bool) -> None: ...
    def trial(self, samples: int) -> float: ...
    def search(self, cost: float, workers: int, progress: Progress) -> None: ...

def least_needed(measure: SparseMeasure, bound: float) -> int: ...
