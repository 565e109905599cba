"""Other packages' objects as input, their limits on threads, and doing without them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastdist as fd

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
    with pytest.raises(ValueError, match="row 0 of X is None"):
        fd.pdist(column([None, [1, 2]]))


def test_columns_of_fixed_width():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    points = np.array(POINTS, np.float32)
    for column in pa.FixedShapeTensorArray.from_numpy_ndarray(points), pa.array(POINTS, pa.list_(pa.float32(), 2)):
        assert fd.pdist(column).tolist() == DISTANCES
        assert fd.pdist(column[1:]).tolist() == DISTANCES[2:]
    assert fd.pdist(pl.Series(points)).tolist() == DISTANCES


def test_column_of_strings(column):
    assert fd.pdist(column(["kitten", "sitting"])).tolist() == [3]
    assert fd.pdist(fd.Sets.from_texts(column(["a b c", "a b d"]), shingle=1)).tolist() == [0.5]
    with pytest.raises(ValueError, match="row 1 of X is missing"):
        fd.pdist(column(["a", None]))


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
    if function == "phash":
        assert fd.cdist(hashes, fd.Bits.from_hex(map(str, hashes))).tolist() == expected
    with pytest.raises(ValueError, match=r"row 9 has 256 bits"):
        fd.pdist([*hashes, imagehash.phash(pictures[0], 16)])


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
