"""The distance of one pair, of any lengths."""

cimport cython
from cpython.unicode cimport PyUnicode_GET_LENGTH
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of
from ..simd.vector cimport lane_of, popcount, splat
from .bit_vectors cimport FALLS, MOST_MASKS, RISES, advance, first_column, low_bits, mark, mask_count, matches
from .code_points cimport CodePoints, String, acceptable, is_missing, refusal, string_at, widen
from .formulas cimport DAMERAU, HAMMING, INDEL, JARO, LEVENSHTEIN, MOST_EDITS, OSA, Formula, Kind, edit_value
from .formulas cimport LONGEST_PREFIX, most_edits, swaps
from .jaro cimport LONGEST_JARO_TEXT, first_window, jaro_counts, jaro_value, matches_in, prefix_in
from .jaro cimport transpositions_in, window_reach

from .code_points import encode

cdef enum:
    FIRST_LIMIT = 48  # edits that the first band allows, beyond the gap between the lengths
    QUICK_LENGTH = 2048  # a pair this long takes under 0.1 ms, and keeps the GIL
    CHAINS = 4096  # their heads fit in the workspace's table
    CLAIMED = -1


cdef inline int64_t column_rise(const uint64_t* column, int64_t rows) noexcept nogil:
    return popcount(column[RISES] & low_bits(rows)) - popcount(column[FALLS] & low_bits(rows))


cdef inline int64_t word_edits(Kind kind, const uint64_t* table, int64_t length, String text, bint wide) noexcept nogil:
    cdef uint64_t column[MOST_MASKS]
    cdef int64_t k
    first_column(kind, &column[0], <uint64_t>0)
    for k in range(text.length):
        advance(kind, matches(table, 1, text.points[k], wide), &column[0], <uint64_t*>NULL, 64)
    return text.length + column_rise(column, length)


cdef inline int64_t marked_edits(
    Kind kind, const uint64_t* table, int64_t length, String text, bint wide
) noexcept nogil:
    """From the pattern in the table, of `length` at most 64."""
    if kind == LEVENSHTEIN:
        return word_edits(LEVENSHTEIN, table, length, text, wide)
    if kind == INDEL:
        return word_edits(INDEL, table, length, text, wide)
    if kind == OSA:
        return word_edits(OSA, table, length, text, wide)
    return word_edits(DAMERAU, table, length, text, wide)


cdef inline int64_t sweep(
    Kind kind, const uint64_t* table, int64_t words, int64_t rows, String text, uint8_t* edges, bint wide
) noexcept nogil:
    """Takes a strip of rows across the text, and returns how much the last column rises in it."""
    cdef uint64_t columns[STRIP_WORDS][MOST_MASKS]
    cdef uint64_t edge[MOST_MASKS]
    cdef uint64_t packed
    cdef int64_t k, word, bit, rise = 0
    for word in range(words):
        first_column(kind, &columns[word][0], <uint64_t>0)
    for k in range(text.length):
        for bit in range(mask_count(kind)):
            edge[bit] = edges[k] >> bit & 1
        for word in range(words):
            advance(kind, matches(table + word, STRIP_WORDS, text.points[k], wide), &columns[word][0], &edge[0], 64)
        packed = 0
        for bit in range(mask_count(kind)):
            packed += edge[bit] << bit
        edges[k] = packed
    for word in range(words):
        rise += column_rise(columns[word], rows - 64 * word)
    return rise


cdef inline int64_t fitted_sweep(
    Kind kind, const uint64_t* table, int64_t rows, String text, uint8_t* edges, bint wide
) noexcept nogil:
    if wide:
        return sweep(kind, table, STRIP_WORDS, rows, text, edges, True)
    if rows <= 128:
        return sweep(kind, table, 2, rows, text, edges, False)
    return sweep(kind, table, STRIP_WORDS, rows, text, edges, False)


cdef int64_t cross_strip(
    Kind kind, uint64_t* table, String pattern, String text, uint8_t* edges, bint wide
) noexcept nogil:
    cdef int64_t rise
    mark(table, STRIP_WORDS, pattern, wide, True)
    if kind == LEVENSHTEIN:
        rise = fitted_sweep(LEVENSHTEIN, table, pattern.length, text, edges, wide)
    elif kind == INDEL:
        rise = fitted_sweep(INDEL, table, pattern.length, text, edges, wide)
    elif kind == OSA:
        rise = fitted_sweep(OSA, table, pattern.length, text, edges, wide)
    else:
        rise = sweep(DAMERAU, table, STRIP_WORDS, pattern.length, text, edges, wide)
    mark(table, STRIP_WORDS, pattern, wide, False)
    return rise


cdef inline int64_t row_rise(const uint8_t* edges, int64_t first, int64_t end) noexcept nogil:
    cdef int64_t k
    cdef int32_t rise = 0
    for k in range(first, end):
        rise += 1 - (edges[k] & 1) - (edges[k] >> 1 & 1)
    return rise


cdef int64_t banded_distance(
    PairWorkspace* space, Kind kind, String a, String b, int64_t limit, bint wide, Work work, int worker
) noexcept nogil:
    """The distance if it is within the limit, or else a guess at it that is not. `a` is no longer than `b`.

    Only the diagonals that so cheap a path can touch are computed (Ukkonen, Information and Control 64, 1985).
    """
    cdef int64_t gap = b.length - a.length, reach = (limit - gap) // 2 + swaps(kind)  # a swap looks a column back
    cdef String rows, columns
    cdef int64_t top, first, end, rise, diagonal, previous = 0, corner = 0
    memset(space.edges, 0, b.length)
    for top from 0 <= top < a.length by STRIP:
        first, end = max(top - reach, 0), min(top + STRIP + gap + reach, b.length)
        corner += row_rise(space.edges, previous, first)  # the cell (top, first)
        diagonal = corner + row_rise(space.edges, first, top + gap)
        if diagonal > limit:  # and no diagonal ever falls
            return gap + (diagonal - gap) * a.length // top
        if top + STRIP >= a.length:
            corner += row_rise(space.edges, first, end)
        rows, columns = String(&a.points[top], min(STRIP, a.length - top)), String(&b.points[first], end - first)
        rise = cross_strip(kind, space.table, rows, columns, space.edges + first, wide)
        corner, previous = corner + (rise if top + STRIP >= a.length else STRIP), first
        if end - first > 4096 and work is not None and work.stopped(worker):
            return 0
    return corner


cdef int64_t edit_distance(
    PairWorkspace* space, Kind kind, String a, String b, int64_t limit, bint wide, Work work, int worker
) noexcept nogil:
    cdef int64_t distance, trial
    if a.length > b.length:
        a, b = b, a
    if b.length - a.length > limit:
        return b.length - a.length
    while a.length and a.points[0] == b.points[0]:
        a, b = String(&a.points[1], a.length - 1), String(&b.points[1], b.length - 1)
    while a.length and a.points[a.length - 1] == b.points[b.length - 1]:
        a.length, b.length = a.length - 1, b.length - 1
    if a.length == 0:
        return b.length
    if a.length <= 64:
        if b.length <= 64:
            a, b = b, a  # a step costs more than marking a place
        mark(space.table, 1, a, wide, True)
        distance = marked_edits(kind, space.table, a.length, b, wide)
        mark(space.table, 1, a, wide, False)
        return distance
    # A narrow band settles similar strings, and fails early on others with a good guess at the band they need.
    limit = min(limit, b.length + a.length * (kind == INDEL))
    trial = b.length - a.length + FIRST_LIMIT if a.length > 2 * STRIP else limit
    while True:
        trial = min(trial, limit)
        distance = banded_distance(space, kind, a, b, trial, wide, work, worker)
        if distance <= trial or trial == limit:
            return distance
        trial = max(distance + distance // 8, 2 * trial)


cdef inline double jaro_of(
    Formula formula, int64_t found, int64_t transpositions, int64_t prefix, int64_t a, int64_t b
) noexcept nogil:
    return lane_of(jaro_value(formula, splat(found), splat(transpositions), splat(prefix), splat(a), splat(b)), 0)


cdef double marked_jaro(Formula formula, const uint64_t* table, uint64_t length, String text, bint wide) noexcept nogil:
    cdef uint64_t places[2 * LONGEST_JARO_TEXT]
    cdef uint64_t counts, window = first_window(length)
    cdef int64_t k
    for k in range(text.length):
        places[2 * k] = matches(table, 1, text.points[k], wide)
    jaro_counts[uint64_t](places, text.length, 1, &length, &window, 64, &counts)
    return jaro_of(formula, matches_in(counts), transpositions_in(counts), prefix_in(counts), length, text.length)


cdef double long_jaro(PairWorkspace* space, Formula formula, String a, String b, Work work, int worker) noexcept nogil:
    """In linear time: the unclaimed places of b are chained by code point, each link being a place plus one."""
    cdef int32_t* heads = <int32_t*>space.table
    cdef int32_t* links = <int32_t*>space.edges
    cdef uint8_t* matched = <uint8_t*>memset(links + b.length, 0, a.length)
    cdef int32_t* link
    cdef int64_t i, j, found = 0, disordered = 0, prefix = 0, reach = window_reach(max(a.length, b.length))
    for j in range(b.length - 1, -1, -1):
        links[j], heads[b.points[j] % CHAINS] = heads[b.points[j] % CHAINS], j + 1
    for i in range(a.length):
        link = heads + a.points[i] % CHAINS
        while 0 < link[0] <= i + reach + 1:
            j = link[0] - 1
            if j < i - reach:
                link[0] = links[j]
            elif b.points[j] != a.points[i]:
                link = links + j
            else:
                link[0], links[j], matched[i], found = links[j], CLAIMED, True, found + 1
                break
        if b.length > 4096 and i % 64 == 63 and work is not None and work.stopped(worker):
            break
    i = 0
    for j in range(b.length):
        heads[b.points[j] % CHAINS] = 0
        if links[j] == CLAIMED:
            while not matched[i]:
                i += 1
            disordered, i = disordered + (a.points[i] != b.points[j]), i + 1
    while prefix < min(a.length, b.length, <int64_t>LONGEST_PREFIX) and a.points[prefix] == b.points[prefix]:
        prefix += 1
    return jaro_of(formula, found, disordered // 2, prefix, a.length, b.length)


cdef double pair_value(
    PairWorkspace* space, Formula formula, String a, String b, double bound, bint wide, Work work, int worker
) noexcept nogil:
    cdef int64_t k, edits = 0
    cdef double value
    if is_missing(a) or is_missing(b):
        return NAN
    if a.length > b.length:
        a, b = b, a
    if formula.kind == HAMMING:
        for k in range(a.length):
            edits += a.points[k] != b.points[k]
        return edits
    if formula.kind != JARO:
        edits = most_edits(formula, bound, a.length, b.length)
        edits = edit_distance(space, formula.kind, a, b, edits, wide, work, worker)
        return edit_value(formula, edits, a.length, b.length)
    if a.length > 64 or b.length > LONGEST_JARO_TEXT:
        return long_jaro(space, formula, a, b, work, worker)
    pattern_values(space, formula, a, &b, 1, wide, &value)
    return value


cdef void pattern_values(
    PairWorkspace* space, Formula formula, String pattern, const String* texts, int64_t count, bint wide, double* out
) noexcept nogil:
    """With no branch on a distance, several run at once."""
    cdef int64_t k, edits, longest = -1 if formula.kind == HAMMING else MOST_EDITS
    cdef bint unusual = False
    if formula.kind == JARO:
        longest = LONGEST_JARO_TEXT
    mark(space.table, 1, pattern, wide, True)
    for k in range(count):
        if texts[k].length > longest or is_missing(texts[k]):
            unusual = True
        elif formula.kind == JARO:
            out[k] = marked_jaro(formula, space.table, pattern.length, texts[k], wide)
        else:
            edits = marked_edits(formula.kind, space.table, pattern.length, texts[k], wide)
            out[k] = edit_value(formula, edits, pattern.length, texts[k].length)
    mark(space.table, 1, pattern, wide, False)
    for k in range(count if unusual else 0):
        if texts[k].length > longest or is_missing(texts[k]):
            out[k] = pair_value(space, formula, pattern, texts[k], INFINITY, wide, None, 0)


@cython.final
@cython.internal
cdef class LongPair(Work):
    """Lets other threads run, and Ctrl-C in."""
    cdef CodePoints pair
    cdef Scratch scratch
    cdef int64_t distance

    def __cinit__(self, CodePoints pair):
        self.pair, self.scratch = pair, Scratch.__new__(Scratch, 1, sizeof(PairWorkspace) + pair.longest)
        run_tasks(self, 1, 1, None)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef PairWorkspace* space = <PairWorkspace*>scratch_of(self.scratch, 0)
        cdef String a = string_at(self.pair, 0), b = string_at(self.pair, 1)
        memset(space, 0, sizeof(PairWorkspace))
        self.distance = edit_distance(space, LEVENSHTEIN, a, b, MOST_EDITS, self.pair.wide, self, worker)


cdef struct QuickWorkspace:
    PairWorkspace space
    uint8_t edges[QUICK_LENGTH]
    uint32_t a[QUICK_LENGTH]
    uint32_t b[QUICK_LENGTH]

cdef QuickWorkspace quick  # guarded by the GIL


def levenshtein(a, b, /):
    """levenshtein(a, b, /)\n--\n\nThe fewest code points to insert, delete or replace to turn the string `a` into `b`.

    >>> import fastdist as fd
    >>> fd.levenshtein("kitten", "sitting")
    3
    """
    if not acceptable(a):
        raise refusal(a, "the first string")
    if not acceptable(b):
        raise refusal(b, "the second string")
    cdef String x = String(&quick.a[0], PyUnicode_GET_LENGTH(a)), y = String(&quick.b[0], PyUnicode_GET_LENGTH(b))
    if max(x.length, y.length) > QUICK_LENGTH:
        return LongPair(encode([a, b], "the pair")).distance
    cdef bint wide = widen(a, quick.a) | widen(b, quick.b) > 1
    return edit_distance(&quick.space, LEVENSHTEIN, x, y, QUICK_LENGTH, wide, None, 0)
