"""What delimited text and records have in common: columns, chosen by name or position, of which one may be ids."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base.errors import Argument, bad_value
from .text import File, Ids, quoted

Column: TypeAlias = str | int

ID_NAME = r"(?i:(.*[ _.-])?(id|ids|uuid))|.*[a-z](Id|ID)"
# These may also name values, such as a song's key. pandas leaves the heading of its index empty.
COUNTER_NAME = r"(?i:index|idx|key|no\.?|nr|#|row|unnamed: 0|)"
LABEL_NAME = (
    r"(?i:((file|image|user|item)[ _-]?)?(name|path)s?"
    r"|(file|image|img|url|user|customer|item|sample|package|document|country)s?)"
)
CHECKED_IDS = 1000  # Classes repeat long before this.

WHICH_IDS = ("; give the column of ids with ", Argument("id_column"), ", or say that there is none with ")
NO_IDS = Argument("id_column", False)


class Layout(NamedTuple):
    """The arguments of the readers."""

    header: bool | None = None
    id_column: Column | None = None
    columns: Sequence[Column] = ()
    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: bool = False
    nbits: int | None = None
    base: int = 16
    separator: str | None = None

    @property
    def column(self) -> Column | None:
        """For the kinds of rows that take one."""
        return self.columns[0] if self.columns else None

    def checked(self) -> "Layout":
        if self.decimal not in (None, ".", ","):
            raise bad_value(Argument("decimal", self.decimal), " must be '.' or ','")
        if self.base not in (10, 16):
            raise bad_value(Argument("base", self.base), " must be 10 or 16")
        if self.separator == "":
            raise ValueError("the separator of items cannot be empty")
        return self


class Parsed(NamedTuple):
    """What a reader found. `table` has the file's other columns too, and `chosen` says which gave the rows."""

    ids: Ids
    rows: Any
    table: "Columns | None" = None
    chosen: Sequence[int] = ()

    @property
    def names(self) -> list[str] | None:
        return [self.table.names[column] for column in self.chosen] if self.table and self.table.names else None


def listed(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int | np.integer) else tuple(columns)


class Columns:
    file: File
    width: int
    names: list[str] | None = None

    def texts(self, column: int) -> list[str]:
        raise NotImplementedError

    def position(self, column: Column) -> int:
        """The place of a column that the user gave by name or by position."""
        if not isinstance(column, str):
            if not 0 <= column < self.width:
                raise self.file.error(f"has only {self.width} columns")
            return column
        for normalise in (str, str.casefold):
            names = [normalise(name) for name in self.names or []]
            if names.count(normalise(column)) == 1:
                return names.index(normalise(column))
        known = f"its columns are {', '.join(map(quoted, self.names[:12]))}" if self.names else "it has no header"
        raise self.file.error(f"has no single column named {quoted(column)}; {known}")

    def named(self, pattern: str, among: Sequence[int]) -> list[int]:
        return [column for column in among if self.names and re.fullmatch(pattern, self.names[column])]

    def id_position(self, id_column: Column | None, candidates: Sequence[int] = ()) -> int | None:
        """The column that the user chose, else the candidate that is named like an id, else the first."""
        if id_column is None:
            return next(
                iter([*self.named(ID_NAME, candidates), *self.named(LABEL_NAME, candidates), *candidates]), None
            )
        return None if id_column is False else self.position(0 if id_column is True else id_column)

    def ids(self, column: int | None, count: int) -> Ids:
        return range(count) if column is None else self.checked_ids(self.texts(column))

    def checked_ids(self, ids: list[str]) -> list[str]:
        if "" in ids:
            raise self.file.error_in_row(ids.index(""), "has no id")
        return ids

    def check_guess(self, column: int | None, ids: Ids, rows: Sequence[Hashable]) -> None:
        """A column that was taken for ids, and is not named so, may not give one id to different rows."""
        if column is None or (self.names and names_ids(self.names[column])):
            return
        seen: dict[Hashable, Hashable] = {}
        for place, (name, row) in enumerate(zip(ids[:CHECKED_IDS], rows, strict=False)):
            if seen.setdefault(name, row) != row:
                problem = f"{self.describe(column)} repeats {quoted(str(name))}, so it may hold ids or classes"
                raise self.file.error_in_row(place, problem, *WHICH_IDS, NO_IDS)

    def describe(self, column: int) -> str:
        return f"column {quoted(self.names[column]) if self.names and self.names[column] else column + 1}"


def names_ids(cell: str) -> bool:
    """Whether a cell reads like the heading of an id column."""
    return any(re.fullmatch(pattern, cell) for pattern in (ID_NAME, COUNTER_NAME, LABEL_NAME))
