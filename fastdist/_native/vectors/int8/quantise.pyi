from typing import Self, final

from ...._base.types import Array, Floats, Indices

@final
class Frame:
    def __new__(
        cls, chosen: Indices, centre: Floats, scales: Floats, scale: float, columns: int, *,
        angular: bool = False, centred: bool = False, squared: bool = False, inner: bool = False,
    ) -> Self: ...  # fmt: skip

def quantise(
    frame: Frame, rows: Array, selection: Indices | None, start: int, end: int, workers: int
) -> tuple[Array, Array]: ...
