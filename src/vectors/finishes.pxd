"""Turns totals into distances. A finish also names the lanes where it cannot vouch for the result, and those pairs
take the careful path."""

from libc.math cimport INFINITY, M_LN2, M_PI, NAN
from libc.stdint cimport int64_t

from ..engine.booleans cimport YULE, boolean_value, ratio_or
from ..simd.elementary cimport asin_of_root, over_root, root_of_normal, sin_of_degrees, vexp, vlog, whole_power
from ..simd.vector cimport *
from .recipes cimport (
    ALPHA, ANGLE, ARC, BHATTACHARYYA, BOOLEAN, CHECKED_TOTAL, FORM_ROOT, HAVERSINE, HELLINGER, INNER, JENSENSHANNON,
    LESSER, PEARSON, POWER_ROOT, RATIO, RESCALED_ROOT, ROOT, SHARE, TANIMOTO, TOTAL, WHOLE_POWER, Finish, Recipe,
)
from .source cimport not_in


cdef struct Run:
    # Totals of some pairs, and the numbers that `prepare` found for their rows.
    real* totals
    const real* second_totals
    int64_t term_step  # from those to the totals of the next term
    const real* x_first
    const real* x_second
    const real* y_first
    const real* y_second
    bint one_x       # all pairs share the first row of X
    bint exact_zero  # no term can have underflowed
    int64_t count


cdef inline vec x_values(const Run* run, const real* values, int64_t k) noexcept nogil:
    return splat(values[0]) if run.one_x else load(values + k)


cdef inline vec firsts_added(const Run* run, int64_t k) noexcept nogil:
    return x_values(run, run.x_first, k) + load(run.y_first + k)


cdef inline unsigned out_of_range(const Recipe* recipe, const Run* run, vec total) noexcept nogil:
    cdef unsigned lanes = true_lanes(less(total, splat(recipe.floor))) | true_lanes(less(splat(recipe.ceiling), total))
    return lanes & true_lanes(unequal(total, splat(0))) if lanes and run.exact_zero else lanes


cdef inline unsigned finish_vector(const Recipe* recipe, Finish finish, const Run* run, int64_t k) noexcept nogil:
    """Replaces the totals from k on by distances, and returns the doubtful lanes. A sum of squares is negative
    where its expanded form was not trusted."""
    cdef vec total = load(run.totals + k), value = total, zero = splat(0), one = splat(1), own, other
    cdef unsigned doubtful = 0
    if finish == TOTAL:
        value = total * splat(recipe.factor)
        doubtful = true_lanes(less(total, zero)) if recipe.expanded else 0
    elif finish == ROOT:
        value, doubtful = root_of_normal(total), out_of_range(recipe, run, total)
    elif finish == CHECKED_TOTAL:  # a row's first number is 0 if the term holds for its values
        doubtful = true_lanes(unequal(firsts_added(run, k), zero))
    elif finish == ANGLE:
        own = x_values(run, run.x_first, k) * load(run.y_first + k)
        value = over_root(total, own, x_values(run, run.x_second, k) * load(run.y_second + k))
        if recipe.columns == 1:  # only the signs matter
            value = total / vabs(total)
        doubtful = true_lanes(less(splat(recipe.guard), vabs(value)))
        value = value if recipe.similarity else one - value
    elif finish == INNER:
        value, doubtful = total if recipe.similarity else zero - total, true_lanes(unequal(total - total, zero))
    elif finish == RATIO:
        value = total / load(run.second_totals + k)
    elif finish == TANIMOTO:
        own = firsts_added(run, k)
        value = tanimoto(recipe, total, own)
        doubtful = true_lanes(less(total, zero)) | not_in(own, splat(recipe.floor), splat(recipe.ceiling))
    elif SINGLE:
        pass
    elif finish == SHARE:
        value = (splat(recipe.total_weight) - total if recipe.similarity else total) / splat(recipe.total_weight)
    elif finish == BOOLEAN:
        own, other = x_values(run, run.x_first, k) * splat(0.5), load(run.y_first + k) * splat(0.5)
        value = boolean_value(recipe.formula, recipe.similarity, total, own, other, splat(recipe.total_weight))
        if recipe.formula == YULE and recipe.weights != NULL:  # a ratio of counts that were found by subtracting
            doubtful = (
                true_lanes(less(vmin(own, other) * splat(0.999), total))
                | true_lanes(less(splat(0.999 * recipe.total_weight), own + other - total))
            )
    elif finish == POWER_ROOT:
        value = vexp(vlog(total) * splat(1 / recipe.power))
        if recipe.term == WHOLE_POWER:  # a step of Newton's method makes whole roots exact
            value = fmadd(total / whole_power(value, <int>recipe.power) - one, value * splat(1 / recipe.power), value)
        value = where(equal(total, zero), zero, value)
        doubtful = out_of_range(recipe, run, total) | true_lanes(unequal(total, total))
    elif finish == FORM_ROOT:
        own = firsts_added(run, k) * splat(1e-6)
        value, doubtful = vsqrt(total), not_in(vabs(total), own + splat(recipe.floor), splat(recipe.ceiling))
    elif finish == RESCALED_ROOT:
        other = load(run.second_totals + k)
        value = vsqrt(total * splat(recipe.columns) / other)
        doubtful = out_of_range(recipe, run, total) | true_lanes(unequal(other, other))
    elif finish == PEARSON:
        value = pearson(recipe, run, k, &doubtful)
        value = value if recipe.similarity else one - value
    elif finish == JENSENSHANNON:
        value = fmadd(firsts_added(run, k), splat(0.25), total * splat(-0.5))
        other = x_values(run, run.x_second, k) + load(run.y_second + k)
        doubtful = true_lanes(less(value + other, splat(recipe.guard)))
        value = where(equal(other, zero), vsqrt(vmin(splat(M_LN2), value)), other)
    elif finish == HELLINGER:
        value, doubtful = vsqrt(vmin(one, total * splat(0.5))), true_lanes(less(total, zero))
    elif finish == BHATTACHARYYA:
        value = total if recipe.similarity else where(equal(total, zero), splat(INFINITY), -vlog(total))
        doubtful = true_lanes(less(splat(0.999), total))
    elif finish == ALPHA:
        own = firsts_added(run, k)
        value = (own - total) * splat(1 / (1 - recipe.power))
        other = splat(INFINITY if recipe.power == 0 else 1e19)
        doubtful = not_in(value, (one + vabs(own)) * splat(1e-4), other)
        value = where(less(value, splat(1e19)), value, other)
    elif finish == ARC:  # the chord says little about the angle near the antipode
        value, doubtful = splat(2) * asin_of_root(total * splat(0.25)), true_lanes(less(splat(3.999), total))
    elif finish == HAVERSINE:
        value = angle_between_places(run, k, total) * splat(recipe.factor)
    store(run.totals + k, value)
    return doubtful


cdef inline vec tanimoto(const Recipe* recipe, vec total, vec own) noexcept nogil:
    """From the pair's total, of minima or of squares, and the sum of the two rows' own."""
    cdef vec maxima = own - total
    if not SINGLE and recipe.term == LESSER:  # as in RDKit, rows of zeros are like no other
        return ratio_or(total, maxima, 0) if recipe.similarity else ratio_or(maxima - total, maxima, 1)
    return ratio_or(own - total, own + total, 1) if recipe.similarity else ratio_or(total + total, own + total, 0)


cdef inline vec pearson(const Recipe* recipe, const Run* run, int64_t k, unsigned* doubtful) noexcept nogil:
    """From sums over the shared columns. A row's first number is 0 if its sums are exact."""
    cdef const real* sums = run.second_totals + k
    cdef int64_t step = run.term_step
    cdef vec count = load(sums), x_sum = load(sums + step), y_sum = load(sums + 2 * step)
    cdef vec x_squares = count * load(sums + 3 * step), y_squares = count * load(sums + 4 * step)
    cdef vec x_spread = x_squares - x_sum * x_sum, y_spread = y_squares - y_sum * y_sum
    cdef vec guard = splat(recipe.guard), floor = splat(1e-140), ceiling = splat(1e140)
    cdef condition enough = at_most(splat(recipe.least_overlap), count)
    doubtful[0] = true_lanes(enough) & true_lanes(unequal(firsts_added(run, k), splat(0))) & (
        not_in(x_spread, fmadd(x_squares, guard, floor), ceiling)
        | not_in(y_spread, fmadd(y_squares, guard, floor), ceiling)
    )
    cdef vec value = coefficient(count * load(run.totals + k) - x_sum * y_sum, x_spread, y_spread, count)
    return where(enough, value, splat(NAN))


cdef inline vec coefficient(vec covariance, vec x_spread, vec y_spread, vec count) noexcept nogil:
    """Pearson's. Any two points lie on a line, so theirs is exactly 1 or -1."""
    cdef vec value = covariance / where(equal(count, splat(2)), vabs(covariance), vsqrt(x_spread * y_spread))
    return vmax(splat(-1), vmin(splat(1), value))


cdef inline vec haversine(vec north, vec east, vec cosines) noexcept nogil:
    cdef vec a = sin_of_degrees(north * splat(0.5)), b = sin_of_degrees(east * splat(0.5))
    return vmax(splat(0), fmadd(cosines * b, b, a * a))


cdef inline vec angle_between_places(const Run* run, int64_t k, vec cosines) noexcept nogil:
    """Differences are taken in degrees, where those of near places are exact."""
    cdef vec x_north = x_values(run, run.x_first, k), y_north = load(run.y_first + k), half_turn = splat(180)
    cdef vec x_east = x_values(run, run.x_second, k), y_east = load(run.y_second + k), east = vabs(x_east - y_east)
    east = where(less(half_turn, east), (half_turn - vabs(x_east)) + (half_turn - vabs(y_east)), east)
    cdef vec square = haversine(x_north - y_north, east, cosines)
    cdef condition far = less(splat(0.999), square)
    if true_lanes(far):  # the sine says little about the angle there, so measure from the antipode
        square = where(far, haversine(x_north + y_north, half_turn - east, cosines), square)
    cdef vec angle = splat(2) * asin_of_root(square)
    return where(far, splat(M_PI) - angle, angle)


cdef inline int64_t finish_all(const Recipe* recipe, Finish finish, const Run* run, int* doubts) noexcept nogil:
    # Copies, which the stores below cannot be taken to change.
    cdef Run local = run[0]
    cdef int64_t k, found = 0
    cdef unsigned lanes
    for k from 0 <= k < local.count by LANES:
        lanes = finish_vector(recipe, finish, &local, k)
        while lanes and k + lowest_bit(lanes) < local.count:
            doubts[found] = k + lowest_bit(lanes)
            found, lanes = found + 1, lanes & (lanes - 1)
    return found


cdef inline int64_t finish_totals(const Recipe* recipe, const Run* run, int* doubts) noexcept nogil:
    """Lists the doubtful pairs in `doubts`, and returns how many. The cheapest finishes get loops of their own."""
    if recipe.finish == TOTAL:
        return finish_all(recipe, TOTAL, run, doubts) if recipe.expanded or recipe.factor != 1 else 0
    elif recipe.finish == ROOT:
        return finish_all(recipe, ROOT, run, doubts)
    elif recipe.finish == ANGLE:
        return finish_all(recipe, ANGLE, run, doubts)
    elif recipe.finish == INNER:
        return finish_all(recipe, INNER, run, doubts)
    return finish_all(recipe, recipe.finish, run, doubts)


cdef inline int64_t expand_products(const Recipe* recipe, const Run* run) noexcept nogil:
    """Turns products into sums of squares, or into -1 where too much cancels. Returns about how many those are."""
    cdef Run local = run[0]
    cdef int64_t k, untrusted = 0
    cdef vec norms, squares, least_share = splat(recipe.least_share), floor = splat(recipe.floor)
    cdef condition trusted
    for k from 0 <= k < local.count by LANES:
        norms = firsts_added(&local, k)
        squares = fmadd(load(local.totals + k), splat(-2), norms) + (norms - norms)  # NaN if the norms overflow
        trusted = at_most(fmadd(norms, least_share, floor), squares)
        store(local.totals + k, where(trusted, squares, splat(-1)))
        untrusted += LANES - popcount(true_lanes(trusted))
    return untrusted


cdef inline bint none_trusted(const Recipe* recipe, const Run* run, const real* squares) noexcept nogil:
    """Whether `expand_products` is sure to trust none of the pairs, whose sums of squares are known."""
    cdef int64_t k
    cdef unsigned lanes = ALL_LANES
    for k from 0 <= k < run.count by LANES:
        lanes &= true_lanes(less(load(squares + k), firsts_added(run, k) * splat(0.9 * recipe.least_share)))
    return lanes == ALL_LANES
