cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from .codes cimport Codes, word_of
from .threads cimport Work


cdef struct Term:
    int64_t word
    uint64_t mask


@cython.final
cdef class Covering:
    cdef readonly int64_t tables
    cdef object arrays
    cdef int64_t size
    # The mask of table t is terms[starts[t] : starts[t + 1]], which leaves out the words that it does not touch.
    cdef int64_t* starts
    cdef Term* terms


@cython.final
cdef class Groups(Work):
    # The first row of each group of equal rows; and for each row the next in its group, or 0.
    cdef readonly object leaders, following
    cdef tuple source
    cdef Codes codes
    cdef const int64_t* starts
    cdef uint32_t* next_copy
    cdef uint8_t* leads
    cdef uint64_t* slots
    cdef uint64_t slot_count

    cdef inline const uint8_t* row(self, int64_t i) noexcept nogil
    cdef inline int64_t size(self, int64_t i) noexcept nogil


@cython.final
cdef class Tables(Work):
    cdef readonly Covering covering
    cdef readonly Groups groups
    cdef object arrays
    cdef const uint32_t* leaders
    cdef int64_t count, buckets
    # In table t, bucket b holds rows[t * count + k] for k from starts[t * (buckets + 1) + b] up to the next start.
    cdef uint32_t* starts
    cdef uint32_t* rows


cdef inline uint64_t scrambled(uint64_t word) noexcept nogil:
    """Its high bits depend on all of `word`."""
    return word * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t mixed(uint64_t key, uint64_t word) noexcept nogil:
    key = scrambled(key ^ word)
    return scrambled(key ^ key >> 32)


cdef inline uint64_t bucket_of(uint64_t key, uint64_t buckets) noexcept nogil:
    return (key >> 32) * buckets >> 32


cdef inline uint64_t key_of(Covering covering, int64_t table, const uint8_t* row) noexcept nogil:
    """A hash of the bits under the table's mask."""
    cdef uint64_t key = 0
    cdef int64_t k
    for k in range(covering.starts[table], covering.starts[table + 1]):
        key = mixed(key, word_of(row, covering.size, covering.terms[k].word) & covering.terms[k].mask)
    return key


cdef inline bint agree(Covering covering, int64_t table, const uint8_t* x, const uint8_t* y) noexcept nogil:
    cdef uint64_t differing = 0
    cdef int64_t k, word
    for k in range(covering.starts[table], covering.starts[table + 1]):
        word = covering.terms[k].word
        differing |= (word_of(x, covering.size, word) ^ word_of(y, covering.size, word)) & covering.terms[k].mask
    return differing == 0


cdef inline bint first_agree(Covering covering, int64_t table, const uint8_t* x, const uint8_t* y) noexcept nogil:
    """Whether this is the first table in which the rows agree, and so the one that reports them."""
    cdef int64_t earlier
    for earlier in range(table):
        if agree(covering, earlier, x, y):
            return False
    return agree(covering, table, x, y)
