# Small calls, where checking arguments in Python would take longer than the work. Each function returns None
# for anything but the common, valid case, and the caller then takes the general path, which has the errors.

from .scan cimport better_swapped, scan
from .sinks cimport Matrix

cdef enum:
    SMALL_TERMS = 1 << 20  # more than this may be better served by other kernels
    SMALL_LIST = 1 << 10

cdef frozenset CHECKED_IN_PYTHON = frozenset({"bhattacharyya", "hellinger", "kl", "alpha", "haversine"})
cdef dict NO_PARAMS = {}


cdef object readable(value, int dimensions):
    if type(value) is list or type(value) is tuple:
        if not 0 < len(value) <= (SMALL_LIST if dimensions == 2 else SMALL_TERMS) or isinstance(value[0], str):
            return None
        value = cnp.PyArray_FROM_O(value)
    if cnp.PyArray_CheckExact(value) and cnp.PyArray_NDIM(value) == dimensions and is_readable(value):
        return value
    return None


cdef inline bint comparable(cnp.ndarray x, cnp.ndarray y, int axis) noexcept:
    if x is None or y is None or cnp.PyArray_DIM(x, axis) != cnp.PyArray_DIM(y, axis):
        return False
    # The kernels cannot tell a large uint64 from a negative integer.
    return cnp.PyArray_ISUNSIGNED(x) == cnp.PyArray_ISUNSIGNED(y) or not (
        cnp.PyArray_ISINTEGER(x) and cnp.PyArray_ISINTEGER(y)
    )


cdef inline bint is_long(value) noexcept:
    return cnp.PyArray_Check(value) and cnp.PyArray_TYPE(value) == cnp.NPY_LONGDOUBLE


def small_matrix(XA, XB, bint condensed, dict metrics, spelling, dict params, out):
    """cdist, or pdist if `condensed`."""
    if out is not None or not (spelling is None or type(spelling) is str):
        return None
    metric = metrics.get("euclidean" if spelling is None else spelling)
    cdef cnp.ndarray x = readable(XA, 2)
    cdef cnp.ndarray y = x if condensed else readable(XB, 2)
    if metric is None or not comparable(x, y, 1):
        return None
    cdef str name = (<tuple>metric)[0]
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = cnp.PyArray_DIM(x, 0), cnp.PyArray_DIM(y, 0)
    cdef int64_t n = shape[0], m = shape[1]
    if <double>max(n, 1) * max(m, 1) * (cnp.PyArray_DIM(x, 1) + 8) > SMALL_TERMS or name in CHECKED_IN_PYTHON:
        return None
    for key, value in params.items():
        if key not in metric.parameters or value is None or is_long(value):
            return None
    if not params and (name == "seuclidean" or name == "mahalanobis"):
        return None

    cdef bint swapped = better_swapped(n, m)
    cdef VectorMeasure measure = VectorMeasure.__new__(VectorMeasure)
    measure.n, measure.m = (m, n) if swapped else (n, m)
    measure.set_up(y if swapped else x, None, x if swapped else y, None, name, params)
    result = new_array(n * (n - 1) // 2, cnp.NPY_FLOAT64) if condensed else cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)
    scan(measure, Matrix.__new__(Matrix, result, n, swapped), 0, None)
    return result


def small_pair(str name, u, v, w=None, dict params=NO_PARAMS):
    """The distance of two vectors, as np.float64."""
    cdef cnp.ndarray x = readable(u, 1), y = readable(v, 1)
    if not comparable(x, y, 0) or is_long(w):
        return None
    cdef VectorMeasure measure = VectorMeasure.__new__(VectorMeasure)
    cdef int64_t row = 0
    cdef double distance
    measure.n = measure.m = 1
    measure.set_up(x, None, y, None, name, params if w is None else {**params, "w": w})
    measure.reserve(1, False)
    measure.listed(0, &row, &row, 1, &distance)
    return PyArray_Scalar(&distance, FLOAT64, None)


cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype descriptor, object base)

cdef cnp.dtype FLOAT64 = np.dtype(np.float64)
