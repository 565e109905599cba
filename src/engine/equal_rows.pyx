"""Finds the rows that equal an earlier one, so that a search need only look at the first of them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ..util.arrays cimport ceil_div, data_of, integers, prefetch
from ..util.codes cimport Codes, codes_of, row_of, word_of
from ..util.hashing cimport bucket_of, fibonacci_hash, mixed
from .threads cimport Work, run_tasks

import numpy as np

cnp.import_array()

cdef enum:
    BATCH = 64  # rows whose places in a hash table are fetched together
    TASK_BYTES = 1 << 19


def equal_rows(tuple source, cnp.ndarray starts=None):
    """Two uint32 arrays: `distinct`, the rows that equal no earlier one; and `following`, for each row the next that
    equals it, or 0. That is empty if all rows are distinct.

    With int64 `starts`, lengths vary: row i is array[starts[i]:starts[i + 1]], for the source's 1-D array.
    """
    cdef Matching work = Matching.__new__(Matching)
    cdef int item_size = source[0].itemsize
    if starts is None:
        work.codes = codes_of(source)
    else:
        work.codes = Codes(<uint8_t*>data_of(source[0], item_size), NULL, len(starts) - 1, item_size)
    cdef int64_t count = work.codes.count
    slots, first, following = np.zeros(2 * count + 1, np.uint64), np.ones(count, bool), np.zeros(count, np.uint32)
    work.starts, work.slots, work.slot_count = integers(starts), <uint64_t*>integers(slots), len(slots)
    work.first, work.following = <uint8_t*>data_of(first, 1), <uint32_t*>data_of(following, 4)
    work.step = ceil_div(TASK_BYTES, max(work.codes.size, 1))
    run_tasks(work, ceil_div(count, work.step), 1, None)
    del slots
    distinct = np.arange(count, dtype=np.uint32)[first]
    return distinct, following if len(distinct) < count else np.empty(0, np.uint32)


@cython.final
@cython.internal
cdef class Matching(Work):
    """Enters the rows, last first, in a hash table whose slots hold half a hash and a row number plus one."""
    cdef Codes codes
    cdef const int64_t* starts
    cdef uint32_t* following
    cdef uint8_t* first
    cdef uint64_t* slots
    cdef int64_t slot_count, step

    cdef inline const uint8_t* row(self, int64_t i) noexcept nogil:
        return row_of(&self.codes, i if self.starts == NULL else self.starts[i])

    cdef inline int64_t size(self, int64_t i) noexcept nogil:
        return self.codes.size * (1 if self.starts == NULL else self.starts[i + 1] - self.starts[i])

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef const uint8_t* row
        cdef int64_t k, word, count, size
        cdef int64_t end = self.codes.count - task * self.step, start = max(end - self.step, 0)
        cdef uint64_t keys[BATCH]
        cdef uint64_t key, at, later, slot_count = self.slot_count
        cdef uint64_t* slots = self.slots
        while end > start and (self.starts == NULL or not self.stopped(worker)):
            count = min(end - start, BATCH)
            for k in range(count - 1, -1, -1):  # memory is quicker read forwards
                key, row, size = 0, self.row(end - 1 - k), self.size(end - 1 - k)
                for word in range(ceil_div(size, 8)):
                    key = fibonacci_hash(key ^ key >> 32 ^ word_of(row, size, word))
                keys[k] = mixed(key ^ size)
                prefetch(slots + bucket_of(keys[k], slot_count))
            for k in range(count):
                end -= 1
                at = bucket_of(keys[k], slot_count)
                while slots[at]:
                    later = (slots[at] & UINT32_MAX) - 1
                    if slots[at] >> 32 == keys[k] & UINT32_MAX:
                        size = self.size(end)
                        if size == self.size(later) and memcmp(self.row(end), self.row(later), size) == 0:
                            self.following[end], self.first[later] = <uint32_t>later, False
                            break
                    at = at + 1 if at + 1 < slot_count else 0
                slots[at] = keys[k] << 32 | (end + 1)
