# The careful path: one pair, by a formula that neither cancels nor leaves the range of floats.

cdef real careful(
    const Recipe* recipe, const Source* x_source, int64_t i, const Source* y_source, int64_t j, Batch* batches
) noexcept nogil:
    """`batches` are two with storage for one row each."""
    cdef Finish finish = recipe.finish
    cdef real* x_room = batches[0].storage
    cdef real* y_room = batches[1].storage
    cdef real angles[LANES]
    if finish == ANGLE:
        careful_angles(recipe, x_source, i, y_source, &j, 1, batches, batches + 1, angles)
        return angles[0]

    cdef Transform transform = SHARES if finish == ALPHA else AS_IS if recipe.planes == 2 else recipe.transform
    cdef real unused
    cdef const real* x = transformed(recipe, transform, read_row(recipe, x_source, i, x_room), x_room, &unused, &unused)
    cdef const real* y = transformed(recipe, transform, read_row(recipe, y_source, j, y_room), y_room, &unused, &unused)
    cdef double total
    if finish == TOTAL:
        return pair_total(recipe, SQUARE, x, y) * recipe.factor
    elif finish == ROOT:
        total = pair_total(recipe, SQUARE, x, y)
        if total != total or recipe.floor <= total <= recipe.ceiling:
            return sqrt(total)
        return 0 if total == 0 and pair_total(recipe, LARGEST_GAP, x, y) == 0 else scaled_norm(recipe, x, y)
    elif finish == TANIMOTO:
        return careful_tanimoto(recipe, x, y, x_room, y_room)
    elif finish == CHECKED_TOTAL:
        return largest_gap(recipe, x, y) if recipe.term == LARGEST_GAP else careful_canberra(recipe, x, y)
    elif SINGLE:
        return NAN
    elif finish == POWER_ROOT or finish == RESCALED_ROOT:
        return scaled_norm(recipe, x, y)
    elif finish == BOOLEAN:
        return careful_yule(recipe, x, y)
    elif finish == FORM_ROOT:
        return careful_form(recipe, x, y, x_room)
    elif finish == JENSENSHANNON:
        return sqrt(pair_total(recipe, MIXTURE_DIVERGENCE, x, y)) / 2
    elif finish == ALPHA:
        if recipe.transform == LOG_SHARES:
            x, y = y, x
        return pair_total(recipe, DIVERGENCE, x, y)
    total = pair_total(recipe, SQUARE, x, y)
    if finish == HELLINGER:
        return sqrt(1 if total > 2 else total * 0.5)
    elif finish == BHATTACHARYYA:
        return 1 - total / 2 if recipe.similarity else -log1p(-total / 2)
    return 2 * atan2(sqrt(total), hypot(hypot(x[0] + y[0], x[1] + y[1]), x[2] + y[2]))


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


cdef inline double weighted_gap(const Recipe* recipe, const real* x, const real* y, int64_t k) noexcept nogil:
    cdef double gap = fabs(<double>x[k] - <double>y[k])
    return gap if recipe.weights == NULL else gap * pow(fabs(recipe.weights[k]), 1 / recipe.power)


cdef double scaled_norm(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    """The p-norm of the gaps, as a multiple of the largest."""
    cdef double gap, largest = 0, total = 0
    cdef int64_t k, shared = 0
    for k in range(recipe.depth):
        gap = weighted_gap(recipe, x, y, k)
        if gap == gap:
            largest, shared = max(largest, gap), shared + 1
        elif recipe.finish != RESCALED_ROOT:
            return NAN
    if recipe.finish == RESCALED_ROOT and shared == 0:
        return NAN
    if largest == 0 or largest == INFINITY:
        return largest
    for k in range(recipe.depth):
        gap = weighted_gap(recipe, x, y, k) / largest
        if gap > 0:
            gap = gap * gap if recipe.power == 2 else pow(gap, recipe.power)
            total += -gap if recipe.weights != NULL and recipe.weights[k] < 0 else gap
    return largest * pow(total * recipe.depth / shared, 1 / recipe.power)


cdef real largest_gap(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef int64_t k
    for k in range(recipe.depth):
        if isnan(x[k] - y[k]) and (recipe.weights == NULL or recipe.weights[k] > 0):
            return NAN
    return pair_total(recipe, LARGEST_GAP, x, y)


cdef real careful_canberra(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef long double total = 0
    cdef double u, v, scale
    cdef int64_t k
    for k in range(recipe.columns):
        scale = 0.5 if fabs(x[k]) + fabs(y[k]) == INFINITY else 1
        u, v = x[k] * scale, y[k] * scale
        if u != 0 or v != 0:
            total += fabs(u - v) / (fabs(u) + fabs(v)) * (1 if recipe.weights == NULL else recipe.weights[k])
    return <real>total


cdef real careful_tanimoto(
    const Recipe* recipe, const real* x, const real* y, real* x_room, real* y_room
) noexcept nogil:
    cdef real norms = pair_total(recipe, recipe.own_term, x, x) + pair_total(recipe, recipe.own_term, y, y)
    cdef double largest
    if not recipe.floor <= norms <= recipe.ceiling:
        largest = copy_weighed(recipe, recipe.weights, x, x_room)
        largest = max(largest, copy_weighed(recipe, recipe.weights, y, y_room))
        rescale(x_room, recipe.depth, largest)
        rescale(y_room, recipe.depth, largest)
        x, y = x_room, y_room
        norms = pair_total(recipe, recipe.own_term, x, x) + pair_total(recipe, recipe.own_term, y, y)
    cdef real total = pair_total(recipe, SQUARE if recipe.expanded else recipe.term, x, y)
    return lane_of(tanimoto(recipe, splat(total), splat(norms + (norms - norms))), 0)  # NaN for an infinite row


cdef real careful_yule(const Recipe* recipe, const real* x, const real* y) noexcept nogil:
    cdef double weight[2][2]
    cdef int64_t k
    memset(weight, 0, sizeof(weight))
    for k in range(recipe.depth):
        weight[<int>x[k]][<int>y[k]] += recipe.weights[k]
    return lane_of(
        yule(recipe.similarity, splat(weight[1][1]), splat(weight[1][0]), splat(weight[0][1]), splat(weight[0][0])), 0
    )


cdef real careful_form(const Recipe* recipe, const real* x, const real* y, real* room) noexcept nogil:
    """The quadratic form of the difference itself."""
    cdef int64_t k
    cdef int exponent = 0
    for k in range(recipe.depth):
        room[k] = x[k] - y[k]
    cdef double largest = copy_weighed(recipe, NULL, room, room)
    if 0 < largest < 1e-50 or 1e50 < largest < INFINITY:
        frexp(largest, &exponent)
        rescale(room, recipe.depth, largest)
    append_image(recipe, room, room)
    return ldexp(sqrt(pair_total(recipe, PRODUCT, room, room + recipe.stride)), exponent)
