from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..util.arrays cimport integers
from ..util.codes cimport word_of
from ..util.hashing cimport mixed


cdef struct Term:
    int64_t word
    uint64_t mask


cdef struct Covering:
    int64_t tables, size  # masks, and bytes in a code
    # The mask of table t is terms[starts[t] : starts[t + 1]], which leaves out the words that it does not touch.
    const int64_t* starts
    const Term* terms


cdef inline Covering covering_of(tuple masks, int64_t size) except *:
    """From what `covering_masks` returns, which the caller keeps alive."""
    return Covering(len(masks[0]) - 1, size, integers(masks[0]), <Term*>integers(masks[1]))


cdef inline uint64_t key_of(const Covering* covering, int64_t table, const uint8_t* row) noexcept nogil:
    """A hash of the bits under the table's mask."""
    cdef uint64_t key = 0
    cdef int64_t k
    for k in range(covering.starts[table], covering.starts[table + 1]):
        key = mixed(key ^ word_of(row, covering.size, covering.terms[k].word) & covering.terms[k].mask)
    return key


cdef inline bint agree(const Covering* covering, int64_t table, const uint8_t* x, const uint8_t* y) noexcept nogil:
    cdef uint64_t differing = 0
    cdef int64_t k, word
    for k in range(covering.starts[table], covering.starts[table + 1]):
        word = covering.terms[k].word
        differing |= (word_of(x, covering.size, word) ^ word_of(y, covering.size, word)) & covering.terms[k].mask
    return differing == 0


cdef inline bint first_agree(
    const Covering* covering, int64_t table, const uint8_t* x, const uint8_t* y
) noexcept nogil:
    """Whether this is the first table in which the rows agree, and so the one that reports them."""
    cdef int64_t earlier
    for earlier in range(table):
        if agree(covering, earlier, x, y):
            return False
    return agree(covering, table, x, y)
