from ..._base.types import Array, Indices
from .rows import Side

def inverted(
    y: Side, floor: int, self_join: bool, scale: float, workers: int
) -> tuple[Indices, int, Indices, Indices, int, int, int, Indices, Array]: ...
