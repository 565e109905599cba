"""A vector metric is a transform of each row, a term summed over the columns of a pair, and a finish."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, pow, sqrt
from libc.stdint cimport int64_t

from ..engine.booleans cimport Formula, formula_named
from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, doubles, new_array, round_up
from .parameters cimport checked_alpha, checked_matrix, checked_overlap, checked_power, checked_weights, column_values
from .powers cimport power_table
from .source cimport greatest_lane, rescale

cdef enum Transform:
    AS_IS
    INTEGERS     # 64-bit integers, kept bit for bit
    CENTRED
    SHIFTED      # less the recipe's origin
    TRUTH        # 1 for nonzero
    CAPPED       # the magnitude, at most 1
    SHARES       # scaled to sum 1
    ROOT_SHARES
    POWER_SHARES, LOG_SHARES  # the two sides of an alpha-divergence
    ON_SPHERE    # a place in radians as a unit vector
    PLACE        # one in degrees as the cosine of its latitude; the two angles are the row's numbers
    # These make two planes.
    WITH_IMAGE     # followed by its product with a matrix
    WITH_PRESENCE  # followed by 1 for each number, 0 for each NaN, and NaN for each infinity
    DEVIATIONS     # from a typical value, with 0 where there is none; followed by 1 for each finite number
    HALVED         # its first half and its second

cdef enum Term:
    NO_TERM
    SQUARE, PRODUCT, GAP, LARGEST_GAP, SIZE
    # Double precision only.
    LESSER, RELATIVE_GAPS, UNEQUAL, UNEQUAL_BITS, WHOLE_POWER, HALF_POWER, TABLED_POWER, POWER
    MIXTURE, FORM, SHARED_SQUARE, SHARED
    X_SUM, Y_SUM, X_SQUARES, Y_SQUARES  # over the shared columns. They follow SHARED, as a recipe's `more_terms` do
    # For the careful path only.
    DIVERGENCE, MIXTURE_DIVERGENCE

cdef enum Finish:
    TOTAL, CHECKED_TOTAL, ROOT, ANGLE, INNER, RATIO, TANIMOTO
    # Double precision only.
    SHARE, BOOLEAN, POWER_ROOT, FORM_ROOT, RESCALED_ROOT, JENSENSHANNON, HELLINGER, BHATTACHARYYA, ALPHA, ARC, HAVERSINE
    PEARSON

cdef enum:
    SERIES_TERMS = 18
    MORE_TERMS = 5 - 4 * SINGLE  # the most that a recipe has beside its first
    STRETCH = 4096 // (1 + 15 * SINGLE) * LANES  # columns that are summed apart from the rest, see totals.pxd

cdef struct Recipe:
    Transform transform, y_transform
    Term term, second_term, own_term
    int more_terms  # how many, from `second_term` on
    Finish finish
    Formula formula
    bint similarity
    bint like_intel  # division is slow, and a subtraction costs as much as a multiply-add
    double cost
    int64_t columns  # of the input
    int64_t depth    # of a transformed row
    int64_t stride   # depth in whole vectors
    int planes       # a transformed row takes planes * stride values
    int64_t strands  # 1 for narrow rows, else LANES
    int64_t plane    # values in one plane of a panel
    int64_t lookahead  # bytes from a row of Y to one that is worth fetching meanwhile
    const real* weights       # of the terms, padded with zeros; or NULL
    const real* widths        # of a distribution's bins; or NULL
    const real* matrix
    const real* origin
    const double* powers      # a `power_table`
    real total_weight, greatest_weight
    int64_t heaviest          # the column of the greatest weight
    double power              # p, or the exponent of q in an alpha-divergence
    real factor
    real least_overlap
    # SQUARE is found as |x|^2 + |y|^2 - 2 x.y, and trusted if it is at least this share of the first two.
    bint expanded
    real least_share
    real floor, ceiling       # totals outside these may have lost terms to underflow or overflow
    real least_value          # where no nonzero value is smaller, a total of zero is exact
    real guard                # the finish's own limit, past which it takes the careful path
    double series[SERIES_TERMS]

# Sums a term over one pair of rows. It is too large to inline, so whatever needs it is handed it.
ctypedef real (*PairTotal)(const Recipe* recipe, Term term, const real* x, const real* y) noexcept nogil


cdef inline dict recipe_table():
    """name: transform, term, second term, term of a row with itself, finish, nanoseconds for a vector of terms"""
    return {
        "euclidean": (AS_IS, SQUARE, NO_TERM, NO_TERM, ROOT, 0.15),
        "sqeuclidean": (AS_IS, SQUARE, NO_TERM, NO_TERM, TOTAL, 0.15),
        "seuclidean": (AS_IS, SQUARE, NO_TERM, NO_TERM, ROOT, 0.25),
        "cityblock": (AS_IS, GAP, NO_TERM, NO_TERM, TOTAL, 0.25),
        "chebyshev": (AS_IS, LARGEST_GAP, NO_TERM, GAP, CHECKED_TOTAL, 0.25),
        "minkowski": (AS_IS, POWER, NO_TERM, NO_TERM, POWER_ROOT, 8.0),
        "mahalanobis": (WITH_IMAGE, FORM, NO_TERM, NO_TERM, FORM_ROOT, 0.3),
        "cosine": (AS_IS, PRODUCT, NO_TERM, PRODUCT, ANGLE, 0.15),
        "correlation": (CENTRED, PRODUCT, NO_TERM, PRODUCT, ANGLE, 0.15),
        "inner_product": (AS_IS, PRODUCT, NO_TERM, NO_TERM, INNER, 0.15),
        "braycurtis": (AS_IS, GAP, SIZE, NO_TERM, RATIO, 0.5),
        "canberra": (HALVED, RELATIVE_GAPS, NO_TERM, NO_TERM, CHECKED_TOTAL, 1.5),
        "hamming": (AS_IS, UNEQUAL, NO_TERM, NO_TERM, SHARE, 0.25),
        "jensenshannon": (SHARES, MIXTURE, NO_TERM, MIXTURE, JENSENSHANNON, 2.0),
        "hellinger": (ROOT_SHARES, SQUARE, NO_TERM, NO_TERM, HELLINGER, 0.15),
        "bhattacharyya": (ROOT_SHARES, PRODUCT, NO_TERM, NO_TERM, BHATTACHARYYA, 0.15),
        "kl": (POWER_SHARES, PRODUCT, NO_TERM, NO_TERM, ALPHA, 0.15),
        "alpha": (POWER_SHARES, PRODUCT, NO_TERM, NO_TERM, ALPHA, 0.15),
        "tanimoto": (AS_IS, SQUARE, NO_TERM, PRODUCT, TANIMOTO, 0.15),
        "minmax": (AS_IS, LESSER, NO_TERM, LESSER, TANIMOTO, 0.25),
        "haversine": (ON_SPHERE, SQUARE, NO_TERM, NO_TERM, ARC, 2.0),
        "haversine_km": (PLACE, PRODUCT, NO_TERM, NO_TERM, HAVERSINE, 10.0),
        "nan_euclidean": (WITH_PRESENCE, SHARED_SQUARE, SHARED, NO_TERM, RESCALED_ROOT, 0.6),
        "nan_correlation": (DEVIATIONS, PRODUCT, SHARED, NO_TERM, PEARSON, 1.1),
        "dice": (CAPPED, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "jaccard": (TRUTH, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "rogerstanimoto": (TRUTH, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "russellrao": (TRUTH, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "sokalsneath": (TRUTH, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "yule": (TRUTH, PRODUCT, NO_TERM, SIZE, BOOLEAN, 0.15),
        "inner": (SHIFTED, PRODUCT, NO_TERM, NO_TERM, TOTAL, 0.15),
    }


cdef inline int64_t row_size(const Recipe* recipe) noexcept nogil:
    return max(recipe.planes * recipe.stride, LANES)


cdef inline int64_t additions(int64_t depth, int64_t strands) noexcept nogil:
    """How many roundings a term passes through."""
    return min(depth, STRETCH) // strands + strands * ceil_div(depth, STRETCH)


cdef inline object follow_recipe(
    Recipe* recipe, dict table, str name, dict params, int64_t columns, bint integers, PairTotal pair_total
):
    """Fills in a recipe that is zero but for `similarity` and `like_intel`. Returns the arrays that it points into."""
    cdef double p = 2
    if name == "minkowski":
        p = checked_power(params.get("p", 2))
        name = "cityblock" if p == 1 else "euclidean" if p == 2 else "chebyshev" if p == INFINITY else name
    cdef tuple row = table[name]
    recipe.transform, recipe.term, recipe.second_term, recipe.own_term, recipe.finish, recipe.cost = row
    recipe.more_terms = MORE_TERMS if recipe.finish == PEARSON else recipe.second_term != NO_TERM
    recipe.columns, recipe.depth = columns, ceil_div(columns, 2) if recipe.transform == HALVED else columns
    if recipe.transform in (ON_SPHERE, PLACE):
        if columns != 2:
            raise ValueError(f"{name} needs two columns, latitude and longitude, not {columns}")
        recipe.depth = 3 if recipe.transform == ON_SPHERE else 1
    recipe.stride, recipe.planes = round_up(recipe.depth, LANES), 1 + (recipe.transform >= WITH_IMAGE)
    recipe.strands = 1 if recipe.depth <= min(8 * LANES, 64) else LANES
    recipe.plane = LANES * (recipe.depth if recipe.strands == 1 else recipe.stride)
    recipe.power, recipe.factor, recipe.total_weight, recipe.greatest_weight = p, 1, columns, 1
    recipe.floor, recipe.ceiling = (1e-25, 1e35) if SINGLE else (1e-280, 1e300)
    if recipe.term == POWER and p <= 32 and p == <int>p:
        recipe.term, recipe.cost = WHOLE_POWER, 0.2 * p
    elif recipe.term == POWER and p <= 32 and p == <int>p + 0.5:
        recipe.term, recipe.cost = HALF_POWER, 2.5
    elif recipe.term == POWER and 1 < p < 8:
        recipe.term, recipe.cost = TABLED_POWER, 3.5
    elif recipe.term == UNEQUAL and integers:
        recipe.transform, recipe.term = INTEGERS, UNEQUAL_BITS
    elif recipe.finish == BOOLEAN:
        recipe.formula = formula_named(name)
    elif recipe.finish == HAVERSINE:
        recipe.factor = params["radius"]
    elif recipe.finish == PEARSON:
        recipe.least_overlap = checked_overlap(params.get("min_overlap"))
    recipe.y_transform = recipe.transform
    if recipe.finish == ALPHA:
        set_alpha(recipe, 1 if name == "kl" else checked_alpha(params.get("alpha")))
    if recipe.finish == ALPHA or recipe.finish == JENSENSHANNON:
        set_series(recipe)

    cdef cnp.ndarray kept = None
    cdef bint inverted = name == "seuclidean"
    if recipe.transform == WITH_IMAGE:
        kept = checked_matrix(params["VI"], columns)
        recipe.matrix = <real*>cnp.PyArray_DATA(kept)
    elif inverted or params.get("w") is not None:
        kept = column_values(params["V"], columns, "V") if inverted else checked_weights(params["w"], columns)
        kept = set_weights(recipe, kept, inverted, pair_total)
    elif recipe.transform == SHIFTED:
        kept = set_origin(recipe, params)
    set_guards(recipe)
    if recipe.term != TABLED_POWER:
        return kept
    powers = power_table(p)
    recipe.powers = doubles(powers)
    return kept, powers


cdef inline void set_alpha(Recipe* recipe, double value) noexcept:
    # A negative alpha is the positive one with p and q exchanged.
    recipe.power = (1 - fabs(value)) / 2
    if value == 0:  # four times the squared Hellinger distance, and so exactly symmetric
        recipe.transform = recipe.y_transform = ROOT_SHARES
        recipe.term, recipe.finish, recipe.factor = SQUARE, TOTAL, 2
    elif value > 0:
        recipe.y_transform = LOG_SHARES
    else:
        recipe.transform = LOG_SHARES


cdef inline void set_series(Recipe* recipe) noexcept:
    """The Taylor series of `divergence` in q / p - 1, from the square on, highest power first."""
    cdef int k
    if recipe.finish == JENSENSHANNON:
        recipe.power = 0
    recipe.series[SERIES_TERMS - 1] = 0.5
    for k in range(2, SERIES_TERMS + 1):
        recipe.series[SERIES_TERMS - k] = recipe.series[SERIES_TERMS - k + 1] * (recipe.power - k) / (k + 1)


cdef inline cnp.ndarray set_origin(Recipe* recipe, dict params):
    """One side may be measured from a point, so that an offset does not swamp the products."""
    cdef bint of_x = "x_origin" in params, of_y = "y_origin" in params and not of_x
    recipe.transform, recipe.y_transform = SHIFTED if of_x else AS_IS, SHIFTED if of_y else AS_IS
    if not (of_x or of_y):
        return None
    cdef cnp.ndarray origin = column_values(params["x_origin" if of_x else "y_origin"], recipe.columns, "origin")
    recipe.origin = <real*>cnp.PyArray_DATA(origin)
    return origin


cdef inline cnp.ndarray set_weights(Recipe* recipe, cnp.ndarray given, bint inverted, PairTotal pair_total):
    cdef cnp.ndarray padded = new_array(row_size(recipe), cnp.NPY_FLOAT64)
    cdef const double* values = <double*>cnp.PyArray_DATA(given)
    cdef real* weights = <real*>cnp.PyArray_DATA(padded)
    cdef int64_t k
    cdef vec w, greatest = splat(0), least = splat(1)
    for k in range(recipe.columns):
        weights[k] = 1 / values[k] if inverted else values[k]
    for k in range(recipe.columns, row_size(recipe)):
        weights[k] = 0
    for k from 0 <= k < recipe.columns by LANES:
        w = vabs(load(weights + k))
        greatest, least = vmax(w, greatest), vmin(where(equal(w, splat(0)), splat(1), w), least)
    cdef real heaviest = greatest_lane(greatest)
    if recipe.transform == CENTRED:
        while recipe.heaviest + 1 < recipe.columns and weights[recipe.heaviest] != heaviest:
            recipe.heaviest += 1
    if recipe.finish in (ANGLE, TANIMOTO, BOOLEAN, SHARE, RATIO) and not 1e-20 < heaviest < 1e20:
        rescale(weights, recipe.columns, heaviest)  # only their ratios matter
    if recipe.transform in (ROOT_SHARES, POWER_SHARES, LOG_SHARES):
        recipe.widths = weights
        return padded
    if recipe.finish in (ANGLE, BOOLEAN, SHARE):
        # Summed in the kernels' own order, so that a row of all ones weighs exactly this.
        recipe.total_weight = pair_total(recipe, SIZE, weights, weights) / 2
    recipe.weights, recipe.greatest_weight, recipe.cost = weights, heaviest, recipe.cost + 0.1
    recipe.floor *= max(heaviest, 1) / -greatest_lane(-least)
    return padded


cdef inline void set_guards(Recipe* recipe) noexcept:
    # Each step has a relative error of at most `unit`.
    cdef double steps = additions(recipe.depth, recipe.strands), unit = 2.0 ** (-24 if SINGLE else -53)
    # In double precision the share follows from the worst case, 2 * steps * unit of the norms. In single it
    # is a quarter of that, which covers rows of one repeated value, whose errors all point one way.
    recipe.least_share = steps / 300 if SINGLE else 2 * steps * unit / 0.9e-12
    recipe.expanded = (
        (recipe.like_intel or (SINGLE and recipe.depth >= 512)) and recipe.term == SQUARE and recipe.weights == NULL
        and recipe.strands > 1 and recipe.least_share < 0.6
    )
    if recipe.expanded:
        recipe.term = recipe.own_term = PRODUCT
    if recipe.finish in (ROOT, RESCALED_ROOT):
        recipe.least_value = sqrt(recipe.floor) / unit
    elif recipe.finish == POWER_ROOT:
        recipe.least_value = pow(recipe.floor, 1 / recipe.power) / unit
    elif recipe.finish == ANGLE:
        recipe.guard = 1 if recipe.columns == 1 + (recipe.transform == CENTRED) else 1 - (3e-5 if SINGLE else 1e-9)
    elif recipe.finish == PEARSON:  # the share of a sum of squares that must be left once the mean is taken off
        recipe.guard = 3 * recipe.least_share
    elif recipe.finish == JENSENSHANNON:
        # The root of a divergence d magnifies its error by 1 / (2 sqrt(d)).
        recipe.guard = min(steps * steps * 2e-8, 0.01)
