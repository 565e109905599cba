class Sink:
    triangle: bool
    skips_diagonal: bool
    swapped: bool
    offset: int
    @property
    def full(self) -> bool: ...

class Measure:
    @property
    def n(self) -> int: ...
    @property
    def m(self) -> int: ...
    @property
    def pair_cost(self) -> float: ...
