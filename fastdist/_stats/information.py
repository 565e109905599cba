"""Entropy, what a feature tells about labels, and the overlap of two Gaussians."""

import math
from collections.abc import Hashable, Iterable
from itertools import combinations
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.types import Array, Indices
from .._rows.float_mode import standard_floats
from .._rows.foreign import Names, as_array, as_items, as_table, check_names, first_present, row_names
from .._rows.vectors import as_floats
from .covariance import as_covariance, as_mean, whitening


@standard_floats
def entropy(p: Any, base: float | None = None, axis: int = -1) -> Any:
    """The Shannon entropy of the counts or probabilities p along `axis`, in nats unless `base` is given.

    Values are scaled to sum 1, and 0 log 0 is 0. All zeros give NaN; a negative value is an error.

    >>> import fastdist as fd
    >>> fd.entropy([[1, 1, 1, 1], [5, 5, 0, 0], [0, 9, 0, 0]], base=2)
    array([2., 1., 0.])
    """
    if base is not None and not (0 < base < math.inf and base != 1):
        raise bad_value(Argument("base"), f" must be positive and not 1, but it is {base!r}")
    p = as_array(p, "p")
    p = p if p.dtype == np.float64 else as_floats(p, "p")
    if p.ndim == 0:
        raise ValueError("p must be an array of counts or probabilities")
    if np.fmin.reduce(p, axis=None, initial=0) < 0:
        place = ", ".join(map(str, np.argwhere(p < 0)[0]))
        raise ValueError(f"counts and probabilities cannot be negative, but p[{place}] is")
    if p.shape[axis] == 0:
        raise ValueError("p has no values along the axis")
    p = np.require(np.moveaxis(p, axis, -1), requirements=["C", "A"])  # NumPy sums in the order of the layout
    with np.errstate(all="ignore"):
        totals = p.sum(-1, keepdims=True)
        if np.isinf(totals).any():
            p = p / p.max(-1, keepdims=True)
            totals = p.sum(-1, keepdims=True)
        shares = p / totals
        terms = np.maximum(shares, np.finfo(float).tiny)
        np.log(terms, out=terms)
        terms *= shares
    return np.abs(terms.sum(-1)) / (1 if base is None else math.log(base))


def information_gain(feature: Any, labels: Iterable[Hashable]) -> Any:
    """How many bits of the entropy of `labels` are gone once the feature is known.

    `feature` holds one hashable value for each label, or is a table with a row for each label, which gives
    one gain for each column. Every distinct value is a category, and all missing values are one.

    >>> import fastdist as fd
    >>> table = [["sun", "calm"], ["sun", "wind"], ["rain", "calm"], ["rain", "wind"]]
    >>> fd.information_gain(table, ["walk", "walk", "read", "read"])
    array([1., 0.])
    """
    return _gains_and_entropies(feature, labels)[0]


def gain_ratio(feature: Any, labels: Iterable[Hashable]) -> Any:
    """`information_gain` of `feature` and `labels`, over the feature's own entropy.

    That discounts features with many values. A constant feature gives 0.

    >>> import fastdist as fd
    >>> table = [["sun", "Mon"], ["sun", "Tue"], ["rain", "Wed"], ["rain", "Thu"]]
    >>> fd.gain_ratio(table, ["walk", "walk", "read", "read"])
    array([1. , 0.5])
    """
    gains, entropies = _gains_and_entropies(feature, labels)
    return np.minimum(gains / np.where(entropies > 0, entropies, 1), 1)


@standard_floats
def bhattacharyya_gaussian(mean1: Any, cov1: Any, mean2: Any, cov2: Any) -> float:
    """The Bhattacharyya distance between the normal distributions (`mean1`, `cov1`) and (`mean2`, `cov2`).

    A covariance is a matrix, a vector of variances or, in one dimension, the variance.

    >>> import fastdist as fd
    >>> round(fd.bhattacharyya_gaussian(0, 0.1, 5, 5), 6)
    1.866824
    """
    first, second = as_covariance(cov1, "cov1"), as_covariance(cov2, "cov2")
    if first.shape != second.shape:
        raise ValueError(f"cov1 and cov2 must have the same shape, not {first.shape} and {second.shape}")
    for first_names, second_names in combinations(map(row_names, (mean1, cov1, mean2, cov2)), 2):
        check_names(first_names, second_names)
    difference = as_mean(mean1, len(first), "mean1") - as_mean(mean2, len(first), "mean2")
    # A whitening matrix is triangular: its diagonal's product is the covariance's determinant to the -1/2.
    diagonals = np.diag(whitening(first, "cov1")), np.diag(whitening(second, "cov2"))
    pooled = whitening(first / 2 + second / 2, "the mean of cov1 and cov2")
    shapes = float(np.log(diagonals / np.diag(pooled)).sum()) / 2
    return float(np.square(pooled @ difference).sum()) / 8 + max(shapes, 0.0)


@standard_floats
def _gains_and_entropies(feature: Any, labels: Any) -> tuple[Any, Any]:
    """The information gain and the entropy of a feature, or of each column of a table, in bits."""
    table, names = _as_values(feature, "feature")
    if table.ndim not in (1, 2):
        raise ValueError(f"feature must be a sequence of values or a table, but its shape is {table.shape}")
    labels = _as_values(labels, "labels")[0] if hasattr(labels, "__array__") else np.fromiter(labels, object)
    if labels.shape != (len(table),):
        raise ValueError(f"expected one label for each of {len(table)} rows, not shape {labels.shape}")
    if not len(table):
        raise ValueError("there are no rows")

    columns = (
        table.reshape(len(table), -1).T if names is None else (_as_values(feature[key], "feature")[0] for key in names)
    )
    classes = _categories(labels)
    class_sizes = np.bincount(classes)
    results = []
    for column in columns:
        values = _categories(column)
        value_sizes = np.bincount(values)
        # Counting only the combinations that occur keeps memory linear when every value is distinct.
        cells, counts = np.unique(values * len(class_sizes) + classes, return_counts=True)
        expected = value_sizes[cells // len(class_sizes)] * class_sizes[cells % len(class_sizes)]
        gain = (counts * np.log2(counts * len(table) / expected)).sum() / len(table)
        results.append((max(gain, 0.0), entropy(value_sizes, base=2)))
    gains, entropies = np.reshape(results, (-1, 2)).T
    return (gains, entropies) if table.ndim == 2 else (gains[0], entropies[0])


def _as_values(values: Any, name: str) -> tuple[Array, Names]:
    """A column or a table, in a type that keeps distinct values apart."""
    if not hasattr(values, "__array__"):  # NumPy would turn the list [1, "1"] into two equal strings
        return np.asarray(values, object), None
    if getattr(values, "ndim", 0) != 1 or values.dtype != object:  # a tuple among objects is one value
        array, names = as_table(values, name)
        # A null makes floats of integers, and large ones would then merge.
        if array.dtype.kind != "f" or array.ndim != 1 or not (np.abs(array, dtype=float) >= 2**53).any():
            return array, names
    return np.fromiter(as_items(values), object), None


def _categories(values: Array) -> Indices:
    """Number the distinct values from 0."""
    if not values.dtype.hasobject:
        return np.unique(values, return_inverse=True)[1].astype(np.int64, copy=False)
    seen: dict[Any, int] = {}
    numbers = np.fromiter((seen.setdefault(value, len(seen)) for value in values), np.int64, len(values))
    # NaNs and tensors hash by identity, and a missing value has many spellings.
    merged: dict[Hashable, int] = {}
    plain = (first_present([value.item() if hasattr(value, "item") else value]) for value in seen)
    return np.fromiter((merged.setdefault(value, len(merged)) for value in plain), np.int64, len(seen))[numbers]
