"""Merges clusters in rounds, so that what holds their distances can serve many of them in one pass.

In most methods a merged cluster is no nearer to a third than the nearer of its parts was. Then all pairs that are each
other's nearest can merge at once (Bruynooghe, 1977). The centroid and median methods merge only the closest pair.
A cluster whose few nearest have all merged is stale. It keeps a lower bound, and looks again only when that is among
the lowest (Müllner, 2011). Otherwise one cluster that is nearest to all would make the work cubic.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..engine.threads cimport Scratch, Work, run_tasks, threads_for
from ..util.arrays cimport doubles, integers, new_aligned_array

import numpy as np

cnp.import_array()

cdef enum:
    LEAST_QUERIES = 3
    QUERIES_PER_MERGE = 3

cdef double FIRST_SHARE = 0.25  # of the time, for the round in which every row finds its nearest
cdef dict METHODS = {
    "complete": COMPLETE, "average": AVERAGE, "weighted": WEIGHTED, "ward": WARD, "centroid": CENTROID, "median": MEDIAN
}

ROUNDING = 1e-12  # distances that differ by a smaller share may be equal but for rounding
cdef double rounding = ROUNDING


cdef class Agglomeration(Work):
    cdef int set_up(self, int64_t count, str method, int workers) except -1:
        cdef int64_t slot
        self.count, self.slots, self.method, self.workers, self.arrays = count, count, METHODS[method], workers, []
        self.nearest, self.states = <Nearest*>self.allocate(count * sizeof(Nearest)), <uint8_t*>self.allocate(count)
        self.sizes, self.heights = <double*>self.allocate(8 * count), <double*>self.allocate(8 * count)
        self.rows, self.queries = <int64_t*>self.allocate(8 * count), <int64_t*>self.allocate(8 * count)
        self.merges = <Merge*>self.allocate(count // 2 * sizeof(Merge))
        for slot in range(count):
            self.sizes[slot], self.heights[slot], self.states[slot] = 1, -INFINITY, STAYING
            self.rows[slot] = self.queries[slot] = slot
        self.query_count = count
        return 0

    cdef void* allocate(self, int64_t size) except NULL:
        self.arrays.append(new_aligned_array(size, cnp.NPY_UINT8))
        return cnp.PyArray_DATA(self.arrays[len(self.arrays) - 1])

    cdef int update(self) except -1:
        raise NotImplementedError

    cdef int close_gaps(self, const int64_t* kept, int64_t count) except -1:
        raise NotImplementedError

    cdef int answer(self, const int64_t* queries, int64_t count, int64_t tasks, double cost) except -1:
        cdef int worker, workers = min(threads_for(cost, self.workers), tasks)
        cdef int64_t k, at
        cdef Nearest* nearest
        cdef Nearest part
        self.found = Scratch.__new__(Scratch, workers, count * sizeof(Nearest))
        for worker in range(workers):
            for k in range(count):
                found_by(self, worker)[k].room = LISTED if self.announces else 2  # the second shows ties
                shorten(found_by(self, worker) + k, queries[k], 0, INFINITY)
        run_tasks(self, tasks, workers, None if self.report is None else self._progress)
        for k in range(count):
            nearest = self.nearest + queries[k]
            nearest[0] = found_by(self, 0)[k]
            for worker in range(1, workers):
                part = found_by(self, worker)[k]
                for at in range(part.count):
                    consider(nearest, queries[k], part.slots[at], part.distances[at])
                nearest.floor = min(nearest.floor, part.floor)
            if nearest.distances[0] == INFINITY:
                raise ValueError("the distances between clusters overflow: scale the input down")
        return 0

    def _progress(self, done):
        self.report(self.share)

    def all_merges(self, progress):
        """For each merge a row of either cluster, and its height. No merge comes before those of its parts."""
        cdef int64_t k, wanted = LEAST_QUERIES
        cdef Merge merge
        cdef bint reducible = self.method not in (CENTROID, MEDIAN)
        first, second = np.empty((2, self.count - 1), np.int64)
        heights, spare = np.empty(self.count - 1), np.empty(self.count)
        self.report = progress
        while True:
            self.update()
            for k in range(self.query_count):
                self.states[self.queries[k]] = STAYING
            if self.slots - (self.count - self.merged) > self.most_gone * self.slots:
                compact(self)
            self.merge_count = 0
            if reducible:
                choose_mutual_pairs(self)
            else:
                choose_closest_pair(self)
            for k in range(self.merge_count):
                merge = self.merges[k]
                if reducible:  # rounding must not put a cluster below its parts
                    merge.distance = max(merge.distance, self.heights[merge.kept], self.heights[merge.gone])
                integers(first)[self.merged] = self.rows[merge.kept]
                integers(second)[self.merged] = self.rows[merge.gone]
                doubles(heights)[self.merged] = self.heights[merge.kept] = merge.distance
                self.sizes[merge.kept] += merge.gone_size
                self.queries[k] = merge.kept
                self.merged += 1
            if self.merged == self.count - 1:
                return first, second, heights
            wanted = max(QUERIES_PER_MERGE * self.merge_count, wanted // 2) if self.merge_count else 2 * wanted
            wanted = min(max(wanted, LEAST_QUERIES), self.count)
            choose_queries(self, wanted, reducible, spare)
            self.share = 1 - (1 - FIRST_SHARE) * (1 - <double>self.merged / self.count) ** 2


cdef inline bint close(Agglomeration work, double distance, double greater) noexcept:
    return greater - distance <= rounding * fabs(distance) + work.resolution * sqrt(fabs(distance))


cdef inline bint before(const Nearest* nearest, int64_t at, int64_t own, int64_t slot, double distance) noexcept nogil:
    """Ties go by the exclusive or of the slots, which pairs off equal rows in one round."""
    if distance == nearest.distances[at]:
        return slot ^ own < nearest.slots[at] ^ own
    return distance < nearest.distances[at]


cdef void insert(Nearest* nearest, int64_t own, int64_t slot, double distance) noexcept nogil:
    cdef int64_t at = min(nearest.count, nearest.room - 1)
    if nearest.count < nearest.room:
        nearest.count += 1
    elif before(nearest, at, own, slot, distance):
        nearest.floor = nearest.distances[at]
    else:
        nearest.floor = distance
        return
    while at > 0 and before(nearest, at - 1, own, slot, distance):
        nearest.distances[at], nearest.slots[at] = nearest.distances[at - 1], nearest.slots[at - 1]
        at -= 1
    nearest.distances[at], nearest.slots[at] = distance, <int32_t>slot


cdef inline void shorten(Nearest* nearest, int64_t own, int64_t count, double floor) noexcept:
    cdef int64_t at
    nearest.count, nearest.floor = count, floor
    for at in range(count, nearest.room):
        nearest.distances[at], nearest.slots[at] = floor, <int32_t>own


cdef inline void forget_merged(Agglomeration work, int64_t i) noexcept:
    cdef Nearest* nearest = work.nearest + i
    cdef int64_t at, count = 0
    cdef uint8_t changed = 0
    if not work.announces:  # a merged cluster may be nearer than the second on the list
        if work.states[nearest.slots[0]] != STAYING:
            shorten(nearest, i, 0, nearest.distances[0])
        return
    for at in range(LISTED):
        changed |= work.states[nearest.slots[at]]
    if changed:
        for at in range(nearest.count):
            nearest.distances[count], nearest.slots[count] = nearest.distances[at], nearest.slots[at]
            count += work.states[nearest.slots[at]] == STAYING
        shorten(nearest, i, count, nearest.floor)


cdef void add_merge(Agglomeration work, int64_t i) noexcept:
    """Of a cluster and its nearest."""
    cdef int64_t j = work.nearest[i].slots[0], kept = min(i, j), gone = max(i, j)
    cdef double distance = work.nearest[i].distances[0]
    cdef double other = work.nearest[j].distances[work.nearest[j].slots[0] == i]
    work.tied |= close(work, distance, min(work.nearest[i].distances[1], other))
    work.merges[work.merge_count] = Merge(kept, gone, work.sizes[kept], work.sizes[gone], distance)
    work.merge_count += 1
    work.states[kept], work.states[gone] = GROWING, GONE


cdef void choose_mutual_pairs(Agglomeration work) noexcept:
    cdef int64_t i, j
    for i in range(work.slots):
        j = work.nearest[i].slots[0]
        if (work.nearest[j].distances[0] >= work.nearest[i].distances[0]) & (j != i) & (work.states[i] == STAYING):
            if work.states[j] == STAYING and work.nearest[j].count:
                add_merge(work, i)


cdef void choose_closest_pair(Agglomeration work) noexcept:
    """None, if a stale cluster may be in a closer one. Of any two clusters, one has a bound within their distance."""
    cdef int64_t i, best = 0
    cdef double distance, least = INFINITY, second = INFINITY, third = INFINITY
    for i in range(work.slots):
        distance = work.nearest[i].distances[0]
        if distance <= third and work.states[i] != GONE:
            if distance < least or (distance == least and not work.nearest[best].count):
                best = i
            least, second, third = min(least, distance), min(second, max(least, distance)), max(second, distance)
    if work.nearest[best].count:
        work.tied |= close(work, least, third if work.nearest[work.nearest[best].slots[0]].slots[0] == best else second)
        add_merge(work, best)


cdef int choose_queries(Agglomeration work, int64_t wanted, bint reducible, cnp.ndarray spare) except -1:
    """Takes the clusters that merge off the lists, and adds the stale ones of lowest bound to the queries."""
    cdef int64_t* stale = work.queries + work.merge_count
    cdef double* bounds = doubles(spare)
    cdef int64_t i, k, count = 0, ties = wanted
    cdef double bound, limit = INFINITY, least_exact = INFINITY
    for i in range(work.slots):
        if work.states[i] == STAYING:
            forget_merged(work, i)
            bound = work.nearest[i].distances[0]
            stale[count], bounds[count] = i, bound
            count += work.nearest[i].count == 0
            if bound < least_exact and work.nearest[i].count:
                least_exact = bound
    if count > wanted:
        spare[:count].partition(wanted - 1)
        limit = bounds[wanted - 1]
        for k in range(wanted):
            ties -= bounds[k] < limit
    if not reducible and least_exact < limit:
        limit = least_exact
    work.query_count = work.merge_count
    for k in range(count):
        bound = work.nearest[stale[k]].floor
        if bound < limit or (bound == limit and ties > 0):
            ties -= bound == limit
            work.queries[work.query_count] = stale[k]
            work.query_count += 1
    return 0


cdef int compact(Agglomeration work) except -1:
    cdef int64_t i, at, count = 0
    cdef int64_t* kept = work.queries
    moved = np.zeros(work.slots, np.int64)
    cdef int64_t* places = integers(moved)
    for i in range(work.slots):
        if work.states[i] != GONE:
            kept[count], places[i] = i, count
            count += 1
    for i in range(count):
        work.nearest[i], work.states[i] = work.nearest[kept[i]], work.states[kept[i]]
        work.sizes[i], work.rows[i], work.heights[i] = work.sizes[kept[i]], work.rows[kept[i]], work.heights[kept[i]]
        for at in range(work.nearest[i].room):
            work.nearest[i].slots[at] = <int32_t>places[work.nearest[i].slots[at]]
    work.close_gaps(kept, count)
    work.slots = count
    return 0
