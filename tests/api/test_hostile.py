"""Hostile shapes, strides, types and values get the right answer or a clear exception. Inputs touch guard pages."""

import inspect
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastdist as fd
from fastdist import distance
from fastdist._base import metrics as _metrics
from fastdist._plan import planner
from fastdist._plan.arguments import compare
from tests import hostile, oracle
from tests.examples import BOOLEAN, METRICS, params_for
from tests.forcing import preferred
from tests.hostile import DTYPES, SIZES, guarded_empty, laid_out, numbers, pick

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def rounds(slow):
    """Generators, each of which makes one case. A failure's output ends with the seed."""

    def seeded(count):
        for seed in range(count * (20 if slow else 1)):
            print("seed", seed)
            yield np.random.default_rng(seed)

    return seeded


def assert_calls_agree(rng, X, Y, D, metric, **params):
    """Every call and search method gives what follows from the matrix D."""
    options = {"metric": metric, "workers": pick(rng, [1, 3]), **params}
    (n, m), square = D.shape, fd.cdist(X, X, metric, **params)
    assert_array_equal(fd.cdist(X, Y, out=guarded_empty(rng, D.shape, D.dtype), **options), D)
    condensed = square[np.triu_indices(n, 1)]
    assert_array_equal(fd.pdist(X, out=guarded_empty(rng, condensed.shape, D.dtype), **options), condensed)
    assert_array_equal(fd.paired(X[: min(n, m)], Y[: min(n, m)], **options), D.diagonal())

    comparison = compare(X, Y, metric, params, 1)
    seen = np.sort(np.append(D[np.isfinite(D) & (D >= 0)], [0.0]))
    near = min(seen[int(rng.random() ** 3 * len(seen))], comparison.largest)
    k, symmetric = pick(rng, [1, 2, 5, 40]), comparison.symmetric

    def assert_searches():
        assert_array_equal(fd.topk(X, Y, k=k, **options), oracle.topk(D, k))
        assert_array_equal(fd.topk(X, k=k, **options), oracle.topk(square, k, exclude_self=True))
        index = fd.Index(Y[: m // 2 + 1], **options)
        index.add(Y[m // 2 + 1 :])
        assert_array_equal(index.topk(X, k=k, max_distance=near), oracle.topk(np.where(near >= D, D, np.nan), k))
        found = fd.pairs(X, Y, max_distance=near, **options)
        assert_array_equal((found.i, found.j, found.distance), (*oracle.pairs(near >= D), D[near >= D]))
        if symmetric and near < (1 if metric == "haversine" else compare(X, None, metric, params, 1).largest):
            for method, expected in ("greedy", oracle.greedy), ("components", oracle.components):
                found = fd.dedup(X, max_distance=near, method=method, **options)
                assert_array_equal(found.representative, expected(square <= near))

    for method in "scan", *planner.bidders(comparison):
        with preferred(method):  # it may decline such rows; its own tests show that it runs
            assert_searches()


def weights_for(rng, metric):
    weights = rng.permutation([pick(rng, [0, 0.5, 1, rng.random()]), pick(rng, [1e-12, 0.5, 1, rng.random()])])
    return dict(zip(["alpha", "beta"], weights, strict=True)) if metric == "tversky" else {}


def names(table):
    return sorted({metric.name for metric in table.values()})


@pytest.mark.parametrize("metric", METRICS)
def test_vectors(metric, rounds):
    for rng in rounds(8):
        rng = np.random.default_rng([rng.integers(2**32), *metric.encode()])
        columns = 2 if metric.startswith("haversine") else pick(rng, SIZES)
        types = [pick(rng, DTYPES)] * 2 if rng.random() < 0.7 else [pick(rng, DTYPES), pick(rng, DTYPES)]
        X, Y = (
            numbers(rng, (pick(rng, SIZES[:-3]), columns), each, metric not in (*oracle.DISTRIBUTIONS, "minmax"))
            for each in types
        )
        if metric.startswith("haversine"):
            X[abs(X[:, 0].astype(float)) > 1.5, 0], Y[abs(Y[:, 0].astype(float)) > 1.5, 0] = 1, 1
        params = params_for(metric, rng, columns, weighted=columns and rng.random() < 0.3)
        D = fd.cdist(X, Y, metric, workers=1, **params)
        if metric in ("euclidean", "sqeuclidean", "cityblock", "minkowski", "seuclidean"):
            expected = oracle.cdist(X.astype(float), Y.astype(float), metric, **params)
            normal = np.isfinite(expected) & (expected > 1e-290) & (expected < 1e307)
            assert_allclose(D[normal], expected[normal], rtol=1e-12)
        narrow = fd.cdist(X, Y, metric, dtype=np.float32, **params)
        X, Y = laid_out(rng, X), laid_out(rng, Y)
        params = {name: laid_out(rng, value) if np.ndim(value) else value for name, value in params.items()}
        out = guarded_empty(rng, D.shape, np.float32)
        assert_array_equal(fd.cdist(X, Y, metric, dtype=np.float32, out=out, **params), narrow)
        assert_calls_agree(rng, X, Y, D, metric, **params)


def test_bits(rounds):
    for rng in rounds(40):
        metric, order = pick(rng, [*names(_metrics.TABLES["bits"]), *["hamming"] * 5]), pick(rng, ["big", "little"])
        nbits = pick(rng, [*SIZES[1:], 511, 1021, 2048])
        base, share = rng.random(nbits) < 0.4, pick(rng, [0, 0.03, 0.5])
        A, B = (base ^ (rng.random((pick(rng, SIZES[:-2]), nbits)) < share) for _ in "AB")
        X, Y = (fd.Bits(laid_out(rng, np.packbits(each, 1, order)), nbits, order) for each in (A, B))
        params = weights_for(rng, metric)
        D = fd.cdist(X, Y, metric, **params)
        if metric in METRICS:  # the others are compared with sets below
            assert_allclose(D / (nbits if metric == "hamming" else 1), fd.cdist(A * 1.0, B * 1.0, metric), atol=1e-14)
        assert_calls_agree(rng, X, Y, D, metric, **params)


def test_sparse_rows_and_sets(rounds):
    for rng in rounds(40):
        columns, share, dtype = pick(rng, SIZES[1:]), pick(rng, [0, 0.05, 0.3, 1]), pick(rng, "?bIqfdd")
        A, B = (numbers(rng, (pick(rng, SIZES[:-2]), columns), dtype) for _ in "AB")
        A[rng.random(A.shape) >= share], B[rng.random(B.shape) >= share] = 0, 0
        metric = pick(rng, names(_metrics.TABLES["sparse rows"]))
        if metric == "minmax":
            A[A < 0], B[B < 0] = 1, 1
        X, Y = sparse.csr_array(A), sparse.csr_array(B)
        D = fd.cdist(X.asformat(pick(rng, ["csr", "csc", "coo", "bsr", "lil", "dok"])), Y, metric)
        bounded = metric in ("cosine", "correlation", "nan_correlation", "braycurtis", "minmax", *BOOLEAN)
        dense = [np.where(each == 0, np.nan if metric == "nan_correlation" else 0, each * 1.0) for each in (A, B)]
        assert_allclose(D, fd.cdist(*dense, metric), rtol=1e-12, atol=1e-12 if bounded else 1e-300)
        assert_calls_agree(rng, X, Y, D, metric)

        X, Y, metric = fd.Sets.from_sparse(X), fd.Sets.from_sparse(Y), pick(rng, names(_metrics.TABLES["sets"]))
        params = weights_for(rng, metric)
        D = fd.cdist(X, Y, metric, **params)
        assert_allclose(D, fd.cdist(fd.Bits.from_bool(A), fd.Bits.from_bool(B), metric, **params), atol=1e-14)
        assert_calls_agree(rng, X, Y, D, metric, **params)


def test_strings(rounds):
    for rng in rounds(30):
        metric = pick(rng, ["levenshtein", *names(_metrics.TABLES["strings"])])
        lengths = [pick(rng, SIZES) for _ in range(1 if metric == "hamming" else 3)]
        n, m = pick(rng, SIZES[1:-5]), pick(rng, SIZES[1:-3])
        both = hostile.texts(rng, n + m, lengths)
        X, Y = both[:n], both[n:]
        D = fd.cdist(X, Y, metric)
        if metric == "levenshtein":
            assert_array_equal(D[:3], oracle.levenshtein(X[:3], Y))
            assert [fd.levenshtein(X[0], y) for y in Y] == list(D[0])
        assert_calls_agree(rng, X, Y, D, metric)


def test_the_rest_of_the_drop_in(rounds):
    for rng in rounds(60):
        columns, dtype = pick(rng, SIZES[1:]), pick(rng, DTYPES)
        U, V = (numbers(rng, (pick(rng, SIZES[1:-3]), columns), dtype) for _ in "UV")
        name = pick(rng, [name for name in METRICS if name in distance.__all__])
        pair = partial(getattr(distance, name), **params_for(name, rng, columns, weighted=rng.random() < 0.3))
        calls = [(pair, U[0], V[0]), (fd.entropy, U), (distance.directed_hausdorff, U, V)]
        calls += [(fd.squareform, np.resize(U, len(V) * (len(V) - 1) // 2))]
        calls += [(partial(fd.squareform, checks=False), np.resize(U, (len(V), len(V))))]
        for function, *arrays in calls:
            awkward = [laid_out(rng, array) for array in arrays]
            try:
                expected = function(*arrays)
            except ValueError:
                with pytest.raises(ValueError, match=r"\w"):
                    function(*awkward)
            else:
                assert_array_equal(function(*awkward), expected)


def test_damaged_sparse_matrices(rounds):
    for rng in rounds(300):
        X = sparse.csr_array(rng.random((6, 4)) < 0.5).asformat(pick(rng, ["csr", "csc", "coo", "bsr", "dia"]))
        field = pick(rng, [name for name in ("data", "indices", "indptr", "row", "col", "offsets") if hasattr(X, name)])
        array = getattr(X, field).copy()
        array.flat[rng.integers(array.size)] = pick(rng, [-1, 0, 4, 6, 99, 2**31 - 1, -(2**31)])
        setattr(X, field, laid_out(rng, pick(rng, [array, array, array[1:], array[:0], array[::-1], array[None]])))
        try:
            shape = fd.cdist(X, X).shape
        except ValueError as error:
            shape = "malformed" in str(error) and (6, 6)
        assert shape == (6, 6)


def public_calls():
    """Sound arguments for every public call but the file readers, which are fuzzed."""
    X, u, S = np.random.default_rng(0).random((4, 3)), np.array([1.0, 2, 4]), np.eye(3)
    codes, sets, words = fd.Bits.from_ints([1, 2, 3, 4]), fd.Sets.from_iterables(X.round()), ["a", "b", "ab", ""]
    labels, near = [0, 0, 1, 1], {"max_distance": 0.0, "workers": 1, "progress": False}
    model, classifier = fd.Mahalanobis(shrinkage=0.5).fit(X), fd.MahalanobisClassifier(shrinkage=0.5).fit(X, labels)
    for rows in X, codes, sets, words, sparse.csr_array(X):
        yield fd.cdist, (rows, rows, None), {"out": None, "dtype": None, "workers": 1, "progress": False}
        yield fd.pdist, (rows, None), {"out": None, "dtype": None}
        yield fd.similarity, (rows, rows, None), {}
        yield fd.paired, (rows, rows, None), {}
        yield fd.topk, (rows, rows), {"k": 2, **near}
        yield fd.pairs, (rows, rows), {"metric": None, **near}
        yield fd.dedup, (rows,), {"priority": None, "against": None, "method": "greedy", **near}
        yield fd.Index, (rows, None), {"workers": 1}
        yield fd.Index(rows).topk, (rows,), {"k": 2, **near}
        yield fd.Index(rows).pairs, (rows,), near
        yield fd.Index(rows).add, (rows,), {}
    for rows in X, words:
        yield fd.iter_pairs, (rows, rows), near
        yield fd.counts, (rows, rows), near
        yield fd.sums, (rows, rows), {"groups": labels, "gamma": 1.0}
        yield fd.silhouette, (rows, labels), {"metric": None}
        yield fd.histogram, (rows,), {"against": None, "bins": 4, "max_distance": None}
        yield fd.linkage, (rows, "average", None, False), {"dtype": None}
        yield fd.spanning_tree, (rows,), {"min_samples": 2}
        yield fd.farthest, (rows, 2), {"start": 0}
        yield fd.dedup, (rows,), {"against": rows, "within": False, "max_distance": 0.0}
        yield fd.Index(rows).remove, ([],), {}
    table, options = pd.DataFrame({"name": words, "shop": labels}), {"kind": None, "how": "left", "suffix": "_"}
    yield fd.join, (table, table, "name"), {"by": "shop", "k": 1, **options}
    yield fd.pairs, (X,), {"metric": "cosine", "min_similarity": 0.5}
    for name in METRICS:
        params = params_for(name, np.random.default_rng(0), 3, weighted=True)
        if not name.startswith("haversine"):
            yield partial(fd.cdist, XB=X, metric=name), (X,), params
            yield partial(fd.topk, X, k=1, metric=name), (), params
        if name in distance.__all__:
            yield getattr(distance, name), (u, u[::-1]), params
    yield distance.directed_hausdorff, (X, X), {"rng": 0}
    yield fd.squareform, (u, "no", True), {}
    yield distance.is_valid_dm, (1 - S, 0.0), {}
    yield distance.is_valid_y, (u,), {}
    yield distance.num_obs_dm, (1 - S,), {}
    yield distance.num_obs_y, (u,), {}
    yield fd.levenshtein, ("a", "b"), {}
    yield fd.entropy, (X, 2, 0), {}
    yield fd.information_gain, (labels, labels), {}
    yield fd.gain_ratio, (labels, labels), {}
    yield fd.bhattacharyya_gaussian, (u, S, u, S), {}
    yield fd.Bits, (codes.packed, 60, "big"), {}
    yield fd.Bits.from_bool, (X,), {}
    yield fd.Bits.from_hex, (["ff"], 8, "big"), {}
    yield fd.Bits.from_ints, ([1], 8), {}
    yield codes.__getitem__, (0,), {}
    yield fd.Sets, (sets._compressed,), {}
    yield fd.Sets.from_iterables, (X,), {}
    yield fd.Sets.from_sparse, (sparse.csr_array(X),), {}
    yield fd.Sets.from_texts, (words, 2, "word"), {}
    yield sets.__getitem__, (0,), {}
    yield lambda **options: fd.Mahalanobis(**options).fit(X), (), {"shrinkage": 0.5, "ddof": 1}
    yield fd.Mahalanobis(shrinkage=0.5).fit, (X, None), {}
    yield fd.Mahalanobis.from_covariance, (S, u), {"shrinkage": 0.0}
    yield fd.Mahalanobis.from_transform, (S, u), {}
    yield model.distance, (X,), {}
    yield model.outliers, (X, 0.9), {}
    yield fd.MahalanobisClassifier(shrinkage=0.5).fit, (X, labels), {}
    yield classifier.score, (X, labels), {}


def test_every_public_function_is_listed():
    public = {getattr(module, name) for module in (fd, distance) for name in module.__all__ if name[:5] != "read_"}
    assert set(filter(inspect.isroutine, public)) - {call[0] for call in public_calls()} == {fd.accelerate, fd.info}


def test_junk_for_each_argument():
    unclear, values = [], hostile.junk()
    for function, arguments, options in public_calls():
        function(*arguments, **options)
        for place in [*range(len(arguments)), *options]:
            for value in values:
                given = [value if at == place else argument for at, argument in enumerate(arguments)]
                named = {name: value if name == place else option for name, option in options.items()}
                try:
                    with warnings.catch_warnings(action="ignore"):
                        function(*given, **named)
                except (ValueError, TypeError, IndexError, OverflowError, MemoryError):
                    pass
                except Exception as error:
                    unclear.append(
                        f"{getattr(function, '__qualname__', function)!s:.60} [{place}] = {value!r:.50}: {error!r}"
                    )
    assert not unclear, "\n".join(unclear)


PAST_A_LIMIT = {
    "columns": lambda: fd.pdist(np.broadcast_to(1.0, (10**6, 2**24 + 1))),
    "bits": lambda: fd.Bits(np.broadcast_to(np.uint8(1), (10**6, 2**21 + 1))),
    "booleans": lambda: fd.Bits.from_bool(np.broadcast_to(True, (10**6, 2**24 + 1))),
    "hex digits": lambda: fd.Bits.from_hex([], nbits=2**24 + 1),
    "code points": lambda: fd.pdist(["a" * 1_000_001] * 10**6),
    "one string": lambda: fd.levenshtein("a" * 1_000_001, "b"),
    "matrix": lambda: fd.pdist(np.broadcast_to(1.0, (2**40, 1))),
    "neighbours": lambda: fd.topk([[1.0]], k=2**60),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_limits_are_checked_before_any_work(name):
    # Each input is too large to be worked through, or even copied.
    with pytest.raises((ValueError, MemoryError), match=r"limit|GB is free"):
        PAST_A_LIMIT[name]()
