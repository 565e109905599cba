"""Sums a term over the columns of pairs of rows.

Column k belongs to strand k % LANES. Each strand is summed in order, and then the strands are. A tile takes
one strand after another, with a pair in each lane; `row_totals` takes one pair, with a strand in each lane.
Both therefore round alike, and the short sums keep the error small. For the same reason a very wide row is
taken one stretch after another.

A narrow row is one strand, because changing strands would cost a tile more than the terms do. `row_totals`
then takes panels for rows, which again puts a pair in each lane.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, prefetch, round_up
from .panels cimport pack
from .recipes cimport (
    DIVERGENCE, FORM, GAP, HALF_POWER, LARGEST_GAP, LESSER, MIXTURE, MIXTURE_DIVERGENCE, POWER, PRODUCT, RELATIVE_GAPS,
    SHARED, SHARED_SQUARE, SIZE, SQUARE, STRETCH, TABLED_POWER, UNEQUAL, UNEQUAL_BITS, WHOLE_POWER, X_SQUARES, X_SUM,
    Y_SQUARES, Y_SUM, Recipe, Term,
)
from .source cimport load_part
from .terms cimport Column, add_term, combine, has_two_planes

cdef enum:
    TILE_ROWS = REGISTERS // 4
    TILE_COLUMNS = 96 // REGISTERS * LANES  # whole tiles, be they two or three panels wide
    RUN = 192 * (1 + SINGLE)  # the most columns in a strip
    BATCH = 128               # the most pairs of rows that are summed at once, outside tiles
    AHEAD = 8 * LANES         # values that a tile fetches ahead, as panels come from the second cache
    NARROW_ROOM = 128         # vectors: a panel of the widest narrow rows, with its second plane


cdef struct Job:
    # The stretch from column `start` on: of the pairs (x_rows[k * x_step], y_rows[k]) for k < count, or else of a
    # strip: `height` rows of packed X from the one that `band` points at, against `count` rows of `panels`, into
    # rows that are RUN apart.
    int64_t start
    const real** x_rows
    const real** y_rows
    int64_t x_step, count, height
    const real* band
    const real* panels
    real* totals
    const char** destinations  # NULL, or where in a matrix each row of the strip is bound for


# The one copy of `run_job` for rows.
ctypedef void (*RunRows)(const Recipe* recipe, Term term, const Job* job) noexcept nogil


cdef inline void tile(
    const Recipe* recipe, Term term, bint weighted, int rows, int panels, const real* x, const real* y,
    int64_t start, real* out,
) noexcept nogil:
    cdef vec totals[TILE_ROWS][3]
    cdef Column first, second
    cdef int64_t plane = recipe.plane, panel = plane * recipe.planes, depth = recipe.depth, strands = recipe.strands
    cdef int64_t strand, column, at, x_at, end = min(start + STRETCH, depth)
    cdef int r, p
    first.x = first.y = first.w = second.x = second.y = second.w = splat(1)
    for strand in range(min(strands, end - start)):
        for r in range(rows):
            for p in range(panels):
                totals[r][p] = splat(0)
        at, column = strand * recipe.stride + start, start + strand
        while True:
            if VECTOR_BYTES == 64:  # with shorter vectors the CPU keeps up by itself
                prefetch(x + at + AHEAD)
                for p in range(panels):
                    prefetch(y + p * panel + at + AHEAD)
            if weighted:
                first.w = splat(recipe.weights[column])
            if weighted and has_two_planes(term):
                second.w = splat(recipe.weights[depth + column])
            for r in range(rows):
                x_at = r // LANES * panel + at + r % LANES
                for p in range(panels):
                    first.x, first.y = splat(x[x_at]), load(y + p * panel + at)
                    if has_two_planes(term):
                        second.x, second.y = splat(x[x_at + plane]), load(y + p * panel + at + plane)
                    totals[r][p] = add_term(recipe, term, weighted, totals[r][p], first, second)
            at, column = at + LANES, column + strands
            if column >= end:
                break
        if start + strand > 0:
            for r in range(rows):
                for p in range(panels):
                    totals[r][p] = combine(term, load(out + r * RUN + p * LANES), totals[r][p])
        for r in range(rows):
            for p in range(panels):
                store(out + r * RUN + p * LANES, totals[r][p])


cdef inline void strip_totals(
    const Recipe* recipe, Term term, bint weighted, int rows, int panels, const Job* job
) noexcept nogil:
    cdef int64_t r, p, k, panel = recipe.plane * recipe.planes
    cdef int64_t width = panels * LANES
    for k from 0 <= k < job.count by width:
        # Fetched a few lines at a time, the result's memory arrives while the tiles compute.
        for r in range(job.height if job.destinations != NULL else 0):
            for p in range(panels):
                prefetch(job.destinations[r] + (k + p * LANES) * sizeof(real))
        for r from 0 <= r < job.height by rows:
            tile(
                recipe, term, weighted, rows, panels, job.band + r // LANES * panel + r % LANES,
                job.panels + k // LANES * panel, job.start, job.totals + r * RUN + k,
            )


cdef inline vec add_columns(
    const Recipe* recipe, Term term, bint weighted, vec total, const real* x, const real* y, int64_t k, int64_t end
) noexcept nogil:
    """One vector of two rows, or of two panels of narrow rows, with zeros from `end` on."""
    cdef Column columns[2]
    cdef bint narrow = recipe.strands == 1
    cdef int64_t plane, at
    for plane in range(1 + has_two_planes(term)):
        at = plane * (recipe.plane if narrow else recipe.stride)
        columns[plane] = Column(load_part(x + at, k, end), load_part(y + at, k, end), splat(1))
        if weighted:
            at = plane * recipe.depth + (k >> lowest_bit(LANES) if narrow else k)
            columns[plane].w = splat(recipe.weights[at]) if narrow else load(recipe.weights + at)
    return add_term(recipe, term, weighted, total, columns[0], columns[has_two_planes(term)])


cdef inline vec strand_totals(
    const Recipe* recipe, Term term, bint weighted, const real* x, const real* y, int64_t start, int64_t end
) noexcept nogil:
    cdef vec total = splat(0)
    cdef int64_t k = start
    while k + LANES <= end:
        prefetch(<const char*>(y + k) + recipe.lookahead)
        total = add_columns(recipe, term, weighted, total, x, y, k, k + LANES)
        k += LANES
    return add_columns(recipe, term, weighted, total, x, y, k, end) if k < end else total


cdef inline void row_totals(const Recipe* recipe, Term term, bint weighted, const Job* job) noexcept nogil:
    """Leaves the strands of pair k in the vector at totals + k * LANES."""
    cdef int64_t k, end = recipe.plane if recipe.strands == 1 else min(job.start + STRETCH, recipe.depth)
    for k in range(job.count):
        store(
            job.totals + k * LANES,
            strand_totals(recipe, term, weighted, job.x_rows[k * job.x_step], job.y_rows[k], job.start, end),
        )


cdef inline void specialised(
    const Recipe* recipe, Term term, bint strip, int rows, int panels, const Job* job
) noexcept nogil:
    """Tiles of `rows` x `panels` vectors, or none if `rows` is 0."""
    cdef bint weighted = not SINGLE and term < MIXTURE and recipe.weights != NULL
    if strip:
        if rows and weighted:
            strip_totals(recipe, term, True, rows, panels, job)
        elif rows:
            strip_totals(recipe, term, False, rows, panels, job)
    elif weighted:
        row_totals(recipe, term, True, job)
    else:
        row_totals(recipe, term, False, job)


cdef inline void run_job(const Recipe* recipe, Term term, bint strip, const Job* job) noexcept nogil:
    """Each call below is compiled for its own term, with the largest tile that leaves it enough registers."""
    cdef int panels = 3 if REGISTERS == 32 else 2
    if term == SQUARE:
        specialised(recipe, SQUARE, strip, TILE_ROWS, panels, job)
    elif term == PRODUCT:
        specialised(recipe, PRODUCT, strip, TILE_ROWS, 3, job)
    elif term == GAP:
        specialised(recipe, GAP, strip, TILE_ROWS, panels, job)
    elif term == LARGEST_GAP:
        specialised(recipe, LARGEST_GAP, strip, 4, panels, job)
    elif term == SIZE:
        specialised(recipe, SIZE, strip, 4, panels, job)
    elif SINGLE:
        pass
    elif term == LESSER:
        specialised(recipe, LESSER, strip, TILE_ROWS, panels, job)
    elif term == RELATIVE_GAPS:
        specialised(recipe, RELATIVE_GAPS, strip, 2, panels, job)
    elif term == UNEQUAL:
        specialised(recipe, UNEQUAL, strip, 4, panels, job)
    elif term == UNEQUAL_BITS:
        specialised(recipe, UNEQUAL_BITS, strip, 4, panels, job)
    elif term == WHOLE_POWER:
        specialised(recipe, WHOLE_POWER, strip, 4, 1, job)
    elif term == HALF_POWER:
        specialised(recipe, HALF_POWER, strip, 4, 1, job)
    elif term == TABLED_POWER:
        specialised(recipe, TABLED_POWER, strip, 4, 1, job)
    elif term == POWER:
        specialised(recipe, POWER, strip, 4, 1, job)
    elif term == MIXTURE:
        specialised(recipe, MIXTURE, strip, 4, 1, job)
    elif term == FORM:
        specialised(recipe, FORM, strip, 4, panels, job)
    elif term == SHARED_SQUARE:
        specialised(recipe, SHARED_SQUARE, strip, 4, panels, job)
    elif term == SHARED:
        specialised(recipe, SHARED, strip, TILE_ROWS, 3, job)
    elif term == X_SUM:
        specialised(recipe, X_SUM, strip, 4, 2, job)
    elif term == Y_SUM:
        specialised(recipe, Y_SUM, strip, 4, 2, job)
    elif term == X_SQUARES:
        specialised(recipe, X_SQUARES, strip, 4, 2, job)
    elif term == Y_SQUARES:
        specialised(recipe, Y_SQUARES, strip, 4, 2, job)
    elif term == DIVERGENCE:
        specialised(recipe, DIVERGENCE, strip, 0, 0, job)
    elif term == MIXTURE_DIVERGENCE:
        specialised(recipe, MIXTURE_DIVERGENCE, strip, 0, 0, job)


cdef inline void sum_strip(const Recipe* recipe, Term term, Job job, real* out) noexcept nogil:
    cdef int64_t r
    if recipe.depth == 0:
        for r in range(job.height):
            memset(out + r * RUN, 0, round_up(job.count, LANES) * sizeof(real))
    job.totals, job.start = out, 0
    while job.start < recipe.depth:
        run_job(recipe, term, True, &job)
        job.start += STRETCH


cdef inline void sum_narrow_rows(
    const Recipe* recipe, Term term, const real** x_rows, int64_t x_step, const real** y_rows, int64_t count, real* out,
    RunRows run_rows,
) noexcept nogil:
    cdef vec x_panels[NARROW_ROOM]
    cdef vec y_panels[NARROW_ROOM]
    cdef const real* x[BATCH]
    cdef const real* y[BATCH]
    cdef int planes = 1 + has_two_planes(term)
    cdef int64_t k, first, size, column, panel = planes * recipe.depth
    cdef int64_t step = NARROW_ROOM // max(panel, 1) * LANES
    cdef Job job = Job(0, &x[0], &y[0], x_step, 0, 0, NULL, NULL, NULL, NULL)
    for k in range(planes if x_step == 0 else 0):
        for column in range(recipe.depth):
            x_panels[k * recipe.depth + column] = splat(x_rows[0][k * recipe.stride + column])
    for first from 0 <= first < count by step:
        size = min(step, count - first)
        pack(recipe, y_rows + first, size, planes, <real*>y_panels)
        if x_step and x_rows != y_rows:
            pack(recipe, x_rows + first, size, planes, <real*>x_panels)
        job.count, job.totals = ceil_div(size, LANES), out + first
        for k in range(job.count):
            y[k] = <real*>&y_panels[k * panel]
            x[k] = y[k] if x_step and x_rows == y_rows else <real*>&x_panels[k * panel]
        run_rows(recipe, term, &job)


cdef inline void sum_wide_rows(
    const Recipe* recipe, Term term, const real** x_rows, int64_t x_step, const real** y_rows, int64_t count, real* out,
    RunRows run_rows,
) noexcept nogil:
    cdef vec strands[BATCH]
    cdef int64_t k
    cdef Job job = Job(0, x_rows, y_rows, x_step, count, 0, NULL, NULL, <real*>strands, NULL)
    while job.start < recipe.depth:
        run_rows(recipe, term, &job)
        for k in range(count, round_up(count, LANES)):
            strands[k] = strands[0]
        for k from 0 <= k < count by LANES:
            store(out + k, add_strands(term, load(out + k) if job.start else splat(0), strands + k))
        job.start += STRETCH


cdef inline vec add_strands(Term term, vec total, const vec* strands) noexcept nogil:
    """Adds the strands of LANES pairs to their totals."""
    cdef vec square[LANES]
    cdef int lane
    for lane in range(LANES):
        square[lane] = strands[lane]
    transpose(square)
    if term == LARGEST_GAP:
        for lane in range(LANES):
            total = combine(LARGEST_GAP, total, square[lane])
    else:
        for lane in range(LANES):
            total = combine(SQUARE, total, square[lane])
    return total
