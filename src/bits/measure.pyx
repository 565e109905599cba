"""Distances between rows of packed codes. The tile counts differing fields, which are single bits or whole integers.
Every metric on bits follows from that count and the two rows' own counts."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ..engine.booleans cimport HAMMING, JACCARD, TANIMOTO, TVERSKY, Formula, Weights, boolean_value, formula_named
from ..engine.booleans cimport in_parts, tversky
from ..engine.core cimport Measure, Request, row_bound, settled
from ..engine.deliver cimport deliver, matrix_position
from ..engine.threads cimport scratch_of
from ..simd.bits cimport SPREAD, add_unequal, max32, merge_halves
from ..simd.vector cimport *
from ..util.arrays cimport aligned, ceil_div, prefetch, round_up
from ..util.codes cimport Codes, codes_of, row_of, word_of
from .tiles cimport TILE_COLUMNS, TILE_PANELS, TILE_ROWS, TILE_VECTORS, any_below, count_differing, count_tile, depth_of
from .tiles cimport pack_panel, packed_row, tile_cost, total_of

cnp.import_array()

cdef enum:
    BLOCK = 4096  # columns at most in a block
    RUN = 512     # and in a strip, whose counts then stay in the first cache
    STRIDE = BLOCK + 80  # between rows of counts; no power of two, so that they fall in different sets of the cache
    BAND = 1024
    BLOCK_BYTES = 3 << 17
    FEW_ROWS = 4  # fewer than this do not repay packing
    SHORT_BYTES = 64  # up to here, storing the counts would take a fair share of a search
    MOST_GROUPS = 1024
    POINT = 15  # binary places in a fixed-point number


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


cdef void pack(const Codes* codes, int64_t first, int64_t end, int64_t unit, int field, uint32_t* out) noexcept nogil:
    """Panels for a multiple of `unit` rows."""
    cdef int64_t k, depth = depth_of(codes.size, field)
    for k from 0 <= k < round_up(end - first, unit) by LANES32:
        pack_panel(codes, first + k, end, field, out + k * depth)


cdef struct Strip:
    const uint32_t* x       # TILE_ROWS rows of the band
    const uint32_t* panels  # of the block
    int64_t first, end      # columns of the block
    int32_t* counts
    const char* destinations[TILE_ROWS]  # where a matrix takes each row's first column
    int item_size                        # in that matrix, or 0 if there is none to fetch ahead
    vu32 least[TILE_ROWS]


cdef inline void tiles(Strip* strip, int64_t depth, int field) noexcept nogil:
    cdef vu32 counts[TILE_VECTORS]
    cdef vu32 least[TILE_ROWS]
    cdef int32_t* out = strip.counts
    cdef int64_t k, at
    cdef int r, p
    for r in range(TILE_ROWS):
        least[r] = splat32(INT32_MAX)
    for k from strip.first <= k < strip.end by TILE_COLUMNS:
        for at from 0 <= at < TILE_COLUMNS * strip.item_size by 64:
            for r in range(TILE_ROWS):
                prefetch(strip.destinations[r] + (k - strip.first) * strip.item_size + at)
        count_tile(strip.x, strip.panels + k * depth, depth, field, counts)
        for r in range(TILE_ROWS):
            for p in range(TILE_PANELS):
                store32(out + r * STRIDE + k - strip.first + p * LANES32, counts[r * TILE_PANELS + p])
                least[r] = min32(least[r], counts[r * TILE_PANELS + p])
    for r in range(TILE_ROWS):
        strip.least[r] = least[r]


cdef void count_strip(Strip* strip, int64_t depth, int field) noexcept nogil:
    """Fills rows of `counts`, from their start, and each row's `least`."""
    if field == 1 and depth == 2 * SPREAD:
        tiles(strip, 2 * SPREAD, 1)
    elif field == 1:
        tiles(strip, depth, 1)
    elif field == 8:
        tiles(strip, depth, 8)
    elif field == 16:
        tiles(strip, depth, 16)
    elif field == 32:
        tiles(strip, depth, 32)
    else:
        tiles(strip, depth, 64)


cdef inline int64_t tiles_to_hit(const Strip* strip, int64_t end, int64_t depth, uint32_t limit) noexcept nogil:
    cdef vu32 counts[TILE_VECTORS]
    cdef int64_t k
    for k from strip.end <= k < end by TILE_COLUMNS:
        count_tile(strip.x, strip.panels + k * depth, depth, 1, counts)
        if any_below(counts, splat32(limit)):
            return k
    return end


cdef int64_t next_hit(const Strip* strip, int64_t end, int64_t depth, uint32_t limit) noexcept nogil:
    """The first tile after the strip with a count of bits below the limit, or `end`. It stores no counts."""
    if depth == 2 * SPREAD:
        return tiles_to_hit(strip, end, 2 * SPREAD, limit)
    return tiles_to_hit(strip, end, depth, limit)


cdef uint32_t first_limit(const int32_t* counts, int64_t count, int64_t wanted, uint32_t most) noexcept nogil:
    """As `first_bound` in deliver.pxd: at least `wanted` counts are below the result. The result is at most `most`."""
    cdef uint32_t minima[MOST_GROUPS]
    cdef int64_t g, k, rank, groups = round_up(3 * wanted, LANES32)
    cdef uint32_t middle, low = 0
    cdef vu32 least
    if groups > MOST_GROUPS or count < groups:
        return most
    for g from 0 <= g < groups by LANES32:
        least = splat32(INT32_MAX)
        for k from g <= k <= count - LANES32 by groups:
            least = min32(least, load32(counts + k))
        store32(minima + g, least)
    while most - low > 1:
        middle, rank = (low + most) // 2, 0
        for g from 0 <= g < groups by LANES32:
            rank += popcount(lanes_less32(load32(minima + g), splat32(middle)))
        low, most = (low, middle) if rank >= wanted else (middle, most)
    return most


cdef inline int item_size(Request request) noexcept nogil:
    if request.matrix.type == cnp.NPY_INT8 or request.matrix.type == cnp.NPY_INT16:
        return 1 if request.matrix.type == cnp.NPY_INT8 else 2
    return 4 if request.matrix.type == cnp.NPY_INT32 or request.matrix.type == cnp.NPY_FLOAT32 else 8


cdef struct Workspace:
    int32_t counts[TILE_ROWS * STRIDE]
    double values[BLOCK + 8]
    double column_sizes[BLOCK + 8]
    uint32_t column_counts[BLOCK + 16]  # the same, as integers
    uint32_t column_limits[BLOCK + 16]
    uint32_t hits[BLOCK + 16]


@cython.final
cdef class BitsMeasure(Measure):
    """X and Y are C-contiguous arrays of one width and type: of bytes with their unused bits clear, or with
    `integers`, of integers that hamming compares whole. There are `columns` bits or integers in a row."""
    cdef readonly tuple x_source, y_source
    cdef readonly int64_t size  # bytes in a row
    cdef readonly int field  # bits in each of its fields
    cdef readonly double scale  # what hamming divides its count by
    cdef Codes x, y
    cdef int64_t depth, columns
    cdef Formula formula
    cdef Weights weights
    cdef bint similarity, counts
    cdef bint by_union  # the formula is Jaccard's, or Tanimoto's, which differs only for two empty rows

    def __cinit__(
        self, cnp.ndarray X, cnp.ndarray Y, int64_t columns, str name, bint similarity, bint share=False,
        bint integers=False, x_selection=None, y_selection=None, tuple weights=(1, 1),
    ):
        """With `share`, hamming is divided by the number of columns. The weights are Tversky's."""
        self.x_source, self.y_source = (X, x_selection), (Y, y_selection)
        self.x, self.y = codes_of(self.x_source), codes_of(self.y_source)
        self.n, self.m, self.size, self.columns = self.x.count, self.y.count, self.x.size, columns
        self.field, self.scale = 8 * cnp.PyArray_ITEMSIZE(X) if integers else 1, columns if share else 1
        self.depth = depth_of(self.size, self.field)
        self.formula, self.similarity = formula_named(name), similarity
        self.weights = Weights(in_parts(weights[0]), in_parts(weights[1]))
        self.counts = self.formula == HAMMING and not share
        self.by_union = self.formula == JACCARD or self.formula == TANIMOTO

        cdef int64_t row_bytes = 4 * max(self.depth, 1)
        self.unit = TILE_COLUMNS
        self.block_columns = min(round_up(ceil_div(BLOCK_BYTES, row_bytes), TILE_COLUMNS), BLOCK)
        self.band_rows = min(round_up(ceil_div(BLOCK_BYTES // 2, row_bytes), TILE_COLUMNS), BAND)
        if self.m <= BLOCK:
            self.band_rows = min(self.band_rows, 256)  # fills a matrix's fresh pages while they are in cache
        self.scan_bytes = aligned(sizeof(Workspace))
        if self.n >= FEW_ROWS:
            self.scan_bytes += self.band_bytes() + row_bytes * min(self.block_columns, round_up(self.m, self.unit))
            self.pair_cost = tile_cost(self.depth) + self.size / 40.0 / self.n
        else:
            self.pair_cost = 0.1 + self.size / 20.0
        if self.formula != HAMMING:
            self.pair_cost += (0.4 if self.by_union else 1.5) / LANES

    @property
    def empty_distance(self):
        """Of two rows with no bit set."""
        cdef int32_t counts[LANES32]
        store32(counts, splat32(0))
        return lane_of(self.value(self.formula, counts, splat(0), splat(0)), 0)

    cdef inline size_t band_bytes(self) noexcept nogil:
        return aligned(4 * self.depth * min(self.band_rows, round_up(self.n, LANES32)))

    cdef inline Workspace* workspace(self, int worker) noexcept nogil:
        return <Workspace*>scratch_of(self.scratch, worker)

    cdef inline uint32_t* packed_band(self, int worker) noexcept nogil:
        return <uint32_t*>(scratch_of(self.scratch, worker) + aligned(sizeof(Workspace)))

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        if self.n >= FEW_ROWS:
            pack(&self.x, i0, i1, LANES32, self.field, self.packed_band(worker))

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Workspace* space = self.workspace(worker)
        cdef const double* bounds = request.column_bounds
        cdef int64_t i, k
        if self.formula != HAMMING:
            count_rows(NULL, &self.y, j0, j1, 1, <int32_t*>space.column_counts)
            for k in range(j1 - j0):
                space.column_sizes[k] = <int32_t>space.column_counts[k]
        if bounds != NULL:
            for k in range(j1 - j0):
                space.column_limits[k] = self.limit(bounds[j0 + k])
        if self.n >= FEW_ROWS:
            self.strips(worker, request, i0, min(i1, j1) if request.triangle else i1, j0, j1)
            return
        for i in range(i0, i1):
            count_rows(row_of(&self.x, i), &self.y, j0, j1, self.field, space.counts)
            self.finish(worker, request, i, j0, 0, j1 - j0, space.counts)

    cdef void strips(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Strip strip
        cdef uint32_t* band = self.packed_band(worker)
        cdef int64_t i
        strip.panels, strip.counts = band + self.band_bytes() // 4, self.workspace(worker).counts
        strip.item_size = item_size(request) if request.matrix.data != NULL and request.matrix.column_step == 1 else 0
        pack(&self.y, j0, j1, TILE_COLUMNS, self.field, <uint32_t*>strip.panels)
        for i from i0 <= i < i1 by TILE_ROWS:
            if i == i0 + TILE_ROWS and settled(request, i, i1, j0, j1):  # among rows all alike, one strip settles it
                return
            strip.x = packed_row(band, self.depth, i - i0)
            strip.end = max(i - j0, 0) // TILE_COLUMNS * TILE_COLUMNS if request.triangle else 0
            self.cross_block(worker, request, &strip, i, min(TILE_ROWS, i1 - i), j0, j1 - j0)

    cdef inline void cross_block(
        self, int worker, Request request, Strip* strip, int64_t i, int64_t rows, int64_t j0, int64_t count
    ) noexcept nogil:
        """Takes a few rows through the rest of the block."""
        cdef const char* matrix = request.matrix.data
        cdef bint by_rows_alone = matrix == NULL and self.formula == HAMMING and request.column_bounds == NULL
        cdef bint skipping = by_rows_alone and self.field == 1 and self.size <= SHORT_BYTES
        cdef int64_t r, run = 2 * TILE_COLUMNS if skipping else RUN
        cdef uint32_t limits[TILE_ROWS]
        cdef uint32_t limit
        if request.k and row_bound(request, i) == INFINITY:
            run = BLOCK  # a top-k draws its first bound from as many columns as it can
        while strip.end < count:
            limit = 0
            for r in range(rows if by_rows_alone else 0):
                limits[r] = self.limit(row_bound(request, i + r))
                limit = max(limit, limits[r])
            if skipping:
                strip.end = next_hit(strip, count, self.depth, limit)
                if strip.end == count:
                    return
            strip.first, strip.end = strip.end, min(strip.end + run, count)
            for r in range(TILE_ROWS if strip.item_size else 0):
                strip.destinations[r] = matrix + matrix_position(request, i + r, j0 + strip.first) * strip.item_size
            count_strip(strip, self.depth, self.field)
            for r in range(rows):
                if not by_rows_alone or lanes_less32(strip.least[r], splat32(limits[r])):
                    self.finish(worker, request, i + r, j0, strip.first, strip.end, strip.counts + r * STRIDE)

    cdef inline uint32_t limit(self, double bound) noexcept nogil:
        """For hamming, the least count that is surely beyond the bound. Jaccard allows a count of at most
        bound / (2 - bound) times the sum of the two sizes, and the limit is that factor in fixed point."""
        if self.formula != HAMMING:
            bound = min(max(bound, 0.0), 1.0)
            return <uint32_t>((1 << POINT) * bound / (2 - bound) + 1.001)
        return <uint32_t>(min(max(bound * self.scale, -1.0), <double>self.columns) + 1.001)

    cdef void finish(
        self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t end, const int32_t* counts
    ) noexcept nogil:
        """Turns the counts of row i, for columns `first` .. `end` - 1 of the block, into distances for the sink."""
        cdef int64_t k, count = end - first
        if self.formula == HAMMING and request.matrix.data == NULL:
            self.search(HAMMING, worker, request, i, j0, first, count, counts)
            return
        if self.by_union and request.matrix.data == NULL and row_bound(request, i) < 1 and self.columns <= 1 << POINT:
            self.search(JACCARD, worker, request, i, j0, first, count, counts)
            return
        if self.counts:
            deliver(request, worker, i, j0 + first, counts, count)
            return
        cdef double* values = self.workspace(worker).values
        cdef const double* sizes = self.workspace(worker).column_sizes + first
        cdef vec in_x = splat(0 if self.formula == HAMMING else count_differing(row_of(&self.x, i), NULL, self.size))
        if self.by_union:
            for k from 0 <= k < count by LANES:
                store(values + k, self.union_value(counts + k, in_x, load(sizes + k)))
        else:
            for k from 0 <= k < count by LANES:
                store(values + k, self.value(self.formula, counts + k, in_x, load(sizes + k)))
        deliver(request, worker, i, j0 + first, <const real*>values, count)

    cdef inline void search(
        self, Formula formula, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count,
        const int32_t* counts,
    ) noexcept nogil:
        """Rules pairs out by their counts. The vectors with hits are listed first, which takes no branch.
        JACCARD stands for both formulas `by_union`."""
        cdef Workspace* space = self.workspace(worker)
        cdef uint32_t* limits = space.column_limits + first
        cdef const double* sizes = space.column_sizes + first
        cdef const double* bounds = request.column_bounds
        cdef uint32_t lanes, limit = self.limit(row_bound(request, i))
        cdef uint32_t size = 0 if formula == HAMMING else count_differing(row_of(&self.x, i), NULL, self.size)
        cdef int64_t k, column, found = 0, j = j0 + first, skipped = max(i + 1 - j, 0) if request.triangle else 0
        cdef double distance
        cdef vu32 beyond
        if formula == JACCARD and self.formula == TANIMOTO and size == 0 and bounds == NULL:
            return  # it is at 1 from every row, though the empty ones would all pass
        if formula == HAMMING and request.k and row_bound(request, i) == request.bound:
            limit = first_limit(counts + skipped, count - skipped, request.k + request.skips_diagonal, limit)
        for k from skipped <= k < count by LANES32:
            beyond = splat32(limit) if bounds == NULL else max32(splat32(limit), load32(limits + k))
            if formula == JACCARD:
                beyond = (beyond * (splat32(size) + load32(space.column_counts + first + k)) >> POINT) + splat32(1)
            lanes = lanes_less32(load32(counts + k), beyond)
            space.hits[found] = <uint32_t>k << 16 | lanes
            found += lanes != 0
        for k in range(found):
            lanes = space.hits[k] & 0xFFFF
            while lanes:
                column = (space.hits[k] >> 16) + lowest_bit(lanes)
                lanes &= lanes - 1
                if column >= count:
                    break
                distance = counts[column]
                if formula == JACCARD:
                    distance = lane_of(self.union_value(counts + column, splat(size), splat(sizes[column])), 0)
                elif not self.counts:
                    distance /= self.scale
                request.offer(worker, i, j + column, distance)
                if bounds != NULL:
                    limits[column] = self.limit(bounds[j + column])

    cdef inline vec value(self, Formula formula, const int32_t* counts, vec in_x, vec in_y) noexcept nogil:
        cdef vec differ = load_int32(counts), columns = splat(self.columns)
        if formula == HAMMING:
            return differ if self.counts else (columns - differ if self.similarity else differ) / columns
        cdef vec both = (in_x + in_y - differ) * splat(0.5)
        if formula == TVERSKY:
            return tversky(self.weights, self.similarity, both, in_x, in_y)
        return boolean_value(formula, self.similarity, both, in_x, in_y, columns)

    cdef inline vec union_value(self, const int32_t* counts, vec in_x, vec in_y) noexcept nogil:
        if self.formula == JACCARD:
            return self.value(JACCARD, counts, in_x, in_y)
        return self.value(TANIMOTO, counts, in_x, in_y)

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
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
