import numpy as np
import pytest
from scipy.spatial import distance as scipy_distance

from fastdist._native.vectors.hausdorff import NearestScan
from fastdist._scipy.hausdorff import directed_hausdorff
from tests import oracle

SHAPES = [(1, 1, 1), (3, 7, 2), (40, 33, 3), (17, 64, 50), (300, 129, 5), (2000, 1500, 2)]


@pytest.mark.parametrize(("n", "m", "columns"), SHAPES)
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-200), (0, 1e200), (0, 1e-310)])
def test_agrees_with_the_oracle(rng, n, m, columns, offset, scale):
    u, v = (rng.normal(size=(rows, columns)) * scale + offset for rows in (n, m))
    power = np.frexp(scale)[1]  # scaling by it is exact, and spares the oracle the need for a wide longdouble
    D = oracle.cdist(np.ldexp(u, -power), np.ldexp(v, -power), "euclidean")
    i = D.min(axis=1).argmax()
    assert directed_hausdorff(u, v) == (pytest.approx(np.ldexp(D[i].min(), power), rel=1e-12, abs=0), i, D[i].argmin())


@pytest.mark.parametrize(("n", "m", "columns"), SHAPES)
@pytest.mark.parametrize("span", [1, 3, 30])
def test_ties_go_where_they_go_in_scipy(rng, n, m, columns, span):
    u, v = rng.integers(0, span, (n, columns)), rng.integers(0, span, (m, columns))
    for call in [
        lambda function: function(u, v),
        lambda function: function(u, v, 5),
        lambda function: function(u, v, seed=5),
        lambda function: function(u, v, rng=5),
        lambda function: function(u, v, np.random.default_rng(5)),
    ]:
        assert call(directed_hausdorff) == call(scipy_distance.directed_hausdorff)


def test_a_generator_advances_as_in_scipy(rng):
    u, v = rng.random((2, 20, 3))
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    assert directed_hausdorff(u, v, ours)[1:] == scipy_distance.directed_hausdorff(u, v, theirs)[1:]
    assert ours.random() == theirs.random()


def test_result_types_and_edges():
    assert [type(x) for x in directed_hausdorff([[0], [1]], [[3]])] == [float, int, int]
    assert directed_hausdorff(np.empty((1, 0)), np.empty((1, 0))) == (0, 0, 0)
    assert directed_hausdorff([[3, 4]], [[np.inf, 0], [0, 0]]) == (5, 0, 1)
    assert directed_hausdorff([[0], [np.inf]], [[1]]) == (np.inf, 1, 0)
    assert directed_hausdorff([[1, 1e-200]], [[1, 0]]) == (1e-200, 0, 0)


@pytest.mark.parametrize(
    ("u", "v", "message"),
    [
        (np.empty((0, 2)), [[1, 1]], "no rows"),
        ([[1, 1]], np.empty((0, 2)), "no rows"),
        ([[3, 4]], [[1, 1], [np.nan, 0]], "row 1 of v"),
        ([[np.nan, 4]], [[1, 1]], "row 0 of u"),
        ([1, 2], [1, 2], "2-D"),
        ([[1, 2]], [[1]], "same number of columns"),
    ],
)
def test_refuses(u, v, message):
    with pytest.raises(ValueError, match=message):
        directed_hausdorff(u, v)


def test_takes_one_seed():
    with pytest.raises(TypeError, match="not both"):
        directed_hausdorff([[0]], [[1]], rng=1, seed=1)


def test_a_generator_may_shuffle_narrow_integers(rng):
    class AsOnWindows(np.random.RandomState):
        def permutation(self, n):
            return super().permutation(n).astype(np.int32)

    u, v = rng.integers(0, 3, (200, 3)), rng.integers(0, 2, (100, 3))
    assert directed_hausdorff(u, v, AsOnWindows(5)) == scipy_distance.directed_hausdorff(u, v, 5)


def test_frames_must_agree_on_the_order_of_columns():
    points = pytest.importorskip("pandas").DataFrame({"x": [0.0], "y": [10.0]})
    with pytest.raises(ValueError, match="another order"):
        directed_hausdorff(points, points[["y", "x"]])


@pytest.mark.parametrize("at", [1, 2])
def test_rows_that_change_during_the_call_end_it(monkeypatch, at):
    u, calls = np.ones((9, 2)), []

    class Disturbed:
        def __init__(self, u, v):
            self.scan = NearestScan(u, v)

        def __getattr__(self, name):
            if len(calls) == at:
                u[:] = np.nan
            calls.append(name)
            return getattr(self.scan, name)

    monkeypatch.setattr("fastdist._scipy.hausdorff.NearestScan", Disturbed)
    with pytest.raises(RuntimeError, match="changed"):
        directed_hausdorff(u, np.zeros((3, 2)))
