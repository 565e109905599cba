"""Square distance matrices and condensed vectors, which hold the upper triangle row by row."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native.vectors.condensed import condense, expand, plainly_valid
from .._rows.foreign import as_array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def squareform(X: ArrayLike, force: str = "no", checks: bool = True) -> NDArray[Any]:
    """Turn a condensed vector X into a square distance matrix, or the reverse, keeping the dtype.

    `force`, "tomatrix" or "tovector", makes the other direction an error. With `checks`, a matrix must be
    exactly symmetric with a zero diagonal; without, its upper triangle is read.

    >>> import fastdist as fd
    >>> fd.squareform([1, 2, 3])
    array([[0, 1, 2],
           [1, 0, 3],
           [2, 3, 0]])
    >>> fd.squareform(_)
    array([1, 2, 3])
    """
    X = np.ascontiguousarray(X if type(X) is np.ndarray else as_array(X, "X"))
    if not isinstance(force, str):
        raise TypeError(f"force must be 'no', 'tomatrix' or 'tovector', not {force!r}")
    if force != "no" and {"tomatrix": 1, "tovector": 2}.get(force.lower(), X.ndim) != X.ndim:
        raise ValueError(f"force={force.lower()!r} does not fit X, which is {X.ndim}-D")
    if X.ndim == 1:
        return _to_matrix(X)
    if X.ndim != 2:
        raise ValueError(f"X must be a condensed vector or a square matrix, but it is {X.ndim}-D")
    if fault := _matrix_fault(X, 0, "X") if checks else _shape_fault(X, "X"):
        raise ValueError(fault)
    return _to_vector(X)


def is_valid_dm(
    D: ArrayLike, tol: float = 0.0, throw: bool = False, name: str | None = "D", warning: bool = False
) -> bool:
    """Whether `D` is square and symmetric with a zero diagonal, to within `tol`.

    If not, `throw` raises a ValueError and `warning` warns, calling the matrix by `name`.

    >>> from fastdist import distance
    >>> distance.is_valid_dm([[0, 1], [1.1, 0]]), distance.is_valid_dm([[0, 1], [1.1, 0]], tol=0.2)
    (False, True)
    """
    return _verdict(_matrix_fault(np.asarray(D), tol, name), throw, warning)


def is_valid_y(y: ArrayLike, warning: bool = False, throw: bool = False, name: str | None = None) -> bool:
    """Whether `y` is a vector of length n(n - 1)/2.

    If not, `throw` raises a ValueError and `warning` warns, calling the vector by `name`.

    >>> from fastdist import distance
    >>> distance.is_valid_y([1, 2, 3]), distance.is_valid_y([1, 2])
    (True, False)
    """
    return _verdict(_vector_fault(np.asarray(y), name), throw, warning)


def num_obs_dm(d: ArrayLike) -> int:
    """The number of points that a square distance matrix `d` describes.

    >>> from fastdist import distance
    >>> distance.num_obs_dm([[0, 1], [1, 0]])
    2
    """
    d = np.asarray(d)
    if fault := _shape_fault(d, "d"):
        raise ValueError(fault)
    if (d != d).any():
        raise ValueError("Distance matrix 'd' holds NaN.")
    return len(d)


def num_obs_y(Y: ArrayLike) -> int:
    """The number of points that a condensed vector Y describes.

    >>> from fastdist import distance
    >>> distance.num_obs_y([1, 2, 3, 4, 5, 6])
    4
    """
    Y = np.asarray(Y)
    if fault := _vector_fault(Y, "Y"):
        raise ValueError(fault)
    if not len(Y):
        raise ValueError("An empty condensed distance matrix does not tell the number of observations.")
    return _side(len(Y))


def _side(length: int) -> int:
    """The largest n whose condensed vector is no longer than this."""
    return (1 + math.isqrt(1 + 8 * length)) // 2


def _to_matrix(vector: NDArray[Any]) -> NDArray[Any]:
    n = _side(len(vector))
    if n * (n - 1) != 2 * len(vector):
        raise ValueError(_vector_fault(vector, "X"))
    if vector.dtype.hasobject:
        matrix, upper = np.zeros((n, n), vector.dtype), np.triu_indices(n, 1)
        matrix[upper] = matrix.T[upper] = vector
    else:
        matrix = np.empty((n, n), vector.dtype)
        expand(vector, matrix)
    return matrix


def _to_vector(matrix: NDArray[Any]) -> NDArray[Any]:
    n = len(matrix)
    if matrix.dtype.hasobject:
        return matrix[np.triu_indices(n, 1)]
    vector = np.empty(n * (n - 1) // 2, matrix.dtype)
    condense(matrix, vector)
    return vector


def _called(name: str | None) -> str:
    return f" '{name}'" if name else ""


def _vector_fault(y: NDArray[Any], name: str | None) -> str | None:
    if y.ndim != 1:
        return f"Condensed distance matrix{_called(name)} must be one-dimensional, not of shape {y.shape}."
    if math.comb(_side(len(y)), 2) != len(y):
        return (
            f"Condensed distance matrix{_called(name)} has length {len(y)}, "
            "which must be a binomial coefficient, n(n - 1)/2 for n points."
        )
    return None


def _shape_fault(D: NDArray[Any], name: str | None) -> str | None:
    if D.ndim != 2 or D.shape[0] != D.shape[1]:
        return f"Distance matrix{_called(name)} must be square, not of shape {D.shape}."
    return None


def _matrix_fault(D: NDArray[Any], tol: float, name: str | None) -> str | None:
    fault = _shape_fault(D, name)
    if fault or plainly_valid(D):
        return fault
    within = f" within tolerance {tol:g}" if tol else ""
    for start in range(0, len(D), 64):  # In bands, for the cache and to keep temporaries small.
        if not _close(D[start : start + 64, start:], D[start:, start : start + 64].T, tol):
            return f"Distance matrix{_called(name)} must be symmetric{within}."
    if not _close(D.diagonal(), np.zeros(1, np.uint8), tol):
        return f"Distance matrix{_called(name)} diagonal must be zero{within}."
    return None


def _close(a: NDArray[Any], b: NDArray[Any], tol: float) -> bool:
    equal = a == b
    if tol and a.dtype.kind in "biufcO":
        with np.errstate(invalid="ignore", over="ignore"):
            equal |= np.abs(np.subtract(a, b, dtype=np.result_type(a, np.float64))) <= tol
    return bool(equal.all())


def _verdict(fault: str | None, throw: bool, warning: bool) -> bool:
    if fault and throw:
        raise ValueError(fault)
    if fault and warning:
        warnings.warn(fault, stacklevel=3)
    return not fault
