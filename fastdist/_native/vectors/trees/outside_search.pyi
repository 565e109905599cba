from typing import final

from ...._base.types import Floats, Indices, Progress
from ...engine.core import Measure
from .kd_tree import TreeWork

@final
class OutsideSearch(TreeWork):
    def search(
        self, places: Indices, groups: Indices, core: Floats, bounds: Floats,
        measure: Measure, workers: int, progress: Progress,
    ) -> tuple[Indices, Floats]: ...  # fmt: skip
