"""Random inputs that are as awkward as they can be."""

import ctypes
import math
import mmap
import os

import numpy as np

DTYPES = [*"?bBhHiIqQefd", *"fd" * 4, ">f8", ">f4", ">i2"]
SIZES = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 97, 129, 257]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def guarded(size, at_end):
    """Bytes that touch, with one end, a page that may not be read."""
    if os.name != "posix" or "FASTDIST_NO_GUARD_PAGES" in os.environ:
        return np.empty(size, np.uint8)
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, (size // page + 3) * page), np.uint8)
    for guard in memory[:page], memory[-page:]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0) == 0
    return memory[-page - size : -page] if at_end else memory[page : page + size]


def guarded_empty(rng, shape, dtype):
    return guarded(math.prod(shape) * np.dtype(dtype).itemsize, rng.random() < 0.7).view(dtype).reshape(shape)


def laid_out(rng, array):
    """A read-only equal of the array, beside a guard page, and often strided, reversed, transposed or misaligned."""
    shape, strides = array.shape, np.zeros(array.ndim, int)
    plain, span = rng.random() < 0.5, array.itemsize
    for axis in range(array.ndim)[::-1] if plain else rng.permutation(array.ndim):
        strides[axis] = span + (0 if plain else pick(rng, [0, 0, 0, 1, array.itemsize]))
        span += strides[axis] * max(shape[axis] - 1, 0)
    odd = int(rng.random() < 0.15)
    memory = guarded(int(span) + odd, rng.random() < 0.7)
    view = np.ndarray(shape, array.dtype, memory, 0, strides)
    view = view[tuple(slice(None, None, 1 if plain else pick(rng, [1, -1])) for _ in shape)]
    view[...] = array
    view.flags.writeable = False
    return view


def numbers(rng, shape, dtype, signed=True):
    """Ordinary, tied or far-flung values, sometimes with a sprinkling of the type's extremes."""
    dtype = np.dtype(dtype)
    values = pick(rng, [rng.standard_normal(shape) * 3, rng.integers(-1, 3, shape), rng.integers(0, 2, shape)])
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        values = values * 2.0 ** pick(rng, [0, 0, 0, limits.maxexp // 2, limits.maxexp - 6, limits.minexp - 5])
        values = values + pick(rng, [0, 0, 0, 0, 1000])
        extremes = [0, -0.0, limits.max, limits.min, limits.tiny, limits.smallest_subnormal, np.inf, -np.inf, np.nan]
    else:
        values = values.astype(int)
        extremes = [0, 1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
    array = (values if signed else abs(values)).astype(dtype)
    extremes = np.array([value for value in extremes if signed or not value < 0], dtype)
    sprinkled = rng.random(shape) < pick(rng, [0, 0, 0.01, 0.3])
    array[sprinkled] = rng.choice(rng.choice(extremes, 2), sprinkled.sum())
    return with_copies(rng, array)


def with_copies(rng, rows):
    return rows[rng.integers(0, len(rows), len(rows))] if len(rows) and rng.random() < 0.4 else rows


def texts(rng, count, lengths):
    """Variations on one string."""
    alphabet = pick(
        rng, ["ab", "a\0\xff", "abcdefghijklmnopqrstuvwxyz", "a\u0161\ud800\uffff", "a\U00010061\U0010ffff"]
    )
    base, share = rng.integers(0, len(alphabet), max(lengths)), pick(rng, [0.02, 0.2, 1])
    rows = np.where(rng.random((count, len(base))) < share, rng.integers(0, len(alphabet), (count, len(base))), base)
    return ["".join([alphabet[code] for code in row[: pick(rng, lengths)]]) for row in rows.tolist()]


def junk():
    """What no argument is meant to be, or only just."""
    from scipy.sparse import coo_array, csr_array

    import fastdist as fd

    return [
        *[None, True, 0, 1, -1, 2**31, 2**63, -(2**70), 0.5, 1e308, np.nan, np.inf, -np.inf, 1j, np.float32(2)],
        *["", "x", b"x", "euclidean", object(), int, {}, {1: 2}, {1, 2}, range(3), iter([1, 2, 3]), slice(2)],
        *[[], [[]], [[], []], [[[]]], [None], [[None] * 3], [[1, 2, 3], [1]], ["a", 1], [b"a"], [["a", "b", "c"]]],
        *[[[2**70] * 3] * 4, [np.nan] * 3, [-1, -1, -1], [0, 0, 0], [[np.inf] * 3] * 3, ["a", "bc", "", "d"]],
        *[np.ones(shape) for shape in [(), 0, 1, 3, 4, (0, 0), (0, 3), (4, 0), (1, 3), (3, 3), (4, 2), (4, 3, 3)]],
        *[np.ones((4, 3), dtype) for dtype in ["g", "D", "O", "S2", "U2", "M8[s]", "m8[s]", "i4,f4", ">u8", "?"]],
        *[np.ones(3, dtype) for dtype in ["g", "D", "O", "U2", "M8[s]", "i4,f4"]],
        np.ma.masked_equal(np.arange(12.0).reshape(4, 3), 4),
        np.broadcast_to(1.0, (4, 3)),
        csr_array(np.ones((4, 3))),
        coo_array(np.ones((0, 3))),
        fd.Bits(np.ones((4, 0), np.uint8)),
        fd.Bits.from_ints([1, 2, 3, 4]),
        fd.Sets.from_iterables([[], [1], [2], [1]]),
        fd.Mahalanobis(),
    ]
