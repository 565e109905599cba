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

# Nanoseconds on one thread.
cdef double PROBE_COST = 12, SKETCH_COST = (2.0 if LANES32 > 4 else 4.0) / LANES32


cdef inline uint64_t sketch_of(Text text, uint8_t* counts) noexcept nogil:
    """Each occurrence of a code point flips a bit, so sketches differ in no more bits than the counts differ."""
    cdef uint32_t seen[CLASSES]
    cdef uint64_t sketch = 0
    cdef int64_t k, kind
    memset(seen, 0, sizeof(seen))
    for k in range(text.length):
        kind = text.codes[k] % CLASSES
        sketch ^= <uint64_t>1 << (kind + 27 * seen[kind]) % 64  # a step that clears the Latin alphabet
        seen[kind] += 1
    for kind in range(CLASSES):
        counts[kind] = min(seen[kind], 255)
    return sketch


cdef inline int difference(const uint8_t* a, const uint8_t* b) noexcept nogil:
    cdef int kind, total = 0
    for kind in range(CLASSES):
        total += abs(a[kind] - b[kind])
    return total


cdef inline uint64_t extended(uint64_t key, uint32_t code) noexcept nogil:
    """A polynomial hash, so that the key of any stretch follows from those of two prefixes."""
    return scrambled(key + code + 1)


cdef struct Shelf:
    int64_t length, first, count  # the strings of one length, and their places in the catalog


cdef struct Entries:
    # The halves of sketches. One vector past the end is readable.
    uint32_t* low
    uint32_t* high
    uint32_t* places  # or NULL, if they are the catalog's own


@cython.final
cdef class Catalog(Work):
    """The distinct strings, shortest first. The one at a place is first found in rows[place]."""
    cdef Texts texts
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
        rows = self.groups.leaders[lengths.argsort(kind="stable")]
        self.texts = texts.take(rows.astype(np.int64))
        counts = np.bincount(lengths)
        shelves = np.column_stack([np.arange(len(counts)), counts.cumsum() - counts, counts])[counts > 0]
        self.shelf_count, self.first_counted = len(shelves), counts[:LONGEST_SKETCHED + 1].sum()
        sketches = np.zeros((2, len(rows) + LANES32), np.uint32)
        self.arrays = rows, shelves, sketches, np.empty((len(rows) - self.first_counted, CLASSES), np.uint8)
        self.rows, self.shelves = <uint32_t*>data(rows), <Shelf*>data(shelves)
        self.counts = <uint8_t*>data(self.arrays[3])
        self.entries = Entries(<uint32_t*>data(sketches[0]), <uint32_t*>data(sketches[1]), NULL)
        workers = threads_for(len(rows) * (10 + self.texts.mean_length()), workers)
        run_tasks(self, ceil_div(len(rows), SKETCH_STEP), workers, None)

    def __len__(self):
        return self.texts.count

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef uint8_t unused[CLASSES]
        cdef uint64_t sketch
        cdef int64_t place
        for place in range(task * SKETCH_STEP, min((task + 1) * SKETCH_STEP, self.texts.count)):
            if place < self.first_counted:
                sketch = sketch_of(self.texts.text(place), unused)
            elif place % 16 == 0 and self.stopped(worker):
                return
            else:
                sketch = sketch_of(self.texts.text(place), self.counts_at(place))
            self.entries.low[place], self.entries.high[place] = <uint32_t>sketch, sketch >> 32

    cdef inline uint8_t* counts_at(self, int64_t place) noexcept nogil:
        return self.counts + (place - self.first_counted) * CLASSES

    cdef inline int64_t shelf_from(self, int64_t length) noexcept nogil:
        """The first shelf whose strings are at least this long."""
        cdef int64_t middle, low = 0, high = self.shelf_count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.shelves[middle].length < length else (low, middle)
        return low


cdef struct Table:
    # The strings of a shelf, in as many buckets, by the key of their code points `start` .. `start + size` - 1.
    int64_t shelf, start, size
    uint64_t power  # what `size` more code points multiply a key by
    int64_t offset  # of its entries, and of the starts of its buckets, which have one more for the end


@cython.final
cdef class Segments(Work):
    """A table for each segment of each shelf, enough for a search within `radius`. A bucket's places fall.

    In a `triangle` no query is longer than the strings that it looks up. Small shelves get no tables.
    """
    cdef Catalog catalog
    cdef object arrays
    cdef int64_t* first_table  # for each shelf, and one more
    cdef Table* tables
    cdef uint32_t* starts
    cdef Entries entries

    def __cinit__(self, Catalog catalog, double radius, bint normalized, bint triangle, int workers):
        cdef int64_t s, part, parts, _, total = 0
        cdef double stretch = 1 / max(1 - radius, 1e-3) if normalized and not triangle else 1
        cdef Shelf shelf
        cdef Table* table
        self.catalog = catalog
        self.arrays = [np.zeros(catalog.shelf_count + 1, np.int64)]
        self.first_table = <int64_t*>data(self.arrays[0])
        for s in range(catalog.shelf_count):
            shelf = catalog.shelves[s]
            parts = 1 + most_edits(radius, <int64_t>(shelf.length * stretch + 1e-6), normalized)
            if parts > min(shelf.length, MOST_PARTS) or parts * PROBE_COST > shelf.count * SKETCH_COST:
                parts = 0
            self.first_table[s + 1] = self.first_table[s] + parts

        self.arrays.append(np.empty(self.first_table[catalog.shelf_count] * sizeof(Table), np.uint8))
        table = self.tables = <Table*>data(self.arrays[1])
        for s in range(catalog.shelf_count):
            shelf, parts = catalog.shelves[s], self.parts(s)
            for part in range(parts):
                table[0] = Table(s, part * shelf.length // parts, 0, 1, total)
                table.size = (part + 1) * shelf.length // parts - table.start
                for _ in range(table.size):
                    table.power = scrambled(table.power)
                table, total = table + 1, total + shelf.count + 1

        columns = np.zeros((4, total + LANES32), np.uint32)
        self.arrays.append(columns)
        self.starts = <uint32_t*>data(columns[0])
        self.entries = Entries(<uint32_t*>data(columns[1]), <uint32_t*>data(columns[2]), <uint32_t*>data(columns[3]))
        run_tasks(self, self.first_table[catalog.shelf_count], threads_for(10.0 * total, workers), None)

    cdef inline int64_t parts(self, int64_t shelf) noexcept nogil:
        return self.first_table[shelf + 1] - self.first_table[shelf]

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        """A counting sort. Until its last step, the table's `low` holds the bucket of each string."""
        cdef Table table = self.tables[task]
        cdef Shelf shelf = self.catalog.shelves[table.shelf]
        cdef const uint32_t* codes = self.catalog.texts.text(shelf.first).codes + table.start
        cdef uint32_t* starts = self.starts + table.offset
        cdef uint32_t* low = self.entries.low + table.offset
        cdef uint32_t* places = self.entries.places + table.offset
        cdef int64_t k, at
        cdef uint64_t key
        for k in range(shelf.count):
            if k % 1024 == 1023 and self.stopped(worker):
                return
            key = 0
            for at in range(table.size):
                key = extended(key, codes[k * shelf.length + at])
            low[k] = bucket_of(key, shelf.count)
            starts[low[k]] += 1
        for k in range(shelf.count):
            starts[k + 1] += starts[k]
        for k in range(shelf.count):
            if k % 65536 == 65535 and self.stopped(worker):
                return
            starts[low[k]] -= 1
            places[starts[low[k]]] = shelf.first + k
        for k in range(shelf.count):
            if k % 65536 == 65535 and self.stopped(worker):
                return
            low[k] = self.catalog.entries.low[places[k]]
            self.entries.high[table.offset + k] = self.catalog.entries.high[places[k]]
