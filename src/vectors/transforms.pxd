"""What a metric does to each row before any pair is measured."""

from libc.math cimport INFINITY, NAN, fabs, isfinite, log, remainder, rint
from libc.stdint cimport int64_t
from libc.string cimport memmove

from ..simd.elementary cimport box_cox, sin_of_degrees, vexp, vlog
from ..simd.vector cimport *
from .recipes cimport (
    AS_IS, CAPPED, CENTRED, DEVIATIONS, HALVED, INTEGERS, LOG_SHARES, ON_SPHERE, PLACE, ROOT_SHARES, SHARES, SHIFTED,
    TRUTH, WITH_IMAGE, WITH_PRESENCE, Recipe, Transform,
)
from .source cimport greatest_lane, lane_sum, load_part, not_in, rescale, sphere_point


cdef inline double copy_weighed(const Recipe* recipe, const real* weights, const real* row, real* out) noexcept nogil:
    """Copies a row with its finite values of no weight as zeros, and returns its largest magnitude."""
    cdef double largest = 0
    cdef int64_t k
    for k in range(recipe.columns):
        out[k] = row[k] if weights == NULL or weights[k] != 0 else 0 * row[k]
        largest = max(largest, fabs(out[k]))
    return largest


cdef inline const real* transformed(
    const Recipe* recipe, Transform transform, const real* row, real* out, real* first, real* second
) noexcept nogil:
    """`row` may be `out`, which has room for whole vectors."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, zero = splat(0), one = splat(1)
    if transform == AS_IS or transform == INTEGERS:
        return row
    elif transform == CENTRED:
        centre(recipe, row, out)
    elif SINGLE:
        pass
    elif transform == SHIFTED:
        for k from 0 <= k < count by LANES:
            store(out + k, load_part(row, k, count) - load_part(recipe.origin, k, count))
    elif transform == TRUTH or transform == CAPPED:
        to_memberships(transform, row, count, out)
    elif transform == ON_SPHERE:
        sphere_point(row[0], row[1], False, out)
    elif transform == PLACE:
        first[0], second[0] = row[0], row[1] if fabs(row[1]) <= 180 else remainder(row[1], 360)
        out[0] = lane_of(sin_of_degrees(splat(90 - fabs(first[0]))), 0)
    elif transform == WITH_PRESENCE:
        for k from 0 <= k < count by LANES:
            v = load_part(row, k, count)
            store(out + k, v)
            store(out + recipe.stride + k, where(equal(v, v), one + (v - v), zero))
    elif transform == DEVIATIONS:
        first[0] = not to_deviations(recipe, row, out)
    elif transform == HALVED:
        first[0] = not halve(recipe, row, out)
    elif transform == WITH_IMAGE:
        first[0] = append_image(recipe, row, out)
    else:
        second[0] = to_shares(recipe, row, out)
        if transform == ROOT_SHARES:
            for k from 0 <= k < count by LANES:
                store(out + k, vsqrt(load(out + k)))
        elif transform != SHARES:
            first[0] = to_divergence_side(recipe, transform, out)
    return out


cdef inline void to_memberships(Transform transform, const real* values, int64_t count, real* out) noexcept nogil:
    cdef vec v, zero = splat(0), one = splat(1)
    cdef int64_t k
    for k from 0 <= k < count by LANES:
        v = load_part(values, k, count)
        store(out + k, where(unequal(v, zero), one, zero) if transform == TRUTH else vmin(one, vabs(v)) + (v - v))


cdef inline void centre(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Subtracts the mean and multiplies by the total weight, so that integers stay integers. Measuring from one
    of the values first removes any offset, and makes a constant row exactly zero."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, total = splat(0), origin = splat(row[recipe.heaviest] if count else 0)
    for k from 0 <= k < count by LANES:
        v = load_part(row, k, count) - origin
        if k + LANES > count:
            v = where(less(lane_numbers(), splat(count - k)), v, splat(0))
        store(out + k, v)
        total += v if recipe.weights == NULL else v * load(recipe.weights + k)
    total = splat(-lane_sum(total))
    for k from 0 <= k < count by LANES:
        store(out + k, fmadd(load(out + k), splat(recipe.total_weight), total))
    if count == 2:  # only the signs matter, and with them every cosine is exact
        store(out, where(equal(load(out), splat(0)), splat(0), load(out) / vabs(load(out))))


cdef inline bint to_deviations(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Measures from the mean, or from the whole number nearest to it if the row holds only halves, as ratings do.
    Returns whether it does, and they are so small that Pearson's sums and their products are exact."""
    cdef real* present = out + recipe.stride
    cdef vec v, flags, zero = splat(0), total = zero, count = zero, largest = zero, shift = splat(1.5 * 2.0 ** 51)
    cdef unsigned fractions = 0
    cdef int64_t k
    for k from 0 <= k < recipe.columns by LANES:
        v = load_part(row, k, recipe.columns)
        flags = where(equal(v - v, zero), splat(1), zero)
        flags = where(less(lane_numbers(), splat(recipe.columns - k)), flags, zero)
        v = where(equal(flags, zero), zero, v)
        total, count, largest = total + v, count + flags, vmax(vabs(v), largest)
        fractions |= true_lanes(unequal((v + shift) - shift, v))
        store(out + k, v)
        store(present + k, flags)
    cdef real mean = lane_sum(total) / max(lane_sum(count), 1)
    cdef vec origin = splat(mean if fractions else rint(mean))
    for k from 0 <= k < recipe.columns by LANES:
        store(out + k, (load(out + k) - origin) * load(present + k))
    return not fractions and (greatest_lane(largest) + 1) * lane_sum(count) < 2.0 ** 24


cdef inline real mass(const Recipe* recipe, const real* row, vec* least) noexcept nogil:
    cdef int64_t k
    cdef vec v, totals = splat(0), earlier = splat(0)
    least[0] = splat(0)
    for k from 0 <= k < recipe.columns by LANES:
        v = load_part(row, k, recipe.columns)
        totals += v if recipe.widths == NULL else v * load(recipe.widths + k)
        least[0] = vmin(v, least[0])
        if k % (128 * LANES) == 127 * LANES:  # short sums, as an error here shifts every share one way
            earlier, totals = earlier + totals, splat(0)
    return lane_sum(earlier + totals)


cdef inline real to_shares(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns infinity for a row that is no distribution, and else 0."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, least
    cdef real largest, total = mass(recipe, row, &least)
    if total == INFINITY or total < recipe.floor:
        largest, row = copy_weighed(recipe, recipe.widths, row, out), out
        if 0 < largest < 0.5 or 1 < largest < INFINITY:
            rescale(out, count, largest)
            total = mass(recipe, out, &least)
    for k from 0 <= k < count by LANES:
        v = load_part(row, k, count)
        store(out + k, (v if recipe.widths == NULL else v * load(recipe.widths + k)) / splat(total))
    return INFINITY if total == 0 or (greatest_lane(-least) > 0 and isfinite(total)) else 0


cdef inline real to_divergence_side(const Recipe* recipe, Transform side, real* shares) noexcept nogil:
    """With a = 1 - b and L the Box-Cox transform, the divergence is (sum p^a L(p) - sum p^a L(q)) / a, which
    holds its accuracy as b goes to 0. Makes p^a and returns the first sum, or makes L(q) and returns 0.

    For b > 0 both sums would grow as the width to the power b, so L takes shares in units of their mean."""
    cdef double b = recipe.power
    cdef vec shift = splat(log(recipe.columns) if b > 0 else 0)
    cdef int64_t k
    cdef vec p, logarithm, raised, total = splat(0), zero = splat(0)
    for k from 0 <= k < recipe.columns by LANES:
        p = load(shares + k)
        logarithm = vlog(p) + shift
        if side == LOG_SHARES:
            # A finite stand-in for -inf lets 0 * log 0 be 0; the finish knows it by its size.
            store(shares + k, where(equal(p, zero), splat(-1 / b if b > 0 else -1e300), box_cox(logarithm, b)))
            continue
        raised = p if b == 0 else where(equal(p, zero), zero, vexp(logarithm * splat(1 - b) - shift))
        store(shares + k, raised)
        # A power too small to show that stand-in sends the row down the careful path.
        raised = where(less(raised, splat(1e-280)), splat(NAN), raised)
        total = add_where(unequal(p, zero), total, raised * box_cox(logarithm, b))
    return lane_sum(total)


cdef inline real append_image(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns sum |x * image|, the scale of the error in a difference of images."""
    cdef real* image = out + recipe.stride
    cdef int64_t k = 0, count = recipe.columns
    cdef vec total = splat(0)
    while k + 8 * LANES <= count:
        image_columns(recipe, row, k, 8, 8 * LANES, image)
        k += 8 * LANES
    while k + 2 * LANES <= count:
        image_columns(recipe, row, k, 2, 2 * LANES, image)
        k += 2 * LANES
    while k < count:
        image_columns(recipe, row, k, 1, count - k, image)
        k += LANES
    for k from 0 <= k < count by LANES:
        store(out + k, load_part(row, k, count))
        total += vabs(load(out + k) * load_part(image, k, count))
    return lane_sum(total)


cdef inline void image_columns(
    const Recipe* recipe, const real* row, int64_t first, int vectors, int64_t width, real* image
) noexcept nogil:
    """Some columns of row @ matrix, which gives the same quadratic form as matrix @ row and needs no sum of lanes."""
    cdef vec totals[8]
    cdef const real* matrix_row = recipe.matrix + first
    cdef int64_t k
    cdef int v
    for v in range(vectors):
        totals[v] = splat(0)
    for k in range(recipe.columns):
        for v in range(vectors):
            totals[v] = fmadd(splat(row[k]), load_part(matrix_row, v * LANES, width), totals[v])
        matrix_row += recipe.columns
    for v in range(vectors):
        store(image + first + v * LANES, totals[v])


cdef inline bint halve(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns whether the values and weights are in the range that `relative_gaps` needs."""
    cdef int64_t k, depth = recipe.depth, rest = recipe.columns - depth
    cdef unsigned outside = 0
    cdef vec v
    for k from 0 <= k < recipe.columns by LANES:
        v = vabs(load_part(row, k, recipe.columns))
        outside |= not_in(v, splat(1e-70), splat(1e100)) & true_lanes(unequal(v, splat(0)))
    memmove(out + recipe.stride, row + depth, rest * sizeof(real))
    memmove(out, row, depth * sizeof(real))
    if rest < depth:
        out[recipe.stride + rest] = 0
    return not outside and 1e-50 < recipe.greatest_weight < 1e50
