"""Finds the rows that equal an earlier one, so that a search need only look at the first of them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from ..util.arrays cimport ceil_div, prefetch
from ..util.codes cimport Codes, codes_of, row_of, word_of
from ..util.hashing cimport bucket_of, fibonacci_hash, mixed
from .threads cimport Work, run_tasks

import numpy as np

cnp.import_array()

cdef enum:
    BATCH = 64  # rows whose places in a hash table are fetched together
    TASK_BYTES = 1 << 19


@cython.final
cdef class Groups(Work):
    """Finds equal rows, last row first, in a hash table whose slots hold half a hash and a row number plus one.

    With int64 `starts`, lengths vary: row i is array[starts[i]:starts[i + 1]], for the source's 1-D array.
    """

    def __cinit__(self, tuple source, cnp.ndarray starts=None):
        self.source = source
        if starts is None:
            self.codes = codes_of(source)
        else:
            self.codes = Codes(<uint8_t*>cnp.PyArray_DATA(source[0]), NULL, len(starts) - 1, source[0].itemsize)
            self.starts = <int64_t*>cnp.PyArray_DATA(starts)
        self.slot_count = 2 * self.codes.count + 1
        slots, leads = np.zeros(self.slot_count, np.uint64), np.ones(self.codes.count, bool)
        self.following = np.zeros(self.codes.count, np.uint32)
        self.slots, self.leads = <uint64_t*>cnp.PyArray_DATA(slots), <uint8_t*>cnp.PyArray_DATA(leads)
        self.next_copy = <uint32_t*>cnp.PyArray_DATA(self.following)
        run_tasks(self, ceil_div(self.codes.count, ceil_div(TASK_BYTES, self.codes.size)), 1, None)
        del slots
        self.leaders = np.arange(self.codes.count, dtype=np.uint32)[leads]

    def __len__(self):
        return len(self.leaders)

    cdef inline const uint8_t* row(self, int64_t i) noexcept nogil:
        return row_of(&self.codes, i if self.starts == NULL else self.starts[i])

    cdef inline int64_t size(self, int64_t i) noexcept nogil:
        return self.codes.size * (1 if self.starts == NULL else self.starts[i + 1] - self.starts[i])

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Codes codes = self.codes
        cdef const uint8_t* row
        cdef int64_t k, word, count, size, step = ceil_div(TASK_BYTES, codes.size)
        cdef int64_t end = codes.count - task * step, start = max(end - step, 0)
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
                            self.next_copy[end], self.leads[later] = <uint32_t>later, False
                            break
                    at = at + 1 if at + 1 < slot_count else 0
                slots[at] = keys[k] << 32 | (end + 1)
