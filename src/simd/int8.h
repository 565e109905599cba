/* Primitives for products of bytes, and the single-precision arithmetic that follows them.
 *
 * A word holds the bytes of four columns. Y's words lie one to a lane, each byte raised by BYTE_BIAS. X's bytes are
 * signed, and each of its words is stored as a `quad`, in the form that this instruction set broadcasts best.
 * Totals wrap around in 32 bits, and nothing saturates.
 */
#ifndef FASTDIST_SIMD_INT8_H
#define FASTDIST_SIMD_INT8_H

#include "simd/vector.h"

typedef VECTOR_OF(int16_t) vi16;
typedef VECTOR_OF(float) vf32;

/* These compilers come with assemblers that know AVX-VNNI and AMX. */
#define RECENT_ASSEMBLER (__GNUC__ >= 11 || __clang_major__ >= 13)

#if defined(__AVX512VNNI__) || (defined(AVX_VNNI) && RECENT_ASSEMBLER) || defined(__ARM_FEATURE_DOTPROD)
#define BYTE_PRODUCTS 1
typedef uint32_t quad;
PRIMITIVE quad quad_of(uint32_t word) { return word; }
#ifdef X86
#define BYTE_BIAS 128
PRIMITIVE vu32 add_products(vu32 total, vu32 y, const quad *x) {
    /* Given the intrinsic, GCC copies each total to another register and back. */
#ifdef AVX_VNNI
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(y), "x"(splat32(*x)));
#else
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(y), "v"(splat32(*x)));
#endif
    return total;
}
#else
#define BYTE_BIAS 0
PRIMITIVE vu32 add_products(vu32 total, vu32 y, const quad *x) {
    return (vu32)vdotq_s32((int32x4_t)total, (int8x16_t)y, (int8x16_t)splat32(*x));
}
#endif
#else
/* Even and odd columns are multiplied apart, in 16 bits. A tile splits each vector of Y once for all its rows. */
#define BYTE_PRODUCTS 0
#define BYTE_BIAS 128
typedef struct {
    uint32_t even, odd;
} quad;
PRIMITIVE uint32_t widen_even(uint32_t word) { return (word & 0x00ff00ff) | (word & 0x00800080) * 0x1fe; }
PRIMITIVE quad quad_of(uint32_t word) { return (quad){widen_even(word), widen_even(word >> 8)}; }
PRIMITIVE vu32 add_pairs(vu32 total, vu16 y, uint32_t x) {
#ifdef X86
    total += (vu32)X86(madd_epi16)(NATIVE(y), NATIVE(splat32(x)));
    __asm__("" : "+v"(total)); /* regrouping the sums would take more registers than there are */
    return total;
#else
    return (vu32)vpadalq_s16((int32x4_t)total, (int16x8_t)((vi16)y * (vi16)splat32(x)));
#endif
}
PRIMITIVE vu32 add_products(vu32 total, vu32 y, const quad *x) {
    return add_pairs(add_pairs(total, (vu16)y & 0xff, x->even), (vu16)y >> 8, x->odd);
}
#endif

/* A score sums products of bytes of at most SMALL_BYTE in size, and passes if it is at least 0 and below SCORE_WINDOW.
 * Others may pass too. Its lane holds SCORE_BYTES columns of a row of Y, each raised by SCORE_BIAS, and as many of X
 * make a `factor`. `passing_scores` has a bit for each lane, SCORE_BITS apart. */
#define SMALL_BYTE 90
#define SCORE_WINDOW 8192
#if VECTOR_BYTES > 16 && !BYTE_PRODUCTS
/* Lanes of 16 bits take half the multiplications. Their sums wrap around, and two products, 2 * 180 * 90, still fit. */
#define SCORE_BYTES 2
#define SCORE_BIAS SMALL_BYTE
typedef uint32_t factor;
PRIMITIVE uint32_t in_every_score(uint32_t value) { return (value & 0xffff) * 0x10001; }
PRIMITIVE factor factor_of(const int8_t *bytes) { return in_every_score(LOAD(uint16_t, bytes)); }
PRIMITIVE vu32 add_scores(vu32 a, vu32 b) { return (vu32)((vu16)a + (vu16)b); }
PRIMITIVE vu32 add_small_products(vu32 scores, vu32 y, const factor *x) {
    scores = add_scores(scores, (vu32)X86(maddubs_epi16)(NATIVE(y), NATIVE(splat32(*x))));
    __asm__("" : "+v"(scores)); /* regrouping the sums would take more registers than there are */
    return scores;
}
PRIMITIVE vu32 better_scores(vu32 a, vu32 b) { return (vu32)X86(min_epu16)(NATIVE(a), NATIVE(b)); }
#if VECTOR_BYTES == 64
#define SCORE_BITS 1
PRIMITIVE uint64_t passing_scores(vu32 v) { return _mm512_cmplt_epu16_mask(NATIVE(v), X86(set1_epi16)(SCORE_WINDOW)); }
#else
#define SCORE_BITS 2
PRIMITIVE uint64_t passing_scores(vu32 v) { return _mm256_movemask_epi8(NATIVE((vu16)v < SCORE_WINDOW)) & 0x55555555; }
#endif
#else
#define SCORE_BYTES 4
#define SCORE_BIAS BYTE_BIAS
#define SCORE_BITS 1
typedef quad factor;
PRIMITIVE uint32_t in_every_score(uint32_t value) { return value; }
PRIMITIVE factor factor_of(const int8_t *bytes) { return quad_of(LOAD(uint32_t, bytes)); }
PRIMITIVE vu32 add_scores(vu32 a, vu32 b) { return a + b; }
PRIMITIVE vu32 add_small_products(vu32 scores, vu32 y, const factor *x) { return add_products(scores, y, x); }
PRIMITIVE vu32 better_scores(vu32 a, vu32 b) { return a & b; } /* only the sign is looked at */
PRIMITIVE uint64_t passing_scores(vu32 v) { return lanes_less32(splat32(-1), v); }
#endif

/* The lowest byte of each double's bits. */
PRIMITIVE void store_low_bytes(int8_t *place, vec v) {
#if VECTOR_BYTES == 64
    _mm_storel_epi64((__m128i *)place, _mm512_cvtepi64_epi8(NATIVE(v)));
#elif VECTOR_BYTES == 32
    vu32 both = (vu32)_mm256_shuffle_epi8(NATIVE(v), NATIVE(((vu32){0x80800800, 0, 0, 0, 0x08008080})));
    uint32_t word = both[0] | both[4];
    memcpy(place, &word, 4);
#else
    place[0] = ((vu16)v)[0], place[1] = ((vu16)v)[4];
#endif
}

PRIMITIVE vf32 splat_float(float value) { return value - (vf32){0}; }
PRIMITIVE vf32 load_floats(const float *place) { return LOAD(vf32, place); }
PRIMITIVE vf32 floats_of(vu32 totals) { return __builtin_convertvector((vi32)totals, vf32); }
PRIMITIVE vu32 float_bits(vf32 v) { return (vu32)v; }
PRIMITIVE vu32 counting_from(uint32_t first) { return first + EACH_LANE(LANES32, vu32, lane); }

/* min_floats(NaN, b) is b, and max_floats(a, NaN) is NaN. */
#ifdef X86
PRIMITIVE vf32 min_floats(vf32 a, vf32 b) { return X86(min_ps)(a, b); }
PRIMITIVE vf32 max_floats(vf32 a, vf32 b) { return X86(max_ps)(a, b); }
PRIMITIVE vf32 sqrt_floats(vf32 v) { return X86(sqrt_ps)(v); }
#else
PRIMITIVE vf32 min_floats(vf32 a, vf32 b) { return vminnmq_f32(a, b); }
PRIMITIVE vf32 max_floats(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
PRIMITIVE vf32 sqrt_floats(vf32 v) { return vsqrtq_f32(v); }
#endif

/* Stores the chosen lanes side by side. Up to a whole vector is overwritten. */
PRIMITIVE void store_chosen(void *place, vu32 v, unsigned lanes) {
#if VECTOR_BYTES == 64
    store32(place, (vu32)_mm512_mask_compress_epi32(NATIVE(v), lanes, NATIVE(v)));
#else
    uint32_t *next = place;
    _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES32; lane++) *next = v[lane], next += lanes >> lane & 1;
#endif
}

PRIMITIVE vf32 fmadd_floats(vf32 a, vf32 b, vf32 c) {
#if defined(__FMA__)
    return X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

/* False where either is NaN. */
PRIMITIVE unsigned floats_at_most(vf32 a, vf32 b) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
#elif defined(X86)
    return X86(movemask_ps)((vf32)(a <= b));
#else
    return vaddvq_s32((a <= b) & (vi32){1, 2, 4, 8});
#endif
}

#endif
