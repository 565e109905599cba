"""Counts the fields in which packed codes differ: for one pair, or for a tile. A field is a bit or a whole integer.

A panel holds LANES32 rows, a vector for each of their 32-bit words. The number of its vectors is its depth.
"""

from libc.stdint cimport INT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..simd.bits cimport SPREAD, SPREAD_STEPS, add_unequal, byte_total, tally_spread, transpose32
from ..simd.vector cimport *
from ..util.arrays cimport ceil_div
from ..util.codes cimport Codes, row_of, word_of

cdef enum:
    TILE_ROWS = 4
    TILE_PANELS = REGISTERS // 8
    TILE_VECTORS = TILE_ROWS * TILE_PANELS
    TILE_COLUMNS = TILE_PANELS * LANES32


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


cdef inline int64_t depth_of(int64_t size, int field) noexcept nogil:
    return ceil_div(size, 4) * (SPREAD if field == 1 else 1)


cdef inline double tile_cost(int64_t depth) noexcept nogil:
    """Nanoseconds for each pair."""
    return (0.15 + depth * (0.25 if SPREAD == 2 or SPREAD_STEPS > 31 else 0.7)) / LANES32


cdef inline void pack_panel(const Codes* codes, int64_t first, int64_t end, int field, uint32_t* panel) noexcept nogil:
    """Packs rows from `first` on. Row `end` - 1 is repeated to fill the panel."""
    cdef const uint8_t* rows[LANES32]
    cdef vu32 square[LANES32]
    cdef vu32 both
    cdef int64_t k, word, done = 0, size = codes.size, whole = size // 4
    for k in range(LANES32):
        rows[k] = row_of(codes, min(first + k, end - 1))
    while whole >= LANES32 and done < whole:
        done = min(done, whole - LANES32)  # the last square overlaps the one before
        for k in range(LANES32):
            square[k] = load32(rows[k] + 4 * done)
        transpose32(square)
        for k in range(LANES32):
            store32(panel + (done + k) * LANES32, square[k])
        done += LANES32
    for word in range(done, whole):
        for k in range(LANES32):
            memcpy(panel + word * LANES32 + k, rows[k] + 4 * word, 4)
    for k in range(LANES32 if size % 4 else 0):
        panel[whole * LANES32 + k] = <uint32_t>(word_of(rows[k], size, size // 8) >> 8 * (size & 4))
    if SPREAD == 2 and field == 1:
        for word in range(ceil_div(size, 4) - 1, -1, -1):
            both = load32(panel + word * LANES32)
            store32(panel + 2 * word * LANES32, both & splat32(0x0F0F0F0F))
            store32(panel + (2 * word + 1) * LANES32, both >> 4 & splat32(0x0F0F0F0F))


cdef inline const uint32_t* packed_row(const uint32_t* panels, int64_t depth, uint64_t row) noexcept nogil:
    """The row's first word. The others follow at steps of LANES32."""
    return panels + row // LANES32 * LANES32 * depth + row % LANES32


cdef inline vu32 total_of(vu32 tallies, int field) noexcept nogil:
    if field == 1:
        return tally_total(tallies)
    return byte_total(tallies) if field < 32 else tallies


cdef inline vu32 tallied(vu32 tallies, const uint32_t* x, const uint32_t* y, int field) noexcept nogil:
    """Adds one word of a row against a panel, or two if a field takes two."""
    cdef vu32 a = splat32(x[0]), b = load32(y)
    if field == 1:
        return tallies + tally_spread(a ^ b)
    if field == 64:
        return add_unequal(tallies, (a ^ b) | (splat32(x[LANES32]) ^ load32(y + LANES32)), splat32(0), 32)
    return add_unequal(tallies, a, b, field)


cdef inline void count_tile(
    const uint32_t* x, const uint32_t* y, int64_t depth, int field, vu32* counts
) noexcept nogil:
    """TILE_ROWS packed rows against TILE_PANELS panels. Row r and panel p give counts[r * TILE_PANELS + p]."""
    cdef vu32 tallies[TILE_VECTORS]
    cdef int64_t word, end, first = 0, step = 1 + (field == 64)
    cdef int64_t steps = SPREAD_STEPS if field == 1 else 255 if field < 32 else INT32_MAX  # before a tally overflows
    cdef int r, p
    for r in range(TILE_VECTORS):
        counts[r] = splat32(0)
    while True:
        end = min(first + steps, depth) if steps <= 255 else depth
        for r in range(TILE_VECTORS):
            tallies[r] = splat32(0)
        for word from first <= word < end by step:
            for r in range(TILE_ROWS):
                for p in range(TILE_PANELS):
                    tallies[r * TILE_PANELS + p] = tallied(
                        tallies[r * TILE_PANELS + p], x + word * LANES32 + r, y + (p * depth + word) * LANES32, field
                    )
        for r in range(TILE_VECTORS):
            counts[r] += total_of(tallies[r], field)
        if end == depth:
            return
        first = end


cdef inline bint any_below(const vu32* counts, vu32 limit) noexcept nogil:
    """Whether a tile has a count below the limit."""
    cdef vu32 least = counts[0]
    cdef int k
    for k in range(1, TILE_VECTORS):
        least = min32(least, counts[k])
    return lanes_less32(least, limit) != 0
