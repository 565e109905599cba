"""The products that products.pxd describes: by vector tiles, or by AMX."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t

from ...simd.int8 cimport *
from ...simd.vector cimport *
from ...util.arrays cimport ceil_div, round_up

import numpy as np

from ... import USABLE as _USABLE

cnp.import_array()

cdef enum Amx:
    OFF
    REFUSED  # from here on rows are padded for AMX, so that asking for it changes no layout
    UNASKED
    HARDWARE
    EMULATED

cdef enum:
    AMX_WORDS = 16
    WORTH_AMX = 1 << 26  # products of words. Permission enlarges the whole process's signal frames, for good

cdef bint amx_present = WITH_AMX and "amx" in _USABLE
cdef Amx amx = UNASKED if amx_present else OFF
AMX_BUILT = bool(WITH_AMX)
MOST_COLUMNS = 2**15  # for safety: a sum of products of any two bytes fits an int32
VECTOR_LANES = LANES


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


cdef inline void amx_strip(
    Emulator* emulator, const quad* x, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    """In tiles of 32 x 32. A register takes 16 words of 16 rows: of X row by row, and of Y as a panel."""
    cdef int64_t j, k
    amx_begin(emulator)
    for j from 0 <= j < count by 32:
        amx_zero(emulator, 0)
        amx_zero(emulator, 1)
        amx_zero(emulator, 2)
        amx_zero(emulator, 3)
        for k from 0 <= k < words by AMX_WORDS:
            amx_load(emulator, 4, x + k, 4 * words)
            amx_load(emulator, 6, y + j * words + 16 * k, 64)
            amx_add_products(emulator, 0, 4, 6)
            amx_load(emulator, 5, x + 16 * words + k, 4 * words)
            amx_add_products(emulator, 2, 5, 6)
            amx_load(emulator, 7, y + (j + 16) * words + 16 * k, 64)
            amx_add_products(emulator, 1, 4, 7)
            amx_add_products(emulator, 3, 5, 7)
        amx_store(emulator, 0, out + j, 4 * PITCH)
        amx_store(emulator, 1, out + j + 16, 4 * PITCH)
        amx_store(emulator, 2, out + 16 * PITCH + j, 4 * PITCH)
        amx_store(emulator, 3, out + 16 * PITCH + j + 16, 4 * PITCH)
    amx_end(emulator)


cdef void amx_products(
    Amx how, const quad* x, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    cdef Emulator emulator
    if how == HARDWARE:
        amx_strip(NULL, x, y, count, words, out)
    else:
        amx_strip(&emulator, x, y, count, words, out)


cdef bint amx_agrees(Amx how) except -1:
    """Whether a strip of scrambled bytes gets the totals that the vector tiles give it."""
    cdef int64_t words = 3 * AMX_WORDS, rows = AMX_ROWS + TILE_ROWS
    cdef cnp.ndarray values = np.arange((rows + UNIT) * words, dtype=np.uint32) ** 3 * np.uint32(2654435761)
    cdef cnp.ndarray totals = np.zeros((2, rows, PITCH), np.int32)
    cdef const uint32_t* y = <uint32_t*>cnp.PyArray_DATA(values)
    cdef const quad* x = <const quad*>(y + UNIT * words)
    vector_products(x, AMX_ROWS, y, UNIT, words, <int32_t*>cnp.PyArray_GETPTR1(totals, 0))
    amx_products(how, x, y, UNIT, words, <int32_t*>cnp.PyArray_GETPTR1(totals, 1))
    return np.array_equal(totals[0, :AMX_ROWS], totals[1, :AMX_ROWS])


def use_amx(bint emulated=False):
    """Turns AMX on if the CPU has it, the system allows it and it passes the check, or else off. Returns which.
    Tests may ask for an emulation while no search is running."""
    global amx
    cdef Amx how = EMULATED if emulated else HARDWARE
    cdef bint on = WITH_AMX and (emulated or (amx_present and amx_permitted())) and amx_agrees(how)
    amx = how if on else REFUSED if amx_present else OFF
    return on


cdef int expect_products(double pairs, int64_t words) except -1:
    """Other threads may be searching: every buffer has room for AMX's strips, so it can come on at any time."""
    if amx == UNASKED and words % AMX_WORDS == 0 and pairs * words >= WORTH_AMX:
        use_amx()
    return 0


cdef inline bint by_amx(int64_t words) noexcept nogil:
    return WITH_AMX and (amx == HARDWARE or amx == EMULATED) and words % AMX_WORDS == 0


cdef void strip_products(
    const quad* x, int64_t height, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    if by_amx(words) and height > TILE_ROWS:
        amx_products(amx, x, y, count, words, out)
    else:
        vector_products(x, height, y, count, words, out)


cdef int64_t words_of(int64_t columns) noexcept nogil:
    return round_up(ceil_div(columns, 4), AMX_WORDS if amx != OFF and columns > 32 else 1)


cdef int64_t rows_in_strip(int64_t words) noexcept nogil:
    return AMX_ROWS if by_amx(words) else TILE_ROWS


cdef int64_t rows_in_block(int64_t words) noexcept nogil:
    return min(round_up(BLOCK_BYTES // (4 * words), UNIT), RUN // (1 + by_amx(words)))  # totals fit the first cache


cpdef double product_cost(int64_t columns) noexcept:
    if amx > REFUSED and words_of(columns) % AMX_WORDS == 0:
        return 0.05 + columns * 0.0008
    return columns * (0.042 if BYTE_PRODUCTS else 0.11) / LANES32


def layout(int64_t columns):
    """All that panels take from the instruction set: the rows in one, the words in a row, and the bias of a byte."""
    return LANES32, words_of(columns), BYTE_BIAS
