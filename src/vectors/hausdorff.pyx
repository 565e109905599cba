"""Nearest-neighbour scans that end early, after Taha and Hanbury (2015).

A row of u cannot decide the Hausdorff distance once some row of v lies within the largest nearest-neighbour
distance seen so far. Squares are summed in column order and unfused, as SciPy does, so the same rows tie.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.stdint cimport int64_t

from ..engine.threads cimport Work, run_tasks, threads_for
from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, doubles, integers

import math

import numpy as np

cnp.import_array()

cdef enum:
    VECTORS = 2  # a panel's running totals: enough to hide the latency of an addition
    PANEL = VECTORS * LANES


def scrambled(int64_t count):
    """0 .. count - 1 by golden-ratio steps, so that every stretch samples a sorted input evenly."""
    cdef int64_t i, place = 0, step = <int64_t>(count * 0.6180339887)
    while math.gcd(step, count) != 1:
        step += 1
    cdef cnp.ndarray order = np.empty(count, np.int64)
    cdef int64_t* out = integers(order)
    for i in range(count):
        out[i] = place
        place += step - (count if place + step >= count else 0)
    return order


cdef double largest_finite(cnp.ndarray rows, name) except -1:
    largest = max(rows.max(initial=0), -rows.min(initial=0))
    if largest != largest:
        raise ValueError(f"row {np.isnan(rows).any(axis=1).argmax()} of {name} holds NaN")
    return largest if largest < INFINITY else np.abs(rows).max(where=np.isfinite(rows), initial=0)


@cython.final
cdef class NearestScan(Work):
    """Takes C-contiguous float64 arrays. Squared distances are in a unit that keeps them within range."""

    cdef cnp.ndarray u, packed, v_order
    cdef const double* u_values
    cdef int64_t columns, panel_count, row_count, task_rows
    cdef double scale, floor
    cdef bint rising
    cdef const int64_t* rows
    cdef double* results

    def __init__(self, cnp.ndarray u, cnp.ndarray v):
        cdef const double* v_values = doubles(v)
        self.u_values = doubles(u)
        cdef int exponent
        frexp(max(largest_finite(u, "u"), largest_finite(v, "v")), &exponent)
        self.scale = ldexp(1, min(480 - exponent, 1000))
        self.u, self.columns, self.v_order = u, cnp.PyArray_DIM(u, 1), scrambled(len(v))
        self.panel_count = ceil_div(len(v), PANEL)
        self.packed = np.empty(self.panel_count * self.columns * PANEL + LANES)

        cdef const int64_t* order = integers(self.v_order)
        cdef const double* rows[PANEL]
        cdef double* packed
        cdef double scale = self.scale
        cdef int64_t panel, j, k, last = len(v) - 1
        for panel in range(self.panel_count):
            for j in range(PANEL):  # Spare lanes repeat the last row.
                rows[j] = v_values + order[min(panel * PANEL + j, last)] * self.columns
            packed = self.panel(panel)
            for k in range(self.columns):
                for j in range(PANEL):
                    packed[k * PANEL + j] = rows[j][k] * scale

    def nearest(self, cnp.ndarray rows, double floor, bint rising):
        """For these rows of u, the square to the nearest row of v, or to any found at or below `floor`.

        With `rising`, each result lifts the floor. The largest result is then exact, and others may equal it.
        """
        cdef cnp.ndarray results = np.empty(len(rows))
        self.rows, self.results = integers(rows), doubles(results)
        self.row_count, self.floor, self.rising = len(rows), floor, rising
        cdef int64_t values = self.panel_count * PANEL * (self.columns + 1)
        self.task_rows = max(1, min(256, 2**24 // values, self.row_count // 16))
        cdef int threads = threads_for(0.05 * values * self.row_count, 0)
        run_tasks(self, ceil_div(self.row_count, self.task_rows), threads, None)
        return results

    def rows_at(self, int64_t i, double square):
        """The rows of v at this squared distance from row i of u."""
        cdef vec[VECTORS] totals
        cdef int64_t panel, j, count = len(self.v_order)
        found = []
        for panel in range(self.panel_count):
            self.squares(i, panel, totals)
            for j in range(min(<int64_t>PANEL, count - panel * PANEL)):
                if lane_of(vmin(totals[j // LANES], splat(INFINITY)), j % LANES) == square:
                    found.append(panel * PANEL + j)
        return self.v_order[found]

    def distance(self, double square):
        return sqrt(square) / self.scale

    cdef inline double* panel(self, int64_t index) noexcept nogil:
        cdef size_t start = <size_t>cnp.PyArray_DATA(self.packed)
        return <double*>(start + -start % sizeof(vec)) + index * self.columns * PANEL

    cdef inline void squares(self, int64_t i, int64_t index, vec* totals) noexcept nogil:
        cdef const double* row = self.u_values + i * self.columns
        cdef const double* panel = self.panel(index)
        cdef vec value, difference
        cdef int64_t k, part
        for part in range(VECTORS):
            totals[part] = splat(0)
        for k in range(self.columns):
            value = splat(row[k] * self.scale)
            for part in range(VECTORS):
                difference = value - load(panel + k * PANEL + part * LANES)
                totals[part] = totals[part] + difference * difference

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef vec[VECTORS] totals
        cdef vec least
        cdef double result
        cdef int64_t place, panel, part
        for place in range(task * self.task_rows, min((task + 1) * self.task_rows, self.row_count)):
            least = splat(INFINITY)
            for panel in range(self.panel_count):
                self.squares(self.rows[place], panel, totals)
                for part in range(VECTORS):
                    least = vmin(totals[part], least)
                if true_lanes(at_most(least, splat(self.floor))):
                    break
            result = INFINITY
            for part in range(LANES):
                result = min(result, lane_of(least, part))
            self.results[place] = result
            # Threads race here, harmlessly: whichever value stays is some row's true nearest square.
            if self.rising and result > self.floor:
                self.floor = result
