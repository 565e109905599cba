"""Puts the entries of sparse rows in order."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..util.arrays cimport ceil_div, integers, new_array
from ..util.atomics cimport atomic_store

import numpy as np

cnp.import_array()

cdef enum:
    RANKED = 12  # so few entries are placed by counting the smaller ones, which never mispredicts


cdef void sort_entries(Entry* entries, Entry* spare, int64_t count) noexcept nogil:
    cdef int64_t k
    for k in range(1, count):
        if entries[k].key < entries[k - 1].key:
            memcpy(spare, entries, count * sizeof(Entry))
            sort_into(entries, spare, count)
            return


cdef void sort_into(Entry* out, Entry* source, int64_t count) noexcept nogil:
    """Merge sort. Both arrays begin with the same entries, and take turns as the output."""
    cdef int64_t k, other, rank, half = count // 2
    if count <= RANKED:
        for k in range(count):
            rank = 0
            for other in range(k):
                rank += source[other].key <= source[k].key
            for other in range(k + 1, count):
                rank += source[other].key < source[k].key
            out[rank] = source[k]
        return
    sort_into(source, out, half)
    sort_into(source + half, out + half, count - half)
    # Merging from both ends at once gives two independent chains, and neither can run past its halves.
    cdef int64_t left = 0, right = half, last_left = half - 1, last_right = count - 1, second
    for k in range(half):
        second = source[right].key < source[left].key
        out[k] = source[left + ((right - left) & -second)]
        left, right = left + 1 - second, right + second
        second = source[last_right].key < source[last_left].key
        out[count - 1 - k] = source[last_right + ((last_left - last_right) & -second)]
        last_left, last_right = last_left - second, last_right - 1 + second
    if count % 2:
        out[half] = source[left if left <= last_left else right]


@cython.final
@cython.internal
cdef class RowSort(Work):
    cdef const int64_t* starts
    cdef int64_t* columns
    cdef uint64_t* values
    cdef int64_t rows, step, repeats
    cdef Scratch scratch

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Entry* entries = <Entry*>scratch_of(self.scratch, worker)
        cdef int64_t row, k, start, count
        cdef int64_t* columns
        for row in range(task * self.step, min((task + 1) * self.step, self.rows)):
            start, count = self.starts[row], self.starts[row + 1] - self.starts[row]
            columns = self.columns + start
            if rises(columns, count):
                continue
            for k in range(count):
                entries[k] = Entry(columns[k], 0 if self.values == NULL else self.values[start + k])
            sort_entries(entries, entries + count, count)
            for k in range(count):
                columns[k] = entries[k].key
                if self.values != NULL:
                    self.values[start + k] = entries[k].payload
            if not self.repeats and not rises(columns, count):
                atomic_store(&self.repeats, True)


cdef inline bint rises(const int64_t* columns, int64_t count) noexcept nogil:
    cdef int64_t k
    for k in range(1, count):
        if columns[k] <= columns[k - 1]:
            return False
    return True


def sort_rows(cnp.ndarray starts, cnp.ndarray columns, cnp.ndarray values):
    """Sorts each row by column, in place, along with `values` (of eight bytes, or None). Says if a column repeats."""
    cdef RowSort work = RowSort.__new__(RowSort)
    cdef int64_t row, longest = 0, count = len(columns)
    cdef int workers = threads_for(5.0 * count, 0)
    work.starts, work.columns = integers(starts), integers(columns)
    work.values = <uint64_t*>integers(values)
    work.rows = len(starts) - 1
    work.step = 1 + 4096 * work.rows // (count + work.rows + 1)
    for row in range(work.rows):
        longest = max(longest, work.starts[row + 1] - work.starts[row])
    work.scratch = Scratch.__new__(Scratch, workers, 2 * longest * sizeof(Entry))
    run_tasks(work, ceil_div(work.rows, work.step), workers, None)
    return work.repeats != 0


def grouped(cnp.ndarray keys, int64_t count):
    """A stable counting sort of int64 keys below `count`: where each key's group starts, and the order."""
    cdef cnp.ndarray start_array = np.zeros(count + 1, np.int64)
    cdef cnp.ndarray order_array = new_array(len(keys), cnp.NPY_INT64)
    cdef const int64_t* key = integers(keys)
    cdef int64_t* starts = integers(start_array)
    cdef int64_t* order = integers(order_array)
    cdef int64_t k
    for k in range(len(keys)):
        starts[key[k]] += 1
        if k & 0xFFFFF == 0:
            PyErr_CheckSignals()
    for k in range(count):
        starts[k + 1] += starts[k]
    for k in range(len(keys) - 1, -1, -1):
        starts[key[k]] -= 1
        order[starts[key[k]]] = k
        if k & 0xFFFFF == 0:
            PyErr_CheckSignals()
    return start_array, order_array


def gathered(cnp.ndarray items, cnp.ndarray sources, cnp.ndarray starts):
    """Stretches of an array of 8-byte items, end to end: the k-th goes from `sources[k]` to `starts[k]`."""
    cdef const int64_t* item = integers(items)
    cdef const int64_t* source = integers(sources)
    cdef const int64_t* start = integers(starts)
    cdef cnp.ndarray result = new_array(start[len(sources)], cnp.PyArray_TYPE(items))
    cdef int64_t* out = integers(result)
    cdef int64_t k
    for k in range(len(sources)):
        memcpy(out + start[k], item + source[k], 8 * (start[k + 1] - start[k]))
        if k & 0xFFF == 0:
            PyErr_CheckSignals()
    return result
