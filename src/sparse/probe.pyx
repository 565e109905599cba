"""Searches the inverted index, one row of X at a time.

A query walks its lists until what is left unseen could not bring a row within the bound by itself. The rows that it
met are measured if their scores and the unseen part together are enough. Walking on shrinks that part, so a query
walks on for as long as that is cheaper than measuring. A top-k goes down in stages, as its bound comes from the rows
met so far.

Sets that nest can be near with a low score, so their first walk goes by each set's share that is left, as well.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, sqrt
from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.core cimport Request, row_bound
from ..engine.deliver cimport first_bound
from ..engine.search cimport Search, stopped_at
from ..engine.threads cimport Scratch, scratch_of, threads_for
from ..simd.vector cimport lane_of, splat, vec
from ..util.arrays cimport aligned, ceil_div, data_of, integers, prefetch, round_up
from ..util.hashing cimport fibonacci_hash, sampled_row
from .entries cimport Entry
from .index cimport DENSE_UNIT, FULL_SCORE, GREATEST_REST, SHORT_LIST, UNIT, Index, Posting, rank
from .lists cimport List, place_lists
from .measure cimport DIFFERENCE, SLACK, Recipe, SparseMeasure, by_roots, least_score, least_share, least_total
from .measure cimport one_term, pair_distance
from .rows cimport COUNT, PRODUCT, Row, Side, Term, row_at
from .sweep cimport COARSE, LINE, MOST_SWEPT_LISTS, TILE, add_column, add_list, collect, find_peaks

import numpy as np

cnp.import_array()

cdef double SCORE_SLACK = 1e-6  # for safety: far more than the rounding in a needed score
cdef double POSTING_COST = 1.5, LIST_COST = 8, PAIR_COST = 20, MERGE_COST = 1.5  # for speed: ns, to steer a walk
cdef uint32_t MEASURED = 0x80000000U  # in a score, which it makes negative

cdef enum:
    BATCH = 16             # rows whose cache misses overlap
    MARKS_GAIN = 5         # so many columns are ruled out by the marks in the time that one is ranked
    LONG_QUERY = 1 << 14   # postings, beside which a look at the clock is free
    # Threads are as many as fit in this much memory each, or in this much for each entry and row of Y.
    THREAD_BYTES = 4 << 20
    ENTRY_BYTES = 40

cdef struct Tally:
    int64_t entries, lists, walked, touched, swept, candidates, measured, merged

cdef struct Cursor:
    const Posting* at
    const Posting* end
    int64_t weight, rest, slot

cdef struct Query:
    Row x
    int worker
    int64_t i          # the sink's number for x
    int64_t end_row    # rows of Y from here on do not count
    Cursor* cursors
    int64_t lists, short_list
    uint32_t* scores   # of each row of Y
    uint32_t* met      # the rows whose scores are not 0
    int64_t met_count
    uint32_t* chosen   # some of those, with their scores negated in `keys`
    int32_t* keys
    int16_t* coarse
    int32_t* peaks
    int32_t* places    # a hash table of x's columns, and its chains: one more than an entry's place in x, or 0
    int32_t* chains
    int shift
    bint hashed
    double excess      # no score is more than this above the true one
    double bound
    int64_t needed     # no row that scores less is within the bound
    int64_t unseen     # no score would rise by more if the lists were walked to their ends
    Tally tally


cdef inline void fetch(const void* start, const void* end, int64_t most_lines) noexcept nogil:
    cdef int64_t at
    for at from 0 <= at < min(<const char*>end - <const char*>start, 64 * most_lines) by 64:
        prefetch(<const char*>start + at)


cdef inline int64_t needed_score(const Recipe* recipe, double size, Side y, double bound) noexcept nogil:
    cdef double score = least_score(recipe, size, y, bound)
    return <int64_t>((min(score, 1) - SCORE_SLACK) * <double>FULL_SCORE) if score > SCORE_SLACK else 0


def least_needed(SparseMeasure measure, double bound):
    """The least score that any row of X with entries needs."""
    cdef int64_t i, least = FULL_SCORE
    for i in range(measure.n):
        if measure.x.sizes[i] > 0 and least:
            least = min(least, needed_score(&measure.recipe, measure.x.sizes[i], measure.y, bound))
    return least


cdef inline int64_t least_rest(const Recipe* recipe, double bound, int64_t rest) noexcept nogil:
    """That of a posting which, as the first shared item of two sets that nest, could bring them within the bound."""
    return <int64_t>(sqrt(least_share(recipe, bound, <double>(rest * rest) / <double>FULL_SCORE)) * <double>UNIT)


cdef bint walk(Query* query, int64_t level, int64_t floor, int64_t budget, const Recipe* nesting=NULL) noexcept nogil:
    """Adds the postings that could score `level`, and says whether `budget` of them were enough. With `nesting`, it
    adds only those that could be the first of a pair within the bound."""
    cdef uint32_t* scores = query.scores
    cdef uint32_t* met = query.met + query.met_count
    cdef uint32_t row, score, weight
    cdef int64_t k, least, first = 0, unseen = floor
    cdef Cursor* cursor
    cdef const Posting* at
    cdef const Posting* end
    for k in range(query.lists):
        cursor = query.cursors + k
        if nesting != NULL:
            first = least_rest(nesting, query.bound, cursor.rest)
        if cursor.rest * GREATEST_REST < level or first > GREATEST_REST:
            unseen = max(unseen, cursor.rest * GREATEST_REST)
            break
        at, end, weight, least = cursor.at, cursor.end, cursor.weight, 0
        if end - at > query.short_list:
            end = at + min(end - at, max(budget, 0))
            least = max(first, <int64_t>(<uint32_t>(level + cursor.rest - 1) // <uint32_t>cursor.rest))
        while at < end and at.rest >= least:
            row = at.number
            score = scores[row]
            scores[row], met[0] = score + weight * at.weight, row
            met += score == 0
            at += 1
        if at < cursor.end:
            unseen = max(unseen, cursor.rest * at.rest)
        budget -= at - cursor.at
        query.tally.lists += 1
        query.tally.walked += at - cursor.at
        cursor.at = at
    query.met_count, query.unseen = met - query.met, unseen
    return unseen <= level


cdef int64_t choose(Query* query, int64_t least) noexcept nogil:
    """Picks the rows met that score at least this and are not measured yet, and returns how many they are."""
    cdef const uint32_t* scores = query.scores
    cdef const uint32_t* met = query.met
    cdef uint32_t* chosen = query.chosen
    cdef int32_t* keys = query.keys
    cdef int32_t score, lowest = max(least, 0)
    cdef uint32_t row, end_row = query.end_row
    cdef int64_t k, count = 0
    for k in range(query.met_count):
        row = met[k]
        score = <int32_t>scores[row]
        chosen[count], keys[count] = row, <int32_t>(0U - scores[row])
        count += (score >= lowest) & (row < end_row)
    query.tally.touched += query.met_count
    return count


cdef int64_t to_front(Query* query, int64_t first, int64_t end, int64_t greatest_key) noexcept nogil:
    """Partitions some of the chosen rows by key, and returns where the greater keys begin."""
    cdef uint32_t* chosen = query.chosen
    cdef int32_t* keys = query.keys
    cdef int64_t k
    for k in range(first, end):
        if keys[k] <= greatest_key:
            chosen[k], chosen[first], keys[k], keys[first] = chosen[first], chosen[k], keys[first], keys[k]
            first += 1
    return first


cdef inline int64_t place_of(const Query* query, int64_t column) noexcept nogil:
    return fibonacci_hash(column) >> query.shift


cdef double hashed_total(Term term, Query* query, const Row* y) noexcept nogil:
    """As `pair_total`. A merge waits for each comparison before the next, and these look-ups all overlap."""
    cdef int32_t suspects[64]
    cdef const Row* x = &query.x
    cdef int64_t a, b, k, first, count
    cdef double total = 0
    if not query.hashed:
        for a in range(x.count):
            k = place_of(query, x.columns[a])
            query.chains[a], query.places[k] = query.places[k], a + 1
        query.hashed = True
        query.tally.merged += x.count
    for first from 0 <= first < y.count by 64:
        count = 0
        for b in range(first, min(first + 64, y.count)):
            suspects[count] = b
            count += query.places[place_of(query, y.columns[b])] != 0
        for k in range(count):
            b = suspects[k]
            a = query.places[place_of(query, y.columns[b])]
            while a and x.columns[a - 1] != y.columns[b]:
                a = query.chains[a - 1]
            if a:
                total += 1 if term == COUNT else one_term(term, x.values[a - 1], y.values, b)
    return total


@cython.final
cdef class Probe(Search):
    """One search of an InvertedIndex. Queries leave the scores at zero, and `pool` keeps that memory for the next
    search, which then need not clear a number for each row of Y."""
    cdef Side x, y
    cdef Recipe recipe
    cdef Index index
    cdef object built
    cdef list pool
    cdef const int64_t* by_size
    cdef const int64_t* run_starts
    cdef const int64_t* dense_slots
    cdef const uint16_t* dense
    cdef int64_t runs, dense_count, dense_length, step, wanted, samples, tiles, reach
    cdef Scratch scratch, met_rows
    cdef char* zeros
    cdef int bits
    cdef bint sweeps
    cdef Tally tally

    def __cinit__(self, built, SparseMeasure measure, Request request, bint sweeps, list pool):
        self.built, self.measure, self.request, self.sweeps, self.pool = built, measure, request, sweeps, pool
        self.x, self.y, self.recipe = measure.x, measure.y, measure.recipe
        self.index.lists.first_column, self.index.lists.slots = self.y.first_column, built.slots
        place_lists(&self.index.lists, integers(built.table), len(built.table))
        self.index.postings, self.index.ranked = <Posting*>integers(built.postings), <Posting*>integers(built.ranked)
        self.index.floor, self.index.short_list = built.floor, built.short_list
        self.index.self_join, self.index.mark_words = len(built.ranked) > 0, len(built.marks)
        self.index.marks = <uint64_t*>integers(built.marks) if self.index.mark_words else NULL
        self.by_size, self.run_starts = integers(built.by_size), integers(built.run_starts)
        self.dense_slots, self.dense = integers(built.dense_slots), <uint16_t*>data_of(built.dense, 2)
        self.runs, self.dense_count = len(built.run_starts) - 1, len(built.dense_slots)
        self.dense_length, self.tiles = built.dense_length, ceil_div(measure.m, TILE)
        self.reach = round_up(min(measure.m, self.x.longest * built.longest), 16) + 16  # the rows that a query can meet
        self.bits = min(int(self.x.longest).bit_length() + 5, 20)
        self.wanted = request.k + request.skips_diagonal if request.k and not request.swapped else 0

    def trial(self, int64_t samples):
        """What this many queries do, by the fields of Tally. The sink needs a row for each."""
        self.samples = self.step = samples
        self.run_queries(1, 0, 1, None)
        return self.tally

    def search(self, double cost, int workers, progress):
        self.step = <int64_t>min(1 + 100e3 * self.x.rows / cost, 256)
        self.run_queries(ceil_div(self.x.rows, self.step), cost, workers, progress)

    cdef int run_queries(self, int64_t tasks, double cost, int workers, object progress) except -1:
        cdef int64_t zero_bytes = 6 * self.tiles * TILE, met_bytes = 12 * self.reach + 4 * self.tiles * LINE
        cdef size_t entry_bytes = sizeof(Cursor) + 2 * sizeof(Entry) + sizeof(Posting) + sizeof(int32_t)
        workers = threads_for(cost, workers)
        if zero_bytes + met_bytes > THREAD_BYTES:
            workers = min(workers, ENTRY_BYTES * (self.y.entries + self.y.rows) // (zero_bytes + met_bytes))
        self.prepare(self.measure, self.request, cost, workers, False)
        try:
            zeros, self.met_rows = self.pool.pop()
        except IndexError:
            zeros = ()
        if len(zeros) < self.workers * zero_bytes + 64:
            zeros = np.zeros(self.workers * zero_bytes + 64, np.uint8)
        if self.met_rows is None or self.met_rows.workers < self.workers or self.met_rows.stride < met_bytes:
            self.met_rows = Scratch.__new__(Scratch, self.workers, met_bytes)
        self.zeros = <char*>aligned(<size_t>data_of(zeros, 1))
        self.scratch = Scratch.__new__(Scratch, self.workers, (4 << self.bits) + self.x.longest * entry_bytes)
        for worker in range(self.workers):
            memset(scratch_of(self.scratch, worker), 0, 4 << self.bits)
        self.start(tasks, progress)
        self.pool.append((zeros, self.met_rows))
        return 0

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, k, postings
        cdef Query query
        query.worker, query.tally, query.short_list = worker, self.tally, self.index.short_list
        query.places, query.shift = <int32_t*>scratch_of(self.scratch, worker), 64 - self.bits
        query.cursors = <Cursor*>(query.places + (1 << self.bits))
        query.scores = <uint32_t*>(self.zeros + worker * 6 * self.tiles * TILE)
        query.coarse = <int16_t*>(query.scores + self.tiles * TILE)
        query.met = <uint32_t*>scratch_of(self.met_rows, worker)
        query.chosen, query.keys = query.met + self.reach, <int32_t*>query.met + 2 * self.reach
        query.peaks = query.keys + self.reach
        for k in range(task * self.step, min((task + 1) * self.step, self.x.rows)):
            i = sampled_row(k, self.x.rows) if self.samples else k
            query.x, query.i, query.end_row = row_at(self.x, i), k, i if self.request.triangle else self.y.rows
            if isnan(query.x.size):
                continue
            postings = self.open_lists(&query, i)
            self.answer(&query, postings)
            if self.stopped(worker) if postings + query.x.count > LONG_QUERY else stopped_at(self, worker, k):
                break
        if self.samples:
            self.tally = query.tally

    cdef int64_t open_lists(self, Query* query, int64_t i) noexcept nogil:
        """Puts a cursor at the head of each list of x, and returns their summed length."""
        cdef Entry* entries = <Entry*>(query.cursors + query.x.count)
        cdef Posting* ranked = <Posting*>(entries + 2 * query.x.count)
        cdef const List* lists = self.index.lists.lists
        cdef const int64_t* starts = self.x.starts
        cdef const Posting* postings = self.index.postings
        cdef int64_t k, start, end, count = 0, length = 0, held = query.x.count
        query.chains, query.hashed = <int32_t*>(ranked + query.x.count), False
        if self.index.self_join:
            ranked = self.index.ranked + starts[i]
            self.look_ahead(i)
        else:
            held = rank(&self.index, self.x.term, &query.x, ranked, entries)
        for k in range(held):
            if ranked[k].weight:
                start, end = lists[ranked[k].number].start, lists[ranked[k].number + 1].start
                prefetch(postings + start)
                query.cursors[count] = Cursor(
                    &postings[start], &postings[end], ranked[k].weight, ranked[k].rest, ranked[k].number
                )
                count, length = count + (end > start), length + end - start
        query.lists, query.met_count, query.unseen = count, 0, GREATEST_REST * GREATEST_REST
        query.tally.entries += held + (query.x.count - held) // (1 if self.index.marks == NULL else MARKS_GAIN)
        return length

    cdef void look_ahead(self, int64_t i) noexcept nogil:
        """Fetches the heads of the next row's lists, and the slots of the row after it."""
        cdef const int64_t* starts = self.x.starts
        cdef const Posting* ranked = self.index.ranked
        cdef const List* lists = self.index.lists.lists
        cdef int64_t k, middle = starts[min(i + 2, self.x.rows)]
        for k in range(starts[i + 1], middle):
            prefetch(self.index.postings + lists[ranked[k].number * (ranked[k].weight != 0)].start)
        for k in range(middle, starts[min(i + 3, self.x.rows)]):
            prefetch(lists + ranked[k].number * (ranked[k].weight != 0))

    cdef void answer(self, Query* query, int64_t postings) noexcept nogil:
        cdef int64_t k
        query.bound, query.excess = NAN, 2 * sqrt(query.x.count) * <double>GREATEST_REST + query.x.count + 8
        self.follow_bound(query)
        if self.sweeps and postings > 8 * self.tiles and query.lists <= MOST_SWEPT_LISTS:
            self.sweep(query)
        else:
            self.descend(query, postings)
        # With the sides swapped, rows that share nothing are as far as can be, and a top-k takes the earliest.
        if not (self.request.swapped and 0 < self.request.k <= query.i):
            self.offer_disjoint(query)
        for k in range(query.met_count):
            query.scores[query.met[k]] = 0
        for k in range(query.x.count if query.hashed else 0):
            query.places[place_of(query, query.x.columns[k])] = 0

    cdef void sweep(self, Query* query) noexcept nogil:
        """Takes the best rows as met, and then those that the bound which they give leaves in the running."""
        cdef int64_t k, cut = UNIT, rows = self.y.rows
        cdef const Cursor* cursor
        for k in range(query.lists):
            cursor = query.cursors + min(k + 2, query.lists - 1)
            fetch(cursor.at, cursor.end, 32)
            cursor = query.cursors + k
            if cursor.end - cursor.at >= self.dense_length:
                add_column(query.coarse, self.dense_column(cursor.slot), cursor.weight, rows)
                query.tally.swept += rows
            else:
                add_list(query.coarse, cursor.at, cursor.end, cursor.weight)
                query.tally.lists += 1
                query.tally.touched += cursor.end - cursor.at
        find_peaks(query.coarse, query.peaks, self.tiles)
        query.unseen, query.excess = 0, query.excess + (query.lists << COARSE)
        if self.wanted:
            cut = <int64_t>max(-first_bound(<const int32_t*>query.peaks, self.tiles * LINE, self.wanted), 1)
            self.meet(query, cut, UNIT)
        self.meet(query, 1, cut)
        memset(query.coarse, 0, rows * sizeof(int16_t))
        query.tally.swept += 2 * rows

    cdef const uint16_t* dense_column(self, int64_t slot) noexcept nogil:
        cdef int64_t half, first = 0, count = self.dense_count
        while count > 1:
            half = count // 2
            first, count = first + half * (self.dense_slots[first + half] <= slot), count - half
        return self.dense + first * round_up(self.y.rows, DENSE_UNIT)

    cdef void meet(self, Query* query, int64_t least, int64_t beyond) noexcept nogil:
        least = max(least, query.needed >> COARSE)
        if least >= beyond:
            return
        cdef uint32_t* rows = query.met + query.met_count
        cdef int64_t k, count = collect(query.coarse, query.peaks, self.tiles, least, beyond, rows)
        for k in range(count):
            query.scores[rows[k]] = <uint32_t>query.coarse[rows[k]] << COARSE
        query.met_count += count
        query.tally.candidates += count
        self.settle(query, choose(query, query.needed), 0)

    cdef void descend(self, Query* query, int64_t postings) noexcept nogil:
        cdef int64_t count, floor = max(self.index.floor - 1, 0)
        cdef bint by_shares = self.recipe.nests and query.bound < 1
        cdef int64_t merged = query.x.count + (self.y.entries // self.y.rows if self.recipe.nests else 0)
        cdef double pair_cost = PAIR_COST + MERGE_COST * merged
        cdef double list_cost = LIST_COST * query.short_list / <double>SHORT_LIST  # a sample walks as far as the whole
        if by_shares:
            walk(query, query.needed, floor, INT64_MAX, &self.recipe)
        elif not self.wanted:
            walk(query, query.needed, floor, INT64_MAX)
        elif POSTING_COST * postings < 3 * self.wanted * pair_cost:
            walk(query, query.needed if query.needed > FULL_SCORE // 2 else floor, floor, INT64_MAX)
        while not by_shares and query.unseen >= query.needed and query.unseen > floor:
            walk(query, max(query.needed, query.unseen * 3 // 4 - FULL_SCORE // 32), floor, INT64_MAX)
            if query.met_count >= self.wanted and query.unseen >= query.needed and query.unseen > floor:
                self.settle(query, choose(query, query.needed), 0)

        # A pair's shared columns score about 1 / length each, so this step asks for two or three more of them.
        cdef int64_t budget, step = FULL_SCORE * 2LL // (query.x.count + 1) + 1
        if by_shares:  # only the whole lists tell much about sets of unequal sizes
            step = FULL_SCORE
        while True:
            count = choose(query, query.needed - query.unseen)
            budget = <int64_t>(((count - self.wanted) * pair_cost - list_cost * query.lists) / POSTING_COST)
            if query.unseen <= floor or budget < query.met_count:
                break
            if not walk(query, max(query.unseen - step, floor), floor, budget):
                count = choose(query, query.needed - query.unseen)
                break
            step *= 2
        self.settle(query, count, query.unseen)

    cdef inline void follow_bound(self, Query* query) noexcept nogil:
        cdef double bound = self.request.bound if self.request.swapped else row_bound(self.request, query.i)
        if bound != query.bound:
            query.bound, query.needed = bound, needed_score(&self.recipe, query.x.size, self.y, bound)

    cdef void settle(self, Query* query, int64_t count, int64_t allowance) noexcept nogil:
        """Measures the chosen rows that may count if their scores rise by `allowance`. The best go first."""
        cdef int64_t k = 0
        cdef double cut = first_bound(<const int32_t*>query.keys, count, self.wanted) if self.wanted else INFINITY
        if cut < INFINITY:
            k = to_front(query, 0, count, <int64_t>cut)
            self.measure_rows(query, 0, k, query.unseen)
            count = to_front(query, k, count, allowance - query.needed)
        self.measure_rows(query, k, count, allowance if query.needed else query.unseen)

    cdef void measure_rows(self, Query* query, int64_t first, int64_t end, int64_t allowance) noexcept nogil:
        cdef int64_t k, batch
        cdef Row y
        cdef bint by_score = self.recipe.term == COUNT and query.unseen * query.x.count < FULL_SCORE // 2
        for batch from first <= batch < end by BATCH:
            for k in range(batch, min(batch + BATCH, end)):
                prefetch(self.y.sizes + query.chosen[k])
            for k in range(batch, batch if by_score else min(batch + BATCH, end)):
                y = row_at(self.y, query.chosen[k])
                fetch(y.columns, y.columns + y.count, 8)
                if y.values != NULL:
                    fetch(y.values, y.values + y.count, 8)
            for k in range(batch, min(batch + BATCH, end)):
                if allowance - query.keys[k] >= query.needed:
                    self.consider(query, query.chosen[k], -query.keys[k], allowance)
            if stopped_at(self, query.worker, batch // BATCH):
                return

    cdef inline void consider(self, Query* query, int64_t j, int64_t score, int64_t allowance) noexcept nogil:
        cdef const Recipe* recipe = &self.recipe
        cdef const Row* x = &query.x
        cdef Row y = Row(NULL, NULL, 0, self.y.sizes[j], 0)  # often all that is needed of it
        cdef double scale = sqrt(x.size * y.size) / <double>FULL_SCORE * (1 + SLACK)
        cdef double total = (score + allowance) * scale
        if recipe.term != PRODUCT:
            total = min(total, x.size, y.size)
        if recipe.term == COUNT:
            total = <int64_t>total
        query.tally.candidates += 1
        cdef vec x_key = splat(x.size), y_key = splat(y.size)
        if by_roots(recipe.shape):
            x_key, y_key = splat(scale), splat(<double>FULL_SCORE / (1 + SLACK))
        if total < lane_of(least_total(recipe, recipe.shape, splat(query.bound), splat(total), x_key, y_key), 0):
            return
        query.scores[j] |= MEASURED
        if recipe.term == COUNT and (query.unseen + query.excess) * scale < 0.99:
            total = <int64_t>((score + query.unseen) * scale)  # the only whole number that the score allows
        else:
            y = row_at(self.y, j)
            total = hashed_total(recipe.term, query, &y)
            query.tally.merged += y.count
        query.tally.measured += 1
        self.request.offer(query.worker, query.i, j, pair_distance(recipe, x, &y, total))
        self.follow_bound(query)

    cdef void offer_disjoint(self, Query* query) noexcept nogil:
        """Offers the rows that share nothing with x. If such a row with entries can count, all lists were walked."""
        cdef int64_t run, at, j, left
        cdef double distance
        cdef Row y
        for run in range(self.runs):
            y = row_at(self.y, self.by_size[self.run_starts[run]])
            if y.count and query.needed:
                return
            distance, left = pair_distance(&self.recipe, &query.x, &y, 0), self.wanted or INT64_MAX
            if not distance <= query.bound:
                if self.recipe.shape == DIFFERENCE:
                    return
                continue
            for at in range(self.run_starts[run], self.run_starts[run + 1]):
                j = self.by_size[at]
                query.tally.walked += 1
                if j >= query.end_row:
                    break
                if query.scores[j] == 0:
                    self.request.offer(query.worker, query.i, j, distance)
                    left, query.tally.candidates = left - 1, query.tally.candidates + 1
                    if left == 0:
                        break
            self.follow_bound(query)
