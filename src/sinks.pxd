cimport cython

from .engine cimport Sink


@cython.final
cdef class Matrix(Sink):
    cdef object out
