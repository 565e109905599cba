from libc.stdint cimport int64_t, uint64_t


cdef struct Entry:
    int64_t key
    uint64_t payload


cdef inline uint64_t scrambled(uint64_t word) noexcept nogil:
    """Its high bits depend on all of the word's."""
    word *= 0x9E3779B97F4A7C15ULL
    return (word ^ word >> 32) * 0xD6E8FEB86659FD93ULL


# A stable sort by key. `spare` has room for as many entries.
cdef void sort_entries(Entry* entries, Entry* spare, int64_t count) noexcept nogil
