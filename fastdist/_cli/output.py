"""Where results go: files that appear whole or not at all, and tables written a block at a time."""

import os
import re
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._files.drafts import drafting
from .._files.shards.listing import is_pattern, list_shards
from .._files.text import Ids, compressing, suffix_of
from .._store.names import is_store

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
    stores = list(filter(is_store, options.against))
    if any(Path(path).resolve().is_relative_to(Path(store).resolve()) for store in stores):
        raise ValueError(f"{path} is inside the store; write to another file")
    for source in {*options.file, *options.against}.difference(stores) if existing else ():
        many = os.path.isdir(source) or is_pattern(source)
        for each in [entry.path for entry in list_shards([source]).entries] if many else [source]:
            if existing and os.path.samestat(existing, os.stat(sys.stdin.fileno() if each == "-" else each)):
                raise ValueError(f"{path} is an input; write to another file")
    with drafting(path) as draft:
        yield draft


def check_apart(options: Namespace, name: str) -> None:
    """Of an option that names a second file to write."""
    path = getattr(options, name)
    if path and options.output and os.path.realpath(path) == os.path.realpath(options.output):
        raise ValueError(f"--{name} and --output need different files")


@contextmanager
def open_output(options: Namespace) -> Iterator["Output"]:
    """Commands open this first, so that a path that cannot be written costs no work."""
    path = options.output or "-"
    if path.lower().removesuffix(".gz").endswith(OTHER_FORMATS):
        raise ValueError(f"cannot write {path}: this output is text, so name it .tsv or .csv")
    with ExitStack() as stack:
        # A stream of our own leaves nothing for Python to flush into a closed pipe as it exits.
        place = sys.stdout.fileno() if path in ("-", "/dev/stdout") else stack.enter_context(replacing(path, options))
        file = stack.enter_context(open(place, "wb", closefd=isinstance(place, str)))
        yield Output(stack.enter_context(compressing(file, path)), "," if suffix_of(path) == ".csv" else "\t")


class Output:
    def __init__(self, file: IO[bytes], delimiter: str) -> None:
        self.file = file
        self.delimiter = delimiter
        self.has_headings = False

    def write(self, text: str) -> None:
        self.file.write(text.encode(errors="surrogateescape"))  # A path need not be UTF-8.

    def cells(self, ids: Ids) -> NDArray[Any]:
        """Ids, as a column to index and pass to `table`."""
        return np.arange(len(ids)) if isinstance(ids, range) else np.array(self._escaped(ids), dtype=object)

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
        """Further calls add rows."""
        if not self.has_headings:
            self.write(self.delimiter.join(columns) + "\n")
            self.has_headings = True
        self.rows(list(columns.values()))
        self.file.flush()

    def rows(self, columns: Sequence[NDArray[Any]]) -> None:
        """Write columns side by side. One join of a whole block is much faster than one for each row."""
        stride = 2 * len(columns)
        for start in range(0, len(columns[0]), BLOCK_CELLS):
            block = [as_text(column[start : start + BLOCK_CELLS]) for column in columns]
            pieces = ([self.delimiter] * (stride - 1) + ["\n"]) * len(block[0])
            for place, cells in enumerate(block):
                pieces[2 * place :: stride] = cells
            self.write("".join(pieces))

    def matrix(self, names: NDArray[Any], other_names: NDArray[Any], values: NDArray[Any]) -> None:
        self.write(self.delimiter.join(["id", *as_text(other_names)]) + "\n")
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
