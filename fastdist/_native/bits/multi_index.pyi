from ..._base.types import Progress
from ..engine.core import Request
from .covering import Covering, Groups, Tables
from .measure import BitsMeasure

PAIR_COST: float

class Lookup:
    def __init__(self, measure: BitsMeasure, request: Request, tables: Tables) -> None: ...
    def search(self, cost: float, workers: int, progress: Progress) -> None: ...

class Join:
    def __init__(
        self,
        measure: BitsMeasure,
        request: Request,
        covering: Covering,
        x: Groups,
        y: Groups,
        radius: int,
        cost: float,
        workers: int,
    ) -> None: ...
    def search(self, table: int, progress: Progress) -> None: ...
