"""Bit codes written in hexadecimal: lists of hashes, and FPS fingerprint files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._rows.bits import Bits
from .sheet import SAMPLE_ROWS, Sheet, header_if_named, mostly, names_ids
from .text import Ids, Source, Text, quoted

HEX = r"(?:0[xX])?[0-9a-fA-F]+"
LONG_HEX = r"(?:0[xX])?[0-9a-fA-F]{8,}"
HASH_NAME = r"(?i).*(hash|hex|fingerprint|code|bits|digest|signature).*|fp"

# What `print(hash, path)` and `print(path, hash)` write. The path may hold spaces and commas.
SPACED_LAYOUTS = (rf"({LONG_HEX}) +([^,;\s].*)", rf"(.*[^,;:\s]):? +({LONG_HEX}) *")


def read_hashes(
    source: Source,
    *,
    header: bool | None = None,
    id_column: str | int | bool | None = None,
    column: str | int | None = None,
    delimiter: str | None = None,
) -> tuple[Ids, Bits]:
    """Read hex hashes as imagehash prints them, one a line, each perhaps with an id before or after it.

    In a table with several columns of hex digits, `column` gives the name or position of the hashes. Without
    an id column the ids are the row numbers. A file that begins with `#FPS1` is read as by `read_fps`.

    >>> import io
    >>> import fastdist as fd
    >>> ids, codes = fd.read_hashes(io.StringIO("e0e1ab527f0a7d81\\ta.png\\nE0E1AB527F0A7D80\\tb.png\\n"))
    >>> ids, codes.nbits, fd.pdist(codes).tolist()
    (['a.png', 'b.png'], 64, [1])
    """
    text = Text(source)
    if text.lines and text.lines[0].rstrip() == "#FPS1":
        return parse_fps(text)
    if delimiter is None:
        separate_by_tabs(text)
    sheet = Sheet(text, delimiter)
    body = list(zip(*sheet.body(), strict=True))
    header = header_if_named(header, id_column, column)
    sheet.find_header(header, lambda cells: is_header(cells, body))
    columns = sheet.columns()
    if column is None:
        taken = sheet.id_position(id_column, [])
        position = find_hashes(sheet, {c: cells[:SAMPLE_ROWS] for c, cells in enumerate(columns) if c != taken})
    else:
        position = sheet.position(column)
    others = [other for other in range(sheet.width) if other != position]
    return sheet.ids(sheet.id_position(id_column, others), columns), to_bits(text, columns[position])


def read_fps(source: Source) -> tuple[Ids, Bits]:
    """Read a file of fingerprints in the FPS format, as ids and codes in little bit order.

    >>> import io
    >>> import fastdist as fd
    >>> ids, codes = fd.read_fps(io.StringIO("#FPS1\\n#num_bits=12\\nff0f\\tbenzene\\n0100\\twater\\n"))
    >>> ids, codes.nbits, codes.bitorder
    (['benzene', 'water'], 12, 'little')
    """
    return parse_fps(Text(source))


def parse_fps(text: Text) -> tuple[Ids, Bits]:
    nbits = None
    hashes: list[str] = []
    ids: list[str] = []
    for index, line in enumerate(text.lines):
        digits, _, rest = line.partition("\t")
        if not line.strip() or (line.startswith("#") and not hashes):
            text.lines[index] = ""
            if line.startswith("#num_bits"):
                if not (stated := re.fullmatch(r"#num_bits *= *([1-9][0-9]{0,9})\s*", line)):
                    raise text.error(f"{quoted(line)} does not give a number of bits", index)
                nbits = int(stated[1])
        elif name := rest.partition("\t")[0].strip():
            hashes.append(digits.strip())
            ids.append(name)
        else:
            raise text.error(f"{quoted(line)} is not a fingerprint, a tab and an id", index)
    if not hashes:
        raise text.error("has no rows")
    digit_count = usual_length(hashes) if nbits is None else (nbits + 7) // 8 * 2
    if digit_count % 2 or digit_count != usual_length(hashes):
        wanted = "whole bytes" if nbits is None else f"the {nbits} bits that its header states"
        raise text.error(f"has fingerprints of {usual_length(hashes)} hex digits, which are not {wanted}")
    codes = to_bits(text, hashes, "little")
    if nbits is not None and nbits % 8 and len(beyond := np.flatnonzero(codes.packed[:, -1] >> nbits % 8)):
        raise text.error_in_row(f"has bits set beyond the {nbits} that the header states", int(beyond[0]))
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
    if any(re.fullmatch(HEX, cell) for cell in heads):
        return False
    if any(re.fullmatch(HASH_NAME, cell) for cell in heads) or any(names_ids(cell) for cell in cells if cell):
        return True
    return False if any(re.search("[0-9a-fA-F]{6}", cell) for cell in heads) else None


def likelihood(cells: Sequence[str]) -> int:
    """How much a column looks like hashes, as against ids that happen to be hex digits, such as 7 or "a"."""
    hashes = [cell for cell in cells if re.fullmatch(HEX, cell)]
    if not mostly(re.fullmatch(HEX, cell) for cell in cells):
        return 0
    length = usual_length(hashes)
    letters = length > 1 and not all(map(str.isdigit, hashes))
    return 1 + letters + 2 * (length >= (8 if letters else 16))


def find_hashes(sheet: Sheet, columns: dict[int, list[str]]) -> int:
    scores = {position: likelihood(cells) for position, cells in columns.items()}
    best = [position for position, score in scores.items() if score == max(scores.values())]
    if sheet.names:
        best = [position for position in best if re.fullmatch(HASH_NAME, sheet.names[position])] or best
    if not best or (len(best) > 1 and not scores[best[0]]):
        raise sheet.text.error_in_row("has no hash in hex digits", 0)
    if len(best) > 1 and (scores[best[0]] > 2 or sheet.width > 2):
        raise sheet.text.error(
            f"has hex digits in {sheet.describe(best[0])} and in {sheet.describe(best[1])}; "
            "say which are the hashes with column= (--columns)"
        )
    cells = columns[best[0]]
    if all(re.fullmatch("-?[1-9][0-9]{0,19}", cell) for cell in cells) and 17 <= usual_length(cells) <= 20:
        raise sheet.text.error("has hashes written in decimal; write them in hex, or use Bits.from_ints")
    return best[0]


def usual_length(hashes: Sequence[str]) -> int:
    return Counter(map(len, hashes[:SAMPLE_ROWS])).most_common(1)[0][0]


def to_bits(text: Text, hashes: list[str], bitorder: Literal["big", "little"] = "big") -> Bits:
    if hashes[0][:2] in ("0x", "0X"):
        hashes = [cell.lower().removeprefix("0x") for cell in hashes]
    if not hashes[0]:
        raise text.error_in_row("has no hash", 0)
    try:
        return Bits.from_hex(hashes, bitorder=bitorder)
    except ValueError as error:
        length = usual_length(hashes)
        for row, cell in enumerate(hashes):
            if not re.fullmatch("[0-9a-fA-F]+", cell):
                raise text.error_in_row(f"{quoted(cell)} is not a hash in hex digits", row) from None
            if len(cell) != length:
                problem = f"{quoted(cell)} has {len(cell)} hex digits where other lines have {length}"
                raise text.error_in_row(problem, row) from None
        raise text.error(f"cannot be read: {error}") from None
