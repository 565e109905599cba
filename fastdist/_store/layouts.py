"""Each kind of rows as arrays. Reading checks all that the kernels take on trust."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array, Indices
from .._native.sparse.vocabulary import Vocabulary
from .._native.strings.code_points import CodePoints
from .._rows.bits import Bits
from .._rows.compressed import Compressed
from .._rows.count_vectors import CountVectors
from .._rows.foreign import BFLOAT16
from .._rows.rows import Rows
from .._rows.sets import Sets
from .._rows.sparse import Ratings, Sparse
from .._rows.strings import Strings
from .._rows.vectors import Vectors
from . import items
from .tensors import TensorFile, require, whole

LONGEST_STRING, MISSING = 1_000_000, 0x110000  # as in code_points.pxd

Form = dict[str, Any]  # JSON
Arrays = dict[str, Array]


def laid_out(rows: Rows) -> tuple[Form, Arrays]:
    name = next(name for name, layout in LAYOUTS.items() if type(rows) is layout.kind)
    form, arrays = LAYOUTS[name].write(rows)
    return {"layout": name, **form}, arrays


def read_rows(file: TensorFile) -> Rows:
    form = file.about["rows"]
    layout = LAYOUTS[form["layout"]]
    return layout.read(layout.kind, form, file)


def pruned(rows: Rows) -> Rows:
    """Sets without the items that none of them holds."""
    if not isinstance(rows, Sets) or rows._vocabulary is None:
        return rows
    used, numbered = rows._integers()
    if len(used) == len(rows._vocabulary):
        return rows
    return Sets(numbered, Vocabulary(rows._vocabulary.items(used)))


def read_starts(file: TensorFile, name: str, total: int) -> Indices:
    starts = file.array(name, np.int64, 1)
    require(
        starts[0] == 0 and starts[-1] == total and (starts[1:] >= starts[:-1]).all(), f"its {name} are out of order"
    )
    return starts


def _write_vectors(rows: Vectors) -> tuple[Form, Arrays]:
    array, form = rows._stored(), {"names": items.to_json(rows._names)}
    if array.dtype.kind in "biuf" or array.dtype == BFLOAT16:
        return form, {"values": array}
    if array.dtype.kind not in "OSU":
        raise TypeError(f"cannot store labels of type {array.dtype}: give them as text or numbers")
    return form | {"shape": array.shape}, {"labels": items.packed(array.ravel().tolist())}


def _read_vectors(kind: type[Vectors], form: Form, file: TensorFile) -> Vectors:
    if "shape" in form:
        labels = items.unpacked(file.array("labels", np.uint8, 1))
        array = np.fromiter(labels, object, len(labels)).reshape([whole(size) for size in form["shape"]])
    else:
        array = file.array("values", ndim=2)
    rows = kind.of(array, "it")
    rows._names = None if form["names"] is None else tuple(items.from_json(form["names"]))
    require(rows._names is None or len(rows._names) == rows.columns, "its columns and their names differ in number")
    return rows


def _write_bits(rows: Bits) -> tuple[Form, Arrays]:
    return {"nbits": rows.nbits, "bitorder": rows.bitorder, "in_digits": rows._in_digits}, {"codes": rows.packed}


def _read_bits(kind: type[Bits], form: Form, file: TensorFile) -> Bits:
    rows = kind(file.array("codes", np.uint8, 2), whole(form["nbits"]), form["bitorder"])
    rows._in_digits = bool(form["in_digits"])
    return rows


def _read_compressed(file: TensorFile, valued: bool, width: int | None) -> Compressed:
    columns = file.array("columns", np.int64, 1)
    starts = read_starts(file, "starts", len(columns))
    rising = np.ones(len(columns) + 1, bool)
    np.greater(columns[1:], columns[:-1], out=rising[1:-1])
    rising[starts] = True
    require(rising.all(), "its columns are out of order")
    if width is not None and len(columns):
        require(0 <= columns.min() <= columns.max() < width, "its columns are out of range")
    values = file.array("values", np.float64, 1) if valued else None
    require(values is None or len(values) == len(columns), "its values and columns differ in number")
    return Compressed(starts, columns, values)


def _write_sets(rows: Sets) -> tuple[Form, Arrays]:
    arrays = {"starts": rows._compressed.starts, "columns": rows._compressed.columns}
    if rows._hashed:
        return {"items": "hashes", "shingling": items.to_json(rows._shingling)}, arrays
    if rows._vocabulary is None:
        return {"items": "integers"}, arrays
    return {"items": "listed"}, arrays | {"items": items.packed(rows._vocabulary.items())}


def _read_sets(kind: type[Sets], form: Form, file: TensorFile) -> Sets:
    if form["items"] == "hashes":
        shingling = form["shingling"] and (whole(form["shingling"][0]), str(form["shingling"][1]))
        return kind(_read_compressed(file, False, None), hashed=True, shingling=shingling or None)
    if form["items"] == "integers":
        return kind(_read_compressed(file, False, None))
    listed = items.unpacked(file.array("items", np.uint8, 1))
    vocabulary = Vocabulary(listed)
    require(len(vocabulary) == len(listed), "it lists an item twice")
    return kind(_read_compressed(file, False, len(vocabulary)), vocabulary)


def _write_sparse(rows: Sparse) -> tuple[Form, Arrays]:
    entries = rows._compressed
    assert entries.values is not None
    return {"width": int(rows.columns)}, {
        "starts": entries.starts,
        "columns": entries.columns,
        "values": entries.values,
    }


def _read_sparse(kind: type[Sparse], form: Form, file: TensorFile) -> Sparse:
    width = whole(form["width"])
    return kind(_read_compressed(file, True, None if kind is CountVectors else width), width)  # theirs use all 64 bits


def _write_strings(rows: Strings) -> tuple[Form, Arrays]:
    strings = rows.code_points
    return {"wide": strings.wide}, {"starts": strings.starts, "points": strings.points}


def _read_strings(kind: type[Strings], form: Form, file: TensorFile) -> Strings:
    points, wide = file.array("points", np.uint32, 1), bool(form["wide"])
    strings = CodePoints(points, read_starts(file, "starts", len(points)), wide)
    beyond = points[points >= (MISSING if wide else 0x100)]
    require(len(beyond) == strings.missing, "its code points are out of range")  # each missing string is one such
    require(strings.longest <= LONGEST_STRING, "one of its strings is too long")
    return kind(strings)


class Layout(NamedTuple):
    kind: type[Rows]
    write: Callable[[Any], tuple[Form, Arrays]]
    read: Callable[[Any, Form, TensorFile], Rows]


LAYOUTS = {
    "vectors": Layout(Vectors, _write_vectors, _read_vectors),
    "bits": Layout(Bits, _write_bits, _read_bits),
    "sets": Layout(Sets, _write_sets, _read_sets),
    "sparse": Layout(Sparse, _write_sparse, _read_sparse),
    "count vectors": Layout(CountVectors, _write_sparse, _read_sparse),
    "ratings": Layout(Ratings, _write_sparse, _read_sparse),
    "strings": Layout(Strings, _write_strings, _read_strings),
}
