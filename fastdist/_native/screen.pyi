from .._types import Floats, Progress
from .._vectors import Vectors
from .engine import Measure, Sink

MOST_COLUMNS: int

def product_cost(columns: int) -> float: ...

class Frame:
    def __init__(self, metric: str, centre: Floats, scale: float, column_scales: Floats | float) -> None: ...

class Codes:
    def __init__(self, frame: Frame, rows: Vectors, start: int, count: int, workers: int) -> None: ...

class Screen:
    def __init__(
        self,
        x: Vectors,
        y: Vectors,
        exact: Measure,
        sink: Sink,
        screen_cost: float,
        exact_cost: float,
        opening_cost: float,
        patience: float,
    ) -> None: ...
    def search(self, codes: Codes, workers: int, progress: Progress) -> None: ...
