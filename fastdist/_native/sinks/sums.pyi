from ..._base.types import Floats, Indices

STRETCH: int

def add_block(sums: Floats, block: Floats, first_column: int, starts: Indices, gamma: float, workers: int) -> None: ...
