from ..._base.types import Array, Indices, Mask
from .rows import Side

def inverted(
    y: Side, floor: int, self_join: bool, scale: float, kept: Mask | None, workers: int
) -> tuple[Indices, int, Indices, Indices, int, int, Indices, int, Indices, Array]: ...
