"""log, exp, sin, asin, roots and quotients on vectors of doubles, each within 3 units in the last place."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_PI, M_PI_2, M_SQRT1_2

from .vector cimport *


cdef extern from * nogil:
    # Chebyshev fits, highest power first, of (2 atanh(s) / s - 2) / s^2 in s^2 for |s| < 0.172,
    # (expm1(r) - r) / r^2 for |r| < 0.347, (sin(s) / s - 1) / s^2 in s^2 for |s| < 1.578, and
    # (asin(s) / s - 1) / s^2 in s^2 for s <= 0.5.
    """
    static const double LOG_FIT[] = {
        0.14616576421644387, 0.15331711346672997, 0.18182889433757515, 0.22222211130560726,
        0.28571428626001427, 0.3999999999989945, 0.666666666666667};
    static const double EXP_FIT[] = {
        2.091468525100242e-09, 2.510521447632311e-08, 2.7557273647209286e-07, 2.7557255406281266e-06,
        2.4801587325544544e-05, 0.00019841269874815837, 0.0013888888888883748, 0.008333333333326136,
        0.04166666666666667, 0.1666666666666667, 0.5};
    static const double SIN_FIT[] = {
        2.7306558712256386e-15, -7.64390671129415e-13, 1.6058975310917623e-10, -2.5052107585970116e-08,
        2.7557319218918382e-06, -0.00019841269841254063, 0.008333333333333314, -0.16666666666666666};
    static const double ASIN_FIT[] = {
        0.028757851367421566, -0.014851887071247204, 0.01740087944269402, 0.005457506718640358,
        0.01032281435018578, 0.011479177415184906, 0.013971212973552933, 0.017352392720869973,
        0.02237217294214989, 0.030381944138531247, 0.04464285714635543, 0.07499999999998433,
        0.16666666666666669};
    """
    const double* LOG_FIT
    const double* EXP_FIT
    const double* SIN_FIT
    const double* ASIN_FIT


cdef inline vec polynomial(vec x, const double* coefficients, int count) noexcept nogil:
    cdef vec value = splat(coefficients[0])
    cdef int k
    for k in range(1, count):
        value = fmadd(value, x, splat(coefficients[k]))
    return value


cdef inline vec log_of_normal(vec x) noexcept nogil:
    """For normal, positive x. Zero and subnormal x give some number near -709."""
    cdef vbits shifted = bits_of(x) + (bits_of(splat(1)) - bits_of(splat(M_SQRT1_2)))
    cdef vec exponent = from_bits(shift_right(shifted) | bits_of(splat(2.0 ** 52))) - splat(2.0 ** 52 + 1023)
    cdef vec mantissa = from_bits((shifted & ~bits_of(splat(-INFINITY))) + bits_of(splat(M_SQRT1_2)))
    cdef vec s = (mantissa - splat(1)) / (mantissa + splat(1)), z = s * s
    return fmadd(s, fmadd(z, polynomial(z, LOG_FIT, 7), splat(2)), exponent * splat(M_LN2))


cdef inline vec vlog(vec x) noexcept nogil:
    """For positive x. Zero gives some number near -750; infinity and NaN give NaN."""
    cdef vec lift = where(less(x, splat(1e-300)), splat(2.0 ** 60), splat(1))
    return log_of_normal(x * lift) + where(less(x, splat(1e-300)), splat(-60 * M_LN2), x - x)


cdef inline vec exp_parts(vec x, vec* scale) noexcept nogil:
    """exp(x) is scale * (1 + the result), for |x| <= 709."""
    cdef vec rounded = fmadd(x, splat(M_LOG2E), splat(1.5 * 2.0 ** 52 + 1023))
    cdef vec n = rounded - splat(1.5 * 2.0 ** 52 + 1023)
    # ln 2 in two parts, the first short enough for its product with n to be exact.
    cdef vec r = fmadd(n, splat(-1.9082149292705877e-10), fmadd(n, splat(-0.6931471803691238), x))
    scale[0] = from_bits(shift_left(bits_of(rounded)))
    return fmadd(r * r, polynomial(r, EXP_FIT, 11), r)


cdef inline vec vexp(vec x) noexcept nogil:
    """Gives 0 below 1e-308, and infinity above 8e307."""
    cdef vec scale, rest = exp_parts(vmax(splat(-709), x), &scale)
    return where(less(splat(709), x), splat(INFINITY), fmadd(scale, rest, scale))


cdef inline vec vexpm1(vec x) noexcept nogil:
    cdef vec scale, rest = exp_parts(vmax(splat(-709), x), &scale)
    return where(less(splat(709), x), splat(INFINITY), fmadd(scale, rest, scale - splat(1)))


cdef inline vec box_cox(vec logarithm, double b) noexcept nogil:
    """(x^b - 1) / b from log x. Its limit at b = 0 is log x."""
    return logarithm if b == 0 else vexpm1(logarithm * splat(b)) * splat(1 / b)


cdef inline vec whole_power(vec x, int exponent) noexcept nogil:
    cdef vec value = x * x * x if exponent >= 3 else x * x if exponent == 2 else x if exponent else splat(1)
    cdef int _factor
    for _factor in range(3, exponent):
        value *= x
    return value


cdef inline vec sin_of_degrees(vec degrees) noexcept nogil:
    """For -90 to 90."""
    cdef vec s = degrees * splat(M_PI / 180), square = s * s
    return fmadd(s * square, polynomial(square, SIN_FIT, 8), s)


cdef inline vec asin_of_root(vec z) noexcept nogil:
    """asin(sqrt(z)) for z in [0, 1]. Above 1/4 it is pi/2 - 2 asin(sqrt((1 - sqrt(z)) / 2))."""
    cdef vec root = vsqrt(z)
    cdef vec square = where(less(splat(0.25), z), fmadd(root, splat(-0.5), splat(0.5)), z)
    cdef vec s = vsqrt(square)
    cdef vec angle = fmadd(s * square, polynomial(square, ASIN_FIT, 13), s)
    return where(less(splat(0.25), z), fmadd(angle, splat(-2), splat(M_PI_2)), angle)


cdef inline vec root_of_normal(vec x) noexcept nogil:
    """The rounded square root of zero, NaN or a number from 1e-290 to 1e300. Newton's steps, with Markstein's
    last one, take a third of the time of the instruction on Intel's CPUs."""
    if not ESTIMATES:
        return vsqrt(x)
    cdef vec inverse = rough_inverse_root(vmax(x, splat(1e-300))), half = splat(0.5)
    cdef vec root = x * inverse, slope = inverse * half, miss = fmadd(-root, slope, half)
    root, slope = fmadd(root, miss, root), fmadd(slope, miss, slope)
    miss = fmadd(-root, slope, half)
    root, slope = fmadd(root, miss, root), fmadd(slope, miss, slope)
    return fmadd(fmadd(-root, root, x), slope, root)


cdef inline vec quotient(vec a, vec b, bint by_estimate) noexcept nogil:
    """a / b, for a normal b with a normal inverse. By estimate it is within one unit, and exact where it can be."""
    if not (ESTIMATES and by_estimate):
        return a / b
    cdef vec inverse = rough_inverse(b)
    inverse = fmadd(fmadd(-b, inverse, splat(1)), inverse, inverse)
    cdef vec first = a * inverse
    return fmadd(fmadd(-b, first, a), inverse, first)


cdef inline vec over_root(vec numerator, vec square, vec inverse_root) noexcept nogil:
    """numerator / sqrt(square) from an estimate of 1 / sqrt(square), without dividing. Two corrections make it
    the rounded quotient when the root is exact, so that a cosine of one half meets a threshold of 0.5."""
    cdef vec root = square * inverse_root, first = numerator * inverse_root
    root = fmadd(fmadd(-root, root, square), inverse_root * splat(0.5), root)
    if not FUSED:
        return numerator / vsqrt(square)
    return fmadd(fmadd(-first, root, numerator), inverse_root, first)
