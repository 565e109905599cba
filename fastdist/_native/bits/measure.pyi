from ..._base.types import Array, Indices
from ..engine.core import Measure

Source = tuple[Array, Indices | None]

class BitsMeasure(Measure):
    def __init__(
        self,
        X: Array,
        Y: Array,
        columns: int,
        name: str,
        similarity: bool,
        share: bool = False,
        integers: bool = False,
        x_selection: Indices | None = None,
        y_selection: Indices | None = None,
    ) -> None: ...
    @property
    def x_source(self) -> Source: ...
    @property
    def y_source(self) -> Source: ...
    @property
    def field(self) -> int: ...
    @property
    def scale(self) -> float: ...
