"""The metrics of two sets of true values, as formulas on their counts (or summed weights)."""

from libc.math cimport rint

from ..simd.vector cimport equal, splat, vec, vmin, vsqrt, where

cdef enum Formula:
    HAMMING, JACCARD, DICE, COSINE, ROGERSTANIMOTO, RUSSELLRAO, SOKALSNEATH, YULE, TANIMOTO, SIMPSON, TVERSKY

cdef enum:
    WHOLE = 3000000  # in so many parts, thirds and numbers of six decimals are whole

cdef struct Weights:
    # Tversky's alpha and beta, in parts of WHOLE.
    double only_x, only_y


cdef inline Formula formula_named(str name) except *:
    if name == "containment":
        return TVERSKY
    return <Formula><int>(
        "hamming", "jaccard", "dice", "cosine", "rogerstanimoto", "russellrao", "sokalsneath", "yule", "tanimoto",
        "overlap", "tversky",
    ).index(name)


cdef inline double in_parts(double weight) noexcept:
    """The weight as it was written: 0.7 is seven tenths, and not the float next to that."""
    cdef double parts = weight * <double>WHOLE
    return rint(parts) if rint(parts) / <double>WHOLE == weight else parts


cdef inline vec ratio_or(vec numerator, vec denominator, double for_nothing) noexcept nogil:
    return where(equal(denominator, splat(0)), splat(for_nothing), numerator / denominator)


cdef inline vec boolean_value(
    Formula formula, bint similarity, vec both, vec in_x, vec in_y, vec columns
) noexcept nogil:
    """Each result is one quotient of exact counts, so it is rounded once and equal fractions are equal."""
    cdef vec differ = (in_x - both) + (in_y - both), product
    if formula == JACCARD:
        return ratio_or(both, both + differ, 1) if similarity else ratio_or(differ, both + differ, 0)
    elif formula == TANIMOTO:  # as in RDKit, empty rows are like no other
        return ratio_or(both, both + differ, 0) if similarity else ratio_or(differ, both + differ, 1)
    elif formula == DICE:
        return (both + both if similarity else differ) / (in_x + in_y)
    elif formula == COSINE:
        product = both / vsqrt(in_x * in_y)
        return product if similarity else splat(1) - product
    elif formula == ROGERSTANIMOTO:
        return (columns - differ if similarity else differ + differ) / (columns + differ)
    elif formula == RUSSELLRAO:
        return (both if similarity else columns - both) / columns
    elif formula == SOKALSNEATH:
        return (both if similarity else differ + differ) / (both + differ + differ)
    elif formula == YULE:
        return yule(similarity, both, in_x - both, in_y - both, columns - (both + differ))
    elif formula == SIMPSON:
        return ratio_or(both if similarity else vmin(in_x, in_y) - both, vmin(in_x, in_y), not similarity)
    return differ


cdef inline vec tversky(Weights weights, bint similarity, vec both, vec in_x, vec in_y) noexcept nogil:
    cdef vec shared = splat(WHOLE) * both
    cdef vec differ = splat(weights.only_x) * (in_x - both) + splat(weights.only_y) * (in_y - both)
    return ratio_or(shared if similarity else differ, shared + differ, not similarity)


cdef inline vec yule(bint similarity, vec both, vec only_x, vec only_y, vec neither) noexcept nogil:
    cdef vec crossed = only_x * only_y
    cdef vec numerator = both * neither - crossed if similarity else crossed + crossed
    return where(equal(crossed, splat(0)), splat(similarity), numerator / (both * neither + crossed))
