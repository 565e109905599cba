"""The pairs within a threshold, in order."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from ..engine.core cimport Sink
from ..engine.partition cimport Partitioner
from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..util.arrays cimport ceil_div, data_of, doubles, integers, new_array
from ..util.atomics cimport atomic_add, atomic_swap

import numpy as np

cnp.import_array()

cdef enum:
    CHUNK_PAIRS = 2048
    PARTITION_PAIRS = 8192  # so that a partition is sorted in cache
    PARTITION_BITS = 11
    DIGIT_BITS = 11
    FEW_PAIRS = 32  # are sorted by insertion

cdef struct Pair:
    uint64_t key  # i, and below it j
    double distance

cdef struct Chunk:
    Chunk* previous
    int64_t count
    Pair pairs[CHUNK_PAIRS]


cdef class Pairs(Sink):
    """Collects pairs in chunks, one open for each worker. It is full at about `capacity` pairs. Without `columns`,
    Y has as many rows as X."""
    cdef Scratch open_chunks
    cdef Chunk* chunks
    cdef int64_t rows, capacity, closed_pairs
    cdef int column_bits, key_bits

    def __cinit__(self, rows, int64_t capacity, columns=None):
        self.rows, self.capacity = rows, capacity
        self.column_bits = ((rows if columns is None else columns) - 1).bit_length()
        self.key_bits = self.column_bits + (rows - 1).bit_length()
        if self.key_bits > 63:
            raise ValueError(f"a search among {rows:,} x {columns or rows:,} rows is past the limit of 2**61 pairs")

    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept nogil:
        cdef Chunk* chunk
        while self.chunks != NULL:
            chunk, self.chunks = self.chunks, self.chunks.previous
            free(chunk)

    def __len__(self):
        cdef int64_t count = 0
        cdef Chunk* chunk = self.chunks
        while chunk != NULL:
            count, chunk = count + chunk.count, chunk.previous
        return count

    cdef int reserve(self, int workers, double bound) except -1:
        cdef int worker
        if self.open_chunks is None or self.open_chunks.workers < workers:
            self.open_chunks = Scratch.__new__(Scratch, workers, sizeof(Chunk*))
            for worker in range(workers):
                (<Chunk**>scratch_of(self.open_chunks, worker))[0] = NULL
        return 0

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef Chunk** place = <Chunk**>scratch_of(self.open_chunks, worker)
        cdef Chunk* chunk = place[0]
        if chunk == NULL or chunk.count == CHUNK_PAIRS:
            if self.full:
                return
            chunk = <Chunk*>malloc(sizeof(Chunk)) if chunk == NULL or self.has_room() else NULL
            if chunk == NULL:
                self.full = True
                return
            chunk.count, place[0] = 0, chunk
            chunk.previous = <Chunk*>atomic_swap(<int64_t*>&self.chunks, <int64_t>chunk)
        chunk.pairs[chunk.count] = Pair(i << self.column_bits | j, distance)
        chunk.count += 1

    def holds(self, double pairs):
        return pairs < self.capacity

    cdef bint has_room(self) noexcept nogil:
        return atomic_add(&self.closed_pairs, CHUNK_PAIRS) < self.capacity

    def result(self, int workers):
        """i, j and distance, ordered by (i, j). The sink cannot be used after this."""
        return (<Ordering>Ordering.__new__(Ordering)).sorted(self, workers)


@cython.final
cdef class Greedy(Pairs):
    """The pairs of a triangle, for greedy dedup."""
    cdef cnp.ndarray following

    def absorb_copies(self, cnp.ndarray following):
        self.following = following
        return True

    def representatives(self, int workers):
        """For each row: the earliest kept row that it is paired with, or else itself, and so kept."""
        firsts, seconds = self.result(workers)[:2]
        cdef cnp.ndarray result = np.arange(self.rows, dtype=np.int64)
        cdef int64_t* representative = integers(result)
        cdef const int64_t* first = integers(firsts)
        cdef const int64_t* second = integers(seconds)
        cdef const uint32_t* next_copy = <uint32_t*>data_of(self.following, 4)
        cdef int64_t i, at
        for at in range(len(firsts)):
            if representative[first[at]] == first[at]:
                representative[second[at]] = min(representative[second[at]], first[at])
        for i in range(0 if next_copy == NULL else self.rows):
            if next_copy[i]:
                representative[next_copy[i]] = representative[i]
        return result


cdef struct Columns:
    uint64_t* keys
    double* distances


@cython.final
cdef class Scattering(Partitioner):
    """Partitions the chunks' pairs by the highest bits of their keys."""
    cdef Chunk** chunks
    cdef int64_t chunk_count, shares
    cdef int low_bits
    cdef Columns out

    cdef void count(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        self.scatter(share, worker, places)

    cdef void scatter(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        cdef int64_t number, k, at
        cdef int shift = self.low_bits
        cdef const Chunk* chunk
        for number in range(share * self.chunk_count // self.shares, (share + 1) * self.chunk_count // self.shares):
            chunk = self.chunks[number]
            for k in range(chunk.count):
                at = places[chunk.pairs[k].key >> shift]
                places[chunk.pairs[k].key >> shift] = at + 1
                if self.scattering:
                    self.out.keys[at], self.out.distances[at] = chunk.pairs[k].key, chunk.pairs[k].distance
            if number & 0xF == 0xF and self.stopped(worker):
                return


@cython.final
cdef class Ordering(Work):
    """Sorts pairs by key: into partitions, and then each partition by the other bits, lowest digit first."""
    cdef const int64_t* starts  # of the partitions
    cdef int64_t* i
    cdef int64_t* j
    cdef double* distances
    cdef int low_bits, column_bits
    cdef Scratch spare

    cdef tuple sorted(self, Pairs pairs, int workers):
        cdef int64_t count = len(pairs)
        cdef int high_bits = min((<object>(count // PARTITION_PAIRS)).bit_length(), <int>PARTITION_BITS)
        arrays = new_array(count, cnp.NPY_INT64), new_array(count, cnp.NPY_INT64), new_array(count, cnp.NPY_FLOAT64)
        if count == 0:
            return arrays
        self.i, self.j, self.distances = integers(arrays[0]), integers(arrays[1]), doubles(arrays[2])
        self.low_bits, self.column_bits = max(pairs.key_bits - high_bits, 0), pairs.column_bits
        cdef Scattering first = Scattering.__new__(Scattering)
        cdef Chunk* chunk = pairs.chunks
        first.chunks = <Chunk**>self.i  # which is unused so far, and long enough: no chunk is empty
        while chunk != NULL:
            first.chunks[first.chunk_count] = chunk
            first.chunk_count, chunk = first.chunk_count + 1, chunk.previous
        first.shares = workers = threads_for(8.0 * count, workers)
        first.low_bits, first.out = self.low_bits, Columns(<uint64_t*>self.j, self.distances)
        first.partition(workers, 1 << high_bits, workers)
        pairs.clear()
        workers = min(workers, count // first.largest + 1)
        self.starts, self.spare = first.starts, Scratch.__new__(Scratch, workers, 8 * first.largest)
        run_tasks(self, first.partitions, workers, None)
        return arrays

    cdef void run(self, int64_t partition, int worker) noexcept nogil:
        """The keys wait in j. The passes go back and forth between there and i."""
        cdef int64_t start = self.starts[partition], count = self.starts[partition + 1] - start
        cdef int64_t* i = self.i + start
        cdef int64_t* j = self.j + start
        cdef double* distances = self.distances + start
        cdef Columns source = Columns(<uint64_t*>j, distances)
        cdef Columns target = Columns(<uint64_t*>i, <double*>scratch_of(self.spare, worker))
        cdef int shift, column_bits = self.column_bits, bits = DIGIT_BITS if count > 4096 else 8
        cdef int64_t k
        cdef uint64_t key
        if count <= FEW_PAIRS:
            sort_by_insertion(source, count)
        else:
            bits = ceil_div(self.low_bits, ceil_div(self.low_bits, bits))  # as many passes, with even digits
            for shift from 0 <= shift < self.low_bits by bits:
                if not self.sort_by_digit(worker, source, target, count, shift, (1 << bits) - 1):
                    return
                source, target = target, source
        for k in range(count):
            key, distances[k] = source.keys[k], source.distances[k]
            i[k], j[k] = key >> column_bits, key & ((<uint64_t>1 << column_bits) - 1)

    cdef bint sort_by_digit(
        self, int worker, Columns source, Columns target, int64_t count, int shift, uint64_t mask
    ) noexcept nogil:
        """Returns whether it was left to finish."""
        cdef int64_t places[1 << DIGIT_BITS]
        cdef int64_t k, at = 0
        cdef uint64_t key
        memset(places, 0, 8 * (mask + 1))
        for k in range(count):
            places[source.keys[k] >> shift & mask] += 1
        for key in range(mask + 1):
            places[key], at = at, at + places[key]
        for k in range(count):
            key = source.keys[k]
            at = places[key >> shift & mask]
            places[key >> shift & mask] = at + 1
            target.keys[at], target.distances[at] = key, source.distances[k]
            if k & 0xFFFFF == 0xFFFFF and self.stopped(worker):
                return False
        return True


cdef void sort_by_insertion(Columns pairs, int64_t count) noexcept nogil:
    cdef int64_t k, at
    cdef Pair pair
    for k in range(1, count):
        pair, at = Pair(pairs.keys[k], pairs.distances[k]), k
        while at > 0 and pairs.keys[at - 1] > pair.key:
            pairs.keys[at], pairs.distances[at] = pairs.keys[at - 1], pairs.distances[at - 1]
            at -= 1
        pairs.keys[at], pairs.distances[at] = pair.key, pair.distance
