"""What multi-index hashing builds: masks that no near pair escapes, and a hash table for each.

A code is a row of fields, which are single bits or whole integers. Cut it into parts and give each part a rank, with
the ranks adding up to r + 1. Two codes that differ in at most r fields then differ, in some part, in fewer fields
than its rank. Label each field of a part of rank t with a vector of t bits, and make a mask for each nonzero vector
v from the fields whose label has an odd product with v. Fewer than t labels are all orthogonal to some v, so the two
codes agree under that mask (Pagh, "Locality-sensitive hashing without false negatives", 2016).

Rank 1 is the plain pigeonhole principle. Higher ranks take more masks, each longer and so more selective.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.core cimport Measure
from ..engine.partition cimport Partitioner
from ..engine.threads cimport Work, run_tasks, threads_for
from ..util.arrays cimport ceil_div, data_of, doubles, integers, new_array
from ..util.codes cimport Codes, codes_of, row_of, word_of
from ..util.hashing cimport bucket_of

import numpy as np

cnp.import_array()


cdef extern from * nogil:
    bint odd "__builtin_parityll"(uint64_t word)

cdef enum:
    TRIED_TABLES = 8
    SHARE_ROWS = 1 << 16
    LEAST_SHIFT = 12  # a partition has at least 2**12 buckets,
    PARTITION_BITS = 9  # and there are at most 2**9 partitions


cdef inline uint64_t field_mask(int64_t number, int64_t field) noexcept nogil:
    return UINT64_MAX >> (64 - field) << (number * field % 64)


def agreement(tuple source, cnp.ndarray sample, int64_t field):
    """For each field of `field` bits, the chance that two of the sampled rows agree in it."""
    cdef Codes codes = codes_of(source)
    cdef int64_t k, number, word, fields = 8 * codes.size // field, count = len(sample), per_word = 64 // field
    cdef const int64_t* rows = integers(sample)
    cdef uint64_t differing
    result = np.ones(fields)  # so that no chance is zero
    cdef double* agreed = doubles(result)
    for k in range(1, count):
        for word in range(ceil_div(codes.size, 8)):
            differing = word_of(row_of(&codes, rows[k - 1]), codes.size, word)
            differing ^= word_of(row_of(&codes, rows[k]), codes.size, word)
            for number in range(word * per_word, min((word + 1) * per_word, fields)):
                agreed[number] += differing & field_mask(number, field) == 0
    return result / count


cdef int64_t best_label(const double* chances, int64_t labels) noexcept:
    """The label whose masks are now the least selective. chances[v - 1] belongs to the mask of vector v."""
    cdef int64_t label, v, best = 1
    cdef double total, most = 0
    for label in range(1, labels + 1):
        total = 0
        for v in range(1, labels + 1):
            total += odd(label & v) * chances[v - 1]
        if total > most:
            best, most = label, total
    return best


def covering_masks(cnp.ndarray agreement, int64_t field, ranks):
    """The starts and the terms of the masks for parts of these ranks. Fields are dealt out, most telling first, to
    wherever two rows are still most likely to agree by chance. That balances the masks on skewed data."""
    cdef int64_t number, part, label, v, parts = len(ranks), words = ceil_div(len(agreement) * field, 64)
    first_tables = np.cumsum([0] + [2**rank - 1 for rank in ranks], dtype=np.int64)
    cdef const int64_t* first = integers(first_tables)
    arrays = np.zeros((first[parts], words), np.uint64), np.ones(first[parts]), np.diff(first_tables).astype(float)
    cdef uint64_t* masks = <uint64_t*>integers(arrays[0])
    cdef double* chances = doubles(arrays[1])
    cdef double* part_chances = doubles(arrays[2])
    cdef const double* field_chances = doubles(agreement)
    for number in agreement.argsort(kind="stable").tolist():
        part = 0
        for v in range(parts):
            if part_chances[v] > part_chances[part]:
                part = v
        label = best_label(chances + first[part], first[part + 1] - first[part])
        part_chances[part] = 0
        for v in range(first[part], first[part + 1]):
            if odd(label & (v - first[part] + 1)):
                masks[v * words + number * field // 64] |= field_mask(number, field)
                chances[v] *= field_chances[number]
            part_chances[part] += chances[v]
    tables, touched = arrays[0].nonzero()
    terms = np.empty((len(tables), 2), np.uint64)
    terms[:, 0], terms[:, 1] = touched, arrays[0][tables, touched]
    return tables.searchsorted(np.arange(first[parts] + 1)), terms


def mask_keys(tuple masks, int64_t table, tuple source):
    """For each code, a hash of its bits under one mask."""
    cdef Codes codes = codes_of(source)
    cdef Covering covering = covering_of(masks, codes.size)
    cdef cnp.ndarray result = new_array(codes.count, cnp.NPY_UINT64)
    cdef uint64_t* keys = <uint64_t*>integers(result)
    cdef int64_t i
    with nogil:
        for i in range(codes.count):
            keys[i] = key_of(&covering, table, row_of(&codes, i))
    return result


def trial(tuple masks, Measure measure, double bound, cnp.ndarray x_sample, cnp.ndarray y_sample):
    """From sampled rows: in how many tables a pair is expected to collide, to collide and be within the bound, and to
    be reported. Without `y_sample`, the pairs are among the rows of X."""
    cdef Codes x = codes_of(measure.x_source), y = codes_of(measure.y_source)
    cdef Covering covering = covering_of(masks, x.size)
    cdef bint triangle = y_sample is None
    cdef int64_t n = len(x_sample), m = n if triangle else len(y_sample)
    cdef int64_t i, tried, table, tries = min(covering.tables, TRIED_TABLES), slot_count = 4 * m
    cdef cnp.ndarray memory = new_array(3 * slot_count, cnp.NPY_INT64)
    cdef Tally* slots = <Tally*>integers(memory)
    cdef Tally* slot
    cdef double distance, collided = 0, near = 0, reported = 0
    cdef const int64_t* x_rows = integers(x_sample)
    cdef const int64_t* y_rows = integers(y_sample)
    measure.reserve(1, False)
    for tried in range(tries):
        table = (2 * tried + 1) * covering.tables // (2 * tries)
        memset(slots, 0, slot_count * sizeof(Tally))
        for i in y_rows[:m * (not triangle)]:
            slot = find(slots, slot_count, key_of(&covering, table, row_of(&y, i)))
            slot.count, slot.row = slot.count + 1, i
        for i in x_rows[:n]:
            slot = find(slots, slot_count, key_of(&covering, table, row_of(&x, i)))
            if slot.count:  # the latest row with this key stands for them all
                collided += slot.count
                measure.listed(0, &i, &slot.row, 1, &distance)
                if distance <= bound:
                    near += slot.count
                    reported += slot.count * first_agree(&covering, table, row_of(&x, i), row_of(&y, slot.row))
            if triangle:
                slot.count, slot.row = slot.count + 1, i
    cdef double scale = <double>covering.tables / tries / max(n * (n - 1) // 2 if triangle else n * m, 1)
    return collided * scale, near * scale, reported * scale


cdef struct Tally:
    uint64_t key
    int64_t count, row


cdef inline Tally* find(Tally* slots, uint64_t slot_count, uint64_t key) noexcept:
    cdef uint64_t at = bucket_of(key, slot_count)
    while slots[at].count and slots[at].key != key:
        at = at + 1 if at + 1 < slot_count else 0
    slots[at].key = key
    return slots + at


def hash_tables(tuple masks, tuple source, cnp.ndarray distinct, int workers):
    """Sorts the distinct rows into buckets, once for each mask. Returns `starts` and `rows`: in table t, bucket b
    holds rows[t, starts[t, b] : starts[t, b + 1]]."""
    cdef Splitting split = Splitting.__new__(Splitting)
    cdef Sorting sort = Sorting.__new__(Sorting)
    cdef int64_t count = len(distinct), buckets = count // 4 + 1, shares = ceil_div(count, SHARE_ROWS)
    split.codes, split.distinct = codes_of(source), <uint32_t*>data_of(distinct, 4)
    split.covering, split.row_count, split.buckets = covering_of(masks, split.codes.size), count, buckets
    split.shift = max(LEAST_SHIFT, int(buckets).bit_length() - PARTITION_BITS)
    starts = np.zeros((split.covering.tables, buckets + 1), np.uint32)
    rows, entries = np.empty((split.covering.tables, count), np.uint32), new_array(2 * count, cnp.NPY_UINT32)
    split.entries, sort.split, workers = <Entry*>data_of(entries, 4), split, threads_for(10.0 * count, workers)
    for split.mask_number in range(split.covering.tables):
        sort.starts = <uint32_t*>data_of(starts[split.mask_number], 4)
        split.rows = <uint32_t*>data_of(rows[split.mask_number], 4)
        split.partition(shares, ((buckets - 1) >> split.shift) + 1, workers)
        run_tasks(sort, split.partitions, workers, None)
    starts[:, buckets] = count
    return starts, rows


cdef struct Entry:
    uint32_t bucket, row


@cython.final
@cython.internal
cdef class Splitting(Partitioner):
    """Deals the rows into partitions of neighbouring buckets, each of which can then be sorted in cache."""
    cdef Covering covering
    cdef Codes codes
    cdef int64_t row_count, buckets, mask_number
    cdef int shift
    cdef const uint32_t* distinct
    cdef uint32_t* rows  # of the table, which until it is sorted holds each row's bucket
    cdef Entry* entries

    cdef void count(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        cdef Covering covering = self.covering
        cdef Codes codes = self.codes
        cdef int64_t k, bucket, table = self.mask_number, buckets = self.buckets, shift = self.shift
        for k in range(share * SHARE_ROWS, min((share + 1) * SHARE_ROWS, self.row_count)):
            self.rows[k] = bucket = bucket_of(key_of(&covering, table, row_of(&codes, self.distinct[k])), buckets)
            places[bucket >> shift] += 1

    cdef void scatter(self, int64_t share, int worker, int64_t* places) noexcept nogil:
        cdef int64_t* place
        cdef int64_t k, shift = self.shift
        for k in range(share * SHARE_ROWS, min((share + 1) * SHARE_ROWS, self.row_count)):
            place = places + (self.rows[k] >> shift)
            place[0] += 1
            self.entries[place[0] - 1] = Entry(self.rows[k], self.distinct[k])


@cython.final
@cython.internal
cdef class Sorting(Work):
    cdef Splitting split
    cdef uint32_t* starts

    cdef void run(self, int64_t partition, int worker) noexcept nogil:
        cdef const Entry* entries = self.split.entries
        cdef uint32_t* starts = self.starts
        cdef uint32_t* rows = self.split.rows
        cdef int64_t k, first = self.split.starts[partition], end = self.split.starts[partition + 1], at = first
        for k in range(first, end):
            starts[entries[k].bucket] += 1
        for k in range(partition << self.split.shift, min((partition + 1) << self.split.shift, self.split.buckets)):
            at += starts[k]
            starts[k] = at
        for k in range(first, end):
            starts[entries[k].bucket] -= 1
            rows[starts[entries[k].bucket]] = entries[k].row
