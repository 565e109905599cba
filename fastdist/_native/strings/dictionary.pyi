from ..._base.types import Array
from .code_points import CodePoints

def dictionary(source: CodePoints, workers: int) -> tuple[Array, ...]: ...
def piece_tables(
    arrays: tuple[Array, ...], radius: float, normalized: bool, triangle: bool, weight: float, workers: int
) -> tuple[Array, ...]: ...
