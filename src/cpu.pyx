"""Which instruction sets this machine can run."""

cdef extern from "cpu.h":
    bint has_avx2()
    bint has_avx512()
    bint has_avx512_vnni()
    bint has_avx512_popcnt()
    bint has_separate_adders()

# Lowest first.
LEVELS = {
    "baseline": True,
    "avx2": has_avx2(),
    "avx512": has_avx512(),
    "avx512_vnni": has_avx512_vnni(),
    "avx512_popcnt": has_avx512_popcnt(),
}
SEPARATE_ADDERS = has_separate_adders()
