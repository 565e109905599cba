"""Ratings: a user, an item and a number in each record."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_value
from .._base.extras import needs
from .._base.types import Floats, Indices
from .columns import Column, Columns, Layout, listed
from .formats import open_file
from .records import NUMBER, Records
from .sheet import Sheet
from .tables import AMOUNT, MISSING, find_decimal, holds_numbers, is_plain, parse_cell_by_cell
from .text import File, Source, Text, quoted

ROLE_NAMES = (
    r"(?i)uid|(user|customer|reviewer|member|rater)[ _.-]?(id|name)?",
    r"(?i)iid|asin|isbn|(item|movie|film|product|book|song|track|business)[ _.-]?(id|name)?",
    r"(?i)(.*[ _.-])?(ratings?|scores?|stars|overall)",
)


@explained()
def read_ratings(
    source: Source | Any,
    *,
    header: bool | None = None,
    columns: Sequence[Column] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], list[str], Any]:
    """Read a log of ratings as the users, the items, and a SciPy sparse array with a row for each user.

    The `source` is CSV, TSV, JSON Lines or Parquet, or a pandas, Polars or Arrow table. `columns` gives the user, the
    item and the rating, by name or position, unless their names or their order tell. A rating of 0 is stored, and an
    empty one is left out.

    >>> import io
    >>> import fastdist as fd
    >>> users, items, ratings = fd.read_ratings(io.StringIO("ann,Alien,5\\nann,Brazil,3\\nbob,Brazil,4.5\\n"))
    >>> users, items, ratings.toarray().tolist()
    (['ann', 'bob'], ['Alien', 'Brazil'], [[5.0, 3.0], [0.0, 4.5]])
    """
    layout = Layout(header, None, listed(columns), delimiter, encoding, decimal).checked()
    if len(layout.columns) not in (0, 3):
        raise bad_value(Argument("columns"), " takes three columns for ratings: the user, the item and the rating")
    file = _of_frame(source) if hasattr(source, "__arrow_c_stream__") else open_file(source, encoding)
    table = file if isinstance(file, Records) else _sheet(file, layout)
    user, item, rating = [table.position(each) for each in layout.columns] or _find_columns(table)
    if len({user, item, rating}) < 3:
        raise bad_value(Argument("columns"), " names one column twice")
    values = _values(table, rating, decimal)
    (users, rows), (items, places) = _numbered(table, user, "user"), _numbered(table, item, "item")

    order = np.flatnonzero(~np.isnan(values))
    order = order[np.argsort(rows[order] * len(items) + places[order], kind="stable")]
    again = (np.diff(rows[order], prepend=-1) == 0) & (np.diff(places[order], prepend=-1) == 0)
    if len(clashes := order[again & (values[order] != np.roll(values[order], 1))]):
        row = int(clashes.min())
        problem = f"{quoted(users[rows[row]])} has already given {quoted(items[places[row]])} another rating"
        raise table.file.error_in_row(row, f"{problem}; keep one for each user and item")
    order = order[~again]
    try:
        from scipy.sparse import csr_array
    except ImportError:
        raise ImportError("ratings are read as a sparse array, which needs SciPy: pip install scipy") from None
    starts = np.searchsorted(rows[order], np.arange(len(users) + 1))
    return users, items, csr_array((values[order], places[order], starts), (len(users), len(items)))


def _of_frame(frame: Any) -> Records:
    with needs("data", "reading a frame"):
        import pyarrow as pa
    file = File("the frame")
    records = Records(file, pa.table(frame))
    if not records.count:
        raise file.no_rows()
    return records


def _sheet(text: Text, layout: Layout) -> Sheet:
    delimiter = layout.delimiter
    if delimiter == "::" or (
        delimiter is None and re.fullmatch(r"\w+(::[\w.]+){2,}", text.lines[0] if text.lines else "")
    ):
        text.lines, delimiter = [line.replace("::", "\t") for line in text.lines], "\t"  # as MovieLens has them
    sheet = Sheet(text, delimiter, "\t;,| ", *layout.columns)
    sheet.find_header(layout.header, _is_header)
    return sheet


def _is_header(cells: list[str], body: list[tuple[str, ...]]) -> bool:
    """It names the three columns, or has words where the rows below have numbers."""
    if len(cells) >= 3 and all(re.fullmatch(*each) for each in zip(ROLE_NAMES, cells, strict=False)):
        return True
    words = [not re.fullmatch(f"{AMOUNT}|{MISSING}", cell) for cell in cells]
    numeric = [place for place, column in enumerate(body) if holds_numbers(column)]
    return bool(numeric) and all(words[place] or not cells[place] for place in numeric) and words[numeric[-1]]


def _find_columns(table: Columns) -> list[int]:
    """By their names. Of three columns, or without names, the others go in order."""
    if table.width < 3:
        raise table.file.error("has fewer than three columns; ratings need a user, an item and a rating")
    named = [table.named(pattern, range(table.width)) for pattern in ROLE_NAMES]
    free = [column for column in range(table.width) if [column] not in named]
    if table.names and table.width > 3 and any(len(each) != 1 for each in named):
        known = f"has the columns {', '.join(map(quoted, table.names[:12]))}"
        raise table.file.error(f"{known}; say which hold the user, the item and the rating with ", Argument("columns"))
    return [each[0] if len(each) == 1 else free.pop(0) for each in named]


def _values(table: Records | Sheet, column: int, decimal: str | None) -> Floats:
    if isinstance(table, Records):
        if column not in table.of_type(NUMBER):
            raise table.file.error(f"has {table.arrays[column].type} in {table.describe(column)}, not ratings")
        return table.numbers(column, missing=True).astype(np.float64).ravel()
    cells = table.texts(column)
    distinct = list(set(cells))
    if decimal != "," and is_plain(distinct):
        return np.array(cells, np.float64)
    commas = any("," in cell for cell in distinct)
    decimal = decimal or (find_decimal(distinct) if commas else ".")
    return parse_cell_by_cell(table, [column], None, decimal, True)[1].ravel()


def _numbered(table: Columns, column: int, role: str) -> tuple[list[str], Indices]:
    """The distinct names in the order that they first occur, and the number of each record's."""
    cells = table.texts(column)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(cells))}
    if "" in numbers:
        raise table.file.error_in_row(cells.index(""), f"has no {role}")
    return list(numbers), np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
