/* Vector primitives for the bytes of a text. */
#ifndef FASTDIST_SIMD_TEXTS_H
#define FASTDIST_SIMD_TEXTS_H

#include "simd/vector.h"

PRIMITIVE vu32 splat8(uint8_t value) { return splat32(value * 0x01010101u); }

/* All ones in each byte that lies from `low` to `high`. */
PRIMITIVE vu32 bytes_within(vu32 v, uint8_t low, uint8_t high) {
    return (vu32)((vu8)v - (vu8)splat8(low) <= (vu8)splat8(high - low));
}

/* The highest bit of each byte. */
PRIMITIVE uint64_t high_bits(vu32 v) {
#if VECTOR_BYTES == 64
    return _mm512_movepi8_mask(NATIVE(v));
#elif defined(X86)
    return (uint32_t)X86(movemask_epi8)(NATIVE(v));
#else
    vu64 gathered = ((vu64)v & 0x8080808080808080) * 0x0002040810204081 >> 56;
    return gathered[0] | gathered[1] << 8;
#endif
}

#endif
