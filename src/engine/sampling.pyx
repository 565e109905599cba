"""Samples of rows, for estimates. They need no import of np.random."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from ..util.arrays cimport integers, new_array
from ..util.hashing cimport sampled_row

cnp.import_array()


def sample(int64_t rows, int64_t size, int64_t seed):
    """`size` row numbers at random, with repeats."""
    result = new_array(size if rows else 0, cnp.NPY_INT64)
    cdef int64_t* picks = integers(result)
    cdef int64_t k
    for k in range(len(result)):
        picks[k] = sampled_row((seed << 32) + k, rows)
    return result
