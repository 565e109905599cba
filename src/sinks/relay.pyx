"""Hands a triangle's request the pairs that are found among some of its rows, and those of their copies."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from ..engine.core cimport Measure, Request, Sink, settled as settled_for
from ..engine.equal_rows cimport copies_in
from ..engine.search cimport Pending, Search, enqueue
from ..engine.threads cimport run_tasks
from ..util.arrays cimport ceil_div, integers

cnp.import_array()

cdef enum:
    STEP_PAIRS = 64


@cython.final
cdef class Reporter(Search):
    """Gives a triangle's request the pairs of distinct rows, and so those of their copies. See `equal_rows`."""
    cdef object following
    cdef const int64_t* rows
    cdef const int64_t* partners  # of those rows; or NULL, which stands for their copies
    cdef int64_t count

    def __cinit__(self, Request request not None, cnp.ndarray following not None):
        self.request, self.following = request, following
        if len(following) and not request.sink.absorb_copies(following):
            self.x_copies = self.y_copies = copies_in(following)

    def report_equal(self, cnp.ndarray rows not None):
        """Offers the pairs among each of these rows and its copies."""
        if self.x_copies != NULL:
            self.rows, self.partners = integers(rows), NULL
            self.request.reserve(1)
            run_tasks(self, len(rows), 1, None)

    def report_near(self, Measure measure, cnp.ndarray rows, cnp.ndarray partners, double cost, int workers, progress):
        """Measures each row against its partner, which takes `cost` nanoseconds in all."""
        self.rows, self.partners, self.count = integers(rows), integers(partners), len(rows)
        self.prepare(measure, self.request, cost, workers, False)
        self.start(ceil_div(self.count, STEP_PAIRS), progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Pending pending
        cdef int64_t k
        if self.partners == NULL:
            self.report_copies(worker, self.rows[task])
            return
        pending.count = 0
        for k in range(task * STEP_PAIRS, min((task + 1) * STEP_PAIRS, self.count)):
            enqueue(self, worker, &pending, self.rows[k], self.partners[k], True)
        self.flush(worker, &pending)

    def raise_interruption(self):
        """Ctrl-C may have been served here, in the middle of another's work."""
        error, self.error = self.error, None
        if error is not None:
            raise error


@cython.final
cdef class Relay(Sink):
    """Its row i is the reporter's `x_rows[i]`, and its column j is `y_rows[j]`. Both rise."""
    cdef Reporter reporter
    cdef object arrays
    cdef const int64_t* x_rows
    cdef const int64_t* y_rows

    def __cinit__(self, Reporter reporter not None, cnp.ndarray x_rows not None, cnp.ndarray y_rows not None):
        self.reporter, self.arrays = reporter, (x_rows, y_rows)
        self.x_rows, self.y_rows = integers(x_rows), integers(y_rows)

    cdef int reserve(self, int workers, double bound) except -1:
        return self.reporter.request.reserve(workers)

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        self.reporter.report(worker, self.x_rows[i], self.y_rows[j], distance)
        if self.reporter.halted or self.reporter.request.sink.full:
            self.full = True

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        if self.reporter.x_copies != NULL or i0 == i1 or j0 == j1:
            return False
        i0, i1, j0, j1 = self.x_rows[i0], self.x_rows[i1 - 1] + 1, self.y_rows[j0], self.y_rows[j1 - 1] + 1
        if j0 < i0:  # a triangle's pairs come with the earlier row first
            i0, i1, j0, j1 = j0, j1, i0, i1
        return (i1 <= j0 or self.x_rows == self.y_rows) and settled_for(self.reporter.request, i0, i1, j0, j1)
