"""Clusters as a condensed matrix of their distances, which merges overwrite by Lance and Williams's formulas."""

cimport cython
cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from ..engine.threads cimport Work, run_tasks
from ..util.arrays cimport ceil_div, data_of, prefetch
from .agglomeration cimport (
    AVERAGE, COMPLETE, GONE, GROWING, MEDIAN, WARD, WEIGHTED, Agglomeration, Merge, Method, Nearest, consider,
    found_by,
)
from .condensed cimport position, row_start

cnp.import_array()

cdef enum:
    BLOCK = 64  # slots in a task
    STRETCH = 2048  # columns whose floors stay in cache

cdef struct Block:
    # The clusters of a task that do not merge.
    int64_t count
    int64_t slots[BLOCK]
    int64_t starts[BLOCK]
    Nearest* lists[BLOCK]


class NotFinite(Exception):
    """The matrix holds such a distance, and is unchanged."""


@cython.final
cdef class Matrix(Agglomeration):
    """A task takes a block of slots through all of a round's merges and queries. Walking down a column misses the
    cache at each step, so the next column's values are fetched meanwhile."""
    cdef void* values
    cdef bint single, finite
    cdef int64_t* places  # of each slot among the queries, or -1

    def __init__(self, condensed, int64_t count, str method, int workers):
        cdef int64_t slot
        self.set_up(count, method, workers)
        self.arrays.append(condensed)
        self.values, self.single = data_of(condensed, condensed.itemsize), condensed.itemsize == 4
        self.places, self.most_gone, self.finite = <int64_t*>self.allocate(8 * count), 0.5, True
        self.announces = True
        for slot in range(count):
            self.places[slot] = -1

    cdef int update(self) except -1:
        cdef int64_t k
        cdef double cost = 3.0 * self.query_count * self.slots
        for k in range(self.query_count):
            self.places[self.queries[k]] = k
        try:
            self.answer(self.queries, self.query_count, ceil_div(self.slots, BLOCK), cost)
        finally:
            if not self.finite:
                raise NotFinite from None
        for k in range(self.query_count):
            self.places[self.queries[k]] = -1
        return 0

    cdef int close_gaps(self, const int64_t* kept, int64_t count) except -1:
        cdef Compaction work = Compaction.__new__(Compaction)
        work.matrix, work.kept, work.count = self, kept, count
        return run_tasks(work, count, 1, None)

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t start = task * BLOCK, end = min(start + BLOCK, self.slots)
        if self.single:
            visit(self, <float*>self.values, start, end, found_by(self, worker))
        else:
            visit(self, <double*>self.values, start, end, found_by(self, worker))


cdef inline double joined(
    Method method, const Merge* merge, double to_kept, double to_gone, double size
) noexcept nogil:
    """The distance of a merged cluster from another, of this size."""
    cdef double a = merge.kept_size, b = merge.gone_size
    if method == COMPLETE:
        return max(to_kept, to_gone)
    if method == AVERAGE:
        return to_kept + (to_gone - to_kept) * (b / (a + b))
    if method == WEIGHTED:
        return 0.5 * to_kept + 0.5 * to_gone
    cdef double scale = max(fabs(to_kept), fabs(to_gone), DBL_MIN)  # squares could leave the range
    cdef double x = to_kept / scale, y = to_gone / scale, h = merge.distance / scale
    if method == WARD:
        return scale * sqrt(max(((a + size) * x * x + (b + size) * y * y - size * h * h) / (a + b + size), 0.0))
    if method == MEDIAN:
        a = b = 1
    return scale * sqrt(max((a * x * x + b * y * y - a * b / (a + b) * h * h) / (a + b), 0.0))


cdef void visit(Matrix work, floating* values, int64_t start, int64_t end, Nearest* found) noexcept nogil:
    cdef Block block
    cdef int64_t k, slot
    if work.merged == 0 and work.query_count == work.slots:
        for slot from start <= slot < work.slots by STRETCH:
            read_rows(work, values, start, end, slot, min(slot + STRETCH, work.slots), found)
        return
    block.count = 0
    for slot in range(start, end):
        if work.states[slot] == GROWING:
            join_merges(work, values, work.places[slot], found)
        elif work.states[slot] != GONE:
            block.slots[block.count], block.starts[block.count] = slot, row_start(work.slots, slot)
            block.lists[block.count] = work.nearest + slot if work.places[slot] < 0 else found + work.places[slot]
            block.count += 1
    for k in range(work.merge_count):
        if work.method == AVERAGE:
            merge_block(work, AVERAGE, values, &block, k, found)
        elif work.method == COMPLETE:
            merge_block(work, COMPLETE, values, &block, k, found)
        else:
            merge_block(work, work.method, values, &block, k, found)
    for k in range(work.merge_count, work.query_count):
        read_block(work, values, &block, k, found)


cdef inline void read_rows(
    Matrix work, const floating* values, int64_t i0, int64_t i1, int64_t j0, int64_t j1, Nearest* found
) noexcept nogil:
    """In the first round every slot is a query, and each distance serves two."""
    cdef double floors[STRETCH]
    cdef const floating* row
    cdef double floor, distance
    cdef int64_t i, j
    for j in range(j0, j1):
        floors[j - j0] = found[j].floor
    for i in range(i0, i1):
        row, floor = values + row_start(work.slots, i), found[i].floor
        for j in range(max(i + 1, j0), j1):
            distance = row[j]
            if max(floor, floors[j - j0]) < distance < INFINITY:
                continue
            if not fabs(distance) < INFINITY:
                work.finite = False
                work.stop()
                return
            consider(found + i, i, j, distance)
            consider(found + j, j, i, distance)
            floor, floors[j - j0] = found[i].floor, found[j].floor


cdef inline int64_t place_in(const Block* block, int64_t b, int64_t slot, int64_t start) noexcept nogil:
    """Of the distance from the block's cluster b to a slot whose row has this start."""
    return block.starts[b] + slot if block.slots[b] < slot else start + block.slots[b]


cdef inline void merge_block(
    Matrix work, Method method, floating* values, const Block* block, int64_t k, Nearest* found
) noexcept nogil:
    cdef Merge merge = work.merges[k], coming = work.merges[min(k + 1, work.merge_count - 1)]
    cdef int64_t kept = row_start(work.slots, merge.kept), gone = row_start(work.slots, merge.gone)
    cdef int64_t next_kept = row_start(work.slots, coming.kept), next_gone = row_start(work.slots, coming.gone)
    cdef int64_t b, slot, at
    cdef Nearest* own = found + k
    cdef floating distance
    for b in range(block.count):
        prefetch(values + place_in(block, b, coming.kept, next_kept))
        prefetch(values + place_in(block, b, coming.gone, next_gone))
        slot, at = block.slots[b], place_in(block, b, merge.kept, kept)
        distance = joined(method, &merge, values[at], values[place_in(block, b, merge.gone, gone)], work.sizes[slot])
        values[at] = distance
        consider(own, merge.kept, slot, distance)
        # A complete linkage often equals the floor that one of its parts set. Listed, it would look like a tie.
        if distance < block.lists[b].floor or work.places[slot] >= 0:
            consider(block.lists[b], slot, merge.kept, distance)


cdef inline void read_block(
    Matrix work, const floating* values, const Block* block, int64_t k, Nearest* found
) noexcept nogil:
    cdef int64_t b, query = work.queries[k], coming = work.queries[min(k + 1, work.query_count - 1)]
    cdef int64_t start = row_start(work.slots, query), next_start = row_start(work.slots, coming)
    cdef Nearest* own = found + k
    for b in range(block.count):
        prefetch(values + place_in(block, b, coming, next_start))
        if block.slots[b] != query:
            consider(own, query, block.slots[b], values[place_in(block, b, query, start)])


cdef inline void join_merges(Matrix work, floating* values, int64_t k, Nearest* found) noexcept nogil:
    """The distances of one merged cluster to those of the round's later merges."""
    cdef const Merge* own = work.merges + k
    cdef const Merge* other
    cdef int64_t later, n = work.slots
    cdef double to_kept, to_gone
    cdef floating* cell
    for later in range(k + 1, work.merge_count):
        other = work.merges + later
        cell = values + position(n, own.kept, other.kept)
        to_kept = joined(work.method, own, cell[0], values[position(n, own.gone, other.kept)], other.kept_size)
        to_gone = joined(
            work.method, own, values[position(n, own.kept, other.gone)], values[position(n, own.gone, other.gone)],
            other.gone_size,
        )
        cell[0] = joined(work.method, other, to_kept, to_gone, own.kept_size + own.gone_size)
        consider(found + k, own.kept, other.kept, cell[0])
        consider(found + later, other.kept, own.kept, cell[0])


@cython.final
@cython.internal
cdef class Compaction(Work):
    """A task moves one row towards the front, so they must run in order."""
    cdef Matrix matrix
    cdef const int64_t* kept
    cdef int64_t count

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        if self.matrix.single:
            move_row(self, <float*>self.matrix.values, task)
        else:
            move_row(self, <double*>self.matrix.values, task)


cdef inline void move_row(Compaction work, floating* values, int64_t i) noexcept nogil:
    cdef int64_t j, old = row_start(work.matrix.slots, work.kept[i]), new = row_start(work.count, i)
    for j in range(i + 1, work.count):
        values[new + j] = values[old + work.kept[j]]
