"""The edit distances of one string to many: each lane holds the column of another pattern.

A run of Y is laid out in tiles of TILE_VECTORS vectors, whose lanes have 16, 32 or 64 bits to suit their strings.
Longer strings take several words of 64 bits. Each row of the table has the masks of all tiles side by side.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ..simd.vector cimport LANES32, VECTOR_BYTES, load32, splat32, store32, tally, tally_total, vu32
from ..util.arrays cimport ceil_div
from .bit_vectors cimport TABLE_ROWS, advance, high_row, low_row, middle_row
from .code_points cimport CodePoints, String, length_at, string_at

cdef enum:
    RUN = 1024  # columns at most in a block
    TILE_VECTORS = 4
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES
    SHORT_LANES = TILE_BYTES // 2
    MOST_TILES = RUN * 8 // TILE_BYTES + 4 + RUN // SHORT_LANES
    LONGEST_IN_LANE = 16384
    ROW_BYTES = TILE_BYTES * (LONGEST_IN_LANE // 64)  # of the table, at most
    TEXT_STEP = 32  # columns that one word crosses before the next follows, so that their edges stay in cache


cdef struct Tile:
    int32_t bits, words
    int32_t offset  # of its masks in a row of the table
    int32_t first, count  # its strings in `Layout.columns`, or in the run if it is `in_place`
    int32_t last  # its greatest column
    bint in_place


cdef struct Layout:
    Tile tiles[MOST_TILES]
    int32_t tile_count
    # Strings that are not in place, shortest first. Those from `in_lanes` on are measured pair by pair.
    uint32_t columns[RUN]
    int32_t column_count, in_lanes
    vu32* saved  # room for the rises and then the falls of one tile
    # Rows of the table are given out as they are needed. The first is clear, and stands for all the others.
    char* table
    int64_t stride, used
    int64_t rows[TABLE_ROWS + 1]  # offsets; the last row marks every place of every pattern


cdef inline int ascending(const void* a, const void* b) noexcept nogil:
    return ((<uint32_t*>a)[0] > (<uint32_t*>b)[0]) - ((<uint32_t*>a)[0] < (<uint32_t*>b)[0])


cdef inline int lane_bits(int64_t length) noexcept nogil:
    return 16 if length <= 16 else 32 if length <= 32 else 64


cdef inline int64_t plan_tiles(Layout* layout, CodePoints y, int64_t j0, int64_t count) noexcept nogil:
    """Returns the bytes that a row of the table needs."""
    cdef int64_t k, first, length, short = 0, size = 0
    cdef Tile* tile = layout.tiles
    for k in range(count):
        short += length_at(y, j0 + k) <= 16
    # If most are short, they keep their order and leave lanes empty for the others: their results need no sorting.
    cdef bint in_place = 2 * short >= count
    if in_place:
        for first from 0 <= first < count by SHORT_LANES:
            tile[0] = Tile(16, 1, size, first, min(SHORT_LANES, count - first), first + SHORT_LANES - 1, True)
            tile, size = tile + 1, size + TILE_BYTES
    layout.column_count = layout.in_lanes = 0
    for k in range(count):
        length = length_at(y, j0 + k)
        if length > 16 or not in_place:
            layout.columns[layout.column_count] = length * RUN + k
            layout.column_count += 1
            layout.in_lanes += length <= LONGEST_IN_LANE
    qsort(layout.columns, layout.column_count, sizeof(uint32_t), ascending)
    # From the longest down, so that the spare lanes of a tile go to shorter strings.
    first = layout.in_lanes
    while first:
        length = layout.columns[first - 1] // RUN
        tile[0] = Tile(lane_bits(length), max(ceil_div(length, 64), 1), size, 0, 0, 0, False)
        tile.count = min(8 * TILE_BYTES // tile.bits, first)
        first = tile.first = first - tile.count
        for k in range(first, first + tile.count):
            tile.last = max(tile.last, <int32_t>(layout.columns[k] % RUN))
        size += TILE_BYTES * tile.words
        tile += 1
    for k in range(layout.column_count):
        layout.columns[k] %= RUN
    layout.tile_count = tile - layout.tiles
    return size


cdef inline uint8_t* table_row(Layout* layout, int64_t row) noexcept nogil:
    if layout.rows[row] == 0:
        layout.rows[row] = layout.used = layout.used + layout.stride
        memset(layout.table + layout.used, 0, layout.stride)
    return <uint8_t*>layout.table + layout.rows[row]


cdef inline void fill_table(Layout* layout, CodePoints y, int64_t j0, int64_t row_bytes, bint wide) noexcept nogil:
    cdef int64_t k, lane, start, at
    cdef uint8_t bit
    cdef String pattern
    cdef Tile tile
    layout.stride, layout.used = row_bytes | 64 if row_bytes % 128 == 0 else row_bytes, 0  # spreads over the cache
    memset(layout.rows, 0, sizeof(layout.rows))
    memset(layout.table, 0, layout.stride)
    cdef uint8_t* places = table_row(layout, TABLE_ROWS)
    for tile in layout.tiles[:layout.tile_count]:
        for lane in range(tile.count):
            pattern = string_at(y, j0 + (tile.first + lane if tile.in_place else layout.columns[tile.first + lane]))
            if tile.in_place and pattern.length > 16:
                continue
            start = tile.offset + lane * (tile.bits // 8)
            if tile.bits == 16:  # the low halves of a vector's 32-bit words come first, as `count_tile` unpacks them
                start = tile.offset + lane // (2 * LANES32) * VECTOR_BYTES
                start += lane % LANES32 * 4 + lane // LANES32 % 2 * 2
            for k in range(pattern.length):
                at, bit = start + (k >> 6) * TILE_BYTES + (k >> 3 & 7), 1 << (k & 7)
                places[at] |= bit
                table_row(layout, low_row(pattern.points[k]))[at] |= bit
                if wide:
                    table_row(layout, middle_row(pattern.points[k]))[at] |= bit
                    table_row(layout, high_row(pattern.points[k]))[at] |= bit


cdef inline void cross(
    const Layout* layout, const char* masks, String text, vu32* rises, vu32* falls, vu32* edges, int bits, bint wide
) noexcept nogil:
    """Takes one word of a tile across the text."""
    cdef int64_t k, v
    cdef vu32 match
    cdef uint32_t point
    for k in range(text.length):
        point = text.points[k]
        for v in range(TILE_VECTORS):
            match = load32(masks + layout.rows[low_row(point)] + v * VECTOR_BYTES)
            if wide:
                match &= load32(masks + layout.rows[middle_row(point)] + v * VECTOR_BYTES)
                match &= load32(masks + layout.rows[high_row(point)] + v * VECTOR_BYTES)
            advance(match, rises + v, falls + v, edges if edges == NULL else edges + 2 * (k * TILE_VECTORS + v), bits)


cdef inline vu32 byte_rises(const Layout* layout, const char* masks, vu32 rises, vu32 falls) noexcept nogil:
    """For each byte, 8 more than how much the column rises in it."""
    cdef vu32 places = load32(masks + layout.rows[TABLE_ROWS])
    return tally(rises & places) + tally(~(falls & places))


cdef inline void count_tile(
    const Layout* layout, const char* masks, String text, int bits, bint wide, int32_t* out
) noexcept nogil:
    """A distance for each lane. That of a 64-bit lane comes as two numbers to add."""
    cdef vu32 rises[TILE_VECTORS]
    cdef vu32 falls[TILE_VECTORS]
    cdef vu32 counts
    cdef int64_t v
    for v in range(TILE_VECTORS):
        rises[v], falls[v] = ~splat32(0), splat32(0)
    cross(layout, masks, text, rises, falls, NULL, bits, wide)
    for v in range(TILE_VECTORS):
        counts = byte_rises(layout, masks + v * VECTOR_BYTES, rises[v], falls[v])
        if bits == 16:
            counts += counts >> 8
            store32(out + 2 * v * LANES32, (counts & splat32(255)) + splat32(text.length - 16))
            store32(out + (2 * v + 1) * LANES32, (counts >> 16 & splat32(255)) + splat32(text.length - 16))
        else:
            store32(out + v * LANES32, tally_total(counts) + splat32((text.length if bits == 32 else 0) - 32))


cdef inline void count_long_tile(
    const Layout* layout, const char* masks, String text, int64_t words, bint wide, int32_t* out
) noexcept nogil:
    cdef vu32* saved = layout.saved
    cdef vu32 edges[TEXT_STEP * TILE_VECTORS * 2]
    cdef vu32 rises[TILE_VECTORS]
    cdef vu32 falls[TILE_VECTORS]
    cdef vu32 counts
    cdef int64_t word, v, k
    cdef String part
    for word in range(words):
        for v in range(TILE_VECTORS):
            saved[word * TILE_VECTORS + v], saved[(words + word) * TILE_VECTORS + v] = ~splat32(0), splat32(0)
    for k from 0 <= k < text.length by TEXT_STEP:
        part = String(&text.points[k], min(TEXT_STEP, text.length - k))
        memset(edges, 0, part.length * 2 * TILE_BYTES)
        for word in range(words):
            for v in range(TILE_VECTORS):
                rises[v], falls[v] = saved[word * TILE_VECTORS + v], saved[(words + word) * TILE_VECTORS + v]
            cross(layout, masks + word * TILE_BYTES, part, rises, falls, edges, 64, wide)
            for v in range(TILE_VECTORS):
                saved[word * TILE_VECTORS + v], saved[(words + word) * TILE_VECTORS + v] = rises[v], falls[v]
    for v in range(TILE_VECTORS):
        counts = splat32(-32 * words)
        for word in range(words):
            rises[v], falls[v] = saved[word * TILE_VECTORS + v], saved[(words + word) * TILE_VECTORS + v]
            counts += tally_total(byte_rises(layout, masks + word * TILE_BYTES + v * VECTOR_BYTES, rises[v], falls[v]))
        store32(out + v * LANES32, counts)


cdef inline void count_tiles(
    const Layout* layout, String text, int64_t first_column, bint wide, int32_t* counts
) noexcept nogil:
    """The distances of the text to the strings that are in lanes, at least from `first_column` on."""
    cdef int32_t lanes[SHORT_LANES]
    cdef const Tile* tile
    cdef const char* masks
    cdef const uint32_t* columns
    cdef int64_t t, lane
    for t in range(layout.tile_count):
        tile = &layout.tiles[t]
        if tile.last < first_column:
            continue
        masks = layout.table + tile.offset
        columns = &layout.columns[tile.first]
        if tile.bits == 16:
            count_tile(layout, masks, text, 16, wide, counts + tile.first if tile.in_place else &lanes[0])
        elif tile.bits == 32:
            count_tile(layout, masks, text, 32, wide, lanes)
        elif tile.words == 1:
            count_tile(layout, masks, text, 64, wide, lanes)
        else:
            count_long_tile(layout, masks, text, tile.words, wide, lanes)
        if tile.bits == 64:
            for lane in range(tile.count):
                counts[columns[lane]] = text.length + lanes[2 * lane] + lanes[2 * lane + 1]
        elif not tile.in_place:
            for lane in range(tile.count):
                counts[columns[lane]] = lanes[lane]
