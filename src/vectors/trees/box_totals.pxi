# The totals of a point with the points of a leaf, or with the boxes of a node.

@cython.final
cdef class Norm:
    """How totals bound distances. Each gap is multiplied by its factor and by `scale`, and folded as in the
    `power`-norm (1, 2 or inf). The distance is from 1 to `stretch` times that norm over `scale`; or it is the
    norm's square, or the arc of which the norm is the chord, as `form` says.
    """
    cdef Fold fold
    cdef bint squared, arc
    cdef int64_t columns
    cdef double factors[COLUMNS]
    cdef double scale, stretch, floor, ceiling

    def __cinit__(self, double power, factors, double scale, double stretch, str form):
        cdef int64_t c
        if len(factors) > COLUMNS:
            raise ValueError(f"boxes have at most {COLUMNS} columns")
        self.fold = SQUARES if power == 2 else SUM if power == 1 else LARGEST
        self.squared, self.arc, self.columns, self.scale = form == "square", form == "arc", len(factors), scale
        for c in range(self.columns):
            self.factors[c] = factors[c] * scale
        self.stretch = SLACK * (stretch * stretch if self.fold == SQUARES else stretch)
        self.floor = TINY + self.total_at(TINY)
        self.ceiling = 1 / TINY if self.arc else min(self.total_at(1 / TINY), 1 / TINY)

    cdef inline double total_at(self, double distance) noexcept nogil:
        if self.arc:
            distance = 2 * sin(distance / 2) if distance < M_PI else INFINITY
        distance *= self.scale
        return distance * distance if self.fold == SQUARES and not self.squared else distance

    cdef inline double limit(self, double total) noexcept nogil:
        """Distances that underflow or overflow tie, whatever their totals."""
        return total + self.floor if total < self.ceiling else INFINITY


cdef inline vec folded(Fold fold, vec total, vec gap) noexcept nogil:
    if fold == SQUARES:
        return fmadd(gap, gap, total)
    return total + vabs(gap) if fold == SUM else max_magnitude(total, gap)


cdef inline void fold_gaps(
    Fold fold, bint boxes, Norm norm, const double* point, const double* values, double* out
) noexcept nogil:
    """A leaf holds LEAF values for each column, and a node FAN low ends and then FAN high ends."""
    cdef vec totals[LEAF]
    cdef vec x, gap
    cdef int64_t column
    cdef int v, vectors = (FAN if boxes else LEAF) // LANES
    for v in range(vectors):
        totals[v] = splat(0)
    for column in range(norm.columns):
        x = splat(point[column])
        for v in range(vectors):
            gap = load(values + v * LANES)
            if boxes:
                gap = vmax(gap, vmin(x, load(values + FAN + v * LANES)))
            totals[v] = folded(fold, totals[v], (gap - x) * splat(norm.factors[column]))
        values += 2 * FAN if boxes else LEAF
    for v in range(vectors):
        store(out + v * LANES, totals[v])


cdef inline void find_totals(
    bint boxes, Norm norm, const double* point, const double* values, double* out
) noexcept nogil:
    if norm.fold == SQUARES:
        fold_gaps(SQUARES, boxes, norm, point, values, out)
    elif norm.fold == SUM:
        fold_gaps(SUM, boxes, norm, point, values, out)
    else:
        fold_gaps(LARGEST, boxes, norm, point, values, out)


cdef inline uint64_t within(const double* totals, int count, double limit) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef int k
    for k from 0 <= k < count by LANES:
        lanes |= <uint64_t>true_lanes(at_most(load(totals + k), splat(limit))) << k
    return lanes


cdef inline uint64_t first_lanes(int64_t count) noexcept nogil:
    return (<uint64_t>1 << min(count, LEAF)) - 1
