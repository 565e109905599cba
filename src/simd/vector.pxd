"""vector.h for Cython. Vectors are declared as scalars, so that `a - b` becomes vector code."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t


cdef extern from "simd/vector.h" nogil:
    enum:
        VECTOR_BYTES, REGISTERS, SINGLE, FUSED, ESTIMATES, LANES, LANES32, ALL_LANES, TALLY_STEPS

    ctypedef double real
    ctypedef double vec
    ctypedef int64_t vbits
    ctypedef uint64_t condition
    ctypedef uint32_t vu32

    vec splat(real value)
    vec load(const real* place)
    vec load_first(const real* place, int count)
    vec load_half(const uint16_t* place)
    vec load_int32(const int32_t* place)
    void store(real* place, vec v)
    vec lane_numbers()
    real lane_of(vec v, int lane)
    vbits bits_of(vec v)
    vec from_bits(vbits v)
    vbits shift_right(vbits v)
    vbits shift_left(vbits v)
    void transpose(vec* rows)

    vec fmadd(vec a, vec b, vec c)
    vec vabs(vec v)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vsqrt(vec v)
    vec rough_inverse(vec v)
    vec rough_inverse_root(vec v)
    vec max_magnitude(vec total, vec v)

    condition less(vec a, vec b)
    condition at_most(vec a, vec b)
    condition equal(vec a, vec b)
    condition unequal(vec a, vec b)
    condition unequal_bits(vec a, vec b)
    vec where(condition test, vec yes, vec no)
    vec add_where(condition test, vec total, vec v)
    unsigned true_lanes(condition test)

    vu32 splat32(uint32_t value)
    vu32 load32(const void* place)
    void store32(void* place, vu32 v)
    uint32_t sum32(vu32 v)
    vu32 min32(vu32 a, vu32 b)
    unsigned lanes_less32(vu32 a, vu32 b)
    vu32 tally(vu32 v)
    vu32 tally_total(vu32 v)

    int popcount(uint64_t word)
    int lowest_bit(uint64_t word)
