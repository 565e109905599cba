# The measures that the engine runs.

cdef enum:
    FEW_ROWS = 3  # fewer than this do not repay packing


cdef struct Workspace:
    int32_t counts[RUN + SHORT_LANES]
    double values[RUN + 8]
    double lengths[RUN + 8]
    Layout layout


cdef class StringMeasure(Measure):
    cdef Texts x, y
    cdef bint wide, normalized, similarity

    def __cinit__(self, Texts x, Texts y, *_):
        self.x, self.y, self.n, self.m, self.wide = x, y, x.count, y.count, x.wide or y.wide

    cdef inline char* space(self, int worker) noexcept nogil:
        return scratch_of(self.scratch, worker) + aligned(self.listed_bytes)

    cdef inline bint stopped(self, int worker) noexcept nogil:
        return self.work is not None and self.work.stopped(worker)


@cython.final
cdef class EditMeasure(StringMeasure):
    """Levenshtein distance. If `normalized`, it is divided by the longer length."""
    cdef int64_t row_bytes

    def __cinit__(self, Texts x, Texts y, bint normalized, bint similarity):
        self.normalized, self.similarity = normalized, similarity
        cdef double steps = 2 + x.mean_length(), bits = 8 + 1.2 * y.mean_length()
        cdef bint in_lanes = self.n >= FEW_ROWS and y.mean_length() < LONGEST_IN_LANE
        if in_lanes:
            self.pair_cost = 0.1 + steps * bits / (9.0 * VECTOR_BYTES)
        else:
            self.pair_cost = 5 + (1 + y.mean_length()) * (1.2 + steps / 64)
        # A run is one row of the table at most, and a block about 10 ms.
        self.block_columns = max(1, min(RUN, <int64_t>(16 * ROW_BYTES / bits), <int64_t>(1e7 / self.pair_cost)))
        self.unit = 1 << min(bit_length(self.block_columns) - 1, 7)
        self.block_columns -= self.block_columns % self.unit
        self.band_rows = min(2 * RUN, <int64_t>(1e7 / self.pair_cost / self.block_columns))
        self.band_rows = self.unit * max(1, self.band_rows // self.unit)
        self.listed_bytes = sizeof(Pad) + max(x.longest, y.longest)
        self.scan_bytes = aligned(sizeof(Workspace))
        if self.n >= FEW_ROWS:
            self.row_bytes = min(
                ROW_BYTES, TILE_BYTES * (2 + ceil_div(self.m, TILE_BYTES // 8)) * (1 + y.longest // 64)
            )
            self.scan_bytes += (self.row_bytes + 64) * (2 + min(TABLE_ROWS, 3 * y.start_data[self.m]))

    cdef int reserve(self, int workers, bint scanning) except -1:
        cdef int worker
        Measure.reserve(self, workers, scanning)
        for worker in range(workers):
            memset(self.pad(worker), 0, sizeof(Pad))
        return 0

    cdef inline Pad* pad(self, int worker) noexcept nogil:
        return <Pad*>scratch_of(self.scratch, worker)

    cdef inline int64_t edits(self, int worker, Text a, Text b, int64_t limit) noexcept nogil:
        return edit_distance(self.pad(worker), a, b, limit, self.wide, self.work, worker)

    cdef inline int64_t most_edits(self, double bound, int64_t longer) noexcept nogil:
        """No pair with more edits is within the bound."""
        return <int64_t>min(bound * longer + 1e-6 if self.normalized else bound, <double>MOST_CODE_POINTS)

    cdef inline double value(self, int64_t edits, int64_t longer) noexcept nogil:
        if not self.normalized:
            return edits
        longer = max(longer, 1)
        return (longer - edits if self.similarity else edits) / <double>longer

    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Workspace* space = <Workspace*>self.space(worker)
        cdef Layout* layout = &space.layout
        cdef int64_t i, k, first, row_bytes, count = j1 - j0
        cdef bint in_lanes = self.n >= FEW_ROWS
        if in_lanes:
            row_bytes = plan_tiles(layout, self.y, j0, count)
            if row_bytes > self.row_bytes:
                self.block(worker, sink, i0, i1, j0, j0 + count // 2)
                self.block(worker, sink, i0, i1, j0 + count // 2, j1)
                return
            layout.table = <char*>space + aligned(sizeof(Workspace))
            fill_table(layout, self.y, j0, row_bytes, self.wide)
        if self.normalized:
            for k in range(count):
                space.lengths[k] = self.y.length(j0 + k)
        for i in range(i0, min(i1, j1 - 1) if sink.triangle else i1):
            first = max(i + 1 - j0, 0) if sink.triangle else 0
            if in_lanes:
                count_in_lanes(layout, self.x.text(i), first, self.wide, space.counts)
                for k in layout.columns[layout.in_lanes:layout.column_count]:
                    if k >= first:
                        space.counts[k] = self.edits_for(worker, sink, i, j0 + k)
            else:
                self.count_row(worker, sink, i, j0, first, count, space.counts)
            if self.x.length(i) + self.y.longest > 256 and self.stopped(worker):
                return
            self.finish(worker, sink, i, j0, first, count)

    cdef int64_t edits_for(self, int worker, Sink sink, int64_t i, int64_t j) noexcept nogil:
        """Exact if the sink wants the pair, and else enough for it not to."""
        cdef Text a = self.x.text(i), b = self.y.text(j)
        cdef int64_t limit = MOST_CODE_POINTS
        cdef double bound
        cdef const double* bounds = column_bounds(sink)
        if sink.data == NULL:
            bound = max(row_bound(sink, i), 0 if bounds == NULL else bounds[j])
            limit = self.most_edits(bound, max(a.length, b.length, 1))
        return self.edits(worker, a, b, limit)

    cdef void count_row(
        self, int worker, Sink sink, int64_t i, int64_t j0, int64_t first, int64_t count, int32_t* counts
    ) noexcept nogil:
        cdef Text pattern = self.x.text(i)
        cdef uint64_t* table = self.pad(worker).table
        cdef int64_t k
        if pattern.length > 64:
            for k in range(first, count):
                counts[k] = self.edits_for(worker, sink, i, j0 + k)
            return
        mark(table, 1, pattern, self.wide, True)
        for k in range(first, count):
            counts[k] = marked_distance(table, pattern.length, self.y.text(j0 + k), self.wide)
        mark(table, 1, pattern, self.wide, False)

    cdef void finish(self, int worker, Sink sink, int64_t i, int64_t j0, int64_t first, int64_t count) noexcept nogil:
        cdef Workspace* space = <Workspace*>self.space(worker)
        cdef vec edits, longer, length = splat(max(self.x.length(i), 1))
        cdef int64_t k
        if not self.normalized:
            deliver(sink, worker, i, j0 + first, <const int32_t*>space.counts + first, count - first)
            return
        for k from first <= k < count by LANES:
            edits, longer = load_int32(space.counts + k), vmax(load(space.lengths + k), length)
            store(space.values + k, (longer - edits if self.similarity else edits) / longer)
        deliver(sink, worker, i, j0 + first, <const real*>space.values + first, count - first)

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef int64_t k
        cdef Text a, b
        for k in range(count):
            a, b = self.x.text(i[k]), self.y.text(j[k])
            out[k] = self.value(self.edits(worker, a, b, MOST_CODE_POINTS), max(a.length, b.length))


cdef inline int bit_length(int64_t value) noexcept nogil:
    cdef int length = 0
    while value >> length:
        length += 1
    return length


cdef enum:
    PANEL = TILE_VECTORS * LANES32


@cython.final
cdef class MismatchMeasure(StringMeasure):
    """Hamming distance. All the strings have one length."""
    cdef bint packs

    def __cinit__(self, Texts x, Texts y):
        cdef int64_t length = max(y.longest, 1)
        self.packs = self.n >= FEW_ROWS and length <= 512
        self.unit = PANEL if self.packs else 1
        self.block_columns = self.band_rows = min(round_up(ceil_div(1 << 15, length), self.unit), RUN)
        self.pair_cost = 0.1 + length * 0.2 / LANES32 if self.packs else 3 + length * 0.5 / LANES32
        self.scan_bytes = 4 * (RUN + PANEL) + 4 * length * self.block_columns * self.packs

    cdef void block(
        self, int worker, Sink sink, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef int32_t* counts = <int32_t*>self.space(worker)
        cdef uint32_t* panels = <uint32_t*>counts + RUN + PANEL
        cdef int64_t i, k, place, v, length = self.y.longest, count = j1 - j0
        cdef vu32 totals[TILE_VECTORS]
        cdef Text text
        for k in range(round_up(count, PANEL) if self.packs else 0):
            text = self.y.text(j0 + min(k, count - 1))
            for place in range(length):
                panels[(k // PANEL * length + place) * PANEL + k % PANEL] = text.codes[place]
        for i in range(i0, i1):
            text = self.x.text(i)
            if self.packs:
                for k from 0 <= k < count by PANEL:
                    for v in range(TILE_VECTORS):
                        totals[v] = splat32(length)
                    for place in range(length):
                        for v in range(TILE_VECTORS):
                            totals[v] += equal32(
                                splat32(text.codes[place]), load32(panels + k * length + place * PANEL + v * LANES32)
                            )
                    for v in range(TILE_VECTORS):
                        store32(counts + k + v * LANES32, totals[v])
            else:
                for k in range(count):
                    counts[k] = mismatches(text, self.y.text(j0 + k))
            deliver(sink, worker, i, j0, <const int32_t*>counts, count)

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef int64_t k
        for k in range(count):
            out[k] = mismatches(self.x.text(i[k]), self.y.text(j[k]))
