"""The layout of delimited text: its delimiter, width, titles, header and cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat

from .text import Ids, Text, quoted

# The layout is judged from the first rows, and then enforced on all of them.
SAMPLE_ROWS = 100
SAMPLE_LENGTH = 1 << 14

BLOCK_LINES = 2048

# What is left of an empty row that a spreadsheet has saved.
BLANK = ' \t\xa0,;"'

ID_NAME = r"(?i:(.*[ _.-])?(id|ids|uuid))|.*[a-z](Id|ID)"
# These may also name values, such as a song's key. pandas leaves the heading of its index empty.
COUNTER_NAME = r"(?i:index|idx|key|no\.?|nr|#|row|unnamed: 0|)"
LABEL_NAME = (
    r"(?i:((file|image|user|item)[ _-]?)?(name|path)s?"
    r"|(file|image|img|url|user|customer|item|sample|package|document|country)s?)"
)

HEADER_HINT = "say which with header=True or header=False (--header or --no-header)"


class Sheet:
    """Rows of cells. After `find_header`, `text.lines` holds only data rows and blanks.

    A field is quoted as in CSV. Between tabs, where few programs quote, a field whose quotes do not follow
    those rules is taken as it stands, and a row never continues on the next line.
    """

    def __init__(self, text: Text, delimiter: str | None, candidates: str = "\t;,|") -> None:
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"the delimiter must be one character, and no quote or line end: {delimiter!r}")
        self.text = text
        text.lines = [line if line.lstrip(BLANK) else "" for line in text.lines]
        if text.lines and (announced := re.fullmatch(r'sep=([^"])', text.lines[0])):
            text.lines[0] = ""
            delimiter = delimiter or announced[1]
        self.delimiter = delimiter or self._find_delimiter(candidates)
        if text.has_quotes and self.delimiter != "\t":
            self._join_continued_lines()
        self.sample = {index: self.cells(index) for index in self._first_lines()}
        if not self.sample:
            raise text.error("has no rows")
        self.width = self._find_width()
        self.names: list[str] | None = None

    def _first_lines(self) -> Iterator[int]:
        length = 0
        for count, index in enumerate(islice(self.text.indices(), SAMPLE_ROWS)):
            if length > SAMPLE_LENGTH and count >= 8:
                return
            length += len(self.text.lines[index])
            yield index

    def _find_delimiter(self, candidates: str) -> str:
        lines = [self.text.lines[index] for index in self._first_lines()]
        lines = [line for line in lines if not line.startswith("#")] or lines
        bare = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in lines]
        return next((each for each in candidates if mostly(each in line for line in bare)), "\t")

    def _join_continued_lines(self) -> None:
        lines = self.text.lines
        for index, line in enumerate(lines):
            if line.count('"') % 2 and self._split_quoted(line) is None:
                later = range(index + 1, len(lines))
                last = next((other for other in later if lines[other].count('"') % 2), index)
                lines[index : last + 1] = ["\n".join(lines[index : last + 1]), *repeat("", last - index)]

    def _split_quoted(self, line: str) -> list[str] | None:
        """The cells, or None for a broken quote. The csv module stops at 128 KiB, less than a large set."""
        mark = re.escape(self.delimiter)
        fields = re.findall(rf'{mark}(?: *"((?:[^"]|"")*+)" *?(?={mark}|\Z)|([^{mark}]*))', self.delimiter + line)
        if self.delimiter != "\t" and any(bare.lstrip().startswith('"') for _, bare in fields):
            return None
        cells = [(inside.replace('""', '"') or bare).strip() for inside, bare in fields]
        return list(filter(None, cells)) if self.delimiter == " " else cells

    def _find_width(self) -> int:
        counts = Counter(map(len, self.sample.values()))
        usual = max(counts, key=lambda width: (counts[width], width))
        return max(count for count in map(filled, self.sample.values()) if count <= usual) or 1

    def cells(self, index: int) -> list[str]:
        line = self.text.lines[index]
        if '"' not in line:
            return list(map(str.strip, line.split(None if self.delimiter == " " else self.delimiter))) or [""]
        if (cells := self._split_quoted(line)) is None:
            raise self.text.error("has a quoted field that is not closed properly", index)
        return cells

    def body(self) -> list[list[str]]:
        """Sample rows that are surely data: those after the first of full width, or else that one."""
        rows = [cells for cells in self.sample.values() if len(cells) >= self.width]
        first = next((place for place, cells in enumerate(rows) if filled(cells) >= self.width), 0)
        return [cells[: self.width] for cells in rows[first + 1 :] or rows[first:]]

    def find_header(self, header: bool | None, is_header: Callable[[list[str]], bool | None]) -> None:
        """Take out titles and the header. `is_header` judges a row, and answers None if it cannot tell."""
        for index, cells in list(self.sample.items()):
            comment = cells[0].startswith("#") and (len(cells) != self.width or self.width == 1)
            title = filled(cells) == 1 < self.width and (header or self._stands_apart(index))
            if not (comment or title):
                break
            self._skip([index])
        first = next((index for index, cells in self.sample.items() if header or filled(cells) >= self.width), None)
        if first is None or header is False:
            return
        names = self.checked(first)
        verdict = header or is_header(names)
        if verdict is None:
            row = quoted(self.text.lines[first])
            raise self.text.error(f"{row} could be a header or a row of data; {HEADER_HINT}", first)
        if verdict:
            self.names = [names[0].removeprefix("# "), *names[1:]]
            self._skip([index for index in self.sample if index <= first])

    def _stands_apart(self, index: int) -> bool:
        """Whether this is several words above a blank line: a title, and not an id without its data."""
        return self.text.lines[index + 1 : index + 2] == [""] and " " in self.text.lines[index].strip(BLANK)

    def _skip(self, indices: list[int]) -> None:
        for index in indices:
            self.text.lines[index] = ""
            del self.sample[index]
        if not self.sample:
            raise self.text.error("has no rows")

    def checked(self, index: int) -> list[str]:
        cells = self.cells(index)
        if len(cells) < self.width or filled(cells) > self.width:
            line = quoted(self.text.lines[index])
            fields = f"{len(cells)} field{'s' * (len(cells) > 1)}"
            raise self.text.error(f"{line} has {fields} where other lines have {self.width}", index)
        return cells[: self.width]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return ((index, self.checked(index)) for index in self.text.indices())

    def columns(self) -> list[list[str]]:
        """All cells, column by column."""
        columns: list[list[str]] = [[] for _ in range(self.width)]
        for start in range(0, len(self.text.lines), BLOCK_LINES):
            for column, cells in zip(columns, self._block_of_columns(start), strict=True):
                column += cells
        return columns

    def _block_of_columns(self, start: int) -> list[Iterable[str]]:
        # One split of a whole block, with a cell between its lines, is far faster than a list for each line.
        lines = self.text.lines[start : start + BLOCK_LINES]
        joined = f"{self.delimiter}\n{self.delimiter}".join(lines)
        cells, stride = joined.split(self.delimiter), self.width + 1
        regular = len(cells) == len(lines) * stride - 1 and set(cells[self.width :: stride]) <= {"\n"}
        if not (regular and all(lines)) or '"' in joined or self.delimiter == " ":
            rows = [self.checked(index) for index, line in enumerate(lines, start) if line]
            return [[row[place] for row in rows] for place in range(self.width)]
        return [map(str.strip, cells[place::stride]) for place in range(self.width)]

    def ids(self, column: int | None, columns: list[list[str]]) -> Ids:
        return range(len(columns[0])) if column is None else self.checked_ids(columns[column])

    def checked_ids(self, ids: list[str]) -> list[str]:
        if "" in ids:
            raise self.text.error_in_row("has no id", ids.index(""))
        return ids

    def position(self, column: str | int) -> int:
        """The place of a column that the user gave by name or by position."""
        if not isinstance(column, str):
            if not 0 <= column < self.width:
                raise self.text.error(f"has only {self.width} columns")
            return column
        for normalise in (str, str.casefold):
            names = [normalise(name) for name in self.names or []]
            if names.count(normalise(column)) == 1:
                return names.index(normalise(column))
        known = f"its header is {', '.join(map(quoted, self.names[:12]))}" if self.names else "it has no header"
        raise self.text.error(f"has no single column named {quoted(column)}; {known}")

    def id_position(self, id_column: str | int | bool | None, candidates: list[int]) -> int | None:
        """The column that the user chose, else the candidate that is named like an id, else the first."""
        if id_column is False:
            return None
        if id_column is not None:
            return self.position(0 if id_column is True else id_column)
        named = [
            column
            for pattern in (ID_NAME, LABEL_NAME)
            for column in candidates
            if self.names and re.fullmatch(pattern, self.names[column])
        ]
        return next(iter(named + candidates), None)

    def describe(self, column: int) -> str:
        return f"column {quoted(self.names[column]) if self.names and self.names[column] else column + 1}"


def header_if_named(header: bool | None, *columns: str | int | None) -> bool | None:
    """Whoever names a column has said that there is a header."""
    return True if header is None and any(isinstance(column, str) for column in columns) else header


def names_ids(cell: str) -> bool:
    """Whether a cell reads like the heading of an id column."""
    return any(re.fullmatch(pattern, cell) for pattern in (ID_NAME, COUNTER_NAME, LABEL_NAME))


def filled(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def mostly(tests: Iterable[object]) -> bool:
    """Whether at least half hold, and at least one."""
    results = list(map(bool, tests))
    return 2 * sum(results) >= len(results) > 0
