"""Checks a search's threshold, and says what was probably meant."""

from typing import NamedTuple

from .._native.engine.core import Request, Sink
from .comparison import Comparison


class Threshold(NamedTuple):
    max_distance: float
    min_similarity: float | None = None

    def request(self, sink: Sink, comparison: Comparison, within_x: bool = False, offset: int = 0) -> Request:
        """For the pairs that meet this threshold. With `within_x`, X is Y. Y's rows are numbered from `offset`."""
        triangle = within_x and comparison.symmetric
        judge = (
            comparison.measure(similarity=True) if self.min_similarity is not None and comparison.has_kernel else None
        )
        return Request(
            sink, self.max_distance, triangle, within_x and not triangle, offset, judge, self.min_similarity or 0
        )


NONE = Threshold(float("inf"))


def threshold(
    comparison: Comparison,
    max_distance: float | None,
    min_similarity: float | None,
    *,
    must_separate: bool = False,
) -> Threshold:
    """With `must_separate`, a threshold that every pair meets is refused."""
    if max_distance is not None and min_similarity is not None:
        raise TypeError("give max_distance or min_similarity, not both")
    if min_similarity is not None:
        value = _number("min_similarity", min_similarity)
        _check_similarity(comparison, value, must_separate)
        return Threshold(1 - value, value)
    if max_distance is None:
        choice = " or min_similarity=" if comparison.metric.complement else ""
        raise TypeError(f"there is no default threshold: give max_distance={choice}")
    value = _number("max_distance", max_distance)
    _check_distance(comparison, value, must_separate)
    return Threshold(value)


def _number(name: str, value: float) -> float:
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if value != value:
        raise ValueError(f"{name} is NaN")
    return float(value)


def _check_distance(comparison: Comparison, value: float, must_separate: bool) -> None:
    metric, largest = comparison.metric, comparison.largest
    given = f"max_distance={value:g}"
    if value < 0:
        raise ValueError(f"{given} is negative, and no distance is; 0 finds exact duplicates")
    if value > largest:
        if metric.counts:
            hint = ""
        elif metric.name == "hamming":
            hint = (
                f". On vectors it is the share of unequal columns: divide {value:g} by the number of columns, "
                "or pass fd.Bits to count bits"
            )
        elif metric.name == "haversine":
            hint = f". It is an angle in radians: for {value:g} km on Earth use {value / 6371:.3g}"
        else:
            hint = f". If that is a percentage, use {value / 100:g}" if value <= 100 else ""
        raise ValueError(f"{given} is outside the range of {metric.name}, 0 to {largest:g}{hint}")
    if must_separate and value == largest:
        hint = f"; for exact duplicates use max_distance=0{' or min_similarity=1' * metric.complement}"
        raise ValueError(f"every pair is within {given} by {metric.name}, so one row would be kept{hint}")


def _check_similarity(comparison: Comparison, value: float, must_separate: bool) -> None:
    metric, least = comparison.metric, 1 - comparison.largest
    given = f"min_similarity={value:g}"
    if not metric.complement:
        raise ValueError(
            f"min_similarity needs a metric that is one minus a similarity, and {metric.name} on "
            f"{comparison.x._kind} is not: give max_distance, or choose a metric such as "
            f"{comparison.x._default_similarity}"
        )
    if not least - 1e-15 <= value <= 1:
        hint = f". If that is a percentage, use {value / 100:g}" if 1 < value <= 100 else ""
        raise ValueError(f"{given} is outside the range of {metric.name} similarity, {least:g} to 1{hint}")
    if must_separate and value <= least:
        raise ValueError(
            f"every pair meets {given} by {metric.name}, so one row would be kept; "
            "for exact duplicates use min_similarity=1"
        )
