"""simd_strings.h for Cython."""

from .simd cimport vu32


cdef extern from "simd_strings.h" nogil:
    vu32 add_lanes(vu32 a, vu32 b, int bits)
    vu32 top_bits(vu32 v)
