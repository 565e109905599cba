"""The layout of delimited text: its delimiter, width, titles, header and cells."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, repeat

from .._base.errors import Argument, bad_value
from .columns import Column, Columns
from .text import MAX_LINE_LENGTH, Text, quoted

# The layout is judged from the first rows, and then enforced on all of them.
SAMPLE_ROWS = 100
SAMPLE_LENGTH = 1 << 14

BLOCK_LINES = 2048
BLANK = ' \t\xa0,;"'  # what is left of an empty row that a spreadsheet has saved
UNIT_SEPARATOR = "\x1f"
FIELD_LIMIT_LOCK = threading.Lock()


class Sheet(Columns):
    """Rows of cells. After `find_header`, `file.lines` holds only data rows and blanks.

    A field is quoted as in CSV. Between tabs or spaces, where few programs quote, a line that breaks those rules is
    taken as it stands, and so are lines that are whole rows each. `wanted` are the columns that the user chose.
    """

    file: Text

    def __init__(self, text: Text, delimiter: str | None, candidates: str, *wanted: Column | None) -> None:
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise bad_value(Argument("delimiter", delimiter), " must be one character, and no quote or line end")
        self.file = text
        self.heading = next((column.casefold() for column in wanted if isinstance(column, str)), None)
        if text.lines and (announced := re.fullmatch(r'sep=([^"])', text.lines[0])):
            text.lines[0] = ""
            delimiter = delimiter or announced[1]
        self.delimiter = delimiter or self._find_delimiter(candidates)
        self.quotes_are_rare = self.delimiter in "\t "
        if text.has_quotes:
            self._join_continued_lines()
        marks = " " if self.heading and self.delimiter == UNIT_SEPARATOR else BLANK + self.delimiter
        bare = {line for line in text.lines if not line.lstrip(marks)} - {""}
        empty = {
            line for line in bare if self.delimiter not in line or not any(split_quoted(line, self.delimiter) or ())
        }
        self.empty_rows = {index: line for index, line in enumerate(text.lines) if line in empty} if empty else {}
        for index in self.empty_rows:
            text.lines[index] = ""
        self.sample = {index: self.cells(index) for index in self._first_lines()}
        self.skip([])
        counts = Counter(map(len, self.sample.values()))
        usual = max(counts, key=lambda width: (counts[width], width))
        self.width = max(count for count in map(filled, self.sample.values()) if count <= usual) or 1

    def _first_lines(self) -> Iterator[int]:
        length = 0
        for count, index in enumerate(islice(self.file.indices(), SAMPLE_ROWS)):
            if length > SAMPLE_LENGTH and count >= 8:
                return
            length += len(self.file.lines[index])
            yield index

    def _find_delimiter(self, candidates: str) -> str:
        """The one beside a named heading (UNIT_SEPARATOR if it stands alone), else the first that most rows hold."""
        end = max(self._first_lines(), default=-1)
        lines = self.file.lines[: end + 1]
        for line in lines if self.heading else ():
            for mark in UNIT_SEPARATOR + candidates:
                if self.heading in [cell.strip(' "').casefold() for cell in line.split(mark)]:
                    return mark
        if sum(line.count('"') for line in lines) % 2:
            lines = self.file.lines[: self._closing_line(end) + 1]
        bare = re.sub(r'(?<![^\s;,|"])"[^"]*"', lambda field: "_" * (field[0] != '""'), "\n".join(lines)).split("\n")
        rows = [line.strip(" ") for line in bare if line.strip(BLANK)]
        rows = [line for line in rows if not line.startswith("#")] or rows
        return next((mark for mark in candidates if mostly(mark in line for line in rows)), "\t")

    def _closing_line(self, index: int) -> int:
        lines = self.file.lines
        later = range(index + 1, len(lines))
        return next((each for each in later if '"' in lines[each] and lines[each].count('"') % 2), index)

    def _join_continued_lines(self) -> None:
        lines = self.file.lines
        least = max(lines[0].count("\t"), 1)  # delimiters in a whole row
        for index, line in enumerate(lines):
            if '"' in line and line.count('"') % 2 and split_quoted(line, self.delimiter) is None:
                last = self._closing_line(index)
                if last == index and self.file.continues and sum(map(len, lines[index:])) < MAX_LINE_LENGTH:
                    del lines[index:]
                    return
                row = self.file.joined(index, last)
                if self.quotes_are_rare:
                    widths = {each.rstrip(" ").count(self.delimiter) for each in lines[index : last + 1] if each}
                    if (len(widths) == 1 and min(widths) >= least) or split_quoted(row, self.delimiter) is None:
                        continue
                lines[index : last + 1] = [row, *repeat("", last - index)]
                self.file.last_lines[index] = last

    def cells(self, index: int) -> list[str]:
        line = self.file.lines[index]
        if '"' in line:
            if (cells := split_quoted(line, self.delimiter)) is not None:
                return list(filter(None, cells)) or [""] if self.delimiter == " " else cells
            if not self.quotes_are_rare:
                raise self.file.error_in_line(index, "has a quoted field that is not closed properly")
        return list(map(str.strip, line.split(None if self.delimiter == " " else self.delimiter))) or [""]

    def body(self) -> list[tuple[str, ...]]:
        """The columns of the sample rows that are surely data: those after the first of full width, or else that."""
        rows = [cells for cells in self.sample.values() if len(cells) >= self.width]
        first = next((place for place, cells in enumerate(rows) if filled(cells) >= self.width), 0)
        return list(zip(*(cells[: self.width] for cells in rows[first + 1 :] or rows[first:]), strict=True))

    def find_header(
        self, header: bool | None, is_header: Callable[[list[str], list[tuple[str, ...]]], bool | None]
    ) -> None:
        """Take out titles and the header. `is_header` judges a row by the body, and answers None if it cannot tell."""
        header = True if header is None and self.heading is not None else header
        body = self.body()
        for index, cells in list(self.sample.items()):
            comment = self.file.lines[index].lstrip().startswith("#") and (len(cells) != self.width or self.width == 1)
            # Several words above a blank line are a title, and not an id without its data.
            stands_apart = " " in cells[0] and self.file.lines[index + 1 : index + 2] == [""] and "\n" not in cells[0]
            if not (comment or (filled(cells) == 1 < self.width and (header or stands_apart))):
                break
            self.skip([index])
        first = next((index for index, cells in self.sample.items() if header or filled(cells) >= self.width), None)
        if first is None or header is False:
            return
        names = list(map(str.strip, self.checked(first)))
        verdict = header or is_header(names, body)
        if verdict is None:
            problem = f"{quoted(self.file.lines[first])} could be a header or a row of data; say which with "
            raise self.file.error_in_line(first, problem, Argument("header", True), " or ", Argument("header", False))
        if verdict:
            self.names = [names[0].removeprefix("# "), *names[1:]]
            self.skip([index for index in self.sample if index <= first])

    def skip(self, indices: list[int]) -> None:
        for index in indices:
            self.file.lines[index] = ""
            del self.sample[index]
            self.empty_rows = {later: line for later, line in self.empty_rows.items() if later > index}
        if not self.sample:
            raise self.file.no_rows()

    def keep_empty_rows(self) -> None:
        """Bring back those below the header that have every field: an empty text, or a row of missing values."""
        for index, line in self.empty_rows.items():
            if line.strip(" ") and len(split_quoted(line, self.delimiter) or ()) == self.width:
                self.file.lines[index] = line

    def checked(self, index: int) -> list[str]:
        cells = self.cells(index)
        if len(cells) < self.width or any(cells[self.width :]):
            found = f"{quoted(self.file.lines[index])} has {len(cells)} field{'s' * (len(cells) > 1)}"
            raise self.file.error_in_line(index, f"{found} where other lines have {self.width}")
        return cells[: self.width]

    def texts(self, column: int) -> list[str]:
        return self.columns[column]

    @cached_property
    def columns(self) -> list[list[str]]:
        columns: list[list[str]] = [[] for _ in range(self.width)]
        for start in range(0, len(self.file.lines), BLOCK_LINES):
            for column, cells in zip(columns, self._block_of_columns(start), strict=True):
                column += cells
        return columns

    def _block_of_columns(self, start: int) -> list[Iterable[str]]:
        lines = self.file.lines[start : start + BLOCK_LINES]
        # One split of a whole block, with a cell between its lines, is far faster than a list for each line.
        joined = f"{self.delimiter}\n{self.delimiter}".join(lines)
        if all(lines) and '"' not in joined and self.delimiter != " ":
            cells, stride = joined.split(self.delimiter), self.width + 1
            if len(cells) == len(lines) * stride - 1 and set(cells[self.width :: stride]) <= {"\n"}:
                columns = [cells[place::stride] for place in range(self.width)]
                return [map(str.strip, each) if has_spaces("".join(each)) else each for each in columns]
        rows = [self.checked(index) for index, line in enumerate(lines, start) if line]
        return [[row[place] for row in rows] for place in range(self.width)]

    def likely_ids(self, taken: int) -> list[int]:
        """The other columns, best first. Ids seldom repeat, and numbers that are not in first place are scores."""

        def doubt(column: int) -> tuple[bool, bool]:
            cells = self.texts(column)[:SAMPLE_ROWS]
            repeats = len(set(cells)) < len(cells)
            return repeats, (repeats or column > 0) and all(re.fullmatch(r"[-+.\d]*", cell) for cell in cells)

        return sorted((column for column in range(self.width) if column != taken), key=doubt)


def split_quoted(row: str, delimiter: str) -> list[str] | None:
    """The cells, without the spaces around them that are outside quotes, or None for a broken quote."""
    with FIELD_LIMIT_LOCK:
        # The limit belongs to the whole process, and is less than a long text or a large set.
        limit = csv.field_size_limit(2**31 - 1)
        try:
            cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|\Z)', '"', row)
        else:
            return [c if c == (bare := c.strip()) or '"' + c.replace('"', '""') + '"' in row else bare for c in cells]
        finally:
            csv.field_size_limit(limit)
    return None if unpadded == row else split_quoted(unpadded, delimiter)


def has_spaces(text: str) -> bool:
    """Whether `strip` could find anything to do. Searching a whole column is faster than stripping its cells."""
    return not text.isascii() or any(space in text for space in " \t\v\f\x1c\x1d\x1e\x1f")


def filled(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def mostly(tests: Iterable[object]) -> bool:
    """Whether at least half hold, and at least one."""
    results = list(map(bool, tests))
    return 2 * sum(results) >= len(results) > 0
