from ..._base.types import Array, Params
from .float64 import VectorMeasure as VectorMeasure
from .float64 import compute_like_intel as compute_like_intel

NARROW_METRICS: frozenset[str]

def suits(X: Array, Y: Array, name: str, params: Params) -> bool: ...
