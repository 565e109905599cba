/* The few instructions of Intel's AMX that products of bytes need, and an emulation of them for tests.
 *
 * There are eight registers, each a matrix of up to 16 rows of 64 bytes. Every macro takes an `Emulator`, or NULL
 * for the CPU's own. They are assembly because GCC's intrinsics do not tell the compiler which memory they touch.
 */
#ifndef FASTDIST_SIMD_AMX_H
#define FASTDIST_SIMD_AMX_H

#include "simd/int8.h"

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} Shapes;

static const Shapes FULL_SHAPES __attribute__((aligned(64))) = {
    1, 0, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

typedef struct {
    Shapes shapes;
    uint8_t bytes[8][16][64];
} Emulator;

#if defined(__AVX512VNNI__) && defined(__linux__) && RECENT_ASSEMBLER
#include <sys/syscall.h>
#include <unistd.h>
#define WITH_AMX 1
#define AMX(emulator, emulation, ...) \
    do { if (emulator) emulation; else __asm__ volatile(__VA_ARGS__ : "memory"); } while (0)
/* Linux keeps the registers (its feature 18) from a process until that asks: ARCH_REQ_XCOMP_PERM. */
static inline int amx_permitted(void) { return syscall(SYS_arch_prctl, 0x1023, 18) == 0; }
#else
#define WITH_AMX 0
#define AMX(emulator, emulation, ...) do { if (emulator) emulation; } while (0)
static inline int amx_permitted(void) { return 0; }
#endif

#define EMULATION static __attribute__((cold, noinline, unused))

EMULATION void emulate_load(Emulator *e, int to, const void *place, int64_t pitch) {
    for (int row = 0; row < e->shapes.rows[to]; row++)
        memcpy(e->bytes[to][row], (const char *)place + row * pitch, e->shapes.row_bytes[to]);
}

EMULATION void emulate_store(const Emulator *e, int from, void *place, int64_t pitch) {
    for (int row = 0; row < e->shapes.rows[from]; row++)
        memcpy((char *)place + row * pitch, e->bytes[from][row], e->shapes.row_bytes[from]);
}

EMULATION void emulate_products(Emulator *e, int totals, int x, int y) {
    for (int row = 0; row < e->shapes.rows[totals]; row++)
        for (int lane = 0; lane < e->shapes.row_bytes[totals]; lane += 4) {
            uint32_t total = LOAD(uint32_t, &e->bytes[totals][row][lane]);
            for (int k = 0; k < e->shapes.row_bytes[x]; k++)
                total += (int8_t)e->bytes[x][row][k] * e->bytes[y][k / 4][lane + k % 4];
            memcpy(&e->bytes[totals][row][lane], &total, 4);
        }
}

#define amx_begin(e) AMX(e, (e)->shapes = FULL_SHAPES, "ldtilecfg %0" : : "m"(FULL_SHAPES))
#define amx_end(e) AMX(e, memset(e, 0, sizeof *(e)), "tilerelease" : :)
#define amx_zero(e, to) AMX(e, memset((e)->bytes[to], 0, 1024), "tilezero %%tmm" #to : :)
#define amx_load(e, to, place, pitch) \
    AMX(e, emulate_load(e, to, place, pitch), "tileloadd (%0,%1,1), %%tmm" #to : : "r"(place), "r"((int64_t)(pitch)))
#define amx_store(e, from, place, pitch)           \
    AMX(e, emulate_store(e, from, place, pitch), \
        "tilestored %%tmm" #from ", (%0,%1,1)" : : "r"(place), "r"((int64_t)(pitch)))
/* Adds the products of the rows of x, which are signed, with the lanes of y, which are not. */
#define amx_add_products(e, totals, x, y) \
    AMX(e, emulate_products(e, totals, x, y), "tdpbsud %%tmm" #y ", %%tmm" #x ", %%tmm" #totals : :)

#endif
