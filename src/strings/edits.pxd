"""From a count of edits to a distance, and back. A normalized distance is divided by the longer length."""

from libc.stdint cimport int64_t

from .code_points cimport MOST_CODE_POINTS


cdef inline double edit_value(int64_t edits, int64_t longer, bint normalized, bint similarity) noexcept nogil:
    if not normalized:
        return edits
    longer = max(longer, 1)
    return (longer - edits if similarity else edits) / <double>longer


cdef inline int64_t most_edits(double bound, int64_t longer, bint normalized) noexcept nogil:
    """No pair with more edits is within the bound."""
    return <int64_t>min(bound * max(longer, 1) + 1e-6 if normalized else bound, <double>MOST_CODE_POINTS)
