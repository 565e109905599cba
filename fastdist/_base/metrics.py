"""The metric table. All that the package knows of a metric, but for its formula, stands in its row here."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from . import geometry
from .errors import Argument, bad_value
from .geometry import Angle, Arc, Edits, Geometry, Jaro, Mismatches, Norm, Overlap, Product, Tversky
from .types import Floats, Params

Kind = Literal["vectors", "sparse rows", "bits", "sets", "strings"]

EARTH_RADIUS = 6371.0088  # km, the mean of the three semi-axes


class Metric(NamedTuple):
    name: str
    kinds: tuple[Kind, ...] = ()
    aliases: str = ""
    parameters: tuple[str, ...] = ()  # `w` is for vectors alone
    least: float = 0
    largest: float = math.inf
    # A "complement" is one minus the distance, and a "negative" minus it. A "coefficient" is only for `similarity`.
    similarity: Literal["complement", "negative", "coefficient"] | None = None
    symmetric: bool | Callable[[Params], bool] = True
    geometry: Geometry | None = None
    counts: bool = False  # its values are whole numbers
    # What it reads of an entry: its value, whether it is zero, how far it is true, or only whether it equals another.
    reads: Literal["numbers", "truths", "memberships", "labels"] = "numbers"
    domain: Literal["distributions", "amounts", "places"] | None = None  # what its rows must be, if not any numbers
    takes_missing: bool = False  # it skips NaN
    statistic: Literal["V", "VI"] | None = None  # the parameter that defaults to a statistic of the rows

    @property
    def complement(self) -> bool:
        return self.similarity == "complement"

    @property
    def convertible(self) -> bool:
        """Whether its similarity can be a threshold, and is reported beside the distance."""
        return self.similarity in ("complement", "negative")

    def similarity_of(self, distance: Floats) -> Floats:
        """A complement is rounded, so that the error of the subtraction does not turn 0.2 into 0.19999999999999996."""
        if not self.convertible:
            raise ValueError(f"{self.name} is not one minus a similarity, so there is only its distance")
        return (1 - distance).round(15) + 0.0 if self.complement else 0.0 - distance

    def is_symmetric(self, params: Params) -> bool:
        return self.symmetric(params) if callable(self.symmetric) else self.symmetric


def _alpha_is_zero(params: Params) -> bool:
    return not params.get("alpha")


def _alpha_is_beta(params: Params) -> bool:
    return params.get("alpha") == params.get("beta")


def _edit_metrics(name: str, replacements: bool = True, swaps: bool = False) -> tuple[Metric, Metric]:
    """A count of edits, and its normalized form."""
    count = Metric(name, STRINGS, "", NORMALIZE, geometry=Edits(False, replacements, swaps), counts=True)
    share = Metric(f"normalized_{name}", STRINGS, "", NORMALIZE, largest=1, similarity="complement")
    return count, share._replace(geometry=Edits(True, replacements, swaps))


DENSE: tuple[Kind, ...] = ("vectors",)
NUMBERS: tuple[Kind, ...] = ("vectors", "sparse rows")
BINARY: tuple[Kind, ...] = ("bits", "sets")
STRINGS: tuple[Kind, ...] = ("strings",)
W = ("w",)
NORMALIZE = ("normalize",)
HAMMING_ALIASES = "matching hamm ha h"
JACCARD = Overlap(geometry.jaccard_slope)

# fmt: off
METRICS = (
    Metric("euclidean", NUMBERS, "euclid eu e l2", W, geometry=Norm(2)),
    Metric("sqeuclidean", NUMBERS, "sqe sqeuclid", W, geometry=Norm(2, squared=True)),
    Metric("seuclidean", DENSE, "se s", ("V",), geometry=Norm(2), statistic="V"),
    Metric("cityblock", NUMBERS, "cblock cb c manhattan l1", W, geometry=Norm(1)),
    Metric("chebyshev", DENSE, "chebychev cheby cheb ch", W, geometry=Norm(math.inf)),
    Metric("minkowski", DENSE, "mi m pnorm", ("p", "w"), geometry=Norm(None)),
    Metric("mahalanobis", DENSE, "mahal mah", ("VI",), statistic="VI"),
    Metric("cosine", NUMBERS, "cos", W, largest=2, similarity="complement", geometry=Angle()),
    Metric("correlation", NUMBERS, "co pearson", W, largest=2, similarity="complement", geometry=Angle(centred=True)),
    Metric("inner_product", NUMBERS, "", W, least=-math.inf, similarity="negative", geometry=Product()),
    Metric("braycurtis", NUMBERS, "", W),
    Metric("canberra", DENSE, "", W),
    Metric("hamming", NUMBERS, HAMMING_ALIASES, W, largest=1, similarity="complement", geometry=Mismatches(),
           reads="labels"),
    Metric("jensenshannon", DENSE, "js", largest=math.sqrt(math.log(2))),
    Metric("bhattacharyya", DENSE, "", W, similarity="coefficient", domain="distributions"),
    Metric("hellinger", DENSE, "", W, largest=1, domain="distributions"),
    Metric("kl", DENSE, "", W, symmetric=False, domain="distributions"),
    Metric("alpha", DENSE, "", ("alpha", "w"), symmetric=_alpha_is_zero, domain="distributions"),
    Metric("tanimoto", DENSE, "", W, largest=4 / 3, similarity="complement"),
    Metric("minmax", NUMBERS, "", W, largest=1, similarity="complement", domain="amounts"),
    Metric("haversine", DENSE, largest=math.pi, geometry=Arc(), domain="places"),
    Metric("haversine_km", DENSE, largest=math.pi * EARTH_RADIUS, geometry=Arc(EARTH_RADIUS, degrees=True),
           domain="places"),
    Metric("nan_euclidean", DENSE, takes_missing=True),
    Metric("nan_correlation", NUMBERS, "", ("min_overlap",), largest=2, similarity="complement", takes_missing=True),

    Metric("jaccard", NUMBERS + BINARY, "jacc ja j", W, largest=1, similarity="complement", geometry=JACCARD,
           reads="truths"),
    Metric("dice", NUMBERS + BINARY, "", W, largest=1, similarity="complement", geometry=Overlap(geometry.dice_slope),
           reads="memberships"),
    Metric("rogerstanimoto", (*NUMBERS, "bits"), "", W, largest=1, similarity="complement", reads="truths"),
    Metric("russellrao", (*NUMBERS, "bits"), "", W, largest=1, similarity="complement", reads="truths"),
    Metric("sokalsneath", (*NUMBERS, "bits"), "", W, largest=1, similarity="complement",
           geometry=Overlap(geometry.sokalsneath_slope), reads="truths"),
    Metric("yule", (*NUMBERS, "bits"), "", W, largest=2, similarity="complement", reads="truths"),

    Metric("hamming", BINARY, HAMMING_ALIASES, geometry=Mismatches(), counts=True, reads="labels"),
    Metric("cosine", BINARY, "cos", largest=1, similarity="complement", geometry=Overlap(geometry.cosine_slope),
           reads="truths"),
    Metric("tanimoto", BINARY, largest=1, similarity="complement", geometry=JACCARD, reads="truths"),
    Metric("overlap", BINARY, largest=1, similarity="complement", geometry=Tversky((1, 0), either=True),
           reads="truths"),
    Metric("containment", BINARY, largest=1, similarity="complement", symmetric=False, geometry=Tversky((1, 0)),
           reads="truths"),
    Metric("tversky", BINARY, "", ("alpha", "beta"), largest=1, similarity="complement", symmetric=_alpha_is_beta,
           geometry=Tversky(), reads="truths"),

    Metric("hamming", STRINGS, HAMMING_ALIASES, NORMALIZE, geometry=Mismatches(), counts=True, reads="labels"),
    *_edit_metrics("levenshtein"),
    *_edit_metrics("indel", replacements=False),
    *_edit_metrics("osa", swaps=True),
    *_edit_metrics("damerau_levenshtein", swaps=True),
    Metric("jaro", STRINGS, "", NORMALIZE, largest=1, similarity="complement", geometry=Jaro()),
    Metric("jaro_winkler", STRINGS, "", ("prefix_weight", *NORMALIZE), largest=1, similarity="complement",
           geometry=Jaro()),
)
# fmt: on


def _by_spelling(kind: Kind) -> dict[str, Metric]:
    table = {}
    for metric in METRICS:
        if kind in metric.kinds:
            row = metric._replace(parameters=tuple(key for key in metric.parameters if key != "w" or kind == "vectors"))
            table.update(dict.fromkeys([metric.name, *metric.aliases.split()], row))
    return table


TABLES: dict[Kind, dict[str, Metric]] = {kind: _by_spelling(kind) for kind in (*NUMBERS, *BINARY, "strings")}
VECTORS = TABLES["vectors"]


def look_up(kind: Kind, spelling: str) -> Metric:
    """As in SciPy, case is ignored and `test_` may precede a full name."""
    lowered = spelling.lower()
    name = lowered.removeprefix("test_")
    metric = TABLES[kind].get(name)
    if metric is not None and name in (lowered, metric.name):
        return metric
    choice = f"For {kind}, choose from {', '.join(sorted({metric.name for metric in TABLES[kind].values()}))}"
    served = [other for other, table in TABLES.items() if lowered in table]
    if served:
        raise bad_value(Argument("metric", spelling), f" is for {' and '.join(served)}, not for {kind}. {choice}")
    raise bad_value(f"Unknown Distance Metric: {spelling!r}. {choice}")
