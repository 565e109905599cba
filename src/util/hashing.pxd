"""Hashes of 64-bit words. What an index stores depends on them."""

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t fibonacci_hash(uint64_t word) noexcept nogil:
    """One multiplication, whose high bits depend on all of the word."""
    return word * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t mixed(uint64_t word) noexcept nogil:
    """For words whose patterns one multiplication would keep. Chain it as mixed(key ^ word)."""
    word = fibonacci_hash(word)
    return fibonacci_hash(word ^ word >> 32)


cdef inline uint64_t scrambled(uint64_t word) noexcept nogil:
    """For a hash that stands in for its key: each bit of the word changes each bit of this half the time."""
    word = fibonacci_hash(word ^ word >> 32)
    word = (word ^ word >> 29) * 0xBF58476D1CE4E5B9ULL
    return word ^ word >> 32


cdef inline uint64_t bucket_of(uint64_t key, uint64_t buckets) noexcept nogil:
    """By the key's high bits, among at most 2**32 buckets."""
    return (key >> 32) * buckets >> 32


cdef inline int64_t sampled_row(uint64_t draw, int64_t rows) noexcept nogil:
    """A row at random, and the same on every run."""
    cdef uint64_t key = mixed(draw + 1)
    return (key ^ key >> 32) % <uint64_t>rows
