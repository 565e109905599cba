cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ..util.codes cimport Codes
from .threads cimport Work


@cython.final
cdef class Groups(Work):
    # The first row of each group of equal rows; and for each row the next in its group, or 0.
    cdef readonly object leaders, following
    cdef tuple source
    cdef Codes codes
    cdef const int64_t* starts
    cdef uint32_t* next_copy
    cdef uint8_t* leads
    cdef uint64_t* slots
    cdef uint64_t slot_count

    cdef inline const uint8_t* row(self, int64_t i) noexcept nogil
    cdef inline int64_t size(self, int64_t i) noexcept nogil


cdef inline const uint32_t* copies_in(Groups groups) except? NULL:
    return groups.next_copy if len(groups) < groups.codes.count else NULL
