"""The compiler's atomic operations, on 64-bit integers and on bytes."""

from libc.stdint cimport int64_t, uint8_t


cdef extern from * nogil:
    const int __ATOMIC_RELAXED, __ATOMIC_ACQUIRE, __ATOMIC_RELEASE, __ATOMIC_ACQ_REL
    int64_t __atomic_load_n(const int64_t* place, int order)
    void __atomic_store_n(int64_t* place, int64_t value, int order)
    int64_t __atomic_exchange_n(int64_t* place, int64_t value, int order)
    uint8_t exchange_byte "__atomic_exchange_n"(uint8_t* place, uint8_t value, int order)
    int64_t __atomic_fetch_add(int64_t* place, int64_t value, int order)
    bint __sync_bool_compare_and_swap(int64_t* place, int64_t expected, int64_t value)


cdef inline int64_t atomic_load(const int64_t* place) noexcept nogil:
    return __atomic_load_n(place, __ATOMIC_ACQUIRE)


cdef inline void atomic_store(int64_t* place, int64_t value) noexcept nogil:
    __atomic_store_n(place, value, __ATOMIC_RELEASE)


cdef inline int64_t atomic_swap(int64_t* place, int64_t value) noexcept nogil:
    return __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL)


cdef inline uint8_t atomic_swap_byte(uint8_t* place, uint8_t value) noexcept nogil:
    """It orders no other memory."""
    return exchange_byte(place, value, __ATOMIC_RELAXED)


cdef inline int64_t atomic_add(int64_t* place, int64_t value) noexcept nogil:
    """Returns the value before the addition."""
    return __atomic_fetch_add(place, value, __ATOMIC_ACQ_REL)


cdef inline bint atomic_replace(int64_t* place, int64_t expected, int64_t value) noexcept nogil:
    return __sync_bool_compare_and_swap(place, expected, value)
