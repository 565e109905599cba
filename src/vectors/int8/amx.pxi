# Products by AMX, in tiles of 32 x 32. A register takes 16 words of 16 rows: of X row by row, and of Y as a panel.

cdef enum Amx:
    OFF, HARDWARE, EMULATED

cdef enum:
    AMX_ROWS = 32
    AMX_WORDS = 16

cdef Amx amx = OFF
AMX_BUILT = bool(WITH_AMX)


cdef inline void amx_strip(
    Emulator* emulator, const quad* x, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    cdef int64_t j, k
    amx_begin(emulator)
    for j from 0 <= j < count by 32:
        amx_zero(emulator, 0)
        amx_zero(emulator, 1)
        amx_zero(emulator, 2)
        amx_zero(emulator, 3)
        for k from 0 <= k < words by AMX_WORDS:
            amx_load(emulator, 4, x + k, 4 * words)
            amx_load(emulator, 6, y + j * words + 16 * k, 64)
            amx_add_products(emulator, 0, 4, 6)
            amx_load(emulator, 5, x + 16 * words + k, 4 * words)
            amx_add_products(emulator, 2, 5, 6)
            amx_load(emulator, 7, y + (j + 16) * words + 16 * k, 64)
            amx_add_products(emulator, 1, 4, 7)
            amx_add_products(emulator, 3, 5, 7)
        amx_store(emulator, 0, out + j, 4 * PITCH)
        amx_store(emulator, 1, out + j + 16, 4 * PITCH)
        amx_store(emulator, 2, out + 16 * PITCH + j, 4 * PITCH)
        amx_store(emulator, 3, out + 16 * PITCH + j + 16, 4 * PITCH)
    amx_end(emulator)


cdef void amx_products(
    Amx how, const quad* x, const uint32_t* y, int64_t count, int64_t words, int32_t* out
) noexcept nogil:
    cdef Emulator emulator
    if how == HARDWARE:
        amx_strip(NULL, x, y, count, words, out)
    else:
        amx_strip(&emulator, x, y, count, words, out)


cdef bint amx_agrees(Amx how) except -1:
    """Whether a strip of scrambled bytes gets the totals that the vector tiles give it."""
    cdef int64_t words = 3 * AMX_WORDS, rows = AMX_ROWS + TILE_ROWS
    cdef cnp.ndarray codes = np.arange((rows + UNIT) * words, dtype=np.uint32) ** 3 * np.uint32(2654435761)
    cdef cnp.ndarray totals = np.zeros((2, rows, PITCH), np.int32)
    cdef const uint32_t* y = <uint32_t*>cnp.PyArray_DATA(codes)
    cdef const quad* x = <const quad*>(y + UNIT * words)
    vector_products(x, AMX_ROWS, y, UNIT, words, <int32_t*>cnp.PyArray_GETPTR1(totals, 0))
    amx_products(how, x, y, UNIT, words, <int32_t*>cnp.PyArray_GETPTR1(totals, 1))
    return np.array_equal(totals[0, :AMX_ROWS], totals[1, :AMX_ROWS])


def use_amx(bint emulated=False):
    """Turns AMX on if the CPU has it, the system allows it and it passes the check, or else off. Returns which.
    Tests may ask for an emulation while no search is running."""
    global amx
    cdef Amx how = EMULATED if emulated else HARDWARE
    cdef bint on = WITH_AMX and (emulated or ("amx" in USABLE and amx_permitted())) and amx_agrees(how)
    amx = how if on else OFF
    return on


use_amx()
