"""Puts fastdist under other people's code."""

from collections import Counter
from types import TracebackType
from typing import Self

from .patching import Patches

Outcome = tuple[str, str | None]  # a function's name, and why its call was left to it


class Acceleration:
    """What `accelerate` returns. `calls` counts the calls by function and by the reason for leaving them to it, which
    is None for those taken over."""

    def __init__(self) -> None:
        self.calls: Counter[Outcome] = Counter()

    def report(self) -> str:
        """A line for each function and outcome.

        >>> import fastdist as fd
        >>> with fd.accelerate() as acceleration:
        ...     pass
        >>> acceleration.report()
        'fastdist saw no call that it could take over'
        """
        lines = [
            f"{name}: {count:,} {'taken over' if reason is None else f'left alone, as {reason}'}"
            for (name, reason), count in sorted(self.calls.items(), key=lambda item: (item[0][0], item[0][1] or ""))
        ]
        return "\n".join(lines) or "fastdist saw no call that it could take over"

    def stop(self) -> None:
        """Restores the functions, unless another acceleration is still on.

        >>> import fastdist as fd
        >>> fd.accelerate().stop()
        """
        _patches.leave(self.calls)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()


def accelerate() -> Acceleration:
    """From now until the `with` block ends, or `stop` is called, fastdist answers these functions in all threads:

    SciPy's `cdist`, `pdist`, `squareform` and `linkage`, and scikit-learn's `pairwise_distances`, silhouettes and
    brute-force neighbour queries. That holds for names that were imported earlier too. A call that fastdist would
    refuse, or answer differently by more than rounding, goes to the original.

    >>> import fastdist as fd
    >>> import numpy as np
    >>> from scipy.spatial.distance import pdist
    >>> with fd.accelerate() as acceleration:
    ...     distances = pdist(np.eye(100))
    >>> acceleration.report()
    'scipy.spatial.distance.pdist: 1 taken over'
    """
    from .stand_ins import STAND_INS  # only now, to keep them out of the time that `import fastdist` takes

    acceleration = Acceleration()
    _patches.join(acceleration.calls, STAND_INS)
    return acceleration


_patches = Patches()
