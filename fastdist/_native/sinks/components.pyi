from typing import Self, final

from ..._base.types import Indices
from ..engine.core import Sink

@final
class Components(Sink):
    def __new__(cls, rows: int) -> Self: ...
    def unite(self, i: Indices, j: Indices) -> None: ...
    def result(self) -> Indices: ...
