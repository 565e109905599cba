"""The measure for strings: many in lanes where that pays, and otherwise pair by pair."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..engine.core cimport Measure, Request, row_bound
from ..engine.deliver cimport deliver
from ..engine.threads cimport scratch_of
from ..simd.vector cimport LANES, VECTOR_BYTES, load, load_int32, real, splat, store, vec, vmax, vu32
from ..util.arrays cimport aligned
from .bit_vectors cimport TABLE_ROWS, mark, marked_distance
from .code_points cimport MOST_CODE_POINTS, CodePoints, String, length_at, mean_length, string_at
from .edits cimport edit_value, most_edits
from .lanes cimport LONGEST_IN_LANE, ROW_BYTES, RUN, SHORT_LANES, TILE_BYTES, Layout, count_tiles, fill_table, lane_bits
from .lanes cimport plan_tiles
from .levenshtein cimport PairWorkspace, edit_distance

cdef enum:
    FEW_ROWS = 3  # fewer than this do not repay packing
    BLOCK_BITS = 1 << 17  # in the lanes of a block, so that the rows of a usual alphabet stay in cache
    LONGEST_TEXT = 4 * LONGEST_IN_LANE  # a longer one would keep Ctrl-C waiting while it crosses the lanes

NORMALIZED = {"levenshtein": False, "normalized_levenshtein": True}


cdef struct Workspace:
    int32_t counts[RUN + SHORT_LANES]
    double values[RUN + 8]
    double lengths[RUN + 8]
    Layout layout


cdef void count_in_lanes(const Layout* layout, String text, int64_t first, bint wide, int32_t* counts) noexcept nogil:
    if wide:
        count_tiles(layout, text, first, True, counts)
    else:
        count_tiles(layout, text, first, False, counts)


@cython.final
cdef class EditMeasure(Measure):
    cdef CodePoints x, y
    cdef bint wide, normalized, similarity
    cdef int64_t row_bytes  # of the table of masks, or 0 if no strings go in lanes

    def __cinit__(self, CodePoints x, CodePoints y, str name, bint similarity):
        if name not in NORMALIZED:
            raise ValueError(f"strings have no kernel for {name}")
        self.x, self.y, self.n, self.m, self.wide = x, y, x.count, y.count, x.wide or y.wide
        self.normalized, self.similarity = NORMALIZED[name], similarity
        self.listed_bytes = sizeof(PairWorkspace) + max(x.longest, y.longest)
        self.scan_bytes = aligned(sizeof(Workspace))
        cdef double length = mean_length(y), steps = 2 + mean_length(x), bits = 8 + 1.2 * length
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
            memset(self.pair_workspace(worker), 0, sizeof(PairWorkspace))
        return 0

    cdef inline PairWorkspace* pair_workspace(self, int worker) noexcept nogil:
        return <PairWorkspace*>scratch_of(self.scratch, worker)

    cdef inline Workspace* workspace(self, int worker) noexcept nogil:
        return <Workspace*>(scratch_of(self.scratch, worker) + aligned(self.listed_bytes))

    cdef inline int64_t edits(self, int worker, String a, String b, int64_t limit) noexcept nogil:
        return edit_distance(self.pair_workspace(worker), a, b, limit, self.wide, self.work, worker)

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef Workspace* space = self.workspace(worker)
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
                space.lengths[k] = length_at(self.y, j0 + k)
        for i in range(i0, min(i1, j1 - 1) if request.triangle else i1):
            first = max(i + 1 - j0, 0) if request.triangle else 0
            if self.row_bytes and length_at(self.x, i) <= LONGEST_TEXT:
                count_in_lanes(layout, string_at(self.x, i), first, self.wide, space.counts)
                for k in layout.columns[layout.in_lanes:layout.column_count]:
                    if k >= first:
                        space.counts[k] = self.edits_for(worker, request, i, j0 + k)
            else:
                self.count_row(worker, request, i, j0, first, count, space.counts)
            if length_at(self.x, i) + self.y.longest > 256 and self.work.stopped(worker):
                return
            self.finish(worker, request, i, j0, first, count)

    cdef int64_t edits_for(self, int worker, Request request, int64_t i, int64_t j) noexcept nogil:
        """Exact if the sink wants the pair, and else enough for it not to."""
        cdef String a = string_at(self.x, i), b = string_at(self.y, j)
        cdef int64_t limit = MOST_CODE_POINTS
        cdef double bound
        cdef const double* bounds = request.column_bounds
        if request.matrix.data == NULL:
            bound = max(row_bound(request, i), 0 if bounds == NULL else bounds[j], 0)
            limit = most_edits(bound, max(a.length, b.length), self.normalized)
        return self.edits(worker, a, b, limit)

    cdef void count_row(
        self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count, int32_t* counts
    ) noexcept nogil:
        cdef String pattern = string_at(self.x, i)
        cdef uint64_t* table = self.pair_workspace(worker).table
        cdef int64_t k
        if pattern.length > 64:
            for k in range(first, count):
                counts[k] = self.edits_for(worker, request, i, j0 + k)
            return
        mark(table, 1, pattern, self.wide, True)
        for k in range(first, count):
            counts[k] = marked_distance(table, pattern.length, string_at(self.y, j0 + k), self.wide)
        mark(table, 1, pattern, self.wide, False)

    cdef void finish(
        self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count
    ) noexcept nogil:
        cdef Workspace* space = self.workspace(worker)
        cdef vec edits, longer, length = splat(max(length_at(self.x, i), 1))
        cdef int64_t k
        if not self.normalized:
            deliver(request, worker, i, j0 + first, <const int32_t*>space.counts + first, count - first)
            return
        for k from first <= k < count by LANES:
            edits, longer = load_int32(space.counts + k), vmax(load(space.lengths + k), length)
            store(space.values + k, (longer - edits if self.similarity else edits) / longer)
        deliver(request, worker, i, j0 + first, <const real*>space.values + first, count - first)

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        cdef int64_t k, edits
        cdef String a, b
        for k in range(count):
            a, b = string_at(self.x, i[k]), string_at(self.y, j[k])
            edits = self.edits(worker, a, b, MOST_CODE_POINTS)
            out[k] = edit_value(edits, max(a.length, b.length), self.normalized, self.similarity)
