"""Other packages give their own answers with fastdist under them."""

import inspect
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import pairwise_distances, silhouette_samples, silhouette_score
from sklearn.neighbors import NearestNeighbors

import fastdist as fd
from tests.processes import ENVIRONMENT

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(200, 6)), RNG.integers(0, 4, 200)
SINGLE, GRID = X.astype(np.float32), np.round(X * 3)


def with_row(value):
    return np.vstack([X, np.full(6, value)])


def neighbours(rows, **options):
    return NearestNeighbors(algorithm="brute", **options).fit(rows)


TAKEN = {
    "cdist": lambda: cdist(X, X[:50].tolist(), "minkowski", p=3, w=np.arange(6)),
    "pdist": lambda: pdist(SINGLE, metric="correlation"),
    "out": lambda: pdist(X, out=np.empty(19_900)),
    "sparse silhouette": lambda: silhouette_samples(sparse.csr_array(X), LABELS, metric="cosine"),
    "booleans": lambda: pdist(X > 0, "jaccard"),
    "squareform": lambda: squareform(np.arange(300 * 299 // 2)),
    "linkage": lambda: linkage(X, "ward"),
    "condensed linkage": lambda: linkage(np.random.default_rng(0).random(300 * 299 // 2), method="average"),
    "pairwise": lambda: pairwise_distances(SINGLE),
    "pairwise cityblock": lambda: pairwise_distances(SINGLE, SINGLE[:90], metric="manhattan"),
    "pairwise through SciPy": lambda: pairwise_distances(X, metric="canberra"),
    "silhouette": lambda: silhouette_samples(SINGLE, LABELS),
    "silhouette score": lambda: silhouette_score(X, LABELS, metric="cityblock", sample_size=150, random_state=0),
    "kneighbors": lambda: neighbours(X).kneighbors(),
    "kneighbors with ties": lambda: neighbours(GRID).kneighbors(GRID, 4),
    "radius": lambda: neighbours(X, p=1).radius_neighbors(X, 3),
    "radius on the boundary": lambda: neighbours(GRID).radius_neighbors(GRID, 13**0.5, sort_results=True),
}
LEFT = {
    "small": lambda: pdist(X[:3]),
    "NaN": lambda: pdist(with_row(np.nan), "chebyshev"),
    "overflow": lambda: pdist(with_row(1e200)),
    "constant row": lambda: pdist(with_row(0.1), "correlation"),
    "zero row": lambda: pairwise_distances(with_row(0), metric="cosine"),
    "dice of numbers": lambda: pdist(X, "dice"),
    "tied linkage": lambda: linkage(np.arange(300 * 299 // 2) % 7, "complete"),
    "masked": lambda: pdist(np.ma.masked_less(X, 0)),
    "function": lambda: cdist(X[:20], X, lambda u, v: u @ v),
    "sparse": lambda: pairwise_distances(sparse.csr_array(X)),
}


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert getattr(found, "dtype", None) == getattr(expected, "dtype", None)
    if isinstance(found, tuple) or np.asarray(found).dtype == object:
        for parts in zip(found, expected, strict=True):
            assert_same(*parts)
    else:
        assert_allclose(found, expected, atol=2e-6)  # their Euclidean distance of equal rows is not quite 0


def taken_over(acceleration):
    return sum(count for (_, reason), count in acceleration.calls.items() if reason is None)


@pytest.mark.parametrize("name", TAKEN)
def test_calls_that_are_taken_over(name):
    with fd.accelerate() as acceleration:
        found = TAKEN[name]()
    assert taken_over(acceleration)
    assert_same(found, TAKEN[name]())


@pytest.mark.parametrize("name", LEFT)
def test_calls_that_are_left_alone(name):
    with fd.accelerate() as acceleration:
        found = LEFT[name]()
    assert "left alone, as" in acceleration.report()
    assert not taken_over(acceleration)
    assert_array_equal(found, LEFT[name](), strict=True)


def test_errors_and_warnings_stay_theirs():
    with fd.accelerate():
        with pytest.raises(ValueError, match="Unknown Distance Metric: tanimoto"):
            pdist(X, "tanimoto")
        with pytest.raises(ValueError, match="Number of labels is 1"):
            silhouette_score(X, np.zeros(200))
        with warnings.catch_warnings(record=True, action="always") as caught:
            pairwise_distances(X, metric="jaccard")
    assert "converted to boolean" in str(caught[0].message)


def test_leaving_restores_everything_and_pickles_stay_plain():
    def state():
        return [(each.__code__, dict(vars(each))) for each in (pdist, pairwise_distances)], list(sys.meta_path)

    before, signature = state(), inspect.signature(pdist)
    with fd.accelerate() as outer:
        with pytest.raises(ZeroDivisionError), fd.accelerate():
            _ = 1 / 0
        pdist(X)
        assert inspect.signature(pdist) == signature
        assert b"fastdist" not in pickle.dumps([neighbours(X), pdist, pairwise_distances])
    pdist(X)
    assert (state(), taken_over(outer)) == (before, 1)


def run(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True, **options)


@pytest.mark.native
def test_a_script_runs_unchanged(tmp_path):
    (tmp_path / "beside.py").write_text("from scipy.spatial.distance import pdist")
    script = "import sys, numpy, beside; print(__name__, sys.argv[1:], beside.pdist(numpy.eye(99))[0]); sys.exit(3)"
    (tmp_path / "job.py").write_text(script)
    done = run("-m", "fastdist.accel", "--report", tmp_path / "job.py", "--report", "-m")
    assert (done.returncode, done.stdout) == (3, f"__main__ ['--report', '-m'] {2**0.5}\n")
    assert done.stderr == "scipy.spatial.distance.pdist: 1 taken over\n"


SUITES = {
    "scipy.spatial.tests.test_distance": ("", ["cdist", "pdist", "squareform"]),
    "scipy.cluster.tests.test_hierarchy": ("Linkage or Fcluster or Leaf", ["linkage"]),
    "sklearn.metrics.tests.test_pairwise": ("pairwise_distances and not parallel", ["pairwise_distances"]),
    "sklearn.metrics.cluster.tests.test_unsupervised": ("silhouette", ["silhouette_samples"]),
    "sklearn.neighbors.tests.test_neighbors": (
        "unsupervised or radius_neighbors_b or sort_results or kneighbors_graph or query_equals_train or brute_backend",
        ["ArgKmin.compute", "RadiusNeighbors.compute"],
    ),
}


@pytest.mark.native
@pytest.mark.parametrize("suite", SUITES)
def test_their_own_tests_pass(suite, slow, tmp_path):
    chosen, functions = SUITES[suite]
    options = ["-q", "-p", "tests.accel.plugin", "-p", "no:cacheprovider", "-k", "" if slow else chosen]
    done = run("-m", "pytest", *options, "--pyargs", suite, cwd=tmp_path)
    assert done.returncode == 0, done.stdout[-6000:]
    for function in functions:
        assert re.search(rf"\.{function}: [\d,]+ taken over", done.stdout), done.stdout[-3000:]
