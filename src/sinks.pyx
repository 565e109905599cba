"""What becomes of distances: a matrix, nearest neighbours, pairs, first matches or groups."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from .atomics cimport atomic_add, atomic_load, atomic_replace, atomic_store, atomic_swap
from .engine cimport Measure, Scratch, Sink, ceil_div, new_array, scratch_of
from .threads cimport Work, run_tasks, threads_for

import numpy as np

cnp.import_array()

# A distance and one minus its similarity differ by far less than this.
cdef double SIMILARITY_SLACK = 1e-11


cdef inline int64_t* integers(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


@cython.final
cdef class Matrix(Sink):
    """Fills a C-contiguous array, which is condensed if 1-D. `rows` is the number of rows in X."""

    def __cinit__(self, cnp.ndarray out, int64_t rows, bint swapped):
        cdef int size = cnp.PyArray_ITEMSIZE(out)
        self.out, self.data = out, cnp.PyArray_BYTES(out)
        if cnp.PyArray_ISFLOAT(out):
            self.type = cnp.PyArray_TYPE(out)
        elif size <= 2:
            self.type = cnp.NPY_INT8 if size == 1 else cnp.NPY_INT16
        else:
            self.type = cnp.NPY_INT32 if size == 4 else cnp.NPY_INT64
        self.triangle = cnp.PyArray_NDIM(out) == 1
        self.row_step, self.column_step = rows if self.triangle else cnp.PyArray_DIM(out, 1), 1
        if swapped:
            self.row_step, self.column_step = 1, self.row_step


cdef class Search(Sink):
    """Applies the threshold and the numbering that all searches share."""
    cdef Measure judge
    cdef double least_similarity, certain
    cdef int64_t copies

    def __cinit__(self, *_):
        self.bound = self.certain = INFINITY
        self.copies = INT64_MAX

    def within(self, double max_distance):
        self.bound = self.certain = max_distance

    def similar(self, double min_similarity, Measure judge):
        """Rounding can put a distance on the wrong side of 1 - min_similarity, so `judge`, which measures the
        similarity of the sink's X to this part of Y, decides the pairs close to it."""
        self.judge, self.least_similarity = judge, min_similarity
        self.bound = 1 - min_similarity + SIMILARITY_SLACK
        self.certain = 1 - min_similarity - SIMILARITY_SLACK

    @property
    def max_distance(self):
        """No pair farther apart than this is wanted."""
        return self.bound

    @property
    def k(self):
        """How many neighbours each row keeps, or 0 if this is no top-k."""
        return self.wanted

    @property
    def wanted_copies(self):
        """Of equal rows in Y, only this many of the earliest can change the result."""
        return self.copies

    def holds(self, double pairs):
        """Whether this many pairs would leave the sink short of full."""
        return True

    def absorb_copies(self, following):
        """In a triangle, row following[i] equals row i, unless it is 0. Returns whether the sink takes note, and so
        needs only pairs among the earliest of equal rows."""
        return False

    cdef int reserve(self, int workers) except -1:
        return 0 if self.judge is None else self.judge.reserve(workers, False)

    @cython.final
    cdef void offer(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef double similarity
        if not distance <= self.bound:
            return
        if self.swapped or (self.triangle and j < i):
            i, j = j, i
        if i == j and (self.triangle or self.skips_diagonal):
            return
        if distance > self.certain:
            self.judge.listed(worker, &i, &j, 1, &similarity)
            if similarity < self.least_similarity:
                return
        self.keep(worker, i, j + self.offset, distance)

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        pass

    def offer_row(self, int64_t i, int64_t j, cnp.ndarray distances):
        """Offers float64 distances of row i to columns j, j + 1, ... that were made without a measure."""
        cdef int64_t k
        self.reserve(1)
        for k in range(len(distances)):
            self.offer(0, i, j + k, (<double*>cnp.PyArray_GETPTR1(distances, k))[0])


cdef inline bint before(double distance, int64_t index, double other, int64_t other_index) noexcept nogil:
    return (distance < other) | ((distance == other) & (index < other_index))


cdef inline void replace_top(
    double* distances, int64_t* indices, int64_t size, double distance, int64_t index
) noexcept nogil:
    """Replaces the worst entry of a heap that has its worst on top."""
    cdef int64_t at = 0, child = 1
    while child < size:
        if child + 1 < size:
            child += before(distances[child], indices[child], distances[child + 1], indices[child + 1])
        if not before(distance, index, distances[child], indices[child]):
            break
        distances[at], indices[at] = distances[child], indices[child]
        at, child = child, 2 * child + 1
    distances[at], indices[at] = distance, index


cdef inline void replace_last(
    double* distances, int64_t* indices, int64_t size, double distance, int64_t index
) noexcept nogil:
    """Replaces the worst entry of a sorted list."""
    cdef int64_t at = size - 1
    while at > 0 and before(distance, index, distances[at - 1], indices[at - 1]):
        distances[at], indices[at] = distances[at - 1], indices[at - 1]
        at -= 1
    distances[at], indices[at] = distance, index


cdef enum:
    LONGEST_LIST = 32  # up to this k, a sorted list is about a fifth quicker than a heap


@cython.final
cdef class TopK(Search):
    """The k best of each row so far, in the result arrays: sorted, or for a large k as a heap. `missing` fills the
    places left."""
    cdef cnp.ndarray index_array, distance_array, bound_array, lock_array
    cdef int64_t* indices
    cdef double* distances
    cdef int64_t* locks
    cdef int64_t rows
    cdef bint shared, started
    cdef TopK y_side

    def __cinit__(self, int64_t rows, int64_t k, int64_t missing):
        cdef int64_t at
        self.rows, self.wanted, self.copies = rows, k, k + 1
        self.index_array = np.empty((rows, k), np.int64)
        self.distance_array = np.empty((rows, k))
        self.bound_array = new_array(rows + 8, cnp.NPY_FLOAT64)  # read a vector at a time
        self.lock_array = new_array(rows, cnp.NPY_INT64)
        self.indices, self.distances = integers(self.index_array), doubles(self.distance_array)
        self.bounds, self.locks = doubles(self.bound_array), integers(self.lock_array)
        for at in range(rows * k):
            self.indices[at], self.distances[at] = missing, INFINITY
        for at in range(rows):
            self.locks[at] = False
        for at in range(rows + 8):
            self.bounds[at] = INFINITY

    def resume(self, indices, distances):
        """Starts from the result of an earlier search."""
        order = slice(None, None, -1 if self.wanted > LONGEST_LIST else 1)  # falling order is a heap
        self.index_array[:, order], self.distance_array[:, order] = indices, distances

    def share_with(self, TopK y_side not None):
        """Also gives each pair to the top-k of Y's rows among X's. The search must be neither swapped nor offset."""
        self.y_side, self.y_bounds, y_side.bound = y_side, y_side.bounds, self.bound

    cdef int reserve(self, int workers) except -1:
        cdef int64_t i, worst = 0 if self.wanted > LONGEST_LIST else self.wanted - 1
        if self.y_side is not None:
            self.y_side.reserve(workers)
        if not self.started:
            for i in range(self.rows):
                self.bounds[i] = min(self.distances[i * self.wanted + worst], self.bound)
        self.started = True
        self.shared = workers > 1
        return Search.reserve(self, workers)

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        self.insert(i, j, distance)
        if self.triangle:
            self.insert(j, i, distance)
        elif self.y_side is not None:
            self.y_side.insert(j, i, distance)

    cdef inline void insert(self, int64_t i, int64_t j, double distance) noexcept nogil:
        if distance > self.bounds[i]:
            return
        cdef double* distances = self.distances + i * self.wanted
        cdef int64_t* indices = self.indices + i * self.wanted
        cdef int64_t worst = 0 if self.wanted > LONGEST_LIST else self.wanted - 1
        while self.shared and atomic_swap(self.locks + i, True):
            pass
        if before(distance, j, distances[worst], indices[worst]):
            if self.wanted > LONGEST_LIST:
                replace_top(distances, indices, self.wanted, distance, j)
            else:
                replace_last(distances, indices, self.wanted, distance, j)
            self.bounds[i] = min(distances[worst], self.bound)
        atomic_store(self.locks + i, False)

    def result(self, int workers):
        if self.wanted <= LONGEST_LIST:
            return self.index_array, self.distance_array
        cdef HeapSort work = HeapSort.__new__(HeapSort)
        work.heaps, work.step = self, ceil_div(2048, self.wanted)
        run_tasks(work, ceil_div(self.rows, work.step), threads_for(10.0 * self.rows * self.wanted, workers), None)
        return self.index_array, self.distance_array


@cython.final
cdef class HeapSort(Work):
    cdef TopK heaps
    cdef int64_t step

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, size, index, k = self.heaps.wanted
        cdef double distance
        cdef double* distances
        cdef int64_t* indices
        for i in range(task * self.step, min((task + 1) * self.step, self.heaps.rows)):
            distances, indices = self.heaps.distances + i * k, self.heaps.indices + i * k
            for size in range(k - 1, 0, -1):
                distance, index = distances[size], indices[size]
                distances[size], indices[size] = distances[0], indices[0]
                replace_top(distances, indices, size, distance, index)
                if size & 0xFFFF == 0 and self.stopped(worker):
                    return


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


cdef class Pairs(Search):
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

    cdef int reserve(self, int workers) except -1:
        cdef int worker
        if self.open_chunks is None or self.open_chunks.workers < workers:
            self.open_chunks = Scratch.__new__(Scratch, workers, sizeof(Chunk*))
            for worker in range(workers):
                (<Chunk**>scratch_of(self.open_chunks, worker))[0] = NULL
        return Search.reserve(self, workers)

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
        return Ordering.__new__(Ordering, self).sorted(workers)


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
        cdef const uint32_t* next_copy = NULL if self.following is None else <uint32_t*>cnp.PyArray_DATA(self.following)
        cdef int64_t i, at
        for at in range(len(firsts)):
            if representative[first[at]] == first[at]:
                representative[second[at]] = min(representative[second[at]], first[at])
        for i in range(0 if next_copy == NULL else self.rows):
            if next_copy[i]:
                representative[next_copy[i]] = representative[i]
        return result


cdef enum Stage:
    COUNT, SCATTER, SORT

cdef struct Columns:
    uint64_t* keys
    double* distances


@cython.final
cdef class Ordering(Work):
    """Sorts pairs by key. Each share of the chunks is scattered into partitions, by the keys' highest bits. Each
    partition is then sorted by the other bits, lowest digit first."""
    cdef Pairs pairs
    cdef Stage stage
    cdef Chunk** chunks
    cdef int64_t* places  # for each share and partition, where its next pair goes
    cdef int64_t* starts  # of the partitions
    cdef int64_t* i
    cdef int64_t* j
    cdef double* distances
    cdef int64_t chunk_count, shares, partitions
    cdef int low_bits
    cdef Scratch spare

    def __cinit__(self, Pairs pairs):
        self.pairs = pairs

    def sorted(self, int workers):
        cdef int64_t largest, count = len(self.pairs)
        cdef int high_bits = min((<object>(count // PARTITION_PAIRS)).bit_length(), <int>PARTITION_BITS)
        self.low_bits, self.partitions = max(self.pairs.key_bits - high_bits, 0), 1 << high_bits
        arrays = new_array(count, cnp.NPY_INT64), new_array(count, cnp.NPY_INT64), new_array(count, cnp.NPY_FLOAT64)
        self.i, self.j, self.distances = integers(arrays[0]), integers(arrays[1]), doubles(arrays[2])
        if count == 0:
            return arrays
        cdef Chunk* chunk = self.pairs.chunks
        self.chunks = <Chunk**>self.i  # which is unused so far, and long enough: no chunk is empty
        while chunk != NULL:
            self.chunks[self.chunk_count] = chunk
            self.chunk_count, chunk = self.chunk_count + 1, chunk.previous
        workers = threads_for(8.0 * count, workers)
        self.shares = workers
        table = np.zeros((self.shares + 2) * self.partitions, np.int64)
        self.places, self.starts = integers(table), integers(table) + self.shares * self.partitions

        self.run_stage(COUNT, self.shares, workers)
        largest = self.lay_out()
        self.run_stage(SCATTER, self.shares, workers)
        self.pairs.clear()
        workers = min(workers, count // largest + 1)
        self.spare = Scratch.__new__(Scratch, workers, 8 * largest)
        self.run_stage(SORT, self.partitions, workers)
        return arrays

    cdef int run_stage(self, Stage stage, int64_t tasks, int workers) except -1:
        self.stage = stage
        return run_tasks(self, tasks, workers, None)

    cdef int64_t lay_out(self) noexcept:
        """Turns counts into places, and returns the size of the largest partition."""
        cdef int64_t partition, share, at = 0, largest = 0
        cdef int64_t* place
        for partition in range(self.partitions):
            for share in range(self.shares):
                place = self.places + share * self.partitions + partition
                place[0], at = at, at + place[0]
            self.starts[partition + 1] = at
            largest = max(largest, at - self.starts[partition])
        return largest

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if self.stage == SORT:
            self.sort(worker, self.starts[task], self.starts[task + 1] - self.starts[task])
            return
        cdef int64_t* places = self.places + task * self.partitions
        cdef int64_t number, k, at
        cdef int shift = self.low_bits
        cdef const Chunk* chunk
        for number in range(task * self.chunk_count // self.shares, (task + 1) * self.chunk_count // self.shares):
            chunk = self.chunks[number]
            for k in range(chunk.count):
                at = places[chunk.pairs[k].key >> shift]
                places[chunk.pairs[k].key >> shift] = at + 1
                if self.stage == SCATTER:
                    self.j[at], self.distances[at] = chunk.pairs[k].key, chunk.pairs[k].distance
            if number & 0xF == 0xF and self.stopped(worker):
                return

    cdef void sort(self, int worker, int64_t start, int64_t count) noexcept nogil:
        """The keys wait in j. The passes go back and forth between there and i."""
        cdef int64_t* i = self.i + start
        cdef int64_t* j = self.j + start
        cdef double* distances = self.distances + start
        cdef Columns source = Columns(<uint64_t*>j, distances)
        cdef Columns target = Columns(<uint64_t*>i, <double*>scratch_of(self.spare, worker))
        cdef int shift, column_bits = self.pairs.column_bits, bits = DIGIT_BITS if count > 4096 else 8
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


@cython.final
cdef class First(Search):
    """The earliest match of each row."""
    cdef cnp.ndarray array
    cdef int64_t* first

    def __cinit__(self, int64_t rows):
        self.array = np.full(rows, INT64_MAX, np.int64)
        self.first, self.copies = integers(self.array), 1

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef int64_t known = atomic_load(self.first + i)
        while j < known and not atomic_replace(self.first + i, known, j):
            known = atomic_load(self.first + i)

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t i
        if self.swapped:
            i0, i1, j0 = j0, j1, i0
        for i in range(i0, i1):
            if atomic_load(self.first + i) > j0 + self.offset:
                return False
        return True

    def result(self):
        """-1 where there is none."""
        self.array[self.array == INT64_MAX] = -1
        return self.array


@cython.final
cdef class Components(Search):
    """Union-find without locks. The root of a group is its earliest row."""
    cdef cnp.ndarray array
    cdef int64_t* parent

    def __cinit__(self, int64_t rows):
        self.array = np.arange(rows, dtype=np.int64)
        self.parent, self.copies = integers(self.array), 1

    def absorb_copies(self, cnp.ndarray following):
        cdef const uint32_t* next_copy = <uint32_t*>cnp.PyArray_DATA(following)
        cdef int64_t row
        for row in range(len(following)):
            if next_copy[row]:
                self.keep(0, row, next_copy[row], 0)
        return True

    cdef inline int64_t root(self, int64_t row) noexcept nogil:
        cdef int64_t above = atomic_load(self.parent + row), next_above
        while above != row:
            next_above = atomic_load(self.parent + above)
            if next_above != above:
                atomic_store(self.parent + row, next_above)
            row, above = above, next_above
        return row

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        while True:
            i, j = self.root(i), self.root(j)
            if i == j or atomic_replace(self.parent + max(i, j), max(i, j), min(i, j)):
                return

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        if not self.triangle:
            return False
        cdef int64_t row, root = self.root(i0)
        for row in range(j0, j1):
            if self.root(row) != root:
                return False
        for row in range(i0, i1):
            if self.root(row) != root:
                return False
        return True

    def result(self):
        cdef int64_t row
        for row in range(len(self.array)):
            self.parent[row] = self.parent[self.parent[row]]
        return self.array
