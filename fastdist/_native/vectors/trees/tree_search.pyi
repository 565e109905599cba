from typing import final

from ...._base.types import Floats, Indices, Progress
from ...engine.core import Measure, Request
from .kd_tree import TreeWork

@final
class TreeSearch(TreeWork):
    def trial(
        self, points: Floats, request: Request, k: int, most_leaves: float
    ) -> tuple[float, float, float] | None: ...
    def search(
        self, points: Floats | None, order: Indices | None, measure: Measure, request: Request,
        cost: float, workers: int, progress: Progress,
    ) -> None: ...  # fmt: skip
