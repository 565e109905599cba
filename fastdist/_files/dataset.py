"""Rows that stay on disk."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._base.docstrings import explained
from .._base.errors import Argument, bad_call, bad_value
from .._base.extras import needs
from .._base.machine import usable_cores, worker_count
from .._base.progress import Bar
from .._base.types import Array, Indices, Mask
from .._rows.foreign import as_array
from .._rows.inputs import as_rows
from .._rows.rows import Rows
from .._rows.sets import Sets
from .._rows.vectors import Vectors
from .columns import Column, Layout, listed
from .shards import arrow
from .shards.shard import PIECE_SIZE, Entry, Piece, Shard

if TYPE_CHECKING:  # The formats are loaded on first use, to keep `import fastdist` quick.
    from .shards.folder import Folder
    from .shards.listing import Listing

Kind: TypeAlias = Literal["texts", "vectors", "bits", "sets", "strings"]
Place: TypeAlias = str | os.PathLike[str]

SAMPLE_SIZE, BATCH_SIZE = 1 << 16, 1 << 24  # bytes
WRITING_MEMORY = 1 << 28
LEAST_WRITTEN = 1 << 20
WRITER_COPIES = 8  # of its piece that a writing thread holds: read, decoded, filtered, encoded, and kept by allocators


class Batch(NamedTuple):
    rows: Rows
    empty: Mask  # the texts and strings that are null or empty


@explained(*Layout._fields)
class Dataset:
    """Rows in files, which `dedup`, `pairs`, `iter_pairs` and `topk` read a piece at a time. Needs pyarrow.

    `source` is a file, a folder, a glob or a list of them: Parquet, JSON Lines, CSV, TSV, `.npy` or plain lines.
    `column` names the values, or for vectors may list several columns. `kind` says what they are. Texts are compared
    by their runs of `shingle` words, or of characters by `unit`, as in `Sets.from_texts`. The `layout` is any of the
    readers' arguments below. Nothing is read until it is needed, and a later change to a file is an error.

    >>> import fastdist as fd
    >>> data = fd.Dataset("examples/icons_phash.txt", kind="bits")
    >>> len(data), data.ids([0])
    (859, ['16x16/actions/address-book-new.png'])
    """

    def __init__(
        self,
        source: Place | Sequence[Place],
        column: Column | Sequence[Column] | None = None,
        *,
        kind: Kind,
        id_column: Column | None = None,
        shingle: int = 5,
        unit: Literal["word", "character"] = "word",
        **layout: Any,
    ) -> None:
        with needs("data", "A data set"):
            import pyarrow  # noqa: F401
        if kind not in get_args(Kind):
            raise bad_value(Argument("kind"), f" must be texts, vectors, bits, sets or strings, not {kind!r}")
        for name in layout.keys() - (set(Layout._fields) - {"columns"}):
            raise bad_call(f"Dataset got an unexpected keyword argument {name!r}")
        self.kind, self._shingles = kind, (shingle, unit)
        self._layout = Layout(id_column=id_column, columns=listed(column), **layout).checked()
        if len(self._layout.columns) > 1 and kind != "vectors":
            raise bad_value(Argument("column"), f" takes one column for {kind}")
        self._sources = [os.fspath(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
        if not self._sources:
            raise ValueError("a data set needs at least one file")
        self._counts: dict[int, int] = {}
        self._empty_rows: int | None = None  # counted by a search

    @property
    def files(self) -> list[str]:
        """The shards, in the order in which their rows are numbered.

        >>> import fastdist as fd
        >>> fd.Dataset("examples/films.tsv", kind="sets").files
        ['examples/films.tsv']
        """
        return [entry.path for entry in self._shards]

    def __len__(self) -> int:
        return int(self._starts()[-1])

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset of {self.kind}: {', '.join(self._sources):.200}>"

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        raise TypeError("a Dataset stays on disk, and only dedup, pairs, iter_pairs and topk take one")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_head"}

    def locate(self, rows: Any) -> tuple[Indices, Indices]:
        """For each of these `rows`, the place of its shard in `files`, and its number within that shard.

        >>> import fastdist as fd
        >>> fd.Dataset("examples/films.tsv", kind="sets").locate([7])
        (array([0]), array([7]))
        """
        rows, starts = np.asarray(rows), self._starts()
        if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
            raise TypeError("rows must be a list of row numbers; for a mask, pass np.flatnonzero(mask)")
        if len(beyond := rows[(rows < 0) | (rows >= starts[-1])]):
            raise IndexError(f"a data set of {starts[-1]:,} rows has no row {beyond[0]}")
        shards = np.searchsorted(starts, rows, "right") - 1
        return shards, rows.astype(np.int64) - starts[shards]

    def ids(self, rows: Any = None) -> list[str]:
        """The ids of these `rows`, or of all. Without any, strings are their own, and others go by number in the shard.

        >>> import fastdist as fd
        >>> fd.Dataset("examples/films.tsv", kind="sets").ids([1, 0])
        ['bob', 'ann']
        """
        rows = np.arange(len(self)) if rows is None else rows
        return self._picked(rows, self._ids, lambda ids, places: ids.take(places).to_pylist())

    def write(self, folder: Place, keep: Any, *, workers: int | None = None, progress: bool = False) -> None:
        """Writes each shard to `folder` as it is, but for the records where the mask `keep` is false.

        A shard appears whole or not at all, and one that an earlier call has finished is not written again. The
        folder must lie apart from the input, and hold no other shards. Up to `workers` shards are written at a time,
        and `progress` shows a bar.

        >>> import tempfile
        >>> import fastdist as fd
        >>> data = fd.Dataset("examples/films.tsv", kind="sets")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     data.write(folder, [name < "c" for name in data.ids()])
        ...     fd.Dataset(folder, kind="sets").ids()
        ['ann', 'bob']
        """
        self._write(folder, keep, workers, progress, WRITING_MEMORY)

    def _write(self, folder: Place, keep: Any, workers: int | None, progress: bool, memory: int) -> None:
        target, room = self._folder(folder), max(min(memory, WRITING_MEMORY) // WRITER_COPIES, LEAST_WRITTEN)
        threads = min(worker_count(workers) or usable_cores(), 1 + room // PIECE_SIZE)
        keep, starts = as_array(keep, "keep"), self._starts()
        if keep.dtype != bool or keep.shape != (starts[-1],):
            raise ValueError(f"keep must be a mask of {starts[-1]:,} booleans, not {keep.dtype} of shape {keep.shape}")
        masks, keys = np.split(keep, starts[1:-1]), []
        for entry, mask in zip(self._shards, masks, strict=True):
            entry.check_unchanged()
            keys.append(digest(entry.size, entry.modified, self.kind, self._layout, np.packbits(mask).tobytes()))

        def copy(shard: int, draft: IO[bytes]) -> Generator[int, None, None]:
            with self._opened(shard) as file:
                yield from file.copy(draft, masks[shard], min(room // threads, BATCH_SIZE))

        with Bar(progress, "write") as report:
            target.write(self._shards, keys, copy, threads, lambda count: report and report(count / max(len(keep), 1)))

    @cached_property
    def _listing(self) -> "Listing":
        from .shards.listing import list_shards

        return list_shards(self._sources)

    @property
    def _shards(self) -> list[Entry]:
        return self._listing.entries

    @contextmanager
    def _opened(self, shard: int) -> Iterator[Shard]:
        from .shards.listing import open_shard

        (entry := self._shards[shard]).check_unchanged()
        try:
            yield open_shard(entry.path, self.kind, self._layout)
        except ValueError:
            entry.check_unchanged()  # That would be the cause.
            raise
        entry.check_unchanged()

    def _count(self, shard: int) -> int:
        if shard not in self._counts:
            with self._opened(shard) as file:
                self._counts[shard] = file.count()
        return self._counts[shard]

    def _starts(self) -> Indices:
        """The first row of each shard, and then the number of all."""
        return np.cumsum([0, *map(self._count, range(len(self._shards)))], dtype=np.int64)

    def _size(self) -> int:
        """About how many bytes the values have, once unpacked."""
        size = 0
        for shard in range(len(self._shards)):
            with self._opened(shard) as file:
                size += file.unpacked_size()
        return size

    def _fingerprint(self) -> str:
        """Changes with the files and with how they are read."""
        return digest(
            [(os.path.realpath(entry.path), *entry[2:]) for entry in self._shards],
            self.kind,
            self._layout,
            self._shingles,
        )

    def _pieces(self, shard: int, size: int = PIECE_SIZE, workers: int = 0) -> Iterator[Piece]:
        count = 0
        with self._opened(shard) as file:
            for piece in file.pieces(size, workers != 1):
                count += len(piece.values)
                yield piece._replace(values=arrow.strings(piece.values)) if self.kind in ("texts", "strings") else piece
        self._counts[shard] = count

    @cached_property
    def _head(self) -> Piece:
        """The first rows, which all others must be like."""
        for shard in range(len(self._shards)):
            for piece in self._pieces(shard, SAMPLE_SIZE):
                return piece
        raise ValueError(f"{', '.join(self._sources):.200} has no rows")

    def _sample(self) -> Rows:
        return self._batch(self._head, 1).rows

    def _batches(self, shard: int, size: int = BATCH_SIZE, workers: int = 0) -> Iterator[Batch]:
        """The rows of a shard, from about `size` bytes at a time."""
        for piece in self._pieces(shard, size, workers):
            if size < BATCH_SIZE:  # Memory is short.
                arrow.release_memory()
            yield self._batch(piece.like(self._head), workers)

    def _batch(self, piece: Piece, workers: int) -> Batch:
        if self.kind == "texts":
            sets = Sets.from_texts(piece.values, *self._shingles, workers=workers or None)
            return Batch(sets, sets.sizes == 0)
        if self.kind == "strings":
            strings = arrow.code_points(piece)
            return Batch(strings, np.diff(strings.code_points.starts) == 0)
        rows = as_rows(piece.values, piece.file.name)
        if isinstance(rows, Vectors) and (names := self._head.names) and len(names) == piece.values.shape[1]:
            rows._names = tuple(names)
        return Batch(rows, np.zeros(len(rows), bool))

    def _loaded(self, workers: int = 0) -> Batch:
        """All the rows, in memory."""
        batches = [batch for shard in range(len(self._shards)) for batch in self._batches(shard, BATCH_SIZE, workers)]
        first, *others = [batch.rows for batch in batches] or [self._sample()]
        return Batch(first._joined(others) if others else first, np.concatenate([batch.empty for batch in batches]))

    def _column(self, column: Column) -> Array:
        """A column of numbers or dates."""
        if self.kind == "vectors" and not self._layout.columns and column in (self._head.names or ()):
            raise bad_value(f"{column!r} would also count as one of the values; list those with ", Argument("column"))
        parts = []
        for shard in range(len(self._shards)):
            with self._opened(shard) as file:
                for piece in file.column(column):
                    parts.append(arrow.ranks(piece, column))
                    if (parts[-1].dtype.kind == "M") != (parts[0].dtype.kind == "M"):
                        raise piece.error_in_row(0, f"column {column!r} mixes numbers and dates")
        return np.concatenate(parts) if parts else np.empty(0)

    def _has_ids(self, shard: int) -> bool:
        with self._opened(shard) as file:
            return next(file.ids(), None) is not None

    def _ids(self, shard: int) -> Iterator[Any]:
        """Arrow's strings, a piece at a time."""
        named = False
        with self._opened(shard) as file:
            for ids in file.ids():
                named = True
                yield arrow.strings(ids)
        if not named and self.kind == "strings" and self._layout.id_column is None:
            yield from self._values(shard)
        elif not named:
            numbers = range(self._count(shard))
            for start in numbers[::SAMPLE_SIZE]:
                yield arrow.strings(np.array(numbers[start : start + SAMPLE_SIZE]))

    def _values(self, shard: int) -> Iterator[Any]:
        return (piece.values for piece in self._pieces(shard))

    def _picked(
        self, rows: Any, read: Callable[[int], Iterator[Any]], pick: Callable[[Any, Indices], Any]
    ) -> list[Any]:
        """One item for each of the rows. `read` gives the pieces of a shard, and `pick` some items of a piece."""
        shards, numbers = self.locate(rows)
        order, items = np.lexsort([numbers, shards]), []
        for shard in np.unique(shards).tolist():
            wanted = numbers[order[slice(*np.searchsorted(shards, [shard, shard + 1], sorter=order))]]
            for values in read(shard):
                here = np.searchsorted(wanted, len(values))
                items += pick(values, wanted[:here])
                if not len(wanted := wanted[here:] - len(values)):
                    break
        return [items[place] for place in np.argsort(order).tolist()]

    def _folder(self, path: Place, *others: "Dataset") -> "Folder":
        """Checks that the shards may be written there, and would not touch those of the others."""
        from .shards.folder import Folder

        return Folder(os.fspath(path), self._shards, [data._listing for data in (self, *others)])


def digest(*parts: object) -> str:
    import hashlib

    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
