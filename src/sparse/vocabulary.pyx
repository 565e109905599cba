"""Turns the items of sets into column numbers."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from ..util.arrays cimport integers
from ..util.hashing cimport mixed
from .buffer cimport Buffer

from numbers import Number

import numpy as np

cnp.import_array()

cdef object TEXT = object(), NAN = float("nan")


cdef inline uint32_t text_hash(const char* text, int64_t size) noexcept:
    """Odd, where the hash of any other item is even."""
    cdef uint64_t word = 0, state = size
    cdef int64_t at
    if size < 8:
        for at in range(size):
            word = word << 8 | <uint8_t>text[at]
        word <<= 8
    else:
        for at from 0 <= at < size - 8 by 8:
            memcpy(&word, text + at, 8)
            state = mixed(state ^ word)
            state ^= state >> 29
        memcpy(&word, text + size - 8, 8)
    return mixed(state ^ word) >> 32 | 1


cdef struct Slot:
    uint32_t hash
    uint32_t taken  # one more than the item's number


@cython.final
cdef class Vocabulary:
    """Distinct items, numbered in order of arrival. Items are equal as in a Python set, after `by_value`.

    Strings are kept as UTF-8, end to end, so that a short one costs some 40 bytes and never becomes an object.
    """
    cdef Buffer text, bounds
    cdef list others  # by number, and only as far as the last item that is no string
    cdef cnp.ndarray table
    cdef Slot* slots
    cdef int64_t count, mask
    cdef int shift

    def __cinit__(self, items=()):
        self.text, self.bounds, self.others = Buffer(), Buffer(), []
        self.text.extend(0)
        self.bounds.append(0)
        self.resize(4)
        for item in items:
            self.number(by_value(item))

    def __len__(self):
        return self.count

    def __reduce__(self):
        return Vocabulary, (self.items(),)

    def items(self, numbers=None):
        """All of them, or those that have these numbers."""
        return [self.item(number) for number in (range(self.count) if numbers is None else numbers)]

    cdef object item(self, int64_t number):
        cdef int64_t* bounds = self.bounds.numbers() + number
        if self.is_text(number):
            return PyUnicode_DecodeUTF8(self.text.characters() + bounds[0], bounds[1] - bounds[0], "surrogatepass")
        return self.others[number]

    cdef inline bint is_text(self, int64_t number) noexcept:
        return number >= len(self.others) or self.others[number] is TEXT

    cdef int resize(self, int bits) except -1:
        cdef cnp.ndarray table = np.zeros(<int64_t>1 << bits, np.uint64)
        cdef Slot* slots = <Slot*>cnp.PyArray_DATA(table)
        cdef int64_t k, at, mask = (<int64_t>1 << bits) - 1
        for k in range(self.mask + 1 if self.count else 0):
            if self.slots[k].taken:
                at = self.slots[k].hash >> 32 - bits
                while slots[at].taken:
                    at = (at + 1) & mask
                slots[at] = self.slots[k]
        self.table, self.slots, self.mask, self.shift = table, slots, mask, 32 - bits
        return 0

    cdef int64_t admit(self, int64_t at, uint32_t hash) except -2:
        if self.count == INT32_MAX:
            raise ValueError(f"there are more than {INT32_MAX:,} distinct items, which is the limit")
        self.bounds.append(self.text.size)
        self.count += 1
        self.slots[at] = Slot(hash, self.count)
        if 8 * self.count > 5 * self.mask:
            self.resize(33 - self.shift)
        return self.count - 1

    cdef int64_t text_number(self, const char* text, int64_t size, uint32_t hash, bint add) except -2:
        """-1 for an item that is unknown and not to be added."""
        cdef int64_t at = hash >> self.shift
        cdef int64_t* bounds
        while self.slots[at].taken:
            if self.slots[at].hash == hash:
                bounds = self.bounds.numbers() + self.slots[at].taken - 1
                if bounds[1] - bounds[0] == size and memcmp(self.text.characters() + bounds[0], text, size) == 0:
                    return self.slots[at].taken - 1
            at = (at + 1) & self.mask
        if not add:
            return -1
        memcpy(self.text.extend(size), text, size)
        return self.admit(at, hash)

    cdef int64_t other_number(self, object item, bint add) except -2:
        cdef uint32_t code = mixed(<uint64_t>hash(item)) >> 33 << 1
        cdef int64_t at = code >> self.shift
        while self.slots[at].taken:
            if self.slots[at].hash == code:
                if PyObject_RichCompareBool(self.others[self.slots[at].taken - 1], item, Py_EQ):
                    return self.slots[at].taken - 1
            at = (at + 1) & self.mask
        if not add:
            return -1
        while len(self.others) < self.count:
            self.others.append(TEXT)
        self.others.append(item)
        return self.admit(at, code)

    cdef int64_t number(self, object item) except -2:
        cdef Py_ssize_t size
        cdef const char* text
        if not isinstance(item, str):
            return self.other_number(item, True)
        try:
            text = PyUnicode_AsUTF8AndSize(item, &size)
        except UnicodeEncodeError:
            item = str.encode(item, "utf-8", "surrogatepass")
            text, size = <bytes>item, len(item)
        return self.text_number(text, size, text_hash(text, size), True)

    def numbers_in(self, Vocabulary target, cnp.ndarray numbers, bint add):
        """What `target` calls the items that have these numbers here. Without one, integers are their own numbers.

        Unless it is added, an unknown item gets a negative number of its own.
        """
        cdef Buffer result = Buffer()
        cdef const int64_t* own = integers(numbers)
        cdef int64_t k, found, size
        cdef const char* text
        for k in range(len(numbers)):
            if target is None:
                found = -1 if self.is_text(own[k]) else equal_column(self.others[own[k]])
            elif self.is_text(own[k]):
                text = self.text.characters() + self.bounds.numbers()[own[k]]
                size = self.text.characters() + self.bounds.numbers()[own[k] + 1] - text
                found = target.text_number(text, size, text_hash(text, size), add)
            else:
                found = target.other_number(self.others[own[k]], add)
            result.append(found if found >= 0 else -1 - own[k])
            if k & 0xFFFF == 0:
                PyErr_CheckSignals()
        return result.as_array()


cdef object unwrapped(object value):
    """The Python objects in any library's array or scalar, whose own may hash by identity or equal nothing else."""
    if cnp.PyArray_Check(value):
        if cnp.PyArray_NDIM(value) == 1 and hasattr(value, "mask"):
            value = value.compressed()
        return value[()] if cnp.PyArray_TYPE(value) in (cnp.NPY_DATETIME, cnp.NPY_TIMEDELTA) else value.tolist()
    if hasattr(value, "as_py"):
        return value.as_py()
    if isinstance(value, cnp.generic) or not hasattr(value, "__array__"):
        return value
    for method in "to_list", "tolist":
        if hasattr(value, method):
            return getattr(value, method)()
    return unwrapped(np.asarray(value))


cdef object by_value(object item):
    """The item in a form that equals its like. All NaNs become one object, which a set finds by identity."""
    if isinstance(item, (str, int, bytes)):
        return item
    if isinstance(item, (tuple, frozenset)):
        for part in item:
            if by_value(part) is not part:
                return (tuple if isinstance(item, tuple) else frozenset)([by_value(each) for each in item])
        return item
    if not isinstance(item, float):
        item = unwrapped(item)
    return NAN if isinstance(item, (float, cnp.generic, Number)) and item != item else item


cdef inline int64_t as_column(object item) except -2:
    """The item, if it is an integer that can be a column; else -1."""
    cdef int overflow
    if type(item) is int or (isinstance(item, cnp.integer) and not isinstance(item, np.timedelta64)):
        return max(PyLong_AsLongLongAndOverflow(item, &overflow), -1)
    return -1


cdef int64_t equal_column(object item) except -2:
    """The column that a set takes for the same item, as it does 1 for 1.0; or -1."""
    try:
        whole = int(item.real) if isinstance(item, Number) else hash(item)
    except (OverflowError, TypeError, ValueError):
        return -1
    return as_column(whole) if item in set([whole]) else -1


cdef bint copy_columns(cnp.ndarray row, Buffer columns) except -1:
    """Appends a row that is an array of integers, if all of them can be columns."""
    if cnp.PyArray_NDIM(row) != 1 or not cnp.PyArray_ISINTEGER(row) or not cnp.PyArray_CheckExact(row):
        return False
    row = cnp.PyArray_FROM_OTF(row, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef const int64_t* values = integers(row)
    cdef int64_t k, signs = 0, count = cnp.PyArray_DIM(row, 0)
    for k in range(count):
        signs |= values[k]
    if signs >= 0:
        memcpy(columns.extend(8 * count), values, 8 * count)
    return signs >= 0


def numbered_items(rows):
    """Where each row starts, the columns, and their vocabulary: None if the items are the columns themselves."""
    cdef Buffer starts = Buffer(), columns = Buffer()
    cdef Vocabulary vocabulary = None
    cdef int64_t k, column
    starts.append(0)
    for row in rows:
        try:
            if cnp.PyArray_Check(row) and vocabulary is None and copy_columns(row, columns):
                row = ()
            for item in row if isinstance(row, (list, tuple, set, frozenset)) else unwrapped(row):
                if type(item) is not int and type(item) is not str and not isinstance(item, cnp.integer):
                    if cnp.PyArray_Check(item) and cnp.PyArray_NDIM(item) == 0 and getattr(item, "mask", False):
                        continue
                    item = by_value(item)
                if vocabulary is None:
                    column = as_column(item)
                    if column >= 0:
                        columns.append(column)
                        continue
                    vocabulary = Vocabulary()
                    for k in range(columns.size // 8):
                        columns.numbers()[k] = vocabulary.number(columns.numbers()[k])
                columns.append(vocabulary.number(item))
        except TypeError as error:
            raise TypeError(f"row {starts.size // 8 - 1} must be a collection of hashable items: {error}") from error
        starts.append(columns.size // 8)
        PyErr_CheckSignals()
    return starts.as_array(), columns.as_array(), vocabulary
