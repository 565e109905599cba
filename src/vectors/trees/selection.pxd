"""Quickselect without branches to mispredict. No key may be NaN, or it would not end."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t
from libc.string cimport memset

from ...simd.vector cimport *
from ...util.hashing cimport bucket_of, fibonacci_hash

cdef enum:
    RANKED = 4 * LANES  # this many are sorted in registers
    MOST_VECTORS = 16

cdef struct Item:
    double key
    int64_t row


cdef inline void count_below(const double* keys, int64_t count, int vectors, double* out) noexcept nogil:
    """For each lane of some vectors of keys, how many of the first `count` keys are less."""
    cdef vec below[MOST_VECTORS]
    cdef int64_t k, v
    for v in range(vectors):
        below[v] = splat(0)
    for k in range(count):
        for v in range(vectors):
            below[v] = add_where(less(splat(keys[k]), load(keys + v * LANES)), below[v], splat(1))
    for v in range(vectors):
        store(out + v * LANES, below[v])


cdef inline void rank(Item* items, int64_t count) noexcept nogil:
    """Sorts up to RANKED items."""
    cdef Item copy[RANKED]
    cdef double keys[RANKED]
    cdef double places[RANKED]
    cdef uint8_t equals[RANKED]
    cdef int64_t k, place
    for k from 0 <= k < RANKED by LANES:
        store(keys + k, splat(0))
    memset(equals, 0, sizeof(equals))
    for k in range(count):
        copy[k], keys[k] = items[k], items[k].key
    count_below(keys, count, RANKED // LANES, places)
    for k in range(count):
        place = <int64_t>places[k]
        items[place + equals[place]] = copy[k]
        equals[place] += 1


cdef inline int64_t partition(Item* items, int64_t count, double pivot, bint inclusive) noexcept nogil:
    """Moves the keys below the pivot to the front, and counts them."""
    cdef int64_t k, front = 0
    cdef Item item
    for k in range(count):
        item = items[k]
        items[k] = items[front]
        items[front] = item
        front += item.key <= pivot if inclusive else item.key < pivot
    return front


cdef inline void select(Item* items, int64_t count, int64_t place) noexcept nogil:
    """Puts at `place` the item that sorting would, with no greater key before it and no lesser one after."""
    cdef Item sample[RANKED]
    cdef int64_t k, front, size
    while count > RANKED:
        size = RANKED if count > 512 else 5
        for k in range(size):
            sample[k] = items[bucket_of(fibonacci_hash(k + count), min(count, UINT32_MAX))]
        rank(sample, size)
        k = place * size // count
        front = partition(items, count, sample[k].key, False)
        if front == 0:
            front = partition(items, count, sample[k].key, True)
            if place < front:
                return
        if place < front:
            count = front
        else:
            items, count, place = items + front, count - front, place - front
    rank(items, count)
