from typing import final

from ..._base.types import Floats
from .agglomeration import Agglomeration

@final
class Centroids(Agglomeration):
    def __init__(self, points: Floats, method: str, workers: int) -> None: ...
