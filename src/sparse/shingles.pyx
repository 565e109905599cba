"""Turns texts into sets of 64-bit hashes of their shingles. What an index stores depends on these hashes.

Each token is hashed on its own. A shingle's hash is the polynomial in BASE that has its tokens' hashes as
coefficients, so it follows from the one before in two steps, however long it is.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..util.hashing cimport bucket_of, fibonacci_hash, scrambled
from .buffer cimport Buffer, Room, make_room
from .spans cimport Span, Spans, weight_of
from .spellings cimport Spellings
from .tokens cimport Tokens, tokenise


cdef extern from *:
    const uint64_t BASE "0xD6E8FEB86659FD93ULL"

cdef enum:
    TASK_WEIGHT = 1 << 15
    BYTE_COST = 2  # nanoseconds

cdef struct Workspace:
    Tokens tokens
    Room buckets
    Room found  # the hashes of this worker's texts in the batch
    int64_t count

cdef struct Task:
    int64_t first, end     # its texts
    int64_t worker, start  # where their hashes wait

# By a token's size, which bits of its first two words belong to it.
cdef uint64_t FIRST_BITS[17]
cdef uint64_t SECOND_BITS[17]
FIRST_BITS[:] = [(1 << 8 * min(size, 8)) - 1 for size in list(range(17))]
SECOND_BITS[:] = [(1 << 8 * max(size - 8, 0)) - 1 for size in list(range(17))]


cdef inline uint64_t token_hash(const uint8_t* token, int64_t size) noexcept nogil:
    """Reads 16 bytes at a time, and so past the end."""
    cdef uint64_t words[2]
    cdef uint64_t state = fibonacci_hash(size)
    while True:
        memcpy(words, token, 16)
        state = scrambled(state ^ words[0] & FIRST_BITS[min(size, 16)])
        state = scrambled(state ^ words[1] & SECOND_BITS[min(size, 16)])
        if size <= 16:
            return state
        token, size = token + 16, size - 16


cdef inline void hash_runs(const Tokens* tokens, int64_t length) noexcept nogil:
    """Puts the hash of each run of `length` tokens in place of its start."""
    cdef uint64_t* starts = <uint64_t*>tokens.starts.data
    cdef uint64_t* hashes = <uint64_t*>tokens.ends.data
    cdef const uint8_t* folded = tokens.folded.data
    cdef int64_t k, count = tokens.count
    cdef uint64_t run = 0, power = 1
    for k in range(count):
        hashes[k] = token_hash(folded + starts[k], hashes[k] - starts[k])
    for k in range(length):
        run, power = run * BASE + hashes[k], power * BASE
    starts[0] = run
    for k in range(count - length):
        run = run * BASE + (hashes[k + length] - hashes[k] * power)
        starts[k + 1] = run


cdef inline int64_t sort_distinct(
    const int64_t* hashes, int64_t count, int64_t* spare, int64_t* starts, int64_t buckets, int64_t* out
) noexcept nogil:
    """Returns how many are distinct. Hashes spread evenly, so a counting sort by their high bits leaves few to move."""
    cdef int64_t k, at, moved, value, total = 0, kept = 1
    memset(starts, 0, 8 * buckets)
    for k in range(count):
        starts[bucket_of(hashes[k] ^ INT64_MIN, buckets)] += 1
    for k in range(buckets):
        starts[k], total = total, total + starts[k]
    for k in range(count):
        value = hashes[k]
        at = bucket_of(value ^ INT64_MIN, buckets)
        spare[starts[at]] = value
        starts[at] += 1
    cdef int64_t last = spare[0]
    out[0] = last
    for k in range(1, count):
        value = spare[k]
        if value >= last:
            out[kept] = value
            kept, last = kept + (value != last), value
            continue
        at = kept - 1
        while at and out[at - 1] >= value:
            at -= 1
        if out[at] != value:
            kept += 1
            for moved in range(at, kept):
                out[moved], value = value, out[moved]
    return kept


@cython.final
@cython.no_gc_clear
cdef class Shingler(Work):
    """For runs of `length` words or `characters`. One thread may use it at a time."""
    cdef Spellings spellings
    cdef int64_t length
    cdef bint characters, gathering
    cdef Scratch scratch
    # Of the batch at hand.
    cdef const Span* spans
    cdef Task* tasks
    cdef int64_t* ends  # of the sets, and at first their sizes
    cdef int64_t* columns
    cdef int64_t failed

    def __cinit__(self, Spellings spellings not None, int64_t length, bint characters, int workers):
        self.spellings, self.length, self.characters = spellings, length, characters
        self.scratch = Scratch.__new__(Scratch, threads_for(INFINITY, workers), sizeof(Workspace))
        memset(self.scratch.first, 0, self.scratch.workers * self.scratch.stride)

    def __dealloc__(self):
        cdef Workspace* space
        cdef int worker
        for worker in range(0 if self.scratch is None else self.scratch.workers):
            space = self.space(worker)
            free(space.tokens.folded.data)
            free(space.tokens.roles.data)
            free(space.tokens.starts.data)
            free(space.tokens.ends.data)
            free(space.buckets.data)
            free(space.found.data)

    cdef inline Workspace* space(self, int worker) noexcept nogil:
        return <Workspace*>scratch_of(self.scratch, worker)

    cdef bint cut(self, Tokens* tokens, Span span) noexcept nogil:
        return tokenise(tokens, span, self.characters, self.spellings, self)

    def tokens(self, Spans batch not None):
        """Yields each text of the batch, with a list of its tokens."""
        cdef Tokens* tokens = &self.space(0).tokens
        cdef Span span
        cdef int64_t row, k
        for row in range(batch.count):
            span = (<const Span*>batch.spans.characters())[row]
            if not self.cut(tokens, span):
                raise self.error or MemoryError("the texts do not fit in memory")
            yield decoded(span.text, 0, span.size), [
                decoded(tokens.folded.data, (<int64_t*>tokens.starts.data)[k], (<int64_t*>tokens.ends.data)[k])
                for k in range(tokens.count)
            ]

    def hashed(self, batches):
        """Where the set of each text starts, and the sets: distinct hashes that rise as int64."""
        cdef Buffer starts = Buffer(), columns = Buffer()
        cdef Spans batch
        starts.append(0)
        for batch in batches:
            try:
                self.append(batch, starts, columns)
            except UnicodeDecodeError:
                raise ValueError(f"row {starts.size // 8 - 1 - batch.count + self.failed} is not UTF-8") from None
        return starts.as_array(), columns.as_array()

    cdef int append(self, Spans batch, Buffer starts, Buffer columns) except -1:
        cdef Buffer tasks = Buffer()
        cdef int64_t row, first = 0, weight = 0
        cdef int worker, workers = threads_for(BYTE_COST * batch.weight, self.scratch.workers)
        self.spans, self.failed = <const Span*>batch.spans.characters(), -1
        for row in range(batch.count):
            weight += weight_of(self.spans[row].size)
            if weight >= TASK_WEIGHT or row == batch.count - 1:
                (<Task*>tasks.extend(sizeof(Task)))[0] = Task(first, row + 1, 0, 0)
                first, weight = row + 1, 0
        for worker in range(workers):
            self.space(worker).count = 0
        self.tasks, self.gathering = <Task*>tasks.characters(), False
        self.ends = <int64_t*>starts.extend(8 * batch.count)
        run_tasks(self, tasks.size // sizeof(Task), workers, None)
        if self.failed >= 0:
            raise MemoryError("the texts do not fit in memory")

        for row in range(batch.count):
            self.ends[row] += self.ends[row - 1]
        columns.extend(8 * self.ends[batch.count - 1] - columns.size)
        self.columns, self.gathering = columns.numbers(), True
        return run_tasks(self, tasks.size // sizeof(Task), workers, None)

    cdef void run(self, int64_t number, int worker) noexcept nogil:
        cdef Task* task = self.tasks + number
        cdef Workspace* space = self.space(task.worker if self.gathering else worker)
        cdef int64_t row, start, end
        if self.gathering:
            start, end = self.ends[task.first - 1], self.ends[task.end - 1]
            if end > start:
                memcpy(self.columns + start, space.found.data + 8 * task.start, 8 * (end - start))
            return
        task.worker, task.start = worker, space.count
        for row in range(task.first, task.end):
            self.ends[row] = self.shingle(space, self.spans[row]) if self.spans[row].size else 0
            if self.ends[row] < 0:
                self.failed = row
                self.stop()
                return
            space.count += self.ends[row]

    cdef int64_t shingle(self, Workspace* space, Span span) noexcept nogil:
        """Adds the text's set to those found. Returns its size, or -1."""
        cdef Tokens* tokens = &space.tokens
        if not self.cut(tokens, span):
            return -1
        cdef int64_t runs = max(tokens.count - self.length + 1, 1), buckets = min(2 * runs, 1LL << 32)
        if not (make_room(&space.found, 8 * (space.count + runs)) and make_room(&space.buckets, 8 * buckets)):
            return -1
        cdef int64_t* out = <int64_t*>space.found.data + space.count
        if tokens.count < self.length:  # the text is its own item, as it was written
            out[0] = token_hash(<uint8_t*>memcpy(tokens.folded.data, span.text, span.size), span.size)
            return 1
        hash_runs(tokens, self.length)
        return sort_distinct(
            <int64_t*>tokens.starts.data, runs, <int64_t*>tokens.ends.data, <int64_t*>space.buckets.data, buckets, out
        )


cdef str decoded(const uint8_t* text, int64_t start, int64_t end):
    return (<const char*>text)[start:end].decode("utf-8", "surrogatepass") if end > start else ""
