# The inverted index: lists that a search can leave unfinished.
#
# Take each row as a unit vector, whose entries are the roots of their shares of its size. The score of a pair is the
# dot product of these. Whatever the term, total <= score * sqrt(x.size * y.size), so one index serves every metric.
#
# Order the columns from rare to common, and call the norm of a row from an entry on that entry's rest. By
# Cauchy-Schwarz, all that two rows share from some column on scores at most the product of their rests there. Each list
# falls by rest, so a walk can stop where that product gets too small: the prefix filter (Bayardo, Ma and Srikant,
# 2007), for both rows at once and at any threshold. Weights and rests are rounded up to integers, and stay bounds.

cdef enum:
    UNIT = 1 << 15
    GREATEST_REST = UNIT + 1
    FULL_SCORE = UNIT * UNIT
    SHORT_LIST = 24  # such a list is cheaper to walk whole than to sort
    CROWDED_SHARE = 32  # a column that one row in this many holds is quicker to add as a vector
    STEP_ENTRIES = 1 << 14

cdef struct Posting:
    uint32_t number  # in a list, the row; in a ranked row, the column's slot
    uint16_t weight, rest

cdef enum Stage:
    COUNTING, RANKING, MEASURING, FILLING, SORTING, SPREADING


cdef inline uint16_t rounded_up(double share) noexcept nogil:
    return <uint16_t>(sqrt(share) * <double>UNIT) + 1


cdef void sort_by_rest(Posting* postings, Posting* spare, int64_t count) noexcept nogil:
    """A radix sort, falling."""
    cdef uint32_t low[256]
    cdef uint32_t high[256]
    cdef int64_t k
    cdef uint32_t lows = 0, highs = 0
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


@cython.final
cdef class InvertedIndex(Work):
    """The lists of Y, without the postings that cannot score `floor`. They never change once built.

    An index that is `alone` serves only Y against itself. It leaves out the columns that one row holds, and keeps the
    ranked rows for the queries.
    """
    cdef Side y
    cdef Lists lists  # a count is that of the whole column, and a list ends where the next one starts
    cdef Posting* postings
    cdef Posting* ranked
    cdef readonly int64_t floor
    cdef int64_t step
    cdef bint alone
    cdef Stage stage
    cdef Scratch scratch
    cdef object table, posting_array, ranked_array, run_arrays, crowded_arrays
    # Rows that share nothing with a query are equally far from it within each run of `by_size`.
    cdef const int64_t* by_size
    cdef const int64_t* run_starts
    cdef int64_t runs
    # The longest lists again, as a weight for every row. They are in the order of their slots.
    cdef uint16_t* crowded
    cdef const int64_t* crowded_slots
    cdef int64_t crowded_length, crowded_count
    cdef list clean_scores

    def __cinit__(self, SparseMeasure measure, int64_t floor, bint alone, int workers):
        self.y, self.floor, self.alone, self.clean_scores = measure.y, floor, alone, []
        cdef int64_t entries = self.y.entries
        self.table = new_array(size_lists(&self.lists, self.y, entries, 3) // 8, cnp.NPY_INT64)
        clear_lists(&self.lists, cnp.PyArray_BYTES(self.table))
        self.ranked_array = new_array(entries, cnp.NPY_INT64)
        self.ranked = <Posting*>cnp.PyArray_DATA(self.ranked_array)
        self.step = 1 + STEP_ENTRIES * self.y.rows // (entries + self.y.rows)
        workers = threads_for(10.0 * entries, workers)

        self.run_stage(COUNTING, 1, 0)
        self.run_stage(RANKING, workers, 2 * self.y.longest * sizeof(Entry))
        if floor:
            self.run_stage(MEASURING, 1, 0)
        cdef int64_t longest = self.place_lists()
        self.run_stage(FILLING, 1, 0)
        if longest > SHORT_LIST:
            self.run_stage(SORTING, workers, longest * sizeof(Posting))
        self.spread_crowded(0 if floor else longest)
        self.scratch = None
        if not alone:
            self.ranked_array, self.ranked = None, NULL

        sizes = self.y.size_array[: self.y.rows]
        keys = sizes if measure.recipe.formula == HAMMING else sizes > 0
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[: len(keys) - 1], [True]]))
        self.run_arrays, self.runs = (order, starts), len(starts) - 1
        self.by_size, self.run_starts = <int64_t*>cnp.PyArray_DATA(order), <int64_t*>cnp.PyArray_DATA(starts)

    cdef int run_stage(self, Stage stage, int workers, size_t scratch_bytes) except -1:
        self.stage, self.scratch = stage, Scratch.__new__(Scratch, workers, scratch_bytes)
        if stage == SORTING:
            return run_tasks(self, ceil_div(self.lists.slots, 256), workers, None)
        return run_tasks(self, ceil_div(self.y.rows, self.step), workers, None)

    cdef int64_t place_lists(self) except -1:
        """Points each list at its end, and returns the greatest length."""
        cdef int64_t slot, length, listed = 0, longest = 0
        cdef List* found
        for slot in range(self.lists.slots + 1):
            found = self.lists.lists + slot
            length = found.start if self.floor else found.count * (found.count > self.alone)
            listed, longest = listed + length, max(longest, length)
            found.start = listed
        self.posting_array = new_array(listed, cnp.NPY_INT64)
        self.postings = <Posting*>cnp.PyArray_DATA(self.posting_array)
        return longest

    cdef int spread_crowded(self, int64_t longest) except -1:
        """The vectors may take as much memory as the lists."""
        self.crowded_length = self.y.rows // CROWDED_SHARE + SHORT_LIST
        if longest < self.crowded_length:
            self.crowded_length = INT64_MAX
            return 0
        lengths = np.diff(self.table.view(np.uint32)[: 2 * self.lists.slots + 2 : 2])
        slots = np.flatnonzero(lengths >= self.crowded_length)
        while len(slots) * self.y.rows > 4 * self.y.entries:
            self.crowded_length *= 2
            slots = slots[lengths[slots] >= self.crowded_length]
        self.crowded_arrays = slots, np.zeros(len(slots) * self.crowded_stride() + 32, np.uint16)
        self.crowded_slots, self.crowded_count = <int64_t*>cnp.PyArray_DATA(slots), len(slots)
        self.crowded = <uint16_t*>aligned(<size_t>cnp.PyArray_DATA(self.crowded_arrays[1]))
        self.stage = SPREADING
        return run_tasks(self, self.crowded_count, 1, None)

    cdef inline int64_t crowded_stride(self) noexcept nogil:
        return round_up(self.y.rows, 32)  # whole cache lines

    cdef const uint16_t* crowded_column(self, int64_t slot) noexcept nogil:
        cdef int64_t half, first = 0, count = self.crowded_count
        while count > 1:
            half = count // 2
            first, count = first + half * (self.crowded_slots[first + half] <= slot), count - half
        return self.crowded + first * self.crowded_stride()

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* scratch = scratch_of(self.scratch, worker)
        if self.stage == SORTING:
            self.sort_lists(task * 256, min((task + 1) * 256, self.lists.slots), <Posting*>scratch)
            return
        cdef int64_t i, at, first = task * self.step, end = min(first + self.step, self.y.rows)
        if self.stage == SPREADING:
            i = self.crowded_slots[task]
            for at in range(self.lists.lists[i].start, self.lists.lists[i + 1].start):
                self.crowded[task * self.crowded_stride() + self.postings[at].number] = self.postings[at].weight
            return
        cdef const int64_t* starts = self.y.starts
        cdef Row row
        if self.stage == COUNTING:
            count_columns(&self.lists, self.y.columns + starts[first], starts[end] - starts[first])
        elif self.stage == RANKING:
            for i in range(first, end):
                for at in range(starts[i + 1], starts[min(i + 2, end)]):
                    expect(&self.lists, self.y.columns[at])
                row = self.y.row(i)
                self.rank(&row, self.ranked + starts[i], <Entry*>scratch)
        else:
            self.distribute(first, end)

    cdef void rank(self, const Row* row, Posting* out, Entry* entries) noexcept nogil:
        """Writes the row's entries from rare to common. One that belongs in no list gets the weight 0."""
        cdef int64_t k, slot, rest
        cdef double share, shares = 0, scale = 1 / row.size
        cdef bint listed
        for k in range(row.count):
            slot = slot_of(&self.lists, row.columns[k])
            entries[k] = Entry(<int64_t>self.lists.lists[slot].count << 32 | slot, k)
        sort_entries(entries, entries + row.count, row.count)
        for k in range(row.count - 1, -1, -1):
            share = mass(self.y.term, row.values, entries[k].payload) * scale
            shares += share
            rest = rounded_up(shares)
            listed = (entries[k].key >> 32 > self.alone) & (rest * GREATEST_REST >= self.floor)
            out[k] = Posting(<uint32_t>entries[k].key, rounded_up(share) * listed, rest)

    cdef void distribute(self, int64_t first, int64_t end) noexcept nogil:
        """Counts the rows' postings, or puts them in their lists."""
        cdef const Posting* ranked = self.ranked
        cdef List* lists = self.lists.lists
        cdef List* found
        cdef Posting entry
        cdef int64_t row, at, last = self.y.entries - 1
        cdef bint filling = self.stage == FILLING
        for row in range(first, end):
            for at in range(self.y.starts[row], self.y.starts[row + 1]):
                prefetch(lists + ranked[min(at + 48, last)].number)
                entry = ranked[at]
                found = lists + entry.number
                if not filling:
                    found.start += entry.weight != 0
                    continue
                prefetch(self.postings + lists[ranked[min(at + 24, last)].number].start - 1)
                if entry.weight:
                    found.start -= 1
                    self.postings[found.start] = Posting(row, entry.weight, entry.rest)

    cdef void sort_lists(self, int64_t first, int64_t end, Posting* spare) noexcept nogil:
        cdef int64_t slot, start, length
        for slot in range(first, end):
            start = self.lists.lists[slot].start
            length = self.lists.lists[slot + 1].start - start
            if length > SHORT_LIST:
                sort_by_rest(self.postings + start, spare, length)
