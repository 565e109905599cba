"""The earliest match of each row."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t

from ..engine.core cimport Sink
from ..util.arrays cimport integers
from ..util.atomics cimport atomic_load, atomic_replace

import numpy as np

cnp.import_array()


@cython.final
cdef class First(Sink):
    cdef cnp.ndarray array
    cdef int64_t* first

    def __cinit__(self, int64_t rows):
        self.array = np.full(rows, INT64_MAX, np.int64)
        self.first, self.copies = integers(self.array), 1

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef int64_t known = atomic_load(self.first + i)
        while j < known and not atomic_replace(self.first + i, known, j):
            known = atomic_load(self.first + i)

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t i
        for i in range(i0, i1):
            if atomic_load(self.first + i) > j0:
                return False
        return True

    def result(self):
        """-1 where there is none."""
        self.array[self.array == INT64_MAX] = -1
        return self.array
