"""Collections of strings, as one array of code points and one of where each string starts."""

cimport cython
cimport numpy as cnp
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    MOST_CODE_POINTS = 1_000_000  # two unrelated strings of this length take about twenty seconds
    MISSING = 0x110000  # past Unicode; a missing string is stored as this one code point
    LOOK_AHEAD = 24  # strings that are fetched before they are read


cdef struct String:
    const uint32_t* points
    int64_t length


@cython.final
cdef class CodePoints:
    """String i is points[starts[i]:starts[i + 1]]. Unless `wide`, every code point but MISSING is below 256."""
    cdef readonly cnp.ndarray points, starts
    cdef readonly int64_t count, missing
    cdef readonly int64_t shortest, longest  # of those that are not missing
    cdef readonly bint wide
    cdef const uint32_t* point_data
    cdef const int64_t* start_data


# The error for a value that is not `acceptable`.
cdef object refusal(object value, str place)


cdef inline int64_t length_at(CodePoints strings, int64_t i) noexcept nogil:
    return strings.start_data[i + 1] - strings.start_data[i]


cdef inline String string_at(CodePoints strings, int64_t i) noexcept nogil:
    return String(&strings.point_data[strings.start_data[i]], length_at(strings, i))


cdef inline bint is_missing(String string) noexcept nogil:
    return string.length == 1 and string.points[0] == MISSING


cdef inline double mean_length(CodePoints strings) noexcept nogil:
    return strings.start_data[strings.count] / <double>max(strings.count, 1)


cdef inline bint acceptable(object value) noexcept:
    return isinstance(value, str) and PyUnicode_GET_LENGTH(value) <= MOST_CODE_POINTS


cdef inline uint32_t widen(object string, uint32_t* points) noexcept:
    """Copies the code points, and returns how many bytes Python spends on each."""
    cdef const void* source = PyUnicode_DATA(string)
    cdef int64_t k, at, length = PyUnicode_GET_LENGTH(string)
    cdef int size = PyUnicode_KIND(string)
    cdef uint8_t four[4]
    if size == 1 and 4 <= length <= 16:  # overlapping copies, as the end of a loop over a word is mispredicted
        for k in range(4):
            at = min(4 * k, length - 4)
            memcpy(four, <const uint8_t*>source + at, 4)
            points[at], points[at + 1], points[at + 2], points[at + 3] = four[0], four[1], four[2], four[3]
    elif size == 1:
        for k in range(length):
            points[k] = (<const uint8_t*>source)[k]
    elif size == 2:
        for k in range(length):
            points[k] = (<const uint16_t*>source)[k]
    else:
        memcpy(points, source, 4 * length)
    return size
