# Turns rows into 8-bit codes, with a bound on what that loses.
#
# A frame maps each row to a point, such that the metric grows with the Euclidean distance between points. A point
# p is rounded to p' = step * codes, and `error` is at least |p - p'|. By the triangle inequality, p and q can be
# within a radius only if
#
#     |p'|^2 + |q'|^2 - 2 p'.q' <= (radius + error of p + error of q)^2.
#
# The product is exact. The rest takes a dozen roundings in float32, each of at most 6e-8 of the squared norms or of
# the right side, so norms are lowered and errors and radii raised by SLACK. That also covers the rounding of the
# points and the measure's own relative error.

cdef double SLACK = 3e-6
# Points are coded only within this factor of 1, so that no square leaves the range of float32.
cdef double RANGE = 1e15
# Twice this, squared and halved, is well above the absolute error of a cosine, 1e-12.
cdef double ANGLE_ERROR = 3e-6

cdef struct Source:
    const char* data
    const int64_t* selection
    int64_t columns, row_step, column_step  # steps in bytes
    char kind
    int size

cdef struct Coded:
    float step
    float norm   # |p'|^2, or NaN for a row whose every distance is NaN
    float error  # infinite for a row that cannot be coded
    int32_t sum  # of the codes

ctypedef fused element_t:
    float
    double
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef Source source_of(rows) except *:
    """Of `Vectors`, which the caller keeps alive."""
    cdef cnp.ndarray array = rows.array, selection = rows.selection
    cdef Source source
    source.data, source.columns = cnp.PyArray_BYTES(array), cnp.PyArray_DIM(array, 1)
    source.selection = NULL if selection is None else <int64_t*>cnp.PyArray_DATA(selection)
    source.row_step, source.column_step = cnp.PyArray_STRIDE(array, 0), cnp.PyArray_STRIDE(array, 1)
    source.kind, source.size = ord(array.dtype.kind), cnp.PyArray_ITEMSIZE(array)
    return source


cdef inline const char* row_address(const Source* source, int64_t row) noexcept nogil:
    return source.data + (row if source.selection == NULL else source.selection[row]) * source.row_step


cdef inline void widen(const element_t* row, int64_t step, int64_t count, double* out) noexcept nogil:
    cdef element_t value
    cdef int64_t k
    for k in range(count):
        memcpy(&value, <const char*>row + k * step, sizeof(element_t))
        out[k] = <double>value


cdef inline void read_as(const element_t* row, const Source* source, double* out) noexcept nogil:
    if source.column_step == sizeof(element_t):
        widen(row, sizeof(element_t), source.columns, out)
    else:
        widen(row, source.column_step, source.columns, out)


cdef void read_halves(const char* row, const Source* source, double* out) noexcept nogil:
    cdef uint16_t halves[LANES]
    cdef int64_t k, lane, count = source.columns, step = source.column_step
    for k from 0 <= k < count by LANES:
        if step == 2 and k + LANES <= count:
            store(out + k, load_half(<const uint16_t*>(row + 2 * k)))
            continue
        for lane in range(LANES):
            memcpy(halves + lane, row + min(k + lane, count - 1) * step, 2)
        store(out + k, load_half(halves))


cdef void read_row(const Source* source, int64_t index, double* out) noexcept nogil:
    cdef const char* row = row_address(source, index)
    cdef int64_t k
    if source.kind == b"f":
        if source.size == 2:
            read_halves(row, source, out)
        elif source.size == 4:
            read_as(<const float*>row, source, out)
        else:
            read_as(<const double*>row, source, out)
    elif source.kind == b"b":
        for k in range(source.columns):
            out[k] = row[k * source.column_step] != 0
    elif source.kind == b"i":
        if source.size == 1:
            read_as(<const int8_t*>row, source, out)
        elif source.size == 2:
            widen(<const int16_t*>row, source.column_step, source.columns, out)
        elif source.size == 4:
            widen(<const int32_t*>row, source.column_step, source.columns, out)
        else:
            widen(<const int64_t*>row, source.column_step, source.columns, out)
    elif source.size == 1:
        read_as(<const uint8_t*>row, source, out)
    elif source.size == 2:
        widen(<const uint16_t*>row, source.column_step, source.columns, out)
    elif source.size == 4:
        widen(<const uint32_t*>row, source.column_step, source.columns, out)
    else:
        widen(<const uint64_t*>row, source.column_step, source.columns, out)


cdef inline void fetch_row(const Source* source, int64_t index) noexcept nogil:
    cdef const char* row = row_address(source, index)
    cdef int64_t k
    if source.column_step == source.size:
        for k from 0 <= k < min(source.columns * source.size, 4096) by 64:
            prefetch(row + k)


cdef inline double lane_sum(vec v) noexcept nogil:
    cdef double total = lane_of(v, 0)
    cdef int lane
    for lane in range(1, LANES):
        total += lane_of(v, lane)
    return total


cdef inline double greatest_lane(vec v) noexcept nogil:
    cdef double greatest = lane_of(v, 0)
    cdef int lane
    for lane in range(1, LANES):
        greatest = max(greatest, lane_of(v, lane))
    return greatest


cdef enum:
    STRIDE_UNIT = 16  # a row in working memory is padded with zeros to a multiple of this
    STRANDS = 2       # sums are split, so that an addition need not wait for the last


@cython.final
cdef class Frame:
    """The point of a row is (row - centre) * scales. For an angle the row first gets unit length, and for a
    correlation mean zero before that. The square root of `factor` times the metric's square, or of the metric if
    it is `squared` already, is the distance between points."""
    cdef cnp.ndarray values
    cdef const double* centre
    cdef const double* scales
    cdef int64_t columns, stride, words
    cdef bint angular, correlation, squared
    cdef double factor, least_error

    def __init__(self, str metric, centre, double scale, column_scales):
        self.columns = len(centre)
        self.stride, self.words = round_up(self.columns, STRIDE_UNIT), ceil_div(self.columns, 4)
        self.values = np.zeros((2, self.stride))
        self.values[0, : self.columns], self.values[1, : self.columns] = centre, scale * column_scales
        self.centre = <double*>cnp.PyArray_DATA(self.values)
        self.scales = self.centre + self.stride
        self.correlation, self.angular = metric == "correlation", metric in ("cosine", "correlation")
        self.squared = self.angular or metric == "sqeuclidean"
        self.factor = scale * (1 + SLACK) * sqrt(1 + self.angular)
        self.least_error = scale * ANGLE_ERROR * self.angular + 1 / RANGE

    cdef inline float radius(self, double distance) noexcept nogil:
        """No less than the distance between the points of any two rows that are within `distance`."""
        return <float>(self.factor * (sqrt(max(distance, 0)) if self.squared else distance))

    cdef inline size_t room_bytes(self) noexcept nogil:
        return aligned(self.stride * (sizeof(double) + 1))

    cdef inline uint32_t* codes_in(self, char* room) noexcept nogil:
        return <uint32_t*>(room + self.stride * sizeof(double))

    cdef Coded code(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """Leaves the codes at `codes_in(room)`."""
        cdef double* row = <double*>room
        cdef int64_t k, strand
        cdef double length = 1
        read_row(source, index, row)
        for k in range(self.columns, self.stride):
            row[k] = 0
        if self.correlation:
            self.subtract_mean(row)
        if self.angular:
            length = self.length(row)
            if not 1e-100 < length < 1e100:
                return self.uncoded(source, index, room)

        cdef vec v, inverse = splat(1 / length)
        cdef vec largest[STRANDS]
        largest[0] = largest[1] = splat(1 / RANGE)
        for k from 0 <= k < self.stride by STRANDS * LANES:
            for strand in range(STRANDS):
                v = fmadd(load(row + k + strand * LANES), inverse, -load(self.centre + k + strand * LANES))
                v *= load(self.scales + k + strand * LANES)
                store(row + k + strand * LANES, v)
                largest[strand] = vmax(vabs(v), largest[strand])
        cdef double top = greatest_lane(vmax(largest[0], largest[1]))
        if top > RANGE:
            return self.uncoded(source, index, room)

        # Adding `shift` rounds to an integer, and leaves that in the lowest bits.
        cdef float step = <float>(top * (1 / 127.0))
        cdef vec shift = splat(6755399441055744.0), steps = splat(-step), shifted, gap
        cdef vec errors[STRANDS]
        errors[0] = errors[1] = splat(0)
        inverse = splat(127 / top)
        for k from 0 <= k < self.stride by STRANDS * LANES:
            for strand in range(STRANDS):
                v = load(row + k + strand * LANES)
                shifted = fmadd(v, inverse, shift)
                gap = fmadd(shifted - shift, steps, v)
                errors[strand] = fmadd(gap, gap, errors[strand])
                store_low_bytes(<int8_t*>self.codes_in(room) + k + strand * LANES, shifted)
        cdef double error = sqrt(lane_sum(errors[0] + errors[1]))
        if error != error:
            return self.uncoded(source, index, room)
        cdef int32_t total, squares = code_sums(<int8_t*>self.codes_in(room), self.stride, &total)
        return Coded(
            step, <float>(<double>step * step * squares * (1 - SLACK)),
            <float>((error + self.least_error) * (1 + SLACK)), total,
        )

    cdef Coded uncoded(self, const Source* source, int64_t index, char* room) noexcept nogil:
        """A row that is ruled out against all others if its distances are NaN, and else against none."""
        cdef double* row = <double*>room
        cdef bint missing = False, flat = self.angular
        cdef int64_t k
        read_row(source, index, row)
        for k in range(self.columns):
            missing |= row[k] != row[k]
            flat &= row[k] == (row[0] if self.correlation else 0)
        memset(self.codes_in(room), 0, self.stride)
        return Coded(0, NAN if missing or flat else 0, INFINITY, 0)

    cdef void subtract_mean(self, double* row) noexcept nogil:
        """Measuring from the first value keeps the rounding small beside the spread, whatever the offset."""
        cdef double origin = row[0]
        cdef vec total = splat(0)
        cdef int64_t k
        for k in range(self.columns):
            row[k] -= origin
        for k from 0 <= k < self.stride by LANES:
            total += load(row + k)
        origin = lane_sum(total) / self.columns
        for k in range(self.columns):
            row[k] -= origin

    cdef inline double length(self, const double* row) noexcept nogil:
        cdef vec even = splat(0), odd = splat(0)
        cdef int64_t k
        for k from 0 <= k < self.stride by 2 * LANES:
            even = fmadd(load(row + k), load(row + k), even)
            odd = fmadd(load(row + k + LANES), load(row + k + LANES), odd)
        return sqrt(lane_sum(even + odd))


cdef inline int32_t code_sums(const int8_t* codes, int64_t count, int32_t* total) noexcept nogil:
    """Returns the sum of squares."""
    cdef int32_t plain = 0, squares = 0
    cdef int64_t k
    for k in range(count):
        plain += codes[k]
        squares += codes[k] * codes[k]
    total[0] = plain
    return squares


@cython.final
cdef class Codes(Work):
    """Rows `start` .. `start + count - 1` of Y as panels, with what the bound needs to know about each."""
    cdef Frame frame
    cdef cnp.ndarray memory
    cdef uint32_t* panels
    cdef float* steps
    cdef float* norms
    cdef float* errors
    cdef int64_t start, count
    cdef Source source
    cdef Scratch scratch

    def __init__(self, Frame frame, rows, int64_t start, int64_t count, int workers):
        cdef int64_t j, room = round_up(count, UNIT)
        self.frame, self.start, self.count, self.source = frame, start, count, source_of(rows)
        self.memory = new_array(room * (frame.words + 3) + 16, cnp.NPY_UINT32)
        self.panels = <uint32_t*>aligned(<size_t>cnp.PyArray_DATA(self.memory))
        self.steps = <float*>(self.panels + room * frame.words)
        self.norms, self.errors = self.steps + room, self.steps + 2 * room
        for j in range(count, room):
            self.steps[j], self.norms[j], self.errors[j] = 0, NAN, 0
        workers = threads_for(count * (30 + 0.3 * frame.columns), workers)
        self.scratch = Scratch.__new__(Scratch, workers, frame.room_bytes())
        run_tasks(self, ceil_div(count, 4 * UNIT), workers, None)
        self.scratch = None

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef char* room = scratch_of(self.scratch, worker)
        cdef int64_t j, end = min((task + 1) * 4 * UNIT, self.count)
        cdef Coded coded
        for j in range(task * 4 * UNIT, end):
            fetch_row(&self.source, self.start + min(j + 2, end - 1))
            coded = self.frame.code(&self.source, self.start + j, room)
            self.steps[j], self.norms[j], self.errors[j] = coded.step, coded.norm, coded.error
            put_in_panel(self.frame.codes_in(room), self.frame.words, self.panels, j)
