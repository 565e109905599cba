"""Places in a condensed matrix."""

from libc.stdint cimport int64_t


cdef inline int64_t row_start(int64_t count, int64_t i) noexcept nogil:
    """The distance of row i to a later row j lies j items after this."""
    return count * i - i * (i + 3) // 2 - 1


cdef inline int64_t position(int64_t count, int64_t i, int64_t j) noexcept nogil:
    return row_start(count, min(i, j)) + max(i, j)
