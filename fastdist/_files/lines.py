"""Strings: the lines of a file, or one column of a table."""

from .._base.errors import Argument, BadValue
from .columns import Column, names_ids
from .records import STRING, Records, open_file
from .sheet import Sheet
from .text import Ids, Source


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

    With `column`, a name or a position, the strings come from that column of a table, and `id_column` may
    give another for the ids. `id_column=False` gives row numbers. JSON Lines and Parquet are read as records.

    >>> import io
    >>> import fastdist as fd
    >>> fd.read_lines(io.StringIO("Zurich\\n\\nZürich\\n"))
    (['Zurich', 'Zürich'], ['Zurich', 'Zürich'])
    >>> fd.read_lines(io.StringIO("no,city\\n7,Bern\\n"), column="city", id_column="no")
    (['7'], ['Bern'])
    """
    file = open_file(source, encoding)
    table: Records | Sheet
    if isinstance(file, Records):
        table, position = file, file.choose(column, id_column, STRING, "(?i)text|content", "text")
        id_position = file.find_ids(id_column, position)
    elif column is not None:
        table = Sheet(file, delimiter, "\t;,|", column, id_column)
        # Words above words: only a heading such as "id" shows that the first row is a header.
        table.find_header(header, lambda cells, body: any(map(names_ids, filter(None, cells))) or None)
        if table.width == 1:
            table.keep_empty_rows()
        position, id_position = table.position(column), table.id_position(id_column)
    else:
        if delimiter is not None or (id_column is not None and id_column is not False):
            raise BadValue("say which column holds the strings with ", Argument("column"))
        strings = list(filter(None, map(str.strip, file.lines)))[bool(header) :]
        if not strings:
            raise file.error("has no rows")
        return range(len(strings)) if id_column is False else strings.copy(), strings
    strings = table.texts(position)
    return strings.copy() if id_column is id_position is None else table.ids(id_position, len(strings)), strings
