# Inverted lists: for each column, the rows that hold it.

cdef struct List:
    uint32_t start
    int32_t count

cdef struct Lists:
    # A column's slot is its distance from the first, or, if the columns are spread too thinly for that, its place
    # in the hash table `keys`. One more slot, at the end, stays empty and serves the columns that have none.
    int64_t first_column, slots
    int64_t* keys
    List* lists
    int32_t* rows
    double* values

cdef int64_t NO_KEY = INT64_MIN


cdef size_t size_lists(Lists* lists, Side side, int64_t entries, int64_t spread) noexcept nogil:
    """Chooses the slots for some of a side's entries, at most `spread` for each. Returns the bytes that they take."""
    cdef uint64_t span = <uint64_t>side.last_column - <uint64_t>side.first_column
    cdef bint direct = span < <uint64_t>(spread * entries + 64)
    lists.first_column = side.first_column if direct else NO_KEY
    lists.slots = span + 1 if direct else spread * entries // 2 + 2
    return (lists.slots + 1) * (sizeof(List) + (0 if direct else sizeof(int64_t)))


cdef void clear_lists(Lists* lists, char* memory) noexcept nogil:
    cdef int64_t slot
    lists.lists, lists.keys = <List*>memory, NULL
    memset(memory, 0, (lists.slots + 1) * sizeof(List))
    if lists.first_column == NO_KEY:
        lists.keys = <int64_t*>(lists.lists + lists.slots + 1)
        for slot in range(lists.slots):
            lists.keys[slot] = NO_KEY


cdef inline int64_t home_slot(const Lists* lists, int64_t column) noexcept nogil:
    if lists.keys == NULL:
        return min(<uint64_t>column - <uint64_t>lists.first_column, <uint64_t>lists.slots)
    return (scrambled(column) >> 32) * <uint64_t>lists.slots >> 32


cdef inline int64_t slot_of(const Lists* lists, int64_t column) noexcept nogil:
    """A column that was never counted gets a slot whose list is empty."""
    cdef int64_t slot = home_slot(lists, column)
    if lists.keys != NULL:
        while (lists.keys[slot] != column) & (lists.keys[slot] != NO_KEY):
            slot = slot + 1 if slot + 1 < lists.slots else 0
    return slot


cdef inline List* list_of(const Lists* lists, int64_t column) noexcept nogil:
    return lists.lists + slot_of(lists, column)


cdef inline void expect(const Lists* lists, int64_t column) noexcept nogil:
    cdef int64_t slot = home_slot(lists, column)
    prefetch(lists.lists + slot)
    if lists.keys != NULL:
        prefetch(lists.keys + slot)


cdef void count_columns(const Lists* shared, const int64_t* columns, int64_t count) noexcept nogil:
    cdef Lists lists = shared[0]
    cdef int64_t k, slot
    for k in range(count):
        expect(&lists, columns[min(k + 32, count - 1)])
        slot = slot_of(&lists, columns[k])
        lists.lists[slot].count += 1
        if lists.keys != NULL:
            lists.keys[slot] = columns[k]


cdef inline void enter(const Lists* lists, List* found, int64_t row, const double* values, int64_t at) noexcept nogil:
    """Lists are filled from their ends, so rows come last first."""
    found.start -= 1
    lists.rows[found.start] = row
    if values != NULL:
        lists.values[found.start] = values[at]
