from collections.abc import Iterable, Iterator
from typing import Self, final

from ..._base.types import Indices
from .spans import Spans
from .spellings import Spellings

@final
class Shingler:
    def __new__(cls, spellings: Spellings, length: int, characters: bool, workers: int) -> Self: ...
    def tokens(self, batch: Spans) -> Iterator[tuple[str, list[str]]]: ...
    def hashed(self, batches: Iterable[Spans]) -> tuple[Indices, Indices]: ...
