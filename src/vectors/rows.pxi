# Transforms rows, and packs them into panels.

cdef enum:
    BATCH = 128  # the most rows that are prepared at once

cdef struct Batch:
    const real* rows[BATCH]
    # Two numbers about each row, for the finish. Unless the transform sets it, the first is the own term's total.
    real first[BATCH]
    real second[BATCH]
    real* storage


cdef const real* read(const Source* source, const char* row, int64_t count, bint integers, real* out) noexcept nogil:
    return read_values(source, row, count, integers, out)


cdef inline const real* read_row(const Recipe* recipe, const Source* source, int64_t index, real* out) noexcept nogil:
    return read(source, row_address(source, index), recipe.columns, recipe.transform == INTEGERS, out)


cdef void rescale(real* row, int64_t count, double largest) noexcept nogil:
    """Brings `largest` near 1 by a power of two, which is exact."""
    cdef int exponent
    cdef int64_t k
    if 0 < largest < INFINITY:
        frexp(largest, &exponent)
        for k in range(count):
            row[k] = ldexp(row[k], -exponent)


cdef double copy_weighed(const Recipe* recipe, const real* weights, const real* row, real* out) noexcept nogil:
    """Copies a row with its finite values of no weight as zeros, and returns its largest magnitude."""
    cdef double largest = 0
    cdef int64_t k
    for k in range(recipe.columns):
        out[k] = row[k] if weights == NULL or weights[k] != 0 else 0 * row[k]
        largest = max(largest, fabs(out[k]))
    return largest


cdef const real* transformed(
    const Recipe* recipe, Transform transform, const real* row, real* out, real* first, real* second
) noexcept nogil:
    """`row` may be `out`, which has room for whole vectors."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, zero = splat(0), one = splat(1)
    cdef double latitude, longitude
    if transform == AS_IS or transform == INTEGERS:
        return row
    elif transform == CENTRED:
        centre(recipe, row, out)
    elif SINGLE:
        pass
    elif transform == TRUTH or transform == CAPPED:
        to_memberships(transform, row, count, out)
    elif transform == ON_SPHERE:
        latitude, longitude = row[0], row[1]
        out[0], out[1], out[2] = cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)
    elif transform == PLACE:
        first[0], second[0] = row[0], row[1] if fabs(row[1]) <= 180 else remainder(row[1], 360)
        out[0] = lane_of(sin_of_degrees(splat(90 - fabs(first[0]))), 0)
    elif transform == WITH_PRESENCE:
        for k from 0 <= k < count by LANES:
            v = load_part(row, k, count)
            store(out + k, v)
            store(out + recipe.stride + k, where(equal(v, v), one + (v - v), zero))
    elif transform == HALVED:
        first[0] = not halve(recipe, row, out)
    elif transform == WITH_IMAGE:
        first[0] = append_image(recipe, row, out)
    else:
        second[0] = to_shares(recipe, row, out)
        if transform == ROOT_SHARES:
            for k from 0 <= k < count by LANES:
                store(out + k, vsqrt(load(out + k)))
        elif transform != SHARES:
            first[0] = to_divergence_side(recipe, transform, out)
    return out


cdef void to_memberships(Transform transform, const real* values, int64_t count, real* out) noexcept nogil:
    cdef vec v, zero = splat(0), one = splat(1)
    cdef int64_t k
    for k from 0 <= k < count by LANES:
        v = load_part(values, k, count)
        store(out + k, where(unequal(v, zero), one, zero) if transform == TRUTH else vmin(one, vabs(v)) + (v - v))


cdef void centre(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Subtracts the mean and multiplies by the total weight, so that integers stay integers. Measuring from one
    of the values first removes any offset, and makes a constant row exactly zero."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, total = splat(0), origin = splat(row[recipe.heaviest] if count else 0)
    for k from 0 <= k < count by LANES:
        v = load_part(row, k, count) - origin
        if k + LANES > count:
            v = where(less(lane_numbers(), splat(count - k)), v, splat(0))
        store(out + k, v)
        total += v if recipe.weights == NULL else v * load(recipe.weights + k)
    total = splat(-lane_sum(total))
    for k from 0 <= k < count by LANES:
        store(out + k, fmadd(load(out + k), splat(recipe.total_weight), total))
    if count == 2:  # only the signs matter, and with them every cosine is exact
        store(out, where(equal(load(out), splat(0)), splat(0), load(out) / vabs(load(out))))


cdef real to_shares(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns infinity for a row that is no distribution, and else 0."""
    cdef int64_t k, count = recipe.columns
    cdef vec v, totals = splat(0), earlier = splat(0), least = splat(0)
    for k from 0 <= k < count by LANES:
        v = load_part(row, k, count)
        totals += v if recipe.widths == NULL else v * load(recipe.widths + k)
        least = vmin(v, least)
        if k % (128 * LANES) == 127 * LANES:  # short sums, as an error here shifts every share one way
            earlier, totals = earlier + totals, splat(0)
    cdef real total = lane_sum(earlier + totals), largest
    if total == INFINITY or total < recipe.floor:
        largest = copy_weighed(recipe, recipe.widths, row, out)
        if 0 < largest < 0.5 or 1 < largest < INFINITY:
            rescale(out, count, largest)
            return to_shares(recipe, out, out)
        row = out
    for k from 0 <= k < count by LANES:
        v = load_part(row, k, count)
        store(out + k, (v if recipe.widths == NULL else v * load(recipe.widths + k)) / splat(total))
    return INFINITY if total == 0 or (greatest_lane(-least) > 0 and isfinite(total)) else 0


cdef real to_divergence_side(const Recipe* recipe, Transform side, real* shares) noexcept nogil:
    """With a = 1 - b and L the Box-Cox transform, the divergence is (sum p^a L(p) - sum p^a L(q)) / a, which
    holds its accuracy as b goes to 0. Makes p^a and returns the first sum, or makes L(q) and returns 0.

    For b > 0 both sums would grow as the width to the power b, so L takes shares in units of their mean."""
    cdef double b = recipe.power
    cdef vec shift = splat(log(recipe.columns) if b > 0 else 0)
    cdef int64_t k
    cdef vec p, logarithm, raised, total = splat(0), zero = splat(0)
    for k from 0 <= k < recipe.columns by LANES:
        p = load(shares + k)
        logarithm = vlog(p) + shift
        if side == LOG_SHARES:
            # A finite stand-in for -inf lets 0 * log 0 be 0; the finish knows it by its size.
            store(shares + k, where(equal(p, zero), splat(-1 / b if b > 0 else -1e300), box_cox(logarithm, b)))
            continue
        raised = p if b == 0 else where(equal(p, zero), zero, vexp(logarithm * splat(1 - b) - shift))
        store(shares + k, raised)
        # A power too small to show that stand-in sends the row down the careful path.
        raised = where(less(raised, splat(1e-280)), splat(NAN), raised)
        total = add_where(unequal(p, zero), total, raised * box_cox(logarithm, b))
    return lane_sum(total)


cdef real append_image(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns sum |x * image|, the scale of the error in a difference of images."""
    cdef real* image = out + recipe.stride
    cdef int64_t k = 0, count = recipe.columns
    cdef vec total = splat(0)
    while k + 8 * LANES <= count:
        image_columns(recipe, row, k, 8, 8 * LANES, image)
        k += 8 * LANES
    while k + 2 * LANES <= count:
        image_columns(recipe, row, k, 2, 2 * LANES, image)
        k += 2 * LANES
    while k < count:
        image_columns(recipe, row, k, 1, count - k, image)
        k += LANES
    for k from 0 <= k < count by LANES:
        store(out + k, load_part(row, k, count))
        total += vabs(load(out + k) * load_part(image, k, count))
    return lane_sum(total)


cdef inline void image_columns(
    const Recipe* recipe, const real* row, int64_t first, int vectors, int64_t width, real* image
) noexcept nogil:
    """Some columns of row @ matrix, which gives the same quadratic form as matrix @ row and needs no sum of lanes."""
    cdef vec totals[8]
    cdef const real* matrix_row = recipe.matrix + first
    cdef int64_t k
    cdef int v
    for v in range(vectors):
        totals[v] = splat(0)
    for k in range(recipe.columns):
        for v in range(vectors):
            totals[v] = fmadd(splat(row[k]), load_part(matrix_row, v * LANES, width), totals[v])
        matrix_row += recipe.columns
    for v in range(vectors):
        store(image + first + v * LANES, totals[v])


cdef bint halve(const Recipe* recipe, const real* row, real* out) noexcept nogil:
    """Returns whether the values and weights are in the range that `relative_gaps` needs."""
    cdef int64_t k, depth = recipe.depth, rest = recipe.columns - depth
    cdef unsigned wild = 0
    cdef vec v
    for k from 0 <= k < recipe.columns by LANES:
        v = vabs(load_part(row, k, recipe.columns))
        wild |= not_in(v, splat(1e-70), splat(1e100)) & true_lanes(unequal(v, splat(0)))
    memmove(out + recipe.stride, row + depth, rest * sizeof(real))
    memmove(out, row, depth * sizeof(real))
    if rest < depth:
        out[recipe.stride + rest] = 0
    return not wild and 1e-50 < recipe.greatest_weight < 1e50


cdef inline int64_t row_size(const Recipe* recipe) noexcept nogil:
    return max(recipe.planes * recipe.stride, LANES)


cdef inline bint consecutive(const int64_t* rows, int64_t count) noexcept nogil:
    cdef int64_t k, strays = 0
    for k in range(count):
        strays |= rows[k] - rows[0] - k
    return strays == 0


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
            batch.rows[k] = transformed(
                recipe, transform, read_row(recipe, source, index, out), out, batch.first + k, batch.second + k
            )
    if recipe.own_term != NO_TERM:
        totals_of_rows(recipe, recipe.own_term, batch.rows, 1, batch.rows, count, batch.first)
    if recipe.finish != ANGLE:
        return
    # The product of two squared norms must be in range too. Any scale gives the same angle.
    cdef vec norms, limit = splat(1e17 if SINGLE else 1e140)
    cdef unsigned wild
    for k from 0 <= k < count by LANES:
        norms = load(batch.first + k)
        wild = ALL_LANES & ~(true_lanes(less(norms, limit)) & true_lanes(less(splat(1) / limit, norms)))
        while wild and k + lowest_bit(wild) < count:
            index = k + lowest_bit(wild)
            wild &= wild - 1
            tame_norm(recipe, source, start + index if listed == NULL else listed[index], batch, index)
        store(batch.second + k, splat(1) / vsqrt(load(batch.first + k)))


cdef void tame_norm(const Recipe* recipe, const Source* source, int64_t row, Batch* batch, int64_t k) noexcept nogil:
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


cdef void pack(const Recipe* recipe, const real** rows, int64_t count, int planes, real* panels) noexcept nogil:
    """A panel holds LANES rows, a vector for each column: strand by strand, and then plane by plane. The last
    panel is filled up with the last row."""
    cdef const real* last[LANES]
    cdef int64_t first, plane, lane, whole = count // LANES * LANES
    for lane in range(LANES):
        last[lane] = rows[min(whole + lane, count - 1)]
    for plane in range(planes):
        for first from 0 <= first < count by LANES:
            pack_plane(
                rows + first if first < whole else &last[0], plane * recipe.stride, recipe.depth,
                recipe.strands == 1, recipe.stride, recipe.lookahead,
                panels + (first // LANES * planes + plane) * recipe.plane,
            )


cdef inline void pack_plane(
    const real** rows, int64_t start, int64_t depth, bint narrow, int64_t stride, int64_t lookahead, real* out
) noexcept nogil:
    cdef vec square[LANES]
    cdef int64_t lane, k = 0, lane_step = LANES if narrow else stride
    while k + LANES <= depth:
        for lane in range(LANES):
            square[lane] = load(rows[lane] + start + k)
            prefetch(<const char*>(rows[lane] + k) + lookahead)
        transpose(square)
        for lane in range(LANES):
            store(out + lane * lane_step, square[lane])
        k, out = k + LANES, out + (LANES * LANES if narrow else LANES)
    if 2 * (depth - k) <= LANES:  # too few columns to repay a whole transposition
        for lane from 0 <= lane < LANES by 2:
            prefetch(<const char*>(rows[lane] + k) + lookahead)
        for k in range(k, depth):
            store(out, gather(rows, start + k))
            out += lane_step
        return
    for lane in range(LANES):
        square[lane] = load_first(rows[lane] + start + k, depth - k)
    transpose(square)
    for lane in range(LANES):
        if k + lane < depth:
            store(out + lane * lane_step, square[lane])


cdef inline vec gather(const real** rows, int64_t column) noexcept nogil:
    cdef real values[LANES]
    cdef int lane
    for lane in range(LANES):
        values[lane] = rows[lane][column]
    return load(values)


cdef bint none_below(const real* values, int64_t count, real limit) noexcept nogil:
    """Whether every value is zero or has at least this magnitude."""
    cdef vec v, least = splat(INFINITY)
    cdef int64_t k
    for k from 0 <= k < count by LANES:
        v = load_part(values, k, count)
        least = vmin(where(equal(v, splat(0)), splat(INFINITY), vabs(v)), least)
    return not true_lanes(less(least, splat(limit)))
