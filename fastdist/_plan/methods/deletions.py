"""The strings of one collection that are within one edit, by hashing what each deletion leaves of them.

See src/strings/deletions.pyx.
"""

from typing import NamedTuple, cast

from ..._base.geometry import Edits
from ..._base.types import Progress
from ..._native.engine.core import Request
from ..._native.strings.deletions import DeletionJoin
from ..._native.strings.dictionary import dictionary
from ..._rows.strings import Strings
from .. import costs
from ..comparison import Comparison

MOST_ROWS = 2**30


class Estimate(NamedTuple):
    cost: float
    design: None = None
    indexed: bool = True


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    strings = cast(Strings, comparison.y).code_points
    one_edit = comparison.metric.geometry == Edits() and 1 <= request.bound < 2
    if not (one_edit and request.triangle and not request.bounds_rows and strings.missing < strings.count < MOST_ROWS):
        return None
    points = costs.DELETIONS_POINT * len(strings.points)
    return Estimate(costs.DELETIONS_SETUP + costs.DELETIONS_ROW * strings.count + points)


def build(comparison: Comparison, design: None) -> None:
    """No Index is joined with itself, so there is nothing to keep."""


def run(comparison: Comparison, request: Request, estimate: Estimate, built: None, progress: Progress) -> None:
    strings = dictionary(cast(Strings, comparison.y).code_points, comparison.workers)
    DeletionJoin(request, strings).search(estimate.cost, comparison.workers, progress)
