"""Deals items out to partitions by their 64-bit keys, in their order, and collects them again."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..util.arrays cimport integers
from ..util.hashing cimport bucket_of, mixed

import numpy as np

cnp.import_array()


def cuts_of(cnp.ndarray keys, int64_t partitions):
    """Where each partition starts, and the last ends."""
    cuts = np.zeros(partitions + 1, np.int64)
    cdef const uint64_t* key = <uint64_t*>integers(keys)
    cdef int64_t* sizes = integers(cuts) + 1
    cdef int64_t k, count = len(keys)
    with nogil:
        for k in range(count):
            sizes[bucket_of(mixed(key[k]), partitions)] += 1
    return cuts.cumsum()


def dealt(items, keys, cuts):
    """The items, one for each key, partition by partition."""
    return moved(items, keys, cuts, False)


def collected(items, keys, cuts):
    """Undoes `dealt`."""
    return moved(items, keys, cuts, True)


cdef inline void move(
    const uint8_t* items, uint8_t* out, size_t size, const uint64_t* keys, int64_t count, int64_t* places,
    int64_t partitions, bint back,
) noexcept nogil:
    cdef int64_t k, at, partition
    for k in range(count):
        partition = bucket_of(mixed(keys[k]), partitions)
        at = places[partition]
        places[partition] = at + 1
        memcpy(out + (k if back else at) * size, items + (at if back else k) * size, size)


cdef cnp.ndarray moved(cnp.ndarray items, cnp.ndarray keys, cnp.ndarray cuts, bint back):
    cdef int64_t count = len(keys), partitions = len(cuts) - 1
    if len(items) != count or not cnp.PyArray_IS_C_CONTIGUOUS(items):
        raise ValueError("a shuffle needs one contiguous item for each key")
    cdef cnp.ndarray result = np.empty_like(items), place_array = cuts.copy()
    cdef const uint8_t* source = <uint8_t*>cnp.PyArray_DATA(items)
    cdef uint8_t* out = <uint8_t*>cnp.PyArray_DATA(result)
    cdef const uint64_t* key = <uint64_t*>integers(keys)
    cdef int64_t* places = integers(place_array)
    cdef size_t size = items[:1].nbytes
    with nogil:  # a constant size makes each copy one instruction
        if size == 1:
            move(source, out, 1, key, count, places, partitions, back)
        elif size == 4:
            move(source, out, 4, key, count, places, partitions, back)
        elif size == 8:
            move(source, out, 8, key, count, places, partitions, back)
        else:
            move(source, out, size, key, count, places, partitions, back)
    return result
