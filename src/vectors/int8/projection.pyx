"""A search under a threshold that rules pairs out by a few principal components of their rows.

A frame maps each row to a point, such that the rows that count have points at most T apart. Each of these steps
brings no two points farther apart:

1. Clip each coordinate to FAR.
2. Keep the components along some orthonormal directions, and for all that is left only its length.
3. Clip each of those numbers to the range of a byte.

The result a is then rounded to bytes a'. With r(a) = T / 2 + |a - a'| + leeway, a pair that counts has

    |a' - b'| <= r(a) + r(b),    and so    |a' - b'|^2 <= 2 r(a)^2 + 2 r(b)^2.

Each row has a narrow image and a wide one. The narrow ones of all pairs are multiplied, which gives the score

    a'.b' + t(a) + t(b),    where t(a) is r(a)^2 - |a'|^2 / 2, rounded up.

For a pair that counts it is at least 0 by the above, and below SCORE_WINDOW as r is small. Scores are exact modulo
2^16, so one that wraps around may pass in vain, but none fails. The pairs that pass are tested by their wide images,
and what is left is measured.

The leeway is for floating point. In up to 2^15 columns the 127 components of a point p err by less than 1e-10 |p|
together, the directions' own error included. The square of the rest then errs by 3e-10 |p|^2, and its root by less
than ROUNDING |p|.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport ceil, rint, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...engine.core cimport Measure, Request, settled
from ...engine.search cimport Pending, Search, enqueue
from ...engine.threads cimport Scratch, Work, run_tasks, scratch_of
from ...simd.int8 cimport *
from ...simd.vector cimport *
from ...util.arrays cimport aligned, ceil_div, data_of, doubles, new_aligned_array, prefetch, round_up
from ..source cimport Source, lane_sum, source_of
from .products cimport TILE_PANELS, TILE_ROWS, fetch_row
from .quantise cimport Frame

import numpy as np

cnp.import_array()

# For safety.
cdef double FAR = 512
cdef double ROUNDING = 2e-5

cdef enum:
    WIDEST = 128
    WIDE_UNIT = 16
    NO_MATCH = -(1 << 14)  # the term of a row whose distances are NaN; any would be right

cdef enum:
    PANEL = VECTOR_BYTES // SCORE_BYTES  # rows
    TILE_COLUMNS = TILE_PANELS * PANEL
    TOGETHER = 4  # rows that share a pass over the directions
    TASK_ROWS = 256
    BAND = 1536
    BLOCK_BYTES = 1 << 14  # a block stays in the first cache
    STRETCH = 1 << 15
    HITS = 512

cdef struct Hit:
    # Row i passed with some of the TILE_COLUMNS rows from j on.
    int64_t i, j
    uint64_t lanes

cdef struct Workspace:
    Pending pending
    Hit hits[HITS + TILE_ROWS]
    uint32_t terms[BAND + TILE_ROWS]

BYTE_RANGE = SMALL_BYTE
WIDEST_IMAGE = WIDEST
# Bytes that a step multiplies and adds. A dot product instruction takes it in about two thirds of the time.
PRODUCTS_AT_ONCE = VECTOR_BYTES * (1.5 if BYTE_PRODUCTS else 1.0 if SCORE_BYTES == 2 else 0.4)
VECTOR_LANES = LANES


@cython.final
cdef class Projection:
    """`directions` are orthonormal rows, and `wide` is a multiple of 16 and `narrow` of 4. `rests` are the usual
    lengths of what each image leaves out, and `bound` is the greatest distance that counts."""
    cdef Frame frame
    cdef object kept
    cdef const double* directions  # two vectors of them at a time, column by column
    cdef int64_t narrow, wide
    cdef double narrow_rest, wide_rest, least_radius
    cdef int32_t wide_limit

    def __cinit__(self, Frame frame not None, directions, int64_t narrow, int64_t wide, rests, double bound):
        self.frame, self.narrow, self.wide = frame, narrow, wide
        self.narrow_rest, self.wide_rest = rests
        self.least_radius = sqrt(frame.limit(bound)) / 2 + frame.least_error + ROUNDING * FAR * sqrt(frame.columns)
        self.wide_limit = <int32_t>((2 * self.least_radius + sqrt(wide)) ** 2) + 1
        if not (0 < narrow <= wide <= WIDEST and narrow % 4 == wide % WIDE_UNIT == 0):
            raise ValueError(f"no kernel takes images of {narrow} and {wide} bytes")
        if not 2 * (self.least_radius + sqrt(narrow) / 2) ** 2 + 2 < SCORE_WINDOW:
            raise ValueError("the frame's scale is too large for this bound")
        padded = np.zeros((wide, frame.columns))
        padded[: len(directions)] = directions
        self.kept = np.ascontiguousarray(padded.reshape(-1, 2 * LANES, frame.columns).swapaxes(1, 2))
        self.directions = doubles(self.kept)

    cdef double place(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """Leaves the clipped point in `room`, and returns its squared length, which is NaN if its distances are."""
        cdef double* row = <double*>room
        cdef vec v, squares = splat(0), inverse = splat(1 / self.frame.directed(source, index, room))
        cdef int64_t k
        for k from 0 <= k < self.frame.stride by LANES:
            v = fmadd(load(row + k), inverse, -load(self.frame.centre + k)) * load(self.frame.scales + k)
            v = vmax(splat(-FAR), vmin(splat(FAR), v))
            store(row + k, v)
            squares = fmadd(v, v, squares)
        return lane_sum(squares)

    cdef void components(self, const double* points, int64_t step, double* out) noexcept nogil:
        """Of TOGETHER points that are `step` apart, into rows that are WIDEST apart."""
        cdef vec totals[TOGETHER][2]
        cdef const double* directions = self.directions
        cdef int64_t first, k
        cdef int r, v
        for first from 0 <= first < self.wide by 2 * LANES:
            for r in range(TOGETHER):
                totals[r][0] = totals[r][1] = splat(0)
            for k in range(self.frame.columns):
                for r in range(TOGETHER):
                    for v in range(2):
                        totals[r][v] = fmadd(splat(points[r * step + k]), load(directions + v * LANES), totals[r][v])
                directions += 2 * LANES
            for r in range(TOGETHER):
                for v in range(2):
                    store(out + r * WIDEST + first + v * LANES, totals[r][v])


cdef inline double to_bytes(
    const double* components, double square, double usual_rest, int64_t width, double most, int8_t* out
) noexcept nogil:
    """Makes an image from a point's components and its squared length. Returns the error of rounding."""
    cdef double value, error = 0
    cdef int64_t k
    for k in range(width):
        value = components[k] if k < width - 1 else sqrt(max(square, 0)) - usual_rest
        square -= value * value
        value = min(max(value, -most), most)
        out[k] = <int8_t>rint(value)
        error += (value - out[k]) * (value - out[k])
    return sqrt(error)


@cython.final
cdef class Images(Work):
    """Of rows `start` .. `end - 1`. The wide ones lie row by row. The narrow ones lie in panels, a row to a lane: first
    a vector of terms, and then the bytes, each raised by SCORE_BIAS."""
    cdef Projection projection
    cdef Source source
    cdef Scratch scratch
    cdef object kept
    cdef uint8_t* panels
    cdef int8_t* wide
    cdef int64_t start, end, row_bytes

    def __cinit__(self, Projection projection not None, rows, selection, int64_t start, int64_t end, int workers):
        cdef int64_t padded = round_up(end - start, TILE_COLUMNS)
        self.projection, self.source, self.start, self.end = projection, source_of(rows, selection), start, end
        self.row_bytes = SCORE_BYTES + projection.narrow
        panels = new_aligned_array(padded * self.row_bytes, cnp.NPY_UINT8)
        wide = new_aligned_array(padded * projection.wide, cnp.NPY_INT8)
        self.kept, self.panels, self.wide = (panels, wide), <uint8_t*>data_of(panels, 1), <int8_t*>data_of(wide, 1)
        self.scratch = Scratch.__new__(Scratch, workers, TOGETHER * projection.frame.room_bytes())
        run_tasks(self, ceil_div(padded, TASK_ROWS), workers, None)

    cdef inline uint8_t* lane(self, int64_t row) noexcept nogil:
        cdef uint64_t at = row - self.start
        return self.panels + at // PANEL * PANEL * self.row_bytes + at % PANEL * SCORE_BYTES

    cdef inline int8_t* wide_image(self, int64_t row) noexcept nogil:
        return self.wide + (row - self.start) * self.projection.wide

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* room = scratch_of(self.scratch, worker)
        cdef double squares[TOGETHER]
        cdef double components[TOGETHER * WIDEST]
        cdef int64_t r, row, step = self.projection.frame.room_bytes(), first = self.start + task * TASK_ROWS
        cdef int64_t end = min(first + TASK_ROWS, self.start + round_up(self.end - self.start, TILE_COLUMNS))
        for row from first <= row < end by TOGETHER:
            for r in range(TOGETHER):
                fetch_row(&self.source, min(row + r + TOGETHER, self.end - 1), self.projection.frame.columns)
                squares[r] = self.projection.place(&self.source, min(row + r, self.end - 1), room + r * step)
            self.projection.components(<double*>room, step // sizeof(double), components)
            for r in range(TOGETHER):
                self.put(row + r, components + r * WIDEST, squares[r])
            if self.stopped(worker):
                return

    cdef void put(self, int64_t row, const double* components, double square) noexcept nogil:
        cdef int64_t k, width = self.projection.narrow, wide = self.projection.wide
        cdef int8_t narrow[WIDEST]
        cdef int32_t norm = 0, term = NO_MATCH
        cdef double radius = self.projection.least_radius
        cdef uint8_t* lane = self.lane(row)
        if square == square and row < self.end:
            to_bytes(components, square, self.projection.wide_rest, wide, 127, self.wide_image(row))
            radius += to_bytes(components, square, self.projection.narrow_rest, width, SMALL_BYTE, narrow)
            for k in range(width):
                norm += narrow[k] * narrow[k]
            term = <int32_t>ceil(radius * radius - norm / 2.0)
        else:
            memset(self.wide_image(row), 0, wide)
            memset(narrow, 0, width)
        memcpy(lane, &term, SCORE_BYTES)
        for k in range(width):
            lane[(1 + k // SCORE_BYTES) * VECTOR_BYTES + k % SCORE_BYTES] = <uint8_t>(narrow[k] + SCORE_BIAS)

    cdef uint32_t unpack(self, int64_t row, factor* out) noexcept nogil:
        """Writes a narrow image as factors, TILE_ROWS apart. Returns its term, less what the bias adds to a score."""
        cdef const uint8_t* lane = self.lane(row)
        cdef int8_t values[SCORE_BYTES]
        cdef uint32_t term = 0
        cdef int64_t step, k
        memcpy(&term, lane, SCORE_BYTES)
        for step in range(self.projection.narrow // SCORE_BYTES):
            for k in range(SCORE_BYTES):
                values[k] = <int8_t>(lane[(1 + step) * VECTOR_BYTES + k] - SCORE_BIAS)
                term -= SCORE_BIAS * values[k]
            out[step * TILE_ROWS] = factor_of(values)
        return in_every_score(term)


cdef inline int64_t tile(
    const factor* x, const uint32_t* terms, const uint8_t* y, int64_t width, int64_t i, int64_t j, Hit* hits
) noexcept nogil:
    """Scores some rows from i on against some from j on. Returns the number of hits."""
    cdef vu32 scores[TILE_ROWS][TILE_PANELS]
    cdef vu32 best
    cdef uint64_t lanes
    cdef int64_t count = 0, panel = PANEL * (SCORE_BYTES + width)
    cdef const uint8_t* end = y + PANEL * width
    cdef int r, p, _step
    for r in range(TILE_ROWS):
        for p in range(TILE_PANELS):
            scores[r][p] = add_scores(load32(y + p * panel), splat32(terms[r]))
    while True:
        for _step in range(4 // SCORE_BYTES):
            y += VECTOR_BYTES
            for r in range(TILE_ROWS):
                for p in range(TILE_PANELS):
                    scores[r][p] = add_small_products(scores[r][p], load32(y + p * panel), x + r)
            x += TILE_ROWS
        if y == end:
            break
    for p in range(TILE_PANELS):
        for r in range(TILE_ROWS):
            best = better_scores(best, scores[r][p]) if r or p else scores[0][0]
    if not passing_scores(best):
        return 0
    for r in range(TILE_ROWS):
        lanes = 0
        for p in range(TILE_PANELS):
            lanes |= passing_scores(scores[r][p]) << p * PANEL * SCORE_BITS
        hits[count] = Hit(i + r, j, lanes)
        count += lanes != 0
    return count


cdef inline int32_t squared_gap(const int8_t* a, const int8_t* b, int64_t width) noexcept nogil:
    cdef int32_t total = 0
    cdef int16_t gap
    cdef int64_t k
    for k in range(width & -WIDE_UNIT):
        gap = a[k] - b[k]
        total += gap * gap
    return total


@cython.final
@cython.no_gc
@cython.internal
cdef class Join(Search):
    """A task is a band of X against a stretch of Y."""
    cdef Images x, y
    cdef Scratch scratch
    cdef int64_t stretches

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, i0 = self.x.start + task // self.stretches * BAND, i1 = min(i0 + BAND, self.x.end)
        cdef int64_t j, start = self.y.start + task % self.stretches * STRETCH, end = min(start + STRETCH, self.y.end)
        cdef int64_t steps = self.x.projection.narrow // SCORE_BYTES
        cdef int64_t columns = round_up(BLOCK_BYTES // self.y.row_bytes, TILE_COLUMNS)
        if self.request.triangle:
            start += max(i0 - start, 0) // TILE_COLUMNS * TILE_COLUMNS
        if start >= end:
            return
        cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
        cdef factor* band = <factor*>(<char*>space + aligned(sizeof(Workspace)))
        for i in range(round_up(i1 - i0, TILE_ROWS)):
            space.terms[i] = self.x.unpack(min(i0 + i, i1 - 1), band + (i - i % TILE_ROWS) * steps + i % TILE_ROWS)
        space.pending.count = 0
        for j from start <= j < end by columns:
            if not settled(self.request, i0, i1, j, min(j + columns, end)):
                self.block(worker, space, band, i0, i1, j, min(j + columns, end))
            if self.stopped(worker):
                return
        self.flush(worker, &space.pending)

    cdef void block(
        self, int worker, Workspace* space, const factor* band, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef int64_t i, j, hits = 0, width = self.x.projection.narrow
        cdef const uint8_t* first = self.y.lane(j0)
        cdef const factor* x
        for j from 0 <= j < (j1 - j0) * self.y.projection.wide by 64:
            prefetch(self.y.wide_image(j0) + j)
        for i from i0 <= i < (min(i1, j1) if self.request.triangle else i1) by TILE_ROWS:
            x = band + (i - i0) * (width // SCORE_BYTES)
            for j from j0 <= j < j1 by TILE_COLUMNS:
                hits += tile(
                    x, space.terms + (i - i0), first + (j - j0) * (SCORE_BYTES + width), width, i, j, space.hits + hits
                )
                if hits >= HITS:
                    self.second_test(worker, space, hits)
                    hits = 0
        self.second_test(worker, space, hits)

    cdef void second_test(self, int worker, Workspace* space, int64_t hits) noexcept nogil:
        cdef int64_t i, j, k, width = self.x.projection.wide
        cdef uint64_t lanes
        for k in range(hits):
            i, lanes = space.hits[k].i, space.hits[k].lanes
            while lanes and i < self.x.end:
                j, lanes = space.hits[k].j + lowest_bit(lanes) // SCORE_BITS, lanes & (lanes - 1)
                if (
                    squared_gap(self.x.wide_image(i), self.y.wide_image(j), width) <= self.x.projection.wide_limit
                    and j < self.y.end and (i < j or not self.request.triangle)
                    and not settled(self.request, i, i + 1, j, j + 1)
                ):
                    enqueue(self, worker, &space.pending, i, j, True)


def join(Images x not None, Images y not None, Measure measure, Request request, double cost, int workers, progress):
    """Gives the request the pairs of two sets of images by one projection. That takes about `cost` nanoseconds."""
    cdef Join work = Join.__new__(Join)
    work.x, work.y, work.stretches = x, y, ceil_div(y.end - y.start, STRETCH)
    work.prepare(measure, request, cost, workers, False)
    cdef size_t band = (BAND + TILE_ROWS) * (x.projection.narrow // SCORE_BYTES) * sizeof(factor)
    work.scratch = Scratch.__new__(Scratch, work.workers, aligned(sizeof(Workspace)) + band)
    work.start(ceil_div(x.end - x.start, BAND) * work.stretches, progress)
