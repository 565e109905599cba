"""One string against many: each lane holds another pattern.

A run of Y is laid out in tiles of TILE_VECTORS vectors, whose lanes have 16, 32 or 64 bits to suit their strings.
Longer strings take several words of 64 bits. Each row of the table has the masks of all tiles side by side.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from ..simd.strings cimport count_lanes, splat_lanes
from ..simd.vector cimport LANES32, VECTOR_BYTES, load32, splat32, store32, vu32
from ..util.arrays cimport ceil_div
from .bit_vectors cimport FALLS, MOST_MASKS, RISES, TABLE_ROWS, advance, first_column, high_row, low_row, mask_count
from .bit_vectors cimport middle_row
from .code_points cimport CodePoints, String, is_missing, length_at, string_at
from .formulas cimport INDEL, JARO, Kind
from .jaro cimport LONGEST_JARO_TEXT, first_window, jaro_counts

cdef enum:
    RUN = 1024  # columns at most in a block
    TILE_VECTORS = 4
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES
    SHORT_LANES = TILE_BYTES // 2
    MOST_TILES = RUN * 8 // TILE_BYTES + 4 + RUN // SHORT_LANES
    LONGEST_IN_LANE = 16384
    ROW_BYTES = TILE_BYTES * (LONGEST_IN_LANE // 64)  # of the table, at most
    TEXT_STEP = 32  # columns that one word crosses before the next follows, so that their edges stay in cache

cdef enum:  # rows of the table beside those for code points
    PLACES = TABLE_ROWS  # marks every place of every pattern
    LENGTHS  # in the first word
    WINDOWS  # Jaro's first ones
    ALL_ROWS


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
    vu32* saved  # room for the columns of one tile
    vu32 jaro_matches[2 * TILE_VECTORS * LONGEST_JARO_TEXT]  # too large for the stack of some threads
    # Rows of the table are given out as they are needed. The first is clear, and stands for all the others.
    char* table
    int64_t stride, used
    int64_t rows[ALL_ROWS]  # offsets


cdef inline int ascending(const void* a, const void* b) noexcept nogil:
    return ((<uint32_t*>a)[0] > (<uint32_t*>b)[0]) - ((<uint32_t*>a)[0] < (<uint32_t*>b)[0])


cdef inline int lane_bits(int64_t length) noexcept nogil:
    return 16 if length <= 16 else 32 if length <= 32 else 64


cdef inline int64_t longest_in_lane(Kind kind) noexcept nogil:
    return 64 if kind == JARO else LONGEST_IN_LANE


cdef inline int64_t lane_length(String pattern) noexcept nogil:
    """A missing string fits no lane."""
    return LONGEST_IN_LANE + 1 if is_missing(pattern) else pattern.length


cdef inline int64_t plan_tiles(Layout* layout, Kind kind, CodePoints y, int64_t j0, int64_t count) noexcept nogil:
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
        length = lane_length(string_at(y, j0 + k))
        if length > 16 or not in_place:
            layout.columns[layout.column_count] = length * RUN + k
            layout.column_count += 1
            layout.in_lanes += length <= longest_in_lane(kind)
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


cdef inline void fill_table(Layout* layout, CodePoints y, int64_t j0, int64_t row_bytes) noexcept nogil:
    cdef int64_t k, lane, start, at
    cdef uint64_t window
    cdef uint8_t bit
    cdef String pattern
    cdef Tile tile
    layout.stride, layout.used = row_bytes | 64 if row_bytes % 128 == 0 else row_bytes, 0  # spreads over the cache
    memset(layout.rows, 0, sizeof(layout.rows))
    memset(layout.table, 0, layout.stride)
    cdef uint8_t* places = table_row(layout, PLACES)
    cdef uint8_t* lengths = table_row(layout, LENGTHS)
    cdef uint8_t* windows = table_row(layout, WINDOWS)
    for tile in layout.tiles[:layout.tile_count]:
        for lane in range(tile.count):
            pattern = string_at(y, j0 + (tile.first + lane if tile.in_place else layout.columns[tile.first + lane]))
            if tile.in_place and pattern.length > 16:
                continue
            start = tile.offset + lane * (tile.bits // 8)
            if tile.bits == 16:  # the low halves of a vector's 32-bit words come first, as `unpack` reads them
                start = tile.offset + lane // (2 * LANES32) * VECTOR_BYTES
                start += lane % LANES32 * 4 + lane // LANES32 % 2 * 2
            window = first_window(pattern.length)
            memcpy(lengths + start, &pattern.length, 2)
            memcpy(windows + start, &window, 2 if tile.bits < 64 else 4)
            for k in range(pattern.length):
                at, bit = start + (k >> 6) * TILE_BYTES + (k >> 3 & 7), 1 << (k & 7)
                places[at] |= bit
                table_row(layout, low_row(pattern.points[k]))[at] |= bit
                if pattern.points[k] > 255:
                    table_row(layout, middle_row(pattern.points[k]))[at] |= bit
                    table_row(layout, high_row(pattern.points[k]))[at] |= bit


cdef inline void look_up(const Layout* layout, const char* masks, uint32_t point, vu32* matches) noexcept nogil:
    """The places of one word of a tile that hold the code point."""
    cdef int64_t v
    if point < 256:
        for v in range(TILE_VECTORS):
            matches[v] = load32(masks + layout.rows[point] + v * VECTOR_BYTES)
    else:
        for v in range(TILE_VECTORS):
            matches[v] = load32(masks + layout.rows[low_row(point)] + v * VECTOR_BYTES)
            matches[v] &= load32(masks + layout.rows[middle_row(point)] + v * VECTOR_BYTES)
            matches[v] &= load32(masks + layout.rows[high_row(point)] + v * VECTOR_BYTES)


cdef inline void cross(
    Kind kind, const Layout* layout, const char* masks, String text, vu32* columns, vu32* edges, int bits
) noexcept nogil:
    """Takes one word of a tile across the text."""
    cdef vu32 matches[TILE_VECTORS]
    cdef vu32* edge
    cdef int64_t k, v
    for k in range(text.length):
        look_up(layout, masks, text.points[k], matches)
        for v in range(TILE_VECTORS):
            edge = edges if edges == NULL else edges + (k * TILE_VECTORS + v) * mask_count(kind)
            advance(kind, matches[v], columns + v * mask_count(kind), edge, bits)


cdef inline vu32 lane_rises(
    Kind kind, const Layout* layout, const char* masks, const vu32* column, int bits
) noexcept nogil:
    """64 more than how much the column rises in each lane."""
    cdef vu32 falls, places = load32(masks + layout.rows[PLACES]), bias = splat_lanes(64, bits)
    if kind == INDEL:  # it rises wherever it does not fall, also past the pattern
        falls = count_lanes(~column[RISES], bits)
        return bias + load32(masks + layout.rows[LENGTHS]) - falls - falls
    return bias + count_lanes(column[RISES] & places, bits) - count_lanes(column[FALLS] & places, bits)


cdef inline void unpack(const vu32* counts, int32_t added, int bits, int32_t* out) noexcept nogil:
    """A number for each lane. That of a 64-bit lane is followed by one that means nothing."""
    cdef int64_t v
    for v in range(TILE_VECTORS):
        if bits == 16:
            store32(out + 2 * v * LANES32, (counts[v] & splat32(0xffff)) + splat32(added))
            store32(out + (2 * v + 1) * LANES32, (counts[v] >> 16) + splat32(added))
        else:
            store32(out + v * LANES32, counts[v] + splat32(added))


cdef inline void count_jaro_tile(
    const Layout* layout, const char* masks, String text, int bits, int32_t* out
) noexcept nogil:
    cdef vu32* matches = <vu32*>layout.jaro_matches
    cdef vu32 counts[TILE_VECTORS]
    cdef int64_t k
    for k in range(text.length):
        look_up(layout, masks, text.points[k], matches + 2 * TILE_VECTORS * k)
    cdef const vu32* lengths = <const vu32*>(masks + layout.rows[LENGTHS])
    cdef const vu32* windows = <const vu32*>(masks + layout.rows[WINDOWS])
    jaro_counts[vu32](matches, text.length, TILE_VECTORS, lengths, windows, bits, counts)
    unpack(counts, 0, bits, out)


cdef inline void count_tile(
    Kind kind, const Layout* layout, const char* masks, String text, int bits, int32_t* out
) noexcept nogil:
    cdef vu32 columns[TILE_VECTORS * MOST_MASKS]
    cdef vu32 counts[TILE_VECTORS]
    cdef int64_t v
    if kind == JARO:
        count_jaro_tile(layout, masks, text, bits, out)
        return
    for v in range(TILE_VECTORS):
        first_column(kind, columns + v * mask_count(kind), splat32(0))
    cross(kind, layout, masks, text, columns, NULL, bits)
    for v in range(TILE_VECTORS):
        counts[v] = lane_rises(kind, layout, masks + v * VECTOR_BYTES, columns + v * mask_count(kind), bits)
    unpack(counts, text.length - 64, bits, out)


cdef inline void count_long_tile(
    Kind kind, const Layout* layout, const char* masks, String text, int64_t words, int32_t* out
) noexcept nogil:
    cdef vu32* saved = layout.saved
    cdef vu32 edges[TEXT_STEP * TILE_VECTORS * MOST_MASKS]
    cdef vu32 columns[TILE_VECTORS * MOST_MASKS]
    cdef vu32 counts[TILE_VECTORS]
    cdef int64_t word, v, k, size = TILE_VECTORS * mask_count(kind)
    cdef String part
    for v in range(words * TILE_VECTORS):
        first_column(kind, saved + v * mask_count(kind), splat32(0))
    for k from 0 <= k < text.length by TEXT_STEP:
        part = String(&text.points[k], min(TEXT_STEP, text.length - k))
        memset(edges, 0, part.length * size * VECTOR_BYTES)
        for word in range(words):
            for v in range(size):
                columns[v] = saved[word * size + v]
            cross(kind, layout, masks + word * TILE_BYTES, part, columns, edges, 64)
            for v in range(size):
                saved[word * size + v] = columns[v]
    memset(counts, 0, TILE_BYTES)
    for v in range(words * TILE_VECTORS):
        counts[v % TILE_VECTORS] += lane_rises(kind, layout, masks + v * VECTOR_BYTES, saved + v * mask_count(kind), 64)
    unpack(counts, text.length - 64 * words, 64, out)


cdef inline void count_tiles(
    Kind kind, const Layout* layout, String text, int64_t first, int32_t* counts
) noexcept nogil:
    """The edits, or Jaro's counts, for the text and the strings that are in lanes, at least from column `first` on."""
    cdef int32_t lanes[SHORT_LANES]
    cdef const Tile* tile
    cdef const char* masks
    cdef const uint32_t* columns
    cdef int64_t t, lane
    for t in range(layout.tile_count):
        tile = &layout.tiles[t]
        if tile.last < first:
            continue
        masks = layout.table + tile.offset
        columns = &layout.columns[tile.first]
        if tile.bits == 16:
            count_tile(kind, layout, masks, text, 16, counts + tile.first if tile.in_place else &lanes[0])
        elif tile.bits == 32:
            count_tile(kind, layout, masks, text, 32, lanes)
        elif tile.words == 1 or kind == JARO:
            count_tile(kind, layout, masks, text, 64, lanes)
        else:
            count_long_tile(kind, layout, masks, text, tile.words, lanes)
        if not tile.in_place:
            for lane in range(tile.count):
                counts[columns[lane]] = lanes[lane << (tile.bits == 64)]
