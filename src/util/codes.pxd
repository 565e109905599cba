"""Rows of packed codes, as the kernels read them."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from .arrays cimport integers


cdef struct Codes:
    const uint8_t* data
    const int64_t* selection  # the rows of `data` that are meant, or NULL for all
    int64_t count, size       # rows, and bytes in each


cdef inline Codes codes_of(tuple source) except *:
    """`source` is a C-contiguous 2-D array and a selection or None. The caller keeps it alive."""
    cdef cnp.ndarray array = source[0], selection = source[1]
    if cnp.PyArray_NDIM(array) != 2 or not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise TypeError("a kernel needs codes as a C-contiguous 2-D array")
    return Codes(
        <uint8_t*>cnp.PyArray_DATA(array), integers(selection), len(array if selection is None else selection),
        cnp.PyArray_DIM(array, 1) * cnp.PyArray_ITEMSIZE(array),
    )


cdef inline const uint8_t* row_of(const Codes* codes, int64_t i) noexcept nogil:
    return codes.data + (i if codes.selection == NULL else codes.selection[i]) * codes.size


cdef inline uint64_t word_of(const uint8_t* row, int64_t size, int64_t word) noexcept nogil:
    """Eight bytes of a row. The last word is filled up with zeros."""
    cdef uint64_t value = 0
    cdef int64_t at
    if 8 * word + 8 <= size:
        memcpy(&value, row + 8 * word, 8)
    elif size > 8:
        memcpy(&value, row + size - 8, 8)
        value >>= 8 * (8 * word + 8 - size)
    else:
        for at in range(size):
            value |= <uint64_t>row[at] << 8 * at
    return value
