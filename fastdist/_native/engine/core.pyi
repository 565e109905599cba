from typing import final

from ..._base.types import Array, Floats

class Measure:
    n: int
    m: int
    pair_cost: float

class Sink:
    k: int
    copies: int
    by_rows: bool
    full: bool
    def holds(self, pairs: float) -> bool: ...
    def absorb_copies(self, following: Array) -> bool: ...

@final
class Request:
    sink: Sink
    mirror: Sink | None
    triangle: bool
    skips_diagonal: bool
    swapped: bool
    offset: int
    bound: float
    k: int
    bounds_rows: bool
    def __init__(
        self,
        sink: Sink,
        max_distance: float = ...,
        triangle: bool = False,
        skips_diagonal: bool = False,
        offset: int = 0,
        judge: Measure | None = None,
        min_similarity: float = 0,
    ) -> None: ...
    def exchanged(self) -> Request: ...
    def row_by_row(self) -> Request: ...
    def mirrored(self, mirror: Sink) -> Request: ...
    def offer_row(self, i: int, j: int, distances: Floats) -> None: ...
