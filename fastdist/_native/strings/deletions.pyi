from typing import Self, final

from ..._base.types import Array, Progress
from ..engine.core import Request

@final
class DeletionJoin:
    def __new__(cls, request: Request, built: tuple[Array, ...]) -> Self: ...
    def search(self, cost: float, workers: int, progress: Progress) -> None: ...
