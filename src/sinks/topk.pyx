"""The k nearest of each row."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..engine.core cimport Sink
from ..engine.threads cimport Work, run_tasks, threads_for
from ..util.arrays cimport ceil_div, doubles, integers, new_array
from ..util.atomics cimport atomic_store, atomic_swap
from ..util.hashing cimport fibonacci_hash

cnp.import_array()

cdef enum:
    LONGEST_LIST = 32  # up to this k, a sorted list is about a fifth quicker than a heap
    LOCKED = -1

cdef struct Neighbours:
    # One row of the result. No two entries have the same index.
    double* distances
    int64_t* indices


cdef inline bint before(double distance, int64_t index, Neighbours row, int64_t at) noexcept nogil:
    return (distance < row.distances[at]) | ((distance == row.distances[at]) & (index < row.indices[at]))


cdef inline bint precedes(Neighbours row, int64_t a, int64_t b) noexcept nogil:
    return before(row.distances[a], row.indices[a], row, b)


cdef inline void put(Neighbours row, int64_t at, double distance, int64_t index) noexcept nogil:
    row.distances[at], row.indices[at] = distance, index


cdef inline void exchange(Neighbours row, int64_t a, int64_t b) noexcept nogil:
    row.distances[a], row.distances[b] = row.distances[b], row.distances[a]
    row.indices[a], row.indices[b] = row.indices[b], row.indices[a]


cdef inline void put_in_heap(Neighbours row, int64_t at, int64_t size, double distance, int64_t index) noexcept nogil:
    """Replaces an entry by one that is no worse, in a heap that has its worst on top."""
    cdef int64_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += precedes(row, child, child + 1)
        if not before(distance, index, row, child):
            break
        put(row, at, row.distances[child], row.indices[child])
        at, child = child, 2 * child + 1
    put(row, at, distance, index)


cdef inline void put_in_list(Neighbours row, int64_t at, double distance, int64_t index) noexcept nogil:
    """Adds to the sorted entries before `at`."""
    while at > 0 and before(distance, index, row, at - 1):
        put(row, at, row.distances[at - 1], row.indices[at - 1])
        at -= 1
    put(row, at, distance, index)


cdef void worst_to_top(Neighbours row, int64_t size) noexcept nogil:
    cdef int64_t at, worst = 0
    for at in range(1, size):
        if precedes(row, worst, at):
            worst = at
    exchange(row, 0, worst)


cdef void make_heap(Neighbours row, int64_t size) noexcept nogil:
    cdef int64_t at
    for at in range(size // 2 - 1, 0, -1):
        put_in_heap(row, at, size, row.distances[at], row.indices[at])


@cython.final
cdef class TopK(Sink):
    """The k best of each row so far, in the result arrays. `missing` fills the places left at the end.

    A short row is kept sorted. A long one fills in any order, then has its worst on top, and becomes a heap only when
    that must go, which a search that offers little more than the k best spares it. Its count is then k + 1.
    """
    cdef cnp.ndarray index_array, distance_array, bound_array, count_array
    cdef Neighbours first_row
    cdef int64_t* counts  # or LOCKED
    cdef int64_t rows, missing
    cdef double bound
    cdef bint shared

    def __cinit__(self, int64_t rows, int64_t k, int64_t missing):
        cdef int64_t i
        cdef cnp.npy_intp shape[2]
        self.rows, self.k, self.copies, self.missing = rows, k, k + 1, missing
        self.bound, self.by_rows = INFINITY, True
        shape[0], shape[1] = rows, k
        self.index_array = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT64, False)
        self.distance_array = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        self.bound_array = new_array(rows + 8, cnp.NPY_FLOAT64)  # read a vector at a time
        self.count_array = new_array(rows, cnp.NPY_INT64)
        self.first_row = Neighbours(doubles(self.distance_array), integers(self.index_array))
        self.bounds, self.counts = doubles(self.bound_array), integers(self.count_array)
        memset(self.counts, 0, rows * sizeof(int64_t))
        for i in range(rows + 8):
            self.bounds[i] = INFINITY

    cdef inline Neighbours row(self, int64_t i) noexcept nogil:
        return Neighbours(&self.first_row.distances[i * self.k], &self.first_row.indices[i * self.k])

    def resume(self, indices, distances):
        """Starts from the result of an earlier search."""
        cdef int64_t i
        self.index_array[:], self.distance_array[:] = indices, distances
        self.count_array[:] = (indices != self.missing).sum(1)
        self.bound_array[: self.rows] = distances[:, self.k - 1]
        for i in range(self.rows):
            if self.counts[i] == self.k > LONGEST_LIST:
                exchange(self.row(i), 0, self.k - 1)

    cdef int reserve(self, int workers, double bound) except -1:
        cdef int64_t i
        for i in range(self.rows if bound < self.bound else 0):
            self.bounds[i] = min(self.bounds[i], bound)
        self.bound, self.shared = bound, workers > 1
        return 0

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        if distance > self.bounds[i]:
            return
        cdef Neighbours row = self.row(i)
        cdef int64_t k = self.k, worst = 0 if k > LONGEST_LIST else k - 1
        cdef int64_t count = LOCKED if self.shared else self.counts[i]
        while count == LOCKED:
            count = atomic_swap(self.counts + i, LOCKED)
        if k <= LONGEST_LIST:
            if count < k or before(distance, j, row, worst):
                put_in_list(row, min(count, worst), distance, j)
                count = min(count + 1, k)
        elif count < k:
            put(row, count, distance, j)
            count += 1
            if count == k:
                worst_to_top(row, k)
        elif before(distance, j, row, worst):
            if count == k:
                make_heap(row, k)
            put_in_heap(row, 0, k, distance, j)
            count = k + 1
        if count >= k:
            self.bounds[i] = min(row.distances[worst], self.bound)
        atomic_store(self.counts + i, count)

    def result(self, int workers):
        cdef Finishing work = Finishing.__new__(Finishing)
        cdef double cost = self.rows * (20.0 * self.k if self.k > LONGEST_LIST else 1)
        work.sink, work.step = self, ceil_div(8192, self.k)
        run_tasks(work, ceil_div(self.rows, work.step), threads_for(cost, workers), None)
        return self.index_array, self.distance_array


@cython.final
@cython.no_gc
cdef class Finishing(Work):
    """Sorts the long rows of a top-k, and fills the places left."""
    cdef TopK sink
    cdef int64_t step

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, at, k = self.sink.k
        for i in range(task * self.step, min((task + 1) * self.step, self.sink.rows)):
            for at in range(self.sink.counts[i], k):
                put(self.sink.row(i), at, INFINITY, self.sink.missing)
            if k > LONGEST_LIST:
                self.sort(worker, self.sink.row(i), min(self.sink.counts[i], k))

    cdef void sort(self, int worker, Neighbours row, int64_t size) noexcept nogil:
        """Quicksort, whose partition has no branch to mispredict."""
        cdef int64_t at, front, index, a, b, c
        cdef double distance
        cdef bint later
        while size > 8:
            if size > 1 << 16 and self.stopped(worker):
                return
            # The median of three, from places that depend on the data, so that no order of it is always bad.
            at = (fibonacci_hash(row.indices[0]) >> 56) * (size // 4) >> 8
            a, b, c = at, size // 2, size - 1 - at
            later = precedes(row, a, b)
            exchange(row, size - 1, b if later == precedes(row, b, c) else c if later == precedes(row, a, c) else a)
            distance, index, front = row.distances[size - 1], row.indices[size - 1], 0
            for at in range(size - 1):
                later = before(distance, index, row, at)
                exchange(row, at, front)
                front += not later
            exchange(row, size - 1, front)
            self.sort(worker, Neighbours(&row.distances[front + 1], &row.indices[front + 1]), size - front - 1)
            size = front
        for at in range(1, size):
            put_in_list(row, at, row.distances[at], row.indices[at])
