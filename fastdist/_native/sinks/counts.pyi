from typing import Self, final

from ..._base.types import Indices
from ..engine.core import Sink

@final
class Counts(Sink):
    def __new__(cls, rows: int) -> Self: ...
    def result(self) -> Indices: ...
