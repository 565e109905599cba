from typing import Self, final

from ..._base.types import Floats, Indices
from ..engine.core import Measure

@final
class Rated:
    def __new__(cls, starts: Indices, columns: Indices, values: Floats) -> Self: ...

@final
class RatingsMeasure(Measure):
    def __new__(cls, x: Rated, y: Rated, min_overlap: float, similarity: bool) -> Self: ...
