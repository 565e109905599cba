/* Vector primitives for strings. `bits` is the width of a lane, 16, 32 or 64, and is known when compiling. */
#ifndef FASTDIST_SIMD_STRINGS_H
#define FASTDIST_SIMD_STRINGS_H

#include "simd/vector.h"

typedef VECTOR_OF(int16_t) vi16;
typedef VECTOR_OF(int64_t) vi64;

/* `sign` is u or i. A comparison sets all bits of the lanes where it holds. */
#define BY_LANES(sign, a, operator, b)                           \
    (bits == 16   ? (vu32)((v##sign##16)(a) operator(v##sign##16)(b)) \
     : bits == 32 ? (vu32)((v##sign##32)(a) operator(v##sign##32)(b)) \
                  : (vu32)((v##sign##64)(a) operator(v##sign##64)(b)))
PRIMITIVE vu32 add_lanes(vu32 a, vu32 b, int bits) { return BY_LANES(u, a, +, b); }
PRIMITIVE vu32 subtract_lanes(vu32 a, vu32 b, int bits) { return BY_LANES(u, a, -, b); }
PRIMITIVE vu32 greater_lanes(vu32 a, vu32 b, int bits) { return BY_LANES(i, a, >, b); }
PRIMITIVE vu32 zero_lanes(vu32 v, int bits) { return BY_LANES(u, v, ==, splat32(0)); }

PRIMITIVE vu32 splat_lanes(uint64_t value, int bits) {
    return bits == 16 ? (vu32)((uint16_t)value + (vu16){0}) : bits == 32 ? splat32(value) : (vu32)(value + (vu64){0});
}

/* The number of set bits in each lane. */
PRIMITIVE vu32 count_lanes(vu32 v, int bits) {
#ifdef __AVX512VPOPCNTDQ__
    if (bits == 16) return tally(v & 0xffff) | tally(v >> 16) << 16;
#else
    if (bits == 16) return (vu32)((vu16)tally(v) * 0x0101 >> 8);
#endif
    vu64 halves = (vu64)tally_total(tally(v));
    return (vu32)(bits == 32 ? halves : (halves + (halves >> 32)) & 0xffffffff);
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
