/* Vector primitives for packed codes. */
#ifndef FASTDIST_SIMD_BITS_H
#define FASTDIST_SIMD_BITS_H

#include "simd/vector.h"

PRIMITIVE unsigned lanes_zero32(vu32 v) {
#if VECTOR_BYTES == 64
    return _mm512_testn_epi32_mask(NATIVE(v), NATIVE(v));
#else
    return lanes_less32((vu32)(v == 0), splat32(0));
#endif
}

/* Adds one to each field of `total` where `a` and `b` differ. Fields have 8, 16 or 32 bits. */
#if VECTOR_BYTES == 64
#define ADD_UNEQUAL(bits)                                                                                    \
    (vu32) _mm512_mask_sub_epi##bits(NATIVE(total), _mm512_cmpneq_epi##bits##_mask(NATIVE(a), NATIVE(b)), \
                                     NATIVE(total), _mm512_set1_epi32(-1))
#else
#define ADD_UNEQUAL(bits) (vu32)((vu##bits)total - (vu##bits)((vu##bits)a != (vu##bits)b))
#endif
PRIMITIVE vu32 add_unequal(vu32 total, vu32 a, vu32 b, int field) {
    return field == 8 ? ADD_UNEQUAL(8) : field == 16 ? ADD_UNEQUAL(16) : ADD_UNEQUAL(32);
}

/* The sum of the four bytes in each lane. */
PRIMITIVE vu32 byte_total(vu32 v) {
#if VECTOR_BYTES > 16
    return (vu32)X86(madd_epi16)(X86(maddubs_epi16)(NATIVE(v), X86(set1_epi8)(1)), X86(set1_epi16)(1));
#else
    v = (v & 0x00ff00ff) + (v >> 8 & 0x00ff00ff);
    return (v & 0xffff) + (v >> 16);
#endif
}

/* Where bits are counted by table look-up, a word is packed as SPREAD = 2 words, its low and its high nibbles, so
 * that the tile need not part them. Up to SPREAD_STEPS results of `tally_spread` may be added together. */
#if VECTOR_BYTES > 16 && !defined(__AVX512VPOPCNTDQ__)
#define SPREAD 2
#define SPREAD_STEPS 62
PRIMITIVE vu32 tally_spread(vu32 v) {
    const vu64 table = EACH_LANE(VECTOR_BYTES / 8, vu64, lane & 1 ? 0x0403030203020201 : 0x0302020102010100);
    return (vu32)X86(shuffle_epi8)(NATIVE(table), NATIVE(v));
}
#else
#define SPREAD 1
#define SPREAD_STEPS TALLY_STEPS
#define tally_spread tally
#endif

/* Takes values below 2^31. */
PRIMITIVE vu32 max32(vu32 a, vu32 b) {
#if VECTOR_BYTES > 16
    return (vu32)X86(max_epi32)(NATIVE(a), NATIVE(b));
#else
    return a ^ b ^ min32(a, b);
#endif
}

/* Transposes a square of LANES32 vectors in place. Each round parts the even lanes from the odd ones. */
#define EVEN_(lane, odd) (2 * (lane) + (odd))
#if VECTOR_BYTES == 64
#define LIST32 LIST16
#elif VECTOR_BYTES == 32
#define LIST32 LIST8
#else
#define LIST32 LIST4
#endif
#ifdef __clang__
#define EVERY_OTHER(a, b, odd) __builtin_shufflevector(a, b, LIST32(EVEN_, 0, odd))
#else
#define EVERY_OTHER(a, b, odd) __builtin_shuffle(a, b, (vu32){LIST32(EVEN_, 0, odd)})
#endif
PRIMITIVE void transpose32(vu32 *rows) {
    _Pragma("GCC unroll 4") for (int round = 1; round < LANES32; round *= 2) {
        vu32 parted[LANES32];
        _Pragma("GCC unroll 8") for (int k = 0; k < LANES32 / 2; k++) {
            parted[k] = EVERY_OTHER(rows[2 * k], rows[2 * k + 1], 0);
            parted[k + LANES32 / 2] = EVERY_OTHER(rows[2 * k], rows[2 * k + 1], 1);
        }
        _Pragma("GCC unroll 16") for (int k = 0; k < LANES32; k++) rows[k] = parted[k];
    }
}

/* Each lane combined by `or` with the other half of its 64 bits, in the low half; the high half is cleared. */
PRIMITIVE vu32 merge_halves(vu32 v) { return (vu32)(((vu64)v | (vu64)v >> 32) & 0xffffffff); }

#endif
