"""Keeps the removed rows of an Index from another sink."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from ..engine.core cimport Sink
from ..util.arrays cimport data_of, doubles, integers

cnp.import_array()


@cython.final
cdef class Live(Sink):
    """`removed` marks `count` of the rows of Y, whose first has the number `offset`. It sets no bounds."""
    cdef Sink inner
    cdef cnp.ndarray array
    cdef const uint8_t* removed
    cdef int64_t offset

    def __cinit__(self, Sink inner not None, cnp.ndarray removed not None, int64_t count, int64_t offset):
        self.inner, self.array, self.removed, self.offset = inner, removed, <uint8_t*>data_of(removed, 1), offset
        self.copies, self.full = min(inner.copies, INT64_MAX - count) + count, inner.full

    def holds(self, double pairs):
        return self.inner.holds(pairs)

    cdef int reserve(self, int workers, double bound) except -1:
        return self.inner.reserve(workers, bound)

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        if not self.removed[j - self.offset]:
            self.inner.keep(worker, i, j, distance)
            if self.inner.full:
                self.full = True

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        return self.inner.settled(i0, i1, j0, j1)


def keep_all(Sink sink not None, double bound, cnp.ndarray i, cnp.ndarray j, cnp.ndarray distances):
    """Gives the sink pairs that an earlier search has found within the bound."""
    cdef const int64_t* rows = integers(i)
    cdef const int64_t* columns = integers(j)
    cdef const double* values = doubles(distances)
    cdef int64_t k
    sink.reserve(1, bound)
    for k in range(len(distances)):
        sink.keep(0, rows[k], columns[k], values[k])
