cimport cython
from libc.stdint cimport int64_t, uint8_t

from .buffer cimport Buffer

cdef struct Span:
    const uint8_t* text
    int64_t size


@cython.final
cdef class Spans:
    """Where the UTF-8 of some consecutive texts lies. A missing text has no bytes."""
    cdef Buffer spans
    cdef list owners  # of that memory
    cdef int64_t count, weight

    cdef bint add(self, const void* text, int64_t size) except -1


cdef inline int64_t weight_of(int64_t size) noexcept nogil:
    """The work of a text, in bytes."""
    return size + 32
