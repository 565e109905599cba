"""A table of bytes that counts the rows which hold each item, and the pairs of rows that share a rare one.

Items share its slots, so a count can be too high. One is certain: an item that is counted once is in no other row.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t

from ..engine.threads cimport Work, run_tasks, threads_for
from ..util.arrays cimport ceil_div, data_of, integers, prefetch
from ..util.atomics cimport atomic_swap_byte
from ..util.hashing cimport bucket_of, mixed
from .buffer cimport Buffer

import numpy as np

cnp.import_array()

cdef enum:
    AHEAD = 32  # slots whose cache misses overlap
    STEP_ENTRIES = 1 << 15
    ENTRY_COST = 4  # nanoseconds


def count_items(cnp.ndarray table, cnp.ndarray starts, cnp.ndarray columns, cnp.ndarray rows, int workers):
    """Adds the items of these rows (None for all) to a uint8 table of up to 2**32 slots.

    Counts stop at 255. Threads that meet in a slot can lose a step, but never leave it below 2.
    """
    (<Counting>Counting.__new__(Counting, table, starts, columns, rows)).start(workers)


def unshared(cnp.ndarray table, cnp.ndarray starts, cnp.ndarray columns, cnp.ndarray rows, int workers):
    """For each of these rows (None for all), how many of its items were counted once."""
    cdef Counting work = Counting.__new__(Counting, table, starts, columns, rows)
    result = np.zeros(work.count, np.int64)
    work.unshared = integers(result)
    work.start(workers)
    return result


def counts_of(cnp.ndarray table, cnp.ndarray columns):
    """The count of each of these items."""
    cdef const uint8_t* slots = <uint8_t*>data_of(table, 1)
    cdef const int64_t* column = integers(columns)
    cdef int64_t k, size = len(table), count = len(columns)
    result = np.empty(count, np.uint8)
    cdef uint8_t* counts = <uint8_t*>data_of(result, 1)
    with nogil:
        for k in range(count):
            prefetch(slots + slot_in(size, column[min(k + AHEAD, count - 1)]))
            counts[k] = slots[slot_in(size, column[k])]
    return result


def meetings(cnp.ndarray rows, cnp.ndarray lists, cnp.ndarray starts, cnp.ndarray holders, cnp.ndarray firsts, most):
    """Each pair (i, j) once, where some k has rows[k] = i and j in list lists[k], and firsts[i] <= j < i.

    List l is holders[starts[l]:starts[l + 1]]. It rises, as do `rows`. None if there are more than `most` pairs.
    """
    cdef const int64_t* row = integers(rows)
    cdef const int64_t* listed = integers(lists)
    cdef const int64_t* start = integers(starts)
    cdef const int64_t* holder = integers(holders)
    cdef const int64_t* first = integers(firsts)
    met_array = np.zeros(len(firsts), np.int64)
    cdef int64_t* last_met = integers(met_array)
    cdef Buffer later = Buffer(), earlier = Buffer()
    cdef int64_t k, at, i, j, most_bytes = 8 * most
    for k in range(len(rows)):
        i = row[k]
        for at in range(start[listed[k]], start[listed[k] + 1]):
            j = holder[at]
            if j >= i:
                break
            if j >= first[i] and last_met[j] != i:
                last_met[j] = i
                later.append(i)
                earlier.append(j)
        if later.size > most_bytes:
            return None
        if k & 0xFFF == 0:
            PyErr_CheckSignals()
    return later.as_array(), earlier.as_array()


cdef inline int64_t slot_in(int64_t size, int64_t column) noexcept nogil:
    return bucket_of(mixed(column), size)


cdef inline void add_one(uint8_t* slot) noexcept nogil:
    cdef uint8_t seen = slot[0]
    if seen < 255 and atomic_swap_byte(slot, seen + 1) != seen:
        atomic_swap_byte(slot, max(seen + 1, 2))


@cython.final
@cython.internal
cdef class Counting(Work):
    cdef uint8_t* table
    cdef const int64_t* starts
    cdef const int64_t* columns
    cdef const int64_t* rows
    cdef int64_t* unshared  # NULL while counting
    cdef int64_t size, count, step

    def __cinit__(self, table, starts, columns, rows):
        if not 0 < len(table) <= 1LL << 32:
            raise ValueError(f"a table of counts cannot have {len(table):,} slots")
        self.table, self.size = <uint8_t*>data_of(table, 1), len(table)
        self.starts, self.columns, self.rows = integers(starts), integers(columns), integers(rows)
        self.count = len(starts) - 1 if rows is None else len(rows)
        self.step = 1 + STEP_ENTRIES * len(starts) // (len(columns) + len(starts))

    cdef int start(self, int workers) except -1:
        cdef int64_t tasks = ceil_div(self.count, self.step)
        return run_tasks(self, tasks, threads_for(<double>tasks * STEP_ENTRIES * ENTRY_COST, workers), None)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        """An item waits in a ring while its slot is fetched, so that short rows overlap their misses too."""
        cdef uint8_t* slots[AHEAD]
        cdef int64_t owners[AHEAD]
        cdef uint8_t* table = self.table
        cdef int64_t* unshared = self.unshared
        cdef const int64_t* columns = self.columns
        cdef int64_t k, row, at, size = self.size, taken = 0
        for k in range(task * self.step, min((task + 1) * self.step, self.count)):
            row = k if self.rows == NULL else self.rows[k]
            for at in range(self.starts[row], self.starts[row + 1]):
                if taken >= AHEAD:
                    visit(slots[taken & AHEAD - 1], unshared, owners[taken & AHEAD - 1])
                slots[taken & AHEAD - 1], owners[taken & AHEAD - 1] = table + slot_in(size, columns[at]), k
                prefetch(slots[taken & AHEAD - 1])
                taken += 1
        for k in range(min(taken, AHEAD)):
            visit(slots[k], unshared, owners[k])


cdef inline void visit(uint8_t* slot, int64_t* unshared, int64_t owner) noexcept nogil:
    if unshared == NULL:
        add_one(slot)
    else:
        unshared[owner] += slot[0] == 1
