/* Vector primitives: the only place for intrinsics.
 *
 * Everything is written for the widest vectors that the compiler flags allow. Arithmetic comes from GCC's and
 * Clang's vector extensions; this file adds what those lack. `vec` holds LANES values of `real`, which is
 * float where SINGLE_PRECISION is defined and double elsewhere. Loads and stores need no alignment.
 */
#ifndef FASTDIST_SIMD_H
#define FASTDIST_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define REGISTERS 32
#define X86(name) _mm512_##name
#define NATIVE(v) ((__m512i)(v))
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define REGISTERS 16
#define X86(name) _mm256_##name
#define NATIVE(v) ((__m256i)(v))
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define REGISTERS 16
#define X86(name) _mm_##name
#define NATIVE(v) ((__m128i)(v))
#elif defined(__aarch64__)
#define VECTOR_BYTES 16
#define REGISTERS 32
#else
#error "fastdist needs x86-64 or 64-bit Arm"
#endif

#ifdef X86
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#define PRIMITIVE static inline __attribute__((always_inline))
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(uint8_t) vu8;
typedef VECTOR_OF(uint16_t) vu16;
typedef VECTOR_OF(uint32_t) vu32;
typedef VECTOR_OF(uint64_t) vu64;
typedef VECTOR_OF(int32_t) vi32;

#ifdef SINGLE_PRECISION
#define SINGLE 1
#define LANES (VECTOR_BYTES / 4)
#define REAL(name) X86(name##_ps)
#define REAL_MASK(name) X86(name##_ps_mask)
#define NEON(name) name##_f32
typedef float real;
typedef int32_t real_bits;
#else
#define SINGLE 0
#define LANES (VECTOR_BYTES / 8)
#define REAL(name) X86(name##_pd)
#define REAL_MASK(name) X86(name##_pd_mask)
#define NEON(name) name##_f64
typedef double real;
typedef int64_t real_bits;
#endif
#define LANES32 (VECTOR_BYTES / 4)

typedef VECTOR_OF(real) vec;
typedef VECTOR_OF(real_bits) vbits;

#define EACH_LANE(count, type, value) \
    ({ type result_; _Pragma("GCC unroll 16") for (int lane = 0; lane < count; lane++) result_[lane] = value; result_; })
#define LOAD(type, place) ({ type loaded_; memcpy(&loaded_, place, sizeof loaded_); loaded_; })

/* Reals */

PRIMITIVE vec splat(real value) { return value - (vec){0}; }
PRIMITIVE vec load(const real *place) { return LOAD(vec, place); }
PRIMITIVE void store(real *place, vec v) { memcpy(place, &v, sizeof v); }
PRIMITIVE vec lane_numbers(void) { return EACH_LANE(LANES, vec, lane); }
PRIMITIVE real lane_of(vec v, int lane) { return v[lane]; }
PRIMITIVE vbits bits_of(vec v) { return (vbits)v; }
PRIMITIVE vec from_bits(vbits v) { return (vec)v; }

/* Move a double's exponent field to the lowest bits, and back. */
PRIMITIVE vbits shift_right(vbits v) { return (vbits)((vu64)v >> 52); }
PRIMITIVE vbits shift_left(vbits v) { return (vbits)((vu64)v << 52); }

PRIMITIVE vec load_int32(const int32_t *place) {
#if VECTOR_BYTES > 16 && !SINGLE
    return X86(cvtepi32_pd)(LOAD(long long __attribute__((vector_size(VECTOR_BYTES / 2))), place));
#else
    return EACH_LANE(LANES, vec, place[lane]);
#endif
}

/* The first `count` values, then zeros. Reads nothing past them. */
PRIMITIVE vec load_first(const real *place, int count) {
#if VECTOR_BYTES == 64
    return REAL(maskz_loadu)((1u << count) - 1, place);
#elif VECTOR_BYTES == 32
    return REAL(maskload)(place, NATIVE(EACH_LANE(LANES, vbits, lane) < count));
#else
    return EACH_LANE(LANES, vec, lane < count ? place[lane] : 0);
#endif
}

#if defined(X86) && !defined(__FMA__)
#define FUSED 0
#else
#define FUSED 1
#endif

/* a * b + c, rounded once if FUSED. */
PRIMITIVE vec fmadd(vec a, vec b, vec c) {
#if defined(__FMA__)
    return REAL(fmadd)(a, b, c);
#elif defined(X86)
    return a * b + c;
#else
    return NEON(vfmaq)(c, a, b);
#endif
}

PRIMITIVE vec vabs(vec v) { return (vec)((vbits)v & ~(vbits)splat(-0.0)); }

/* A condition has a truth value for each lane. Comparisons with NaN are false, except `unequal`. */
#if VECTOR_BYTES == 64
#if SINGLE
typedef __mmask16 condition;
#define BITS_UNEQUAL _mm512_cmpneq_epi32_mask
#else
typedef __mmask8 condition;
#define BITS_UNEQUAL _mm512_cmpneq_epi64_mask
#endif
PRIMITIVE condition less(vec a, vec b) { return REAL_MASK(cmp)(a, b, _CMP_LT_OQ); }
PRIMITIVE condition at_most(vec a, vec b) { return REAL_MASK(cmp)(a, b, _CMP_LE_OQ); }
PRIMITIVE condition equal(vec a, vec b) { return REAL_MASK(cmp)(a, b, _CMP_EQ_OQ); }
PRIMITIVE condition unequal(vec a, vec b) { return REAL_MASK(cmp)(a, b, _CMP_NEQ_UQ); }
PRIMITIVE condition unequal_bits(vec a, vec b) { return BITS_UNEQUAL(NATIVE(a), NATIVE(b)); }
PRIMITIVE vec where(condition test, vec yes, vec no) { return REAL(mask_blend)(test, no, yes); }
PRIMITIVE vec add_where(condition test, vec total, vec v) { return REAL(mask_add)(total, test, total, v); }
PRIMITIVE unsigned true_lanes(condition test) { return test; }
#else
typedef vbits condition;
PRIMITIVE condition less(vec a, vec b) { return (vbits)(a < b); }
PRIMITIVE condition at_most(vec a, vec b) { return (vbits)(a <= b); }
PRIMITIVE condition equal(vec a, vec b) { return (vbits)(a == b); }
PRIMITIVE condition unequal(vec a, vec b) { return (vbits)(a != b); }
PRIMITIVE condition unequal_bits(vec a, vec b) { return (vbits)((vbits)a != (vbits)b); }
PRIMITIVE vec where(condition test, vec yes, vec no) { return (vec)((test & (vbits)yes) | (~test & (vbits)no)); }
PRIMITIVE vec add_where(condition test, vec total, vec v) { return total + (vec)(test & (vbits)v); }
PRIMITIVE unsigned true_lanes(condition test) {
#if defined(X86)
    return REAL(movemask)((vec)test);
#elif SINGLE
    return vaddvq_s32(test & (vbits){1, 2, 4, 8});
#else
    return vaddvq_s64(test & (vbits){1, 2});
#endif
}
#endif
#define ALL_LANES ((1u << LANES) - 1)

/* vmin and vmax give `b` where either is NaN. */
#ifdef X86
PRIMITIVE vec vmin(vec a, vec b) { return REAL(min)(a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return REAL(max)(a, b); }
PRIMITIVE vec vsqrt(vec v) { return REAL(sqrt)(v); }
#else
PRIMITIVE vec vmin(vec a, vec b) { return where(less(a, b), a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return where(less(b, a), a, b); }
PRIMITIVE vec vsqrt(vec v) { return NEON(vsqrtq)(v); }
#endif

/* 1 / v and 1 / sqrt(v) to at least 14 bits. They are quick only if ESTIMATES. */
#if VECTOR_BYTES == 64 && !SINGLE
#define ESTIMATES 1
PRIMITIVE vec rough_inverse(vec v) { return _mm512_rcp14_pd(v); }
PRIMITIVE vec rough_inverse_root(vec v) { return _mm512_rsqrt14_pd(v); }
#else
#define ESTIMATES 0
PRIMITIVE vec rough_inverse(vec v) { return 1 / v; }
PRIMITIVE vec rough_inverse_root(vec v) { return 1 / vsqrt(v); }
#endif

/* The greater of `total` and |v|; unspecified where v is NaN. */
PRIMITIVE vec max_magnitude(vec total, vec v) {
#if VECTOR_BYTES == 64
    return REAL(range)(total, v, 11);
#elif defined(X86)
    return vmax(vabs(v), total);
#else
    return NEON(vmaxq)(vabs(v), total);
#endif
}

/* Transposes a square of LANES vectors in place, by swapping ever smaller off-diagonal blocks. */
#define LOW_(lane, step) ((lane) & (step) ? (lane) - (step) + LANES : (lane))
#define HIGH_(lane, step) ((lane) & (step) ? (lane) + LANES : (lane) + (step))
#define LIST2(f, at, step) f(at, step), f(at + 1, step)
#define LIST4(f, at, step) LIST2(f, at, step), LIST2(f, at + 2, step)
#define LIST8(f, at, step) LIST4(f, at, step), LIST4(f, at + 4, step)
#define LIST16(f, at, step) LIST8(f, at, step), LIST8(f, at + 8, step)
#if LANES == 2
#define LIST LIST2
#elif LANES == 4
#define LIST LIST4
#elif LANES == 8
#define LIST LIST8
#else
#define LIST LIST16
#endif
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vbits){__VA_ARGS__})
#endif
#define SWAP_BLOCKS(rows, step)                                                \
    _Pragma("GCC unroll 16") for (int row = 0; row < LANES; row++) {           \
        if (row & step) continue;                                              \
        vec upper = rows[row], lower = rows[row + step];                       \
        rows[row] = SHUFFLE(upper, lower, LIST(LOW_, 0, step));                \
        rows[row + step] = SHUFFLE(upper, lower, LIST(HIGH_, 0, step));        \
    }
PRIMITIVE void transpose(vec *rows) {
#if LANES > 8
    SWAP_BLOCKS(rows, 8)
#endif
#if LANES > 4
    SWAP_BLOCKS(rows, 4)
#endif
#if LANES > 2
    SWAP_BLOCKS(rows, 2)
#endif
    SWAP_BLOCKS(rows, 1)
}

/* Widens LANES half-precision values. */
PRIMITIVE vec load_half(const uint16_t *place) {
#if VECTOR_BYTES == 64 && SINGLE
    return _mm512_cvtph_ps(LOAD(__m256i, place));
#elif VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm256_cvtph_ps(LOAD(__m128i, place)));
#elif VECTOR_BYTES == 32 && SINGLE
    return _mm256_cvtph_ps(LOAD(__m128i, place));
#elif VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const __m128i *)place)));
#else
    /* Moved to a float's position, the bits read as the value times 2^-112. */
    vu32 half = EACH_LANE(4, vu32, lane < LANES ? place[lane] : 0);
    vu32 scaled = (vu32)((VECTOR_OF(float))((half & 0x7fff) << 13) * 0x1p112f);
    vu32 special = (vu32)((half & 0x7c00) == 0x7c00) & 0x7f800000;
    VECTOR_OF(float) wide = (VECTOR_OF(float))(scaled | special | (half & 0x8000) << 16);
    return EACH_LANE(LANES, vec, wide[lane]);
#endif
}

/* Words of 32 bits */

PRIMITIVE vu32 splat32(uint32_t value) { return value + (vu32){0}; }
PRIMITIVE vu32 load32(const void *place) { return LOAD(vu32, place); }
PRIMITIVE void store32(void *place, vu32 v) { memcpy(place, &v, sizeof v); }

PRIMITIVE uint32_t sum32(vu32 v) {
#if VECTOR_BYTES == 64
    return _mm512_reduce_add_epi32(NATIVE(v));
#else
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES32; lane++) sum += v[lane];
    return sum;
#endif
}

/* These two take their values as signed. */
PRIMITIVE vu32 min32(vu32 a, vu32 b) {
#if VECTOR_BYTES > 16
    return (vu32)X86(min_epi32)(NATIVE(a), NATIVE(b));
#else
    return b ^ ((a ^ b) & (vu32)((vi32)a < (vi32)b));
#endif
}

PRIMITIVE unsigned lanes_less32(vu32 a, vu32 b) {
#if VECTOR_BYTES == 64
    return _mm512_cmplt_epi32_mask(NATIVE(a), NATIVE(b));
#elif defined(X86)
    return X86(movemask_ps)((VECTOR_OF(float))((vi32)a < (vi32)b));
#else
    return vaddvq_s32(((vi32)a < (vi32)b) & (vi32){1, 2, 4, 8});
#endif
}

/* Counting bits takes two steps. Up to TALLY_STEPS results of `tally` may be added together, and then
 * `tally_total` gives the count for each 32-bit lane. Without a popcount instruction a tally counts by bytes. */
#ifdef __AVX512VPOPCNTDQ__
#define TALLY_STEPS (1 << 26)
PRIMITIVE vu32 tally(vu32 v) { return (vu32)_mm512_popcnt_epi32(NATIVE(v)); }
PRIMITIVE vu32 tally_total(vu32 v) { return v; }
#else
#define TALLY_STEPS 31
PRIMITIVE vu32 tally(vu32 v) {
#if VECTOR_BYTES > 16
    const vu64 table = EACH_LANE(VECTOR_BYTES / 8, vu64, lane & 1 ? 0x0403030203020201 : 0x0302020102010100);
    return (vu32)X86(shuffle_epi8)(NATIVE(table), NATIVE(v & 0x0f0f0f0f)) +
           (vu32)X86(shuffle_epi8)(NATIVE(table), NATIVE(v >> 4 & 0x0f0f0f0f));
#elif defined(X86)
    v -= v >> 1 & 0x55555555;
    v = (v & 0x33333333) + (v >> 2 & 0x33333333);
    return (v + (v >> 4)) & 0x0f0f0f0f;
#else
    return (vu32)vcntq_u8((uint8x16_t)v);
#endif
}
PRIMITIVE vu32 tally_total(vu32 v) {
#if VECTOR_BYTES > 16
    return (vu32)X86(madd_epi16)(X86(maddubs_epi16)(NATIVE(v), X86(set1_epi8)(1)), X86(set1_epi16)(1));
#elif defined(X86)
    v = (v & 0x00ff00ff) + (v >> 8 & 0x00ff00ff);
    return (v & 0xffff) + (v >> 16);
#else
    return (vu32)vpaddlq_u16(vpaddlq_u8((uint8x16_t)v));
#endif
}
#endif

#define popcount(word) __builtin_popcountll(word)
#define lowest_bit(word) __builtin_ctzll(word)

#endif
