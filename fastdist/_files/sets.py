"""Sets: an id and its items on each line."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import TypeVar

from .._base.docstrings import explained
from .._base.errors import Argument
from .._rows.sets import Sets
from .columns import NO_IDS, Column, Layout, Parsed, listed, names_ids
from .formats import open_file
from .records import INTEGER, LIST, STRING, Records
from .sheet import SAMPLE_ROWS, UNIT_SEPARATOR, Sheet, mostly
from .text import File, Ids, Source, Text

Row = TypeVar("Row")

ITEMS_NAME = r"(?i)(.*[ _-])?(items|films|movies|titles|tags|products|songs|members|deps|dependencies|sets?)"
ITEM_LISTS = LIST.format(f"{STRING}|{INTEGER}|null")


@explained()
def read_sets(
    source: Source,
    *,
    header: bool | None = None,
    id_column: Column | None = None,
    column: Column | None = None,
    delimiter: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
) -> tuple[Ids, Sets]:
    """Read lines of `<id><TAB><item>;<item>;...` as ids and sets of strings. Lines with the same id make one set.

    `separator` is what stands between the items if that is not ";". In a wider table, `column` gives the name or
    position of the items. With `id_column=False` each line is a set, and the ids are the row numbers. In JSON
    Lines and Parquet the items are a column of lists.

    >>> import io
    >>> import fastdist as fd
    >>> ids, seen = fd.read_sets(io.StringIO("ann\\tAlien;Brazil\\nbob\\tBrazil\\n"))
    >>> ids, seen.items, fd.pdist(seen).tolist()
    (['ann', 'bob'], ('Alien', 'Brazil'), [0.5])
    """
    layout = Layout(header, id_column, listed(column), delimiter, separator=separator).checked()
    file = open_file(source, encoding)
    if isinstance(file, Text):
        return parse_sets(file, layout)[:2]
    return stored_sets(file, choose_items(file, layout)[0], layout)


def choose_items(records: Records, layout: Layout) -> list[int]:
    only_lists = layout.column is None and records.of_type(ITEM_LISTS)
    types = ITEM_LISTS if only_lists else f"{ITEM_LISTS}|{STRING}|{INTEGER}"
    return [records.choose(layout.column, layout.id_column, types, ITEMS_NAME, "items")]


def stored_sets(records: Records, column: int, layout: Layout) -> tuple[Ids, Sets]:
    ids = records.ids(records.find_ids(layout.id_column, column), records.count)
    if column not in records.of_type(ITEM_LISTS):
        return split_cells(records.file, ids, records.texts(column), layout.separator)
    rows = [[str(item) for item in row or () if item is not None] for row in records.values(column).to_pylist()]
    ids, rows = merged(ids, rows, lambda parts: list(chain(*parts)))
    return ids, Sets.from_iterables(rows)


def split_cells(file: File, ids: Ids, cells: list[str], separator: str | None) -> tuple[Ids, Sets]:
    mark = separator or ";"
    ids, cells = merged(ids, cells, mark.join)
    if separator is None and not any(mark in cell for cell in cells):
        for other in ",|":
            if mostly(other in cell for cell in cells[:SAMPLE_ROWS]):
                raise file.error(f"has {other!r} and no ';' among its items; choose with ", Argument("separator"))
    return ids, Sets.from_iterables(filter(None, map(str.strip, cell.split(mark))) for cell in cells)


def parse_sets(text: Text, layout: Layout) -> Parsed:
    id_column, column, delimiter, mark = layout.id_column, layout.column, layout.delimiter, layout.separator or ";"
    whole_lines = id_column is False and column is None
    sheet = Sheet(text, delimiter, "\t" if whole_lines else "\t,|;", column, id_column)
    if sheet.delimiter == mark and column is None:
        if not (whole_lines or delimiter or text.has_quotes):
            raise without_ids(text)
        # One mark separates both columns and items, so all that follows the id is taken as one cell.
        for index in list(text.indices()):
            cells = sheet.cells(index)
            row = [mark.join(cells)] if whole_lines else [cells[0], mark.join(cells[1:])]
            text.lines[index] = UNIT_SEPARATOR.join(row)
        sheet = Sheet(text, UNIT_SEPARATOR, "", id_column)
    sheet.find_header(layout.header, lambda cells, body: is_header(cells, body, mark))
    if sheet.width == 1 and not whole_lines:
        raise without_ids(text)
    position = find_items(sheet, id_column, mark) if column is None else sheet.position(column)
    cells = sheet.texts(position)
    # Ids repeat in a log, so the first other column serves.
    others = [other for other in range(sheet.width) if other != position]
    ids = sheet.ids(sheet.id_position(id_column, others), len(cells))
    return Parsed(*split_cells(text, ids, cells, layout.separator), sheet, [position])


def without_ids(text: Text) -> ValueError:
    problem = "has no tab between an id and its items; say what follows the id with "
    return text.error_in_row(0, problem, Argument("delimiter"), ", or that there are no ids with ", NO_IDS)


def is_header(cells: list[str], body: list[tuple[str, ...]], mark: str) -> bool:
    """A row with one item is a header if it reads like one, or if it alone has no number for an id."""
    if any(mark in cell for cell in cells):
        return False
    numbered = len(cells) > 1 and not cells[0].isdigit() and all(map(str.isdigit, body[0]))
    return numbered or any(names_ids(cell) for cell in cells[:-1]) or bool(re.fullmatch(ITEMS_NAME, cells[-1]))


def find_items(sheet: Sheet, id_column: Column | None, mark: str) -> int:
    free = [position for position in range(sheet.width) if position != sheet.id_position(id_column)]
    lists = [position for position in free if any(mark in cell for cell in sheet.texts(position))]
    if len(lists) != 1 and sheet.width > 2:
        raise sheet.file.error(f"has {sheet.width} columns; say which holds the items with ", Argument("column"))
    return (lists or free)[-1]


def merged(ids: Ids, rows: list[Row], join: Callable[[list[Row]], Row]) -> tuple[Ids, list[Row]]:
    if isinstance(ids, range) or len(set(ids)) == len(ids):
        return ids, rows
    by_id = defaultdict(list)
    for name, row in zip(ids, rows, strict=True):
        by_id[name].append(row)
    return list(by_id), list(map(join, by_id.values()))
