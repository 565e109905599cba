"""The base classes that engine.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

cnp.import_array()


@cython.no_gc
cdef class Scratch:
    def __cinit__(self, int workers, size_t size):
        self.workers, self.stride = workers, aligned(size)
        cdef size_t total = workers * self.stride + 64
        if total >= 1 << 22:  # NumPy then asks for huge pages, which are several times quicker to touch first
            self.array = new_array(total, cnp.NPY_UINT8)
            self.first = <char*>aligned(<size_t>cnp.PyArray_DATA(self.array))
            return
        self.allocation = <char*>malloc(total)
        if self.allocation == NULL:
            raise MemoryError(f"cannot allocate {workers * size:,} bytes of working memory")
        self.first = <char*>aligned(<size_t>self.allocation)

    def __dealloc__(self):
        free(self.allocation)


cdef class Sink:
    cdef int reserve(self, int workers) except -1:
        return 0

    cdef void offer(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        pass

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        return False


cdef class Measure:
    cdef int reserve(self, int workers, bint scanning) except -1:
        cdef size_t size = aligned(self.listed_bytes) + (self.scan_bytes if scanning else 0)
        if self.scratch is None or self.scratch.workers < workers or self.scratch.stride < size:
            self.scratch = Scratch.__new__(Scratch, workers, size)
        return 0

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        pass

    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        pass

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        pass
