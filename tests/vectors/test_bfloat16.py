"""bfloat16 is read where it lies, and gives what the same values give as float32."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastdist as fd
from fastdist import distance
from fastdist._rows.foreign import BFLOAT16
from tests.examples import METRICS, params_for, rows_for
from tests.workloads import WORKLOADS, fingerprint


@pytest.fixture(params=["torch", "ml_dtypes"])
def halved(request):
    """Makes rows of bfloat16, and the same as float32."""
    package = pytest.importorskip(request.param)

    def make(X):
        if request.param == "torch":
            tensor = package.tensor(X).bfloat16()
            return tensor.requires_grad_(), tensor.detach().float().numpy()
        array = X.astype(package.bfloat16)
        return array, array.astype(np.float32)

    return make


def test_every_value_is_read():
    bits = np.arange(2**16, dtype=np.uint16)[:, None]
    with np.errstate(invalid="ignore"):
        expected = (bits.astype(np.uint32) << 16).view(np.float32).astype(float)
    assert_array_equal(fd.similarity(bits.view(BFLOAT16), [[1]], "inner_product"), expected)


def test_every_metric(halved, rng):
    for metric in METRICS:
        X, same = halved(0.99 * rows_for(metric, rng, 200, 37))
        params = {} if metric in ("seuclidean", "mahalanobis") else params_for(metric, rng, 37)
        for dtype in np.float64, np.float32:
            expected = fd.cdist(same, same, metric, dtype=dtype, **params)
            assert_array_equal(fd.cdist(X, X, metric, dtype=dtype, **params), expected, metric)
            assert_array_equal(fd.cdist(same, X, metric, dtype=dtype, **params), expected, metric)


@pytest.mark.parametrize("name", ["distributions", "embeddings", "points"])
def test_every_call(name, halved, rng):
    workload = next(each for each in WORKLOADS if each.name == name)
    X, same = halved(workload.rows(rng, 400))
    with workload.forced():
        found, expected = (
            [fingerprint(call()) for call in workload.calls(rows, rows[::4]).values()] for rows in (X, same)
        )
    assert found == expected


def test_beside_other_rows_and_outside_the_kernels(halved, rng):
    X, same = halved(rng.normal(size=(40, 6)))
    assert_array_equal(fd.pdist(X.T), fd.pdist(same.T))
    assert_array_equal(fd.pdist(list(X)), fd.pdist(same))
    assert_array_equal(fd.pdist(X, np.dot), fd.pdist(same, np.dot))
    assert_array_equal(fd.cdist(X, same.astype(np.longdouble)), fd.cdist(same, same.astype(np.longdouble)))
    assert_array_equal(fd.Mahalanobis().fit(X).distance(X), fd.Mahalanobis().fit(same).distance(same))
    assert distance.cosine(X[0], X[1]) == distance.cosine(same[0], same[1])
    with pytest.raises(ValueError, match="row 0 of X has a negative entry"):
        fd.pdist(-abs(X), "hellinger")
    index, more = fd.Index(X[:20]), rng.normal(size=(30, 6))
    for rows in X[20:], more, X:
        index.add(rows)
    expected = fd.topk(same, np.vstack([same, more, same]), k=4)
    assert_array_equal(pickle.loads(pickle.dumps(index)).topk(X, k=4), expected)


def test_nothing_is_widened_whole(halved, rng):
    X, same = halved(rng.random((8000, 512), np.float32))
    tracemalloc.start()
    for metric in "cosine", "hellinger", "seuclidean":
        fd.cdist(X[:2], X, metric, workers=1)
    peak, index = tracemalloc.get_traced_memory()[1], fd.Index(X)
    index.add(X[:5])
    kept = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < same.nbytes / 4
    assert kept < same.nbytes * 0.6
