"""Cuts a text into tokens: its words, or its characters.

The text is first folded, which gives each byte a role. The edges of the tokens then follow from the roles of 64 bytes
at a time. Among characters, spaces have the role of letters, so that a run of them is one token.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ..engine.threads cimport Work
from ..simd.texts cimport bytes_within, high_bits, splat8
from ..simd.vector cimport VECTOR_BYTES, load32, lowest_bit, popcount, store32, vu32
from .buffer cimport Room, make_room
from .spans cimport Span
from .spellings cimport ALONE, GAP, LETTER, REST, SPARE_BYTES, Spelling, Spellings, bytes_of, spelling_of

cdef enum:
    PADDING = 128  # after the folded bytes, their roles and the edges, for steps of a fixed size

cdef struct Tokens:
    # Token k is folded[starts[k]:ends[k]].
    Room folded, roles, starts, ends
    int64_t count


cdef inline int64_t fold_ascii(
    bint characters, const uint8_t* text, int64_t size, uint8_t* folded, uint8_t* roles
) noexcept nogil:
    """Folds the ASCII that the text begins with, up to one vector of it, and returns how many bytes that is."""
    cdef uint8_t tail[VECTOR_BYTES]
    cdef vu32 letters, signs
    if size < VECTOR_BYTES:
        memset(tail, 0x80, VECTOR_BYTES)
        text = <const uint8_t*>memcpy(tail, text, size)
    cdef vu32 v = load32(text)
    cdef uint64_t others = high_bits(v)
    v |= bytes_within(v, c"A", c"Z") & splat8(c"a" - c"A")
    if characters:
        letters = bytes_within(v, c"\t", c"\r") | bytes_within(v, 0x1C, c" ")
        signs, v = ~letters, v & ~letters | splat8(c" ") & letters
    else:
        letters = bytes_within(v, c"a", c"z") | bytes_within(v, c"0", c"9")
        signs = bytes_within(v, c"<", c">") | bytes_within(v, c"$", c"$") | bytes_within(v, c"+", c"+")
        signs |= bytes_within(v, c"|", c"|") | bytes_within(v, c"~", c"~")
    store32(folded, v)
    store32(roles, letters & splat8(LETTER) | signs & splat8(ALONE))
    return lowest_bit(others) if others else VECTOR_BYTES


cdef inline int64_t character_end(Span span, int64_t at) noexcept nogil:
    return min(at + 2 + (span.text[at] >= 0xE0) + (span.text[at] >= 0xF0), span.size)


cdef inline bint make_folded_room(Tokens* tokens, int64_t size) noexcept nogil:
    return make_room(&tokens.folded, size + PADDING) and make_room(&tokens.roles, size + PADDING)


cdef inline int64_t fold(Tokens* tokens, Span span, bint characters, Spellings known, Work work) noexcept nogil:
    """The number of folded bytes, or -1."""
    cdef int64_t at = 0, size = 0, cluster = 0, cluster_folded = 0, step, end
    cdef const Spelling* spelling
    if not make_folded_room(tokens, span.size):
        return -1
    while at < span.size:
        if span.text[at] < 0x80:
            step = VECTOR_BYTES
            while step == VECTOR_BYTES:
                step = fold_ascii(
                    characters, span.text + at, span.size - at, tokens.folded.data + size, tokens.roles.data + size
                )
                at, size = at + step, size + step
            cluster, cluster_folded = at - 1, size - 1
            continue
        end = character_end(span, at)
        spelling = spelling_of(known, work, span.text + at, end - at)
        if spelling != NULL and spelling.joins:  # so what came before is folded again, together with it
            while end < span.size and span.text[end] >= 0x80:
                spelling = spelling_of(known, work, span.text + end, character_end(span, end) - end)
                if spelling == NULL:
                    return -1
                if not spelling.joins:
                    break
                end = character_end(span, end)
            at, size = cluster, cluster_folded
            spelling = spelling_of(known, work, span.text + at, end - at)
        if spelling == NULL:
            return -1
        if spelling.size > end - at and not make_folded_room(tokens, size + spelling.size + span.size - end):
            return -1
        copy_spelled(tokens.folded.data + size, bytes_of(spelling), spelling.size)
        copy_spelled(tokens.roles.data + size, bytes_of(spelling) + spelling.size, spelling.size)
        cluster, cluster_folded, at, size = at, size, end, size + spelling.size
    return size


cdef inline void copy_spelled(uint8_t* out, const uint8_t* source, int64_t size) noexcept nogil:
    memcpy(out, source, SPARE_BYTES)
    if size > SPARE_BYTES:
        memcpy(out, source, size)


cdef inline uint64_t with_roles(const uint8_t* roles, uint8_t low, uint8_t high) noexcept nogil:
    """Which of 64 bytes have a role in this range."""
    cdef uint64_t bits = 0
    cdef int k
    for k in range(64 // VECTOR_BYTES):
        bits |= high_bits(bytes_within(load32(roles + k * VECTOR_BYTES), low, high)) << k * VECTOR_BYTES
    return bits


cdef inline int64_t* list_bits(int64_t* out, uint64_t bits, int64_t first) noexcept nogil:
    """Writes the places of the set bits and returns their end. It writes twelve at a time, to seldom mispredict."""
    cdef int64_t* end = out + popcount(bits)
    cdef int k
    while out < end:
        for k in range(12):
            out[k] = first + lowest_bit(bits | 1ULL << 63)
            bits &= bits - 1
        out += 12
    return end


cdef inline bint tokenise(Tokens* tokens, Span span, bint characters, Spellings known, Work work) noexcept nogil:
    """False if it fails: with an error in the work, or else for lack of memory."""
    cdef int64_t at, first = 0, size = fold(tokens, span, characters, known, work)
    if size < 0 or not (make_room(&tokens.starts, 8 * size + PADDING) and make_room(&tokens.ends, 8 * size + PADDING)):
        return False
    cdef uint8_t* roles = tokens.roles.data
    while characters and size and roles[size - 1] == LETTER:
        size -= 1
    while characters and first < size and roles[first] == LETTER:
        first += 1
    memset(roles + size, GAP, 64)

    cdef int64_t* start = <int64_t*>tokens.starts.data
    cdef int64_t* end = <int64_t*>tokens.ends.data
    cdef uint64_t letters, inside, begins, last_letter = 0, last_inside = 0
    for at from first <= at <= size by 64:
        letters, inside = with_roles(roles + at, LETTER, LETTER), with_roles(roles + at, LETTER, REST)
        begins = with_roles(roles + at, ALONE, ALONE) | letters & ~(letters << 1 | last_letter)
        start = list_bits(start, begins, at)
        end = list_bits(end, (inside << 1 | last_inside) & (begins | ~inside), at)
        last_letter, last_inside = letters >> 63, inside >> 63
    tokens.count = start - <int64_t*>tokens.starts.data

    start, end = <int64_t*>tokens.starts.data, <int64_t*>tokens.ends.data
    for at in range(tokens.count if characters else 0):
        end[at] = start[at] + 1 if roles[start[at]] == LETTER else end[at]
    return True
