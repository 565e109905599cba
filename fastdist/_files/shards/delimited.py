"""A shard of delimited text, or of plain lines.

The readers judge a file's layout by its head. So each piece is parsed with that head before it, and is read just as
it would be in the whole file.
"""

import codecs
import io
from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import chain, compress
from typing import IO, Any

from ..._base.errors import Argument
from ..._base.types import Mask
from ..columns import Column, Parsed
from ..hashes import parse_hashes
from ..lines import parse_lines
from ..sets import parse_sets
from ..sheet import SAMPLE_ROWS
from ..tables import parse_table
from ..text import HEAD_LINES, NoRows, Text, blocks, compressing, open_bytes, suffix_of
from .shard import PIECE_SIZE, Piece, Shard

PARSERS = {
    "texts": parse_lines,
    "strings": parse_lines,
    "vectors": parse_table,
    "bits": parse_hashes,
    "sets": parse_sets,
}
TABLE_SUFFIXES = (".csv", ".tsv")
HEAD_LENGTH = 1 << 18  # characters
GROWTH = 8  # from characters in a file to bytes in Python's lines and cells


class Excerpt(Text):
    """The head of a file, and the lines that come `skipped` lines below it. `written` has them all as they stand."""

    def __init__(self, path: str, head: list[str], head_rows: int, lines: list[str], skipped: int) -> None:
        super().__init__(path)
        self.written, self.head_lines, self.head_rows, self.skipped = head + lines, len(head), head_rows, skipped
        self.append("".join(self.written))

    @cached_property
    def places(self) -> list[int]:
        """Once it is parsed, the first line of each row below the head."""
        return list(self.indices())[self.head_rows :]

    def without(self, dropped: Mask) -> str:
        lines = self.written[: len(self.lines)]
        for first in compress(self.places, dropped.tolist()):
            for index in range(first, self.last_lines.get(first, first) + 1):
                lines[index] = "\ufeff" * (index == 0 and lines[0].startswith("\ufeff"))
        return "".join(lines[self.head_lines :])


class DelimitedShard(Shard):
    def pieces(self, size: int, threads: bool) -> Iterator[Piece]:
        for text, parsed in self._with_rows(size):
            yield Piece(text, parsed.rows[text.head_rows :], parsed.names, text.head_rows)

    def column(self, column: Column) -> Iterator[Piece]:
        import pyarrow as pa

        for text, parsed in self._with_rows(PIECE_SIZE):
            if parsed.table is None:
                raise text.error(f"has no column {column!r}")
            cells = parsed.table.texts(parsed.table.position(column))[text.head_rows :]
            yield Piece(
                text, pa.chunked_array([[cell or None for cell in cells]], pa.large_string()), None, text.head_rows
            )

    def ids(self) -> Iterator[Any]:
        if self.layout.id_column is False or (self.layout.id_column is None and self.kind in ("texts", "strings")):
            return
        for text, parsed in self._with_rows(PIECE_SIZE):
            if isinstance(parsed.ids, range):
                return
            yield parsed.ids[text.head_rows :]

    def copy(self, file: IO[bytes], keep: Mask, size: int) -> Generator[int, None, None]:
        encoding = self._exact_encoding()
        encode = codecs.getincrementalencoder(encoding)().encode
        with compressing(file, self.path) as stream:
            for text, _ in self._excerpts(size, encoding):
                stream.write(encode(text.without(~keep[: len(text.places)])))
                keep = keep[len(text.places) :]
                yield len(text.places)

    def _exact_encoding(self) -> str:
        """One that keeps the byte order and its mark, so that the text gives the same bytes again."""
        name = codecs.lookup(self.layout.encoding).name
        if name not in ("utf-16", "utf-32"):
            return name.removesuffix("-sig")
        with open_bytes(self.path) as file:
            return name + ("-le" if file.read(1) == b"\xff" else "-be")

    def _with_rows(self, size: int) -> Iterator[tuple[Excerpt, Parsed]]:
        return ((text, parsed) for text, parsed in self._excerpts(size, self.layout.encoding) if parsed and text.places)

    def _excerpts(self, size: int, encoding: str) -> Iterator[tuple[Excerpt, Parsed | None]]:
        head: list[str] = []
        lines: list[str] = []
        head_rows = skipped = length = 0
        for block in chain(blocks(self.path, encoding), [""]):
            if lines and (not block or length > (size // GROWTH if head else HEAD_LENGTH)):
                text = Excerpt(self.path, head, head_rows, lines, skipped)
                text.continues, length = bool(block), 0
                parsed = self._parse(text)
                if not block or head or len(text.places) >= HEAD_LINES:
                    yield text, parsed
                    taken = len(text.lines) - len(head)
                    if not head:
                        head_rows = min(len(text.places), SAMPLE_ROWS + 1)
                        head = lines[: [*text.places, taken][head_rows]]
                        skipped = -len(head)
                    lines, skipped = lines[taken:], skipped + taken
            lines += io.StringIO(block, newline="")
            length += len(block)

    def _parse(self, text: Excerpt) -> Parsed | None:
        if self.kind in ("texts", "strings") and not self.layout.columns and suffix_of(self.path) in TABLE_SUFFIXES:
            raise text.error("is a table; say which column holds the text with ", Argument("column"))
        try:
            parsed = PARSERS[self.kind](text, self.layout)
        except NoRows:
            text.places = []
            return None
        self.check_one_row_a_record(len(parsed.ids), text.head_rows + len(text.places))
        return parsed
