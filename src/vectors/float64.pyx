"""Distances between vectors in double precision, and a short way to them for small calls.

There, checking arguments in Python would take longer than the work. Each `small_` function returns None for anything
but the common, valid case, and the caller then takes the general path, which has the errors.
"""

include "measure.pxi"

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN

from ..engine.scan cimport better_swapped, paired
from ..simd.cpu cimport float_mode
from ..sinks.matrix cimport fill
from ..util.arrays cimport new_array
from .recipes cimport FORM_ROOT, UNEQUAL
from .source cimport is_readable

import numpy as np


cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype descriptor, object base)

cdef enum:
    SMALL_TERMS = 1 << 20  # more than this may be better served by other kernels
    SMALL_LIST = 1 << 10

cdef cnp.dtype FLOAT64 = np.dtype(np.float64)
cdef dict NO_PARAMS = {}
# Setting up is most of a two-vector call, and such calls come in loops. Only the GIL guards these.
cdef VectorMeasure last_measure = None
cdef str last_name = None

cdef extern from *:
    const bint FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef object readable(value, int dimensions, str name):
    """A bare array. Subclasses, frames and tensors can mean more than their values."""
    if type(value) is list or type(value) is tuple:
        if not 0 < len(value) <= (SMALL_LIST if dimensions == 2 else SMALL_TERMS) or isinstance(value[0], str):
            return None
        for row in value if dimensions == 2 else ():
            if not (type(row) is list or type(row) is tuple or cnp.PyArray_CheckExact(row)):
                return None  # NumPy would drop a row's mask, and take RDKit's bit vectors for numbers
        value = cnp.PyArray_FROM_O(value)
        if cnp.PyArray_ISFLOAT(value) and <int>(<tuple>RECIPES[name])[1] == UNEQUAL:
            return None  # NumPy may have rounded large labels, for want of an integer type that holds them all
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


cdef inline bint is_plain(parameter) noexcept:
    """Whether float64 holds all that it means."""
    if cnp.PyArray_CheckExact(parameter):
        return is_readable(parameter)
    return isinstance(parameter, (float, int, list, tuple, cnp.integer))


cdef object plain_metric(dict metrics, spelling, dict params):
    """The metric, if neither it nor its parameters need Python's checks, and the thread rounds in the standard way."""
    if float_mode() or not (spelling is None or type(spelling) is str):
        return None
    metric = metrics.get("euclidean" if spelling is None else spelling) or metrics.get(spelling.lower())
    if metric is None:
        return None
    for key, value in params.items():
        if key not in metric.parameters or not is_plain(value):
            return None
    return metric if metric.domain is None else None


cdef inline bint can_take(cnp.ndarray out, int dimensions, const cnp.npy_intp* shape) noexcept:
    return (
        cnp.PyArray_TYPE(out) == cnp.NPY_FLOAT64 and cnp.PyArray_ISCARRAY(out) and cnp.PyArray_NDIM(out) == dimensions
        and cnp.PyArray_DIM(out, 0) == shape[0] and (dimensions == 1 or cnp.PyArray_DIM(out, 1) == shape[1])
    )


cdef inline bint apart(cnp.ndarray out, cnp.ndarray rows) noexcept:
    """Whether a contiguous `out` is sure not to overlap the rows."""
    cdef int64_t gap = cnp.PyArray_BYTES(rows) - cnp.PyArray_BYTES(out)
    return cnp.PyArray_ISONESEGMENT(rows) and not -cnp.PyArray_NBYTES(rows) < gap < cnp.PyArray_NBYTES(out)


def small_matrix(XA, XB, bint condensed, dict metrics, spelling, dict params, out):
    """cdist, or pdist if `condensed`."""
    metric = plain_metric(metrics, spelling, params)
    if metric is None:
        return None
    cdef str name = (<tuple>metric)[0]
    cdef cnp.ndarray x = readable(XA, 2, name)
    cdef cnp.ndarray y = x if condensed else readable(XB, 2, name)
    if not comparable(x, y, 1):
        return None
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = cnp.PyArray_DIM(x, 0), cnp.PyArray_DIM(y, 0)
    cdef int64_t n = shape[0], m = shape[1]
    if <double>max(n, 1) * max(m, 1) * (cnp.PyArray_DIM(x, 1) + 8) > SMALL_TERMS:
        return None
    if condensed:
        shape[0] = n * (n - 1) // 2
    if out is None:
        out = cnp.PyArray_EMPTY(2 - condensed, shape, cnp.NPY_FLOAT64, False)
    elif not (cnp.PyArray_CheckExact(out) and can_take(out, 2 - condensed, shape) and apart(out, x) and apart(out, y)):
        return None
    if not params and (statistic := metric.statistic) is not None:
        if statistic != "V":
            return None
        params = {"V": variances((x,) if condensed else (x, y), cnp.PyArray_DIM(x, 1))}

    cdef bint swapped = better_swapped(n, m)
    cdef VectorMeasure measure = VectorMeasure.__new__(VectorMeasure)
    measure.n, measure.m = (m, n) if swapped else (n, m)
    measure.set_up(y if swapped else x, None, x if swapped else y, None, name, params)
    fill(out, measure, swapped, 0, None)
    return out


def small_paired(XA, XB, dict metrics, spelling, dict params):
    metric = plain_metric(metrics, spelling, params)
    if metric is None or (not params and metric.statistic is not None):
        return None
    cdef str name = metric.name
    cdef cnp.ndarray x = readable(XA, 2, name), y = readable(XB, 2, name)
    if not (comparable(x, y, 0) and comparable(x, y, 1)) or cnp.PyArray_SIZE(x) > SMALL_TERMS:
        return None
    return paired(VectorMeasure(x, None, y, None, name, params, False), 0, None)


def small_pair(str name, u, v, w=None, dict params=NO_PARAMS):
    """The distance of two vectors, as np.float64."""
    cdef cnp.ndarray x = readable(u, 1, name), y = readable(v, 1, name)
    if float_mode() or not (comparable(x, y, 0) and (w is None or is_plain(w))):
        return None
    if params is not NO_PARAMS:
        for value in params.values():
            if not is_plain(value):
                return None
    global last_measure, last_name
    cdef VectorMeasure measure = last_measure
    cdef Source x_source = source_of(x, None), y_source = source_of(y, None)
    cdef int64_t row = 0, columns = cnp.PyArray_DIM(x, 0)
    cdef bint plain = w is None and params is NO_PARAMS
    if (
        plain and name is last_name and columns == measure.recipe.columns
        and x_source.type == measure.x.type and y_source.type == measure.y.type
    ):
        measure.x, measure.y = x_source, y_source
    else:
        measure = VectorMeasure.__new__(VectorMeasure)
        measure.n = measure.m = 1
        measure.set_up(x, None, y, None, name, params if w is None else {**params, "w": w})
        measure.reserve(1, False)
        if plain and columns <= SMALL_LIST and not FREE_THREADED:
            last_measure, last_name = measure, name
    cdef double distance
    if measure.recipe.finish == FORM_ROOT:  # one product with the matrix, where the rows' images take two
        distance = careful(&measure.recipe, &measure.x, 0, &measure.y, 0, measure.lists(0).careful)
    else:
        measure.listed(0, &row, &row, 1, &distance)
    return PyArray_Scalar(&distance, FLOAT64, None)


def variances(arrays, int64_t columns):
    """Of each column over the rows of all these readable arrays, with ddof=1."""
    cdef int64_t i, k, count = 0
    cdef cnp.ndarray array, room = new_array(3 * columns + LANES, cnp.NPY_FLOAT64)
    cdef cnp.ndarray result = new_array(columns, cnp.NPY_FLOAT64)
    cdef double* squares = <double*>cnp.PyArray_DATA(result)
    cdef double* origin = <double*>cnp.PyArray_DATA(room)
    cdef double* mean = origin + columns
    cdef const real* row
    cdef double gap, share
    cdef Source source
    for array in arrays:
        PyErr_CheckSignals()
        if not is_readable(array) or cnp.PyArray_NDIM(array) != 2 or cnp.PyArray_DIM(array, 1) != columns:
            raise TypeError("a kernel needs readable 2-D arrays of one width")
        source = source_of(array, None)
        for i in range(cnp.PyArray_DIM(array, 0)):
            row, count = read(&source, row_address(&source, i), columns, False, <real*>mean + columns), count + 1
            if count == 1:
                for k in range(columns):
                    origin[k], mean[k], squares[k] = row[k], 0, 0
            # Welford's update. Measuring from the first row loses nothing to an offset.
            share = 1.0 / count
            for k in range(columns):
                gap = (row[k] - origin[k]) - mean[k]
                mean[k] += gap * share
                squares[k] += gap * gap * (1 - share)
    for k in range(columns):
        squares[k] = squares[k] / (count - 1) if count > 1 else NAN
    return result
