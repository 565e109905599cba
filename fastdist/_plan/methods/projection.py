"""Euclidean and angular searches under a threshold: a few principal components of each row, and the length of the rest,
rule out nearly all pairs. Any directions, centre and scale give the right answer, and a sample finds good ones."""

import math
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from ..._base.geometry import Angle
from ..._base.progress import part
from ..._base.types import Floats, Indices, Mask, Progress
from ..._native.engine.core import Request
from ..._native.engine.sampling import sample
from ..._native.engine.threads import threads_for
from ..._native.vectors.int8 import products
from ..._native.vectors.int8 import projection as kernel
from ..._rows.rows import Rows
from ..._rows.vectors import Vectors
from .. import costs, points
from ..comparison import Comparison

# For safety.
PART_BYTES = 2**26  # the images of X and of Y are each made a part at a time, so that the working memory is bounded
LONGEST_RADIUS = 100  # in steps of a byte: the scores of the pairs within it keep to the kernel's window
FINEST_ANGLE = 1e-5  # for a step, which so stays well above the error of a cosine
# For speed.
WIDTHS = 8, 12, 16, 20, 24, 28, 32, 36, 40, 48, 56, 64, 72, 80, 96  # of the narrow image
PLANNING_SHARE = 0.1  # of the best plan so far, which an estimate may cost
FIT_ROWS = 768, 4096  # the least and the most that the directions are fitted to
TRIAL_ROWS, GLANCE_ROWS = 384, 32
LOOSE = 0.65  # of the usual distance between rows: no few components rule pairs out at a longer radius
ITERATIONS, SORTING_STEPS = 2, 2
USUAL_DISTANCE = 200  # in steps, between narrow images: scores wrap around near 360
WRAPPING, WRAPPED_SHARE = 350, 1 / 8  # beyond that distance, this share of the pairs pass by chance
FEW_PAIRS = 1e6  # dedup holds so many, and needs no batches


class Estimate(NamedTuple):
    cost: float
    indexed: bool
    projection: kernel.Projection
    row_cost: float
    row_bytes: int
    design: None = None  # the images suit one threshold, so an Index does not keep them


class Sample(NamedTuple):
    """Some points, by their components and their squared lengths."""

    components: Floats
    squares: Floats

    def rests(self, width: int) -> Floats:
        kept = self.components[:, : width - 1]
        return cast(Floats, np.sqrt(np.maximum(self.squares - np.einsum("ij,ij->i", kept, kept), 0)))

    def images(self, width: int, rest: float, scale: float, most: float) -> Floats:
        joined = np.column_stack([self.components[:, : width - 1], self.rests(width) - rest])
        return cast(Floats, (scale * joined).clip(-most, most))


class Choice(NamedTuple):
    cost: float
    narrow: int
    wide: int
    scale: float
    rests: tuple[float, float]


def estimate(comparison: Comparison, request: Request, budget: float) -> Estimate | None:
    n, m, columns = len(comparison.x), len(comparison.y), cast(Vectors, comparison.y).columns
    rows, pairs = n + m * (not request.triangle), n * m / (1 + request.triangle)
    affordable = PLANNING_SHARE * budget / (costs.PROJECTION_PLANNING + costs.PROJECTION_PLANNING_COLUMN * columns)
    if affordable < FIT_ROWS[0] or rows * _row_cost(columns, _wide(WIDTHS[0])) > budget / 2:
        return None
    radius, scales = math.sqrt(points.squared_radius(comparison, request.bound)), points.column_scales(comparison)
    if scales is None or not (0 < columns <= products.MOST_COLUMNS and radius < points.SPREAD_RANGE):
        return None

    with np.errstate(all="ignore"):
        (i, x), (j, y) = _finite_points(comparison, comparison.x, 1), _finite_points(comparison, comparison.y, 2)
        distinct = (i[:, None] != j) | (comparison.x is not comparison.y)
        if not distinct.any() or (budget < math.inf and _is_loose(x * scales, y * scales, radius)):
            return None
        centre, fitted = points.typical(y), min(int(np.clip(affordable / 4, *FIT_ROWS)), m)
        directions = _directions((points.sampled(comparison, comparison.y, fitted, 0) - centre) * scales, comparison)
        x, y = (x - centre) * scales, (y - centre) * scales
        trial = _Trial(comparison, _sample(x, directions), _sample(y, directions), distinct, radius)
        if (best := trial.best(rows, pairs, budget)) is None:
            return None
        few = trial.share(points.matrix(x, y, "euclidean", comparison.workers) <= radius) * pairs < FEW_PAIRS
    frame = points.frame(comparison, np.arange(columns), centre, scales, best.scale)
    rests = best.scale * best.rests[0], best.scale * best.rests[1]
    projection = kernel.Projection(frame, directions[: best.wide - 1], best.narrow, best.wide, rests, request.bound)
    return Estimate(best.cost, few, projection, _row_cost(columns, best.wide), best.narrow + best.wide)


def build(comparison: Comparison, design: None) -> None:
    pass


def run(comparison: Comparison, request: Request, estimate: Estimate, built: None, progress: Progress) -> None:
    x, y, measure = cast(Vectors, comparison.x), cast(Vectors, comparison.y), comparison.measure()

    def parts(rows: Vectors) -> list[tuple[int, int]]:
        count = math.ceil(len(rows) * estimate.row_bytes / PART_BYTES)
        return list(pairwise(len(rows) * number // count for number in range(count + 1)))

    def images(rows: Vectors, start: int, end: int) -> kernel.Images:
        workers = threads_for((end - start) * estimate.row_cost, comparison.workers)
        return kernel.Images(estimate.projection, rows.array, rows.selection, start, end, workers)

    done = 0.0
    for columns in parts(y):
        y_images = images(y, *columns)
        for rows in parts(x):
            if request.triangle and rows > columns:
                break
            same = request.triangle and rows == columns
            share = (rows[1] - rows[0]) / len(x) * (columns[1] - columns[0]) / len(y) * (1 + request.triangle - same)
            options = share * estimate.cost, comparison.workers, part(progress, done, min(done + share, 1))
            kernel.join(y_images if same else images(x, *rows), y_images, measure, request, *options)
            if request.sink.full:
                return
            done += share
        del y_images  # before the next are made


class _Trial(NamedTuple):
    """Counts the pairs of two samples that each test would pass, but for those of a row with itself."""

    comparison: Comparison
    x: Sample
    y: Sample
    distinct: Mask
    radius: float

    def best(self, rows: int, pairs: float, budget: float) -> Choice | None:
        """Wider images cost more to multiply, and pass fewer pairs."""
        best, columns = None, cast(Vectors, self.comparison.y).columns
        for narrow in WIDTHS:
            wide = _wide(narrow)
            cost = rows * _row_cost(columns, wide) + pairs * _score_cost(narrow)
            if cost >= budget:
                break
            rests = float(np.median(self.y.rests(narrow))), float(np.median(self.y.rests(wide)))
            scale = self.scale(narrow, rests[0])
            gaps = self.gaps(narrow, rests[0], scale, kernel.BYTE_RANGE)
            first = self.share(gaps <= scale * self.radius + math.sqrt(narrow / 3))
            cost += pairs * (first + WRAPPED_SHARE * self.share(gaps > WRAPPING)) * costs.PROJECTION_HIT
            if cost < budget:
                second = self.share(self.gaps(wide, rests[1], scale, 127) <= scale * self.radius + math.sqrt(wide))
                cost += pairs * min(first, second) * points.exact_cost(columns)
            if cost < budget:
                best, budget = Choice(cost, narrow, wide, scale, rests), cost
        return best

    def scale(self, width: int, rest: float) -> float:
        """As large as leaves room for the threshold, and for most images and their distances."""
        images = np.abs(self.y.images(width, rest, 1, math.inf))
        step = max(
            self.radius / LONGEST_RADIUS,
            np.median(images.max(1)) / kernel.BYTE_RANGE,
            np.median(np.sqrt(2 * np.einsum("ij,ij->i", images, images))) / USUAL_DISTANCE,
            FINEST_ANGLE if isinstance(self.comparison.metric.geometry, Angle) else 1 / points.SPREAD_RANGE,
        )
        return 1 / min(float(step), points.SPREAD_RANGE)

    def gaps(self, width: int, rest: float, scale: float, most: float) -> Floats:
        x, y = (side.images(width, rest, scale, most) for side in (self.x, self.y))
        return points.matrix(x, y, "euclidean")

    def share(self, passing: Mask) -> float:
        return int(np.count_nonzero(passing & self.distinct)) / passing.size


def _finite_points(comparison: Comparison, rows: Rows, seed: int) -> tuple[Indices, Floats]:
    """A sample's numbers and points, less the rows that match nothing."""
    numbers = sample(len(rows), min(TRIAL_ROWS, len(rows)), seed)
    found = points.of(comparison, rows, numbers)
    finite = np.isfinite(found).all(1)
    return numbers[finite], found[finite]


def _is_loose(x: Floats, y: Floats, radius: float) -> bool:
    return bool(radius > LOOSE * np.median(points.matrix(x[:GLANCE_ROWS], y[:GLANCE_ROWS], "euclidean")))


def _directions(fitted: Floats, comparison: Comparison) -> Floats:
    """Orthonormal rows along which the points vary most, by subspace iteration. The sample's outliers are pulled in."""
    fitted, workers = np.nan_to_num(fitted), comparison.workers
    sizes = np.abs(fitted).max(1, keepdims=True)
    fitted /= np.maximum(sizes, max(3 * np.median(sizes), 1 / points.SPREAD_RANGE))
    count = min(kernel.WIDEST_IMAGE - 1, fitted.shape[1])
    directions = np.resize(fitted, (count, fitted.shape[1]))
    for _ in range(ITERATIONS):
        directions = _product(_product(directions, fitted, workers), fitted.T, workers)
    directions = _orthonormal(directions)
    # Within their span more steps are cheap, and put the directions in order.
    power, turn = _product(directions, fitted, workers), np.eye(len(directions))
    for _ in range(3):
        power = _product(power, power, 1)
        power /= np.trace(power)
    for _ in range(SORTING_STEPS):
        turn = _orthonormal(_product(turn, power, 1))
    return _product(turn, directions.T, 1)


def _orthonormal(rows: Floats) -> Floats:
    """By Gram-Schmidt, as LAPACK's threads would go on spinning beside ours. A second pass that leaves most of a row
    makes it orthogonal to working precision (Kahan and Parlett), and any other row is dropped."""
    found, count = np.empty_like(rows), 0
    for row in rows:
        for _ in range(2):
            row = row - np.einsum("i,ij->j", np.einsum("ij,j->i", found[:count], row), found[:count])
            length = np.sqrt(np.einsum("i,i->", row, row))
            row /= length
        found[count] = row
        count += bool(0.5 < length < 2)
    return found[:count]


def _sample(centred: Floats, directions: Floats) -> Sample:
    centred = centred.clip(-points.SPREAD_RANGE, points.SPREAD_RANGE)
    return Sample(_product(centred, directions, 1), np.einsum("ij,ij->i", centred, centred))


def _product(x: Floats, y: Floats, workers: int) -> Floats:
    return points.matrix(np.ascontiguousarray(x), np.ascontiguousarray(y), "inner_product", workers, similarity=True)


def _wide(narrow: int) -> int:
    return min(16 * math.ceil((1.5 * narrow + 4) / 16), kernel.WIDEST_IMAGE)


def _score_cost(narrow: int) -> float:
    return costs.PROJECTION_STEP * (narrow + 4) / kernel.PRODUCTS_AT_ONCE


def _row_cost(columns: int, wide: int) -> float:
    return costs.PROJECTION_ROW + costs.PROJECTION_VECTOR * columns * (wide + 16) / kernel.VECTOR_LANES
