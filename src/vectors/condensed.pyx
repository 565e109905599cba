"""Copies between square matrices and their condensed upper triangles. Arrays are C-contiguous."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy, memset

from ..engine.threads cimport Work, run_tasks, threads_for
from ..util.arrays cimport ceil_div, prefetch

cnp.import_array()

cdef enum:
    AHEAD = 32  # columns; the steps through the vector shrink, so the hardware does not foresee them
    BAND = 64  # rows in a task, and the side of the squares that are compared with their mirror images


cdef inline int64_t row_start(int64_t i, int64_t n) noexcept nogil:
    """Where the entries (i, i + 1), (i, i + 2), ... begin in the condensed vector."""
    return i * (2 * n - i - 1) // 2


cdef class _Bands(Work):
    cdef char* matrix
    cdef char* vector
    cdef int64_t n, size

    cdef int start(self, cnp.ndarray matrix, cnp.ndarray vector) except -1:
        if not (cnp.PyArray_ISONESEGMENT(matrix) and cnp.PyArray_ISONESEGMENT(vector)):
            raise TypeError("a kernel needs contiguous arrays")
        self.matrix, self.n = cnp.PyArray_BYTES(matrix), cnp.PyArray_DIM(matrix, 0)
        self.vector, self.size = cnp.PyArray_BYTES(vector), cnp.PyArray_ITEMSIZE(matrix)
        return run_tasks(self, ceil_div(self.n, BAND), threads_for(0.2 * self.n * self.n, 0), None)


@cython.final
cdef class _Condense(_Bands):
    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, start, n = self.n, size = self.size
        for i in range(task * BAND, min((task + 1) * BAND, n)):
            start = row_start(i, n)
            memcpy(self.vector + start * size, self.matrix + (i * n + i + 1) * size, (n - i - 1) * size)


@cython.final
cdef class _Expand(_Bands):
    cdef void run(self, int64_t task, int worker) noexcept nogil:
        # With a constant size, each memcpy becomes one move.
        if self.size == 8:
            self.fill(task * BAND, 8)
        elif self.size == 4:
            self.fill(task * BAND, 4)
        elif self.size == 2:
            self.fill(task * BAND, 2)
        elif self.size == 1:
            self.fill(task * BAND, 1)
        else:
            self.fill(task * BAND, self.size)

    cdef inline void fill(self, int64_t first, int64_t size) noexcept nogil:
        cdef int64_t i = first, n = self.n, end = min(first + BAND, n)
        while i + 8 <= end:
            self.fill_rows(i, 8, size)
            i += 8
        for i in range(i, end):
            self.fill_rows(i, 1, size)

    cdef inline void fill_rows(self, int64_t first, int64_t count, int64_t size) noexcept nogil:
        """Several rows at once: below the diagonal, their entries in a column are adjacent in the vector."""
        cdef int64_t i, j, n = self.n, source = first - 1
        cdef char* rows = self.matrix + first * n * size
        cdef const char* vector = self.vector
        for j in range(first):
            prefetch(vector + (source + AHEAD * (n - j - 2) - AHEAD * (AHEAD - 1) // 2 + count - 1) * size)
            for i in range(count):
                memcpy(rows + (i * n + j) * size, vector + (source + i) * size, size)
            source += n - j - 2
        for i in range(count):
            for j in range(i):
                source = row_start(first + j, n) + i - j - 1
                memcpy(rows + (i * n + first + j) * size, vector + source * size, size)
            memset(rows + (i * n + first + i) * size, 0, size)
            source = row_start(first + i, n)
            memcpy(rows + (i * n + first + i + 1) * size, vector + source * size, (n - first - i - 1) * size)


@cython.final
cdef class _Compare(_Bands):
    cdef bint floating, differs

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if self.size == 8:
            self.compare(task * BAND, 8, self.floating)
        elif self.size == 4:
            self.compare(task * BAND, 4, self.floating)
        elif self.size == 2:
            self.compare(task * BAND, 2, False)
        else:
            self.compare(task * BAND, 1, False)

    cdef inline void compare(self, int64_t first, int64_t size, bint floating) noexcept nogil:
        cdef int64_t i, j, strip, n = self.n, end = min(first + BAND, n)
        cdef int64_t zero = 0
        cdef bint differs = False
        for strip in range(first // BAND + 1):
            for i in range(first, end):
                for j in range(strip * BAND, min((strip + 1) * BAND, i)):
                    differs |= unequal(
                        self.matrix + (i * n + j) * size, self.matrix + (j * n + i) * size, size, floating
                    )
        for i in range(first, end):
            differs |= unequal(self.matrix + (i * n + i) * size, &zero, size, floating)
        if differs:
            self.differs = True
            self.stop()


cdef inline bint unequal(const void* a, const void* b, int64_t size, bint floating) noexcept nogil:
    if not floating:
        return memcmp(a, b, size) != 0
    return (<double*>a)[0] != (<double*>b)[0] if size == 8 else (<float*>a)[0] != (<float*>b)[0]


def condense(cnp.ndarray matrix, cnp.ndarray vector):
    """Fills `vector` from the upper triangle. The dtype may be any that holds no references."""
    _Condense().start(matrix, vector)


def expand(cnp.ndarray vector, cnp.ndarray matrix):
    """Fills `matrix`, its diagonal with zero bytes."""
    _Expand().start(matrix, vector)


def plainly_valid(cnp.ndarray matrix):
    """True only for a symmetric matrix with a zero diagonal. Rare dtypes and layouts give False."""
    cdef _Compare work = _Compare()
    work.floating = cnp.PyArray_TYPE(matrix) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)
    if not (work.floating or cnp.PyArray_ISINTEGER(matrix) or cnp.PyArray_ISBOOL(matrix)):
        return False
    if not (cnp.PyArray_ISONESEGMENT(matrix) and cnp.PyArray_ISBEHAVED_RO(matrix)):
        return False
    work.start(matrix, matrix)
    return not work.differs
