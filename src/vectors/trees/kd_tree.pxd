from libc.stdint cimport int64_t, uint8_t

from ...engine.search cimport Search
from .layout cimport LEAF, Layout, values_at
from .totals cimport Norm


cdef class TreeWork(Search):
    cdef object arrays
    cdef Layout layout
    cdef Norm norm
    cdef const int64_t* rows
    cdef const double* values
    cdef const uint8_t* uniform


cdef inline void read_point(TreeWork tree, int64_t place, double* point) noexcept nogil:
    cdef const double* values = tree.values + values_at(&tree.layout, 0, place // LEAF) + place % LEAF
    cdef int64_t c
    for c in range(tree.norm.columns):
        point[c] = values[c * LEAF]
