"""Distances between sets, and between sparse rows: the terms, and what a bound on the distance asks of a total.

Terms are always added in the order of the columns, so a total is the same whichever way it is found.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from ..engine.booleans cimport Formula, Weights
from ..engine.core cimport Measure
from ..simd.vector cimport equal, lane_of, splat, vabs, vec, vmax, vmin, where
from .rows cimport AGREEMENT, COUNT, MEMBERSHIP, OVERLAP, PRODUCT, Row, Side, Term


cdef extern from *:
    # Filters allow for this much rounding, relative to the sizes: enough for sums of ten million terms.
    const double SLACK "2e-9"

cpdef enum Shape:
    # How the distance falls as the total t rises, for sizes x and y. All the filters rest on it.
    UNKNOWN     # so every pair is measured
    DIFFERENCE  # x + y - 2t
    ANGLE       # 1 - t / sqrt(xy)
    RATIO       # 1 - t / (t + alpha (x - t) + beta (y - t))
    LESSER      # 1 - t / min(x, y)
    DOT         # at least level - t

cdef struct Recipe:
    Term term
    Formula formula
    Shape shape
    double alpha, beta, columns
    Weights weights
    bint similarity
    bint rooted, share  # the formula's value is the square of the distance, or the distance times `columns`
    bint cancels        # the formula can lose digits
    bint nests          # a set can be near to one of a very different size
    bint centred        # the distance is 1 - t + the product of the rows' means
    double level


@cython.final
cdef class SparseMeasure(Measure):
    cdef readonly Side x, y
    cdef tuple arguments
    cdef Recipe recipe
    cdef int64_t capacity, dense_capacity  # the entries that can be inverted at once, and the values of dense columns


cdef double pair_distance(const Recipe* recipe, const Row* x, const Row* y, double total) noexcept nogil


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


cdef inline vec difference_at(const Recipe* recipe, vec distance) noexcept nogil:
    return distance * distance if recipe.rooted else distance * splat(recipe.columns if recipe.share else 1)


cdef inline bint by_roots(Shape shape) noexcept nogil:
    return shape == ANGLE or shape == DOT


cdef inline vec least_total(const Recipe* recipe, Shape shape, vec bound, vec total, vec x, vec y) noexcept nogil:
    """Without dividing: a pair with a lower total is beyond the bound. x and y are sizes, or `by_roots` their roots."""
    if shape == DIFFERENCE:
        return ((x + y) * splat(1 - SLACK) - difference_at(recipe, bound)) * splat(0.5)
    if shape == DOT:
        return splat(recipe.level) - bound - splat(SLACK) * x * y
    cdef vec alpha = splat(recipe.alpha), beta = splat(recipe.beta), similarity = splat(1 - SLACK) - bound
    if shape == LESSER:
        return similarity * vmax(vmin(x, y), splat(1))
    return similarity * (x * y if shape == ANGLE else alpha * x + beta * y + (splat(1) - alpha - beta) * total)


cdef inline double least_score(const Recipe* recipe, double x, Side others, double bound) noexcept nogil:
    """The least total / sqrt(xy) that brings a row of size x within the bound of any of the others that has entries."""
    cdef double y, fixed, slope, similarity = 1 - bound  # the total must reach fixed + slope * y
    if x == 0 or bound == INFINITY:
        return 0
    if recipe.shape == DIFFERENCE:
        fixed, slope = (x * (1 - SLACK) - lane_of(difference_at(recipe, splat(bound)), 0) * (1 + SLACK)) / 2, 0.5
    elif recipe.shape == RATIO and similarity > 0:
        slope = bound + similarity * (recipe.alpha + recipe.beta)
        fixed, slope = similarity * recipe.alpha / slope * x, similarity * recipe.beta / slope
    elif recipe.shape == DOT:
        return (recipe.level - bound) / sqrt(x * others.greatest_size)
    elif recipe.shape == LESSER:
        return similarity * sqrt(min(x / others.greatest_size, others.least_size / x))
    else:
        return similarity if recipe.shape == ANGLE else 0
    y = others.greatest_size if fixed >= slope * others.greatest_size else max(fixed / slope, others.least_size)
    return (fixed + slope * y) / sqrt(x * y)


cdef inline double least_share(const Recipe* recipe, double bound, double x_share) noexcept nogil:
    """For sets that nest, and a bound below 1: if no more than this share of x is in y, the share of y that must be
    in x. It is above 1 where none will do. Unlike a score, this does not weaken as the sizes part."""
    cdef double odds = bound / (1 - bound) * (1 + 1e-6)
    if recipe.shape == LESSER:
        return 0 if 1 / x_share - 1 <= odds else 1 / (1 + odds)
    odds -= recipe.alpha * (1 / x_share - 1)
    return 2 if odds < 0 else recipe.beta / (recipe.beta + odds) if recipe.beta else 0
