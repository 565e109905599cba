"""Distances between vectors, computed in single precision."""

cdef extern from *:
    """
    #define SINGLE_PRECISION
    """

include "measure.pxi"

from .recipes cimport additions

import numpy as np

NARROW_METRICS = frozenset(
    "euclidean sqeuclidean cityblock chebyshev cosine correlation inner_product braycurtis tanimoto".split()
)


def suits(cnp.ndarray X, cnp.ndarray Y, str name, dict params):
    """Whether single precision keeps the error below 1e-5: the input must fit it exactly, as bfloat16 does, and
    sums be short."""
    return (
        name in NARROW_METRICS
        and params.get("w") is None
        and all([rows.dtype.kind == "V" or np.can_cast(rows.dtype, np.float32) for rows in (X, Y)])
        and additions(cnp.PyArray_DIM(X, 1), LANES) <= 384
    )
