"""What a search method may assume of a metric. A metric with none of these is always scanned."""

from collections.abc import Callable
from dataclasses import dataclass

from .errors import Argument, bad_call, bad_value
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
class Product:
    """Minus the inner product of two rows. It may have either sign, and a row need not be nearest to itself."""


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
class Tversky:
    """One minus t / (t + alpha (a - t) + beta (b - t)), for sets of sizes a and b that share t items."""

    fixed: tuple[float, float] | None = None  # None stands for the parameters alpha and beta
    either: bool = False  # the pair is taken in the order that makes it nearer

    def weights(self, params: Params) -> tuple[float, float]:
        if self.fixed:
            return self.fixed
        names = Argument("alpha"), " and ", Argument("beta")
        for name in "alpha", "beta":
            if (value := params.get(name)) is None:
                raise bad_call("tversky needs ", *names, ", the weights of what only the first and the second row hold")
            if isinstance(value, str) or not hasattr(value, "__float__") or getattr(value, "shape", ()) != ():
                raise bad_call(Argument(name), f" must be a number, not {value!r}")
            if not 0 <= value <= 1:
                raise bad_value(Argument(name, value), " is outside the range of a weight of tversky, 0 to 1")
        if not (params["alpha"] or params["beta"]):
            raise bad_value(*names, " are both 0, so no difference would count")
        return float(params["alpha"]), float(params["beta"])

    def slopes(self, d: float, params: Params) -> tuple[float, float]:
        """Sets within a distance d differ in at most slopes[0] * a + slopes[1] * b items."""
        alpha, beta = self.weights(params)
        whole = d + (1 - d) * (alpha + beta)
        return 1 - 2 * (1 - d) * alpha / whole, 1 - 2 * (1 - d) * beta / whole


@dataclass(frozen=True)
class Edits:
    """The least number of insertions and deletions, and perhaps of replacements and swaps. If `normalized`, it is
    divided by the most that strings of those lengths can need."""

    normalized: bool = False
    replacements: bool = True
    swaps: bool = False


@dataclass(frozen=True)
class Jaro:
    """Jaro's similarity is at most (m / a + m / b + 1) / 3 for strings of lengths a and b that share m code points."""


Geometry = Norm | Angle | Product | Arc | Mismatches | Overlap | Tversky | Edits | Jaro


def tversky_weights(geometry: Geometry | None, params: Params) -> tuple[float, float]:
    """As the kernels take them, which read them only for that geometry."""
    return geometry.weights(params) if isinstance(geometry, Tversky) else (1, 1)


def jaccard_slope(d: float, params: Params) -> float:
    return d / (2 - d)


def dice_slope(d: float, params: Params) -> float:
    return d


def sokalsneath_slope(d: float, params: Params) -> float:
    return d / (4 - 3 * d)


def cosine_slope(d: float, params: Params) -> float:
    return 2 / (1 + (1 - d) ** 2) - 1  # which is reached where one set lies within the other
