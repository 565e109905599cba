from typing import Self

from ...._base.types import Floats, Indices, Mask

MOST_COLUMNS: int
LEAF_ROWS: int
VECTOR_LANES: int

class TreeWork:
    def __new__(
        cls, order: Indices, values: Floats, uniform: Mask, factors: Floats,
        power: float, scale: float, stretch: float, squared: bool, radius: float, floor: float,
    ) -> Self: ...  # fmt: skip

def on_sphere(places: Floats, degrees: bool, workers: int) -> Floats: ...
def spatial_order(points: Floats, factors: Floats, finest: int, workers: int) -> Indices: ...
def build(points: Floats, factors: Floats, workers: int) -> tuple[Indices, Floats, Mask]: ...
