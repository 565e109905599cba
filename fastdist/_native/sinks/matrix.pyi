from ..._base.types import Array, Progress
from ..engine.core import Measure

def fill(out: Array, measure: Measure, swapped: bool, workers: int, progress: Progress) -> int: ...
