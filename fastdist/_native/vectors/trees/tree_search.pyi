from typing import Self, final

from ...._base.types import Floats, Indices, Mask, Progress
from ...engine.core import Measure, Request

@final
class TreeSearch:
    def __new__(
        cls, order: Indices, values: Floats, uniform: Mask, factors: Floats,
        power: float, scale: float, stretch: float, squared: bool, radius: float, floor: float,
    ) -> Self: ...  # fmt: skip
    def trial(
        self, points: Floats, request: Request, k: int, most_leaves: float
    ) -> tuple[float, float, float] | None: ...
    def search(
        self, points: Floats | None, order: Indices | None, measure: Measure, request: Request,
        cost: float, workers: int, progress: Progress,
    ) -> None: ...  # fmt: skip
