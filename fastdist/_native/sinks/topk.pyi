from typing import Self, final

from ..._base.types import Floats, Indices
from ..engine.core import Sink

@final
class TopK(Sink):
    def __new__(cls, rows: int, k: int, missing: int) -> Self: ...
    def resume(self, indices: Indices, distances: Floats) -> None: ...
    def result(self, workers: int) -> tuple[Indices, Floats]: ...
