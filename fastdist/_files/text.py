"""A text file as a list of lines, and errors that point at one of them."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TextIO, TypeAlias

from .._base.errors import Argument, BadValue
from .._base.extras import needs

Source: TypeAlias = str | os.PathLike[str] | TextIO
Ids: TypeAlias = list[str] | range

# Room for two million columns of full-precision numbers.
MAX_LINE_LENGTH = 1 << 26
BLOCK_LENGTH = 1 << 16
HEAD_LINES = 16  # at least, and a whole block


class File:
    """Makes the errors about one file."""

    def __init__(self, source: Source) -> None:
        self.name = name_of(source)

    def error(self, *problem: str | Argument) -> BadValue:
        return BadValue(f"{self.name} ", *problem)

    def error_in_row(self, row: int, *problem: str | Argument) -> BadValue:
        return BadValue(f"{self.name}, record {row + 1}: ", *problem)


class Text(File):
    """The lines of a file without their ends. Whoever skips a line blanks it, so that numbers stay true.

    With `head_only` a long file is left `partial`, and asking for rows past its head raises ValueError.
    """

    def __init__(self, source: Source, encoding: str, head_only: bool = False) -> None:
        super().__init__(source)
        self.lines: list[str] = []
        self.with_ends: dict[int, str] = {}  # where a quoted field may hold a "\r"
        self.has_quotes = self.partial = False
        with open_text(source, encoding) as file:
            try:
                while block := file.read(BLOCK_LENGTH):
                    if head_only and len(self.lines) >= HEAD_LINES:
                        self.partial = True
                        break
                    self._append(block + file.readline(MAX_LINE_LENGTH + 1))
            except UnicodeError as error:
                read = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                line = len(self.lines) + read.count(b"\n") + 1
                problem = f"is not {encoding} text, from about line {line}; if it is text, say which kind, as in "
                raise self.error(problem, Argument("encoding", "cp1252")) from None
            except (OSError, EOFError, zlib.error) as error:
                raise self.error(f"cannot be read: {error}") from None

    def _append(self, block: str) -> None:
        block = block if self.lines else block.removeprefix("\ufeff")
        self.has_quotes |= '"' in block
        if "\r" in block:
            if self.has_quotes:
                self.with_ends.update(enumerate(io.StringIO(block, newline=""), len(self.lines)))
            block = io.IncrementalNewlineDecoder(None, translate=True).decode(block, final=True)
        self.lines += block.removesuffix("\n").split("\n")
        # The other lines of the block are no longer than BLOCK_LENGTH.
        if len(self.lines[-1]) > MAX_LINE_LENGTH:
            raise self.error_in_line(len(self.lines) - 1, f"is over the limit of {MAX_LINE_LENGTH:,} characters")

    def joined(self, first: int, last: int) -> str:
        """These lines as the file has them."""
        above = [self.with_ends.get(index) or self.lines[index] + "\n" for index in range(first, last)]
        return "".join([*above, self.lines[last]])

    def error_in_line(self, index: int, *problem: str | Argument) -> BadValue:
        return BadValue(f"{self.name}, line {index + 1}: ", *problem)

    def error_in_row(self, row: int, *problem: str | Argument) -> BadValue:
        return self.error_in_line(next(islice(self.indices(), row, None)), *problem)

    def indices(self) -> Iterator[int]:
        """Where the rows are in `lines`."""
        yield from (index for index, line in enumerate(self.lines) if line)
        if self.partial:
            raise self.error("has more lines than were read")


def open_text(source: Source, encoding: str) -> AbstractContextManager[TextIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    try:
        "".encode(encoding)
    except LookupError:
        raise BadValue(Argument("encoding", encoding), " is no known encoding of text") from None
    path = os.fspath(source)
    if path.lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding=encoding, newline="")
    if path.lower().endswith(".zst"):
        with needs("data", "zstd"):
            import pyarrow as pa
        return io.TextIOWrapper(pa.input_stream(path, compression="zstd"), encoding, newline="")
    return open(sys.stdin.fileno() if source == "-" else path, encoding=encoding, newline="", closefd=source != "-")


def name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return str(getattr(source, "name", "the text"))
    return "standard input" if source == "-" else os.fspath(source)


def is_regular_file(source: Source) -> bool:
    """Whether it can be read twice. /dev/stdin may not start anew."""
    is_path = isinstance(source, str | os.PathLike) and source != "-"
    return is_path and os.path.isfile(name_of(source)) and not name_of(source).startswith("/dev/")


def suffix_of(path: str) -> str:
    """The extension that tells the format: ".csv" for "Table.CSV.gz"."""
    return os.path.splitext(path.lower().removesuffix(".gz").removesuffix(".zst"))[1]


def quoted(value: str) -> str:
    """A value from a file, short and printable enough for a one-line message."""
    return repr(value if len(value) <= 40 else value[:37] + "...")
