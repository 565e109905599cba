"""What the bulk calls need from each kind of rows."""

from collections.abc import Sequence
from typing import ClassVar, Self

from .._base.metrics import Kind, Metric, look_up
from .._base.types import Array, Indices, Params
from .._native.engine.core import Measure
from .foreign import Names


class Rows:
    __slots__ = ()

    _kind: ClassVar[Kind]
    _default_metric: ClassVar[str]
    _default_similarity: ClassVar[str]
    _names: Names = None  # of the columns, if the rows come from a frame

    def __len__(self) -> int:
        raise NotImplementedError

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        raise TypeError(
            f"{type(self).__name__} are not an array, so NumPy cannot read them: "
            "pass them to fastdist as they are" + (", or take .packed" if self._kind == "bits" else "")
        )

    def _metric(self, spelling: str) -> Metric:
        return look_up(self._kind, spelling)

    def _take(self, indices: Indices) -> Self:
        """These rows in this order, still aligned with whatever `self` is aligned with."""
        raise NotImplementedError

    def _joined(self, others: Sequence[Self]) -> Self:
        """These rows followed by the others', sharing no memory that the user can change."""
        raise NotImplementedError

    def _can_join(self, others: Sequence[Self], metric: Metric) -> bool:
        """Whether `_joined` would keep every value as it is."""
        return True

    def _overlaps(self, out: Array) -> bool:
        """Whether writing to `out` could change these rows."""
        return False

    def _aligned_to(self, other: Self) -> Self:
        """These rows in a form that can be measured against `other` as it is, or an error that says why not."""
        return self

    def _admitted(self, metric: Metric, name: str) -> Self:
        """These rows, checked and in a type that the metric reads."""
        self._check(metric, name)
        return self

    def _normalized(self, how: object) -> Self:
        """These rows as the parameter `normalize` wants them."""
        return self

    def _check(self, metric: Metric, name: str) -> None:
        """Refuses rows that the metric is not defined for. `name` is what the user calls them."""

    def _check_beside(self, other: Self, metric: Metric) -> None:
        """Refuses rows that suit the metric, but not together with the other's."""

    def _completed(self, other: Self | None, metric: Metric, params: Params) -> Params:
        """The parameters, with the defaults that depend on the data filled in."""
        return params

    def _rare(self, other: Self, metric: Metric, params: Params) -> bool:
        """Whether the values are of a type that no kernel reads."""
        return False

    def _has_missing(self) -> bool:
        """Whether some rows are at distance NaN from all, even where the metric counts."""
        return False

    def _largest(self, other: Self, metric: Metric) -> float:
        """What no distance to `other` exceeds."""
        return metric.largest

    def _largest_count(self, other: Self, metric: Metric) -> float:
        """The same for choosing an integer type. It may go by the rows at hand, which a threshold's range may not."""
        return self._largest(other, metric)

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        """The kernel for `self` against `other`. With `single`, the results will be stored as float32."""
        raise NotImplementedError
