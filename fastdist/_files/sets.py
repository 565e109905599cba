"""Sets: an id and its items on each line."""

from __future__ import annotations

import re

from .._rows.sets import Sets
from .sheet import SAMPLE_ROWS, Sheet, header_if_named, mostly, names_ids
from .text import Ids, Source, Text

UNIT_SEPARATOR = "\x1f"
ITEMS_NAME = r"(?i)(.*[ _-])?(items|films|movies|titles|tags|products|songs|members|deps|dependencies|sets?)"


def read_sets(
    source: Source,
    *,
    header: bool | None = None,
    id_column: str | int | bool | None = None,
    column: str | int | None = None,
    delimiter: str | None = None,
    separator: str | None = None,
) -> tuple[Ids, Sets]:
    """Read lines of `<id><TAB><item>;<item>;...` as ids and sets of strings. Lines with the same id make one set.

    `separator` is what stands between the items if that is not ";". In a wider table, `column` gives the name or
    position of the items. With `id_column=False` each line is a set, and the ids are the row numbers.

    >>> import io
    >>> import fastdist as fd
    >>> ids, seen = fd.read_sets(io.StringIO("ann\\tAlien;Brazil\\nbob\\tBrazil\\n"))
    >>> ids, seen.items, fd.pdist(seen).tolist()
    (['ann', 'bob'], ('Alien', 'Brazil'), [0.5])
    """
    if separator == "":
        raise ValueError("the separator of items cannot be empty")
    text, mark = Text(source), separator or ";"
    whole_lines = id_column is False and column is None
    sheet = Sheet(text, delimiter, "\t" if whole_lines else "\t,|;")
    if sheet.delimiter == mark and column is None:
        if not (whole_lines or delimiter or text.has_quotes):
            raise without_ids(text)
        sheet = gathered(sheet, 0 if whole_lines else 1)
    body = sheet.body()
    sheet.find_header(header_if_named(header, id_column, column), lambda cells: is_header(cells, body, mark))
    if sheet.width == 1 and not whole_lines:
        raise without_ids(text)

    columns = sheet.columns()
    position = find_items(sheet, columns, id_column, mark) if column is None else sheet.position(column)
    others = [other for other in range(sheet.width) if other != position]
    ids, cells = sheet.ids(sheet.id_position(id_column, others), columns), columns[position]
    if len(set(ids)) < len(ids) and isinstance(ids, list):
        ids, cells = merged(ids, cells, mark)
    if separator is None and not any(mark in cell for cell in cells):
        for other in ",|":
            if mostly(other in cell for cell in cells[:SAMPLE_ROWS]):
                raise text.error(f"has {other!r} and no ';' among its items; choose with separator= (--separator)")
    return ids, Sets.from_iterables(filter(None, map(str.strip, cell.split(mark))) for cell in cells)


def without_ids(text: Text) -> ValueError:
    return text.error_in_row(
        "has no tab between an id and its items; say what follows the id with delimiter= (--delimiter), "
        "or that there are no ids with id_column=False (--no-ids)",
        0,
    )


def gathered(sheet: Sheet, id_cells: int) -> Sheet:
    """Where one mark separates both columns and items, all that follows the id is taken as one cell."""
    text = sheet.text
    for index in list(text.indices()):
        cells = sheet.cells(index)
        text.lines[index] = UNIT_SEPARATOR.join([*cells[:id_cells], sheet.delimiter.join(cells[id_cells:])])
    return Sheet(text, UNIT_SEPARATOR)


def is_header(cells: list[str], body: list[list[str]], mark: str) -> bool:
    """A row with one item is a header if it reads like one, or if it alone has no number for an id."""
    if any(mark in cell for cell in cells):
        return False
    numbered = len(cells) > 1 and not cells[0].isdigit() and all(row[0].isdigit() for row in body)
    return numbered or any(names_ids(cell) for cell in cells[:-1]) or bool(re.fullmatch(ITEMS_NAME, cells[-1]))


def find_items(sheet: Sheet, columns: list[list[str]], id_column: str | int | bool | None, mark: str) -> int:
    taken = sheet.id_position(id_column, [])
    free = [position for position in range(sheet.width) if position != taken]
    lists = [position for position in free if any(mark in cell for cell in columns[position])]
    if len(lists) == 1:
        return lists[0]
    if sheet.width > 2:
        raise sheet.text.error(f"has {sheet.width} columns; say which holds the items with column= (--columns)")
    return free[-1]


def merged(ids: list[str], cells: list[str], mark: str) -> tuple[list[str], list[str]]:
    by_id: dict[str, list[str]] = {}
    for name, cell in zip(ids, cells, strict=True):
        by_id.setdefault(name, []).append(cell)
    return list(by_id), list(map(mark.join, by_id.values()))
