from typing import Self, final

from ..._base.types import Array, Indices

@final
class Groups:
    leaders: Array
    following: Array
    def __new__(cls, source: tuple[Array, Indices | None], starts: Indices | None = None) -> Self: ...
    def __len__(self) -> int: ...
