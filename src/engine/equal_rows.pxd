cimport numpy as cnp
from libc.stdint cimport uint32_t

from ..util.arrays cimport data_of


cdef inline const uint32_t* copies_in(cnp.ndarray following) except? NULL:
    """`following` as a search takes it."""
    return <uint32_t*>data_of(following, 4) if cnp.PyArray_SIZE(following) else NULL
