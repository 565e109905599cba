from typing import Self, final

from ..._base.types import Floats, Indices
from ..engine.core import Sink

@final
class Outside(Sink):
    def __new__(cls, x_rows: Indices, y_rows: Indices, groups: Indices, core: Floats) -> Self: ...
    def result(self) -> tuple[Indices, Floats]: ...
