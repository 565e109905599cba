"""Builds what dictionary.pxd describes."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of, threads_for
from ..util.arrays cimport ceil_div, data_of, doubles, integers, new_array, prefetch
from ..util.hashing cimport bucket_of, fibonacci_hash, mixed
from .code_points cimport LOOK_AHEAD, CodePoints, String, mean_length, string_at
from .formulas cimport INDEL, JARO, Formula, formula_of, most_edits, swaps

import numpy as np

from ..engine.equal_rows import equal_rows

cnp.import_array()

cdef enum:
    SKETCH_STEP = 1024
    SAMPLED_PAIRS = 1024
    STRINGS_PER_PIECE = 32  # with fewer, filtering the whole group is quicker than probing


cdef inline uint64_t sketch_at(Entries entries, int64_t k) noexcept nogil:
    return entries.words[k] | <uint64_t>entries.words[entries.count + k] << 32


cdef inline void enter(Entries entries, int64_t k, uint64_t sketch, int64_t place) noexcept nogil:
    entries.words[k], entries.words[entries.count + k] = <uint32_t>sketch, sketch >> 32
    entries.words[2 * entries.count + k] = place


def dictionary(CodePoints source, int workers):
    """The arrays of a Dictionary, with the `following` of its equal rows second."""
    distinct, following = equal_rows((source.points, None), source.starts)
    if source.missing:  # they match nothing, not even one another
        missing = source.missing_rows()
        distinct = distinct[distinct != missing[0]]
        if len(following):
            following[missing] = 0
    lengths = np.diff(source.starts).astype(np.min_scalar_type(source.longest))[distinct]
    order = lengths.argsort(kind="stable")
    cdef int64_t count = len(order)
    starts, sizes = np.zeros(count + 1, np.int64), np.bincount(lengths)
    lengths[order].cumsum(dtype=np.int64, out=starts[1:])
    groups = np.column_stack([np.arange(len(sizes)), sizes.cumsum() - sizes, sizes])[sizes > 0]
    points, sketches = new_array(starts[count], cnp.NPY_UINT32), new_array(3 * count + PADDING, cnp.NPY_UINT32)
    counts = np.empty((sizes[LONGEST_SKETCHED + 1:].sum(), CLASSES), np.uint8)
    arrays = distinct[order], following, points, starts, groups, sketches, counts
    cdef Sketching work = Sketching.__new__(Sketching)
    work.source, work.dictionary = source, dictionary_of(arrays)
    run_tasks(work, ceil_div(count, SKETCH_STEP), threads_for(count * (15 + mean_length(source)), workers), None)
    return arrays


@cython.final
@cython.internal
cdef class Sketching(Work):
    cdef CodePoints source
    cdef Dictionary dictionary

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Dictionary strings = self.dictionary
        cdef uint8_t unused[CLASSES]
        cdef uint8_t* counts
        cdef String text
        cdef int64_t place
        for place in range(task * SKETCH_STEP, min((task + 1) * SKETCH_STEP, strings.count)):
            prefetch(self.source.start_data + strings.rows[min(place + 2 * LOOK_AHEAD, strings.count - 1)])
            prefetch(string_at(self.source, strings.rows[min(place + LOOK_AHEAD, strings.count - 1)]).points)
            text = string_at(self.source, strings.rows[place])
            memcpy(<uint32_t*>string_in(&strings, place).points, text.points, 4 * text.length)
            counts = &unused[0] if place < strings.first_counted else counts_in(&strings, place)
            enter(strings.entries, place, sketch_of(text, counts), place)
            if text.length > 4096 and self.stopped(worker):
                return


cdef cnp.ndarray prefix_information(const Dictionary* strings, LengthGroup group):
    """How well each prefix of a group's strings tells them apart: minus the log of the chance that two agree in it.

    Cutting by this keeps a shared "https://" or "ORD-2024-" from making up a whole piece. The chance of agreeing
    in a place is taken to depend on the place before it.
    """
    cdef int64_t k, at, pairs = min(group.count, SAMPLED_PAIRS)
    tallies, result = np.zeros((2, group.length), np.int32), np.zeros(group.length + 1)
    cdef int32_t* agreed = <int32_t*>data_of(tallies, 4)
    cdef int32_t* agreed_again = agreed + group.length
    cdef double* totals = doubles(result)
    cdef const uint32_t* a
    cdef const uint32_t* b
    cdef double chance
    for k in range(pairs):
        a = string_in(strings, group.first + k * group.count // pairs).points
        b = string_in(strings, group.first + bucket_of(mixed(1 ^ k), group.count)).points
        agreed[0] += a[0] == b[0]
        for at in range(1, group.length):
            agreed[at] += a[at] == b[at]
            agreed_again[at] += (a[at] == b[at]) & (a[at - 1] == b[at - 1])
    for at in range(group.length):
        chance = (agreed[at] + 4.0) / (pairs + 4)
        if at:  # worth thirty pairs, so that a few lucky ones do not move a cut
            chance = (agreed_again[at] + 30 * chance) / (agreed[at - 1] + 30)
        totals[at + 1] = totals[at] - log(chance)
    return result


cdef int64_t table_count(Formula formula, double radius, int64_t length, bint triangle) noexcept:
    cdef double share
    if formula.kind == JARO:  # the share of a string that may lack a match, with a prefix of one
        share = min(3 * radius / max(1 - formula.prefix_weight, 0.5), 0.9)
        share /= 1 if triangle else 1 - share
        return prefix_tables(formula, length) + min(1 + <int64_t>(share * length + 1e-6), <int64_t>MOST_PARTS)
    cdef double stretch = (1 + radius * (formula.kind == INDEL)) / max(1 - radius, 1e-3)
    cdef int64_t longest_query = <int64_t>(length * stretch + 1e-6) if formula.normalized and not triangle else length
    cdef int64_t pieces = 1 + most_edits(formula, radius, length, longest_query)
    return pieces if pieces <= MOST_PIECES and pieces + (pieces - 1) * swaps(formula.kind) <= length else 0


def piece_tables(arrays, tuple metric, double radius, bint triangle, double weight, int workers):
    """A table for each piece of each group, enough for a search within `radius`: each group's first table and one
    more, the tables, and their words.

    In a `triangle` no query is longer than the strings that it looks up. Each string of a sample stands for `weight`.
    """
    cdef Hashing work = Hashing.__new__(Hashing)
    work.dictionary = dictionary_of(arrays)
    cdef int64_t g, t, pieces, buckets, size = 0, largest = 0, group_count = work.dictionary.group_count
    cdef Formula formula = formula_of(metric, False)
    cdef LengthGroup group
    first_tables = np.zeros(group_count + 1, np.int64)
    cdef int64_t* first = integers(first_tables)
    for g in range(group_count):
        group = work.dictionary.groups[g]
        pieces = table_count(formula, radius, group.length, triangle)
        if pieces * STRINGS_PER_PIECE > group.count * weight:
            pieces = 0
        first[g + 1], largest = first[g] + pieces, max(largest, group.count)
    tables = np.empty((first[group_count], sizeof(Table) // 8), np.int64)
    work.tables = <Table*>integers(tables)
    for g in range(group_count):
        group, pieces = work.dictionary.groups[g], first[g + 1] - first[g]
        # A few strings of other keys in a bucket cost nothing to filter, and few starts stay in cache.
        buckets = <int64_t>(group.count * weight) // 4 + 1
        for t in range(pieces):
            work.tables[first[g] + t] = Table(g, 0, 0, 0, 0, buckets, size)
            size += buckets + 1 + 3 * group.count
        if pieces and formula.kind == JARO:
            cut_sketch(prefix_tables(formula, group.length), pieces, work.tables + first[g])
        elif pieces:
            cut(&work.dictionary, group, pieces, swaps(formula.kind), work.tables + first[g])
            PyErr_CheckSignals()
    words, workers = np.zeros(size + PADDING, np.uint32), threads_for(3.0 * size, workers)
    work.words, work.scratch = <uint32_t*>data_of(words, 4), Scratch.__new__(Scratch, workers, 8 * largest)
    run_tasks(work, len(tables), workers, None)
    return first_tables, tables, words


cdef void cut_sketch(int64_t prefixes, int64_t count, Table* tables) noexcept:
    """Gives the first of `count` tables their prefixes, and deals the bits of a sketch to the others."""
    cdef int64_t k
    for k in range(prefixes):
        tables[k].size = k + 1
    for k in range(64):
        tables[prefixes + k % (count - prefixes)].mask |= <uint64_t>1 << k


cdef int cut(const Dictionary* strings, LengthGroup group, int64_t pieces, int64_t spacing, Table* tables) except -1:
    """Places the pieces of a group, which should all tell as much, with `spacing` code points between them."""
    cdef cnp.ndarray information = prefix_information(strings, group)
    cdef const double* totals = doubles(information)
    cdef int64_t later, end, start = 0
    cdef uint64_t power
    cdef double goal, used
    for later in range(pieces - 1, -1, -1):
        end, power, used = start + 1, fibonacci_hash(1), 1 - spacing * later / <double>(group.length - start)
        goal = totals[start] + (totals[group.length] - totals[start]) * used / (later + 1)
        while end < group.length - later * (1 + spacing) and (later == 0 or totals[end] + totals[end + 1] < 2 * goal):
            end, power = end + 1, fibonacci_hash(power)
        tables.start, tables.size, tables.power = start, end - start, power
        tables, start = tables + 1, end + spacing
    return 0


@cython.final
@cython.internal
cdef class Hashing(Work):
    cdef Dictionary dictionary
    cdef Table* tables
    cdef uint32_t* words
    cdef Scratch scratch

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        """A counting sort."""
        cdef Table table = self.tables[task]
        cdef LengthGroup group = self.dictionary.groups[table.group]
        cdef Entries source = self.dictionary.entries, target
        cdef const uint32_t* points = string_in(&self.dictionary, group.first).points + table.start
        cdef uint32_t* buckets = <uint32_t*>scratch_of(self.scratch, worker)
        cdef uint32_t* ranks = buckets + group.count
        cdef uint32_t* starts = self.words + table.offset
        cdef uint32_t* ends = starts + 1
        cdef int64_t k, at
        cdef uint64_t key
        for k in range(group.count):
            if k % 1024 == 1023 and self.stopped(worker):
                return
            key = part_key(&table, sketch_at(source, group.first + k)) if table.mask else 0
            for at in range(table.size):
                key = extended(key, points[k * group.length + at])
            at = buckets[k] = bucket_of(key, table.buckets)
            ranks[k] = ends[at] = ends[at] + 1
        for k in range(table.buckets):
            ends[k] += starts[k]
        for k in range(group.count):
            if k % 65536 == 65535 and self.stopped(worker):
                return
            target = bucket(&table, self.words, buckets[k])
            enter(target, target.count - ranks[k], sketch_at(source, group.first + k), group.first + k)
