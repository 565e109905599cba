from .._types import Array
from .engine import Measure

class BitsMeasure(Measure):
    def __init__(self, X: Array, Y: Array, nbits: int, name: str, similarity: bool, share: bool = False) -> None: ...
