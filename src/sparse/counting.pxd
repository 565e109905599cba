"""A table of bytes that counts the rows which hold each item.

Items share its slots, so a count can be too high. One is certain: an item that is counted once is in no other row.
"""

from libc.stdint cimport int64_t, uint8_t

from ..util.hashing cimport bucket_of, mixed


cdef inline int64_t slot_in(int64_t size, int64_t column) noexcept nogil:
    return bucket_of(mixed(column), size)


cdef inline uint8_t count_of(const uint8_t* table, int64_t size, int64_t column) noexcept nogil:
    return table[slot_in(size, column)]
