"""Shards whose columns have names and types: Parquet and JSON Lines. Only the columns in use are read."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..columns import Column, Layout
from ..hashes import choose_hashes, stored_bits
from ..lines import choose_text
from ..records import Records
from ..sets import choose_items, stored_sets
from ..tables import choose_numbers, stored_numbers
from .shard import PIECE_SIZE, Piece, Shard

Choice: TypeAlias = Callable[[Records], list[int]]

CHOOSERS = {
    "texts": choose_text,
    "strings": choose_text,
    "vectors": choose_numbers,
    "bits": choose_hashes,
    "sets": choose_items,
}


class TypedShard(Shard):
    def select(self, choose: Choice, size: int, threads: bool = True) -> Iterator[Records]:
        """Pieces of the columns that are chosen from the shard's head."""
        raise NotImplementedError

    def pieces(self, size: int, threads: bool) -> Iterator[Piece]:
        # The ids of sets are read too, as they show whether the shard is a log.
        for records in self.select(self._sets_and_ids if self.kind == "sets" else self._values, size, threads):
            columns = range(1 if self.kind == "sets" else records.width)
            layout = self.layout._replace(columns=columns, id_column=1 if len(columns) < records.width else False)
            values = self._stored(records, CHOOSERS[self.kind](records, layout), layout)
            self.check_one_row_a_record(len(values), records.count)
            yield Piece(records.file, values, records.names[: len(columns)])

    def column(self, column: Column) -> Iterator[Piece]:
        for records in self.select(lambda head: [head.position(column)], PIECE_SIZE):
            yield Piece(records.file, records.values(0), records.names)

    def ids(self) -> Iterator[Any]:
        return (records.values(0) for records in self.select(self._ids, PIECE_SIZE))

    def _values(self, head: Records) -> list[int]:
        return CHOOSERS[self.kind](head, self.layout)

    def _ids(self, head: Records) -> list[int]:
        position = head.find_ids(self.layout.id_column, *self._values(head))
        return [] if position is None else [position]

    def _sets_and_ids(self, head: Records) -> list[int]:
        return list(dict.fromkeys(self._values(head) + self._ids(head)))

    def _stored(self, records: Records, chosen: list[int], layout: Layout) -> Any:
        if self.kind == "vectors":
            return stored_numbers(records, chosen, layout.missing)
        if self.kind == "bits":
            return stored_bits(records, chosen[0], layout.nbits, layout.base)
        return stored_sets(records, chosen[0], layout)[1] if self.kind == "sets" else records.values(chosen[0])
