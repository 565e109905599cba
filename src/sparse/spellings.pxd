"""What becomes of the characters beyond ASCII. Python says so once for each, and all threads read the answer.

Normalisation reaches across characters only within a cluster: one character, and those after it that join it, such as
accents. So a text can be folded cluster by cluster.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from ..engine.threads cimport Work
from ..util.atomics cimport atomic_load
from ..util.hashing cimport fibonacci_hash

cpdef enum Role:
    # Of a byte of folded text. A token is a run of LETTER, or one that stands ALONE and its REST.
    GAP, LETTER, ALONE, REST

cdef enum:
    CHAIN_BITS = 15
    SPARE_BYTES = 16  # so many can be read from a spelling's bytes or roles, whatever its size

cdef struct Spelling:
    # In memory it is followed by `size` folded bytes, as many roles, and the cluster.
    const Spelling* next
    uint64_t key
    int64_t cluster_size, size
    bint joins


@cython.final
cdef class Spellings:
    cdef object spell
    cdef list owners
    cdef readonly int64_t size  # in bytes
    cdef int64_t chains[1 << CHAIN_BITS]

    # NULL if it fails, and then the work has the error.
    cdef const Spelling* learn(self, Work work, const uint8_t* cluster, int64_t size) noexcept with gil


cdef inline uint64_t key_of(const uint8_t* cluster, int64_t size) noexcept nogil:
    """Up to eight bytes are their own key."""
    cdef uint64_t key = 0
    cdef int64_t k
    for k in range(size):
        key = (key << 8 | key >> 56) ^ cluster[k]
    return key


cdef inline int64_t chain_of(uint64_t key) noexcept nogil:
    return fibonacci_hash(key) >> 64 - CHAIN_BITS


cdef inline const uint8_t* bytes_of(const Spelling* spelling) noexcept nogil:
    return <const uint8_t*>(spelling + 1)


cdef inline const Spelling* spelling_of(
    Spellings known, Work work, const uint8_t* cluster, int64_t size
) noexcept nogil:
    cdef uint64_t key = key_of(cluster, size)
    cdef const Spelling* found = <const Spelling*>atomic_load(&known.chains[chain_of(key)])
    while found != NULL:
        if found.key == key and found.cluster_size == size:
            if size <= 8 or memcmp(bytes_of(found) + 2 * found.size, cluster, size) == 0:
                return found
        found = found.next
    return known.learn(work, cluster, size)
