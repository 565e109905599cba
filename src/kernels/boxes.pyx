"""Searches points of few dimensions through a tree of bounding boxes.

The points are ordered by median splits and cut into leaves of LEAF. A node holds the boxes of FAN children, a
child in each lane. The tree needs no pointers: child c of node t is number FAN * t + c on the level below.

The tree works in totals: a sum of squares, a sum or a maximum of the scaled gaps between coordinates. Gaps are
taken first, so a total is accurate at any offset, and a box's total is never above that of a point inside it.
Totals only rule pairs out. The pairs that are left get their distances from the measure.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, cos, isfinite, isnan, sin
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from .engine cimport Measure, Scratch, Sink, aligned, ceil_div, new_array, row_bound, scratch_of
from .simd cimport *
from .threads cimport Work, run_tasks, threads_for

cnp.import_array()

cdef enum:
    COLUMNS = 32  # at most
    LEAF = 32
    FAN = 8
    LEVELS = 20
    RANKED = 4 * LANES  # this many are sorted in registers
    SAMPLE = 16         # points that choose the column to split
    SUBTREE = 4096      # points that one task finishes
    PENDING = 256       # pairs that are measured together

MOST_COLUMNS = COLUMNS

# Far more than the relative error of a total or a distance, and than what either can lose to underflow.
cdef double SLACK = 1 + 1e-10, TINY = 1e-300

cdef enum Fold:
    SQUARES, SUM, LARGEST


cdef inline const double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


@cython.final
cdef class Norm:
    """How totals bound distances. Each gap is multiplied by its factor and by `scale`, and folded as in the
    `power`-norm (1, 2 or inf). The distance is from 1 to `stretch` times that norm over `scale`; or it is the
    norm's square, or the arc of which the norm is the chord, as `form` says.
    """
    cdef Fold fold
    cdef bint squared, arc
    cdef int64_t columns
    cdef double factors[COLUMNS]
    cdef double scale, stretch, floor, ceiling

    def __cinit__(self, double power, factors, double scale, double stretch, str form):
        cdef int64_t c
        if len(factors) > COLUMNS:
            raise ValueError(f"boxes have at most {COLUMNS} columns")
        self.fold = SQUARES if power == 2 else SUM if power == 1 else LARGEST
        self.squared, self.arc, self.columns, self.scale = form == "square", form == "arc", len(factors), scale
        for c in range(self.columns):
            self.factors[c] = factors[c] * scale
        self.stretch = SLACK * (stretch * stretch if self.fold == SQUARES else stretch)
        self.floor = TINY + self.total_at(TINY)
        self.ceiling = 1 / TINY if self.arc else min(self.total_at(1 / TINY), 1 / TINY)

    cdef inline double total_at(self, double distance) noexcept nogil:
        if self.arc:
            distance = 2 * sin(distance / 2) if distance < M_PI else INFINITY
        distance *= self.scale
        return distance * distance if self.fold == SQUARES and not self.squared else distance

    cdef inline double limit(self, double total) noexcept nogil:
        """Distances that underflow or overflow tie, whatever their totals."""
        return total + self.floor if total < self.ceiling else INFINITY


cdef inline vec folded(Fold fold, vec total, vec gap) noexcept nogil:
    if fold == SQUARES:
        return fmadd(gap, gap, total)
    return total + vabs(gap) if fold == SUM else max_magnitude(total, gap)


cdef inline void fold_gaps(
    Fold fold, bint boxes, Norm norm, const double* point, const double* values, double* out
) noexcept nogil:
    """A leaf holds LEAF values for each column, and a node FAN low ends and then FAN high ends."""
    cdef vec totals[LEAF]
    cdef vec x, gap
    cdef int64_t column
    cdef int v, vectors = (FAN if boxes else LEAF) // LANES
    for v in range(vectors):
        totals[v] = splat(0)
    for column in range(norm.columns):
        x = splat(point[column])
        for v in range(vectors):
            gap = load(values + v * LANES)
            if boxes:
                gap = vmax(gap, vmin(x, load(values + FAN + v * LANES)))
            totals[v] = folded(fold, totals[v], (gap - x) * splat(norm.factors[column]))
        values += 2 * FAN if boxes else LEAF
    for v in range(vectors):
        store(out + v * LANES, totals[v])


cdef inline void find_totals(
    bint boxes, Norm norm, const double* point, const double* values, double* out
) noexcept nogil:
    if norm.fold == SQUARES:
        fold_gaps(SQUARES, boxes, norm, point, values, out)
    elif norm.fold == SUM:
        fold_gaps(SUM, boxes, norm, point, values, out)
    else:
        fold_gaps(LARGEST, boxes, norm, point, values, out)


cdef inline uint64_t within(const double* totals, int count, double limit) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef int k
    for k from 0 <= k < count by LANES:
        lanes |= <uint64_t>true_lanes(at_most(load(totals + k), splat(limit))) << k
    return lanes


cdef inline uint64_t first_lanes(int64_t count) noexcept nogil:
    return (<uint64_t>1 << min(count, LEAF)) - 1


cdef struct Item:
    double key
    int64_t row


cdef inline void count_below(const double* keys, int64_t count, int vectors, double* out) noexcept nogil:
    """For each lane of some vectors of keys, how many of the first `count` keys are less."""
    cdef vec below[LEAF]
    cdef int64_t k, v
    for v in range(vectors):
        below[v] = splat(0)
    for k in range(count):
        for v in range(vectors):
            below[v] = add_where(less(splat(keys[k]), load(keys + v * LANES)), below[v], splat(1))
    for v in range(vectors):
        store(out + v * LANES, below[v])


cdef double least_but(const double* totals, int64_t skipped) noexcept nogil:
    """What sorting a leaf's totals would put after the first `skipped`."""
    cdef double places[LEAF]
    cdef vec found = splat(0)
    cdef int k
    count_below(totals, LEAF, LEAF // LANES, places)
    for k from 0 <= k < LEAF by LANES:
        found = where(at_most(load(places + k), splat(skipped)), vmax(load(totals + k), found), found)
    cdef double total = 0
    for k in range(LANES):
        total = max(total, lane_of(found, k))
    return total


cdef void rank(Item* items, int64_t count) noexcept nogil:
    """Sorts up to RANKED items without a branch to mispredict."""
    cdef Item copy[RANKED]
    cdef double keys[RANKED]
    cdef double places[RANKED]
    cdef uint8_t equals[RANKED]
    cdef int64_t k, place
    for k from 0 <= k < RANKED by LANES:
        store(keys + k, splat(0))
    memset(equals, 0, sizeof(equals))
    for k in range(count):
        copy[k], keys[k] = items[k], items[k].key
    count_below(keys, count, RANKED // LANES, places)
    for k in range(count):
        place = <int64_t>places[k]
        items[place + equals[place]] = copy[k]
        equals[place] += 1


cdef inline int64_t partition(Item* items, int64_t count, double pivot, bint inclusive) noexcept nogil:
    """Moves the keys below the pivot to the front, and counts them."""
    cdef int64_t k, front = 0
    cdef Item item
    for k in range(count):
        item = items[k]
        items[k] = items[front]
        items[front] = item
        front += item.key <= pivot if inclusive else item.key < pivot
    return front


cdef inline int64_t scattered(int64_t k, int64_t count) noexcept nogil:
    """The k-th of a sequence of places below `count` that no order in the data is likely to follow."""
    cdef uint64_t bits = <uint64_t>(k + count) * 0x9E3779B97F4A7C15ULL
    return <int64_t>(<int64_t>(bits >> 11) * 2.0 ** -53 * (count - 1) + 0.5)


cdef void select(Item* items, int64_t count, int64_t place) noexcept nogil:
    """Puts at `place` the item that sorting would, with no greater key before it and no lesser one after."""
    cdef Item sample[RANKED]
    cdef int64_t k, front, size
    while count > RANKED:
        size = RANKED if count > 512 else 5
        for k in range(size):
            sample[k] = items[scattered(k, count)]
        rank(sample, size)
        k = place * size // count
        front = partition(items, count, sample[k].key, False)
        if front == 0:
            front = partition(items, count, sample[k].key, True)
            if place < front:
                return
        if place < front:
            count = front
        else:
            items, count, place = items + front, count - front, place - front
    rank(items, count)


@cython.final
cdef class Splitting(Work):
    """A task halves one stretch of `span` points, or orders it fully if that is a subtree."""
    cdef Norm norm
    cdef const double* points
    cdef Item* items
    cdef int64_t count, span, finest

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        self.split(self.items + task * self.span, min(self.span, self.count - task * self.span), self.span // 2)

    cdef void split(self, Item* items, int64_t count, int64_t half) noexcept nogil:
        cdef int64_t k, column
        if count > half:
            column = self.widest(items, count, min(SAMPLE * (1 + count // 256), 256))
            if column < 0:
                column = self.widest(items, count, count)
            for k in range(count):
                # Equal points are put in the order of their rows.
                items[k].key = items[k].row if column < 0 else self.points[items[k].row * self.norm.columns + column]
            select(items, count, half)
        if self.span <= SUBTREE and half > self.finest:
            self.split(items, min(count, half), half // 2)
            if count > half:
                self.split(items + half, count - half, half // 2)

    cdef int64_t widest(self, const Item* items, int64_t count, int64_t size) noexcept nogil:
        """The column in which `size` of the points spread most, or -1 if they do not spread."""
        cdef int64_t c, k, first, best = -1, step = count // size, columns = self.norm.columns
        cdef vec values, low, high
        cdef double widths[LANES]
        cdef double width, greatest = 0
        for first from 0 <= first < columns by LANES:
            low, high = splat(INFINITY), splat(-INFINITY)
            for k in range(size):
                values = load_first(self.points + items[k * step].row * columns + first, min(columns - first, LANES))
                values += values - values  # NaN, and so ignored, if infinite
                low, high = vmin(values, low), vmax(values, high)
            store(widths, high - low)
            for c in range(min(columns - first, LANES)):
                width = widths[c] * self.norm.factors[first + c]
                if widths[c] > 0 and width >= greatest:
                    best, greatest = first + c, width
        return best


cpdef double ordering_cost(int64_t rows, int64_t columns) noexcept:
    """Nanoseconds to order points and build their tree."""
    return rows * (40.0 + 3 * columns)


def spatial_order(Norm norm, cnp.ndarray points, int64_t finest, int workers):
    """The rows without NaN, ordered so that each stretch of `finest`, a power of two, lies close together.

    Here and below, `points` is an aligned, C-contiguous float64 array with the norm's columns.
    """
    cdef int64_t row, c, rows = len(points)
    cdef cnp.ndarray items = new_array(2 * rows, cnp.NPY_INT64)
    cdef Splitting work = Splitting.__new__(Splitting)
    cdef bint sound
    work.norm, work.points, work.items = norm, doubles(points), <Item*>cnp.PyArray_DATA(items)
    for row in range(rows):
        sound = True
        for c in range(norm.columns):
            sound &= not isnan(work.points[row * norm.columns + c])
        work.items[work.count].row = row
        work.count += sound
    work.span = work.finest = finest
    while work.span < work.count:
        work.span *= 2
    workers = threads_for(ordering_cost(rows, norm.columns), workers)
    while work.span > finest:
        run_tasks(work, ceil_div(work.count, work.span), workers, None)
        work.span = work.span // 2 if work.span > SUBTREE else finest
    return items[1 : 2 * work.count : 2].copy()


@cython.final
cdef class Sphere(Work):
    cdef const double* angles
    cdef double* points
    cdef int64_t count

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t row
        cdef double latitude, longitude
        for row in range(task * SUBTREE, min((task + 1) * SUBTREE, self.count)):
            latitude, longitude = self.angles[2 * row], self.angles[2 * row + 1]
            self.points[3 * row], self.points[3 * row + 1], self.points[3 * row + 2] = (
                cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)
            )


def on_sphere(cnp.ndarray angles, int workers):
    """The very points between which the measure takes its chords. NumPy's sines may round otherwise."""
    cdef Sphere work = Sphere.__new__(Sphere)
    cdef cnp.ndarray points = new_array(3 * len(angles), cnp.NPY_FLOAT64)
    work.angles, work.points, work.count = doubles(angles), <double*>cnp.PyArray_DATA(points), len(angles)
    run_tasks(work, ceil_div(work.count, SUBTREE), threads_for(30.0 * work.count, workers), None)
    return points.reshape(work.count, 3)


@cython.final
cdef class Tree(Work):
    """Never changes once built, so threads may share it. Level 0 is the leaves."""
    cdef readonly Norm norm
    cdef readonly cnp.ndarray order
    cdef const int64_t* rows
    cdef int64_t count
    cdef int height
    cdef double* levels[LEVELS]
    cdef uint8_t* uniform[LEVELS]  # whether all points of a node are equal
    cdef list kept
    # Only while building.
    cdef const double* points
    cdef int level

    def __cinit__(self, Norm norm, cnp.ndarray points, int workers):
        self.norm, self.order, self.points = norm, spatial_order(norm, points, LEAF, workers), doubles(points)
        self.rows, self.count, self.kept = <int64_t*>cnp.PyArray_DATA(self.order), len(self.order), []
        self.height = 1
        while span_of(self.height) < self.count:
            self.height += 1
        cdef int level
        cdef int64_t size, width
        cdef cnp.ndarray storage
        for level in range(self.height + 1):
            size, width = self.size(level), norm.columns * (2 * FAN if level else LEAF)
            storage = new_array(size * (width * sizeof(double) + 1) + 64, cnp.NPY_UINT8)
            self.kept.append(storage)
            self.levels[level] = <double*>aligned(<size_t>cnp.PyArray_DATA(storage))
            self.uniform[level], self.level = <uint8_t*>(self.levels[level] + size * width), level
            run_tasks(self, ceil_div(size, 64), threads_for(2.0 * size * width, workers), None)

    cdef inline int64_t size(self, int level) noexcept nogil:
        return ceil_div(self.count, span_of(level))

    cdef inline double* at(self, int level, int64_t number) noexcept nogil:
        return self.levels[level] + number * self.norm.columns * (2 * FAN if level else LEAF)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t number
        for number in range(64 * task, min(64 * task + 64, self.size(self.level))):
            if self.level:
                self.fill_node(self.level, number)
            else:
                self.fill_leaf(number)

    cdef void fill_leaf(self, int64_t number) noexcept nogil:
        """The last point also fills the lanes that are left, as the last child does in a node."""
        cdef double* leaf = self.at(0, number)
        cdef int64_t lane, c, row, columns = self.norm.columns
        for lane in range(LEAF):
            row = self.rows[min(number * LEAF + lane, self.count - 1)]
            for c in range(columns):
                leaf[c * LEAF + lane] = self.points[row * columns + c]

    cdef void fill_node(self, int level, int64_t number) noexcept nogil:
        cdef double* box = self.at(level, number)
        cdef const double* values
        cdef int64_t lane, c, k, width = 2 * FAN if level > 1 else LEAF, last = self.size(level - 1) - 1
        cdef double low, high
        cdef bint uniform = True
        for c in range(self.norm.columns):
            for lane in range(FAN):
                values = self.at(level - 1, min(number * FAN + lane, last)) + c * width
                low = high = values[0]
                for k in range(1, width):
                    low, high = min(low, values[k]), max(high, values[k])
                box[lane], box[FAN + lane] = low, high
                uniform &= isfinite(low) and low == high == box[0]
            box += 2 * FAN
        self.uniform[level][number] = uniform


cdef inline int64_t span_of(int level) noexcept nogil:
    """Points under a full node."""
    return <int64_t>LEAF << 3 * level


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
    sink needs at most `copies`, those of the first rows.
    """
    cdef Tree tree
    cdef Norm norm
    cdef Sink sink
    cdef Measure measure  # None while estimating
    cdef Scratch scratch
    cdef object kept
    cdef const double* points
    cdef const int64_t* order
    cdef int64_t count, step, copies, wanted, room, first_review
    cdef bint within_x, triangle
    cdef double allowance

    def __cinit__(
        self, Tree tree, cnp.ndarray points, Sink sink, bint within_x, bint triangle, int64_t copies
    ):
        self.tree, self.norm, self.sink, self.kept, self.points = tree, tree.norm, sink, points, doubles(points)
        self.count, self.within_x, self.triangle, self.copies = len(points), within_x, triangle, copies
        if within_x:
            self.order, self.count = tree.rows, tree.count
        self.wanted = sink.wanted + within_x if sink.wanted else 0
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
        self.sink.reserve(1 if self.wanted else workers)  # a top-k needs no locks, as each row has one worker
        run_tasks(self, ceil_div(self.count, self.step), workers, progress)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef Walk* walk = self.walk_of(worker)
        cdef int64_t place, end = min((task + 1) * self.step, self.count)
        for place in range(task * self.step, end):
            if self.order != NULL and place + 8 < end:
                prefetch(self.points + self.order[place + 8] * self.norm.columns)
                if self.sink.bounds != NULL:
                    prefetch(self.sink.bounds + self.order[place + 8])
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
        cdef double bound = min(row_bound(self.sink, walk.row), self.sink.bound)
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
            self.sink.offer(walk.worker, walk.row, j, distance)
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
        elif self.sink.full:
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
            if (i != j or not self.within_x) and (self.wanted or not self.sink.settled(i, i + 1, j, j + 1)):
                walk.i[walk.pending], walk.j[walk.pending] = i, j
                walk.pending += 1
                if walk.pending == PENDING:
                    self.measure_pending(walk)
        walk.found = 0

    cdef void measure_pending(self, Walk* walk) noexcept nogil:
        cdef double distances[PENDING]
        cdef int64_t k, turn, turns = max(self.sink.wanted, 1)
        self.measure.listed(walk.worker, walk.i, walk.j, walk.pending, distances)
        # The rows of a top-k take turns, so that they wait for memory together.
        for turn in range(min(turns, walk.pending)):
            for k from turn <= k < walk.pending by turns:
                self.sink.offer(walk.worker, walk.i[k], walk.j[k], distances[k])
        walk.pending = 0


cdef inline int64_t nearest(const double* totals, uint64_t lanes) noexcept nogil:
    """Totals are not negative, so they are ordered as their bits are, of which the lowest can name the lane."""
    cdef uint64_t bits, least = ~<uint64_t>0
    cdef int64_t lane
    for lane in range(FAN):
        memcpy(&bits, totals + lane, sizeof(bits))
        least = min(least, (bits & ~<uint64_t>(FAN - 1) | lane) | ((lanes >> lane & 1) - 1))
    return least & (FAN - 1)
