"""The three files that a manifest names: the template, a segment, and a segment's removed rows."""

from functools import cached_property
from typing import Any

import numpy as np

from .._base.types import Indices
from .._plan.arguments import checked, runnable
from .._plan.comparison import Comparison, Prepared, Removed
from .._rows.float_mode import standard_floats
from .._rows.rows import Rows
from .._stats.mahalanobis import Mahalanobis
from . import items
from .cache import BuildCache
from .ids import IdColumn, IdType
from .layouts import laid_out, pruned, read_rows, read_starts
from .segments import Contents, Segment
from .tensors import Draft, TensorFile, reading, require, whole


def template_draft(contents: Contents) -> Draft:
    template, model = contents.template, contents.model
    if not template.has_kernel:
        raise TypeError("cannot store an index whose metric is a function, since a store holds no code: name a metric")
    form, arrays = laid_out(pruned(template.y))
    about: dict[str, Any] = {"rows": form, "metric": template.metric.name, "parameters": {}, "arrays": []}
    for key, value in template.params.items():
        if np.ndim(value):
            about["arrays"].append(key)
            arrays[key] = np.asarray(value, None if np.asarray(value).dtype.char == "g" else float)
        else:
            about["parameters"][key] = items.to_json(value[()] if isinstance(value, np.ndarray) else value)
    if model is not None:
        about["model"] = {"names": items.to_json(model._names)}
        arrays |= {"mean": model.mean_, "components": model.components_}
    return Draft(arrays, about, template.workers)


def read_template(file: TensorFile) -> Contents:
    with reading(file.path):
        about, y, model = file.about, read_rows(file), None
        require(not len(y) and isinstance(about["metric"], str), "it is no template")
        params = {key: items.from_json(value) for key, value in about["parameters"].items()}
        params |= {key: file.array(key, np.float64).copy() for key in about["arrays"]}
        template = checked(y, None, about["metric"], params, file.workers or None, ("Y", "Y"))
        if (trial := runnable(template, ("Y", "Y"))).has_kernel:
            trial.measure()  # which checks the parameters
        if "model" in about:
            components, mean = file.array("components", np.float64, 2), file.array("mean", np.float64, 1)
            model = Mahalanobis()._adopt(components.copy(), mean.copy(), items.from_json(about["model"]["names"]))
            template.transform = model._as_metric(file.workers)[2]
        return Contents(template, model)


def segment_draft(segment: Segment, rows: Rows, workers: int) -> Draft:
    """`rows` are the segment's, pruned."""
    form, arrays = laid_out(rows)
    if segment.numbers is not None:
        arrays["numbers"] = segment.numbers
    if segment.ids is not None:
        arrays["ids"] = segment.ids.values
        if segment.ids.starts is not None:
            arrays["id_starts"] = segment.ids.starts
    about = {"rows": form, "count": segment.length, "first": segment.span[0], "last": segment.span[-1]}
    return Draft(arrays, about, workers)


def removed_draft(removed: Removed, workers: int) -> Draft:
    return Draft({"removed": np.packbits(removed.mask)}, {}, workers)


class StoredSegment(Segment):
    """Each part is read and checked when it is first used."""

    def __init__(self, file: TensorFile, template: Comparison, id_type: IdType | None) -> None:
        self.file, self.template, self.id_type, self.stored_bytes = file, template, id_type, file.size
        with reading(file.path):
            self.length = whole(file.about["count"])
            self.span = range(whole(file.about["first"]), whole(file.about["last"]) + 1)
            require(0 < self.length <= len(self.span), "its rows and their numbers differ in number")
        self.prepared = Prepared(BuildCache(file))

    def read_removed(self, file: TensorFile) -> None:
        with reading(file.path):
            bits = file.array("removed", np.uint8, 1)
            require(len(bits) == (self.length + 7) // 8, "it is for another number of rows")
            mask = np.unpackbits(bits, count=self.length).view(bool)
            self.removed = Removed(mask, int(np.count_nonzero(mask)))

    @cached_property
    @standard_floats
    def rows(self) -> Rows:  # type: ignore[override]
        with reading(self.file.path):
            rows, y = read_rows(self.file), self.template.y
            require(len(rows) == self.length, "it has another number of rows than it says")
            require(type(rows) is type(y), "its rows are of another kind than the store's")
            return rows._aligned_to(y)._admitted(self.template.metric, "it")

    @cached_property
    def ids(self) -> IdColumn | None:  # type: ignore[override]
        if self.id_type is None:
            return None
        with reading(self.file.path):
            text = self.id_type == "text"
            values = self.file.array("ids", np.uint8 if text else np.int64, 1)
            ids = IdColumn(values, read_starts(self.file, "id_starts", len(values)) if text else None)
            require(len(ids) == self.length, "its rows and ids differ in number")
            return ids

    @cached_property
    def numbers(self) -> Indices | None:  # type: ignore[override]
        if self.length == len(self.span):
            return None
        with reading(self.file.path):
            numbers = self.file.array("numbers", np.int64, 1)
            ends = len(numbers), numbers[0], numbers[-1]
            require(ends == (self.length, self.span[0], self.span[-1]), "its numbers are out of range")
            require((numbers[1:] > numbers[:-1]).all(), "its numbers are out of order")
            return numbers
