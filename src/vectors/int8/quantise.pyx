"""The quantisation that quantise.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from ...engine.threads cimport Scratch, Work, run_tasks, scratch_of
from ...simd.int8 cimport store_low_bytes
from ...simd.vector cimport *
from ...util.arrays cimport ceil_div, data_of, doubles, integers, new_aligned_array, round_up
from ..source cimport Source, greatest_lane, lane_sum, read_values, rescale, row_address, source_of
from .products cimport UNIT, byte_sums, fetch_row, put_in_panel, words_of

import numpy as np

cnp.import_array()

# For safety.
cdef double RANGE = 1e15  # points are quantised only within this factor of 1, so that float32 holds their squares
cdef double LENGTH_RANGE = 1e100  # the same for the rows that get unit length, in float64
cdef double ANGLE_ERROR = 3e-6  # twice this, squared and halved, is well above the absolute error of a cosine, 1e-12
# For speed.
cdef double USUAL_ERROR = 0.0075  # r, which is best where it equals e / |p|: that ratio for a few hundred normal values

cdef enum:
    STRIDE_UNIT = 16  # a row in working memory is padded with zeros to a multiple of this
    STRANDS = 2       # sums are split, so that an addition need not wait for the last
    TASK_ROWS = 4 * UNIT


cdef inline double squared_length(const double* row, int64_t stride) noexcept nogil:
    cdef vec even = splat(0), odd = splat(0)
    cdef int64_t k
    for k from 0 <= k < stride by 2 * LANES:
        even = fmadd(load(row + k), load(row + k), even)
        odd = fmadd(load(row + k + LANES), load(row + k + LANES), odd)
    return lane_sum(even + odd)


cdef inline void subtract_mean(double* row, int64_t columns) noexcept nogil:
    """Measuring from the first value keeps the rounding small beside the spread, whatever the offset."""
    cdef double origin = row[0]
    cdef vec total = splat(0)
    cdef int64_t k
    for k in range(columns):
        row[k] -= origin
    for k from 0 <= k < columns by LANES:
        total += load(row + k)
    origin = lane_sum(total) / columns
    for k in range(columns):
        row[k] -= origin


@cython.final
cdef class Frame:
    """The point of a row is (row[chosen] - centre) * scale * scales. If `angular` the row first gets unit
    length, and if `centred` mean zero before that. `chosen` is ascending. If it leaves columns out, points are
    nearer than their rows, and only the lower ends of the ranges hold."""

    def __cinit__(
        self, chosen, centre, scales, double scale, int64_t columns, *, bint angular=False, bint centred=False,
        bint squared=False, bint inner=False,
    ):
        self.columns, self.width = columns, len(chosen)
        self.stride, self.words = round_up(self.width, STRIDE_UNIT), words_of(self.width)
        values = np.zeros((2, self.stride))
        values[0, : self.width], values[1, : self.width] = centre, scale * scales
        self.arrays, self.centre, self.chosen = (values, chosen), doubles(values), integers(chosen)
        self.scales = self.centre + self.stride
        self.angular, self.centred, self.squared, self.inner = angular, centred, angular or squared, inner
        self.factor = scale * scale * (1 if self.inner else (1 + SLACK) * (1 + self.angular))
        self.least_error = scale * ANGLE_ERROR * self.angular + 1 / RANGE

    cdef double* read(self, const Source* source, int64_t index, char* room) noexcept nogil:
        cdef double* row = <double*>room
        cdef const double* values = read_values(source, row_address(source, index), self.columns, False, row)
        cdef int64_t k
        if values != row:
            memcpy(row, values, self.columns * sizeof(double))
        for k in range(self.columns, round_up(self.columns, STRIDE_UNIT)):
            row[k] = 0
        return row

    cdef double directed(self, const Source* source, int64_t index, char* room) noexcept nogil:
        cdef double* row = self.read(source, index, room)
        cdef double largest = 0, length = self.length(row) if self.angular else 1
        cdef int64_t k
        if 1 / LENGTH_RANGE < length < LENGTH_RANGE:
            return length
        self.read(source, index, room)
        for k in range(self.columns):
            largest = max(largest, fabs(row[k]))
        rescale(row, self.columns, largest)
        length = self.length(row)
        return length if 0 < length < INFINITY else NAN

    cdef Quantised quantise(self, const Source* source, int64_t index, char* room) noexcept nogil:
        cdef double* row = <double*>room
        cdef int64_t k, strand
        cdef double length = self.directed(source, index, room)
        if self.width < self.columns:
            for k in range(self.stride):
                row[k] = row[self.chosen[k]] if k < self.width else 0

        cdef const double* centre = self.centre
        cdef const double* scales = self.scales
        cdef int64_t stride = self.stride
        cdef vec v, inverse = splat(1 / length)
        cdef vec largest[STRANDS]
        cdef vec squares[STRANDS]
        largest[0] = largest[1] = splat(1 / RANGE)
        squares[0] = squares[1] = splat(0)
        for k from 0 <= k < stride by STRANDS * LANES:
            for strand in range(STRANDS):
                v = fmadd(load(row + k + strand * LANES), inverse, -load(centre + k + strand * LANES))
                v *= load(scales + k + strand * LANES)
                store(row + k + strand * LANES, v)
                largest[strand], squares[strand] = vmax(vabs(v), largest[strand]), fmadd(v, v, squares[strand])
        cdef double top = greatest_lane(vmax(largest[0], largest[1])), square = lane_sum(squares[0] + squares[1])
        if top > RANGE or square != square:
            return self.unquantised(source, index, room)

        # Adding `shift` rounds to an integer, and leaves that in the lowest bits.
        cdef int8_t* rounded = <int8_t*>self.bytes_in(room)
        cdef float step = <float>(top * (1 / 127.0))
        cdef vec shift = splat(1.5 * 2.0 ** 52), steps = splat(-step), shifted, gap
        squares[0] = squares[1] = splat(0)
        inverse = splat(127 / top)
        for k from 0 <= k < stride by STRANDS * LANES:
            for strand in range(STRANDS):
                v = load(row + k + strand * LANES)
                shifted = fmadd(v, inverse, shift)
                gap = fmadd(shifted - shift, steps, v)
                squares[strand] = fmadd(gap, gap, squares[strand])
                store_low_bytes(rounded + k + strand * LANES, shifted)
        for k in range(stride, 4 * self.words):
            rounded[k] = 0
        cdef int32_t total
        cdef double norm = <double>step * step * byte_sums(rounded, stride, &total)
        cdef double error = (sqrt(lane_sum(squares[0] + squares[1])) + self.least_error) * (1 + SLACK)
        if self.inner:
            length = sqrt(max(square, norm)) + self.least_error
            return Quantised(step, 0, 0, <float>length, <float>(error + SLACK * length), total)
        cdef double margin = error * error / USUAL_ERROR + (USUAL_ERROR + SLACK) * max(square, norm)
        return Quantised(step, <float>(square - margin), <float>(square + margin), <float>norm, <float>error, total)

    cdef Quantised unquantised(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """A row that is ruled out against all others if its distances are NaN, and else against none. Its error
        is finite, so that zero times it is zero, but the square of it is not."""
        cdef double* row = self.read(source, index, room)
        cdef bint missing = self.angular  # any other direction is in range
        cdef int64_t k
        for k in range(self.columns):
            missing |= row[k] != row[k]
        memset(self.bytes_in(room), 0, 4 * self.words)
        return Quantised(0, NAN if missing else -INFINITY, INFINITY, 0, 1e30, 0)

    cdef double length(self, double* row) noexcept nogil:
        if self.centred:
            subtract_mean(row, self.columns)
        return sqrt(squared_length(row, round_up(self.columns, STRIDE_UNIT)))


@cython.final
@cython.internal
cdef class Quantising(Work):
    cdef Frame frame
    cdef Source source
    cdef Scratch scratch
    cdef uint32_t* panels
    cdef float* terms
    cdef int64_t start, count, padded

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* room = scratch_of(self.scratch, worker)
        cdef int64_t j, step = self.padded
        cdef Quantised row
        cdef float* terms
        for j in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, self.padded)):
            if j < self.count:
                fetch_row(&self.source, self.start + min(j + 2, self.count - 1), self.frame.columns)
                row = self.frame.quantise(&self.source, self.start + j, room)
                put_in_panel(self.frame.bytes_in(room), self.frame.words, self.panels, j)
            else:
                row = Quantised(0, NAN, 0, 0, 0, 0)
            terms = self.terms + j
            terms[STEPS * step], terms[LOWS * step], terms[HIGHS * step] = row.step, row.low, row.high
            terms[NORMS * step], terms[ERRORS * step] = row.norm, row.error


def quantise(Frame frame not None, rows, selection, int64_t start, int64_t end, int workers):
    """The panels and the terms of rows `start` .. `end - 1`, and of rows that match nothing up to a whole UNIT."""
    cdef Quantising work = Quantising.__new__(Quantising)
    work.frame, work.source, work.start, work.count = frame, source_of(rows, selection), start, end - start
    work.padded, work.scratch = round_up(work.count, UNIT), Scratch.__new__(Scratch, workers, frame.room_bytes())
    panels = new_aligned_array(work.padded * frame.words, cnp.NPY_UINT32)
    terms = new_aligned_array(work.padded * TERMS, cnp.NPY_FLOAT32)
    work.panels, work.terms = <uint32_t*>data_of(panels, 4), <float*>data_of(terms, 4)
    run_tasks(work, ceil_div(work.padded, TASK_ROWS), workers, None)
    return panels, terms
