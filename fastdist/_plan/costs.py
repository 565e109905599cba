"""What the planner takes things to cost, in nanoseconds on one thread. `python -m bench.refit` fits them anew."""

import math

from .._native.engine.core import Request

WORTH_PLANNING = 100e3  # a shorter scan is over before another method is chosen
CHURN = 50.0  # for a neighbour that a top-k takes in

# Multi-index hashing
MULTI_INDEX_PLANNING = 150e3  # for an estimate
MULTI_INDEX_TABLE = 10e3  # for each table
MULTI_INDEX_SORT = 4.0  # for each row and table
MULTI_INDEX_HASH = 0.25  # for each byte, to find equal rows
MULTI_INDEX_KEY = 1.5  # for each word that goes into a key
MULTI_INDEX_SHORT = 0.8  # for each step in comparing short codes
MULTI_INDEX_REPEAT = 2.0  # for a near pair that collides in a second table
MULTI_INDEX_FETCH = 7.5  # for a row that misses the cache, among others in flight
MULTI_INDEX_BYTE = 0.0625  # for each byte of a pair that is measured
MULTI_INDEX_READ = 0.025  # for each byte that a scan reads

# Folding
FOLDING_PLANNING = 100e3  # for an estimate
FOLDING_ROW = 10.0  # to fold a row,
FOLDING_ROW_BYTE = 0.125  # and for each of its bytes
FOLDING_HIT = 20.0  # for a pair that passes,
FOLDING_HIT_BYTE = 0.0625  # and for each byte of a row

# The screen
SCREEN_START = 60e3  # for a search that quantises Y
SCREEN_START_COLUMN = 300.0  # and for each column
SCREEN_KEPT_START = 20e3  # for a search of an Index
SCREEN_KEPT_VALUE = 0.03  # and for each value that it reads
SCREEN_ROW = 40.0  # to quantise a row
SCREEN_ROW_COLUMN = 0.1  # and for each of its columns
SCREEN_ROW_VECTOR = 1.2  # and for each of its vectors
SCREEN_PAIR = 0.08  # for a pair that is ruled out, beside its product
SCREEN_EXACT = 30.0  # for a pair that is measured
SCREEN_EXACT_COLUMN = 0.3  # and for each of its columns
SCREEN_NEIGHBOUR = 60.0  # for a neighbour of a top-k, beside measuring
SCREEN_CANDIDATE = 20.0  # for a candidate that is taken in and dropped again

# Projection
PROJECTION_PLANNING = 20e3  # for each row that an estimate fits
PROJECTION_PLANNING_COLUMN = 90.0  # and for each of its columns
PROJECTION_ROW = 300.0  # to make the images of a row
PROJECTION_VECTOR = 0.17  # and for each vector of its products
PROJECTION_STEP = 0.19  # for a vector of products of bytes
PROJECTION_HIT = 50.0  # for a pair whose score passes

# The k-d tree
TREE_START = 40e3  # for a search that builds its tree
TREE_ROW = 40.0  # to put a row in the tree
TREE_ROW_COLUMN = 3.0  # and for each of its columns
TREE_QUERY = 50.0  # for a query
TREE_NODE = 20.0  # for a node that it visits
TREE_NODE_COLUMN = 1.0  # and for each of its columns
TREE_LEAF = 8.0  # for a leaf that it visits
TREE_LEAF_VECTOR = 0.5  # and for each vector of its values
TREE_PAIR = 25.0  # for a pair that is measured

# The inverted index
INVERTED_PLANNING = 100e3  # for an estimate
INVERTED_BUILD = 20.0  # for each entry and each row of Y
INVERTED_UNTRIED = 10e3  # for a query, where they are too few for a trial
INVERTED_QUERY = 20.0  # for a query, beside what follows
INVERTED_RANK = 10.0  # for each entry of a query that is not ranked already
INVERTED_LIST = 8.0  # for each visit to a list
INVERTED_WALKED = 1.5  # for each posting added to a score
INVERTED_TOUCHED = 0.75  # for each posting added to a coarse score, and each score read
INVERTED_SWEPT = 0.05  # for each row, in each pass over the coarse scores
INVERTED_CANDIDATE = 10.0  # for each pair whose score is high enough
INVERTED_MEASURED = 20.0  # for each pair that is measured
INVERTED_MERGED = 1.5  # for each entry of Y read for that

# Deletions
DELETIONS_SETUP = 60e3  # for a search
DELETIONS_ROW = 50.0  # for a string,
DELETIONS_POINT = 14.0  # and for each of its code points

# Counting
COUNTING_ENTRY = 10.0  # for each entry
COUNTING_MERGED = 2.0  # for each entry of a pair that is measured
COUNTING_INDEXED = 80.0  # for each entry that is left to an index too large for the cache

# Pass-Join
PASS_JOIN_SETUP = 120e3  # for an estimate and the start of a build
PASS_JOIN_ROW = 50.0  # to build or to look up a string,
PASS_JOIN_POINT = 4.0  # and for each of its code points
PASS_JOIN_PROBE = 21.0  # to find a bucket and start on it
PASS_JOIN_SKETCHES = 3.0  # for a vector of sketches
PASS_JOIN_HIT = 3.0  # for a sketch that passes
PASS_JOIN_STEP = 1.6  # for a word of the edit table to cross a code point


def churn(request: Request, m: int) -> float:
    """What a row of a top-k spends on the neighbours that it takes in and drops again, if it meets m rows unsorted."""
    if not request.k or request.bound < math.inf:
        return 0
    return CHURN * min(request.k, m) * math.log1p(m / request.k)
