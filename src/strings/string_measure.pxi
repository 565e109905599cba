# The measure that the engine runs.

cdef enum:
    FEW_ROWS = 3  # fewer than this do not repay packing
    BLOCK_BITS = 1 << 17  # in the lanes of a block, so that the rows of a usual alphabet stay in cache
    LONGEST_TEXT = 4 * LONGEST_IN_LANE  # a longer one would keep Ctrl-C waiting while it crosses the lanes


cdef struct Workspace:
    int32_t counts[RUN + SHORT_LANES]
    double values[RUN + 8]
    double lengths[RUN + 8]
    Layout layout


cdef inline int64_t most_edits(double bound, int64_t longer, bint normalized) noexcept nogil:
    """No pair with more edits is within the bound."""
    return <int64_t>min(bound * max(longer, 1) + 1e-6 if normalized else bound, <double>MOST_CODE_POINTS)


@cython.final
cdef class EditMeasure(Measure):
    """Levenshtein distance. If `normalized`, it is divided by the longer length."""
    cdef Texts x, y
    cdef bint wide, normalized, similarity
    cdef int64_t row_bytes  # of the table of masks, or 0 if no strings go in lanes

    def __cinit__(self, Texts x, Texts y, bint normalized, bint similarity):
        self.x, self.y, self.n, self.m, self.wide = x, y, x.count, y.count, x.wide or y.wide
        self.normalized, self.similarity = normalized, similarity
        self.listed_bytes = sizeof(Pad) + max(x.longest, y.longest)
        self.scan_bytes = aligned(sizeof(Workspace))
        cdef double length = y.mean_length(), steps = 2 + x.mean_length(), bits = 8 + 1.2 * length
        if self.n >= FEW_ROWS and y.shortest <= LONGEST_IN_LANE:
            self.unit = 8 * TILE_BYTES // lane_bits(<int64_t>length)
            self.pair_cost = 0.1 + steps * bits / (6.5 * VECTOR_BYTES) + 2 * length / self.n
            self.row_bytes = min(ROW_BYTES, TILE_BYTES * (2 + 8 * self.m // TILE_BYTES) * (1 + y.longest // 64))
            self.scan_bytes += (self.row_bytes + 64) * (4 + min(TABLE_ROWS, 3 * y.start_data[self.m]))
        else:
            self.unit, self.pair_cost = 1, 8 + (1 + length) * (1.2 + steps / 64)
        self.block_columns = self.unit * max(1, min(RUN, <int64_t>(BLOCK_BITS / bits)) // self.unit)
        self.band_rows = max(FEW_ROWS, min(2 * RUN, <int64_t>(10e6 / self.pair_cost / self.block_columns)))
        if length > 64:  # a few rows repay packing, and too few columns to share out may hold much work
            self.band_rows = min(self.band_rows, max(self.n // 8, 6))

    cdef int reserve(self, int workers, bint scanning) except -1:
        cdef int worker
        Measure.reserve(self, workers, scanning)
        for worker in range(workers):
            memset(self.pad(worker), 0, sizeof(Pad))
        return 0

    cdef inline Pad* pad(self, int worker) noexcept nogil:
        return <Pad*>scratch_of(self.scratch, worker)

    cdef inline Workspace* space(self, int worker) noexcept nogil:
        return <Workspace*>(scratch_of(self.scratch, worker) + aligned(self.listed_bytes))

    cdef inline int64_t edits(self, int worker, Text a, Text b, int64_t limit) noexcept nogil:
        return edit_distance(self.pad(worker), a, b, limit, self.wide, self.work, worker)

    cdef inline double value(self, int64_t edits, int64_t longer) noexcept nogil:
        if not self.normalized:
            return edits
        longer = max(longer, 1)
        return (longer - edits if self.similarity else edits) / <double>longer

    cdef void block(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Workspace* space = self.space(worker)
        cdef Layout* layout = &space.layout
        cdef int64_t i, k, first, row_bytes, count = j1 - j0
        if self.row_bytes:
            row_bytes = plan_tiles(layout, self.y, j0, count)
            if row_bytes > self.row_bytes:
                self.block(worker, request, i0, i1, j0, j0 + count // 2)
                self.block(worker, request, i0, i1, j0 + count // 2, j1)
                return
            layout.saved = <vu32*>(<char*>space + aligned(sizeof(Workspace)))
            layout.table = <char*>layout.saved + 2 * row_bytes
            fill_table(layout, self.y, j0, row_bytes, self.wide)
        if self.normalized:
            for k in range(count):
                space.lengths[k] = self.y.length(j0 + k)
        for i in range(i0, min(i1, j1 - 1) if request.triangle else i1):
            first = max(i + 1 - j0, 0) if request.triangle else 0
            if self.row_bytes and self.x.length(i) <= LONGEST_TEXT:
                count_in_lanes(layout, self.x.text(i), first, self.wide, space.counts)
                for k in layout.columns[layout.in_lanes:layout.column_count]:
                    if k >= first:
                        space.counts[k] = self.edits_for(worker, request, i, j0 + k)
            else:
                self.count_row(worker, request, i, j0, first, count, space.counts)
            if self.x.length(i) + self.y.longest > 256 and self.work.stopped(worker):
                return
            self.finish(worker, request, i, j0, first, count)

    cdef int64_t edits_for(self, int worker, Request request, int64_t i, int64_t j) noexcept nogil:
        """Exact if the sink wants the pair, and else enough for it not to."""
        cdef Text a = self.x.text(i), b = self.y.text(j)
        cdef int64_t limit = MOST_CODE_POINTS
        cdef double bound
        cdef const double* bounds = request.column_bounds
        if request.matrix.data == NULL:
            bound = max(row_bound(request, i), 0 if bounds == NULL else bounds[j])
            limit = most_edits(bound, max(a.length, b.length), self.normalized)
        return self.edits(worker, a, b, limit)

    cdef void count_row(
        self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count, int32_t* counts
    ) noexcept nogil:
        cdef Text pattern = self.x.text(i)
        cdef uint64_t* table = self.pad(worker).table
        cdef int64_t k
        if pattern.length > 64:
            for k in range(first, count):
                counts[k] = self.edits_for(worker, request, i, j0 + k)
            return
        mark(table, 1, pattern, self.wide, True)
        for k in range(first, count):
            counts[k] = marked_distance(table, pattern.length, self.y.text(j0 + k), self.wide)
        mark(table, 1, pattern, self.wide, False)

    cdef void finish(self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count) noexcept nogil:
        cdef Workspace* space = self.space(worker)
        cdef vec edits, longer, length = splat(max(self.x.length(i), 1))
        cdef int64_t k
        if not self.normalized:
            deliver(request, worker, i, j0 + first, <const int32_t*>space.counts + first, count - first)
            return
        for k from first <= k < count by LANES:
            edits, longer = load_int32(space.counts + k), vmax(load(space.lengths + k), length)
            store(space.values + k, (longer - edits if self.similarity else edits) / longer)
        deliver(request, worker, i, j0 + first, <const real*>space.values + first, count - first)

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef int64_t k
        cdef Text a, b
        for k in range(count):
            a, b = self.x.text(i[k]), self.y.text(j[k])
            out[k] = self.value(self.edits(worker, a, b, MOST_CODE_POINTS), max(a.length, b.length))
