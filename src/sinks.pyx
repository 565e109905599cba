"""What becomes of distances: a matrix, nearest neighbours, pairs, first matches or groups."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .atomics cimport atomic_add, atomic_load, atomic_replace, atomic_store, atomic_swap
from .engine cimport Measure, Scratch, Sink, ceil_div, new_array, scratch_of
from .threads cimport Work, run_tasks, threads_for

import numpy as np

cnp.import_array()

# A distance and one minus its similarity differ by far less than this.
cdef double SIMILARITY_SLACK = 1e-11


cdef inline int64_t* integers(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


@cython.final
cdef class Matrix(Sink):
    """Fills a C-contiguous array, which is condensed if 1-D. `rows` is the number of rows in X."""

    def __cinit__(self, cnp.ndarray out, int64_t rows, bint swapped):
        cdef int size = cnp.PyArray_ITEMSIZE(out)
        self.out, self.data = out, cnp.PyArray_BYTES(out)
        if cnp.PyArray_ISFLOAT(out):
            self.type = cnp.PyArray_TYPE(out)
        elif size <= 2:
            self.type = cnp.NPY_INT8 if size == 1 else cnp.NPY_INT16
        else:
            self.type = cnp.NPY_INT32 if size == 4 else cnp.NPY_INT64
        self.triangle = cnp.PyArray_NDIM(out) == 1
        self.row_step, self.column_step = rows if self.triangle else cnp.PyArray_DIM(out, 1), 1
        if swapped:
            self.row_step, self.column_step = 1, self.row_step


cdef class Search(Sink):
    """Applies the threshold and the numbering that all searches share."""
    cdef Measure judge
    cdef double least_similarity, certain
    cdef int64_t copies

    def __cinit__(self, *_):
        self.bound = self.certain = INFINITY
        self.copies = INT64_MAX

    def within(self, double max_distance):
        self.bound = self.certain = max_distance

    def similar(self, double min_similarity, Measure judge):
        """Rounding can put a distance on the wrong side of 1 - min_similarity, so `judge`, which measures the
        similarity of the sink's X to this part of Y, decides the pairs close to it."""
        self.judge, self.least_similarity = judge, min_similarity
        self.bound = 1 - min_similarity + SIMILARITY_SLACK
        self.certain = 1 - min_similarity - SIMILARITY_SLACK

    @property
    def max_distance(self):
        """No pair farther apart than this is wanted."""
        return self.bound

    @property
    def k(self):
        """How many neighbours each row keeps, or 0 if this is no top-k."""
        return self.wanted

    @property
    def wanted_copies(self):
        """Of equal rows in Y, only this many of the earliest can change the result."""
        return self.copies

    def holds(self, double pairs):
        """Whether this many pairs would leave the sink short of full."""
        return True

    def absorb_copies(self, following):
        """In a triangle, row following[i] equals row i, unless it is 0. Returns whether the sink takes note, and so
        needs only pairs among the earliest of equal rows."""
        return False

    cdef int reserve(self, int workers) except -1:
        return 0 if self.judge is None else self.judge.reserve(workers, False)

    @cython.final
    cdef void offer(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef double similarity
        if not distance <= self.bound:
            return
        if self.swapped or (self.triangle and j < i):
            i, j = j, i
        if i == j and (self.triangle or self.skips_diagonal):
            return
        if distance > self.certain:
            self.judge.listed(worker, &i, &j, 1, &similarity)
            if similarity < self.least_similarity:
                return
        self.keep(worker, i, j + self.offset, distance)

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        pass

    def offer_row(self, int64_t i, int64_t j, cnp.ndarray distances):
        """Offers float64 distances of row i to columns j, j + 1, ... that were made without a measure."""
        cdef int64_t k
        self.reserve(1)
        for k in range(len(distances)):
            self.offer(0, i, j + k, (<double*>cnp.PyArray_GETPTR1(distances, k))[0])


include "sink_topk.pxi"
include "sink_pairs.pxi"
include "sink_dedup.pxi"
