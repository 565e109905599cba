# Looks strings up in a catalog: by length, then by segment, then by sketch. What is left is measured.

cdef enum:
    MOST_HITS = 256
    MOST_CANDIDATES = 1024
    HIT_COST = 3
    MOST_PROBES = MOST_PARTS * (MOST_PARTS + 1)


cdef struct Candidate:
    Text text
    int32_t place, edits


cdef struct Query:
    Text text
    int64_t row  # as the sink numbers it
    int64_t least  # earlier places are not wanted
    uint64_t sketch
    uint8_t counts[CLASSES]
    uint64_t* prefixes  # the key of each
    # The shelf at hand, by how much its strings' counts may differ, and those of them that sketches have let through.
    Shelf shelf
    int64_t differences, hit_count
    uint32_t hits[MOST_HITS + LANES32]
    # A bit for each place that has been a candidate. Unless `overflowed`, those are all still listed.
    uint8_t* met
    bint overflowed
    Candidate candidates[MOST_CANDIDATES]
    int64_t count, measured
    int32_t near[MOST_CANDIDATES]
    double spent  # about how many nanoseconds this worker has taken
    int64_t found


@cython.final
cdef class Lookup(Search):
    """The queries are the rows of X or, in a `triangle`, the catalog's own strings, each against those after it."""
    cdef EditMeasure edits
    cdef Segments segments
    cdef Catalog catalog
    cdef Texts queries
    cdef Scratch scratch
    cdef bint triangle, sampling
    cdef int64_t count, step
    cdef double allowance

    def __cinit__(self, EditMeasure measure, Request request, Segments segments, bint triangle):
        self.request = request
        self.edits, self.segments, self.catalog, self.triangle = measure, segments, segments.catalog, triangle
        self.queries = self.catalog.texts if triangle else measure.x
        self.y_copies = copies_in(self.catalog.groups)

    def sample(self, int64_t count, double allowance):
        """Runs `count` evenly spaced queries, which the sink numbers from 0, unless that costs more than allowed.

        Returns the cost of all queries and the pairs of distinct strings that they find, as estimates.
        """
        self.sampling, self.allowance, self.count = True, allowance, min(count, self.queries.count)
        self.launch(0, 1, None)
        cdef double scale = INFINITY if self.halted else self.queries.count / <double>self.count
        return scale * self.query(0).spent, scale * self.query(0).found

    def search(self, double cost, int workers, progress):
        self.allowance, self.count = INFINITY, self.queries.count
        if self.triangle:
            if self.request.sink.absorb_copies(self.catalog.groups.following):
                self.y_copies = NULL
            self.x_copies = self.y_copies
        self.launch(cost, workers, progress)

    cdef int launch(self, double cost, int workers, object progress) except -1:
        cdef int64_t worker, prefix_bytes = 8 * (self.queries.longest + 1)
        cdef Query* query
        self.prepare(self.edits, self.request, cost, workers, False)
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
            if self.request.bounds == NULL:
                self.look_within(worker, query, self.request.bound)
            else:
                self.look_ever_farther(worker, query)
            if stopped_at(self, worker, k):
                return

    cdef inline void begin(self, Query* query, Text text) noexcept nogil:
        cdef int64_t k
        if query.overflowed:
            memset(query.met, 0, self.met_bytes())
        else:
            for k in range(query.count):
                query.met[query.candidates[k].place >> 3] = 0
        query.overflowed = query.count = query.measured = query.hit_count = 0
        query.text, query.sketch = text, sketch_of(text, query.counts)
        for k in range(text.length):
            query.prefixes[k + 1] = extended(query.prefixes[k], text.codes[k])
        query.spent += 60 + 4 * text.length

    cdef void look_ever_farther(self, int worker, Query* query) noexcept nogil:
        """For a top-k: the nearest strings come first, and their distances then rule out the rest."""
        cdef int64_t length = query.text.length, edits = 1
        cdef double radius = -1, farthest = 1 if self.edits.normalized else max(length, self.catalog.texts.longest)
        while radius < min(row_bound(self.request, query.row), farthest) and not self.halted:
            radius = min(self.edits.value(edits, length), row_bound(self.request, query.row), farthest)
            self.look_within(worker, query, radius)
            edits += 1 + edits // 4

    cdef void look_within(self, int worker, Query* query, double radius) noexcept nogil:
        cdef int64_t s, edits, gap, start, length = query.text.length
        cdef int64_t shortest = length if self.triangle else length - most_edits(radius, length, self.edits.normalized)
        cdef Shelf shelf
        for s in range(self.catalog.shelf_from(shortest), self.catalog.shelf_count):
            shelf = self.catalog.shelves[s]
            edits = most_edits(radius, max(length, shelf.length), self.edits.normalized)
            gap = max(shelf.length - length, length - shelf.length)
            if gap > edits or self.halted:
                break
            query.shelf, query.differences = shelf, 2 * edits - gap
            if not self.probe(worker, query, s, edits, gap):
                start = max(shelf.first, query.least)
                self.sift(worker, query, self.catalog.entries, start, shelf.first + shelf.count)
            self.shortlist(worker, query)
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
        cdef Entries buckets[MOST_PROBES]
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
                buckets[probes] = bucket(table, bucket_of(key, table.buckets))
                for k in range(3):
                    prefetch(buckets[probes].words + 16 * k)
                total += buckets[probes].count
                probes += 1
        query.spent += probes * PROBE_COST
        if total > shelf.count:
            return False
        for k in range(probes):
            self.sift(worker, query, buckets[k], 0, buckets[k].count)
        return True

    cdef inline void sift(self, int worker, Query* query, Entries entries, int64_t start, int64_t end) noexcept nogil:
        """Notes the entries whose sketches are close to the query's. Hits cause no branch, as they come at random."""
        cdef vu32 low = splat32(<uint32_t>query.sketch), high = splat32(query.sketch >> 32), flipped, places
        cdef vu32 too_many = splat32(query.differences + 1), least = splat32(query.least)
        cdef const uint32_t* lows = entries.words
        cdef const uint32_t* highs = lows + entries.count
        cdef int64_t at = start, count = query.hit_count
        cdef unsigned early, hits
        while True:
            flipped = tally_total(tally(load32(lows + at) ^ low) + tally(load32(highs + at) ^ high))
            places = load32(highs + entries.count + at)
            early = lanes_less32(places, least)
            hits = lanes_less32(flipped, too_many) & ~early & low_bits(end - at)
            count += store_wanted(query.hits + count, places, hits)
            if count >= MOST_HITS:
                query.hit_count, count = count, 0
                self.shortlist(worker, query)
            at += LANES32
            if (at >= end) | (early != 0):
                break
        query.hit_count = count
        query.spent += (at - start) * SKETCH_COST

    cdef void shortlist(self, int worker, Query* query) noexcept nogil:
        """Makes candidates of the hits that are new, and that their counts do not rule out."""
        cdef Shelf shelf = query.shelf
        cdef const uint32_t* first = self.catalog.texts.text(shelf.first).codes
        cdef const uint32_t* codes
        cdef uint8_t* met = query.met
        cdef int64_t k, place, count, hit_count = query.hit_count
        cdef uint8_t bit
        if query.count + hit_count > MOST_CANDIDATES:
            self.measure_candidates(worker, query)
            query.overflowed, query.count, query.measured = True, 0, 0
        count = query.count
        for k in range(hit_count):
            place = query.hits[k]
            if shelf.length > LONGEST_SKETCHED:
                if difference(query.counts, self.catalog.counts_at(place)) > query.differences:
                    continue
            codes, bit = first + (place - shelf.first) * shelf.length, 1 << (place & 7)
            prefetch(codes)
            query.candidates[count] = Candidate(Text(codes, shelf.length), place, 0)
            count += met[place >> 3] & bit == 0
            met[place >> 3] |= bit
        query.count, query.hit_count = count, 0
        query.spent += HIT_COST * hit_count

    cdef void measure_candidates(self, int worker, Query* query) noexcept nogil:
        cdef Candidate* candidates = query.candidates + query.measured
        cdef int64_t k, near, count = query.count - query.measured
        cdef double distance
        if count == 0:
            return
        query.measured = query.count
        if query.text.length > 64:
            near = self.measure_long(worker, query, candidates, count)
        elif self.edits.wide:
            near = self.measure_short(worker, query, candidates, count, True)
        else:
            near = self.measure_short(worker, query, candidates, count, False)
        for k in query.near[:near]:
            distance = self.edits.value(candidates[k].edits, max(query.text.length, candidates[k].text.length))
            self.report(worker, query.row, self.catalog.rows[candidates[k].place], distance)
        query.found += near
        if query.spent > self.allowance:
            self.stop()
        if count > 256:
            self.stopped(worker)

    cdef inline int64_t limit(self, Query* query, Text other) noexcept nogil:
        return most_edits(row_bound(self.request, query.row), max(query.text.length, other.length), self.edits.normalized)

    cdef inline int64_t measure_short(
        self, int worker, Query* query, Candidate* candidates, int64_t count, bint wide
    ) noexcept nogil:
        """Lists the near candidates and returns how many. With no branch on a distance, several run at once."""
        cdef uint64_t* table = self.edits.pad(worker).table
        cdef int64_t k, near = 0, steps = 0
        mark(table, 1, query.text, wide, True)
        for k in range(count):
            candidates[k].edits = marked_distance(table, query.text.length, candidates[k].text, wide)
            steps += 4 + candidates[k].text.length
        mark(table, 1, query.text, wide, False)
        for k in range(count):
            query.near[near] = k
            near += candidates[k].edits <= self.limit(query, candidates[k].text)
        query.spent += 1.5 * steps
        return near

    cdef int64_t measure_long(self, int worker, Query* query, Candidate* candidates, int64_t count) noexcept nogil:
        cdef int64_t k, limit, rows, near = 0, length = query.text.length
        for k in range(count):
            if query.spent > self.allowance or (length > STRIP and self.stopped(worker)):
                break
            limit = self.limit(query, candidates[k].text)
            candidates[k].edits = edit_distance(
                self.edits.pad(worker), query.text, candidates[k].text, limit, self.edits.wide, self, worker
            )
            query.near[near] = k
            near += candidates[k].edits <= limit
            # The band gives up on a far pair once it has met `limit` edits.
            rows = length if candidates[k].edits <= limit else min(length, STRIP + 2 * limit)
            query.spent += 1.7 * ceil_div(rows, 64) * min(length, STRIP + limit)
        return near
