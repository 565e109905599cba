"""Packs rows into panels, so that one load gives a column of LANES rows."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..simd.vector cimport *
from ..util.arrays cimport prefetch
from .recipes cimport Recipe
from .source cimport load_part


cdef inline void pack(const Recipe* recipe, const real** rows, int64_t count, int planes, real* panels) noexcept nogil:
    """A panel holds LANES rows, a vector for each column: strand by strand, and then plane by plane. The last
    panel is filled up with the last row."""
    cdef const real* last[LANES]
    cdef int64_t first, plane, lane, whole = count // LANES * LANES
    for lane in range(LANES):
        last[lane] = rows[min(whole + lane, count - 1)]
    for plane in range(planes):
        for first from 0 <= first < count by LANES:
            pack_plane(
                rows + first if first < whole else &last[0], plane * recipe.stride, recipe.depth,
                recipe.strands == 1, recipe.stride, recipe.lookahead,
                panels + (first // LANES * planes + plane) * recipe.plane,
            )


cdef inline void pack_plane(
    const real** rows, int64_t start, int64_t depth, bint narrow, int64_t stride, int64_t lookahead, real* out
) noexcept nogil:
    cdef vec square[LANES]
    cdef int64_t lane, k = 0, lane_step = LANES if narrow else stride
    while k + LANES <= depth:
        for lane in range(LANES):
            square[lane] = load(rows[lane] + start + k)
            prefetch(<const char*>(rows[lane] + k) + lookahead)
        transpose(square)
        for lane in range(LANES):
            store(out + lane * lane_step, square[lane])
        k, out = k + LANES, out + (LANES * LANES if narrow else LANES)
    if 2 * (depth - k) <= LANES:  # too few columns to repay a whole transposition
        for lane from 0 <= lane < LANES by 2:
            prefetch(<const char*>(rows[lane] + k) + lookahead)
        for k in range(k, depth):
            store(out, gather(rows, start + k))
            out += lane_step
        return
    for lane in range(LANES):
        square[lane] = load_first(rows[lane] + start + k, depth - k)
    transpose(square)
    for lane in range(LANES):
        if k + lane < depth:
            store(out + lane * lane_step, square[lane])


cdef inline vec gather(const real** rows, int64_t column) noexcept nogil:
    cdef real values[LANES]
    cdef int lane
    for lane in range(LANES):
        values[lane] = rows[lane][column]
    return load(values)


cdef inline bint none_below(const real* values, int64_t count, real limit) noexcept nogil:
    """Whether every value is zero or has at least this magnitude."""
    cdef vec v, least = splat(INFINITY)
    cdef int64_t k
    for k from 0 <= k < count by LANES:
        v = load_part(values, k, count)
        least = vmin(where(equal(v, splat(0)), splat(INFINITY), vabs(v)), least)
    return not true_lanes(less(least, splat(limit)))
