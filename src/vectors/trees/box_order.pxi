# Selects by key, and so orders points by median splits.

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
