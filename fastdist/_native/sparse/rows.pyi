from enum import IntEnum
from typing import Self, final

from ..._base.types import Floats, Indices

class Term(IntEnum):
    COUNT = 0
    AGREEMENT = 1
    OVERLAP = 2
    PRODUCT = 3
    MEMBERSHIP = 4

@final
class Side:
    size_array: Floats
    term: Term
    rows: int
    entries: int
    longest: int
    holds_nan: bool
    extreme: bool
    def __new__(
        cls,
        starts: Indices,
        columns: Indices,
        values: Floats | None,
        term: Term,
        amounts: bool = False,
        means: Floats | None = None,
    ) -> Self: ...
