# Builds the tree, for haversine on the points of a sphere.

@cython.final
cdef class Sphere(Work):
    cdef const double* angles
    cdef double* points
    cdef int64_t count

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t row
        cdef double latitude, longitude
        for row in range(task * SUBTREE, min((task + 1) * SUBTREE, self.count)):
            latitude, longitude = self.angles[2 * row], self.angles[2 * row + 1]
            self.points[3 * row], self.points[3 * row + 1], self.points[3 * row + 2] = (
                cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)
            )


def on_sphere(cnp.ndarray angles, int workers):
    """The very points between which the measure takes its chords. NumPy's sines may round otherwise."""
    cdef Sphere work = Sphere.__new__(Sphere)
    cdef cnp.ndarray points = new_array(3 * len(angles), cnp.NPY_FLOAT64)
    work.angles, work.points, work.count = doubles(angles), <double*>cnp.PyArray_DATA(points), len(angles)
    run_tasks(work, ceil_div(work.count, SUBTREE), threads_for(30.0 * work.count, workers), None)
    return points.reshape(work.count, 3)


@cython.final
cdef class Tree(Work):
    """Never changes once built, so threads may share it. Level 0 is the leaves."""
    cdef readonly Norm norm
    cdef readonly cnp.ndarray order
    cdef const int64_t* rows
    cdef int64_t count
    cdef int height
    cdef double* levels[LEVELS]
    cdef uint8_t* uniform[LEVELS]  # whether all points of a node are equal
    cdef list kept
    # Only while building.
    cdef const double* points
    cdef int level

    def __cinit__(self, Norm norm, cnp.ndarray points, int workers):
        self.norm, self.order, self.points = norm, spatial_order(norm, points, LEAF, workers), doubles(points)
        self.rows, self.count, self.kept = <int64_t*>cnp.PyArray_DATA(self.order), len(self.order), []
        self.height = 1
        while span_of(self.height) < self.count:
            self.height += 1
        cdef int level
        cdef int64_t size, width
        cdef cnp.ndarray storage
        for level in range(self.height + 1):
            size, width = self.size(level), norm.columns * (2 * FAN if level else LEAF)
            storage = new_array(size * (width * sizeof(double) + 1) + 64, cnp.NPY_UINT8)
            self.kept.append(storage)
            self.levels[level] = <double*>aligned(<size_t>cnp.PyArray_DATA(storage))
            self.uniform[level], self.level = <uint8_t*>(self.levels[level] + size * width), level
            run_tasks(self, ceil_div(size, 64), threads_for(2.0 * size * width, workers), None)

    cdef inline int64_t size(self, int level) noexcept nogil:
        return ceil_div(self.count, span_of(level))

    cdef inline double* at(self, int level, int64_t number) noexcept nogil:
        return self.levels[level] + number * self.norm.columns * (2 * FAN if level else LEAF)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t number
        for number in range(64 * task, min(64 * task + 64, self.size(self.level))):
            if self.level:
                self.fill_node(self.level, number)
            else:
                self.fill_leaf(number)

    cdef void fill_leaf(self, int64_t number) noexcept nogil:
        """The last point also fills the lanes that are left, as the last child does in a node."""
        cdef double* leaf = self.at(0, number)
        cdef int64_t lane, c, row, columns = self.norm.columns
        for lane in range(LEAF):
            row = self.rows[min(number * LEAF + lane, self.count - 1)]
            for c in range(columns):
                leaf[c * LEAF + lane] = self.points[row * columns + c]

    cdef void fill_node(self, int level, int64_t number) noexcept nogil:
        cdef double* box = self.at(level, number)
        cdef const double* values
        cdef int64_t lane, c, k, width = 2 * FAN if level > 1 else LEAF, last = self.size(level - 1) - 1
        cdef double low, high
        cdef bint uniform = True
        for c in range(self.norm.columns):
            for lane in range(FAN):
                values = self.at(level - 1, min(number * FAN + lane, last)) + c * width
                low = high = values[0]
                for k in range(1, width):
                    low, high = min(low, values[k]), max(high, values[k])
                box[lane], box[FAN + lane] = low, high
                uniform &= isfinite(low) and low == high == box[0]
            box += 2 * FAN
        self.uniform[level][number] = uniform


cdef inline int64_t span_of(int level) noexcept nogil:
    """Points under a full node."""
    return <int64_t>LEAF << 3 * level
