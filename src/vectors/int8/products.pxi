# Exact dot products of rows of 8-bit codes.
#
# A row is `words` words. X is stored row by row, as quads. Y is stored in panels of LANES32 rows, a vector for each
# word. Strips read whole tiles, so both need room up to a multiple of UNIT rows; what lies there does not matter.

cdef enum:
    TILE_ROWS = 4 + 2 * (BYTE_PRODUCTS | REGISTERS // 32)
    TILE_PANELS = 2 + 2 * (BYTE_PRODUCTS & REGISTERS // 32)
    UNIT = 64
    RUN = 512              # the most columns in a block
    PITCH = RUN + 16       # between the rows of a strip's totals, which so fall in different sets of the cache
    BLOCK_BYTES = 1 << 18  # a block of Y and a band of X share the second cache
    BAND_BYTES = 1 << 19
    BAND = 960

MOST_COLUMNS = 2**15  # so that a sum of products of any two bytes fits an int32


cdef inline void tile(int rows, const quad* x, const uint32_t* y, int64_t words, int32_t* out) noexcept nogil:
    cdef vu32 totals[TILE_ROWS][TILE_PANELS]
    cdef int64_t k
    cdef int r, p
    for r in range(rows):
        for p in range(TILE_PANELS):
            totals[r][p] = splat32(0)
    k = 0
    while True:
        for r in range(rows):
            for p in range(TILE_PANELS):
                totals[r][p] = add_products(totals[r][p], load32(y + (p * words + k) * LANES32), x + r * words + k)
        k += 1
        if k == words:
            break
    for r in range(rows):
        for p in range(TILE_PANELS):
            store32(out + r * PITCH + p * LANES32, totals[r][p])


cdef void vector_products(
    const quad* x, int64_t height, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    cdef int64_t r, j, width = TILE_PANELS * LANES32
    for j from 0 <= j < count by width:
        r = 0
        while height - r > TILE_ROWS // 2:
            tile(TILE_ROWS, x + r * words, y + j * words, words, out + r * PITCH + j)
            r += TILE_ROWS
        while r < height:
            tile(1, x + r * words, y + j * words, words, out + r * PITCH + j)
            r += 1


cdef inline bint by_amx(int64_t words) noexcept nogil:
    return WITH_AMX and amx != OFF and words % AMX_WORDS == 0


cdef inline void strip_products(
    const quad* x, int64_t height, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    """The products of up to `rows_in_strip` rows of X with `count` rows of Y, into rows that are PITCH apart."""
    if by_amx(words) and height > TILE_ROWS:
        amx_products(amx, x, y, count, words, out)
    else:
        vector_products(x, height, y, count, words, out)


cdef inline int64_t words_of(int64_t columns) noexcept nogil:
    return round_up(ceil_div(columns, 4), AMX_WORDS if amx != OFF and columns > 32 else 1)


cdef inline int64_t rows_in_strip(int64_t words) noexcept nogil:
    return AMX_ROWS if by_amx(words) else TILE_ROWS


cdef inline size_t strip_bytes() noexcept nogil:
    return aligned((AMX_ROWS + TILE_ROWS) * PITCH * sizeof(int32_t))


cdef inline size_t band_bytes(int64_t rows, int64_t words) noexcept nogil:
    return aligned((rows + UNIT) * words * sizeof(quad))


cdef inline int64_t rows_in_band(int64_t words) noexcept nogil:
    return min(round_up(BAND_BYTES // (words * sizeof(quad)), 96), BAND)


cdef inline int64_t rows_in_block(int64_t words) noexcept nogil:
    return min(round_up(BLOCK_BYTES // (4 * words), UNIT), RUN // (1 + by_amx(words)))  # totals fit the first cache


cpdef double product_cost(int64_t columns) noexcept:
    """About how many nanoseconds the product of two rows takes."""
    if by_amx(words_of(columns)):
        return 0.05 + columns * 0.0008
    return columns * (0.042 if BYTE_PRODUCTS else 0.11) / LANES32


cdef void put_in_band(const uint32_t* codes, int64_t words, quad* band, int64_t row) noexcept nogil:
    cdef int64_t k
    for k in range(words):
        band[row * words + k] = quad_of(codes[k])


cdef void put_in_panel(const uint32_t* codes, int64_t words, uint32_t* panels, int64_t row) noexcept nogil:
    cdef uint32_t* lane = panels + row // LANES32 * LANES32 * words + row % LANES32
    cdef int64_t k
    for k in range(words):
        lane[k * LANES32] = codes[k] ^ (<uint32_t>CODE_BIAS * 0x01010101u)


cdef inline int32_t code_sums(const int8_t* codes, int64_t count, int32_t* total) noexcept nogil:
    """Returns the sum of squares."""
    cdef int32_t plain = 0, squares = 0
    cdef int64_t k
    for k in range(count):
        plain += codes[k]
        squares += codes[k] * codes[k]
    total[0] = plain
    return squares
