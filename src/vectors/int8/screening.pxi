# A search that rules pairs out by their codes, and has the exact measure compute the rest.
#
# Under a threshold, survivors are measured at once. So they are where columns have bounds too, which suits rows
# that know good bounds already. In any other top-k they wait as candidates until the row has met all of its columns.
#
# A task keeps account of the time that it has saved over the scan, and gives way to the scan when that runs out.

cdef enum:
    QUEUE = 256
    MARKS = RUN // LANES32 + 1
    WAITING_BYTES = 1 << 24  # for each worker

cdef double HIT_COST = 5  # nanoseconds for a vector of pairs that the first test did not rule out

cdef struct Row:
    Coded coded
    float reach  # no pair with a greater squared distance is wanted
    Candidates found
    int64_t due     # the count of candidates at which they are thinned next
    int64_t likely  # how many of them have been charged for

cdef struct Desk:
    # One worker's state and memory, for one task.
    int worker
    int64_t first_row
    double credit  # in nanoseconds
    bint offered   # whether the sink has had any pair
    int64_t queued
    int64_t i[QUEUE]
    int64_t j[QUEUE]
    double distances[QUEUE]
    float column_reaches[RUN]
    Row rows[BAND]
    int32_t* totals
    quad* band


cdef inline vf32 lower_end(
    const int32_t* totals, const float* steps, const float* lows, int64_t k, vu32 bias, vf32 step
) noexcept nogil:
    """Of the first range, without the share of the row of X."""
    return fmadd_floats(floats_of(load32(totals + k) - bias) * load_floats(steps + k), step, load_floats(lows + k))


@cython.final
@cython.no_gc
cdef class Screen(Work):
    """Gives a sink the pairs of some rows of X with a part of Y. A task is a band against a stretch of that part.

    The costs are the nanoseconds to screen a pair, to measure one, and that a row of a top-k is expected to spend on
    its candidates. The scan takes over for a while where the screen has cost more than it, by the share `patience`.
    """
    cdef readonly bint gave_way
    cdef Measure exact
    cdef Request request
    cdef Frame frame
    cdef Codes codes
    cdef object kept
    cdef Source x, y
    cdef Scratch scratch
    cdef double screen_cost, exact_cost, opening_cost, patience
    cdef int64_t first_row, end_row, band_rows, block_columns, stretch, stretches
    cdef int64_t capacity  # of a row's candidates, or 0 if none wait

    def __init__(
        self, x, y, Measure exact, Request request, double screen_cost, double exact_cost, double opening_cost,
        double patience,
    ):
        self.kept, self.x, self.y, self.exact, self.request = (x, y), source_of_rows(x), source_of_rows(y), exact, request
        self.screen_cost, self.exact_cost, self.opening_cost = screen_cost, exact_cost, opening_cost
        self.patience = patience

    def search(self, int64_t first_row, int64_t end_row, Codes codes, int workers, progress):
        cdef int64_t n = end_row - first_row, m = codes.end - codes.start, words = codes.frame.words
        if n == 0:
            return
        self.first_row, self.end_row, self.codes, self.frame = first_row, end_row, codes, codes.frame
        workers = threads_for((self.screen_cost + words / 8.0 / n) * n * m + self.opening_cost * n, workers)
        self.exact.reserve(workers, True)
        self.request.reserve(workers)

        self.capacity = 0
        if self.request.bounds != NULL and self.request.column_bounds == NULL:
            self.capacity = round_up(min((32 + words // 4) * self.request.k + 512, m + 1) + 2 * LANES32, 32) + 16
        cdef int64_t tasks = 1 if workers == 1 else workers * (16 if self.request.triangle else 4)
        cdef int64_t tallest = min(rows_in_band(words), 1 + WAITING_BYTES // (12 * self.capacity + 1))
        cdef int64_t bands = max(ceil_div(n, tallest), min(tasks, ceil_div(n, 192)))
        if bands > 1 or n >= 64 * workers:
            bands = round_up(bands, workers)
        self.band_rows = min(round_up(ceil_div(n, bands), rows_in_strip(words)), tallest, n)
        bands = ceil_div(n, self.band_rows)
        self.stretch = round_up(ceil_div(m, 1 if bands >= workers else ceil_div(tasks, bands)), UNIT)
        self.stretches, self.block_columns = ceil_div(m, self.stretch), rows_in_block(words)
        self.scratch = Scratch.__new__(
            Scratch, workers,
            aligned(sizeof(Desk)) + strip_bytes() + band_bytes(self.band_rows, words) + self.frame.room_bytes()
            + self.band_rows * self.capacity * 12,
        )
        self.exact.work = self
        try:
            run_tasks(self, bands * self.stretches, workers, progress)
        finally:
            self.exact.work = self.codes = None

    cdef Desk* open_desk(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        cdef Desk* desk = <Desk*>scratch_of(self.scratch, worker)
        desk.worker, desk.first_row, desk.queued, desk.offered = worker, i0, 0, False
        desk.totals = <int32_t*>(<char*>desk + aligned(sizeof(Desk)))
        desk.band = <quad*>(<char*>desk.totals + strip_bytes())
        cdef char* room = <char*>desk.band + band_bytes(self.band_rows, self.frame.words)
        cdef float* lists = <float*>(room + self.frame.room_bytes())
        cdef Candidates found
        cdef Coded coded
        cdef int64_t i
        for i in range(i0, i1):
            fetch_row(&self.x, min(i + 2, i1 - 1), self.frame.columns)
            coded = self.frame.code(&self.x, i, room)
            put_in_band(self.frame.codes_in(room), self.frame.words, desk.band, i - i0)
            found = Candidates(lists, lists + self.capacity, <uint32_t*>lists + 2 * self.capacity, 0)
            desk.rows[i - i0] = Row(coded, INFINITY, found, self.next_due(0), 0)
            lists += 3 * self.capacity
        return desk

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = self.first_row + task // self.stretches * self.band_rows
        cdef int64_t i, i1 = min(i0 + self.band_rows, self.end_row)
        cdef int64_t start = self.codes.start + task % self.stretches * self.stretch
        cdef int64_t end = min(start + self.stretch, self.codes.end)
        if self.request.triangle:
            start += max(i0 - start, 0) // UNIT * UNIT
        if start >= end or settled(self.request, i0, i1, start, end):
            return
        cdef Desk* desk = self.open_desk(worker, i0, i1)
        cdef double column_cost = self.exact.pair_cost * (i1 - i0)
        cdef double allowance = self.patience * min(column_cost * (end - start), 2e8)
        cdef int64_t j1, j0 = start
        cdef bint opening = True
        desk.credit = allowance
        while j0 < end:
            j1 = min(j0 + self.block_columns, end)
            if not settled(self.request, i0, i1, j0, j1):
                i = self.block(desk, i0, i1, j0, j1, self.opening_cost if opening and self.capacity else 0)
                opening = False
                if desk.credit < 0:
                    if self.capacity and not desk.offered:  # the candidates need not be measured one by one
                        i, j0 = i0, start
                        self.forget(desk, i1 - i0)
                    self.scan(worker, i, i1, j0, j1)
                    # Scan for so long that the loss is a small share of the time.
                    j0 = j1
                    j1 += round_up(<int64_t>min((allowance - desk.credit) / (self.patience * column_cost), end), UNIT)
                    self.scan(worker, i0, i1, j0, min(j1, end))
                    desk.credit, desk.offered, self.gave_way = allowance / 4, True, True
                elif not self.capacity:
                    desk.credit = min(desk.credit, allowance)
            if self.halting(worker):
                return
            j0 = j1
        for i in range(i0, i1):
            if desk.rows[i - i0].found.count:
                self.measure_candidates(desk, i)

    cdef bint halting(self, int worker) noexcept nogil:
        if self.request.sink.full:
            self.stop()
        return self.stopped(worker)

    cdef void scan(self, int worker, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        """Measures every pair of these rows and columns."""
        cdef int64_t i, j, band_end, block_end
        for i from i0 <= i < (i1 if j0 < j1 else i0) by self.exact.band_rows:
            band_end = min(i + self.exact.band_rows, i1)
            self.exact.band(worker, i, band_end)
            for j from (max(j0, i) if self.request.triangle else j0) <= j < j1 by self.exact.block_columns:
                block_end = min(j + self.exact.block_columns, j1)
                if not settled(self.request, i, band_end, j, block_end):
                    self.exact.block(worker, self.request, i, band_end, j, block_end)
                if self.halting(worker):
                    return

    cdef int64_t block(self, Desk* desk, int64_t i0, int64_t i1, int64_t j0, int64_t j1, double opening) noexcept nogil:
        """Returns the row where it stopped, which is i1 unless the credit ran out."""
        cdef const double* bounds = self.request.column_bounds
        cdef int64_t j, r, height, skipped, i = i0, words = self.frame.words
        cdef const uint32_t* panels = self.codes.panels + (j0 - self.codes.start) * words
        if bounds != NULL:
            for j in range(j0, j0 + round_up(j1 - j0, UNIT)):
                desk.column_reaches[j - j0] = self.frame.reach(bounds[min(j, j1 - 1)])
        while i < i1 and desk.credit >= 0:
            if self.request.triangle and i >= j1:
                i = i1
                break
            height = min(rows_in_strip(words), i1 - i)
            skipped = max(i - j0, 0) // UNIT * UNIT if self.request.triangle else 0
            strip_products(
                desk.band + (i - i0) * words, height, panels + skipped * words, j1 - j0 - skipped, words,
                desk.totals + skipped,
            )
            for r in range(height):
                if bounds == NULL:
                    self.sift(desk, i + r, j0, skipped, j1 - j0, desk.totals + r * PITCH, False)
                else:
                    self.sift(desk, i + r, j0, skipped, j1 - j0, desk.totals + r * PITCH, True)
            desk.credit += height * (opening + (j1 - j0 - skipped) * (self.exact.pair_cost - self.screen_cost))
            i += height
        self.flush(desk)
        return i

    cdef inline void sift(
        self, Desk* desk, int64_t i, int64_t j0, int64_t skipped, int64_t count, const int32_t* totals, bint by_columns
    ) noexcept nogil:
        """The first test of row i against the block, with the columns' bounds too if `by_columns`. It marks the
        vectors that pass, as a branch on each would often be mispredicted."""
        cdef Row* row = desk.rows + (i - desk.first_row)
        cdef const float* steps = self.codes.steps + (j0 - self.codes.start)
        cdef const float* lows = self.codes.lows + (j0 - self.codes.start)
        cdef vu32 bias = splat32(CODE_BIAS * row.coded.sum)
        cdef vf32 step = splat_float(-2 * row.coded.step), lower, least, other
        cdef int32_t marks[MARKS]
        cdef int64_t k, marked = 0
        row.reach = min(row.reach, self.frame.reach(row_bound(self.request, i)))
        cdef vf32 low = splat_float(row.coded.low), room = splat_float(row.reach) - low
        if not (by_columns or self.capacity):  # mostly none passes, which this finds in half the time
            least = other = splat_float(INFINITY)
            for k from skipped <= k < count by 2 * LANES32:
                least = min_floats(lower_end(totals, steps, lows, k, bias, step), least)
                other = min_floats(lower_end(totals, steps, lows, k + LANES32, bias, step), other)
            if not floats_at_most(min_floats(least, other), room):
                return
        for k from skipped <= k < count by LANES32:
            marks[marked], lower = <int32_t>k, lower_end(totals, steps, lows, k, bias, step)
            marked += 0 != floats_at_most(
                lower, max_floats(room, load_floats(desk.column_reaches + k) - low) if by_columns else room
            )
        if marked:
            self.examine(desk, i, j0, marks, marked, totals)

    cdef void examine(
        self, Desk* desk, int64_t i, int64_t j0, const int32_t* marks, int64_t marked, const int32_t* totals
    ) noexcept nogil:
        """Finds both ranges for the vectors of the block that begin at `marks`, and takes up what is in reach."""
        cdef Row* row = desk.rows + (i - desk.first_row)
        cdef Coded x = row.coded
        cdef int64_t mark, k, at, j
        cdef vf32 product, norms, error, square, doubt, gap, lower, upper, reach
        cdef unsigned lanes
        desk.credit -= HIT_COST * marked
        for mark in range(marked):
            k = marks[mark]
            at = j0 + k - self.codes.start
            product = floats_of(load32(totals + k) - splat32(CODE_BIAS * x.sum)) * load_floats(self.codes.steps + at)
            product *= splat_float(2 * x.step)
            norms = splat_float(x.norm) + load_floats(self.codes.norms + at)
            error = splat_float(x.error) + load_floats(self.codes.errors + at)
            square, doubt = norms - product, norms * splat_float(<float>SLACK)
            gap = sqrt_floats(square + doubt)
            lower = max_floats(
                square - doubt - (gap + gap) * error, splat_float(x.low) + load_floats(self.codes.lows + at) - product
            )
            reach = splat_float(row.reach)
            if self.request.column_bounds != NULL:
                reach = max_floats(reach, load_floats(desk.column_reaches + k))
            lanes = floats_at_most(lower, reach)
            if self.request.triangle:
                lanes &= ~first_lanes(i - j0 - k + 1)
            elif self.request.skips_diagonal and <uint64_t>(i - j0 - k) < LANES32:
                lanes &= ~(1u << (i - j0 - k))
            if not self.capacity:
                while lanes:
                    j, lanes = j0 + k + lowest_bit(lanes), lanes & (lanes - 1)
                    if not settled(self.request, i, i + 1, j, j + 1):
                        self.enqueue(desk, i, j)
                continue
            upper = min_floats(
                splat_float(x.high) + load_floats(self.codes.highs + at) - product, (gap + error) * (gap + error)
            )
            add_candidates(&row.found, float_bits(lower), float_bits(upper), counting_from(<uint32_t>at), lanes)
            if row.found.count >= row.due:
                self.thin(desk, row)
                if 3 * row.found.count > 2 * (self.capacity - 2 * LANES32):
                    self.measure_candidates(desk, i)

    cdef inline int64_t next_due(self, int64_t count) noexcept nogil:
        return min(2 * count + self.request.k + 24, self.capacity - 2 * LANES32)

    cdef float thin(self, Desk* desk, Row* row) noexcept nogil:
        """Drops the candidates that k others are sure to beat. Returns the upper end of those."""
        cdef float end = upper_end(&row.found, self.request.k)
        row.reach = min(row.reach, end)
        cdef int64_t likely = keep_within(&row.found, row.reach, end)
        desk.credit -= (likely - row.likely) * self.exact_cost
        row.due, row.likely = self.next_due(row.found.count), likely
        return end

    cdef void forget(self, Desk* desk, int64_t rows) noexcept nogil:
        cdef int64_t r
        for r in range(rows):
            desk.rows[r].found.count = desk.rows[r].likely = 0

    cdef void measure_candidates(self, Desk* desk, int64_t i) noexcept nogil:
        """First the k most promising, whose distances then rule out most of the others."""
        cdef Row* row = desk.rows + (i - desk.first_row)
        cdef float end = self.thin(desk, row)
        cdef int64_t k
        for k in range(row.found.count):
            if row.found.uppers[k] <= end:
                self.enqueue(desk, i, self.codes.start + row.found.columns[k])
                row.found.lowers[k] = NAN
        self.flush(desk)
        row.reach = min(row.reach, self.frame.reach(row_bound(self.request, i)))
        keep_within(&row.found, row.reach, 0)
        for k in range(row.found.count):
            self.enqueue(desk, i, self.codes.start + row.found.columns[k])
        self.flush(desk)
        desk.credit += row.likely * self.exact_cost
        row.found.count, row.due, row.likely = 0, self.next_due(0), 0

    cdef inline void enqueue(self, Desk* desk, int64_t i, int64_t j) noexcept nogil:
        desk.i[desk.queued], desk.j[desk.queued] = i, j
        desk.queued += 1
        desk.credit -= self.exact_cost
        fetch_row(&self.y, j, self.frame.columns)
        if desk.queued == QUEUE:
            self.flush(desk)

    cdef void flush(self, Desk* desk) noexcept nogil:
        cdef int64_t k, count = desk.queued
        desk.queued = 0
        if count == 0 or self.halting(desk.worker):
            return
        self.exact.listed(desk.worker, desk.i, desk.j, count, desk.distances)
        for k in range(count):
            self.request.offer(desk.worker, desk.i[k], desk.j[k], desk.distances[k])
        desk.offered = True
