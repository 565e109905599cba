"""Builds the inverted index that index.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..util.arrays cimport ceil_div, data_of, integers, new_array, prefetch, round_up
from .entries cimport Entry
from .lists cimport List, count_columns, home_slot, place_lists, size_lists
from .rows cimport Row, Side, row_at

import numpy as np

cnp.import_array()

cdef enum:
    DENSE_SHARE = 32  # a column that one row in this many holds is quicker to add as a vector
    STEP_ENTRIES = 1 << 14
    STEP_SLOTS = 256
    MOST_MARKED = 1 << 21  # entries. A filter for more is no quicker to read than the table

cdef enum Stage:
    COUNTING, RANKING, MEASURING, FILLING, SORTING, SPREADING


def inverted(Side y, int64_t floor, bint self_join, double scale, kept, int workers):
    """The fields of an InvertedIndex, as far as `dense`. A sample stands for `scale` times its rows.
    Only the rows in the mask `kept` are listed, or all if that is None."""
    cdef Builder builder = Builder.__new__(Builder)
    cdef Index* index = &builder.index
    builder.y, builder.step = y, 1 + STEP_ENTRIES * y.rows // (y.entries + y.rows + 1)
    table, ranked = np.zeros(size_lists(&index.lists, y, y.entries, 3), np.int64), new_array(y.entries, cnp.NPY_INT64)
    place_lists(&index.lists, integers(table), len(table))
    index.ranked, index.floor, index.self_join = <Posting*>integers(ranked), floor, self_join
    index.short_list, workers = <int64_t>(<double>SHORT_LIST / scale), threads_for(10.0 * y.entries, workers)

    cdef int64_t slot, length, listed = 0, longest = 0, tasks = ceil_div(y.rows, builder.step)
    cdef bint thinned = floor or y.holds_nan or kept is not None
    builder.kept = NULL if kept is None else <uint8_t*>data_of(kept, 1)
    builder.run_stage(COUNTING, tasks, 1, 0)
    builder.run_stage(RANKING, tasks, workers, 2 * y.longest * sizeof(Entry))
    if thinned:
        builder.run_stage(MEASURING, tasks, 1, 0)
    cdef List* lists = index.lists.lists
    for slot in range(index.lists.slots + 1):  # each list is filled from its end
        length = lists[slot].start if thinned else lists[slot].count * (lists[slot].count > self_join)
        listed, longest = listed + length, max(longest, length)
        lists[slot].start = listed
    postings = new_array(listed, cnp.NPY_INT64)
    index.postings = <Posting*>integers(postings)
    builder.run_stage(FILLING, tasks, 1, 0)
    if longest > index.short_list:
        workers = min(workers, 1 + listed // longest)  # which keeps their spare room within the size of the lists
        builder.run_stage(SORTING, ceil_div(index.lists.slots, STEP_SLOTS), workers, longest * sizeof(Posting))
    ranked, dense = ranked if self_join else np.empty(0, np.int64), builder.spread(table, 0 if floor else longest)
    return table, index.lists.slots, postings, ranked, index.short_list, longest, builder.mark(), *dense


@cython.final
@cython.internal
cdef class Builder(Work):
    cdef Side y
    cdef Index index
    cdef Stage stage
    cdef Scratch scratch
    cdef int64_t step
    cdef const uint8_t* kept
    cdef const int64_t* dense_slots
    cdef uint16_t* dense

    cdef int run_stage(self, Stage stage, int64_t tasks, int workers, size_t scratch_bytes) except -1:
        self.stage, self.scratch = stage, Scratch.__new__(Scratch, workers, scratch_bytes)
        return run_tasks(self, tasks, workers, None)

    cdef object mark(self):
        cdef int64_t at, entries = self.y.entries
        if self.index.self_join or self.index.lists.keys == NULL or entries > MOST_MARKED:
            return np.empty(0, np.int64)
        marks = np.zeros(1 << int(entries // 4).bit_length(), np.int64)
        cdef uint64_t* first = <uint64_t*>integers(marks)
        cdef uint64_t* word
        cdef uint64_t bits, words = len(marks)
        for at in range(entries):
            word = mark_of(first, words, self.y.columns[at], &bits)
            word[0] |= bits
        return marks

    cdef tuple spread(self, table, int64_t longest):
        """Makes the longest lists dense columns too, which may take as much memory as all the lists."""
        cdef int64_t least = self.y.rows // DENSE_SHARE + self.index.short_list + 1
        if longest < least:
            return INT64_MAX, np.empty(0, np.int64), np.empty(0, np.uint16)
        lengths = np.diff(table.view(np.uint32)[: 2 * self.index.lists.slots + 2 : 2])
        slots = np.flatnonzero(lengths >= least)
        while len(slots) * self.y.rows > 4 * self.y.entries:
            least *= 2
            slots = slots[lengths[slots] >= least]
        dense = np.zeros(len(slots) * round_up(self.y.rows, DENSE_UNIT) + DENSE_UNIT, np.uint16)
        dense = dense[-<size_t>data_of(dense, 2) % 64 // 2 :][: len(dense) - DENSE_UNIT]
        self.dense_slots, self.dense = integers(slots), <uint16_t*>data_of(dense, 2)
        self.run_stage(SPREADING, len(slots), 1, 0)
        return least, slots, dense

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* scratch = scratch_of(self.scratch, worker)
        cdef const List* lists = self.index.lists.lists
        cdef Posting* postings = self.index.postings
        cdef const int64_t* starts = self.y.starts
        cdef int64_t i, at, slot, first = task * self.step, end = min(first + self.step, self.y.rows)
        cdef Row row
        if self.stage == COUNTING:
            count_columns(&self.index.lists, self.y.columns + starts[first], starts[end] - starts[first])
        elif self.stage == RANKING:
            for i in range(first, end):
                for at in range(starts[i + 1], starts[min(i + 2, end)]):
                    slot = home_slot(&self.index.lists, self.y.columns[at])
                    prefetch(lists + slot)
                    if self.index.lists.keys != NULL:
                        prefetch(self.index.lists.keys + slot)
                row = row_at(self.y, i)
                rank(&self.index, self.y.term, &row, self.index.ranked + starts[i], <Entry*>scratch)
        elif self.stage == SORTING:
            for i in range(task * STEP_SLOTS, min((task + 1) * STEP_SLOTS, self.index.lists.slots)):
                if lists[i + 1].start - lists[i].start > self.index.short_list:
                    sort_by_rest(postings + lists[i].start, <Posting*>scratch, lists[i + 1].start - lists[i].start)
        elif self.stage == SPREADING:
            for at in range(lists[self.dense_slots[task]].start, lists[self.dense_slots[task] + 1].start):
                self.dense[task * round_up(self.y.rows, DENSE_UNIT) + postings[at].number] = postings[at].weight
        else:
            self.distribute(first, end)

    cdef void distribute(self, int64_t first, int64_t end) noexcept nogil:
        """Counts the rows' postings, or puts them in their lists."""
        cdef const Posting* ranked = self.index.ranked
        cdef List* lists = self.index.lists.lists
        cdef List* found
        cdef Posting entry
        cdef int64_t row, at, last = self.y.entries - 1
        cdef bint filling = self.stage == FILLING
        for row in range(first, end):
            if self.kept != NULL and not self.kept[row]:
                continue
            for at in range(self.y.starts[row], self.y.starts[row + 1]):
                prefetch(lists + ranked[min(at + 48, last)].number)
                entry = ranked[at]
                found = lists + entry.number
                if not filling:
                    found.start += entry.weight != 0
                    continue
                prefetch(self.index.postings + lists[ranked[min(at + 24, last)].number].start - 1)
                if entry.weight:
                    found.start -= 1
                    self.index.postings[found.start] = Posting(row, entry.weight, entry.rest)


cdef void sort_by_rest(Posting* postings, Posting* spare, int64_t count) noexcept nogil:
    """Falling: a radix sort, or for a few an insertion sort."""
    cdef uint32_t low[256]
    cdef uint32_t high[256]
    cdef int64_t k, at
    cdef uint32_t lows = 0, highs = 0
    if count <= SHORT_LIST:
        for k in range(1, count):
            at = k
            while at and postings[at - 1].rest < postings[at].rest:
                postings[at - 1], postings[at] = postings[at], postings[at - 1]
                at -= 1
        return
    memset(low, 0, sizeof(low))
    memset(high, 0, sizeof(high))
    for k in range(count):
        low[postings[k].rest & 255] += 1
        high[postings[k].rest >> 8] += 1
    for k in range(255, -1, -1):
        low[k], lows = lows, lows + low[k]
        high[k], highs = highs, highs + high[k]
    for k in range(count):
        spare[low[postings[k].rest & 255]] = postings[k]
        low[postings[k].rest & 255] += 1
    for k in range(count):
        postings[high[spare[k].rest >> 8]] = spare[k]
        high[spare[k].rest >> 8] += 1
