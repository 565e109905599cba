"""Every answer must equal the local one, bit for bit."""

import os
import threading
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastdist as fd
from fastdist._plan import planner
from tests.forcing import forced, methods_for

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402
import psutil  # noqa: E402

import fastdist.dask as fdd  # noqa: E402

CUTS = [0, 70, 70, 71, 150, 260]  # with an empty chunk and one of a single row
THIRDS = [0, 150, 400]


def chunked(rows, cuts=CUTS):
    if isinstance(rows, fd.Bits):
        return fdd.Bits(chunked(rows.packed, cuts), rows.nbits, rows.bitorder)
    edges = [cut for cut in cuts if cut < len(rows)] + [len(rows)]
    sizes = tuple(end - start for start, end in pairwise(edges)) or (0,)
    return da.from_array(rows, (sizes, (1, rows.shape[1] - 1)))


def parts(result):
    if isinstance(result, tuple):
        return result
    return [getattr(result, name) for name in result.__slots__ if not name.startswith("_")]


def assert_same(found, expected):
    assert type(found) is type(expected)
    for ours, local in zip(parts(found), parts(expected), strict=True):
        np.testing.assert_array_equal(ours, local, strict=True)


def check(name, X, Y=None, cuts=CUTS, **arguments):
    second = "against" if name == "dedup" else "Y"
    expected = getattr(fd, name)(X, **{second: Y}, **arguments)
    others = None if Y is None else chunked(Y, cuts)
    assert_same(getattr(fdd, name)(chunked(X, cuts), **{second: others}, **arguments), expected)
    return expected


def grid(rng, n):
    """Full of ties and equal rows."""
    return rng.integers(1, 7, size=(n, 3))


def floats(rng, n):
    X = rng.normal(size=(n, 4)).astype(np.float32)
    X[::50] = np.nan
    return X


def normal(rng, n):
    return 1e6 + rng.normal(size=(n, 3))


def codes(rng, n):
    return fd.Bits(rng.integers(256, size=(n, 2), dtype=np.uint8), 11, "little")


def manhattan(u, v):
    return np.abs(u - v).sum()


CASES = [
    (grid, {"max_distance": 1}),
    (grid, {"metric": "minkowski", "p": 3, "w": [1, 2, 0.5], "max_distance": 1}),
    (grid, {"metric": "hamming", "min_similarity": 2 / 3}),
    (floats, {"metric": "cosine", "min_similarity": 0.95}),
    (normal, {"metric": "seuclidean", "max_distance": 0.4}),
    (normal, {"metric": "mahalanobis", "max_distance": 0.4}),
    (normal, {"metric": fd.Mahalanobis.from_covariance([1, 2, 3]), "max_distance": 0.3}),
    (codes, {"max_distance": 1}),
    (codes, {"metric": "tanimoto", "min_similarity": 0.8}),
]


def tenths(rng, n):
    return rng.normal(size=(n, 4)).round(1)


def hashes(rng, n):
    """Near copies of a few, so that neighbours lie in every chunk."""
    originals = rng.random((n // 6, 256)) < 0.5
    return fd.Bits.from_bool(originals[rng.integers(len(originals), size=n)] ^ (rng.random((n, 256)) < 0.008))


# Rows and a threshold that each method accepts in every cell.
SUITED = [
    ("scan", tenths, {"max_distance": 0.6}),
    ("scan", hashes, {"max_distance": 4}),
    ("screen", tenths, {"max_distance": 0.6}),
    ("screen", tenths, {"metric": "cosine", "max_distance": 0.02}),
    ("projection", tenths, {"max_distance": 0.6}),
    ("kd_tree", tenths, {"max_distance": 0.6}),
    ("kd_tree", tenths, {"metric": "cityblock", "max_distance": 1}),
    ("multi_index", hashes, {"max_distance": 4}),
    ("folding", hashes, {"max_distance": 4}),
    ("folding", hashes, {"metric": "jaccard", "max_distance": 0.03}),
]


def test_every_method_has_a_case():
    assert {method for method, _, _ in SUITED} == {*methods_for("vectors"), *methods_for("bits")}


@pytest.fixture
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.usefixtures("in_this_thread")
class TestAnswers:
    @pytest.mark.parametrize(("make", "arguments"), CASES)
    @pytest.mark.parametrize("others", [0, 90])
    def test_searches(self, rng, make, arguments, others):
        X, Y = make(rng, 300), make(rng, others) if others else None
        assert len(check("pairs", X, Y, **arguments)) > 20
        check("topk", X, Y, k=3, **arguments)
        for method in "greedy", "components":
            assert 0 < check("dedup", X, Y, method=method, **arguments).keep.sum() < 300 or others

    @pytest.mark.parametrize("make", [grid, floats, codes])
    @pytest.mark.parametrize("k", [1, 5, 100, 310])
    def test_topk_without_a_threshold(self, rng, make, k):
        X, Y = make(rng, 300), make(rng, 5)
        for sides in (X,), (X, Y), (Y, X):
            check("topk", *sides, k=k)

    @pytest.mark.parametrize(("method", "make", "arguments"), SUITED)
    @pytest.mark.parametrize(
        ("name", "options"),
        [("topk", {"k": 3}), ("pairs", {}), ("dedup", {"method": "greedy"}), ("dedup", {"method": "components"})],
    )
    def test_each_method_runs_in_every_cell(self, rng, method, make, arguments, name, options):
        X = make(rng, 600)
        with forced("scan"):
            expected = getattr(fd, name)(X, **arguments, **options)
        with forced(method) as ran:
            assert_same(getattr(fdd, name)(chunked(X, THIRDS), workers=2, **arguments, **options), expected)
        assert len(ran) >= 6

    @pytest.mark.parametrize(
        ("method", "metric", "mirrors"),
        [
            ("scan", "euclidean", True),
            ("scan", "kl", False),
            ("screen", "euclidean", True),
            ("screen", "cosine", True),
            ("kd_tree", "euclidean", False),
        ],
    )
    def test_one_pass_serves_both_chunks_where_the_method_mirrors(self, rng, monkeypatch, method, metric, mirrors):
        X = np.abs(tenths(rng, 600)) + 0.1
        expected, run, mirrored = fd.topk(X, k=4, metric=metric), planner.Plan.run, []

        def recorded(plan, progress):
            mirrored.append(plan.request.mirror not in (None, plan.request.sink))
            run(plan, progress)

        monkeypatch.setattr(planner.Plan, "run", recorded)
        with forced(method):
            assert_same(fdd.topk(chunked(X, THIRDS), k=4, metric=metric, workers=2), expected)
        assert sorted(mirrored) == ([False] * 3 + [True] * 3 if mirrors else [False] * 9)

    @pytest.mark.parametrize("method", ["greedy", "components"])
    @pytest.mark.parametrize("others", [0, 10])
    def test_priority(self, rng, method, others):
        X, Y = codes(rng, 300), codes(rng, others) if others else None
        check("dedup", X, Y, max_distance=1, method=method, priority=rng.integers(9, size=300))

    @pytest.mark.parametrize(("metric", "others"), [("cityblock", 100), ("cityblock", 0), ("kl", 100)])
    def test_only_against(self, rng, metric, others):
        X, Y = grid(rng, 200), grid(rng, others)
        check("dedup", X, Y, metric=metric, max_distance=0.01, within=False, priority=rng.random(200))

    def test_a_chain_through_all_chunks(self, rng):
        X = np.c_[rng.permutation(300), np.zeros(300)]
        assert check("dedup", X, max_distance=1, method="components").keep.sum() == 1

    @pytest.mark.parametrize("metric", ["kl", manhattan])
    def test_asymmetric_metric_and_function(self, rng, metric):
        X = grid(rng, 80)
        check("topk", X, k=2, metric=metric)
        check("pairs", X, metric=metric, max_distance=0.01)

    def test_no_rows(self, rng):
        X = grid(rng, 80)
        for sides in (X[:0],), (X, X[:0]), (X[:0], X):
            check("topk", *sides, k=2)
            check("pairs", *sides, max_distance=1)
            for method in "greedy", "components":
                check("dedup", *sides, max_distance=1, method=method)

    @pytest.mark.parametrize(("make", "arguments"), CASES)
    @pytest.mark.parametrize("dtype", [None, np.float32])
    def test_cdist(self, rng, make, arguments, dtype):
        X, Y = make(rng, 200), make(rng, 90)
        arguments = {key: value for key, value in arguments.items() if not key.startswith(("max_", "min_"))}
        expected = fd.cdist(X, Y, dtype=dtype, **arguments)
        matrix = fdd.cdist(chunked(X), chunked(Y), dtype=dtype, **arguments)
        assert (matrix.shape, matrix.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(matrix.compute(), expected, strict=True)

    def test_cdist_fills_out(self, rng):
        X, out = grid(rng, 200), np.empty((200, 200))
        assert fdd.cdist(chunked(X), X, out=out) is out
        np.testing.assert_array_equal(out, fd.cdist(X, X))

    @pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
    def test_statistics_of_many_blocks(self, rng, metric):
        X = rng.normal(size=(5000, 100))
        check("topk", X[:3], X, [0, 900, 2100], k=2, metric=metric)

    def test_lazy_results(self, rng):
        X = grid(rng, 300)
        assert_same(dask.compute(*fdd.topk(chunked(X), k=2, lazy=True)), fd.topk(X, k=2))
        near, found = fd.pairs(X, max_distance=1), fd.dedup(X, max_distance=1)
        assert_same(dask.compute(*fdd.pairs(chunked(X), max_distance=1, lazy=True)), (near.i, near.j, near.distance))
        lazy = fdd.dedup(chunked(X), max_distance=1, lazy=True)
        assert_same(dask.compute(*lazy), (found.keep, found.representative, found.distance))

    @pytest.mark.parametrize("with_model", [False, True])
    def test_lazy_results_own_what_they_keep(self, rng, with_model):
        X, w, priority = rng.normal(size=(60, 3)), np.array([1.0, 2, 3]), rng.random(60)
        model = fd.Mahalanobis().fit(X)
        metric = {"metric": model} if with_model else {"w": w}
        found = fd.dedup(X, max_distance=1, priority=priority, **metric)
        expected = fd.cdist(X, X, **metric), *fd.topk(X, k=2, **metric), found.representative
        verdicts = fdd.dedup(X, max_distance=1, priority=priority, lazy=True, **metric)
        lazy = fdd.cdist(X, X, **metric), *fdd.topk(X, k=2, lazy=True, **metric), verdicts[1]
        model.components_[:] = 0
        model.fit(rng.normal(size=(60, 3)))
        X[:] = w[:] = priority[:] = 0
        assert_same(dask.compute(*lazy), expected)

    @pytest.mark.parametrize("metric", ["nan_euclidean", "euclidean"])
    def test_missing_values(self, rng, metric):
        masked = np.ma.masked_equal(grid(rng, 90), 6)
        masked.mask[:30] = False
        filled = masked.astype(float).filled(np.nan)
        frame = pd.DataFrame(filled).astype("Int64")
        for rows in masked, da.from_array(masked, (30, 2)), frame, dd.from_pandas(frame, npartitions=3):
            assert_same(fdd.topk(rows, k=2, metric=metric), fd.topk(filled, k=2, metric=metric))
            found = fdd.dedup(rows, max_distance=1, metric=metric, priority=range(90))
            assert_same(found, fd.dedup(filled, max_distance=1, metric=metric, priority=range(90)))
            np.testing.assert_array_equal(fdd.cdist(rows, rows, metric), fd.cdist(filled, filled, metric))

    def test_columns_of_vectors(self, rng):
        X = rng.normal(size=(40, 3))
        with dask.config.set({"dataframe.convert-string": False}):
            series = dd.from_pandas(pd.Series(list(X)), npartitions=4)
        assert_same(fdd.topk(pa.chunked_array([X[:9].tolist(), X[9:].tolist()]), k=2), fd.topk(X, k=2))
        assert_same(fdd.topk(series[series.index >= 15], k=2), fd.topk(X[15:], k=2))

    @pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: dd.from_pandas(frame, npartitions=2)])
    def test_names_of_columns(self, rng, form):
        frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["x", "y"])
        same, swapped, renamed = form(frame), form(frame[["y", "x"]]), form(frame.set_axis(["chunks", "z"], axis=1))
        model = fd.Mahalanobis().fit(frame)
        assert_same(fdd.topk(same, renamed, k=2), fd.topk(frame, frame, k=2))
        assert_same(fdd.topk(same, k=2, metric=model), fd.topk(frame, k=2, metric=model))
        for call in (
            lambda: fdd.cdist(same, swapped),
            lambda: fdd.dedup(same, against=swapped, max_distance=1),
            lambda: fdd.topk(swapped, k=1, metric=model),
            lambda: fdd.pairs(same, renamed, max_distance=1, metric=model),
        ):
            with pytest.raises(ValueError, match="column"):
                call()

    def test_chunks_of_unknown_size(self, rng):
        X = grid(rng, 300)
        rows = da.from_array(X, (100, -1))
        assert_same(fdd.topk(rows[rows[:, 0] > 2], k=2), fd.topk(X[X[:, 0] > 2], k=2))

    def test_progress(self, rng, capsys):
        check("topk", grid(rng, 300), k=2, progress=True)
        assert "topk: 100%" in capsys.readouterr().err


def never():
    raise AssertionError("a chunk was computed")


def untouchable(rows, chunks):
    return da.concatenate([da.from_delayed(dask.delayed(never)(), (rows, 2), float) for _ in range(chunks)])


def test_nothing_is_computed_early():
    X = untouchable(100_000, 3)
    assert np.prod(fdd.cdist(X, X).chunksize) * 8 <= 2**27
    assert fdd.topk(X, k=2, lazy=True)[0].shape == (300_000, 2)
    assert fdd.dedup(X, max_distance=1, lazy=True)[0].numblocks[0] >= 4  # or threads would stand idle


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: fdd.topk(X, k=0), "k must be"),
        (lambda X: fdd.topk(X, k=1, metric="cosmic"), "cosmic"),
        (lambda X: fdd.topk(X, X[:, :1], k=1, metric="seuclidean"), "same number of columns"),
        (lambda X: fdd.topk(X[:, 0], k=1), "2-dimensional"),
        (lambda X: fdd.pairs(X), "no default threshold"),
        (lambda X: fdd.pairs(X, fd.Bits.from_hex(["ff"]), max_distance=1), "cannot compare"),
        (lambda X: fdd.pairs(fd.Sets.from_iterables([[1]]), max_distance=1), "dense vectors and bits"),
        (lambda X: fdd.dedup(X, metric="cosine", min_similarity=80), "percentage"),
        (lambda X: fdd.dedup(X, metric="kl", max_distance=1), "symmetric"),
        (lambda X: fdd.dedup(X, max_distance=1, within=False), "which is missing"),
        (lambda X: fdd.dedup(X, max_distance=1, priority="neighbours"), "a number for each row"),
        (lambda X: fdd.cdist(X, X, dtype=np.uint8), "dtype"),
        (lambda X: fdd.Bits(X), "packed bytes"),
    ],
)
def test_mistakes_are_refused_at_once(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(untouchable(10, 2))


@pytest.mark.usefixtures("in_this_thread")
@pytest.mark.parametrize("search", [fdd.pairs, fdd.dedup])
def test_an_error_tells_where_the_row_is(rng, search):
    X = grid(rng, 300)
    X[155] = -1
    with pytest.raises(ValueError, match=r"row 5 of X\[150:260\]"):
        search(chunked(X), metric="hellinger", max_distance=0.1)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    # Dask would set this to 1, which would hide any threads of ours.
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": None}),
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


class TestCluster:
    @pytest.fixture(autouse=True)
    def on_the_cluster(self, client):
        with client.as_current(), dask.config.set(scheduler=client):
            yield

    def test_answers(self, rng):
        for X, Y in (grid(rng, 300), None), (codes(rng, 200), codes(rng, 90)):
            check("topk", X, Y, k=3, progress=True)
            check("pairs", X, Y, max_distance=1)
            check("dedup", X, Y, max_distance=1, priority=rng.random(len(X)))
            check("dedup", X, Y, max_distance=1, method="components")
        np.testing.assert_array_equal(fdd.cdist(chunked(X), chunked(Y)).compute(), fd.cdist(X, Y))

    @pytest.mark.skipif(fd.info()["threads"] < 2, reason="needs two cores")
    def test_a_task_takes_one_thread(self, client, rng):
        def native_threads():
            return sum(client.run(lambda: psutil.Process().num_threads() - threading.active_count()).values())

        X = chunked(rng.normal(size=(3000, 30)), [0, 1500])
        before = native_threads()
        fdd.topk(X, k=2, metric="cityblock")
        fdd.dedup(X, max_distance=1)
        fdd.cdist(X, X, fd.Mahalanobis.from_covariance(np.ones(30))).sum().compute()
        assert native_threads() == before
        fdd.topk(X, k=2, metric="cityblock", workers=2)
        assert native_threads() > before

    def test_the_client_never_sees_a_chunk(self, client):
        here = os.getpid()

        def chunk(number):
            assert os.getpid() != here
            return np.arange(number * 50.0, number * 50 + 50)[:, None]

        X = da.concatenate([da.from_delayed(dask.delayed(chunk)(number), (50, 1), float) for number in range(4)])
        assert fdd.dedup(X, max_distance=1).keep.tolist() == [True, False] * 100

    def test_losing_a_worker(self, client, rng, tmp_path):
        X, fuse = grid(rng, 120), tmp_path / "fuse"
        fuse.touch()

        def fatal(u, v):
            """Ends its worker, once, when the last two chunks meet: by then it holds results."""
            if {u[-1] // 20, v[-1] // 20} == {4, 5} and fuse.exists():
                fuse.unlink()
                os._exit(1)
            return np.abs(u[:-1] - v[:-1]).sum()

        before = set(client.run(os.getpid).values())
        rows = da.from_array(np.c_[X, range(120)], (20, -1))
        searches = (
            fdd.topk(rows, k=3, metric=fatal, lazy=True),
            fdd.dedup(rows, metric=fatal, max_distance=1, lazy=True),
        )
        nearest, verdicts = dask.compute(*searches)
        assert_same(nearest, fd.topk(X, k=3, metric="cityblock"))
        found = fd.dedup(X, metric="cityblock", max_distance=1)
        assert_same(verdicts, (found.keep, found.representative, found.distance))
        assert before - set(client.run(os.getpid).values())


@pytest.mark.skipif(fd.info()["threads"] < 2, reason="needs two cores")
def test_all_cores_despite_the_nanny(rng):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "set_as_default": False}
    as_by_default = dask.config.set({"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": 1})  # a fixture lifts it
    with (
        as_by_default,
        distributed.Client(n_workers=1, **options) as client,
        client.as_current(),
        dask.config.set(scheduler=client),
    ):
        X, counts = chunked(rng.normal(size=(3000, 30)), [0]), []
        for workers in None, -1:
            fdd.topk(X, k=2, metric="cityblock", workers=workers)
            counts += client.run(lambda: psutil.Process().num_threads() - threading.active_count()).values()
        assert set(client.run(os.getenv, "OMP_NUM_THREADS").values()) == {"1"}
    assert counts[1] > counts[0]
