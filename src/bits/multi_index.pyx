"""The pigeonhole join: codes meet only if they agree under one of a covering's masks. See covering.pyx."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..util.codes cimport Codes, codes_of, row_of, word_of
from .covering cimport Covering, Tables, first_agree, key_of
from ..engine.equal_rows cimport Groups, copies_in
from ..engine.search cimport Search, stopped_at
from ..util.hashing cimport bucket_of, fibonacci_hash
from ..engine.core cimport Measure, Request
from ..engine.threads cimport Scratch, scratch_of
from ..util.arrays cimport ceil_div
from ..simd.vector cimport (
    LANES32,
    TALLY_STEPS,
    lanes_less32,
    load32,
    lowest_bit,
    popcount,
    splat32,
    store32,
    tally,
    tally_total,
    vu32,
)
from ..util.arrays cimport prefetch
from ..simd.bits cimport lanes_zero32
from ..engine.threads cimport Work, run_tasks, threads_for

import numpy as np

cnp.import_array()


cdef enum:
    PENDING = 256  # pairs that wait to be checked while their rows are fetched
    STRETCH = 1024  # rows that one vector of rows meets between looks at the hits
    PARTITION_ROWS = 4096  # so that a partition is sorted in cache
    MOST_PARTITIONS = 2048
    CHUNK_ROWS = 1 << 16
    CHUNK_BYTES = 1 << 22
    QUERY_STEP = 16

PAIR_COST = (0.8 if TALLY_STEPS > 31 else 1.8) / LANES32  # nanoseconds, for short codes that meet


cdef struct Pending:
    int64_t count
    int64_t i[PENDING]
    int64_t j[PENDING]
    double distances[PENDING]


cdef class Meeting(Search):
    """Checks the pairs that met in a table, and reports those that count."""
    cdef Covering covering
    cdef Codes x, y

    def __cinit__(self, Measure measure, Request request, *_):
        self.measure, self.request = measure, request
        self.x, self.y = codes_of(measure.x_source), codes_of(measure.y_source)

    @cython.final
    cdef void check(self, int worker, int64_t table, Pending* pairs) noexcept nogil:
        cdef int64_t k, i, j
        self.measure.listed(worker, pairs.i, pairs.j, pairs.count, pairs.distances)
        for k in range(pairs.count):
            i, j = pairs.i[k], pairs.j[k]
            if pairs.distances[k] <= self.request.bound:
                if first_agree(self.covering, table, row_of(&self.x, i), row_of(&self.y, j)):
                    self.report(worker, i, j, pairs.distances[k])
        pairs.count = 0


@cython.final
cdef class Lookup(Meeting):
    """Looks each row of X up in the stored tables of Y."""
    cdef Tables tables

    def __cinit__(self, Measure measure, Request request, Tables tables):
        self.tables, self.covering, self.y_copies = tables, tables.covering, copies_in(tables.groups)

    def search(self, double cost, int workers, progress):
        self.prepare(self.measure, self.request, cost, workers, False)
        run_tasks(self, ceil_div(self.x.count, QUERY_STEP), self.workers, progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Pending pairs
        cdef const uint32_t* start
        cdef int64_t i, j, k, table, checks = 0
        pairs.count = 0
        for table in range(self.covering.tables):
            for i in range(task * QUERY_STEP, min((task + 1) * QUERY_STEP, self.x.count)):
                start = self.tables.starts + table * (self.tables.buckets + 1)
                start += bucket_of(key_of(self.covering, table, row_of(&self.x, i)), self.tables.buckets)
                for k in range(start[0], start[1]):
                    j = self.tables.rows[table * self.tables.count + k]
                    prefetch(row_of(&self.y, j))
                    pairs.i[pairs.count], pairs.j[pairs.count] = i, j
                    pairs.count += 1
                    if pairs.count == PENDING:
                        self.check(worker, table, &pairs)
                        checks += 1
                        if stopped_at(self, worker, checks):
                            return
            self.check(worker, table, &pairs)


cdef packed struct Entry:
    uint64_t word
    uint32_t row

cdef struct Side:
    const Codes* codes
    const uint32_t* rows
    int64_t count, chunks
    uint64_t* words
    Entry* entries
    uint32_t* places  # for each chunk and partition, where its next entry goes
    uint32_t* starts  # of the partitions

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

cdef enum Stage:
    COPIES, COUNT, SCATTER, MEET


cdef inline uint64_t partition_of(Hashing hashing, uint64_t word) noexcept nogil:
    return bucket_of(fibonacci_hash(word & hashing.mask), hashing.partitions)


cdef inline uint64_t bucket_in_partition(Hashing hashing, uint64_t word) noexcept nogil:
    return bucket_of(fibonacci_hash(word & hashing.mask) * hashing.partitions, hashing.buckets)


cdef inline uint64_t word_at(const Sorted* side, int64_t k) noexcept nogil:
    return <uint64_t>side.high[k] << 32 | side.low[k]


cdef uint32_t* sort_partition(
    const Side* side, int64_t partition, Hashing hashing, uint32_t* memory, Sorted* out
) noexcept nogil:
    """Sorts by bucket into `memory`, and returns what is left of that."""
    cdef const Entry* entries = side.entries + side.starts[partition]
    cdef int64_t k, count = side.starts[partition + 1] - side.starts[partition], padded = count + LANES32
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
cdef class Join(Meeting):
    """Sorts the leaders of the groups by each mask in turn, and compares those that land close together.

    A row is sorted as one word. A short code, of up to 64 bits, is its own word and is compared in full. For any
    other the word is its key, and rows with equal words are measured. The sort takes two steps, to stay in cache:
    all threads scatter the rows into partitions, and then each partition is sorted by bucket and searched.
    """
    cdef list arrays
    cdef Side sides[2]
    cdef int side_count
    cdef Stage stage
    cdef int64_t table, keys_at_once
    cdef Hashing hashing
    cdef Scratch scratch
    cdef bint short_codes
    cdef uint32_t limits[2 * LANES32]  # a vector of the least count that is too large, and one of zeros
    cdef double scale
    cdef uint64_t* masks  # of the tables so far

    def __cinit__(
        self, Measure measure, Request request, Covering covering, Groups x, Groups y, radius, double cost, int workers
    ):
        cdef int64_t count = max(len(x), len(y))
        self.covering, self.arrays, self.scale = covering, [x, y], measure.scale
        self.short_codes = measure.field == 1 and self.x.size <= 8
        store32(self.limits, splat32(1 + (radius if self.short_codes else 0)))
        self.keys_at_once = min(self.x.size // 32 + 1, covering.tables)  # so that wide rows are seldom read
        self.prepare(self.measure, self.request, cost, workers, False)
        self.hashing.partitions = min(max(count // PARTITION_ROWS, 8 * self.workers), MOST_PARTITIONS)
        self.hashing.buckets = count // self.hashing.partitions // 2 + 1
        self.masks = <uint64_t*>self.allocate(8 * covering.tables)
        self.add_side(&self.x, x)
        if not request.triangle:
            self.add_side(&self.y, y)
        if not (request.triangle and request.sink.absorb_copies(x.following)):
            self.x_copies, self.y_copies = copies_in(x), copies_in(y)

    cdef void* allocate(self, int64_t size) except NULL:
        self.arrays.append(np.empty(size + 1, np.uint8))
        return cnp.PyArray_DATA(self.arrays[len(self.arrays) - 1])

    cdef int add_side(self, const Codes* codes, Groups groups) except -1:
        cdef Side* side = &self.sides[self.side_count]
        side.codes, side.rows, side.count = codes, <uint32_t*>cnp.PyArray_DATA(groups.leaders), len(groups)
        side.chunks = max(ceil_div(side.count, CHUNK_ROWS), side.count * codes.size // CHUNK_BYTES, 2 * self.workers)
        side.words = <uint64_t*>self.allocate(8 * side.count * self.keys_at_once)
        side.entries = <Entry*>self.allocate(12 * side.count)
        side.places = <uint32_t*>self.allocate(4 * side.chunks * self.hashing.partitions)
        side.starts = <uint32_t*>self.allocate(4 * (self.hashing.partitions + 1))
        self.side_count += 1
        return 0

    def search(self, int64_t table, progress):
        """Call this for each table, in order."""
        cdef int64_t size = 0, chunks = self.sides[0].chunks + self.sides[1].chunks
        cdef int k
        self.table, self.hashing.mask = table, UINT64_MAX
        if self.short_codes:
            self.hashing.mask = 0
            if self.covering.starts[table] < self.covering.starts[table + 1]:
                self.hashing.mask = self.covering.terms[self.covering.starts[table]].mask
        self.masks[table] = self.hashing.mask
        if table == 0 and self.request.triangle and self.x_copies != NULL:
            self.run_stage(COPIES, chunks, None)
        self.run_stage(COUNT, chunks, None)
        for k in range(self.side_count):
            size += 4 * (3 * (self.lay_out(&self.sides[k]) + LANES32) + self.hashing.buckets + 1)
        if self.scratch is None or self.scratch.stride < size:
            self.scratch = Scratch.__new__(Scratch, self.workers, size + size // 4)
        self.run_stage(SCATTER, chunks, None)
        self.run_stage(MEET, self.hashing.partitions, progress)

    cdef int run_stage(self, Stage stage, int64_t tasks, progress) except -1:
        self.stage = stage
        return run_tasks(self, tasks, self.workers, progress)

    cdef int64_t lay_out(self, Side* side) noexcept:
        """Turns counts into places, and returns the size of the largest partition."""
        cdef int64_t partition, chunk, largest = 0
        cdef uint32_t at = 0
        cdef uint32_t* place
        for partition in range(self.hashing.partitions):
            side.starts[partition] = at
            for chunk in range(side.chunks):
                place = side.places + chunk * self.hashing.partitions + partition
                place[0], at = at, at + place[0]
            largest = max(largest, at - side.starts[partition])
        side.starts[self.hashing.partitions] = at
        return largest

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if self.stage == MEET:
            self.meet(task, worker)
            return
        cdef Side side = self.sides[task >= self.sides[0].chunks]
        cdef int64_t chunk = task if task < self.sides[0].chunks else task - self.sides[0].chunks
        cdef int64_t k, start = chunk * side.count // side.chunks, end = (chunk + 1) * side.count // side.chunks
        cdef Hashing hashing = self.hashing
        cdef uint32_t* places = side.places + chunk * hashing.partitions
        cdef uint32_t* place
        cdef uint64_t* words = side.words + self.table % self.keys_at_once * side.count
        if self.stage == COPIES:
            for k in range(start, end):
                self.report_copies(worker, side.rows[k])
        elif self.stage == COUNT:
            if self.short_codes and self.table == 0:
                for k in range(start, end):
                    words[k] = word_of(row_of(side.codes, side.rows[k]), side.codes.size, 0)
            elif not self.short_codes and words == side.words:
                self.make_keys(side, start, end)
            memset(places, 0, 4 * hashing.partitions)
            for k in range(start, end):
                places[partition_of(hashing, words[k])] += 1
        else:
            for k in range(start, end):
                place = places + partition_of(hashing, words[k])
                place[0] += 1
                side.entries[place[0] - 1] = Entry(words[k], side.rows[k])

    cdef void make_keys(self, Side side, int64_t start, int64_t end) noexcept nogil:
        cdef int64_t k, ahead, count = min(self.keys_at_once, self.covering.tables - self.table)
        cdef const uint8_t* row
        for k in range(start, end):
            row = row_of(side.codes, side.rows[k])
            for ahead in range(count):
                side.words[ahead * side.count + k] = key_of(self.covering, self.table + ahead, row)

    cdef void meet(self, int64_t partition, int worker) noexcept nogil:
        """Each vector of Y's rows meets the rows of X in the buckets that it spans."""
        cdef Sorted x, y
        cdef Pending pairs
        cdef Near near
        cdef uint64_t hits[STRETCH]
        cdef Hashing hashing = self.hashing
        cdef bint triangle = self.request.triangle
        cdef int64_t i, j, end, count, last, steps = 0
        cdef vu32 low, high, limit
        cdef uint32_t* memory = <uint32_t*>scratch_of(self.scratch, worker)
        memory = sort_partition(&self.sides[0], partition, hashing, memory, &x)
        y, pairs.count, near.count = x, 0, 0
        if not triangle:
            sort_partition(&self.sides[1], partition, hashing, memory, &y)
        for j from 0 <= j < y.count by LANES32:
            low, high, last = load32(y.low + j), load32(y.high + j), min(j + LANES32, y.count) - 1
            limit = load32(self.limits + (j + LANES32 - 1 - last))  # no count is below that of a lane past the end
            i = x.starts[bucket_in_partition(hashing, word_at(&y, j))]
            end = j if triangle else x.starts[bucket_in_partition(hashing, word_at(&y, last)) + 1]
            while i < end:
                count = compare(&x, i, min(i + STRETCH, end), low, high, limit, False, hits)
                if count:
                    self.collect(worker, &x, &y, j, hits, count, &near, &pairs)
                i, steps = i + STRETCH, steps + 1
                if stopped_at(self, worker, steps):
                    return
            if triangle:
                count = compare(&x, j, last, low, high, limit, True, hits)
                if count:
                    self.collect(worker, &x, &y, j, hits, count, &near, &pairs)
        self.flush_near(worker, &near, &pairs)
        if pairs.count:
            self.check(worker, self.table, &pairs)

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
            self.report_first_meetings(worker, near, count)
            return
        for k in range(count):
            prefetch(row_of(&self.x, near.i[k]))
            prefetch(row_of(&self.y, near.j[k]))
            pairs.i[pairs.count], pairs.j[pairs.count] = near.i[k], near.j[k]
            pairs.count += 1
            if pairs.count == PENDING:
                self.check(worker, self.table, pairs)

    cdef inline void report_first_meetings(self, int worker, const Near* near, int64_t count) noexcept nogil:
        """`first_agree` for short codes, a vector of pairs at a time."""
        cdef uint32_t lanes
        cdef int64_t k, at, table
        cdef vu32 low, high
        for k from 0 <= k < count by LANES32:
            low, high = load32(near.low + k), load32(near.high + k)
            lanes = agreeing(low, high, self.masks[self.table]) & ((1 << min(count - k, LANES32)) - 1)
            for table in range(self.table):
                lanes &= ~agreeing(low, high, self.masks[table])
            while lanes:
                at = k + lowest_bit(lanes)
                lanes &= lanes - 1
                self.report(
                    worker, near.i[at], near.j[at], popcount(<uint64_t>near.high[at] << 32 | near.low[at]) / self.scale
                )
