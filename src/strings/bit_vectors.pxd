"""Myers's bit vectors for the edit distance (J. ACM 46, 1999).

The edit table has a row for each code point of the pattern and a column for each of the text. Neighbouring
cells differ by at most one, so a column is two bit masks: where it rises going down, and where it falls.

A step needs the places where the pattern holds the text's next code point. Those are looked up by the point
point's three bytes and intersected, so any alphabet needs only TABLE_ROWS masks and no hashing.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..simd.strings cimport add_lanes, top_bits
from ..simd.vector cimport popcount, vu32
from .code_points cimport String

cdef enum:
    TABLE_ROWS = 256 + 256 + 17

ctypedef fused word_t:
    uint64_t
    vu32


cdef inline int64_t low_row(uint32_t point) noexcept nogil:
    return point & 255


cdef inline int64_t middle_row(uint32_t point) noexcept nogil:
    return 256 + (point >> 8 & 255)


cdef inline int64_t high_row(uint32_t point) noexcept nogil:
    return 512 + (point >> 16)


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


cdef inline void advance(word_t match, word_t* rises, word_t* falls, word_t* edge, int bits) noexcept nogil:
    """Moves a column one step to the right.

    `edge` is NULL if the word is the whole column. Otherwise it tells how the row above the word changes in this
    step, as (does not rise, falls), and is left telling the same of the word's last row.
    """
    cdef word_t rising = rises[0], starts = match & rising, free = match | falls[0]
    cdef word_t total = plus(starts, rising, bits)
    if edge != NULL:
        total = plus(total, edge[1], bits)
    # The rows that fall in this step are the carries of that sum, which come shifted down by one already.
    cdef word_t fallen = total ^ rising ^ starts
    cdef word_t level = (total | rising | match) & ~falls[0]
    cdef word_t level_above = plus(level, level, bits)
    if edge != NULL:
        level_above |= edge[0]
        edge[0], edge[1] = top_bit(level), top_bit(rising & (match | fallen))
    rises[0], falls[0] = fallen | (level_above & ~free), free & ~level_above


cdef inline void mark(uint64_t* table, int64_t words, String pattern, bint wide, bint present) noexcept nogil:
    """Enters a pattern in a clear table that has `words` masks a row, or takes it out again."""
    cdef int64_t k
    cdef uint64_t bit
    cdef uint64_t* masks
    for k in range(pattern.length):
        masks, bit = table + (k >> 6 if words > 1 else 0), <uint64_t>1 << (k & 63)
        set_mask(masks + words * low_row(pattern.points[k]), bit, present)
        if wide:
            set_mask(masks + words * middle_row(pattern.points[k]), bit, present)
            set_mask(masks + words * high_row(pattern.points[k]), bit, present)


cdef inline void set_mask(uint64_t* mask, uint64_t bit, bint present) noexcept nogil:
    mask[0] = mask[0] | bit if present else 0


cdef inline uint64_t matches(const uint64_t* table, int64_t words, uint32_t point, bint wide) noexcept nogil:
    if wide:
        return table[words * low_row(point)] & table[words * middle_row(point)] & table[words * high_row(point)]
    return table[words * <int64_t>point]


cdef inline int64_t marked_distance(const uint64_t* table, int64_t length, String text, bint wide) noexcept nogil:
    """From the pattern in the table, of `length` at most 64."""
    cdef uint64_t rises = ~<uint64_t>0, falls = 0
    cdef int64_t k
    for k in range(text.length):
        advance(matches(table, 1, text.points[k], wide), &rises, &falls, <uint64_t*>NULL, 64)
    return text.length + popcount(rises & low_bits(length)) - popcount(falls & low_bits(length))
