"""Rules out pairs of codes by their sizes and by short folded copies.

A code's size is its number of set bits. Folding cuts it into pieces and combines them by exclusive or. Two codes
differ in at least as many bits as their sizes do, and in at least as many as their folds do. A threshold allows codes
of sizes a and b to differ in at most x_slope * a + y_slope * b + constant bits. So with the rows in order of size,
each need only meet a stretch of the others, and only the pairs whose folds are close enough are measured.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint16_t, uint32_t

from ..engine.core cimport Measure, Request
from ..engine.search cimport Pending, Search, enqueue
from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..simd.bits cimport SPREAD
from ..simd.vector cimport LANES32, lanes_less32, load32, lowest_bit, splat32, store32, vu32
from ..util.arrays cimport ceil_div, data_of, integers, new_array, prefetch, round_up
from ..util.codes cimport Codes, codes_of, row_of
from .tiles cimport TILE_COLUMNS, TILE_ROWS, TILE_VECTORS, any_below, count_differing, count_tile, depth_of, pack_panel
from .tiles cimport packed_row, tile_cost

cnp.import_array()

cdef enum:
    FOLDING_ROWS = 1024  # in a task
    BAND = 256           # a task is a band of X against a stretch of Y,
    STRETCH = 1 << 15
    BLOCK_BYTES = 1 << 15  # taken in blocks that stay in the first cache

MOST_BYTES = 0xFFFF // 8  # in a code, so that its size takes 16 bits
FEW_ROWS = LANES32  # fewer rows than this wait for memory, and take as long as this many
LAYOUT = LANES32, SPREAD, TILE_COLUMNS  # folds suit only a kernel with the same


def pair_cost(int64_t words):
    """Nanoseconds to compare two folds of this many 32-bit words."""
    return tile_cost(words * SPREAD)


def row_bytes(int64_t words):
    """The memory that `fold` takes for each row."""
    return 4 * words * SPREAD + 20


def fold(cnp.ndarray packed, int64_t words, int workers):
    """The sizes in rising order, the rows in that order, and panels of their folds of `words` 32-bit words."""
    cdef Folding work = Folding.__new__(Folding)
    work.codes, work.count, work.depth = codes_of((packed, None)), len(packed), words * SPREAD
    cdef int64_t tasks = ceil_div(work.count, FOLDING_ROWS), length = work.depth * round_up(work.count, TILE_COLUMNS)
    workers = threads_for(work.count * (2 + work.codes.size / 16.0), workers)
    sizes = new_array(work.count, cnp.NPY_UINT16)
    work.size = <uint16_t*>data_of(sizes, 2)
    run_tasks(work, tasks, workers, None)

    rows, panels = sizes.argsort(kind="stable"), new_array(length + 16, cnp.NPY_UINT32)
    panels = panels[-<size_t>data_of(panels, 4) % 64 // 4:][:length]  # from the start of a cache line
    work.codes.selection, work.panels = integers(rows), <uint32_t*>data_of(panels, 4)
    work.unfolded = Scratch.__new__(Scratch, workers, 4 * LANES32 * depth_of(work.codes.size, 1))
    run_tasks(work, tasks, workers, None)
    return sizes.take(rows), rows, panels


@cython.final
@cython.internal
cdef class Folding(Work):
    """Counts the sizes, or once it has panels, fills those."""
    cdef Codes codes
    cdef int64_t count, depth
    cdef uint16_t* size
    cdef uint32_t* panels
    cdef Scratch unfolded

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t k, start = task * FOLDING_ROWS, end = min(start + FOLDING_ROWS, self.count)
        if self.panels == NULL:
            for k in range(start, end):
                self.size[k] = count_differing(row_of(&self.codes, k), NULL, self.codes.size)
        else:
            for k from start <= k < round_up(end, TILE_COLUMNS) by LANES32:
                self.fold_panel(k, <uint32_t*>scratch_of(self.unfolded, worker))

    cdef inline void fold_panel(self, int64_t first, uint32_t* unfolded) noexcept nogil:
        cdef int64_t k, word, depth = self.depth, full_depth = depth_of(self.codes.size, 1)
        cdef vu32 folded
        for k in range(first + LANES32, min(first + 2 * LANES32, self.count)):
            prefetch(row_of(&self.codes, k))
        pack_panel(&self.codes, first, self.count, 1, unfolded)
        for word in range(depth):
            folded = splat32(0)
            for k from word <= k < full_depth by depth:
                folded ^= load32(unfolded + k * LANES32)
            store32(self.panels + first * depth + word * LANES32, folded)


cdef struct Folds:
    int64_t count, depth
    const uint16_t* size
    const int64_t* row
    const uint32_t* panels


cdef Folds folds_of(folds) except *:
    sizes, rows, panels = folds
    cdef int64_t count = len(sizes), depth = len(panels) // round_up(max(count, 1), TILE_COLUMNS)
    return Folds(count, depth, <uint16_t*>data_of(sizes, 2), integers(rows), <uint32_t*>data_of(panels, 4))


cdef int64_t first_from(Folds folds, double size) noexcept nogil:
    """The place of the first row of at least this size."""
    cdef int64_t middle, low = 0, high = folds.count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if folds.size[middle] < size else (low, middle)
    return low


cdef inline double most(double slope, const Folds* folds, int64_t first, int64_t last) noexcept nogil:
    return slope * folds.size[first if slope < 0 else last]


@cython.final
cdef class FoldSearch(Search):
    """Passes the pairs that sizes and folds leave possible. The constant is above 0, as a margin for rounding.
    With `either`, a pair may also take the slopes in the other order. Rows below `least_size` match nothing.
    In a triangle, x is y."""
    cdef tuple arrays
    cdef Folds x, y
    cdef double x_slope, y_slope, constant
    cdef Codes x_codes, y_codes
    cdef bint either, triangle
    cdef int64_t least_size, stretches, passed

    def __cinit__(self, x, y, double x_slope, double y_slope, bint either, double constant, int64_t least_size):
        self.arrays, self.x, self.y = (x, y), folds_of(x), folds_of(y)
        self.x_slope, self.y_slope, self.either = x_slope, y_slope, either
        self.constant, self.least_size = constant, least_size
        self.stretches = ceil_div(self.y.count, STRETCH)

    def count(self):
        """How many pairs pass."""
        run_tasks(self, ceil_div(self.x.count, BAND) * self.stretches, 1, None)
        return self.passed

    def search(self, Measure measure, Request request, double cost, int workers, progress):
        """Measures the pairs that pass."""
        self.x_codes, self.y_codes = codes_of(measure.x_source), codes_of(measure.y_source)
        self.triangle = request.triangle
        self.prepare(measure, request, cost, workers, False)
        self.start(ceil_div(self.x.count, BAND) * self.stretches, progress)

    cdef inline uint32_t limit(self, int64_t i, int64_t last_i, int64_t j, int64_t last_j) noexcept nogil:
        """The least count of differing bits that rules out any pair of the rows in these places."""
        cdef double bits = most(self.x_slope, &self.x, i, last_i) + most(self.y_slope, &self.y, j, last_j)
        if self.either:
            bits = max(bits, most(self.y_slope, &self.x, i, last_i) + most(self.x_slope, &self.y, j, last_j))
        return <uint32_t>max(bits + self.constant + 1, 0.0)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = task // self.stretches * BAND, i1 = min(i0 + BAND, self.x.count)
        cdef int64_t i, j, first, depth = self.x.depth, start = task % self.stretches * STRETCH
        cdef int64_t block = round_up(ceil_div(BLOCK_BYTES, 4 * depth), TILE_COLUMNS)
        cdef double smallest = (self.x.size[i0] * (1 - self.x_slope) - self.constant) / (1 + self.y_slope)
        cdef double too_large = INFINITY
        if self.x.size[i1 - 1] < self.least_size:
            return
        if self.either:
            smallest = 0
        elif self.y_slope < 1:
            too_large = (self.x.size[i1 - 1] * (1 + self.x_slope) + self.constant) / (1 - self.y_slope)
        cdef int64_t end = min(start + STRETCH, first_from(self.y, too_large))
        cdef Pending pairs
        start = max(start, i0 * self.triangle, first_from(self.y, max(smallest, self.least_size)))
        pairs.count = 0
        for j from start // TILE_COLUMNS * TILE_COLUMNS <= j < end by block:
            for i from i0 <= i < i1 by TILE_ROWS:
                first = max(j, i // TILE_COLUMNS * TILE_COLUMNS) if self.triangle else j
                if depth == 2 * SPREAD:
                    self.strip(worker, i, first, min(j + block, end), 2 * SPREAD, &pairs)
                else:
                    self.strip(worker, i, first, min(j + block, end), depth, &pairs)
            if j + block < end and self.stopped(worker):
                return
        self.flush(worker, &pairs)

    cdef inline void strip(
        self, int worker, int64_t i, int64_t first, int64_t end, int64_t depth, Pending* pairs
    ) noexcept nogil:
        cdef vu32 counts[TILE_VECTORS]
        cdef uint32_t stored[TILE_VECTORS * LANES32]
        cdef const uint32_t* x = packed_row(self.x.panels, depth, i)
        cdef const uint32_t* panels = self.y.panels
        cdef int64_t j, k, last_j, size = -1, last_i = min(i + TILE_ROWS, self.x.count) - 1
        cdef vu32 limit = splat32(0)
        for j from first <= j < end by TILE_COLUMNS:
            last_j = min(j + TILE_COLUMNS, end) - 1
            if self.y.size[last_j] != size:
                size, limit = self.y.size[last_j], splat32(self.limit(i, last_i, j, last_j))
            count_tile(x, panels + j * depth, depth, 1, counts)
            if any_below(counts, limit):
                for k in range(TILE_VECTORS):
                    store32(stored + k * LANES32, counts[k])
                self.collect(worker, i, j, end, stored, limit, pairs)

    cdef void collect(
        self, int worker, int64_t i0, int64_t j0, int64_t end, const uint32_t* counts, vu32 limit, Pending* pairs
    ) noexcept nogil:
        """Takes the pairs of a tile that pass."""
        cdef uint32_t hits[TILE_VECTORS]
        cdef uint32_t lanes
        cdef int64_t i, j, k, at, found = 0
        for k in range(TILE_VECTORS):
            lanes = lanes_less32(load32(counts + k * LANES32), limit)
            hits[found] = <uint32_t>(k * LANES32) << 16 | lanes
            found += lanes != 0
        for k in range(found):
            lanes = hits[k] & 0xFFFF
            while lanes:
                at = (hits[k] >> 16) + lowest_bit(lanes)
                lanes &= lanes - 1
                i, j = i0 + at // TILE_COLUMNS, j0 + at % TILE_COLUMNS
                if i >= self.x.count or j >= end or (self.triangle and i >= j):
                    continue
                if self.request is None:
                    self.passed += counts[at] < self.limit(i, i, j, j)
                else:
                    prefetch(row_of(&self.x_codes, self.x.row[i]))
                    prefetch(row_of(&self.y_codes, self.y.row[j]))
                    enqueue(self, worker, pairs, self.x.row[i], self.y.row[j], counts[at] < self.limit(i, i, j, j))
