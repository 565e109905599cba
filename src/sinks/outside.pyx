"""The nearest row outside each row's own group."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..engine.core cimport Sink
from ..util.arrays cimport doubles, integers
from ..util.atomics cimport atomic_store, atomic_swap

import numpy as np

cnp.import_array()


@cython.final
cdef class Outside(Sink):
    """X and Y are the rows that `x_rows` and `y_rows` list, each in the order of their `groups`. The nearest has the
    least weight, which is the greatest of the distance and both `core` distances; then the least distance and row."""
    cdef object arrays, found
    cdef const int64_t* x_groups
    cdef const int64_t* y_groups
    cdef const double* x_core
    cdef const double* y_core
    cdef const int64_t* y_rows
    cdef int64_t* others
    cdef double* distances
    cdef int64_t* locks

    def __cinit__(self, x_rows, y_rows, groups, core):
        n = len(x_rows)
        x_groups, y_groups, x_core, y_core = groups[x_rows], groups[y_rows], core[x_rows], core[y_rows]
        bounds, locks = np.full(n + 8, INFINITY), np.zeros(n, np.int64)  # bounds are read a vector at a time
        self.arrays = x_groups, y_groups, x_core, y_core, y_rows, bounds, locks
        self.found = np.full(n, -1, np.int64), np.full(n, INFINITY)
        self.x_groups, self.y_groups, self.y_rows = integers(x_groups), integers(y_groups), integers(y_rows)
        self.x_core, self.y_core, self.bounds = doubles(x_core), doubles(y_core), doubles(bounds)
        self.others, self.distances, self.locks = integers(self.found[0]), doubles(self.found[1]), integers(locks)
        self.by_rows = True

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef double weight = max(distance, self.x_core[i], self.y_core[j])
        if self.x_groups[i] == self.y_groups[j] or weight > self.bounds[i] or weight == INFINITY:
            return
        while atomic_swap(self.locks + i, True):
            pass
        if weight < self.bounds[i] or weight == self.bounds[i] and (
            distance < self.distances[i] or distance == self.distances[i] and self.y_rows[j] < self.others[i]
        ):
            self.bounds[i], self.distances[i], self.others[i] = weight, distance, self.y_rows[j]
        atomic_store(self.locks + i, False)

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        return self.x_groups[i0] == self.y_groups[j1 - 1] and self.x_groups[i1 - 1] == self.y_groups[j0]

    def result(self):
        """The other row and its distance: -1 and inf where there is none."""
        return self.found
