"""Searches points of few dimensions through a tree of bounding boxes.

The points are ordered by median splits and cut into leaves of LEAF. A node holds the boxes of FAN children, a
child in each lane. The tree needs no pointers: child c of node t is number FAN * t + c on the level below.

The tree works in totals: a sum of squares, a sum or a maximum of the scaled gaps between coordinates. Gaps are
taken first, so a total is accurate at any offset, and a box's total is never above that of a point inside it.
Totals only rule pairs out. The pairs that are left get their distances from the measure.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, cos, isfinite, isnan, sin
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ...engine.core cimport Measure, Request, row_bound, settled
from ...engine.threads cimport Scratch, scratch_of
from ...util.arrays cimport aligned, ceil_div, new_array
from ...simd.vector cimport *
from ...util.arrays cimport prefetch
from ...engine.threads cimport Work, run_tasks, threads_for

cnp.import_array()

cdef enum:
    COLUMNS = 32  # at most
    LEAF = 32
    FAN = 8
    LEVELS = 20
    RANKED = 4 * LANES  # this many are sorted in registers
    SAMPLE = 16         # points that choose the column to split
    SUBTREE = 4096      # points that one task finishes
    PENDING = 256       # pairs that are measured together

MOST_COLUMNS = COLUMNS

# Far more than the relative error of a total or a distance, and than what either can lose to underflow.
cdef double SLACK = 1 + 1e-10, TINY = 1e-300

cdef enum Fold:
    SQUARES, SUM, LARGEST


cdef inline const double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


include "box_totals.pxi"
include "box_order.pxi"
include "box_tree.pxi"
include "box_search.pxi"
