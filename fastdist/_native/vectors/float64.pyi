from collections.abc import Iterable
from typing import Any, final

import numpy as np

from ..._base.metrics import Metric
from ..._base.types import Array, Floats, Indices, Params
from ..engine.core import Measure

@final
class VectorMeasure(Measure):
    def __init__(
        self,
        X: Array,
        x_selection: Indices | None,
        Y: Array,
        y_selection: Indices | None,
        name: str,
        params: Params,
        similarity: bool,
    ) -> None: ...

def compute_like_intel(wanted: bool) -> bool: ...
def small_matrix(
    XA: Any, XB: Any, condensed: bool, metrics: dict[str, Metric], spelling: Any, params: Params, out: Any
) -> Floats | None: ...
def small_paired(XA: Any, XB: Any, metrics: dict[str, Metric], spelling: Any, params: Params) -> Floats | None: ...
def small_pair(name: str, u: Any, v: Any, w: Any = None, params: Params = ...) -> np.float64 | None: ...
def variances(arrays: Iterable[Array], columns: int) -> Array: ...
