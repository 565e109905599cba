"""The sum of each row's distances to each group of columns.

Additions of floats depend on their order, so this sink takes no pairs as they come, but finished blocks of the matrix.
The columns are sorted by group. Each run of a group within a stretch of STRETCH columns is summed in a fixed way, and
the runs are added from left to right. So a sum depends neither on the threads nor on the shape of the blocks.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..engine.threads cimport Work, run_tasks, threads_for
from ..simd.elementary cimport vexp
from ..simd.vector cimport *
from ..util.arrays cimport ceil_div, doubles, integers

cnp.import_array()

cdef enum:
    WIDTH = 1024
    STRIP = 256  # columns that one task sums downwards
    TASK_CELLS = 1 << 15

STRETCH = WIDTH


cdef inline vec terms(vec distances, double gamma, bint exponential) noexcept nogil:
    if not exponential:
        return distances
    return where(equal(distances, distances), vexp(distances * splat(-gamma)), distances)


cdef inline double run_total(const double* values, int64_t count, double gamma, bint exponential) noexcept nogil:
    cdef vec even = splat(0), odd = splat(0)
    cdef int64_t k, lanes, whole = count // (2 * LANES) * (2 * LANES)
    cdef double total = 0
    for k from 0 <= k < whole by 2 * LANES:
        even += terms(load(values + k), gamma, exponential)
        odd += terms(load(values + k + LANES), gamma, exponential)
    for k from whole <= k < count by LANES:
        lanes = min(count - k, LANES)
        even = add_where(
            less(lane_numbers(), splat(lanes)), even, terms(load_first(values + k, lanes), gamma, exponential)
        )
    for k in range(min(count, LANES)):
        total += lane_of(even + odd, k)
    return total


@cython.internal
cdef class Summing(Work):
    cdef const double* block
    cdef double* sums
    cdef const int64_t* starts  # of the groups' columns, and their end
    cdef int64_t rows, columns, groups, first_group, first_column, step
    cdef double gamma

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef const double* row
        cdef int64_t i, j, end, group
        for i in range(task * self.step, min((task + 1) * self.step, self.rows)):
            row, j, group = self.block + i * self.columns, 0, self.first_group
            while j < self.columns:
                while self.starts[group + 1] <= self.first_column + j:
                    group += 1
                end = min(self.starts[group + 1] - self.first_column, (j // WIDTH + 1) * WIDTH, self.columns)
                if self.gamma:
                    self.sums[i * self.groups + group] += run_total(row + j, end - j, self.gamma, True)
                else:
                    self.sums[i * self.groups + group] += run_total(row + j, end - j, 0, False)
                j = end


@cython.final
@cython.internal
cdef class ColumnSumming(Summing):
    """The same down the columns: here `starts` and `first_column` are those of the block's rows."""

    cdef void run(self, int64_t task, int worker) noexcept nogil:
        cdef double totals[STRIP]
        cdef const double* row
        cdef int64_t k, end, i = 0, group = self.first_group, j = task * STRIP
        cdef int64_t count = min(self.columns - j, STRIP)
        while i < self.rows:
            while self.starts[group + 1] <= self.first_column + i:
                group += 1
            end = min(self.starts[group + 1] - self.first_column, self.rows)
            memset(totals, 0, sizeof(totals))
            while i < end:
                row, i = self.block + i * self.columns + j, i + 1
                for k in range(count):
                    totals[k] += row[k]
            for k in range(count):
                self.sums[(j + k) * self.groups + group] += totals[k]


cdef int run_on(Summing work, sums, block, int64_t first, starts, int64_t tasks, int workers) except -1:
    work.block, work.sums, work.starts = doubles(block), doubles(sums), integers(starts)
    work.rows, work.columns = block.shape
    work.groups, work.first_column, work.first_group = sums.shape[1], first, starts.searchsorted(first, "right") - 1
    return run_tasks(work, tasks, threads_for(block.size * (2 if work.gamma else 0.3), workers), None)


def add_transposed(sums, block, int64_t first_row, starts, int workers):
    """As `add_block` for the block's transpose, without a gamma. The sums depend on the block's height."""
    work = ColumnSumming.__new__(ColumnSumming)
    run_on(work, sums, block, first_row, starts, ceil_div(block.shape[1], STRIP), workers)


def add_block(sums, block, int64_t first_column, starts, double gamma, int workers):
    """Adds the block's distances d, or exp(-gamma d) unless gamma is 0, to `sums`, which has a row for each of its rows
    and a column for each group. `first_column` is a multiple of STRETCH."""
    cdef Summing work = Summing.__new__(Summing)
    work.gamma, work.step = gamma, ceil_div(TASK_CELLS, block.shape[1])
    run_on(work, sums, block, first_column, starts, ceil_div(len(block), work.step), workers)
