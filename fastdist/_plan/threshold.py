"""Checks a search's threshold, and says what was probably meant."""

from typing import NamedTuple

from .._base.errors import Argument, bad_call, bad_value
from .._base.geometry import Arc
from .._base.metrics import EARTH_RADIUS, TABLES
from .._native.engine.core import Request, Sink
from .comparison import Comparison


class Threshold(NamedTuple):
    max_distance: float
    min_similarity: float | None = None

    def request(self, sink: Sink, comparison: Comparison, within_x: bool = False, offset: int = 0) -> Request:
        """For the pairs that meet this threshold. With `within_x`, X is Y. Y's rows are numbered from `offset`."""
        triangle = within_x and comparison.symmetric
        rounded = self.min_similarity is not None and comparison.metric.complement and comparison.has_kernel
        judge = comparison.measure(similarity=True) if rounded else None
        return Request(
            sink, self.max_distance, triangle, within_x and not triangle, offset, judge, self.min_similarity or 0
        )


NONE = Threshold(float("inf"))
DISTANCE, SIMILARITY = Argument("max_distance"), Argument("min_similarity")


def threshold(
    comparison: Comparison,
    max_distance: float | None,
    min_similarity: float | None,
    *,
    must_separate: bool = False,
) -> Threshold:
    """With `must_separate`, a threshold that every pair meets is refused."""
    if max_distance is not None and min_similarity is not None:
        raise bad_call("give ", DISTANCE, " or ", SIMILARITY, ", not both")
    if min_similarity is not None:
        value = _number(SIMILARITY, min_similarity)
        _check_similarity(comparison, value, must_separate)
        return Threshold(_turned(comparison, value), value)
    if max_distance is None:
        choice = (" or ", SIMILARITY) if comparison.metric.convertible else ()
        raise bad_call("there is no default threshold: give ", DISTANCE, *choice)
    value = _number(DISTANCE, max_distance)
    _check_distance(comparison, value, must_separate)
    return Threshold(value)


def _turned(comparison: Comparison, value: float) -> float:
    """The similarity at a distance, and equally the distance at a similarity."""
    return comparison.metric.complement - value


def _number(argument: Argument, value: float) -> float:
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise bad_call(argument, f" must be a number, not {value!r}")
    if value != value:
        raise bad_value(argument, " is NaN")
    return float(value)


def _check_distance(comparison: Comparison, value: float, must_separate: bool) -> None:
    metric, largest, given = comparison.metric, comparison.largest, Argument("max_distance", value)
    if value < 0 == metric.least:
        raise bad_value(given, " is negative, and no distance is; 0 finds exact duplicates")
    if not metric.least <= value <= largest:
        outside = f" is outside the range of {metric.name}, {metric.least:g} to {largest:g}"
        raise bad_value(given, outside, *_other_unit(comparison, value))
    if metric.counts and 0 < value < 1:
        table = TABLES[comparison.x._kind]
        share = table.get(f"normalized_{metric.name}") or table[comparison.x._default_similarity]
        first, *others = {each.name: None for each in table.values() if each.geometry == share.geometry}
        raise bad_value(
            given,
            f" is a fraction, but {metric.name} on {comparison.x._kind} is a count. You may mean ",
            Argument("metric", first),
            "".join(f" or {name!r}" for name in others) + "; 0 finds exact duplicates",
        )
    if must_separate and metric.geometry == Arc() and value >= 1:
        raise bad_value(given, f" spans {value * EARTH_RADIUS:,.0f} km on Earth", *_other_unit(comparison, value))
    if must_separate and value == largest:
        exact = Argument("max_distance", 0), *(" or ", Argument("min_similarity", 1)) * metric.complement
        raise bad_value("every pair is within ", given, *_keeps_one_row(comparison, *exact))


def _keeps_one_row(comparison: Comparison, *exact: str | Argument) -> tuple[str | Argument, ...]:
    """`exact` is the threshold that only equal rows meet, if the metric has a least value."""
    outcome = f" by {comparison.metric.name}, so one row would be kept"
    return (outcome,) if comparison.metric.least < 0 else (outcome, "; for exact duplicates use ", *exact)


def _other_unit(comparison: Comparison, value: float) -> tuple[str | Argument, ...]:
    """What a distance that is too large may have been meant as."""
    metric = comparison.metric
    if metric.geometry == Arc():
        return ". It is an angle in radians: for kilometres, give degrees to ", Argument("metric", "haversine_km")
    if metric.counts:
        return ()
    if metric.reads == "labels":
        share = f". On vectors it is the share of unequal columns: divide {value:g} by the number of columns"
        return share, ", or give the rows as bits to count them"
    return (_percentage(value),)


def _percentage(value: float) -> str:
    return f". If that is a percentage, use {value / 100:g}" if 1 < value <= 100 else ""


def _check_similarity(comparison: Comparison, value: float, must_separate: bool) -> None:
    metric, given = comparison.metric, Argument("min_similarity", value)
    least, most = _turned(comparison, comparison.largest), _turned(comparison, metric.least)
    if not metric.convertible:
        raise bad_value(
            SIMILARITY,
            f" needs a metric that is one minus a similarity, and {metric.name} on {comparison.x._kind} is not: give ",
            DISTANCE,
            f", or choose a metric such as {comparison.x._default_similarity}",
        )
    if not least - 1e-15 <= value <= most:
        outside = f" is outside the range of {metric.name} similarity, {least:g} to {most:g}"
        raise bad_value(given, outside, _percentage(value))
    if must_separate and value <= least:
        raise bad_value("every pair meets ", given, *_keeps_one_row(comparison, Argument("min_similarity", 1)))
