"""Grows a minimum spanning tree by Borůvka's rounds, in which components take their lightest edges to the outside.

An edge weighs the greatest of its distance and its rows' core distances. Edges are ordered by weight, distance, lower
row and higher row, so there is just one tree. Each row's nearest neighbours settle most of it. A row is *open* if it
may have a better edge than its component knows of, and needs a search.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int64_t, uint8_t

from ..util.arrays cimport data_of, doubles, integers

import numpy as np

cnp.import_array()

cdef struct Edge:
    double weight, distance
    int64_t i, j

cdef struct Row:
    double weight, distance  # of its best known edge to the outside,
    int64_t other            # which leads here, or to the row itself if there is none
    double floor             # no edge that it does not know of is lighter
    bint sure                # that the known edge is its best
    bint spent               # its neighbours are all inside


cdef inline int64_t root(int64_t* parents, int64_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@cython.final
cdef class Forest:
    """Starts from a top-k of the rows among themselves, whose k-th distances are no less than their `core` ones.

    With `names`, the rows have been reordered, and those are the numbers by which edges are ordered and reported.
    """
    cdef readonly int64_t components
    cdef readonly cnp.ndarray labels, core, first, second, weights
    cdef object arrays
    cdef int64_t count, k
    cdef const int64_t* neighbours
    cdef const double* distances
    cdef const double* cores
    cdef const int64_t* names
    cdef int64_t* label
    cdef Row* rows
    # For each component.
    cdef Edge* best
    cdef int64_t* sizes
    cdef uint8_t* unsure

    def __cinit__(self, neighbours, distances, core, names):
        cdef int64_t i, n = len(core)
        self.count, self.components, self.k = n, n, neighbours.shape[1]
        self.labels, self.core, self.weights = np.arange(n, dtype=np.int64), core, np.empty(n - 1)
        self.first, self.second = np.empty((2, n - 1), np.int64)
        rows, best = np.empty(n * sizeof(Row), np.uint8), np.empty(n * sizeof(Edge), np.uint8)
        sizes, unsure = np.ones(n, np.int64), np.empty(n, bool)
        self.arrays = neighbours, distances, names, rows, best, sizes, unsure
        self.neighbours, self.distances, self.cores = integers(neighbours), doubles(distances), doubles(core)
        self.label, self.rows, self.best = integers(self.labels), <Row*>data_of(rows, 1), <Edge*>data_of(best, 1)
        self.sizes, self.unsure, self.names = integers(sizes), <uint8_t*>data_of(unsure, 1), integers(names)
        for i in range(n):
            self.rows[i] = Row(INFINITY, INFINITY, i, self.distances[(i + 1) * self.k - 1], False, False)

    cdef inline int64_t name(self, int64_t i) noexcept nogil:
        return i if self.names == NULL else self.names[i]

    cdef inline int64_t lower(self, Edge edge) noexcept nogil:
        return min(self.name(edge.i), self.name(edge.j))

    cdef inline int64_t higher(self, Edge edge) noexcept nogil:
        return max(self.name(edge.i), self.name(edge.j))

    cdef inline bint precedes(self, Edge a, Edge b) noexcept nogil:
        if a.weight != b.weight or a.weight == INFINITY:
            return a.weight < b.weight
        if a.distance != b.distance:
            return a.distance < b.distance
        return self.lower(a) < self.lower(b) or (self.lower(a) == self.lower(b) and self.higher(a) < self.higher(b))

    cdef inline void read_neighbours(self, int64_t i) noexcept nogil:
        cdef Row* row = self.rows + i
        cdef int64_t at, j, end = (i + 1) * self.k
        cdef Edge edge, best = Edge(INFINITY, INFINITY, i, i)
        cdef double distance
        for at in range(end if row.spent else i * self.k, end):
            j, distance = self.neighbours[at], self.distances[at]
            if distance == INFINITY or (distance > best.distance and max(distance, self.cores[i]) >= best.weight):
                break
            if self.label[j] != self.label[i]:
                edge = Edge(max(distance, self.cores[i], self.cores[j]), distance, i, j)
                if self.precedes(edge, best):
                    best = edge
        row.weight, row.distance, row.other, row.spent = best.weight, best.distance, best.j, best.j == i
        # Of the rows that tie for the last place, a top-k keeps the earliest, which need not have the lowest names.
        row.sure = not row.spent and best.weight <= self.distances[end - 1] and (
            self.names == NULL or best.distance < self.distances[end - 1]
        )

    cdef inline void propose(self, int64_t i) noexcept nogil:
        cdef Row* row = self.rows + i
        cdef Edge edge = Edge(row.weight, row.distance, i, row.other)
        if row.other != i and self.precedes(edge, self.best[self.label[i]]):
            self.best[self.label[i]] = edge

    def open_rows(self):
        """Begins a round. The largest component has no open rows: it may sit out, as the others come to it."""
        cdef int64_t i, c, largest = 0, count = 0
        cdef Row* row
        found = np.empty(self.count, np.int64)
        cdef int64_t* out = integers(found)
        with nogil:
            for c in range(self.components):
                self.best[c].weight, self.unsure[c] = INFINITY, False
                largest = c if self.sizes[c] > self.sizes[largest] else largest
            for i in range(self.count):
                row = self.rows + i
                if row.spent and row.other == i:
                    continue
                if self.label[row.other] == self.label[i]:
                    self.read_neighbours(i)
                self.propose(i)
            for i in range(self.count):
                row, c = self.rows + i, self.label[i]
                if not row.sure and row.floor <= self.best[c].weight and row.floor < INFINITY:
                    self.unsure[c], out[count] = True, i
                    count += c != largest
        return found[:count]

    def bounds(self):
        """The weight of each component's best edge so far."""
        cdef int64_t c
        weights = np.empty(self.components)
        cdef double* out = doubles(weights)
        for c in range(self.components):
            out[c] = self.best[c].weight
        return weights

    def learn(self, rows, others, distances):
        """Takes the best edge of some rows, among them all that are open. Where the other row is -1, the distance is
        instead a weight that all of the row's edges exceed."""
        cdef const int64_t* searched = integers(rows)
        cdef const int64_t* ends = integers(others)
        cdef const double* lengths = doubles(distances)
        cdef int64_t k, i, j, count = len(rows)
        cdef Row* row
        for k in range(count):
            i, j = searched[k], ends[k]
            row = self.rows + i
            if j < 0:
                row.floor = max(row.floor, nextafter(lengths[k], INFINITY))
            else:
                row.weight = row.floor = max(lengths[k], self.cores[i], self.cores[j])
                row.distance, row.other, row.sure = lengths[k], j, True
                self.propose(i)
            self.unsure[self.label[i]] = False

    def merge(self):
        """Ends a round: adds the edges that are certain, and returns how many. Components are numbered anew."""
        cdef int64_t a, b, c, i, before = self.components, count = 0
        cdef Edge edge
        tree = np.arange(before, dtype=np.int64)
        cdef int64_t* parents = integers(tree)
        cdef int64_t* first = integers(self.first)
        cdef int64_t* second = integers(self.second)
        cdef double* weights = doubles(self.weights)
        with nogil:
            for c in range(before):
                edge = self.best[c]
                if self.unsure[c] or edge.weight == INFINITY:
                    continue
                a, b = root(parents, self.label[edge.i]), root(parents, self.label[edge.j])
                if a != b:
                    parents[max(a, b)] = min(a, b)
                    i = self.count - self.components
                    first[i], second[i], weights[i] = self.lower(edge), self.higher(edge), edge.weight
                    self.components -= 1
            for c in range(before):  # a parent comes before its children, and holds its new number by then
                if parents[c] == c:
                    parents[c], self.sizes[count] = count, self.sizes[c]
                    count += 1
                else:
                    parents[c] = parents[parents[c]]
                    self.sizes[parents[c]] += self.sizes[c]
            for i in range(self.count):
                self.label[i] = parents[self.label[i]]
        return before - self.components


def linkage_matrix(first, second, heights):
    """SciPy's form of these merges, each of which names a row of either cluster."""
    cdef int64_t k, a, b, n = len(heights) + 1
    tree, result = np.arange(2 * n - 1, dtype=np.int64), np.empty((n - 1, 4))
    cdef int64_t* parents = integers(tree)
    cdef double* out = doubles(result)
    result[:, 2] = heights
    for k in range(n - 1):
        a, b = root(parents, integers(first)[k]), root(parents, integers(second)[k])
        parents[a] = parents[b] = n + k
        out[4 * k], out[4 * k + 1] = min(a, b), max(a, b)
        out[4 * k + 3] = (1 if a < n else out[4 * (a - n) + 3]) + (1 if b < n else out[4 * (b - n) + 3])
    return result
