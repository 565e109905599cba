"""Multi-index hashing: codes are compared only if they agree under one of a covering's masks. See covering.pyx."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.core cimport Measure, Request
from ..engine.equal_rows cimport copies_in
from ..engine.partition cimport Partitioner
from ..engine.search cimport PENDING, Pending, Search, enqueue, stopped_at
from ..engine.threads cimport Scratch, scratch_of
from ..simd.bits cimport lanes_zero32
from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, data_of, integers, new_array, prefetch
from ..util.codes cimport Codes, codes_of, row_of, word_of
from ..util.hashing cimport bucket_of, fibonacci_hash
from .covering cimport Covering, covering_of, first_agree, key_of

cnp.import_array()

cdef enum:
    STRETCH = 1024  # rows that one vector of rows meets between looks at the hits
    PARTITION_ROWS = 4096  # so that a partition is sorted in cache
    MOST_PARTITIONS = 2048
    SHARE_ROWS = 1 << 16
    SHARE_BYTES = 1 << 22
    QUERY_STEP = 32

# What comparing two short codes takes, where a vector with an instruction to count bits takes 1.
SHORT_PAIR_STEPS = (1.0 if TALLY_STEPS > 31 else 2.25) / LANES32


cdef struct Collisions:
    Pending pairs  # first, so that `accept` can find the table from them
    int64_t table


cdef class MaskSearch(Search):
    """Reports a pair from the first table in which it collides."""
    cdef tuple masks
    cdef Covering covering
    cdef Codes x, y

    def __cinit__(self, Measure measure, Request request, double cost, int workers, tuple masks):
        self.x, self.y = codes_of(measure.x_source), codes_of(measure.y_source)
        self.masks, self.covering = masks, covering_of(masks, self.x.size)
        self.prepare(measure, request, cost, workers, False)

    cdef void accept(self, int worker, const Pending* pairs) noexcept nogil:
        cdef int64_t k, i, j, table = (<const Collisions*>pairs).table
        for k in range(pairs.count):
            i, j = pairs.i[k], pairs.j[k]
            if pairs.distances[k] <= self.request.bound:
                if first_agree(&self.covering, table, row_of(&self.x, i), row_of(&self.y, j)):
                    self.report(worker, i, j, pairs.distances[k])


@cython.final
cdef class Lookup(MaskSearch):
    """Looks each row of X up in the `hash_tables` of Y."""
    cdef const uint32_t* starts
    cdef const uint32_t* rows
    cdef int64_t buckets, count

    def search(self, cnp.ndarray starts, cnp.ndarray rows, cnp.ndarray following, progress):
        self.starts, self.buckets = <uint32_t*>data_of(starts, 4), cnp.PyArray_DIM(starts, 1) - 1
        self.rows, self.count = <uint32_t*>data_of(rows, 4), cnp.PyArray_DIM(rows, 1)
        self.y_copies = copies_in(following)
        self.start(ceil_div(self.x.count, QUERY_STEP), progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        """Each step is taken for all the task's queries before the next, so that their cache misses overlap."""
        cdef Collisions found
        cdef const uint32_t* starts[QUERY_STEP]
        cdef const uint32_t* rows
        cdef int64_t i, k, table, first = task * QUERY_STEP, count = min(QUERY_STEP, self.x.count - first)
        found.pairs.count = 0
        for table in range(self.covering.tables):
            found.table, rows = table, self.rows + table * self.count
            for i in range(count):
                starts[i] = self.starts + table * (self.buckets + 1)
                starts[i] += bucket_of(key_of(&self.covering, table, row_of(&self.x, first + i)), self.buckets)
                prefetch(starts[i])
            for i in range(count):
                prefetch(rows + starts[i][0])
            for i in range(count):
                for k in range(starts[i][0], starts[i][1]):
                    prefetch(row_of(&self.y, rows[k]))
                    enqueue(self, worker, &found.pairs, first + i, rows[k], True)
                if self.halted:
                    return
            self.flush(worker, &found.pairs)


cdef packed struct Entry:
    uint64_t word
    uint32_t row

cdef struct Sorted:
    uint32_t* low
    uint32_t* high
    uint32_t* rows
    uint32_t* starts  # of the buckets
    int64_t count

cdef struct Near:  # pairs whose words are close enough, which an earlier table may have reported
    int64_t count
    uint32_t low[STRETCH + PENDING + LANES32]  # the bits in which they differ
    uint32_t high[STRETCH + PENDING + LANES32]
    uint32_t i[STRETCH + PENDING + LANES32]
    uint32_t j[STRETCH + PENDING + LANES32]

cdef struct Hashing:
    uint64_t mask, partitions, buckets


cdef inline uint64_t partition_of(Hashing hashing, uint64_t word) noexcept nogil:
    return bucket_of(fibonacci_hash(word & hashing.mask), hashing.partitions)


cdef inline uint64_t bucket_in_partition(Hashing hashing, uint64_t word) noexcept nogil:
    return bucket_of(fibonacci_hash(word & hashing.mask) * hashing.partitions, hashing.buckets)


cdef inline uint64_t word_at(const Sorted* side, int64_t k) noexcept nogil:
    return <uint64_t>side.high[k] << 32 | side.low[k]


@cython.final
@cython.internal
cdef class Side(Partitioner):
    """The distinct rows of X or of Y, each as one word, in partitions by the mask of one table at a time.

    A short code, of up to 64 bits, is its own word. For any other the word is its key.
    """
    cdef tuple arrays
    cdef Codes codes
    cdef Covering covering
    cdef Hashing hashing
    cdef bint short_codes
    cdef int64_t row_count, shares, mask_number, keys_at_once
    cdef const uint32_t* rows
    cdef uint64_t* words
    cdef Entry* entries

    def __cinit__(self, Join join, tuple source, cnp.ndarray distinct):
        self.codes, self.covering, self.short_codes = codes_of(source), join.covering, join.short_codes
        cdef int64_t count = len(distinct), size = self.codes.size
        self.shares = max(ceil_div(count, SHARE_ROWS), count * size // SHARE_BYTES, 2 * join.workers)
        self.keys_at_once = min(size // 32 + 1, self.covering.tables)  # so that wide rows are seldom read
        words, entries = new_array(count * self.keys_at_once, cnp.NPY_UINT64), new_array(3 * count, cnp.NPY_UINT32)
        self.arrays, self.rows, self.row_count = (distinct, words, entries), <uint32_t*>data_of(distinct, 4), count
        self.words, self.entries = <uint64_t*>integers(words), <Entry*>data_of(entries, 4)

    cdef int64_t split(self, int64_t table, Hashing hashing, int workers) except -1:
        """Returns the bytes that `sort` needs."""
        self.mask_number, self.hashing = table, hashing
        self.partition(self.shares, hashing.partitions, workers)
        return 4 * (3 * (self.largest + LANES32) + hashing.buckets + 1)

    cdef void count(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        cdef int64_t start = share * self.row_count // self.shares, end = (share + 1) * self.row_count // self.shares
        cdef int64_t k, ahead, table = self.mask_number, keys = min(self.keys_at_once, self.covering.tables - table)
        cdef uint64_t* words = self.words + table % self.keys_at_once * self.row_count
        cdef Hashing hashing = self.hashing
        cdef Covering covering = self.covering
        cdef Codes codes = self.codes
        cdef const uint8_t* row
        if self.short_codes and table == 0:
            for k in range(start, end):
                words[k] = word_of(row_of(&codes, self.rows[k]), codes.size, 0)
        elif not self.short_codes and words == self.words:
            for k in range(start, end):
                row = row_of(&codes, self.rows[k])
                for ahead in range(keys):
                    words[ahead * self.row_count + k] = key_of(&covering, table + ahead, row)
        for k in range(start, end):
            places[partition_of(hashing, words[k])] += 1

    cdef void scatter(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        cdef const uint64_t* words = self.words + self.mask_number % self.keys_at_once * self.row_count
        cdef const uint32_t* rows = self.rows
        cdef Entry* entries = self.entries
        cdef Hashing hashing = self.hashing
        cdef int64_t* place
        cdef int64_t k
        for k in range(share * self.row_count // self.shares, (share + 1) * self.row_count // self.shares):
            place = places + partition_of(hashing, words[k])
            place[0] += 1
            entries[place[0] - 1] = Entry(words[k], rows[k])

    cdef uint32_t* sort(self, int64_t partition, uint32_t* memory, Sorted* out) noexcept nogil:
        """Sorts a partition by bucket into `memory`, and returns what is left of that."""
        cdef Hashing hashing = self.hashing
        cdef const Entry* entries = self.entries + self.starts[partition]
        cdef int64_t k, count = self.starts[partition + 1] - self.starts[partition], padded = count + LANES32
        cdef uint32_t* starts = memory + 3 * padded
        cdef uint32_t* start
        cdef uint32_t at = 0
        cdef Entry entry
        out[0] = Sorted(memory, &memory[padded], &memory[2 * padded], starts, count)
        memset(starts, 0, 4 * (hashing.buckets + 1))
        for k in range(count):
            starts[bucket_in_partition(hashing, entries[k].word) + 1] += 1
        for k in range(1, hashing.buckets + 1):
            starts[k], at = at, at + starts[k]
        for k in range(count):
            entry = entries[k]
            start = starts + bucket_in_partition(hashing, entry.word) + 1
            at = start[0]
            start[0] = at + 1
            memory[at], memory[padded + at] = <uint32_t>entry.word, <uint32_t>(entry.word >> 32)
            memory[2 * padded + at] = entry.row
        return starts + hashing.buckets + 1


cdef inline int64_t compare(
    const Sorted* x, int64_t i0, int64_t i1, vu32 low, vu32 high, vu32 limit, bint diagonal, uint64_t* hits
) noexcept nogil:
    """Lists the rows with a lane below the limit, as i << 32 | lanes. Real hashes hit too often for a branch."""
    cdef const uint32_t* x_low = x.low
    cdef const uint32_t* x_high = x.high
    cdef int64_t i, count = 0
    cdef uint32_t lanes
    for i in range(i0, i1):
        lanes = lanes_less32(tally_total(tally(low ^ splat32(x_low[i])) + tally(high ^ splat32(x_high[i]))), limit)
        if diagonal:
            lanes &= <uint32_t>-2 << (i - i0)
        hits[count] = <uint64_t>i << 32 | lanes
        count += lanes != 0
    return count


cdef inline uint32_t agreeing(vu32 low, vu32 high, uint64_t mask) noexcept nogil:
    """The lanes with no bit under the mask."""
    return lanes_zero32(low & splat32(<uint32_t>mask) | high & splat32(<uint32_t>(mask >> 32)))


@cython.final
cdef class Join(MaskSearch):
    """Sorts the distinct rows by each mask in turn, and compares those that land close together.

    Short codes are compared in full. Others are measured if their keys are equal. The sort takes two steps, to stay in
    cache: all threads scatter the rows into partitions, and then each partition is sorted by bucket and searched.
    """
    cdef Side x_side, y_side
    cdef int64_t table
    cdef Hashing hashing
    cdef Scratch scratch
    cdef bint short_codes
    cdef uint32_t limits[2 * LANES32]  # a vector of the least count that is too large, and one of zeros
    cdef double scale

    def search(self, tuple x, tuple y, int64_t radius, parts):
        """`x` and `y` are the `equal_rows` of each side. `parts` has a progress for each table."""
        cdef int64_t size, count = max(len(x[0]), len(y[0]))
        cdef bint triangle = self.request.triangle
        self.scale, self.short_codes = self.measure.scale, self.measure.field == 1 and self.x.size <= 8
        store32(self.limits, splat32(1 + (radius if self.short_codes else 0)))
        self.hashing.partitions = min(max(count // PARTITION_ROWS, 8 * self.workers), MOST_PARTITIONS)
        self.hashing.buckets = count // self.hashing.partitions // 2 + 1
        self.x_side = Side(self, self.measure.x_source, x[0])
        self.y_side = self.x_side if triangle else Side(self, self.measure.y_source, y[0])
        if not (triangle and len(x[1]) and self.request.sink.absorb_copies(x[1])):
            self.x_copies, self.y_copies = copies_in(x[1]), copies_in(y[1])
        for self.table, progress in enumerate(parts):
            if self.request.sink.full:
                return
            self.hashing.mask = self.short_mask(self.table) if self.short_codes else UINT64_MAX
            size = self.x_side.split(self.table, self.hashing, self.workers)
            size += 0 if triangle else self.y_side.split(self.table, self.hashing, self.workers)
            if self.scratch is None or self.scratch.stride < size:
                self.scratch = Scratch.__new__(Scratch, self.workers, size + size // 4)
            self.start(self.hashing.partitions, progress)

    cdef inline uint64_t short_mask(self, int64_t table) noexcept nogil:
        cdef const int64_t* start = self.covering.starts + table
        return self.covering.terms[start[0]].mask if start[0] < start[1] else 0

    cdef void run(self, int64_t partition, int worker) noexcept nogil:
        cdef int64_t k, count = self.x_side.row_count, partitions = self.hashing.partitions
        if self.table == 0 and self.request.triangle and self.x_copies != NULL:
            for k in range(partition * count // partitions, (partition + 1) * count // partitions):
                self.report_copies(worker, self.x_side.rows[k])
        self.join_partition(partition, worker)

    cdef void join_partition(self, int64_t partition, int worker) noexcept nogil:
        """Each vector of Y's rows meets the rows of X in the buckets that it spans."""
        cdef Sorted x, y
        cdef Collisions found
        cdef Near near
        cdef uint64_t hits[STRETCH]
        cdef Hashing hashing = self.hashing
        cdef bint triangle = self.request.triangle
        cdef int64_t i, j, end, count, last, steps = 0
        cdef vu32 low, high, limit
        cdef uint32_t* memory = self.x_side.sort(partition, <uint32_t*>scratch_of(self.scratch, worker), &x)
        y, found.table, found.pairs.count, near.count = x, self.table, 0, 0
        if not triangle:
            self.y_side.sort(partition, memory, &y)
        for j from 0 <= j < y.count by LANES32:
            low, high, last = load32(y.low + j), load32(y.high + j), min(j + LANES32, y.count) - 1
            limit = load32(self.limits + (j + LANES32 - 1 - last))  # no count is below that of a lane past the end
            i = x.starts[bucket_in_partition(hashing, word_at(&y, j))]
            end = j if triangle else x.starts[bucket_in_partition(hashing, word_at(&y, last)) + 1]
            while i < end:
                count = compare(&x, i, min(i + STRETCH, end), low, high, limit, False, hits)
                if count:
                    self.collect(worker, &x, &y, j, hits, count, &near, &found.pairs)
                i, steps = i + STRETCH, steps + 1
                if stopped_at(self, worker, steps):
                    return
            if triangle:
                count = compare(&x, j, last, low, high, limit, True, hits)
                if count:
                    self.collect(worker, &x, &y, j, hits, count, &near, &found.pairs)
        self.flush_near(worker, &near, &found.pairs)
        self.flush(worker, &found.pairs)

    cdef void collect(
        self, int worker, const Sorted* x_side, const Sorted* y_side, int64_t j0, uint64_t* hits, int64_t count,
        Near* near, Pending* pairs,
    ) noexcept nogil:
        """Each round takes one lane from every hit and keeps the hits that have more, so no branch is in doubt."""
        cdef Sorted x = x_side[0], y = y_side[0]
        cdef uint64_t hit
        cdef int64_t i, j, k, at, left
        while count:
            at, left = near.count, 0
            for k in range(count):
                hit = hits[k]
                i, j = hit >> 32, j0 + lowest_bit(hit)
                near.low[at + k], near.high[at + k] = x.low[i] ^ y.low[j], x.high[i] ^ y.high[j]
                near.i[at + k], near.j[at + k] = x.rows[i], y.rows[j]
                hits[left] = hit = hit & (hit - 1)
                left += <uint32_t>hit != 0
            near.count, count = at + count, left
            if near.count >= PENDING:
                self.flush_near(worker, near, pairs)

    cdef void flush_near(self, int worker, Near* near, Pending* pairs) noexcept nogil:
        cdef int64_t k, count = near.count
        near.count = 0
        if self.short_codes:
            self.report_first_collisions(worker, near, count)
            return
        for k in range(count):
            prefetch(row_of(&self.x, near.i[k]))
            prefetch(row_of(&self.y, near.j[k]))
            enqueue(self, worker, pairs, near.i[k], near.j[k], True)

    cdef inline void report_first_collisions(self, int worker, const Near* near, int64_t count) noexcept nogil:
        """`first_agree` for short codes, a vector of pairs at a time."""
        cdef uint32_t lanes
        cdef int64_t k, at, table
        cdef vu32 low, high
        for k from 0 <= k < count by LANES32:
            low, high = load32(near.low + k), load32(near.high + k)
            lanes = agreeing(low, high, self.hashing.mask) & ((1 << min(count - k, LANES32)) - 1)
            for table in range(self.table):
                lanes &= ~agreeing(low, high, self.short_mask(table))
            while lanes:
                at = k + lowest_bit(lanes)
                lanes &= lanes - 1
                self.report(
                    worker, near.i[at], near.j[at], popcount(<uint64_t>near.high[at] << 32 | near.low[at]) / self.scale
                )
