/* What the CPU and the operating system support. The builtin checks both. */
#if defined(__x86_64__)
#include <cpuid.h>
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
#define IS(vendor) (__builtin_cpu_is(vendor) != 0)
/* For features that older compilers have no name for. Registers are numbered from EAX, and absent leaves are zero. */
static inline unsigned cpuid(unsigned leaf, unsigned subleaf, int which) {
    unsigned r[4] = {0};
    __get_cpuid_count(leaf, subleaf, r, r + 1, r + 2, r + 3);
    return r[which];
}
#else
#define HAS(feature) 0
#define IS(vendor) 0
#define cpuid(leaf, subleaf, which) 0
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static inline int has_neon_dot(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
#else
static inline int has_neon_dot(void) { return 0; } /* Apple's baseline includes it */
#endif

static inline int has_avx2(void) {
    int f16c = cpuid(1, 0, 2) >> 29 & 1;
    return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && HAS("popcnt") && f16c;
}
static inline int has_avx2_vnni(void) { return has_avx2() && cpuid(7, 0, 0) >= 1 && cpuid(7, 1, 0) >> 4 & 1; }
static inline int has_avx512(void) {
    return has_avx2() && HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl");
}
static inline int has_avx512_vnni(void) { return has_avx512() && HAS("avx512vnni"); }
static inline int has_avx512_popcnt(void) { return has_avx512() && HAS("avx512vpopcntdq"); }
/* AMX-TILE and AMX-INT8, with eight registers of 16 rows of 64 bytes. The kernel that uses them asks the system. */
static inline int has_amx(void) {
    return has_avx512_vnni() && (cpuid(7, 0, 3) >> 24 & 3) == 3 && cpuid(0x1d, 1, 1) == (8 << 16 | 64) &&
           (cpuid(0x1d, 1, 2) & 0xffff) == 16;
}

/* Zen adds and multiplies in separate pipes, so a subtraction beside each multiply-add costs nothing. */
static inline int has_separate_adders(void) { return IS("amd") && has_avx2(); }

/* How this thread rounds, and whether it flushes subnormal numbers to zero. The standard mode is 0. */
#if defined(__x86_64__)
#define MODE_BITS 0xE040u
static inline unsigned float_mode(void) { return __builtin_ia32_stmxcsr() & MODE_BITS; }
static inline void set_float_mode(unsigned mode) {
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~MODE_BITS) | mode);
}
#else
#define MODE_BITS 0x1C80000ull
#define FPCR ({ unsigned long long value_; __asm__ volatile("mrs %0, fpcr" : "=r"(value_)); value_; })
static inline unsigned float_mode(void) { return FPCR & MODE_BITS; }
static inline void set_float_mode(unsigned mode) { __asm__ volatile("msr fpcr, %0" ::"r"((FPCR & ~MODE_BITS) | mode)); }
#endif
