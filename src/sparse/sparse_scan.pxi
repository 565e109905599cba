# The scan: every pair, a block at a time. A block of Y is inverted, and each row of X adds up its columns' lists.

cdef enum:
    RUN = 1024              # rows at most in a block, whose totals then stay in the first cache
    BAND = 4096
    BLOCK_ENTRIES = 1 << 18
    FEW_ROWS = 8            # up to this many rows of X are inverted instead, and Y is only read
    SPREAD = 4
    CROWDED = 12            # a column that one row in this many holds is added as a whole vector
    WHOLE = -1              # the count of such a column's list

cdef struct Workspace:
    double totals[FEW_ROWS * (RUN + 8)]
    double lengths[RUN + 8]
    double roots[RUN + 8]
    Lists lists
    double* wholes


cdef inline void add_list(
    Term term, double value, const Lists* lists, List found, double* totals, int64_t step
) noexcept nogil:
    cdef int64_t at
    cdef const int32_t* rows = lists.rows
    cdef const double* values = lists.values
    for at in range(found.start, <int64_t>found.start + found.count):
        totals[rows[at] * step] += one_term(term, value, values, at)


cdef inline void add_lists(
    Term term, const Row* row, const Workspace* space, double* totals, int64_t step, int64_t first, int64_t count
) noexcept nogil:
    """Adds the row's terms to the totals of inverted rows `first` .. `count` - 1, and perhaps of those before."""
    cdef Lists lists = space.lists
    cdef int64_t at, k
    cdef double value
    cdef const double* whole
    cdef List found
    for at in range(row.count):
        found = list_of(&lists, row.columns[at])[0]
        value = 1 if term == COUNT else row.values[at]
        if found.count == WHOLE:
            whole = space.wholes + found.start
            for k from first <= k < count by LANES:
                store(totals + k, load(totals + k) + terms(term, splat(value), load(whole + k)))
        else:
            add_list(term, value, &lists, found, totals, step)


cdef void add_row(
    Term term, const Row* row, const Workspace* space, double* totals, int64_t step, int64_t first, int64_t count
) noexcept nogil:
    if term == COUNT:
        add_lists(COUNT, row, space, totals, step, first, count)
    elif term == PRODUCT or term == MEMBERSHIP:
        add_lists(PRODUCT, row, space, totals, step, first, count)
    elif term == OVERLAP:
        add_lists(OVERLAP, row, space, totals, step, first, count)
    else:
        add_lists(AGREEMENT, row, space, totals, step, first, count)


cdef inline vec least_total(const Recipe* recipe, Formula formula, vec bound, vec total, vec x, vec y) noexcept nogil:
    """Without dividing: a pair with a lower total is beyond the bound. x and y are sizes (for cosine, roots)."""
    if formula == HAMMING:
        bound = bound * bound if recipe.rooted else bound * splat(recipe.columns if recipe.share else 1)
        return ((x + y) * splat(1 - SLACK) - bound) * splat(0.5)
    cdef vec similarity = splat(1 - SLACK) - bound
    if formula == JACCARD:
        return similarity * (x + y - total)
    return similarity * (x * y if formula == COSINE else (x + y) * splat(0.5))


@cython.final
cdef class SparseMeasure(Measure):
    """Both sides have the same term. `name` is a boolean formula; `columns` is the width of the rows."""
    cdef readonly Side x, y
    cdef Recipe recipe
    cdef int64_t capacity
    # Whether bounds on totals give bounds on distances, which all the filters rely on.
    cdef readonly bint monotone

    def __cinit__(self, Side x, Side y, str name, bint similarity, double columns, bint rooted, bint share):
        self.x, self.y, self.n, self.m = x, y, x.rows, y.rows
        cdef Formula formula = formula_named(name)
        self.recipe = Recipe(x.term, formula, similarity, rooted, share, x.term in (OVERLAP, PRODUCT), columns)
        self.monotone = formula in (HAMMING, JACCARD, DICE, COSINE) and x.term != MEMBERSHIP

        cdef double x_length = x.entries / max(<double>self.n, 1), y_length = y.entries / max(<double>self.m, 1)
        self.unit, self.band_rows = LANES, BAND
        self.block_columns = min(round_up(<int64_t>(0.8 * BLOCK_ENTRIES / (y_length + 1)) + 1, LANES), RUN)
        if self.n <= FEW_ROWS:
            self.capacity, self.pair_cost = x.entries, 2 + 1.5 * y_length / max(self.n, 1)
        else:
            self.capacity = max(min(y.entries, BLOCK_ENTRIES), y.longest)
            self.pair_cost = 0.25 + 0.25 * self.shared_columns() + 6 * y_length / min(self.n, BAND)
            self.pair_cost += (10 + 12 * x_length) / max(min(self.m, self.block_columns), 1)
        if self.capacity >= 2**30:
            raise ValueError(f"a row has {max(x.longest, y.longest):,} entries, which is past the limit")
        self.scan_bytes = aligned(sizeof(Workspace)) + self.whole_bytes() + 12 * self.capacity + 64
        self.scan_bytes += 8 * (SPREAD * self.capacity + 66)

    cdef size_t whole_bytes(self) noexcept nogil:
        return 0 if self.n <= FEW_ROWS else aligned(8 * CROWDED * min(self.capacity, BLOCK_ENTRIES))

    cdef double shared_columns(self) noexcept:
        """How many columns a pair shares, by a sample that is small beside the scan."""
        cdef int64_t k, count = <int64_t>min(<double>self.n * self.m / 2**14, 32)
        cdef double total = 0
        cdef Row x, y
        for k in range(count):
            x, y = self.x.row(scrambled(2 * k + 1) % self.n), self.y.row(scrambled(2 * k + 2) % self.m)
            total += pair_total(COUNT, &x, &y)
        return total / max(count, 1)

    cdef void invert(self, Workspace* space, Side side, int64_t first, int64_t end) noexcept nogil:
        cdef Lists* lists = &space.lists
        cdef int64_t row, at, entries = side.starts[end] - side.starts[first], padded = round_up(end - first, LANES)
        cdef int64_t listed = 0, wholes = 0, crowded = INT64_MAX
        cdef List* found
        space.wholes = <double*>(<char*>space + aligned(sizeof(Workspace)))
        lists.values = <double*>(<char*>space.wholes + self.whole_bytes())
        lists.rows = <int32_t*>(lists.values + entries)
        size_lists(lists, side, entries, SPREAD)
        clear_lists(lists, <char*>aligned(<size_t>(lists.rows + entries)))
        count_columns(lists, side.columns + side.starts[first], entries)
        if self.n > FEW_ROWS and entries <= BLOCK_ENTRIES:
            crowded = max(ceil_div(padded, CROWDED), 2)
        for at in range(lists.slots):
            found = lists.lists + at
            if found.count >= crowded:
                found[0], wholes = List(wholes, WHOLE), wholes + padded
            else:
                listed += found.count
                found.start = listed
        memset(space.wholes, 0, wholes * sizeof(double))
        for row in range(end - 1, first - 1, -1):
            for at in range(side.starts[row], side.starts[row + 1]):
                found = list_of(lists, side.columns[at])
                if found.count == WHOLE:
                    space.wholes[found.start + row - first] = 1 if side.values == NULL else side.values[at]
                else:
                    enter(lists, found, row - first, side.values, at)

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        if self.n <= FEW_ROWS:
            self.invert(<Workspace*>scratch_of(self.scratch, worker), self.x, i0, i1)

    cdef void block(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef int64_t end
        while j0 < j1:
            end = j1
            while self.n > FEW_ROWS and self.y.starts[end] - self.y.starts[j0] > self.capacity:
                end -= 1
            self.part(worker, request, i0, min(i1, end) if request.triangle else i1, j0, end)
            j0 = end

    cdef void part(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        """A block, or as much of it as can be inverted at once."""
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef int64_t i, k, first, count = j1 - j0, padded = round_up(count, LANES)
        cdef Row row
        for k in range(padded):
            space.lengths[k] = self.y.starts[j0 + k + 1] - self.y.starts[j0 + k] if k < count else 0
        for k from 0 <= k < count by LANES:
            store(space.roots + k, vsqrt(load(self.y.sizes + j0 + k)))
        if self.n <= FEW_ROWS:
            memset(space.totals, 0, self.n * padded * sizeof(double))
            for k in range(count):
                row = self.y.row(j0 + k)
                add_row(self.recipe.term, &row, space, space.totals + k, padded, 0, 0)
            for i in range(i0, i1):
                self.finish(worker, request, i, j0, 0, count, space.totals + (i - i0) * padded)
            return
        self.invert(space, self.y, j0, j1)
        for i in range(i0, i1):
            row = self.x.row(i)
            first = max(i - j0, 0) // LANES * LANES if request.triangle else 0
            memset(space.totals, 0, padded * sizeof(double))
            add_row(self.recipe.term, &row, space, space.totals, 1, first, count)
            self.finish(worker, request, i, j0, first, count, space.totals)
            if i % 64 == 63 and (request.sink.full or self.work.stopped(worker)):
                return

    cdef void finish(
        self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count, double* totals
    ) noexcept nogil:
        """Turns totals `first` .. `count` - 1 of row i into distances, and delivers them."""
        cdef Formula formula = self.recipe.formula
        if request.matrix.data == NULL and self.monotone and row_bound(request, i) < INFINITY:
            if formula == JACCARD:
                self.sift(JACCARD, worker, request, i, j0, first, count, totals)
            elif formula == COSINE:
                self.sift(COSINE, worker, request, i, j0, first, count, totals)
            else:
                self.sift(formula, worker, request, i, j0, first, count, totals)
            return
        if formula == HAMMING:
            self.convert(HAMMING, worker, i, j0, first, count, totals)
        else:
            self.convert(formula, worker, i, j0, first, count, totals)
        deliver(request, worker, i, j0 + first, <const real*>totals + first, count - first)

    cdef inline void convert(
        self, Formula formula, int worker, int64_t i, int64_t j0, int64_t first, int64_t count, double* totals
    ) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef Recipe recipe = self.recipe
        cdef Row x = self.x.row(i), y
        cdef const double* sizes = self.y.sizes + j0
        cdef vec total, x_size = splat(x.size), x_length = splat(x.count)
        cdef int64_t k, lane
        cdef unsigned doubts = 0
        for k from first <= k < count by LANES:
            total = load(totals + k)
            if recipe.cancels:
                doubts = doubtful(formula, total, x_size, load(sizes + k), vmin(x_length, load(space.lengths + k)))
            store(totals + k, distances(&recipe, formula, total, x_size, load(sizes + k)))
            while doubts:
                lane, doubts = lowest_bit(doubts), doubts & (doubts - 1)
                if k + lane < count:
                    y = self.y.row(j0 + k + lane)
                    totals[k + lane] = careful(&self.recipe, &x, &y, lane_of(total, lane))

    cdef inline void sift(
        self, Formula formula, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count,
        const double* totals,
    ) noexcept nogil:
        """Offers a search the pairs that may be within its bounds."""
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef Recipe recipe = self.recipe
        cdef Row x = self.x.row(i), y
        cdef const double* others = request.column_bounds
        cdef const double* keys = &space.roots[0] if formula == COSINE else self.y.sizes + j0
        cdef vec total, bound, own = splat(row_bound(request, i))
        cdef vec key = splat(sqrt(x.size) if formula == COSINE else x.size)
        cdef int64_t k, j
        cdef unsigned hits
        for k from first <= k < count by LANES:
            total, bound = load(totals + k), own if others == NULL else vmax(load(others + j0 + k), own)
            hits = ALL_LANES ^ true_lanes(less(total, least_total(&recipe, formula, bound, total, key, load(keys + k))))
            if hits:
                while hits:
                    j, hits = j0 + k + lowest_bit(hits), hits & (hits - 1)
                    if j < j0 + count and (j > i or not request.triangle):
                        y = self.y.row(j)
                        request.offer(worker, i, j, pair_distance(&self.recipe, &x, &y, totals[j - j0]))
                own = splat(row_bound(request, i))

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef int64_t k
        cdef Row x, y
        for k in range(count):
            x, y = self.x.row(i[k]), self.y.row(j[k])
            out[k] = pair_distance(&self.recipe, &x, &y, pair_total(self.recipe.term, &x, &y))
