from typing import Self, final

from ...._base.types import Array, Floats, Indices, Progress
from ...engine.core import Measure, Request
from .quantise import Frame

BYTE_RANGE: int
WIDEST_IMAGE: int
PRODUCTS_AT_ONCE: float
VECTOR_LANES: int

@final
class Projection:
    def __new__(
        cls, frame: Frame, directions: Floats, narrow: int, wide: int, rests: tuple[float, float], bound: float
    ) -> Self: ...

@final
class Images:
    def __new__(
        cls, projection: Projection, rows: Array, selection: Indices | None, start: int, end: int, workers: int
    ) -> Self: ...

def join(
    x: Images, y: Images, measure: Measure, request: Request, cost: float, workers: int, progress: Progress
) -> None: ...
