from typing import Self, TypeAlias, final

from ..._base.types import Array, Progress
from ..engine.core import Request
from .measure import BitsMeasure

_Folds: TypeAlias = tuple[Array, Array, Array]

MOST_BYTES: int
FEW_ROWS: int
LAYOUT: tuple[int, ...]

def pair_cost(words: int) -> float: ...
def row_bytes(words: int) -> int: ...
def fold(packed: Array, words: int, workers: int) -> _Folds: ...

@final
class FoldSearch:
    def __new__(
        cls, x: _Folds, y: _Folds, x_slope: float, y_slope: float, either: bool, constant: float, least_size: int
    ) -> Self: ...
    def count(self) -> int: ...
    def search(self, measure: BitsMeasure, request: Request, cost: float, workers: int, progress: Progress) -> None: ...
