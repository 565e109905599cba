"""A search that rules pairs out by their quantised rows, and has the measure compute the rest.

Under a threshold, survivors are measured at once. So they are where columns have bounds too, which suits rows
that know good bounds already. In any other top-k they wait as candidates until the row has met all of its columns.

A task keeps account of the time that it has saved over the scan, and falls back on the scan when that runs out.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ...engine.core cimport Measure, Request, row_bound, settled
from ...engine.search cimport Pending, Search, enqueue
from ...engine.threads cimport Scratch, scratch_of
from ...simd.int8 cimport *
from ...simd.vector cimport *
from ...util.arrays cimport aligned, ceil_div, data_of, round_up
from ..source cimport Source, source_of
from .candidates cimport Candidates, add_candidates, first_lanes, keep_within, upper_end
from .products cimport (
    BAND, PITCH, RUN, UNIT, band_bytes, expect_products, fetch_row, put_in_band, rows_in_band, rows_in_block,
    rows_in_strip, strip_bytes, strip_products,
)
from .quantise cimport ERRORS, HIGHS, LOWS, NORMS, SLACK, STEPS, TERMS, Frame, Quantised

cnp.import_array()

cdef enum:  # for safety
    MARKS = RUN // LANES32 + 1
    OVERRUN = 2 * LANES32  # candidates that a row may gain after it is due, and a vector stored past those
    CANDIDATE_BYTES = 12
    WAITING_BYTES = 1 << 24  # for the candidates of each worker

cdef enum:  # for speed
    LEAST_CANDIDATES = 512  # that a row has room for
    CANDIDATES_PER_NEIGHBOUR = 32  # and one more for each 4 words, as wider rows have more
    THINNING_GAP = 24  # candidates beyond k that come in between two thinnings, at least
    LINE_FLOATS = 16  # a list is an odd number of cache lines, so that the lists fall in different sets
    TASKS_PER_WORKER = 4
    TRIANGLE_TASKS_PER_WORKER = 16  # these differ in size
    SHORT_BAND = 192  # rows; bands are cut no shorter to make up the tasks
    LEAST_SHARE = 64  # rows for each worker, from which each gets as many bands

cdef double WORD_COST = 0.125  # nanoseconds to read a word of Y from memory
cdef double HIT_COST = 5  # nanoseconds for a vector of pairs that the first test did not rule out
cdef double LONGEST_SCAN = 2e8  # nanoseconds; a longer task earns no more patience
cdef double RETRY_SHARE = 0.25  # of a task's allowance, which the screen gets anew after a scan

cdef struct Row:
    Quantised quantised
    float limit  # no pair with a greater squared distance is wanted
    Candidates found
    int64_t due     # the count of candidates at which they are thinned next
    int64_t likely  # how many of them have been charged for

cdef struct Workspace:
    # One worker's state and memory, for one task.
    int worker
    int64_t first_row
    double credit  # in nanoseconds
    bint offered   # whether any pair is on its way to the sink
    Pending pending
    float column_limits[RUN]
    Row rows[BAND]
    int32_t* totals
    quad* band


cdef struct Terms:
    # Of some rows of Y.
    const float* steps
    const float* lows
    const float* norms
    const float* errors


cdef inline vf32 product_error(const Quantised* x, const float* norms, const float* errors) noexcept nogil:
    return fmadd_floats(splat_float(x.error), load_floats(norms), splat_float(x.norm) * load_floats(errors))


cdef inline vf32 lower_end(const Quantised* x, Terms y, const int32_t* totals, int64_t k, bint inner) noexcept nogil:
    """Of the first range, without the `low` of the row of X."""
    cdef vf32 product = floats_of(load32(totals + k) - splat32(BYTE_BIAS * x.sum)) * load_floats(y.steps + k)
    cdef vf32 lower = fmadd_floats(product, splat_float(-x.step if inner else -2 * x.step), load_floats(y.lows + k))
    return lower - product_error(x, y.norms + k, y.errors + k) if inner else lower


@cython.final
@cython.no_gc
cdef class Screen(Search):
    """Searches rows `start` .. `end - 1` of Y, given as `quantise` made them. A task is a band against a stretch.

    The costs are the nanoseconds to screen a pair, to measure one, and that a row of a top-k is expected to spend on
    its candidates. The scan takes over for a while where the screen has cost more than it, by the share `patience`.
    """
    cdef readonly bint fell_back
    cdef Frame frame
    cdef object arrays
    cdef Source x, y
    cdef const uint32_t* panels
    cdef const float* steps
    cdef const float* lows
    cdef const float* highs
    cdef const float* norms
    cdef const float* errors
    cdef Scratch scratch
    cdef double screen_cost, exact_cost, opening_cost, patience
    cdef int64_t first_row, end_row, first_column, end_column, band_rows, block_columns, stretch, stretches
    cdef int64_t capacity  # of a row's candidates, or 0 if none wait

    def __cinit__(self, Frame frame not None, y, selection, int64_t start, int64_t end, panels, terms):
        cdef int64_t padded = round_up(end - start, UNIT)
        if len(panels) != padded * frame.words or len(terms) != padded * TERMS:
            raise ValueError("these quantised rows were made for other rows, or for another instruction set")
        self.frame, self.arrays, self.y = frame, (y, selection, panels, terms), source_of(y, selection)
        self.first_column, self.end_column, self.panels = start, end, <uint32_t*>data_of(panels, 4)
        cdef const float* first = <float*>data_of(terms, 4)
        self.steps, self.lows, self.highs = first + STEPS * padded, first + LOWS * padded, first + HIGHS * padded
        self.norms, self.errors = first + NORMS * padded, first + ERRORS * padded

    def search(
        self, x, selection, int64_t start, int64_t end, Measure measure, Request request, costs, double patience,
        int workers, progress,
    ):
        """Gives the request the pairs of rows `start` .. `end - 1` of X."""
        cdef int64_t n = end - start, m = self.end_column - self.first_column, words = self.frame.words
        if n == 0 or m == 0:
            return
        self.x, self.first_row, self.end_row, self.patience = source_of(x, selection), start, end, patience
        self.screen_cost, self.exact_cost, self.opening_cost = costs
        expect_products(<double>n * m, words)
        cdef double cost = (self.screen_cost * n + WORD_COST * words) * m + self.opening_cost * n
        self.prepare(measure, request, cost, workers, True)
        self.capacity = 0
        if request.k and request.column_bounds == NULL:
            self.capacity = min((CANDIDATES_PER_NEIGHBOUR + words // 4) * request.k + LEAST_CANDIDATES, m + 1)
            self.capacity = round_up(self.capacity + OVERRUN, 2 * LINE_FLOATS) + LINE_FLOATS
        self.cut_into_tasks(n, m)
        self.scratch = Scratch.__new__(
            Scratch, self.workers,
            aligned(sizeof(Workspace)) + strip_bytes() + band_bytes(self.band_rows, words) + self.frame.room_bytes()
            + self.band_rows * self.capacity * CANDIDATE_BYTES,
        )
        self.start(ceil_div(n, self.band_rows) * self.stretches, progress)

    cdef void cut_into_tasks(self, int64_t n, int64_t m) noexcept:
        """Y is cut only where there are fewer bands than workers."""
        cdef int64_t workers = self.workers, words = self.frame.words, tasks = 1
        if workers > 1:
            tasks = workers * (TRIANGLE_TASKS_PER_WORKER if self.request.triangle else TASKS_PER_WORKER)
        cdef int64_t tallest = min(rows_in_band(words), 1 + WAITING_BYTES // (CANDIDATE_BYTES * self.capacity + 1))
        cdef int64_t bands = max(ceil_div(n, tallest), min(tasks, ceil_div(n, SHORT_BAND)))
        if bands > 1 or n >= LEAST_SHARE * workers:
            bands = round_up(bands, workers)
        self.band_rows = min(round_up(ceil_div(n, bands), rows_in_strip(words)), tallest, n)
        bands = ceil_div(n, self.band_rows)
        self.stretch = round_up(ceil_div(m, 1 if bands >= workers else ceil_div(tasks, bands)), UNIT)
        self.stretches, self.block_columns = ceil_div(m, self.stretch), rows_in_block(words)

    cdef Workspace* open_workspace(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        space.worker, space.first_row, space.pending.count, space.offered = worker, i0, 0, False
        space.totals = <int32_t*>(<char*>space + aligned(sizeof(Workspace)))
        space.band = <quad*>(<char*>space.totals + strip_bytes())
        cdef char* room = <char*>space.band + band_bytes(self.band_rows, self.frame.words)
        cdef float* lists = <float*>(room + self.frame.room_bytes())
        cdef Row* row
        cdef int64_t i
        for i in range(i0, i1):
            fetch_row(&self.x, min(i + 2, i1 - 1), self.frame.columns)
            row = space.rows + (i - i0)
            row.quantised = self.frame.quantise(&self.x, i, room)
            put_in_band(self.frame.bytes_in(room), self.frame.words, space.band, i - i0)
            row.found = Candidates(lists, lists + self.capacity, <uint32_t*>lists + 2 * self.capacity, 0)
            row.limit, row.due, row.likely = INFINITY, self.next_due(0), 0
            lists += 3 * self.capacity
        return space

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i0 = self.first_row + task // self.stretches * self.band_rows
        cdef int64_t i, i1 = min(i0 + self.band_rows, self.end_row)
        cdef int64_t start = self.first_column + task % self.stretches * self.stretch
        cdef int64_t end = min(start + self.stretch, self.end_column)
        if self.request.triangle:
            start += max(i0 - start, 0) // UNIT * UNIT
        if start >= end or settled(self.request, i0, i1, start, end):
            return
        cdef Workspace* space = self.open_workspace(worker, i0, i1)
        cdef double column_cost = self.measure.pair_cost * (i1 - i0)
        cdef double allowance = self.patience * min(column_cost * (end - start), LONGEST_SCAN)
        cdef int64_t r, j1, j0 = start
        cdef bint opening = True
        space.credit = allowance
        while j0 < end:
            j1 = min(j0 + self.block_columns, end)
            if not settled(self.request, i0, i1, j0, j1):
                i = self.block(space, i0, i1, j0, j1, self.opening_cost if opening and self.capacity else 0)
                opening = False
                if space.credit < 0:
                    if self.capacity and not space.offered:  # the candidates need not be measured one by one
                        i, j0 = i0, start
                        for r in range(i1 - i0):
                            space.rows[r].found.count = space.rows[r].likely = 0
                    self.scan(worker, i, i1, j0, j1)
                    # Scan for so long that the loss is a small share of the time.
                    j0 = j1
                    j1 += round_up(<int64_t>min((allowance - space.credit) / (self.patience * column_cost), end), UNIT)
                    self.scan(worker, i0, i1, j0, min(j1, end))
                    space.credit, space.offered, self.fell_back = RETRY_SHARE * allowance, True, True
                elif not self.capacity:
                    space.credit = min(space.credit, allowance)
            if self.stopped(worker):
                return
            j0 = j1
        for i in range(i0, i1):
            if space.rows[i - i0].found.count:
                self.measure_candidates(space, i)

    cdef int64_t block(
        self, Workspace* space, int64_t i0, int64_t i1, int64_t j0, int64_t j1, double opening
    ) noexcept nogil:
        """Returns the row where it stopped, which is i1 unless the credit ran out."""
        cdef const double* bounds = self.request.column_bounds
        cdef int64_t j, r, height, skipped, i = i0, words = self.frame.words
        cdef const uint32_t* panels = self.panels + (j0 - self.first_column) * words
        if bounds != NULL:
            for j in range(j0, j0 + round_up(j1 - j0, UNIT)):
                space.column_limits[j - j0] = self.frame.limit(bounds[min(j, j1 - 1)])
        while i < i1 and space.credit >= 0:
            if self.request.triangle and i >= j1:
                i = i1
                break
            height = min(rows_in_strip(words), i1 - i)
            skipped = max(i - j0, 0) // UNIT * UNIT if self.request.triangle else 0
            strip_products(
                space.band + (i - i0) * words, height, panels + skipped * words, j1 - j0 - skipped, words,
                space.totals + skipped,
            )
            for r in range(height):
                if self.frame.inner:
                    self.first_test(space, i + r, j0, skipped, j1 - j0, space.totals + r * PITCH, bounds != NULL, True)
                elif bounds == NULL:
                    self.first_test(space, i + r, j0, skipped, j1 - j0, space.totals + r * PITCH, False, False)
                else:
                    self.first_test(space, i + r, j0, skipped, j1 - j0, space.totals + r * PITCH, True, False)
            space.credit += height * (opening + (j1 - j0 - skipped) * (self.measure.pair_cost - self.screen_cost))
            i += height
        self.flush(space.worker, &space.pending)
        return i

    cdef inline void first_test(
        self, Workspace* space, int64_t i, int64_t j0, int64_t skipped, int64_t count, const int32_t* totals,
        bint by_columns, bint inner,
    ) noexcept nogil:
        """Row i against the block by the first range, with the columns' bounds too if `by_columns`. It marks the
        vectors that pass, as a branch on each would often be mispredicted."""
        cdef Row* row = space.rows + (i - space.first_row)
        cdef int64_t k, marked = 0, at = j0 - self.first_column
        cdef Quantised x = row.quantised
        cdef Terms y = Terms(self.steps + at, self.lows + at, self.norms + at, self.errors + at)
        cdef vf32 lower, least, other
        cdef int32_t marks[MARKS]
        row.limit = min(row.limit, self.frame.limit(row_bound(self.request, i)))
        cdef vf32 low = splat_float(x.low), room = splat_float(row.limit) - low
        if not (by_columns or self.capacity):  # mostly none passes, which this finds in half the time
            least = other = splat_float(INFINITY)
            for k from skipped <= k < count by 2 * LANES32:
                least = min_floats(lower_end(&x, y, totals, k, inner), least)
                other = min_floats(lower_end(&x, y, totals, k + LANES32, inner), other)
            if not floats_at_most(min_floats(least, other), room):
                return
        for k from skipped <= k < count by LANES32:
            marks[marked], lower = <int32_t>k, lower_end(&x, y, totals, k, inner)
            marked += 0 != floats_at_most(
                lower, max_floats(room, load_floats(space.column_limits + k) - low) if by_columns else room
            )
        if marked:
            self.second_test(space, i, j0, marks, marked, totals)

    cdef void second_test(
        self, Workspace* space, int64_t i, int64_t j0, const int32_t* marks, int64_t marked, const int32_t* totals
    ) noexcept nogil:
        """Finds both ranges for the vectors of the block that begin at `marks`, and takes those in range."""
        cdef Row* row = space.rows + (i - space.first_row)
        cdef Quantised x = row.quantised
        cdef int64_t mark, k, at, j
        cdef vf32 product, norms, error, square, doubt, gap, lower, upper, limit
        cdef unsigned lanes
        space.credit -= HIT_COST * marked
        for mark in range(marked):
            k = marks[mark]
            at = j0 + k - self.first_column
            product = floats_of(load32(totals + k) - splat32(BYTE_BIAS * x.sum)) * load_floats(self.steps + at)
            product *= splat_float(x.step if self.frame.inner else 2 * x.step)
            lower = splat_float(x.low) + load_floats(self.lows + at) - product
            upper = splat_float(x.high) + load_floats(self.highs + at) - product
            if self.frame.inner:
                error = product_error(&x, self.norms + at, self.errors + at)
                lower, upper = lower - error, upper + error
            else:
                norms = splat_float(x.norm) + load_floats(self.norms + at)
                error = splat_float(x.error) + load_floats(self.errors + at)
                square, doubt = norms - product, norms * splat_float(<float>SLACK)
                gap = sqrt_floats(square + doubt)
                lower = max_floats(square - doubt - (gap + gap) * error, lower)
                upper = min_floats(upper, (gap + error) * (gap + error))
            limit = splat_float(row.limit)
            if self.request.column_bounds != NULL:
                limit = max_floats(limit, load_floats(space.column_limits + k))
            lanes = floats_at_most(lower, limit)
            if self.request.triangle:
                lanes &= ~first_lanes(i - j0 - k + 1)
            elif self.request.skips_diagonal and <uint64_t>(i - j0 - k) < LANES32:
                lanes &= ~(1u << (i - j0 - k))
            if not self.capacity:
                while lanes:
                    j, lanes = j0 + k + lowest_bit(lanes), lanes & (lanes - 1)
                    if not settled(self.request, i, i + 1, j, j + 1):
                        self.take(space, i, j)
                continue
            add_candidates(&row.found, float_bits(lower), float_bits(upper), counting_from(<uint32_t>at), lanes)
            if row.found.count >= row.due:
                self.thin(space, row)
                if 3 * row.found.count > 2 * (self.capacity - OVERRUN):  # too many ties to thin
                    self.measure_candidates(space, i)

    cdef inline int64_t next_due(self, int64_t count) noexcept nogil:
        return min(2 * count + self.request.k + THINNING_GAP, self.capacity - OVERRUN)

    cdef float thin(self, Workspace* space, Row* row) noexcept nogil:
        """Drops the candidates that k others are sure to beat. Returns the upper end of those."""
        cdef float end = upper_end(&row.found, self.request.k)
        row.limit = min(row.limit, end)
        cdef int64_t likely = keep_within(&row.found, row.limit, end)
        space.credit -= (likely - row.likely) * self.exact_cost
        row.due, row.likely = self.next_due(row.found.count), likely
        return end

    cdef void measure_candidates(self, Workspace* space, int64_t i) noexcept nogil:
        """First the k most promising, whose distances then rule out most of the others."""
        cdef Row* row = space.rows + (i - space.first_row)
        cdef float end = self.thin(space, row)
        cdef int64_t k
        for k in range(row.found.count):
            if row.found.uppers[k] <= end:
                self.take(space, i, self.first_column + row.found.columns[k])
                row.found.lowers[k] = NAN
        self.flush(space.worker, &space.pending)
        row.limit = min(row.limit, self.frame.limit(row_bound(self.request, i)))
        keep_within(&row.found, row.limit, 0)
        for k in range(row.found.count):
            self.take(space, i, self.first_column + row.found.columns[k])
        self.flush(space.worker, &space.pending)
        space.credit += row.likely * self.exact_cost
        row.found.count, row.due, row.likely = 0, self.next_due(0), 0

    cdef inline void take(self, Workspace* space, int64_t i, int64_t j) noexcept nogil:
        space.credit, space.offered = space.credit - self.exact_cost, True
        fetch_row(&self.y, j, self.frame.columns)
        enqueue(self, space.worker, &space.pending, i, j, True)
