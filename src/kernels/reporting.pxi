# What the searches that set equal rows aside have in common.

cdef class Reporting(Work):
    """A search among the first rows of groups of equal rows. It gives the sink each pair with its copies."""
    cdef Measure measure
    cdef Sink sink
    cdef const uint32_t* x_copies  # as Groups.following, or NULL
    cdef const uint32_t* y_copies
    cdef int64_t wanted_copies
    cdef int workers

    def __cinit__(self, Measure measure, Sink sink, *_):
        self.measure, self.sink, self.wanted_copies = measure, sink, sink.wanted_copies

    cdef int reserve(self, double cost, int workers) except -1:
        self.workers = threads_for(cost, workers)
        self.measure.reserve(self.workers, False)
        return self.sink.reserve(self.workers)

    @cython.final
    cdef inline void report(self, int worker, int64_t i, int64_t first_j, double distance) noexcept nogil:
        cdef int64_t rank = 0
        while True:
            self.report_row(worker, i, first_j, distance, self.sink.triangle and rank < self.wanted_copies)
            if self.x_copies == NULL or self.x_copies[i] == 0 or self.given_up(worker, rank):
                return
            i, rank = self.x_copies[i], rank + 1

    @cython.final
    cdef inline void report_row(self, int worker, int64_t i, int64_t j, double distance, bint to_all) noexcept nogil:
        cdef int64_t rank = 0
        while to_all or rank < self.wanted_copies:
            self.sink.offer(worker, i, j, distance)
            if self.y_copies == NULL or self.y_copies[j] == 0 or self.given_up(worker, rank):
                return
            j, rank = self.y_copies[j], rank + 1

    @cython.final
    cdef void report_copies(self, int worker, int64_t i) noexcept nogil:
        """The pairs within the group that row i leads."""
        cdef int64_t rank = 0
        while rank < self.wanted_copies and self.x_copies[i] and not self.given_up(worker, rank):
            self.report_row(worker, i, self.x_copies[i], 0, True)
            i, rank = self.x_copies[i], rank + 1

    @cython.final
    cdef inline bint given_up(self, int worker, int64_t step) noexcept nogil:
        if self.sink.full:
            self.stop()
        return self.stopped(worker) if step & 0xFF == 0xFF else self.halted


cdef const uint32_t* copies_in(Groups groups) except? NULL:
    return groups.next_copy if len(groups) < groups.codes.count else NULL
