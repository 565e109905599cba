"""Builds a k-d tree. All `points` are C-contiguous float64, and `factors` say what a gap in each column counts."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, isfinite, isnan
from libc.stdint cimport int64_t, uint8_t

from ...engine.search cimport Search
from ...engine.threads cimport Work, run_tasks
from ...simd.vector cimport *
from ...util.arrays cimport ceil_div, data_of, doubles, integers, new_aligned_array, new_array
from ..source cimport sphere_point
from .layout cimport COLUMNS, FAN, LEAF, Layout, lay_out, values_at
from .selection cimport Item, select
from .totals cimport LARGEST, SLACK, SQUARES, SUM, TINY, Norm, total_at

cnp.import_array()

cdef enum:
    LEAST_SAMPLE = 16  # points that choose the column to split
    MOST_SAMPLE = 256
    SUBTREE = 4096  # points that one task finishes
    TASK_NODES = 64

MOST_COLUMNS, LEAF_ROWS, VECTOR_LANES = COLUMNS, LEAF, LANES


@cython.final
@cython.internal
cdef class Sphere(Work):
    cdef const double* places
    cdef double* points
    cdef int64_t count
    cdef bint degrees

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t row
        for row in range(task * SUBTREE, min((task + 1) * SUBTREE, self.count)):
            sphere_point(self.places[2 * row], self.places[2 * row + 1], self.degrees, self.points + 3 * row)


def on_sphere(places, bint degrees, int workers):
    """As the measure rounds them, which NumPy's sines may not."""
    cdef Sphere work = Sphere.__new__(Sphere)
    points = new_array(3 * len(places), cnp.NPY_FLOAT64)
    work.places, work.points, work.count, work.degrees = doubles(places), doubles(points), len(places), degrees
    run_tasks(work, ceil_div(work.count, SUBTREE), workers, None)
    return points.reshape(work.count, 3)


@cython.final
@cython.internal
cdef class Splitting(Work):
    """A task halves one stretch of `span` points, or orders it fully if that is a subtree."""
    cdef const double* factors
    cdef const double* points
    cdef Item* items
    cdef int64_t count, columns, span, finest

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        self.split(self.items + task * self.span, min(self.span, self.count - task * self.span), self.span // 2)

    cdef void split(self, Item* items, int64_t count, int64_t half) noexcept nogil:
        cdef int64_t k, column
        cdef double key
        if count > half:
            column = self.widest(items, count, min(LEAST_SAMPLE * (1 + count // MOST_SAMPLE), MOST_SAMPLE))
            if column < 0:
                column = self.widest(items, count, count)
            for k in range(count):
                # Equal points are put in the order of their rows.
                key = items[k].row if column < 0 else self.points[items[k].row * self.columns + column]
                items[k].key = key if key == key else 0  # another thread may have written a NaN
            select(items, count, half)
        if self.span <= SUBTREE and half > self.finest:
            self.split(items, min(count, half), half // 2)
            if count > half:
                self.split(items + half, count - half, half // 2)

    cdef int64_t widest(self, const Item* items, int64_t count, int64_t size) noexcept nogil:
        """The column in which `size` of the points spread most, or -1 if they do not spread."""
        cdef int64_t c, k, first, best = -1, step = count // size, columns = self.columns
        cdef vec values, low, high
        cdef double widths[LANES]
        cdef double width, greatest = 0
        for first from 0 <= first < columns by LANES:
            low, high = splat(INFINITY), splat(-INFINITY)
            for k in range(size):
                values = load_first(self.points + items[k * step].row * columns + first, min(columns - first, LANES))
                values += values - values  # NaN, and so ignored, if infinite
                low, high = vmin(values, low), vmax(values, high)
            store(widths, high - low)
            for c in range(min(columns - first, LANES)):
                width = widths[c] * self.factors[first + c]
                if widths[c] > 0 and width >= greatest:
                    best, greatest = first + c, width
        return best


def spatial_order(points, factors, int64_t finest, int workers):
    """The rows without NaN, ordered so that each stretch of `finest`, a power of two, lies close together."""
    cdef int64_t row, c, rows = len(points)
    cdef Splitting work = Splitting.__new__(Splitting)
    cdef bint sound
    items = new_array(2 * rows, cnp.NPY_INT64)
    work.points, work.factors, work.columns = doubles(points), doubles(factors), len(factors)
    work.items = <Item*>integers(items)
    for row in range(rows):
        sound = True
        for c in range(work.columns):
            sound &= not isnan(work.points[row * work.columns + c])
        work.items[work.count].row = row
        work.count += sound
    work.span = work.finest = finest
    while work.span < work.count:
        work.span *= 2
    while work.span > finest:
        run_tasks(work, ceil_div(work.count, work.span), workers, None)
        work.span = work.span // 2 if work.span > SUBTREE else finest
    return items[1 : 2 * work.count : 2].copy()


@cython.final
@cython.internal
cdef class Filling(Work):
    """Fills one level from the one below."""
    cdef Layout layout
    cdef const double* points
    cdef const int64_t* rows
    cdef double* values
    cdef uint8_t* uniform
    cdef int level

    cdef inline int64_t size(self, int level) noexcept nogil:
        return self.layout.nodes[level + 1] - self.layout.nodes[level]

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t number
        for number in range(task * TASK_NODES, min((task + 1) * TASK_NODES, self.size(self.level))):
            self.uniform[self.layout.nodes[self.level] + number] = (
                self.fill_node(self.level, number) if self.level else self.fill_leaf(number)
            )

    cdef bint fill_leaf(self, int64_t number) noexcept nogil:
        """The last point also fills the lanes that are left, as the last child does in a node."""
        cdef double* leaf = self.values + values_at(&self.layout, 0, number)
        cdef int64_t lane, c, row, columns = self.layout.columns
        for lane in range(LEAF):
            row = self.rows[min(number * LEAF + lane, self.layout.count - 1)]
            for c in range(columns):
                leaf[c * LEAF + lane] = self.points[row * columns + c]
        return False

    cdef bint fill_node(self, int level, int64_t number) noexcept nogil:
        cdef double* box = self.values + values_at(&self.layout, level, number)
        cdef const double* values
        cdef int64_t lane, c, k, width = 2 * FAN if level > 1 else LEAF, last = self.size(level - 1) - 1
        cdef double low, high
        cdef bint uniform = True
        for c in range(self.layout.columns):
            for lane in range(FAN):
                values = self.values + values_at(&self.layout, level - 1, min(number * FAN + lane, last)) + c * width
                low = high = values[0]
                for k in range(1, width):
                    low, high = min(low, values[k]), max(high, values[k])
                box[lane], box[FAN + lane] = low, high
                uniform &= isfinite(low) and low == high == box[0]
            box += 2 * FAN
        return uniform


def build(points, factors, int workers):
    """The order of the rows, the values of all leaves and nodes, and for each node whether all its points are equal."""
    cdef Filling work = Filling.__new__(Filling)
    cdef int level
    order = spatial_order(points, factors, LEAF, workers)
    lay_out(&work.layout, len(order), len(factors))
    values = new_aligned_array(work.layout.values[work.layout.height + 1], cnp.NPY_FLOAT64)
    uniform = new_array(work.layout.nodes[work.layout.height + 1], cnp.NPY_BOOL)
    work.points, work.rows = doubles(points), integers(order)
    work.values, work.uniform = doubles(values), <uint8_t*>data_of(uniform, 1)
    for level in range(work.layout.height + 1):
        work.level = level
        run_tasks(work, ceil_div(work.size(level), TASK_NODES), workers, None)
    return order, values, uniform


cdef class TreeWork(Search):
    """Work on the arrays that `build` made.

    Each gap is multiplied by its factor and by `scale`, and folded as in the `power`-norm (1, 2 or inf). The distance
    is from 1 to `stretch` times that norm over `scale`; or it is the norm's square; or, with a `radius`, the arc of
    which the norm is the chord on the unit sphere. Totals may be off by `floor`.
    """

    def __cinit__(
        self, order, values, uniform, factors, double power, double scale, double stretch, bint squared, double radius,
        double floor,
    ):
        cdef Norm* norm = &self.norm
        cdef int64_t c
        lay_out(&self.layout, len(order), len(factors))
        cdef int top = self.layout.height + 1
        if len(factors) > COLUMNS or len(values) != self.layout.values[top] or len(uniform) != self.layout.nodes[top]:
            raise ValueError("these arrays are not those of one k-d tree")
        self.arrays = order, values, uniform
        self.rows, self.values, self.uniform = integers(order), doubles(values), <uint8_t*>data_of(uniform, 1)
        norm.fold = SQUARES if power == 2 else SUM if power == 1 else LARGEST
        norm.squared, norm.radius, norm.columns, norm.scale = squared, radius, len(factors), scale
        for c in range(norm.columns):
            norm.factors[c] = doubles(factors)[c] * scale
        norm.stretch = SLACK * (stretch * stretch if norm.fold == SQUARES else stretch)
        norm.floor, norm.ceiling = floor + TINY + total_at(norm, TINY), min(total_at(norm, 1 / TINY), 1 / TINY)
