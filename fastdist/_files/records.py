"""The columns of JSON Lines and Parquet, which have names and types."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import Argument
from .columns import COUNTER_NAME, ID_NAME, LABEL_NAME, Column, Columns
from .text import File

# Each matches the names of Arrow's types.
STRING = r"(large_)?string(_view)?"
INTEGER = r"u?int\d+"
NUMBER = rf"{INTEGER}|halffloat|float|double|bool|decimal.*"
LIST = r"\w*list\w*<[^:]*: ({})( not null)?>(\[\d+\])?"


class Records(Columns):
    """The columns of an Arrow table. `faults` has, by name, the errors for those that could not be read."""

    names: list[str]

    def __init__(self, file: File, table: Any, faults: Mapping[str, ValueError] | None = None) -> None:
        self.faults = faults or {}
        self.file, self.width, self.names, self.count = file, table.num_columns, table.column_names, table.num_rows
        self.arrays = [each.cast(each.type.value_type) if is_coded(each) else each for each in table.columns]
        stored_index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [column for column, name in enumerate(table.column_names) if name in stored_index]

    def of_type(self, pattern: str) -> list[int]:
        return [column for column, array in enumerate(self.arrays) if re.fullmatch(pattern, str(array.type))]

    def choose(self, column: Column | None, id_column: Column | None, types: str, names: str, what: str) -> int:
        """The column that the user chose, else the only one of these types, else the only one with such a name."""
        fitting = self.of_type(types)
        if column is not None:
            if (chosen := self.position(column)) not in fitting + self.of_type("null"):
                raise self.file.error(f"has {self.arrays[chosen].type} in {self.describe(chosen)}, not {what}")
            return chosen
        ids = [self.id_position(id_column), *self.named(ID_NAME, fitting), *self.index]
        fitting = [each for each in fitting if each not in ids]
        if len(best := self.named(names, fitting) or fitting) != 1:
            known = f"has the columns {', '.join(map(repr, self.names[:12]))}"
            raise self.file.error(f"{known}; say which holds the {what} with ", Argument("column"))
        return best[0]

    def find_ids(self, id_column: Column | None, *taken: int) -> int | None:
        """Only its name makes a column the ids, or that it was the index of a pandas frame."""
        free = [column for column in self.of_type(f"{STRING}|{INTEGER}") if column not in taken]
        labels = self.named(LABEL_NAME, [column for column in self.of_type(STRING) if column in free])
        others = [column for column in self.index if column not in taken] + self.named(COUNTER_NAME, free)
        return self.id_position(id_column, self.named(ID_NAME, free) + labels + others)

    def values(self, column: int) -> Any:
        if self.names[column] in self.faults:
            raise self.faults[self.names[column]]
        return self.arrays[column]

    def texts(self, column: int) -> list[str]:
        return ["" if value is None else str(value) for value in self.values(column).to_pylist()]

    def complete(self, column: int) -> Any:
        if (array := self.values(column)).null_count:
            raise self.file.error_in_row(array.is_null().index(True).as_py(), f"{self.describe(column)} is null")
        return array

    def numbers(self, column: int, missing: bool = False) -> NDArray[Any]:
        """A matrix of one column, or of as many as its lists are long. Where `missing`, a null is NaN."""
        if column in self.of_type(NUMBER):
            values, width = self.values(column), 1
        elif column in self.of_type(LIST.format(NUMBER)):
            lists = self.complete(column).chunks
            lengths = np.concatenate([chunk.value_lengths() for chunk in lists])
            if len(odd := np.flatnonzero(lengths != (width := int(lengths[0])))):
                problem = f"{self.describe(column)} has {lengths[odd[0]]} numbers where the first record has {width}"
                raise self.file.error_in_row(int(odd[0]), problem)
            values = self.arrays[column].combine_chunks().flatten()
        else:
            raise self.file.error(f"has {self.arrays[column].type} in {self.describe(column)}, not numbers")
        if values.null_count and not missing:
            row = int(np.argmax(np.asarray(values.is_null()))) // width
            problem = f"{self.describe(column)} has no value; fill it in, or read it as NaN with "
            raise self.file.error_in_row(row, problem, Argument("missing", True))
        return np.asarray(values.cast("float64", safe=False) if values.null_count else values).reshape(
            self.count, width
        )


def is_coded(array: Any) -> bool:
    return str(array.type).startswith("dictionary")
