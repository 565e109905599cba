from libc.stdint cimport int64_t

from .threads cimport Work


cdef class Partitioner(Work):
    """Sorts items into partitions on several threads, stably. The items are cut into shares, and each is read twice."""
    cdef object table
    cdef int64_t* starts  # of the partitions, and the end of the last
    cdef int64_t partitions, largest
    cdef bint scattering

    # Adds one to places[p] for each item of the share that belongs in partition p.
    cdef void count(self, int64_t share, int worker, int64_t* places) noexcept nogil
    # Puts each such item at places[p], and adds one to that.
    cdef void scatter(self, int64_t share, int worker, int64_t* places) noexcept nogil
    cdef int partition(self, int64_t shares, int64_t partitions, int workers) except -1
