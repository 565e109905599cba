"""Which instruction sets this machine can run, and the mode of its floating-point unit."""

cdef extern from "simd/cpu.h":
    bint has_neon_dot()
    bint has_avx2()
    bint has_avx2_vnni()
    bint has_avx512()
    bint has_avx512_vnni()
    bint has_avx512_popcnt()
    bint has_amx()
    bint has_separate_adders()

# Lowest first.
LEVELS = {
    "baseline": True,
    "neon_dot": has_neon_dot(),
    "avx2": has_avx2(),
    "avx2_vnni": has_avx2_vnni(),
    "avx512": has_avx512(),
    "avx512_vnni": has_avx512_vnni(),
    "avx512_popcnt": has_avx512_popcnt(),
    "amx": has_amx(),  # part of the avx512_vnni build
}
SEPARATE_ADDERS = has_separate_adders()


def swap_float_mode(unsigned mode):
    """Sets this thread's mode, and returns what it was."""
    cdef unsigned before = float_mode()
    if before != mode:
        set_float_mode(mode)
    return before
