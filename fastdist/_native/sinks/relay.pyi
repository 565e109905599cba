from typing import Self, final

from ..._base.types import Array, Indices
from ..engine.core import Request, Sink

@final
class Reporter:
    def __new__(cls, request: Request, following: Array) -> Self: ...
    def report_equal(self, rows: Indices) -> None: ...
    def raise_interruption(self) -> None: ...

@final
class Relay(Sink):
    def __new__(cls, reporter: Reporter, x_rows: Indices, y_rows: Indices) -> Self: ...
