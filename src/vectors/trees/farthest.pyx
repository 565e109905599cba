"""Picks far points with a k-d tree. A pick visits only the boxes that it may be nearer to than their points' own
nearest picks are, and each box knows its farthest point."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from ...engine.core cimport Measure
from ...engine.threads cimport run_tasks
from ...simd.vector cimport *
from ...util.arrays cimport data_of, doubles, integers
from .kd_tree cimport TreeWork, read_point
from .layout cimport COLUMNS, FAN, LEAF, values_at
from .totals cimport SLACK, find_totals, limit_at, total_at

import numpy as np

cnp.import_array()

cdef struct Far:
    double distance  # to the nearest pick; -inf for a pick
    double limit  # no point with a greater total is nearer than that
    int64_t place


@cython.final
@cython.no_gc
cdef class FarthestPoints(TreeWork):
    """A task makes one pick, so they run in order. The tree must hold every row, and no infinity.

    Totals decide what they can. The measure decides near ties, and gives the distance of each leaf's farthest point.
    """
    cdef double point[COLUMNS]
    cdef int64_t latest
    cdef int64_t* picks
    cdef double* gaps
    cdef int64_t given
    cdef double* owners  # the place of each point's nearest pick, or -1
    cdef double* totals  # with that pick; -inf for a pick
    cdef Far* farthest  # in each leaf and node

    def pick(self, start, int64_t count, Measure measure, progress):
        """The places of `count` picks, which begin with those of `start`, and each one's distance from those before.
        The measure has the rows in the tree's order."""
        cdef int64_t k, nodes = self.layout.nodes[self.layout.height + 1]
        picks, gaps, farthest = np.resize(start, count), np.empty(count), np.empty(nodes * sizeof(Far), np.uint8)
        owners, totals = np.full(self.layout.nodes[1] * LEAF, -1.0), np.full(self.layout.nodes[1] * LEAF, INFINITY)
        totals[self.layout.count :] = -INFINITY
        self.picks, self.gaps, self.given, self.measure = integers(picks), doubles(gaps), len(start), measure
        self.owners, self.totals = doubles(owners), doubles(totals)
        self.farthest = <Far*>data_of(farthest, 1)
        for k in range(nodes):
            self.farthest[k] = Far(INFINITY, INFINITY, 0)
        measure.reserve(1, False)
        run_tasks(self, count, 1, progress)
        return picks, gaps

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if task >= self.given:
            self.picks[task] = self.farthest[self.layout.nodes[self.layout.height]].place
        self.latest = self.picks[task]
        self.gaps[task] = self.distance(<int64_t>self.owners[self.latest], self.latest)
        self.totals[self.latest] = -INFINITY
        read_point(self, self.latest, self.point)
        self.visit(self.layout.height, 0, self.latest // LEAF)

    cdef inline double distance(self, int64_t pick, int64_t place) noexcept nogil:
        cdef double distance = INFINITY
        if pick >= 0:
            self.measure.listed(0, &pick, &place, 1, &distance)
        return distance

    cdef inline vec reach(self, vec totals) noexcept nogil:
        """A point with a greater total than this is farther."""
        totals *= splat(self.norm.stretch)
        return where(less(totals, splat(self.norm.ceiling)), totals + splat(self.norm.floor), splat(INFINITY))

    cdef inline Far farther(self, Far a, Far b) noexcept nogil:
        if a.distance == b.distance:
            return a if self.rows[a.place] < self.rows[b.place] else b
        return a if a.distance > b.distance else b

    cdef void visit(self, int level, int64_t number, int64_t own_leaf) noexcept nogil:
        cdef double totals[FAN]
        cdef int64_t child, first = number * FAN, own = own_leaf >> 3 * (level - 1)
        cdef Far* below = self.farthest + self.layout.nodes[level - 1]
        cdef Far best = Far(-INFINITY, -INFINITY, 0)
        find_totals(True, &self.norm, self.point, self.values + values_at(&self.layout, level, number), totals)
        for child in range(first, min(first + FAN, self.layout.nodes[level] - self.layout.nodes[level - 1])):
            if child == own or totals[child - first] <= below[child].limit:
                if level > 1:
                    self.visit(level - 1, child, own_leaf)
                else:
                    self.take_leaf(child, child == own)
            best = self.farther(best, below[child])
        self.farthest[self.layout.nodes[level] + number] = best

    cdef inline void take_leaf(self, int64_t number, bint own) noexcept nogil:
        cdef double fresh[LEAF]
        cdef int64_t k, first = number * LEAF
        cdef uint64_t taken = 0, doubts = 0
        cdef double* totals = self.totals + first
        cdef double* owners = self.owners + first
        cdef vec old, new
        cdef condition nearer
        find_totals(False, &self.norm, self.point, self.values + values_at(&self.layout, 0, number), fresh)
        for k from 0 <= k < LEAF by LANES:
            old, new = load(totals + k), load(fresh + k)
            nearer = less(self.reach(new), old)
            taken |= <uint64_t>true_lanes(nearer) << k
            doubts |= <uint64_t>true_lanes(at_most(new, self.reach(old))) << k
            store(totals + k, where(nearer, new, old))
            store(owners + k, where(nearer, splat(self.latest), load(owners + k)))
        doubts &= ~taken
        while doubts:
            k, doubts = lowest_bit(doubts), doubts & (doubts - 1)
            if self.distance(self.latest, first + k) < self.distance(<int64_t>owners[k], first + k):
                totals[k], owners[k] = fresh[k], self.latest
                taken |= <uint64_t>1 << k
        if own or self.farthest[number].distance == INFINITY or taken >> (self.farthest[number].place - first) & 1:
            self.farthest[number] = self.farthest_of(first)

    cdef inline Far farthest_of(self, int64_t first) noexcept nogil:
        """In the leaf that begins at this place."""
        cdef const double* totals = self.totals + first
        cdef vec greatest = splat(0)
        cdef double top = 0
        cdef uint64_t rivals = 0
        cdef int64_t k
        cdef Far far = Far(-INFINITY, -INFINITY, first)
        for k from 0 <= k < LEAF by LANES:
            greatest = vmax(load(totals + k), greatest)
        for k in range(LANES):
            top = max(top, lane_of(greatest, k))
        for k from 0 <= k < LEAF by LANES:
            rivals |= <uint64_t>true_lanes(at_most(splat(top), self.reach(load(totals + k)))) << k
        while rivals:
            k, rivals = first + lowest_bit(rivals), rivals & (rivals - 1)
            far = self.farther(far, Far(self.distance(<int64_t>self.owners[k], k), -INFINITY, k))
        if far.distance > 0:
            far.limit = limit_at(&self.norm, total_at(&self.norm, far.distance) * SLACK)
        return far
