/* What the CPU and the operating system support. The builtin checks both. */
#if defined(__x86_64__)
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
#define IS(vendor) (__builtin_cpu_is(vendor) != 0)
#else
#define HAS(feature) 0
#define IS(vendor) 0
#endif

static inline int has_avx2(void) { return HAS("avx2") && HAS("fma") && HAS("bmi2"); }
static inline int has_avx512(void) {
    return has_avx2() && HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl");
}
static inline int has_avx512_vnni(void) { return has_avx512() && HAS("avx512vnni"); }
static inline int has_avx512_popcnt(void) { return has_avx512() && HAS("avx512vpopcntdq"); }

/* Zen adds and multiplies in separate pipes, so a subtraction beside each multiply-add costs nothing. */
static inline int has_separate_adders(void) { return IS("amd") && has_avx2(); }
