"""texts.h for Cython."""

from libc.stdint cimport uint8_t, uint64_t

from .vector cimport vu32


cdef extern from "simd/texts.h" nogil:
    vu32 splat8(uint8_t value)
    vu32 bytes_within(vu32 v, uint8_t low, uint8_t high)
    uint64_t high_bits(vu32 v)
