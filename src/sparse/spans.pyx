"""Finds the bytes of texts, a batch at a time: in Python's strings, or in place in Arrow's columns.

Arrow's are read through its C stream interface, which pandas, Polars and pyarrow all offer.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t, uint8_t

from .buffer cimport Buffer


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    BATCH_WEIGHT = 1 << 21
    INLINE_BYTES = 12

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const uint8_t** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data

cdef struct View:
    int32_t size, prefix, buffer, offset  # a text of up to INLINE_BYTES stands in place of the last three

cdef enum Layout:
    STRING, LARGE_STRING, STRING_VIEW

cdef dict LAYOUTS = {b"u": STRING, b"U": LARGE_STRING, b"vu": STRING_VIEW}


@cython.final
cdef class Spans:
    def __cinit__(self):
        self.spans, self.owners = Buffer(), []

    cdef bint add(self, const void* text, int64_t size) except -1:
        """Says whether the batch is full."""
        (<Span*>self.spans.extend(sizeof(Span)))[0] = Span(<const uint8_t*>text, size)
        self.count, self.weight = self.count + 1, self.weight + weight_of(size)
        return self.weight >= BATCH_WEIGHT


def string_spans(texts, is_missing):
    """The batches of an iterable of str, and of values that `is_missing` accepts."""
    cdef Spans batch = Spans()
    cdef const char* data
    cdef Py_ssize_t size
    cdef int64_t row
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            if not is_missing(text):
                raise TypeError(f"row {row} is {text!r:.80}, where a text must be a str")
            data, size = NULL, 0
        elif PyUnicode_IS_ASCII(text):
            data = PyUnicode_AsUTF8AndSize(text, &size)
        else:  # Python would keep that UTF-8 for as long as the string lives
            text = str.encode(text, "utf-8", "surrogatepass")
            data, size = <bytes>text, len(text)
        batch.owners.append(text)
        if batch.add(data, size):
            yield batch
            batch = Spans()
    yield batch


@cython.final
@cython.internal
cdef class Chunk:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    cdef inline Span span(self, Layout layout, int64_t row) noexcept:
        cdef const uint8_t** buffers = self.array.buffers
        cdef int64_t at = self.array.offset + row
        cdef const int32_t* narrow = <const int32_t*>buffers[1] + at
        cdef const int64_t* wide = <const int64_t*>buffers[1] + at
        cdef const View* view = <const View*>buffers[1] + at
        if self.array.null_count and buffers[0] != NULL and not buffers[0][at >> 3] >> (at & 7) & 1:
            return Span(NULL, 0)
        if layout == STRING:
            return Span(buffers[2] + narrow[0], narrow[1] - narrow[0])
        if layout == LARGE_STRING:
            return Span(buffers[2] + wide[0], wide[1] - wide[0])
        if view.size <= INLINE_BYTES:
            return Span(<const uint8_t*>&view.prefix, view.size)
        return Span(buffers[2 + view.buffer] + view.offset, view.size)


cdef ArrowArrayStream* stream_in(object capsule) except NULL:
    return <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")


cdef int check(ArrowArrayStream* stream, int code) except -1:
    if code == 0:
        return 0
    cdef const char* cause = stream.get_last_error(stream)
    raise OSError(code, "cannot read the texts" + ("" if cause == NULL else f": {cause.decode('utf-8', 'replace')}"))


def arrow_spans(capsule):
    """The batches of an Arrow stream, or None if its values are not laid out as strings."""
    cdef ArrowArrayStream* stream = stream_in(capsule)
    cdef ArrowSchema schema
    check(stream, stream.get_schema(stream, &schema))
    layout = LAYOUTS.get(<bytes>schema.format)
    schema.release(&schema)
    return None if layout is None else _stream_spans(capsule, layout)


def _stream_spans(capsule, Layout layout):
    cdef ArrowArrayStream* stream = stream_in(capsule)
    cdef Spans batch = Spans()
    cdef Chunk chunk
    cdef Span span
    cdef int64_t row
    while True:
        chunk = Chunk()
        check(stream, stream.get_next(stream, &chunk.array))
        if chunk.array.release == NULL:
            break
        batch.owners.append(chunk)
        for row in range(chunk.array.length):
            span = chunk.span(layout, row)
            if batch.add(span.text, span.size):
                yield batch
                batch = Spans()
                batch.owners.append(chunk)
    yield batch
