from typing import Self, final

from ..._base.types import Array, Progress
from ..engine.core import Request
from .code_points import CodePoints

@final
class Lookup:
    def __new__(
        cls, request: Request, x: CodePoints, built: tuple[Array, ...], wide: bool, metric: tuple[str, float]
    ) -> Self: ...
    def trial(self, count: int, weight: float, most_steps: float) -> tuple[float, ...] | None: ...
    def search(self, cost: float, workers: int, progress: Progress) -> None: ...
