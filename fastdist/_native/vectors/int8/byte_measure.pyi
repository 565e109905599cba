from typing import Self, final

from ...._base.types import Array, Indices
from ...engine.core import Measure

@final
class ByteMeasure(Measure):
    def __new__(
        cls, x: Array, x_selection: Indices | None, y: Array, y_selection: Indices | None,
        general: Measure, angular: bool, squared: bool, similarity: bool,
    ) -> Self: ...  # fmt: skip
