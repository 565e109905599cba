from typing import final

from ...._base.types import Floats, Indices, Progress
from ...engine.core import Measure
from .kd_tree import TreeWork

@final
class FarthestPoints(TreeWork):
    def pick(self, start: Indices, count: int, measure: Measure, progress: Progress) -> tuple[Indices, Floats]: ...
