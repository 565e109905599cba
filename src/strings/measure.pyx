"""Distances between strings, which are held as code points of 32 bits."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport abs, qsort
from libc.string cimport memcpy, memset

from ..engine.equal_rows cimport Groups, copies_in
from ..engine.search cimport Search, stopped_at
from ..util.hashing cimport bucket_of, fibonacci_hash, mixed
from ..engine.deliver cimport deliver
from ..engine.core cimport Measure, Request, row_bound
from ..engine.threads cimport Scratch, scratch_of
from ..util.arrays cimport aligned, ceil_div, new_array
from ..simd.vector cimport (
    LANES,
    LANES32,
    VECTOR_BYTES,
    lanes_less32,
    load,
    load32,
    load_int32,
    popcount,
    real,
    splat,
    splat32,
    store,
    store32,
    tally,
    tally_total,
    vec,
    vmax,
    vu32,
)
from ..util.arrays cimport prefetch
from ..simd.strings cimport add_lanes, store_wanted, top_bits
from ..engine.threads cimport Work, run_tasks, threads_for

import numpy as np

from ..engine.scan import paired

cnp.import_array()

include "string_rows.pxi"
include "string_pair.pxi"
include "string_lanes.pxi"
include "string_measure.pxi"
include "string_catalog.pxi"
include "string_search.pxi"
