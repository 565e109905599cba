from .._types import Progress
from .bits import BitsMeasure
from .covering import Covering, Groups, Tables
from .sinks import Search

PAIR_COST: float

class Lookup:
    def __init__(self, measure: BitsMeasure, sink: Search, tables: Tables) -> None: ...
    def search(self, cost: float, workers: int, progress: Progress) -> None: ...

class Join:
    def __init__(
        self,
        measure: BitsMeasure,
        sink: Search,
        covering: Covering,
        x: Groups,
        y: Groups,
        radius: int,
        cost: float,
        workers: int,
    ) -> None: ...
    def search(self, table: int, progress: Progress) -> None: ...
