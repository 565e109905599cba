"""JSON Lines. Arrow parses them, and where it refuses, Python's parser finds out what matters and where."""

import json
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.extras import needs
from .._base.types import Indices, Mask
from .records import Records
from .text import File, Source, quoted

BLOCK_SIZE = 1 << 20  # what one of Arrow's threads parses


class JsonLines(File):
    """Whole lines of a file, which follow `skipped` others."""

    def __init__(self, source: Source, content: bytes, skipped: int = 0) -> None:
        super().__init__(source, skipped)
        self.content = content
        self.bytes = np.frombuffer(content, np.uint8)
        blocks = range(0, len(content) - 1, BLOCK_SIZE)
        ends = [
            np.flatnonzero(self.bytes[:-1][start : start + BLOCK_SIZE] == ord("\n")) + start + 1 for start in blocks
        ]
        first = 3 * content.startswith("\ufeff".encode())
        self.edges: Indices = np.concatenate(
            [[first], *ends, [len(content)] if len(content) > first else []], dtype=np.int64, casting="unsafe"
        )

    @cached_property
    def places(self) -> Indices:
        """The line of each record."""
        filled = self.bytes[self.edges[:-1]] == ord("{")
        for index in np.flatnonzero(~filled).tolist():
            filled[index] = bool(self.line(index).strip())
        return np.flatnonzero(filled)

    def line(self, index: int) -> bytes:
        return self.content[self.edges[index] : self.edges[index + 1]]

    def without(self, dropped: Mask) -> list[memoryview]:
        """The stretches of the content between these records."""
        lines, view = self.places[dropped], memoryview(self.content)
        starts, ends = [0, *self.edges[lines + 1].tolist()], [*self.edges[lines].tolist(), len(view)]
        return [view[start:end] for start, end in zip(starts, ends, strict=True) if start < end]

    def error_in_row(self, row: int, *problem: str | Argument) -> ValueError:
        return bad_value(f"{self.name}, line {self.skipped + self.places[row] + 1}: ", *problem)

    def records(self, fields: Any = None, threads: bool = True) -> Records:
        """With `fields`, an Arrow schema, only those are read, and are first tried as its types."""
        with needs("data", "JSON Lines"):
            import pyarrow as pa
        if fields is not None:
            with suppress(ValueError):
                return Records(self, self._parsed(fields, "ignore", threads))
        try:
            table, faults = self._inferred(threads), dict[str, ValueError]()
        except ValueError:
            table, faults = self._field_by_field()
        if fields is not None:
            absent = pa.nulls(len(self.places))
            table = pa.table({name: table[name] if name in table.column_names else absent for name in fields.names})
        return Records(self, table, faults)

    def _parsed(self, fields: Any, others: str, threads: bool) -> Any:
        import pyarrow as pa
        import pyarrow.json as arrow_json

        blocks = arrow_json.ReadOptions(threads, max(BLOCK_SIZE, int(np.diff(self.edges).max(initial=0)) + 4))
        options = arrow_json.ParseOptions(pa.schema(fields), unexpected_field_behavior=others)
        table = arrow_json.read_json(pa.BufferReader(self.content), blocks, options)
        table.validate(full=True)  # Arrow lets through what is not UTF-8,
        if len(table) != len(self.places):  # and records that are not one to a line.
            raise ValueError
        return table

    def _inferred(self, threads: bool) -> Any:
        import pyarrow as pa

        table = self._parsed([], "infer", threads)
        # Arrow takes text that looks like a date for one, and rounds integers from 2**63 up.
        exact = {pa.timestamp("s"): pa.string(), pa.list_(pa.timestamp("s")): pa.list_(pa.string())}
        fields = [(field.name, exact[field.type]) for field in table.schema if field.type in exact]
        for name in (field.name for field in table.schema if field.type == pa.float64()):
            if len(huge := np.flatnonzero(np.asarray(table[name]) >= 2.0**63)):
                value = self._record(int(huge[0])).get(name)
                fields += [(name, pa.uint64())] * (isinstance(value, int) and value < 2**64)
        return self._parsed(fields, "infer", threads).select(table.column_names) if fields else table

    def _record(self, row: int) -> dict[str, Any]:
        line = self.line(self.places[row]).decode(errors="surrogateescape")
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                return record
        raise self.error_in_row(row, f"{quoted(line.strip())} is not a JSON record")

    def _field_by_field(self) -> tuple[Any, dict[str, ValueError]]:
        """A field that cannot be read is null from there on, and has an error for whoever uses it."""
        import pyarrow as pa

        records = list(map(self._record, range(len(self.places))))
        columns, faults = {}, {}
        for name in {name: None for record in records for name in record if name.isprintable()}:
            values = [record.get(name) for record in records]
            if (array := as_arrow(values)) is None:
                row = bisect_left(range(len(values)), True, key=lambda last: as_arrow(values[: last + 1]) is None)
                broken = isinstance(values[row], str) and as_arrow(values[row : row + 1]) is None
                problem = "is not valid Unicode in UTF-8" if broken else "is of another type than in the lines above"
                faults[name] = self.error_in_row(row, f"{quoted(str(values[row]))} in {quoted(name)} {problem}")
                array = as_arrow(values[:row] + [None] * (len(values) - row))
            columns[name] = array
        return pa.table(columns), faults


def as_arrow(values: list[Any]) -> Any:
    """None if no one type holds them all."""
    import pyarrow as pa

    for arrow_type in (None, pa.uint64()):
        with suppress(ValueError, TypeError, OverflowError, NotImplementedError):
            return pa.array(values, arrow_type)
    return None


def is_json_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False
