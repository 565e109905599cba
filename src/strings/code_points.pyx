"""Copies Python's strings into the form that code_points.pxd describes."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData, PyUnicode_GET_LENGTH
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from ..util.arrays cimport data_of, integers, new_array, prefetch

import numpy as np

cnp.import_array()

cdef enum:
    SIGNAL_STEP = 1 << 22  # code points copied between looks at Ctrl-C


cdef bint stands_for_missing(object value) except -1:
    if isinstance(value, (float, np.floating)):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


cdef int64_t stored_length(object value) except -2:
    """-1 if it cannot be stored."""
    return PyUnicode_GET_LENGTH(value) if acceptable(value) else 1 if stands_for_missing(value) else -1


cdef object refusal(object value, str place):
    if isinstance(value, str):
        return ValueError(f"{place} has {len(value):,} code points, past the limit of {<int>MOST_CODE_POINTS:,}")
    if stands_for_missing(value):
        return ValueError(f"{place} is missing ({value}), and a string is needed: drop it or fill it in")
    hint = "; decode it first" if isinstance(value, bytes) else ""
    return TypeError(f"{place} is {type(value).__name__}, not str: {value!r:.60}{hint}")


@cython.final
cdef class CodePoints:
    def __cinit__(self, cnp.ndarray points, cnp.ndarray starts, bint wide):
        cdef int64_t i, shortest = MOST_CODE_POINTS, longest = 0
        self.points, self.starts, self.wide, self.count = points, starts, wide, cnp.PyArray_DIM(starts, 0) - 1
        self.point_data, self.start_data = <uint32_t*>data_of(points, 4), integers(starts)
        for i in range(self.count):
            if is_missing(string_at(self, i)):
                self.missing += 1
            else:
                shortest, longest = min(shortest, length_at(self, i)), max(longest, length_at(self, i))
        self.shortest, self.longest = min(shortest, longest), longest

    def __reduce__(self):
        return CodePoints, (self.points, self.starts, self.wide)

    def decoded(self):
        """A list of str, and of None for those that are missing."""
        cdef int64_t i
        cdef String text
        strings = [None] * self.count
        for i in range(self.count):
            text = string_at(self, i)
            if not is_missing(text):
                strings[i] = PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, text.points, text.length)
            if self.start_data[i] ^ self.start_data[i + 1] >= SIGNAL_STEP:
                PyErr_CheckSignals()
        return strings

    def missing_rows(self):
        return np.searchsorted(self.starts, np.flatnonzero(self.points == MISSING), "right") - 1

    def take(self, cnp.ndarray indices):
        """The strings that a contiguous int64 array lists."""
        cdef const int64_t* rows = integers(indices)
        cdef int64_t k, count = len(indices)
        cdef cnp.ndarray start_array = new_array(count + 1, cnp.NPY_INT64)
        cdef int64_t* starts = integers(start_array)
        starts[0] = 0
        for k in range(count):
            starts[k + 1] = starts[k] + length_at(self, rows[k])
        cdef cnp.ndarray point_array = new_array(starts[count], cnp.NPY_UINT32)
        cdef uint32_t* points = <uint32_t*>data_of(point_array, 4)
        for k in range(count):
            memcpy(points + starts[k], string_at(self, rows[k]).points, 4 * (starts[k + 1] - starts[k]))
            if starts[k] ^ starts[k + 1] >= SIGNAL_STEP:
                PyErr_CheckSignals()
        return CodePoints.__new__(CodePoints, point_array, start_array, self.wide)


def encode(list strings, str name):
    """`name` is what the user calls the collection."""
    cdef int64_t i, length, count = len(strings)
    cdef cnp.ndarray start_array = new_array(count + 1, cnp.NPY_INT64)
    cdef int64_t* starts = integers(start_array)
    starts[0] = 0
    for i in range(count):
        prefetch(PyList_GET_ITEM(strings, min(i + LOOK_AHEAD, count - 1)))
        length = stored_length(strings[i])
        if length < 0:
            raise refusal(strings[i], f"row {i} of {name}")
        starts[i + 1] = starts[i] + length
    cdef cnp.ndarray point_array = new_array(starts[count], cnp.NPY_UINT32)
    cdef uint32_t* points = <uint32_t*>data_of(point_array, 4)
    cdef uint32_t sizes = 0
    for i in range(count):
        # Signal handlers, and the threads they let run, can reach the list.
        if len(strings) != count or stored_length(strings[i]) != starts[i + 1] - starts[i]:
            raise RuntimeError(f"{name} changed while it was read")
        prefetch(PyList_GET_ITEM(strings, min(i + LOOK_AHEAD, count - 1)))
        if isinstance(strings[i], str):
            sizes |= widen(strings[i], points + starts[i])
        else:
            points[starts[i]] = MISSING
        if starts[i] ^ starts[i + 1] >= SIGNAL_STEP:
            PyErr_CheckSignals()
    return CodePoints.__new__(CodePoints, point_array, start_array, sizes > 1)
