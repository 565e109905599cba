"""What rows.pxd describes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..engine.threads cimport Work, run_tasks
from ..util.arrays cimport ceil_div, doubles, integers, new_array

cnp.import_array()

# Between these sizes, no product of two sizes leaves the range of floats, and what underflows does not matter.
cdef double LEAST_SIZE = 1e-140, GREATEST_SIZE = 1e140

cdef struct Scale:
    double first, second  # two factors, whose product may be no float

cdef Scale SAME = Scale(1, 1)
cdef Row NOTHING = Row(NULL, NULL, 0, 0, 0)


@cython.final
cdef class Side(Work):
    def __cinit__(self, starts, columns, values, Term term, bint amounts=False, means=None):
        self.rows, self.entries, self.term = len(starts) - 1, len(columns), term
        self.arrays, self.starts, self.columns = (starts, columns, values, means), integers(starts), integers(columns)
        self.amounts, self.means = amounts, NULL if means is None else doubles(means)
        self.values = NULL if term == COUNT else doubles(values)
        self.size_array = new_array(self.rows + 8, cnp.NPY_FLOAT64)[: self.rows]  # read a vector at a time
        self.sizes = doubles(self.size_array)
        memset(self.sizes + self.rows, 0, 8 * sizeof(double))
        self.first_column = self.last_column = self.columns[0] if self.entries else 0
        self.least_size, self.greatest_size = GREATEST_SIZE, LEAST_SIZE
        self.step = 1 + 2**16 * self.rows // (self.entries + self.rows + 1)
        run_tasks(self, ceil_div(self.rows, self.step), 1, None)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t i, k
        cdef Row row
        cdef Sum total
        for i in range(task * self.step, min((task + 1) * self.step, self.rows)):
            self.sizes[i] = self.starts[i + 1] - self.starts[i]
            row = row_at(self, i)
            if row.count == 0:
                continue
            self.longest = max(self.longest, row.count)
            self.first_column = min(self.first_column, row.columns[0])
            self.last_column = max(self.last_column, row.columns[row.count - 1])
            if self.term != COUNT and self.term != AGREEMENT:
                total = Sum(0, 0)
                for k in range(row.count):
                    add_exactly(&total, mass(self.term, row.values, k))
                self.sizes[i] = sum_of(total)
            if row.mean == row.mean:
                self.least_mean, self.greatest_mean = min(self.least_mean, row.mean), max(self.greatest_mean, row.mean)
            if isnan(self.sizes[i]):
                self.holds_nan = True
            elif self.term != MEMBERSHIP and not LEAST_SIZE <= self.sizes[i] <= GREATEST_SIZE:
                self.sizes[i], self.extreme = NAN, True
            elif self.amounts and has_negative(&row):
                self.sizes[i], self.extreme = NAN, True
            else:
                self.least_size = min(self.least_size, self.sizes[i])
                self.greatest_size = max(self.greatest_size, self.sizes[i])


cdef bint has_negative(const Row* x) noexcept nogil:
    cdef int64_t k
    for k in range(x.count):
        if x.values[k] < 0:
            return True
    return False


cdef double cosine_by_differences(const Row* x, const Row* y, double total, bint similarity) noexcept nogil:
    """Half the squared distance between the unit vectors, or between one and the other's opposite."""
    if x.count == 0 or y.count == 0:
        return NAN
    cdef Scale other = to_unit(y)
    other.second = copysign(other.second, 1 if isnan(x.size + y.size) else total)
    cdef double largest, gap = min(gaps(PRODUCT, x, to_unit(x), y, other, 1, &largest) / 2, 2)
    if isnan(largest):
        return NAN
    return from_gap(gap, other.second < 0, similarity)


cdef inline double from_gap(double gap, bint opposite, bint similarity) noexcept nogil:
    if opposite:
        return gap - 1 if similarity else 2 - gap
    return 1 - gap if similarity else gap


cdef double correlation_by_differences(const Row* x, const Row* y, double total, bint similarity) noexcept nogil:
    """As for the cosine. The differences of the centred rows are those of the rows, less their mean."""
    cdef double largest, sign = copysign(1, total - x.mean * y.mean), mean = x.mean - sign * y.mean
    cdef double gap = (gaps(PRODUCT, x, SAME, y, Scale(1, sign), 1, &largest) - mean * mean) / 2
    return from_gap(0 if gap < 0 else gap, sign < 0, similarity)


cdef double braycurtis_by_differences(const Row* x, const Row* y) noexcept nogil:
    cdef double largest
    cdef Scale scale = Scale(power_to_one(max(largest_of(x), largest_of(y))) if isnan(x.size + y.size) else 1, 1)
    cdef double gap = gaps(OVERLAP, x, scale, y, scale, 1, &largest)
    return gap / gaps(OVERLAP, x, scale, y, Scale(scale.first, -1), 1, &largest)


cdef double product_in_full(const Row* x, const Row* y) noexcept nogil:
    """Terms that overflow may have a sum that does not."""
    cdef double total = scaled_product(x, 1, y, 1)
    if isfinite(total):
        return total
    cdef double x_power = power_to_one(largest_of(x)), y_power = power_to_one(largest_of(y))
    return scaled_product(x, x_power, y, y_power) / max(x_power, y_power) / min(x_power, y_power)


cdef double scaled_product(const Row* x, double x_factor, const Row* y, double y_factor) noexcept nogil:
    """Over the columns of either row, as infinity times zero is NaN."""
    cdef int64_t a = 0, b = 0
    cdef bint in_x, in_y
    cdef Sum total = Sum(0, 0)
    while a < x.count or b < y.count:
        in_x, in_y = is_next(x, a, y, b), is_next(y, b, x, a)
        add_exactly(&total, (x.values[a] * x_factor if in_x else 0) * (y.values[b] * y_factor if in_y else 0))
        a, b = a + in_x, b + in_y
    return sum_of(total)


cdef inline bint is_next(const Row* x, int64_t a, const Row* y, int64_t b) noexcept nogil:
    """Whether entry a of x comes next, in a merge that has reached entry b of y."""
    return b == y.count or (a < x.count and x.columns[a] <= y.columns[b])


cdef double minmax_by_differences(const Row* x, const Row* y, bint similarity) noexcept nogil:
    """Twice the sum of the greater entries is the two sizes and the differences together."""
    cdef double largest, power = 1, sizes = x.size + y.size
    if isnan(sizes):
        power = power_to_one(max(largest_of(x), largest_of(y)))
        sizes = scaled_size(OVERLAP, x, power) + scaled_size(OVERLAP, y, power)
    cdef double gap = min(gaps(OVERLAP, x, SAME, y, SAME, power, &largest), sizes)
    return (sizes - gap if similarity else gap + gap) / (sizes + gap)


cdef double norm_by_differences(Term term, const Row* x, const Row* y, bint rooted) noexcept nogil:
    cdef double largest, gap = gaps(term, x, SAME, y, SAME, 1, &largest)
    if not rooted:
        return gap
    if LEAST_SIZE <= gap <= GREATEST_SIZE or gap != gap or largest == 0 or largest == INFINITY:
        return sqrt(gap)
    cdef double power = power_to_one(largest)
    return sqrt(gaps(PRODUCT, x, SAME, y, SAME, power, &largest)) / power


cdef double power_to_one(double magnitude) noexcept nogil:
    cdef int exponent = 0
    frexp(magnitude, &exponent)
    return ldexp(1, max(min(-exponent, 1000), -1000))


cdef double largest_of(const Row* x) noexcept nogil:
    cdef double largest
    gaps(OVERLAP, x, SAME, &NOTHING, SAME, 1, &largest)
    return largest


cdef double scaled_size(Term term, const Row* x, double factor) noexcept nogil:
    cdef double largest
    return gaps(term, x, SAME, &NOTHING, SAME, factor, &largest)


cdef Scale to_unit(const Row* x) noexcept nogil:
    if not isnan(x.size):
        return Scale(1, 1 / sqrt(x.size))
    cdef double power = power_to_one(largest_of(x))
    return Scale(power, 1 / sqrt(scaled_size(PRODUCT, x, power)))


cdef double gaps(
    Term term, const Row* x, Scale x_scale, const Row* y, Scale y_scale, double factor, double* largest
) noexcept nogil:
    """The summed mass of the scaled rows' differences, each times `factor`, and the largest of them, or NaN."""
    cdef int64_t a = 0, b = 0
    cdef bint in_x, in_y
    cdef double gap, most = 0
    cdef Sum total = Sum(0, 0)
    while a < x.count or b < y.count:
        in_x, in_y = is_next(x, a, y, b), is_next(y, b, x, a)
        gap = x.values[a] * x_scale.first * x_scale.second if in_x else 0
        gap = fabs(gap - (y.values[b] * y_scale.first * y_scale.second if in_y else 0)) * factor
        add_exactly(&total, gap * gap if term == PRODUCT else gap)
        most = max(most, gap)
        a, b = a + in_x, b + in_y
    largest[0] = NAN if isnan(total.rounded) else most
    return sum_of(total)
