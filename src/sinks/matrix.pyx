"""Every distance, in a matrix."""

cimport numpy as cnp

from ..engine.core cimport Cells, Measure, Sink, matrix_request
from ..engine.scan cimport scan

cnp.import_array()


cpdef int fill(cnp.ndarray out, Measure measure, bint swapped, int workers, object progress) except -1:
    """Fills a C-contiguous array, which is condensed if 1-D. A `swapped` measure has the array's columns as its X."""
    cdef int type = cnp.PyArray_TYPE(out), size = cnp.PyArray_ITEMSIZE(out)
    cdef bint condensed = cnp.PyArray_NDIM(out) == 1
    if not cnp.PyArray_ISFLOAT(out):  # the signed types also stand for their unsigned twins
        type = cnp.NPY_INT8 if size == 1 else cnp.NPY_INT16 if size == 2 else cnp.NPY_INT32
        type = cnp.NPY_INT64 if size == 8 else type
    cdef Sink sink = Sink.__new__(Sink)
    sink.matrix = Cells(cnp.PyArray_BYTES(out), type, measure.n if condensed else cnp.PyArray_DIM(out, 1), 1)
    return scan(measure, matrix_request(sink, condensed, swapped), workers, progress)
