cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ..engine.equal_rows cimport Groups
from ..util.hashing cimport mixed
from ..util.codes cimport word_of
from ..engine.threads cimport Work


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
cdef class Tables(Work):
    cdef readonly Covering covering
    cdef readonly Groups groups
    cdef object arrays
    cdef const uint32_t* leaders
    cdef int64_t count, buckets
    # In table t, bucket b holds rows[t * count + k] for k from starts[t * (buckets + 1) + b] up to the next start.
    cdef uint32_t* starts
    cdef uint32_t* rows


cdef inline uint64_t key_of(Covering covering, int64_t table, const uint8_t* row) noexcept nogil:
    """A hash of the bits under the table's mask."""
    cdef uint64_t key = 0
    cdef int64_t k
    for k in range(covering.starts[table], covering.starts[table + 1]):
        key = mixed(key ^ word_of(row, covering.size, covering.terms[k].word) & covering.terms[k].mask)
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
