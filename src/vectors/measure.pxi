# The measure for vectors. float32.pyx and float64.pyx include it, and so each compiles the modules below for its own
# precision. They hold only inline functions: the large ones get their one copy here.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..engine.core cimport Measure, Request
from ..engine.deliver cimport deliver, matrix_position
from ..engine.threads cimport scratch_of
from ..simd.vector cimport *
from ..util.arrays cimport aligned, ceil_div, round_up
from .careful cimport careful_distance, careful_transform
from .finishes cimport Run, expand_products, finish_totals, none_trusted
from .panels cimport none_below, pack
from .recipes cimport (
    ANGLE, AS_IS, CAPPED, CENTRED, INTEGERS, MORE_TERMS, NO_TERM, PRODUCT, SQUARE, TRUTH, WITH_IMAGE, Recipe, Term,
    Transform, follow_recipe, recipe_table, row_size,
)
from .source cimport Source, is_source, load_part, read_values, real_type, rescale, row_address, source_of
from .totals cimport BATCH, RUN, TILE_COLUMNS, TILE_ROWS, Job, run_job, sum_narrow_rows, sum_strip, sum_wide_rows
from .transforms cimport centre, copy_weighed, to_memberships, transformed

from ..simd import cpu

cnp.import_array()

cdef enum:
    BATCH_BYTES = 1 << 14  # prepared rows stay in the first cache,
    BLOCK_BYTES = 1 << 18  # a block of Y in the second,
    BAND_BYTES = 1 << 22   # and a band of X in the third
    WIDEST_ROW = 1 << 21   # bytes: wider rows would take too much memory to pack
    BAND = 1024            # rows at most in a band,
    BLOCK = 16 * RUN       # and in a block
    FEW_ROWS = 4           # up to this many do not repay packing


cdef struct Batch:
    const real* rows[BATCH]
    # Two numbers about each row, for the finish. Unless the transform sets it, the first is the own term's total.
    real first[BATCH]
    real second[BATCH]
    real* storage


cdef struct Lists:
    Batch x, y
    Batch careful[2]
    real totals[BATCH + LANES]
    real second_totals[MORE_TERMS * BATCH]
    int doubts[RUN + BATCH]


cdef struct Tiles:
    Batch batch
    real totals[TILE_ROWS * RUN + LANES]
    real second_totals[MORE_TERMS * TILE_ROWS * RUN]
    real x_first[BAND + BATCH]
    real x_second[BAND + BATCH]
    real y_first[BLOCK + BATCH]
    real y_second[BLOCK + BATCH]
    bint exact_band
    bint tight  # in the last strip, no pair could trust the expanded form


cdef double CHEAP_TERM = 0.5  # nanoseconds for a vector: a tile's idle rows then cost less than transposing does
cdef dict RECIPES = recipe_table()
# On Intel's CPUs wide rows are nearly twice as fast in the expanded form, and a quotient by estimate. On AMD's the
# subtraction is free and division is quick, so only very wide rows of single precision gain enough (7%) to be expanded.
cdef bint like_intel = not cpu.SEPARATE_ADDERS


def compute_like_intel(bint wanted):
    """Lets tests take the other kind of CPU's path. Returns the setting that it replaces."""
    global like_intel
    previous, like_intel = like_intel, wanted
    return previous


cdef const real* read(const Source* source, const char* row, int64_t count, bint integers, real* out) noexcept nogil:
    return read_values(source, row, count, integers, out)


cdef inline const real* read_row(const Recipe* recipe, const Source* source, int64_t index, real* out) noexcept nogil:
    return read(source, row_address(source, index), recipe.columns, recipe.transform == INTEGERS, out)


cdef const real* transformed_row(
    const Recipe* recipe, Transform transform, const Source* source, int64_t index, real* out, real* first, real* second
) noexcept nogil:
    return transformed(recipe, transform, read_row(recipe, source, index, out), out, first, second)


cdef void totals_of_strip(const Recipe* recipe, Term term, Job job, real* out) noexcept nogil:
    sum_strip(recipe, term, job, out)


cdef void run_rows(const Recipe* recipe, Term term, const Job* job) noexcept nogil:
    run_job(recipe, term, False, job)


cdef void totals_of_rows(
    const Recipe* recipe, Term term, const real** x_rows, int64_t x_step, const real** y_rows, int64_t count, real* out
) noexcept nogil:
    """For up to BATCH pairs. Fills `out` to a whole vector."""
    if recipe.strands == 1:
        sum_narrow_rows(recipe, term, x_rows, x_step, y_rows, count, out, run_rows)
    else:
        sum_wide_rows(recipe, term, x_rows, x_step, y_rows, count, out, run_rows)


cdef real pair_total(const Recipe* recipe, Term term, const real* x, const real* y) noexcept nogil:
    cdef real totals[LANES]
    totals_of_rows(recipe, term, &x, 0, &y, 1, totals)
    return totals[0]


cdef int64_t finish_run(const Recipe* recipe, const Run* run, int* doubts) noexcept nogil:
    return finish_totals(recipe, run, doubts)


cdef inline bint consecutive(const int64_t* rows, int64_t count) noexcept nogil:
    cdef int64_t k, strays = 0
    for k in range(count):
        strays |= rows[k] - rows[0] - k
    return strays == 0


cdef inline unsigned extreme_norms(vec norms) noexcept nogil:
    """The rows to rescale for an angle, which any scale leaves the same. Two squared norms will be multiplied."""
    cdef vec limit = splat(1e17 if SINGLE else 1e140)
    return ALL_LANES & ~(true_lanes(less(norms, limit)) & true_lanes(less(splat(1) / limit, norms)))


cdef inline bint lies_by_columns(const Recipe* recipe, const Source* source, Transform transform) noexcept nogil:
    """Whether `pack_columns` applies: the rows are narrow, and lie as a frame's do, or are of one column."""
    return (
        recipe.strands == 1 and transform == AS_IS and source.selection == NULL
        and (recipe.columns == 1 or 0 < source.row_step < source.column_step)
    )


cdef bint pack_columns(
    const Recipe* recipe, const Source* source, int64_t start, int64_t count, Batch* batch, real* panels
) noexcept nogil:
    """As `prepare` and `pack`, with no transposition there and back. Returns False if a row needs those after all."""
    cdef Source column = source[0]
    cdef int64_t k, at
    column.column_step, column.in_place = source.row_step, False
    for k in range(recipe.columns):
        read(&column, row_address(source, start) + k * source.column_step, count, False, batch.first)
        for at in range(count, round_up(count, LANES)):
            batch.first[at] = batch.first[count - 1]
        for at from 0 <= at < count by LANES:
            store(panels + at * recipe.depth + k * LANES, load(batch.first + at))
    if recipe.own_term == NO_TERM:
        return True
    cdef const real** rows = batch.rows
    cdef Job job = Job(0, rows, rows, 1, ceil_div(count, LANES), 0, NULL, NULL, &batch.first[0], NULL)
    for k in range(job.count):
        rows[k] = panels + k * recipe.plane
    run_rows(recipe, recipe.own_term, &job)
    for at from 0 <= at < (count if recipe.finish == ANGLE else 0) by LANES:
        if extreme_norms(load(batch.first + at)):
            return False
        store(batch.second + at, splat(1) / vsqrt(load(batch.first + at)))
    return True


cdef void prepare(
    const Recipe* recipe, const Source* source, Transform transform, const int64_t* listed, int64_t start,
    int64_t count, Batch* batch,
) noexcept nogil:
    """Rows `listed[k]`, or else `start + k`, for k < count."""
    cdef int64_t k, index
    cdef real* out
    cdef const real* run
    if listed != NULL and consecutive(listed, count):
        listed, start = NULL, listed[0]
    cdef const char* data = source.data + start * source.row_step
    cdef int64_t step = source.row_step
    cdef bint in_one_run = listed == NULL and source.selection == NULL and step == recipe.columns * source.column_step
    if in_one_run and transform in (AS_IS, TRUTH, CAPPED):  # these take each value by itself
        run = read(source, data, count * recipe.columns, False, batch.storage)
        if transform != AS_IS:
            to_memberships(transform, run, count * recipe.columns, batch.storage)
            run = batch.storage
        for k in range(count):
            batch.rows[k] = run + k * recipe.columns
    elif transform == AS_IS and source.in_place:
        for k in range(count):
            batch.rows[k] = <const real*>row_address(source, start + k if listed == NULL else listed[k])
    else:
        for k in range(count):
            out, index = batch.storage + k * row_size(recipe), start + k if listed == NULL else listed[k]
            batch.rows[k] = transformed_row(recipe, transform, source, index, out, batch.first + k, batch.second + k)
    if recipe.own_term != NO_TERM:
        totals_of_rows(recipe, recipe.own_term, batch.rows, 1, batch.rows, count, batch.first)
    if recipe.finish != ANGLE:
        return
    cdef unsigned outside
    for k from 0 <= k < count by LANES:
        outside = extreme_norms(load(batch.first + k))
        while outside and k + lowest_bit(outside) < count:
            index = k + lowest_bit(outside)
            outside &= outside - 1
            rescale_norm(recipe, source, start + index if listed == NULL else listed[index], batch, index)
        store(batch.second + k, splat(1) / vsqrt(load(batch.first + k)))


cdef void rescale_norm(const Recipe* recipe, const Source* source, int64_t row, Batch* batch, int64_t k) noexcept nogil:
    cdef real* out = batch.storage + k * row_size(recipe)
    cdef const real* values = batch.rows[k]
    if recipe.transform == CENTRED:
        values = read_row(recipe, source, row, out)
    elif not source.in_place:
        out = <real*>values  # converted rows may lie closer together
    rescale(out, recipe.columns, copy_weighed(recipe, recipe.weights, values, out))
    if recipe.transform == CENTRED:
        centre(recipe, out, out)
        rescale(out, recipe.columns, copy_weighed(recipe, recipe.weights, out, out))
    batch.rows[k], batch.first[k] = out, pair_total(recipe, PRODUCT, out, out)


cdef real careful(
    const Recipe* recipe, const Source* x_source, int64_t i, const Source* y_source, int64_t j, Batch* batches
) noexcept nogil:
    """`batches` are two with storage for one row each."""
    cdef real angles[LANES]
    if recipe.finish == ANGLE:
        careful_angles(recipe, x_source, i, y_source, &j, 1, batches, batches + 1, angles)
        return angles[0]
    cdef Transform transform = careful_transform(recipe)
    cdef real unused
    cdef const real* x = transformed_row(recipe, transform, x_source, i, batches[0].storage, &unused, &unused)
    cdef const real* y = transformed_row(recipe, transform, y_source, j, batches[1].storage, &unused, &unused)
    return careful_distance(recipe, x, y, batches[0].storage, batches[1].storage, pair_total)


cdef void careful_angles(
    const Recipe* recipe, const Source* x_source, int64_t i, const Source* y_source, const int64_t* j, int64_t count,
    Batch* x, Batch* y, real* out,
) noexcept nogil:
    """Half the squared distance between the unit vectors, or between one and the other's opposite. Parallel rows
    are common enough to be taken a batch at a time. `out` has room for whole vectors."""
    cdef real products[BATCH]
    cdef int64_t k
    prepare(recipe, x_source, recipe.transform, NULL, i, 1, x)
    prepare(recipe, y_source, recipe.transform, j, 0, count, y)
    totals_of_rows(recipe, PRODUCT, x.rows, 0, y.rows, count, products)
    scale_row(recipe, x, 0, x.second[0])
    for k in range(count - 1, -1, -1):  # converted rows may lie closer together than these will
        scale_row(recipe, y, k, -y.second[k] if products[k] < 0 else y.second[k])
    totals_of_rows(recipe, SQUARE, x.rows, 0, y.rows, count, out)
    for k in range(count):
        if recipe.similarity:
            out[k] = out[k] / 2 - 1 if products[k] < 0 else 1 - out[k] / 2
        else:
            out[k] = 2 - out[k] / 2 if products[k] < 0 else out[k] / 2


cdef inline void scale_row(const Recipe* recipe, Batch* batch, int64_t row, real factor) noexcept nogil:
    cdef real* out = batch.storage + row * row_size(recipe)
    cdef int64_t k
    for k from recipe.stride - LANES >= k >= 0 by LANES:
        store(out + k, load_part(batch.rows[row], k, recipe.depth) * splat(factor))
    batch.rows[row] = out


@cython.final
cdef class VectorMeasure(Measure):
    """X and Y are readable arrays of one width, each with None or the int64 numbers of its chosen rows.

    A worker's scratch holds Lists and the storage of its batches; then, for a scan, the band as a batch, or else
    Tiles, the storage of its batch, the packed band and the packed block.
    """
    cdef Recipe recipe
    cdef Source x, y
    cdef object kept
    cdef int64_t batch
    cdef bint tiled
    cdef bint slow_rows  # so wide, or so slow to prepare, that a block would keep an interrupt waiting

    def __init__(
        self, cnp.ndarray X, cnp.ndarray x_selection, cnp.ndarray Y, cnp.ndarray y_selection, str name, dict params,
        bint similarity,
    ):
        if not (is_source(X) and is_source(Y)):
            raise TypeError(f"no kernel reads {X.dtype} and {Y.dtype}")
        if cnp.PyArray_NDIM(X) != 2 or cnp.PyArray_NDIM(Y) != 2 or cnp.PyArray_DIM(X, 1) != cnp.PyArray_DIM(Y, 1):
            raise ValueError("a kernel needs two 2-D arrays of one width")
        self.n, self.m = len(X if x_selection is None else x_selection), len(Y if y_selection is None else y_selection)
        self.recipe.similarity = similarity
        self.set_up(X, x_selection, Y, y_selection, name, params)
        self.kept = self.kept, X, x_selection, Y, y_selection

    cdef int set_up(
        self, cnp.ndarray X, cnp.ndarray x_selection, cnp.ndarray Y, cnp.ndarray y_selection, str name, dict params
    ) except -1:
        cdef Recipe* recipe = &self.recipe
        self.x, self.y = source_of(X, x_selection), source_of(Y, y_selection)
        cdef bint integers = (
            cnp.PyArray_ISINTEGER(X) and cnp.PyArray_ISINTEGER(Y)
            and max(cnp.PyArray_ITEMSIZE(X), cnp.PyArray_ITEMSIZE(Y)) == 8
        )
        cdef int64_t columns = cnp.PyArray_DIM(X, cnp.PyArray_NDIM(X) - 1)
        recipe.like_intel = like_intel
        self.kept = follow_recipe(recipe, RECIPES, name, params, columns, integers, pair_total)

        cdef int64_t row_bytes = row_size(recipe) * sizeof(real), most_rows = max(self.n, self.m, 1)
        cdef double pairs = <double>self.n * self.m / (1 + (X is Y))
        if recipe.strands == 1:  # narrow rows are packed either way
            self.tiled = pairs > 16 and (
                self.n > 1 + (recipe.depth > 8)
                or (recipe.cost <= CHEAP_TERM and lies_by_columns(recipe, &self.y, recipe.y_transform))
            )
        else:
            self.tiled = min(self.n, self.m) > FEW_ROWS and pairs > 100 and row_bytes <= WIDEST_ROW
        self.batch = min(max(BATCH_BYTES // row_bytes // LANES * LANES, LANES), BATCH)
        if not self.tiled and row_bytes > BLOCK_BYTES:
            self.batch = 2
        self.batch = min(self.batch, round_up(most_rows, LANES) if self.tiled else most_rows)
        self.listed_bytes = aligned(sizeof(Lists)) + (2 * self.batch + 2) * row_bytes

        cdef double vectors = recipe.depth / <double>LANES
        cdef double preparing = 1 + vectors * (1 if recipe.transform == AS_IS and recipe.own_term == NO_TERM else 3)
        if recipe.transform == WITH_IMAGE:
            preparing += vectors * recipe.depth
        if not self.tiled:
            self.pair_cost = 1 + vectors * max(recipe.cost, 0.7) + preparing / max(min(self.n, self.m, self.batch), 1)
            self.unit, self.band_rows = 1, self.batch
            self.block_columns = self.batch * ceil_div(<int64_t>(1e5 / self.pair_cost) + 1, self.batch * (self.n + 1))
            if self.y.in_place and self.y.selection == NULL and self.n <= FEW_ROWS:
                recipe.lookahead = self.batch * self.y.row_step
            self.scan_bytes = aligned(sizeof(Batch)) + self.batch * row_bytes
            return 0
        self.pair_cost = 0.4 + vectors * recipe.cost + preparing / min(self.n, self.m)
        self.unit, self.slow_rows, recipe.lookahead = TILE_COLUMNS, preparing > 1000, 4096
        self.block_columns = min(round_up(ceil_div(BLOCK_BYTES, row_bytes), TILE_COLUMNS), BLOCK)
        self.block_columns = min(self.block_columns, round_up(self.m, TILE_COLUMNS))
        self.band_rows = min(max(BAND_BYTES // row_bytes, 63), <int64_t>(2e7 / (self.pair_cost * self.block_columns)))
        self.band_rows = min(self.band_rows, self.n)
        # Each band prepares Y anew, but a short one fills fresh pages of a matrix while they are still in cache.
        self.band_rows = min(self.band_rows, 96 + <int64_t>(32 * preparing / self.pair_cost))
        self.band_rows = min(round_up(self.band_rows + 1, 16), BAND)
        self.scan_bytes = (
            aligned(sizeof(Tiles)) + self.batch * row_bytes
            + (self.band_rows + self.block_columns) * self.packed_size() * sizeof(real)
        )
        return 0

    cdef inline int64_t packed_size(self) noexcept nogil:
        """Values in a packed row."""
        return self.recipe.plane * self.recipe.planes // LANES

    cdef inline Lists* lists(self, int worker) noexcept nogil:
        cdef Lists* lists = <Lists*>scratch_of(self.scratch, worker)
        cdef int64_t size = row_size(&self.recipe)
        lists.x.storage = <real*>(<char*>lists + aligned(sizeof(Lists)))
        lists.y.storage = lists.x.storage + self.batch * size
        lists.careful[0].storage = lists.y.storage + self.batch * size
        lists.careful[1].storage = lists.careful[0].storage + size
        return lists

    cdef inline char* scan_scratch(self, int worker) noexcept nogil:
        return scratch_of(self.scratch, worker) + aligned(self.listed_bytes)

    cdef inline bint interrupted(self, int worker) noexcept nogil:
        return self.slow_rows and self.work is not None and self.work.stopped(worker)

    cdef inline real* packed_band(self, Tiles* tiles) noexcept nogil:
        return tiles.batch.storage + self.batch * row_size(&self.recipe)

    cdef void band(self, int worker, int64_t i0, int64_t i1) noexcept nogil:
        cdef Batch* batch = <Batch*>self.scan_scratch(worker)
        cdef Tiles* tiles = <Tiles*>batch
        batch.storage = <real*>(<char*>batch + aligned(sizeof(Tiles) if self.tiled else sizeof(Batch)))
        if not self.tiled:
            prepare(&self.recipe, &self.x, self.recipe.transform, NULL, i0, i1 - i0, batch)
            return
        tiles.tight = False
        tiles.exact_band = self.pack_rows(
            worker, &self.x, self.recipe.transform, i0, i1 - i0, round_up(i1 - i0, 16), self.packed_band(tiles),
            tiles.x_first, tiles.x_second,
        )

    cdef bint pack_rows(
        self, int worker, const Source* source, Transform transform, int64_t start, int64_t count, int64_t padded,
        real* panels, real* first, real* second,
    ) noexcept nogil:
        cdef Batch* batch = <Batch*>self.scan_scratch(worker)
        cdef int64_t k, row, size, packed = round_up(count, LANES)
        cdef bint exact = self.recipe.least_value > 0, by_columns = lies_by_columns(&self.recipe, source, transform)
        cdef real* place
        for k from 0 <= k < count by self.batch:
            if self.interrupted(worker):
                return False
            size = min(self.batch, count - k)
            place = panels + k * self.packed_size()
            if not (by_columns and pack_columns(&self.recipe, source, start + k, size, batch, place)):
                prepare(&self.recipe, source, transform, NULL, start + k, size, batch)
                pack(&self.recipe, batch.rows, size, self.recipe.planes, place)
            for row in range(size if self.recipe.strands > 1 else 0):
                exact = exact and none_below(batch.rows[row], self.recipe.depth, self.recipe.least_value)
            memcpy(first + k, batch.first, size * sizeof(real))
            memcpy(second + k, batch.second, size * sizeof(real))
        if self.recipe.strands == 1:  # such panels have no holes
            exact = exact and none_below(panels, packed * self.packed_size(), self.recipe.least_value)
        for k in range(count, packed):
            first[k], second[k] = first[count - 1], second[count - 1]
        # Tiles read whole panels, and stray subnormals there would slow them.
        memset(panels + packed * self.packed_size(), 0, (padded - packed) * self.packed_size() * sizeof(real))
        return exact

    cdef void block(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        if request.triangle:
            i1 = min(i1, j1 - 1)
        if self.tiled:
            self.block_by_tiles(worker, request, i0, i1, j0, j1)
        else:
            self.block_by_rows(worker, request, i0, i1, j0, j1)

    cdef void block_by_tiles(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Tiles* tiles = <Tiles*>self.scan_scratch(worker)
        cdef Lists* lists = self.lists(worker)
        cdef int64_t i, j, r, first, row, doubts, size = self.packed_size()
        cdef real* band = self.packed_band(tiles)
        cdef real* panels = band + self.band_rows * size
        cdef Run runs[TILE_ROWS]
        cdef const char* destinations[TILE_ROWS]
        cdef Job job
        cdef bint exact = tiles.exact_band & self.pack_rows(
            worker, &self.y, self.recipe.y_transform, j0, j1 - j0, round_up(j1 - j0, TILE_COLUMNS), panels,
            tiles.y_first, tiles.y_second,
        )
        job.destinations = NULL
        if request.matrix.data != NULL and request.matrix.column_step == 1 and request.matrix.type == real_type():
            job.destinations = destinations
        for i from i0 <= i < i1 by TILE_ROWS:
            if self.interrupted(worker):
                return
            first = max(i - j0, 0) // TILE_COLUMNS * TILE_COLUMNS if request.triangle else 0
            row, job.height = i - i0, min(TILE_ROWS, i1 - i)
            job.band = band + row // LANES * LANES * size + row % LANES
            for j from first <= j < j1 - j0 by RUN:
                job.panels, job.count = panels + j * size, min(RUN, j1 - j0 - j)
                for r in range(job.height):
                    if job.destinations != NULL:
                        destinations[r] = request.matrix.data + matrix_position(request, i + r, j0 + j) * sizeof(real)
                    runs[r] = Run(
                        &tiles.totals[r * RUN], &tiles.second_totals[r * RUN], TILE_ROWS * RUN, &tiles.x_first[row + r],
                        &tiles.x_second[row + r], &tiles.y_first[j], &tiles.y_second[j], True, exact, job.count,
                    )
                self.strip(tiles, runs, job)
                for r in range(job.height):
                    doubts = finish_run(&self.recipe, runs + r, lists.doubts)
                    if doubts and not self.settle_doubts(worker, request, runs[r].totals, doubts, i + r, j0 + j):
                        return
                    deliver(request, worker, i + r, j0 + j, <const real*>runs[r].totals, job.count)

    cdef void strip(self, Tiles* tiles, Run* runs, Job job) noexcept nogil:
        cdef const Recipe* recipe = &self.recipe
        cdef int64_t r, k, count = job.count, height = job.height, untrusted = 0
        cdef bint squared = tiles.tight
        if not recipe.expanded:
            totals_of_strip(recipe, recipe.term, job, tiles.totals)
            for k in range(recipe.more_terms):
                totals_of_strip(recipe, <Term>(recipe.second_term + k), job, tiles.second_totals + k * TILE_ROWS * RUN)
            return
        # Far from the origin or within a tight cluster, the products would be made only to be thrown away.
        if squared:
            totals_of_strip(recipe, SQUARE, job, tiles.second_totals)
            for r in range(height):
                tiles.tight &= none_trusted(recipe, runs + r, runs[r].second_totals)
            if tiles.tight:
                for r in range(height):
                    runs[r].totals = tiles.second_totals + r * RUN
                return
        totals_of_strip(recipe, PRODUCT, job, tiles.totals)
        for r in range(height):
            untrusted += expand_products(recipe, runs + r)
        if not squared and 8 * untrusted > height * count:  # fewer are quicker one by one
            totals_of_strip(recipe, SQUARE, job, tiles.second_totals)
            squared, tiles.tight = True, untrusted >= height * count
        for r in range(height if squared else 0):
            for k in range(count):
                if runs[r].totals[k] < 0:
                    runs[r].totals[k] = runs[r].second_totals[k]

    cdef bint settle_doubts(
        self, int worker, Request request, real* values, int64_t doubts, int64_t i, int64_t j
    ) noexcept nogil:
        """Returns False if the scan was stopped meanwhile."""
        cdef Lists* lists = self.lists(worker)
        cdef int64_t columns[BATCH]
        cdef real angles[BATCH]
        cdef int64_t k, start, count, first = 0, step = min(self.batch, 32)
        while request.triangle and first < doubts and j + lists.doubts[first] <= i:
            first += 1
        for start from first <= start < doubts by step:
            count = min(step, doubts - start)
            for k in range(count):
                columns[k] = j + lists.doubts[start + k]
            if self.recipe.finish == ANGLE:
                careful_angles(&self.recipe, &self.x, i, &self.y, columns, count, lists.careful, &lists.x, angles)
            for k in range(count):
                values[columns[k] - j] = angles[k] if self.recipe.finish == ANGLE else careful(
                    &self.recipe, &self.x, i, &self.y, columns[k], lists.careful
                )
            if count > 1 and self.work is not None and self.work.stopped(worker):
                return False
        return True

    cdef int64_t measure_rows(
        self, Lists* lists, const Batch* x, int64_t row, bint one_x, int64_t count
    ) noexcept nogil:
        """The rows of x from `row` on, or that one alone, against the batch `lists.y`. Returns the doubts."""
        cdef const Recipe* recipe = &self.recipe
        cdef const real** rows = <const real**>x.rows + row
        cdef int k
        cdef Run run = Run(
            &lists.totals[0], &lists.second_totals[0], BATCH, &x.first[row], &x.second[row], &lists.y.first[0],
            &lists.y.second[0], one_x, False, count,
        )
        totals_of_rows(recipe, recipe.term, rows, not one_x, lists.y.rows, count, lists.totals)
        for k in range(recipe.more_terms):
            totals_of_rows(
                recipe, <Term>(recipe.second_term + k), rows, not one_x, lists.y.rows, count,
                lists.second_totals + k * BATCH,
            )
        if recipe.expanded:
            expand_products(recipe, &run)
        return finish_run(recipe, &run, lists.doubts)

    cdef void block_by_rows(
        self, int worker, Request request, int64_t i0, int64_t i1, int64_t j0, int64_t j1
    ) noexcept nogil:
        cdef Batch* band = <Batch*>self.scan_scratch(worker)
        cdef Lists* lists = self.lists(worker)
        cdef int64_t i, j, count, doubts
        if request.triangle:
            j0 = max(j0, i0 + 1)
        for j from j0 <= j < j1 by self.batch:
            count = min(self.batch, j1 - j)
            prepare(&self.recipe, &self.y, self.recipe.y_transform, NULL, j, count, &lists.y)
            for i in range(i0, i1):
                doubts = self.measure_rows(lists, band, i - i0, True, count)
                if doubts and not self.settle_doubts(worker, request, lists.totals, doubts, i, j):
                    return
                deliver(request, worker, i, j, <const real*>lists.totals, count)

    cdef void listed(
        self, int worker, const int64_t* i, const int64_t* j, int64_t count, double* out
    ) noexcept nogil:
        cdef Lists* lists = self.lists(worker)
        cdef int64_t start, size, k, at
        cdef bint one_x
        for start from 0 <= start < count by self.batch:
            size, one_x = min(self.batch, count - start), True
            for k in range(size):
                one_x &= i[start + k] == i[start]
            prepare(&self.recipe, &self.x, self.recipe.transform, i + start, 0, 1 if one_x else size, &lists.x)
            prepare(&self.recipe, &self.y, self.recipe.y_transform, j + start, 0, size, &lists.y)
            for k in range(self.measure_rows(lists, &lists.x, 0, one_x, size)):
                at = lists.doubts[k]
                lists.totals[at] = careful(&self.recipe, &self.x, i[start + at], &self.y, j[start + at], lists.careful)
            for k in range(size):
                out[start + k] = lists.totals[k]
