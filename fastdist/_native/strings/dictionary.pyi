from ..._base.types import Array
from .code_points import CodePoints

def dictionary(source: CodePoints, workers: int) -> tuple[Array, ...]: ...
def piece_tables(
    arrays: tuple[Array, ...], metric: tuple[str, float], radius: float, triangle: bool, weight: float, workers: int
) -> tuple[Array, ...]: ...
