"""Tables of numbers. NumPy parses them; the work here is to tell values from ids, headers and notes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.docstrings import explained
from .._base.errors import Argument
from .columns import CHECKED_IDS, COUNTER_NAME, ID_NAME, NO_IDS, WHICH_IDS, Column, Layout, Parsed, listed, names_ids
from .formats import open_file
from .records import LIST, NUMBER, Records
from .sheet import Sheet, mostly
from .text import Ids, Source, Text, is_regular_file, name_of, quoted

# Also with grouped digits, a currency or a unit: such a column is refused, where text would pass for ids.
AMOUNT = (
    r"(?i:[-+\u2212(]?[$€£¥]? ?[-+]?"
    r"([.,]?\d[\d.,'\s]*(e[-+]?\d+)?(%|°\w?|[$€£¥]|(?<=\s)\w{1,3})?|inf(inity)?|true|false)\)?)"
)
MISSING = r"(?i:|-+|\?|[-+]?nan|n/?a|null|none|#(n/a|div/0!|[a-z]+[!?]))"
TRUTH = {"true": "1", "false": "0"}
INTEGER = r"[0-9]{1,20}"
TOTAL = r"(?i)((grand|sub) ?)?(totals?|sum|summe|gesamt|итого|合计|合計):?"
NO_NUMBERS = ("has no column of numbers; for hashes, sets or strings, choose that ", Argument("kind"), " of reader")


@explained()
def read_table(
    source: Source,
    *,
    header: bool | None = None,
    id_column: Column | None = None,
    columns: Sequence[Column] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    missing: bool = False,
    encoding: str = "utf-8",
) -> tuple[Ids, NDArray[np.float64]]:
    """Read a table of numbers from CSV, TSV, JSON Lines or Parquet, as ids and a float64 matrix.

    Whatever is left as None is worked out from the file, and where the file leaves doubt, ValueError says
    which argument settles it. `columns` gives the values by name, or by position from 0. Without an id column the
    ids are the row numbers.

    >>> import io
    >>> import fastdist as fd
    >>> ids, X = fd.read_table(io.StringIO("name;height;weight\\nann;180;50,5\\nbob;190;72\\n"))
    >>> ids, X.tolist()
    (['ann', 'bob'], [[180.0, 50.5], [190.0, 72.0]])
    """
    layout = Layout(header, id_column, listed(columns), delimiter, encoding, decimal, missing).checked()
    return load_table(source, layout)[:2]


def load_table(source: Source, layout: Layout) -> Parsed:
    # NumPy is fastest when it reads the file itself. If that goes wrong, the second try finds out why.
    # It would unpack a line of any length, so compressed files are not for it.
    is_plain_file = is_regular_file(source) and not name_of(source).lower().endswith((".gz", ".zst"))
    file = open_file(source, layout.encoding, head_only=is_plain_file and layout.encoding == "utf-8")
    if isinstance(file, Records):
        chosen = choose_numbers(file, layout)
        values = stored_numbers(file, chosen, layout.missing).astype(float)
        ids = file.ids(file.find_ids(layout.id_column, *chosen), file.count)
        return Parsed(ids, values, file if set(chosen) <= set(file.of_type(NUMBER)) else None, chosen)
    if file.partial:
        with suppress(ValueError):
            return parse_table(file, layout)
        file = Text.read(source, layout.encoding)
    return parse_table(file, layout)


def choose_numbers(records: Records, layout: Layout) -> list[int]:
    """The values are the one column of lists, or if there is none, the columns of numbers."""
    chosen = list(map(records.position, layout.columns))
    id_position = records.find_ids(layout.id_column, *chosen)
    if not chosen and records.of_type(lists := LIST.format(NUMBER)):
        chosen = [records.choose(None, None, lists, "(?i)embeddings?|vectors?", "vectors")]
    numbers = records.of_type(NUMBER)
    ids = [id_position, *records.index, *(() if layout.id_column is False else records.named(ID_NAME, numbers))]
    chosen = chosen or [column for column in numbers if column not in ids]
    if not chosen:
        raise records.file.error(*NO_NUMBERS)
    return chosen


def stored_numbers(records: Records, chosen: list[int], missing: bool) -> NDArray[Any]:
    """One column keeps its type of float."""
    parts = [records.numbers(column, missing) for column in chosen]
    return (
        parts[0] if len(parts) == 1 and parts[0].dtype.kind == "f" else np.hstack(parts, dtype=float, casting="unsafe")
    )


def parse_table(text: Text, layout: Layout) -> Parsed:
    header, id_column, columns, delimiter, _, decimal, missing = layout[:7]
    sheet = Sheet(text, delimiter, "\t;| " if decimal == "," else "\t;,| ", id_column, *columns)
    first, cells = next(iter(sheet.sample.items()))
    # word2vec begins with the numbers of words and of values.
    counts = sheet.delimiter == " " and are_whole(cells) and cells[1:] == [str(sheet.width - 1)]
    if counts and not holds_numbers(sheet.body()[0]):
        sheet.skip([first])
        header, id_column = False, 0 if id_column is None else id_column
    sheet.find_header(header, is_header)

    body = list(zip(*map(sheet.checked, sheet.sample), strict=True))
    id_position, chosen = assign_columns(sheet, body, id_column, columns)
    decimal = decimal or find_decimal([cell for column in chosen for cell in body[column]])
    if missing and id_position is None:
        sheet.keep_empty_rows()
    parsed = parse_quickly(sheet, chosen, id_position) if decimal == "." else None
    if parsed is None and text.partial:
        raise text.error("is irregular")
    labels, values = parsed or parse_cell_by_cell(sheet, chosen, id_position, decimal, missing)
    ids = range(len(values)) if id_position is None else sheet.checked_ids(labels)
    if id_column is None:
        if not columns and chosen[0] == 0 and starts_with_ids(sheet, values, body[0]):
            raise text.error(
                f"has whole numbers in {sheet.describe(0)} that could be ids or values", *WHICH_IDS, NO_IDS
            )
        if re.fullmatch(TOTAL, str(ids[-1])):
            problem = f"{ids[-1]!r} looks like a row of totals; remove it, or name the ids with "
            raise text.error_in_row(len(ids) - 1, problem, Argument("id_column"))
        sheet.check_guess(id_position, ids, range(CHECKED_IDS))
    return Parsed(ids, values, sheet, chosen)


def assign_columns(
    sheet: Sheet, body: list[tuple[str, ...]], id_column: Column | None, columns: Sequence[Column]
) -> tuple[int | None, list[int]]:
    """The column of ids, and the columns of values. The rest are notes, or further ids."""
    everything = range(sheet.width)
    names = sheet.names or []
    named = {*sheet.named(ID_NAME, everything), *(sheet.named(COUNTER_NAME, [0]) if are_whole(body[0]) else ())}
    if id_column is False:
        named.clear()  # The user has said that no number is an id, whatever its column is called.
    texts = {c for c in everything if not holds_numbers(body[c])}
    given = list(map(sheet.position, columns))
    # Words that repeat, away from the first column, are classes and cannot tell rows apart.
    classes = {c for c in texts if c and len(set(body[c])) < len(body[c]) and not (names and names_ids(names[c]))}
    candidates = sorted(c for c in (named | texts).difference(given, classes) if any(body[c]))
    id_position = sheet.id_position(id_column, candidates)

    # A column with even one number is refused for its other cells, rather than dropped as notes.
    notes = {c for c in texts if not any(re.fullmatch(AMOUNT, cell) for cell in body[c])}
    if not given and (empty := [c for c in notes if not any(body[c])]):
        notes -= {
            c for cells in map(sheet.checked, sheet.file.indices()) for c in empty if re.fullmatch(AMOUNT, cells[c])
        }
    chosen = given or sorted(set(everything) - named - notes - {id_position})
    if not chosen:
        raise sheet.file.error(*NO_NUMBERS)
    return id_position, chosen


def is_plain(cells: Sequence[str]) -> bool:
    """Whether all are numbers to Python. This spares wide tables a pattern for each cell."""
    try:
        sum(map(float, cells))
    except ValueError:
        return False
    return "_" not in "".join(cells)


def holds_numbers(cells: Sequence[str]) -> bool:
    if is_plain(cells):
        return True
    present = [cell for cell in cells if not re.fullmatch(MISSING, cell)]
    return mostly(re.fullmatch(AMOUNT, cell) for cell in present) if present else any(cells)


def is_header(cells: list[str], body: list[tuple[str, ...]]) -> bool | None:
    numeric = list(map(holds_numbers, body))
    if not any(numeric):
        return False
    values = [cell for cell, is_numeric in zip(cells, numeric, strict=True) if is_numeric]
    labels = [cell for cell, is_numeric in zip(cells, numeric, strict=True) if not is_numeric]
    words = [] if is_plain(values) else [cell for cell in values if not re.fullmatch(f"{MISSING}|{AMOUNT}", cell)]
    if words and not any(re.fullmatch(AMOUNT, cell) for cell in values):
        return True
    # pandas leaves the corner empty, and numbers the columns that have no names.
    if len(cells) > 1 and not cells[0] and all(body[0]) and cells[1:] == counting(len(cells) - 1):
        return True
    if any(names_ids(cell) for cell in labels + words if cell) or (not cells[0] and all(body[0])):
        return None
    if words:
        return None if numeric[0] and words == cells[:1] else False
    below = [column for column, is_numeric in zip(body, numeric, strict=True) if is_numeric]
    return None if looks_like_numbered_columns(values, below) else False


def looks_like_numbered_columns(cells: list[str], below: list[tuple[str, ...]]) -> bool:
    """Whether a row could be headings such as 0, 1, 2, or years, or wavelengths above measurements."""
    if not cells or not are_whole(cells):
        return False
    numbers = list(map(int, cells))
    if numbers != sorted(set(numbers)) or cells == [column[0] for column in below]:
        return False
    fractions = mostly(not re.fullmatch("-?" + INTEGER, cell) for column in below for cell in column)
    if cells == counting(len(cells)):
        return len(cells) > 1 or fractions
    years = [cell for cell in [*cells, below[0][0]] if re.fullmatch(r"(19|20)\d\d", cell)]
    return years == cells or (fractions and len(cells) > 2)


def counting(count: int) -> list[str]:
    return list(map(str, range(count)))


def are_whole(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(INTEGER, cell) for cell in cells)


def starts_with_ids(sheet: Sheet, values: NDArray[np.float64], cells: Sequence[str]) -> bool:
    """Whether the first column holds distinct whole numbers, and is unlike the other columns."""
    if min(values.shape) < 2 or not are_whole(cells):
        return False
    first, others = values[:, 0], values[:1000, 1:]
    if len(np.unique(first)) < len(first):
        return False
    return bool(
        (sheet.names and names_ids(sheet.names[0]))
        or (len(first) > 2 and first.max() - first.min() == len(first) - 1)
        or ((first[1:] > first[:-1]).all() and not (others[1:] > others[:-1]).all())
        or first.max() / 10 > np.abs(others).max()
        or (others != np.round(others)).any()
        or any(re.match("0.", cell) for cell in cells)
    )


def find_decimal(cells: list[str]) -> str:
    """A comma if that is all a sample can mean. 1,234 may be a thousand, so it is refused later."""
    commas = [cell for cell in cells if "," in cell]
    certain = not all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", cell) for cell in commas)
    return "," if certain else "."


def parse_quickly(
    sheet: Sheet, chosen: list[int], id_position: int | None
) -> tuple[list[str], NDArray[np.float64]] | None:
    """Parse with NumPy, or return None for a file that has anything irregular in it."""
    text = sheet.file
    first, cells = next(iter(sheet.sample.items()))
    width = len(cells)
    if id_position in chosen:
        return None
    texts: dict[int, list[str]] = {column: [] for column in set(range(width)).difference(chosen)}
    # Each of these keeps its cell, and returns None, which NumPy stores as NaN.
    converters: dict[int | str, Any] = {column: cells.append for column, cells in texts.items()}
    try:
        values = np.loadtxt(
            os.path.abspath(text.name) if text.partial else text.lines,
            skiprows=first,
            delimiter=None if sheet.delimiter == " " else sheet.delimiter,
            comments=None,
            quotechar='"' if text.has_quotes and sheet.delimiter != "\t" else None,
            converters=converters,
            ndmin=2,
            encoding="utf-8-sig",
        )
    except (ValueError, TypeError, OSError):
        return None
    # NumPy is lax about quotes: one that is left open swallows lines.
    in_doubt = any(mark in joined for joined in map("".join, texts.values()) for mark in '"\n')
    overflow = any(cell for column in range(sheet.width, width) for cell in texts[column])
    swallowed = text.has_quotes and not text.partial and len(values) != sum(map(bool, text.lines))
    if values.shape[1] != width or in_doubt or swallowed or overflow:
        return None
    labels = [] if id_position is None else texts[id_position]
    stripped = list(map(str.strip, labels))
    if text.has_quotes and stripped != labels:
        return None  # The spaces may have been inside quotes.
    return stripped, values if chosen == list(range(width)) else values.take(chosen, axis=1)


def parse_cell_by_cell(
    sheet: Sheet, chosen: list[int], id_position: int | None, decimal: str, missing: bool
) -> tuple[list[str], NDArray[np.float64]]:
    # Python reads 1_000 as a number, and beside decimal commas a point would be a mark of thousands.
    spelling = str.maketrans({"_": "?", ".": "?", ",": "."} if decimal == "," else {"_": "?"})
    labels, rows = [], []
    for index in sheet.file.indices():
        cells, row = sheet.checked(index), []
        for column in chosen:
            cell = cells[column]
            try:
                row.append(float(TRUTH.get(cell.lower(), cell).translate(spelling)))
            except ValueError:
                if not (missing and re.fullmatch(MISSING, cell)):
                    raise sheet.file.error_in_line(index, sheet.describe(column), *complaint(cell, decimal)) from None
                row.append(np.nan)
        rows.append(np.array(row))
        if id_position is not None:
            labels.append(cells[id_position])
    return labels, np.array(rows)


def complaint(cell: str, decimal: str) -> list[str | Argument]:
    if re.fullmatch(MISSING, cell):
        return [f" has no value ({quoted(cell)}); fill it in, or read it as NaN with ", Argument("missing", True)]
    if re.fullmatch(r"[-+]?\d+,\d+", cell):
        otherwise = ", and otherwise save the numbers without thousands separators"
        return [f" has {quoted(cell)}; if that is a decimal comma, say so with ", Argument("decimal", ","), otherwise]
    if re.fullmatch(AMOUNT, cell):
        mark = "comma" if decimal == "," else "point"
        return [f" has {quoted(cell)}; save plain numbers, with a decimal {mark} and no units or grouping"]
    return [f" has {quoted(cell)}, which is not a number"]
