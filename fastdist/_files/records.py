"""JSON Lines and Parquet, whose columns have names and types."""

import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import Argument
from .._base.extras import needs
from .columns import COUNTER_NAME, ID_NAME, LABEL_NAME, Column, Columns
from .text import File, Source, Text, is_regular_file, name_of, quoted, suffix_of

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

# Each matches the names of Arrow's types.
STRING = r"(large_)?string(_view)?"
INTEGER = r"u?int\d+"
NUMBER = rf"{INTEGER}|halffloat|float|double|bool|decimal.*"
LIST = r"\w*list\w*<[^:]*: ({})( not null)?>(\[\d+\])?"


class Records(Columns):
    """The columns of an Arrow table."""

    def __init__(self, file: File, table: Any) -> None:
        if not table.num_rows:
            raise file.error("has no rows")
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
            if (chosen := self.position(column)) not in fitting:
                raise self.file.error(f"has {self.arrays[chosen].type} in {self.describe(chosen)}, not {what}")
            return chosen
        ids = [self.id_position(id_column), *self.named(ID_NAME, fitting), *self.index]
        fitting = [each for each in fitting if each not in ids]
        if len(best := self.named(names, fitting) or fitting) != 1:
            known = f"has the columns {', '.join(map(repr, (self.names or [])[:12]))}"
            raise self.file.error(f"{known}; say which holds the {what} with ", Argument("column"))
        return best[0]

    def find_ids(self, id_column: Column | None, *taken: int) -> int | None:
        """Only its name makes a column the ids, or that it was the index of a pandas frame."""
        free = [column for column in self.of_type(f"{STRING}|{INTEGER}") if column not in taken]
        labels = self.named(LABEL_NAME, [column for column in self.of_type(STRING) if column in free])
        others = [column for column in self.index if column not in taken] + self.named(COUNTER_NAME, free)
        return self.id_position(id_column, self.named(ID_NAME, free) + labels + others)

    def texts(self, column: int) -> list[str]:
        return ["" if value is None else str(value) for value in self.arrays[column].to_pylist()]

    def complete(self, column: int) -> Any:
        if (array := self.arrays[column]).null_count:
            raise self.file.error_in_row(array.is_null().index(True).as_py(), f"{self.describe(column)} is null")
        return array

    def numbers(self, column: int, missing: bool = False) -> NDArray[Any]:
        """A matrix of one column, or of as many as its lists are long. Where `missing`, a null is NaN."""
        if column in self.of_type(NUMBER):
            values, width = self.arrays[column], 1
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


def is_json_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False


def open_file(source: Source, encoding: str, head_only: bool = False) -> Text | Records:
    """Parquet and JSON Lines are known by their extensions, and by how they begin."""
    suffix = suffix_of(name_of(source))
    if is_regular_file(source):
        with open(name_of(source), "rb") as file:
            if suffix == ".parquet" or file.read(5) == b"PAR1\x15":
                return read_parquet(File(source))
    text = Text(source, encoding, head_only)
    first = next(filter(str.strip, text.lines), "")
    if first and (suffix in JSON_SUFFIXES or is_json_object(first)):
        return read_json(Text(source, encoding) if text.partial else text)
    return text


def read_parquet(file: File) -> Records:
    with needs("data", "Parquet"):
        import pyarrow.parquet as pq
    try:
        with pq.ParquetFile(file.name) as parquet:
            table = parquet.read()
    except (ValueError, OSError, NotImplementedError) as error:
        raise file.error(f"cannot be read as Parquet: {error}") from None
    return Records(file, table)


def read_json(text: Text) -> Records:
    with needs("data", "JSON Lines"):
        import pyarrow as pa
        import pyarrow.json as arrow_json
    text.lines = [line if line.strip() else "" for line in text.lines]
    content = "\n".join(text.lines).encode()

    def parse(fields: list[tuple[str, Any]]) -> Any:
        blocks = arrow_json.ReadOptions(block_size=min(len(content) + 1, 1 << 30))  # A record must fit in one.
        try:
            return arrow_json.read_json(pa.BufferReader(content), blocks, arrow_json.ParseOptions(pa.schema(fields)))
        except ValueError as error:
            # Arrow does not say where.
            for index in text.indices():
                if not is_json_object(text.lines[index]):
                    raise text.error_in_line(index, f"{quoted(text.lines[index])} is not a JSON record") from None
            raise text.error(f"cannot be read as JSON Lines: {error}") from None

    table = parse([])
    # Arrow takes text that looks like a date for one, and rounds integers from 2**63 up.
    exact = {pa.timestamp("s"): pa.string(), pa.list_(pa.timestamp("s")): pa.list_(pa.string())}
    fields = [(field.name, exact[field.type]) for field in table.schema if field.type in exact]
    for name in (field.name for field in table.schema if field.type == pa.float64()):
        if len(huge := np.flatnonzero(np.asarray(table[name]) >= 2.0**63)):
            value = json.loads(list(filter(None, text.lines))[huge[0]]).get(name)
            fields += [(name, pa.uint64())] * (isinstance(value, int) and value < 2**64)
    return Records(text, parse(fields).select(table.column_names) if fields else table)
