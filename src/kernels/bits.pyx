"""Distances between rows of packed bits. The tile counts differing bits; every metric follows from that count
and the two rows' own counts."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .booleans cimport HAMMING, JACCARD, Formula, boolean_value, formula_named
from .deliver cimport deliver
from .engine cimport Measure, Sink, aligned, ceil_div, column_bounds, round_up, row_bound, scratch_of
from .simd cimport (
    LANES,
    LANES32,
    REGISTERS,
    TALLY_STEPS,
    VECTOR_BYTES,
    lanes_less32,
    load,
    load32,
    load_int32,
    min32,
    popcount,
    real,
    splat,
    splat32,
    store,
    store32,
    sum32,
    tally,
    tally_total,
    vec,
    vu32,
)

cnp.import_array()

cdef enum:
    TILE_ROWS = 4
    TILE_PANELS = REGISTERS // 8
    TILE_COLUMNS = TILE_PANELS * LANES32
    RUN = 1024  # columns at most in a block: a strip's counts stay in the first cache
    BLOCK_BYTES = 1 << 17
    FEW_ROWS = 4  # fewer than this do not repay packing


cdef inline uint32_t count_differing(const uint8_t* x, const uint8_t* y, int64_t size) noexcept nogil:
    """Over `size` bytes. With y = NULL, the bits set in x."""
    cdef int64_t at = 0
    cdef uint32_t count = 0
    cdef uint64_t a, b = 0
    cdef vu32 totals = splat32(0)
    if size >= 64:
        while at + VECTOR_BYTES <= size:
            totals += tally_total(tally(load32(x + at) ^ (splat32(0) if y == NULL else load32(y + at))))
            at += VECTOR_BYTES
        count = sum32(totals)
    while at + 8 <= size:
        memcpy(&a, x + at, 8)
        if y != NULL:
            memcpy(&b, y + at, 8)
        count += popcount(a ^ b)
        at += 8
    if at < size and size > 8:  # the last eight bytes, less those already counted
        memcpy(&a, x + size - 8, 8)
        if y != NULL:
            memcpy(&b, y + size - 8, 8)
        return count + popcount((a ^ b) >> 8 * (8 - (size - at)))
    while at < size:
        count += popcount(x[at] ^ (0 if y == NULL else y[at]))
        at += 1
    return count


cdef inline void count_run(
    const uint8_t* x, const uint8_t* rows, int64_t size, int64_t count, int32_t* out
) noexcept nogil:
    cdef int64_t k
    for k in range(count):
        out[k] = count_differing(rows + k * size, x, size)


cdef inline void count_rows(
    const uint8_t* x, const uint8_t* rows, int64_t size, int64_t count, int32_t* out
) noexcept nogil:
    # At the common short widths, a loop of known length is three times as fast.
    if size == 8:
        count_run(x, rows, 8, count, out)
    elif size == 16:
        count_run(x, rows, 16, count, out)
    elif size == 32:
        count_run(x, rows, 32, count, out)
    else:
        count_run(x, rows, size, count, out)


cdef inline void pack(
    const uint8_t* rows, int64_t size, int64_t count, int64_t height, int64_t padded, uint32_t* panels
) noexcept nogil:
    """Panels of `height` rows, word by word. The last row is repeated up to `padded`."""
    cdef int64_t k, word, words = ceil_div(size, 4)
    cdef const uint8_t* row
    cdef uint32_t* lane
    cdef uint32_t tail
    for k in range(padded):
        row = rows + min(k, count - 1) * size
        lane = panels + k // height * height * words + k % height
        for word in range(size // 4):
            memcpy(lane + word * height, row + 4 * word, 4)
        if size % 4:
            tail = 0
            for word in range(size - size % 4, size):
                tail = tail << 8 | row[word]
            lane[(words - 1) * height] = tail


cdef inline void tile(
    const uint32_t* x, const uint32_t* y, int64_t words, int32_t* counts, vu32* least
) noexcept nogil:
    """Counts into rows of `counts` that are RUN apart, and lowers each row's `least`."""
    cdef vu32 tallies[TILE_ROWS][TILE_PANELS]
    cdef vu32 count
    cdef int64_t word, first = 0
    cdef int r, p
    while True:
        for r in range(TILE_ROWS):
            for p in range(TILE_PANELS):
                tallies[r][p] = splat32(0)
        for word in range(first, min(first + TALLY_STEPS, words)):
            for r in range(TILE_ROWS):
                for p in range(TILE_PANELS):
                    tallies[r][p] += tally(
                        splat32(x[word * TILE_ROWS + r]) ^ load32(y + word * TILE_COLUMNS + p * LANES32)
                    )
        for r in range(TILE_ROWS):
            for p in range(TILE_PANELS):
                count = tally_total(tallies[r][p])
                if first > 0:
                    count += load32(counts + r * RUN + p * LANES32)
                store32(counts + r * RUN + p * LANES32, count)
                if first + TALLY_STEPS >= words:
                    least[r] = min32(least[r], count)
        first += TALLY_STEPS
        if first >= words:
            return


cdef struct Workspace:
    int32_t counts[TILE_ROWS * RUN + 16]
    double values[RUN + 8]
    double column_sizes[RUN + 8]
    int32_t column_counts[RUN + 16]


@cython.final
cdef class BitsMeasure(Measure):
    """X and Y are C-contiguous uint8 arrays of one width, with their unused bits clear."""
    cdef object arrays
    cdef const uint8_t* x
    cdef const uint8_t* y
    cdef int64_t size, words, nbits
    cdef Formula formula
    cdef bint similarity, share

    def __cinit__(self, cnp.ndarray X, cnp.ndarray Y, int64_t nbits, str name, bint similarity, bint share=False):
        """With `share`, hamming is divided by the number of bits."""
        self.arrays = X, Y
        self.x, self.y = <uint8_t*>cnp.PyArray_DATA(X), <uint8_t*>cnp.PyArray_DATA(Y)
        self.n, self.m, self.size = cnp.PyArray_DIM(X, 0), cnp.PyArray_DIM(Y, 0), cnp.PyArray_DIM(X, 1)
        self.words, self.nbits = ceil_div(self.size, 4), nbits
        self.formula, self.similarity, self.share = formula_named(name), similarity, share

        cdef int64_t row_bytes = 4 * max(self.words, 1)
        self.unit = TILE_COLUMNS
        self.block_columns = min(round_up(ceil_div(BLOCK_BYTES, row_bytes), TILE_COLUMNS), RUN)
        self.band_rows = min(round_up(ceil_div(2 * BLOCK_BYTES, row_bytes), TILE_COLUMNS), RUN)
        self.scan_bytes = aligned(sizeof(Workspace))
        if self.n >= FEW_ROWS:
            self.scan_bytes += self.band_bytes() + row_bytes * min(self.block_columns, round_up(self.m, self.unit))
            self.pair_cost = 0.1 + self.words * (0.25 if TALLY_STEPS > 31 else 0.7) / LANES32
        else:
            self.pair_cost = 0.5 + self.size / 20.0

    cdef inline size_t band_bytes(self) noexcept nogil:
        return aligned(4 * self.words * min(self.band_rows, round_up(self.n, TILE_ROWS)))

    cdef inline uint32_t* packed_band(self, int worker) noexcept nogil:
        return <uint32_t*>(scratch_of(self.scratch, worker) + aligned(sizeof(Workspace)))

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        if self.n >= FEW_ROWS:
            pack(
                self.x + i0 * self.size, self.size, i1 - i0, TILE_ROWS, round_up(i1 - i0, TILE_ROWS),
                self.packed_band(worker),
            )

    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef const uint8_t* rows = self.y + j0 * self.size
        cdef int64_t i, k, first, words = self.words, count = j1 - j0
        cdef int r
        if self.formula != HAMMING:
            count_rows(NULL, rows, self.size, count, space.column_counts)
            for k in range(count):
                space.column_sizes[k] = space.column_counts[k]
        if self.n < FEW_ROWS:
            for i in range(i0, i1):
                count_rows(self.x + i * self.size, rows, self.size, count, space.counts)
                self.finish(worker, sink, i, j0, 0, count, space.counts)
            return

        cdef uint32_t* band = self.packed_band(worker)
        cdef uint32_t* panels = band + self.band_bytes() // 4
        cdef vu32 least[TILE_ROWS]
        cdef double loosest = -1
        cdef const double* bounds = column_bounds(sink)
        pack(rows, self.size, count, TILE_COLUMNS, round_up(count, TILE_COLUMNS), panels)
        if bounds != NULL:
            for k in range(j0, j1):
                loosest = max(loosest, bounds[k])
        if sink.triangle:
            i1 = min(i1, j1)
        for i from i0 <= i < i1 by TILE_ROWS:
            first = max(i - j0, 0) // TILE_COLUMNS * TILE_COLUMNS if sink.triangle else 0
            for r in range(TILE_ROWS):
                least[r] = splat32(INT32_MAX)
            for k from first <= k < count by TILE_COLUMNS:
                tile(band + (i - i0) * words, panels + k * words, words, space.counts + k, least)
            for r in range(min(TILE_ROWS, i1 - i)):
                if sink.data != NULL or self.may_match(least[r], max(row_bound(sink, i + r), loosest)):
                    self.finish(worker, sink, i + r, j0, first, count, space.counts + r * RUN)

    cdef inline bint may_match(self, vu32 least, double bound) noexcept nogil:
        if self.formula != HAMMING or self.share or bound >= self.nbits:
            return True
        return lanes_less32(least, splat32(<uint32_t>(bound + 1))) != 0

    cdef void finish(
        self, int worker, Sink sink, int64_t i, int64_t j0, int64_t first, int64_t count, const int32_t* counts
    ) noexcept nogil:
        """Turns counts `first` .. `count` - 1 of row i into distances, and delivers them."""
        if self.formula == HAMMING and not self.share:
            deliver(sink, worker, i, j0 + first, counts + first, count - first)
            return
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef vec in_x = splat(count_differing(self.x + i * self.size, NULL, self.size))
        cdef int64_t k
        if self.formula == JACCARD:
            for k from first <= k < count by LANES:
                store(space.values + k, self.value(JACCARD, counts + k, in_x, load(space.column_sizes + k)))
        else:
            for k from first <= k < count by LANES:
                store(space.values + k, self.value(self.formula, counts + k, in_x, load(space.column_sizes + k)))
        deliver(sink, worker, i, j0 + first, <const real*>space.values + first, count - first)

    cdef inline vec value(self, Formula formula, const int32_t* counts, vec in_x, vec in_y) noexcept nogil:
        cdef vec differ = load_int32(counts), columns = splat(self.nbits)
        if formula == HAMMING:
            return differ / columns if self.share else differ
        return boolean_value(formula, self.similarity, (in_x + in_y - differ) * splat(0.5), in_x, in_y, columns)

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef int32_t counts[3][LANES]
        cdef double values[LANES]
        cdef const uint8_t* x
        cdef const uint8_t* y
        cdef int64_t k, lane, last
        for k from 0 <= k < count by LANES:
            last = min(LANES, count - k) - 1
            for lane in range(LANES):
                counts[0][lane] = counts[1][lane] = counts[2][lane] = 0
            for lane in range(last + 1):
                x, y = self.x + i[k + lane] * self.size, self.y + j[k + lane] * self.size
                counts[0][lane] = count_differing(x, y, self.size)
                if self.formula != HAMMING:
                    counts[1][lane] = count_differing(x, NULL, self.size)
                    counts[2][lane] = count_differing(y, NULL, self.size)
            store(values, self.value(self.formula, counts[0], load_int32(counts[1]), load_int32(counts[2])))
            for lane in range(last + 1):
                out[k + lane] = values[lane]
