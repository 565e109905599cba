"""The table that powers.pxd describes."""

from libc.math cimport INFINITY, ldexp, pow

import numpy as np

cdef enum:
    KEPT_TABLES = 16

cdef dict tables = {}  # making one takes far longer than a small call


cdef object power_table(double p):
    table = tables.get(p)
    if table is None:
        if len(tables) >= KEPT_TABLES:
            tables.clear()
        table = tables[p] = new_table(p)
    return table


cdef object new_table(double p):
    powers = [0, *[pow(ldexp(1, exponent - 1023), p) for exponent in range(1, EXPONENTS - 1)], INFINITY]
    t = (1 + np.cos((np.arange(POWER_TERMS) + 0.5) * np.pi / POWER_TERMS)) / 2  # Chebyshev's nodes
    fit = np.linalg.solve(np.vander(t), np.expm1(p * np.log1p(t)) / t)
    return np.concatenate([powers, fit[::2], fit[1::2]])
