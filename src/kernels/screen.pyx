"""Distances between vectors by way of 8-bit integers: as a filter for any rows, and exactly for rows of bytes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .deliver cimport deliver
from .elementary cimport over_root
from .engine cimport (
    Measure,
    Scratch,
    Sink,
    aligned,
    ceil_div,
    column_bounds,
    new_array,
    round_up,
    row_bound,
    scratch_of,
)
from .simd cimport *
from .simd_codes cimport *
from .threads cimport Work, run_tasks, threads_for

import numpy as np

from . import USABLE

cnp.import_array()

include "source.pxi"
include "products.pxi"
include "amx.pxi"
include "quantise.pxi"
include "candidates.pxi"
include "screening.pxi"
include "bytes.pxi"
