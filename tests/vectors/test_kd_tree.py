"""Searches through bounding boxes give what sorting or filtering the matrix gives, bit for bit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._native.sinks.pairs import Pairs
from fastdist._native.sinks.topk import TopK
from fastdist._plan import duplicates
from fastdist._plan.arguments import compare
from tests import oracle
from tests.checks import assert_pairs, assert_topk
from tests.forcing import force

NORMS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev"]


@pytest.fixture(autouse=True)
def _forced(monkeypatch):
    force("kd_tree")


def method_for(X, Y=None, metric="euclidean", radius=None, **params):
    sink = TopK(len(X), 10, len(X)) if radius is None else Pairs(len(X), 1)
    sink.triangle = Y is None
    if radius is not None:
        sink.within(radius)
    return compare(X, Y, metric, params, None).plan(sink).method


def assert_all_searches_match(X, metric, k=7, share=0.02, **params):
    assert method_for(X, metric=metric, **params) == "kd_tree"
    D = fd.cdist(X, X, metric, **params)
    finite = D[np.isfinite(D)]
    radius = np.quantile(finite, share, method="lower") if len(finite) else 0.0  # some pairs lie on it
    near, third = radius >= D, len(X) // 3
    options = {"metric": metric, "workers": 3, **params}
    assert_topk(fd.topk(X, k=k, **options), D, k, exclude_self=True)
    assert_topk(fd.topk(X[:third], X, k=k, max_distance=radius, **options), np.where(near, D, np.nan)[:third], k)
    assert_topk(fd.topk(X[:third], X[third:], k=k, **options), D[:third, third:], k)
    assert_pairs(fd.pairs(X, max_distance=radius, **options), D, near, self_join=True)
    assert_pairs(fd.pairs(X[:third], X, max_distance=radius, **options), D[:third], near[:third])
    order = np.arange(len(X))[::-1]  # a priority makes the rows a selection
    for method in "greedy", "components":
        found = fd.dedup(X, max_distance=radius, method=method, priority=np.arange(len(X)), **options)
        assert_array_equal(found.representative, getattr(oracle, method)(near, order))


def sprinkled(rng, X, values):
    return np.where(rng.random(X.shape) < 0.03, rng.choice(values, X.shape), X)


SHAPES = {
    "uniform": lambda rng, X: X,
    "grid": lambda rng, X: np.floor(5 * X),
    "masses": lambda rng, X: np.where(rng.random((len(X), 1)) < 0.9, X[0], X),
    "clusters": lambda rng, X: X[rng.integers(0, 5, len(X))] + X * 10.0 ** rng.integers(-17, -2, (len(X), 1)),
    "offset": lambda rng, X: X + 1e14,
    "tiny": lambda rng, X: X * 1e-161,  # squares are subnormal
    "subnormal": lambda rng, X: np.floor(50 * X) * 5e-324,
    "huge": lambda rng, X: (X - 0.5) * 1e155,
    "overflowing": lambda rng, X: (2 * X - 1) * 1.7e308,
    "all scales": lambda rng, X: (X - 0.5) * 10.0 ** rng.integers(-300, 300, (len(X), 1)),
    "not finite": lambda rng, X: sprinkled(rng, X, [np.nan, np.inf, -np.inf]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", NORMS)
def test_awkward_points(metric, shape, rng):
    columns = 2 + len(metric + shape) % 2
    assert_all_searches_match(SHAPES[shape](rng, rng.random((600 if shape == "masses" else 300, columns))), metric)


@pytest.mark.parametrize("shape", ["grid", "offset", "huge", "tiny", "not finite"])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *[(metric, {"w": [1e-6, 0.3, 70]}) for metric in ("euclidean", "sqeuclidean", "cityblock", "chebyshev")],
        *[("minkowski", {"p": p, "w": [2, 0.3, 7]}) for p in (1, 1.5, 3, np.inf)],
        ("seuclidean", {"V": [0.1, 3, 70]}),
    ],
)
def test_weights_and_powers(metric, params, shape, rng):
    assert_all_searches_match(SHAPES[shape](rng, rng.random((150, 3))), metric, **params)


@pytest.mark.parametrize("params", [{"w": [0, 1]}, {"w": [1e300, 1]}, {"w": [np.nan, 1]}, {"p": 0.5}])
def test_parameters_without_a_bound_are_left_to_the_scan(params, rng):
    assert method_for(rng.random((50, 2)), metric="minkowski", **params) == "scan"


@pytest.mark.parametrize("share", [0.02, 0.9])
@pytest.mark.parametrize("spread", [1e-15, 1e-8, 0.5])
def test_on_the_sphere(spread, share, rng):
    # The poles, both sides of the date line, and antipodes.
    centres = np.array([[np.pi / 2, 0], [-np.pi / 2, 1], [0, np.pi], [0, -np.pi], [0, 0], [0.3, 20]])
    X = centres[rng.integers(0, 6, 300)] + spread * rng.standard_normal((300, 2))
    X[:, 0] = X[:, 0].clip(-np.pi / 2, np.pi / 2)
    X[5, 0], X[9, 1] = np.nan, np.inf
    assert_all_searches_match(X, "haversine", k=round(300 * share), share=min(share, 0.7))


@given(
    X=arrays(float, st.tuples(st.integers(3, 70), st.integers(1, 3)), elements=st.floats()),
    metric=st.sampled_from(NORMS),
    k=st.integers(1, 80),
)
def test_any_floats(X, metric, k):
    assert_all_searches_match(X, metric, k, 0.3)


@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(32, 1, 1), (33, 4, 40), (257, 9, 300), (513, 32, 33), (1025, 2, 2)]
)
def test_sizes_at_the_edges_of_leaves_and_nodes(rows, columns, k, rng):
    assert_all_searches_match(rng.standard_normal((rows, columns)), "euclidean", k, 0.005)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.uint64, np.float16, np.float32, ">f8"])
def test_types_and_layouts(dtype, rng):
    X = rng.integers(0, 2 if dtype is bool else 20, (200, 6)).astype(dtype)
    if dtype in (np.int64, np.uint64):
        X = X * dtype(700) + dtype(2**62)  # rounded when read
    unaligned = np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    for each in X[::-1, ::2], np.asfortranarray(X), unaligned:
        assert_all_searches_match(each, "cityblock")


def test_many_rows_equal_the_scan(rng, monkeypatch):
    X, Y = (sprinkled(rng, np.round(rng.standard_normal((rows, 2)), 2), [0, np.nan]) for rows in (4500, 6000))
    Y[::3] = 0.5
    monkeypatch.setattr(duplicates, "SPARE_PAIRS", _dedup.FIRST_BATCH**2 // 2)

    def answers():
        found = fd.pairs(X, Y, max_distance=0.01)
        yield from (*fd.topk(X, Y, k=3), *fd.topk(Y, k=2), found.i, found.j, found.distance)
        for method in "greedy", "components":
            yield fd.dedup(Y, max_distance=0.02, method=method).representative
            yield fd.dedup(X, against=Y, max_distance=0.02, method=method).representative

    through_boxes = list(answers())
    force("scan")
    for got, expected in zip(through_boxes, answers(), strict=True):
        assert_array_equal(got, expected)


def test_an_index_keeps_its_trees(rng):
    Y, X = np.floor(20 * rng.random((1500, 3))), np.floor(20 * rng.random((40, 3)))
    D, index = fd.cdist(X, Y), fd.Index(Y[:1200])
    index.add(Y[1200:])
    Y[:] = 0
    with ThreadPoolExecutor(4) as pool:
        for row, found in enumerate(pool.map(lambda query: index.topk([query], k=9), X)):
            assert_topk(found, D[[row]], 9)
    trees = [dict(prepared) for _, prepared in index._segments]
    assert_pairs(index.pairs(X, max_distance=3), D, D <= 3)
    assert all(trees)
    assert trees == [prepared for _, prepared in index._segments]


def test_boxes_are_chosen_only_where_they_help(rng, monkeypatch):
    force(None)
    flat, wide = rng.random((20_000, 2)), rng.standard_normal((20_000, 30))
    assert method_for(flat) == method_for(flat, radius=0.01) == method_for(flat @ wide[:2]) == "kd_tree"
    assert "kd_tree" not in (method_for(wide), method_for(flat, radius=0.7), method_for(flat[:5], flat))


def test_cities(data):
    cities = np.radians(np.load(data / "tabular.npz")["city_latlon"])
    indices, distances = fd.topk(cities, k=5, metric="haversine")
    D = fd.cdist(cities[::500], cities, "haversine")
    D[np.arange(len(D)), np.arange(0, len(cities), 500)] = np.nan
    assert_topk((indices[::500], distances[::500]), D, 5)
