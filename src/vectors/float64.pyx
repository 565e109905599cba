"""Distances between vectors, computed in double precision."""

include "vectors.pxi"
include "small.pxi"
