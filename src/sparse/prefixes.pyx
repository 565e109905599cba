"""The steps of a prefix filter whose sets are never in memory together. See fastdist/_external/prefixes.py."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..util.arrays cimport data_of, integers, prefetch
from ..util.hashing cimport bucket_of, fibonacci_hash

import numpy as np

cnp.import_array()

cdef enum:
    AHEAD = 32  # keys whose slots are on their way from memory
    MOST_PROBES = 64


def prefixes(cnp.ndarray starts, cnp.ndarray columns, cnp.ndarray counts, cnp.ndarray lengths, cnp.ndarray cores):
    """The first `lengths[i]` items of each row i by (count, column), less those that no other row has. Returns the
    items and their tags: twice the row, plus one for an item in the core, the first `cores[i]`."""
    items, tags = np.empty(lengths.sum(), np.int64), np.empty(lengths.sum(), np.uint32)
    cdef const int64_t* start = integers(starts)
    cdef const int64_t* column = integers(columns)
    cdef const int64_t* length = integers(lengths)
    cdef const int64_t* core = integers(cores)
    cdef const uint8_t* count = <uint8_t*>data_of(counts, 1)
    cdef int64_t* item = integers(items)
    cdef uint32_t* tag = <uint32_t*>data_of(tags, 4)
    cdef int64_t i, k, rank, singles, rows = len(starts) - 1, size = 0
    cdef int64_t ranks[256]
    with nogil:
        for i in range(rows):
            singles = 0
            for k in range(start[i], start[i + 1]):
                singles += count[k] == 1
            if singles >= length[i]:
                continue
            memset(ranks, 0, sizeof(ranks))
            for k in range(start[i], start[i + 1]):
                ranks[count[k]] += 1
            rank = 0
            for k in range(256):
                ranks[k], rank = rank, rank + ranks[k]
            for k in range(start[i], start[i + 1]):
                rank = ranks[count[k]]
                ranks[count[k]] = rank + 1
                if rank < length[i] and count[k] > 1:
                    item[size], tag[size] = column[k], 2 * i + (rank < core[i])
                    size += 1
    return items[:size], tags[:size]


cdef struct Holding:
    int64_t item, rows
    uint64_t zones, core_zones


@cython.final
cdef class Holders:
    """The zones of the rows that have each item in a prefix. In a crowded table items share a slot, which only adds
    zones."""
    cdef cnp.ndarray array
    cdef Holding* table
    cdef uint64_t slots

    def __cinit__(self, uint64_t slots):
        self.array, self.slots = np.zeros((slots + MOST_PROBES) * sizeof(Holding) // 8, np.int64), slots
        self.table = <Holding*>integers(self.array)

    cdef inline Holding* find(self, const int64_t* items, int64_t k, int64_t count) noexcept nogil:
        prefetch(self.table + bucket_of(fibonacci_hash(items[min(k + AHEAD, count - 1)]), self.slots))
        cdef Holding* slot = self.table + bucket_of(fibonacci_hash(items[k]), self.slots)
        cdef Holding* last = slot + MOST_PROBES
        while slot < last and slot.rows and slot.item != items[k]:
            slot += 1
        return slot

    def add(self, cnp.ndarray items, cnp.ndarray tags, int zone):
        cdef const int64_t* item = integers(items)
        cdef const uint32_t* tag = <uint32_t*>data_of(tags, 4)
        cdef int64_t k, count = len(items)
        cdef Holding* slot
        with nogil:
            for k in range(count):
                slot = self.find(item, k, count)
                if slot.rows == 0:
                    slot.item = item[k]
                slot.rows += 1
                slot.zones |= <uint64_t>1 << zone
                slot.core_zones |= <uint64_t>(tag[k] & 1) << zone

    def marks(self, cnp.ndarray items, cnp.ndarray tags):
        """The rows that meet another, and the zones where they do. One of the two has the item in its core."""
        cdef int64_t k, count = len(items), size = 0
        rows, marks = np.empty(count, np.uint32), np.zeros(count, np.uint64)
        cdef const int64_t* item = integers(items)
        cdef const uint32_t* tag = <uint32_t*>data_of(tags, 4)
        cdef uint32_t* row = <uint32_t*>data_of(rows, 4)
        cdef uint64_t* mark = <uint64_t*>integers(marks)
        cdef const Holding* slot
        with nogil:
            for k in range(count):
                slot = self.find(item, k, count)
                if slot.rows > 1 and slot.core_zones:
                    size += size == 0 or row[size - 1] != tag[k] >> 1
                    row[size - 1] = tag[k] >> 1
                    mark[size - 1] |= slot.zones if tag[k] & 1 else slot.core_zones
        return rows[:size], marks[:size]
