"""A text file as a list of lines, and errors that point at one of them."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import islice
from typing import IO, Self, TextIO, TypeAlias, cast

from .._base.errors import Argument, Message, bad_value
from .._base.extras import needs

Source: TypeAlias = str | os.PathLike[str] | TextIO
Ids: TypeAlias = list[str] | range

# Room for two million columns of full-precision numbers.
MAX_LINE_LENGTH = 1 << 26
BLOCK_LENGTH = 1 << 16
HEAD_LINES = 16  # at least, and a whole block


class NoRows(ValueError):
    """A reader refuses such a file, and a data set may hold it."""


class File:
    """Makes the errors about one file, or about the piece of it that follows `skipped` records or lines."""

    def __init__(self, source: Source, skipped: int = 0) -> None:
        self.name, self.skipped = name_of(source), skipped

    def error(self, *problem: str | Argument) -> ValueError:
        return bad_value(f"{self.name} ", *problem)

    def error_in_row(self, row: int, *problem: str | Argument) -> ValueError:
        return bad_value(f"{self.name}, record {self.skipped + row + 1}: ", *problem)

    def no_rows(self) -> NoRows:
        return NoRows(Message(f"{self.name} has no rows"))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            raise self.error(f"cannot be read: {error}") from None


class Text(File):
    """The lines of a file without their ends. Whoever skips a line blanks it, so that numbers stay true.

    If it is `partial`, only its head was read, and asking for rows past that raises ValueError. If it `continues`,
    the rest comes in another piece, and a quoted field that is still open at the end is cut off to go with that.
    """

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.lines: list[str] = []
        self.with_ends: dict[int, str] = {}  # where a quoted field may hold a "\r"
        self.last_lines: dict[int, int] = {}  # of the rows that take several
        self.has_quotes = self.partial = self.continues = False

    @classmethod
    def read(cls, source: Source, encoding: str, head_only: bool = False) -> Self:
        text = cls(source)
        with closing(blocks(source, encoding)) as content:
            for block in content:
                if head_only and len(text.lines) >= HEAD_LINES:
                    text.partial = True
                    break
                text.append(block)
        return text

    def append(self, block: str) -> None:
        """Whole lines."""
        block = block if self.lines else block.removeprefix("\ufeff")
        self.has_quotes |= '"' in block
        if "\r" in block:
            if self.has_quotes:
                self.with_ends.update(enumerate(io.StringIO(block, newline=""), len(self.lines)))
            block = io.IncrementalNewlineDecoder(None, translate=True).decode(block, final=True)
        self.lines += block.removesuffix("\n").split("\n")

    def joined(self, first: int, last: int) -> str:
        """These lines as the file has them."""
        above = [self.with_ends.get(index) or self.lines[index] + "\n" for index in range(first, last)]
        return "".join([*above, self.lines[last]])

    def error_in_line(self, index: int, *problem: str | Argument) -> ValueError:
        return bad_value(f"{self.name}, line {self.skipped + index + 1}: ", *problem)

    def error_in_row(self, row: int, *problem: str | Argument) -> ValueError:
        return self.error_in_line(next(islice(self.indices(), row, None)), *problem)

    def indices(self) -> Iterator[int]:
        """Where the rows are in `lines`."""
        yield from (index for index, line in enumerate(self.lines) if line)
        if self.partial:
            raise self.error("has more lines than were read")


def blocks(source: Source, encoding: str) -> Generator[str, None, None]:
    """The text as it stands, cut at the ends of lines."""
    about, lines = File(source), 0
    with open_text(source, encoding) as file, about.reading():
        try:
            while block := file.read(BLOCK_LENGTH):
                lines += block.count("\n")
                if len(rest := file.readline(MAX_LINE_LENGTH + 1)) + BLOCK_LENGTH > MAX_LINE_LENGTH:
                    start = max(block.rfind("\n"), block.rfind("\r")) + 1
                    if len(block) - start + len(rest.rstrip("\r\n")) > MAX_LINE_LENGTH:
                        raise Text(source).error_in_line(lines, f"is over the limit of {MAX_LINE_LENGTH:,} characters")
                lines += rest.endswith("\n")
                yield block + rest
        except UnicodeError as error:
            read = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = lines + read.count(b"\n") + 1
            problem = f"is not {encoding} text, from about line {line}; if it is text, say which kind, as in "
            raise about.error(problem, Argument("encoding", "cp1252")) from None


def open_text(source: Source, encoding: str) -> AbstractContextManager[TextIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    try:
        "".encode(encoding)
    except LookupError:
        raise bad_value(Argument("encoding", encoding), " is no known encoding of text") from None
    return io.TextIOWrapper(open_bytes(os.fspath(source)), encoding, newline="")


def open_bytes(path: str) -> IO[bytes]:
    if path.lower().endswith(".gz"):
        return cast(IO[bytes], gzip.open(path))
    if path.lower().endswith(".zst"):
        with needs("data", "zstd"):
            import pyarrow as pa
        return cast(IO[bytes], io.BufferedReader(pa.input_stream(path, compression="zstd")))
    return open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-")


@contextmanager
def compressing(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """Writes to `file` in the way that `open_bytes` reads one of this name."""
    if name.lower().endswith(".gz"):
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as stream:
            yield cast(IO[bytes], stream)
    elif name.lower().endswith(".zst"):
        import pyarrow as pa

        with pa.output_stream(file, compression="zstd") as stream:
            yield stream
    else:
        yield file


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
