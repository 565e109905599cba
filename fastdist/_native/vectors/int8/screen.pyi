from typing import Self, final

from ...._base.types import Array, Indices, Progress
from ...engine.core import Measure, Request
from .quantise import Frame

@final
class Screen:
    fell_back: bool
    def __new__(
        cls, frame: Frame, y: Array, selection: Indices | None, start: int, end: int, panels: Array, terms: Array
    ) -> Self: ...
    def search(
        self, x: Array, selection: Indices | None, start: int, end: int, measure: Measure, request: Request,
        costs: tuple[float, float, float], patience: float, workers: int, progress: Progress,
    ) -> None: ...  # fmt: skip
