from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..engine.threads cimport Work
from .bit_vectors cimport TABLE_ROWS
from .code_points cimport String

cdef enum:
    STRIP_WORDS = 4
    STRIP = 64 * STRIP_WORDS  # rows of the edit table that cross the text together


cdef struct PairWorkspace:
    # Room for one pair at a time. The table is clear between pairs.
    uint64_t table[TABLE_ROWS * STRIP_WORDS]
    uint8_t edges[1]  # runs on: one for each code point of the longer string


# The distance if it is within the limit, or else some number that is not. `work` may be None.
cdef int64_t edit_distance(
    PairWorkspace* space, String a, String b, int64_t limit, bint wide, Work work, int worker
) noexcept nogil
