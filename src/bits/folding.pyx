"""Rules out pairs of codes by their sizes and by short folded copies.

A code's size is its number of set bits. Folding cuts it into pieces and combines them by exclusive or. Two codes
differ in at least as many bits as their sizes do, and in at least as many as their folds do. A threshold allows codes
of sizes a and b to differ in at most slope * (a + b) + constant bits. So with the rows in order of size, each need
only meet a stretch of the others, and only the pairs whose folds are close enough are measured.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint32_t

from .tiles cimport (
    TILE_COLUMNS,
    TILE_ROWS,
    TILE_VECTORS,
    any_below,
    count_differing,
    count_tile,
    depth_of,
    pack_panel,
    packed_row,
    tile_cost,
)
from ..util.codes cimport Codes, codes_of, row_of
from ..engine.core cimport Measure, Request
from ..engine.threads cimport Scratch, scratch_of
from ..util.arrays cimport ceil_div, new_array, round_up
from ..simd.vector cimport LANES32, lanes_less32, load32, lowest_bit, splat32, store32, vu32
from ..util.arrays cimport prefetch
from ..simd.bits cimport SPREAD
from ..engine.threads cimport Work, run_tasks, threads_for

cnp.import_array()

cdef enum:
    FOLDING_ROWS = 1024  # in a task
    BAND = 256           # a task is a band of X against a stretch of Y,
    STRETCH = 1 << 15
    BLOCK_BYTES = 1 << 15  # taken in blocks that stay in the first cache
    PENDING = 128  # pairs that wait to be measured while their rows are fetched

MOST_BYTES = 0xFFFF // 8  # in a code, so that its size takes 16 bits
FEW_ROWS = LANES32  # fewer rows than this wait for memory, and take as long as this many


def pair_cost(int64_t words):
    """Nanoseconds to compare two folds of this many 32-bit words."""
    return tile_cost(words * SPREAD)


def row_bytes(int64_t words):
    """The memory that `Folds` takes for each row."""
    return 4 * words * SPREAD + 20


@cython.final
cdef class Folds(Work):
    """The rows in order of size, folded to `words` 32-bit words and packed in panels."""
    cdef readonly cnp.ndarray sizes
    cdef cnp.ndarray order
    cdef Codes codes  # valid only while folding
    cdef int64_t count, depth
    cdef uint16_t* size
    cdef const int64_t* row
    cdef Scratch memory, unfolded
    cdef uint32_t* panels

    def __cinit__(self, cnp.ndarray packed, int64_t words, int workers):
        self.codes = codes_of((packed, None))
        self.count, self.depth = self.codes.count, words * SPREAD
        cdef int64_t tasks = ceil_div(self.count, FOLDING_ROWS)
        workers = threads_for(self.count * (2 + self.codes.size / 16.0), workers)
        self.sizes = new_array(self.count, cnp.NPY_UINT16)
        self.size = <uint16_t*>cnp.PyArray_DATA(self.sizes)
        run_tasks(self, tasks, workers, None)

        self.order = self.sizes.argsort(kind="stable").astype("i8", copy=False)
        self.sizes = self.sizes.take(self.order)
        self.size, self.row = <uint16_t*>cnp.PyArray_DATA(self.sizes), <int64_t*>cnp.PyArray_DATA(self.order)
        self.codes.selection = self.row
        self.memory = Scratch.__new__(Scratch, 1, 4 * self.depth * round_up(self.count, TILE_COLUMNS))
        self.unfolded = Scratch.__new__(Scratch, workers, 4 * LANES32 * depth_of(self.codes.size, 1))
        self.panels = <uint32_t*>scratch_of(self.memory, 0)
        run_tasks(self, tasks, workers, None)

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

    cdef int64_t first_from(self, double size) noexcept nogil:
        """The place of the first row of at least this size."""
        cdef int64_t middle, low = 0, high = self.count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.size[middle] < size else (low, middle)
        return low


cdef struct Pending:
    int64_t count
    int64_t i[PENDING + TILE_ROWS * TILE_COLUMNS]
    int64_t j[PENDING + TILE_ROWS * TILE_COLUMNS]
    double distances[PENDING + TILE_ROWS * TILE_COLUMNS]


@cython.final
cdef class Sieve(Work):
    """Passes the pairs that sizes and folds leave possible. The constant is above 0, as a margin for rounding.
    In a triangle, x is y."""
    cdef Folds x, y
    cdef double slope, constant
    cdef Measure measure
    cdef Request request
    cdef Codes x_codes, y_codes
    cdef bint triangle
    cdef int64_t stretches, passed

    def __cinit__(self, Folds x, Folds y, double slope, double constant):
        self.x, self.y, self.slope, self.constant = x, y, slope, constant
        self.stretches = ceil_div(y.count, STRETCH)

    def count(self):
        """How many pairs pass."""
        run_tasks(self, ceil_div(self.x.count, BAND) * self.stretches, 1, None)
        return self.passed

    def search(self, Measure measure, Request request, double cost, int workers, progress):
        """Measures the pairs that pass, for the sink."""
        self.measure, self.request, self.triangle = measure, request, request.triangle
        self.x_codes, self.y_codes = codes_of(measure.x_source), codes_of(measure.y_source)
        workers = threads_for(cost, workers)
        measure.reserve(workers, False)
        request.reserve(workers)
        run_tasks(self, ceil_div(self.x.count, BAND) * self.stretches, workers, progress)

    cdef inline uint32_t limit(self, int64_t i, int64_t j) noexcept nogil:
        """The least count of differing bits that rules out the rows in these places, or any before them."""
        return <uint32_t>(self.slope * (self.x.size[i] + self.y.size[j]) + self.constant) + 1

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = task // self.stretches * BAND, i1 = min(i0 + BAND, self.x.count)
        cdef int64_t i, j, first, depth = self.x.depth, start = task % self.stretches * STRETCH
        cdef int64_t block = round_up(ceil_div(BLOCK_BYTES, 4 * depth), TILE_COLUMNS)
        cdef double smallest = (self.x.size[i0] * (1 - self.slope) - self.constant) / (1 + self.slope)
        cdef double too_large = (self.x.size[i1 - 1] * (1 + self.slope) + self.constant) / (1 - self.slope)
        cdef int64_t end = min(start + STRETCH, self.y.first_from(too_large))
        cdef Pending pairs
        start = max(start, i0 if self.triangle else self.y.first_from(smallest))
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
        cdef int64_t j, k, last_i = min(i + TILE_ROWS, self.x.count) - 1
        cdef vu32 limit
        for j from first <= j < end by TILE_COLUMNS:
            count_tile(x, panels + j * depth, depth, 1, counts)
            limit = splat32(self.limit(last_i, min(j + TILE_COLUMNS, end) - 1))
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
                if i < self.x.count and j < end and (i < j or not self.triangle):
                    pairs.i[pairs.count], pairs.j[pairs.count] = self.x.row[i], self.y.row[j]
                    pairs.count += counts[at] < self.limit(i, j)
        if pairs.count >= PENDING:
            self.flush(worker, pairs)

    cdef void flush(self, int worker, Pending* pairs) noexcept nogil:
        cdef int64_t k, count = pairs.count
        pairs.count = 0
        if self.request is None:
            self.passed += count
        elif count and not self.stopped(worker):
            for k in range(count):
                prefetch(row_of(&self.x_codes, pairs.i[k]))
                prefetch(row_of(&self.y_codes, pairs.j[k]))
            self.measure.listed(worker, pairs.i, pairs.j, count, pairs.distances)
            for k in range(count):
                self.request.offer(worker, pairs.i[k], pairs.j[k], pairs.distances[k])
            if self.request.sink.full:
                self.stop()
