"""Tells the format of a file, and reads it whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._base.errors import message_of
from .._base.extras import needs
from .json_lines import JsonLines, is_json_object
from .records import Records
from .text import File, Source, Text, is_regular_file, name_of, suffix_of

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def open_file(source: Source, encoding: str, head_only: bool = False) -> Text | Records:
    """Parquet and JSON Lines are known by their extensions, and by how they begin."""
    if is_regular_file(source) and is_parquet(name_of(source)):
        with open_parquet(name_of(source)) as parquet:
            records = Records(File(source), parquet.read())
        if not records.count:
            raise records.file.no_rows()
        return records
    text = Text.read(source, encoding, head_only)
    if not is_json(text):
        return text
    lines = (Text.read(source, encoding) if text.partial else text).lines
    return JsonLines(source, "\n".join(line if line.strip() else "" for line in lines).encode()).records()


def is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return suffix_of(path) == ".parquet" or file.read(5) == b"PAR1\x15"


def is_json(text: Text) -> bool:
    first = next(filter(str.strip, text.lines), "")
    return bool(first) and (suffix_of(text.name) in JSON_SUFFIXES or is_json_object(first))


@contextmanager
def open_parquet(path: str, int96_unit: str = "ns") -> Iterator[Any]:
    with needs("data", "Parquet"):
        import pyarrow.parquet as pq
    try:
        # With a buffer, a row group is read page by page, however large it is.
        with pq.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
        ) as parquet:
            yield parquet
    except (ValueError, OSError, NotImplementedError) as error:
        if message_of(error):
            raise
        raise File(path).error(f"cannot be read as Parquet: {error}") from None
