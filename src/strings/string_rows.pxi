# Collections of strings, as one array of code points and one of where each string starts.

cdef enum:
    MOST_CODE_POINTS = 1_000_000  # two unrelated strings of this length take about twenty seconds
    LOOK_AHEAD = 24
    SIGNAL_STEP = 1 << 22  # code points copied between looks at Ctrl-C


cdef struct Text:
    const uint32_t* codes
    int64_t length


cdef inline void* data(cnp.ndarray array) noexcept:
    return cnp.PyArray_DATA(array)


cdef inline uint32_t widen(object string, uint32_t* codes) noexcept:
    """Copies the code points, and returns how many bytes Python spends on each."""
    cdef const void* source = PyUnicode_DATA(string)
    cdef int64_t k, at, length = PyUnicode_GET_LENGTH(string)
    cdef int size = PyUnicode_KIND(string)
    cdef uint8_t four[4]
    if size == 1 and 4 <= length <= 16:  # overlapping copies, as the end of a loop over a word is mispredicted
        for k in range(4):
            at = min(4 * k, length - 4)
            memcpy(four, <const uint8_t*>source + at, 4)
            codes[at], codes[at + 1], codes[at + 2], codes[at + 3] = four[0], four[1], four[2], four[3]
    elif size == 1:
        for k in range(length):
            codes[k] = (<const uint8_t*>source)[k]
    elif size == 2:
        for k in range(length):
            codes[k] = (<const uint16_t*>source)[k]
    else:
        memcpy(codes, source, 4 * length)
    return size


cdef object refusal(object value, str place):
    if isinstance(value, str):
        return ValueError(f"{place} has {len(value):,} code points, past the limit of {<int>MOST_CODE_POINTS:,}")
    if value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value):
        return ValueError(f"{place} is missing ({value}), and a string is needed: drop it or fill it in")
    hint = "; decode it first" if isinstance(value, bytes) else ""
    return TypeError(f"{place} is {type(value).__name__}, not str: {value!r:.60}{hint}")


cdef inline bint acceptable(object value) noexcept:
    return isinstance(value, str) and PyUnicode_GET_LENGTH(value) <= MOST_CODE_POINTS


@cython.final
cdef class Texts:
    """String i is codes[starts[i]:starts[i + 1]]. Unless `wide`, every code point is below 256."""
    cdef readonly cnp.ndarray codes, starts
    cdef readonly int64_t count, shortest, longest
    cdef readonly bint wide
    cdef const uint32_t* code_data
    cdef const int64_t* start_data

    def __cinit__(self, cnp.ndarray codes, cnp.ndarray starts, bint wide):
        cdef int64_t i, shortest = MOST_CODE_POINTS, longest = 0
        self.codes, self.starts, self.wide, self.count = codes, starts, wide, cnp.PyArray_DIM(starts, 0) - 1
        self.code_data, self.start_data = <uint32_t*>data(codes), <int64_t*>data(starts)
        for i in range(self.count):
            shortest, longest = min(shortest, self.length(i)), max(longest, self.length(i))
        self.shortest, self.longest = min(shortest, longest), longest

    def __reduce__(self):
        return Texts, (self.codes, self.starts, self.wide)

    cdef inline int64_t length(self, int64_t i) noexcept nogil:
        return self.start_data[i + 1] - self.start_data[i]

    cdef inline Text text(self, int64_t i) noexcept nogil:
        return Text(&self.code_data[self.start_data[i]], self.length(i))

    cdef inline double mean_length(self) noexcept nogil:
        return self.start_data[self.count] / <double>max(self.count, 1)

    def take(self, cnp.ndarray indices):
        """The strings that a contiguous int64 array lists."""
        cdef const int64_t* rows = <int64_t*>data(indices)
        cdef int64_t k, count = len(indices)
        cdef cnp.ndarray start_array = new_array(count + 1, cnp.NPY_INT64)
        cdef int64_t* starts = <int64_t*>data(start_array)
        starts[0] = 0
        for k in range(count):
            starts[k + 1] = starts[k] + self.length(rows[k])
        cdef cnp.ndarray code_array = new_array(starts[count], cnp.NPY_UINT32)
        cdef uint32_t* codes = <uint32_t*>data(code_array)
        for k in range(count):
            memcpy(codes + starts[k], self.text(rows[k]).codes, 4 * (starts[k + 1] - starts[k]))
            if starts[k] ^ starts[k + 1] >= SIGNAL_STEP:
                PyErr_CheckSignals()
        return Texts.__new__(Texts, code_array, start_array, self.wide)


def encode(list strings, str name):
    """`name` is what the user calls the collection."""
    cdef int64_t i, count = len(strings)
    cdef cnp.ndarray start_array = new_array(count + 1, cnp.NPY_INT64)
    cdef int64_t* starts = <int64_t*>data(start_array)
    starts[0] = 0
    for i in range(count):
        prefetch(PyList_GET_ITEM(strings, min(i + LOOK_AHEAD, count - 1)))
        if not acceptable(strings[i]):
            raise refusal(strings[i], f"row {i} of {name}")
        starts[i + 1] = starts[i] + PyUnicode_GET_LENGTH(strings[i])
    cdef cnp.ndarray code_array = new_array(starts[count], cnp.NPY_UINT32)
    cdef uint32_t* codes = <uint32_t*>data(code_array)
    cdef uint32_t sizes = 0
    for i in range(count):
        # Signal handlers, and the threads they let run, can reach the list.
        if len(strings) != count or not acceptable(strings[i]) or (
            PyUnicode_GET_LENGTH(strings[i]) != starts[i + 1] - starts[i]
        ):
            raise RuntimeError(f"{name} changed while it was read")
        prefetch(PyList_GET_ITEM(strings, min(i + LOOK_AHEAD, count - 1)))
        sizes |= widen(strings[i], codes + starts[i])
        if starts[i] ^ starts[i + 1] >= SIGNAL_STEP:
            PyErr_CheckSignals()
    return Texts.__new__(Texts, code_array, start_array, sizes > 1)
