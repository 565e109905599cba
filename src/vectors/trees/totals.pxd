"""The totals of a point with the points of a leaf, or with the boxes of a node.

A total is a sum of squares, a sum or a maximum of the scaled gaps between coordinates. Gaps are taken first, so a total
is accurate at any offset, and a box's total is never above that of a point inside it.
"""

from libc.math cimport INFINITY, M_PI, sin
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ...simd.vector cimport *
from .layout cimport COLUMNS, FAN, LEAF
from .selection cimport count_below


cdef extern from *:
    # For safety: far more than the relative error of a total or a distance, and than what either loses to underflow.
    const double SLACK "(1 + 1e-10)"
    const double TINY "1e-300"

cdef enum Fold:
    SQUARES, SUM, LARGEST

cdef struct Norm:
    Fold fold
    bint squared
    int64_t columns
    double factors[COLUMNS]
    double scale, radius, stretch, floor, ceiling


cdef inline double total_at(const Norm* norm, double distance) noexcept nogil:
    if norm.radius:
        distance = 2 * sin(distance / norm.radius / 2) if distance < M_PI * norm.radius else INFINITY
    distance *= norm.scale
    return distance * distance if norm.fold == SQUARES and not norm.squared else distance


cdef inline double limit_at(const Norm* norm, double total) noexcept nogil:
    """Distances that underflow or overflow tie, whatever their totals."""
    return total + norm.floor if total < norm.ceiling else INFINITY


cdef inline vec folded(Fold fold, vec total, vec gap) noexcept nogil:
    if fold == SQUARES:
        return fmadd(gap, gap, total)
    return total + vabs(gap) if fold == SUM else max_magnitude(total, gap)


cdef inline void fold_gaps(
    Fold fold, bint boxes, const Norm* norm, const double* point, const double* values, double* out
) noexcept nogil:
    cdef vec totals[LEAF]
    cdef vec x, gap
    cdef int64_t column
    cdef int v, vectors = (FAN if boxes else LEAF) // LANES
    for v in range(vectors):
        totals[v] = splat(0)
    for column in range(norm.columns):
        x = splat(point[column])
        for v in range(vectors):
            gap = load(values + v * LANES)
            if boxes:
                gap = vmax(gap, vmin(x, load(values + FAN + v * LANES)))
            totals[v] = folded(fold, totals[v], (gap - x) * splat(norm.factors[column]))
        values += 2 * FAN if boxes else LEAF
    for v in range(vectors):
        store(out + v * LANES, totals[v])


cdef inline void find_totals(
    bint boxes, const Norm* norm, const double* point, const double* values, double* out
) noexcept nogil:
    if norm.fold == SQUARES:
        fold_gaps(SQUARES, boxes, norm, point, values, out)
    elif norm.fold == SUM:
        fold_gaps(SUM, boxes, norm, point, values, out)
    else:
        fold_gaps(LARGEST, boxes, norm, point, values, out)


cdef inline uint64_t within(const double* totals, int count, double limit) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef int k
    for k from 0 <= k < count by LANES:
        lanes |= <uint64_t>true_lanes(at_most(load(totals + k), splat(limit))) << k
    return lanes


cdef inline double least_but(const double* totals, int64_t skipped) noexcept nogil:
    """What sorting a leaf's totals would put after the first `skipped`."""
    cdef double places[LEAF]
    cdef vec found = splat(0)
    cdef int k
    count_below(totals, LEAF, LEAF // LANES, places)
    for k from 0 <= k < LEAF by LANES:
        found = where(at_most(load(places + k), splat(skipped)), vmax(load(totals + k), found), found)
    cdef double total = 0
    for k in range(LANES):
        total = max(total, lane_of(found, k))
    return total


cdef inline uint64_t first_lanes(int64_t count) noexcept nogil:
    return (<uint64_t>1 << min(count, LEAF)) - 1


cdef inline int64_t nearest(const double* totals, uint64_t lanes) noexcept nogil:
    """Totals are not negative, so they are ordered as their bits are, of which the lowest can name the lane."""
    cdef uint64_t bits, least = ~<uint64_t>0
    cdef int64_t lane
    for lane in range(FAN):
        memcpy(&bits, totals + lane, sizeof(bits))
        least = min(least, (bits & ~<uint64_t>(FAN - 1) | lane) | ((lanes >> lane & 1) - 1))
    return least & (FAN - 1)
