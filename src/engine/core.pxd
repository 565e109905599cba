"""The parts of every bulk call: a measure makes distances, a sink gathers a result, and a request says which pairs
go from the one to the other."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .threads cimport Scratch, Work


cdef class Request


cdef class Measure:
    """Distances between the n rows of X and the m rows of Y, made for one call.

    A distance depends on its two rows alone: `block` and `listed` agree bit for bit, wherever the rows lie.
    """
    cdef readonly int64_t n, m
    # About how many nanoseconds a scan takes for each pair, on one thread.
    cdef readonly double pair_cost
    # The largest band of X and block of Y. Bands begin at multiples of `unit`, and so do blocks.
    cdef int64_t band_rows, block_columns, unit
    cdef size_t scan_bytes, listed_bytes
    cdef Scratch scratch
    # The running scan or None, for a block that turns out slow to ask whether it has been stopped.
    cdef Work work

    # Provides each worker's scratch: for `listed` alone, or for scanning too.
    cdef int reserve(self, int workers, bint scanning) except -1
    # Prepares rows i0 .. i1 - 1 of X for the blocks that follow.
    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil
    # Hands the request the distances of the band to rows j0 .. j1 - 1 of Y, through `deliver`.
    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil
    # out[k] = distance of row i[k] to row j[k]. Leaves the band as it is.
    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil


cdef struct Cells:
    # Items of this NumPy type, at data + (i * row_step + j * column_step) items. In a triangle they are condensed,
    # and row_step is the number of rows.
    char* data
    int type
    int64_t row_step, column_step


cdef class Sink:
    # A sink declares what it needs in these fields when it is made. Methods read them, and never ask for its class.
    cdef Cells matrix  # with data, the kernels write every distance there, and `keep` is not called
    cdef double* bounds  # one for each row, which may fall as pairs come in; or NULL
    cdef readonly int64_t k  # if not 0, any k rows of Y bound a row of X by the greatest of their distances
    cdef readonly int64_t copies  # of equal rows in Y, only this many of the earliest can change the result
    cdef readonly bint by_rows  # in a triangle, it wants each pair once for each of its rows
    cdef readonly bint full  # it can take no more, and the work stops

    # Called before each run. No pair beyond `bound` will come.
    cdef int reserve(self, int workers, double bound) except -1
    # Takes a pair, once, from any thread and in any order.
    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil
    # Whether no pair of these rows could change the result. It may be asked of one pair, or never.
    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil


@cython.final
cdef class Request:
    # Nothing here changes once it is made. Rows are numbered as the measure has them.
    cdef readonly Sink sink
    cdef readonly Sink mirror  # also gets each pair, as (j, i); or None
    cdef readonly bint triangle  # X is Y, and each pair comes once, in either order
    cdef readonly bint skips_diagonal  # X is Y, and each pair comes in both orders
    cdef readonly bint swapped  # the measure has the sink's X and Y exchanged
    cdef readonly int64_t offset  # the sink's number for the first row of Y
    cdef readonly double bound  # no pair farther apart is wanted
    cdef Measure judge
    cdef double least_similarity, certain
    # The sink's own, at hand for the kernels.
    cdef readonly int64_t k
    cdef Cells matrix
    cdef const double* bounds
    # The bounds that the measure's columns set, or NULL. A pair counts if it is within either of its two.
    cdef const double* column_bounds

    cdef Request copy(self)
    cdef void bind(self) noexcept
    cdef int reserve(self, int workers) except -1
    # Gives one pair, at most once, from any thread and in any order. Its distance must be the measure's own.
    # Offering a pair beyond the bound, or NaN, is harmless.
    cdef void offer(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil


# The error for a parameter's value, whose message is its name and then the fault.
cdef object bad_value(str argument, str fault)
cdef Request matrix_request(Sink sink, bint triangle, bint swapped)


cdef inline double row_bound(Request request, int64_t i) noexcept nogil:
    """The bound that the measure's row i sets: none that a pair can meet, if only columns set one."""
    if request.bounds == NULL:
        return request.bound
    return -INFINITY if request.swapped else request.bounds[i]


cdef inline bint settled(Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
    """Whether no pair of these rows could change the result."""
    if request.swapped:
        i0, i1, j0, j1 = j0, j1, i0, i1
    if not request.sink.settled(i0, i1, j0 + request.offset, j1 + request.offset):
        return False
    return request.mirror is None or request.mirror.settled(j0, j1, i0, i1)
