from collections.abc import Callable
from enum import IntEnum
from typing import Self, final

class Role(IntEnum):
    GAP = 0
    LETTER = 1
    ALONE = 2
    REST = 3

@final
class Spellings:
    size: int
    def __new__(cls, spell: Callable[[str], tuple[bytes, bytes, bool]]) -> Self: ...
