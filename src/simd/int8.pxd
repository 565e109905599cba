"""int8.h and amx.h for Cython."""

from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t

from .vector cimport vec, vu32


cdef extern from "simd/int8.h" nogil:
    enum:
        BYTE_PRODUCTS, BYTE_BIAS, SMALL_BYTE, SCORE_WINDOW, SCORE_BYTES, SCORE_BIAS, SCORE_BITS

    ctypedef struct quad:
        pass
    ctypedef struct factor:
        pass
    ctypedef float vf32

    quad quad_of(uint32_t word)
    vu32 add_products(vu32 total, vu32 y, const quad* x)
    void store_low_bytes(int8_t* place, vec v)

    uint32_t in_every_score(uint32_t value)
    factor factor_of(const int8_t* values)
    vu32 add_scores(vu32 a, vu32 b)
    vu32 add_small_products(vu32 scores, vu32 y, const factor* x)
    vu32 better_scores(vu32 a, vu32 b)
    uint64_t passing_scores(vu32 scores)

    vf32 splat_float(float value)
    vf32 load_floats(const float* place)
    vf32 floats_of(vu32 totals)
    vu32 float_bits(vf32 v)
    vu32 counting_from(uint32_t first)
    vf32 min_floats(vf32 a, vf32 b)
    vf32 max_floats(vf32 a, vf32 b)
    vf32 sqrt_floats(vf32 v)
    void store_chosen(void* place, vu32 v, unsigned lanes)
    vf32 fmadd_floats(vf32 a, vf32 b, vf32 c)
    unsigned floats_at_most(vf32 a, vf32 b)


cdef extern from "simd/amx.h" nogil:
    enum:
        WITH_AMX

    ctypedef struct Emulator:
        pass

    bint amx_permitted()
    # Registers are numbered by literals.
    void amx_begin(Emulator* emulator)
    void amx_end(Emulator* emulator)
    void amx_zero(Emulator* emulator, int to)
    void amx_load(Emulator* emulator, int to, const void* place, int64_t pitch)
    void amx_store(Emulator* emulator, int source, void* place, int64_t pitch)
    void amx_add_products(Emulator* emulator, int totals, int x, int y)
