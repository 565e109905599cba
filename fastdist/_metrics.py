"""The metric table: what each kind of rows can be measured by."""

import math
from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    aliases: str = ""
    parameters: tuple[str, ...] = ()
    largest: float = math.inf
    complement: bool = False  # it is one minus a similarity
    counts: bool = False  # its values are whole numbers
    domain: Literal["distributions", "places", None] = None  # what its rows must be, if not just any numbers


def by_spelling(*metrics: Metric) -> dict[str, Metric]:
    return {name: metric for metric in metrics for name in (metric.name, *metric.aliases.split())}


W = ("w",)
HAMMING_ALIASES = "matching hamm ha h"

BOOLEAN = (
    Metric("jaccard", "jacc ja j", W, 1, complement=True),
    Metric("dice", "", W, 1, complement=True),
    Metric("rogerstanimoto", "", W, 1, complement=True),
    Metric("russellrao", "", W, 1, complement=True),
    Metric("sokalsneath", "", W, 1, complement=True),
    Metric("yule", "", W, 2, complement=True),
)

VECTORS = by_spelling(
    Metric("euclidean", "euclid eu e l2", W),
    Metric("sqeuclidean", "sqe sqeuclid", W),
    Metric("seuclidean", "se s", ("V",)),
    Metric("cityblock", "cblock cb c manhattan l1", W),
    Metric("chebyshev", "chebychev cheby cheb ch", W),
    Metric("minkowski", "mi m pnorm", ("p", "w")),
    Metric("mahalanobis", "mahal mah", ("VI",)),
    Metric("cosine", "cos", W, 2, complement=True),
    Metric("correlation", "co pearson", W, 2, complement=True),
    Metric("braycurtis", "", W),
    Metric("canberra", "", W),
    Metric("hamming", HAMMING_ALIASES, W, 1, complement=True),
    Metric("jensenshannon", "js", (), math.sqrt(math.log(2))),
    Metric("bhattacharyya", "", W, domain="distributions"),
    Metric("hellinger", "", W, 1, domain="distributions"),
    Metric("kl", "", W, domain="distributions"),
    Metric("alpha", "", ("alpha", "w"), domain="distributions"),
    Metric("tanimoto", "", W, 4 / 3, complement=True),
    Metric("haversine", "", (), math.pi, domain="places"),
    Metric("nan_euclidean"),
    *BOOLEAN,
)

BITS = by_spelling(
    Metric("hamming", HAMMING_ALIASES, counts=True),
    Metric("cosine", "cos", (), 1, complement=True),
    *(metric._replace(parameters=()) for metric in BOOLEAN),
)
BITS["tanimoto"] = BITS["jaccard"]

SETS = {name: metric for name, metric in BITS.items() if metric.name in ("jaccard", "dice", "cosine", "hamming")}

SPARSE = by_spelling(
    *(VECTORS[name]._replace(parameters=()) for name in ("euclidean", "sqeuclidean", "cityblock", "cosine", "hamming")),
    *(metric._replace(parameters=()) for metric in BOOLEAN),
)

STRINGS = by_spelling(
    Metric("levenshtein", counts=True),
    Metric("normalized_levenshtein", "", (), 1, complement=True),
    Metric("hamming", HAMMING_ALIASES, counts=True),
)


def look_up(table: dict[str, Metric], kind: str, spelling: str) -> Metric:
    """As in SciPy, case is ignored and `test_` may precede a full name."""
    lowered = spelling.lower()
    name = lowered.removeprefix("test_")
    metric = table.get(name)
    if metric is None or (name != lowered and name != metric.name):
        names = ", ".join(sorted({metric.name for metric in table.values()}))
        raise ValueError(f"Unknown Distance Metric: {spelling!r}. For {kind}, choose from {names}")
    return metric
