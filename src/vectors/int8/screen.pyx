"""Distances between vectors by way of 8-bit integers: as a filter for any rows, and exactly for rows of bytes."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...engine.deliver cimport deliver
from ...simd.elementary cimport over_root
from ...engine.core cimport Measure, Request, row_bound, settled
from ...engine.threads cimport Scratch, scratch_of
from ...util.arrays cimport aligned, ceil_div, new_array, round_up
from ...simd.vector cimport *
from ...util.arrays cimport prefetch
from ...simd.int8 cimport *
from ...engine.threads cimport Work, run_tasks, threads_for
from ..source cimport Source, greatest_lane, lane_sum, load_part, read_values, row_address, source_of

import numpy as np

from ... import USABLE

cnp.import_array()

include "products.pxi"
include "amx.pxi"
include "quantise.pxi"
include "candidates.pxi"
include "screening.pxi"
include "bytes.pxi"
