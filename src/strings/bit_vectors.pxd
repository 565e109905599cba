"""Myers's bit vectors for the edit distance (J. ACM 46, 1999), for one machine word and for lanes alike.

The edit table has a row for each code point of the pattern and a column for each of the text. Neighbouring
cells differ by at most one, so a column is two bit masks: where it rises going down, and where it falls.

A step needs the places where the pattern holds the text's next code point. One below 256 has a mask of its own.
Others are looked up by their three bytes and intersected, so any alphabet needs only TABLE_ROWS masks and no hashing.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..simd.strings cimport add_lanes, top_bits
from ..simd.vector cimport vu32
from .code_points cimport String
from .formulas cimport DAMERAU, INDEL, OSA, Kind, swaps

cdef enum:
    TABLE_ROWS = 3 * 256 + 18

cdef enum:  # the masks of a column
    RISES
    FALLS
    GROWN  # the cells that exceed the one diagonally before
    MATCHED  # the rows that hold this column's code point
    OPEN  # the rows where a swap has begun, with only insertions since
    MOST_MASKS

ctypedef fused word_t:
    uint64_t
    vu32


cdef inline int64_t low_row(uint32_t point) noexcept nogil:
    return (point & 255) + 256 * (point > 255)


cdef inline int64_t middle_row(uint32_t point) noexcept nogil:
    return 512 + (point >> 8 & 255)


cdef inline int64_t high_row(uint32_t point) noexcept nogil:
    return 768 + (point >> 16)


cdef inline uint64_t low_bits(int64_t count) noexcept nogil:
    return ~<uint64_t>0 if count >= 64 else (<uint64_t>1 << max(count, 0)) - 1


cdef inline word_t plus(word_t a, word_t b, int bits) noexcept nogil:
    if word_t is vu32:
        return add_lanes(a, b, bits)
    else:
        return a + b


cdef inline word_t top_bit(word_t word) noexcept nogil:
    if word_t is vu32:
        return top_bits(word)
    else:
        return word >> 63


cdef inline word_t carried_sum(word_t starts, word_t runs, word_t* edge, int at, int bits) noexcept nogil:
    """Carries begin at `starts`, which lie within `runs`, and pass along those. edge[at] is the carry in and out."""
    cdef word_t total = plus(starts, runs, bits)
    if edge != NULL:
        total = plus(total, edge[at], bits)
        edge[at] = top_bit(starts | (runs & ~total))
    return total


cdef inline word_t shifted(word_t word, word_t* edge, int at, int bits) noexcept nogil:
    """Each row gets the bit of the row above."""
    cdef word_t result = plus(word, word, bits)
    if edge != NULL:
        result |= edge[at]
        edge[at] = top_bit(word)
    return result


cdef inline int mask_count(Kind kind) noexcept nogil:
    """Of a column; an edge has no more bits than that."""
    return MOST_MASKS if kind == DAMERAU else OPEN if kind == OSA else GROWN


cdef inline void first_column(Kind kind, word_t* column, word_t zero) noexcept nogil:
    cdef int mask
    for mask in range(mask_count(kind)):
        column[mask] = ~zero if mask == RISES else zero


cdef inline word_t swap_ends(Kind kind, word_t match, const word_t* column, word_t* edge, int bits) noexcept nogil:
    """The rows where a swap ends in the next column at the cost of the cell diagonally before, just as a match does.

    For neighbours that is Hyyrö's rule (Nordic J. Computing 10, 2003). Damerau's distance also swaps across deletions
    or across insertions, and never needs both (Lowrance and Wagner, J. ACM 22, 1975). Such a swap gains only if the
    table grows at its first cell and rises all along the gap: down the column, or along the row.
    """
    cdef word_t starts = match & column[GROWN], runs = starts | column[RISES]
    if kind == OSA:
        return shifted(starts, edge, 2, bits) & column[MATCHED]
    cdef word_t across_deletions = (carried_sum(starts, runs, edge, 2, bits) ^ runs ^ starts) & column[MATCHED]
    return across_deletions | (shifted(match, edge, 3, bits) & column[OPEN])


cdef inline void advance(Kind kind, word_t match, word_t* column, word_t* edge, int bits) noexcept nogil:
    """Moves a column one step to the right.

    `edge` is NULL if the word is the whole column. Otherwise it tells how the row above the word changes in this
    step, as (does not rise, falls) and then what swaps need, and is left telling the same of the word's last row.
    """
    cdef word_t free = match, rising = column[RISES], falling = column[FALLS]
    if swaps(kind):
        free |= swap_ends(kind, match, column, edge, bits)
    cdef word_t starts = free & rising, total = carried_sum(starts, rising, edge, 1, bits)
    if kind == INDEL:  # without replacements, no two neighbouring cells are level
        rising = total | (rising ^ starts)
        column[RISES], column[FALLS] = rising, ~rising
        if edge != NULL:
            edge[0] = edge[1]
        return
    # The rows that fall in this step are the carries of that sum, which come shifted down by one already.
    cdef word_t fallen = total ^ rising ^ starts
    cdef word_t level_above = shifted((total | rising | free) & ~falling, edge, 0, bits)
    free |= falling
    column[RISES], column[FALLS] = fallen | (level_above & ~free), free & ~level_above
    if swaps(kind):
        column[GROWN], column[MATCHED] = ~(free | fallen), match
    if kind == DAMERAU:
        column[OPEN] = (match & shifted(~(free | fallen), edge, 4, bits)) | (column[OPEN] & ~level_above)


cdef inline void mark(uint64_t* table, int64_t words, String pattern, bint wide, bint present) noexcept nogil:
    """Enters a pattern in a clear table that has `words` masks a row, or takes it out again."""
    cdef int64_t k
    cdef uint64_t bit
    cdef uint64_t* masks
    for k in range(pattern.length):
        masks, bit = table + (k >> 6 if words > 1 else 0), <uint64_t>1 << (k & 63)
        set_mask(masks + words * (low_row(pattern.points[k]) if wide else pattern.points[k]), bit, present)
        if wide:
            set_mask(masks + words * middle_row(pattern.points[k]), bit, present)
            set_mask(masks + words * high_row(pattern.points[k]), bit, present)


cdef inline void set_mask(uint64_t* mask, uint64_t bit, bint present) noexcept nogil:
    mask[0] = mask[0] | bit if present else 0


cdef inline uint64_t matches(const uint64_t* table, int64_t words, uint32_t point, bint wide) noexcept nogil:
    if wide:
        return table[words * low_row(point)] & table[words * middle_row(point)] & table[words * high_row(point)]
    return table[words * <int64_t>point]
