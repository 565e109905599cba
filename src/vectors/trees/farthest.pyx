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
    int64_t place


@cython.final
@cython.no_gc
cdef class FarthestPoints(TreeWork):
    """A task makes one pick, so they run in order. The tree must hold every row, and no infinity."""
    cdef double point[COLUMNS]
    cdef int64_t picked[LEAF]  # the latest pick, for each lane
    cdef int64_t* picks
    cdef double* gaps
    cdef int64_t given
    cdef double* distances  # of each point to its nearest pick
    cdef double* limits  # the totals that those stand for
    cdef Far* farthest  # in each leaf and node

    def pick(self, start, int64_t count, Measure measure, progress):
        """The places of `count` picks, which begin with those of `start`, and each one's distance from those before.
        The measure has the rows in the tree's order."""
        cdef int64_t k, nodes = self.layout.nodes[self.layout.height + 1]
        picks, gaps, farthest = np.resize(start, count), np.empty(count), np.empty(nodes * sizeof(Far), np.uint8)
        distances = np.full((2, self.layout.nodes[1] * LEAF), INFINITY)
        distances[:, self.layout.count :] = -INFINITY
        self.picks, self.gaps, self.given, self.measure = integers(picks), doubles(gaps), len(start), measure
        self.distances, self.limits = doubles(distances[0]), doubles(distances[1])
        self.farthest = <Far*>data_of(farthest, 1)
        for k in range(nodes):
            self.farthest[k] = Far(INFINITY, 0)
        measure.reserve(1, False)
        run_tasks(self, count, 1, progress)
        return picks, gaps

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int lane
        if task >= self.given:
            self.picks[task] = self.farthest[self.layout.nodes[self.layout.height]].place
        cdef int64_t place = self.picks[task]
        self.gaps[task], self.distances[place] = self.distances[place], -INFINITY
        self.limits[place] = -INFINITY
        for lane in range(LEAF):
            self.picked[lane] = place
        read_point(self, place, self.point)
        self.visit(self.layout.height, 0, place // LEAF)

    cdef inline double limit(self, double distance) noexcept nogil:
        """No point with a greater total is nearer than this."""
        return limit_at(&self.norm, total_at(&self.norm, distance) * SLACK) if distance > 0 else -INFINITY

    cdef inline Far farther(self, Far a, Far b) noexcept nogil:
        if a.distance == b.distance:
            return a if self.rows[a.place] < self.rows[b.place] else b
        return a if a.distance > b.distance else b

    cdef void visit(self, int level, int64_t number, int64_t own_leaf) noexcept nogil:
        cdef double totals[FAN]
        cdef int64_t child, first = number * FAN, own = own_leaf >> 3 * (level - 1)
        cdef Far* below = self.farthest + self.layout.nodes[level - 1]
        cdef Far best = Far(-INFINITY, 0)
        find_totals(True, &self.norm, self.point, self.values + values_at(&self.layout, level, number), totals)
        for child in range(first, min(first + FAN, self.layout.nodes[level] - self.layout.nodes[level - 1])):
            if child == own or totals[child - first] <= self.limit(below[child].distance):
                if level > 1:
                    self.visit(level - 1, child, own_leaf)
                else:
                    self.take_leaf(child, child == own)
            best = self.farther(best, below[child])
        self.farthest[self.layout.nodes[level] + number] = best

    cdef inline void take_leaf(self, int64_t number, bint changed) noexcept nogil:
        cdef double totals[LEAF]
        cdef int64_t places[LEAF]
        cdef int64_t k, count = 0, first = number * LEAF
        cdef uint64_t hits = 0
        cdef double greatest = -INFINITY
        find_totals(False, &self.norm, self.point, self.values + values_at(&self.layout, 0, number), totals)
        for k from 0 <= k < LEAF by LANES:
            hits |= <uint64_t>true_lanes(at_most(load(totals + k), load(self.limits + first + k))) << k
        if not (hits or changed):
            return
        while hits:
            places[count], hits = first + lowest_bit(hits), hits & (hits - 1)
            count += 1
        if count:
            self.measure.listed(0, self.picked, places, count, totals)
        for k in range(count):
            if totals[k] < self.distances[places[k]]:
                self.distances[places[k]], self.limits[places[k]] = totals[k], self.limit(totals[k])
        for k in range(first, first + LEAF):
            greatest = max(greatest, self.distances[k])
        self.farthest[number] = Far(-INFINITY, first)
        for k in range(first, min(first + LEAF, self.layout.count)):
            if self.distances[k] == greatest:
                self.farthest[number] = self.farther(self.farthest[number], Far(greatest, k))
