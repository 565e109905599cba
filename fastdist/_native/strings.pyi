from typing import Any

from .._types import Array, Indices
from .engine import Measure

class Texts:
    codes: Array
    starts: Indices
    count: int
    shortest: int
    longest: int
    wide: bool
    def __init__(self, codes: Array, starts: Indices, wide: bool) -> None: ...
    def take(self, indices: Indices) -> Texts: ...

class EditMeasure(Measure):
    def __init__(self, x: Texts, y: Texts, normalized: bool, similarity: bool) -> None: ...

class MismatchMeasure(Measure):
    def __init__(self, x: Texts, y: Texts) -> None: ...

def encode(strings: list[Any], name: str) -> Texts: ...
def levenshtein(a: str, b: str, /) -> int: ...
