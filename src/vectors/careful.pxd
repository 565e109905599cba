"""The careful path: one pair, by a formula that neither cancels nor leaves the range of floats."""

from libc.math cimport INFINITY, NAN, atan2, fabs, hypot, isfinite, isnan, ldexp, log1p, pow, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..engine.booleans cimport yule
from ..simd.vector cimport *
from .finishes cimport coefficient, tanimoto
from .recipes cimport (
    ALPHA, AS_IS, BHATTACHARYYA, BOOLEAN, CHECKED_TOTAL, DIVERGENCE, FORM_ROOT, HELLINGER, INNER, JENSENSHANNON,
    LARGEST_GAP, LOG_SHARES, MIXTURE_DIVERGENCE, PEARSON, POWER_ROOT, PRODUCT, RELATIVE_GAPS, RESCALED_ROOT, ROOT,
    SHARES, SQUARE, TANIMOTO, TOTAL, Finish, PairTotal, Recipe, Transform,
)
from .source cimport rescale
from .transforms cimport append_image, copy_weighed


cdef inline Transform careful_transform(const Recipe* recipe) noexcept nogil:
    return SHARES if recipe.finish == ALPHA else AS_IS if recipe.planes == 2 else recipe.transform


cdef inline real careful_distance(
    const Recipe* recipe, const real* x, const real* y, real* x_room, real* y_room, PairTotal pair_total
) noexcept nogil:
    """For any finish but ANGLE, from rows as `careful_transform` leaves them. Each room may hold its row."""
    cdef Finish finish = recipe.finish
    cdef double total
    if finish == TOTAL:
        return pair_total(recipe, SQUARE, x, y) * recipe.factor
    elif finish == ROOT:
        total = pair_total(recipe, SQUARE, x, y)
        if total != total or recipe.floor <= total <= recipe.ceiling:
            return sqrt(total)
        return 0 if total == 0 and pair_total(recipe, LARGEST_GAP, x, y) == 0 else scaled_norm(recipe, x, y)
    elif finish == INNER:
        total = careful_product(recipe, x, y, x_room, y_room, pair_total)
        return total if recipe.similarity else 0 - total
    elif finish == TANIMOTO:
        return careful_tanimoto(recipe, x, y, x_room, y_room, pair_total)
    elif finish == CHECKED_TOTAL:
        if recipe.term == RELATIVE_GAPS:
            return careful_canberra(recipe, x, y)
        return NAN if has_nan_gap(recipe, x, y) else pair_total(recipe, LARGEST_GAP, x, y)
    elif SINGLE:
        return NAN
    elif finish == POWER_ROOT or finish == RESCALED_ROOT:
        return scaled_norm(recipe, x, y)
    elif finish == PEARSON:
        total = careful_pearson(recipe, x, y, x_room, y_room, pair_total)
        return total if recipe.similarity else 1 - total
    elif finish == BOOLEAN:
        return careful_yule(recipe, x, y)
    elif finish == FORM_ROOT:
        return careful_form(recipe, x, y, x_room, pair_total)
    elif finish == JENSENSHANNON:
        return sqrt(pair_total(recipe, MIXTURE_DIVERGENCE, x, y)) / 2
    elif finish == ALPHA:
        if recipe.transform == LOG_SHARES:
            x, y = y, x
        return pair_total(recipe, DIVERGENCE, x, y)
    total = pair_total(recipe, SQUARE, x, y)
    if finish == HELLINGER:
        return sqrt(1 if total > 2 else total * 0.5)
    elif finish == BHATTACHARYYA:
        return 1 - total / 2 if recipe.similarity else -log1p(-total / 2)
    return 2 * atan2(sqrt(total), hypot(hypot(x[0] + y[0], x[1] + y[1]), x[2] + y[2]))


cdef inline double weighted_gap(const Recipe* recipe, const real* x, const real* y, int64_t k) noexcept nogil:
    cdef double gap = fabs(<double>x[k] - <double>y[k])
    return gap if recipe.weights == NULL else gap * pow(fabs(recipe.weights[k]), 1 / recipe.power)


cdef inline double scaled_norm(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    """The p-norm of the gaps, as a multiple of the largest."""
    cdef double gap, largest = 0, total = 0
    cdef int64_t k, shared = 0
    for k in range(recipe.depth):
        gap = weighted_gap(recipe, x, y, k)
        if gap == gap:
            largest, shared = max(largest, gap), shared + 1
        elif recipe.finish != RESCALED_ROOT:
            return NAN
    if recipe.finish == RESCALED_ROOT and shared == 0:
        return NAN
    if largest == 0 or largest == INFINITY:
        return largest
    for k in range(recipe.depth):
        gap = weighted_gap(recipe, x, y, k) / largest
        if gap > 0:
            gap = gap * gap if recipe.power == 2 else pow(gap, recipe.power)
            total += -gap if recipe.weights != NULL and recipe.weights[k] < 0 else gap
    return largest * pow(total * recipe.depth / shared, 1 / recipe.power)


cdef inline bint has_nan_gap(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef int64_t k
    for k in range(recipe.depth):
        if isnan(x[k] - y[k]) and (recipe.weights == NULL or recipe.weights[k] > 0):
            return True
    return False


cdef inline real careful_canberra(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef long double total = 0
    cdef double u, v, scale
    cdef int64_t k
    for k in range(recipe.columns):
        scale = 0.5 if fabs(x[k]) + fabs(y[k]) == INFINITY else 1
        u, v = x[k] * scale, y[k] * scale
        if u != 0 or v != 0:
            total += fabs(u - v) / (fabs(u) + fabs(v)) * (1 if recipe.weights == NULL else recipe.weights[k])
    return <real>total


cdef inline real careful_tanimoto(
    const Recipe* recipe, const real* x, const real* y, real* x_room, real* y_room, PairTotal pair_total
) noexcept nogil:
    cdef real norms = pair_total(recipe, recipe.own_term, x, x) + pair_total(recipe, recipe.own_term, y, y)
    cdef double largest
    if not recipe.floor <= norms <= recipe.ceiling:
        largest = copy_weighed(recipe, recipe.weights, x, x_room)
        largest = max(largest, copy_weighed(recipe, recipe.weights, y, y_room))
        rescale(x_room, recipe.depth, largest)
        rescale(y_room, recipe.depth, largest)
        x, y = x_room, y_room
        norms = pair_total(recipe, recipe.own_term, x, x) + pair_total(recipe, recipe.own_term, y, y)
    cdef real total = pair_total(recipe, SQUARE if recipe.expanded else recipe.term, x, y)
    return lane_of(tanimoto(recipe, splat(total), splat(norms + (norms - norms))), 0)  # NaN for an infinite row


cdef inline double careful_product(
    const Recipe* recipe, const real* x, const real* y, real* x_room, real* y_room, PairTotal pair_total
) noexcept nogil:
    """Terms that overflow may have a sum that does not, and it has one sign even if it does."""
    cdef int exponent = rescale(x_room, recipe.depth, copy_weighed(recipe, recipe.weights, x, x_room))
    exponent += rescale(y_room, recipe.depth, copy_weighed(recipe, recipe.weights, y, y_room))
    return ldexp(pair_total(recipe, PRODUCT, x_room, y_room), exponent)


cdef inline real careful_pearson(
    const Recipe* recipe, const real* x, const real* y, real* x_room, real* y_room, PairTotal pair_total
) noexcept nogil:
    cdef int64_t k, shared = 0
    cdef real u, v
    for k in range(recipe.columns):
        u, v = x[k], y[k]
        x_room[shared], y_room[shared] = u, v
        shared += isfinite(u) and isfinite(v)
    centre_first(recipe, x_room, shared)
    centre_first(recipe, y_room, shared)
    cdef vec covariance = splat(pair_total(recipe, PRODUCT, x_room, y_room))
    u, v = pair_total(recipe, PRODUCT, x_room, x_room), pair_total(recipe, PRODUCT, y_room, y_room)
    return lane_of(coefficient(covariance, splat(u), splat(v), splat(shared)), 0)


cdef inline void centre_first(const Recipe* recipe, real* row, int64_t count) noexcept nogil:
    """Brings the first `count` values near 1, takes their mean off them, and clears the others."""
    cdef int64_t k
    cdef double total = 0
    memset(row + count, 0, (recipe.columns - count) * sizeof(real))
    rescale(row, count, copy_weighed(recipe, NULL, row, row))
    cdef real origin = row[0]
    for k in range(count):
        row[k] -= origin
        total += row[k]
    for k in range(count):
        row[k] -= total / count


cdef inline real careful_yule(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef double weight[2][2]
    cdef int64_t k
    memset(weight, 0, sizeof(weight))
    for k in range(recipe.depth):
        weight[<int>x[k]][<int>y[k]] += recipe.weights[k]
    return lane_of(
        yule(recipe.similarity, splat(weight[1][1]), splat(weight[1][0]), splat(weight[0][1]), splat(weight[0][0])), 0
    )


cdef inline real careful_form(
    const Recipe* recipe, const real* x, const real* y, real* room, PairTotal pair_total
) noexcept nogil:
    """The quadratic form of the difference itself."""
    cdef int64_t k
    cdef int exponent = 0
    for k in range(recipe.depth):
        room[k] = x[k] - y[k]
    cdef double largest = copy_weighed(recipe, NULL, room, room)
    if 0 < largest < 1e-50 or 1e50 < largest < INFINITY:
        exponent = rescale(room, recipe.depth, largest)
    append_image(recipe, room, room)
    return ldexp(sqrt(pair_total(recipe, PRODUCT, room, room + recipe.stride)), exponent)
