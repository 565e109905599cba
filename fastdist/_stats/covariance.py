"""Estimate, check and whiten covariance matrices."""

from typing import Any

import numpy as np

from .._base.errors import Argument, Message, bad_value
from .._base.types import Floats, Mask
from .._rows.foreign import as_array

# Rounding leaves exactly dependent columns a ratio of eigenvalues near 1e-16 in float64 and 1e-14 in float32.
SINGULAR_RATIO = 1e-13
REMEDY = ("; pass ", Argument("shrinkage", 0.1), ", or another value up to 1")


def singular(*parts: str | Argument) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(Message(*parts))


def as_covariance(values: Any, name: str) -> Floats:
    """A symmetric matrix from a matrix, a vector of variances or one variance."""
    covariance = np.array(as_array(values, name), dtype=np.float64, ndmin=1)
    if covariance.ndim == 1:
        covariance = np.diag(covariance)
    if covariance.ndim != 2 or not 0 < len(covariance) == covariance.shape[1]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {covariance.shape}")
    if not np.isfinite(covariance).all():
        raise ValueError(f"{name} holds NaN or infinity")
    deviations = np.sqrt(np.abs(np.diag(covariance)))
    if (np.abs(covariance - covariance.T) > 1e-5 * np.outer(deviations, deviations)).any():
        raise ValueError(f"{name} must be symmetric")
    return covariance / 2 + covariance.T / 2


def as_mean(values: Any, columns: int, name: str) -> Floats:
    mean = np.array(as_array(values, name), dtype=np.float64, ndmin=1)
    if mean.shape != (columns,):
        raise ValueError(f"{name} must have one value for each of {columns} columns, not shape {mean.shape}")
    if not np.isfinite(mean).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return mean


def shrink(covariance: Floats, shrinkage: float) -> Floats:
    """Blend with the multiple of the identity that has the same trace, as scikit-learn does."""
    if isinstance(shrinkage, str) or not 0 <= shrinkage <= 1:
        raise bad_value(Argument("shrinkage"), f" must be a number from 0 to 1, not {shrinkage!r}")
    shrunk = (1 - shrinkage) * covariance
    shrunk[np.diag_indices_from(shrunk)] += shrinkage * np.diag(covariance).mean()
    return shrunk


def whitening(covariance: Floats, name: str, remedy: tuple[str | Argument, ...] = ()) -> Floats:
    """The lower triangular W for which W @ covariance @ W.T is the identity."""
    variances = np.diag(covariance)
    if not np.isfinite(covariance).all():
        raise ValueError(f"{name} overflows float64; rescale the columns")
    if (variances < 0).any():
        raise ValueError(f"{name} has a negative variance in {_columns(variances < 0)}")
    if not variances.any():
        raise singular(f"{name} is singular: every column is constant")
    if not variances.all():
        raise singular(f"{name} is singular: constant {_columns(variances == 0)}", *remedy)
    # Judging the correlations keeps the columns' units out of it.
    deviations = np.sqrt(variances)
    correlation = covariance / deviations / deviations[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if eigenvalues[0] < -1e-6 * eigenvalues[-1]:
        raise ValueError(f"{name} is not positive definite")
    if eigenvalues[0] <= SINGULAR_RATIO * eigenvalues[-1]:
        involved = _columns(np.abs(eigenvectors[:, 0]) > 1e-4)
        raise singular(f"{name} is singular: linearly dependent {involved}", *remedy)
    factor: Floats = np.tril(np.linalg.inv(np.linalg.cholesky(correlation))) / deviations
    return factor


def _columns(mask: Mask) -> str:
    indices = np.flatnonzero(mask)
    rest = f" and {len(indices) - 8} more" if len(indices) > 8 else ""
    return f"column{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:8]))}{rest}"
