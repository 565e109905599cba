"""RDKit's count fingerprints."""

from itertools import chain
from typing import Any, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.metrics import Metric
from .compressed import Compressed, starts_of
from .foreign import common_width, first_present
from .sparse import Sparse


class CountVectors(Sparse):
    """Sparse rows for which the names of metrics mean what they do in RDKit."""

    __slots__ = ()

    _default_metric = _default_similarity = "minmax"

    @classmethod
    def of(cls, matrix: Any, name: str) -> Self:
        kind = type(first_present(matrix))
        width = common_width(matrix, kind, "places", f" of {name}", kind.GetLength)
        rows = [vector.GetNonzeroElements() for vector in matrix]
        starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        columns = np.fromiter(chain.from_iterable(rows), np.int64, starts[-1])
        counts = np.fromiter(chain.from_iterable(row.values() for row in rows), np.int64, starts[-1])
        return cls(Compressed.tidied(starts, columns, counts), min(width, 2**63 - 1))  # unfolded, they claim 2**64

    def _metric(self, spelling: str) -> Metric:
        metric = super()._metric("minmax" if spelling.lower() == "tanimoto" else spelling)
        if metric.reads == "memberships":
            raise bad_value(
                Argument("metric", spelling),
                " would count a feature once however often it occurs, unlike RDKit's. Use ",
                Argument("metric", "tanimoto"),
                ": from its similarity t, RDKit's Dice is 2t / (1 + t)",
            )
        return metric
