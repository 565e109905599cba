from typing import Self, final

from ..._base.types import Array, Indices, Progress
from ..engine.core import Measure, Request, Sink

@final
class Reporter:
    def __new__(cls, request: Request, following: Array) -> Self: ...
    def report_equal(self, rows: Indices) -> None: ...
    def report_near(
        self, measure: Measure, rows: Indices, partners: Indices, cost: float, workers: int, progress: Progress
    ) -> None: ...
    def raise_interruption(self) -> None: ...

@final
class Relay(Sink):
    def __new__(cls, reporter: Reporter, x_rows: Indices, y_rows: Indices) -> Self: ...
