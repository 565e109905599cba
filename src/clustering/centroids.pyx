"""Clusters as their centroids and sizes, which is all that the Ward, centroid and median methods need."""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, doubles, round_up
from .agglomeration cimport MEDIAN, WARD, Agglomeration, Merge, Nearest, consider, found_by

cnp.import_array()

cdef enum:
    TILE_ROWS = 4
    VECTORS = 2
    PANEL = VECTORS * LANES
    BLOCK_BYTES = 1 << 16
    BAND_BYTES = 1 << 19

cdef double SLACK = 1 + 1e-15  # a product stands in for a quotient, and rounds otherwise


@cython.final
cdef class Centroids(Agglomeration):
    """`points` are C-contiguous float64 of size 1 at most. Distances and heights are squares.

    The distance of two clusters is that of their centroids over the sum of their `shares`. A panel holds PANEL values
    for each column, and an empty slot begins with NaN.
    """
    cdef double* panels
    cdef double* shares
    cdef double* band  # the centroids of some queries, in panels of TILE_ROWS
    cdef const int64_t* asking
    cdef int64_t columns, block, band_rows, asked

    def __init__(self, points, str method, int workers):
        cdef int64_t slot, c, count = len(points), padded = round_up(count, PANEL)
        cdef const double* values = doubles(points)
        self.set_up(count, method, workers)
        self.columns, self.most_gone, self.resolution = points.shape[1], 1 / 16., 1e-15
        self.block = round_up(ceil_div(BLOCK_BYTES, 8 * self.columns), PANEL)
        self.band_rows = round_up(max(BAND_BYTES // (8 * self.columns + sizeof(Nearest)), 32), TILE_ROWS)
        self.panels, self.shares = <double*>self.allocate(8 * padded * self.columns), <double*>self.allocate(8 * padded)
        self.band = <double*>self.allocate(8 * self.band_rows * self.columns)
        for slot in range(padded):
            self.shares[slot] = 0.5
            for c in range(self.columns):
                self.centroid(slot)[c * PANEL] = values[slot * self.columns + c] if slot < count else NAN

    cdef inline double* centroid(self, int64_t slot) noexcept nogil:
        return self.panels + slot // PANEL * PANEL * self.columns + slot % PANEL

    cdef void merge(self, Merge merge) noexcept:
        cdef double* kept = self.centroid(merge.kept)
        cdef double* gone = self.centroid(merge.gone)
        cdef double size = merge.kept_size + merge.gone_size
        cdef double step = 0.5 if self.method == MEDIAN else merge.gone_size / size
        cdef int64_t c
        for c in range(self.columns):  # in this form, equal rows keep their value
            kept[c * PANEL] += step * (gone[c * PANEL] - kept[c * PANEL])
        gone[0] = NAN
        if self.method == WARD:
            self.shares[merge.kept] = 0.5 / size

    cdef int update(self) except -1:
        cdef int64_t k, c, start = 0
        cdef const double* source
        for k in range(self.merge_count):
            self.merge(self.merges[k])
        while start < self.query_count:
            self.asking, self.asked = self.queries + start, min(self.band_rows, self.query_count - start)
            for k in range(self.asked):
                source = self.centroid(self.asking[k])
                for c in range(self.columns):
                    self.band[(k // TILE_ROWS * self.columns + c) * TILE_ROWS + k % TILE_ROWS] = source[c * PANEL]
            self.answer(
                self.asking, self.asked, ceil_div(self.slots, self.block),
                (self.asked + 1.0) * self.slots * (self.columns + 4) / (5 * LANES),
            )
            start += self.asked
        return 0

    cdef int close_gaps(self, const int64_t* kept, int64_t count) except -1:
        cdef int64_t slot, c
        for slot in range(count):
            self.shares[slot] = self.shares[kept[slot]]
            for c in range(self.columns):
                self.centroid(slot)[c * PANEL] = self.centroid(kept[slot])[c * PANEL]
        for slot in range(count, round_up(count, PANEL)):
            self.centroid(slot)[0] = NAN
        return 0

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t k, start = task * self.block, end = min(start + self.block, self.slots)
        cdef Nearest* found = found_by(self, worker)
        for k from 0 <= k < self.asked by TILE_ROWS:
            if self.asked - k >= 4:
                strip(self, 4, k, start, end, found + k)
            elif self.asked - k == 3:
                strip(self, 3, k, start, end, found + k)
            elif self.asked - k == 2:
                strip(self, 2, k, start, end, found + k)
            else:
                strip(self, 1, k, start, end, found + k)


cdef inline void strip(
    Centroids work, int height, int64_t first, int64_t start, int64_t end, Nearest* found
) noexcept nogil:
    """The queries from `first` on, against some slots."""
    cdef vec totals[TILE_ROWS * VECTORS]
    cdef double squares[TILE_ROWS * PANEL]
    cdef double shares[TILE_ROWS]
    cdef vec gap, limit
    cdef int64_t c, j, query, slot, columns = work.columns
    cdef int r, v, lane
    cdef unsigned long long hits
    cdef const double* band = work.band + first * columns
    cdef const double* panel
    for r in range(height):
        shares[r] = work.shares[work.asking[first + r]]
    for j from start <= j < end by PANEL:
        panel, hits = work.panels + j * columns, 0
        for v in range(height * VECTORS):
            totals[v] = splat(0)
        for c in range(columns):
            for r in range(height):
                for v in range(VECTORS):
                    gap = splat(band[c * TILE_ROWS + r]) - load(panel + c * PANEL + v * LANES)
                    totals[r * VECTORS + v] = fmadd(gap, gap, totals[r * VECTORS + v])
        for r in range(height):
            for v in range(VECTORS):
                limit = splat(found[r].floor * SLACK) * (splat(shares[r]) + load(work.shares + j + v * LANES))
                lane = r * PANEL + v * LANES
                hits |= <unsigned long long>true_lanes(at_most(totals[r * VECTORS + v], limit)) << lane
                store(squares + lane, totals[r * VECTORS + v])
        while hits:
            lane, hits = lowest_bit(hits), hits & (hits - 1)
            r, slot = lane // PANEL, j + lane % PANEL
            query = work.asking[first + r]
            if slot != query:
                consider(found + r, query, slot, squares[lane] / (shares[r] + work.shares[slot]))
