"""Sets: an id and its items on each line."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import TypeVar

from .._base.errors import Argument, BadValue
from .._rows.sets import Sets
from .columns import NO_IDS, Column, names_ids
from .records import INTEGER, LIST, STRING, Records, open_file
from .sheet import SAMPLE_ROWS, UNIT_SEPARATOR, Sheet, mostly
from .text import Ids, Source, Text, name_of

Row = TypeVar("Row")

ITEMS_NAME = r"(?i)(.*[ _-])?(items|films|movies|titles|tags|products|songs|members|deps|dependencies|sets?)"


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
    if separator == "":
        raise ValueError("the separator of items cannot be empty")
    file, mark = open_file(source, encoding), separator or ";"
    if isinstance(file, Records):
        lists = LIST.format(f"{STRING}|{INTEGER}|null")
        types = lists if column is None and file.of_type(lists) else f"{lists}|{STRING}|{INTEGER}"
        position = file.choose(column, id_column, types, ITEMS_NAME, "items")
        ids = file.ids(file.find_ids(id_column, position), file.count)
        if position in file.of_type(lists):
            rows = [[str(item) for item in row or () if item is not None] for row in file.arrays[position].to_pylist()]
            ids, rows = merged(ids, rows, lambda parts: list(chain(*parts)))
            return ids, Sets.from_iterables(rows)
        cells = file.texts(position)
    else:
        ids, cells = read_cells(file, header, id_column, column, delimiter, mark)
    ids, cells = merged(ids, cells, mark.join)
    if separator is None and not any(mark in cell for cell in cells):
        for other in ",|":
            if mostly(other in cell for cell in cells[:SAMPLE_ROWS]):
                problem = f"{name_of(source)} has {other!r} and no ';' among its items; choose with "
                raise BadValue(problem, Argument("separator"))
    return ids, Sets.from_iterables(filter(None, map(str.strip, cell.split(mark))) for cell in cells)


def read_cells(
    text: Text, header: bool | None, id_column: Column | None, column: Column | None, delimiter: str | None, mark: str
) -> tuple[Ids, list[str]]:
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
    sheet.find_header(header, lambda cells, body: is_header(cells, body, mark))
    if sheet.width == 1 and not whole_lines:
        raise without_ids(text)
    position = find_items(sheet, id_column, mark) if column is None else sheet.position(column)
    cells = sheet.texts(position)
    # Ids repeat in a log, so the first other column serves.
    others = [other for other in range(sheet.width) if other != position]
    return sheet.ids(sheet.id_position(id_column, others), len(cells)), cells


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
