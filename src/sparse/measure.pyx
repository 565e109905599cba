"""The scan of sets and sparse rows. A block of Y is inverted, and each row of X adds up its columns' lists."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..engine.booleans cimport COSINE, DICE, HAMMING, JACCARD, SIMPSON, TANIMOTO, TVERSKY, Formula, Weights
from ..engine.booleans cimport boolean_value, formula_named, in_parts, tversky
from ..engine.core cimport Measure, Request, row_bound
from ..engine.deliver cimport deliver
from ..engine.threads cimport scratch_of
from ..simd.vector cimport *
from ..util.arrays cimport aligned, round_up
from ..util.hashing cimport sampled_row
from .blocks cimport DENSE, DENSE_SHARE, Block, block_bytes, block_end, block_rows, invert
from .lists cimport List, Lists, list_of
from .rows cimport AGREEMENT, COUNT, MEMBERSHIP, OVERLAP, PRODUCT, Row, Side, Term, row_at
from .rows cimport braycurtis_by_differences, correlation_by_differences, cosine_by_differences, minmax_by_differences
from .rows cimport norm_by_differences, product_in_full

# The shape of each formula that has one, with alpha and beta.
cdef dict SHAPES = {
    HAMMING: (DIFFERENCE, 0, 0),
    COSINE: (ANGLE, 0, 0),
    JACCARD: (RATIO, 1, 1),
    TANIMOTO: (RATIO, 1, 1),
    DICE: (RATIO, 0.5, 0.5),
    SIMPSON: (LESSER, 0, 0),
}

cdef enum:
    RUN = 1024                # rows at most in a block, whose totals then stay in the first cache
    BAND = 4096
    FEW_ROWS = 8              # up to this many rows of X are inverted instead, and Y is only read
    DENSE_VALUES = 3 << 17    # with a block's entries, these keep a thread's memory under 9 MB

cdef struct Workspace:
    double totals[FEW_ROWS * (RUN + 8)]
    double lengths[RUN + 8]
    double roots[RUN + 8]
    Block block


cdef inline vec distances(const Recipe* recipe, Formula formula, vec total, vec x_size, vec y_size) noexcept nogil:
    if formula == TVERSKY:
        return tversky(recipe.weights, recipe.similarity, total, x_size, y_size)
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
    if formula == COSINE:  # also the small angles, which differences give to full relative accuracy
        square = total * total * vmax(growth * growth, splat(1.002))
        return ALL_LANES & ~true_lanes(at_most(square, x_size * y_size))
    return ALL_LANES & ~true_lanes(at_most(vabs(total) * growth + total + total, sizes * splat(0.999)))


cdef inline vec dot_distances(const Recipe* recipe, vec product) noexcept nogil:
    if recipe.centred:
        product = vmax(splat(-1), vmin(splat(1), product))
    return product if recipe.similarity else splat(recipe.centred) - product


cdef inline unsigned dot_doubtful(const Recipe* recipe, vec product, vec sizes, vec shorter) noexcept nogil:
    """The lanes whose error may pass 1e-12 of the product of the norms, and the correlations near 1 or -1."""
    if recipe.centred:
        return true_lanes(less(splat(0.999), vabs(product))) | true_lanes(less(splat(2000), shorter))
    cdef unsigned lengthy = true_lanes(less(splat(8000), shorter)) & true_lanes(unequal(product, splat(0)))
    return true_lanes(unequal(sizes, sizes)) | lengthy if recipe.cancels else 0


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
    cdef vec shorter = splat(min(x.count, y.count))
    if recipe.shape == DOT:
        totals -= splat(x.mean * y.mean)
        if dot_doubtful(recipe, totals, x_size + y_size, shorter):
            return by_differences(recipe, x, y, total)
        return lane_of(dot_distances(recipe, totals), 0)
    if recipe.cancels and doubtful(recipe.formula, totals, x_size, y_size, shorter):
        return by_differences(recipe, x, y, total)
    return lane_of(distances(recipe, recipe.formula, totals, x_size, y_size), 0)


cdef double by_differences(const Recipe* recipe, const Row* x, const Row* y, double total) noexcept nogil:
    if recipe.centred:
        return correlation_by_differences(x, y, total, recipe.similarity)
    if recipe.shape == DOT:
        return lane_of(dot_distances(recipe, splat(product_in_full(x, y))), 0)
    if recipe.formula == DICE:
        return braycurtis_by_differences(x, y)
    if recipe.formula == COSINE:
        return cosine_by_differences(x, y, total, recipe.similarity)
    if recipe.formula == TANIMOTO:
        return minmax_by_differences(x, y, recipe.similarity)
    return norm_by_differences(recipe.term, x, y, recipe.rooted)


cdef inline void add_lists(
    Term term, const Row* row, const Workspace* space, double* totals, int64_t step, int64_t first, int64_t count
) noexcept nogil:
    """Adds the row's terms to the totals of inverted rows `first` .. `count` - 1, and perhaps of those before."""
    cdef Lists lists = space.block.lists
    cdef int64_t at, k
    cdef double value
    cdef const int32_t* rows = space.block.rows
    cdef const double* values = space.block.values
    cdef const double* dense
    cdef List found
    for at in range(row.count):
        found = list_of(&lists, row.columns[at])[0]
        value = 1 if term == COUNT else row.values[at]
        if found.count == DENSE:
            dense = space.block.dense + found.start
            for k from first <= k < count by LANES:
                store(totals + k, load(totals + k) + terms(term, splat(value), load(dense + k)))
        else:
            for k in range(found.start, <int64_t>found.start + found.count):
                totals[rows[k] * step] += one_term(term, value, values, k)


cdef void add_row(
    Term term, const Row* row, const Workspace* space, double* totals, int64_t step, int64_t first, int64_t count
) noexcept nogil:
    if term == COUNT:
        add_lists(COUNT, row, space, totals, step, first, count)
    elif term == PRODUCT or term == MEMBERSHIP:
        add_lists(PRODUCT, row, space, totals, step, first, count)
    elif term == OVERLAP:
        add_lists(OVERLAP, row, space, totals, step, first, count)
    else:
        add_lists(AGREEMENT, row, space, totals, step, first, count)


@cython.final
cdef class SparseMeasure(Measure):
    """Both sides have the same term. `name` is a boolean formula, or "dot", which for sides with means is their
    correlation. `columns` is the width of the rows."""

    def __cinit__(
        self, Side x, Side y, str name, bint similarity, double columns=0, rooted=False, share=False, weights=(1, 1)
    ):
        self.arguments = name, similarity, columns, rooted, share
        self.x, self.y, self.n, self.m = x, y, x.rows, y.rows
        cdef Formula formula = HAMMING if name == "dot" else formula_named(name)
        cdef bint cancels = x.term in (OVERLAP, PRODUCT)
        if cancels and formula not in (HAMMING, COSINE, TANIMOTO, DICE):
            raise ValueError(f"the formula {name} has no accurate form for sparse values")
        shape, alpha, beta = SHAPES[formula] if formula in SHAPES and x.term != MEMBERSHIP else (UNKNOWN, 0, 0)
        if formula == TVERSKY:
            shape, (alpha, beta) = RATIO, weights
        elif name == "dot":
            shape = DOT
        cdef bint centred = x.means != NULL
        cdef double level = centred + min(x.least_mean * y.greatest_mean, x.greatest_mean * y.least_mean)
        self.recipe = Recipe(
            x.term, formula, shape, alpha, beta, columns, Weights(in_parts(alpha), in_parts(beta)), similarity, rooted,
            share, cancels, formula == TVERSKY or formula == SIMPSON, centred, level,
        )

        cdef double x_length = x.entries / max(<double>self.n, 1), y_length = y.entries / max(<double>self.m, 1)
        self.unit, self.band_rows, self.block_columns = LANES, BAND, block_rows(y, RUN, &self.capacity)
        if self.n <= FEW_ROWS:
            self.capacity, self.pair_cost = x.entries, 2 + 1.5 * y_length / max(self.n, 1)
        else:
            self.dense_capacity = min(DENSE_SHARE * self.capacity, DENSE_VALUES)
            self.pair_cost = 0.25 + 0.25 * shared_columns(x, y) + 6 * y_length / min(self.n, BAND)
            self.pair_cost += (10 + 12 * x_length) / max(min(self.m, self.block_columns), 1)
        self.scan_bytes = aligned(sizeof(Workspace))
        self.scan_bytes += block_bytes(x if self.n <= FEW_ROWS else y, self.capacity, self.dense_capacity)

    @property
    def shape(self):
        return self.recipe.shape

    @property
    def nests(self):
        return self.recipe.nests

    def by_shared_columns(self, double bound):
        """Whether the pairs within the bound can be found from the columns that they share, and their sizes."""
        if self.recipe.shape == UNKNOWN or self.x.extreme or self.y.extreme:
            return False
        return not self.recipe.centred or bound < self.recipe.level - 1e-3

    def exchanged(self):
        """Of Y against X, giving each pair the distance that it has here."""
        return SparseMeasure(self.y, self.x, *self.arguments, (self.recipe.beta, self.recipe.alpha))

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        if self.n <= FEW_ROWS:
            invert_rows(<Workspace*>scratch_of(self.scratch, worker), self.x, i0, i1, 0)

    cdef void block(self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t end
        while j0 < j1:
            end = j1 if self.n <= FEW_ROWS else block_end(self.y, j0, j1, self.capacity)
            scan_part(self, worker, request, i0, min(i1, end) if request.triangle else i1, j0, end)
            j0 = end

    cdef void listed(self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out) noexcept nogil:
        cdef int64_t k
        cdef Row x, y
        for k in range(count):
            x, y = row_at(self.x, i[k]), row_at(self.y, j[k])
            out[k] = pair_distance(&self.recipe, &x, &y, pair_total(self.recipe.term, &x, &y))


cdef double shared_columns(Side x, Side y) noexcept:
    """How many columns a pair shares, by a sample that is small beside the scan."""
    cdef int64_t k, count = <int64_t>min(<double>x.rows * y.rows / 2**14, 32)
    cdef double total = 0
    cdef Row a, b
    for k in range(count):
        a, b = row_at(x, sampled_row(2 * k, x.rows)), row_at(y, sampled_row(2 * k + 1, y.rows))
        total += pair_total(COUNT, &a, &b)
    return total / max(count, 1)


cdef void invert_rows(Workspace* space, Side side, int64_t first, int64_t end, int64_t dense_capacity) noexcept nogil:
    invert(&space.block, <char*>space + aligned(sizeof(Workspace)), side, first, end, dense_capacity)


cdef void scan_part(
    SparseMeasure self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
) noexcept nogil:
    """A block, or as much of it as can be inverted at once."""
    cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
    cdef int64_t i, k, first, count = j1 - j0, padded = round_up(count, LANES)
    cdef Row row
    for k in range(padded):
        space.lengths[k] = self.y.starts[j0 + k + 1] - self.y.starts[j0 + k] if k < count else 0
    for k from 0 <= k < count by LANES:
        store(space.roots + k, vsqrt(load(self.y.sizes + j0 + k)))
    if self.n <= FEW_ROWS:
        memset(space.totals, 0, self.n * padded * sizeof(double))
        for k in range(count):
            row = row_at(self.y, j0 + k)
            add_row(self.recipe.term, &row, space, space.totals + k, padded, 0, 0)
        for i in range(i0, i1):
            finish(self, worker, request, i, j0, 0, count, space.totals + (i - i0) * padded)
        return
    invert_rows(space, self.y, j0, j1, self.dense_capacity)
    for i in range(i0, i1):
        row = row_at(self.x, i)
        first = max(i - j0, 0) // LANES * LANES if request.triangle else 0
        memset(space.totals, 0, padded * sizeof(double))
        add_row(self.recipe.term, &row, space, space.totals, 1, first, count)
        finish(self, worker, request, i, j0, first, count, space.totals)
        if i % 64 == 63 and self.work.stopped(worker):
            return


cdef void finish(
    SparseMeasure self, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count, double* totals
) noexcept nogil:
    """Turns totals `first` .. `count` - 1 of row i into distances, and delivers them."""
    cdef Formula formula = self.recipe.formula
    if request.matrix.data == NULL and self.recipe.shape != UNKNOWN and row_bound(request, i) < INFINITY:
        if self.recipe.shape == RATIO:
            offer_near(self, RATIO, worker, request, i, j0, first, count, totals)
        elif self.recipe.shape == LESSER:
            offer_near(self, LESSER, worker, request, i, j0, first, count, totals)
        elif self.recipe.shape == DOT:
            offer_near(self, DOT, worker, request, i, j0, first, count, totals)
        elif self.recipe.shape == ANGLE:
            offer_near(self, ANGLE, worker, request, i, j0, first, count, totals)
        else:
            offer_near(self, DIFFERENCE, worker, request, i, j0, first, count, totals)
        return
    if self.recipe.shape == DOT:
        convert(self, True, HAMMING, worker, i, j0, first, count, totals)
    elif formula == HAMMING:
        convert(self, False, HAMMING, worker, i, j0, first, count, totals)
    else:
        convert(self, False, formula, worker, i, j0, first, count, totals)
    deliver(request, worker, i, j0 + first, <const real*>totals + first, count - first)


cdef inline void convert(
    SparseMeasure self, bint dot, Formula formula, int worker, int64_t i, int64_t j0, int64_t first, int64_t count,
    double* totals,
) noexcept nogil:
    cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
    cdef Recipe recipe = self.recipe
    cdef Row x = row_at(self.x, i), y
    cdef const double* sizes = self.y.sizes + j0
    cdef vec total, product, shorter, x_size = splat(x.size), x_length = splat(x.count)
    cdef int64_t k, lane
    cdef unsigned doubts = 0
    for k from first <= k < count by LANES:
        total, shorter = load(totals + k), vmin(x_length, load(space.lengths + k))
        if dot:
            product = total - splat(x.mean) * load(self.y.means + j0 + k) if recipe.centred else total
            doubts = dot_doubtful(&recipe, product, x_size + load(sizes + k), shorter)
            store(totals + k, dot_distances(&recipe, product))
        else:
            if recipe.cancels:
                doubts = doubtful(formula, total, x_size, load(sizes + k), shorter)
            store(totals + k, distances(&recipe, formula, total, x_size, load(sizes + k)))
        while doubts:
            lane, doubts = lowest_bit(doubts), doubts & (doubts - 1)
            if k + lane < count:
                y = row_at(self.y, j0 + k + lane)
                totals[k + lane] = by_differences(&self.recipe, &x, &y, lane_of(total, lane))


cdef inline void offer_near(
    SparseMeasure self, Shape shape, int worker, Request request, int64_t i, int64_t j0, int64_t first, int64_t count,
    const double* totals,
) noexcept nogil:
    """Offers a search the pairs that may be within its bounds."""
    cdef Workspace* space = <Workspace*>scratch_of(self.scratch, worker)
    cdef Recipe recipe = self.recipe
    cdef Row x = row_at(self.x, i), y
    cdef const double* others = request.column_bounds
    cdef const double* keys = &space.roots[0] if by_roots(shape) else self.y.sizes + j0
    cdef vec total, bound, own = splat(row_bound(request, i))
    cdef vec key = splat(sqrt(x.size) if by_roots(shape) else x.size)
    cdef int64_t k, j
    cdef unsigned hits
    for k from first <= k < count by LANES:
        total, bound = load(totals + k), own if others == NULL else vmax(load(others + j0 + k), own)
        hits = ALL_LANES ^ true_lanes(less(total, least_total(&recipe, shape, bound, total, key, load(keys + k))))
        if hits:
            while hits:
                j, hits = j0 + k + lowest_bit(hits), hits & (hits - 1)
                if j < j0 + count and (j > i or not request.triangle):
                    y = row_at(self.y, j)
                    request.offer(worker, i, j, pair_distance(&self.recipe, &x, &y, totals[j - j0]))
            own = splat(row_bound(request, i))
