import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastdist._scipy.condensed import is_valid_dm, is_valid_y, num_obs_dm, num_obs_y, squareform

DTYPES = ["?", "i1", "f2", "f4", ">f4", "u4", "f8", "i8", "g", "D", "U3", "S3", "m8[s]", "O"]


def symmetric(rng, n, dtype=float):
    """A condensed vector and its matrix."""
    vector = rng.integers(0, 100, n * (n - 1) // 2).astype(dtype)
    matrix = np.zeros((n, n), dtype)
    matrix[np.triu_indices(n, 1)] = matrix.T[np.triu_indices(n, 1)] = vector
    return vector, matrix


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 63, 64, 65, 130, 700])
def test_round_trip(rng, n, dtype):
    vector, matrix = symmetric(rng, n, dtype)
    assert_array_equal(squareform(vector), matrix, strict=True)
    assert_array_equal(squareform(matrix, checks=matrix.dtype.kind not in "SU"), vector, strict=True)


def test_any_layout(rng):
    vector, matrix = symmetric(rng, 70)
    assert_array_equal(squareform(np.repeat(vector, 2)[::2]), matrix)
    assert_array_equal(squareform(np.frombuffer(b"\0" + vector.tobytes(), offset=1)), matrix)
    assert_array_equal(squareform(np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(70, 70)), vector)
    assert_array_equal(squareform(np.asfortranarray(np.triu(matrix)), checks=False), vector)


def test_empty():
    assert squareform([]).tolist() == [[0]]
    assert squareform(np.zeros((0, 0))).shape == squareform([[0]]).shape == (0,)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "i4", "u1", "D"])
@pytest.mark.parametrize("n", [2, 65, 700])
def test_one_wrong_entry_is_found_anywhere(rng, n, dtype):
    _, matrix = symmetric(rng, n, dtype)
    for i, j in [(0, 0), (n - 1, n - 1), (0, n - 1), (n - 1, n - 2), *rng.integers(0, n, (5, 2))]:
        wrong = matrix.copy()
        wrong[i, j] += 1
        assert not is_valid_dm(wrong)
        assert not is_valid_dm(wrong, tol=0.5)
        assert is_valid_dm(wrong, tol=1)
        with pytest.raises(ValueError, match="diagonal" if i == j else "symmetric"):
            squareform(wrong)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8"])
def test_values_are_compared_not_bytes(dtype):
    assert is_valid_dm(np.array([[-0.0, 0.0], [-0.0, 0]], dtype))
    assert is_valid_dm(np.array([[0, np.inf], [np.inf, 0]], dtype), tol=1e-3)
    assert not is_valid_dm(np.array([[0, np.nan], [np.nan, 0]], dtype))


@pytest.mark.parametrize(
    ("X", "force", "message"),
    [
        ([1, 2], "no", "binomial"),
        (np.zeros((2, 3)), "no", "square"),
        (np.zeros((2, 2, 2)), "no", "3-D"),
        ([1], "ToVector", "tovector"),
        ([[0]], "TOMATRIX", "tomatrix"),
    ],
)
def test_squareform_refuses(X, force, message):
    with pytest.raises(ValueError, match=message):
        squareform(X, force, checks=False)


def test_validators():
    assert is_valid_dm([[0, -1], [-1, 0]])
    assert is_valid_dm(np.zeros((0, 0)))
    assert is_valid_dm([[False, True], [True, False]], tol=0.5)
    assert not is_valid_dm(np.zeros((1, 3)))
    assert not is_valid_dm([[-5]], tol=0.1)
    assert is_valid_y([])
    assert not is_valid_y([[1]])
    with pytest.warns(UserWarning, match="'mine'") as caught:
        assert not is_valid_y([1, 2], warning=True, name="mine")
    assert caught[0].filename == __file__


def test_counting_rows():
    assert num_obs_dm([[1, 2], [3, 4]]) == 2
    assert num_obs_dm(np.zeros((0, 0))) == 0
    with pytest.raises(ValueError, match="NaN"):
        num_obs_dm([[0, np.nan], [1, 0]])
    with pytest.raises(ValueError, match="empty"):
        num_obs_y([])


@pytest.mark.parametrize("n", [2, 46_341, 65_537, 2**31 + 1])
def test_lengths_beyond_32_bits(n):
    length = n * (n - 1) // 2
    assert num_obs_y(np.broadcast_to(False, length)) == n
    assert not is_valid_y(np.broadcast_to(False, length + 1))
