# Looks strings up in a catalog: by length, then by segment, then by sketch. What is left is measured.

cdef enum:
    MOST_CANDIDATES = 1024
    MOST_PROBES = MOST_PARTS * (MOST_PARTS + 1)


cdef struct Candidate:
    Text text
    int64_t place


cdef struct Query:
    Text text
    int64_t row  # as the sink numbers it
    int64_t least  # earlier places are not wanted
    uint64_t sketch
    uint8_t counts[CLASSES]
    uint64_t* prefixes  # the key of each
    # A bit for each place that has been a candidate. Unless `overflowed`, those are all still listed.
    uint8_t* met
    bint overflowed
    Candidate candidates[MOST_CANDIDATES]
    int64_t count, measured
    double spent  # about how many nanoseconds this worker has taken
    int64_t found


cdef inline double measuring_cost(int64_t length, int64_t limit, bint near) noexcept nogil:
    if length <= 64:
        return 4 + length
    # The band gives up on a far pair once it has met `limit` edits.
    return 1.3 * ceil_div(length if near else min(length, STRIP + 2 * limit), 64) * min(length, STRIP + limit)


@cython.final
cdef class Lookup(Reporting):
    """The queries are the rows of X or, in a `triangle`, the catalog's own strings, each against those after it."""
    cdef EditMeasure edits
    cdef Segments segments
    cdef Catalog catalog
    cdef Texts queries
    cdef Scratch scratch
    cdef bint triangle, sampling
    cdef int64_t count, step
    cdef double allowance

    def __cinit__(self, EditMeasure measure, Sink sink, Segments segments, bint triangle):
        self.edits, self.segments, self.catalog, self.triangle = measure, segments, segments.catalog, triangle
        self.queries = self.catalog.texts if triangle else measure.x
        self.y_copies = copies_in(self.catalog.groups)

    def sample(self, int64_t count, double allowance):
        """Runs `count` evenly spaced queries, which the sink numbers from 0, unless that costs more than allowed.

        Returns the cost of all queries and the pairs of distinct strings that they find, as estimates.
        """
        self.sampling, self.allowance, self.count = True, allowance, min(count, self.queries.count)
        self.start(0, 1, None)
        cdef double scale = INFINITY if self.halted else self.queries.count / <double>self.count
        return scale * self.query(0).spent, scale * self.query(0).found

    def search(self, double cost, int workers, progress):
        self.allowance, self.count = INFINITY, self.queries.count
        if self.triangle:
            if self.sink.absorb_copies(self.catalog.groups.following):
                self.y_copies = NULL
            self.x_copies = self.y_copies
        self.start(cost, workers, progress)

    cdef int start(self, double cost, int workers, object progress) except -1:
        cdef int64_t worker, prefix_bytes = 8 * (self.queries.longest + 1)
        cdef Query* query
        self.reserve(cost, workers)
        self.scratch = Scratch.__new__(Scratch, self.workers, sizeof(Query) + prefix_bytes + self.met_bytes())
        for worker in range(self.workers):
            query = self.query(worker)
            query.prefixes, query.met = <uint64_t*>(query + 1), <uint8_t*>(query + 1) + prefix_bytes
            query.prefixes[0], query.spent, query.found, query.overflowed = 0, 0, 0, True
        self.step = 1 + <int64_t>min(20e3 * self.count / (cost + 1), 256)
        return run_tasks(self, ceil_div(self.count, self.step), self.workers, progress)

    cdef inline Query* query(self, int worker) noexcept nogil:
        return <Query*>scratch_of(self.scratch, worker)

    cdef inline int64_t met_bytes(self) noexcept nogil:
        return ceil_div(self.catalog.texts.count, 8)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Query* query = self.query(worker)
        cdef int64_t k, at
        for k in range(task * self.step, min((task + 1) * self.step, self.count)):
            at = (2 * k + 1) * self.queries.count // (2 * self.count) if self.sampling else k
            query.row = self.catalog.rows[at] if self.triangle and not self.sampling else k
            query.least = at + 1 if self.triangle else 0
            if self.x_copies != NULL:
                self.report_copies(worker, query.row)
            self.begin(query, self.queries.text(at))
            if self.sink.bounds == NULL:
                self.look_within(worker, query, self.sink.bound)
            else:
                self.look_ever_farther(worker, query)
            if self.given_up(worker, k):
                return

    cdef inline void begin(self, Query* query, Text text) noexcept nogil:
        cdef int64_t k
        if query.overflowed:
            memset(query.met, 0, self.met_bytes())
        else:
            for k in range(query.count):
                query.met[query.candidates[k].place >> 3] = 0
        query.overflowed = query.count = query.measured = 0
        query.text, query.sketch = text, sketch_of(text, query.counts)
        for k in range(text.length):
            query.prefixes[k + 1] = extended(query.prefixes[k], text.codes[k])
        query.spent += 40 + 4 * text.length

    cdef void look_ever_farther(self, int worker, Query* query) noexcept nogil:
        """For a top-k: the nearest strings come first, and their distances then rule out the rest."""
        cdef int64_t length = query.text.length, edits = 1
        cdef double radius = -1, farthest = 1 if self.edits.normalized else max(length, self.catalog.texts.longest)
        while radius < min(row_bound(self.sink, query.row), farthest) and not self.halted:
            radius = min(self.edits.value(edits, length), row_bound(self.sink, query.row), farthest)
            self.look_within(worker, query, radius)
            edits += 1 + edits // 4

    cdef void look_within(self, int worker, Query* query, double radius) noexcept nogil:
        cdef int64_t s, edits, gap, length = query.text.length
        cdef int64_t shortest = length if self.triangle else length - most_edits(radius, length, self.edits.normalized)
        cdef Shelf shelf
        for s in range(self.catalog.shelf_from(shortest), self.catalog.shelf_count):
            shelf = self.catalog.shelves[s]
            edits = most_edits(radius, max(length, shelf.length), self.edits.normalized)
            gap = max(shelf.length - length, length - shelf.length)
            if gap > edits or self.halted:
                break
            if not self.probe(worker, query, s, edits, gap):
                self.sift(
                    worker, query, shelf, self.catalog.entries,
                    max(shelf.first, query.least), shelf.first + shelf.count, 2 * edits - gap,
                )
        self.measure_candidates(worker, query)

    cdef inline bint probe(self, int worker, Query* query, int64_t s, int64_t edits, int64_t gap) noexcept nogil:
        """Sifts the buckets that hold a shelf's near strings, unless sifting the whole shelf is quicker.

        Some segment t is whole with at most t edits before it and `edits` - t after, which limits where it can lie
        in the query (Li, Deng, Wang and Feng, "Pass-Join", 2011).
        """
        cdef Shelf shelf = self.catalog.shelves[s]
        cdef int64_t probes = edits + 1 + (edits * edits - gap * gap) // 2
        if edits >= self.segments.parts(s) or probes * PROBE_COST > shelf.count * SKETCH_COST:
            return False
        cdef const uint32_t* buckets[MOST_PROBES]
        cdef int64_t offsets[MOST_PROBES]
        cdef const Table* table
        cdef int64_t t, k, at, first, last, total = 0, surplus = query.text.length - shelf.length
        cdef uint64_t key
        probes = 0
        for t in range(edits + 1):
            table = self.segments.tables + self.segments.first_table[s] + t
            first = max(table.start + max(-t, surplus - edits + t), 0)
            last = min(table.start + min(t, surplus + edits - t), query.text.length - table.size)
            for at in range(first, last + 1):
                key = query.prefixes[at + table.size] - query.prefixes[at] * table.power
                buckets[probes] = self.segments.starts + table.offset + bucket_of(key, shelf.count)
                offsets[probes] = table.offset
                probes += 1
        for k in range(probes):
            total += buckets[k][1] - buckets[k][0]
            prefetch(self.segments.entries.low + offsets[k] + buckets[k][0])
            prefetch(self.segments.entries.high + offsets[k] + buckets[k][0])
            prefetch(self.segments.entries.places + offsets[k] + buckets[k][0])
        query.spent += probes * PROBE_COST
        if total > shelf.count:
            return False
        for k in range(probes):
            self.sift(
                worker, query, shelf, self.segments.entries,
                offsets[k] + buckets[k][0], offsets[k] + buckets[k][1], 2 * edits - gap,
            )
        return True

    cdef inline void sift(
        self, int worker, Query* query, Shelf shelf, Entries entries, int64_t start, int64_t end, int64_t differences
    ) noexcept nogil:
        """Lists the new strings among these entries whose counts of code points are close enough to the query's."""
        cdef vu32 low = splat32(<uint32_t>query.sketch), high = splat32(query.sketch >> 32), flipped
        cdef vu32 too_many = splat32(differences + 1)
        cdef uint64_t hits
        cdef int64_t at = start, place
        while at < end and (entries.places == NULL or entries.places[at] >= query.least):
            flipped = tally_total(tally(load32(entries.low + at) ^ low) + tally(load32(entries.high + at) ^ high))
            hits = lanes_less32(flipped, too_many) & low_bits(end - at)
            while hits:
                place = at + lowest_bit(hits)
                hits &= hits - 1
                place = place if entries.places == NULL else entries.places[place]
                self.consider(worker, query, shelf, place, differences)
            at += LANES32
        query.spent += (at - start) * SKETCH_COST

    cdef inline void consider(
        self, int worker, Query* query, Shelf shelf, int64_t place, int64_t differences
    ) noexcept nogil:
        query.spent += 4
        if shelf.length > LONGEST_SKETCHED and difference(query.counts, self.catalog.counts_at(place)) > differences:
            return
        cdef const uint32_t* codes = self.catalog.texts.text(shelf.first).codes + (place - shelf.first) * shelf.length
        cdef uint8_t met = query.met[place >> 3], bit = (place >= query.least) << (place & 7)
        prefetch(codes)
        query.candidates[query.count] = Candidate(Text(codes, shelf.length), place)
        query.met[place >> 3] = met | bit
        query.count += bit & ~met != 0
        if query.count == MOST_CANDIDATES:
            self.measure_candidates(worker, query)
            query.overflowed, query.count, query.measured = True, 0, 0

    cdef void measure_candidates(self, int worker, Query* query) noexcept nogil:
        cdef const Candidate* candidates = query.candidates + query.measured
        cdef int64_t k, longer, limit, edits, count = query.count - query.measured
        cdef Text text = query.text
        cdef Pad* pad = self.edits.pad(worker)
        cdef bint wide = self.edits.wide, short = text.length <= 64
        cdef double distance
        if count == 0:
            return
        query.measured = query.count
        if short:
            mark(pad.table, 1, text, wide, True)
        for k in range(count):
            longer = max(text.length, candidates[k].text.length)
            if short:
                limit = edits = marked_distance(pad.table, text.length, candidates[k].text, wide)
            elif self.halted or (longer > STRIP and self.stopped(worker)):
                return
            else:
                limit = most_edits(row_bound(self.sink, query.row), longer, self.edits.normalized)
                edits = edit_distance(pad, text, candidates[k].text, limit, wide, self, worker)
            query.spent += measuring_cost(longer, limit, edits <= limit)
            distance = self.edits.value(edits, longer)
            if distance <= row_bound(self.sink, query.row):
                self.report(worker, query.row, self.catalog.rows[candidates[k].place], distance)
                query.found += 1
            if query.spent > self.allowance:
                self.stop()
        if short:
            mark(pad.table, 1, text, wide, False)
        if count > 256:
            self.stopped(worker)
