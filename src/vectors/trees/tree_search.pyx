"""Searches a k-d tree. Totals only rule pairs out: those that are left get their distances from the measure."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, isfinite, isnan
from libc.stdint cimport int64_t, uint64_t

from ...engine.core cimport Measure, Request, row_bound, settled
from ...engine.search cimport PENDING, Pending, enqueue, stopped_at
from ...engine.threads cimport Scratch, scratch_of
from ...simd.vector cimport lowest_bit, popcount
from ...util.arrays cimport ceil_div, doubles, integers, prefetch
from .kd_tree cimport TreeWork, read_point
from .layout cimport COLUMNS, FAN, LEAF, span_of, values_at
from .selection cimport Item, partition, select
from .totals cimport SLACK, find_totals, first_lanes, least_but, limit_at, nearest, total_at, within

cnp.import_array()

cdef enum:
    TASK_NANOSECONDS = 200_000
    TASKS_PER_WORKER = 8  # at least
    FETCHED_AHEAD = 8  # queries
    POLL_NODES = 16

cdef struct Walk:
    # One worker's state. The candidates of its query follow it in memory.
    double point[COLUMNS]
    int64_t row
    double limit  # no point with a greater total can count
    int64_t found, next_review, first_leaf
    int64_t nodes, leaves, listed
    int worker
    bint halted
    Pending pending


cdef inline Item* candidates(Walk* walk) noexcept nogil:
    return <Item*>(walk + 1)


@cython.final
@cython.no_gc
cdef class TreeSearch(TreeWork):
    """One trial or one search."""
    cdef Scratch scratch
    cdef const double* points
    cdef const int64_t* order
    cdef int64_t count, step, wanted, room, first_review
    cdef bint trying, triangle
    cdef double most_leaves

    cdef int reserve(self, int workers, int64_t wanted) except -1:
        cdef Walk* walk
        cdef int worker
        self.wanted, self.room = wanted, 2 * min(wanted, self.layout.count) + PENDING
        self.first_review = min(2 * wanted if wanted <= LEAF else wanted, self.room) or self.room
        self.scratch = Scratch.__new__(Scratch, workers, sizeof(Walk) + (self.room + LEAF) * sizeof(Item))
        for worker in range(workers):
            walk = <Walk*>scratch_of(self.scratch, worker)
            walk.found = walk.nodes = walk.leaves = walk.listed = walk.pending.count = 0
            walk.worker, walk.halted = worker, False
        return 0

    def trial(self, points, Request request not None, int64_t k, double most_leaves):
        """The nodes, leaves and listed pairs that one of these queries takes on average, with `k` for the request's. It
        ends after `most_leaves`, and gives None if no query was done by then."""
        cdef double tried = 0
        self.request, self.points, self.most_leaves, self.trying = request, doubles(points), most_leaves, True
        self.reserve(1, k)
        cdef Walk* walk = <Walk*>scratch_of(self.scratch, 0)
        while tried < len(points) and not walk.halted:
            self.query(walk, <int64_t>tried)
            tried += not walk.halted
        if self.error is not None:
            raise self.error
        return (walk.nodes / tried, walk.leaves / tried, walk.listed / tried) if tried else None

    def search(self, points, order, Measure measure, Request request, double cost, int workers, progress):
        """Walks the tree for the rows that `order` lists, or for all. Without `points`, the queries are the tree's own
        and `order` is too. In a triangle each of them meets the points before it."""
        self.prepare(measure, request, cost, workers, False)
        if request.k:
            request.sink.reserve(1, request.bound)  # each row has one worker, so a top-k needs no locks
        self.points, self.order, self.count = doubles(points), integers(order), len(points if order is None else order)
        self.triangle, self.most_leaves = request.triangle, INFINITY
        self.step = 1 + <int64_t>(self.count / max(cost / TASK_NANOSECONDS, TASKS_PER_WORKER * self.workers))
        self.reserve(self.workers, request.k + request.skips_diagonal if request.k else 0)
        self.start(ceil_div(self.count, self.step), progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Walk* walk = <Walk*>scratch_of(self.scratch, worker)
        cdef int64_t place, end = min((task + 1) * self.step, self.count)
        for place in range(task * self.step, end):
            if self.order != NULL and place + FETCHED_AHEAD < end:
                if self.points != NULL:
                    prefetch(self.points + self.order[place + FETCHED_AHEAD] * self.norm.columns)
                if self.request.bounds != NULL:
                    prefetch(self.request.bounds + self.order[place + FETCHED_AHEAD])
            self.query(walk, place)
            if walk.halted:
                return
        self.flush(worker, &walk.pending)

    cdef void query(self, Walk* walk, int64_t place) noexcept nogil:
        cdef int64_t c, end = place if self.triangle else self.layout.count
        cdef bint finite = True, missing = False
        walk.row = place if self.order == NULL else self.order[place]
        if self.points == NULL:
            read_point(self, place, walk.point)
        for c in range(self.norm.columns):
            if self.points != NULL:
                walk.point[c] = self.points[walk.row * self.norm.columns + c]
            finite, missing = finite & isfinite(walk.point[c]), missing | isnan(walk.point[c])
        cdef double bound = min(INFINITY if self.trying else row_bound(self.request, walk.row), self.request.bound)
        if not finite:
            if not missing and bound == INFINITY and not self.trying:
                self.offer_first_rows(walk)
        elif end:
            walk.limit = limit_at(&self.norm, total_at(&self.norm, bound) * SLACK)
            walk.next_review, walk.first_leaf = self.first_review, walk.leaves
            self.visit(walk, self.layout.height, 0, end)
            if self.wanted:
                self.review(walk)
            self.pass_on(walk)

    cdef void offer_first_rows(self, Walk* walk) noexcept nogil:
        """From a point at infinity every distance is infinite or NaN, so the first rows are the nearest."""
        cdef int64_t j, offered = 0
        cdef double distance
        for j in range(self.measure.m):
            if offered == self.wanted or stopped_at(self, walk.worker, j):
                return
            self.measure.listed(walk.worker, &walk.row, &j, 1, &distance)
            self.request.offer(walk.worker, walk.row, j, distance)
            offered += not isnan(distance)

    cdef void visit(self, Walk* walk, int level, int64_t number, int64_t end) noexcept nogil:
        """Takes the points of a node that come before `end`."""
        cdef double totals[FAN]
        cdef int64_t child, start = number * span_of(level)
        if self.uniform[self.layout.nodes[level] + number]:  # equal points lie in the order of their rows
            end = min(end, start + ceil_div(min(self.request.sink.copies, end), LEAF) * LEAF)
        find_totals(True, &self.norm, walk.point, self.values + values_at(&self.layout, level, number), totals)
        cdef uint64_t left = first_lanes(((end - start - 1) >> lowest_bit(span_of(level - 1))) + 1)
        left &= within(totals, FAN, walk.limit)
        walk.nodes += 1
        if walk.nodes % POLL_NODES == POLL_NODES - 1:
            walk.halted = walk.leaves > self.most_leaves or stopped_at(self, walk.worker, walk.nodes)
        while left and not walk.halted:
            child = nearest(totals, left) if self.wanted else lowest_bit(left)
            if level > 1:
                self.visit(walk, level - 1, number * FAN + child, end)
            else:
                self.take_leaf(walk, number * FAN + child, end)
            left &= within(totals, FAN, walk.limit) & ~(<uint64_t>1 << child)

    cdef inline void take_leaf(self, Walk* walk, int64_t number, int64_t end) noexcept nogil:
        cdef double totals[LEAF]
        cdef Item* found = candidates(walk) + walk.found
        cdef int lane
        find_totals(False, &self.norm, walk.point, self.values + values_at(&self.layout, 0, number), totals)
        if walk.leaves == walk.first_leaf and 0 < self.wanted <= LEAF <= end - number * LEAF:
            self.narrow(walk, least_but(totals, self.wanted - 1))
        cdef uint64_t hits = within(totals, LEAF, walk.limit) & first_lanes(end - number * LEAF)
        walk.leaves += 1
        walk.found += popcount(hits)
        while hits:
            lane = lowest_bit(hits)
            found.key, found.row = totals[lane], self.rows[number * LEAF + lane]
            found, hits = found + 1, hits & (hits - 1)
        if walk.found >= walk.next_review:
            self.review(walk)
            if walk.found + self.wanted >= self.room:  # ties, or no top-k
                self.pass_on(walk)
            walk.next_review = min(max(walk.found + walk.found // 2, self.first_review), self.room)

    cdef inline void narrow(self, Walk* walk, double total) noexcept nogil:
        """Takes in that as many points as are wanted have this total or less."""
        walk.limit = min(walk.limit, limit_at(&self.norm, total * self.norm.stretch))

    cdef void review(self, Walk* walk) noexcept nogil:
        """Lowers the limit to what the candidates allow, and drops those beyond it."""
        cdef Item* found = candidates(walk)
        if 0 < self.wanted <= walk.found:
            select(found, walk.found, self.wanted - 1)
            self.narrow(walk, found[self.wanted - 1].key)
            walk.found = self.wanted + partition(found + self.wanted, walk.found - self.wanted, walk.limit, True)

    cdef void pass_on(self, Walk* walk) noexcept nogil:
        cdef int64_t k, i = walk.row, j
        cdef bint wanted
        walk.listed += walk.found
        for k in range(0 if self.trying else walk.found):
            j = candidates(walk)[k].row
            wanted = i != j or not self.request.skips_diagonal
            if wanted and (self.wanted or not settled(self.request, i, i + 1, j, j + 1)):
                enqueue(self, walk.worker, &walk.pending, i, j, True)
        walk.found = 0

    cdef void accept(self, int worker, const Pending* pairs) noexcept nogil:
        """The rows of a top-k take turns, so that they wait for memory together."""
        cdef int64_t k, turn, turns = max(self.request.k, 1)
        for turn in range(min(turns, pairs.count)):
            for k from turn <= k < pairs.count by turns:
                self.request.offer(worker, pairs.i[k], pairs.j[k], pairs.distances[k])
