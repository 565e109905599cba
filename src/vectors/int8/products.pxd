"""Exact dot products of rows of bytes.

A row is `words` words. X is stored row by row, as quads. Y is stored in panels of LANES32 rows, a vector for each
word. Strips read whole tiles, so both need room up to a multiple of UNIT rows; what lies there does not matter.
"""

from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t

from ...simd.int8 cimport BYTE_BIAS, BYTE_PRODUCTS, quad, quad_of
from ...simd.vector cimport LANES32, REGISTERS
from ...util.arrays cimport aligned, prefetch, round_up
from ..source cimport Source, row_address

cdef enum:
    TILE_ROWS = 4 + 2 * (BYTE_PRODUCTS | REGISTERS // 32)
    TILE_PANELS = 2 + 2 * (BYTE_PRODUCTS & REGISTERS // 32)
    AMX_ROWS = 32
    UNIT = 64
    RUN = 512  # the most columns in a block
    PITCH = RUN + 16  # between the rows of a strip's totals, which so fall in different sets of the cache
    BAND = 960  # the most rows in a band
    BAND_BYTES = 1 << 19  # a band of X and a block of Y share the second cache
    BLOCK_BYTES = 1 << 18
    FETCHED_BYTES = 4096  # of a row; the CPU follows on by itself


# The products of up to `rows_in_strip` rows of X with `count` rows of Y, into rows that are PITCH apart.
cdef void strip_products(
    const quad* x, int64_t height, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil
cdef int64_t words_of(int64_t columns) noexcept nogil
cdef int64_t rows_in_strip(int64_t words) noexcept nogil
cdef int64_t rows_in_block(int64_t words) noexcept nogil
# About how many nanoseconds the product of two rows takes.
cpdef double product_cost(int64_t columns) noexcept
# Comes before the products of this many pairs, and before their sizes are asked for.
cdef int expect_products(double pairs, int64_t words) except -1


cdef inline size_t strip_bytes() noexcept nogil:
    return aligned((AMX_ROWS + TILE_ROWS) * PITCH * sizeof(int32_t))


cdef inline size_t band_bytes(int64_t rows, int64_t words) noexcept nogil:
    return aligned((rows + UNIT) * words * sizeof(quad))


cdef inline int64_t rows_in_band(int64_t words) noexcept nogil:
    return min(round_up(BAND_BYTES // (words * sizeof(quad)), 3 * AMX_ROWS), BAND)  # whole strips of any height


cdef inline void put_in_band(const uint32_t* values, int64_t words, quad* band, int64_t row) noexcept nogil:
    cdef int64_t k
    for k in range(words):
        band[row * words + k] = quad_of(values[k])


cdef inline void put_in_panel(const uint32_t* values, int64_t words, uint32_t* panels, int64_t row) noexcept nogil:
    cdef uint32_t* lane = panels + row // LANES32 * LANES32 * words + row % LANES32
    cdef int64_t k
    for k in range(words):
        lane[k * LANES32] = values[k] ^ (<uint32_t>BYTE_BIAS * 0x01010101u)


cdef inline int32_t byte_sums(const int8_t* values, int64_t count, int32_t* total) noexcept nogil:
    """Returns the sum of squares."""
    cdef int32_t plain = 0, squares = 0
    cdef int64_t k
    for k in range(count):
        plain += values[k]
        squares += values[k] * values[k]
    total[0] = plain
    return squares


cdef inline void fetch_row(const Source* source, int64_t index, int64_t columns) noexcept nogil:
    cdef const char* row = row_address(source, index)
    cdef int64_t k
    if source.column_step <= 8:
        for k from 0 <= k < min(columns * source.column_step, FETCHED_BYTES) by 64:
            prefetch(row + k)
