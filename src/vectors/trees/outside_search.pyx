"""Searches a k-d tree for the lightest edge that leaves each group of its points. Edges are ordered as the sink
`Outside` has them. Unlike a search for a sink, it skips whole nodes of one group, and a group's rows share a bound."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from ...engine.core cimport Measure
from ...engine.threads cimport run_tasks, threads_for
from ...simd.vector cimport lowest_bit
from ...util.arrays cimport ceil_div, doubles, integers
from .kd_tree cimport TreeWork, read_point
from .layout cimport COLUMNS, FAN, LEAF, values_at
from .totals cimport SLACK, find_totals, first_lanes, limit_at, nearest, total_at, within

import numpy as np

cnp.import_array()

cdef enum:
    MIXED = -1
    TASK_QUERIES = 256
    QUERY_NANOSECONDS = 200

cdef struct Query:
    double point[COLUMNS]
    int64_t row, group, other
    double weight, distance
    double limit  # no point with a greater total can count
    int worker


@cython.final
@cython.no_gc
cdef class OutsideSearch(TreeWork):
    """The tree must hold every row, and no infinity. Its order numbers the rows here, and in the measure."""
    cdef const int64_t* groups  # of each point
    cdef int64_t* node_groups  # of each leaf and node, or MIXED
    cdef const double* core
    cdef double* bounds
    cdef const int64_t* places
    cdef int64_t* others
    cdef double* distances
    cdef int64_t count

    def search(self, places, groups, core, bounds, Measure measure, int workers, progress):
        """For the points at these places, the other row and the distance of the best edge; or -1 and a weight that all
        their edges exceed, which is no less than their group's best. `bounds` are weights that the groups can beat or
        match, and fall as the search goes."""
        self.count = len(places)
        others, distances = np.empty(self.count, np.int64), np.empty(self.count)
        node_groups = np.empty(self.layout.nodes[self.layout.height + 1], np.int64)
        self.places, self.groups, self.node_groups = integers(places), integers(groups), integers(node_groups)
        self.core, self.bounds, self.measure = doubles(core), doubles(bounds), measure
        self.others, self.distances = integers(others), doubles(distances)
        self.label_nodes()
        workers = threads_for(self.count * QUERY_NANOSECONDS, workers)
        measure.reserve(workers, False)
        run_tasks(self, ceil_div(self.count, TASK_QUERIES), workers, progress)
        return others, distances

    cdef void label_nodes(self) noexcept:
        cdef const int64_t* below = self.groups
        cdef int64_t* labels
        cdef int64_t number, k, width = LEAF, count = self.layout.count
        cdef int level
        cdef bint mixed
        for level in range(self.layout.height + 1):
            labels = self.node_groups + self.layout.nodes[level]
            for number in range(ceil_div(count, width)):
                mixed = False
                for k in range(number * width, min((number + 1) * width, count)):
                    mixed |= below[k] != below[number * width]
                labels[number] = MIXED if mixed else below[number * width]
            below, count, width = labels, ceil_div(count, width), FAN

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Query query
        cdef int64_t k, place
        for k in range(task * TASK_QUERIES, min((task + 1) * TASK_QUERIES, self.count)):
            place = self.places[k]
            read_point(self, place, query.point)
            query.row, query.group, query.other, query.worker = place, self.groups[place], -1, worker
            self.tighten(&query, self.bounds[query.group])
            query.distance = INFINITY
            self.visit(&query, self.layout.height, 0)
            self.others[k], self.distances[k] = query.other, query.weight if query.other < 0 else query.distance
            # Threads may overwrite one another here, but each writes the weight of a true edge.
            if query.weight < self.bounds[query.group]:
                self.bounds[query.group] = query.weight

    cdef inline void tighten(self, Query* query, double weight) noexcept nogil:
        query.weight, query.limit = weight, limit_at(&self.norm, total_at(&self.norm, weight) * SLACK)

    cdef void visit(self, Query* query, int level, int64_t number) noexcept nogil:
        cdef double totals[FAN]
        cdef const int64_t* labels = self.node_groups + self.layout.nodes[level - 1] + number * FAN
        cdef int64_t child, children = self.layout.nodes[level] - self.layout.nodes[level - 1] - number * FAN
        find_totals(True, &self.norm, query.point, self.values + values_at(&self.layout, level, number), totals)
        cdef uint64_t left = first_lanes(children) & within(totals, FAN, query.limit)
        while left:
            child = nearest(totals, left)
            left &= ~(<uint64_t>1 << child)
            if labels[child] == query.group:
                continue
            if level > 1:
                self.visit(query, level - 1, number * FAN + child)
            else:
                self.take_leaf(query, number * FAN + child)
            left &= within(totals, FAN, query.limit)

    cdef inline void take_leaf(self, Query* query, int64_t number) noexcept nogil:
        cdef double totals[LEAF]
        cdef double distance, weight
        cdef int64_t j, lane
        find_totals(False, &self.norm, query.point, self.values + values_at(&self.layout, 0, number), totals)
        cdef uint64_t hits = within(totals, LEAF, query.limit) & first_lanes(self.layout.count - number * LEAF)
        while hits:
            lane, hits = lowest_bit(hits), hits & (hits - 1)
            if self.groups[number * LEAF + lane] == query.group or totals[lane] > query.limit:
                continue
            j = number * LEAF + lane
            if self.core[j] > query.weight:
                continue
            self.measure.listed(query.worker, &query.row, &j, 1, &distance)
            weight = max(distance, self.core[query.row], self.core[j])
            if weight < query.weight or weight == query.weight < INFINITY and (
                distance < query.distance or (distance == query.distance and self.rows[j] < self.rows[query.other])
            ):
                query.distance, query.other = distance, j
                self.tighten(query, weight)
