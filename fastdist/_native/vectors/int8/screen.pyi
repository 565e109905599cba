from ...._base.types import Floats, Indices, Progress
from ...._rows.vectors import Vectors
from ...engine.core import Measure, Request

AMX_BUILT: bool
MOST_COLUMNS: int

def use_amx(emulated: bool = False) -> bool: ...
def product_cost(columns: int) -> float: ...
def coding_cost(columns: int) -> float: ...

class Frame:
    def __init__(
        self, metric: str, columns: int, chosen: Indices, centre: Floats, scale: float, column_scales: Floats
    ) -> None: ...

class Codes:
    start: int
    end: int
    def __init__(self, frame: Frame, rows: Vectors, start: int, end: int, workers: int) -> None: ...

class Screen:
    gave_way: bool
    def __init__(
        self,
        x: Vectors,
        y: Vectors,
        exact: Measure,
        request: Request,
        screen_cost: float,
        exact_cost: float,
        opening_cost: float,
        patience: float,
    ) -> None: ...
    def search(self, first_row: int, end_row: int, codes: Codes, workers: int, progress: Progress) -> None: ...

class ByteMeasure(Measure):
    def __init__(self, x: Vectors, y: Vectors, general: Measure, name: str, similarity: bool) -> None: ...
