"""Inverted lists: for each column, the rows that hold it."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..util.arrays cimport prefetch
from ..util.hashing cimport bucket_of, mixed
from .rows cimport Side, span_of

cdef struct List:
    uint32_t start
    int32_t count  # 0 in a free slot

cdef struct Lists:
    # A column's slot is its distance from the first, or, if the columns are spread too thinly for that, its place
    # in the hash table `keys`. One more slot, at the end, stays empty and serves the columns that have none.
    int64_t first_column, slots
    List* lists
    int64_t* keys


cdef inline int64_t size_lists(Lists* lists, Side side, int64_t entries, int64_t spread) noexcept nogil:
    """Chooses the slots for some of a side's entries. Returns the 64-bit words that they take: about `spread` for each
    entry at most, and never more for fewer entries."""
    cdef bint direct = span_of(side) < <uint64_t>(spread * entries + 64)
    lists.first_column, lists.slots = side.first_column, span_of(side) + 1 if direct else spread * entries // 2 + 2
    return (lists.slots + 1) * (1 if direct else 2)


cdef inline void place_lists(Lists* lists, int64_t* table, int64_t words) noexcept nogil:
    lists.lists, lists.keys = <List*>table, table + lists.slots + 1 if words > lists.slots + 1 else NULL


cdef inline int64_t home_slot(const Lists* lists, int64_t column) noexcept nogil:
    if lists.keys == NULL:
        return min(<uint64_t>column - <uint64_t>lists.first_column, <uint64_t>lists.slots)
    return bucket_of(mixed(column), lists.slots)


cdef inline int64_t slot_of(const Lists* lists, int64_t column) noexcept nogil:
    """A column that was never counted gets a slot whose list is empty."""
    cdef int64_t slot = home_slot(lists, column)
    if lists.keys != NULL:
        while (lists.keys[slot] != column) & (lists.lists[slot].count != 0):
            slot = slot + 1 if slot + 1 < lists.slots else 0
    return slot


cdef inline List* list_of(const Lists* lists, int64_t column) noexcept nogil:
    return lists.lists + slot_of(lists, column)


cdef inline void count_columns(const Lists* shared, const int64_t* columns, int64_t count) noexcept nogil:
    cdef Lists lists = shared[0]
    cdef int64_t k, slot
    for k in range(count):
        slot = home_slot(&lists, columns[min(k + 32, count - 1)])
        prefetch(lists.lists + slot)
        if lists.keys != NULL:
            prefetch(lists.keys + slot)
        slot = slot_of(&lists, columns[k])
        lists.lists[slot].count += 1
        if lists.keys != NULL:
            lists.keys[slot] = columns[k]
