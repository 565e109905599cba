cdef extern from "simd/cpu.h" nogil:
    unsigned float_mode()
    void set_float_mode(unsigned mode)
