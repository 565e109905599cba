"""Hands a run of distances to a sink, inside the kernel that made them and with its instruction set."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from .core cimport Request, row_bound
from ..simd.vector cimport (
    LANES,
    SINGLE,
    at_most,
    load,
    load_int32,
    lowest_bit,
    popcount,
    real,
    splat,
    store,
    true_lanes,
    vec,
    vmax,
    vmin,
)

ctypedef fused value_t:
    real
    int32_t

ctypedef fused stored_t:
    double
    float
    int64_t
    int32_t
    int16_t
    int8_t

cdef enum:
    MOST_GROUPS = 256


cdef inline void deliver(
    Request request, int worker, int64_t i, int64_t j, const value_t* values, int64_t count
) noexcept nogil:
    """`values` are the distances of row i to columns j, j + 1, ... One vector past them must be readable."""
    cdef int64_t skipped
    if request.triangle and j <= i:
        skipped = i + 1 - j
        j, values, count = i + 1, values + skipped, count - skipped
    if count <= 0:
        return
    if request.matrix.data != NULL:
        write_run(request, i, j, values, count)
    elif not SINGLE:
        search_run(request, worker, i, j, values, count)


cdef inline int64_t matrix_position(Request request, int64_t i, int64_t j) noexcept nogil:
    if request.triangle:
        return request.matrix.row_step * i - i * (i + 1) // 2 + j - i - 1
    return i * request.matrix.row_step + j * request.matrix.column_step


cdef inline void write_run(Request request, int64_t i, int64_t j, const value_t* values, int64_t count) noexcept nogil:
    cdef int64_t at = matrix_position(request, i, j)
    if request.matrix.type == cnp.NPY_FLOAT64:
        convert(<double*>request.matrix.data + at, request.matrix.column_step, values, count)
    elif request.matrix.type == cnp.NPY_FLOAT32:
        convert(<float*>request.matrix.data + at, request.matrix.column_step, values, count)
    elif request.matrix.type == cnp.NPY_INT32:
        convert(<int32_t*>request.matrix.data + at, request.matrix.column_step, values, count)
    elif request.matrix.type == cnp.NPY_INT64:
        convert(<int64_t*>request.matrix.data + at, request.matrix.column_step, values, count)
    elif request.matrix.type == cnp.NPY_INT16:
        convert(<int16_t*>request.matrix.data + at, request.matrix.column_step, values, count)
    else:
        convert(<int8_t*>request.matrix.data + at, request.matrix.column_step, values, count)


cdef inline void convert(stored_t* out, int64_t step, const value_t* values, int64_t count) noexcept nogil:
    cdef int64_t k
    if step == 1:
        for k in range(count):
            out[k] = stored(out, values[k])
    else:
        for k in range(count):
            out[k * step] = stored(out, values[k])


cdef inline stored_t stored(stored_t* _kind, value_t value) noexcept nogil:
    if stored_t is int16_t or stored_t is int8_t:
        return <stored_t><int32_t>value  # these also stand for their unsigned twins
    else:
        return <stored_t>value


cdef inline vec load_values(const value_t* values) noexcept nogil:
    if value_t is int32_t:
        return load_int32(values)
    else:
        return load(values)


cdef inline void search_run(
    Request request, int worker, int64_t i, int64_t j, const value_t* values, int64_t count
) noexcept nogil:
    cdef const double* others = request.column_bounds
    cdef double bound = row_bound(request, i), cap = INFINITY
    cdef int64_t k, lane
    cdef unsigned hits
    cdef vec limit = splat(bound)
    if request.k and bound == INFINITY:
        cap = first_bound(values, count, request.k + request.skips_diagonal)
        limit = splat(cap)
    for k from 0 <= k < count by LANES:
        if others == NULL:
            hits = true_lanes(at_most(load_values(values + k), limit))
        else:
            hits = true_lanes(at_most(load_values(values + k), vmax(load(<const real*>others + j + k), limit)))
        if hits:
            while hits:
                lane = k + lowest_bit(hits)
                hits &= hits - 1
                if lane < count:
                    request.offer(worker, i, j + lane, values[lane])
            limit = splat(min(row_bound(request, i), cap))


cdef inline double first_bound(const value_t* values, int64_t count, int64_t wanted) noexcept nogil:
    """A value that at least `wanted` of the run do not exceed: the wanted-th least of the minima of groups.

    Starting from it, a row takes in little more than k neighbours, and not k log(count / k) that it drops again.
    """
    cdef real minima[MOST_GROUPS]
    cdef int64_t g, k, rank, groups = (2 * wanted + 2 * LANES - 1) // LANES * LANES
    cdef vec least
    cdef double bound = INFINITY
    if groups > MOST_GROUPS or count < 2 * groups:
        return bound
    for g from 0 <= g < groups by LANES:
        least, k = splat(INFINITY), g
        while k + LANES <= count:
            least = vmin(load_values(values + k), least)
            k += groups
        store(minima + g, least)
    for g in range(groups):
        rank = 0
        for k from 0 <= k < groups by LANES:
            rank += popcount(true_lanes(at_most(load(minima + k), splat(minima[g]))))
        bound = min(bound, minima[g] if rank >= wanted else INFINITY)
    return bound
