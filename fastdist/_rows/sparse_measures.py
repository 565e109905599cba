"""Chooses the kernel for sparse rows, and the form in which it reads them."""

from typing import TYPE_CHECKING, cast

import numpy as np

from .._base.geometry import Angle, Mismatches, Norm
from .._base.metrics import Metric
from .._base.types import Floats, Mask, Params
from .._native.engine.core import Measure
from .._native.sparse.measure import SparseMeasure
from .._native.sparse.rows import Side, Term
from .._native.vectors.parameters import checked_overlap
from .compressed import Compressed, starts_of

if TYPE_CHECKING:
    from .._native.sparse.ratings import Rated

# The metrics that look at values: what a shared column adds, and the formula on the total.
RECIPES = {
    "euclidean": (Term.PRODUCT, "hamming"),
    "sqeuclidean": (Term.PRODUCT, "hamming"),
    "cityblock": (Term.OVERLAP, "hamming"),
    "hamming": (Term.AGREEMENT, "hamming"),
    "cosine": (Term.PRODUCT, "cosine"),
    "inner_product": (Term.PRODUCT, "dot"),
    "minmax": (Term.OVERLAP, "tanimoto"),
    "braycurtis": (Term.OVERLAP, "dice"),
    "dice": (Term.MEMBERSHIP, "dice"),
}


def sparse_measure(
    x: Compressed, y: Compressed, columns: int, as_sets: bool, metric: Metric, params: Params, similarity: bool
) -> Measure:
    """With `as_sets`, the metric reads every value as 1."""
    if metric.takes_missing:
        from .._native.sparse.ratings import RatingsMeasure

        least = checked_overlap(params.get("min_overlap"))
        return RatingsMeasure(x.derived(_rated), y.derived(_rated), least, similarity)
    if metric.geometry == Angle(centred=True):
        return SparseMeasure(x.derived(_standardised, columns), y.derived(_standardised, columns), "dot", similarity)
    term, formula = (Term.COUNT, metric.name) if metric.reads == "truths" else RECIPES[metric.name]
    if as_sets:
        term = Term.COUNT
    if (term, formula) == (Term.OVERLAP, "dice"):
        return SparseMeasure(x.derived(_amounts), y.derived(_amounts), formula, similarity)
    rooted, share = metric.geometry == Norm(2), isinstance(metric.geometry, Mismatches)
    return SparseMeasure(x.side(term), y.side(term), formula, similarity, columns, rooted, share)


def _amounts(rows: Compressed) -> Side:
    return Side(rows.starts, rows.columns, rows.values, Term.OVERLAP, amounts=True)


def _rated(rows: Compressed) -> "Rated":
    from .._native.sparse.ratings import Rated

    rows = rows.thinned(np.isfinite(cast(Floats, rows.values)))
    return Rated(rows.starts, rows.columns, cast(Floats, rows.values))


def _standardised(rows: Compressed, width: int) -> Side:
    """Rows whose deviations from their means have the norm 1, so that a correlation is a product less that of two
    means. That cancels little for a row that is mostly zero. Any other is filled in, and has its mean taken off."""
    full = rows.lengths > width // 2
    rows = _filled(rows, full, width) if full.any() else rows
    lengths, values = rows.lengths, cast(Floats, rows.values)
    held, full = lengths > 0, np.repeat(full, lengths)

    def by_row(function: np.ufunc, values: Floats) -> Floats:
        totals = np.zeros(len(rows))
        totals[held] = function.reduceat(values, rows.starts[:-1][held])
        return totals

    with np.errstate(all="ignore"):
        values = np.ldexp(values, np.repeat(-np.frexp(by_row(np.maximum, abs(values)))[1], lengths))
        if full.any():
            values -= np.repeat(by_row(np.maximum, values), lengths) * full  # a constant row becomes exactly zero
            values -= np.repeat(by_row(np.add, values) / width, lengths) * full
        means = by_row(np.add, values) / np.sqrt(float(width))
        norms = np.sqrt(by_row(np.add, values * values) - means * means)
        values /= np.repeat(norms, lengths)
        means = np.append(means / norms, np.zeros(8))  # read a vector at a time
    return Side(rows.starts, rows.columns, values, Term.PRODUCT, means=means)


def _filled(rows: Compressed, full: Mask, width: int) -> Compressed:
    """These rows hold every column, if need be with a zero."""
    lengths = np.where(full, width, rows.lengths)
    starts = starts_of(lengths)
    columns, values = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths), np.zeros(starts[-1])
    places = np.arange(len(rows.columns)) - np.repeat(rows.starts[:-1], rows.lengths)
    places = np.repeat(starts[:-1], rows.lengths) + np.where(np.repeat(full, rows.lengths), rows.columns, places)
    columns[places], values[places] = rows.columns, rows.values
    return Compressed(starts, columns, values)
