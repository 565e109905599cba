"""Memory that grows. Where the system moves pages instead of copying them, growing never holds the bytes twice."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport realloc

cdef struct Room:
    uint8_t* data
    int64_t capacity


cdef inline bint make_room(Room* room, int64_t size) noexcept nogil:
    """False if there is no memory for so many bytes."""
    if size < room.capacity:
        return True
    cdef void* moved = realloc(room.data, size * 3 // 2 + 256)
    if moved != NULL:
        room.data, room.capacity = <uint8_t*>moved, size * 3 // 2 + 256
    return moved != NULL


@cython.final
cdef class Buffer:
    """Bytes that grow at the end."""
    cdef Room room
    cdef int64_t size

    # Hands the bytes over as int64. Nothing may be added afterwards.
    cdef cnp.ndarray as_array(self)

    cdef inline char* extend(self, int64_t size) except NULL:
        """Returns where the new bytes begin."""
        if self.size + size >= self.room.capacity:
            PyErr_CheckSignals()
            if not make_room(&self.room, self.size + size):
                raise MemoryError("the items do not fit in memory")
        self.size += size
        return self.characters() + self.size - size

    cdef inline int append(self, int64_t value) except -1:
        (<int64_t*>self.extend(8))[0] = value
        return 0

    cdef inline char* characters(self) noexcept:
        return <char*>self.room.data

    cdef inline int64_t* numbers(self) noexcept:
        return <int64_t*>self.room.data
