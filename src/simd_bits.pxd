"""simd_bits.h for Cython."""

from .simd cimport vu32


cdef extern from "simd_bits.h" nogil:
    unsigned lanes_zero32(vu32 v)
    vu32 add_unequal(vu32 total, vu32 a, vu32 b, int field)
    vu32 byte_total(vu32 v)
    vu32 select_bits(vu32 test, vu32 yes, vu32 no)
    vu32 add_neighbours(vu32 a, vu32 b)
    vu32 merge_halves(vu32 v)
