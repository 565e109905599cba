from typing import Self, final

from ..engine.core import Measure
from .code_points import CodePoints

@final
class StringMeasure(Measure):
    def __new__(cls, x: CodePoints, y: CodePoints, metric: tuple[str, float], similarity: bool) -> Self: ...
