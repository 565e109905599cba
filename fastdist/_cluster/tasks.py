"""What runs on the workers. No task changes its inputs, so any may run again after a worker is lost."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._api.dedup import dedup
from .._api.search import find_pairs
from .._base.machine import usable_cores
from .._base.types import Array, Floats, Indices, Params
from .._native.sinks.components import Components
from .._native.sinks.first import First
from .._native.sinks.topk import TopK
from .._plan import planner
from .._plan.arguments import compare
from .._plan.comparison import Comparison
from .._plan.search import search
from .._plan.threshold import Threshold
from .._rows.float_mode import standard_floats

Nearest = tuple[Indices, Floats]
Found = tuple[Indices, Indices, Floats]
Verdicts = tuple[Indices, Floats]  # each row's representative, and the distance to it
Forest = tuple[Indices, Indices]  # rows in rising order, and for each the earliest row of its group, which is another


class Part(NamedTuple):
    """Some rows of a chunk, and their rising numbers in the whole."""

    array: Array
    form: Callable[[Array], Any]
    name: str
    numbers: Any  # a range for a whole chunk, and otherwise an array

    def indices(self) -> Indices:
        numbers = self.numbers
        return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else np.asarray(numbers)


class Job(NamedTuple):
    """The arguments of a call. Each method is a task. Where `y` is None, x meets itself."""

    metric: Any
    params: Params
    workers: int
    limit: Threshold

    @property
    def threads(self) -> int:
        """For -1, all the cores of the task's machine. A nanny sets OMP_NUM_THREADS to 1, which the default obeys."""
        return usable_cores() if self.workers == -1 else self.workers

    def _compare(self, x: Part, y: Part | None) -> Comparison:
        other = None if y is None else y.form(y.array)
        return compare(x.form(x.array), other, self.metric, self.params, self.threads, (x.name, (y or x).name))

    def _threshold(self) -> tuple[float | None, float | None]:
        distance, similarity = self.limit
        return (distance, None) if similarity is None else (None, similarity)

    def nearest(self, x: Part, y: Part | None, known: Nearest | None, *, k: int, missing: int) -> Nearest:
        """The neighbours of x among y and those known already."""
        sink = _resumed(x, y or x, known, k, missing)
        search([self._compare(x, y)], y is None, self.limit, sink, None)
        return self._numbered(sink, y or x)

    def nearest_both_ways(
        self, x: Part, y: Part, x_known: Nearest, y_known: Nearest, *, k: int, missing: int
    ) -> tuple[Nearest, Nearest]:
        """`nearest` for x among y and for y among x, where possible from one pass over the distances."""
        comparison, sink = self._compare(x, y), _resumed(x, y, x_known, k, missing)
        plan = planner.cheapest(comparison, self.limit.request(sink, comparison))
        if plan.mirrors:
            y_side = _resumed(y, x, y_known, k, missing)
            plan._replace(request=plan.request.mirrored(y_side)).run(None)
            return self._numbered(sink, y), self._numbered(y_side, x)
        plan.run(None)
        return self._numbered(sink, y), self.nearest(y, x, y_known, k=k, missing=missing)

    def _numbered(self, sink: TopK, y: Part) -> Nearest:
        indices, distances = sink.result(self.threads)
        return indices + y.numbers.start, distances

    def near(self, x: Part, y: Part | None, _after: object) -> Found:
        found = find_pairs([self._compare(x, y)], y is None, *self._threshold(), False)
        return found.i + x.numbers.start, found.j + (y or x).numbers.start, found.distance

    def match(self, x: Part, kept: Part, known: Verdicts | None) -> Verdicts:
        """Drops each undecided row that one of `kept` stands for."""
        representative, distance = known or undecided(x)
        rows = np.flatnonzero(representative == x.indices())
        comparison, sink = self._compare(x, kept), First(len(rows))
        remaining = comparison.x if len(rows) == len(representative) else comparison.x._take(rows)
        search([comparison.between(remaining, comparison.y)], False, self.limit, sink, None)
        first, representative = sink.result(), representative.copy()
        representative[rows[first >= 0]] = kept.indices()[first[first >= 0]]
        return self.measure(x, kept, (representative, distance))

    def settle(self, x: Part, known: Verdicts | None) -> tuple[Verdicts, Part]:
        """Decides the rows that no earlier chunk stands for. Also returns those kept."""
        representative, distance = undecided(x) if known is None else (known[0].copy(), known[1].copy())
        self._compare(x, None)  # an error must count the rows of the whole chunk
        rows = np.flatnonzero(representative == x.indices())
        arguments: Params = dict(zip(Threshold._fields, self._threshold(), strict=True)) | self.params
        found = dedup(x.form(x.array[rows]), metric=self.metric, workers=self.threads, **arguments)
        numbers = representative[rows]
        representative[rows], distance[rows] = numbers[found.representative], found.distance
        return (representative, distance), x._replace(array=x.array[rows[found.keep]], numbers=numbers[found.keep])

    def measure(self, x: Part, y: Part, known: Verdicts) -> Verdicts:
        """Fills in the distances to those representatives that are rows of y."""
        representative, distance = known
        rows = np.flatnonzero(representative != x.indices())
        inside, places = _look_up(y.indices(), representative[rows])
        if inside.any():
            rows, distance = rows[inside], distance.copy()
            dropped, kept = x._replace(array=x.array[rows]), y._replace(array=y.array[places])
            distance[rows] = self._compare(dropped, kept).paired(None)
        return representative, distance

    def forest(self, x: Part, y: Part | None, _after: object) -> Forest:
        """The groups that the near pairs of this cell make."""
        numbers = x.indices() if y is None else np.concatenate([x.indices(), y.indices()])
        sink = Components(len(numbers))
        search([self._compare(x, y)], y is None, self.limit, sink, None, 0 if y is None else len(x.array))
        roots = numbers[sink.result()]
        return join_forests((numbers[roots != numbers], roots[roots != numbers]))


@standard_floats
def matrix(x: Array, y: Array, *, forms: list[Callable[[Array], Any]], job: Job, result_type: Any) -> Array:
    rows = compare(forms[0](x), forms[1](y), job.metric, job.params, job.threads, ("a chunk of XA", "a chunk of XB"))
    out = np.empty((len(x), len(y)), result_type)
    rows.fill(out, False, None)
    return out


def _resumed(x: Part, y: Part, known: Nearest | None, k: int, missing: int) -> TopK:
    """A sink that counts from the first row of y."""
    sink = TopK(len(x.array), k, missing - y.numbers.start)
    if known is not None:
        sink.resume(known[0] - y.numbers.start, known[1])
    return sink


def merge_nearest(first: Nearest, second: Nearest) -> Nearest:
    indices, distances = np.hstack([first[0], second[0]]), np.hstack([first[1], second[1]])
    best = np.lexsort((indices, distances))[:, : first[0].shape[1]]
    return np.take_along_axis(indices, best, 1), np.take_along_axis(distances, best, 1)


def merge_pairs(*cells: Found) -> Found:
    """The cells of one chunk of X, from left to right."""
    i, j, distance = map(np.concatenate, zip(*cells, strict=True))
    order = i.argsort(kind="stable")
    return i[order], j[order], distance[order]


def undecided(x: Part) -> Verdicts:
    return x.indices(), np.zeros(len(x.array))


def join_forests(*forests: Forest) -> Forest:
    """Union-find on all links at once: hang each root under the earliest root that it touches, and flatten."""
    rows, ends = np.unique(np.concatenate([np.stack(forest) for forest in forests], axis=1), return_inverse=True)
    parent, ends = np.arange(len(rows)), ends.reshape(2, -1)
    while ends.size:
        np.minimum.at(parent, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(above := parent[parent], parent):
            parent = above
        ends = parent[ends]
        ends = ends[:, ends[0] != ends[1]]
    roots = rows[parent]
    return rows[roots != rows], roots[roots != rows]


def leaders(x: Part, forest: Forest) -> Verdicts:
    representative, distance = undecided(x)
    inside, places = _look_up(forest[0], representative)
    representative[inside] = forest[1][places]
    return representative, distance


def _look_up(rising: Indices, wanted: Indices) -> tuple[Array, Indices]:
    """Which of the wanted numbers are there, and where those are."""
    places = np.searchsorted(rising, wanted)
    inside = np.searchsorted(rising, wanted, "right") > places
    return inside, places[inside]
