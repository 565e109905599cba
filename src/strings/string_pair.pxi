# The edit distance of one pair, by Myers's bit vectors (J. ACM 46, 1999).
#
# The edit table has a row for each code point of the pattern and a column for each of the text. Neighbouring
# cells differ by at most one, so a column is two bit masks: where it rises going down, and where it falls.
#
# A step needs the places where the pattern holds the text's next code point. Those are looked up by the code
# point's three bytes and intersected, so any alphabet needs only TABLE_ROWS masks and no hashing.

cdef enum:
    TABLE_ROWS = 256 + 256 + 17
    STRIP_WORDS = 4
    STRIP = 64 * STRIP_WORDS
    FIRST_LIMIT = 48

ctypedef fused word_t:
    uint64_t
    vu32


cdef inline int64_t low_row(uint32_t code) noexcept nogil:
    return code & 255


cdef inline int64_t middle_row(uint32_t code) noexcept nogil:
    return 256 + (code >> 8 & 255)


cdef inline int64_t high_row(uint32_t code) noexcept nogil:
    return 512 + (code >> 16)


cdef inline uint64_t low_bits(int64_t count) noexcept nogil:
    return ~<uint64_t>0 if count >= 64 else (<uint64_t>1 << max(count, 0)) - 1


cdef inline word_t plus(word_t a, word_t b, int bits) noexcept nogil:
    if word_t is vu32:
        return add_lanes(a, b, bits)
    else:
        return a + b


cdef inline word_t top_bit(word_t word) noexcept nogil:
    if word_t is vu32:
        return top_bits(word)
    else:
        return word >> 63


cdef inline void advance(word_t match, word_t* rises, word_t* falls, word_t* edge, int bits) noexcept nogil:
    """Moves a column one step to the right.

    `edge` is NULL if the word is the whole column. Otherwise it tells how the row above the word changes in this
    step, as (does not rise, falls), and is left telling the same of the word's last row.
    """
    cdef word_t rising = rises[0], starts = match & rising, free = match | falls[0]
    cdef word_t total = plus(starts, rising, bits)
    if edge != NULL:
        total = plus(total, edge[1], bits)
    # The rows that fall in this step are the carries of that sum, which come shifted down by one already.
    cdef word_t fallen = total ^ rising ^ starts
    cdef word_t level = (total | rising | match) & ~falls[0]
    cdef word_t level_above = plus(level, level, bits)
    if edge != NULL:
        level_above |= edge[0]
        edge[0], edge[1] = top_bit(level), top_bit(rising & (match | fallen))
    rises[0], falls[0] = fallen | (level_above & ~free), free & ~level_above


cdef inline void mark(uint64_t* table, int64_t words, Text pattern, bint wide, bint present) noexcept nogil:
    """Enters a pattern in a clear table that has `words` masks a row, or takes it out again."""
    cdef int64_t k
    cdef uint64_t bit
    cdef uint64_t* masks
    for k in range(pattern.length):
        masks, bit = table + (k >> 6 if words > 1 else 0), <uint64_t>1 << (k & 63)
        set_mask(masks + words * low_row(pattern.codes[k]), bit, present)
        if wide:
            set_mask(masks + words * middle_row(pattern.codes[k]), bit, present)
            set_mask(masks + words * high_row(pattern.codes[k]), bit, present)


cdef inline void set_mask(uint64_t* mask, uint64_t bit, bint present) noexcept nogil:
    mask[0] = mask[0] | bit if present else 0


cdef inline uint64_t matches(const uint64_t* table, int64_t words, uint32_t code, bint wide) noexcept nogil:
    if wide:
        return table[words * low_row(code)] & table[words * middle_row(code)] & table[words * high_row(code)]
    return table[words * <int64_t>code]


cdef inline int64_t marked_distance(const uint64_t* table, int64_t length, Text text, bint wide) noexcept nogil:
    """From the pattern in the table, of `length` at most 64."""
    cdef uint64_t rises = ~<uint64_t>0, falls = 0
    cdef int64_t k
    for k in range(text.length):
        advance(matches(table, 1, text.codes[k], wide), &rises, &falls, <uint64_t*>NULL, 64)
    return text.length + popcount(rises & low_bits(length)) - popcount(falls & low_bits(length))


cdef struct Pad:
    # Room for one pair at a time. The table is clear between pairs.
    uint64_t table[TABLE_ROWS * STRIP_WORDS]
    uint8_t edges[1]  # runs on: one for each code point of the longer string


cdef inline int64_t sweep(
    Pad* pad, int64_t words, Text pattern, const uint32_t* text, uint8_t* edges, int64_t count, bint wide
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
            advance(matches(pad.table + word, STRIP_WORDS, text[k], wide), rises + word, falls + word, edge, 64)
        edges[k] = edge[0] + 2 * edge[1]
    for word in range(words):
        rise += popcount(rises[word] & low_bits(pattern.length - 64 * word))
        rise -= popcount(falls[word] & low_bits(pattern.length - 64 * word))
    return rise


cdef int64_t cross_strip(
    Pad* pad, Text pattern, const uint32_t* text, int64_t first, int64_t end, bint wide
) noexcept nogil:
    cdef int64_t rise
    mark(pad.table, STRIP_WORDS, pattern, wide, True)
    if wide:
        rise = sweep(pad, STRIP_WORDS, pattern, text + first, pad.edges + first, end - first, True)
    elif pattern.length <= 128:
        rise = sweep(pad, 2, pattern, text + first, pad.edges + first, end - first, False)
    else:
        rise = sweep(pad, STRIP_WORDS, pattern, text + first, pad.edges + first, end - first, False)
    mark(pad.table, STRIP_WORDS, pattern, wide, False)
    return rise


cdef inline int64_t row_rise(const uint8_t* edges, int64_t first, int64_t end) noexcept nogil:
    cdef int64_t k
    cdef int32_t rise = 0
    for k in range(first, end):
        rise += 1 - (edges[k] & 1) - (edges[k] >> 1)
    return rise


cdef int64_t banded_distance(Pad* pad, Text a, Text b, int64_t limit, bint wide, Work work, int worker) noexcept nogil:
    """The distance if it is within the limit, or else a guess at it that is not. `a` is no longer than `b`.

    Only the diagonals that so cheap a path can touch are computed (Ukkonen, Information and Control 64, 1985).
    """
    cdef int64_t gap = b.length - a.length, reach = (limit - gap) // 2
    cdef int64_t top, first, end, rise, diagonal, previous = 0, corner = 0
    memset(pad.edges, 0, b.length)
    for top from 0 <= top < a.length by STRIP:
        first, end = max(top - reach, 0), min(top + STRIP + gap + reach, b.length)
        corner += row_rise(pad.edges, previous, first)  # now the cell (top, first)
        diagonal = corner + row_rise(pad.edges, first, top + gap)
        if diagonal > limit:  # and no diagonal ever falls
            return gap + (diagonal - gap) * a.length // top
        if top + STRIP >= a.length:
            corner += row_rise(pad.edges, first, end)
        rise = cross_strip(pad, Text(&a.codes[top], min(STRIP, a.length - top)), b.codes, first, end, wide)
        corner, previous = corner + (rise if top + STRIP >= a.length else STRIP), first
        if end - first > 4096 and work is not None and work.stopped(worker):
            return 0
    return corner


cdef int64_t edit_distance(Pad* pad, Text a, Text b, int64_t limit, bint wide, Work work, int worker) noexcept nogil:
    """The distance if it is within the limit, or else some number that is not."""
    cdef int64_t distance, trial
    if a.length > b.length:
        a, b = b, a
    if b.length - a.length > limit:
        return b.length - a.length
    while a.length and a.codes[0] == b.codes[0]:
        a, b = Text(&a.codes[1], a.length - 1), Text(&b.codes[1], b.length - 1)
    while a.length and a.codes[a.length - 1] == b.codes[b.length - 1]:
        a.length, b.length = a.length - 1, b.length - 1
    if a.length == 0:
        return b.length
    if a.length <= 64:
        if b.length <= 64:
            a, b = b, a  # a step costs more than marking a place
        mark(pad.table, 1, a, wide, True)
        distance = marked_distance(pad.table, a.length, b, wide)
        mark(pad.table, 1, a, wide, False)
        return distance
    # A narrow band settles similar strings, and fails early on others with a good guess at the band they need.
    limit = min(limit, b.length)
    trial = b.length - a.length + FIRST_LIMIT if a.length > 2 * STRIP else limit
    while True:
        trial = min(trial, limit)
        distance = banded_distance(pad, a, b, trial, wide, work, worker)
        if distance <= trial or trial == limit:
            return distance
        trial = max(distance + distance // 8, 2 * trial)


cdef enum:
    QUICK_LENGTH = 2048  # a pair this long takes under 0.1 ms, and keeps the GIL

cdef struct QuickPad:
    Pad pad
    uint8_t edges[QUICK_LENGTH]
    uint32_t a[QUICK_LENGTH]
    uint32_t b[QUICK_LENGTH]

cdef QuickPad quick  # guarded by the GIL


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
    cdef Text x = Text(&quick.a[0], PyUnicode_GET_LENGTH(a)), y = Text(&quick.b[0], PyUnicode_GET_LENGTH(b))
    if max(x.length, y.length) > QUICK_LENGTH:
        return int(paired(EditMeasure(encode([a], "a"), encode([b], "b"), False, False), 1, None)[0])
    cdef bint wide = widen(a, quick.a) | widen(b, quick.b) > 1
    return edit_distance(&quick.pad, x, y, QUICK_LENGTH, wide, None, 0)
