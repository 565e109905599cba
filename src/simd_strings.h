/* Vector primitives for strings. `bits` is the width of a lane, 16, 32 or 64, and is known when compiling. */
#ifndef FASTDIST_SIMD_STRINGS_H
#define FASTDIST_SIMD_STRINGS_H

#include "simd.h"

PRIMITIVE vu32 add_lanes(vu32 a, vu32 b, int bits) {
    return bits == 16 ? (vu32)((vu16)a + (vu16)b) : bits == 32 ? a + b : (vu32)((vu64)a + (vu64)b);
}

/* The highest bit of each 64-bit lane, as its lowest. */
PRIMITIVE vu32 top_bits(vu32 v) { return (vu32)((vu64)v >> 63); }

#endif
