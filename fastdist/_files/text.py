"""A text file as a list of lines, and errors that point at one of them."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TextIO, TypeAlias

Source: TypeAlias = str | os.PathLike[str] | TextIO
Ids: TypeAlias = list[str] | range

# Room for two million columns of full-precision numbers.
MAX_LINE_LENGTH = 1 << 26
BLOCK_LENGTH = 1 << 16
HEAD_LINES = 16  # at least, and a whole block


class Text:
    """The lines of a file without their ends. Whoever skips a line blanks it, so that numbers stay true.

    With `head_only` a long file is left `partial`, and asking for rows past its head raises ValueError.
    """

    def __init__(self, source: Source, *, head_only: bool = False) -> None:
        self.name = name_of(source)
        self.lines: list[str] = []
        self.has_quotes = self.partial = False
        with open_text(source) as file:
            try:
                while block := file.read(BLOCK_LENGTH):
                    if head_only and len(self.lines) >= HEAD_LINES:
                        self.partial = True
                        break
                    self._append(block + file.readline(MAX_LINE_LENGTH + 1))
            except UnicodeDecodeError as error:
                line = len(self.lines) + error.object.count(b"\n", 0, error.start)
                raise self.error(f"is not UTF-8 text, from about line {line + 1}; save it as UTF-8") from None
            except (OSError, EOFError, zlib.error) as error:
                raise self.error(f"cannot be read: {error}") from None

    def _append(self, block: str) -> None:
        lines = block.removesuffix("\n").split("\n")
        self.lines += lines
        self.has_quotes |= '"' in block
        # The other lines of the block are no longer than BLOCK_LENGTH.
        if len(lines[-1]) > MAX_LINE_LENGTH:
            raise self.error(f"is over the limit of {MAX_LINE_LENGTH:,} characters", len(self.lines) - 1)

    def error(self, problem: str, index: int | None = None) -> ValueError:
        """An error about the whole file, or about `lines[index]`."""
        place = self.name if index is None else f"{self.name}, line {index + 1}:"
        return ValueError(f"{place} {problem}")

    def error_in_row(self, problem: str, row: int) -> ValueError:
        return self.error(problem, next(islice(self.indices(), row, None)))

    def indices(self) -> Iterator[int]:
        """Where the rows are in `lines`."""
        yield from (index for index, line in enumerate(self.lines) if line)
        if self.partial:
            raise self.error("has more lines than were read")


def open_text(source: Source) -> AbstractContextManager[TextIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    if source == "-":
        return open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False)
    if os.fspath(source).lower().endswith(".gz"):
        import gzip

        return gzip.open(source, "rt", encoding="utf-8-sig")
    return open(source, encoding="utf-8-sig")


def name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return str(getattr(source, "name", "the text"))
    return "standard input" if source == "-" else os.fspath(source)


def suffix_of(path: str) -> str:
    """The extension that tells the format: ".csv" for "Table.CSV.gz"."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def quoted(value: str) -> str:
    """A value from a file, short and printable enough for a one-line message."""
    return repr(value if len(value) <= 40 else value[:37] + "...")
