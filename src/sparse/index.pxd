"""The inverted index: lists that a search can leave unfinished.

Take each row as a unit vector, whose entries are the roots of their shares of its size. The score of a pair is the
dot product of these. Whatever the term, total <= score * sqrt(x.size * y.size), so one index serves every metric.

Order the columns from rare to common, and call the norm of a row from an entry on that entry's rest. By
Cauchy-Schwarz, all that two rows share from some column on scores at most the product of their rests there. Each list
falls by rest, so a walk can stop where that product gets too small: the prefix filter (Bayardo, Ma and Srikant,
2007), for both rows at once and at any threshold. Weights and rests are rounded up to integers, and stay bounds.
"""

from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t, uint16_t, uint32_t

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
    int64_t short_list  # SHORT_LIST; or in a sample, what such a list would shrink to
    int64_t floor       # postings that cannot score this are left out
    bint self_join      # so are the columns that one row holds, and Y's ranked rows are kept to serve as the queries


cdef inline uint16_t rounded_up(double share) noexcept nogil:
    return <uint16_t>(sqrt(share) * <double>UNIT) + 1


cdef inline void rank(const Index* index, Term term, const Row* row, Posting* out, Entry* entries) noexcept nogil:
    """Writes the row's entries from rare to common. One that belongs in no list gets the weight 0."""
    cdef int64_t k, slot, rest
    cdef double share, shares = 0, scale = 1 / row.size
    cdef bint listed, undefined = isnan(row.size)  # such a row is near to none
    for k in range(row.count):
        slot = slot_of(&index.lists, row.columns[k])
        entries[k] = Entry(<int64_t>index.lists.lists[slot].count << 32 | slot, k)
    sort_entries(entries, entries + row.count, row.count)
    for k in range(row.count - 1, -1, -1):
        share = 0 if undefined else mass(term, row.values, entries[k].payload) * scale
        shares += share
        rest = rounded_up(shares)
        listed = (entries[k].key >> 32 > index.self_join) & (rest * GREATEST_REST >= index.floor) & (not undefined)
        out[k] = Posting(<uint32_t>entries[k].key, rounded_up(share) * listed, rest)
