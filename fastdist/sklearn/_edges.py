"""Neighbour graphs as lists of edges."""

from typing import NamedTuple, Self

import numpy as np

from .._base.types import Floats, Indices, Mask


class Edges(NamedTuple):
    """A graph, ordered by (row, distance, neighbour)."""

    rows: Indices
    neighbours: Indices
    distances: Floats

    @classmethod
    def of_nearest(cls, indices: Indices, distances: Floats, missing: int) -> Self:
        rows = np.arange(len(indices)).repeat(indices.shape[1])
        return cls(rows, indices.ravel(), distances.ravel()).where(indices.ravel() < missing)

    @classmethod
    def of_pairs(cls, rows: Indices, neighbours: Indices, distances: Floats) -> Self:
        """Each row's neighbours must come in rising order."""
        # Complex numbers sort by one part and then the other, and unlike lexsort profit from the order of the rows.
        keys = rows.astype(complex)
        keys.imag = distances
        order = keys.argsort(kind="stable")
        return cls(rows[order], neighbours[order], distances[order])

    def where(self, mask: Mask) -> Self:
        return self if mask.all() else type(self)(self.rows[mask], self.neighbours[mask], self.distances[mask])

    def starts(self, count: int) -> Indices:
        return np.concatenate([[0], np.bincount(self.rows, minlength=count).cumsum()])
