/* Vector primitives for strings. `bits` is the width of a lane, 16, 32 or 64, and is known when compiling. */
#ifndef FASTDIST_SIMD_STRINGS_H
#define FASTDIST_SIMD_STRINGS_H

#include "simd/vector.h"

PRIMITIVE vu32 add_lanes(vu32 a, vu32 b, int bits) {
    return bits == 16 ? (vu32)((vu16)a + (vu16)b) : bits == 32 ? a + b : (vu32)((vu64)a + (vu64)b);
}

/* The highest bit of each 64-bit lane, as its lowest. */
PRIMITIVE vu32 top_bits(vu32 v) { return (vu32)((vu64)v >> 63); }

/* Stores the lanes whose bits are set in `wanted` side by side, and returns how many. May write a whole vector. */
PRIMITIVE int store_wanted(uint32_t *place, vu32 v, unsigned wanted) {
#if VECTOR_BYTES == 64
    store32(place, (vu32)_mm512_maskz_compress_epi32(wanted, NATIVE(v)));
    return popcount(wanted);
#else
    int count = 0;
    for (int lane = 0; wanted && lane < LANES32; lane++) place[count] = v[lane], count += wanted >> lane & 1;
    return count;
#endif
}

#endif
