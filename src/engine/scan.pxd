cimport numpy as cnp
from libc.stdint cimport int64_t

from .core cimport Measure, Request


cpdef bint better_swapped(int64_t n, int64_t m) noexcept
cpdef int scan(Measure measure, Request request, int workers, object progress) except -1
cpdef cnp.ndarray paired(Measure measure, int workers, object progress)
