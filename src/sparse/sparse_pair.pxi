# The rows, and the distance of one pair of them.

cpdef enum Term:
    #           mass   term
    COUNT       # 1    1
    AGREEMENT   # 1    1 if x = y, else 1/2
    OVERLAP     # |x|  the lesser of |x| and |y| if their signs agree, else 0
    PRODUCT     # x^2  xy
    MEMBERSHIP  # x    xy

# Between these sizes, no product of two sizes leaves the range of floats, and what underflows does not matter.
cdef double LEAST_SIZE = 1e-140, GREATEST_SIZE = 1e140
# Filters allow for this much rounding, relative to the sizes: enough for sums of ten million terms.
cdef double SLACK = 2e-9


cdef inline double mass(Term term, const double* values, int64_t at) noexcept nogil:
    if term == COUNT or term == AGREEMENT:
        return 1
    if term == PRODUCT:
        return values[at] * values[at]
    return fabs(values[at]) if term == OVERLAP else values[at]


cdef inline vec terms(Term term, vec x, vec y) noexcept nogil:
    """Zero where y is."""
    if term == COUNT:
        return y
    if term == AGREEMENT:
        return where(equal(x, y), splat(1), where(equal(y, splat(0)), y, splat(0.5)))
    if term == OVERLAP:
        return vabs(vmax(vmin(x, y), vmin(vmax(x, y), splat(0))))
    return x * y


cdef inline double one_term(Term term, double x, const double* values, int64_t at) noexcept nogil:
    if term == COUNT:
        return 1
    if term == PRODUCT or term == MEMBERSHIP:
        return x * values[at]
    return lane_of(terms(term, splat(x), splat(values[at])), 0)


cdef struct Sum:
    double rounded, lost


cdef inline void add_exactly(Sum* total, double value) noexcept nogil:
    """Knuth's two-sum, so that a long row is as accurate as a short one."""
    cdef double rounded = total.rounded + value, taken = rounded - total.rounded
    total.lost += (total.rounded - (rounded - taken)) + (value - taken)
    total.rounded = rounded


cdef inline double sum_of(Sum total) noexcept nogil:
    return total.rounded + total.lost if fabs(total.rounded) <= DBL_MAX else total.rounded


cdef struct Row:
    const int64_t* columns
    const double* values
    int64_t count
    double size


@cython.final
cdef class Side(Work):
    """Rows with their sizes. Columns rise within a row, and no value is zero.

    A row is wild if its size cannot be trusted in a formula. The size is then NaN, and its pairs take the careful path.
    """
    cdef object arrays, size_array
    cdef const int64_t* starts
    cdef const int64_t* columns
    cdef const double* values
    cdef double* sizes
    cdef Term term
    cdef readonly int64_t rows, entries, longest
    cdef int64_t first_column, last_column, step
    cdef readonly bint wild
    cdef double least_size, greatest_size  # of the rows with entries

    def __cinit__(self, cnp.ndarray starts, cnp.ndarray columns, cnp.ndarray values, Term term):
        self.rows, self.entries, self.term = len(starts) - 1, len(columns), term
        cdef cnp.ndarray sizes = new_array(self.rows + LANES, cnp.NPY_FLOAT64)
        self.arrays, self.size_array = (starts, columns, values), sizes
        self.starts, self.columns = <int64_t*>cnp.PyArray_DATA(starts), <int64_t*>cnp.PyArray_DATA(columns)
        self.values = NULL if term == COUNT else <double*>cnp.PyArray_DATA(values)
        self.sizes = <double*>cnp.PyArray_DATA(sizes)
        memset(self.sizes + self.rows, 0, LANES * sizeof(double))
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
            row = self.row(i)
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
            self.least_size = min(self.least_size, self.sizes[i])
            self.greatest_size = max(self.greatest_size, self.sizes[i])
            if self.term != MEMBERSHIP and not LEAST_SIZE <= self.sizes[i] <= GREATEST_SIZE:
                self.sizes[i], self.wild = NAN, True

    cdef inline Row row(self, int64_t i) noexcept nogil:
        cdef int64_t start = self.starts[i]
        cdef const double* values = self.values
        if values != NULL:
            values += start
        return Row(&self.columns[start], values, self.starts[i + 1] - start, self.sizes[i])


cdef struct Recipe:
    Term term
    Formula formula
    bint similarity
    bint rooted, share  # the formula's value is the square of the distance, or the distance times `columns`
    bint cancels        # the formula can lose digits
    double columns


cdef inline vec distances(const Recipe* recipe, Formula formula, vec total, vec x_size, vec y_size) noexcept nogil:
    cdef vec columns = splat(recipe.columns)
    cdef vec value = boolean_value(formula, recipe.similarity, total, x_size, y_size, columns)
    if formula == HAMMING and recipe.rooted:
        return vsqrt(vmax(splat(0), value))
    if formula == HAMMING and recipe.share:
        return (columns - value if recipe.similarity else value) / columns
    return value


cdef inline unsigned doubtful(Formula formula, vec total, vec x_size, vec y_size, vec shorter) noexcept nogil:
    """The lanes whose error may pass 1e-12. The total has up to `shorter` roundings, and a size about one."""
    cdef vec growth = shorter * splat(2.3e-4), sizes = x_size + y_size, square
    if formula == COSINE:  # also the small angles, which the careful path finds to full relative accuracy
        square = total * total * vmax(growth * growth, splat(1.002))
        return ALL_LANES & ~true_lanes(at_most(square, x_size * y_size))
    return ALL_LANES & ~true_lanes(at_most(vabs(total) * growth + total + total, sizes * splat(0.999)))


cdef inline double merged_total(Term term, const Row* x, const Row* y) noexcept nogil:
    cdef int64_t a = 0, b = 0, left, right, count = 0
    cdef double total = 0
    while a < x.count and b < y.count:
        left, right = x.columns[a], y.columns[b]
        if term == COUNT:
            count += left == right
        elif left == right:
            total += one_term(term, x.values[a], y.values, b)
        a, b = a + (left <= right), b + (right <= left)
    return count if term == COUNT else total


cdef double pair_total(Term term, const Row* x, const Row* y) noexcept nogil:
    return merged_total(COUNT, x, y) if term == COUNT else merged_total(term, x, y)


cdef double pair_distance(const Recipe* recipe, const Row* x, const Row* y, double total) noexcept nogil:
    cdef vec totals = splat(total), x_size = splat(x.size), y_size = splat(y.size)
    if recipe.cancels and doubtful(recipe.formula, totals, x_size, y_size, splat(min(x.count, y.count))):
        return careful(recipe, x, y, total)
    return lane_of(distances(recipe, recipe.formula, totals, x_size, y_size), 0)


cdef double careful(const Recipe* recipe, const Row* x, const Row* y, double total) noexcept nogil:
    """By differences, scaled where their squares would leave the range of floats."""
    cdef Scale same = Scale(1, 1), scale, other
    cdef double gap, largest
    if recipe.formula == COSINE:
        if x.count == 0 or y.count == 0:
            return NAN
        scale, other = to_unit(x), to_unit(y)
        # Half the squared distance between the unit vectors, or between one and the other's opposite.
        other.second = copysign(other.second, 1 if isnan(x.size + y.size) else total)
        gap = min(gaps(PRODUCT, x, scale, y, other, 1, &largest) / 2, 2)
        gap = gap if largest == largest else NAN
        if other.second < 0:
            return gap - 1 if recipe.similarity else 2 - gap
        return 1 - gap if recipe.similarity else gap
    gap = gaps(recipe.term, x, same, y, same, 1, &largest)
    if not recipe.rooted:
        return gap
    if LEAST_SIZE <= gap <= GREATEST_SIZE or gap != gap or largest == 0 or largest == INFINITY:
        return sqrt(gap)
    scale.first = power_to_one(largest)
    return sqrt(gaps(PRODUCT, x, same, y, same, scale.first, &largest)) / scale.first


cdef struct Scale:
    double first, second  # two factors, whose product may be no float


cdef double power_to_one(double magnitude) noexcept nogil:
    """A power of two that brings the magnitude near enough to 1."""
    cdef int exponent = 0
    frexp(magnitude, &exponent)
    return ldexp(1, max(min(-exponent, 1000), -1000))


cdef Scale to_unit(const Row* x) noexcept nogil:
    if x.size == x.size:
        return Scale(1, 1 / sqrt(x.size))
    cdef Row nothing = Row(NULL, NULL, 0, 0)
    cdef Scale same = Scale(1, 1)
    cdef double largest
    gaps(OVERLAP, x, same, &nothing, same, 1, &largest)
    cdef double power = power_to_one(largest)
    return Scale(power, 1 / sqrt(gaps(PRODUCT, x, same, &nothing, same, power, &largest)))


cdef double gaps(
    Term term, const Row* x, Scale x_scale, const Row* y, Scale y_scale, double factor, double* largest
) noexcept nogil:
    """The summed mass of the scaled rows' differences, each times `factor`, and the largest of them, or NaN."""
    cdef int64_t a = 0, b = 0
    cdef bint in_x, in_y
    cdef double gap, most = 0
    cdef Sum total = Sum(0, 0)
    while a < x.count or b < y.count:
        in_x = b == y.count or (a < x.count and x.columns[a] <= y.columns[b])
        in_y = a == x.count or (b < y.count and y.columns[b] <= x.columns[a])
        gap = x.values[a] * x_scale.first * x_scale.second if in_x else 0
        gap = fabs(gap - (y.values[b] * y_scale.first * y_scale.second if in_y else 0)) * factor
        add_exactly(&total, gap * gap if term == PRODUCT else gap)
        most = max(most, gap)
        a, b = a + in_x, b + in_y
    largest[0] = NAN if isnan(total.rounded) else most
    return sum_of(total)
