"""The columns that may be among a row's k nearest, each with the range of its squared distance.

No neighbour is farther than the k-th least upper end, so most candidates can be dropped without being measured.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from ...simd.int8 cimport float_bits, floats_at_most, load_floats, splat_float, store_chosen, vf32
from ...simd.vector cimport *


cdef struct Candidates:
    # Each has room for a vector more than it holds.
    float* lowers
    float* uppers
    uint32_t* columns
    int64_t count


cdef inline unsigned first_lanes(int64_t count) noexcept nogil:
    return (1u << min(max(count, 0), LANES32)) - 1


cdef inline void add_candidates(Candidates* found, vu32 lower, vu32 upper, vu32 columns, unsigned lanes) noexcept nogil:
    cdef Candidates now = found[0]
    store_chosen(now.lowers + now.count, lower, lanes)
    store_chosen(now.uppers + now.count, upper, lanes)
    store_chosen(now.columns + now.count, columns, lanes)
    found.count = now.count + popcount(lanes)


cdef inline int32_t in_order(int32_t bits) noexcept nogil:
    """Maps the bits of floats to integers in the same order, and back."""
    return bits ^ (bits >> 31 & INT32_MAX)


cdef inline float float_at(int32_t place) noexcept nogil:
    cdef int32_t bits = in_order(place)
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline float upper_end(Candidates* found, int64_t wanted) noexcept nogil:
    """A value that `wanted` of the upper ends, or a few more, do not exceed. It is found by bisecting bits."""
    cdef int32_t* bits = <int32_t*>found.uppers
    cdef int32_t middle, low = INT32_MAX, high = INT32_MIN
    cdef int64_t k, below, count = found.count
    if count < wanted:
        return INFINITY
    for k in range(count):
        low, high = min(low, in_order(bits[k])), max(high, in_order(bits[k]))
    store32(bits + count, splat32(INT32_MAX))  # NaN
    while low < high:
        middle, below = <int32_t>((<int64_t>low + high) >> 1), 0
        for k from 0 <= k < count by LANES32:
            below += popcount(floats_at_most(load_floats(found.uppers + k), splat_float(float_at(middle))))
        low = middle + 1 if below < wanted else low
        high = high if below < wanted else middle
        if wanted <= below <= wanted + wanted // 16:
            break
    return float_at(high)


cdef inline int64_t keep_within(Candidates* found, float limit, float upper_end) noexcept nogil:
    """Drops the candidates beyond `limit`. Returns about how many will have to be measured in the end: the
    neighbours lie half a range below their upper ends, and rule out all whose middle is above those."""
    cdef Candidates kept = found[0]
    cdef int64_t k, likely = 0, count = found.count
    cdef vf32 lower, upper
    cdef unsigned lanes
    kept.count = 0
    for k from 0 <= k < count by LANES32:
        lower, upper = load_floats(kept.lowers + k), load_floats(kept.uppers + k)
        lanes = floats_at_most(lower, splat_float(limit)) & first_lanes(count - k)
        likely += popcount(lanes & floats_at_most(lower + upper, splat_float(2 * upper_end)))
        add_candidates(&kept, float_bits(lower), float_bits(upper), load32(kept.columns + k), lanes)
    found.count = kept.count
    return likely
