from collections.abc import Callable, Hashable, Iterable
from enum import IntEnum
from typing import Self, final

from ..._base.types import Indices

class Role(IntEnum):
    UNKNOWN = 0
    GAP = 1
    LETTER = 2
    WORD = 3
    MARK = 4

@final
class Vocabulary:
    def __new__(cls, items: Iterable[Hashable] = ()) -> Self: ...
    def __len__(self) -> int: ...
    def items(self) -> list[Hashable]: ...
    def numbers_in(self, target: Vocabulary | None, numbers: Indices, add: bool) -> Indices: ...

def numbered_items(rows: Iterable[Iterable[Hashable]]) -> tuple[Indices, Indices, Vocabulary | None]: ...
def numbered_shingles(
    texts: Iterable[str], length: int, normalised: Callable[[str], str], role_of: Callable[[str], Role] | None
) -> tuple[Indices, Indices, Vocabulary]: ...
