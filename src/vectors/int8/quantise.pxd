"""Quantises rows to bytes, with a bound on what that loses.

A frame maps each row to a point, such that the metric grows with the Euclidean distance d between points. A point
p is rounded to p' = step * bytes, and its error e is at least |p - p'|. The product p'.q' is exact, and gives two
ranges for d.

First, p.q - p'.q' = (p - p').q + p'.(q - q'). By Cauchy-Schwarz, and as 2ab <= a^2 / r + r b^2 for any r > 0,

    d^2 is within s(p) + s(q) of |p|^2 + |q|^2 - 2 p'.q',    where s(p) = e^2 / r + r max(|p|, |p'|)^2.

This is cheap to test, and the tighter of the two for rows that are as far from each other as from the centre.
Second, for rows that are close together, the triangle inequality:

    d is within e(p) + e(q) of |p' - q'|.

Either takes a few roundings in float32, each of at most 6e-8 of the squared norms or of the result, so the ranges
are widened by SLACK of those. That also covers the rounding of the points and the measure's own relative error.

For the inner product the points are not centred, and -p.q takes the place of d^2. Its one range keeps in proportion
to the lengths of both rows, however unequal they are:

    p.q is within e(p) n(q) + n(p) e(q) of p'.q',    where n(p) = max(|p|, |p'|), and e(p) includes SLACK n(p).
"""

cimport cython
from libc.float cimport FLT_MAX
from libc.stdint cimport int32_t, int64_t, uint32_t

from ...util.arrays cimport aligned, round_up
from ..source cimport Source


cdef extern from *:
    const double SLACK "3e-6"

cdef struct Quantised:
    float step
    float low, high  # |p|^2 less and plus s(p), or 0 for the inner product. `low` is NaN if every distance is.
    float norm       # |p'|^2, or n(p)
    float error
    int32_t sum      # of the bytes

cdef enum:  # the rows of a part's `terms`, which hold those floats
    STEPS, LOWS, HIGHS, NORMS, ERRORS, TERMS


@cython.final
cdef class Frame:
    cdef object arrays
    cdef const double* centre
    cdef const double* scales
    cdef const int64_t* chosen
    cdef int64_t columns, width, stride, words
    cdef bint angular, centred, squared, inner
    cdef double factor, least_error

    cdef inline float limit(self, double distance) noexcept nogil:
        """No less than the squared distance between the points of any two rows that are within `distance`."""
        if self.inner:
            return <float>max(self.factor * distance, -FLT_MAX)
        return <float>(self.factor * max(distance, 0) * (1 if self.squared else distance))

    cdef inline size_t room_bytes(self) noexcept nogil:
        return aligned(round_up(self.columns, 64) * (sizeof(double) + 1))

    cdef inline uint32_t* bytes_in(self, char* room) noexcept nogil:
        return <uint32_t*>(room + round_up(self.columns, 64) * sizeof(double))

    cdef double* read(self, const Source* source, int64_t index, char* room) noexcept nogil
    # Reads a row into `room`. Returns what to divide it by, which is NaN if it has no direction.
    cdef double directed(self, const Source* source, int64_t index, char* room) noexcept nogil
    # Leaves the bytes at `bytes_in(room)`.
    cdef Quantised quantise(self, const Source* source, int64_t index, char* room) noexcept nogil
    cdef Quantised unquantised(self, const Source* source, int64_t index, char* room) noexcept nogil
    cdef double length(self, double* row) noexcept nogil
