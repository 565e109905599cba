"""SciPy's functions of two vectors.

Each first tries the compiled path for two real vectors of one length, and leaves everything else to `_general`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._base.docstrings import explained
from .._base.metrics import VECTORS
from .._base.types import Array
from .._native.vectors.float64 import small_pair
from .._native.vectors.parameters import checked_weights
from .._plan.arguments import compare
from .._rows.float_mode import standard_floats
from .._rows.foreign import as_array, unrounded
from .._rows.vector_measures import is_long

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A float, but an array for input of more dimensions. With `Any` for that, callers need not narrow it.
Reduced: TypeAlias = np.float64 | Any

FLOAT64 = np.dtype(np.float64)
BARE = {np.ndarray, list}  # which need not wait for `as_array`
BROADCASTING_ARRAYS = ("minkowski", "euclidean", "sqeuclidean")
NEVER_BROADCASTING = ("correlation", "cosine", "hamming", "seuclidean")
BY_MODULUS = ("minkowski", "euclidean", "cityblock", "chebyshev")


@standard_floats
def _general(name: str, u: Any, v: Any, **params: Any) -> Reduced:
    if hasattr(u, "nnz") or hasattr(v, "nnz"):
        raise ValueError(f"{name} takes dense vectors; give sparse rows to cdist or paired")
    if VECTORS[name].reads == "labels":
        u, v = unrounded(u, as_array(u, "u")), unrounded(v, as_array(v, "v"))
    u, v = as_array(u, "u"), as_array(v, "v")
    if min(u.ndim, v.ndim) == 0 or (max(u.ndim, v.ndim) > 1 and name not in BROADCASTING_ARRAYS):
        raise ValueError(f"Input vector should be 1-D, got shapes {u.shape} and {v.shape}")
    if name in NEVER_BROADCASTING and u.shape != v.shape:
        error = TypeError if name == "seuclidean" else ValueError
        raise error(f"u and v must have the same length, got {len(u)} and {len(v)}")
    if "c" in (u.dtype.kind, v.dtype.kind):
        if name == "sqeuclidean":  # as two real parts, which spares a root
            gaps = u - v
            return _general(name, gaps.real, [0], **params) + _general(name, gaps.imag, [0], **params)
        if name in BY_MODULUS:
            u, v = np.abs(u - v), np.zeros(1)
        elif name == "hamming":
            u, v = u.astype(object), v.astype(object)
        else:
            raise TypeError(f"{name} needs real vectors")
    result = _along_last_axis(name, u, v, params)
    return result.astype(np.longdouble)[()] if is_long(u) or is_long(v) else result[()]


def _along_last_axis(name: str, u: Array, v: Array, params: dict[str, Any]) -> Array:
    u, v = np.broadcast_arrays(u, v)
    rows = (int(np.prod(u.shape[:-1])), u.shape[-1])
    comparison = compare(u.reshape(rows), v.reshape(rows), name, params, None, ("u", "v"))
    return comparison.paired(None).astype(comparison.dtype, copy=False).reshape(u.shape[:-1])


def _pair(name: str, u: ArrayLike, v: ArrayLike, w: ArrayLike | None) -> np.float64:
    result = small_pair(name, u, v, w)
    return _general(name, u, v, w=w) if result is None else result


@explained()
def braycurtis(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """sum(w |u - v|) / sum(w |u + v|).

    >>> from fastdist import distance
    >>> print(distance.braycurtis([1, 0, 0], [0, 1, 0]))
    1.0
    """
    return _pair("braycurtis", u, v, w)


@explained()
def canberra(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """sum(w |u - v| / (|u| + |v|)), with 0 / 0 taken as 0.

    >>> from fastdist import distance
    >>> print(distance.canberra([1, 0, 0], [0, 1, 0]))
    2.0
    """
    return _pair("canberra", u, v, w)


@explained()
def chebyshev(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """The largest |u - v| among the columns of nonzero weight.

    >>> from fastdist import distance
    >>> print(distance.chebyshev([1, 5], [2, 2]))
    3.0
    """
    return _pair("chebyshev", u, v, w)


@explained()
def cityblock(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """sum(w |u - v|), the Manhattan distance.

    >>> from fastdist import distance
    >>> print(distance.cityblock([1, 5], [2, 2]))
    4.0
    """
    return _pair("cityblock", u, v, w)


@explained()
def cosine(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """One minus the cosine of the angle between u and v.

    >>> from fastdist import distance
    >>> print(distance.cosine([1, 0], [0, 1]))
    1.0
    """
    return _pair("cosine", u, v, w)


@explained()
def euclidean(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> Reduced:
    """sqrt(sum(w (u - v)^2)), along the last axis.

    >>> from fastdist import distance
    >>> print(distance.euclidean([0, 0], [3, 4]))
    5.0
    """
    return _pair("euclidean", u, v, w)


@explained()
def hamming(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """The share of the columns, by weight, in which u and v differ.

    >>> from fastdist import distance
    >>> print(distance.hamming([1, 1, 1, 1], [1, 0, 0, 1]))
    0.5
    """
    return _pair("hamming", u, v, w)


@explained()
def dice(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """differing / (2 both + differing), counting nonzero as true and values between 0 and 1 as partly true.

    >>> from fastdist import distance
    >>> print(distance.dice([1, 1, 0], [1, 0, 1]))
    0.5
    """
    return _pair("dice", u, v, w)


@explained()
def jaccard(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """differing / (both + differing), counting nonzero as true; 0 for two empty sets.

    >>> from fastdist import distance
    >>> print(distance.jaccard([0, 1, 1, 1], [1, 0, 1, 1]))
    0.5
    """
    return _pair("jaccard", u, v, w)


@explained()
def rogerstanimoto(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """2 differing / (columns + differing), counting nonzero as true.

    >>> from fastdist import distance
    >>> print(distance.rogerstanimoto([1, 0, 0], [0, 1, 0]))
    0.8
    """
    return _pair("rogerstanimoto", u, v, w)


@explained()
def russellrao(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """The share of the columns in which u and v are not both nonzero.

    >>> from fastdist import distance
    >>> print(distance.russellrao([1, 1, 0, 0], [1, 0, 1, 0]))
    0.75
    """
    return _pair("russellrao", u, v, w)


@explained()
def yule(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """2 (only u) (only v) / (both * neither + (only u) (only v)), counting nonzero as true.

    >>> from fastdist import distance
    >>> print(distance.yule([1, 0, 0], [0, 1, 0]))
    2.0
    """
    return _pair("yule", u, v, w)


@explained()
def sokalsneath(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> np.float64:
    """2 differing / (both + 2 differing), counting nonzero as true.

    >>> from fastdist import distance
    >>> print(distance.sokalsneath([1, 1, 0], [1, 0, 1]))
    0.8
    """
    result = _pair("sokalsneath", u, v, w)
    if result != result:
        raise ValueError("Sokal-Sneath dissimilarity is not defined for vectors that are entirely false")
    return result


@explained()
def sqeuclidean(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None) -> Reduced:
    """sum(w (u - v)^2), along the last axis, in the inputs' own float or complex type.

    >>> from fastdist import distance
    >>> print(distance.sqeuclidean([0, 0], [3, 4]))
    25.0
    """
    if type(u) not in BARE or type(v) not in BARE:
        u, v = as_array(u, "u"), as_array(v, "v")
    u, v = np.asarray(u), np.asarray(v)
    if (result := small_pair("sqeuclidean", u, v, w)) is None:
        result = _general("sqeuclidean", u, v, w=w)
    if u.dtype is FLOAT64 is v.dtype or u.dtype.kind not in "fc" or v.dtype.kind not in "fc":
        return result
    return np.promote_types(u.dtype, v.dtype).type(result)


@explained()
def correlation(u: ArrayLike, v: ArrayLike, w: ArrayLike | None = None, centered: bool = True) -> np.float64:
    """One minus Pearson's correlation, or the cosine distance if not `centered`.

    >>> from fastdist import distance
    >>> print(distance.correlation([1, 2, 3], [3, 2, 1]))
    2.0
    """
    return _pair("correlation" if centered else "cosine", u, v, w)


@explained()
def minkowski(u: ArrayLike, v: ArrayLike, p: float = 2, w: ArrayLike | None = None) -> Reduced:
    """sum(w |u - v|^p)^(1/p), along the last axis, for p > 0.

    >>> from fastdist import distance
    >>> print(distance.minkowski([0, 0, 0], [3, 4, 5], p=3))
    6.0
    """
    result = small_pair("minkowski", u, v, w, {"p": p})
    return _general("minkowski", u, v, p=p, w=w) if result is None else result


@explained()
def seuclidean(u: ArrayLike, v: ArrayLike, V: ArrayLike) -> np.float64:
    """sqrt(sum((u - v)^2 / V)), for column variances V.

    >>> from fastdist import distance
    >>> print(distance.seuclidean([0, 0], [6, 4], [4, 1]))
    5.0
    """
    if type(u) not in BARE or type(V) not in BARE:
        u, V = as_array(u, "u"), as_array(V, "V")
    u, V = np.asarray(u), np.asarray(V)
    if u.ndim == 1 and V.shape != u.shape:
        raise TypeError(f"V must be 1-D and as long as u and v, got shape {V.shape}")
    try:
        params = {"V": checked_weights(V, V.size)}
    except ValueError:
        raise ValueError("V must be a vector of variances, all non-negative") from None
    result = small_pair("seuclidean", u, v, None, params)
    return _general("seuclidean", u, v, **params) if result is None else result


@explained()
def mahalanobis(u: ArrayLike, v: ArrayLike, VI: ArrayLike) -> np.float64:
    """sqrt((u - v) @ VI @ (u - v)), for an inverse covariance VI.

    >>> from fastdist import distance
    >>> print(distance.mahalanobis([1, 1], [0, 0], [[1, 2], [0, 1]]))
    2.0
    """
    result = small_pair("mahalanobis", u, v, None, {"VI": VI})
    return _general("mahalanobis", u, v, VI=VI) if result is None else result


def jensenshannon(
    p: ArrayLike, q: ArrayLike, base: float | None = None, *, axis: int = 0, keepdims: bool = False
) -> Reduced:
    """The root of the Jensen-Shannon divergence of p and q, each scaled to sum 1 along `axis`.

    Logarithms are natural unless `base` is given. With `keepdims` the axis stays, with length 1.

    >>> from fastdist import distance
    >>> print(distance.jensenshannon([1, 0], [0, 1], base=2))
    1.0
    """
    result: Reduced | None = small_pair("jensenshannon", p, q) if axis == 0 and not keepdims else None
    if result is None or result == math.inf:
        result = _jensenshannon_along(as_array(p, "p"), as_array(q, "q"), axis)
        result = np.expand_dims(result, axis) if keepdims else result[()]
    return result if base is None else result / math.sqrt(math.log(base))


@standard_floats
def _jensenshannon_along(p: Array, q: Array, axis: int) -> Array:
    """Unlike the bulk calls, this gives NaN for zeros alone and 0 for no columns, and rescales all-negative input."""
    if "c" in (p.dtype.kind, q.dtype.kind):
        raise TypeError("jensenshannon needs real vectors")
    p, q = (np.moveaxis(each, axis, -1) for each in np.broadcast_arrays(p.astype(float), q.astype(float)))
    if p.shape[-1] == 0:
        return np.zeros(p.shape[:-1])
    with np.errstate(invalid="ignore"):
        p, q = (each / np.sign(each.sum(-1, keepdims=True)) for each in (p, q))
    return _along_last_axis("jensenshannon", p, q, {})
