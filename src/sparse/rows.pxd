"""Sets and sparse rows, as the kernels read them.

Each row has a size, the sum of its entries' masses, and each pair has a total, the sum of a term over the columns
that both rows hold. Every metric is a formula on the total and the two sizes: for sets they are counts, and for
euclidean they are a dot product and two squared norms.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from ..engine.threads cimport Work

cpdef enum Term:
    #           mass   term
    COUNT       # 1    1
    AGREEMENT   # 1    1 if x = y, else 1/2
    OVERLAP     # |x|  the lesser of |x| and |y| if their signs agree, else 0
    PRODUCT     # x^2  xy
    MEMBERSHIP  # x    xy

cdef struct Row:
    const int64_t* columns
    const double* values
    int64_t count
    double size, mean

cdef struct Sum:
    double rounded, lost


@cython.final
cdef class Side(Work):
    """Rows with their sizes. Columns rise within a row, and a value is zero only where each one counts.

    A size that cannot be trusted in a formula is NaN, and the row's pairs are measured by their differences. With
    `amounts`, that goes for a row with a negative value too.
    """
    cdef object arrays
    cdef readonly object size_array
    cdef const int64_t* starts
    cdef const int64_t* columns
    cdef const double* values
    cdef double* sizes
    cdef const double* means  # for a correlation, each row's sum over the root of the width; or NULL
    cdef double least_mean, greatest_mean  # or 0
    cdef bint amounts
    cdef readonly Term term
    cdef readonly int64_t rows, entries, longest
    cdef int64_t first_column, last_column, step
    cdef readonly bint holds_nan, extreme  # whether some row has NaN; and some other a size that is not trusted
    cdef double least_size, greatest_size  # of the rows with entries


cdef inline Row row_at(Side side, int64_t i) noexcept nogil:
    cdef int64_t start = side.starts[i]
    cdef const double* values = side.values
    if values != NULL:
        values += start
    cdef double mean = 0 if side.means == NULL else side.means[i]
    return Row(&side.columns[start], values, side.starts[i + 1] - start, side.sizes[i], mean)


cdef inline uint64_t span_of(Side side) noexcept nogil:
    return <uint64_t>side.last_column - <uint64_t>side.first_column


cdef inline double mass(Term term, const double* values, int64_t at) noexcept nogil:
    if term == COUNT or term == AGREEMENT:
        return 1
    if term == PRODUCT:
        return values[at] * values[at]
    return fabs(values[at]) if term == OVERLAP else values[at]


cdef inline void add_exactly(Sum* total, double value) noexcept nogil:
    """Knuth's two-sum, so that a long row is as accurate as a short one."""
    cdef double rounded = total.rounded + value, taken = rounded - total.rounded
    total.lost += (total.rounded - (rounded - taken)) + (value - taken)
    total.rounded = rounded


cdef inline double sum_of(Sum total) noexcept nogil:
    return total.rounded + total.lost if fabs(total.rounded) <= DBL_MAX else total.rounded


# A power of two that brings the magnitude near enough to 1.
cdef double power_to_one(double magnitude) noexcept nogil

# For pairs whose formula would lose digits: by the rows' differences, scaled to stay in the range of floats.
cdef double cosine_by_differences(const Row* x, const Row* y, double total, bint similarity) noexcept nogil
cdef double correlation_by_differences(const Row* x, const Row* y, double total, bint similarity) noexcept nogil
cdef double braycurtis_by_differences(const Row* x, const Row* y) noexcept nogil
cdef double product_in_full(const Row* x, const Row* y) noexcept nogil
cdef double minmax_by_differences(const Row* x, const Row* y, bint similarity) noexcept nogil
cdef double norm_by_differences(Term term, const Row* x, const Row* y, bint rooted) noexcept nogil
