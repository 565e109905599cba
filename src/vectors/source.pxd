"""Reads rows of any real type and layout, and takes them a vector at a time."""

cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, cos, frexp, ldexp, remainder, sin
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..simd.vector cimport *
from ..util.arrays cimport integers


cdef struct Source:
    const char* data
    const int64_t* selection
    int64_t row_step, column_step  # in bytes
    int type
    bint in_place  # rows are runs of `real`

ctypedef fused element_t:
    float
    double
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef inline int real_type() noexcept nogil:
    return cnp.NPY_FLOAT32 if SINGLE else cnp.NPY_FLOAT64


cdef inline bint is_readable(cnp.ndarray array) noexcept:
    cdef int type = cnp.PyArray_TYPE(array)
    return (type <= cnp.NPY_DOUBLE or type == cnp.NPY_FLOAT16) and cnp.PyArray_ISNOTSWAPPED(array)


cdef inline bint is_source(cnp.ndarray array) noexcept:
    """Whether it is readable or holds bfloat16, which NumPy lacks, and which comes as records of two bytes."""
    return is_readable(array) or (cnp.PyArray_TYPE(array) == cnp.NPY_VOID and cnp.PyArray_ITEMSIZE(array) == 2)


cdef inline Source source_of(cnp.ndarray array, cnp.ndarray selection) except *:
    """For an array of one row or many that `is_source`."""
    cdef Source source
    cdef int last = cnp.PyArray_NDIM(array) - 1
    source.data, source.type = cnp.PyArray_BYTES(array), cnp.PyArray_TYPE(array)
    source.row_step, source.column_step = cnp.PyArray_STRIDE(array, 0), cnp.PyArray_STRIDE(array, last)
    source.selection = NULL if selection is None else integers(selection)
    if cnp.PyArray_ISINTEGER(array) and cnp.PyArray_ITEMSIZE(array) >= 4:  # NumPy has two names for one of these
        if cnp.PyArray_ITEMSIZE(array) == 4:
            source.type = cnp.NPY_INT32 if cnp.PyArray_ISSIGNED(array) else cnp.NPY_UINT32
        else:
            source.type = cnp.NPY_INT64 if cnp.PyArray_ISSIGNED(array) else cnp.NPY_UINT64
    source.in_place = (
        source.type == real_type()
        and source.column_step == sizeof(real) and cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_ALIGNED)
    )
    return source


cdef inline const char* row_address(const Source* source, int64_t row) noexcept nogil:
    return source.data + (row if source.selection == NULL else source.selection[row]) * source.row_step


cdef inline void widen(const element_t* row, int64_t step, int64_t count, bint as_int64, real* out) noexcept nogil:
    cdef element_t value
    cdef int64_t k
    if element_t is not float and element_t is not double:
        if not SINGLE and as_int64:
            for k in range(count):
                memcpy(&value, <const char*>row + k * step, sizeof(element_t))
                (<int64_t*>out)[k] = <int64_t>value
            return
    if step == sizeof(element_t):
        for k in range(count):
            memcpy(&value, <const char*>row + k * sizeof(element_t), sizeof(element_t))
            out[k] = <real>value
    else:
        for k in range(count):
            memcpy(&value, <const char*>row + k * step, sizeof(element_t))
            out[k] = <real>value


cdef inline void widen_halves(const char* row, int64_t step, int64_t count, real* out) noexcept nogil:
    cdef uint16_t halves[LANES]
    cdef int64_t k, lane
    for k from 0 <= k < count by LANES:
        if step == 2 and k + LANES <= count:
            store(out + k, load_half(<const uint16_t*>(row + 2 * k)))
            continue
        for lane in range(LANES):
            memcpy(halves + lane, row + min(k + lane, count - 1) * step, 2)
        store(out + k, load_half(halves))


cdef inline void widen_bfloats(const char* row, int64_t step, int64_t count, real* out) noexcept nogil:
    """A bfloat16 is the upper half of a float32."""
    cdef uint16_t half
    cdef uint32_t bits
    cdef float value
    cdef int64_t k
    for k in range(count):
        memcpy(&half, row + k * step, 2)
        bits = <uint32_t>half << 16
        memcpy(&value, &bits, 4)
        out[k] = value


cdef inline const real* read_values(
    const Source* source, const char* row, int64_t count, bint as_int64, real* out
) noexcept nogil:
    """The values where they lie, or converted into `out`: to int64 if `as_int64`. `out` has room for whole
    vectors. This is a loop for each type, so a module should call it from one place."""
    cdef int64_t k, step = source.column_step
    if source.in_place:
        return <const real*>row
    if source.type == cnp.NPY_FLOAT32:
        widen(<const float*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_FLOAT16:
        widen_halves(row, step, count, out)
    elif source.type == cnp.NPY_VOID and step == 2:  # a constant step lets the loop be vectorised
        widen_bfloats(row, 2, count, out)
    elif source.type == cnp.NPY_VOID:
        widen_bfloats(row, step, count, out)
    elif source.type == cnp.NPY_UINT8 or source.type == cnp.NPY_BOOL:
        widen(<const uint8_t*>row, step, count, as_int64, out)
        if source.type == cnp.NPY_BOOL and not as_int64:  # a view can hold any byte
            for k from 0 <= k < count by LANES:
                store(out + k, vmin(load_part(out, k, count), splat(1)))
    elif source.type == cnp.NPY_INT8:
        widen(<const int8_t*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_INT16:
        widen(<const int16_t*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_UINT16:
        widen(<const uint16_t*>row, step, count, as_int64, out)
    elif SINGLE:
        pass
    elif source.type == cnp.NPY_FLOAT64:
        widen(<const double*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_INT32:
        widen(<const int32_t*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_UINT32:
        widen(<const uint32_t*>row, step, count, as_int64, out)
    elif source.type == cnp.NPY_INT64:
        widen(<const int64_t*>row, step, count, as_int64, out)
    else:
        widen(<const uint64_t*>row, step, count, as_int64, out)
    return out


cdef inline void sphere_point(double latitude, double longitude, bint degrees, real* out) noexcept nogil:
    """A place as a unit vector. For radians it is the very point that the measure uses. The measure takes degrees
    without a point, and this one is within 1e-15 of the true one in each coordinate."""
    if degrees:
        latitude, longitude = latitude * (M_PI / 180), remainder(longitude, 360) * (M_PI / 180)
    out[0], out[1], out[2] = cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)


cdef inline vec load_part(const real* row, int64_t k, int64_t count) noexcept nogil:
    """Columns k .. k + LANES - 1, with zeros for those past `count`."""
    return load(row + k) if k + LANES <= count else load_first(row + k, count - k)


cdef inline real lane_sum(vec v) noexcept nogil:
    cdef real total = 0
    cdef int lane
    for lane in range(LANES):
        total += lane_of(v, lane)
    return total


cdef inline real greatest_lane(vec v) noexcept nogil:
    cdef real greatest = lane_of(v, 0)
    cdef int lane
    for lane in range(1, LANES):
        greatest = max(greatest, lane_of(v, lane))
    return greatest


cdef inline unsigned not_in(vec v, vec low, vec high) noexcept nogil:
    """The lanes outside [low, high], NaN included."""
    return ALL_LANES & ~(true_lanes(at_most(low, v)) & true_lanes(at_most(v, high)))


cdef inline int rescale(real* row, int64_t count, double largest) noexcept nogil:
    """Brings `largest` near 1 by dividing by a power of two, which is exact. Returns the exponent."""
    cdef int exponent = 0
    cdef int64_t k
    if 0 < largest < INFINITY:
        frexp(largest, &exponent)
        for k in range(count):
            row[k] = ldexp(row[k], -exponent)
    return exponent
