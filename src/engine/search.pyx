"""The class that search.pxd describes."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t

from .core cimport Measure, Request, settled
from .threads cimport Work, run_tasks, threads_for


cdef class Search(Work):
    def __dealloc__(self):
        PyMem_Free(self.bands)

    cdef int prepare(self, Measure measure, Request request, double cost, int workers, bint scanning) except -1:
        self.measure, self.request, self.workers = measure, request, threads_for(cost, workers)
        if scanning:
            PyMem_Free(self.bands)
            self.bands = <int64_t*>PyMem_Calloc(2 * self.workers, sizeof(int64_t))
            if self.bands == NULL:
                raise MemoryError
        measure.reserve(self.workers, scanning)
        return request.reserve(self.workers)

    cdef int start(self, int64_t tasks, object progress) except -1:
        self.measure.work = self
        try:
            return run_tasks(self, tasks, self.workers, progress)
        finally:
            self.measure.work = None

    cdef bint stopped(self, int worker) noexcept nogil:
        if self.request is not None and self.request.sink.full:
            self.stop()
        return Work.stopped(self, worker)

    @cython.final
    cdef void scan(self, int worker, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t i, j, band_end, block_end
        cdef int64_t* band = self.bands + 2 * worker
        for i from i0 <= i < i1 by self.measure.band_rows:
            band_end = min(i + self.measure.band_rows, i1)
            for j from (max(j0, i) if self.request.triangle else j0) <= j < j1 by self.measure.block_columns:
                block_end = min(j + self.measure.block_columns, j1)
                if not settled(self.request, i, band_end, j, block_end):
                    if band[0] != i or band[1] != band_end:
                        self.measure.band(worker, i, band_end)
                        band[0], band[1] = i, band_end
                    self.measure.block(worker, self.request, i, band_end, j, block_end)
                if (block_end < j1 or band_end < i1) and self.stopped(worker):
                    return

    @cython.final
    cdef void flush(self, int worker, Pending* pending) noexcept nogil:
        if pending.count and not self.stopped(worker):
            self.measure.listed(worker, pending.i, pending.j, pending.count, pending.distances)
            self.accept(worker, pending)
        pending.count = 0

    cdef void accept(self, int worker, const Pending* pairs) noexcept nogil:
        cdef int64_t k
        for k in range(pairs.count):
            if pairs.distances[k] <= self.request.bound:
                self.report(worker, pairs.i[k], pairs.j[k], pairs.distances[k])

    @cython.final
    cdef void report(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef int64_t rank = 0
        if self.x_copies == NULL and self.y_copies == NULL:
            self.request.offer(worker, i, j, distance)
            return
        while True:
            report_row(self, worker, i, j, distance, self.request.triangle and rank < self.request.sink.copies)
            if self.x_copies == NULL or self.x_copies[i] == 0 or stopped_at(self, worker, rank):
                return
            i, rank = self.x_copies[i], rank + 1

    @cython.final
    cdef void report_copies(self, int worker, int64_t i) noexcept nogil:
        cdef int64_t rank = 0
        while rank < self.request.sink.copies and self.x_copies[i] and not stopped_at(self, worker, rank):
            report_row(self, worker, i, self.x_copies[i], 0, True)
            i, rank = self.x_copies[i], rank + 1


cdef inline void report_row(
    Search search, int worker, int64_t i, int64_t j, double distance, bint to_all
) noexcept nogil:
    cdef int64_t rank = 0
    while to_all or rank < search.request.sink.copies:
        search.request.offer(worker, i, j, distance)
        if search.y_copies == NULL or search.y_copies[j] == 0 or stopped_at(search, worker, rank):
            return
        j, rank = search.y_copies[j], rank + 1
