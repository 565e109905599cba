"""Shares a measure's pairs among threads: all of them, or a list."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t

from .engine cimport Measure, Sink, ceil_div, new_array, round_up
from .threads cimport Work, run_tasks, threads_for

cnp.import_array()

cdef enum:
    TASKS_PER_WORKER = 6  # so that the last task to end keeps the others waiting only briefly
    LISTED_STEP = 1024


@cython.final
@cython.no_gc
cdef class Scan(Work):
    """A task is one band of X against a stretch of Y, block by block."""
    cdef Measure measure
    cdef Sink sink
    cdef int64_t band_rows, stretch, stretches
    cdef int64_t* loaded  # for each worker, the end of the band that it has prepared

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = task // self.stretches * self.band_rows
        cdef int64_t i1 = min(i0 + self.band_rows, self.measure.n)
        cdef int64_t j0 = task % self.stretches * self.stretch
        cdef int64_t j1, end = min(j0 + self.stretch, self.measure.m)
        if self.sink.triangle:
            j0 = max(j0, i0)
        while j0 < end:
            j1 = min(j0 + self.measure.block_columns, end)
            if not self.sink.settled(i0, i1, j0, j1):
                if self.loaded[worker] != i1:
                    self.measure.band(worker, i0, i1)
                    self.loaded[worker] = i1
                self.measure.block(worker, self.sink, i0, i1, j0, j1)
            if self.sink.full:
                self.stop()
            if j1 < end and self.stopped(worker):
                return
            j0 = j1


cpdef bint better_swapped(int64_t n, int64_t m) noexcept:
    """Lanes run along Y, so a few rows do better as X."""
    return m < 32 and n > 4 * m


cpdef int scan(Measure measure, Sink sink, int workers, object progress) except -1:
    """Gives the sink every pair."""
    cdef int64_t n = measure.n, m = measure.m
    if n == 0 or m == 0:
        return 0
    workers = threads_for(measure.pair_cost * n * m / (1 + sink.triangle), workers)
    measure.reserve(workers, True)
    sink.reserve(workers)

    # Each band prepares Y anew, so bands are as tall as they may be, and Y is cut to make up the tasks.
    # A top-k is the exception: its rows are better left to one thread each.
    cdef int64_t tasks = TASKS_PER_WORKER * workers if workers > 1 else 1
    cdef int64_t bands = ceil_div(n, measure.band_rows)
    if bands > workers:
        bands = round_up(bands, workers)
    if sink.bounds != NULL and not sink.swapped and n >= 64 * workers:
        bands, tasks = round_up(bands, workers), workers
    cdef Scan work = Scan.__new__(Scan)
    work.measure, work.sink = measure, sink
    work.band_rows = min(round_up(ceil_div(n, bands), measure.unit), measure.band_rows)
    bands = ceil_div(n, work.band_rows)
    work.stretch = round_up(ceil_div(m, ceil_div(tasks, bands)), measure.unit)
    work.stretches = ceil_div(m, work.stretch)
    work.loaded = <int64_t*>PyMem_Calloc(workers, sizeof(int64_t))
    if work.loaded == NULL:
        raise MemoryError
    measure.work = work
    try:
        return run_tasks(work, bands * work.stretches, workers, progress)
    finally:
        measure.work = None
        PyMem_Free(work.loaded)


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
