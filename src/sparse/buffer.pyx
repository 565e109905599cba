"""The class that buffer.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.stdlib cimport free, realloc

cnp.import_array()


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        free(self.room.data)

    cdef cnp.ndarray as_array(self):
        cdef cnp.npy_intp length = self.size // 8
        self.extend(0)
        cdef void* trimmed = realloc(self.room.data, self.size + 1)
        if trimmed != NULL:
            self.room = Room(<uint8_t*>trimmed, self.size + 1)
        cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(1, &length, cnp.NPY_INT64, self.room.data)
        cnp.set_array_base(array, self)
        return array
