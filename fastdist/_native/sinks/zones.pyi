from typing import Self, final

from ..._base.types import Array
from ..engine.core import Sink

@final
class Zones(Sink):
    marks: Array
    def __new__(cls, zones: Array, capacity: int) -> Self: ...
