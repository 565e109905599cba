"""Slow, obvious answers to test against. Nothing here is shared with the product.

Each formula takes rows `u` and `v` and weights `w` in extended precision and reduces the last axis.
"""

from fractions import Fraction

import mpmath
import numpy as np

FORMULAS = {}
BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
DISTRIBUTIONS = ("alpha", "bhattacharyya", "hellinger", "jensenshannon", "kl")
SKIP_MISSING = ("nan_correlation", "nan_euclidean")
UNWEIGHTED = ("haversine", "haversine_km", "jensenshannon", "mahalanobis", "seuclidean", *SKIP_MISSING)


def cdist(XA, XB, metric, w=None, **params):
    """The matrix of distances, rounded to float64."""
    XA, XB = np.asarray(XA).astype(np.longdouble), np.asarray(XB).astype(np.longdouble)
    w = np.ones(XA.shape[1], np.longdouble) if w is None else np.asarray(w).astype(np.longdouble)
    if metric == "seuclidean" and "V" not in params:
        params["V"] = np.vstack([XA, XB]).var(axis=0, ddof=1)
    if metric == "mahalanobis" and "VI" not in params:
        params["VI"] = inverse(np.cov(np.vstack([XA, XB]).T))
    D = np.empty((len(XA), len(XB)))
    with np.errstate(all="ignore"):
        for i, u in enumerate(XA):
            D[i] = FORMULAS[metric](np.broadcast_to(u, XB.shape), XB, w, **params)
        if metric in DISTRIBUTIONS:
            # These formulas cancel for near-equal rows, by more than the 11 spare bits of a longdouble.
            for i, j in np.argwhere(~(D > 1e-4)):
                u, v = XA[i], XB[j]
                if np.isfinite([u, v]).all() and w @ u > 0 and w @ v > 0:
                    D[i, j] = precise(u, v, metric, w, **params) if (u != v).any() else 0
    return D


def pdist(X, metric, **params):
    X = np.asarray(X).astype(np.longdouble)
    if metric == "seuclidean" and "V" not in params:
        params["V"] = X.var(axis=0, ddof=1)
    if metric == "mahalanobis" and "VI" not in params:
        params["VI"] = inverse(np.cov(X.T))
    return cdist(X, X, metric, **params)[np.triu_indices(len(X), 1)]


def precise(u, v, metric, w, **params):
    """One distance between distributions, to 80 digits."""
    with mpmath.workdps(80):
        u, v, w = (np.array([[mpmath.mpf(float(x)) for x in row]]) for row in (u, v, w))
        params = {name: mpmath.mpf(value) for name, value in params.items()}
        return float(FORMULAS[metric](u, v, w, **params)[0])


def levenshtein(X, Y):
    """The matrix of edit distances, by filling in the textbook table for one string of X and all of Y at once."""
    lengths = np.array([len(b) for b in Y], int)
    places = np.arange(lengths.max(initial=0) + 1)
    codes = np.full((len(Y), len(places) - 1), -1)
    for row, b in zip(codes, Y, strict=True):
        row[: len(b)] = [ord(character) for character in b]
    D = np.empty((len(X), len(Y)), int)
    for i, a in enumerate(X):
        row = np.tile(places, (len(Y), 1))
        for character in a:
            row[:, 1:] = np.minimum(row[:, 1:] + 1, row[:, :-1] + (codes != ord(character)))
            row[:, 0] += 1
            row = np.minimum.accumulate(row - places, axis=1) + places  # insertions
        D[i] = row[np.arange(len(Y)), lengths]
    return D


def string_distances(X, Y, metric):
    """Indel, OSA, Damerau-Levenshtein, their normalized forms, Jaro and Jaro-Winkler, one pair at a time."""
    return np.array([[(_jaro if "jaro" in metric else _edits)(a, b, metric) for b in Y] for a in X])


def _edits(a, b, metric):
    name, D = metric.removeprefix("normalized_"), {}
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            ways = [i + j]
            if i and j:
                replacing = (a[i - 1] != b[j - 1]) * (2 if name == "indel" else 1)
                ways = [D[i - 1, j] + 1, D[i, j - 1] + 1, D[i - 1, j - 1] + replacing]
                p, q = a.rfind(b[j - 1], 0, i - 1), b.rfind(a[i - 1], 0, j - 1)
                between = (i - p - 2) + (j - q - 2)
                if min(p, q) >= 0 and (name == "damerau_levenshtein" or (name == "osa" and between == 0)):
                    ways.append(D[p, q] + between + 1)
            D[i, j] = min(ways)
    most = len(a) + len(b) if name == "indel" else max(len(a), len(b))
    return D[len(a), len(b)] / (1 if name == metric else max(most, 1))


def _jaro(a, b, metric):
    reach, partners = max(max(len(a), len(b)) // 2 - 1, 0), {}
    for i in range(len(a)):
        free = [j for j in range(len(b)) if abs(i - j) <= reach and a[i] == b[j] and j not in partners.values()]
        if free:
            partners[i] = free[0]
    if not (m := len(partners)):
        return float(a != b)
    transpositions = sum(a[i] != b[j] for i, j in zip(partners, sorted(partners.values()), strict=True)) // 2
    similarity = (Fraction(m, len(a)) + Fraction(m, len(b)) + Fraction(m - transpositions, m)) / 3
    prefix = max(k for k in range(min(len(a), len(b), 4) + 1) if a[:k] == b[:k])
    bonus = Fraction(prefix, 10) if metric == "jaro_winkler" and similarity > Fraction(7, 10) else 0
    return float((1 - similarity) * (1 - bonus))


def topk(D, k, exclude_self=False):
    """Each row's k nearest columns by (distance, index), padded with the column count and inf."""
    indices = np.full((len(D), k), D.shape[1], np.int64)
    distances = np.full((len(D), k), np.inf)
    for i, row in enumerate(D):
        order = np.argsort(row, kind="stable")
        order = order[~np.isnan(row[order])]
        nearest = (order[order != i] if exclude_self else order)[:k]
        indices[i, : len(nearest)] = nearest
        distances[i, : len(nearest)] = row[nearest]
    return indices, distances


def pairs(mask, self_join=False):
    """The (i, j) of the true entries, in order; with `self_join`, those with i < j."""
    return np.nonzero(np.triu(mask, 1) if self_join else mask)


def greedy(mask, order=None):
    """Each row's representative: the first row kept, in visiting order, that it is near, or else itself."""
    representative = np.arange(len(mask))
    kept = []
    for i in range(len(mask)) if order is None else order:
        near = np.flatnonzero(mask[i, kept])
        if len(near):
            representative[i] = kept[near[0]]
        else:
            kept.append(i)
    return representative


def components(mask, order=None):
    """Each row's representative: the first row, in visiting order, that a chain of near rows leads to."""
    representative = np.full(len(mask), -1)
    for first in range(len(mask)) if order is None else order:
        frontier = [first] if representative[first] < 0 else []
        while len(frontier):
            representative[frontier] = first
            frontier = np.flatnonzero(mask[frontier].any(axis=0) & (representative < 0))
    return representative


def formula(function):
    FORMULAS[function.__name__] = function
    return function


def total(terms):
    return terms.sum(axis=-1)


def log(x):
    return np.frompyfunc(mpmath.log, 1, 1)(x) if x.dtype == object else np.log(x)


def ratio(numerator, denominator):
    """The quotient, with 0/0 = 0."""
    return np.where((numerator == 0) & (denominator == 0), 0, numerator / denominator)


def inverse(matrix):
    """LAPACK's inverse, polished to extended precision by Newton's iteration."""
    matrix = np.atleast_2d(matrix)
    result = np.linalg.inv(matrix.astype(float)).astype(np.longdouble)
    for _ in range(2):
        result = result @ (2 * np.eye(len(matrix)) - matrix @ result)
    return result


@formula
def sqeuclidean(u, v, w):
    return total(w * (u - v) ** 2)


@formula
def euclidean(u, v, w):
    return sqeuclidean(u, v, w) ** 0.5


@formula
def cityblock(u, v, w):
    return total(w * abs(u - v))


@formula
def chebyshev(u, v, w):
    return abs(u - v)[..., w > 0].max(axis=-1, initial=0)


@formula
def minkowski(u, v, w, p=2):
    largest = chebyshev(u, v, w)
    if p == np.inf:
        return largest
    scale = np.where(np.isfinite(largest) & (largest > 0), largest, 1)
    return scale * total(w * (abs(u - v) / scale[..., None]) ** p) ** (1 / np.longdouble(p))


@formula
def seuclidean(u, v, w, V):
    return total((u - v) ** 2 / np.asarray(V)) ** 0.5


@formula
def mahalanobis(u, v, w, VI):
    return total((u - v) @ np.atleast_2d(VI) * (u - v)) ** 0.5


@formula
def nan_euclidean(u, v, w):
    shared = ~np.isnan(u) & ~np.isnan(v)
    return (total(np.where(shared, (u - v) ** 2, 0)) * len(w) / total(shared)) ** 0.5


@formula
def braycurtis(u, v, w):
    return total(w * abs(u - v)) / total(w * abs(u + v))


@formula
def canberra(u, v, w):
    return total(w * ratio(abs(u - v), abs(u) + abs(v)))


@formula
def cosine(u, v, w):
    return np.clip(1 - total(w * u * v) / (total(w * u * u) * total(w * v * v)) ** 0.5, 0, 2)


@formula
def correlation(u, v, w):
    def centred(x):
        x = x - x[..., [w.argmax()] if len(w) else []]  # A constant row becomes exactly zero.
        return x - (total(w * x) / total(w))[..., None]

    return cosine(centred(u), centred(v), w)


@formula
def nan_correlation(u, v, w, min_overlap=2):
    shared = np.isfinite(u) & np.isfinite(v)

    def centred(x):
        x = np.where(shared, x - np.where(shared, x, -np.inf).max(axis=-1, initial=-np.inf, keepdims=True), 0)
        return np.where(shared, x - (total(x) / total(shared))[..., None], 0)

    return np.where(total(shared) >= min_overlap, cosine(centred(u), centred(v), w), np.nan)


@formula
def inner_product(u, v, w):
    return -total(w * u * v)


@formula
def tanimoto(u, v, w):
    union = total(w * (u * u + v * v - u * v))
    return ratio(total(w * (u - v) ** 2), union)


@formula
def minmax(u, v, w):
    union = total(w * np.maximum(u, v))
    return np.where(union == 0, 1, total(w * abs(u - v)) / union)


@formula
def haversine(u, v, w):
    def point(latitude, longitude):
        radius = np.cos(latitude)
        return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)], axis=-1)

    a, b = point(*u.T), point(*v.T)
    return np.arctan2(total(np.cross(a, b) ** 2) ** 0.5, total(a * b))


@formula
def haversine_km(u, v, w):
    return haversine(np.radians(u), np.radians(v), w) * np.longdouble("6371.0088")


@formula
def hamming(u, v, w):
    return total(w * (u != v)) / total(w)


def contingency(u, v, w):
    """The weight of the columns where both rows, only u, only v and neither are nonzero."""
    u, v = u != 0, v != 0
    return total(w * (u & v)), total(w * (u & ~v)), total(w * (~u & v)), total(w * (~u & ~v))


@formula
def dice(u, v, w):
    u, v = abs(u) / np.maximum(abs(u), 1), abs(v) / np.maximum(abs(v), 1)
    return total(w * (u * (1 - v) + v * (1 - u))) / total(w * (u + v))


@formula
def jaccard(u, v, w):
    both, left, right, _ = contingency(u, v, w)
    return ratio(left + right, both + left + right)


@formula
def rogerstanimoto(u, v, w):
    both, left, right, neither = contingency(u, v, w)
    return 2 * (left + right) / (both + neither + 2 * (left + right))


@formula
def russellrao(u, v, w):
    _, left, right, neither = contingency(u, v, w)
    return (left + right + neither) / total(w)


@formula
def sokalsneath(u, v, w):
    both, left, right, _ = contingency(u, v, w)
    return 2 * (left + right) / (both + 2 * (left + right))


@formula
def yule(u, v, w):
    both, left, right, neither = contingency(u, v, w)
    return ratio(2 * left * right, both * neither + left * right)


def masses(x, w):
    return w * x / total(w * x)[..., None]


def relative_entropy(p, q):
    terms = p * (log(np.where(p == 0, p + 1, p)) - log(np.where(p == 0, p + 1, q)))
    return total(terms)


@formula
def kl(u, v, w):
    return relative_entropy(masses(u, w), masses(v, w))


@formula
def jensenshannon(u, v, w):
    p, q = masses(u, w), masses(v, w)
    distance = abs((relative_entropy(p, (p + q) / 2) + relative_entropy(q, (p + q) / 2)) / 2) ** 0.5
    undefined = (u < 0).any(axis=-1) | (v < 0).any(axis=-1) | (total(u) == 0) | (total(v) == 0)
    return np.where(undefined, np.inf, distance)


@formula
def hellinger(u, v, w):
    return (total((masses(u, w) ** 0.5 - masses(v, w) ** 0.5) ** 2) / 2) ** 0.5


@formula
def bhattacharyya(u, v, w):
    return -log(total((masses(u, w) * masses(v, w)) ** 0.5))


@formula
def alpha(u, v, w, alpha=0):
    if abs(alpha) == 1:
        return kl(u, v, w) if alpha == 1 else kl(v, u, w)
    p, q = masses(u, w), masses(v, w)
    alpha = alpha + 0 * w.sum()  # Into the working precision.
    # With p·(1 - (q/p)^t) for each term, nothing cancels as t goes to 0, and swapping covers t near 1.
    p, q, t = (p, q, (1 - alpha) / 2) if alpha >= 0 else (q, p, (1 + alpha) / 2)
    exponent = t * (log(np.where(p == 0, p + 1, q)) - log(np.where(p == 0, p + 1, p)))
    expm1 = np.frompyfunc(mpmath.expm1, 1, 1) if p.dtype == object else np.expm1
    return -total(p * expm1(exponent)) / (t * (1 - t))
