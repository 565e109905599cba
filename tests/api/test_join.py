"""join, results as frames, and the histogram."""

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist._api import join as join_module
from tests.workloads import strings


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def library(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.fixture
def table(library):
    return lambda **columns: nw.from_dict(columns, backend=library).to_native()


def plain(frame):
    columns = nw.from_native(frame).to_dict(as_series=False)
    return {
        name: [None if each is pd.NA or each != each else each for each in values] for name, values in columns.items()
    }


def expected_matches(D, allowed, k, radius):
    for i, row in enumerate(D):
        near = np.flatnonzero(allowed[i] & (row <= (np.inf if radius is None else radius)))
        yield i, near if k is None else near[np.argsort(row[near], kind="stable")][:k]


@pytest.mark.parametrize(("k", "radius"), [(2, None), (None, 2), (3, 2), (500, 1)])
@pytest.mark.parametrize("by", [(), "shop", ["shop", "year"]])
@pytest.mark.parametrize("how", ["inner", "left"])
def test_matches_follow_from_the_matrix(table, k, radius, by, how, rng, monkeypatch):
    monkeypatch.setattr(join_module, "FEW_PAIRS", 300)
    sides = []
    for count in 70, 90:
        names, shops = (
            strings(5, rng, count),
            rng.choice(["a", "b", "c", f"only {count}"], count, p=[0.6, 0.2, 0.1, 0.1]),
        )
        sides.append(
            {"n": list(range(count)), "name": names, "shop": shops.tolist(), "year": rng.integers(0, 2, count).tolist()}
        )
    left, right = sides
    D = fd.cdist(left["name"], right["name"])
    allowed = np.ones(D.shape, bool)
    for column in [by] if isinstance(by, str) else by:
        allowed &= np.array(left[column])[:, None] == np.array(right[column])
    left["name"][3] = right["name"][5] = left["shop"][7] = right["shop"][7] = None
    allowed[3] = allowed[:, 5] = False
    if by:
        allowed[7] = allowed[:, 7] = False

    result = fd.join(table(**left), table(**right), "name", by=by, k=k, max_distance=radius, how=how)
    assert type(result) is type(table(**left))
    found = plain(result)
    wanted = [
        (i, j, None if j is None else D[i, j])
        for i, near in expected_matches(D, allowed, k, radius)
        for j in near.tolist() or [None] * (how == "left")
    ]
    assert list(zip(found["n"], found["n_right"], found["distance"], strict=True)) == wanted
    assert found["name_right"] == [None if j is None else right["name"][j] for _, j, _ in wanted]
    assert ("shop_right" in found) == (not by)


@pytest.mark.parametrize(
    ("left", "right", "options", "distance"),
    [
        ([[1.0, 0], None], [[0.0, 1], [3.0, 4]], {"metric": "cosine"}, 0.4),
        (["ff00", None], ["0000", "ff03"], {"kind": "bits"}, 2),
        ([-1, -1], [0, -4], {"kind": "bits"}, 2),
        ([b"ab", None], [b"zz", b"ac"], {}, 1),
        ([["x", "y"], None], [["z"], ["y"]], {}, 0.5),
        ([[1, 2], None], [[3], [2]], {"kind": "sets"}, 0.5),
        (["To be, or not", None], ["or not to be", "to be or"], {"kind": "texts"}, 0.5),
        ([1.0, None], [9, 3], {}, 2),
    ],
)
def test_kinds_of_columns(table, left, right, options, distance):
    found = plain(fd.join(table(a=left), table(b=right, n=[0, 1]), left_on="a", right_on="b", k=1, **options))
    assert (found["n"][0], found["distance"][0]) == (1, pytest.approx(distance))
    assert len(found["n"]) == 1 + (left[1] is not None)


def test_several_numeric_columns_go_by_their_names(table):
    left, right = table(lat=[48.86], lon=[2.35]), table(lon=[48.86, -0.13], lat=[2.35, 51.51])
    found = plain(fd.join(left, right, on=["lat", "lon"], metric="haversine_km", max_distance=400))
    assert (found["lat_right"], round(found["distance"][0])) == ([51.51], 343)


def test_a_left_join_keeps_large_integers_and_similarities(table):
    left, right = table(name=["abcde", "x"]), table(name=["abcdf"], id=[2**60 + 1])
    found = plain(fd.join(left, right, "name", metric="normalized_levenshtein", min_similarity=0.8, how="left"))
    assert (found["id"], found["similarity"]) == ([2**60 + 1, None], [0.8, None])


@pytest.mark.parametrize("by", [(), "shop"])
def test_empty_tables(table, by):
    some = table(name=["a"], shop=[1])
    none = nw.from_native(some).head(0).to_native()
    assert plain(fd.join(some, none, "name", by=by, k=1, how="left"))["name_right"] == [None]
    assert plain(fd.join(none, some, "name", by=by, max_distance=1))["name_right"] == []


def test_pandas_indexes_categories_and_another_library_on_the_right(table):
    left = pd.DataFrame({"name": pd.Categorical(["b", "a"]), 0: [1, 2]}, index=[7, 7])
    found = fd.join(left, table(name=["a", "b"], n=[0, 1]), "name", max_distance=0)
    assert (found[0].tolist(), found["n"].tolist()) == ([1, 2], [1, 0])


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ({"name": ["a"], "name_right": [1]}, {}, "two columns 'name_right'.*suffix"),
        ({"name": ["a"], "distance": [1]}, {}, "has a column 'distance'"),
        ({"nom": ["a"]}, {}, "right has no column 'name'"),
        ({"name": ["a"], "shop": ["1"]}, {"by": "shop"}, "column 'shop' is Int64 on the left and String"),
        ({"name": ["a"], "shop": [1]}, {"on": ["name", "shop"]}, "must all be numbers"),
        ({"name": ["a"]}, {"k": None}, "give k, max_distance or min_similarity"),
        ({"name": ["a"]}, {"how": "outer"}, "how must be"),
        ({"name": ["a"]}, {"metric": "euclidean"}, "not for strings"),
    ],
)
def test_join_refuses(table, right, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fd.join(table(name=["a"], shop=[1]), table(**right), **{"on": "name", "k": 1, **options})


def test_results_as_frames(library):
    X, ids = fd.Sets.from_iterables([{1, 2}, {3}, {1, 2, 4, 5, 6}]), pd.Series(["a", "b", "c"], index=[2, 1, 0])
    assert plain(fd.pairs(X, min_similarity=0.4).to_frame(ids, library=library)) == {
        "i": [0], "j": [2], "i_id": ["a"], "j_id": ["c"], "distance": [0.6], "similarity": [0.4]
    }  # fmt: skip
    across = fd.pairs(X, X[::-1], max_distance=0)
    assert "j_id" not in plain(across.to_frame(ids, library=library))
    assert plain(across.to_frame(ids, [7, 8, 9], library=library))["j_id"] == [9, 8, 7]
    verdicts = fd.dedup(X, against=X[1], min_similarity=0.4)
    assert plain(verdicts.to_frame(ids, ["old"], library=library))["representative_id"] == ["a", "old", "a"]
    with pytest.raises(ValueError, match="against_ids"):
        verdicts.to_frame(ids)
    with pytest.raises(ValueError, match="one id for each of the 3 rows"):
        across.to_frame(["a"])
    with pytest.raises(ValueError, match="euclidean is not one minus a similarity"):
        _ = fd.pairs([[0], [1]], max_distance=1).similarity


@pytest.mark.parametrize("with_reference", [False, True])
def test_histogram(with_reference, rng):
    X, Y = rng.random((300, 2)), rng.random((50, 2)) if with_reference else None
    found, nearest = fd.histogram(X, against=Y, bins=8), fd.topk(X, Y, k=1)[1]
    assert_array_equal(found.rows.cumsum(), (nearest <= found.thresholds).sum(0))
    assert_allclose(found.dropped, [300 - fd.dedup(X, against=Y, max_distance=t).keep.sum() for t in found.thresholds])
