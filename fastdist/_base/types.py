"""Names for the types that recur in signatures."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Params: TypeAlias = dict[str, Any]
Progress: TypeAlias = Callable[[float], None] | None  # takes the share of the work that is done

MetricName: TypeAlias = Literal[
    "alpha", "bhattacharyya", "braycurtis", "canberra", "chebyshev", "cityblock", "containment", "correlation",
    "cosine", "damerau_levenshtein", "dice", "euclidean", "hamming", "haversine", "haversine_km", "hellinger",
    "indel", "inner_product", "jaccard", "jaro", "jaro_winkler", "jensenshannon", "kl", "levenshtein", "mahalanobis",
    "minkowski", "minmax", "nan_correlation", "nan_euclidean", "normalized_damerau_levenshtein", "normalized_indel",
    "normalized_levenshtein", "normalized_osa", "osa", "overlap", "rogerstanimoto", "russellrao", "seuclidean",
    "sokalsneath", "sqeuclidean", "tanimoto", "tversky", "yule",
]  # fmt: skip


class Model(Protocol):
    """What serves as a metric once it is fitted."""

    def _as_metric(self, workers: int) -> tuple[str, Params, Callable[[Any], Floats]]: ...


# An editor completes the names, and `str` admits their aliases.
MetricLike: TypeAlias = MetricName | str | Callable[..., Any] | Model
