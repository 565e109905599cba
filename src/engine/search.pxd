"""What every method's run is made of: the stop test, the scan loop, pending pairs, and the copies of equal rows."""

cimport cython
from libc.stdint cimport int64_t, uint32_t

from .core cimport Measure, Request
from .threads cimport Work

cdef enum:
    PENDING = 256

cdef struct Pending:
    # Pairs that passed a filter. They wait to be measured together, while their rows are fetched.
    int64_t count
    int64_t i[PENDING]
    int64_t j[PENDING]
    double distances[PENDING]


cdef class Search(Work):
    """Work that gives a request its pairs. It is `stopped` also once the sink is full."""
    cdef Measure measure
    cdef Request request
    cdef int workers
    cdef int64_t* bands  # for each worker, the first row and the end of the band that the measure holds
    # Where only the first of equal rows are searched: for each row the next that equals it, or 0. Otherwise NULL.
    cdef const uint32_t* x_copies
    cdef const uint32_t* y_copies

    # Chooses the threads for this many nanoseconds of work, and readies the measure and the sink for them.
    cdef int prepare(self, Measure measure, Request request, double cost, int workers, bint scanning) except -1

    # `run_tasks` on those threads.
    cdef int start(self, int64_t tasks, object progress) except -1

    # Measures every pair of these rows.
    @cython.final
    cdef void scan(self, int worker, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil

    # Measures the pending pairs, and hands them to `accept`.
    @cython.final
    cdef void flush(self, int worker, Pending* pending) noexcept nogil

    # Reports each pair, unless a method has more to check.
    cdef void accept(self, int worker, const Pending* pairs) noexcept nogil

    # Offers a pair, and as many pairs of its rows' copies as the sink wants.
    @cython.final
    cdef void report(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil

    # In a triangle, offers the pairs among row i and its copies.
    @cython.final
    cdef void report_copies(self, int worker, int64_t i) noexcept nogil


cdef inline void enqueue(
    Search search, int worker, Pending* pending, int64_t i, int64_t j, bint wanted
) noexcept nogil:
    """Adds a pair if it is wanted, with no branch on that."""
    pending.i[pending.count], pending.j[pending.count] = i, j
    pending.count += wanted
    if pending.count == PENDING:
        search.flush(worker, pending)


cdef inline bint stopped_at(Search search, int worker, int64_t step) noexcept nogil:
    """`stopped` for a loop of short steps, which reads the clock only now and then."""
    return search.stopped(worker) if step & 0xFF == 0xFF else search.halted or search.request.sink.full
