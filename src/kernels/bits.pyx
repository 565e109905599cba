"""Distances between rows of packed codes. The tile counts differing fields, which are single bits or whole integers.
Every metric on bits follows from that count and the two rows' own counts."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .booleans cimport HAMMING, JACCARD, Formula, boolean_value, formula_named
from .codes cimport Codes, codes_of, row_of, word_of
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
from .simd_bits cimport add_unequal, byte_total, merge_halves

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


cdef inline uint32_t count_unequal(const uint8_t* x, const uint8_t* y, int64_t size, int field) noexcept nogil:
    """The unequal integers of `field` bits in `size` bytes."""
    cdef int64_t at = 0
    cdef uint32_t count = 0
    cdef uint64_t differing, tops = UINT64_MAX // (UINT64_MAX >> (64 - field)) << (field - 1)
    cdef vu32 totals = splat32(0)
    while at + VECTOR_BYTES <= size:
        if field == 64:
            totals = add_unequal(totals, merge_halves(load32(x + at) ^ load32(y + at)), splat32(0), 32)
        else:
            totals += total_of(add_unequal(splat32(0), load32(x + at), load32(y + at), field), field)
        at += VECTOR_BYTES
    while at < size:
        differing = word_of(x, size, at // 8) ^ word_of(y, size, at // 8)
        count += popcount((((differing & ~tops) + ~tops) | differing) & tops)  # any lower bit carries into the top
        at += 8
    return count + sum32(totals)


cdef uint32_t count_fields(const uint8_t* x, const uint8_t* y, int64_t size, int field) noexcept nogil:
    if field == 8:
        return count_unequal(x, y, size, 8)
    if field == 16:
        return count_unequal(x, y, size, 16)
    return count_unequal(x, y, size, 32) if field == 32 else count_unequal(x, y, size, 64)


cdef inline void count_run(
    const uint8_t* x, const uint8_t* rows, int64_t size, int64_t count, int32_t* out
) noexcept nogil:
    cdef int64_t k
    for k in range(count):
        out[k] = count_differing(rows + k * size, x, size)


cdef void count_rows(const uint8_t* x, const Codes* y, int64_t j0, int64_t j1, int field, int32_t* out) noexcept nogil:
    """Compares x with rows of y where they lie."""
    cdef int64_t j, size = y.size
    if field > 1 or y.selection != NULL:
        for j in range(j0, j1):
            out[j - j0] = count_pair(x, row_of(y, j), size, field)
    elif size == 8:  # at the common short widths, a loop of known length is three times as fast
        count_run(x, row_of(y, j0), 8, j1 - j0, out)
    elif size == 16:
        count_run(x, row_of(y, j0), 16, j1 - j0, out)
    elif size == 32:
        count_run(x, row_of(y, j0), 32, j1 - j0, out)
    else:
        count_run(x, row_of(y, j0), size, j1 - j0, out)


cdef inline uint32_t count_pair(const uint8_t* x, const uint8_t* y, int64_t size, int field) noexcept nogil:
    return count_differing(y, x, size) if field == 1 else count_fields(x, y, size, field)


cdef inline void pack(const Codes* codes, int64_t first, int64_t end, int64_t height, uint32_t* panels) noexcept nogil:
    """Panels of `height` rows, word by word. The last row is repeated to fill its panel."""
    cdef int64_t k, word, size = codes.size, words = ceil_div(size, 4)
    cdef const uint8_t* row
    cdef uint32_t* lane
    for k in range(round_up(end - first, height)):
        row = row_of(codes, min(first + k, end - 1))
        lane = panels + k // height * height * words + k % height
        for word in range(size // 4):
            memcpy(lane + word * height, row + 4 * word, 4)
        if size % 4:
            lane[(words - 1) * height] = <uint32_t>(word_of(row, size, size // 8) >> 8 * (size & 4))


cdef inline vu32 total_of(vu32 tallies, int field) noexcept nogil:
    if field == 1:
        return tally_total(tallies)
    return byte_total(tallies) if field < 32 else tallies


cdef inline vu32 tallied(vu32 tallies, const uint32_t* x, const uint32_t* y, int field) noexcept nogil:
    """Adds one word of a row of the band against a panel, or two if a field takes two."""
    cdef vu32 a = splat32(x[0]), b = load32(y)
    if field == 1:
        return tallies + tally(a ^ b)
    if field == 64:
        return add_unequal(tallies, (a ^ b) | (splat32(x[TILE_ROWS]) ^ load32(y + TILE_COLUMNS)), splat32(0), 32)
    return add_unequal(tallies, a, b, field)


cdef inline void tile(
    const uint32_t* x, const uint32_t* y, int64_t words, int field, int32_t* counts, vu32* least
) noexcept nogil:
    """Counts into rows of `counts` that are RUN apart, and lowers each row's `least`."""
    cdef vu32 tallies[TILE_ROWS][TILE_PANELS]
    cdef vu32 count
    cdef int64_t word, end, first = 0, step = 1 + (field == 64)
    cdef int64_t steps = TALLY_STEPS if field == 1 else 255 if field < 32 else INT32_MAX  # before a tally overflows
    cdef int r, p
    while True:
        end = min(first + steps, words)
        for r in range(TILE_ROWS):
            for p in range(TILE_PANELS):
                tallies[r][p] = splat32(0)
        for word from first <= word < end by step:
            for r in range(TILE_ROWS):
                for p in range(TILE_PANELS):
                    tallies[r][p] = tallied(
                        tallies[r][p], x + word * TILE_ROWS + r, y + word * TILE_COLUMNS + p * LANES32, field
                    )
        for r in range(TILE_ROWS):
            for p in range(TILE_PANELS):
                count = total_of(tallies[r][p], field)
                if first > 0:
                    count += load32(counts + r * RUN + p * LANES32)
                store32(counts + r * RUN + p * LANES32, count)
                if end == words:
                    least[r] = min32(least[r], count)
        if end == words:
            return
        first = end


cdef inline void tiles(
    const uint32_t* x, const uint32_t* panels, int64_t words, int field, int64_t first, int64_t count,
    int32_t* counts, vu32* out,
) noexcept nogil:
    cdef vu32 least[TILE_ROWS]
    cdef int64_t k
    for k in range(TILE_ROWS):
        least[k] = splat32(INT32_MAX)
    for k from first <= k < count by TILE_COLUMNS:
        tile(x, panels + k * words, words, field, counts + k, least)
    for k in range(TILE_ROWS):
        out[k] = least[k]


cdef void strip(
    const uint32_t* x, const uint32_t* panels, int64_t words, int field, int64_t first, int64_t count,
    int32_t* counts, vu32* least,
) noexcept nogil:
    """TILE_ROWS rows of the band against columns `first` .. `count` - 1 of the block."""
    if field == 1 and words == 2:
        tiles(x, panels, 2, 1, first, count, counts, least)
    elif field == 1:
        tiles(x, panels, words, 1, first, count, counts, least)
    elif field == 8:
        tiles(x, panels, words, 8, first, count, counts, least)
    elif field == 16:
        tiles(x, panels, words, 16, first, count, counts, least)
    elif field == 32:
        tiles(x, panels, words, 32, first, count, counts, least)
    else:
        tiles(x, panels, words, 64, first, count, counts, least)


cdef struct Workspace:
    int32_t counts[TILE_ROWS * RUN + 16]
    double values[RUN + 8]
    double column_sizes[RUN + 8]
    int32_t column_counts[RUN + 16]


@cython.final
cdef class BitsMeasure(Measure):
    """X and Y are C-contiguous arrays of one width and type: of bytes with their unused bits clear, or with
    `integers`, of integers that hamming compares whole. There are `columns` bits or integers in a row."""
    cdef readonly tuple x_source, y_source
    cdef readonly int field  # bits in each
    cdef readonly double scale  # what hamming divides its count by
    cdef Codes x, y
    cdef int64_t size, words, columns
    cdef Formula formula
    cdef bint similarity, counts

    def __cinit__(
        self, cnp.ndarray X, cnp.ndarray Y, int64_t columns, str name, bint similarity, bint share=False,
        bint integers=False, x_selection=None, y_selection=None,
    ):
        """With `share`, hamming is divided by the number of columns."""
        self.x_source, self.y_source = (X, x_selection), (Y, y_selection)
        self.x, self.y = codes_of(self.x_source), codes_of(self.y_source)
        self.n, self.m, self.size = self.x.count, self.y.count, self.x.size
        self.words, self.columns = ceil_div(self.size, 4), columns
        self.field, self.scale = 8 * cnp.PyArray_ITEMSIZE(X) if integers else 1, columns if share else 1
        self.formula, self.similarity = formula_named(name), similarity
        self.counts = self.formula == HAMMING and not share

        cdef int64_t row_bytes = 4 * max(self.words, 1)
        self.unit = TILE_COLUMNS
        self.block_columns = min(round_up(ceil_div(BLOCK_BYTES, row_bytes), TILE_COLUMNS), RUN)
        self.band_rows = min(round_up(ceil_div(2 * BLOCK_BYTES, row_bytes), TILE_COLUMNS), RUN)
        self.scan_bytes = aligned(sizeof(Workspace))
        if self.n >= FEW_ROWS:
            self.scan_bytes += self.band_bytes() + row_bytes * min(self.block_columns, round_up(self.m, self.unit))
            self.pair_cost = 0.01 + self.words * (0.25 if TALLY_STEPS > 31 or integers else 0.7) / LANES32
        else:
            self.pair_cost = 0.5 + self.size / 20.0

    cdef inline size_t band_bytes(self) noexcept nogil:
        return aligned(4 * self.words * min(self.band_rows, round_up(self.n, TILE_ROWS)))

    cdef inline uint32_t* packed_band(self, int worker) noexcept nogil:
        return <uint32_t*>(scratch_of(self.scratch, worker) + aligned(sizeof(Workspace)))

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        if self.n >= FEW_ROWS:
            pack(&self.x, i0, i1, TILE_ROWS, self.packed_band(worker))

    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef int64_t i, k, first, words = self.words, count = j1 - j0
        cdef int r
        if self.formula != HAMMING:
            count_rows(NULL, &self.y, j0, j1, 1, space.column_counts)
            for k in range(count):
                space.column_sizes[k] = space.column_counts[k]
        if self.n < FEW_ROWS:
            for i in range(i0, i1):
                count_rows(row_of(&self.x, i), &self.y, j0, j1, self.field, space.counts)
                self.finish(worker, sink, i, j0, 0, count, space.counts)
            return

        cdef uint32_t* band = self.packed_band(worker)
        cdef uint32_t* panels = band + self.band_bytes() // 4
        cdef vu32 least[TILE_ROWS]
        cdef double loosest = -1
        cdef const double* bounds = column_bounds(sink)
        pack(&self.y, j0, j1, TILE_COLUMNS, panels)
        if bounds != NULL:
            for k in range(j0, j1):
                loosest = max(loosest, bounds[k])
        if sink.triangle:
            i1 = min(i1, j1)
        for i from i0 <= i < i1 by TILE_ROWS:
            first = max(i - j0, 0) // TILE_COLUMNS * TILE_COLUMNS if sink.triangle else 0
            strip(band + (i - i0) * words, panels, words, self.field, first, count, space.counts, least)
            for r in range(min(TILE_ROWS, i1 - i)):
                if sink.data != NULL or self.may_match(least[r], max(row_bound(sink, i + r), loosest)):
                    self.finish(worker, sink, i + r, j0, first, count, space.counts + r * RUN)

    cdef inline bint may_match(self, vu32 least, double bound) noexcept nogil:
        if self.formula != HAMMING or bound * self.scale >= self.columns:
            return True
        return lanes_less32(least, splat32(<uint32_t>(bound * self.scale + 1.001))) != 0

    cdef void finish(
        self, int worker, Sink sink, int64_t i, int64_t j0, int64_t first, int64_t count, const int32_t* counts
    ) noexcept nogil:
        """Turns counts `first` .. `count` - 1 of row i into distances, and delivers them."""
        if self.counts:
            deliver(sink, worker, i, j0 + first, counts + first, count - first)
            return
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef vec in_x = splat(0 if self.formula == HAMMING else count_differing(row_of(&self.x, i), NULL, self.size))
        cdef int64_t k
        if self.formula == JACCARD:
            for k from first <= k < count by LANES:
                store(space.values + k, self.value(JACCARD, counts + k, in_x, load(space.column_sizes + k)))
        else:
            for k from first <= k < count by LANES:
                store(space.values + k, self.value(self.formula, counts + k, in_x, load(space.column_sizes + k)))
        deliver(sink, worker, i, j0 + first, <const real*>space.values + first, count - first)

    cdef inline vec value(self, Formula formula, const int32_t* counts, vec in_x, vec in_y) noexcept nogil:
        cdef vec differ = load_int32(counts), columns = splat(self.columns)
        if formula == HAMMING:
            return differ if self.counts else (columns - differ if self.similarity else differ) / columns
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
                x, y = row_of(&self.x, i[k + lane]), row_of(&self.y, j[k + lane])
                counts[0][lane] = count_pair(x, y, self.size, self.field)
                if self.formula != HAMMING:
                    counts[1][lane] = count_differing(x, NULL, self.size)
                    counts[2][lane] = count_differing(y, NULL, self.size)
            store(values, self.value(self.formula, counts[0], load_int32(counts[1]), load_int32(counts[2])))
            for lane in range(last + 1):
                out[k + lane] = values[lane]
