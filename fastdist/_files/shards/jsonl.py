"""A shard of JSON Lines."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import IO, Any

from ..._base.types import Mask
from ..json_lines import JsonLines
from ..records import Records
from ..text import File, compressing, open_bytes
from .shard import PIECE_SIZE
from .typed import Choice, TypedShard

HEAD_SIZE = 1 << 16


class JsonShard(TypedShard):
    def select(self, choose: Choice, size: int, threads: bool = True) -> Iterator[Records]:
        with suppress(ValueError):  # A field may be absent from the first few records.
            return self._selected(self._fields(choose, HEAD_SIZE), size, threads)
        return self._selected(self._fields(choose, PIECE_SIZE), size, threads)

    def count(self) -> int:
        return sum(len(lines.places) for lines in self._lines(PIECE_SIZE))

    def copy(self, file: IO[bytes], keep: Mask, size: int) -> Generator[int, None, None]:
        with compressing(file, self.path) as stream:
            for lines in self._lines(size):
                stream.writelines(lines.without(~keep[: len(lines.places)]))
                keep = keep[len(lines.places) :]
                yield len(lines.places)

    def _fields(self, choose: Choice, size: int) -> Any:
        import pyarrow as pa

        with closing(self._lines(size)) as pieces:
            head = next((lines.records() for lines in pieces if len(lines.places)), None)
        return head and pa.schema([(head.names[column], head.arrays[column].type) for column in choose(head)])

    def _selected(self, fields: Any, size: int, threads: bool) -> Iterator[Records]:
        return (lines.records(fields, threads) for lines in (self._lines(size) if fields else ()) if len(lines.places))

    def _lines(self, size: int) -> Generator[JsonLines, None, None]:
        skipped = 0
        with open_bytes(self.path) as file, File(self.path).reading():
            while content := file.read(size):
                lines = JsonLines(self.path, content + file.readline(), skipped)
                skipped += len(lines.edges) - 1
                del content
                yield lines
