"""The classes that core.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from ..util.arrays cimport aligned, doubles
from .threads cimport Scratch

from ..._base.errors import Argument, Message

cnp.import_array()

# A distance and one minus its similarity differ by far less than this.
cdef double SIMILARITY_SLACK = 1e-11


cdef class Measure:
    cdef int reserve(self, int workers, bint scanning) except -1:
        cdef size_t size = aligned(self.listed_bytes) + (self.scan_bytes if scanning else 0)
        if self.scratch is None or self.scratch.workers < workers or self.scratch.stride < size:
            self.scratch = Scratch.__new__(Scratch, workers, size)
        return 0

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        pass

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        pass

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        pass


cdef class Sink:
    def __cinit__(self):
        self.copies = INT64_MAX

    def holds(self, double pairs):
        """Whether this many pairs would leave the sink short of full."""
        return True

    def absorb_copies(self, following):
        """In a triangle, row following[i] equals row i, unless it is 0. Returns whether the sink takes note, and so
        needs only pairs among the earliest of equal rows."""
        return False

    cdef int reserve(self, int workers, double bound) except -1:
        return 0

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        pass

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        return False


@cython.final
@cython.no_gc
cdef class Request:
    """Rounding can put a distance on the wrong side of 1 - min_similarity, so a `judge`, which measures the similarity
    of X to Y, decides the pairs close to it."""

    def __init__(
        self, Sink sink not None, double max_distance=INFINITY, bint triangle=False, bint skips_diagonal=False,
        int64_t offset=0, Measure judge=None, double min_similarity=0,
    ):
        self.sink, self.triangle, self.skips_diagonal, self.offset = sink, triangle, skips_diagonal, offset
        self.mirror = sink if triangle and sink.by_rows else None
        self.judge, self.least_similarity, self.bound, self.certain = judge, min_similarity, max_distance, max_distance
        if judge is not None:
            self.bound, self.certain = max_distance + SIMILARITY_SLACK, max_distance - SIMILARITY_SLACK
        self.bind()

    cdef void bind(self) noexcept:
        self.k, self.matrix, self.bounds = self.sink.k, self.sink.matrix, self.sink.bounds
        self.column_bounds = self.bounds if self.swapped else NULL if self.mirror is None else self.mirror.bounds
        if self.swapped:
            self.matrix.row_step, self.matrix.column_step = self.matrix.column_step, self.matrix.row_step

    cdef Request copy(self):
        cdef Request other = Request.__new__(Request)
        other.sink, other.mirror, other.judge, other.offset = self.sink, self.mirror, self.judge, self.offset
        other.triangle, other.skips_diagonal, other.swapped = self.triangle, self.skips_diagonal, self.swapped
        other.bound, other.certain, other.least_similarity = self.bound, self.certain, self.least_similarity
        return other

    def exchanged(self):
        """The same for a measure of Y against X."""
        cdef Request other = self.copy()
        other.swapped = not self.swapped
        other.bind()
        return other

    def row_by_row(self):
        """The same with each row meeting all of its pairs itself, so that its own bound decides them. Where the
        rows of a triangle have bounds, that is the square less its diagonal."""
        if not (self.triangle and self.bounds != NULL):
            return self
        cdef Request other = self.copy()
        other.triangle, other.skips_diagonal, other.mirror = False, True, None
        other.bind()
        return other

    def mirrored(self, Sink mirror not None):
        """The same, where the rows of Y gather their pairs too. It must be neither swapped nor offset."""
        cdef Request other = self.copy()
        other.mirror = mirror
        other.bind()
        return other

    @property
    def bounds_rows(self):
        """Whether each row has a bound of its own."""
        return self.bounds != NULL

    cdef int reserve(self, int workers) except -1:
        if self.judge is not None:
            self.judge.reserve(workers, False)
        if self.mirror is not None and self.mirror is not self.sink:
            self.mirror.reserve(workers, self.bound)
        return self.sink.reserve(workers, self.bound)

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
        self.sink.keep(worker, i, j + self.offset, distance)
        if self.mirror is not None:
            self.mirror.keep(worker, j, i, distance)

    def offer_row(self, int64_t i, int64_t j, distances):
        """Offers float64 distances of row i to columns j, j + 1, ... that were made without a measure."""
        cdef const double* values = doubles(distances)
        cdef int64_t k
        self.reserve(1)
        for k in range(len(distances)):
            self.offer(0, i, j + k, values[k])


cdef object bad_value(str argument, str fault):
    return ValueError(Message(Argument(argument), fault))


cdef Request matrix_request(Sink sink, bint triangle, bint swapped):
    cdef Request request = Request.__new__(Request)
    request.sink, request.triangle, request.swapped = sink, triangle, swapped
    request.bind()
    return request
