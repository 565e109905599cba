from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..engine.threads cimport Work
from .bit_vectors cimport TABLE_ROWS
from .code_points cimport String
from .formulas cimport JARO, Formula

cdef enum:
    STRIP_WORDS = 4
    STRIP = 64 * STRIP_WORDS  # rows of the edit table that cross the text together


cdef struct PairWorkspace:
    # Room for one pair at a time. The table is clear between pairs.
    uint64_t table[TABLE_ROWS * STRIP_WORDS]
    uint8_t edges[1]  # runs on, as `pair_bytes` allows


cdef inline int64_t pair_bytes(Formula formula, int64_t longest) noexcept nogil:
    return sizeof(PairWorkspace) + longest * (5 if formula.kind == JARO else 1)


# The formula's value if the distance is within the bound, or else some value that is not. `work` may be None.
cdef double pair_value(
    PairWorkspace* space, Formula formula, String a, String b, double bound, bint wide, Work work, int worker
) noexcept nogil
# The values for a pattern of at most 64 code points, which is not missing, and each of some texts.
cdef void pattern_values(
    PairWorkspace* space, Formula formula, String pattern, const String* texts, int64_t count, bint wide, double* out
) noexcept nogil
