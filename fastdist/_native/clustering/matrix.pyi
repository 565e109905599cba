from typing import final

from ..._base.types import Array
from .agglomeration import Agglomeration

class NotFinite(Exception): ...

@final
class Matrix(Agglomeration):
    def __init__(self, condensed: Array, count: int, method: str, workers: int) -> None: ...
