"""Coarse scores of one query with every row of Y. Where a query meets a good share of the rows anyway, adding whole
lists into 16 bits and sweeping them by vectors is several times cheaper than keeping track of the rows met.
The compiler vectorises these loops.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from ..simd.vector cimport LANES32, lanes_less32, load32, lowest_bit, splat32
from .index cimport UNIT, Posting

cdef enum:
    COARSE = 16  # a coarse score is a score shifted right by this, rounded up at each term
    MOST_SWEPT_LISTS = 4096  # so that the roundings cannot overflow it
    # A tile is GROUP lines of LINE rows. A group is the rows at one place in each line.
    LINE = 32
    GROUP = 16
    TILE = LINE * GROUP


cdef inline void add_list(int16_t* coarse, const Posting* at, const Posting* end, uint32_t weight) noexcept nogil:
    while at < end:
        coarse[at.number] += (weight * at.weight >> COARSE) + 1
        at += 1


cdef inline void add_column(int16_t* coarse, const uint16_t* weights, uint16_t weight, int64_t rows) noexcept nogil:
    cdef int64_t k
    cdef uint16_t other, one = 1
    for k in range(rows):
        other = weights[k]
        coarse[k] += <uint16_t>(<uint32_t>weight * <uint32_t>other >> COARSE) + min(other, one)


cdef inline void find_peaks(const int16_t* coarse, int32_t* peaks, int64_t tiles) noexcept nogil:
    """Each group's best coarse score, negated."""
    cdef int16_t best[LINE]
    cdef int16_t score
    cdef int64_t _tile, _line, k
    for _tile in range(tiles):
        memset(best, 0, sizeof(best))
        for _line in range(GROUP):
            for k in range(LINE):
                score = coarse[k]
                best[k] = max(best[k], score)
            coarse += LINE
        for k in range(LINE):
            peaks[k] = -best[k]
        peaks += LINE


cdef inline int64_t collect(
    const int16_t* coarse, const int32_t* peaks, int64_t tiles, int32_t least, int32_t beyond, uint32_t* rows
) noexcept nogil:
    """Writes the rows whose coarse scores are from `least` to below `beyond`, and returns how many they are."""
    cdef int64_t tile, k, row, count = 0
    cdef uint32_t hits
    for tile in range(tiles):
        hits = 0
        for k from 0 <= k < LINE by LANES32:
            hits |= lanes_less32(load32(peaks + tile * LINE + k) + splat32(UNIT), splat32(UNIT + 1 - least)) << k
        while hits:
            row, hits = tile * TILE + lowest_bit(hits), hits & (hits - 1)
            for k in range(GROUP):
                rows[count] = row + k * LINE
                count += <uint32_t>(coarse[row + k * LINE] - least) < <uint32_t>(beyond - least)
    return count
