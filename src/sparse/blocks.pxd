"""A few consecutive rows, inverted for a scan."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..simd.vector cimport LANES
from ..util.arrays cimport aligned, ceil_div, round_up
from .lists cimport List, Lists, count_columns, list_of, place_lists, size_lists
from .rows cimport Side, span_of

cdef enum:
    DENSE_SHARE = 12         # a column that one row in this many holds is added as a whole vector
    DENSE = -1               # the count of such a column's list
    BLOCK_ENTRIES = 1 << 18  # or half, where the columns need more slots than that
    SPREAD = 4

cdef struct Block:
    Lists lists
    int32_t* rows
    double* values
    double* dense


cdef inline int64_t block_rows(Side y, int64_t most, int64_t* capacity) except -1:
    """The rows that a block usually has room for, and its entries."""
    cdef double length = y.entries / max(<double>y.rows, 1) + 1
    cdef int64_t entries = <int64_t>min(BLOCK_ENTRIES >> (span_of(y) >= BLOCK_ENTRIES), 2 * most * length)
    capacity[0] = max(min(y.entries, entries), y.longest)
    return min(round_up(<int64_t>(0.8 * entries / length) + 1, LANES), most)


cdef inline int64_t block_bytes(Side side, int64_t capacity, int64_t dense_capacity) except -1:
    if capacity >= 2**30:
        raise ValueError(f"a row has {side.longest:,} entries, which is past the limit")
    cdef Lists lists
    return 8 * (dense_capacity + size_lists(&lists, side, capacity, SPREAD) + 16) + 12 * capacity


cdef inline int64_t block_end(Side side, int64_t first, int64_t end, int64_t capacity) noexcept nogil:
    """How far from `first` the rows fit."""
    while side.starts[end] - side.starts[first] > capacity:
        end -= 1
    return end


cdef inline void invert(
    Block* block, char* memory, Side side, int64_t first, int64_t end, int64_t dense_capacity
) noexcept nogil:
    cdef Lists* lists = &block.lists
    cdef int64_t row, at, entries = side.starts[end] - side.starts[first], padded = round_up(end - first, LANES)
    cdef int64_t listed = 0, dense = 0, least_dense = max(ceil_div(padded, DENSE_SHARE), 2)
    cdef int64_t words = size_lists(lists, side, entries, SPREAD)
    cdef List* found
    block.dense = <double*>memory
    block.values = block.dense + dense_capacity
    block.rows = <int32_t*>(block.values + entries)
    place_lists(lists, <int64_t*>aligned(<size_t>(block.rows + entries)), words)
    memset(lists.lists, 0, 8 * words)
    count_columns(lists, side.columns + side.starts[first], entries)
    for at in range(lists.slots):
        found = lists.lists + at
        if found.count >= least_dense and dense + padded <= dense_capacity:
            found[0], dense = List(dense, DENSE), dense + padded
        else:
            listed += found.count
            found.start = listed
    memset(block.dense, 0, dense * sizeof(double))
    for row in range(end - 1, first - 1, -1):  # lists are filled from their ends
        for at in range(side.starts[row], side.starts[row + 1]):
            found = list_of(lists, side.columns[at])
            if found.count == DENSE:
                block.dense[found.start + row - first] = 1 if side.values == NULL else side.values[at]
                continue
            found.start -= 1
            block.rows[found.start] = row - first
            if side.values != NULL:
                block.values[found.start] = side.values[at]
