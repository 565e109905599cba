"""The groups that chains of pairs make."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t

from ..engine.core cimport Sink
from ..util.arrays cimport data_of, integers
from ..util.atomics cimport atomic_load, atomic_replace, atomic_store

import numpy as np

cnp.import_array()


@cython.final
cdef class Components(Sink):
    """Union-find without locks. The root of a group is its earliest row."""
    cdef cnp.ndarray array
    cdef int64_t* parent

    def __cinit__(self, int64_t rows):
        self.array = np.arange(rows, dtype=np.int64)
        self.parent, self.copies = integers(self.array), 1

    def absorb_copies(self, following):
        cdef const uint32_t* next_copy = <uint32_t*>data_of(following, 4)
        cdef int64_t row
        for row in range(len(following)):
            if next_copy[row]:
                self.keep(0, row, next_copy[row], 0)
        return True

    def unite(self, cnp.ndarray i, cnp.ndarray j):
        """Takes pairs that were found elsewhere."""
        cdef const int64_t* first = integers(i)
        cdef const int64_t* second = integers(j)
        cdef int64_t k
        for k in range(len(i)):
            self.keep(0, first[k], second[k], 0)

    cdef inline int64_t root(self, int64_t row) noexcept nogil:
        cdef int64_t above = atomic_load(self.parent + row), next_above
        while above != row:
            next_above = atomic_load(self.parent + above)
            if next_above != above:
                atomic_store(self.parent + row, next_above)
            row, above = above, next_above
        return row

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        while True:
            i, j = self.root(i), self.root(j)
            if i == j or atomic_replace(self.parent + max(i, j), max(i, j), min(i, j)):
                return

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t row, root = self.root(i0)
        for row in range(j0, j1):
            if self.root(row) != root:
                return False
        for row in range(i0, i1):
            if self.root(row) != root:
                return False
        return True

    def result(self):
        cdef int64_t row
        for row in range(len(self.array)):
            self.parent[row] = self.parent[self.parent[row]]
        return self.array
