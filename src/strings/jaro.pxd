"""Jaro's similarity with Winkler's bonus, for one machine word and for lanes alike.

Each code point of the text claims the first unclaimed one of the pattern that equals it and lies in its window. The
same pairs come about with the roles exchanged, as for each code point this merges two ascending lists of places.
"""

from libc.math cimport ceil
from libc.stdint cimport int64_t, uint64_t

from ..simd.strings cimport count_lanes, greater_lanes, splat_lanes, subtract_lanes, zero_lanes
from ..simd.vector cimport equal, less, popcount, splat, vec, vmax, vmin, vu32, where
from .bit_vectors cimport low_bits, plus, word_t
from .formulas cimport LONGEST_PREFIX, Formula

cdef enum:
    LONGEST_JARO_TEXT = 128
    MOST_WIDTH = 4
    # A lane's counts: its matches, then half of those that are out of order, then the common prefix.
    TRANSPOSITIONS_AT = 7
    PREFIX_AT = 13


cdef inline word_t repeated(word_t _kind, uint64_t value, int bits) noexcept nogil:
    if word_t is vu32:
        return splat_lanes(value, bits)
    else:
        return value


cdef inline word_t minus(word_t a, word_t b, int bits) noexcept nogil:
    if word_t is vu32:
        return subtract_lanes(a, b, bits)
    else:
        return a - b


cdef inline word_t where_greater(word_t a, word_t b, int bits) noexcept nogil:
    if word_t is vu32:
        return greater_lanes(a, b, bits)
    else:
        return -<uint64_t>(a > b)


cdef inline word_t where_zero(word_t word, int bits) noexcept nogil:
    if word_t is vu32:
        return zero_lanes(word, bits)
    else:
        return -<uint64_t>(word == 0)


cdef inline word_t bit_count(word_t word, int bits) noexcept nogil:
    if word_t is vu32:
        return count_lanes(word, bits)
    else:
        return popcount(word)


cdef inline int64_t window_reach(int64_t longer) noexcept nogil:
    return max(longer // 2 - 1, 0)


cdef inline uint64_t first_window(int64_t longer) noexcept nogil:
    return low_bits(window_reach(longer) + 1)


cdef inline void jaro_counts(
    word_t* matches, int64_t length, int width, const word_t* lengths, const word_t* windows, int bits, word_t* counts
) noexcept nogil:
    """For `width` words of patterns, given their lengths and first windows, and a text of this length.

    For each code point of the text, `matches` has `width` words of the places that hold it, and then room for as many.
    """
    cdef word_t zero = lengths[0] ^ lengths[0], one = repeated(zero, 1, bits), own = repeated(zero, length, bits)
    cdef word_t longer[MOST_WIDTH]
    cdef word_t window[MOST_WIDTH]
    cdef word_t claimed[MOST_WIDTH]
    cdef word_t disordered[MOST_WIDTH]
    cdef word_t places, step = repeated(zero, 3, bits)
    cdef word_t* row
    cdef int64_t k, v
    for v in range(width):
        longer[v] = own ^ ((own ^ lengths[v]) & where_greater(lengths[v], own, bits))
        window[v], claimed[v], disordered[v] = windows[v] | repeated(zero, first_window(length), bits), zero, zero
    for k in range(length):
        row = matches + 2 * width * k
        for v in range(width):
            places = row[v] & window[v] & ~claimed[v]
            claimed[v] |= places & minus(zero, places, bits)
            row[width + v] = where_zero(places, bits)
            # The window keeps the first place while k is below its reach, which is while 2k + 3 < longer.
            window[v] = minus(plus(window[v], window[v], bits), where_greater(longer[v], step, bits), bits)
        step += one + one
    for v in range(width):
        counts[v] = bit_count(claimed[v], bits)
    for k in range(length):
        row = matches + 2 * width * k
        for v in range(width):
            places = claimed[v] & minus(zero, claimed[v], bits) & ~row[width + v]
            claimed[v] ^= places
            disordered[v] |= places & ~row[v]
    for v in range(width):
        counts[v] += (bit_count(disordered[v], bits) & ~one) << (TRANSPOSITIONS_AT - 1)
        places = one
        for k in range(LONGEST_PREFIX):
            if k < length:
                places &= matches[2 * width * k + v]
                counts[v] += places << (PREFIX_AT - k)
                places += places


cdef inline int matches_in(int counts) noexcept nogil:
    return counts & ((1 << TRANSPOSITIONS_AT) - 1)


cdef inline int transpositions_in(int counts) noexcept nogil:
    return (counts & ((1 << PREFIX_AT) - 1)) >> TRANSPOSITIONS_AT


cdef inline int prefix_in(int counts) noexcept nogil:
    return counts >> PREFIX_AT


cdef inline vec jaro_value(Formula formula, vec m, vec transpositions, vec prefix, vec a, vec b) noexcept nogil:
    """(m / a + m / b + (m - transpositions) / m) / 3 as one quotient, which is symmetric and is rounded once."""
    cdef vec one = splat(1), product = a * b
    cdef vec value = (m * m * (a + b) + (m - transpositions) * product) / vmax(splat(3) * (m * product), one)
    value = where(equal(a + b, splat(0)), one, value)
    if formula.prefix_weight:
        prefix = where(less(splat(0.7), value), prefix, splat(0))
        value = vmin(value + prefix * splat(formula.prefix_weight) * (one - value), one)
    return value if formula.similarity else one - value


cdef inline int64_t fewest_matches(Formula formula, double bound, int64_t prefix, int64_t a, int64_t b) noexcept nogil:
    """That strings of these lengths need to be within the bound, if their common prefix is no longer than this."""
    if bound >= 1 or a + b == 0:
        return 0
    cdef double left = 1 - prefix * formula.prefix_weight  # of the distance, where that is below 0.3
    bound = max(bound, min((bound + 1e-12) / left, 0.3) if left > 0 else 0.3)
    return max(<int64_t>ceil((2 - 3 * bound) * a * b / (a + b) - 1e-6), 1)
