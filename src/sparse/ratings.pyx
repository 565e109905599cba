"""Pearson's correlation over the columns that two sparse rows both hold.

A block of Y is inverted, and each row of X adds six sums for each of its rows. They are sums of differences from a
typical value of the row, so an offset cancels nothing. Ratings in steps of a half or a whole make them exact.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, rint
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..engine.core cimport Measure, Request
from ..engine.deliver cimport deliver
from ..engine.threads cimport scratch_of
from ..simd.vector cimport *
from ..util.arrays cimport aligned, doubles, integers
from .blocks cimport Block, block_bytes, block_end, block_rows, invert
from .lists cimport List, list_of
from .rows cimport AGREEMENT, Row, Side, Sum, add_exactly, power_to_one, row_at, sum_of

import numpy as np

cnp.import_array()

cdef enum:
    SHARED, X, XX, Y, YY, XY  # a pair's sums
    VECTORS = (6 + LANES - 1) // LANES
    SUMS = VECTORS * LANES
    RUN = 512
    BAND = 4096
    FEW_ROWS = 2  # so few rows of X are merged with each row of Y
    # With whole numbers below STEPS, in rows up to this length, every product of two sums is below 2^53.
    STEPS = 1 << 10
    LONGEST_EXACT = 1 << 16

cdef struct Terms:
    # What a column adds to the sums, as a polynomial in y.
    vec constant[VECTORS]
    vec linear[VECTORS]
    vec square[VECTORS]

cdef struct Workspace:
    double sums[(RUN + 8) * SUMS]  # zero between rows of X
    double distances[RUN + 16]
    Block block


@cython.final
cdef class Rated:
    """Rows of finite values, of which some may be zero."""
    cdef object arrays
    cdef Side shifted
    cdef const double* values
    cdef const double* rounds  # 0 for a row whose sums are exact, and otherwise 1

    def __cinit__(self, starts, columns, values):
        shifted, rounds = np.empty(len(values)), np.zeros(len(starts) + 8)  # read a vector at a time
        self.arrays, self.values, self.rounds = (values, rounds), doubles(values), doubles(rounds)
        cdef const int64_t* start = integers(starts)
        cdef double* out = doubles(shifted)
        cdef double* flags = doubles(rounds)
        cdef int64_t i, rows = len(starts) - 1
        with nogil:
            for i in range(rows):
                flags[i] = not shift(self.values + start[i], start[i + 1] - start[i], out + start[i])
        self.shifted = Side(starts, columns, shifted, AGREEMENT)


cdef double scale_of(const double* values, int64_t count) noexcept nogil:
    """A power of two that brings them all below 1."""
    cdef int64_t k
    cdef double largest = 0
    for k in range(count):
        largest = max(largest, fabs(values[k]))
    return power_to_one(largest)


cdef bint shift(const double* values, int64_t count, double* out) noexcept nogil:
    """Takes off the value nearest the mean, and scales the rest to STEPS. Returns whether the sums will be exact."""
    cdef int64_t k
    cdef double value, mean = 0, centre = INFINITY, scale = scale_of(values, count)
    cdef bint exact = count <= LONGEST_EXACT
    for k in range(count):
        mean += values[k] * scale
    for k in range(count):
        value = values[k] * scale
        centre = value if fabs(value * count - mean) < fabs(centre * count - mean) else centre
    for k in range(count):
        value = values[k] * scale
        out[k] = value - centre
        exact &= (out[k] + centre == value) & (value - out[k] == centre) & (value / scale == values[k])
    scale = scale_of(out, count) * <double>STEPS
    for k in range(count):
        out[k] *= scale
        exact &= out[k] == rint(out[k])
    return exact


cdef inline void set_terms(Terms* terms, double x) noexcept nogil:
    cdef double constant[SUMS]
    cdef double linear[SUMS]
    cdef double square[SUMS]
    cdef int k
    for k in range(SUMS):
        constant[k], linear[k], square[k] = k == SHARED, k == Y, k == YY
    for k in range(VECTORS):
        terms.constant[k] = load(constant + k * LANES) + at(k, X, x) + at(k, XX, x * x)
        terms.linear[k], terms.square[k] = load(linear + k * LANES) + at(k, XY, x), load(square + k * LANES)


cdef inline vec at(int vector, int place, double value) noexcept nogil:
    """One vector of sums that are zero but for the value in that place."""
    return where(equal(lane_numbers(), splat(place - vector * LANES)), splat(value), splat(0))


cdef inline void add_terms(const Terms* terms, double y, double* sums) noexcept nogil:
    cdef int k
    cdef vec term
    for k in range(VECTORS):
        term = fmadd(splat(y), fmadd(splat(y), terms.square[k], terms.linear[k]), terms.constant[k])
        store(sums + k * LANES, load(sums + k * LANES) + term)


cdef inline vec pearson(const vec* sums, vec rounds, unsigned* doubts) noexcept nogil:
    """NaN for a constant row. The doubted lanes are those whose error may pass 1e-12."""
    cdef vec count = sums[<int>SHARED], x = sums[<int>X], y = sums[<int>Y]
    cdef vec xx = count * sums[<int>XX], yy = count * sums[<int>YY], growth = count * splat(6e-4)
    cdef vec x_spread = xx - x * x, y_spread = yy - y * y
    doubts[0] = true_lanes(less(vmin(x_spread - xx * growth, y_spread - yy * growth) * rounds, rounds * splat(1e-140)))
    return vmax(splat(-1), vmin(splat(1), (count * sums[<int>XY] - x * y) / vsqrt(x_spread * y_spread)))


cdef void centre(double* values, int64_t count) noexcept nogil:
    """Leaves a constant row at exactly zero."""
    cdef int64_t k
    cdef double scale = scale_of(values, count), origin = values[0] * scale
    cdef Sum total = Sum(0, 0)
    for k in range(count):
        values[k] = values[k] * scale - origin
        add_exactly(&total, values[k])
    for k in range(count):
        values[k] -= sum_of(total) / count


cdef vec product_of(const double* x, const double* y, int64_t count) noexcept nogil:
    cdef int64_t k
    cdef Sum total = Sum(0, 0)
    for k in range(count):
        add_exactly(&total, x[k] * y[k])
    return splat(sum_of(total))


@cython.final
cdef class RatingsMeasure(Measure):
    """The distance is NaN where the rows share fewer than `min_overlap` columns, which is at least 2."""
    cdef Rated x, y
    cdef double min_overlap
    cdef bint similarity
    cdef int64_t capacity, most_shared

    def __cinit__(self, Rated x, Rated y, double min_overlap, bint similarity):
        self.x, self.y, self.min_overlap, self.similarity = x, y, min_overlap, similarity
        self.n, self.m, self.unit, self.band_rows = x.shifted.rows, y.shifted.rows, LANES, BAND
        self.block_columns = block_rows(y.shifted, RUN, &self.capacity)
        self.most_shared = min(x.shifted.longest, y.shifted.longest) + 1
        self.listed_bytes = 16 * self.most_shared
        self.scan_bytes = aligned(sizeof(Workspace)) + block_bytes(y.shifted, self.capacity, 0)
        cdef double length = (x.shifted.entries + y.shifted.entries) / (self.n + self.m + 1.0)
        self.pair_cost = 2 + length * (0.1 + 6.0 / max(min(self.n, BAND), 1))

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Workspace* space = <Workspace*>(scratch_of(self.scratch, worker) + aligned(self.listed_bytes))
        cdef int64_t i, j, end
        if self.n <= FEW_ROWS:
            for i in range(i0, i1):
                for j in range(j0, j1):
                    space.distances[j - j0] = self.distance(worker, i, j)
                deliver(request, worker, i, j0, <const real*>space.distances, j1 - j0)
            return
        memset(space.sums, 0, sizeof(space.sums))
        while j0 < j1:
            end = block_end(self.y.shifted, j0, j1, self.capacity)
            invert(&space.block, <char*>space + aligned(sizeof(Workspace)), self.y.shifted, j0, end, 0)
            for i in range(i0, min(i1, end) if request.triangle else i1):
                self.add_lists(space, i)
                self.finish(worker, space, i, j0, end - j0)
                deliver(request, worker, i, j0, <const real*>space.distances, end - j0)
                if i % 64 == 63 and self.work.stopped(worker):
                    return
            j0 = end

    cdef void add_lists(self, Workspace* space, int64_t i) noexcept nogil:
        cdef Row x = row_at(self.x.shifted, i)
        cdef Block block = space.block
        cdef Terms terms
        cdef List found
        cdef int64_t entry, k
        for entry in range(x.count):
            found = list_of(&block.lists, x.columns[entry])[0]
            set_terms(&terms, x.values[entry])
            for k in range(found.start, <int64_t>found.start + found.count):
                add_terms(&terms, block.values[k], space.sums + <int64_t>block.rows[k] * SUMS)

    cdef void finish(self, int worker, Workspace* space, int64_t i, int64_t j0, int64_t count) noexcept nogil:
        """Turns the sums of row i into distances, and clears them."""
        cdef vec sums[SUMS]
        cdef vec value, least = splat(self.min_overlap), rounds = splat(self.x.rounds[i])
        cdef int64_t k, lane, first
        cdef unsigned doubts, enough
        for k from 0 <= k < count by LANES:
            for first from 0 <= first < SUMS by LANES:
                for lane in range(LANES):
                    sums[first + lane] = load(space.sums + (k + lane) * SUMS + first)
                    store(space.sums + (k + lane) * SUMS + first, splat(0))
                transpose(sums + first)
            value = pearson(sums, vmax(rounds, load(self.y.rounds + j0 + k)), &doubts)
            enough = true_lanes(at_most(least, sums[<int>SHARED]))
            store(space.distances + k, where(at_most(least, sums[<int>SHARED]), self.reported(value), splat(NAN)))
            doubts &= enough
            while doubts:
                lane, doubts = k + lowest_bit(doubts), doubts & (doubts - 1)
                space.distances[lane] = self.careful_distance(worker, i, j0 + lane)

    cdef inline vec reported(self, vec correlation) noexcept nogil:
        return correlation if self.similarity else splat(1) - correlation

    cdef int64_t gather(self, double* out, bint shifted, int64_t i, int64_t j) noexcept nogil:
        """Writes what the two rows hold in their shared columns, `most_shared` apart. Returns how many those are."""
        cdef Row x = row_at(self.x.shifted, i), y = row_at(self.y.shifted, j)
        cdef int64_t left, right, a = 0, b = 0, count = 0
        if not shifted:
            x.values, y.values = self.x.values + self.x.shifted.starts[i], self.y.values + self.y.shifted.starts[j]
        while a < x.count and b < y.count:
            left, right = x.columns[a], y.columns[b]
            out[count], out[self.most_shared + count] = x.values[a], y.values[b]
            a, b, count = a + (left <= right), b + (right <= left), count + (left == right)
        return count

    cdef double distance(self, int worker, int64_t i, int64_t j) noexcept nogil:
        cdef double* shared = <double*>scratch_of(self.scratch, worker)
        cdef int64_t k, count = self.gather(shared, True, i, j)
        cdef double totals[SUMS]
        cdef vec sums[SUMS]
        cdef Terms terms
        cdef unsigned doubts
        if count < self.min_overlap:
            return NAN
        memset(totals, 0, sizeof(totals))
        for k in range(count):
            set_terms(&terms, shared[k])
            add_terms(&terms, shared[self.most_shared + k], totals)
        for k in range(SUMS):
            sums[k] = splat(totals[k])
        cdef vec value = pearson(sums, splat(max(self.x.rounds[i], self.y.rounds[j])), &doubts)
        return self.careful_distance(worker, i, j) if doubts else lane_of(self.reported(value), 0)

    cdef double careful_distance(self, int worker, int64_t i, int64_t j) noexcept nogil:
        cdef double* x = <double*>scratch_of(self.scratch, worker)
        cdef double* y = x + self.most_shared
        cdef int64_t count = self.gather(x, False, i, j)
        centre(x, count)
        centre(y, count)
        cdef vec value = product_of(x, y, count) / vsqrt(product_of(x, x, count) * product_of(y, y, count))
        return lane_of(self.reported(vmax(splat(-1), vmin(splat(1), value))), 0)

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        cdef int64_t k
        for k in range(count):
            out[k] = self.distance(worker, i[k], j[k])
