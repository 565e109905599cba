"""A shard of Parquet."""

from collections.abc import Generator, Iterator
from typing import IO, Any

import numpy as np

from ..._base.types import Mask
from ..formats import open_parquet
from ..records import STRING, Records
from ..text import File
from .arrow import from_numpy
from .typed import Choice, TypedShard

STEP_ROWS = 256  # Parquet does not tell how long repeated strings are once unpacked, so they are read a few at a time.


class ParquetShard(TypedShard):
    def select(self, choose: Choice, size: int, threads: bool = True) -> Iterator[Records]:
        names, skipped = self._names(choose), 0
        for table in self._tables(names, size, threads) if names else ():
            records = Records(File(self.path, skipped), table.select(names))
            for column in records.of_type(STRING):
                check_unicode(records, column)
            yield records
            skipped += len(table)

    def count(self) -> int:
        with open_parquet(self.path) as parquet:
            return int(parquet.metadata.num_rows)

    def unpacked_size(self) -> int:
        with open_parquet(self.path) as parquet:
            return stored_size(parquet.metadata, self._names(self._values))

    def copy(self, file: IO[bytes], keep: Mask, size: int) -> Generator[int, None, None]:
        import pyarrow.parquet as pq

        unit = self._int96_unit(size)
        with open_parquet(self.path, unit) as parquet:
            schema, settings = parquet.schema_arrow, writer_settings(parquet.metadata)
        with pq.ParquetWriter(file, schema, **settings) as writer:
            for table in self._tables(None, size, False, unit):
                if (kept := keep[: len(table)]).any():
                    writer.write_table(filtered(table, kept))
                keep = keep[len(table) :]
                yield len(table)

    def _int96_unit(self, size: int) -> str:
        """Spark's timestamps are read as nanoseconds, unless a date such as 9999-12-31 would overflow those."""
        with open_parquet(self.path) as parquet:
            paths = {
                each.path_in_schema for each in column_chunks(parquet.metadata, None) if each.physical_type == "INT96"
            }
        if not paths:
            return "ns"
        fine, coarse = (self._tables(sorted(paths), size, False, unit) for unit in ("ns", "us"))
        return "ns" if all(a.cast(b.schema, safe=False).equals(b) for a, b in zip(fine, coarse, strict=True)) else "us"

    def _names(self, choose: Choice) -> list[str]:
        import pyarrow as pa

        with open_parquet(self.path) as parquet:
            head = Records(File(self.path), pa.Table.from_batches([], parquet.schema_arrow))
        return [head.names[column] for column in choose(head)]

    def _tables(self, names: list[str] | None, size: int, threads: bool, int96_unit: str = "ns") -> Iterator[Any]:
        import pyarrow as pa

        with open_parquet(self.path, int96_unit) as parquet:
            metadata, batches, held = parquet.metadata, [], 0
            step = 1 + size * metadata.num_rows // (8 * stored_size(metadata, names) + 8 * metadata.num_rows + 1)
            if any(chunk.physical_type == "BYTE_ARRAY" for chunk in column_chunks(metadata, names)):
                step = min(step, STEP_ROWS)
            for group in range(metadata.num_row_groups):
                for batch in parquet.iter_batches(step, [group], names, threads):
                    batches.append(batch)
                    if (held := held + batch.nbytes + 8 * len(batch)) >= size:
                        yield pa.Table.from_batches(batches)
                        batches, held = [], 0
            if any(batches):
                yield pa.Table.from_batches(batches)


def column_chunks(metadata: Any, names: list[str] | None) -> Iterator[Any]:
    """Those of the named columns, or of all."""
    paths = [metadata.schema.column(leaf).path + "." for leaf in range(metadata.num_columns)]
    starts = ("",) if names is None else tuple(name + "." for name in names)
    leaves = [leaf for leaf, path in enumerate(paths) if path.startswith(starts)]
    return (metadata.row_group(group).column(leaf) for group in range(metadata.num_row_groups) for leaf in leaves)


def stored_size(metadata: Any, names: list[str] | None) -> int:
    """A value that is stored as a few bits of a dictionary's code still takes some bytes in memory."""
    return sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in column_chunks(metadata, names))


def check_unicode(records: Records, column: int) -> None:
    array = records.values(column)
    try:
        array.validate(full=True)
    except ValueError:
        texts = array.cast("large_binary").fill_null(b"").to_pylist()
        row = next(row for row, text in enumerate(texts) if text.decode(errors="replace").encode() != text)
        raise records.file.error_in_row(row, f"{records.describe(column)} is not valid UTF-8") from None


def writer_settings(metadata: Any) -> dict[str, Any]:
    """What makes pyarrow store the columns as they are stored here."""
    chunks = list(column_chunks(metadata, None))
    codecs = {chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks}
    distinct, types = set(codecs.values()), {chunk.physical_type for chunk in chunks}
    leaves = [metadata.schema.column(leaf) for leaf in range(metadata.num_columns)]
    integer_decimals = any(leaf.precision > 0 and leaf.physical_type.startswith("INT") for leaf in leaves)
    return {
        "compression": distinct.pop() if len(distinct) == 1 else codecs,
        "use_dictionary": sorted({chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}),
        "use_deprecated_int96_timestamps": "INT96" in types,  # as Spark and Hive write them
        "use_compliant_nested_type": not any(".list.item" in path for path in codecs),
    } | ({"store_decimal_as_integer": True} if integer_decimals else {})  # pyarrow 16 lacks the argument


def filtered(table: Any, keep: Mask) -> Any:
    import pyarrow as pa

    try:
        return table.filter(from_numpy(keep))
    except NotImplementedError:  # Some types, such as string views, can only be sliced.
        runs = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2).tolist()
        return pa.concat_tables([table[start:end] for start, end in runs])
