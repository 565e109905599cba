"""The zones in which each row has a neighbour."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..engine.core cimport Sink
from ..util.arrays cimport data_of, integers

import numpy as np

cnp.import_array()


@cython.final
cdef class Zones(Sink):
    """For a triangle on one thread. Row i lies in `zones[i]`, which is below 64, and gets the bit of each neighbour's
    zone in `marks`. It is full after `capacity` pairs."""
    cdef readonly cnp.ndarray marks
    cdef cnp.ndarray zone_array
    cdef const uint8_t* zones
    cdef uint64_t* bits
    cdef int64_t room

    def __cinit__(self, cnp.ndarray zones, int64_t capacity):
        self.zone_array, self.marks, self.room = zones, np.zeros(len(zones), np.uint64), capacity
        self.zones, self.bits = <uint8_t*>data_of(zones, 1), <uint64_t*>integers(self.marks)

    cdef int reserve(self, int workers, double bound) except -1:
        if workers > 1:
            raise ValueError("zones are marked by one thread")
        return 0

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        self.bits[i] |= <uint64_t>1 << self.zones[j]
        self.bits[j] |= <uint64_t>1 << self.zones[i]
        self.room -= 1
        self.full = self.room < 0
