# The pairs within a threshold, and their ordering.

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
