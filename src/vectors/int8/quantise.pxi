# Turns rows into 8-bit codes, with a bound on what that loses.
#
# A frame maps each row to a point, such that the metric grows with the Euclidean distance d between points. A point
# p is rounded to p' = step * codes, and its error e is at least |p - p'|. The product p'.q' is exact, and gives two
# ranges for d.
#
# First, p.q - p'.q' = (p - p').q + p'.(q - q'). By Cauchy-Schwarz, and as 2ab <= a^2 / r + r b^2 for any r > 0,
#
#     d^2 is within s(p) + s(q) of |p|^2 + |q|^2 - 2 p'.q',    where s(p) = e^2 / r + r max(|p|, |p'|)^2.
#
# This is cheap to test, and the tighter of the two for rows that are as far from each other as from the centre.
# Second, for rows that are close together, the triangle inequality:
#
#     d is within e(p) + e(q) of |p' - q'|.
#
# Either takes a few roundings in float32, each of at most 6e-8 of the squared norms or of the result, so the ranges
# are widened by SLACK of those. That also covers the rounding of the points and the measure's own relative error.

cdef double SLACK = 3e-6
# The r above, which is best where it equals e / |p|. This is that ratio for a few hundred normal values.
cdef double USUAL_ERROR = 0.0075
# Points are coded only within this factor of 1, so that no square leaves the range of float32.
cdef double RANGE = 1e15
# Twice this, squared and halved, is well above the absolute error of a cosine, 1e-12.
cdef double ANGLE_ERROR = 3e-6

cdef struct Coded:
    float step
    float low, high  # |p|^2 less and plus s(p). For a row whose every distance is NaN, `low` is NaN.
    float norm       # |p'|^2
    float error
    int32_t sum      # of the codes

cdef enum:
    STRIDE_UNIT = 16  # a row in working memory is padded with zeros to a multiple of this
    STRANDS = 2       # sums are split, so that an addition need not wait for the last


cdef inline Source source_of_rows(rows) except *:
    """Of `Vectors`, which the caller keeps alive."""
    return source_of(rows.array, rows.selection)


cdef inline void fetch_row(const Source* source, int64_t index, int64_t columns) noexcept nogil:
    cdef const char* row = row_address(source, index)
    cdef int64_t k
    if source.column_step <= 8:
        for k from 0 <= k < min(columns * source.column_step, 4096) by 64:
            prefetch(row + k)


cdef inline double squared_length(const double* row, int64_t stride) noexcept nogil:
    cdef vec even = splat(0), odd = splat(0)
    cdef int64_t k
    for k from 0 <= k < stride by 2 * LANES:
        even = fmadd(load(row + k), load(row + k), even)
        odd = fmadd(load(row + k + LANES), load(row + k + LANES), odd)
    return lane_sum(even + odd)


@cython.final
cdef class Frame:
    """The point of a row is (row[chosen] - centre) * scale * column_scales. For an angle the row first gets unit
    length, and for a correlation mean zero before that. `chosen` is ascending. If it leaves columns out, points are
    nearer than their rows, and only the lower ends of the ranges hold."""
    cdef object arrays
    cdef const double* centre
    cdef const double* scales
    cdef const int64_t* chosen
    cdef int64_t columns, width, stride, words
    cdef bint angular, correlation, squared
    cdef double factor, least_error

    def __init__(self, str metric, int64_t columns, chosen, centre, double scale, column_scales):
        self.columns, self.width = columns, len(chosen)
        self.stride, self.words = round_up(self.width, STRIDE_UNIT), words_of(self.width)
        values = np.zeros((2, self.stride))
        values[0, : self.width], values[1, : self.width] = centre, scale * column_scales
        self.arrays = values, np.array(chosen, np.int64)
        self.centre, self.chosen = <double*>cnp.PyArray_DATA(values), <int64_t*>cnp.PyArray_DATA(self.arrays[1])
        self.scales = self.centre + self.stride
        self.correlation, self.angular = metric == "correlation", metric in ("cosine", "correlation")
        self.squared = self.angular or metric == "sqeuclidean"
        self.factor = scale * scale * (1 + SLACK) * (1 + self.angular)
        self.least_error = scale * ANGLE_ERROR * self.angular + 1 / RANGE

    cdef inline float reach(self, double distance) noexcept nogil:
        """No less than the squared distance between the points of any two rows that are within `distance`."""
        return <float>(self.factor * max(distance, 0) * (1 if self.squared else distance))

    cdef inline size_t room_bytes(self) noexcept nogil:
        return aligned(round_up(self.columns, 64) * (sizeof(double) + 1))

    cdef inline uint32_t* codes_in(self, char* room) noexcept nogil:
        return <uint32_t*>(room + round_up(self.columns, 64) * sizeof(double))

    cdef double* read(self, const Source* source, int64_t index, char* room) noexcept nogil:
        cdef double* row = <double*>room
        cdef const double* values = read_values(source, row_address(source, index), self.columns, False, row)
        cdef int64_t k
        if values != row:
            memcpy(row, values, self.columns * sizeof(double))
        for k in range(self.columns, round_up(self.columns, STRIDE_UNIT)):
            row[k] = 0
        return row

    cdef Coded code(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """Leaves the codes at `codes_in(room)`."""
        cdef double* row = self.read(source, index, room)
        cdef int64_t k, strand
        cdef double length = 1
        if self.correlation:
            self.subtract_mean(row)
        if self.angular:
            length = sqrt(squared_length(row, round_up(self.columns, STRIDE_UNIT)))
            if not 1e-100 < length < 1e100:
                return self.uncoded(source, index, room)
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
            return self.uncoded(source, index, room)

        # Adding `shift` rounds to an integer, and leaves that in the lowest bits.
        cdef int8_t* codes = <int8_t*>self.codes_in(room)
        cdef float step = <float>(top * (1 / 127.0))
        cdef vec shift = splat(6755399441055744.0), steps = splat(-step), shifted, gap
        squares[0] = squares[1] = splat(0)
        inverse = splat(127 / top)
        for k from 0 <= k < stride by STRANDS * LANES:
            for strand in range(STRANDS):
                v = load(row + k + strand * LANES)
                shifted = fmadd(v, inverse, shift)
                gap = fmadd(shifted - shift, steps, v)
                squares[strand] = fmadd(gap, gap, squares[strand])
                store_low_bytes(codes + k + strand * LANES, shifted)
        for k in range(stride, 4 * self.words):
            codes[k] = 0
        cdef int32_t total
        cdef double norm = <double>step * step * code_sums(codes, stride, &total)
        cdef double error = (sqrt(lane_sum(squares[0] + squares[1])) + self.least_error) * (1 + SLACK)
        cdef double margin = error * error / USUAL_ERROR + (USUAL_ERROR + SLACK) * max(square, norm)
        return Coded(step, <float>(square - margin), <float>(square + margin), <float>norm, <float>error, total)

    cdef Coded uncoded(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """A row that is ruled out against all others if its distances are NaN, and else against none. Its error
        is finite, so that zero times it is zero, but the square of it is not."""
        cdef double* row = self.read(source, index, room)
        cdef bint missing = False, flat = self.angular
        cdef int64_t k
        for k in range(self.columns):
            missing |= row[k] != row[k]
            flat &= row[k] == (row[0] if self.correlation else 0)
        memset(self.codes_in(room), 0, 4 * self.words)
        return Coded(0, NAN if missing or flat else -INFINITY, INFINITY, 0, 1e30, 0)

    cdef void subtract_mean(self, double* row) noexcept nogil:
        """Measuring from the first value keeps the rounding small beside the spread, whatever the offset."""
        cdef double origin = row[0]
        cdef vec total = splat(0)
        cdef int64_t k
        for k in range(self.columns):
            row[k] -= origin
        for k from 0 <= k < self.columns by LANES:
            total += load(row + k)
        origin = lane_sum(total) / self.columns
        for k in range(self.columns):
            row[k] -= origin


cpdef double coding_cost(int64_t columns) noexcept:
    """About how many nanoseconds it takes to code a row."""
    return 40 + columns * (0.1 + 1.2 / LANES)


@cython.final
cdef class Codes(Work):
    """Rows `start` .. `end - 1` of Y as panels, with an array for each float of their `Coded`."""
    cdef Frame frame
    cdef cnp.ndarray memory
    cdef uint32_t* panels
    cdef float* steps
    cdef float* lows
    cdef float* highs
    cdef float* norms
    cdef float* errors
    cdef readonly int64_t start, end
    cdef Source source
    cdef Scratch scratch

    def __init__(self, Frame frame, rows, int64_t start, int64_t end, int workers):
        cdef int64_t j, count = end - start, room = round_up(count, UNIT)
        self.frame, self.start, self.end, self.source = frame, start, end, source_of_rows(rows)
        self.memory = new_array(room * (frame.words + 5) + 16, cnp.NPY_UINT32)
        self.panels = <uint32_t*>aligned(<size_t>cnp.PyArray_DATA(self.memory))
        self.steps = <float*>(self.panels + room * frame.words)
        self.lows, self.highs = self.steps + room, self.steps + 2 * room
        self.norms, self.errors = self.steps + 3 * room, self.steps + 4 * room
        for j in range(count, room):
            self.put(j, Coded(0, NAN, 0, 0, 0, 0))
        workers = threads_for(count * coding_cost(frame.columns), workers)
        self.scratch = Scratch.__new__(Scratch, workers, frame.room_bytes())
        run_tasks(self, ceil_div(count, 4 * UNIT), workers, None)
        self.scratch = None

    cdef inline void put(self, int64_t j, Coded coded) noexcept nogil:
        self.steps[j], self.lows[j], self.highs[j] = coded.step, coded.low, coded.high
        self.norms[j], self.errors[j] = coded.norm, coded.error

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* room = scratch_of(self.scratch, worker)
        cdef int64_t j, end = min((task + 1) * 4 * UNIT, self.end - self.start)
        for j in range(task * 4 * UNIT, end):
            fetch_row(&self.source, self.start + min(j + 2, end - 1), self.frame.columns)
            self.put(j, self.frame.code(&self.source, self.start + j, room))
            put_in_panel(self.frame.codes_in(room), self.frame.words, self.panels, j)
