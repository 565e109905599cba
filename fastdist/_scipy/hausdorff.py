"""The directed Hausdorff distance, with SciPy's choice among tied rows."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.types import Array, Floats, Indices
from .._native.vectors.hausdorff import NearestScan, scrambled
from .._rows.float_mode import standard_floats
from .._rows.foreign import as_table, check_names

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_per_thread = threading.local()


@standard_floats
def directed_hausdorff(u: ArrayLike, v: ArrayLike, *positional: Any, **named: Any) -> tuple[float, int, int]:
    """directed_hausdorff(u, v, rng=0, *, seed=None)

    The largest Euclidean distance from a row of `u` to its nearest row of `v`, and the indices of the two.

    `rng` (or `seed`), an integer or a NumPy generator, only decides between tied rows, and does so as in
    SciPy. The symmetric Hausdorff distance is the larger of the two directions.

    >>> from fastdist import distance
    >>> distance.directed_hausdorff([[0, 0], [4, 5]], [[0, 1], [1, 1], [1, 0]])
    (5.0, 1, 1)
    """
    (u, u_names), (v, v_names) = as_table(u, "u"), as_table(v, "v")
    check_names(u_names, v_names)
    u, v = _as_points(u, "u"), _as_points(v, "v")
    if u.shape[1] != v.shape[1]:
        raise ValueError(f"u and v need to have the same number of columns, not {u.shape[1]} and {v.shape[1]}")
    shuffles = _shuffles(len(u), len(v), positional, named)

    scan, rows = NearestScan(u, v), scrambled(len(u))
    squares = scan.nearest(rows, 0.0, True)
    largest = float(squares.max())
    farthest = rows[squares == largest]
    if len(farthest) > 1:
        farthest = _first_at(scan, _in_order(farthest, shuffles()[0])[::-1].copy(), largest)
    if not len(farthest) or not len(nearest := scan.rows_at(farthest[0], largest)):
        raise RuntimeError("u was changed during the call")
    if len(nearest) > 1:
        nearest = _in_order(nearest, shuffles()[1])
    return scan.distance(largest), int(farthest[0]), int(nearest[0])


def _as_points(points: Array, name: str) -> Floats:
    if points.ndim != 2:
        raise ValueError(f"{name} must be a 2-D array with a row for each point, not of shape {points.shape}")
    if not len(points):
        raise ValueError(f"{name} has no rows")
    if points.dtype.kind == "c":
        raise ValueError(f"{name} must hold real numbers, not {points.dtype}")
    return np.require(points, np.float64, ["C", "A"])


def _shuffles(
    n: int, m: int, positional: tuple[Any, ...], named: dict[str, Any]
) -> Callable[[], tuple[Indices, Indices]]:
    """SciPy's visiting orders for u and v. They can cost more than the search, so they wait for a tie."""
    if unknown := named.keys() - {"rng", "seed"}:
        raise TypeError(f"directed_hausdorff() got an unexpected keyword argument {min(unknown)!r}")
    if len(positional) + len(named) > 1:
        raise TypeError("directed_hausdorff() takes one rng or one seed, not both")
    seed = next(iter((*positional, *named.values())), 0)

    @cache
    def shuffles() -> tuple[Indices, Indices]:
        generator: Any
        if isinstance(seed, np.random.Generator | np.random.RandomState):
            generator = seed
        elif "rng" in named:  # In SciPy, the same integer means another generator under this keyword.
            generator = np.random.default_rng(seed)
        else:
            generator = _legacy_generator(seed)
        return generator.permutation(n), generator.permutation(m)

    if not (seed is None or (isinstance(seed, int | np.integer) and 0 <= seed < 2**32)):
        shuffles()  # A generator must advance, and a bad seed fail, whether or not rows tie.
    return shuffles


def _legacy_generator(seed: Any) -> np.random.RandomState:
    """RandomState(seed). Reseeding one takes a tenth of the time of making one."""
    if not hasattr(_per_thread, "generator"):
        _per_thread.generator = np.random.RandomState()
    generator: np.random.RandomState = _per_thread.generator
    generator.seed(seed)
    return generator


def _in_order(rows: Indices, order: Indices) -> Indices:
    chosen = np.zeros(len(order), dtype=bool)
    chosen[rows] = True
    return order[chosen[order]].astype(np.int64, copy=False)  # on Windows, RandomState shuffles int32


def _first_at(scan: NearestScan, rows: Indices, square: float) -> Indices:
    """The rows from the first on that has no neighbour nearer than `square`."""
    batch = 1
    while len(rows):
        confirmed = scan.nearest(rows[:batch], math.nextafter(square, -math.inf), False) == square
        if confirmed.any():
            return rows[confirmed.argmax() :]
        rows, batch = rows[batch:], 2 * batch
    return rows
