"""The measure for strings: many in lanes where that pays, and otherwise pair by pair."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..engine.core cimport Measure, Request, row_bound
from ..engine.deliver cimport deliver
from ..engine.threads cimport scratch_of
from ..simd.vector cimport LANES, VECTOR_BYTES, load, load_int32, real, splat, store, vec, vmax, vu32
from ..util.arrays cimport aligned
from .bit_vectors cimport MOST_MASKS, TABLE_ROWS
from .code_points cimport CodePoints, String, is_missing, length_at, mean_length, string_at
from .formulas cimport DAMERAU, HAMMING, INDEL, JARO, LEVENSHTEIN, OSA, Formula, Kind, formula_of, step_cost
from .jaro cimport LONGEST_JARO_TEXT, jaro_value, matches_in, prefix_in, transpositions_in
from .lanes cimport ALL_ROWS, LONGEST_IN_LANE, ROW_BYTES, RUN, SHORT_LANES, TILE_BYTES, Layout, count_tiles, fill_table
from .lanes cimport lane_bits, longest_in_lane, plan_tiles
from .pair cimport PairWorkspace, pair_bytes, pair_value, pattern_values

cdef enum:
    FEW_ROWS = 3  # fewer than this do not repay packing
    BLOCK_BITS = 1 << 17  # in the lanes of a block, so that the rows of a usual alphabet stay in cache
    LONGEST_TEXT = 4 * LONGEST_IN_LANE  # a longer one would keep Ctrl-C waiting while it crosses the lanes


cdef struct Workspace:
    int32_t counts[RUN + SHORT_LANES]
    int32_t transpositions[RUN + 8]
    int32_t prefixes[RUN + 8]
    double values[RUN + 8]
    double lengths[RUN + 8]
    String texts[RUN]
    Layout layout


cdef void count_in_lanes(Kind kind, const Layout* layout, String text, int64_t first, int32_t* counts) noexcept nogil:
    if kind == LEVENSHTEIN:
        count_tiles(LEVENSHTEIN, layout, text, first, counts)
    elif kind == INDEL:
        count_tiles(INDEL, layout, text, first, counts)
    elif kind == OSA:
        count_tiles(OSA, layout, text, first, counts)
    elif kind == DAMERAU:
        count_tiles(DAMERAU, layout, text, first, counts)
    else:
        count_tiles(JARO, layout, text, first, counts)


cdef void finish_edits(Workspace* space, Formula formula, int64_t length, int64_t first, int64_t end) noexcept nogil:
    """`edit_value` for a run of counts."""
    cdef vec edits, scale, own = splat(length)
    cdef int64_t k
    for k from first <= k < end by LANES:
        edits = load_int32(space.counts + k)
        if formula.normalized:
            scale = load(space.lengths + k)
            scale = vmax(scale + own if formula.kind == INDEL else vmax(scale, own), splat(1))
            edits = (scale - edits if formula.similarity else edits) / scale
        store(space.values + k, edits)


cdef void finish_jaro(Workspace* space, Formula formula, int64_t length, int64_t first, int64_t end) noexcept nogil:
    cdef vec matches, transpositions, prefix, own = splat(length)
    cdef int64_t k
    for k in range(first, end):
        space.transpositions[k], space.prefixes[k] = transpositions_in(space.counts[k]), prefix_in(space.counts[k])
        space.counts[k] = matches_in(space.counts[k])
    for k from first <= k < end by LANES:
        matches, prefix = load_int32(space.counts + k), load_int32(space.prefixes + k)
        transpositions = load_int32(space.transpositions + k)
        store(space.values + k, jaro_value(formula, matches, transpositions, prefix, own, load(space.lengths + k)))


@cython.final
cdef class StringMeasure(Measure):
    cdef CodePoints x, y
    cdef Formula formula
    cdef bint wide
    cdef int64_t row_bytes  # of the table of masks, or 0 if no strings go in lanes

    def __cinit__(self, CodePoints x, CodePoints y, tuple metric, bint similarity):
        self.x, self.y, self.n, self.m, self.wide = x, y, x.count, y.count, x.wide or y.wide
        self.formula = formula_of(metric, similarity)
        self.listed_bytes = pair_bytes(self.formula, max(x.longest, y.longest))
        self.scan_bytes = aligned(sizeof(Workspace))
        cdef Kind kind = self.formula.kind
        cdef double length = mean_length(y), steps = 2 + mean_length(x), bits = 8 + 1.2 * length
        cdef int64_t rows = ALL_ROWS - TABLE_ROWS + min(TABLE_ROWS if y.wide else 259, 3 * y.start_data[self.m])
        if self.n >= FEW_ROWS and y.shortest <= longest_in_lane(kind) and kind != HAMMING:
            self.unit = 8 * TILE_BYTES // lane_bits(<int64_t>length)
            self.pair_cost = 0.1 + step_cost(kind) * steps * bits / (6.5 * VECTOR_BYTES) + 2 * length / self.n
            self.pair_cost += 0.6 * self.formula.normalized  # for its quotient
            self.row_bytes = min(ROW_BYTES, TILE_BYTES * (2 + 8 * self.m // TILE_BYTES) * (1 + y.longest // 64))
            self.scan_bytes += (self.row_bytes + 64) * (MOST_MASKS + 1 + rows)
        else:
            self.unit, self.pair_cost = 1, 8 + step_cost(kind) * (1 + length) * (1.2 + steps / 64)
        if kind == JARO and max(length, steps / 2) > 64:
            self.pair_cost = 4 * (length + steps)
        self.block_columns = self.unit * max(1, min(RUN, <int64_t>(BLOCK_BITS / bits)) // self.unit)
        self.band_rows = max(FEW_ROWS, min(2 * RUN, <int64_t>(10e6 / self.pair_cost / self.block_columns)))
        if length > 64:  # a few rows repay packing, and too few columns to share out may hold much work
            self.band_rows = min(self.band_rows, max(self.n // 8, 6))

    cdef int reserve(self, int workers, bint scanning) except -1:
        cdef int worker
        Measure.reserve(self, workers, scanning)
        for worker in range(workers):
            memset(self.pair_workspace(worker), 0, sizeof(PairWorkspace))
        return 0

    cdef inline PairWorkspace* pair_workspace(self, int worker) noexcept nogil:
        return <PairWorkspace*>scratch_of(self.scratch, worker)

    cdef inline Workspace* workspace(self, int worker) noexcept nogil:
        return <Workspace*>(scratch_of(self.scratch, worker) + aligned(self.listed_bytes))

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Workspace* space = self.workspace(worker)
        cdef Layout* layout = &space.layout
        cdef int64_t i, k, row_bytes, count = j1 - j0
        if self.row_bytes:
            row_bytes = plan_tiles(layout, self.formula.kind, self.y, j0, count)
            if row_bytes > self.row_bytes:
                self.block(worker, request, i0, i1, j0, j0 + count // 2)
                self.block(worker, request, i0, i1, j0 + count // 2, j1)
                return
            layout.saved = <vu32*>(<char*>space + aligned(sizeof(Workspace)))
            layout.table = <char*>layout.saved + MOST_MASKS * row_bytes
            fill_table(layout, self.y, j0, row_bytes)
        for k in range(count):
            space.texts[k], space.lengths[k] = string_at(self.y, j0 + k), length_at(self.y, j0 + k)
        for i in range(i0, min(i1, j1 - 1) if request.triangle else i1):
            self.row(worker, request, i, j0, max(i + 1 - j0, 0) if request.triangle else 0, count)
            if length_at(self.x, i) + self.y.longest > 256 and self.work.stopped(worker):
                return

    cdef void row(self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t end) noexcept nogil:
        """Delivers row i against the columns of the block from `first` on."""
        cdef Workspace* space = self.workspace(worker)
        cdef Layout* layout = &space.layout
        cdef Formula formula = self.formula
        cdef String text = string_at(self.x, i)
        cdef int64_t k, longest = LONGEST_JARO_TEXT if formula.kind == JARO else LONGEST_TEXT
        cdef double* values = space.values + first
        cdef PairWorkspace* pair_space = self.pair_workspace(worker)
        if self.row_bytes and text.length <= longest and not is_missing(text):
            count_in_lanes(formula.kind, layout, text, first, space.counts)
            if formula.kind == JARO:
                finish_jaro(space, formula, text.length, first, end)
            elif formula.normalized or layout.in_lanes < layout.column_count:
                finish_edits(space, formula, text.length, first, end)
            else:
                deliver(request, worker, i, j0 + first, <const int32_t*>space.counts + first, end - first)
                return
            for k in layout.columns[layout.in_lanes:layout.column_count]:
                if k >= first:
                    space.values[k] = self.wanted_value(worker, request, i, j0 + k)
        elif text.length <= 64 and not is_missing(text):
            pattern_values(pair_space, formula, text, space.texts + first, end - first, self.wide, values)
        else:
            for k in range(first, end):
                space.values[k] = self.wanted_value(worker, request, i, j0 + k)
        deliver(request, worker, i, j0 + first, <const real*>values, end - first)

    cdef inline double value(self, int worker, int64_t i, int64_t j, double bound) noexcept nogil:
        cdef String a = string_at(self.x, i), b = string_at(self.y, j)
        return pair_value(self.pair_workspace(worker), self.formula, a, b, bound, self.wide, self.work, worker)

    cdef double wanted_value(self, int worker, Request request, int64_t i, int64_t j) noexcept nogil:
        """Exact if the sink wants the pair, and else enough for it not to."""
        cdef const double* bounds = request.column_bounds
        if request.matrix.data != NULL:
            return self.value(worker, i, j, INFINITY)
        return self.value(worker, i, j, max(row_bound(request, i), 0 if bounds == NULL else bounds[j], 0))

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        cdef int64_t k
        for k in range(count):
            out[k] = self.value(worker, i[k], j[k], INFINITY)
