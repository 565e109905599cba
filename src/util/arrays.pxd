"""Sizes, and the memory of NumPy arrays."""

cimport numpy as cnp
from libc.stdint cimport int64_t


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* place)


cdef inline size_t aligned(size_t size) noexcept nogil:
    return (size + 63) & ~<size_t>63


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t unit) noexcept nogil:
    return ceil_div(a, unit) * unit


cdef inline cnp.ndarray new_array(int64_t length, int type):
    cdef cnp.npy_intp size = length
    return cnp.PyArray_EMPTY(1, &size, type, False)


cdef inline cnp.ndarray new_aligned_array(int64_t length, int type):
    """It begins a cache line, so that no vector in it spans two. That is for speed alone."""
    cdef cnp.ndarray array = new_array(length + 64, type)
    cdef int64_t skipped = (-<size_t>cnp.PyArray_DATA(array) & 63) // cnp.PyArray_ITEMSIZE(array)
    return array[skipped : skipped + length]


cdef inline void* data_of(cnp.ndarray array, int item_size) except? NULL:
    """The items of a C-contiguous array, or NULL for None. A wrong type or layout is refused, not misread."""
    if array is None:
        return NULL
    if cnp.PyArray_ITEMSIZE(array) != item_size or not cnp.PyArray_ISCARRAY_RO(array):
        raise TypeError(f"a kernel needs a contiguous array of {item_size}-byte items, and got {array.dtype}")
    return cnp.PyArray_DATA(array)


cdef inline int64_t* integers(cnp.ndarray array) except? NULL:
    return <int64_t*>data_of(array, 8)


cdef inline double* doubles(cnp.ndarray array) except? NULL:
    return <double*>data_of(array, 8)
