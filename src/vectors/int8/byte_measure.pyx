"""Euclidean and cosine distances between rows of bytes, from integer products.

The sums are exact here and in doubles, so the distances are those of the general measure, bit for bit.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from ...engine.core cimport Measure, Request
from ...engine.deliver cimport deliver
from ...engine.threads cimport scratch_of
from ...simd.elementary cimport over_root
from ...simd.int8 cimport BYTE_BIAS, quad
from ...simd.vector cimport *
from ...util.arrays cimport aligned, round_up
from ..source cimport Source, row_address, source_of
from .products cimport (
    PITCH, RUN, UNIT, band_bytes, byte_sums, expect_products, fetch_row, product_cost, put_in_band, put_in_panel,
    rows_in_band, rows_in_block, rows_in_strip, strip_bytes, strip_products, words_of,
)

cnp.import_array()

cdef double NEARLY_PARALLEL = 1 - 1e-8  # for safety: the general measure takes care with cosines beyond it

cdef enum:
    BYTE_BAND = 384  # short, so that fresh pages of a matrix are filled while they are still in cache

cdef struct ByteRows:
    # The product of two rows is the total of their signed bytes plus a share from each.
    double shares[RUN + LANES]
    double norms[RUN + LANES]  # squared
    double inverse_lengths[RUN + LANES]

cdef struct Workspace:
    ByteRows x, y
    double distances[RUN + 2 * LANES]


@cython.final
cdef class ByteMeasure(Measure):
    """For rows of int8 or uint8. `general` measures the same, and takes the pairs that come one by one."""
    cdef Measure general
    cdef object kept
    cdef Source x, y
    cdef int64_t columns, words
    cdef bint angular, squared, similarity

    def __cinit__(self, x, x_selection, y, y_selection, Measure general, bint angular, bint squared, bint similarity):
        self.kept, self.general = (x, x_selection, y, y_selection), general
        self.x, self.y = source_of(x, x_selection), source_of(y, y_selection)
        self.n, self.m, self.columns, self.words = general.n, general.m, x.shape[1], words_of(x.shape[1])
        self.angular, self.squared, self.similarity = angular, squared, similarity
        expect_products(<double>self.n * self.m, self.words)
        self.unit, self.block_columns = UNIT, rows_in_block(self.words)
        self.band_rows = min(rows_in_band(self.words), BYTE_BAND, round_up(self.n, UNIT))
        self.band_rows = max(self.band_rows // UNIT, 1) * UNIT
        self.pair_cost = 3.0 / LANES + product_cost(self.columns)
        self.pair_cost += (10 + 0.1 * self.columns) / max(min(self.n, self.m, self.band_rows), 1)
        self.scan_bytes = (
            aligned(sizeof(Workspace)) + strip_bytes() + band_bytes(self.band_rows, self.words)
            + (self.block_columns + 1) * self.words * 4
        )

    cdef int reserve(self, int workers, bint scanning) except -1:
        self.general.reserve(workers, False)
        return Measure.reserve(self, workers, scanning)

    cdef inline int32_t* totals(self, int worker) noexcept nogil:
        return <int32_t*>(scratch_of(self.scratch, worker) + aligned(sizeof(Workspace)))

    cdef inline quad* packed_band(self, int worker) noexcept nogil:
        return <quad*>(<char*>self.totals(worker) + strip_bytes())

    cdef inline uint32_t* panels(self, int worker) noexcept nogil:
        return <uint32_t*>(<char*>self.packed_band(worker) + band_bytes(self.band_rows, self.words))

    cdef void pack(self, int worker, bint of_x, int64_t start, int64_t count) noexcept nogil:
        """Bytes are signed: a value is its byte plus an offset, which is 128 for uint8."""
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef ByteRows* rows = &space.x if of_x else &space.y
        cdef const Source* source = &self.x if of_x else &self.y
        cdef int64_t x_offset = 128 * (self.x.type == cnp.NPY_UINT8), y_offset = 128 * (self.y.type == cnp.NPY_UINT8)
        cdef int64_t r, k, offset = x_offset if of_x else y_offset, columns = self.columns, step = source.column_step
        cdef uint32_t* words = self.panels(worker) + self.block_columns * self.words
        cdef uint8_t* values = <uint8_t*>words
        cdef const char* row
        cdef int32_t total, squares
        memset(words, 0, 4 * self.words)
        for r in range(count):
            row = row_address(source, start + r)
            fetch_row(source, start + min(r + 4, count - 1), columns)
            if step == 1:
                for k in range(columns):
                    values[k] = row[k] ^ <uint8_t>offset
            else:
                for k in range(columns):
                    values[k] = row[k * step] ^ <uint8_t>offset
            squares = byte_sums(<int8_t*>values, columns, &total)
            rows.norms[r] = squares + offset * (2 * <int64_t>total + columns * offset)
            if of_x:
                rows.shares[r] = (y_offset - BYTE_BIAS) * total + columns * x_offset * y_offset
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

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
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
                    self.lengths(space, i + r - i0, skipped, count, totals + r * PITCH)
                deliver(request, worker, i + r, j0 + skipped, <const real*>space.distances + skipped, count - skipped)
            if self.angular and self.work is not None and self.work.stopped(worker):
                return

    cdef void lengths(
        self, Workspace* space, int64_t row, int64_t skipped, int64_t count, const int32_t* totals
    ) noexcept nogil:
        cdef vec square, own = splat(space.x.norms[row] - 2 * space.x.shares[row])
        cdef bint squared = self.squared
        cdef int64_t k
        for k from skipped <= k < count by LANES:
            square = fmadd(load_int32(totals + k) + load(space.y.shares + k), splat(-2), own + load(space.y.norms + k))
            store(space.distances + k, square if squared else vsqrt(square))

    cdef void cosines(
        self, int worker, int64_t i, int64_t row, int64_t j0, int64_t skipped, int64_t count, const int32_t* totals
    ) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef vec value, share = splat(space.x.shares[row]), norm = splat(space.x.norms[row])
        cdef vec inverse = splat(space.x.inverse_lengths[row])
        cdef bint similarity = self.similarity
        cdef int64_t k, j
        cdef unsigned parallel
        for k from skipped <= k < count by LANES:
            value = over_root(
                load_int32(totals + k) + share + load(space.y.shares + k), norm * load(space.y.norms + k),
                inverse * load(space.y.inverse_lengths + k),
            )
            store(space.distances + k, value if similarity else splat(1) - value)
            parallel = true_lanes(less(splat(NEARLY_PARALLEL), vabs(value)))
            while parallel and k + lowest_bit(parallel) < count:
                j, parallel = j0 + k + lowest_bit(parallel), parallel & (parallel - 1)
                self.general.listed(worker, &i, &j, 1, space.distances + (j - j0))

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        self.general.listed(worker, i, j, count, out)
