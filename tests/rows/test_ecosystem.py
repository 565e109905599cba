"""Other packages' objects as input, their limits on threads, and doing without them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd
from fastdist._rows.inputs import as_rows

POINTS = [[0.0, 0], [3, 4], [0, 1]]
DISTANCES = [5, 1, np.sqrt(18)]


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def package(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def frame(package):
    return package.table if package.__name__ == "pyarrow" else package.DataFrame


@pytest.fixture
def column(package):
    if package.__name__ == "pyarrow":
        return lambda values: package.chunked_array([package.array(values)[:1], package.array(values)[1:]])
    return package.Series


def test_frame(frame):
    table = frame({"x": [0, 3, 0], "y": [0.0, 4, 1]})
    assert fd.pdist(table).tolist() == DISTANCES
    assert fd.topk(table, [[3, 3]], k=1)[1].ravel().tolist() == [np.sqrt(18), 1, np.sqrt(13)]
    assert fd.dedup(table, max_distance=1).keep.tolist() == [True, True, False]
    assert fd.Sets.from_iterables(frame({"first": ["a", "b", "c"], "second": ["b"] * 3})).sizes.tolist() == [2, 1, 2]


def test_the_same_columns_in_another_order_are_refused(frame):
    A, B = frame({"x": [0.0], "y": [10.0]}), frame({"y": [10.0], "x": [0.0]})
    for call in (
        lambda: fd.cdist(A, B),
        lambda: fd.paired(A, B, lambda u, v: 0),
        lambda: fd.dedup(A, against=B, max_distance=1, priority=[1]),
        lambda: fd.Index(A).topk(B, k=1),
        lambda: fd.cdist([[0, 0]], A, w=pytest.importorskip("pandas").Series({"y": 1, "x": 2})),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()
    assert fd.cdist(A, A).item() == fd.cdist(A, frame({"y": [0], "z": [10]})).item() == 0


def test_labels_stay_exact_and_nulls_match_nothing(frame, column):
    top = [2**63 + 1, 2**63 + 2]
    for other in 1, -1, 0.5:
        rows = [[label, other] for label in top]
        for given in rows, frame({"a": np.array(top, "u8"), "b": [other] * 2}):
            assert fd.topk(given, k=1, metric="hamming")[1].tolist() == [[0.5], [0.5]]
    index = fd.Index(np.array([[top[0], 1]], "u8"), "hamming")
    index.add([[top[1], 1]])
    assert index.pairs([[top[1], 1]], max_distance=0).j.tolist() == [1]
    assert fd.pdist(frame({"a": ["x", None, None]}), "hamming").tolist() == [1, 1, 1]


def test_nulls_that_conversion_would_lose():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    for table in pa.table({"a": pa.array([1, None, 5]).dictionary_encode()}), pd.DataFrame({"a": [1, pd.NA, 5]}):
        np.testing.assert_array_equal(fd.pdist(table), [np.nan, 4, np.nan])


def test_masked_is_missing():
    masked = np.ma.masked_equal([[1, -9], [1, 5]], -9)
    for rows in masked, list(masked), masked.astype("f4"), masked.astype("u1"):
        assert fd.pdist(rows, "nan_euclidean").tolist() == [0]
    assert fd.pdist(np.ma.masked_equal([[2**60, 0], [2**60 + 1, 1]], 0), "hamming").tolist() == [1]
    assert np.isnan(fd.pdist(np.ma.array(["a", "b"], mask=[True, False])))
    for call in (
        lambda: fd.Bits(masked.astype("u1")),
        lambda: fd.Bits.from_bool(masked > 0),
        lambda: fd.Bits.from_ints(masked[:, 1]),
        lambda: fd.pdist(np.eye(2), w=masked[:, 1]),
        lambda: fd.dedup(np.eye(2), max_distance=1, priority=masked[:, 1]),
    ):
        with pytest.raises(ValueError, match=r"row 0.*missing|missing.*row 0"):
            call()


def test_nulls_are_no_bits(frame, column):
    for values in [5, None], [2**62 + 1, None]:
        with pytest.raises(ValueError, match="row 1 of values has a missing value"):
            fd.Bits.from_ints(column(values))
    with pytest.raises(ValueError, match="row 1 of rows has a missing value"):
        fd.Bits.from_bool(frame({"a": [True, None], "b": [True, False]}))


def test_integers_keep_the_width_of_their_type():
    pa, pd, pl = map(pytest.importorskip, ["pyarrow", "pandas", "polars"])
    columns = [pa.array([-1], "int32"), pa.chunked_array([[-1]], "int32"), pl.Series([-1], dtype=pl.Int32)]
    for values in *columns, pd.Series([-1], dtype="Int32"), pd.Series([-1], dtype="int32[pyarrow]"):
        assert fd.Bits.from_ints(values).packed.tolist() == [[255] * 4]


def test_missing_number_is_nan(frame):
    np.testing.assert_array_equal(fd.pdist(frame({"x": [0, None, 0], "y": [0, 4, 1]})), [np.nan, 1, np.nan])


def test_column_of_text_in_a_frame_is_refused(frame):
    with pytest.raises(ValueError, match=r"real numbers.*'ann'"):
        fd.pdist(frame({"name": ["ann", "bob"], "x": [0, 3]}))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_pandas_types_that_numpy_lacks(backend):
    pd, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")

    def frame(**columns):
        return pd.DataFrame(columns).convert_dtypes(dtype_backend=backend)

    assert fd.pdist(frame(x=[0, None, 0], y=[0, 4, 1.5]), "nan_euclidean").tolist() == [32**0.5, 1.5, 12.5**0.5]
    assert fd.pdist(frame(x=[2**60, 2**60 + 1], y=[True, True]), "hamming").tolist() == [0.5]
    assert fd.pdist(fd.Bits.from_bool(frame(x=[True, False], y=[0, 1]))).tolist() == [2]


def test_column_of_vectors(column):
    assert fd.pdist(column(POINTS)).tolist() == DISTANCES
    with pytest.raises(ValueError, match="row 1 of X has 1 values where earlier rows have 2"):
        fd.pdist(column([[0, 0], [1]]))
    with pytest.raises(ValueError, match=r"row 0 of X is (None|nan)"):
        fd.pdist(column([None, [1, 2]]))


def test_columns_of_fixed_width():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    points = np.array(POINTS, np.float32)
    for column in pa.FixedShapeTensorArray.from_numpy_ndarray(points), pa.array(POINTS, pa.list_(pa.float32(), 2)):
        assert fd.pdist(column).tolist() == DISTANCES
        assert fd.pdist(column[1:]).tolist() == DISTANCES[2:]
    lists = pa.FixedSizeListArray.from_arrays(points.ravel(), 2)
    in_pandas = pytest.importorskip("pandas").arrays.ArrowExtensionArray(lists)
    for column in pl.Series(points), lists, pa.chunked_array([lists]), sys.modules["pandas"].Series(in_pandas):
        assert fd.pdist(column).tolist() == DISTANCES
        assert np.shares_memory(as_rows(column, "X").array, points)
    with pytest.raises(ValueError, match="row 1 of X is None"):
        fd.pdist(pa.array([[1, 2], None], lists.type))


def test_column_of_strings(column):
    assert fd.pdist(column(["kitten", "sitting"])).tolist() == [3]
    assert fd.pdist(fd.Sets.from_texts(column(["a b c", "a b d"]), shingle=1)).tolist() == [0.5]
    assert np.isnan(fd.pdist(column(["a", None]))).tolist() == [True]


def test_column_of_sets(column):
    sets = fd.Sets.from_iterables(column([["a", "b"], ["b"], []]))
    assert fd.cdist(sets, fd.Sets.from_iterables([["b"]])).ravel().tolist() == [0.5, 0, 1]


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (fd.Bits, [b"\xff\0", b"\x0f\0"]),
        (fd.Bits.from_hex, ["ff00", "0f00"]),
        (lambda values: fd.Bits.from_ints(values, 16), [0xFF00, 0x0F00]),
        (fd.Bits.from_bool, [[True] * 8 + [False] * 8, [False] * 4 + [True] * 4 + [False] * 8]),
    ],
)
def test_column_of_codes(column, make, values):
    assert make(column(values)).packed.tolist() == [[255, 0], [15, 0]]


def test_columns_as_arguments(column):
    assert fd.dedup(POINTS, max_distance=1, priority=column([1, 2, 3])).keep.tolist() == [False, True, True]
    assert fd.pdist(POINTS, "cityblock", w=column([2, 0])).tolist() == [6, 0, 6]


def test_tensors(rng):
    torch = pytest.importorskip("torch")
    X = rng.normal(size=(300, 20))
    for dtype in np.float64, np.float32, np.float16, np.int8:
        array = X.astype(dtype)
        tensor = torch.from_numpy(array)
        np.testing.assert_array_equal(fd.cdist(tensor, tensor[::2]), fd.cdist(array, array[::2]))
        np.testing.assert_array_equal(fd.topk(tensor.T, k=3), fd.topk(array.T, k=3))
    np.testing.assert_allclose(fd.pdist(torch.from_numpy(X)), torch.pdist(torch.from_numpy(X)), rtol=1e-12)
    assert fd.pdist(list(torch.tensor(POINTS))).tolist() == DISTANCES
    assert fd.distance.euclidean(torch.zeros(2), torch.tensor([3, 4])) == 5
    assert fd.pdist(fd.Bits.from_bool(torch.eye(2) > 0)).tolist() == [2]
    assert fd.pdist(fd.Bits(torch.eye(2, dtype=torch.uint8))).tolist() == [2]
    assert fd.pdist(fd.Bits.from_ints(torch.tensor([0, 7]))).tolist() == [3]
    assert fd.pdist(fd.Sets.from_iterables(torch.tensor([[1, 2], [2, 1]]))).tolist() == [0]
    for options in {"requires_grad": True}, {"dtype": torch.bfloat16}:
        tensor = torch.tensor([[1.0, 0], [1, 1]], **options)
        for rows in tensor, list(tensor):
            assert fd.pdist(rows, "cosine") == pytest.approx([1 - 0.5**0.5], rel=1e-15)


@pytest.mark.parametrize(("function", "options"), [("phash", {}), ("dhash", {"hash_size": 5}), ("colorhash", {})])
def test_imagehash(rng, function, options):
    imagehash, image = pytest.importorskip("imagehash"), pytest.importorskip("PIL.Image")
    pictures = [image.fromarray(rng.integers(256, size=(6, 6, 3), dtype=np.uint8)) for _ in range(9)]
    hashes = [getattr(imagehash, function)(picture, **options) for picture in pictures]
    expected = [[a - b for b in hashes] for a in hashes]
    assert fd.cdist(hashes, fd.Bits(tuple(hashes))).tolist() == expected
    assert fd.Bits(hashes).nbits == len(hashes[0])
    texts, nbits = list(map(str, hashes)), len(hashes[0])
    shortened = [text.lstrip("0") or "0" for text in texts]
    for codes in fd.Bits.from_hex(texts), fd.Bits.from_hex(texts, nbits), fd.Bits.from_hex(shortened, nbits):
        assert fd.cdist(hashes, codes).tolist() == fd.cdist(codes[:], hashes).tolist() == expected
        for first, later in (hashes, codes), (codes, hashes):
            index = fd.Index(first)
            index.add(later)
            assert index.topk(later, k=18)[1].tolist() == np.sort(np.tile(expected, 2)).tolist()
    with pytest.raises(ValueError, match=r"row 9 has 256 bits"):
        fd.pdist([*hashes, imagehash.phash(pictures[0], 16)])


def test_hex_loses_no_set_bit():
    assert fd.pdist(fd.Bits.from_hex(["0000000", "0000007"], nbits=25)).tolist() == [3]
    assert fd.pdist(fd.Bits.from_hex(["10ff", "0ff"], nbits=16)).tolist() == [1]
    for code, order in ("2000000", "big"), ("00000001", "big"), ("0000000001", "big"), ("00000002", "little"):
        with pytest.raises(ValueError, match=r"row 0.*25"):
            fd.Bits.from_hex([code], 25, order)
    with pytest.raises(ValueError, match="differ in width"):
        fd.cdist(fd.Bits.from_hex(["2000000"]), fd.Bits.from_ints([0], 25))


@pytest.mark.parametrize("method", ["GetCountFingerprint", "GetSparseCountFingerprint"])
def test_rdkit_counts(method):
    chem, structs = pytest.importorskip("rdkit.Chem"), pytest.importorskip("rdkit.DataStructs")
    morgan = pytest.importorskip("rdkit.Chem.rdFingerprintGenerator").GetMorganGenerator()
    smiles = ["CCO", "CCCO", "CCCCCCCO", "c1ccccc1O", "CC(=O)Oc1ccccc1C(=O)O"]
    vectors = [getattr(morgan, method)(chem.MolFromSmiles(each)) for each in smiles]
    expected = np.array([structs.BulkTanimotoSimilarity(vector, vectors) for vector in vectors])
    for metric in None, "tanimoto":
        np.testing.assert_allclose(fd.similarity(vectors, metric=metric), expected, rtol=1e-15)
    index = fd.Index(vectors[:2], "tanimoto")
    index.add(vectors[2:])
    found = index.pairs(vectors, min_similarity=0.3)
    np.testing.assert_array_equal([found.i, found.j], np.nonzero(expected >= 0.3))
    with pytest.raises(ValueError, match="Dice"):
        fd.pdist(vectors, "dice")


def test_rdkit():
    chem, structs = pytest.importorskip("rdkit.Chem"), pytest.importorskip("rdkit.DataStructs")
    morgan = pytest.importorskip("rdkit.Chem.rdFingerprintGenerator").GetMorganGenerator()
    molecules = list(map(chem.MolFromSmiles, ["CCO", "CCCO", "c1ccccc1O", "CC(=O)Oc1ccccc1C(=O)O"]))
    for fingerprint in morgan.GetFingerprint, pytest.importorskip("rdkit.Chem.MACCSkeys").GenMACCSKeys:
        vectors = list(map(fingerprint, molecules))
        expected = [list(structs.BulkTanimotoSimilarity(vector, vectors)) for vector in vectors]
        assert fd.similarity(vectors).tolist() == expected
        assert fd.pdist(vectors[:2]).tolist() == [(vectors[0] ^ vectors[1]).GetNumOnBits()]
        assert fd.similarity(vectors, fd.Bits.from_bool(list(map(list, vectors)))).tolist() == expected
        assert fd.similarity(pytest.importorskip("pandas").Series(vectors)).tolist() == expected
    with pytest.raises(ValueError, match="row 0 is None"):
        fd.pdist([None, *vectors])
    with pytest.raises(TypeError, match="ExplicitBitVect"):
        fd.pdist(list(map(morgan.GetSparseFingerprint, molecules)))


def python(code, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"} | variables
    options = {"cwd": Path(__file__).parents[2], "env": environment, "capture_output": True, "text": True}
    process = subprocess.run([sys.executable, "-c", code], **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


THREADS = """
import os, numpy as np, fastdist as fd
def new_threads(**options):
    X, before = np.ones((700, 50)), len(os.listdir("/proc/self/task"))
    fd.cdist(X, X, **options), fd.topk(X, k=1, **options), fd.dedup(X, max_distance=1, **options)
    return len(os.listdir("/proc/self/task")) - before
"""


@pytest.mark.skipif(sys.platform != "linux" or fd.info()["threads"] < 2, reason="counts threads, so needs two cores")
class TestThreadLimits:
    @pytest.mark.skipif(not fd.info()["openmp"], reason="threadpoolctl finds only OpenMP's threads")
    def test_threadpoolctl(self):
        pytest.importorskip("threadpoolctl")
        code = """
import threadpoolctl
with threadpoolctl.threadpool_limits(1):
    print(fd.info()["threads"], new_threads())
print(new_threads() > 0)
"""
        assert python(THREADS + code).split() == ["1", "0", "True"]

    def test_omp_num_threads(self):
        code = 'print(fd.info()["threads"], new_threads(), new_threads(workers=2))'
        assert python(THREADS + code, OMP_NUM_THREADS="1").split() == ["1", "0", "1"]


def test_without_optional_packages():
    code = """
import sys
sys.modules.update(dict.fromkeys("scipy sklearn joblib dask distributed matplotlib pandas threadpoolctl".split()))
import fastdist as fd
found = fd.pairs([[0], [1]], max_distance=1)
for attempt in "import fastdist.sklearn", "import fastdist.dask", "found.to_sparse()":
    try:
        exec(attempt)
    except ImportError as error:
        print(str(error).partition(": ")[2])
"""
    assert python(code).splitlines() == [
        'pip install "scikit-learn>=1.6"',
        'pip install "dask[array,distributed]"',
        "pip install scipy",
    ]
