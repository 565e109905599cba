from typing import Self, TypeAlias, final

from ..._base.types import Array, Indices
from ..engine.core import Measure

_Source: TypeAlias = tuple[Array, Indices | None]

@final
class BitsMeasure(Measure):
    x_source: _Source
    y_source: _Source
    size: int
    field: int
    scale: float
    empty_distance: float
    def __new__(
        cls,
        X: Array,
        Y: Array,
        columns: int,
        name: str,
        similarity: bool,
        share: bool = False,
        integers: bool = False,
        x_selection: Indices | None = None,
        y_selection: Indices | None = None,
        weights: tuple[float, float] = ...,
    ) -> Self: ...
