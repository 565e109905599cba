"""Looks strings up in a dictionary: by length, then by piece, then by sketch. What is left is measured."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memset

from ..engine.core cimport Measure, Request, row_bound
from ..engine.equal_rows cimport copies_in
from ..engine.search cimport Search, stopped_at
from ..engine.threads cimport Scratch, scratch_of
from ..simd.strings cimport store_wanted
from ..simd.vector cimport LANES32, lanes_less32, load32, splat32, tally, tally_total, vu32
from ..util.arrays cimport aligned, ceil_div, data_of, integers, prefetch
from ..util.hashing cimport bucket_of
from .bit_vectors cimport low_bits
from .code_points cimport CodePoints, String, is_missing, string_at
from .dictionary cimport CLASSES, LONGEST_SKETCHED, MOST_PARTS, MOST_PIECES, Dictionary, Entries, LengthGroup, Table
from .dictionary cimport bucket, counts_in, dictionary_of, extended, part_key, prefix_tables, sketch_of, string_in
from .formulas cimport INDEL, JARO, LONGEST_PREFIX, Formula, edit_scale, formula_of, most_edits, step_cost
from .jaro cimport fewest_matches
from .pair cimport STRIP, PairWorkspace, pair_bytes, pair_value, pattern_values

cnp.import_array()

cdef enum:
    MOST_HITS = 256
    MOST_CANDIDATES = 1024
    MOST_PROBES = MOST_PIECES * (MOST_PIECES + 1)
    VECTORS_PER_PROBE = 6  # filtering this many vectors of sketches takes as long as a probe
    CANDIDATE_STEPS = 10  # fetching a candidate and leaving its loop take as long as this many of its code points


cdef struct Effort:
    int64_t probes, sketches, hits, steps, found


cdef struct Query:
    String text
    int64_t row  # as the sink numbers it
    int64_t least  # earlier places are not wanted
    uint64_t sketch
    uint8_t counts[CLASSES]
    uint64_t* prefixes  # the key of each
    # The group at hand, by how much its strings' counts may differ, and those of them that sketches have let through.
    LengthGroup group
    int64_t differences, hit_count
    uint32_t hits[MOST_HITS + LANES32]
    # A bit for each place that has been a candidate. Unless `overflowed`, those are all still listed.
    uint8_t* met
    bint overflowed
    String candidates[MOST_CANDIDATES]
    int32_t places[MOST_CANDIDATES]
    double distances[MOST_CANDIDATES]
    int64_t count, measured
    int32_t near[MOST_CANDIDATES]
    Effort effort  # of this worker
    PairWorkspace* space


cdef inline int difference(const uint8_t* a, const uint8_t* b) noexcept nogil:
    cdef int kind, total = 0
    for kind in range(CLASSES):
        total += abs(a[kind] - b[kind])
    return total


@cython.final
cdef class Lookup(Search):
    """The queries are the rows of x or, in a triangle, the dictionary's own strings, each against those after it.
    `built` has the arrays of a dictionary and then of its `piece_tables`. `wide` covers both sides."""
    cdef object built
    cdef CodePoints x
    cdef Dictionary dictionary
    cdef const int64_t* first_table
    cdef const Table* tables
    cdef uint32_t* words
    cdef Scratch scratch
    cdef Formula formula
    cdef bint triangle, wide
    cdef int64_t count, step, longest
    cdef double weight, most_steps

    def __cinit__(self, Request request, CodePoints x, built, bint wide, tuple metric):
        self.request, self.x, self.built, self.wide, self.formula = request, x, built, wide, formula_of(metric, False)
        self.dictionary, self.triangle = dictionary_of(built[:7]), request.triangle
        self.first_table, self.tables = integers(built[7]), <Table*>integers(built[8])
        self.words = <uint32_t*>data_of(built[9], 4)
        self.longest = self.dictionary.groups[len(built[4]) - 1].length if len(built[4]) else 0
        self.weight, self.most_steps = 1, INFINITY

    def trial(self, int64_t count, double weight, double most_steps):
        """Runs `count` evenly spaced queries, as if each string of the dictionary stood for `weight`. Returns their
        probes, vectors of sketches, hits, steps of measuring and pairs found; or None after too many steps."""
        self.weight, self.most_steps, self.count = weight, most_steps, count
        self.launch(0, 1, None)
        cdef Effort spent = self.query(0).effort
        if not self.halted:
            return spent.probes, spent.sketches / <double>LANES32, spent.hits, spent.steps, spent.found

    def search(self, double cost, int workers, progress):
        following, self.count = self.built[1], self.dictionary.count if self.triangle else self.x.count
        if not (self.triangle and len(following) and self.request.sink.absorb_copies(following)):
            self.y_copies = copies_in(following)
            self.x_copies = self.y_copies if self.triangle else NULL
        self.launch(cost, workers, progress)

    cdef int launch(self, double cost, int workers, object progress) except -1:
        cdef int64_t worker, prefix_bytes = 8 * (self.x.longest + 1)
        cdef int64_t query_bytes = aligned(sizeof(Query) + prefix_bytes + self.met_bytes())
        cdef int64_t space_bytes = pair_bytes(self.formula, max(self.x.longest, self.longest))
        cdef Query* query
        self.prepare(Measure.__new__(Measure), self.request, cost, workers, False)  # it measures for itself
        self.scratch = Scratch.__new__(Scratch, self.workers, query_bytes + space_bytes)
        for worker in range(self.workers):
            query = self.query(worker)
            query.prefixes, query.met = <uint64_t*>(query + 1), <uint8_t*>(query + 1) + prefix_bytes
            query.prefixes[0], query.effort, query.overflowed = 0, Effort(0, 0, 0, 0, 0), True
            query.space = <PairWorkspace*>memset(<char*>query + query_bytes, 0, sizeof(PairWorkspace))
        self.step = 1 + <int64_t>min(20e3 * self.count / (cost + 1), 256)
        return self.start(ceil_div(self.count, self.step), progress)

    cdef inline Query* query(self, int worker) noexcept nogil:
        return <Query*>scratch_of(self.scratch, worker)

    cdef inline int64_t met_bytes(self) noexcept nogil:
        return ceil_div(self.dictionary.count, 8)

    cdef inline int64_t group_from(self, int64_t length) noexcept nogil:
        """The first group whose strings are at least this long."""
        cdef int64_t middle, low = 0, high = self.dictionary.group_count
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.dictionary.groups[middle].length < length else (low, middle)
        return low

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Query* query = self.query(worker)
        cdef String text
        cdef int64_t k, at, queries = self.dictionary.count if self.triangle else self.x.count
        for k in range(task * self.step, min((task + 1) * self.step, self.count)):
            at = k if self.count == queries else (2 * k + 1) * queries // (2 * self.count)
            query.row = self.dictionary.rows[at] if self.triangle else at
            query.least = at + 1 if self.triangle else 0
            if self.x_copies != NULL:
                self.report_copies(worker, query.row)
            text = string_in(&self.dictionary, at) if self.triangle else string_at(self.x, at)
            if is_missing(text):
                continue
            self.begin(query, text)
            if self.request.bounds == NULL:
                self.look_within(worker, query, self.request.bound)
            else:
                self.look_ever_farther(worker, query)
            if stopped_at(self, worker, k):
                return

    cdef inline void begin(self, Query* query, String text) noexcept nogil:
        cdef int64_t k
        if query.overflowed:
            memset(query.met, 0, self.met_bytes())
        else:
            for k in range(query.count):
                query.met[query.places[k] >> 3] = 0
        query.overflowed = query.count = query.measured = query.hit_count = 0
        query.text, query.sketch = text, sketch_of(text, query.counts)
        for k in range(text.length):
            query.prefixes[k + 1] = extended(query.prefixes[k], text.points[k])

    cdef void look_ever_farther(self, int worker, Query* query) noexcept nogil:
        """For a top-k: the nearest strings come first, and their distances then rule out the rest."""
        cdef int64_t length = query.text.length, edits = 1
        cdef double radius = -1, farthest = 1 if self.formula.normalized else length + self.longest
        cdef double scale = edit_scale(self.formula, length, length) * (2 if self.formula.kind == JARO else 1)
        while radius < min(row_bound(self.request, query.row), farthest) and not self.halted:
            radius = min(edits / scale, row_bound(self.request, query.row), farthest)
            self.look_within(worker, query, radius)
            edits += 1 + edits // 4

    cdef void look_within(self, int worker, Query* query, double radius) noexcept nogil:
        """Goes outwards from the query's length, until the lengths alone rule the groups out."""
        cdef int64_t own = self.group_from(query.text.length), g = own
        while g < self.dictionary.group_count and self.look_in_group(worker, query, g, radius):
            g += 1
        g = own - 1
        while g >= 0 and not self.triangle and self.look_in_group(worker, query, g, radius):
            g -= 1
        self.measure_candidates(worker, query)

    cdef bint look_in_group(self, int worker, Query* query, int64_t g, double radius) noexcept nogil:
        """Returns whether strings of its length can be within the radius."""
        cdef LengthGroup group = self.dictionary.groups[g]
        cdef int64_t length = query.text.length, gap = max(group.length - length, length - group.length), edits
        query.group = group
        query.effort.probes += 1  # starting on a group takes about as long
        if self.halted:
            return False
        if self.formula.kind == JARO:
            return self.look_for_matches(worker, query, g, radius, gap)
        edits = most_edits(self.formula, radius, length, group.length)
        if gap > edits:
            return False
        if self.formula.kind == INDEL:  # the edits have the parity of the gap, and each changes one count
            edits = query.differences = edits - (edits - gap) % 2
        else:
            query.differences = 2 * edits - gap
        if not self.probe(worker, query, g, edits, gap):
            self.filter_group(worker, query)
        self.shortlist(worker, query)
        return True

    cdef inline int64_t unmatched(self, Query* query, double radius, int64_t prefix) noexcept nogil:
        """How many code points of the query and of a string of the group may lack a match."""
        cdef int64_t a = query.text.length, b = query.group.length
        return a + b - 2 * fewest_matches(self.formula, radius, prefix, a, b)

    cdef bint look_for_matches(self, int worker, Query* query, int64_t g, double radius, int64_t gap) noexcept nogil:
        """Filters all strings by Jaro's own bound, and those that share each prefix by the looser one for it."""
        cdef const Table* tables = self.tables + self.first_table[g]
        cdef int64_t count = self.first_table[g + 1] - self.first_table[g]
        cdef int64_t prefixes = min(prefix_tables(self.formula, query.group.length), count), parts = count - prefixes
        cdef int64_t prefix, differences, longest = min(query.text.length, query.group.length, <int64_t>LONGEST_PREFIX)
        cdef Entries entries
        if self.unmatched(query, radius, LONGEST_PREFIX) < gap:
            return False
        query.differences = self.unmatched(query, radius, 0 if prefixes else longest)
        if prefixes and self.unmatched(query, radius, 1) < parts:  # so many share one code point that parts do better
            query.differences = self.unmatched(query, radius, 1)
        if query.differences >= gap and not self.probe_parts(worker, query, tables + prefixes, parts):
            self.filter_group(worker, query)
        for prefix in range(1, min(prefixes, longest) + 1):
            differences = self.unmatched(query, radius, prefix)
            if differences > query.differences and differences >= gap:
                entries = bucket(&tables[prefix - 1], self.words, bucket_of(query.prefixes[prefix], tables.buckets))
                query.differences = differences
                self.filter_buckets(worker, query, &entries, 1)
        self.shortlist(worker, query)
        return True

    cdef inline bint worth_probing(self, Query* query, int64_t probes) noexcept nogil:
        return probes * VECTORS_PER_PROBE * LANES32 <= query.group.count * self.weight

    cdef bint probe_parts(self, int worker, Query* query, const Table* tables, int64_t parts) noexcept nogil:
        """As `probe`. Of one more part than there are differences, some part of the sketch is whole."""
        cdef Entries buckets[MOST_PARTS]
        cdef int64_t t, probes = query.differences + 1
        if probes > parts or not self.worth_probing(query, probes):
            return False
        for t in range(probes):
            buckets[t] = bucket(&tables[t], self.words, bucket_of(part_key(&tables[t], query.sketch), tables.buckets))
        return self.filter_buckets(worker, query, buckets, probes)

    cdef inline bint filter_buckets(self, int worker, Query* query, Entries* buckets, int64_t count) noexcept nogil:
        """Unless they hold more than their group does."""
        cdef int64_t k, line, total = 0
        for k in range(count):
            for line in range(3):
                prefetch(buckets[k].words + 16 * line)
            total += buckets[k].count
        query.effort.probes += count
        if total > query.group.count:
            return False
        for k in range(count):
            self.filter(worker, query, buckets[k], 0, buckets[k].count)
        return True

    cdef void filter_group(self, int worker, Query* query) noexcept nogil:
        cdef LengthGroup group = query.group
        self.filter(worker, query, self.dictionary.entries, max(group.first, query.least), group.first + group.count)

    cdef inline bint probe(self, int worker, Query* query, int64_t g, int64_t edits, int64_t gap) noexcept nogil:
        """Filters the buckets that hold a group's near strings, unless filtering the whole group is quicker.

        Some piece t is whole with at most t edits before it and `edits` - t after, which limits where it can lie
        in the query (Li, Deng, Wang and Feng, "Pass-Join", 2011).
        """
        cdef LengthGroup group = self.dictionary.groups[g]
        cdef int64_t probes = edits + 1 + (edits * edits - gap * gap) // 2
        cdef int64_t pieces = self.first_table[g + 1] - self.first_table[g]
        if edits >= pieces or not self.worth_probing(query, probes):
            return False
        cdef Entries buckets[MOST_PROBES]
        cdef const Table* table
        cdef int64_t t, at, first, last, surplus = query.text.length - group.length
        cdef uint64_t key
        probes = 0
        for t in range(edits + 1):
            table = self.tables + self.first_table[g] + t
            first = max(table.start + max(-t, surplus - edits + t), 0)
            last = min(table.start + min(t, surplus + edits - t), query.text.length - table.size)
            for at in range(first, last + 1):
                key = query.prefixes[at + table.size] - query.prefixes[at] * table.power
                buckets[probes] = bucket(table, self.words, bucket_of(key, table.buckets))
                probes += 1
        return self.filter_buckets(worker, query, buckets, probes)

    cdef inline void filter(self, int worker, Query* query, Entries entries, int64_t start, int64_t end) noexcept nogil:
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
        query.effort.sketches += min(at, end) - start

    cdef void shortlist(self, int worker, Query* query) noexcept nogil:
        """Makes candidates of the hits that are new, and that their counts do not rule out."""
        cdef LengthGroup group = query.group
        cdef const uint32_t* first = string_in(&self.dictionary, group.first).points
        cdef const uint32_t* points
        cdef uint8_t* met = query.met
        cdef int64_t k, place, count, hit_count = query.hit_count
        cdef uint8_t bit
        if query.count + hit_count > MOST_CANDIDATES:
            self.measure_candidates(worker, query)
            query.overflowed, query.count, query.measured = True, 0, 0
        count = query.count
        for k in range(hit_count):
            place = query.hits[k]
            if group.length > LONGEST_SKETCHED:
                if difference(query.counts, counts_in(&self.dictionary, place)) > query.differences:
                    continue
            points, bit = first + (place - group.first) * group.length, 1 << (place & 7)
            prefetch(points)
            query.candidates[count], query.places[count] = String(points, group.length), place
            count += met[place >> 3] & bit == 0
            met[place >> 3] |= bit
        query.count, query.hit_count = count, 0
        query.effort.hits += hit_count

    cdef void measure_candidates(self, int worker, Query* query) noexcept nogil:
        cdef const String* texts = query.candidates + query.measured
        cdef const int32_t* places = query.places + query.measured
        cdef int64_t k, near = 0, steps = 0, count = query.count - query.measured
        if count == 0:
            return
        query.measured = query.count
        if query.text.length > 64:
            count = self.measure_long(worker, query, texts, count)
        else:
            pattern_values(query.space, self.formula, query.text, texts, count, self.wide, query.distances)
        cdef double bound = row_bound(self.request, query.row)
        for k in range(count):
            query.near[near] = k
            near, steps = near + (query.distances[k] <= bound), steps + CANDIDATE_STEPS + texts[k].length
        for k in query.near[:near]:
            self.report(worker, query.row, self.dictionary.rows[places[k]], query.distances[k])
        query.effort.found += near
        query.effort.steps += <int64_t>(steps * max(step_cost(self.formula.kind), 1.0))
        if query.effort.steps > self.most_steps:
            self.stop()
        if count > 256:
            self.stopped(worker)

    cdef int64_t measure_long(self, int worker, Query* query, const String* texts, int64_t count) noexcept nogil:
        """Returns how many it has measured."""
        cdef int64_t k, limit, rows, length = query.text.length
        cdef double distance, bound = row_bound(self.request, query.row)
        for k in range(count):
            if query.effort.steps > self.most_steps or (length > STRIP and self.stopped(worker)):
                return k
            distance = pair_value(query.space, self.formula, query.text, texts[k], bound, self.wide, self, worker)
            query.distances[k] = distance
            if self.formula.kind == JARO:
                query.effort.steps += 2 * length
                continue
            # The band gives up on a far pair once it has met `limit` edits.
            limit = most_edits(self.formula, bound, length, texts[k].length)
            rows = length if distance <= bound else min(length, STRIP + 2 * limit)
            query.effort.steps += ceil_div(rows, 64) * min(length, STRIP + limit)
        return count
