cimport numpy as cnp
from libc.stdint cimport int64_t


cdef cnp.ndarray column_values(values, int64_t columns, str name)
cpdef cnp.ndarray checked_weights(w, int64_t columns)
cdef cnp.ndarray checked_matrix(VI, int64_t columns)
cpdef double checked_power(double p) except -1
cpdef int64_t checked_overlap(min_overlap) except -1
cdef double checked_alpha(alpha) except? -1
