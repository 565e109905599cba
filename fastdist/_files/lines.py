"""Strings: the lines of a file, or one column of a table."""

from __future__ import annotations

from .sheet import Sheet, header_if_named, names_ids
from .text import Ids, Source, Text


def read_lines(
    source: Source,
    *,
    header: bool | None = None,
    id_column: str | int | bool | None = None,
    column: str | int | None = None,
    delimiter: str | None = None,
) -> tuple[Ids, list[str]]:
    """Read each line that is not blank as a string, without the spaces around it. A string is its own id.

    With `column`, a name or a position, the strings come from that column of a table, and `id_column` may
    give another for the ids. `id_column=False` gives row numbers.

    >>> import io
    >>> import fastdist as fd
    >>> fd.read_lines(io.StringIO("Zurich\\n\\nZürich\\n"))
    (['Zurich', 'Zürich'], ['Zurich', 'Zürich'])
    >>> fd.read_lines(io.StringIO("no,city\\n7,Bern\\n"), column="city", id_column="no")
    (['7'], ['Bern'])
    """
    text = Text(source)
    if column is None:
        if delimiter is not None or (id_column is not None and id_column is not False):
            raise ValueError("say which column holds the strings with column= (--columns)")
        strings = list(filter(None, map(str.strip, text.lines)))[bool(header) :]
        if not strings:
            raise text.error("has no rows")
        return range(len(strings)) if id_column is False else strings.copy(), strings

    sheet = Sheet(text, delimiter)
    # Words above words: only a heading such as "id" shows that the first row is a header.
    sheet.find_header(
        header_if_named(header, id_column, column),
        lambda cells: any(map(names_ids, filter(None, cells))) or None,
    )
    columns = sheet.columns()
    strings = columns[sheet.position(column)]
    if "" in strings:
        raise text.error_in_row(f"{sheet.describe(sheet.position(column))} is empty", strings.index(""))
    return sheet.ids(sheet.id_position(id_column, [sheet.position(column)]), columns), strings
