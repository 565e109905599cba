"""The inverted index: lists that a search can leave unfinished.

Take each row as a unit vector, whose entries are the roots of their shares of its size. The score of a pair is the
dot product of these. Whatever the term, total <= score * sqrt(x.size * y.size), so one index serves every metric.

Order the columns from rare to common, and call the norm of a row from an entry on that entry's rest. By
Cauchy-Schwarz, all that two rows share from some column on scores at most the product of their rests there. Each list
falls by rest, so a walk can stop where that product gets too small: the prefix filter (Bayardo, Ma and Srikant,
2007), for both rows at once and at any threshold. Weights and rests are rounded up to integers, and stay bounds.
"""

from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from ..util.hashing cimport fibonacci_hash
from .entries cimport Entry, sort_entries
from .lists cimport Lists, slot_of
from .rows cimport Row, Term, mass

cdef enum:
    UNIT = 1 << 15
    GREATEST_REST = UNIT + 1
    FULL_SCORE = UNIT * UNIT
    SHORT_LIST = 24  # such a list is cheaper to walk whole than to sort
    DENSE_UNIT = 32  # a dense column takes whole cache lines

cdef struct Posting:
    uint32_t number  # in a list, the row; in a ranked row, the column's slot
    uint16_t weight, rest

cdef struct Index:
    Lists lists  # a count is that of the whole column, and a list ends where the next one starts
    Posting* postings
    Posting* ranked
    uint64_t* marks     # a Bloom filter of the columns, or NULL. It spares the table those that Y lacks
    int64_t mark_words
    int64_t short_list  # SHORT_LIST; or in a sample, what such a list would shrink to
    int64_t floor       # postings that cannot score this are left out
    bint self_join      # so are the columns that one row holds, and Y's ranked rows are kept to serve as the queries


cdef inline uint16_t rounded_up(double share) noexcept nogil:
    return <uint16_t>(sqrt(share) * <double>UNIT) + 1


cdef inline uint64_t* mark_of(uint64_t* marks, uint64_t words, int64_t column, uint64_t* bits) noexcept nogil:
    """The column's word of the filter, and two bits of it."""
    cdef uint64_t key = fibonacci_hash(column)
    bits[0] = 1ULL << (key >> 32 & 63) | 1ULL << (key >> 38 & 63)
    return marks + (key >> 44 & words - 1)


cdef inline int64_t marked(const Index* index, const Row* row, Entry* entries) noexcept nogil:
    """Lists the places of the entries whose columns Y may hold, and returns how many they are."""
    cdef uint64_t* marks = index.marks
    cdef const int64_t* columns = row.columns
    cdef uint64_t word, bits, words = index.mark_words
    cdef int64_t k, count = 0
    for k in range(row.count):
        word = mark_of(marks, words, columns[k], &bits)[0]
        entries[count].payload = k
        count += word & bits == bits
    return count


cdef inline int64_t rank(const Index* index, Term term, const Row* row, Posting* out, Entry* entries) noexcept nogil:
    """Writes the row's entries whose columns Y holds, from rare to common, and returns how many they are. One that
    belongs in no list gets the weight 0."""
    cdef int64_t k, at, slot, rest, count = 0
    cdef double share, shares = 0, scale = 1 / row.size
    cdef bint listed, undefined = isnan(row.size)  # such a row is near to none
    for k in range(row.count if index.marks == NULL else marked(index, row, entries)):
        at = k if index.marks == NULL else entries[k].payload
        slot = slot_of(&index.lists, row.columns[at])
        entries[count] = Entry(<int64_t>index.lists.lists[slot].count << 32 | slot, at)
        count += index.lists.lists[slot].count != 0
    sort_entries(entries, entries + count, count)
    for k in range(count - 1, -1, -1):
        share = 0 if undefined else mass(term, row.values, entries[k].payload) * scale
        shares += share
        rest = rounded_up(shares)
        listed = (entries[k].key >> 32 > index.self_join) & (rest * GREATEST_REST >= index.floor) & (not undefined)
        out[k] = Posting(<uint32_t>entries[k].key, rounded_up(share) * listed, rest)
    return count
