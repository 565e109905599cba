"""Pearson's correlation over the columns that both rows have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from tests import oracle


def with_gaps(rng, X, share):
    return np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("least", [1, 3, 6])
@pytest.mark.parametrize("unit", [1, 0.5, 0.1])
def test_ratings_give_what_pandas_gives(least, unit, rng):
    frame = pytest.importorskip("pandas").DataFrame(with_gaps(rng, rng.integers(1, 6, (40, 90)) * unit, 0.7))
    frame.iloc[:, 0], frame.iloc[:, 1], frame.iloc[3, 2] = np.nan, 3 * unit, np.inf
    S = fd.similarity(frame.T, metric="nan_correlation", min_overlap=least)
    assert_allclose(S, frame.corr(min_periods=least), rtol=0, atol=1e-13)
    assert_array_equal(S, S.T)
    assert_array_equal(S.diagonal()[2:][~np.isnan(S.diagonal()[2:])], 1)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("offset", [1e2, 1e5, 1e9, 1e15])
def test_the_shared_columns_may_lie_far_from_the_others(offset, whole, rng):
    X = with_gaps(rng, rng.normal(0, 9, (30, 50)), 0.3)
    X[::2, :25] += offset
    X[1::4, :25] = X[3::4, 25:] = np.nan
    X = X.round() if whole else X
    assert_allclose(fd.cdist(X, X, "nan_correlation"), oracle.cdist(X, X, "nan_correlation"), rtol=0, atol=1e-12)


def test_two_shared_columns_tie_exactly(rng):
    S = fd.similarity(rng.normal(size=(30, 2)), metric="nan_correlation")
    assert_array_equal(abs(S), 1)


@pytest.mark.parametrize("least", [-1, 2.5, "3"])
def test_the_least_overlap_is_a_count(least):
    with pytest.raises(ValueError, match="min_overlap must be a whole number"):
        fd.pdist([[1, 2], [3, 4]], "nan_correlation", min_overlap=least)
