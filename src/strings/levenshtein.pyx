"""The Levenshtein distance of one pair, of any lengths."""

cimport cython
from cpython.unicode cimport PyUnicode_GET_LENGTH
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.threads cimport Scratch, Work, run_tasks, scratch_of
from ..simd.vector cimport popcount
from .bit_vectors cimport advance, low_bits, mark, marked_distance, matches
from .code_points cimport MOST_CODE_POINTS, CodePoints, String, acceptable, refusal, string_at, widen

from .code_points import encode

cdef enum:
    FIRST_LIMIT = 48  # edits that the first band allows, beyond the gap between the lengths
    QUICK_LENGTH = 2048  # a pair this long takes under 0.1 ms, and keeps the GIL


cdef inline int64_t sweep(
    PairWorkspace* space, int64_t words, String pattern, const uint32_t* text, uint8_t* edges, int64_t count, bint wide
) noexcept nogil:
    """Takes a strip of rows across `count` columns, and returns how much the last column rises in it."""
    cdef uint64_t rises[STRIP_WORDS]
    cdef uint64_t falls[STRIP_WORDS]
    cdef uint64_t edge[2]
    cdef int64_t k, word, rise = 0
    for word in range(words):
        rises[word], falls[word] = ~<uint64_t>0, 0
    for k in range(count):
        edge[0], edge[1] = edges[k] & 1, edges[k] >> 1
        for word in range(words):
            advance(matches(space.table + word, STRIP_WORDS, text[k], wide), rises + word, falls + word, edge, 64)
        edges[k] = edge[0] + 2 * edge[1]
    for word in range(words):
        rise += popcount(rises[word] & low_bits(pattern.length - 64 * word))
        rise -= popcount(falls[word] & low_bits(pattern.length - 64 * word))
    return rise


cdef int64_t cross_strip(
    PairWorkspace* space, String pattern, const uint32_t* text, int64_t first, int64_t end, bint wide
) noexcept nogil:
    cdef int64_t rise
    mark(space.table, STRIP_WORDS, pattern, wide, True)
    if wide:
        rise = sweep(space, STRIP_WORDS, pattern, text + first, space.edges + first, end - first, True)
    elif pattern.length <= 128:
        rise = sweep(space, 2, pattern, text + first, space.edges + first, end - first, False)
    else:
        rise = sweep(space, STRIP_WORDS, pattern, text + first, space.edges + first, end - first, False)
    mark(space.table, STRIP_WORDS, pattern, wide, False)
    return rise


cdef inline int64_t row_rise(const uint8_t* edges, int64_t first, int64_t end) noexcept nogil:
    cdef int64_t k
    cdef int32_t rise = 0
    for k in range(first, end):
        rise += 1 - (edges[k] & 1) - (edges[k] >> 1)
    return rise


cdef int64_t banded_distance(
    PairWorkspace* space, String a, String b, int64_t limit, bint wide, Work work, int worker
) noexcept nogil:
    """The distance if it is within the limit, or else a guess at it that is not. `a` is no longer than `b`.

    Only the diagonals that so cheap a path can touch are computed (Ukkonen, Information and Control 64, 1985).
    """
    cdef int64_t gap = b.length - a.length, reach = (limit - gap) // 2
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
        rise = cross_strip(space, String(&a.points[top], min(STRIP, a.length - top)), b.points, first, end, wide)
        corner, previous = corner + (rise if top + STRIP >= a.length else STRIP), first
        if end - first > 4096 and work is not None and work.stopped(worker):
            return 0
    return corner


cdef int64_t edit_distance(
    PairWorkspace* space, String a, String b, int64_t limit, bint wide, Work work, int worker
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
        distance = marked_distance(space.table, a.length, b, wide)
        mark(space.table, 1, a, wide, False)
        return distance
    # A narrow band settles similar strings, and fails early on others with a good guess at the band they need.
    limit = min(limit, b.length)
    trial = b.length - a.length + FIRST_LIMIT if a.length > 2 * STRIP else limit
    while True:
        trial = min(trial, limit)
        distance = banded_distance(space, a, b, trial, wide, work, worker)
        if distance <= trial or trial == limit:
            return distance
        trial = max(distance + distance // 8, 2 * trial)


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
        self.distance = edit_distance(space, a, b, MOST_CODE_POINTS, self.pair.wide, self, worker)


cdef struct QuickWorkspace:
    PairWorkspace space
    uint8_t edges[QUICK_LENGTH]
    uint32_t a[QUICK_LENGTH]
    uint32_t b[QUICK_LENGTH]

cdef QuickWorkspace quick  # guarded by the GIL


def levenshtein(a, b, /):
    """The least number of code points to insert, delete or replace to turn one string into the other.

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
    return edit_distance(&quick.space, x, y, QUICK_LENGTH, wide, None, 0)
