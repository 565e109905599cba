# Walks the tree.

cdef struct Walk:
    # One worker's state. The candidates of its query follow it in memory.
    const double* point
    int64_t row
    double limit       # no point with a greater total can count
    int64_t found, next_review, first_leaf
    int64_t pending
    int64_t nodes, leaves, listed, next_poll
    int worker
    bint halted
    int64_t i[PENDING]
    int64_t j[PENDING]


cdef inline Item* candidates(Walk* walk) noexcept nogil:
    return <Item*>(walk + 1)


@cython.final
cdef class Search(Work):
    """Walks the tree for each row of `points` that `order` lists.

    In a `triangle` the order is the tree's own, and each query meets the points before it. Of equal points the
    request needs at most `copies`, those of the first rows.
    """
    cdef Tree tree
    cdef Norm norm
    cdef Request request
    cdef Measure measure  # None while estimating
    cdef Scratch scratch
    cdef object kept
    cdef const double* points
    cdef const int64_t* order
    cdef int64_t count, step, copies, wanted, room, first_review
    cdef bint within_x, triangle
    cdef double allowance

    def __cinit__(
        self, Tree tree, cnp.ndarray points, Request request, bint within_x, bint triangle, int64_t copies
    ):
        self.tree, self.norm, self.request, self.kept, self.points = tree, tree.norm, request, points, doubles(points)
        self.count, self.within_x, self.triangle, self.copies = len(points), within_x, triangle, copies
        if within_x:
            self.order, self.count = tree.rows, tree.count
        self.wanted = request.k + within_x if request.k else 0
        self.room = 2 * min(self.wanted, tree.count) + PENDING
        self.first_review = min(2 * self.wanted if self.wanted <= LEAF else self.wanted, self.room) or self.room

    cdef int reserve(self, int workers) except -1:
        cdef int worker
        self.scratch = Scratch.__new__(Scratch, workers, sizeof(Walk) + (self.room + LEAF) * sizeof(Item))
        for worker in range(workers):
            memset(self.walk_of(worker), 0, <char*>self.walk_of(worker).i - <char*>self.walk_of(worker))
            self.walk_of(worker).worker = worker
        return 0

    cdef inline Walk* walk_of(self, int worker) noexcept nogil:
        return <Walk*>scratch_of(self.scratch, worker)

    def estimate(self, double allowance):
        """Nanoseconds for all queries, from a trial of some. Infinite if one takes more than the allowance."""
        cdef int64_t tried = 0, size = min(1 + self.count // 32, 64, self.count)
        self.reserve(1)
        cdef Walk* walk = self.walk_of(0)
        self.allowance = allowance
        while tried < size and not walk.halted:
            self.query(walk, scattered(tried, self.count))
            tried += not walk.halted
        if self.error is not None:
            raise self.error
        if walk.halted and not tried:
            return INFINITY
        return (self.walking_cost(walk) + 25.0 * walk.listed + 50.0 * tried) * self.count / max(tried, 1)

    cdef inline double walking_cost(self, const Walk* walk) noexcept nogil:
        return walk.nodes * (20 + 1.0 * self.norm.columns) + walk.leaves * (8 + 16.0 * self.norm.columns / LANES)

    def offer(self, Measure measure, double cost, int workers, progress):
        """Gives the sink its pairs. `cost` is the estimate."""
        cdef cnp.ndarray order
        if self.order == NULL and self.count > SUBTREE and self.tree.count > SUBTREE:
            order = spatial_order(self.norm, self.kept, 4 * LEAF, workers)  # so that the leaves stay in cache
            self.order, self.count, self.kept = <int64_t*>cnp.PyArray_DATA(order), len(order), (self.kept, order)
        workers = threads_for(cost, workers)
        self.measure, self.step = measure, 1 + <int64_t>min(self.count * 200e3 / (cost + 1), self.count / 8 / workers)
        self.reserve(workers)
        measure.reserve(workers, False)
        self.request.reserve(1 if self.wanted else workers)  # a top-k needs no locks, as each row has one worker
        run_tasks(self, ceil_div(self.count, self.step), workers, progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Walk* walk = self.walk_of(worker)
        cdef int64_t place, end = min((task + 1) * self.step, self.count)
        for place in range(task * self.step, end):
            if self.order != NULL and place + 8 < end:
                prefetch(self.points + self.order[place + 8] * self.norm.columns)
                if self.request.bounds != NULL:
                    prefetch(self.request.bounds + self.order[place + 8])
            self.query(walk, place)
            if walk.halted:
                return
        self.measure_pending(walk)

    cdef void query(self, Walk* walk, int64_t place) noexcept nogil:
        cdef int64_t c, end = place if self.triangle else self.tree.count
        cdef bint finite = True, missing = False
        walk.row = place if self.order == NULL else self.order[place]
        walk.point = self.points + walk.row * self.norm.columns
        for c in range(self.norm.columns):
            finite, missing = finite & isfinite(walk.point[c]), missing | isnan(walk.point[c])
        cdef double bound = min(row_bound(self.request, walk.row), self.request.bound)
        if not finite:
            if not missing and bound == INFINITY and self.measure is not None:
                self.offer_first_rows(walk)
        elif end:
            walk.limit = self.norm.limit(self.norm.total_at(bound) * SLACK)
            walk.next_review, walk.first_leaf = self.first_review, walk.leaves
            self.visit(walk, self.tree.height, 0, end)
            self.review(walk)
            self.pass_on(walk)

    cdef void offer_first_rows(self, Walk* walk) noexcept nogil:
        """From a point at infinity every distance is infinite or NaN, so the first rows are the nearest."""
        cdef int64_t j, offered = 0
        cdef double distance
        for j in range(self.measure.m):
            if offered == self.wanted or (j % 1024 == 1023 and self.stopped(walk.worker)):
                return
            self.measure.listed(walk.worker, &walk.row, &j, 1, &distance)
            self.request.offer(walk.worker, walk.row, j, distance)
            offered += not isnan(distance)

    cdef void visit(self, Walk* walk, int level, int64_t number, int64_t end) noexcept nogil:
        """Takes the points of a node that come before `end`."""
        cdef double totals[FAN]
        cdef int64_t child, start = number * span_of(level)
        if self.tree.uniform[level][number]:
            end = min(end, start + ceil_div(self.copies, LEAF) * LEAF)
        find_totals(True, self.norm, walk.point, self.tree.at(level, number), totals)
        cdef uint64_t left = first_lanes(((end - start - 1) >> lowest_bit(span_of(level - 1))) + 1)
        left &= within(totals, FAN, walk.limit)
        walk.nodes += 1
        if walk.nodes + walk.listed > walk.next_poll:
            self.poll(walk)
        while left and not walk.halted:
            child = nearest(totals, left) if self.wanted else lowest_bit(left)
            if level > 1:
                self.visit(walk, level - 1, number * FAN + child, end)
            else:
                self.take_leaf(walk, number * FAN + child, end)
            left &= within(totals, FAN, walk.limit) & ~(<uint64_t>1 << child)

    cdef void poll(self, Walk* walk) noexcept nogil:
        walk.next_poll = walk.nodes + walk.listed + (16 if self.measure is None else 4096)
        if self.measure is None:
            walk.halted = self.walking_cost(walk) + 2.0 * walk.listed > self.allowance
        elif self.request.sink.full:
            self.stop()
        walk.halted |= self.stopped(walk.worker)

    cdef inline void take_leaf(self, Walk* walk, int64_t number, int64_t end) noexcept nogil:
        cdef double totals[LEAF]
        cdef Item* found = candidates(walk) + walk.found
        cdef int lane
        find_totals(False, self.norm, walk.point, self.tree.at(0, number), totals)
        if walk.leaves == walk.first_leaf and 0 < self.wanted <= LEAF <= end - number * LEAF:
            self.narrow(walk, least_but(totals, self.wanted - 1))
        cdef uint64_t hits = within(totals, LEAF, walk.limit) & first_lanes(end - number * LEAF)
        walk.leaves += 1
        walk.found += popcount(hits)
        while hits:
            lane = lowest_bit(hits)
            found.key, found.row = totals[lane], self.tree.rows[number * LEAF + lane]
            found, hits = found + 1, hits & (hits - 1)
        if walk.found >= walk.next_review:
            self.review(walk)
            if walk.found + self.wanted >= self.room:  # ties, or no top-k
                self.pass_on(walk)
            walk.next_review = min(max(walk.found + walk.found // 2, self.first_review), self.room)

    cdef inline void narrow(self, Walk* walk, double total) noexcept nogil:
        """Takes in that as many points as are wanted have this total or less."""
        walk.limit = min(walk.limit, self.norm.limit(total * self.norm.stretch))

    cdef void review(self, Walk* walk) noexcept nogil:
        """Lowers the limit to what the candidates allow, and drops those beyond it."""
        cdef Item* found = candidates(walk)
        if 0 < self.wanted <= walk.found:
            select(found, walk.found, self.wanted - 1)
            self.narrow(walk, found[self.wanted - 1].key)
            walk.found = self.wanted + partition(found + self.wanted, walk.found - self.wanted, walk.limit, True)

    cdef void pass_on(self, Walk* walk) noexcept nogil:
        cdef int64_t k, i = walk.row, j
        walk.listed += walk.found
        for k in range(0 if self.measure is None else walk.found):
            j = candidates(walk)[k].row
            if (i != j or not self.within_x) and (self.wanted or not settled(self.request, i, i + 1, j, j + 1)):
                walk.i[walk.pending], walk.j[walk.pending] = i, j
                walk.pending += 1
                if walk.pending == PENDING:
                    self.measure_pending(walk)
        walk.found = 0

    cdef void measure_pending(self, Walk* walk) noexcept nogil:
        cdef double distances[PENDING]
        cdef int64_t k, turn, turns = max(self.request.k, 1)
        self.measure.listed(walk.worker, walk.i, walk.j, walk.pending, distances)
        # The rows of a top-k take turns, so that they wait for memory together.
        for turn in range(min(turns, walk.pending)):
            for k from turn <= k < walk.pending by turns:
                self.request.offer(walk.worker, walk.i[k], walk.j[k], distances[k])
        walk.pending = 0


cdef inline int64_t nearest(const double* totals, uint64_t lanes) noexcept nogil:
    """Totals are not negative, so they are ordered as their bits are, of which the lowest can name the lane."""
    cdef uint64_t bits, least = ~<uint64_t>0
    cdef int64_t lane
    for lane in range(FAN):
        memcpy(&bits, totals + lane, sizeof(bits))
        least = min(least, (bits & ~<uint64_t>(FAN - 1) | lane) | ((lanes >> lane & 1) - 1))
    return least & (FAN - 1)
