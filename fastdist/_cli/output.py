"""Where results go: files that appear whole or not at all, and tables written a block at a time."""

import gzip
import os
import re
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._files.text import Ids, suffix_of

BLOCK_CELLS = 1 << 16
OTHER_FORMATS = (".npy", ".npz", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet", ".png", ".zst")

# Where a spreadsheet may start a cell that it runs: some split at semicolons and tabs, some trim, and some take
# the full-width signs. A signed number is harmless.
SIGN = r"[=@\uff1d\uff20]|[-+\uff0b\uff0d](?![0-9.]*\Z)"
FORMULA = re.compile(rf'\A(?=[\t\r])|(?<![^;\t\r\n])(?=(?:[^\S\t\r\n]|")*(?:{SIGN}))')
SUSPECT = re.compile(rf"[\t\r]|{SIGN}")


@contextmanager
def replacing(path: str, options: Namespace) -> Iterator[str]:
    """A file to write, which takes the place of `path` once the block has succeeded."""
    existing = os.stat(path) if os.path.exists(path) else None
    if existing and not stat.S_ISREG(existing.st_mode):
        yield path  # A pipe or a device cannot be replaced.
        return
    for source in filter(None, (options.file, options.against)):
        if existing and os.path.samestat(existing, os.stat(sys.stdin.fileno() if source == "-" else source)):
            raise ValueError(f"{path} is an input; write to another file")
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastdist-{os.urandom(6).hex()}.part")
    try:
        open(draft, "xb").close()
        if existing:
            os.chmod(draft, stat.S_IMODE(existing.st_mode))
        yield draft
        os.replace(draft, target)
    except OSError as error:
        error.filename = path if error.filename == draft else error.filename
        raise
    finally:
        with suppress(OSError):
            os.remove(draft)


@contextmanager
def open_output(options: Namespace) -> Iterator["Output"]:
    """Commands open this first, so that a path that cannot be written costs no work."""
    path = options.output or "-"
    if path.lower().removesuffix(".gz").endswith(OTHER_FORMATS):
        raise ValueError(f"cannot write {path}: this output is text, so name it .tsv or .csv")
    with ExitStack() as stack:
        # A stream of our own leaves nothing for Python to flush into a closed pipe as it exits.
        place = sys.stdout.fileno() if path in ("-", "/dev/stdout") else stack.enter_context(replacing(path, options))
        file: BufferedIOBase = stack.enter_context(open(place, "wb", closefd=isinstance(place, str)))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0))
        yield Output(file, "," if suffix_of(path) == ".csv" else "\t")


class Output:
    def __init__(self, file: BufferedIOBase, delimiter: str) -> None:
        self.file = file
        self.delimiter = delimiter

    def write(self, text: str) -> None:
        self.file.write(text.encode())

    def cells(self, *id_lists: Ids) -> NDArray[Any]:
        """Ids, one list after another, as a column to index and pass to `table`."""
        columns = [
            np.arange(len(ids)) if isinstance(ids, range) else np.array(self._escaped(ids), dtype=object)
            for ids in id_lists
        ]
        if len({column.dtype for column in columns}) > 1:
            columns = [np.array(as_text(column), dtype=object) for column in columns]
        return np.concatenate(columns)

    def _escaped(self, ids: list[str]) -> list[str]:
        if self.delimiter == ",":
            ids = [FORMULA.sub("'", name) if SUSPECT.search(name) else name for name in ids]
        everything = "".join(ids)
        if not any(mark in everything for mark in (self.delimiter, '"', "\r", "\n")):
            return ids
        # Between tabs, a quote matters only at the start of a field.
        breaks = re.compile('[,"\r\n]' if self.delimiter == "," else '^"|[\t\r\n]')
        return ['"' + name.replace('"', '""') + '"' if breaks.search(name) else name for name in ids]

    def ids(self, ids: list[str], *, null: bool) -> None:
        """A bare list, for programs such as xargs that know no quoting."""
        if self.delimiter == ",":
            self.rows([self.cells(ids)])
            return
        end = "\0" if null else "\n"
        text = end.join([*ids, ""])
        if text.count(end) != len(ids):
            broken = next(name for name in ids if end in name)
            raise ValueError(f"the id {broken!r} would pass for two; {'leave out --only' if null else 'use --null'}")
        self.write(text)

    def table(self, columns: dict[str, NDArray[Any]]) -> None:
        self.write(self.delimiter.join(columns) + "\n")
        self.rows(list(columns.values()))

    def rows(self, columns: Sequence[NDArray[Any]]) -> None:
        """Write columns side by side. One join of a whole block is much faster than one for each row."""
        stride = 2 * len(columns)
        for start in range(0, len(columns[0]), BLOCK_CELLS):
            block = [as_text(column[start : start + BLOCK_CELLS]) for column in columns]
            pieces = ([self.delimiter] * (stride - 1) + ["\n"]) * len(block[0])
            for place, cells in enumerate(block):
                pieces[2 * place :: stride] = cells
            self.write("".join(pieces))

    def matrix(self, ids: Ids, other_ids: Ids, values: NDArray[Any]) -> None:
        self.write(self.delimiter.join(["id", *as_text(self.cells(other_ids))]) + "\n")
        names = self.cells(ids)
        height = BLOCK_CELLS // values.shape[1] + 1
        for start in range(0, len(values), height):
            block = slice(start, start + height)
            self.rows([names[block], np.array(list(map(self.delimiter.join, as_text(values[block]))), dtype=object)])


def as_text(values: NDArray[Any]) -> Any:
    """Lists of strings. Numbers are the shortest that read back the same, and whole ones have no point."""
    if values.dtype == object:
        return values.tolist()
    # Formatting is the slow part, and results repeat their values.
    distinct, places = np.unique(values.ravel(), return_inverse=True)
    numbers = distinct if distinct.dtype == np.float32 else distinct.tolist()
    texts = [str(number).removesuffix(".0") for number in numbers]
    return np.array(texts, dtype=object)[places].reshape(values.shape).tolist()
