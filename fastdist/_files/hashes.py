"""Bit codes written in hexadecimal: lists of hashes, and FPS fingerprint files."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument
from .._rows.bits import BitOrder, Bits
from .columns import CHECKED_IDS, Column, Layout, Parsed, listed, names_ids
from .formats import open_file
from .records import INTEGER, LIST, STRING, Records
from .sheet import SAMPLE_ROWS, Sheet, mostly
from .text import File, Ids, Source, Text, quoted, suffix_of

DECIMAL = r"-?[0-9]{1,4000}"
HASH = rf"(?:0[xX])?[0-9a-fA-F]+|{DECIMAL}"
LONG_HASH = r"(?:0[xX]|-)?[0-9a-fA-F]{8,}"
HASH_NAME = r"(?i).*(hash|hex|fingerprint|code|bits|digest|signature).*|fp"

# What `print(hash, path)` and `print(path, hash)` write. The path may hold spaces and commas.
SPACED_LAYOUTS = (rf"({LONG_HASH}) +([^,;\s].*)", rf"(.*[^,;:\s]):? +({LONG_HASH}) *")


@explained()
def read_hashes(
    source: Source,
    *,
    header: bool | None = None,
    id_column: Column | None = None,
    column: Column | None = None,
    delimiter: str | None = None,
    nbits: int | None = None,
    base: int = 16,
    encoding: str = "utf-8",
) -> tuple[Ids, Bits]:
    """Read hex hashes as imagehash prints them, one a line, each perhaps with an id before or after it.

    In a table with several columns of hex digits, `column` gives the name or position of the hashes. Without
    an id column the ids are the row numbers. A file that begins with `#FPS1` is read as by `read_fps`.
    `nbits` is the width, as in `Bits.from_hex`. Decimals are read as by `Bits.from_ints`.

    >>> import io
    >>> import fastdist as fd
    >>> ids, codes = fd.read_hashes(io.StringIO("e0e1ab527f0a7d81\\ta.png\\nE0E1AB527F0A7D80\\tb.png\\n"))
    >>> ids, codes.nbits, fd.pdist(codes).tolist()
    (['a.png', 'b.png'], 64, [1])
    """
    layout = Layout(header, id_column, listed(column), delimiter, nbits=nbits, base=base).checked()
    file = open_file(source, encoding)
    if isinstance(file, Text):
        return parse_hashes(file, layout)[:2]
    [position] = choose_hashes(file, layout)
    return file.ids(file.find_ids(id_column, position), file.count), stored_bits(file, position, nbits, base)


def choose_hashes(records: Records, layout: Layout) -> list[int]:
    types = rf"{STRING}|{INTEGER}|\w*binary.*|{LIST.format(f'{INTEGER}|bool')}"
    return [records.choose(layout.column, layout.id_column, types, HASH_NAME, "hashes")]


def parse_hashes(file: Text, layout: Layout) -> Parsed:
    id_column, column, delimiter, base = layout.id_column, layout.column, layout.delimiter, layout.base
    if suffix_of(file.name) == ".fps" or (file.lines and file.lines[0].rstrip() == "#FPS1"):
        return Parsed(*parse_fps(file, layout.nbits))
    if delimiter is None:
        separate_by_tabs(file)
    sheet = Sheet(file, delimiter, "\t;,|", column, id_column)
    sheet.find_header(layout.header, is_header)
    position = find_hashes(sheet, sheet.id_position(id_column), base) if column is None else sheet.position(column)
    codes = to_bits(file, sheet.texts(position), layout.nbits, base)
    id_position = sheet.id_position(id_column, sheet.likely_ids(position))
    ids = sheet.ids(id_position, len(codes))
    if id_column is None:
        sheet.check_guess(id_position, ids, list(map(bytes, codes.packed[:CHECKED_IDS])))
    return Parsed(ids, codes, sheet, [position])


@explained()
def read_fps(source: Source, *, nbits: int | None = None, encoding: str = "utf-8") -> tuple[Ids, Bits]:
    """Read a file of fingerprints in the FPS format, as ids and codes in little bit order.

    `nbits` is the width, for a file that does not state it.

    >>> import io
    >>> import fastdist as fd
    >>> ids, codes = fd.read_fps(io.StringIO("#FPS1\\n#num_bits=12\\nff0f\\tbenzene\\n0100\\twater\\n"))
    >>> ids, codes.nbits, codes.bitorder
    (['benzene', 'water'], 12, 'little')
    """
    return parse_fps(Text.read(source, encoding), nbits)


def parse_fps(text: Text, nbits: int | None) -> tuple[Ids, Bits]:
    hashes: list[str] = []
    ids: list[str] = []
    for index, line in enumerate(text.lines):
        digits, _, rest = line.partition("\t")
        if not line.strip() or (line.startswith("#") and not hashes):
            text.lines[index] = ""
            if line.startswith("#num_bits"):
                if not (stated := re.fullmatch(r"#num_bits *= *([1-9][0-9]{0,9})\s*", line)):
                    raise text.error_in_line(index, f"{quoted(line)} does not give a number of bits")
                if nbits not in (None, int(stated[1])):
                    raise text.error_in_line(index, f"{quoted(line)} contradicts ", Argument("nbits", nbits))
                nbits = int(stated[1])
        elif name := rest.partition("\t")[0].strip():
            hashes.append(digits.strip())
            ids.append(name)
        else:
            raise text.error_in_line(index, f"{quoted(line)} is not a fingerprint, a tab and an id")
    if not hashes:
        raise text.no_rows()
    length = usual_length(hashes)
    if length % 2 or (nbits is not None and length != (nbits + 7) // 8 * 2):
        wanted = "whole bytes" if nbits is None else f"the {nbits} bits that are stated"
        raise text.error(f"has fingerprints of {length} hex digits, which are not {wanted}")
    codes = to_bits(text, hashes, None, 16, "little")
    if nbits is not None and nbits % 8 and len(beyond := np.flatnonzero(codes.packed[:, -1] >> nbits % 8)):
        raise text.error_in_row(int(beyond[0]), f"has bits set beyond the {nbits} that are stated")
    return ids, Bits(codes.packed, nbits, "little")


def separate_by_tabs(text: Text) -> None:
    sample = [line for line in text.lines[:SAMPLE_ROWS] if line.strip() and not line.startswith("#")]
    for layout in map(re.compile, SPACED_LAYOUTS):
        if mostly("\t" not in line and layout.fullmatch(line) for line in sample):
            matches = map(layout.fullmatch, text.lines)
            text.lines = [
                f"{match[1]}\t{match[2]}" if match else line for match, line in zip(matches, text.lines, strict=True)
            ]
            return


def is_header(cells: list[str], body: list[tuple[str, ...]]) -> bool | None:
    """A row without a hash is a header only if it reads like one: it may be a picture that failed to load."""
    heads = [cell for cell, below in zip(cells, body, strict=True) if likelihood(below) == max(map(likelihood, body))]
    if any(re.fullmatch(HASH, cell) for cell in heads):
        return False
    if any(re.fullmatch(HASH_NAME, cell) for cell in heads) or any(names_ids(cell) for cell in cells if cell):
        return True
    return False if any(re.search("[0-9a-fA-F]{6}", cell) for cell in heads) else None


def likelihood(cells: Sequence[str]) -> int:
    """How much a column looks like hashes, as against ids that happen to be hex digits, such as 7 or "a"."""
    hashes = [cell for cell in cells if re.fullmatch(HASH, cell)]
    if not mostly(re.fullmatch(HASH, cell) for cell in cells):
        return 0
    length = usual_length(hashes)
    letters = length > 1 and not all(map(str.isdigit, hashes))
    return 1 + letters + 2 * (length >= (8 if letters else 16))


def find_hashes(sheet: Sheet, id_position: int | None, base: int) -> int:
    scores = {c: likelihood(sheet.texts(c)[:SAMPLE_ROWS]) for c in range(sheet.width) if c != id_position}
    best = [position for position, score in scores.items() if score == max(scores.values())]
    best = sheet.named(HASH_NAME, best) or best
    if not best or (len(best) > 1 and not scores[best[0]]):
        raise sheet.file.error_in_row(0, "has no hash in hex digits")
    if len(best) > 1 and (scores[best[0]] > 2 or sheet.width > 2 or base == 10):
        problem = f"may have hashes in {sheet.describe(best[0])} and in {sheet.describe(best[1])}; say which with "
        raise sheet.file.error(problem, Argument("column"))
    cells = sheet.texts(best[0])[:SAMPLE_ROWS]
    if base == 16 and all(re.fullmatch("-?[1-9][0-9]{0,19}", cell) for cell in cells) and usual_length(cells) > 16:
        raise sheet.file.error("has hashes written in decimal; read them with ", Argument("base", 10))
    return best[0]


def usual_length(hashes: Sequence[str]) -> int:
    return Counter(map(len, hashes[:SAMPLE_ROWS])).most_common(1)[0][0]


def to_bits(file: File, hashes: list[str], nbits: int | None, base: int, bitorder: BitOrder = "big") -> Bits:
    if hashes[0][:2] in ("0x", "0X"):
        hashes = [cell.lower().removeprefix("0x") for cell in hashes]
    try:
        return Bits.from_ints(list(map(int, hashes)), nbits) if base == 10 else Bits.from_hex(hashes, nbits, bitorder)
    except ValueError as error:
        length, width = usual_length(hashes), nbits or 64
        is_number = base == 10 or (nbits and 4 * length < nbits + 4)  # Longer codes are padded at the end.
        for row, cell in enumerate(hashes):
            problem: tuple[str | Argument, ...]
            if not re.fullmatch(DECIMAL if base == 10 else "[0-9a-fA-F]+", cell):
                hint = ("; decimals need ", Argument("base", 10)) if re.fullmatch(DECIMAL, cell) else ()
                problem = (f"is not a hash in {'decimal' if base == 10 else 'hex'} digits", *hint)
            elif base == 16 and nbits is None and len(cell) != length:
                hint = ("; if zeros were lost, give ", Argument("nbits")) if bitorder == "big" else ()
                problem = (f"has {len(cell)} hex digits where other lines have {length}", *hint)
            elif is_number and not -(1 << width - 1) <= int(cell, base) < 1 << width:
                problem = ("does not fit in ", Argument("nbits", width))
            else:
                continue
            raise file.error_in_row(row, f"{quoted(cell)} ", *problem) from None
        raise file.error("cannot be read: ", *error.args) from None


def stored_bits(records: Records, column: int, nbits: int | None, base: int) -> Bits:
    array = records.complete(column)
    if column in records.of_type(STRING):
        return to_bits(records.file, records.texts(column), nbits, base)
    rows = records.numbers(column) if column in records.of_type(LIST.format(".*")) else None
    try:
        if rows is None:
            is_integer = column in records.of_type(INTEGER)
            return Bits.from_ints(np.asarray(array), nbits) if is_integer else Bits(array.to_pylist(), nbits)
        if rows.dtype == bool:
            return Bits.from_bool(rows)
        return Bits(rows.view(np.uint8) if rows.itemsize == 1 else rows.tolist(), nbits)
    except (ValueError, TypeError) as error:
        raise records.file.error(f"has no hashes in {records.describe(column)}: ", *error.args) from None
