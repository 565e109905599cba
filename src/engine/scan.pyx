"""Shares a measure's pairs among threads: all of them, or a list."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from ..util.arrays cimport ceil_div, integers, new_array, round_up
from .core cimport Measure, Request
from .search cimport Pending, Search, enqueue
from .threads cimport Work, run_tasks, threads_for

cnp.import_array()

cdef enum:
    TASKS_PER_WORKER = 6  # so that the last task to end keeps the others waiting only briefly
    LISTED_STEP = 1024


@cython.final
@cython.no_gc
cdef class Scan(Search):
    """A task is one band of X against a stretch of Y."""
    cdef int64_t band_rows, stretch, stretches

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i = task // self.stretches * self.band_rows, j = task % self.stretches * self.stretch
        self.scan(worker, i, min(i + self.band_rows, self.measure.n), j, min(j + self.stretch, self.measure.m))


cpdef bint better_swapped(int64_t n, int64_t m) noexcept:
    """Lanes run along Y, so a few rows do better as X."""
    return m < 32 and n > 4 * m


cpdef int scan(Measure measure, Request request, int workers, object progress) except -1:
    """Gives the request every pair."""
    cdef int64_t n = measure.n, m = measure.m
    if n == 0 or m == 0:
        return 0
    cdef Scan work = Scan.__new__(Scan)
    work.prepare(measure, request, measure.pair_cost * n * m / (1 + request.triangle), workers, True)
    workers = work.workers

    # Each band prepares Y anew, so bands are as tall as they may be, and Y is cut to make up the tasks.
    # A top-k is the exception: its rows are better left to one thread each.
    cdef int64_t tasks = TASKS_PER_WORKER * workers if workers > 1 else 1
    cdef int64_t bands = ceil_div(n, measure.band_rows)
    if bands > workers:
        bands = round_up(bands, workers)
    if request.bounds != NULL and not request.swapped and n >= 64 * workers:
        bands, tasks = round_up(bands, workers), workers
    work.band_rows = min(round_up(ceil_div(n, bands), measure.unit), measure.band_rows)
    bands = ceil_div(n, work.band_rows)
    work.stretch = round_up(ceil_div(m, ceil_div(tasks, bands)), measure.unit)
    work.stretches = ceil_div(m, work.stretch)
    return work.start(bands * work.stretches, progress)


@cython.final
@cython.no_gc
cdef class RangeScan(Search):
    cdef const int64_t* starts
    cdef const int64_t* ends
    cdef int64_t step

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Pending pending
        cdef int64_t i, j
        pending.count = 0
        for i in range(task * self.step, min((task + 1) * self.step, self.measure.n)):
            for j in range(self.starts[i], self.ends[i]):
                enqueue(self, worker, &pending, i, j, True)
        self.flush(worker, &pending)


def scan_ranges(Measure measure, Request request, starts, ends, int workers, progress):
    """Gives the request the pairs of each row i with the few rows of Y from starts[i] up to ends[i]."""
    cdef RangeScan work = RangeScan.__new__(RangeScan)
    cdef double cost = (2 + 4 * measure.pair_cost) * ((ends - starts).sum() + 1)
    work.starts, work.ends, work.step = integers(starts), integers(ends), 1 + <int64_t>(50e3 * measure.n / cost)
    work.prepare(measure, request, cost, workers, False)
    work.start(ceil_div(measure.n, work.step), progress)


@cython.final
@cython.no_gc
cdef class Listing(Work):
    cdef Measure measure
    cdef double* out
    cdef int64_t step

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t rows[LISTED_STEP]
        cdef int64_t k, first = task * self.step
        cdef int64_t count = min(self.step, self.measure.n - first)
        for k in range(count):
            rows[k] = first + k
        self.measure.listed(worker, rows, rows, count, self.out + first)


cpdef cnp.ndarray paired(Measure measure, int workers, object progress):
    """The distance of each row of X to the same row of Y, which has as many."""
    cdef cnp.ndarray out = new_array(measure.n, cnp.NPY_FLOAT64)
    cdef double cost = 2 + 4 * measure.pair_cost  # no row is used twice
    workers = threads_for(cost * measure.n, workers)
    measure.reserve(workers, False)
    cdef Listing work = Listing.__new__(Listing)
    work.measure, work.out = measure, <double*>cnp.PyArray_DATA(out)
    work.step = min(<int64_t>(1 + 50e3 / cost), LISTED_STEP)
    measure.work = work
    try:
        run_tasks(work, ceil_div(measure.n, work.step), workers, progress)
    finally:
        measure.work = None
    return out
