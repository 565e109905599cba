# What dedup needs: kept rows, first matches or groups.

@cython.final
cdef class Greedy(Pairs):
    """The pairs of a triangle, for greedy dedup."""
    cdef cnp.ndarray following

    def absorb_copies(self, cnp.ndarray following):
        self.following = following
        return True

    def representatives(self, int workers):
        """For each row: the earliest kept row that it is paired with, or else itself, and so kept."""
        firsts, seconds = self.result(workers)[:2]
        cdef cnp.ndarray result = np.arange(self.rows, dtype=np.int64)
        cdef int64_t* representative = integers(result)
        cdef const int64_t* first = integers(firsts)
        cdef const int64_t* second = integers(seconds)
        cdef const uint32_t* next_copy = NULL if self.following is None else <uint32_t*>cnp.PyArray_DATA(self.following)
        cdef int64_t i, at
        for at in range(len(firsts)):
            if representative[first[at]] == first[at]:
                representative[second[at]] = min(representative[second[at]], first[at])
        for i in range(0 if next_copy == NULL else self.rows):
            if next_copy[i]:
                representative[next_copy[i]] = representative[i]
        return result


@cython.final
cdef class First(Search):
    """The earliest match of each row."""
    cdef cnp.ndarray array
    cdef int64_t* first

    def __cinit__(self, int64_t rows):
        self.array = np.full(rows, INT64_MAX, np.int64)
        self.first, self.copies = integers(self.array), 1

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        cdef int64_t known = atomic_load(self.first + i)
        while j < known and not atomic_replace(self.first + i, known, j):
            known = atomic_load(self.first + i)

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        cdef int64_t i
        if self.swapped:
            i0, i1, j0 = j0, j1, i0
        for i in range(i0, i1):
            if atomic_load(self.first + i) > j0 + self.offset:
                return False
        return True

    def result(self):
        """-1 where there is none."""
        self.array[self.array == INT64_MAX] = -1
        return self.array


@cython.final
cdef class Components(Search):
    """Union-find without locks. The root of a group is its earliest row."""
    cdef cnp.ndarray array
    cdef int64_t* parent

    def __cinit__(self, int64_t rows):
        self.array = np.arange(rows, dtype=np.int64)
        self.parent, self.copies = integers(self.array), 1

    def absorb_copies(self, cnp.ndarray following):
        cdef const uint32_t* next_copy = <uint32_t*>cnp.PyArray_DATA(following)
        cdef int64_t row
        for row in range(len(following)):
            if next_copy[row]:
                self.keep(0, row, next_copy[row], 0)
        return True

    cdef inline int64_t root(self, int64_t row) noexcept nogil:
        cdef int64_t above = atomic_load(self.parent + row), next_above
        while above != row:
            next_above = atomic_load(self.parent + above)
            if next_above != above:
                atomic_store(self.parent + row, next_above)
            row, above = above, next_above
        return row

    cdef void keep(self, int worker, int64_t i, int64_t j, double distance) noexcept nogil:
        while True:
            i, j = self.root(i), self.root(j)
            if i == j or atomic_replace(self.parent + max(i, j), max(i, j), min(i, j)):
                return

    cdef bint settled(self, int64_t i0, int64_t i1, int64_t j0, int64_t j1) noexcept nogil:
        if not self.triangle:
            return False
        cdef int64_t row, root = self.root(i0)
        for row in range(j0, j1):
            if self.root(row) != root:
                return False
        for row in range(i0, i1):
            if self.root(row) != root:
                return False
        return True

    def result(self):
        cdef int64_t row
        for row in range(len(self.array)):
            self.parent[row] = self.parent[self.parent[row]]
        return self.array
