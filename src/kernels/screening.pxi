# A search that rules pairs out by their codes, and has the exact measure compute the rest.
#
# In a top-k a row's bound falls as neighbours are found, so most early candidates are not wanted in the end. They
# wait in a list. Whenever that has grown enough, the k most promising are computed, and the new bound drops most
# of the others unseen.
#
# In a triangle each row meets the rows before it. Those have had their turn and know their bounds, so the few
# pairs that they want can be computed at once.

cdef enum:
    QUEUE = 128
    WAITING_BYTES = 1 << 24  # for each worker

cdef double HIT_COST = 6  # nanoseconds to look at a pair that was not ruled out

cdef struct Row:
    Coded coded
    int32_t waiting  # candidates in the list,
    int32_t kept     # of which so many outlasted the last thinning

cdef struct Desk:
    # One worker's state and memory, for one task.
    int worker
    int64_t first_row
    double credit  # nanoseconds saved over the scan
    int64_t queued
    int64_t i[QUEUE]
    int64_t j[QUEUE]
    double distances[QUEUE]
    float column_radii[RUN]
    Row rows[BAND]
    int32_t* totals
    quad* band
    char* room
    uint64_t* lists  # a candidate is the bits of its least possible radius, and below them its column


cdef inline uint64_t candidate(float radius, uint32_t column) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &radius, 4)
    return <uint64_t>bits << 32 | column


cdef void least_last(uint64_t* values, int64_t count, int64_t wanted) noexcept nogil:
    """Moves the `wanted` least of some distinct values to the end, by a quickselect that does not branch on them."""
    cdef int64_t k, split, low = 0, high = count, border = count - wanted
    cdef uint64_t value, pivot, a, b
    while low < border < high:
        a, b = values[low], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), values[(low + high) // 2])) if high - low > 2 else min(a, b)
        split = low
        for k in range(low, high):
            value = values[k]
            values[k] = values[split]
            values[split] = value
            split += value > pivot
        if split <= border:
            low = split
        else:
            high = split


@cython.final
@cython.no_gc
cdef class Screen(Work):
    """Gives a sink the pairs of X with one part of Y after another. A task is a band of X against a stretch of it.

    `exact_cost` is the time to compute one survivor, and `opening_cost` what a row of a top-k is expected to spend
    on them before it has a useful bound. Where the screen has cost more than the scan would have, by the share
    `patience`, the scan takes over for a while.
    """
    cdef Measure exact
    cdef Sink sink
    cdef Frame frame
    cdef Codes codes
    cdef object kept
    cdef Source x, y
    cdef Scratch scratch
    cdef double screen_cost, exact_cost, opening_cost, patience
    cdef int64_t first_row, band_rows, block_columns, stretch, stretches, capacity

    def __init__(
        self, x, y, Measure exact, Sink sink, double screen_cost, double exact_cost, double opening_cost,
        double patience,
    ):
        self.kept, self.x, self.y, self.exact, self.sink = (x, y), source_of(x), source_of(y), exact, sink
        self.screen_cost, self.exact_cost, self.opening_cost = screen_cost, exact_cost, opening_cost
        self.patience = patience

    def search(self, Codes codes, int workers, progress):
        self.codes, self.frame = codes, codes.frame
        self.first_row = codes.start if self.sink.triangle else 0
        cdef int64_t n = self.exact.n - self.first_row, m = codes.count, words = self.frame.words
        workers = threads_for((self.screen_cost + words / 8.0 / n) * n * m + self.opening_cost * n, workers)
        self.exact.reserve(workers, True)
        self.sink.reserve(workers)

        cdef int64_t tasks = 1 if workers == 1 else workers * (16 if self.sink.triangle else 4)
        self.capacity = min(24 * self.sink.wanted + 128, m + 1) if self.sink.bounds != NULL else 0
        cdef int64_t tallest = min(rows_in_band(words), 1 + WAITING_BYTES // (8 * self.capacity + 1))
        cdef int64_t bands = max(ceil_div(n, tallest), min(tasks, ceil_div(n, 192)))
        if bands > 1 or n >= 64 * workers:
            bands = round_up(bands, workers)
        self.band_rows = min(round_up(ceil_div(n, bands), STRIP_ROWS), tallest, n)
        bands = ceil_div(n, self.band_rows)
        self.stretch = round_up(ceil_div(m, 1 if bands >= workers else ceil_div(tasks, bands)), UNIT)
        self.stretches, self.block_columns = ceil_div(m, self.stretch), rows_in_block(words)
        self.scratch = Scratch.__new__(
            Scratch, workers,
            aligned(sizeof(Desk)) + strip_bytes() + band_bytes(self.band_rows, words) + self.frame.room_bytes()
            + self.band_rows * self.capacity * sizeof(uint64_t),
        )
        self.exact.work = self
        try:
            run_tasks(self, bands * self.stretches, workers, progress)
        finally:
            self.exact.work = self.codes = None

    cdef Desk* open_desk(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        cdef Desk* desk = <Desk*>scratch_of(self.scratch, worker)
        cdef int64_t i
        desk.worker, desk.first_row, desk.queued = worker, i0, 0
        desk.totals = <int32_t*>(<char*>desk + aligned(sizeof(Desk)))
        desk.band = <quad*>(<char*>desk.totals + strip_bytes())
        desk.room = <char*>desk.band + band_bytes(self.band_rows, self.frame.words)
        desk.lists = <uint64_t*>(desk.room + self.frame.room_bytes())
        for i in range(i0, i1):
            fetch_row(&self.x, min(i + 2, i1 - 1))
            desk.rows[i - i0].coded = self.frame.code(&self.x, i, desk.room)
            desk.rows[i - i0].waiting = desk.rows[i - i0].kept = 0
            put_in_band(self.frame.codes_in(desk.room), self.frame.words, desk.band, i - i0)
        return desk

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = self.first_row + task // self.stretches * self.band_rows
        cdef int64_t i, i1 = min(i0 + self.band_rows, self.exact.n)
        cdef int64_t start = self.codes.start + task % self.stretches * self.stretch
        cdef int64_t end = min(start + self.stretch, self.codes.start + self.codes.count)
        if self.sink.triangle:
            end = min(end, i1 - 1)
        if start >= end or self.sink.settled(i0, i1, start, end):
            return
        cdef Desk* desk = self.open_desk(worker, i0, i1)
        cdef double column_cost = self.exact.pair_cost * (i1 - i0)
        cdef double allowance = self.patience * min(column_cost * (end - start), 2e8)
        cdef int64_t j1, j0 = start
        desk.credit = allowance
        while j0 < end:
            j1 = min(j0 + self.block_columns, end)
            if desk.credit < 0:
                # The filter is failing. Scan for so long that the loss is a small share of the time.
                j1 = min(j1 + round_up(<int64_t>(-desk.credit / (self.patience * column_cost)), UNIT), end)
                self.scan(worker, i0, i1, j0, j1)
                desk.credit = 0
            elif not self.sink.settled(i0, i1, j0, j1):
                self.block(desk, i0, i1, j0, j1, self.opening_cost if j0 == start else 0)
                desk.credit = min(desk.credit, allowance)
            if self.halting(worker):
                return
            j0 = j1
        for i in range(i0, i1):
            if desk.rows[i - i0].waiting:
                self.thin(desk, i, True)
                if self.halting(worker):
                    return
        self.flush(desk)

    cdef bint halting(self, int worker) noexcept nogil:
        if self.sink.full:
            self.stop()
        return self.stopped(worker)

    cdef void scan(self, int worker, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        """Measures every pair of these rows and columns."""
        cdef int64_t i, j, band_end, block_end
        if self.sink.triangle:  # a measure gives the pairs above the diagonal
            i0, i1, j0, j1 = j0, j1, i0, i1
        for i from i0 <= i < i1 by self.exact.band_rows:
            band_end = min(i + self.exact.band_rows, i1)
            self.exact.band(worker, i, band_end)
            for j from (max(j0, i) if self.sink.triangle else j0) <= j < j1 by self.exact.block_columns:
                block_end = min(j + self.exact.block_columns, j1)
                if not self.sink.settled(i, band_end, j, block_end):
                    self.exact.block(worker, self.sink, i, band_end, j, block_end)
                if self.halting(worker):
                    return

    cdef void block(self, Desk* desk, int64_t i0, int64_t i1, int64_t j0, int64_t j1, double opening) noexcept nogil:
        cdef const double* bounds = column_bounds(self.sink)
        cdef int64_t i, j, r, height, count, words = self.frame.words
        cdef const uint32_t* panels = self.codes.panels + (j0 - self.codes.start) * words
        if bounds != NULL:
            for j in range(j0, j0 + round_up(j1 - j0, UNIT)):
                desk.column_radii[j - j0] = self.frame.radius(bounds[min(j, j1 - 1)])
        for i from (max(i0, j0) if self.sink.triangle else i0) <= i < i1 by STRIP_ROWS:
            if desk.credit < 0:
                self.scan(desk.worker, i, i1, j0, j1)
                return
            height = min(STRIP_ROWS, i1 - i)
            count = min(j1, i + height) - j0 if self.sink.triangle else j1 - j0
            strip_products(desk.band + (i - i0) * words, height, panels, count, words, desk.totals)
            for r in range(height):
                if bounds == NULL:
                    self.sift(desk, i + r, j0, count, desk.totals + r * RUN, False)
                else:
                    self.sift(desk, i + r, j0, count, desk.totals + r * RUN, True)
            if desk.queued:
                self.flush(desk)
            desk.credit += height * (opening + count * (self.exact.pair_cost - self.screen_cost))

    cdef inline void sift(
        self, Desk* desk, int64_t i, int64_t j0, int64_t count, const int32_t* totals, bint by_columns
    ) noexcept nogil:
        """Tests row i against the block, with the columns' bounds too if `by_columns`."""
        cdef Coded x = desk.rows[i - desk.first_row].coded
        cdef int64_t k, at, first = j0 - self.codes.start
        cdef const float* steps = self.codes.steps + first
        cdef const float* norms = self.codes.norms + first
        cdef const float* errors = self.codes.errors + first
        cdef vu32 bias = splat32(CODE_BIAS * x.sum)
        cdef vf32 step = splat_float(2 * x.step), norm = splat_float(x.norm), error = splat_float(x.error)
        cdef vf32 reach, room, radius = splat_float(self.frame.radius(row_bound(self.sink, i)))
        cdef uint64_t hits
        cdef int v
        if self.sink.triangle:
            count = min(count, i - j0)
        for k from 0 <= k < count by TILE_PANELS * LANES32:
            hits = 0
            for v in range(TILE_PANELS):
                at = k + v * LANES32
                reach = (max_floats(radius, load_floats(desk.column_radii + at)) if by_columns else radius) + error
                reach += load_floats(errors + at)
                room = fmadd_floats(reach, reach, -load_floats(norms + at))
                room = fmadd_floats(floats_of(load32(totals + at) - bias) * load_floats(steps + at), step, room)
                hits |= <uint64_t>floats_at_most(norm, room) << (v * LANES32)
            if hits:
                radius = splat_float(self.examine(desk, i, j0, k, count, hits, totals))

    cdef float examine(
        self, Desk* desk, int64_t i, int64_t j0, int64_t first, int64_t count, uint64_t hits, const int32_t* totals
    ) noexcept nogil:
        """Takes up the columns of the block that `hits` marks, from `first` on. Returns the row's radius."""
        cdef Row* row = desk.rows + (i - desk.first_row)
        cdef uint64_t* waiting = desk.lists + (i - desk.first_row) * self.capacity
        cdef const double* bounds = column_bounds(self.sink)
        cdef Coded x = row.coded
        cdef float square, least
        cdef int64_t k, at
        desk.credit -= HIT_COST * popcount(hits)
        while hits:
            k, hits = first + lowest_bit(hits), hits & (hits - 1)
            if k >= count:
                break
            if self.capacity == 0:
                if not self.sink.settled(i, i + 1, j0 + k, j0 + k + 1):
                    self.enqueue(desk, i, j0 + k)
                continue
            at = j0 + k - self.codes.start
            square = <float>(totals[k] - CODE_BIAS * x.sum) * self.codes.steps[at]
            square = x.norm + self.codes.norms[at] - 2 * x.step * square
            least = max(sqrtf(max(square, <float>0)) - x.error - self.codes.errors[at], <float>0)
            if bounds != NULL and least <= desk.column_radii[k]:
                desk.column_radii[k] = self.frame.radius(bounds[j0 + k])
                if least <= desk.column_radii[k]:
                    self.enqueue(desk, i, j0 + k)
                    continue
            waiting[row.waiting] = candidate(least, <uint32_t>at)
            row.waiting += 1
            if row.waiting == min(4 * (row.kept + self.sink.wanted) + 16, self.capacity):
                self.thin(desk, i, False)
        return self.frame.radius(row_bound(self.sink, i))

    cdef void thin(self, Desk* desk, int64_t i, bint last_time) noexcept nogil:
        """Computes the row's best candidates, and then drops those that are no longer wanted."""
        cdef Row* row = desk.rows + (i - desk.first_row)
        cdef uint64_t* waiting = desk.lists + (i - desk.first_row) * self.capacity
        cdef int64_t k, count = self.still_wanted(i, waiting, row.waiting)
        cdef int64_t best = min(self.sink.wanted, count)
        least_last(waiting, count, best)
        for k in range(count - best, count):
            self.enqueue(desk, i, self.codes.start + <uint32_t>waiting[k])
        self.flush(desk)
        count = self.still_wanted(i, waiting, count - best)
        if last_time or 2 * count > self.capacity:
            for k in range(count):
                self.enqueue(desk, i, self.codes.start + <uint32_t>waiting[k])
            count = 0
        desk.credit -= (count - row.kept) * self.exact_cost  # those kept will probably be computed too
        row.waiting = row.kept = <int32_t>count

    cdef int64_t still_wanted(self, int64_t i, uint64_t* waiting, int64_t count) noexcept nogil:
        cdef uint64_t value, last = candidate(self.frame.radius(row_bound(self.sink, i)), UINT32_MAX)
        cdef int64_t k, kept = 0
        for k in range(count):
            value = waiting[kept] = waiting[k]
            kept += value <= last
        return kept

    cdef inline void enqueue(self, Desk* desk, int64_t i, int64_t j) noexcept nogil:
        desk.i[desk.queued], desk.j[desk.queued] = i, j
        desk.queued += 1
        fetch_row(&self.y, j)
        if desk.queued == QUEUE:
            self.flush(desk)

    cdef void flush(self, Desk* desk) noexcept nogil:
        cdef int64_t k
        self.exact.listed(desk.worker, desk.i, desk.j, desk.queued, desk.distances)
        for k in range(desk.queued):
            self.sink.offer(desk.worker, desk.i[k], desk.j[k], desk.distances[k])
        desk.credit -= desk.queued * self.exact_cost
        desk.queued = 0
