import math
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastdist as fd


def counted_entropy(values):
    return -sum(n / len(values) * math.log2(n / len(values)) for n in Counter(values).values())


def test_entropy_textbook():
    assert fd.entropy([0.9, 0.1]) == pytest.approx(0.325082973)
    assert fd.entropy([9, 1], base=2) == pytest.approx(0.468995594)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_entropy_agrees_with_scipy(rng, axis):
    counts = rng.integers(0, 250, (9, 10, 11), dtype=np.uint8) * (rng.random((9, 10, 11)) < 0.8)
    assert_allclose(fd.entropy(counts, 3, axis), stats.entropy(counts * 1.0, base=3, axis=axis), rtol=1e-13)


def test_entropy_edges():
    assert_array_equal(fd.entropy([[1e308, 1e308], [5e-324, 5e-324]], base=2), [1, 1])
    assert np.isnan(fd.entropy([[0, 0], [1, np.nan], [1, np.inf]])).all()
    assert str(fd.entropy([0, 3])) == "0.0"
    assert fd.entropy(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([[1, 2], [3, -1]],), r"p\[1, 1\]"), (([1, 2], 1), "base"), (([],), "no values"), ((3,), "array")],
)
def test_entropy_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        fd.entropy(*arguments)


def test_gain_textbook():
    feature, labels = list("sssssoooorrrrr"), list("yynnnyyyyyyynn")
    assert fd.information_gain(feature, labels) == pytest.approx(0.246749820)
    assert fd.gain_ratio(feature, labels) == pytest.approx(0.156427562)
    assert fd.gain_ratio(["same"] * 14, labels) == 0


hashables = st.sampled_from([1, "1", None, 2.5, frozenset("a"), b"1"])


@given(st.lists(st.tuples(hashables, st.one_of(hashables, st.just((1, 2)))), min_size=1, max_size=30))
def test_gain_of_any_hashable_values(rows):
    feature, labels = zip(*rows, strict=True)
    expected = counted_entropy(feature) + counted_entropy(labels) - counted_entropy(rows)
    assert fd.information_gain(feature, labels) == pytest.approx(expected, abs=1e-14)
    assert fd.gain_ratio(feature, labels) * counted_entropy(feature) == pytest.approx(expected, abs=1e-14)


def test_gain_of_a_table_is_that_of_each_column(rng):
    table, labels = rng.integers(0, [2, 5, 1, 1000], (200, 4)), rng.integers(0, 3, 200)
    for measure in (fd.information_gain, fd.gain_ratio):
        expected = [measure(column, labels) for column in table.T]
        for form in (table, table.tolist(), table.astype(str)):
            assert_allclose(measure(form, labels), expected, rtol=1e-13)


def test_nan_is_one_category():
    feature = [float("nan"), float("nan"), 1.0, 1.0]
    assert fd.information_gain(feature, "abab") == fd.information_gain(np.array(feature), "abab") == 0


@pytest.mark.parametrize(
    "column",
    [
        [None, float("nan"), pd.NA, 7, 8, 8],
        np.ma.array([1, 2, 3, 7, 8, 8], mask=[1, 1, 1, 0, 0, 0]),
        pd.Series([None, None, None, "a", "b", "b"], dtype="string"),
        pd.Series([None, None, None, 2**60, 2**60 + 1, 2**60 + 1], dtype="Int64"),
        pl.Series([None, None, None, 2**60, 2**60 + 1, 2**60 + 1]),
        pd.Series([None, None, None, (1, 2), (1, 3), (1, 3)]),
        pa.array([None, None, None, True, False, False]),
    ],
)
def test_missing_values_are_one_category(column):
    expected = pytest.approx(counted_entropy("aaabcc"))
    assert fd.information_gain(column, range(6)) == expected
    assert fd.information_gain(range(6), column) == expected


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_each_column_of_a_frame_keeps_its_type(form):
    numbers = {"id": [2**60 + k for k in range(4)], "share": [0.5, 0.5, None, None]}
    assert fd.information_gain(form(numbers), "abcd").tolist() == [2, 1]
    assert fd.information_gain(form(numbers | {"word": ["a", "a", None, None]}), "abcd").tolist() == [2, 1, 1]


def test_entropy_of_a_missing_count_is_nan():
    frame = pd.DataFrame({"x": [1, 1], "y": pd.array([1, None], "Int64")})
    for counts in frame, pl.from_pandas(frame), np.ma.masked_equal([[1, 1], [1, -9]], -9), [[1, 1], [1, None]]:
        assert_array_equal(fd.entropy(counts, base=2), [1, np.nan])


def test_tensors():
    torch = pytest.importorskip("torch")
    values = torch.tensor([1, 1, 2, 2], dtype=torch.bfloat16, requires_grad=True)
    assert fd.entropy(values) == fd.entropy([1, 1, 2, 2])
    for form in values, list(torch.tensor([1, 1, 2, 2])):
        assert fd.information_gain(form, "abcd") == fd.information_gain(list("abcd"), form) == 1


def test_gaussians_of_frames_need_one_order_of_columns(rng):
    A = pd.DataFrame(rng.normal(size=(9, 2)), columns=["x", "y"])
    B = A[["y", "x"]]
    assert fd.bhattacharyya_gaussian(A.mean(), A.cov(), A.mean(), A.cov()) == 0
    with pytest.raises(ValueError, match="another order"):
        fd.bhattacharyya_gaussian(A.mean(), A.cov(), B.mean(), B.cov())
    with pytest.raises(ValueError, match="another order"):
        fd.Mahalanobis.from_covariance(A.cov(), B.mean())


def test_gain_of_distinct_values_needs_no_square_table():
    rows = np.arange(2**17)
    assert fd.information_gain(rows, rows) == 17


@pytest.mark.parametrize(
    ("feature", "labels", "message"),
    [([1, 2], [1], "one label for each"), ([], [], "no rows"), ([[[1]]], [1], "sequence of values")],
)
def test_gain_refuses(feature, labels, message):
    with pytest.raises(ValueError, match=message):
        fd.information_gain(feature, labels)


def test_gaussians_textbook():
    assert fd.bhattacharyya_gaussian(0, 0.1, 5, 5) == pytest.approx(1.866823671)


def test_gaussians_agree_with_the_integral():
    gaussians = ([0, 1], [[1, 0.6], [0.6, 2]]), ([1, -1], [[0.5, -0.2], [-0.2, 1]])
    grid = np.mgrid[-12:12:0.1, -12:12:0.1].T
    p, q = (stats.multivariate_normal(*gaussian).pdf(grid) for gaussian in gaussians)
    expected = -np.log(np.sqrt(p * q).sum() * 0.01)
    assert fd.bhattacharyya_gaussian(*gaussians[0], *gaussians[1]) == pytest.approx(expected, rel=1e-12)
    assert fd.bhattacharyya_gaussian(*gaussians[0], *gaussians[0]) == 0


def test_gaussians_whose_determinants_underflow():
    mean, variances = np.zeros(200), np.full(200, 1e-10)
    assert fd.bhattacharyya_gaussian(mean, variances, mean, 4 * variances) == pytest.approx(100 * np.log(1.25))


@pytest.mark.parametrize(
    ("mean", "covariance", "message"),
    [
        ([0, 0], [[1, 1], [1, 1]], "cov2 is singular"),
        ([0, 0], [[1, 2], [2, 1]], "not positive definite"),
        ([0, 0], [[1, 0.5], [0, 1]], "symmetric"),
        ([0, 0], [1, -1], "negative variance in column 1"),
        ([0, 0], 1, "same shape"),
        (0, [1, 1], "mean2"),
    ],
)
def test_gaussians_refuse(mean, covariance, message):
    with pytest.raises(ValueError, match=message):
        fd.bhattacharyya_gaussian([0, 0], np.eye(2), mean, covariance)
