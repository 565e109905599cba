from typing import Any, Self, final

from ..._base.types import Array, Indices

@final
class CodePoints:
    points: Array
    starts: Indices
    count: int
    missing: int
    shortest: int
    longest: int
    wide: bool
    def __new__(cls, points: Array, starts: Indices, wide: bool) -> Self: ...
    def decoded(self) -> list[str | None]: ...
    def missing_rows(self) -> Indices: ...
    def take(self, indices: Indices) -> CodePoints: ...

def encode(strings: list[Any], name: str) -> CodePoints: ...
