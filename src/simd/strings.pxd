"""strings.h for Cython."""

from libc.stdint cimport uint32_t

from .vector cimport vu32


cdef extern from "simd/strings.h" nogil:
    vu32 add_lanes(vu32 a, vu32 b, int bits)
    vu32 top_bits(vu32 v)
    int store_wanted(uint32_t* place, vu32 v, unsigned wanted)
