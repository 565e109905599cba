"""The minimum spanning tree of a condensed matrix, by Prim's algorithm, which only reads it."""

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..engine.threads cimport Work, run_tasks
from ..util.arrays cimport data_of, doubles, integers, prefetch
from .condensed cimport position

import numpy as np

cnp.import_array()

cdef enum:
    FETCHED_AHEAD = 24


@cython.final
@cython.internal
cdef class Prim(Work):
    """A task adds one row to the tree. The arrays hold the edges so far, and then the best edge of each row left."""
    cdef const void* values
    cdef bint single
    cdef int64_t count
    cdef int64_t* inside
    cdef int64_t* outside
    cdef double* distances

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if self.single:
            add_row(self, <const float*>self.values, task)
        else:
            add_row(self, <const double*>self.values, task)


cdef inline void add_row(Prim work, const floating* values, int64_t edge) noexcept nogil:
    cdef int64_t k, best = edge, last = work.count - 2, added = work.outside[edge - 1] if edge else 0
    cdef double distance, least = INFINITY
    for k in range(edge, last + 1):
        prefetch(values + position(work.count, added, work.outside[min(k + FETCHED_AHEAD, last)]))
        distance = values[position(work.count, added, work.outside[k])]
        if distance < work.distances[k]:
            work.distances[k], work.inside[k] = distance, added
        if work.distances[k] < least:
            least, best = work.distances[k], k
    cdef int64_t inside = work.inside[best], outside = work.outside[best]
    for k in range(best, edge, -1):  # the rows left stay in order, as memory is quicker read so
        work.inside[k], work.outside[k] = work.inside[k - 1], work.outside[k - 1]
        work.distances[k] = work.distances[k - 1]
    work.inside[edge], work.outside[edge], work.distances[edge] = inside, outside, least


def prim(condensed, int64_t count, progress):
    """The two rows and the distance of each edge."""
    cdef Prim work = Prim.__new__(Prim)
    inside, outside = np.zeros(count - 1, np.int64), np.arange(1, count, dtype=np.int64)
    distances = np.full(count - 1, INFINITY)
    work.values, work.single, work.count = data_of(condensed, condensed.itemsize), condensed.itemsize == 4, count
    work.inside, work.outside, work.distances = integers(inside), integers(outside), doubles(distances)
    run_tasks(work, count - 1, 1, progress)
    return inside, outside, distances
