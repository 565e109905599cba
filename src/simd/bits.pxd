"""bits.h for Cython."""

from .vector cimport vu32


cdef extern from "simd/bits.h" nogil:
    enum:
        SPREAD, SPREAD_STEPS

    unsigned lanes_zero32(vu32 v)
    vu32 add_unequal(vu32 total, vu32 a, vu32 b, int field)
    vu32 byte_total(vu32 v)
    vu32 tally_spread(vu32 v)
    vu32 max32(vu32 a, vu32 b)
    void transpose32(vu32* rows)
    vu32 merge_halves(vu32 v)
