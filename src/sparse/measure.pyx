"""Distances between sets, and between sparse rows.

Each row has a size, the sum of its entries' masses, and each pair has a total, the sum of a term over the columns
that both rows hold. Every metric is one of the formulas of booleans.pxd on the total and the two sizes: for sets
they are counts, and for euclidean they are a dot product and two squared norms. Terms are always added in the
order of the columns, so a total is the same whichever way it is found.
"""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isnan, ldexp, sqrt
from libc.stdint cimport INT64_MAX, INT64_MIN, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..engine.booleans cimport COSINE, DICE, HAMMING, JACCARD, Formula, boolean_value, formula_named
from ..engine.deliver cimport deliver, first_bound
from ..engine.core cimport Measure, Request, row_bound
from ..engine.threads cimport Scratch, scratch_of
from ..util.arrays cimport aligned, ceil_div, new_array, round_up
from .entries cimport Entry, scrambled, sort_entries
from ..simd.vector cimport (
    ALL_LANES,
    LANES,
    LANES32,
    at_most,
    equal,
    lane_of,
    lanes_less32,
    less,
    load,
    load32,
    lowest_bit,
    real,
    splat,
    splat32,
    store,
    true_lanes,
    vabs,
    vec,
    vmax,
    vmin,
    vsqrt,
    where,
)
from ..util.arrays cimport prefetch
from ..engine.threads cimport Work, run_tasks, threads_for

import numpy as np

cnp.import_array()

include "sparse_pair.pxi"
include "sparse_lists.pxi"
include "sparse_scan.pxi"
include "sparse_index.pxi"
include "sparse_sweep.pxi"
include "sparse_probe.pxi"
