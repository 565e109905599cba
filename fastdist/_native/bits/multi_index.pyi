from collections.abc import Iterable
from typing import Self, TypeAlias, final

from typing_extensions import disjoint_base

from ..._base.types import Array, Progress
from ..engine.core import Request
from .measure import BitsMeasure

_Arrays: TypeAlias = tuple[Array, Array]

SHORT_PAIR_STEPS: float

@disjoint_base
class MaskSearch:
    def __new__(cls, measure: BitsMeasure, request: Request, cost: float, workers: int, masks: _Arrays) -> Self: ...

@final
class Lookup(MaskSearch):
    def search(self, starts: Array, rows: Array, following: Array, progress: Progress) -> None: ...

@final
class Join(MaskSearch):
    def search(self, x: _Arrays, y: _Arrays, radius: int, parts: Iterable[Progress]) -> None: ...
