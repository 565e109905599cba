"""Small cases whose answers come from exact or 50-digit arithmetic. Each stands for a kind of fault."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import fastdist as fd
from fastdist import distance

P, Q = [0.5, 0.5], [0.9, 0.1]
LOW, HIGH = np.full(70_000, -128, np.int8), np.full(70_000, 127, np.int8)


@pytest.mark.parametrize(
    ("metric", "u", "v", "params", "expected"),
    [
        ("euclidean", [1e8], [1e8 + 1], {}, 1),
        ("euclidean", np.float32([512695]), np.float32([512804]), {}, 109),
        ("euclidean", np.float32([512695]), np.float32([512804]), {"dtype": np.float32}, 109),
        ("euclidean", np.float16([300, 400]), np.float16([0, 0]), {}, 500),
        ("cityblock", np.float16([60000]), np.float16([-60000]), {}, 120000),
        ("cityblock", LOW, HIGH, {}, 17_850_000),
        ("sqeuclidean", LOW, HIGH, {}, 4_551_750_000),
        ("euclidean", LOW, HIGH, {}, 67466.6584321471),
        ("cosine", [1, 1, 1], [1, 1, 1], {}, 0),
        ("cosine", [1, 1, 1], [-1, -1, -1], {}, 2),
        ("cosine", [1, 0], [1, 1e-9], {}, 5e-19),
        ("cosine", [1, 2, 3], [1, 1, 5], {"w": [1, 2, 3]}, 0.0564358048795035),
        ("correlation", [1, 2, 3], [1, 1, 5], {"w": [1, 2, 3]}, 0.105572809000084),
        ("hellinger", [1 / 9] * 9, [1 / 9] * 9, {}, 0),
        ("haversine", np.radians([3, 0]), np.radians([-3, 180]), {}, np.pi),
        ("haversine", np.radians([8, 0]), np.radians([-8, 180]), {}, np.pi),
        ("haversine_km", [0, 179.5], [0, -179.5], {}, 6371.0088 * np.pi / 180),
        ("haversine_km", [8, 0], [-8, 180], {}, 6371.0088 * np.pi),
        ("haversine_km", [90, 10], [90, -70], {}, 0),
        ("haversine_km", [12, 180], [12, -180], {}, 0),
        ("haversine_km", [nan, 0], [0, 0], {}, nan),
        ("haversine_km", [0, inf], [0, 0], {}, nan),
        ("minmax", [4, 1], [1, 1], {}, 0.6),
        ("minmax", [4, 1], [1, 1], {"w": [1, 6]}, 0.3),
        ("minmax", [1.6e308, 4e307], [4e307, 4e307], {}, 0.6),
        ("minmax", [0, 0], [0, 0], {}, 1),
        ("minmax", [1, nan], [1, 1], {}, nan),
        ("minmax", [1, 1], [1, inf], {}, nan),
        ("nan_euclidean", [0, nan, 0], [3, 1, 4], {}, 6.12372435695795),
        ("nan_euclidean", [0, nan], [nan, 1], {}, nan),
        ("hamming", [1, 1, 1, 1], [1, 0, 0, 1], {}, 0.5),
        ("jaccard", [0, 1, 1, 1], [1, 0, 1, 1], {}, 0.5),
        ("jaccard", [1, 1, 1, 1, 1], [1, 1, 1, 1, 0], {}, 0.2),
        ("jaccard", [0, 0], [0, 0], {}, 0),
        ("tanimoto", [1, 2, 3], [1, 1, 5], {}, 5 / 23),
        ("tanimoto", [1], [4], {}, 9 / 13),
        ("tanimoto", [1], [-1], {}, 4 / 3),
        ("tanimoto", [0, 0], [0, 0], {}, 0),
        ("bhattacharyya", [1, 0], [0, 1], {}, inf),
        ("hellinger", [1, 0], [0, 1], {}, 1),
        ("kl", [1, 1], [1, 0], {}, inf),
        ("kl", [1, 0], [1, 1], {}, np.log(2)),
        ("kl", [1, 0, 1], [1, 0, 1], {}, 0),
        ("alpha", [1, 0], [0, 1], {"alpha": 0.5}, 16 / 3),
        ("alpha", [1, 1], [1, 0], {"alpha": 3}, inf),
        ("alpha", [1, 0], [1, 1], {"alpha": 3}, 0.5),
    ],
)
def test_exact_values(metric, u, v, params, expected):
    results = [fd.cdist([u] * copies, [v] * copies, metric, **params)[-1, -1] for copies in (1, 40)]
    results.append(fd.pdist([u, v], metric, **params)[0])
    if "dtype" not in params:
        results.append(fd.paired([u], [v], metric, **params)[0])
        results += [getattr(distance, metric)(u, v, **params)] if metric in distance.__all__ else []
    assert_allclose(results, expected, rtol=2e-14)  # The expected values have 15 digits.
    assert metric != "cosine" or max(results) <= 2


@pytest.mark.parametrize(
    ("metric", "params", "expected"),
    [
        ("bhattacharyya", {}, 0.111571776),
        ("hellinger", {}, 0.324919696),
        ("kl", {}, 0.510825624),
        ("alpha", {"alpha": 0}, 0.422291236),
        ("alpha", {"alpha": 0.5}, 0.461246693),
        *[("alpha", {"alpha": 1 + step}, 0.510825624) for step in (-1e-12, 0, 1e-12)],
        *[("alpha", {"alpha": -1 + step}, 0.368064207) for step in (-1e-12, 0, 1e-12)],
    ],
)
def test_distributions(metric, params, expected):
    assert_allclose(fd.cdist([P], [Q], metric, **params), expected, atol=1e-9)
    assert_allclose(fd.cdist([[7, 7]], [[9, 1]], metric, **params), expected, atol=1e-9)
    densities = np.divide([P, Q], [0.1, 4])
    assert_allclose(fd.pdist(densities, metric, w=[0.1, 4], **params), expected, atol=1e-9)
    with pytest.raises(ValueError, match="row 1"):
        fd.cdist([P], [Q, [2, -1]], metric, **params)


def test_latitudes_in_degrees_are_refused():
    with pytest.raises(ValueError, match=r"row 1.*radians|radians.*row 1"):
        fd.pdist([[0.5, 0.1], [48.9, 2.4]], "haversine")


def test_an_offset_leaves_the_ranking():
    indices, distances = fd.topk(np.float32([[1000]]), np.float32([[1000.125], [1000.0625], [1000.25]]), k=3)
    assert (indices.tolist(), distances.tolist()) == ([[1, 0, 2]], [[0.0625, 0.125, 0.25]])


def test_self_distances():
    X = np.array([[1.1, 2.2], [3.3, 4.4]])
    D = fd.cdist(X, X)
    assert_allclose(D, [[0, 3.11126984], [3.11126984, 0]], rtol=1e-9)
    assert_array_equal(fd.cdist(X, X.copy()), D.T)


def test_any_buffer():
    X = np.array([[0.0, 0], [3, 4]])
    odd = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(2, 2)
    for form in (X.astype(">f8"), X[::-1, ::-1], np.asfortranarray(X), odd):
        assert fd.pdist(form).tolist() == [5]


def test_heights_and_weights():
    people = [[180, 50], [190, 50], [180, 60]]
    for metric, expected in {
        "euclidean": [10, 10, 200**0.5],
        "cityblock": [10, 10, 20],
        "chebyshev": [10, 10, 10],
        "seuclidean": [3**0.5, 3**0.5, 6**0.5],
        "mahalanobis": [2, 2, 2],
    }.items():
        assert_allclose(fd.pdist(people, metric), expected, rtol=1e-14)
    assert_allclose(fd.pdist(people, "seuclidean", V=[40**2, 10**2])[:2], [0.25, 1], rtol=1e-14)


def test_correlated_columns():
    VI = np.linalg.inv([[1, 0.8], [0.8, 1]])
    assert_allclose(fd.cdist([[0, 0]], [[1, 1], [1, -1]], "mahalanobis", VI=VI), [[1.05409255, 3.16227766]])


def test_film_viewers_rank_differently_by_cosine_and_jaccard():
    films = np.arange(100)
    viewer, others = [films < 35], [films < 95, (films >= 13) & (films < 57)]
    assert_allclose(fd.similarity(viewer, others, metric="cosine"), [[0.606977, 0.560612]], atol=1e-6)
    assert_array_equal(fd.similarity(viewer, others, metric="jaccard"), [[35 / 95, 22 / 57]])


@pytest.mark.parametrize(
    ("metric", "u", "v", "expected"),
    [
        ("correlation", [1, 2, 3], [11, 12, 13], 1),
        ("cosine", [1, 2, 3], [11, 12, 13], 74 / (14 * 434) ** 0.5),
        ("pearson", [1, 2, 3], [1, 1, 5], 3**0.5 / 2),
        ("pearson", [1, 2, 3], [4, 4, 4], nan),
        ("tanimoto", [1, 2, 3], [1, 1, 5], 18 / 23),
        ("jaccard", [1, 1, 1, 1, 1], [1, 1, 1, 1, 0], 0.8),
        ("jaccard", [0, 0], [0, 0], 1),
        ("dice", [0, 1, 1, 1], [1, 0, 1, 1], 2 / 3),
        ("bhattacharyya", P, Q, 0.8**0.5),
    ],
)
def test_similarities(metric, u, v, expected):
    assert_allclose(fd.similarity([u], [v], metric=metric), expected, rtol=1e-14)
    assert_allclose(fd.similarity([u, v] * 20, metric=metric)[[0, 39], [39, 0]], expected, rtol=1e-14)


def test_padding_bits_do_not_count():
    bits = fd.Bits(np.uint8([[255, 128], [255, 135], [0, 0]]), nbits=13)
    assert fd.pdist(bits).tolist() == [0, 9, 9]
    assert_allclose(fd.pdist(bits, "russellrao"), [4 / 13, 1, 1])


def test_the_last_partial_word_counts():
    assert fd.pdist(fd.Bits.from_bool([np.arange(65) == 64, np.zeros(65, bool)])).tolist() == [1]


def test_hamming_counts_bits():
    assert fd.pdist(fd.Bits.from_bool(np.array([[1, 1, 1, 1], [1, 0, 0, 1]], bool))).tolist() == [2]
