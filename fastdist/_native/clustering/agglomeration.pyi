from ..._base.types import Floats, Indices, Progress

ROUNDING: float

class Agglomeration:
    tied: bool
    def all_merges(self, progress: Progress) -> tuple[Indices, Indices, Floats]: ...
