"""The metrics of strings, and the way from a count of edits to a distance and back."""

from libc.stdint cimport int64_t

from .code_points cimport MOST_CODE_POINTS

cdef enum:
    MOST_EDITS = 2 * MOST_CODE_POINTS
    LONGEST_PREFIX = 4  # that earns Winkler's bonus

cdef enum Kind:
    LEVENSHTEIN, INDEL, OSA, DAMERAU, JARO, HAMMING


cdef struct Formula:
    Kind kind
    bint normalized  # its values lie between 0 and 1, as Jaro's always do
    bint similarity
    double prefix_weight


cdef inline Formula formula_of(tuple metric, bint similarity) except *:
    """From a name and Winkler's weight."""
    name, prefix_weight = metric
    kinds = "levenshtein", "indel", "osa", "damerau_levenshtein", "jaro", "hamming"
    stem = name.removeprefix("normalized_").removesuffix("_winkler")
    if stem not in kinds:
        raise ValueError(f"strings have no kernel for {name}")
    cdef int kind = kinds.index(stem)
    return Formula(<Kind>kind, kind == JARO or stem != name, similarity, prefix_weight)


cdef inline bint swaps(Kind kind) noexcept nogil:
    return kind == OSA or kind == DAMERAU


cdef inline double step_cost(Kind kind) noexcept nogil:
    """What it takes to cross a code point, beside Levenshtein's step."""
    return 0.5 if kind == INDEL else 1.5 if kind == OSA else 2 if kind == DAMERAU or kind == JARO else 1


cdef inline int64_t edit_scale(Formula formula, int64_t a, int64_t b) noexcept nogil:
    """What the edits between strings of these lengths are divided by."""
    return max(a + b if formula.kind == INDEL else max(a, b), 1) if formula.normalized else 1


cdef inline double edit_value(Formula formula, int64_t edits, int64_t a, int64_t b) noexcept nogil:
    if not formula.normalized:
        return edits
    cdef int64_t scale = edit_scale(formula, a, b)
    return (scale - edits if formula.similarity else edits) / <double>scale


cdef inline int64_t most_edits(Formula formula, double bound, int64_t a, int64_t b) noexcept nogil:
    """No pair with more edits is within the bound."""
    return <int64_t>min(bound * edit_scale(formula, a, b) + 1e-6 if formula.normalized else bound, <double>MOST_EDITS)
