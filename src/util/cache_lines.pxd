cimport numpy as cnp
from libc.stdint cimport int64_t

from .arrays cimport new_array


cdef inline cnp.ndarray new_aligned_array(int64_t length, int type):
    """It begins a cache line, so that no vector in it spans two. That is for speed alone."""
    cdef cnp.ndarray array = new_array(length + 64, type)
    cdef int64_t skipped = (-<size_t>cnp.PyArray_DATA(array) & 63) // cnp.PyArray_ITEMSIZE(array)
    return array[skipped : skipped + length]
