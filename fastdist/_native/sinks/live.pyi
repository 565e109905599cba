from typing import Self, final

from ..._base.types import Floats, Indices, Mask
from ..engine.core import Sink

@final
class Live(Sink):
    def __new__(cls, inner: Sink, removed: Mask, count: int, offset: int) -> Self: ...

def keep_all(sink: Sink, bound: float, i: Indices, j: Indices, distances: Floats) -> None: ...
