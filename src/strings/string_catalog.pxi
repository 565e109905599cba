# What a search by edit distance prepares from Y: the distinct strings by length, and tables of their segments.
#
# Two facts rule pairs out. An edit adds at most one code point and removes at most one, so the counts of code points
# in strings k edits apart differ by at most 2k in all, less the gap between their lengths. And if a string is cut into
# more than k segments, the edits leave one of them whole.

cdef enum:
    CLASSES = 64  # code points are counted by their lowest bits; merging them can only lessen a difference
    LONGEST_SKETCHED = 32  # longer strings also keep their counts, as a sketch cannot tell large differences apart
    MOST_PARTS = 24
    SKETCH_STEP = 1024
    SAMPLED_PAIRS = 1024

# Nanoseconds on one thread.
cdef double PROBE_COST = 18, SKETCH_COST = (3.0 if LANES32 > 4 else 5.0) / LANES32


cdef inline uint64_t sketch_of(Text text, uint8_t* counts) noexcept nogil:
    """Each occurrence of a code point flips a bit, so sketches differ in no more bits than the counts differ."""
    cdef uint64_t sketch = 0
    cdef uint32_t kind
    cdef int64_t k
    memset(counts, 0, CLASSES)
    for k in range(text.length):
        kind = text.codes[k] % CLASSES
        sketch ^= <uint64_t>1 << ((kind + 27 * counts[kind]) & 63)  # a step that clears the Latin alphabet
        counts[kind] += counts[kind] < 255
    return sketch


cdef inline int difference(const uint8_t* a, const uint8_t* b) noexcept nogil:
    cdef int kind, total = 0
    for kind in range(CLASSES):
        total += abs(a[kind] - b[kind])
    return total


cdef inline uint64_t extended(uint64_t key, uint32_t code) noexcept nogil:
    """A polynomial hash, so that the key of any stretch follows from those of two prefixes."""
    return fibonacci_hash(key + code + 1)


cdef struct Shelf:
    int64_t length, first, count  # the strings of one length, and their places in the catalog


cdef struct Entries:
    # The low halves of `count` sketches, then their high halves, then their places. One vector more is readable.
    uint32_t* words
    int64_t count


cdef inline uint64_t sketch_at(Entries entries, int64_t k) noexcept nogil:
    return entries.words[k] | <uint64_t>entries.words[entries.count + k] << 32


cdef inline void enter(Entries entries, int64_t k, uint64_t sketch, int64_t place) noexcept nogil:
    entries.words[k], entries.words[entries.count + k] = <uint32_t>sketch, sketch >> 32
    entries.words[2 * entries.count + k] = place


@cython.final
cdef class Catalog(Work):
    """The distinct strings, shortest first. The one at a place is first found in rows[place]."""
    cdef Texts source, texts
    cdef Groups groups
    cdef object arrays
    cdef const uint32_t* rows
    cdef const Shelf* shelves
    cdef int64_t shelf_count, first_counted
    cdef Entries entries
    cdef uint8_t* counts

    def __cinit__(self, Texts texts, int workers):
        self.groups = Groups((texts.codes, None), texts.starts)
        lengths = np.diff(texts.starts).astype(np.min_scalar_type(texts.longest))[self.groups.leaders]
        order = lengths.argsort(kind="stable")
        rows, starts = self.groups.leaders[order], np.zeros(len(order) + 1, np.int64)
        lengths[order].cumsum(dtype=np.int64, out=starts[1:])
        self.source, self.texts = texts, Texts(new_array(starts[len(order)], cnp.NPY_UINT32), starts, texts.wide)
        counts = np.bincount(lengths)
        shelves = np.column_stack([np.arange(len(counts)), counts.cumsum() - counts, counts])[counts > 0]
        self.shelf_count, self.first_counted = len(shelves), counts[:LONGEST_SKETCHED + 1].sum()
        sketches = new_array(3 * len(rows) + LANES32, cnp.NPY_UINT32)
        self.arrays = rows, shelves, sketches, np.empty((len(rows) - self.first_counted, CLASSES), np.uint8)
        self.rows, self.shelves = <uint32_t*>data(rows), <Shelf*>data(shelves)
        self.counts = <uint8_t*>data(self.arrays[3])
        self.entries = Entries(<uint32_t*>data(sketches), len(rows))
        workers = threads_for(len(rows) * (15 + self.texts.mean_length()), workers)
        run_tasks(self, ceil_div(len(rows), SKETCH_STEP), workers, None)

    def __len__(self):
        return self.texts.count

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef uint8_t unused[CLASSES]
        cdef uint8_t* counts
        cdef Text text
        cdef int64_t place
        for place in range(task * SKETCH_STEP, min((task + 1) * SKETCH_STEP, self.texts.count)):
            prefetch(self.source.start_data + self.rows[min(place + 2 * LOOK_AHEAD, self.texts.count - 1)])
            prefetch(self.source.text(self.rows[min(place + LOOK_AHEAD, self.texts.count - 1)]).codes)
            text = self.source.text(self.rows[place])
            memcpy(<uint32_t*>self.texts.text(place).codes, text.codes, 4 * text.length)
            counts = &unused[0] if place < self.first_counted else self.counts_at(place)
            enter(self.entries, place, sketch_of(text, counts), place)
            if text.length > 4096 and self.stopped(worker):
                return

    cdef inline uint8_t* counts_at(self, int64_t place) noexcept nogil:
        return self.counts + (place - self.first_counted) * CLASSES

    cdef inline int64_t shelf_from(self, int64_t length) noexcept nogil:
        """The first shelf whose strings are at least this long."""
        cdef int64_t middle, low = 0, high = self.shelf_count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.shelves[middle].length < length else (low, middle)
        return low


cdef cnp.ndarray telling(Texts texts, Shelf shelf):
    """How well each prefix of a shelf's strings tells them apart: minus the log of the chance that two agree in it.

    Cutting by this keeps a shared "https://" or "ORD-2024-" from making up a whole segment. The chance of agreeing
    in a place is taken to depend on the place before it.
    """
    cdef int64_t k, at, pairs = min(shelf.count, SAMPLED_PAIRS)
    tallies, result = np.zeros((2, shelf.length), np.int32), np.zeros(shelf.length + 1)
    cdef int32_t* agreed = <int32_t*>data(tallies)
    cdef int32_t* agreed_again = agreed + shelf.length
    cdef double* totals = <double*>data(result)
    cdef const uint32_t* a
    cdef const uint32_t* b
    cdef double chance
    for k in range(pairs):
        a = texts.text(shelf.first + k * shelf.count // pairs).codes
        b = texts.text(shelf.first + bucket_of(mixed(1 ^ k), shelf.count)).codes
        agreed[0] += a[0] == b[0]
        for at in range(1, shelf.length):
            agreed[at] += a[at] == b[at]
            agreed_again[at] += (a[at] == b[at]) & (a[at - 1] == b[at - 1])
    for at in range(shelf.length):
        chance = (agreed[at] + 4.0) / (pairs + 4)
        if at:  # worth thirty pairs, so that a few lucky ones do not move a cut
            chance = (agreed_again[at] + 30 * chance) / (agreed[at - 1] + 30)
        totals[at + 1] = totals[at] - log(chance)
    return result


cdef struct Table:
    # The strings of a shelf, in buckets by the key of their code points `start` .. `start + size` - 1.
    int64_t shelf, start, size
    uint64_t power  # what `size` more code points multiply a key by
    int64_t buckets
    uint32_t* starts  # of each bucket and of one more, in entries
    uint32_t* words


cdef inline int64_t buckets_for(Shelf shelf) noexcept nogil:
    """A few strings of other keys cost nothing to sift, and few starts stay in cache."""
    return shelf.count // 4 + 1


cdef inline int64_t table_words(Shelf shelf) noexcept nogil:
    return buckets_for(shelf) + 1 + 3 * shelf.count


cdef inline Entries bucket(const Table* table, int64_t number) noexcept nogil:
    """Its places fall."""
    cdef int64_t start = table.starts[number]
    return Entries(&table.words[3 * start], table.starts[number + 1] - start)


@cython.final
cdef class Segments(Work):
    """A table for each segment of each shelf, enough for a search within `radius`.

    In a `triangle` no query is longer than the strings that it looks up. Small shelves get no tables.
    """
    cdef Catalog catalog
    cdef object arrays
    cdef int64_t* first_table  # for each shelf, and one more
    cdef Table* tables
    cdef Scratch scratch

    def __cinit__(self, Catalog catalog, double radius, bint normalized, bint triangle, int workers):
        cdef int64_t s, parts, words = 0, largest = 0
        cdef double stretch = 1 / max(1 - radius, 1e-3) if normalized and not triangle else 1
        cdef Shelf shelf
        self.catalog = catalog
        self.arrays = [np.zeros(catalog.shelf_count + 1, np.int64)]
        self.first_table = <int64_t*>data(self.arrays[0])
        for s in range(catalog.shelf_count):
            shelf = catalog.shelves[s]
            parts = 1 + most_edits(radius, <int64_t>(shelf.length * stretch + 1e-6), normalized)
            if parts > min(shelf.length, MOST_PARTS) or parts * PROBE_COST > shelf.count * SKETCH_COST:
                parts = 0
            self.first_table[s + 1] = self.first_table[s] + parts
            words, largest = words + parts * table_words(shelf), max(largest, shelf.count)

        cdef int64_t count = self.first_table[catalog.shelf_count]
        self.arrays += np.empty(count * sizeof(Table), np.uint8), np.zeros(words + LANES32, np.uint32)
        self.tables = <Table*>data(self.arrays[1])
        cdef uint32_t* room = <uint32_t*>data(self.arrays[2])
        for s in range(catalog.shelf_count):
            if self.parts(s):
                self.cut(s, room)
                room += self.parts(s) * table_words(catalog.shelves[s])
                PyErr_CheckSignals()
        workers = threads_for(3.0 * words, workers)
        self.scratch = Scratch.__new__(Scratch, workers, 8 * largest)
        run_tasks(self, count, workers, None)
        self.scratch = None

    cdef inline int64_t parts(self, int64_t shelf) noexcept nogil:
        return self.first_table[shelf + 1] - self.first_table[shelf]

    cdef int cut(self, int64_t s, uint32_t* room) except -1:
        """Lays out the tables of a shelf, whose segments should all tell as much."""
        cdef Shelf shelf = self.catalog.shelves[s]
        cdef cnp.ndarray array = telling(self.catalog.texts, shelf)
        cdef const double* totals = <double*>data(array)
        cdef int64_t left, start, end = 0, buckets = buckets_for(shelf)
        cdef uint64_t power
        cdef double goal
        for left in range(self.parts(s), 0, -1):
            start, end, power = end, end + 1, fibonacci_hash(1)
            goal = totals[start] + (totals[shelf.length] - totals[start]) / left
            while end <= shelf.length - left and (left == 1 or totals[end] + totals[end + 1] < 2 * goal):
                end, power = end + 1, fibonacci_hash(power)
            self.tables[self.first_table[s + 1] - left] = Table(
                s, start, end - start, power, buckets, room, &room[buckets + 1]
            )
            room += table_words(shelf)
        return 0

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        """A counting sort."""
        cdef Table table = self.tables[task]
        cdef Shelf shelf = self.catalog.shelves[table.shelf]
        cdef Entries source = self.catalog.entries, target
        cdef const uint32_t* codes = self.catalog.texts.text(shelf.first).codes + table.start
        cdef uint32_t* buckets = <uint32_t*>scratch_of(self.scratch, worker)
        cdef uint32_t* ranks = buckets + shelf.count
        cdef uint32_t* ends = table.starts + 1
        cdef int64_t k, at
        cdef uint64_t key
        for k in range(shelf.count):
            if k % 1024 == 1023 and self.stopped(worker):
                return
            key = 0
            for at in range(table.size):
                key = extended(key, codes[k * shelf.length + at])
            at = buckets[k] = bucket_of(key, table.buckets)
            ranks[k] = ends[at] = ends[at] + 1
        for k in range(table.buckets):
            ends[k] += table.starts[k]
        for k in range(shelf.count):
            if k % 65536 == 65535 and self.stopped(worker):
                return
            target = bucket(&table, buckets[k])
            enter(target, target.count - ranks[k], sketch_at(source, shelf.first + k), shelf.first + k)
