# Euclidean and cosine distances between rows of bytes, from integer products.
#
# The sums are exact here and in doubles, so the distances are those of the general measure, bit for bit.

cdef enum:
    BYTE_BAND = 384  # short, so that fresh pages of a matrix are filled while they are still in cache

cdef struct ByteRows:
    # The product of two rows is the total of their codes plus a share from each.
    double shares[RUN + LANES]
    double norms[RUN + LANES]  # squared
    double inverse_lengths[RUN + LANES]

cdef struct ByteDesk:
    ByteRows x, y
    double distances[RUN + 2 * LANES]


@cython.final
cdef class ByteMeasure(Measure):
    """For `Vectors` of int8 or uint8. `general` measures the same, and takes the pairs that come one by one."""
    cdef Measure general
    cdef object kept
    cdef Source x, y
    cdef int64_t columns, words
    cdef bint angular, squared, similarity

    def __init__(self, x, y, Measure general, str name, bint similarity):
        self.kept, self.x, self.y, self.general = (x, y), source_of_rows(x), source_of_rows(y), general
        self.n, self.m, self.columns, self.words = general.n, general.m, x.columns, words_of(x.columns)
        self.angular, self.squared, self.similarity = name == "cosine", name == "sqeuclidean", similarity
        self.unit, self.block_columns = UNIT, rows_in_block(self.words)
        self.band_rows = min(rows_in_band(self.words), BYTE_BAND, round_up(self.n, UNIT))
        self.band_rows = max(self.band_rows // UNIT, 1) * UNIT
        self.pair_cost = 3.0 / LANES + product_cost(self.columns)
        self.pair_cost += (10 + 0.1 * self.columns) / max(min(self.n, self.m, self.band_rows), 1)
        self.scan_bytes = (
            aligned(sizeof(ByteDesk)) + strip_bytes() + band_bytes(self.band_rows, self.words)
            + (self.block_columns + 1) * self.words * 4
        )

    cdef int reserve(self, int workers, bint scanning) except -1:
        self.general.reserve(workers, False)
        return Measure.reserve(self, workers, scanning)

    cdef inline int32_t* totals(self, int worker) noexcept nogil:
        return <int32_t*>(scratch_of(self.scratch, worker) + aligned(sizeof(ByteDesk)))

    cdef inline quad* packed_band(self, int worker) noexcept nogil:
        return <quad*>(<char*>self.totals(worker) + strip_bytes())

    cdef inline uint32_t* panels(self, int worker) noexcept nogil:
        return <uint32_t*>(<char*>self.packed_band(worker) + band_bytes(self.band_rows, self.words))

    cdef void pack(self, int worker, bint of_x, int64_t start, int64_t count) noexcept nogil:
        """Codes are signed: a value is its code plus an offset, which is 128 for uint8."""
        cdef ByteDesk* desk = <ByteDesk*>scratch_of(self.scratch, worker)
        cdef ByteRows* rows = &desk.x if of_x else &desk.y
        cdef const Source* source = &self.x if of_x else &self.y
        cdef int64_t x_offset = 128 * (self.x.type == cnp.NPY_UINT8), y_offset = 128 * (self.y.type == cnp.NPY_UINT8)
        cdef int64_t r, k, offset = x_offset if of_x else y_offset, columns = self.columns, step = source.column_step
        cdef uint32_t* words = self.panels(worker) + self.block_columns * self.words
        cdef uint8_t* codes = <uint8_t*>words
        cdef const char* row
        cdef int32_t total, squares
        memset(words, 0, 4 * self.words)
        for r in range(count):
            row = row_address(source, start + r)
            fetch_row(source, start + min(r + 4, count - 1), columns)
            if step == 1:
                for k in range(columns):
                    codes[k] = row[k] ^ <uint8_t>offset
            else:
                for k in range(columns):
                    codes[k] = row[k * step] ^ <uint8_t>offset
            squares = code_sums(<int8_t*>codes, columns, &total)
            rows.norms[r] = squares + offset * (2 * <int64_t>total + columns * offset)
            if of_x:
                rows.shares[r] = (y_offset - CODE_BIAS) * total + columns * x_offset * y_offset
                put_in_band(words, self.words, self.packed_band(worker), r)
            else:
                rows.shares[r] = x_offset * total
                put_in_panel(words, self.words, self.panels(worker), r)
        store(rows.shares + count, splat(0))
        store(rows.norms + count, splat(1))
        for r from 0 <= r < (count if self.angular else 0) by LANES:
            store(rows.inverse_lengths + r, splat(1) / vsqrt(load(rows.norms + r)))

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        self.pack(worker, True, i0, i1 - i0)

    cdef void block(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef ByteDesk* desk = <ByteDesk*>scratch_of(self.scratch, worker)
        cdef int32_t* totals = self.totals(worker)
        cdef int64_t i, r, height, skipped, count = j1 - j0, strip = rows_in_strip(self.words)
        if request.triangle:
            i1 = min(i1, j1 - 1)
        self.pack(worker, False, j0, count)
        for i from i0 <= i < i1 by strip:
            height, skipped = min(strip, i1 - i), max(i - j0, 0) // UNIT * UNIT if request.triangle else 0
            strip_products(
                self.packed_band(worker) + (i - i0) * self.words, height, self.panels(worker) + skipped * self.words,
                count - skipped, self.words, totals + skipped,
            )
            for r in range(height):
                if self.angular:
                    self.cosines(worker, i + r, i + r - i0, j0, skipped, count, totals + r * PITCH)
                else:
                    self.lengths(desk, i + r - i0, skipped, count, totals + r * PITCH)
                deliver(request, worker, i + r, j0 + skipped, <const real*>desk.distances + skipped, count - skipped)
            if self.angular and self.work is not None and self.work.stopped(worker):
                return

    cdef void lengths(
        self, ByteDesk* desk, int64_t row, int64_t skipped, int64_t count, const int32_t* totals
    ) noexcept nogil:
        cdef vec square, own = splat(desk.x.norms[row] - 2 * desk.x.shares[row])
        cdef bint squared = self.squared
        cdef int64_t k
        for k from skipped <= k < count by LANES:
            square = fmadd(load_int32(totals + k) + load(desk.y.shares + k), splat(-2), own + load(desk.y.norms + k))
            store(desk.distances + k, square if squared else vsqrt(square))

    cdef void cosines(
        self, int worker, int64_t i, int64_t row, int64_t j0, int64_t skipped, int64_t count, const int32_t* totals
    ) noexcept nogil:
        cdef ByteDesk* desk = <ByteDesk*>scratch_of(self.scratch, worker)
        cdef vec value, share = splat(desk.x.shares[row]), norm = splat(desk.x.norms[row])
        cdef vec inverse = splat(desk.x.inverse_lengths[row])
        cdef bint similarity = self.similarity
        cdef int64_t k, j
        cdef unsigned parallel
        for k from skipped <= k < count by LANES:
            value = over_root(
                load_int32(totals + k) + share + load(desk.y.shares + k), norm * load(desk.y.norms + k),
                inverse * load(desk.y.inverse_lengths + k),
            )
            store(desk.distances + k, value if similarity else splat(1) - value)
            parallel = true_lanes(less(splat(1 - 1e-8), vabs(value)))  # the general measure takes care with these
            while parallel and k + lowest_bit(parallel) < count:
                j, parallel = j0 + k + lowest_bit(parallel), parallel & (parallel - 1)
                self.general.listed(worker, &i, &j, 1, desk.distances + (j - j0))

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        self.general.listed(worker, i, j, count, out)
