"""Searches of a k-d tree give what sorting or filtering the matrix gives, bit for bit."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist._plan import duplicates
from fastdist._plan.methods import kd_tree
from tests import oracle
from tests.checks import assert_pairs, assert_topk
from tests.forcing import chosen, forced

NORMS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev"]


def method_for(search, *rows, **options):
    with chosen() as picked:
        search(*rows, **options)
    (method,) = picked
    return method


@forced("kd_tree")
def assert_all_searches_match(X, metric, k=7, share=0.02, **params):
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
    for method in () if metric == "haversine" and radius >= 1 else ("greedy", "components"):  # which dedup refuses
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
    with pytest.raises(AssertionError, match="kd_tree declined"), forced("kd_tree"):
        fd.topk(rng.random((50, 2)), k=3, metric="minkowski", **params)


@pytest.mark.parametrize("share", [0.02, 0.9])
@pytest.mark.parametrize("spread", [1e-15, 1e-8, 0.5])
@pytest.mark.parametrize("metric", ["haversine", "haversine_km"])
def test_on_the_sphere(metric, spread, share, rng):
    # The poles, both sides of the date line, and antipodes.
    centres = np.array([[np.pi / 2, 0], [-np.pi / 2, 1], [0, np.pi], [0, -np.pi], [0, 0], [0.3, 20]])
    X = centres[rng.integers(0, 6, 300)] + spread * rng.standard_normal((300, 2))
    X[:, 0] = X[:, 0].clip(-np.pi / 2, np.pi / 2)
    X[5, 0], X[9, 1] = np.nan, np.inf
    X = np.degrees(X) if metric == "haversine_km" else X
    assert_all_searches_match(X, metric, k=round(300 * share), share=min(share, 0.7))


def test_places_that_round_to_one_point_are_told_apart(rng):
    longitudes = 125 + np.spacing(125.0) * np.arange(40)
    points = kd_tree.kd_tree.on_sphere(np.c_[np.zeros(40), longitudes], True, 1)
    twin = np.flatnonzero((points[1:] == points[:-1]).all(axis=1))[0]
    X = np.c_[np.zeros(256), longitudes[twin + (np.arange(256) > 200)]]
    assert fd.cdist(X[:1], X[-1:], "haversine_km") > 0
    assert_all_searches_match(X, "haversine_km")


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
    monkeypatch.setattr(duplicates, "SPARE_PAIRS", duplicates.FIRST_BATCH**2 // 2)

    def answers():
        found = fd.pairs(X, Y, max_distance=0.01)
        yield from (*fd.topk(X, Y, k=3), *fd.topk(Y, k=2), found.i, found.j, found.distance)
        for method in "greedy", "components":
            yield fd.dedup(Y, max_distance=0.02, method=method).representative
            yield fd.dedup(X, against=Y, max_distance=0.02, method=method).representative

    with forced("kd_tree"):
        by_tree = list(answers())
    with forced("scan"):
        by_scan = list(answers())
    for got, expected in zip(by_tree, by_scan, strict=True):
        assert_array_equal(got, expected)


@forced("kd_tree")
def test_an_index_keeps_its_trees(rng):
    Y, X = np.floor(20 * rng.random((1500, 3))), np.floor(20 * rng.random((40, 3)))
    D, index = fd.cdist(X, Y), fd.Index(Y[:1200])
    index.add(Y[1200:])
    Y[:] = 0
    with ThreadPoolExecutor(4) as pool:
        for row, found in enumerate(pool.map(lambda query: index.topk([query], k=9), X)):
            assert_topk(found, D[[row]], 9)
    with mock.patch.object(kd_tree, "_tree", side_effect=AssertionError("built again")):
        assert_pairs(index.pairs(X, max_distance=3), D, D <= 3)


@forced("kd_tree")
def test_a_tree_may_be_mapped_from_files(rng, monkeypatch, tmp_path):
    def stored(name, value):
        np.save(tmp_path / name, value)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    build, X = kd_tree.build, rng.random((300, 3))
    monkeypatch.setattr(
        kd_tree, "build", lambda *given: kd_tree.Tree(*map(stored, kd_tree.Tree._fields, build(*given)))
    )
    assert_topk(fd.topk(X, k=3), fd.cdist(X, X), 3, exclude_self=True)


def test_the_tree_is_chosen_only_where_it_helps(rng):
    flat, wide = rng.random((8000, 2)), rng.standard_normal((8000, 30))
    assert method_for(fd.topk, flat, k=10) == method_for(fd.pairs, flat, max_distance=0.01) == "kd_tree"
    assert method_for(fd.topk, flat @ wide[:2], k=10) == "kd_tree"
    assert method_for(fd.topk, wide, k=10, metric="cityblock") == "scan"
    assert method_for(fd.pairs, wide, max_distance=15, metric="cityblock") == "scan"
    assert method_for(fd.pairs, flat[:1500], max_distance=0.7, metric="cityblock") == "scan"
    assert method_for(fd.topk, flat[:5], flat, k=10) == "scan"
    for rows, method in (flat, "kd_tree"), (wide, "scan"):
        index = fd.Index(rows, "cityblock")
        assert method_for(index.topk, rows[:200], k=10) == method
        assert method_for(index.pairs, rows[:200], max_distance=0.01 if rows is flat else 15) == method


def test_a_bid_builds_only_samples(rng):
    X = rng.standard_normal((10_000, 30))
    with mock.patch.object(kd_tree.kd_tree, "build", wraps=kd_tree.kd_tree.build) as build:
        assert method_for(fd.topk, X[:1000], X, k=3, metric="cityblock") == "scan"
    assert max(len(call.args[0]) for call in build.call_args_list) == len(X) // 16


@pytest.mark.parametrize(("method", "shape"), [("kd_tree", (50_000, 2)), ("screen", (1500, 40))])
def test_a_search_ends_while_another_thread_spoils_its_rows(method, shape):
    program = f"""if True:
        import threading, time, numpy as np, fastdist as fd
        from tests.forcing import forced
        clean = np.random.default_rng(0).random({shape})
        X = clean.copy()
        def spoil():
            while True:
                for values in np.nan, clean, np.inf, clean:
                    X[:] = values
                    time.sleep(0.0005)
        threading.Thread(target=spoil, daemon=True).start()
        with forced({method!r}):
            for _ in range(5):
                fd.topk(X, k=2, max_distance=0.001 if {shape[1]} == 2 else None)
                fd.pairs(X[:500], X, max_distance=0.001)
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120, cwd=Path(__file__).parents[2])


@forced("kd_tree")
def test_cities(data):
    cities = np.radians(np.load(data / "tabular.npz")["city_latlon"])
    indices, distances = fd.topk(cities, k=5, metric="haversine")
    D = fd.cdist(cities[::500], cities, "haversine")
    D[np.arange(len(D)), np.arange(0, len(cities), 500)] = np.nan
    assert_topk((indices[::500], distances[::500]), D, 5)
