from typing import Self, final

from ..engine.core import Measure
from .code_points import CodePoints

STEP_COSTS: dict[int, float]

@final
class StringMeasure(Measure):
    def __new__(cls, x: CodePoints, y: CodePoints, metric: tuple[str, float], similarity: bool) -> Self: ...
