"""How many neighbours each row has."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t

from ..engine.core cimport Sink
from ..util.arrays cimport data_of, integers
from ..util.atomics cimport atomic_add

import numpy as np

cnp.import_array()


@cython.final
cdef class Counts(Sink):
    cdef object array, following, size_array
    cdef int64_t* counts
    cdef int64_t* sizes  # how many equal rows each stands for, itself and those after it; or NULL

    def __cinit__(self, int64_t rows):
        self.array, self.following, self.by_rows = np.zeros(rows, np.int64), np.zeros(0, np.uint32), True
        self.counts = integers(self.array)

    def absorb_copies(self, following):
        cdef const uint32_t* next_copy = <uint32_t*>data_of(following, 4)
        cdef int64_t row
        self.following, self.size_array = following, np.ones(len(self.array), np.int64)
        self.sizes = integers(self.size_array)
        for row in range(len(following) - 1, -1, -1):
            if next_copy[row]:
                self.sizes[row] += self.sizes[next_copy[row]]
        return True

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        atomic_add(self.counts + i, 1 if self.sizes == NULL else self.sizes[j])

    def result(self):
        """The sink cannot be used after this."""
        cdef const uint32_t* next_copy = <uint32_t*>data_of(self.following, 4)
        cdef int64_t row
        for row in range(len(self.following)):
            self.counts[row] += self.sizes[row] - 1
            if next_copy[row]:
                self.counts[next_copy[row]], self.sizes[next_copy[row]] = self.counts[row], 1
        return self.array
