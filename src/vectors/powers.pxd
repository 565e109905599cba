"""x^p is the power of x's exponent, from a table, times (1 + t)^p for its mantissa 1 + t, from a polynomial."""

cdef enum:
    EXPONENTS = 2048  # of a double
    POWER_TERMS = 14  # enough for p from 1 to 8


# The powers for each exponent. Then the odd and the even terms of ((1 + t)^p - 1) / t, each highest first.
cdef object power_table(double p)
