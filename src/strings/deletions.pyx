"""Finds the strings of a dictionary that are one edit apart, by what is left of them when a code point is deleted.

Two of one length that differ in a single place are equal without it, and a string without the place of an insertion
equals the shorter one (Mor and Fraenkel, Comm. ACM 25, 1982). So each length and place is one small hash join.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp, memset

from ..engine.core cimport Measure, Request
from ..engine.equal_rows cimport copies_in
from ..engine.search cimport Search, stopped_at
from ..engine.threads cimport Scratch, scratch_of
from ..util.hashing cimport scrambled
from .dictionary cimport Dictionary, LengthGroup, dictionary_of, string_in

cnp.import_array()

cdef enum:
    SLOTS = 2  # of the hash table, for each string
    MOST_WORKERS = 16  # each needs room for the largest group


cdef struct Group:
    # The strings of one length, numbered from 1, so that 0 can end a chain.
    const uint32_t* points
    const uint32_t* rows
    int64_t length, count
    uint32_t* keys


cdef struct Chains:
    uint32_t* heads  # the last string in each slot
    uint32_t* links  # for each string, the one before it in its slot
    uint32_t* suspects  # the strings whose chain may hold a partner, each with the start of that chain
    int64_t slots


cdef inline uint32_t weight(int64_t place) noexcept nogil:
    """A key is the weighted sum of the code points, so moving the deletion on by one place changes one term."""
    return scrambled(place + 1) | 1


cdef inline const uint32_t* points_of(Group group, int64_t k) noexcept nogil:
    return group.points + (k - 1) * group.length


cdef inline uint32_t* head_of(Chains chains, uint32_t key) noexcept nogil:
    return chains.heads + (key * chains.slots >> 32)


cdef void fill_keys(Group group, int64_t deleted) noexcept nogil:
    """`deleted` may be the place after the last."""
    cdef int64_t k, place
    cdef uint32_t factor
    memset(group.keys, 0, 4 * (group.count + 1))
    for place in range(group.length):
        factor = 0 if place == deleted else weight(place - (place > deleted))
        for k in range(1, group.count + 1):
            group.keys[k] += points_of(group, k)[place] * factor


cdef void move_deletion(Group group, int64_t place) noexcept nogil:
    """From the place before."""
    cdef uint32_t factor = weight(place - 1)
    cdef int64_t k
    for k in range(1, group.count + 1):
        group.keys[k] += (points_of(group, k)[place - 1] - points_of(group, k)[place]) * factor


cdef inline int64_t suspects_among(Chains chains, Group own, Group queries, bint entering) noexcept nogil:
    """Lists them with no branch, as they come at random. If `entering`, the queries are the own strings, and each
    joins its chain once it has seen the earlier ones."""
    cdef int64_t k, count = 0
    cdef uint32_t* head
    cdef uint32_t key, first
    for k in range(1, queries.count + 1):
        key = queries.keys[k]
        head = head_of(chains, key)
        first = head[0]
        if entering:
            head[0], chains.links[k] = k, first
        chains.suspects[2 * count], chains.suspects[2 * count + 1] = k, first
        count += (own.keys[first] == key) | (chains.links[first] != 0)
    return count


@cython.final
cdef class DeletionJoin(Search):
    """A task is a stretch of the places of one length group. `built` has the arrays of a dictionary."""
    cdef object built
    cdef Dictionary dictionary
    cdef Scratch scratch
    cdef int64_t largest, stretches

    def __cinit__(self, Request request, built):
        self.request, self.built, self.dictionary = request, built, dictionary_of(built)
        self.largest = built[4][:, 2].max()

    def search(self, double cost, int workers, progress):
        following = self.built[1]
        if len(following) and not self.request.sink.absorb_copies(following):
            self.x_copies = self.y_copies = copies_in(following)
        self.prepare(Measure.__new__(Measure), self.request, cost, workers, False)  # every distance is 0 or 1
        self.workers = min(self.workers, <int>MOST_WORKERS)
        self.scratch = Scratch.__new__(Scratch, self.workers, 4 * (5 + SLOTS) * (self.largest + 1))
        self.stretches = 1 + 2 * (self.workers - 1) * self.largest // self.dictionary.count
        self.start(self.dictionary.group_count * self.stretches, progress)

    cdef Group group(self, int64_t g, uint32_t* keys) noexcept nogil:
        cdef LengthGroup group = self.dictionary.groups[g]
        cdef const uint32_t* points = string_in(&self.dictionary, group.first).points
        return Group(points, &self.dictionary.rows[group.first], group.length, group.count, keys)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef uint32_t* room = <uint32_t*>scratch_of(self.scratch, worker)
        cdef int64_t k, place, size = self.largest + 1, g = task // self.stretches, stretch = task % self.stretches
        cdef Group own = self.group(g, room), shorter = self.group(max(g - 1, 0), room + size)
        cdef Chains chains = Chains(&room[5 * size], &room[2 * size], &room[3 * size], SLOTS * own.count)
        cdef int64_t first = own.length * stretch // self.stretches, end = own.length * (stretch + 1) // self.stretches
        if stretch == 0 and self.x_copies != NULL:
            for k in range(own.count):
                self.report_copies(worker, own.rows[k])
        if shorter.length != own.length - 1:
            shorter.count = 0
        if first == end or own.count + shorter.count < 2:
            return
        fill_keys(own, first)
        fill_keys(shorter, shorter.length)
        chains.links[0] = 0
        for place in range(first, end):
            if place > first:
                move_deletion(own, place)
            memset(chains.heads, 0, 4 * chains.slots)
            self.verify(worker, chains, own, own, place, suspects_among(chains, own, own, True))
            self.verify(worker, chains, own, shorter, place, suspects_among(chains, own, shorter, False))
            if stopped_at(self, worker, place) or (own.count + shorter.count > 1024 and self.stopped(worker)):
                return

    cdef void verify(
        self, int worker, Chains chains, Group own, Group queries, int64_t place, int64_t suspects
    ) noexcept nogil:
        cdef bint replacing = queries.length == own.length
        cdef int64_t s, k, other, steps = 0
        cdef const uint32_t* a
        cdef const uint32_t* b
        for s in range(suspects):
            k, other = chains.suspects[2 * s], chains.suspects[2 * s + 1]
            while other:
                a, b = points_of(own, other), points_of(queries, k)
                # Deleting any of a run of equal code points gives the same string, so only the first counts.
                if own.keys[other] == queries.keys[k] and (replacing or place == 0 or a[place - 1] != a[place]):
                    if memcmp(a, b, 4 * place) == 0:
                        if memcmp(a + place + 1, b + place + replacing, 4 * (own.length - place - 1)) == 0:
                            self.report(worker, own.rows[other - 1], queries.rows[k - 1], 1)
                other, steps = chains.links[other], steps + 1
                if stopped_at(self, worker, steps):
                    return
