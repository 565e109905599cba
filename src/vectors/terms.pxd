"""What each column adds to the total of a pair."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..simd.elementary cimport box_cox, log_of_normal, polynomial, quotient, vexp, vlog, whole_power
from ..simd.vector cimport *
from .powers cimport EXPONENTS, POWER_TERMS
from .recipes cimport (
    DIVERGENCE, FORM, GAP, HALF_POWER, LARGEST_GAP, LESSER, MIXTURE, POWER, PRODUCT, RELATIVE_GAPS, SERIES_TERMS,
    SHARED, SHARED_SQUARE, SIZE, SQUARE, TABLED_POWER, UNEQUAL, UNEQUAL_BITS, WHOLE_POWER, X_SQUARES, X_SUM, Y_SQUARES,
    Y_SUM, Recipe, Term,
)


cdef struct Column:
    vec x, y, w


cdef inline bint has_two_planes(Term term) noexcept nogil:
    return term == FORM or term == RELATIVE_GAPS or SHARED <= term <= Y_SQUARES


cdef inline vec add_term(
    const Recipe* recipe, Term term, bint weighted, vec total, Column first, Column second
) noexcept nogil:
    """`second` is from the second plane, if any. A term of zeros is zero, so rows may be padded."""
    cdef vec x = first.x, y = first.y, w = first.w
    cdef vec gap = x - y, value, one = splat(1), zero = splat(0)
    if term == SQUARE:
        return fmadd(gap * w if weighted else gap, gap, total)
    elif term == PRODUCT:
        return fmadd(x * y, w, total) if weighted else fmadd(x, y, total)
    elif term == LARGEST_GAP:
        return max_magnitude(total, where(less(zero, w), gap, zero) if weighted else gap)
    elif term == UNEQUAL:
        return add_where(unequal(x, y), total, w if weighted else one)
    elif term == UNEQUAL_BITS:
        return add_where(unequal_bits(x, y), total, w if weighted else one)
    elif term == MIXTURE:
        return fmadd(x + y, log_of_normal(x + y), total)
    elif term == FORM:
        return fmadd(gap, second.x - second.y, total)
    elif term == RELATIVE_GAPS:
        return total + relative_gaps(recipe, weighted, first, second)
    elif term == SHARED_SQUARE:
        return where(equal(gap, gap), fmadd(gap, gap, total), total)
    elif term == SHARED:
        return fmadd(second.x, second.y, total)
    elif term == X_SUM:
        return fmadd(x, second.y, total)
    elif term == Y_SUM:
        return fmadd(y, second.x, total)
    elif term == X_SQUARES:  # rounded as PRODUCT is, so that equal rows correlate exactly
        return fmadd(x * second.y, x, total)
    elif term == Y_SQUARES:
        return fmadd(y * second.x, y, total)
    elif term == GAP:
        value = vabs(gap)
    elif term == SIZE:
        value = vabs(x + y)
    elif term == LESSER:
        value = vmin(x, y)
    elif term == WHOLE_POWER:
        value = whole_power(vabs(gap), <int>recipe.power)
    elif term == HALF_POWER:
        value = whole_power(vabs(gap), <int>recipe.power) * vsqrt(vabs(gap))
    elif term == TABLED_POWER:
        value = tabled_power(vabs(gap), recipe.powers)
    elif term == POWER:
        value = where(equal(gap, zero), zero, vexp(splat(recipe.power) * vlog(vabs(gap))))
    elif term == DIVERGENCE:
        value = divergence(recipe, x, y)
    else:
        value = divergence(recipe, x + x, x + y) + divergence(recipe, y + y, x + y)
    # Multiplying by one moves the sum to the multiply-add pipes, where the adders are busy with the gaps.
    return fmadd(value, w, total) if weighted or FUSED else total + value


cdef inline vec look_up(const double* table, vbits places) noexcept nogil:
    cdef int64_t numbers[LANES]
    cdef real values[LANES]
    cdef int lane
    memcpy(numbers, &places, VECTOR_BYTES)
    for lane in range(LANES):
        values[lane] = table[numbers[lane]]
    return load(values)


cdef inline vec tabled_power(vec x, const double* table) noexcept nogil:
    """x^p for a positive x, within 1e-14, from a `power_table`. Subnormal x gives 0, and NaN gives infinity."""
    cdef vec one = splat(1), t = from_bits(bits_of(x) & ~bits_of(splat(-INFINITY)) | bits_of(one)) - one
    cdef vec factor = look_up(table, shift_right(bits_of(x))), square = t * t
    cdef const double* fit = table + EXPONENTS
    cdef vec odd = polynomial(square, fit, POWER_TERMS // 2)
    cdef vec even = polynomial(square, fit + POWER_TERMS // 2, POWER_TERMS // 2)
    return factor * fmadd(fmadd(odd, t, even), t, one)


cdef inline vec relative_gaps(const Recipe* recipe, bint weighted, Column a, Column b) noexcept nogil:
    """Two columns' fractions over one denominator, as division takes longer than all the rest. `tiny` makes
    0 / 0 zero, and is lost in any value that `halve` accepts."""
    cdef vec tiny = splat(2.0 ** -300), a_gap = vabs(a.x - a.y), b_gap = vabs(b.x - b.y)
    cdef vec a_size = (vabs(a.x) + tiny) + (vabs(a.y) + tiny), b_size = (vabs(b.x) + tiny) + (vabs(b.y) + tiny)
    if weighted:
        a_gap, b_gap = a_gap * a.w, b_gap * b.w
    return quotient(fmadd(a_gap, b_size, b_gap * a_size), a_size * b_size, recipe.like_intel)


cdef inline vec divergence(const Recipe* recipe, vec p, vec q) noexcept nogil:
    """(a p + b q - p^a q^b) / (a b), with a = 1 - b: never negative, so its sum does not cancel."""
    cdef double b = recipe.power
    cdef vec t = (q - p) / p, zero = splat(0)
    cdef condition near = less(vabs(t), splat(0.125 / max(fabs(b), 1)))
    cdef vec value = (q - p) * t * polynomial(t, recipe.series, SERIES_TERMS), far
    if true_lanes(near) == ALL_LANES:
        return value
    far = ((q - p) - p * box_cox(vlog(q) - vlog(p), b)) * splat(1 / (1 - b))
    far = where(equal(q, zero), p * splat(1 / b if b > 0 else INFINITY), far)
    return where(near, value, where(equal(p, zero), q * splat(1 / (1 - b)), far))


cdef inline vec combine(Term term, vec total, vec more) noexcept nogil:
    return vmax(more, total) if term == LARGEST_GAP else total + more
