"""What clustering asks of its rows: one finite distance for each pair."""

import numpy as np

from .._base.errors import Argument, bad_value
from .comparison import Comparison


def check_connected(comparison: Comparison, call: str) -> None:
    """Measures each row against the next, which finds any row that has no distances before the work begins."""
    if not comparison.symmetric:
        raise bad_value(f"{call} needs a symmetric ", Argument("metric"), f", which {comparison.metric.name} is not")
    n = len(comparison.x)
    if n > 1:
        following = comparison.x._take(np.roll(np.arange(n), -1))
        distances = comparison.between(comparison.x, following).paired(None)
        wrong = ~np.isfinite(distances)
        if wrong.any():
            row = int(np.argmax(wrong))
            if n > 2 and len(both := np.flatnonzero(wrong & np.roll(wrong, 1))):
                raise not_finite(f"row {both[0]} has no finite {comparison.metric.name} distance to those beside it")
            raise not_finite(f"the distance of rows {row} and {(row + 1) % n} is {distances[row]}")


def not_finite(fault: str) -> ValueError:
    return ValueError(f"distances must be finite, but {fault}: drop such rows, or fill in what they lack")
