"""What a search method may assume of a metric. A metric with none of these is always scanned."""

from collections.abc import Callable
from dataclasses import dataclass

from .types import Params


@dataclass(frozen=True)
class Norm:
    """A p-norm of the rows' difference, or its square. `w` weighs each column's term, and `V` divides it."""

    p: float | None  # None stands for the parameter p
    squared: bool = False

    def power(self, params: Params) -> float:
        return float(params.get("p", 2)) if self.p is None else self.p


@dataclass(frozen=True)
class Angle:
    """One minus the cosine of the angle between two rows, perhaps after each has had its mean taken off."""

    centred: bool = False


@dataclass(frozen=True)
class Arc:
    """The way along a sphere between two rows of latitude and longitude."""

    radius: float = 1
    degrees: bool = False


@dataclass(frozen=True)
class Mismatches:
    """The number or the share of places where two rows of one length differ."""


@dataclass(frozen=True)
class Overlap:
    """Two sets of sizes a and b that are within a distance d differ in at most slope(d, params) * (a + b) items."""

    slope: Callable[[float, Params], float]


@dataclass(frozen=True)
class Edits:
    """The least number of insertions, deletions and substitutions, perhaps over the length of the longer string."""

    normalized: bool = False


Geometry = Norm | Angle | Arc | Mismatches | Overlap | Edits


def jaccard_slope(d: float, params: Params) -> float:
    return d / (2 - d)


def dice_slope(d: float, params: Params) -> float:
    return d


def sokalsneath_slope(d: float, params: Params) -> float:
    return d / (4 - 3 * d)


def cosine_slope(d: float, params: Params) -> float:
    return 2 / (1 + (1 - d) ** 2) - 1  # which is reached where one set lies within the other
