/* Vector primitives for packed codes. */
#ifndef FASTDIST_SIMD_BITS_H
#define FASTDIST_SIMD_BITS_H

#include "simd.h"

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

/* Each bit of `yes` where `test` has a one, and of `no` elsewhere. */
PRIMITIVE vu32 select_bits(vu32 test, vu32 yes, vu32 no) { return no ^ (test & (yes ^ no)); }

/* The sums of neighbouring lanes: those of `a`, then those of `b`. */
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
PRIMITIVE vu32 add_neighbours(vu32 a, vu32 b) { return EVERY_OTHER(a, b, 0) + EVERY_OTHER(a, b, 1); }

/* Each lane combined by `or` with the other half of its 64 bits, in the low half; the high half is cleared. */
PRIMITIVE vu32 merge_halves(vu32 v) { return (vu32)(((vu64)v | (vu64)v >> 32) & 0xffffffff); }

#endif
