"""Checks the parameters of vector metrics. Arrays come back as contiguous float64."""

from libc.math cimport fabs

from ..engine.core cimport bad_value

cnp.import_array()


cdef cnp.ndarray as_doubles(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)


cdef cnp.ndarray column_values(values, int64_t columns, str name):
    cdef cnp.ndarray array = as_doubles(values)
    if cnp.PyArray_NDIM(array) != 1 or cnp.PyArray_DIM(array, 0) != columns:
        raise ValueError(
            f"'{name}' should have the same length as 'u' and 'v'. It must be 1-D with one value for each of "
            f"the {columns} columns, and has shape {(<object>array).shape}"
        )
    return array


cpdef cnp.ndarray checked_weights(w, int64_t columns):
    cdef cnp.ndarray weights = column_values(w, columns, "w")
    cdef const double* values = <double*>cnp.PyArray_DATA(weights)
    cdef int64_t k
    cdef double negative = 0  # as a double, so that the loop is vectorised at any level
    for k in range(columns):
        negative = 1 if values[k] < 0 else negative
    if negative:
        raise ValueError("the weights 'w' must all be non-negative")
    return weights


cdef cnp.ndarray checked_matrix(VI, int64_t columns):
    cdef cnp.ndarray matrix = as_doubles(VI)
    shape = (<object>matrix).shape
    if shape != (columns, columns) and not (columns == 1 == cnp.PyArray_SIZE(matrix)):
        raise bad_value("VI", f" must be {columns} x {columns}, as there are so many columns, not {shape}")
    return matrix


cpdef double checked_power(double p) except -1:
    if not p > 0:
        raise bad_value("p", f" must be greater than 0, not {p}")
    return p


cpdef int64_t checked_overlap(min_overlap) except -1:
    """The fewest shared columns that give a correlation, which is never less than two."""
    if min_overlap is None:
        return 2
    if not hasattr(min_overlap, "__index__") or min_overlap < 0:
        raise bad_value("min_overlap", f" must be a whole number of columns, not {min_overlap!r}")
    return min(max(min_overlap, 2), 2**62)


cdef double checked_alpha(alpha) except? -1:
    if alpha is None:
        raise TypeError("the alpha-divergence needs a value of alpha, such as 1 for KL(p, q) or -1 for KL(q, p)")
    if not fabs(alpha) <= 1e3:
        raise bad_value("alpha", f" must be from -1000 to 1000, not {alpha}")
    return alpha
