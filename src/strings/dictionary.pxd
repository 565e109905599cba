"""What a search among strings builds from Y: the distinct strings by length, and tables of their pieces.

Two facts rule pairs out. An edit adds at most one code point and removes at most one, so the counts of code points
in strings k edits apart differ by at most 2k in all, less the gap between their lengths. And if a string is cut into
more than k pieces, the edits leave one of them whole. Where swaps are edits, a code point is left out between
pieces, so that a swap too spoils only one.

For Jaro's m matches the counts differ by at most the two lengths less 2m, but no piece need be whole. So it is the
sketch that is cut into parts, of which few differences leave one whole. Winkler's bonus allows more differences, but
only to strings that share a prefix, and those have tables too.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..util.arrays cimport data_of, integers
from ..util.hashing cimport fibonacci_hash, mixed
from .code_points cimport String
from .formulas cimport LONGEST_PREFIX, Formula

cdef enum:
    CLASSES = 64  # code points are counted by their lowest bits; merging them can only lessen a difference
    LONGEST_SKETCHED = 32  # longer strings also keep their counts, as a sketch cannot tell large differences apart
    MOST_PIECES = 24
    MOST_PARTS = 10  # of a sketch; smaller ones tell too little
    PADDING = 16  # words in the widest vector


cdef struct LengthGroup:
    int64_t length, first, count  # the strings of one length, and their places in the dictionary


cdef struct Entries:
    # The low halves of `count` sketches, then their high halves, then their places. PADDING more are readable.
    uint32_t* words
    int64_t count


cdef struct Dictionary:
    # The distinct strings, shortest first. The one at a place is first found in rows[place].
    const uint32_t* rows
    const uint32_t* points
    const int64_t* starts
    const LengthGroup* groups
    int64_t count, group_count, first_counted
    Entries entries
    uint8_t* counts


cdef struct Table:
    # The strings of a group, in buckets by the key of their code points `start` .. `start + size` - 1.
    # With a mask, they are by that part of their sketches instead.
    int64_t group, start, size
    uint64_t power  # what `size` more code points multiply a key by
    uint64_t mask
    int64_t buckets, offset  # at this word lie the starts of the buckets and of one more, and then their entries


cdef inline Dictionary dictionary_of(arrays) except *:
    """From what `dictionary` returns, which the caller keeps alive."""
    rows, _, points, starts, groups, sketches, counts = arrays
    return Dictionary(
        <uint32_t*>data_of(rows, 4), <uint32_t*>data_of(points, 4), integers(starts), <LengthGroup*>integers(groups),
        len(rows), len(groups), len(rows) - len(counts), Entries(<uint32_t*>data_of(sketches, 4), len(rows)),
        <uint8_t*>data_of(counts, 1),
    )


cdef inline String string_in(const Dictionary* strings, int64_t place) noexcept nogil:
    return String(&strings.points[strings.starts[place]], strings.starts[place + 1] - strings.starts[place])


cdef inline uint8_t* counts_in(const Dictionary* strings, int64_t place) noexcept nogil:
    return strings.counts + (place - strings.first_counted) * CLASSES


cdef inline Entries bucket(const Table* table, uint32_t* words, int64_t number) noexcept nogil:
    """Its places fall."""
    cdef uint32_t* starts = words + table.offset
    cdef int64_t start = starts[number]
    return Entries(&starts[table.buckets + 1 + 3 * start], starts[number + 1] - start)


cdef inline uint64_t sketch_of(String text, uint8_t* counts) noexcept nogil:
    """Each occurrence of a code point flips a bit, so sketches differ in no more bits than the counts differ."""
    cdef uint64_t sketch = 0
    cdef uint32_t kind
    cdef int64_t k
    memset(counts, 0, CLASSES)
    for k in range(text.length):
        kind = text.points[k] % CLASSES
        sketch ^= <uint64_t>1 << ((kind + 27 * counts[kind]) & 63)  # a step that clears the Latin alphabet
        counts[kind] += counts[kind] < 255
    return sketch


cdef inline int64_t prefix_tables(Formula formula, int64_t length) noexcept nogil:
    """How many of a group's tables are for prefixes, if it has any. They come first, shortest first."""
    return min(length, <int64_t>LONGEST_PREFIX) if formula.prefix_weight else 0


cdef inline uint64_t part_key(const Table* table, uint64_t sketch) noexcept nogil:
    return mixed(sketch & table.mask)


cdef inline uint64_t extended(uint64_t key, uint32_t point) noexcept nogil:
    """A polynomial hash, so that the key of any stretch follows from those of two prefixes."""
    return fibonacci_hash(key + point + 1)
