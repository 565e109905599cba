"""Strings: the lines of a file, or one column of a table."""

from itertools import islice

from .._base.docstrings import explained
from .._base.errors import Argument, bad_value
from .columns import Column, Columns, Layout, Parsed, listed, names_ids
from .formats import open_file
from .records import STRING, Records
from .sheet import Sheet
from .text import Ids, Source, Text


@explained()
def read_lines(
    source: Source,
    *,
    header: bool | None = None,
    id_column: Column | None = None,
    column: Column | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
) -> tuple[Ids, list[str]]:
    """Read each line that is not blank as a string, without the spaces around it. A string is its own id.

    With `column`, a name or a position, the strings come from that column of a table, and another may hold the
    ids. `id_column=False` gives row numbers. JSON Lines and Parquet are read as records.

    >>> import io
    >>> import fastdist as fd
    >>> fd.read_lines(io.StringIO("Zurich\\n\\nZürich\\n"))
    (['Zurich', 'Zürich'], ['Zurich', 'Zürich'])
    >>> fd.read_lines(io.StringIO("no,city\\n7,Bern\\n"), column="city", id_column="no")
    (['7'], ['Bern'])
    """
    layout, file = Layout(header, id_column, listed(column), delimiter), open_file(source, encoding)
    if isinstance(file, Text):
        return parse_lines(file, layout)[:2]
    [position] = choose_text(file, layout)
    return named(file.texts(position), file, file.find_ids(id_column, position), layout)


def choose_text(records: Records, layout: Layout) -> list[int]:
    return [records.choose(layout.column, layout.id_column, STRING, "(?i)text|content", "text")]


def parse_lines(text: Text, layout: Layout) -> Parsed:
    if layout.column is not None:
        sheet = Sheet(text, layout.delimiter, "\t;,|", layout.column, layout.id_column)
        # Words above words: only a heading such as "id" shows that the first row is a header.
        sheet.find_header(layout.header, lambda cells, body: any(map(names_ids, filter(None, cells))) or None)
        if sheet.width == 1:
            sheet.keep_empty_rows()
        position = sheet.position(layout.column)
        return Parsed(
            *named(sheet.texts(position), sheet, sheet.id_position(layout.id_column), layout), sheet, [position]
        )
    if layout.delimiter is not None or (layout.id_column is not None and layout.id_column is not False):
        raise bad_value("say which column holds the strings with ", Argument("column"))
    text.lines = list(map(str.strip, text.lines))
    for index in islice(text.indices(), bool(layout.header)):
        text.lines[index] = ""
    if not (strings := list(filter(None, text.lines))):
        raise text.no_rows()
    return Parsed(range(len(strings)) if layout.id_column is False else strings.copy(), strings)


def named(strings: list[str], table: Columns, id_position: int | None, layout: Layout) -> tuple[Ids, list[str]]:
    return strings.copy() if layout.id_column is id_position is None else table.ids(id_position, len(strings)), strings
