"""strings.h for Cython."""

from libc.stdint cimport uint32_t, uint64_t

from .vector cimport vu32


cdef extern from "simd/strings.h" nogil:
    vu32 add_lanes(vu32 a, vu32 b, int bits)
    vu32 subtract_lanes(vu32 a, vu32 b, int bits)
    vu32 greater_lanes(vu32 a, vu32 b, int bits)
    vu32 zero_lanes(vu32 v, int bits)
    vu32 splat_lanes(uint64_t value, int bits)
    vu32 count_lanes(vu32 v, int bits)
    vu32 top_bits(vu32 v)
    int store_wanted(uint32_t* place, vu32 v, unsigned wanted)
