cimport numpy as cnp

from ..engine.core cimport Measure


cpdef int fill(cnp.ndarray out, Measure measure, bint swapped, int workers, object progress) except -1
