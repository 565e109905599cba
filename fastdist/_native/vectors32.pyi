from .._types import Array, Params
from .vectors64 import VectorMeasure as VectorMeasure
from .vectors64 import compute_like_intel as use_expanded_form

def suits(X: Array, Y: Array, name: str, params: Params) -> bool: ...
