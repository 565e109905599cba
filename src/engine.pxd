"""The two halves of every bulk call: a measure makes distances, and a sink consumes them."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from .threads cimport Work


cdef class Scratch:
    """Private memory for each worker, aligned for any vector and not cleared."""
    cdef char* allocation
    cdef object array  # holds the memory instead, if that is large
    cdef char* first
    cdef size_t stride
    cdef int workers


cdef inline char* scratch_of(Scratch scratch, int worker) noexcept nogil:
    return scratch.first + worker * scratch.stride


cdef inline size_t aligned(size_t size) noexcept nogil:
    return (size + 63) & ~<size_t>63


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t unit) noexcept nogil:
    return ceil_div(a, unit) * unit


cdef class Sink:
    # Which pairs count. In a triangle X is Y, and each pair comes once and stands for both orders.
    cdef public bint triangle, skips_diagonal
    # Set while the measure runs with X and Y exchanged. The sink changes them back.
    cdef public bint swapped
    # Added to every j: where this part of Y begins.
    cdef public int64_t offset

    # A matrix takes every distance: of this NumPy type, at data + (i * row_step + j * column_step) items.
    # In a triangle it is condensed, and row_step is the number of rows.
    cdef char* data
    cdef int type
    cdef int64_t row_step, column_step

    # A search takes the pairs within a bound, which is `bound` or, where `bounds` is set, one for each row of
    # the sink's X. Those fall as neighbours are found, and `wanted` is how many each row keeps.
    cdef double bound
    cdef double* bounds
    cdef int64_t wanted
    # Set where the rows of Y gather neighbours too, though X is not Y: one bound for each of them.
    cdef double* y_bounds
    # The sink can take no more, and the work should stop.
    cdef readonly bint full

    # Called before each run.
    cdef int reserve(self, int workers) except -1
    # Gives a search one pair, at most once, from any thread and in any order. Its distance must be the
    # measure's own. Offering a pair beyond the bound, or NaN, is harmless.
    cdef void offer(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil
    # Whether no pair of these rows could change the result.
    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil


cdef inline double row_bound(Sink sink, int64_t i) noexcept nogil:
    """The bound that the measure's row i sets: -1 if only columns set one."""
    if sink.bounds == NULL:
        return sink.bound
    return -1 if sink.swapped else sink.bounds[i]


cdef inline const double* column_bounds(Sink sink) noexcept nogil:
    """The bounds that the measure's columns set, or NULL. A pair counts if it is within either of its two."""
    return sink.bounds if sink.swapped or sink.triangle else sink.y_bounds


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
    # Hands the sink the distances of the band to rows j0 .. j1 - 1 of Y, through `deliver`.
    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil
    # out[k] = distance of row i[k] to row j[k]. Leaves the band as it is.
    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil


cdef inline cnp.ndarray new_array(int64_t length, int type):
    cdef cnp.npy_intp size = length
    return cnp.PyArray_EMPTY(1, &size, type, False)
