from libc.stdint cimport int64_t, uint64_t


cdef struct Entry:
    int64_t key
    uint64_t payload


# A stable sort by key. `spare` has room for as many entries.
cdef void sort_entries(Entry* entries, Entry* spare, int64_t count) noexcept nogil
