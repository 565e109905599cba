from typing import Self, final

from ..engine.core import Measure
from .code_points import CodePoints

NORMALIZED: dict[str, bool]

@final
class EditMeasure(Measure):
    def __new__(cls, x: CodePoints, y: CodePoints, name: str, similarity: bool) -> Self: ...
